//! The pinned headers, libraries and tools. Each function returns a folder laid out like an SDK.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::fetch::{self, LINUX, LINUX_AARCH64, WINDOWS};
use crate::{Result, shell};

/// Any of the functions here.
pub type Fetch = fn() -> Result<PathBuf>;

const CUDA_13_FOLDERS: &[(&str, &str)] =
    &[("nvidia/cu13/include", "include"), ("nvidia/cu13/lib", "lib")];

const OLDER_CUDA_FOLDERS: &[(&str, &str)] = &[
    ("nvidia/cuda_runtime/include", "include"),
    ("nvidia/cuda_runtime/lib", "lib"),
    ("nvidia/cuda_nvcc/include/crt", "include/crt"),
    ("nvidia/cuda_nvcc/bin", "bin"),
];

const OLDER_WINDOWS_FOLDERS: &[(&str, &str)] = &[
    ("nvidia/cuda_runtime/include", "include"),
    ("nvidia/cuda_runtime/bin", "bin"),
    ("nvidia/cuda_nvcc/include/crt", "include/crt"),
];

/// The CUDA that the bindings are generated from.
pub fn cuda_13_5() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-runtime==13.5.76 --hash=sha256:9b23c3a1cfd00e47ab730c5f74c5ae75521feb803bf4e65b7870e8b6bbff5f13
        nvidia-cuda-crt==13.5.79 --hash=sha256:3f0bb34086652b99925eba59087b095fd10d5f9569c25bcb73e666ba4ebebb94";
    fetch::wheels("cuda-13.5", LINUX, pins, CUDA_13_FOLDERS)
}

pub fn cuda_13_0() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-runtime==13.0.96 --hash=sha256:7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548
        nvidia-cuda-crt==13.0.88 --hash=sha256:2c8043c7c9e02492716426e9919fc78d2c5b3b2a7a768a88e952676b08aa55a4";
    fetch::wheels("cuda-13.0", LINUX, pins, CUDA_13_FOLDERS)
}

/// The `cuda-core` crate binds cuRAND too.
pub fn cuda_13_0_with_curand() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-runtime==13.0.96 --hash=sha256:7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548
        nvidia-cuda-crt==13.0.88 --hash=sha256:2c8043c7c9e02492716426e9919fc78d2c5b3b2a7a768a88e952676b08aa55a4
        nvidia-curand==10.4.0.35 --hash=sha256:1aee33a5da6e1db083fe2b90082def8915f30f3248d5896bcec36a579d941bfc";
    fetch::wheels("cuda-13.0-curand", LINUX, pins, &CUDA_13_FOLDERS[..1])
}

pub fn cuda_12_9() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-runtime-cu12==12.9.79 --hash=sha256:25bba2dfb01d48a9b59ca474a1ac43c6ebf7011f1b0b8cc44f54eb6ac48a96c3
        nvidia-cuda-nvcc-cu12==12.9.86 --hash=sha256:5d6a0d32fdc7ea39917c20065614ae93add6f577d840233237ff08e9a38f58f0";
    fetch::wheels("cuda-12.9", LINUX, pins, OLDER_CUDA_FOLDERS)
}

/// The first CUDA with batches.
pub fn cuda_12_8() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-runtime-cu12==12.8.90 --hash=sha256:adade8dcbd0edf427b7204d480d6066d33902cab2a4707dcfc48a2d0fd44ab90
        nvidia-cuda-nvcc-cu12==12.8.93 --hash=sha256:2d6dc36fb7cb5ac9c0b8825bc13d193c35487a315664007287d0126531238011";
    fetch::wheels("cuda-12.8", LINUX, pins, OLDER_CUDA_FOLDERS)
}

pub fn cuda_11_8() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-runtime-cu11==11.8.89 --hash=sha256:92d04069a987e1fbc9213f8376d265df0f7bb42617d44f5eda1f496acea7f2d1
        nvidia-cuda-nvcc-cu11==11.8.89 --hash=sha256:f8e1e995166c884f2f5bf94975d7abb89175363b8712f7f81cd38d0df1b2cd85";
    fetch::wheels("cuda-11.8", LINUX, pins, OLDER_CUDA_FOLDERS)
}

pub fn cuda_13_5_aarch64() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-runtime==13.5.76 --hash=sha256:d991289d836cc657fa16b7362da7a494a1b56d354f50d422ed42a4d29940ad19
        nvidia-cuda-crt==13.5.79 --hash=sha256:48b30da5298f3f937e6b889397d1f2d2755af2eefedfb8550eab02b35da97056";
    fetch::wheels("cuda-13.5-aarch64", LINUX_AARCH64, pins, CUDA_13_FOLDERS)
}

pub fn cuda_13_5_windows() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-runtime==13.5.76 --hash=sha256:424d690b162ede9cfca058fb9f48a195d34cd67a424040a75fceb467b5caf9c8
        nvidia-cuda-crt==13.5.79 --hash=sha256:15ad3405784bd9aa7bd29cffc043a50de6a10da70c82018007ed703f5b8dce1f";
    fetch::wheels(
        "cuda-13.5-windows",
        WINDOWS,
        pins,
        &[CUDA_13_FOLDERS, &[("nvidia/cu13/bin", "bin")]].concat(),
    )
}

pub fn cuda_12_9_windows() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-runtime-cu12==12.9.79 --hash=sha256:8e018af8fa02363876860388bd10ccb89eb9ab8fb0aa749aaf58430a9f7c4891
        nvidia-cuda-nvcc-cu12==12.9.86 --hash=sha256:8ed7f0b17dea662755395be029376db3b94fed5cbb17c2d35cc866c5b1b84099";
    fetch::wheels("cuda-12.9-windows", WINDOWS, pins, OLDER_WINDOWS_FOLDERS)
}

