//! Copies strided data on NVIDIA and AMD GPUs, mostly near the speed of a flat copy.
//!
//! The safe calls copy a [`Source`] to a [`Target`]. Use those of [`host`] for slices, those of `cudarc_0_19` for
//! cudarc's buffers, or implement [`Runtime`] for your own buffers to get a [`SafeCopier`].
//!
//! Below them lie the unsafe calls of a [`Copier`]. Describe each side as a [`View`], which is some memory and a
//! [`Layout`], and check the two against each other as a [`ViewCopy`]. The package's `docs` folder has recipes and
//! the manual.

#![warn(missing_debug_implementations, clippy::undocumented_unsafe_blocks)]

mod backend;
mod cells;
mod conversion;
mod copier;
mod cpu;
#[cfg(feature = "cudarc-0_19")]
pub mod cudarc_0_19;
mod error;
mod execute;
mod identify;
mod kernels;
mod lock;
mod machine;
mod memory;
mod options;
mod plan;
mod report;
mod route;
mod run_on_host;
mod safe;
mod shape;
mod tuning;
mod view;

pub use backend::Api;
#[doc(no_inline)]
pub use bytemuck::{NoUninit, Pod, Zeroable};
pub use conversion::{Conversion, Scalar};
pub use copier::Copier;
pub use error::{CopyError, CopyErrorKind, InitError};
#[doc(no_inline)]
pub use gpu_memcpy_sys::{self as sys, MemoryKind, Operand, Side, Transfer, cuda, hip};
pub use options::Options;
pub use report::BadIndex;
pub use route::{Reason, Route};
pub use safe::{
    Allocator, Buffer, BufferMut, BufferRef, Convertible, Copies, Location, Number, Owner, Runtime,
    SafeCopier, Source, Target, Untyped, host,
};
pub use view::{
    Index, Indices, Layout, Scales, Transfers, View, ViewCopy, ViewError, ViewErrorKind,
};

#[cfg(all(doctest, feature = "cudarc-0_19", feature = "float8-0_7"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/recipes.md")]
struct Manual;
