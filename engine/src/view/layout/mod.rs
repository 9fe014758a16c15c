mod derived;

use std::ops::Range;

use super::ViewError;
use crate::shape::PerAxis;

/// The most axes that a layout may have.
pub(super) const MAX_AXES: usize = 32;

/// Where each element of an array of up to 32 axes lies in a buffer.
///
/// Element `[i, j, …]` is at `offset + i * strides[0] + j * strides[1] + …`. All of these count
/// elements, and the outermost axis comes first. A shape with no axes is one element, and a shape
/// with a zero is empty. If a pitch is not a whole number of elements, describe bytes instead, with a last axis for the
/// bytes of an element.
///
/// The methods that derive one layout from another mean what they mean in NumPy, except that they
/// fail where NumPy would clamp or copy.
///
/// ```
/// use gpu_memcpy::Layout;
///
/// // A BGR image of 480 rows and 640 columns, seen as three planes in the order R, G, B.
/// let planes = Layout::packed(&[480, 640, 3])?.flip(2)?.permute(&[2, 0, 1])?;
/// assert_eq!((planes.shape(), planes.strides()), (&[3, 480, 640][..], &[-1, 1920, 3][..]));
/// assert_eq!(planes.offset(), 2);
/// # Ok::<(), gpu_memcpy::ViewError>(())
/// ```
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    // Unless a length is 0, the number of elements and every position are in 0..=isize::MAX.
    shape: PerAxis<usize>,
    strides: PerAxis<isize>,
    offset: usize,
    /// The number of elements, and the position past the highest element. Both follow from the fields above.
    count: usize,
    end: usize,
}

/// A derived clone would push the axes one by one, which takes several times as long.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        let (shape, strides) =
            (PerAxis::from_slice(&self.shape), PerAxis::from_slice(&self.strides));
        Self { shape, strides, ..*self }
    }
}

impl Layout {
    /// Elements that follow each other with no gaps, with the last axis innermost.
    ///
    /// # Errors
    /// There are more than 32 axes, or more than `isize::MAX` elements.
    #[inline]
    pub fn packed(shape: &[usize]) -> Result<Self, ViewError> {
        let count = check_shape(shape)?;
        let (mut strides, mut stride) = (PerAxis::from_elem(0, shape.len()), 1_isize);
        for (own, len) in strides.iter_mut().zip(shape).rev() {
            *own = stride;
            // This can wrap only if some length is 0, and then the strides are never used.
            stride = stride.wrapping_mul(*len.max(&1) as isize);
        }
        Ok(Self { shape: PerAxis::from_slice(shape), strides, offset: 0, count, end: count })
    }

    /// A layout with any strides. `offset` is the position of element `[0, 0, …]`. If a stride is
    /// negative, the offset must leave room for the elements that lie before element `[0, 0, …]`.
    ///
    /// # Errors
    /// The two lists differ in length or have more than 32 axes, an element would lie before
    /// position 0, or the end of the span or the number of elements exceeds `isize::MAX`.
    #[inline]
    pub fn strided(shape: &[usize], strides: &[isize], offset: usize) -> Result<Self, ViewError> {
        let count = check_shape(shape)?;
        if strides.len() != shape.len() {
            refuse!(
                Axis,
                "the shape {shape:?} has {} axes, but there are {} strides",
                shape.len(),
                strides.len()
            );
        }
        let end = if count > 0 { checked_end(shape, strides, offset)? } else { 0 };
        Ok(Self {
            shape: PerAxis::from_slice(shape),
            strides: PerAxis::from_slice(strides),
            offset,
            count,
            end,
        })
    }

    /// The same as [`packed`](Self::packed), with the first element at position `offset`.
    ///
    /// # Errors
    /// As for [`strided`](Self::strided).
    pub fn packed_at(shape: &[usize], offset: usize) -> Result<Self, ViewError> {
        Self::strided(shape, Self::packed(shape)?.strides(), offset)
    }

    /// The same as [`strided`](Self::strided), for libraries whose strides are never negative, such as
    /// candle and burn.
    ///
    /// # Errors
    /// As for [`strided`](Self::strided), or a stride exceeds `isize::MAX`.
    pub fn strided_unsigned(
        shape: &[usize],
        strides: &[usize],
        offset: usize,
    ) -> Result<Self, ViewError> {
        match strides.iter().map(|&stride| stride.try_into()).collect::<Result<PerAxis<_>, _>>() {
            Ok(strides) => Self::strided(shape, &strides, offset),
            Err(_) => refuse!(Overflow, "one of the strides {strides:?} exceeds isize::MAX"),
        }
    }

    /// The layout of a DLPack tensor, whose strides may be absent or negative.
    ///
    /// An operand starts at the lowest element, so it must start [`offset`](Self::offset) elements
    /// before the tensor's `data + byte_offset`.
    ///
    /// # Errors
    /// As for [`strided`](Self::strided), or a length is negative.
    pub fn from_dlpack(shape: &[i64], strides: Option<&[i64]>) -> Result<Self, ViewError> {
        let Ok(lens) = shape.iter().map(|&len| len.try_into()).collect::<Result<PerAxis<_>, _>>()
        else {
            refuse!(Shape, "the shape {shape:?} has a negative length");
        };
        let Some(strides) = strides else { return Self::packed(&lens) };
        Self::from_lowest(
            &lens,
            &strides.iter().map(|&stride| stride as isize).collect::<PerAxis<_>>(),
        )
    }

