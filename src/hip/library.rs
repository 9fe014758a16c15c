//! Where HIP lives, and which versions of it are refused.

use std::format;

use super::Runtime;
use crate::load::{Library, Vendor, Verdict};

pub static VENDOR: Vendor = Vendor {
    title: "HIP",
    advice: "Install ROCm or the HIP SDK 6.0 or later and set HIP_PATH to it.",
    names: if cfg!(windows) {
        &["amdhip64_7.dll", "amdhip64_6.dll"]
    } else {
        &["libamdhip64.so.7", "libamdhip64.so.6"]
    },
    // HIP 5 is tried only so that the error can name it.
    last_names: if cfg!(windows) {
        &["amdhip64.dll"]
    } else {
        &["libamdhip64.so", "libamdhip64.so.5"]
    },
    variables: &["HIP_PATH", "ROCM_PATH"],
    folders: if cfg!(windows) { &[] } else { &["/opt/rocm/lib", "/run/opengl-driver/lib"] },
    required: &["hipDrvMemcpy3D", "hipRuntimeGetVersion"],
    assess,
};

unsafe fn assess(library: &Library) -> Verdict {
    let mut version = 0;
    // SAFETY: the caller vouches for the library, and `version` is valid for a write.
    let status = unsafe { Runtime::new(library.clone()).hipRuntimeGetVersion(&mut version) };
    let (major, minor) = (version / 10_000_000, version / 100_000 % 100);
    match status.result() {
        Ok(()) if major >= 6 => Verdict::Good(version),
        Ok(()) => Verdict::Refused(format!(
            "it is HIP {major}.{minor}, which has an older HIP_MEMCPY3D; HIP 6.0 is the least"
        )),
        Err(error) => Verdict::Refused(format!(
            "its version is unknown: hipRuntimeGetVersion returned {error}"
        )),
    }
}
