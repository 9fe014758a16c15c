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

/// No code here can panic half way through a change, so the state behind a poisoned lock is still good.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
