//! Finding, accepting and refusing libraries. Tests of the search run in a process of their own.

#![cfg(all(feature = "load", target_os = "linux"))]

mod support;

use std::ffi::{CStr, c_int, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, ptr};

use gpu_memcpy_sys::{LoadError, cuda, cudart, hip};

fn impostor(folder: &Path, name: &str, version: u32, status: u32) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    let path = folder.join(name);
    support::shared_library("impostor.c", &path, |build| {
        build.define("VERSION", &*version.to_string()).define("STATUS", &*status.to_string());
    });
    path
}

/// In the parent, reruns this test in a child and returns `None`. In the child, returns the folder
/// that is first on its library path, whose subfolder `sdk` is its `CUDA_PATH` and `HIP_PATH`.
fn own_process() -> Option<PathBuf> {
    if let Some(folder) = env::var_os("TEST_FOLDER") {
        return Some(folder.into());
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let folder = support::scratch(&test);
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", &test]).env("TEST_FOLDER", &folder).env("LD_LIBRARY_PATH", &folder);
    let output = child
        .env("CUDA_PATH", folder.join("sdk"))
        .env("HIP_PATH", folder.join("sdk"))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
    None
}

/// Hides any real HIP: these answer to its names first, and are refused.
fn hide_hip(folder: &Path) {
    for name in ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"] {
        fs::write(
            folder.join(name),
            "not a library, but long enough to be read as one: ".repeat(9),
        )
        .unwrap();
    }
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, LoadError>, phrases: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(
        phrases.iter().all(|phrase| message.contains(phrase)),
        "{phrases:?} not in:\n{message}"
    );
}

fn is_mapped(path: &Path) -> bool {
    fs::read_to_string("/proc/self/maps").unwrap().contains(path.to_str().unwrap())
}

fn runtime_version() -> c_int {
    let mut version = 0;
    unsafe { cudart::Runtime::load().unwrap().cudaRuntimeGetVersion(&mut version) }
        .result()
        .unwrap();
    version
}

#[test]
fn bad_files_are_errors() {
    let folder = support::scratch("bad files");
    let text = folder.join("text.so");
    fs::write(&text, "hello").unwrap();
    unsafe {
        assert_says(
            cuda::Driver::load_from(folder.join("absent.so")),
            &["absent.so", "No such file", "Install NVIDIA"],
        );
        assert_says(cudart::Runtime::load_from(&text), &["text.so", "too short"]);
        assert_says(hip::Runtime::load_from(&folder), &["bad files"]);
        assert_says(hip::Runtime::load_from("a\0b"), &["nul"]);
        assert_says(cuda::Driver::load_from("libm.so.6"), &["libm.so.6: it has no cuMemcpy2D_v2"]);
        assert_says(cudart::Runtime::load_from("libm.so.6"), &["no cudaMemcpy3DPeer"]);
        assert_says(
            hip::Runtime::from_resolver(|_| ptr::null()),
            &["the resolver: it has no hipDrvMemcpy3D"],
        );
    }
}

#[test]
fn refused_libraries_are_named_and_closed() {
    let folder = support::scratch("refused");
    let stub = impostor(&folder, "stub.so", 0, 34);
    let hip_5 = impostor(&folder, "old.so", 50_731_921, 0);
    unsafe {
        assert_says(cuda::Driver::load_from(&stub), &["link-time stub"]);
        assert_says(cudart::Runtime::load_from(&stub), &["link-time stub"]);
        assert_says(hip::Runtime::load_from(&stub), &["version is unknown", "(34)"]);
        assert_says(hip::Runtime::load_from(&hip_5), &["HIP 5.7", "6.0 is the least"]);
    }
    assert!(!is_mapped(&stub) && !is_mapped(&hip_5));
}

