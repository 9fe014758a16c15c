//! The public description of a change of element type.

use std::sync::Arc;

use smallvec::SmallVec;

/// The most indices that an axis may have if each gets its own scale.
pub const MOST_CHANNELS: usize = 32;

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
}

impl Scalar {
    /// The bytes in one element.
    pub const fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::F32 => 4,
        }
    }

    /// The least and the most value, if this is an integer.
    pub(crate) fn integer_range(self) -> Option<[f32; 2]> {
        match self {
            Self::U8 => Some([u8::MIN, u8::MAX].map(f32::from)),
            Self::I8 => Some([i8::MIN, i8::MAX].map(f32::from)),
            Self::U16 => Some([u16::MIN, u16::MAX].map(f32::from)),
            Self::I16 => Some([i16::MIN, i16::MAX].map(f32::from)),
            Self::F16 | Self::BF16 | Self::F32 => None,
        }
    }
}

/// How [`ViewCopy::converting`](crate::ViewCopy::converting) changes each element.
///
/// An element first becomes an `f32`, which is exact. If it is scaled, it then becomes
/// `x.mul_add(scale, bias)`. Last it is rounded once, to the nearest value and on a tie to the even one.
/// A float overflows to infinity and keeps subnormals. An integer saturates, and NaN becomes 0. The
/// CPU and every GPU give the same bits, except for the payload of a NaN.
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
    pub(crate) scaling: Option<Arc<Scaling>>,
}

#[derive(Debug)]
pub(crate) struct Scaling {
    /// Each index of this axis is a channel with a scale of its own. Without it there is one channel.
    pub axis: Option<usize>,
    pub scales: SmallVec<[f32; 4]>,
    pub biases: SmallVec<[f32; 4]>,
}

/// The bits are compared, since a zero's sign can show in the result.
impl PartialEq for Scaling {
    fn eq(&self, other: &Self) -> bool {
        let are_same = |own: &[f32], other: &[f32]| {
            own.len() == other.len()
                && own.iter().zip(other).all(|(a, b)| a.to_bits() == b.to_bits())
        };
        self.axis == other.axis
            && are_same(&self.scales, &other.scales)
            && are_same(&self.biases, &other.biases)
    }
}

impl Conversion {
    /// Converts each element from one type to another, with no scaling.
    pub fn new(from: Scalar, to: Scalar) -> Self {
        Self { scalars: [from, to], scaling: None }
    }

    /// Multiplies each element by `scale` and adds `bias`. This replaces any earlier scaling.
    #[must_use]
    pub fn scaled(self, scale: f32, bias: f32) -> Self {
        self.with_scaling(None, &[scale], &[bias])
    }

    /// The same as [`scaled`](Self::scaled), with a scale and a bias for each index of one of the
    /// views' axes, as they are after any selection. That axis may have up to 32 indices.
    #[must_use]
    pub fn scaled_along(self, axis: usize, scales: &[f32], biases: &[f32]) -> Self {
        self.with_scaling(Some(axis), scales, biases)
    }

    fn with_scaling(self, axis: Option<usize>, scales: &[f32], biases: &[f32]) -> Self {
        let (scales, biases) = (SmallVec::from_slice(scales), SmallVec::from_slice(biases));
        Self { scaling: Some(Scaling { axis, scales, biases }.into()), ..self }
    }

    pub(crate) fn channel_axis(&self) -> Option<usize> {
        self.scaling.as_ref()?.axis
    }

    pub(crate) fn channels(&self) -> usize {
        self.scaling.as_ref().map_or(1, |scaling| scaling.scales.len())
    }

    /// A channel's scale and bias. Adding a negative zero changes no number, not even another one.
    pub(crate) fn scale_of(&self, channel: usize) -> [f32; 2] {
        let of = |scaling: &Scaling| [scaling.scales[channel], scaling.biases[channel]];
        self.scaling.as_deref().map_or([1.0, -0.0], of)
    }
}
