//! The CUDA runtime API (`cuda_runtime_api.h`).
//!
//! The runtime starts itself on first use, in the current context or else in GPU 0's primary one.

macro_rules! link_feature {
    () => {
        "link-cudart"
    };
}

mod array;
#[cfg(feature = "load")]
mod batch;
mod convert;
mod functions;
#[cfg(feature = "load")]
mod library;

pub use crate::generated::cudart::*;
pub use functions::*;

status!(cudaError_t, unsupported = cudaErrorNotSupported);
