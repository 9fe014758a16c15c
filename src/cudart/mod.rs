//! The CUDA runtime API (`cuda_runtime_api.h`).
//!
//! The runtime starts itself on first use, in the current context or else in GPU 0's primary one.

mod convert;
#[cfg(feature = "load")]
mod library;

use core::ffi::{c_char, c_int, c_uint, c_void};

pub use crate::generated::cudart::*;

status!(cudaError_t, unsupported = cudaErrorNotSupported);

#[cfg(feature = "load")]
table! {
    /// The CUDA runtime (`libcudart.so.13`, `.12` or `.11.0`, `cudart64_*.dll`), loaded at run time.
    ///
    /// Of several runtimes, `load` takes the first that the driver can run. If there is no such one
    /// it takes the first, whose calls then return `cudaErrorInsufficientDriver`. A runtime on top
    /// of the driver's stub is refused, as is a library without `cudaMemcpy3DPeer`.
    pub struct Runtime from library::VENDOR;
}

include!("functions.rs");
