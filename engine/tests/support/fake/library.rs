//! Lets cudarc, which opens `libcuda` by name, run on the fake driver.

use std::ffi::{CString, c_void};
use std::sync::Once;

use super::driver::{NAMES, resolve};
use super::emulator::compile;

/// Loads libraries that have the driver's names, and that pass each call on. From then on this process
/// cannot use a real driver.
pub fn stand_in_for_libcuda() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        // No function has more than 11 parameters, and each of them fits a register.
        let list = |item: &dyn Fn(usize) -> String| (0..11).map(item).collect::<Vec<_>>().join(", ");
        let (parameters, arguments) = (list(&|index| format!("long p{index}")), list(&|index| format!("p{index}")));
        let function = |name: &&str| {
            let address: *const c_void = resolve(&CString::new(*name).unwrap());
            format!("extern \"C\" int {name}({parameters}) {{ return ((int (*)({parameters})){address:p})({arguments}); }}\n")
        };
        let source: String = NAMES.iter().map(function).collect();
        for name in ["libcuda.so", "libcuda.so.1"] {
            std::mem::forget(compile(name, &[&format!("-Wl,-soname,{name}"), "-x", "c++", "-"], &source));
        }
    });
}
