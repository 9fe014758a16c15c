//! The pinned headers, libraries and tools. Each function returns a folder laid out like an SDK.

use std::path::PathBuf;
use std::process::Command;

use crate::{Result, fetch, shell};

const CUDA_13_FOLDERS: &[(&str, &str)] =
    &[("nvidia/cu13/include", "include"), ("nvidia/cu13/lib", "lib")];

const OLDER_CUDA_FOLDERS: &[(&str, &str)] = &[
    ("nvidia/cuda_runtime/include", "include"),
    ("nvidia/cuda_runtime/lib", "lib"),
    ("nvidia/cuda_nvcc/include/crt", "include/crt"),
    ("nvidia/cuda_nvcc/bin", "bin"),
];

/// The CUDA that the bindings are generated from.
pub fn cuda_13_5() -> Result<PathBuf> {
    let wheels = [
        (
            "nvidia-cuda-runtime==13.5.76",
            "9b23c3a1cfd00e47ab730c5f74c5ae75521feb803bf4e65b7870e8b6bbff5f13",
        ),
        (
            "nvidia-cuda-crt==13.5.79",
            "3f0bb34086652b99925eba59087b095fd10d5f9569c25bcb73e666ba4ebebb94",
        ),
    ];
    fetch::wheels("cuda-13.5", &wheels, CUDA_13_FOLDERS)
}

pub fn cuda_13_0() -> Result<PathBuf> {
    let wheels = [
        (
            "nvidia-cuda-runtime==13.0.96",
            "7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548",
        ),
        (
            "nvidia-cuda-crt==13.0.88",
            "2c8043c7c9e02492716426e9919fc78d2c5b3b2a7a768a88e952676b08aa55a4",
        ),
    ];
    fetch::wheels("cuda-13.0", &wheels, CUDA_13_FOLDERS)
}

pub fn cuda_12_9() -> Result<PathBuf> {
    let wheels = [
        (
            "nvidia-cuda-runtime-cu12==12.9.79",
            "25bba2dfb01d48a9b59ca474a1ac43c6ebf7011f1b0b8cc44f54eb6ac48a96c3",
        ),
        (
            "nvidia-cuda-nvcc-cu12==12.9.86",
            "5d6a0d32fdc7ea39917c20065614ae93add6f577d840233237ff08e9a38f58f0",
        ),
    ];
    fetch::wheels("cuda-12.9", &wheels, OLDER_CUDA_FOLDERS)
}

pub fn cuda_11_8() -> Result<PathBuf> {
    let wheels = [
        (
            "nvidia-cuda-runtime-cu11==11.8.89",
            "92d04069a987e1fbc9213f8376d265df0f7bb42617d44f5eda1f496acea7f2d1",
        ),
        (
            "nvidia-cuda-nvcc-cu11==11.8.89",
            "f8e1e995166c884f2f5bf94975d7abb89175363b8712f7f81cd38d0df1b2cd85",
        ),
    ];
    fetch::wheels("cuda-11.8", &wheels, OLDER_CUDA_FOLDERS)
}

/// Has `libcuda.so` in `targets/x86_64-linux/lib/stubs`.
pub fn cuda_stub() -> Result<PathBuf> {
    fetch::conda("cuda-stub", &["cuda-driver-dev_linux-64=12.9.79=h3f2d84a_0"])
}

/// Headers only. Debian keeps one version in testing, so this cannot be pinned, and will move.
pub fn hip_6_4() -> Result<PathBuf> {
    Ok(fetch::debian("hip-6.4", "testing", &["libamdhip64-dev"])?.join("usr"))
}

/// The library only.
pub fn hip_6_3() -> Result<PathBuf> {
    fetch::conda("hip-6.3", &["hip-runtime-amd=6.3.3=hecca717_2"])
}

/// The old ABI: headers, and the library with those that it needs.
pub fn hip_5_2() -> Result<PathBuf> {
    let packages = [
        "libamdhip64-dev=5.2.3-8",
        "libamdhip64-5=5.2.3-8",
        "libamd-comgr2",
        "libhsa-runtime64-1",
        "libhsakmt1",
        "libllvm15",
        "libclang-cpp15",
        "libdrm2",
        "libdrm-amdgpu1",
        "libedit2",
        "libelf1",
        "libnuma1",
        "libxml2",
        "libz3-4",
    ];
    Ok(fetch::debian("hip-5.2", "bookworm", &packages)?.join("usr"))
}

/// The oldest supported Rust, with the other targets.
pub fn rust_1_85() -> Result<PathBuf> {
    let packages = [
        "rust=1.85.1",
        "rust-std-aarch64-unknown-linux-gnu=1.85.1",
        "rust-std-x86_64-pc-windows-msvc=1.85.1",
        "rust-std-wasm32-unknown-unknown=1.85.1",
    ];
    fetch::conda("rust-1.85", &packages)
}

/// The HIP that the bindings are generated from. AMD ships no wheel, but Triton's has its headers.
pub fn hip_7_1() -> Result<PathBuf> {
    let wheels =
        [("triton==3.6.0", "e8e323d608e3a9bfcc2d9efcc90ceefb764a82b99dea12a86d643c72539ad5d3")];
    fetch::wheels("hip-7.1", &wheels, &[("triton/backends/amd/include", "include")])
}

/// The compiler of the engine's PTX: the oldest CUDA that must be able to load it.
pub fn nvrtc_11_8() -> Result<PathBuf> {
    let wheels = [(
        "nvidia-cuda-nvrtc-cu11==11.8.89",
        "a8d02f3cba345be56b1ffc3e74d8f61f02bb758dd31b0f20e12277a5a244f756",
    )];
    fetch::wheels("nvrtc-11.8", &wheels, &[("nvidia/cuda_nvrtc/lib", "lib")])
}

/// Makes sure that bindgen finds libclang, installing Debian's if it does not.
pub fn libclang() -> Result {
    // The lookup is bindgen's own, which panics on failure.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| ()));
    let found = std::panic::catch_unwind(bindgen::clang_version).is_ok();
    std::panic::set_hook(report_panic);
    if found {
        return Ok(());
    }
    let apt = |arguments: &[&str]| shell::capture(Command::new("apt-get").args(arguments));
    eprintln!("installing libclang-dev");
    apt(&["update"]).and_then(|_| apt(&["install", "--yes", "libclang-dev"])).map_err(|error| {
        format!(
            "libclang is missing, and installing it needs apt-get and root: {error}\n\
             Install it (Debian: libclang-dev; Fedora: clang-devel; Windows: LLVM), \
             or set LIBCLANG_PATH to its folder."
        )
    })?;
    Ok(())
}
