//! HIP 6.0 and later on AMD GPUs (`hip/hip_runtime.h`).
//!
//! HIP's memory types have other values than CUDA's, so never cast one vendor's descriptor to the
//! other's: convert through [`Transfer`](crate::Transfer).

macro_rules! link_feature {
    () => {
        "link-hip"
    };
}

mod array;
#[cfg(feature = "load")]
mod batch;
mod convert;
mod functions;
#[cfg(feature = "load")]
mod library;

pub use crate::generated::hip::*;
pub use functions::*;

status!(hipError_t, unsupported = hipErrorNotSupported);

impl_send_sync!(hip_Memcpy2D, HIP_MEMCPY3D);
