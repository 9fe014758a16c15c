use bytemuck::Pod;
use half::{bf16, f16};

use crate::Scalar;

/// A type of element that a copy can convert: `u8`, `i8`, `u16`, `i16`, `f32`, or the `half` crate's
/// `f16` and `bf16`. No other crate can implement this.
#[expect(private_bounds, reason = "the private trait seals this one")]
pub trait Number: Pod + HasScalar {}

pub(super) trait HasScalar {
    const SCALAR: Scalar;
}

macro_rules! number {
    ($($type:ty: $scalar:ident),*) => {$(
        impl Number for $type {}
        impl HasScalar for $type {
            const SCALAR: Scalar = Scalar::$scalar;
        }
    )*};
}

number!(u8: U8, i8: I8, u16: U16, i16: I16, f16: F16, bf16: BF16, f32: F32);
