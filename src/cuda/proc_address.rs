//! A table whose functions come from `cuGetProcAddress`.

use core::ffi::{CStr, c_int, c_void};
use core::ptr;
use std::ffi::CString;

use super::Driver;
use crate::LoadError;

const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

impl Driver {
    /// Takes the functions from `cuGetProcAddress`, or from anything that answers as it does, such
    /// as `cudaGetDriverEntryPointByVersion`.
    ///
    /// `get(name, version, flags)` must pass its arguments on, and return the address, or null if
    /// the call fails. The crate passes the version that selects the signature which it binds. It
    /// knows that version only for this table's functions, so [`symbol`](Self::symbol) finds no
    /// others.
    ///
    /// # Errors
    /// The driver behind `get` is refused.
    ///
    /// # Safety
    /// Each address must be the one that NVIDIA's driver gives for those arguments, and must stay
    /// valid while this table or a clone of it exists.
    pub unsafe fn from_proc_address(
        get: impl Fn(&CStr, c_int, u64) -> *const c_void + Send + Sync + 'static,
    ) -> Result<Self, LoadError> {
        let resolver = move |exported: &CStr| {
            request(exported)
                .map_or(ptr::null(), |(name, version, flags)| get(&name, version, flags))
        };
        // SAFETY: each request selects the function that the driver exports under that name.
        unsafe { Self::from_resolver(resolver) }
    }
}

/// The name, version and flags that make `cuGetProcAddress` return the function that is exported as
/// `exported`, or `None` if the crate does not bind that function.
fn request(exported: &CStr) -> Option<(CString, c_int, u64)> {
    let exported = exported.to_str().ok()?;
    let mut functions = Driver::FAMILIES.iter().copied().flatten();
    let name = functions.find_map(|function| {
        let suffix = exported.strip_prefix(function.name)?;
        (suffix.is_empty() || suffix == function.twin_suffix).then_some(function.name)
    })?;
    // Ask for the oldest supported version that has the function, because a later one can select
    // another signature. For example, 13000 gives a `cuCtxSynchronize` that takes a context.
    let version = match name {
        "cuCtxGetId" | "cuStreamGetId" => 12000,
        "cuStreamGetCtx_v2" => 12050,
        "cuMemcpyBatchAsync" | "cuMemcpy3DBatchAsync" => 12080,
        "cuMemcpyBatchAsync_v2" | "cuMemcpy3DBatchAsync_v2" => 13000,
        "cuMemcpyWithAttributesAsync" | "cuMemcpy3DWithAttributesAsync" => 13020,
        _ => 11080,
    };
    let flags = if name == exported { LEGACY_STREAM } else { PER_THREAD_STREAM };
    Some((CString::new(name.trim_end_matches("_v2")).ok()?, version, flags))
}
