//! Turns one list of signatures into the externs and the loaded table. `build/describe.rs` reads
//! the same lists for the header check.

/// Expects a `Table` in scope, and `=> overwrites p` on a function that writes through a const `p`.
macro_rules! c_functions {
    ($(
        $(#[$meta:meta])*
        pub fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) -> $output:ty $(=> overwrites $overwritten:ident)?;
    )*) => {
        unsafe extern "C" {
            $($(#[$meta])* pub fn $name($($parameter: $ty),*) -> $output;)*
        }

        #[cfg(feature = "load")]
        #[derive(Clone)]
        struct Functions {
            $($name: unsafe extern "C" fn($($ty),*) -> $output,)*
        }

        #[cfg(feature = "load")]
        impl Functions {
            const NAMES: &[&str] = &[$(stringify!($name)),*];

            /// A function that the library lacks gets a stand-in, so that no call has to check.
            fn resolve(library: &crate::load::Library) -> Self {
                Self {$(
                    $name: {
                        type Function = unsafe extern "C" fn($($ty),*) -> $output;
                        extern "C" fn missing($(_: $ty),*) -> $output {
                            crate::load::Unsupported::UNSUPPORTED
                        }
                        match library.function(stringify!($name)) {
                            // SAFETY: whoever loads a table vouches that its symbols are the vendor's.
                            Some(address) => unsafe {
                                core::mem::transmute::<*mut c_void, Function>(address.as_ptr())
                            },
                            None => missing,
                        }
                    },
                )*}
            }
        }

        #[cfg(feature = "load")]
        impl Table {$(
            $(#[$meta])*
            #[inline]
            pub unsafe fn $name(&self, $($parameter: $ty),*) -> $output {
                $(
                    // SAFETY: the caller passes null or a readable descriptor.
                    let mut private = unsafe { $overwritten.as_ref() }.copied();
                    let $overwritten = private.as_mut().map_or(core::ptr::null_mut(), core::ptr::from_mut);
                )?
                // SAFETY: the caller keeps this function's contract, and the library stays loaded.
                unsafe { (self.functions.$name)($($parameter),*) }
            }
        )*}
    };
}

/// Defines a loaded table, and names it `Table` for `c_functions!`. `$vendor` is a `load::Vendor`.
#[cfg(feature = "load")]
macro_rules! table {
    ($(#[$meta:meta])* pub struct $table:ident from $vendor:expr;) => {
        $(#[$meta])*
        ///
        /// Each method calls the function of the same name, or returns "not supported" (801) if the
        /// library lacks it. Loading creates no context, and an accepted library is never unloaded.
        #[derive(Clone)]
        pub struct $table {
            functions: Functions,
            library: crate::load::Library,
        }

        use $table as Table;

        impl $table {
            /// Uses the copy of the library that the process holds, or else searches for one.
            ///
            /// # Errors
            /// Lists each place that was tried and why it failed. If the process holds a copy that
            /// is refused, no other is tried.
            ///
            /// # Safety
            /// Opening a library runs its code. Any file found under the library's usual names must
            /// be the vendor's.
            pub unsafe fn load() -> Result<Self, crate::LoadError> {
                // SAFETY: the caller's promise is the same.
                unsafe { $vendor.search() }.map(Self::new)
            }

            /// Opens the library at `path`.
            ///
            /// # Errors
            /// The file cannot be opened, or is refused.
            ///
            /// # Safety
            /// Opening a library runs its code, which must be sound. Whatever it exports under
            /// one of the vendor's names, in this table or not, must be the vendor's.
            pub unsafe fn load_from(path: impl AsRef<std::path::Path>) -> Result<Self, crate::LoadError> {
                // SAFETY: the caller's promise is the same.
                unsafe { $vendor.open(path.as_ref()) }.map(Self::new)
            }

            /// Takes the functions from `resolver`, which maps an exported name, such as
            /// `cuMemcpy2D_v2`, to its address or to null.
            ///
            /// # Errors
            /// The library behind the resolver is refused.
            ///
            /// # Safety
            /// Each address must be that of a function with the vendor's signature and behaviour for
            /// that name, and must stay valid while this table or a clone of it exists.
            pub unsafe fn from_resolver(
                resolver: impl Fn(&core::ffi::CStr) -> *const c_void + Send + Sync + 'static,
            ) -> Result<Self, crate::LoadError> {
                // SAFETY: the caller's promise is the same.
                unsafe { $vendor.adopt(std::sync::Arc::new(resolver)) }.map(Self::new)
            }

            /// Whether `name` is a function of this table that the library has.
            pub fn has(&self, name: &str) -> bool {
                Functions::NAMES.contains(&name) && self.library.function(name).is_some()
            }

            /// The address of anything that the library exports, in this table or not.
            pub fn symbol(&self, name: &core::ffi::CStr) -> Option<core::ptr::NonNull<c_void>> {
                self.library.symbol(name)
            }

            fn new(library: crate::load::Library) -> Self {
                Self { functions: Functions::resolve(&library), library }
            }
        }

        impl core::fmt::Debug for $table {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_tuple(stringify!($table)).field(&self.library.origin()).finish()
            }
        }
    };
}

/// The part of `# Safety` that every copy function shares.
macro_rules! copy_safety {
    (sync) => {
        "The argument must point to a descriptor whose handles are live. Each linear side must be the \
         kind of memory that it claims, the source readable and the destination writable over the whole \
         region. Until the copy ends, nothing else may write the source or use the destination, and the \
         bytes written must be valid for the destination's type. A copy into GPU memory may end after \
         the call returns."
    };
    (async) => {
        concat!(
            copy_safety!(sync),
            " So may any copy here: it ends in the order of the stream, which must be live or a default one."
        )
    };
}
