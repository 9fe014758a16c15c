//! Proof that the checks can fail: a user's crate, built on real headers with one thing changed.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::outside::Outside;
use crate::{sets, shell};

/// A header, an anchor in it, the next text to replace or swap, and what the error must name.
type Alteration = (&'static str, &'static str, [&'static str; 2], &'static [&'static str]);

const PEER: &str = "typedef struct CUDA_MEMCPY3D_PEER_st";
const COPY_2D: &str = "typedef struct CUDA_MEMCPY2D_st";
const OPERAND: &str = "typedef struct CUmemcpy3DOperand_st";
const ATTRIBUTES: &str = "__device_builtin__ cudaPointerAttributes";
const BATCH: &str = "CUDARTAPI cudaMemcpy3DBatchAsync(";
const CUDA: &[Alteration] = &[
    (
        "cuda.h",
        COPY_2D,
        ["size_t WidthInBytes;", "swap with size_t Height;"],
        &["CUDA_MEMCPY2D", "WidthInBytes"],
    ),
    ("cuda.h", COPY_2D, ["size_t srcPitch;", "double srcPitch;"], &["CUDA_MEMCPY2D", "srcPitch"]),
    (
        "cuda.h",
        PEER,
        ["size_t Depth;", "size_t Depth; size_t appended;"],
        &["CUDA_MEMCPY3D_PEER", "appended"],
    ),
    (
        "cuda.h",
        PEER,
        ["srcMemoryType;", "srcMemoryType; int inPadding;"],
        &["CUDA_MEMCPY3D_PEER", "inPadding"],
    ),
    ("cuda.h", "CU_MEMORYTYPE_ARRAY ", ["0x03", "0x09"], &["CUmemorytype", "CU_MEMORYTYPE_ARRAY"]),
    ("cuda.h", "#define CU_STREAM_PER_THREAD", ["0x2", "0x3"], &["CU_STREAM_PER_THREAD"]),
    ("cuda.h", "CUDAAPI cuMemcpy3D(", ["*pCopy", "*pCopy, int flags"], &["cuMemcpy3D_v2"]),
    ("cuda.h", "#define cuMemcpy2D ", ["cuMemcpy2D_v2", "cuMemcpy2D_v3"], &["cuMemcpy2D_v2"]),
    (
        "cuda.h",
        "CUDAAPI cuInit(",
        ["Flags)", "Flags) __asm__(\"other\")"],
        &["cuInit", "another name"],
    ),
    (
        "driver_types.h",
        "__device_builtin__ cudaMemcpy3DPeerParms",
        ["int                    srcDevice;", "float srcDevice;"],
        &["cudaMemcpy3DPeerParms", "srcDevice"],
    ),
    (
        "cuda.h",
        OPERAND,
        ["size_t rowLength;", "swap with size_t layerHeight;"],
        &["CUmemcpy3DOperand", "rowLength"],
    ),
    ("cuda.h", OPERAND, ["} array;", "} array; int third;"], &["CUmemcpy3DOperand", "third"]),
    ("cuda.h", OPERAND, ["union {", "struct {"], &["CUmemcpy3DOperand"]),
    (
        "cuda.h",
        "typedef struct CUmemLocation_st",
        ["int id;", "int id; char longer[12];"],
        &["CUmemLocation"],
    ),
    ("cuda.h", "*CUhostFn)", ["void *userData", "int userData"], &["CUhostFn"]),
    (
        "driver_types.h",
        ATTRIBUTES,
        ["reserved[7]", "reserved[8]"],
        &["cudaPointerAttributes", "reserved"],
    ),
    (
        "driver_types.h",
        ATTRIBUTES,
        ["reserved[7]", "reserved[6]"],
        &["cudaPointerAttributes", "reserved"],
    ),
    (
        "cuda_runtime_api.h",
        BATCH,
        ["*opList,", "*opList, size_t *failIdx,"],
        &["cudaMemcpy3DBatchAsync"],
    ),
];
/// Each of these is what CUDA 13 has, so only a check that goes by the version can catch it.
const CUDA_12: &[Alteration] = &[
    ("cuda_runtime_api.h", BATCH, ["size_t *failIdx,", ""], &["cudaMemcpy3DBatchAsync"]),
    (
        "driver_types.h",
        ATTRIBUTES,
        ["void *hostPointer;", "void *hostPointer; long reserved[8];"],
        &["cudaPointerAttributes", "reserved"],
    ),
];
const HIP: &[Alteration] = &[
    (
        "hip/driver_types.h",
        "typedef struct HIP_MEMCPY3D",
        ["size_t srcY;", "unsigned srcY;"],
        &["HIP_MEMCPY3D", "srcY"],
    ),
    (
        "hip/hip_runtime_api.h",
        "hipError_t hipDrvMemcpy3D(",
        ["pCopy", "pCopy, int flags"],
        &["hipDrvMemcpy3D"],
    ),
    (
        "hip/driver_types.h",
        "typedef struct hipMemcpy3DOperand",
        ["size_t layerHeight;", "int layerHeight;"],
        &["hipMemcpy3DOperand", "layerHeight"],
    ),
    (
        "hip/hip_runtime_api.h",
        "hipError_t hipMemcpyHtoD(",
        ["const void*", "void*"],
        &["hipMemcpyHtoD"],
    ),
];

fn replace_after(text: &str, anchor: &str, old: &str, new: &str) -> String {
    let (head, tail) = text.split_at(text.find(anchor).expect(anchor));
    assert!(tail.contains(old), "{old}");
    head.to_owned() + &tail.replacen(old, new, 1)
}

fn assert_catches_alterations(feature: &str) {
    let outside = Outside::on_checkout(&format!("--features {feature}")).unwrap();
    for (name, variable, sdk, alterations) in [
        ("cuda", "CUDA_PATH", sets::cuda_13_5(), CUDA),
        ("cuda", "CUDA_PATH", sets::cuda_12_9(), CUDA_12),
        ("hip", "HIP_PATH", sets::hip_7_1(), HIP),
    ] {
        let copy = tempfile::Builder::new().prefix("sdk with \"odd\" $name ").tempdir().unwrap();
        let include = copy.path().join("include");
        shell::copy_folder(&sdk.unwrap().join("include"), &include).unwrap();
        let check = || {
            shell::capture(
                outside.cargo("check").env(variable, copy.path()).env("GPU_MEMCPY_SYS_SDKS", name),
            )
        };
        assert!(check().unwrap().contains("the bindings match"));

        for (header, anchor, [old, new], names) in alterations {
            let original = fs::read_to_string(include.join(header)).unwrap();
            let altered = match new.strip_prefix("swap with ") {
                Some(other) => {
                    replace_after(&replace_after(&original, anchor, other, old), anchor, old, other)
                }
                None => replace_after(&original, anchor, old, new),
            };
            fs::write(include.join(header), altered).unwrap();
            let error = check().expect_err(new).to_string();
            shell::expect(
                &error,
                &[&["the bindings do not match", include.to_str().unwrap()], *names].concat(),
            )
            .unwrap();
            if feature == "verify-abi" {
                shell::expect(&error, &[&format!("include/{header})")]).unwrap();
            }
            fs::write(include.join(header), original).unwrap();
        }
    }
}

#[test]
#[ignore = "needs the headers: run `cargo xtask test`"]
fn verify_abi_names_each_alteration() {
    assert_catches_alterations("verify-abi");
}

#[test]
#[ignore = "needs the headers and libclang: run `cargo xtask test`"]
fn bindgen_names_each_alteration() {
    assert_catches_alterations("bindgen");
}

/// A copy of an SDK's headers, in which each edit replaces the first text that follows an anchor.
fn edited(sdk: &Path, edits: &[(&str, &str, [&str; 2])]) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    let include = copy.path().join("include");
    shell::copy_folder(&sdk.join("include"), &include).unwrap();
    for (header, anchor, [old, new]) in edits {
        let text = fs::read_to_string(include.join(header)).unwrap();
        fs::write(include.join(header), replace_after(&text, anchor, old, new)).unwrap();
    }
    copy
}

fn check(outside: &Outside, arguments: &str, variables: &[(&str, &Path)]) -> crate::Result<String> {
    let sdks =
        if variables.iter().any(|(name, _)| *name == "HIP_PATH") { "cuda,hip" } else { "cuda" };
    shell::capture(
        outside.cargo(arguments).env("GPU_MEMCPY_SYS_SDKS", sdks).envs(variables.iter().copied()),
    )
}

const INSERTED_FIELD: (&str, &str, [&str; 2]) =
    ("cuda.h", COPY_2D, ["size_t srcY;", "size_t inserted; size_t srcY;"]);

#[test]
#[ignore = "needs the headers and libclang: run `cargo xtask test`"]
fn a_link_that_is_turned_to_older_headers_is_noticed() {
    let (good, folder) = (sets::cuda_13_5().unwrap(), tempfile::tempdir().unwrap());
    let (bad, link) = (edited(&good, &[INSERTED_FIELD]), folder.path().join("cuda"));
    for feature in ["verify-abi", "bindgen"] {
        let outside = Outside::on_checkout(&format!("--features {feature}")).unwrap();
        for (target, matches) in [(good.as_path(), true), (bad.path(), false)] {
            symlink(target, &link).unwrap();
            // Cargo would notice the link itself if it were newer than the last build.
            shell::capture(
                std::process::Command::new("touch").args(["-h", "-t", "200001010000"]).arg(&link),
            )
            .unwrap();
            assert_eq!(
                check(&outside, "check", &[("CUDA_PATH", &link)]).is_ok(),
                matches,
                "{feature}"
            );
            fs::remove_file(&link).unwrap();
        }
    }
}

#[test]
#[ignore = "needs the headers: run `cargo xtask test`"]
fn a_replaced_compiler_is_noticed_and_the_sdks_can_be_printed() {
    let outside =
        Outside::new(r#"fn main() { println!("checked {}", gpu_memcpy_sys::CHECKED_SDKS) }"#)
            .unwrap();
    shell::capture(
        outside.cargo("add gpu-memcpy-sys --features verify-abi --path").arg(shell::root()),
    )
    .unwrap();
    let (sdk, folder) = (sets::cuda_13_5().unwrap(), tempfile::tempdir().unwrap());
    let compiler = folder.path().join("compiler");
    let run_with = |flags: &str| {
        fs::write(&compiler, format!("#!/bin/sh\nexec cc {flags} \"$@\"\n")).unwrap();
        fs::set_permissions(&compiler, fs::Permissions::from_mode(0o755)).unwrap();
        check(&outside, "run", &[("CUDA_PATH", &sdk), ("CC", &compiler)])
    };
    shell::expect(&run_with("").unwrap(), &[&format!("checked CUDA 13.5 in {}", sdk.display())])
        .unwrap();
    let error = run_with("-fshort-enums").unwrap_err().to_string();
    shell::expect(&error, &["the size of CUmemorytype is 1 in the header, but 4 in the bindings"])
        .unwrap();
}

#[test]
#[ignore = "needs the headers: run `cargo xtask test`"]
fn a_failure_leads_with_the_first_field_and_gives_both_numbers() {
    let bad = edited(&sets::cuda_13_5().unwrap(), &[INSERTED_FIELD]);
    let outside = Outside::on_checkout("--features verify-abi").unwrap();
    let error = check(&outside, "check", &[("CUDA_PATH", bad.path())]).unwrap_err().to_string();
    let lines: Vec<_> = error.lines().filter(|line| line.contains("CUDA_MEMCPY2D")).collect();
    let expected = [
        "CUDA_MEMCPY2D.inserted is not in the bindings",
        "the offset of CUDA_MEMCPY2D.srcY is 16 in the header, but 8 in the bindings",
        "the size of CUDA_MEMCPY2D is 136 in the header, but 128 in the bindings",
        "and 14 more in CUDA_MEMCPY2D",
    ];
    assert!(
        lines.len() == 4 && lines.iter().zip(expected).all(|(line, text)| line.contains(text)),
        "{error}"
    );
}

#[test]
#[ignore = "needs the headers and libclang: run `cargo xtask test`"]
fn newer_headers_that_only_add_things_pass() {
    const ADDITIONS: &str =
        "typedef struct { int a; } newType; int newFunction(newType *, ...); typedef";
    let cuda = edited(
        &sets::cuda_13_5().unwrap(),
        &[
            ("cuda.h", "#define CUDA_VERSION", ["13050", "14000"]),
            ("cuda.h", COPY_2D, ["typedef", ADDITIONS]),
            (
                "cuda.h",
                "CU_MEMORYTYPE_ARRAY ",
                ["0x03", "0x03, CU_MEMORYTYPE_NEW = 9, CU_MEMORYTYPE_BAD = -1"],
            ),
            ("driver_types.h", "cudaGraphNodeTypeCount", ["cuda", "cudaGraphNodeTypeNew, cuda"]),
        ],
    );
    let hip = edited(
        &sets::hip_7_1().unwrap(),
        &[
            ("hip/hip_version.h", "#define HIP_VERSION_MINOR", ["1", "14"]),
            ("hip/hip_runtime_api.h", "hipErrorTbd", ["hip", "hipErrorNew, hip"]),
            ("hip/hip_runtime_api.h", "hipGraphNodeTypeCount", ["hip", "hipGraphNodeTypeNew, hip"]),
            ("hip/driver_types.h", "typedef struct HIP_MEMCPY3D", ["typedef", ADDITIONS]),
            (
                "hip/driver_types.h",
                "hipMemcpyFlagDefault",
                ["hip", "hipMemcpyFlagExtNew = 0x80000000, hip"],
            ),
        ],
    );
    let outside = Outside::on_checkout("--features verify-abi,bindgen").unwrap();
    let output =
        check(&outside, "check", &[("CUDA_PATH", cuda.path()), ("HIP_PATH", hip.path())]).unwrap();
    shell::expect(
        &output,
        &["verify-abi: the bindings match CUDA 14.0", "bindgen: the bindings match HIP 7.14"],
    )
    .unwrap();
}

#[test]
#[ignore = "needs the headers: run `cargo xtask test`"]
fn a_wrong_variable_is_an_error_and_never_a_fallback() {
    let good = sets::cuda_13_5().unwrap();
    for (feature, variable, value, phrase) in [
        (
            "verify-abi",
            "CUDA_PATH",
            "/no/such/sdk",
            "CUDA_PATH is wrong: there is no include/cuda.h under /no/such/sdk",
        ),
        ("verify-abi", "CUDA_PATH", "sdk", "must be an absolute path"),
        ("verify-abi", "CUDA_PATH", "/sdk\ncargo::rustc-cfg=x", "must be a single line"),
        ("verify-abi", "ROCM_PATH", "/no/such/sdk", "ROCM_PATH is wrong"),
        ("verify-abi", "GPU_MEMCPY_SYS_SDKS", "cuda,metal", "names `metal`"),
        ("verify-abi", "CC", "true", "`true` does not refuse a false assertion"),
        ("verify-abi", "CFLAGS", "-E", "does not refuse a false assertion"),
        ("verify-abi", "CFLAGS", "-D_Static_assert(a,b)=", "does not refuse a false assertion"),
        ("verify-abi", "CFLAGS", "-o /dev/null", "does not print the preprocessed headers"),
        ("link-cuda", "CUDA_PATH", "/no/such/sdk", "CUDA_PATH is wrong"),
        ("link-hip", "HIP_PATH", "/no/such/sdk", "HIP_PATH is wrong: there is no libamdhip64.so"),
    ] {
        let outside = Outside::on_checkout(&format!("--features {feature}")).unwrap();
        let error =
            shell::capture(outside.cargo("check").env("CUDA_HOME", &good).env(variable, value))
                .unwrap_err()
                .to_string();
        assert!(error.contains(phrase) && !error.contains("panicked"), "{error}");
    }
}
