//! Where the driver lives, and which copies of it are refused.

use super::{CUresult, Driver};
use crate::load::{Library, Vendor, Verdict};

pub static VENDOR: Vendor = Vendor {
    title: "the CUDA driver",
    advice: "Install NVIDIA's display driver (in a container, pass the GPU through).",
    names: if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1"] },
    last_names: if cfg!(windows) { &[] } else { &["libcuda.so"] },
    variables: &[],
    folders: if cfg!(windows) { &[] } else { &["/usr/lib/wsl/lib", "/run/opengl-driver/lib"] },
    required: &["cuMemcpy2D_v2", "cuMemcpy3D_v2"],
    assess,
};

unsafe fn assess(library: &Library) -> Verdict {
    let mut version = 0;
    // SAFETY: the caller vouches for the library, and `version` is valid for a write.
    match unsafe { Driver::new(library.clone()).cuDriverGetVersion(&mut version) } {
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            Verdict::Refused("it is the toolkit's link-time stub, not a driver".into())
        }
        _ => Verdict::Good(version),
    }
}
