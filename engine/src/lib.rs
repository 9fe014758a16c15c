//! Copies strided data on NVIDIA and AMD GPUs, mostly near the speed of a flat copy.
//!
//! Describe each side as a [`View`], which is some memory and a [`Layout`]. Check the two against each other as a
//! [`ViewCopy`], and give that to a [`Copier`]. With the feature `cudarc-0_19`, the module `cudarc_0_19` does all
//! that in one safe call. The package's `docs` folder has recipes and the manual.

#![warn(missing_debug_implementations, clippy::undocumented_unsafe_blocks)]

mod backend;
mod cells;
mod conversion;
mod copier;
mod cpu;
#[cfg(feature = "cudarc-0_19")]
pub mod cudarc_0_19;
mod error;
mod facts;
mod hint;
mod host;
mod kernels;
mod lock;
mod memory;
mod options;
mod plan;
mod report;
mod route;
mod run;
mod shape;
mod view;

pub use backend::Api;
pub use conversion::{Conversion, Scalar};
pub use copier::Copier;
pub use error::{CopyError, CopyErrorKind, InitError};
#[doc(no_inline)]
pub use gpu_memcpy_sys::{self as sys, Operand, Side, Transfer, cuda, hip};
pub use options::Options;
pub use report::BadIndex;
pub use route::{Reason, Route};
pub use view::{Index, Indices, Layout, Transfers, View, ViewCopy, ViewError, ViewErrorKind};

#[cfg(all(doctest, feature = "cudarc-0_19"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/recipes.md")]
struct Manual;
