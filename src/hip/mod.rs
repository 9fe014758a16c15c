//! HIP 6.0 and later on AMD GPUs (`hip/hip_runtime.h`).
//!
//! HIP's memory types have other values than CUDA's, so never cast one vendor's descriptor to the
//! other's: convert through [`Transfer`](crate::Transfer).

mod convert;
#[cfg(feature = "load")]
mod library;

use core::ffi::{c_char, c_int, c_uint, c_void};

pub use crate::generated::hip::*;

status!(hipError_t, unsupported = hipErrorNotSupported);

plain_data!(hip_Memcpy2D, HIP_MEMCPY3D);

#[cfg(feature = "load")]
table! {
    /// AMD's HIP runtime (`libamdhip64.so.7` or `.6`, `amdhip64*.dll`), loaded at run time.
    ///
    /// Loading asks for the version, which starts the runtime. HIP 5 and older are refused, since
    /// they read another `HIP_MEMCPY3D`, as is a library without `hipDrvMemcpy3D`.
    pub struct Runtime from library::VENDOR;
}

include!("functions.rs");
