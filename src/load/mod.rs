//! Finds and opens a vendor's library.

mod error;
mod function;
mod library;
mod search;

use core::ffi::c_char;

pub use error::LoadError;
pub use function::{Address, Form, Function};
pub use library::Library;
pub use search::{Vendor, Verdict};

/// What a function that the library lacks returns.
pub trait Unsupported {
    const UNSUPPORTED: Self;
}

impl Unsupported for *const c_char {
    const UNSUPPORTED: Self = c"not supported by the loaded library".as_ptr();
}
