//! An open library, whichever way its symbols are found.

use core::error::Error;
use core::ffi::{CStr, c_void};
use core::ptr::{self, NonNull};
use std::ffi::CString;
use std::format;
use std::path::Path;
use std::string::{String, ToString};
use std::sync::Arc;

pub type Resolver = Arc<dyn Fn(&CStr) -> *const c_void + Send + Sync>;

/// An open library. It closes when its last clone is dropped, unless `keep_open` was called.
#[derive(Clone)]
pub struct Library {
    resolver: Resolver,
    origin: Arc<str>,
    /// The version, in the vendor's own encoding. It is 0 until `Vendor::assess` has read it, and
    /// if the library reports none.
    pub(super) version: i32,
    /// Whether functions resolve to their per-thread twins.
    pub(super) is_per_thread: bool,
}

impl Library {
    pub fn new(resolver: Resolver, origin: &str) -> Self {
        Self { resolver, origin: origin.into(), version: 0, is_per_thread: false }
    }

    pub fn per_thread(&self) -> Self {
        Self { is_per_thread: true, ..self.clone() }
    }

    /// # Safety
    /// The library's initialisers and finalisers must be sound.
    pub unsafe fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the caller's promise is the same.
        match unsafe { open_file(path) } {
            Ok(handle) => Ok(Self::from_handle(handle, &path.to_string_lossy())),
            // On Windows the reason is in `Error::source`, not in the error itself.
            Err(error) => Err(error.source().unwrap_or(&error).to_string()),
        }
    }

    /// The library called `name`, if the process has it open already.
    pub fn already_open(name: &str) -> Option<Self> {
        #[cfg(unix)]
        // SAFETY: with `RTLD_NOLOAD` nothing new is loaded, so no code runs.
        let handle = unsafe {
            libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD)
        };
        #[cfg(windows)]
        let handle = libloading::os::windows::Library::open_already_loaded(name);
        Some(Self::from_handle(handle.ok()?.into(), &format!("{name} (already in this process)")))
    }

    fn from_handle(handle: libloading::Library, origin: &str) -> Self {
        let resolver = move |name: &CStr| {
            // SAFETY: the symbol is taken only as an address, which is valid whatever its type.
            let symbol = unsafe { handle.get::<*const c_void>(name.to_bytes_with_nul()) };
            symbol.map_or(ptr::null(), |address| *address)
        };
        Self::new(Arc::new(resolver), origin)
    }

    /// Keeps the library open for good, because its threads, streams and contexts outlive any
    /// table.
    pub fn keep_open(self) -> Self {
        core::mem::forget(self.resolver.clone());
        self
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        NonNull::new((self.resolver)(name).cast_mut())
    }

    pub fn function(&self, name: &str) -> Option<NonNull<c_void>> {
        self.symbol(&CString::new(name).ok()?)
    }
}

/// # Safety
/// As for `Library::open`.
unsafe fn open_file(path: &Path) -> Result<libloading::Library, libloading::Error> {
    // Windows looks for a DLL's dependencies beside it only if it gets this flag and a full path.
    #[cfg(windows)]
    if path.components().nth(1).is_some() && path.is_file() {
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        // SAFETY: the caller's promise is the same.
        return unsafe { Library::load_with_flags(&path, LOAD_WITH_ALTERED_SEARCH_PATH) }
            .map(Into::into);
    }
    // SAFETY: the caller's promise is the same.
    unsafe { libloading::Library::new(path) }
}
