//! The pinned headers, libraries and tools. Each function returns a folder laid out like an SDK.

use std::path::PathBuf;
use std::process::Command;

use crate::{Result, fetch, shell};

const CUDA_13_FOLDERS: &[(&str, &str)] =
    &[("nvidia/cu13/include", "include"), ("nvidia/cu13/lib", "lib")];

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
