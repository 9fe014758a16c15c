#![doc = include_str!("../README.md")]
#![warn(missing_debug_implementations, clippy::undocumented_unsafe_blocks)]

mod batch;
mod call;
mod copier;
mod driver;
mod error;
mod kernel;
mod options;
mod plan;
mod pointers;
mod region;
mod route;
mod staging;

pub use copier::Copier;
pub use error::{BatchError, InitError};
pub use options::Options;
pub use route::{Reason, Route};
