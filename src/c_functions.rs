//! Turns lists of signatures into the externs and the loaded tables. `build/describe.rs` reads the
//! same lists for the header check.

/// Declares one family of functions. A signature may end with these, in this order:
///
/// - `twin "_ptds"`: the library also exports the function with this suffix. That twin uses the
///   per-thread default stream.
/// - `symbol "name" in 12080..13000`: the function is exported as `name`, and has this signature
///   only in these versions of the library.
/// - `overwrites p`: the function writes through its const pointer `p`, so the table's method
///   passes it a copy.
macro_rules! c_functions {
    (
        $(#[$title:meta])*
        impl $table:ident as $family:ident;
        $(
            $(#[$meta:meta])*
            pub fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) -> $output:ty
            $(, twin $twin:literal)?
            $(, symbol $symbol:literal in $since:literal..$($until:literal)?)?
            $(, overwrites $overwritten:ident)?;
        )*
    ) => {
        #[allow(unused_imports, reason = "each family uses its own part")]
        use {super::*, core::ffi::*};

        #[allow(clashing_extern_declarations, reason = "some symbols have a form for each version")]
        unsafe extern "C" {$(
            $(#[$meta])*
            #[doc = concat!("# Linking\nThe `", link_feature!(), "` feature links this extern.")]
            $(#[link_name = $symbol])?
            pub fn $name($($parameter: $ty),*) -> $output;
        )*}

        #[cfg(feature = "load")]
        #[allow(clippy::enum_variant_names, reason = "C names")]
        enum Index { $($name,)* }

        #[cfg(feature = "load")]
        pub(super) const FUNCTIONS: &[crate::load::Function] = &[$(
            crate::load::Function {
                name: stringify!($name),
                twin_suffix: concat!($($twin)?),
                // In each list, the last entry is the default for a part that the signature leaves out.
                form: [
                    $(Some(crate::load::Form { symbol: $symbol, since: $since, until: [$($until,)? i32::MAX][0] }),)?
                    None,
                ][0],
                fallback: {
                    extern "C" fn unsupported($(_: $ty),*) -> $output {
                        <$output as crate::load::Unsupported>::UNSUPPORTED
                    }
                    crate::load::Address(unsupported as *const c_void)
                },
            },
        )*];

        $(#[$title])*
        #[cfg(feature = "load")]
        impl $table {$(
            $(#[$meta])*
            #[inline]
            #[allow(clippy::too_many_arguments, reason = "C signatures")]
            pub unsafe fn $name(&self, $($parameter: $ty),*) -> $output {
                $(
                    // SAFETY: the caller passes null or a readable descriptor.
                    let mut private = unsafe { $overwritten.as_ref() }.copied();
                    let $overwritten = private.as_mut().map_or(core::ptr::null_mut(), core::ptr::from_mut);
                )?
                let address = self.$family[Index::$name as usize].0;
                // SAFETY: whoever loads a table vouches that its symbols are the vendor's, the library
                // stays loaded, and the caller keeps this function's contract.
                unsafe {
                    core::mem::transmute::<*const c_void, unsafe extern "C" fn($($ty),*) -> $output>(address)($($parameter),*)
                }
            }
        )*}
    };
}

/// Declares the modules that hold an API's families of functions, and its loaded table. `$vendor`
/// is a `load::Vendor`. The header check and the tests read the same list of families.
macro_rules! functions {
    ($(#[$meta:meta])* pub struct $table:ident from $vendor:path; $(mod $family:ident;)*) => {
        #[cfg(feature = "load")]
        use crate::load::{Address, Function, Library, LoadError};

        $(#[$meta])*
        ///
        /// Each method calls the function of the same name. If the library lacks it, the method
        /// returns "not supported" (801), or a string that says so if it returns a string. Loading
        /// creates no context, and an accepted library is never unloaded.
        #[cfg(feature = "load")]
        #[derive(Clone)]
        pub struct $table {
            $($family: [Address; $family::FUNCTIONS.len()],)*
            library: Library,
        }

        /// Loading.
        #[cfg(feature = "load")]
        impl $table {
            /// Uses the copy of the library that the process already has open, or else searches for
            /// one.
            ///
            /// # Errors
            /// Lists each place that was tried and why it failed. If the copy that is already open
            /// is refused, no other is tried.
            ///
            /// # Safety
            /// Opening a library runs its code. Any file found under the library's usual names must
            /// be the vendor's.
            pub unsafe fn load() -> Result<Self, LoadError> {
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
            pub unsafe fn load_from(path: impl AsRef<std::path::Path>) -> Result<Self, LoadError> {
                // SAFETY: the caller's promise is the same.
                unsafe { $vendor.open(path.as_ref()) }.map(Self::new)
            }

            /// Takes the functions from `resolver`, which maps an exported name, such as
            /// `cuMemcpy2D_v2`, to its address or to null. `cuGetProcAddress` takes other names, so
            /// it has [a constructor of its own](crate::cuda::Driver::from_proc_address).
            ///
            /// # Errors
            /// The library behind the resolver is refused.
            ///
            /// # Safety
            /// Each address must be that of a function with the vendor's signature and behaviour for
            /// that name, and must stay valid while this table or a clone of it exists.
            pub unsafe fn from_resolver(
                resolver: impl Fn(&core::ffi::CStr) -> *const core::ffi::c_void + Send + Sync + 'static,
            ) -> Result<Self, LoadError> {
                // SAFETY: the caller's promise is the same.
                unsafe { $vendor.use_resolver(std::sync::Arc::new(resolver)) }.map(Self::new)
            }

            /// A table of the same library in which a null stream, and a call that takes none, use
            /// the calling thread's own default stream.
            ///
            /// The vendors export a second version of many functions for this purpose, and the new
            /// table calls those twins. A function that has none behaves as before; this type's
            /// documentation says which those are.
            #[must_use]
            pub fn per_thread(&self) -> Self {
                Self::new(self.library.per_thread())
            }

            /// Whether `name` is a function of this table that the library has.
            pub fn has(&self, name: &str) -> bool {
                let mut functions = Self::FAMILIES.iter().copied().flatten();
                functions.any(|function| function.has_name(name) && self.library.find(function).is_some())
            }

            /// The address of anything that the library exports, in this table or not.
            pub fn symbol(&self, name: &core::ffi::CStr) -> Option<core::ptr::NonNull<core::ffi::c_void>> {
                self.library.symbol(name)
            }

            pub(super) const FAMILIES: &[&[Function]] = &[$($family::FUNCTIONS),*];

            pub(super) fn new(library: Library) -> Self {
                let mut table = Self { $($family: [Address(core::ptr::null()); $family::FUNCTIONS.len()],)* library };
                $(table.library.resolve($family::FUNCTIONS, &mut table.$family);)*
                table
            }
        }

        #[cfg(feature = "load")]
        impl core::fmt::Debug for $table {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_tuple(stringify!($table)).field(&self.library.origin()).finish()
            }
        }

        $(
            mod $family;
            pub use $family::*;
        )*
    };
}
