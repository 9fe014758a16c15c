//! The copy descriptors and copy functions of the CUDA driver, the CUDA runtime and HIP.
//!
//! | Module | API | Loaded at run time |
//! |---|---|---|
//! | [`cuda`] | CUDA driver | `cuda::Driver` |
//! | [`cudart`] | CUDA runtime | `cudart::Runtime` |
//! | [`hip`] | HIP 6.0 and later, on AMD | `hip::Runtime` |
//!
//! Types, constants and functions keep their C names. So do fields, except that those of
//! [`CUDA_MEMCPY2D`] are in snake case, and that `type` is `type_`. Each function exists twice: as a
//! method of the loaded table, and as an extern, which the `link-cuda`, `link-cudart` and `link-hip`
//! features link.
//!
//! A [`Transfer`] is one checked copy that converts to any of the twelve descriptors:
//!
//! ```
//! use gpu_memcpy_sys::{CUDA_MEMCPY3D_v2, HIP_MEMCPY3D, Operand, Transfer};
//!
//! # let (grid, grid_bytes) = (0x7000_0000_u64, 8 << 27);
//! // The x = 1 face of a 512³ grid of f64, into a packed host buffer.
//! let mut buffer = vec![0.0_f64; 512 * 512];
//! let face = Transfer::of::<f64>(
//!     Operand::device(grid, grid_bytes).pitch(4096).slice_height(512).at([1, 0, 0]),
//!     Operand::host_mut(&mut buffer),
//!     [1, 512, 512],
//! )?;
//! assert_eq!(CUDA_MEMCPY3D_v2::from(face).srcDevice, grid + 8);
//! assert_eq!(HIP_MEMCPY3D::try_from(face)?.WidthInBytes, 8);
//! # Ok::<(), gpu_memcpy_sys::TransferError>(())
//! ```
//!
//! # Features
//!
//! | Feature | Gives | Needs at build time |
//! |---|---|---|
//! | none | types, externs and `Transfer`; `no_std`, no allocator | nothing |
//! | `load` (default) | the loaded tables | nothing |
//! | `link-cuda`, `link-cudart`, `link-hip` | linker flags for the externs | that library |
//! | `verify-abi` | a build that fails unless the bindings match your headers | headers, a C compiler |
//! | `bindgen` | the same types, regenerated from your headers | headers, libclang |

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, reason = "C names")]
#![warn(missing_debug_implementations, clippy::undocumented_unsafe_blocks)]

#[cfg(not(target_pointer_width = "64"))]
compile_error!("gpu-memcpy-sys supports only 64-bit targets: the descriptors differ on the others");

#[cfg(feature = "load")]
extern crate std;

#[macro_use]
mod c_docs;
#[macro_use]
mod c_functions;
#[macro_use]
mod c_types;
#[macro_use]
mod status;
#[macro_use]
mod transfer;

pub mod cuda;
pub mod cudart;
mod generated;
pub mod hip;
#[cfg(feature = "load")]
mod load;
mod params;
#[doc(hidden)]
pub mod same_layout;

pub use cuda::{
    CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUDA_MEMCPY3D_v2, CUarray, CUdeviceptr, CUmemorytype, CUresult,
    CudaError, CudaResult, cuMemcpy2D_v2, cuMemcpy3D_v2,
};
pub use cudart::{
    cudaArray_t, cudaError_t, cudaExtent, cudaMemcpy3DPeer, cudaMemcpy3DPeerParms, cudaPitchedPtr,
    cudaPos,
};
pub use hip::{
    HIP_MEMCPY3D, hipArray_t, hipDeviceptr_t, hipDrvMemcpy3D, hipError_t, hipMemoryType,
};
#[cfg(feature = "load")]
pub use load::LoadError;
pub use params::Memcpy3DParams;
pub use transfer::{
    DeviceAddress, MemoryKind, Operand, Side, Transfer, TransferError, TransferErrorKind,
};

/// The SDKs whose headers this build was checked against, such as `CUDA 13.0 in /usr/local/cuda/include`. It is empty
/// unless the feature `verify-abi` or `bindgen` is on.
///
/// Cargo hides a dependency's build messages, so print this from a test to have them in a CI log.
pub const CHECKED_SDKS: &str = match option_env!("GPU_MEMCPY_SYS_CHECKED") {
    Some(sdks) if cfg!(any(feature = "bindgen", feature = "verify-abi")) => sdks,
    _ => "",
};

/// Compiles the snippets of the manual.
#[cfg(all(doctest, feature = "load"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/abi.md")]
#[doc = include_str!("../docs/functions.md")]
#[doc = include_str!("../docs/geometry.md")]
#[doc = include_str!("../docs/loading.md")]
struct Manual;
