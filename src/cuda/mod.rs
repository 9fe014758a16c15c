//! The CUDA driver API (`cuda.h`).
//!
//! Before a copy, call [`cuInit`] and make a context current on the calling thread. Without the
//! first, a copy returns "not initialized" (3), and without the second "invalid context" (201).

macro_rules! link_feature {
    () => {
        "link-cuda"
    };
}

mod array;
#[cfg(feature = "load")]
mod batch;
mod convert;
mod functions;
#[cfg(feature = "load")]
mod library;
#[cfg(feature = "load")]
mod proc_address;

pub use crate::generated::cuda::*;
pub use functions::*;

/// The driver's status, where it is an error.
pub type CudaError = CUresult;

/// The result of a driver call.
pub type CudaResult<T> = Result<T, CudaError>;

status!(CUresult, unsupported = CUDA_ERROR_NOT_SUPPORTED);

impl CUresult {
    /// The same as [`Self::CUDA_ERROR_INVALID_VALUE`].
    pub const InvalidValue: Self = Self::CUDA_ERROR_INVALID_VALUE;
}

impl CUmemorytype {
    /// The same as [`Self::CU_MEMORYTYPE_HOST`].
    pub const Host: Self = Self::CU_MEMORYTYPE_HOST;
    /// The same as [`Self::CU_MEMORYTYPE_DEVICE`].
    pub const Device: Self = Self::CU_MEMORYTYPE_DEVICE;
    /// The same as [`Self::CU_MEMORYTYPE_ARRAY`].
    pub const Array: Self = Self::CU_MEMORYTYPE_ARRAY;
    /// The same as [`Self::CU_MEMORYTYPE_UNIFIED`].
    pub const Unified: Self = Self::CU_MEMORYTYPE_UNIFIED;
}

impl_send_sync!(CUDA_MEMCPY2D, CUDA_MEMCPY3D_v2, CUDA_MEMCPY3D_PEER);
