//! The public description of a change of element type.

use std::sync::Arc;

use smallvec::SmallVec;

/// The most indices that an axis may have if each gets a scale and a bias that are given by value.
pub const MAX_CHANNELS: usize = 32;

/// A type of element that a copy can convert.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scalar {
    /// `u8`.
    U8,
    /// `i8`.
    I8,
    /// `u16`.
    U16,
    /// `i16`.
    I16,
    /// IEEE 754's float of 16 bits.
    F16,
    /// The upper half of an `f32`.
    BF16,
    /// `f32`.
    F32,
    /// One byte. Anything but zero, even NaN, is read or written as 1.
    Bool,
    /// `u32`.
    U32,
    /// `i32`.
    I32,
    /// `u64`.
    U64,
    /// `i64`.
    I64,
    /// `f64`.
    F64,
    /// The OCP's 8-bit float with 3 bits of mantissa. It has no infinity, and saturates at ±448.
    F8E4M3,
    /// The OCP's 8-bit float with 2 bits of mantissa. It saturates at ±57,344, so no conversion gives its infinity.
    F8E5M2,
}

impl Scalar {
    /// The bytes in one element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The lowest and the highest value, if the type is an integer or `Bool`.
    pub(crate) fn integer_range(self) -> Option<[i128; 2]> {
        let count = 1 << (8 * self.size());
        match self {
            Self::Bool => Some([0, 1]),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some([0, count - 1]),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Some([-count / 2, count / 2 - 1]),
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 | Self::F8E4M3 | Self::F8E5M2 => None,
        }
    }

    pub(crate) fn is_signed_integer(self) -> bool {
        self.integer_range().is_some_and(|[min, _]| min < 0)
    }

    /// Whether the type has values that an `f32` cannot hold.
    pub(crate) fn is_wide(self) -> bool {
        self.size() >= 4 && self != Self::F32
    }
}

/// How [`ViewCopy::converting`](crate::ViewCopy::converting) changes each element.
///
/// A float result is rounded once from the exact value, to the nearest and on a tie to even. It keeps subnormals,
/// and overflows to infinity unless it has 8 bits. An integer result follows [`new`](Self::new) or
/// [`cast`](Self::cast). The CPU and every GPU give the same bits, except for the payload of a NaN.
///
/// A scaled element first becomes `x.mul_add(scale, bias)`. That is computed in `f64` if either type is `f64` or an
/// integer of 32 bits or more, and otherwise in `f32`.
///
/// ```
/// use gpu_memcpy::{Conversion, Scalar};
///
/// // Bytes become floats from -1 to 1.
/// let normalise = Conversion::new(Scalar::U8, Scalar::F16).scaled(2.0 / 255.0, -1.0);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Conversion {
    /// The source's type and the destination's.
    pub(crate) scalars: [Scalar; 2],
    pub(crate) is_cast: bool,
    pub(crate) scaling: Option<Arc<Scaling>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scaling {
    /// Each index of this axis is a channel with a scale of its own. Without an axis there is one channel.
    pub axis: Option<usize>,
    pub factors: Factors,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Factors {
    /// These hold the bits of floats, so that scalings which differ in the sign of a zero are unequal.
    Given { scales: SmallVec<[u32; 4]>, biases: SmallVec<[u32; 4]> },
    /// The operation has a lookup of scales, and there are no biases.
    InMemory { divides: bool },
}

impl Conversion {
    /// Converts in the way that suits images and quantising. An integer result is rounded to the nearest, and on a
    /// tie to even. It saturates, and NaN becomes 0.
    pub fn new(from: Scalar, to: Scalar) -> Self {
        Self { scalars: [from, to], is_cast: false, scaling: None }
    }

    /// Converts as Rust's `as` does, which is what tensor libraries mean by a cast. A float, or any scaled element,
    /// becomes an integer by truncating. It saturates, and NaN becomes 0. An integer becomes a narrower one by wrapping.
    pub fn cast(from: Scalar, to: Scalar) -> Self {
        Self { is_cast: true, ..Self::new(from, to) }
    }

    /// Multiplies each element by `scale` and adds `bias`. This replaces any earlier scaling.
    #[must_use]
    pub fn scaled(self, scale: f32, bias: f32) -> Self {
        self.with_scaling(None, Factors::given(&[scale], &[bias]))
    }

    /// The same as [`scaled`](Self::scaled), with a scale and a bias for each index of one of the
    /// views' axes, as they are after any selection. That axis may have up to 32 indices.
    #[must_use]
    pub fn scaled_along(self, axis: usize, scales: &[f32], biases: &[f32]) -> Self {
        self.with_scaling(Some(axis), Factors::given(scales, biases))
    }

    pub(crate) fn with_scaling(self, axis: Option<usize>, factors: Factors) -> Self {
        Self { scaling: Some(Scaling { axis, factors }.into()), ..self }
    }

    pub(crate) fn channel_axis(&self) -> Option<usize> {
        self.scaling.as_ref()?.axis
    }

    pub(crate) fn factors(&self) -> Option<&Factors> {
        self.scaling.as_ref().map(|scaling| &scaling.factors)
    }

    /// Whether either type has values that an `f32` cannot hold. A scale is then applied in `f64`.
    pub(crate) fn is_wide(&self) -> bool {
        self.scalars.into_iter().any(Scalar::is_wide)
    }

    /// Whether integers become integers with no float in between.
    pub(crate) fn is_integral(&self) -> bool {
        let [from, to] = self.scalars;
        let are_integers = from.integer_range().is_some() && to.integer_range().is_some();
        are_integers && to != Scalar::Bool && self.scaling.is_none()
    }

    /// The range to which an integer result is clamped. Only its low bits are then stored, so the source's own range
    /// makes it wrap.
    pub(crate) fn clamping_range(&self) -> [i128; 2] {
        let [from, to] = self.scalars.map(|scalar| scalar.integer_range().unwrap_or_default());
        match (self.is_integral(), self.is_cast) {
            (true, true) => from,
            (true, false) => [from[0].max(to[0]), from[1].min(to[1])],
            (false, _) => to,
        }
    }

    /// Whether every element keeps its bits, so that a plain copy can take the conversion's place.
    pub(crate) fn changes_nothing(&self) -> bool {
        let [from, to] = self.scalars;
        let is_same = from == to || self.is_cast && self.is_integral() && from.size() == to.size();
        is_same && from != Scalar::Bool && self.scaling.is_none()
    }
}

impl Factors {
    fn given(scales: &[f32], biases: &[f32]) -> Self {
        let bits = |floats: &[f32]| floats.iter().map(|x| x.to_bits()).collect();
        Self::Given { scales: bits(scales), biases: bits(biases) }
    }
}
