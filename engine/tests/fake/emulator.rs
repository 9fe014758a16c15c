//! Builds `emulator.cpp`, and runs kernels through it.

use std::ffi::{CStr, c_char, c_void};
use std::process::Command;
use std::sync::LazyLock;

use libloading::Library;

static EMULATOR: LazyLock<Library> = LazyLock::new(|| {
    // Some runners start a process for each test, so each builds a file of its own.
    let path = format!("{}/emulator-{}.so", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fake/emulator.cpp");
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-O2", "-shared", "-fPIC", "-fno-strict-aliasing", source, "-o"]);
    assert!(compiler.arg(&path).status().unwrap().success());
    let library = unsafe { Library::new(&path) }.unwrap();
    std::fs::remove_file(path).unwrap();
    library
});

fn function<T: Copy>(name: &str) -> T {
    *unsafe { EMULATOR.get::<T>(name.as_bytes()) }.unwrap()
}

/// A kernel with a copy of its parameters.
pub struct Launch {
    bound: *mut c_void,
    /// The grid's two lengths, a block's threads, and its bytes of shared memory.
    sizes: [u32; 4],
}

impl Launch {
    pub fn new(kernel: &CStr, parameters: *mut *mut c_void, sizes: [u32; 4]) -> Self {
        let prepare: extern "C" fn(*const c_char, *mut *mut c_void) -> *mut c_void =
            function("prepare");
        let bound = prepare(kernel.as_ptr(), parameters);
        assert!(
            !bound.is_null()
                && sizes[0] > 0
                && (1..1 << 16).contains(&sizes[1])
                && sizes[3] <= 48 << 10
        );
        Self { bound, sizes }
    }

    /// Returns the number of accesses that were misaligned, or outside the `allowed` spans.
    pub fn run(&self, allowed: &[[usize; 2]]) -> usize {
        let run: extern "C" fn(*mut c_void, &[u32; 4], *const [usize; 2], usize) -> usize =
            function("run");
        run(self.bound, &self.sizes, allowed.as_ptr(), allowed.len())
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        function::<extern "C" fn(*mut c_void)>("release")(self.bound);
    }
}
