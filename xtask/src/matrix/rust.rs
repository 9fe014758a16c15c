//! Targets, the oldest Rust, and features.

use std::fs;
use std::path::PathBuf;

use super::Matrix;
use super::headers::{expect_match, select};
use crate::outside::Outside;
use crate::sets::Fetch;
use crate::shell::{self, capture, other_cargo};
use crate::{Result, sets, test};

const LINUX: &str = "x86_64-unknown-linux-gnu";
pub const AARCH64: &str = "aarch64-unknown-linux-gnu";
pub const WINDOWS: &str = "x86_64-pc-windows-msvc";
const FEATURES: [&str; 7] =
    ["", "load", "link-cuda", "link-cudart", "link-hip", "verify-abi", "bindgen"];

const LOADS_THE_C_LIBRARY: &str = r#"fn main() {
    for path in ["libc.so.6", "absent.so"] {
        println!("{:?}", unsafe { gpu_memcpy_sys::cuda::Driver::load_from(path) });
    }
}"#;

pub fn check(matrix: &mut Matrix) {
    let [rust, cuda, hip]: [Fetch; 3] = [sets::rust_1_85, sets::cuda_13_5, sets::hip_7_1];
    for target in [LINUX, AARCH64, WINDOWS] {
        matrix.row("both crates type-check, Rust 1.85", target, [rust], |[rust]| {
            let arguments =
                format!("check --locked -p gpu-memcpy-sys -p gpu-memcpy --target {target}");
            capture(&mut other_cargo(rust, &arguments)?).map(|_| String::new())
        });
    }
    // Each target gets NVIDIA's headers for that target. AMD's are the same for all.
    for (target, name, cuda) in [
        (LINUX, "CUDA 13.5", cuda),
        (AARCH64, "CUDA 13.5", sets::cuda_13_5_aarch64),
        (WINDOWS, "CUDA 13.5", sets::cuda_13_5_windows),
        (WINDOWS, "CUDA 12.9", sets::cuda_12_9_windows),
        (WINDOWS, "CUDA 11.8", sets::cuda_11_8_windows),
    ] {
        matrix.row(
            &format!("verify-abi by clang, {name} and HIP 7.1"),
            target,
            [rust, cuda, hip, stand_in_c_library],
            |[rust, cuda, hip, c_library]| {
                let mut command = other_cargo(
                    rust,
                    &format!("check --locked --features verify-abi --target {target}"),
                )?;
                command
                    .env("CC", "clang")
                    .env("CFLAGS", "-ffreestanding -nostdlibinc")
                    .env("C_INCLUDE_PATH", c_library);
                expect_match(&mut command, &[(name, cuda), ("HIP 7.1", hip)])
            },
        );
    }
    matrix.row("the loader, on each libloading", LINUX, [], |[]| {
        for version in ["0.8.9", "0.9.1"] {
            let outside = Outside::new(LOADS_THE_C_LIBRARY)?;
            capture(outside.cargo("add gpu-memcpy-sys --path").arg(shell::root()))?;
            capture(outside.cargo("update libloading --precise").arg(version))?;
            shell::expect(
                &capture(&mut outside.cargo("run"))?,
                &["it has no cuMemcpy2D_v2", "No such file"],
            )?;
        }
        Ok("0.8 and 0.9".into())
    });
    matrix.row("the engine's random searches", "the fake driver", [], |[]| {
        let mut command =
            shell::cargo(&format!("test {} --test copier --test safe --", test::WORKSPACE));
        shell::tests_passed(&capture(command.args(test::SEARCHES))?)
    });
    matrix.row("the safe calls' misuses fail with the right errors", LINUX, [], |[]| {
        // rustdoc checks the codes only if it takes itself for a nightly one.
        let mut command = shell::cargo(
            "test --locked -p gpu-memcpy --all-features --doc must_not_compile --target-dir",
        );
        shell::tests_passed(&capture(
            command.arg(shell::target("error-codes")).env("RUSTC_BOOTSTRAP", "1"),
        )?)
    });
    matrix.row("each root extern's docs name its feature", LINUX, [], |[]| {
        let folder = shell::target("root-docs");
        capture(
            shell::cargo("doc --locked --no-deps --no-default-features --target-dir").arg(&folder),
        )?;
        for (function, feature) in [
            ("cuMemcpy2D_v2", "cuda"),
            ("cuMemcpy3D_v2", "cuda"),
            ("cudaMemcpy3DPeer", "cudart"),
            ("hipDrvMemcpy3D", "hip"),
        ] {
            let page = fs::read_to_string(
                folder.join(format!("doc/gpu_memcpy_sys/{feature}/fn.{function}.html")),
            )?;
            shell::expect(&page, &[&format!("<code>link-{feature}</code> feature links")])?;
        }
        Ok(String::new())
    });
    matrix.row("a 32-bit target", "wasm32-unknown-unknown", [rust], |[rust]| {
        let mut command = other_cargo(
            rust,
            "check --locked --no-default-features --target wasm32-unknown-unknown",
        )?;
        shell::expect(
            &capture(&mut command).err().ok_or("it compiled")?.to_string(),
            &["only 64-bit targets"],
        )?;
        Ok("refused".into())
    });

    for features in FEATURES.map(String::from).into_iter().chain([FEATURES[1..].join(",")]) {
        let name = if features.is_empty() {
            "none"
        } else if features.contains(',') {
            "all"
        } else {
            &features
        };
        matrix.row(
            "feature, Rust 1.85 and clippy",
            name,
            [rust, cuda, whole_hip],
            |[rust, cuda, hip]| {
                let options = format!("--locked --no-default-features --features={features}");
                for mut command in [
                    other_cargo(rust, &format!("check {options}"))?,
                    shell::cargo(&format!("clippy {options} --all-targets -- -D warnings")),
                ] {
                    capture(select(&mut command, &[("CUDA", cuda), ("HIP", hip)]))?;
                }
                Ok(String::new())
            },
        );
    }
}

/// The few C headers that the SDKs include, for targets whose C library is not installed.
fn stand_in_c_library() -> Result<PathBuf> {
    capture(std::process::Command::new("clang").arg("--version"))?;
    let folder = shell::empty_folder(shell::target("c-library"))?;
    for (name, text) in [("stdlib.h", "#include <stddef.h>\n"), ("string.h", ""), ("math.h", "")] {
        fs::write(folder.join(name), text)?;
    }
    Ok(folder)
}

/// `link-hip` wants a library and the header checks want headers, so one SDK must have both.
fn whole_hip() -> Result<PathBuf> {
    let root = shell::empty_folder(shell::target("whole-hip"))?;
    let library = "lib/libamdhip64.so.6";
    fs::create_dir(root.join("lib"))?;
    fs::copy(sets::hip_6_3()?.join(library), root.join(library))?;
    shell::copy_folder(&sets::hip_7_1()?.join("include"), &root.join("include"))?;
    Ok(root)
}
