//! Finding, accepting and refusing libraries. Tests of the search run in a process of their own.
//!
//! On Windows, `IMPOSTORS` must name a folder with `tests/c/impostor.c` built as `plain.dll`, and
//! as `needy.dll` with `NEEDS_NEIGHBOUR`. `cargo xtask matrix` sees to that.

#![cfg(all(feature = "load", any(target_os = "linux", windows)))]

mod support;

use std::ffi::{CStr, c_int, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, ptr};

use gpu_memcpy_sys::{LoadError, cuda, cudart, hip};

/// The libraries' file names, newest first. The last of HIP's is the one that HIP 5 has.
#[cfg(unix)]
mod names {
    pub const CUDART: [&str; 3] = ["libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"];
    pub const HIP: [&str; 3] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
    pub const SDK_FOLDERS: [&str; 2] = ["lib64", "lib"];
}

#[cfg(windows)]
mod names {
    pub const CUDART: [&str; 3] = ["cudart64_13.dll", "cudart64_12.dll", "cudart64_110.dll"];
    pub const HIP: [&str; 3] = ["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"];
    pub const SDK_FOLDERS: [&str; 3] = ["bin\\x64", "bin\\x86_64", "bin"];
}

use names::{CUDART, HIP, SDK_FOLDERS};
use support::impostor;

