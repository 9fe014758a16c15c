//! Expands `records.rs` into Rust items.

use std::ffi::CStr;
use std::slice;

/// A part of a kernel's parameter.
///
/// # Safety
/// The type must be `repr(C)` with no padding, and have the alignment of a `u64`.
pub unsafe trait Record: Sized {
    const WORDS: usize = size_of::<Self>() / 8;

    fn words(&self) -> &[u64] {
        // SAFETY: the implementation vouches for the layout.
        unsafe { slice::from_raw_parts((&raw const *self).cast(), Self::WORDS) }
    }
}

macro_rules! declare {
    (
        kernels { $($kernel:ident = $symbol:ident,)* }
        constants { $($(#[$constant_doc:meta])* $constant:ident = $value:literal;)* }
        enums { $($(#[$enum_doc:meta])* $enum:ident { $first:ident $(, $variant:ident)* })* }
        records {$(
            $(#[$record_doc:meta])* $record:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? }
        )*}
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Kernel { $($kernel,)* }

        impl Kernel {
            /// The kernels' symbols, in the order of the variants.
            pub const SYMBOLS: &[&CStr] = &[$(
                match CStr::from_bytes_with_nul(concat!(stringify!($symbol), "\0").as_bytes()) {
                    Ok(symbol) => symbol,
                    Err(_) => panic!("an identifier has no zero byte"),
                },
            )*];
        }

        $($(#[$constant_doc])* pub const $constant: usize = $value;)*

        $(
            $(#[$enum_doc])*
            #[derive(Clone, Copy, Debug, Default, PartialEq)]
            #[repr(u8)]
            pub enum $enum { #[default] $first, $($variant,)* }
        )*

        $(
            $(#[$record_doc])*
            #[derive(Clone, Copy, Default)]
            #[repr(C, align(8))]
            pub struct $record { $($(#[$field_doc])* pub $field: $type,)* }

            const _: () = assert!(size_of::<$record>() == 0 $(+ size_of::<$type>())*, "a record has padding");

            // SAFETY: the attributes and the assertion above see to the layout.
            unsafe impl Record for $record {}
        )*
    };
}

include!("records.rs");

impl Divisor {
    pub fn new(value: usize) -> Self {
        let excess = value.next_power_of_two() - value;
        // Most divisors are 1 or another power of two, and need no slow division.
        let magic = if excess == 0 { 1 } else { (excess << 32) / value + 1 };
        Self { value: value as u32, magic: magic as u32 }
    }

    pub fn shift(self) -> u32 {
        self.value.next_power_of_two().ilog2()
    }
}

impl From<[i32; 3]> for Steps {
    fn from([src, dst, channel]: [i32; 3]) -> Self {
        Self { src, dst, channel, unused: 0 }
    }
}