    /// A layout whose lowest element is at position 0.
    pub(super) fn from_lowest(shape: &[usize], strides: &[isize]) -> Result<Self, ViewError> {
        let offset = shape.iter().zip(strides).fold(0_usize, |offset, (len, stride)| {
            offset
                .saturating_add(len.saturating_sub(1).saturating_mul(stride.min(&0).unsigned_abs()))
        });
        Self::strided(shape, strides, offset)
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance between neighbours along each axis, in elements.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The position of element `[0, 0, …]`.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The positions from the lowest element to past the highest. It is `0..0` for an empty layout.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        if self.is_empty() {
            return 0..0;
        }
        let axes = self.shape.iter().zip(self.strides());
        let below: isize = axes.map(|(len, stride)| (*len as isize - 1) * stride.min(&0)).sum();
        self.offset.wrapping_add_signed(below)..self.end
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether some axis has length 0.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether the elements follow each other in row-major order with no gaps, from any offset.
    pub fn is_contiguous(&self) -> bool {
        let grow = |span: usize, (&len, &stride): (&usize, &isize)| {
            (len == 1 || stride == span as isize).then(|| span * len)
        };
        self.is_empty() || self.shape.iter().zip(&self.strides).rev().try_fold(1, grow).is_some()
    }

    /// The end of the span, which is cheaper than its start.
    #[inline]
    pub(super) fn end(&self) -> usize {
        self.end
    }

    /// This layout with one axis of `len` steps and stride 0 in place of `axes`. If this layout is
    /// empty, no stride of the result moves either.
    pub(super) fn replacing(&self, axes: Range<usize>, len: usize) -> Result<Self, ViewError> {
        let mut layout = self.clone();
        layout.shape.drain(axes.start + 1..axes.end);
        layout.strides.drain(axes.start + 1..axes.end);
        (layout.shape[axes.start], layout.strides[axes.start]) = (len, 0);
        if self.is_empty() {
            layout.strides.fill(0);
            layout.offset = 0;
        }
        layout.measured()
    }

    /// Brings the count and the end up to date after a change of the axes.
    fn measured(self) -> Result<Self, ViewError> {
        Self::strided(&self.shape, &self.strides, self.offset)
    }

    pub(super) fn len_of(&self, axis: usize) -> Result<usize, ViewError> {
        match self.shape.get(axis) {
            Some(len) => Ok(*len),
            None => refuse!(Axis, "there is no axis {axis} in the shape {:?}", self.shape),
        }
    }

    pub(super) fn check_index(&self, axis: usize, index: usize) -> Result<(), ViewError> {
        match self.len_of(axis)? {
            len if index >= len => {
                refuse!(Index, "axis {axis} has length {len}, so it has no index {index}")
            }
            _ => Ok(()),
        }
    }

    /// This layout with its offset moved to `index` along `axis`. The index must exist, unless the
    /// layout is empty, in which case the offset stays.
    fn starting_at(&self, axis: usize, index: usize) -> Self {
        let distance = if self.is_empty() { 0 } else { index as isize * self.strides[axis] };
        Self { offset: self.offset.wrapping_add_signed(distance), ..self.clone() }
    }
}

/// The position past the highest element of a layout that is not empty. Fails if any position is out of range.
#[inline]
fn checked_end(shape: &[usize], strides: &[isize], offset: usize) -> Result<usize, ViewError> {
    if offset >= isize::MAX as usize {
        refuse!(Overflow, "the offset {offset} is beyond isize::MAX");
    }
    let (mut lowest, mut end) = (offset as isize, offset as isize + 1);
    for (axis, (&len, &stride)) in shape.iter().zip(strides).enumerate() {
        let edge = if stride < 0 { &mut lowest } else { &mut end };
        let from = *edge;
        match stride.checked_mul(len as isize - 1).and_then(|reach| from.checked_add(reach)) {
            Some(moved @ 0..) => *edge = moved,
            _ if stride < 0 => refuse!(
                OutOfBounds,
                "axis {axis}, of length {len} and stride {stride}, reaches position {} from the offset {offset}",
                from as i128 + stride as i128 * (len as i128 - 1)
            ),
            _ => refuse!(
                Overflow,
                "axis {axis}, of length {len} and stride {stride}, reaches position {}, beyond isize::MAX",
                from as i128 + stride as i128 * (len as i128 - 1) - 1
            ),
        }
    }
    Ok(end as usize)
}

/// Returns the number of elements, or fails if there are too many elements or axes.
#[inline]
fn check_shape(shape: &[usize]) -> Result<usize, ViewError> {
    if shape.len() > MAX_AXES {
        refuse!(Axis, "the shape has {} axes, but the most is {MAX_AXES}", shape.len());
    }
    match shape.iter().try_fold(1_usize, |count, len| count.checked_mul(*len)) {
        Some(count) if count <= isize::MAX as usize => Ok(count),
        _ if shape.contains(&0) => Ok(0),
        _ => refuse!(Overflow, "the shape {shape:?} has more than isize::MAX elements"),
    }
}