pub fn cuda_11_8_windows() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-runtime-cu11==11.8.89 --hash=sha256:f60c9fdaed8065b38de8097867240efc5556a8a710007146daeb9082334a6e63
        nvidia-cuda-nvcc-cu11==11.8.89 --hash=sha256:bcfb622d2449982812eb0fa43b3de0593e877edd33790f423a228ed1be62378c";
    fetch::wheels("cuda-11.8-windows", WINDOWS, pins, OLDER_WINDOWS_FOLDERS)
}

/// Has `libcuda.so` in `targets/x86_64-linux/lib/stubs`.
pub fn cuda_stub() -> Result<PathBuf> {
    fetch::conda("cuda-stub", &["cuda-driver-dev_linux-64=12.9.79=h3f2d84a_0"])
}

/// The library, with the newer C library that it needs.
pub fn hip_7_2() -> Result<PathBuf> {
    let request = "install --download-only --target-release=experimental libamdhip64-7";
    fetch::debian("hip-7.2", &["unstable", "experimental"], request).map(|root| root.join("usr"))
}

pub fn hip_7_2_headers() -> Result<PathBuf> {
    debian_hip_headers("7.2", "experimental")
}

/// The HIP that the bindings are generated from. AMD ships no wheel, but Triton's has its headers.
pub fn hip_7_1() -> Result<PathBuf> {
    let pins = "
        triton==3.6.0 --hash=sha256:e8e323d608e3a9bfcc2d9efcc90ceefb764a82b99dea12a86d643c72539ad5d3";
    fetch::wheels("hip-7.1", LINUX, pins, &[("triton/backends/amd/include", "include")])
}

/// The library, with the newer C library that it needs.
pub fn hip_6_4() -> Result<PathBuf> {
    let request = "install --download-only libamdhip64-6";
    fetch::debian("hip-6.4", &["testing"], request).map(|root| root.join("usr"))
}

pub fn hip_6_4_headers() -> Result<PathBuf> {
    debian_hip_headers("6.4", "testing")
}

/// Debian keeps one version in each of its rolling suites, so this cannot be pinned, and will move.
fn debian_hip_headers(version: &str, suite: &str) -> Result<PathBuf> {
    let name = format!("hip-{version}-headers");
    let root = fetch::debian(&name, &[suite], "download libamdhip64-dev")?.join("usr");
    let header = fs::read_to_string(root.join("include/hip/hip_version.h"))?;
    let mut parts = ["MAJOR", "MINOR"].iter().zip(version.split('.'));
    if parts.all(|(part, number)| header.contains(&format!("HIP_VERSION_{part} {number}\n"))) {
        Ok(root)
    } else {
        Err(format!("Debian {suite} no longer has HIP {version}").into())
    }
}

/// The library and its headers. The HSA headers in it serve for every version.
pub fn hip_6_3() -> Result<PathBuf> {
    fetch::conda("hip-6.3", &["hip-runtime-amd=6.3.3=hecca717_2"])
}

pub fn hip_6_1() -> Result<PathBuf> {
    fetch::conda("hip-6.1", &["hip-runtime-amd=6.1.0=h5888daf_0"])
}

pub fn hip_6_0() -> Result<PathBuf> {
    fetch::conda("hip-6.0", &["hip-runtime-amd=6.0.2=he02047a_4"])
}

/// The old ABI: headers, and the library with those that it needs.
pub fn hip_5_2() -> Result<PathBuf> {
    let request = "download libamdhip64-dev=5.2.3-8 libamdhip64-5=5.2.3-8 libamd-comgr2 \
        libhsa-runtime64-1 libhsakmt1 libllvm15 libclang-cpp15 libdrm2 libdrm-amdgpu1 libedit2 \
        libelf1 libnuma1 libxml2 libz3-4";
    fetch::debian("hip-5.2", &["bookworm"], request).map(|root| root.join("usr"))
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

/// The compiler of the engine's PTX: the oldest CUDA that must be able to load it.
pub fn nvrtc_11_8() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-nvrtc-cu11==11.8.89 --hash=sha256:a8d02f3cba345be56b1ffc3e74d8f61f02bb758dd31b0f20e12277a5a244f756";
    fetch::wheels("nvrtc-11.8", LINUX, pins, &[("nvidia/cuda_nvrtc/lib", "lib")])
}

/// The compiler of the engine's machine code for NVIDIA, and the tool that makes a fatbin of that code.
pub fn nvrtc_12_9() -> Result<PathBuf> {
    let pins = "
        nvidia-cuda-nvrtc-cu12==12.9.86 --hash=sha256:210cf05005a447e29214e9ce50851e83fc5f4358df8b453155d5e1918094dcb4
        nvidia-cuda-nvcc==13.0.88 --hash=sha256:56fe502eb77625a12f25172caa3cdddb4e4c8ba2c8c17dba44b164761b380f03";
    let folders = [("nvidia/cuda_nvrtc/lib", "lib"), ("nvidia/cu13/bin", "bin")];
    fetch::wheels("nvrtc-12.9", LINUX, pins, &folders)
}

/// The compiler of the engine's code for AMD, with its linker, bundler and disassembler.
pub fn llvm_22() -> Result<PathBuf> {
    fetch::conda(
        "llvm-22",
        &["clang=22.1.0", "clang-tools=22.1.0", "lld=22.1.0", "llvm-tools=22.1.0"],
    )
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
