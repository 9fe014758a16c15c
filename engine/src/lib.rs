#![doc = include_str!("../README.md")]
#![warn(missing_debug_implementations, clippy::undocumented_unsafe_blocks)]

mod copier;
#[cfg(feature = "cudarc-0_19")]
pub mod cudarc_0_19;
mod error;
mod gpu;
mod memory;
mod options;
mod plan;
mod route;
mod run;
mod shape;
mod short_list;
mod view;

pub use copier::Copier;
pub use error::{BatchError, CopyError, InitError};
pub use options::Options;
pub use route::{Reason, Route};
pub use view::{Layout, Transfers, View, ViewCopy, ViewError, ViewErrorKind};

#[cfg(doctest)]
#[doc = include_str!("../../docs/views.md")]
mod manual {}