#[test]
fn an_accepted_library_stays_and_lacking_functions_say_so() {
    let path = impostor(&support::scratch("accepted"), "small.so", 60_000_000, 0);
    unsafe {
        let driver = cuda::Driver::load_from(&path).unwrap();
        assert!(
            driver.has("cuMemcpy3D_v2")
                && !driver.has("cuMemcpy3DPeer")
                && !driver.has("hipDrvMemcpy3D")
        );
        assert!(
            driver.symbol(c"hipDrvMemcpy3D").is_some()
                && driver.symbol(c"cuLaunchKernel").is_none()
        );
        assert_eq!(
            driver.cuMemcpy3DPeer(&Default::default()),
            cuda::CUresult::CUDA_ERROR_NOT_SUPPORTED
        );

        let runtime = cudart::Runtime::load_from(&path).unwrap();
        assert_eq!(runtime.cudaDeviceSynchronize(), cudart::cudaError_t::cudaErrorNotSupported);
        let text = CStr::from_ptr(runtime.cudaGetErrorName(cudart::cudaError_t(1)));
        assert!(text.to_str().unwrap().contains("not supported"));

        let hip = hip::Runtime::load_from(&path).unwrap();
        assert_eq!(
            hip.hipMemcpy3DPeer(&mut Default::default()),
            hip::hipError_t::hipErrorNotSupported
        );
        assert_eq!(hip.hipDrvMemcpy3D(ptr::null()), hip::hipError_t::hipErrorInvalidValue);
    }
    assert!(is_mapped(&path));
}

#[test]
fn a_resolver_gets_exported_names_and_unknown_statuses_pass_through() {
    extern "C" fn copy(_: *const c_void) -> u32 {
        123_456
    }
    let resolver = |name: &CStr| match name.to_bytes() {
        b"cuMemcpy2D_v2" | b"cuMemcpy3D_v2" => copy as *const c_void,
        _ => ptr::null(),
    };
    let driver = unsafe { cuda::Driver::from_resolver(resolver) }.unwrap();
    let shared = driver.clone();
    let status = std::thread::scope(|scope| {
        scope.spawn(|| unsafe { shared.cuMemcpy2D_v2(&Default::default()) }).join()
    });
    assert_eq!(status.unwrap().to_string(), "unknown CUresult (123456)");
}

#[test]
fn a_failed_search_lists_every_attempt_and_names_hip_5() {
    let Some(folder) = own_process() else { return };
    hide_hip(&folder);
    impostor(&folder, "libamdhip64.so.5", 50_221_153, 0);
    match unsafe { hip::Runtime::load() } {
        Ok(real) => assert!(
            format!("{real:?}").contains("/opt/rocm"),
            "only an installed ROCm may be found"
        ),
        error => assert_says(
            error,
            &[
                "so.7: ",
                "invalid ELF",
                "so.5: it is HIP 5.2",
                "sdk/lib: no such folder",
                "Install ROCm",
            ],
        ),
    }
}

#[test]
fn the_search_reaches_the_sdk_before_hip_5() {
    let Some(folder) = own_process() else { return };
    hide_hip(&folder);
    impostor(&folder, "libamdhip64.so.5", 50_221_153, 0);
    impostor(&folder.join("sdk/lib"), "libamdhip64.so.6", 60_400_000, 0);
    assert!(
        format!("{:?}", unsafe { hip::Runtime::load() }.unwrap())
            .contains("sdk/lib/libamdhip64.so.6")
    );
}

#[test]
fn a_stub_does_not_hide_the_driver() {
    let Some(folder) = own_process() else { return };
    let stub = impostor(&folder, "libcuda.so.1", 0, 34);
    impostor(&folder, "libcuda.so", 12040, 0);
    assert!(unsafe { cuda::Driver::load() }.is_ok());
    assert!(!is_mapped(&stub));
}

#[test]
fn the_runtime_is_one_that_the_driver_can_run() {
    let Some(folder) = own_process() else { return };
    let too_new = impostor(&folder, "libcudart.so.13", 13000, 0);
    impostor(&folder, "libcudart.so.12", 12090, 0);
    impostor(&folder, "libcudart.so.11.0", 11080, 0);
    assert_eq!(runtime_version(), 12090);
    assert!(!is_mapped(&too_new));
}

#[test]
fn a_held_library_wins() {
    let Some(folder) = own_process() else { return };
    impostor(&folder, "libcudart.so.12", 12090, 0);
    let _held = unsafe {
        libloading::Library::new(impostor(&folder.join("app"), "libcudart.so.11.0", 11080, 0))
    }
    .unwrap();
    assert_eq!(runtime_version(), 11080);
}

#[test]
fn a_held_library_that_is_refused_is_final() {
    let Some(folder) = own_process() else { return };
    impostor(&folder, "libamdhip64.so.7", 70_100_000, 0);
    let _held = unsafe {
        libloading::Library::new(impostor(&folder.join("app"), "libamdhip64.so.5", 50_700_000, 0))
    }
    .unwrap();
    assert_says(unsafe { hip::Runtime::load() }, &["already in this process", "HIP 5.7"]);
}
