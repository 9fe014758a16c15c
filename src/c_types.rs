//! Turns the generated declarations into Rust types. `build/describe.rs` reads the same syntax.

/// What the declarations and their expansion refer to.
pub mod prelude {
    pub use core::ffi::{c_int, c_long, c_uint, c_void};
    use core::fmt;

    /// Shows an integer address the way that pointers are shown.
    pub struct Hex(pub u64);

    impl fmt::Debug for Hex {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "{:#x}", self.0)
        }
    }

    /// The first name that a C enum has for `value`.
    pub fn name_of(value: u32, names: &[(u32, &'static str)]) -> Option<&'static str> {
        names.iter().find(|entry| entry.0 == value).map(|entry| entry.1)
    }
}

/// Declares an API's types and constants. The syntax is Rust's, with these additions for `Debug`
/// and the header check:
///
/// - `as E` after a field's type: the field is an integer here, but the enum `E` in C.
/// - `=> F` after a field's type: `Debug` wraps the value in `F`.
/// - `where f` after a field's type: the field is a union, and the field `f` says which member is
///   in use.
/// - `= V` after a union's member: the member is in use when that field has the value `V`.
macro_rules! c_types {
    (
        version = $version:expr;
        opaque { $($(#[$opaque_meta:meta])* pub struct $opaque:ident;)* }
        aliases { $($alias:item)* }
        enums {$(
            $(#[$enum_meta:meta])*
            pub struct $enum:ident { $($(#[$variant_meta:meta])* $variant:ident = $value:literal,)* }
        )*}
        structs {$(
            $(#[$struct_meta:meta])*
            pub struct $struct:ident {
                $($(#[$field_meta:meta])* pub $field:ident: $ty:ty $(as $c_type:ident)? $(=> $format:ident)? $(where $tag:ident)?,)*
            }
        )*}
        unions {$(
            $(#[$union_meta:meta])*
            pub union $union:ident { $($(#[$member_meta:meta])* pub $member:ident: $member_ty:ty = $selector:path,)* }
        )*}
        constants { $($(#[$constant_meta:meta])* pub const $constant:ident: $constant_ty:ty = $number:literal;)* }
    ) => {
        $(
            $(#[$opaque_meta])*
            #[repr(C)]
            #[derive(Debug)]
            pub struct $opaque {
                _opaque: [u8; 0],
            }
        )*

        $($alias)*

        $(
            $(#[$enum_meta])*
            #[repr(transparent)]
            #[derive(Clone, Copy, PartialEq, Eq, Hash)]
            pub struct $enum(
                /// The C value, which may be one that has no constant here.
                pub u32,
            );

            impl $enum {
                $($(#[$variant_meta])* pub const $variant: Self = Self($value);)*

                pub(crate) fn name(self) -> Option<&'static str> {
                    name_of(self.0, &[$(($value, stringify!($variant))),*])
                }
            }

            impl From<u32> for $enum {
                #[inline]
                fn from(value: u32) -> Self {
                    Self(value)
                }
            }

            impl From<$enum> for u32 {
                #[inline]
                fn from(value: $enum) -> Self {
                    value.0
                }
            }

            impl core::fmt::Debug for $enum {
                fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                    match self.name() {
                        Some(name) => f.pad(name),
                        None => core::fmt::Debug::fmt(&self.0, f),
                    }
                }
            }
        )*

        $(
            $(#[$struct_meta])*
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $struct {
                $($(#[$field_meta])* pub $field: $ty,)*
            }

            impl Default for $struct {
                /// All zero.
                #[inline]
                fn default() -> Self {
                    // SAFETY: the fields are integers, raw pointers and aggregates of those.
                    unsafe { core::mem::zeroed() }
                }
            }

            impl core::fmt::Debug for $struct {
                fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                    f.debug_struct(stringify!($struct))
                        $(.field(stringify!($field), &$($c_type)? $($format)? (self.$field) $(.selected(self.$tag.0))?))*
                        .finish()
                }
            }
        )*

        $(
            $(#[$union_meta])*
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub union $union {
                $($(#[$member_meta])* pub $member: $member_ty,)*
            }

            impl $union {
                fn selected(&self, tag: u32) -> &dyn core::fmt::Debug {
                    $(if tag == $selector.0 {
                        const { assert!(size_of::<$member_ty>() == size_of::<$union>()) };
                        // SAFETY: every member consists of integers and pointers, has no padding
                        // and fills the union. So this member is initialised, whichever one was
                        // written.
                        return unsafe { &self.$member };
                    })*
                    self
                }
            }

            impl Default for $union {
                /// All zero.
                #[inline]
                fn default() -> Self {
                    // SAFETY: the members are structs of integers and raw pointers.
                    unsafe { core::mem::zeroed() }
                }
            }

            /// Shows no member, since only the struct around the union knows which one is in use.
            impl core::fmt::Debug for $union {
                fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                    f.debug_struct(stringify!($union)).finish_non_exhaustive()
                }
            }
        )*

        $($(#[$constant_meta])* pub const $constant: $constant_ty = $number as _;)*
    };
}

/// Makes structs `Send` and `Sync` although they hold raw pointers.
#[allow(unused_macros, reason = "the build script includes this file for `c_types!` alone")]
macro_rules! impl_send_sync {
    ($($struct:ty),*) => {$(
        // SAFETY: the addresses are only carried; nothing reads through them without `unsafe`.
        unsafe impl Send for $struct {}
        // SAFETY: as for `Send`, and there is no interior mutability.
        unsafe impl Sync for $struct {}
    )*};
}
