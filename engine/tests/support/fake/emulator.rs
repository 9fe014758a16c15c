//! Builds `emulation/kernels_on_cpu.cpp`, and runs kernels through it.

use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use libloading::Library;

static EMULATOR: LazyLock<Library> = LazyLock::new(|| {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../emulation/kernels_on_cpu.cpp");
    // The fortified `longjmp` refuses to switch stacks.
    compile(
        "emulator",
        &["-std=c++17", "-O2", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE", source],
        "",
    )
});

/// Builds and loads a C++ library. Some runners start a process for each test, so each has a file of its own.
pub fn compile(name: &str, arguments: &[&str], input: &str) -> Library {
    let path = format!("{}/{name}-{}.so", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let mut compiler = Command::new("c++")
        .args(["-shared", "-fPIC", "-o", &path])
        .args(arguments)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    compiler.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success());
    let library = unsafe { Library::new(&path) }.unwrap();
    std::fs::remove_file(path).unwrap();
    library
}

fn function<T: Copy>(name: &str) -> T {
    *unsafe { EMULATOR.get::<T>(name.as_bytes()) }.unwrap()
}

/// A kernel with a copy of its parameter.
pub struct Launch(*mut c_void);

impl Launch {
    pub fn new(
        kernel: &CStr,
        parameter: *const c_void,
        [blocks, block_threads, shared_bytes]: [u32; 3],
    ) -> Self {
        let prepare: extern "C" fn(*const c_char, *const c_void, u32, u32, u32) -> *mut c_void =
            function("prepare_launch");
        let launch = prepare(kernel.as_ptr(), parameter, blocks, block_threads, shared_bytes);
        assert!(!launch.is_null(), "no GPU takes this launch of {kernel:?}");
        Self(launch)
    }

    /// Returns the number of accesses that were misaligned, or outside the `allowed` spans, which are sorted.
    pub fn run(&self, allowed: &[[usize; 3]]) -> usize {
        let run: extern "C" fn(*mut c_void, *const [usize; 3], usize) -> usize =
            function("run_launch");
        run(self.0, allowed.as_ptr(), allowed.len())
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        function::<extern "C" fn(*mut c_void)>("free_launch")(self.0);
    }
}
