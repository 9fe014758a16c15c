//! Proof that the checks can fail: a user's crate, built on real headers with one thing changed.

use std::fs;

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