/// In the parent, reruns this test in a child and returns `None`. In the child, returns the folder
/// that is first on its library path, whose subfolder `sdk` is its `CUDA_PATH` and `HIP_PATH`.
fn own_process() -> Option<PathBuf> {
    if let Some(folder) = env::var_os("TEST_FOLDER") {
        return Some(folder.into());
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let folder = support::scratch(&test);
    // Under an emulator, the child needs the emulator too.
    let mut words =
        env::var_os("TEST_RUNNER").into_iter().chain([env::current_exe().unwrap().into()]);
    let mut child = Command::new(words.next().unwrap());
    child.args(words).args(["--include-ignored", "--exact", &test]).env("TEST_FOLDER", &folder);
    child.env(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" }, &folder);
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
    for name in [HIP[0], HIP[1], "libamdhip64.so"] {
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

#[cfg(windows)]
fn is_mapped(path: &Path) -> bool {
    libloading::os::windows::Library::open_already_loaded(path.to_str().unwrap().replace('/', "\\"))
        .is_ok()
}

#[cfg(unix)]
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
        let [absent, garbled, other] = match cfg!(windows) {
            true => ["(os error 126)", "(os error 193)", "kernel32.dll"],
            false => ["No such file", "too short", "libm.so.6"],
        };
        assert_says(
            cuda::Driver::load_from(folder.join("absent.so")),
            &["absent.so", absent, "Install NVIDIA"],
        );
        assert_says(cudart::Runtime::load_from(&text), &["text.so", garbled]);
        assert_says(hip::Runtime::load_from(&folder), &["bad files"]);
        assert_says(hip::Runtime::load_from("a\0b"), &["a\0b"]);
        assert_says(
            cuda::Driver::load_from(other),
            &[&format!("{other}: it has no cuMemcpy2D_v2")],
        );
        assert_says(cudart::Runtime::load_from(other), &["no cudaMemcpy3DPeer"]);
        assert_says(
            hip::Runtime::from_resolver(|_| ptr::null()),
            &["the resolver: it has no hipDrvMemcpy3D", "exported names"],
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs the impostor DLLs: run `cargo xtask matrix`")]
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
#[cfg_attr(windows, ignore = "needs the impostor DLLs: run `cargo xtask matrix`")]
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
#[cfg_attr(windows, ignore = "needs the impostor DLLs: run `cargo xtask matrix`")]
fn a_failed_search_lists_every_attempt_and_names_hip_5() {
    if Path::new("/opt/rocm").exists() {
        return println!("not run: the search would find the ROCm that is installed");
    }
    let Some(folder) = own_process() else { return };
    hide_hip(&folder);
    impostor(&folder, HIP[2], 50_221_153, 0);
    assert_says(
        unsafe { hip::Runtime::load() },
        &[
            &format!("{}: ", HIP[0]),
            if cfg!(windows) { "(os error 193)" } else { "invalid ELF" },
            &format!("{}: it is HIP 5.2", HIP[2]),
            &format!("{}: no such folder", SDK_FOLDERS[1]),
            "Install ROCm",
        ],
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs the impostor DLLs: run `cargo xtask matrix`")]
fn the_search_reaches_the_sdk_before_hip_5() {
    let Some(folder) = own_process() else { return };
    hide_hip(&folder);
    impostor(&folder, HIP[2], 50_221_153, 0);
    let path = impostor(&folder.join("sdk").join(SDK_FOLDERS[1]), HIP[1], 60_400_000, 0);
    assert_eq!(
        format!("{:?}", unsafe { hip::Runtime::load() }.unwrap()),
        format!("Runtime({path:?})")
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs the impostor DLLs: run `cargo xtask matrix`")]
fn threads_that_load_at_once_all_get_the_usable_library() {
    let Some(folder) = own_process() else { return };
    impostor(&folder, CUDART[0], 13000, 0);
    impostor(&folder, CUDART[1], 12090, 0);
    impostor(&folder, HIP[0], 50_221_153, 0);
    impostor(&folder, HIP[1], 60_400_000, 0);
    let start = std::sync::Barrier::new(16);
    let load = |thread: u64| {
        start.wait();
        // The threads start at different times, so that some search while another checks the first candidate.
        std::thread::sleep(std::time::Duration::from_micros(50 * thread));
        let runtime = runtime_version();
        start.wait();
        std::thread::sleep(std::time::Duration::from_micros(50 * thread));
        (runtime, unsafe { hip::Runtime::load() }.is_ok())
    };
    let results = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..16).map(|thread| scope.spawn(move || load(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
    });
    assert_eq!(results, [(12090, true); 16]);
}

#[test]
#[cfg_attr(windows, ignore = "needs the impostor DLLs: run `cargo xtask matrix`")]
#[cfg(windows)]
fn a_dll_that_is_opened_by_path_finds_its_neighbours() {
    let Some(folder) = own_process() else { return };
    let folder = folder.join("not searched");
    impostor(&folder, "plain.dll", 0, 77);
    fs::copy(support::sdk("IMPOSTORS").join("needy.dll"), folder.join("needy.dll")).unwrap();
    let runtime = unsafe { cudart::Runtime::load_from(folder.join("needy.dll")) }.unwrap();
    let copy: extern "C" fn(&u8) -> u32 =
        unsafe { std::mem::transmute(runtime.symbol(c"neighbours_copy").unwrap()) };
    assert_eq!(copy(&0), 77);
}

#[cfg(unix)]
#[test]
fn a_stub_does_not_hide_the_driver() {
    let Some(folder) = own_process() else { return };
    let stub = impostor(&folder, "libcuda.so.1", 0, 34);
    impostor(&folder, "libcuda.so", 12040, 0);
    assert!(unsafe { cuda::Driver::load() }.is_ok());
    assert!(!is_mapped(&stub));
}

#[test]
#[cfg_attr(windows, ignore = "needs the impostor DLLs: run `cargo xtask matrix`")]
fn the_runtime_is_one_that_the_driver_can_run() {
    let Some(folder) = own_process() else { return };
    let too_new = impostor(&folder, CUDART[0], 13000, 0);
    impostor(&folder, CUDART[1], 12090, 0);
    impostor(&folder, CUDART[2], 11080, 0);
    assert_eq!(runtime_version(), 12090);
    assert!(!is_mapped(&too_new));
}

#[test]
#[cfg_attr(windows, ignore = "needs the impostor DLLs: run `cargo xtask matrix`")]
fn a_held_library_wins() {
    let Some(folder) = own_process() else { return };
    impostor(&folder, CUDART[1], 12090, 0);
    let _held =
        unsafe { libloading::Library::new(impostor(&folder.join("app"), CUDART[2], 11080, 0)) }
            .unwrap();
    assert_eq!(runtime_version(), 11080);
}

#[test]
#[cfg_attr(windows, ignore = "needs the impostor DLLs: run `cargo xtask matrix`")]
fn a_held_library_that_is_refused_is_final() {
    let Some(folder) = own_process() else { return };
    impostor(&folder, HIP[0], 70_100_000, 0);
    let _held =
        unsafe { libloading::Library::new(impostor(&folder.join("app"), HIP[2], 50_700_000, 0)) }
            .unwrap();
    assert_says(unsafe { hip::Runtime::load() }, &["already in this process", "HIP 5.7"]);
}
