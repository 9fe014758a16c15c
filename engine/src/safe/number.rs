use bytemuck::{NoUninit, Zeroable};
use half::{bf16, f16};

use crate::conversion::Scalar;

/// A type of element that a copy can convert: `bool`, an integer of up to 64 bits, `f32`, `f64`, or the `half` crate's
/// `f16` and `bf16`. The feature `float8-0_7` adds that crate's two types. No other crate can implement this.
pub trait Number: NoUninit + Zeroable + Convertible {}

/// The types from which a [`Source`](crate::Source) can be converted or cast: each [`Number`], and [`Untyped`].
#[expect(private_bounds, reason = "the private trait seals this one")]
pub trait Convertible: HasScalar {}

pub(super) trait HasScalar {
    const SCALAR: Scalar;
}

/// The type of a [`Source`](crate::Source)'s elements after [`untyped`](crate::Source::untyped).
#[derive(Debug)]
pub enum Untyped {}

impl Convertible for Untyped {}

/// An untyped source has a conversion already, which knows the true type, so this scalar is never used.
impl HasScalar for Untyped {
    const SCALAR: Scalar = Scalar::U8;
}

macro_rules! number {
    ($($type:ty: $scalar:ident),*) => {$(
        impl Number for $type {}
        impl Convertible for $type {}
        impl HasScalar for $type {
            const SCALAR: Scalar = Scalar::$scalar;
        }
    )*};
}

number!(bool: Bool, u8: U8, i8: I8, u16: U16, i16: I16, u32: U32, i32: I32, u64: U64, i64: I64);
number!(f16: F16, bf16: BF16, f32: F32, f64: F64);
#[cfg(feature = "float8-0_7")]
number!(float8::F8E4M3: F8E4M3, float8::F8E5M2: F8E5M2);
