//! A side that is a CUDA or HIP array. Only the driver knows an array's layout, so it copies a box of the array, and
//! an operation addresses a packed image of that box.

use std::sync::Arc;

use gpu_memcpy_sys::{Operand, Transfer};

use super::{Axis, DST, Effect, Operation, SRC};

/// No array has larger elements.
const MAX_ELEMENT_BYTES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct ArrayRegion {
    /// The array, with the region's origin.
    pub operand: Operand<'static>,
    is_element_size_known: bool,
    /// The bytes in the unit of the origin's x, which is 1 if the size of the array's elements is unknown.
    unit: usize,
    /// The largest size that the array's elements may have.
    element_bytes: usize,
    /// In bytes, rows and slices.
    pub extent: [usize; 3],
}

impl ArrayRegion {
    fn new(operand: Operand<'_>, element_size: Option<usize>, extent: [usize; 3]) -> Self {
        // SAFETY: the operand of an array borrows nothing, so only its type changes.
        let operand = unsafe { std::mem::transmute::<Operand<'_>, Operand<'static>>(operand) };
        let largest =
            || 1 << (extent[0] | operand.origin()[0] | MAX_ELEMENT_BYTES).trailing_zeros();
        Self {
            operand,
            is_element_size_known: element_size.is_some(),
            unit: element_size.unwrap_or(1),
            element_bytes: element_size.unwrap_or_else(largest),
            extent,
        }
    }

    pub fn of_transfer(side: Operand<'_>, transfer: &Transfer<'_>) -> Self {
        Self::new(side, transfer.element_size(), transfer.extent_in_bytes())
    }

    /// All of an array, if its shape is known and its size fits an `isize`.
    pub fn whole(array: Operand<'_>) -> Option<Self> {
        let (size, [width, height, depth]) = (array.array_element_size()?, array.array_extent()?);
        let bytes = [width, height, depth].into_iter().try_fold(size, usize::checked_mul)?;
        (1..=isize::MAX as usize)
            .contains(&bytes)
            .then(|| Self::new(array, Some(size), [width * size, height, depth]))
    }

    pub(super) fn element_size(&self) -> Option<usize> {
        self.is_element_size_known.then_some(self.unit)
    }

    /// Whether the driver can copy between the array and device memory. It cannot for a packed video format.
    pub fn can_reach_device(&self) -> bool {
        let anywhere = Operand::device(MAX_ELEMENT_BYTES as u64, MAX_ELEMENT_BYTES);
        !self.is_element_size_known
            || Transfer::new(self.operand, anywhere, [1; 3], self.unit).is_ok()
    }

    pub fn bytes(&self) -> usize {
        self.extent.iter().product()
    }

    /// The byte, the row and the slice that lie `offset` bytes into the image.
    fn coordinates(&self, offset: usize) -> [usize; 3] {
        let [width, height, _] = self.extent;
        [offset % width, offset / width % height, offset / width / height]
    }

    /// The coordinates from the region's first byte to past its last.
    fn bounds(&self, dimension: usize) -> std::ops::Range<usize> {
        let start = self.operand.origin()[dimension] * if dimension == 0 { self.unit } else { 1 };
        start..start + self.extent[dimension]
    }

    pub(super) fn intersects(&self, other: &Self) -> bool {
        let meets = |dimension| {
            let [own, other] = [self, other].map(|region| region.bounds(dimension));
            own.start < other.end && other.start < own.end
        };
        self.operand.address() == other.operand.address() && (0..3).all(meets)
    }
}

impl Operation {
    pub fn has_arrays(&self) -> bool {
        self.arrays[SRC].is_some() || self.arrays[DST].is_some()
    }

    /// Makes `side` the smallest box of an array that holds its elements. The side must address an image of the whole
    /// array. Axes that were merged may wrap from one row into the next, so call this before `normalise`.
    pub fn crop_to_array(&mut self, side: usize, whole: &ArrayRegion) {
        let tight = self.tight_box(side, whole);
        let [mut low, mut high] = tight.unwrap_or_else(|| {
            // Whole rows, or else whole slices, keep the pitches that the strides count on.
            let reach = self.reach(side);
            let ([_, first_y, first_z], [_, last_y, last_z]) =
                (whole.coordinates(reach.start), whole.coordinates(reach.end - 1));
            let rows = if first_z == last_z { [first_y, last_y + 1] } else { [0, whole.extent[1]] };
            [[0, rows[0], first_z], [whole.extent[0], rows[1], last_z + 1]]
        });
        (low[0], high[0]) = (low[0] - low[0] % whole.unit, high[0].next_multiple_of(whole.unit));
        let extent = [0, 1, 2].map(|dimension| high[dimension] - low[dimension]);
        let in_box = |[x, y, z]: [usize; 3]| x + extent[0] * (y + extent[1] * z);
        let start = &mut self.start.addresses[side];
        if tight.is_some() {
            *start = in_box(whole.coordinates(*start)) - in_box(low);
            for stride in self.axes.iter_mut().map(|axis| &mut axis.strides[side]) {
                *stride =
                    stride.signum() * in_box(whole.coordinates(stride.unsigned_abs())) as isize;
            }
        } else {
            *start = start.wrapping_sub(whole.extent[0] * (low[1] + whole.extent[1] * low[2]));
        }
        let operand = whole.operand.at([low[0] / whole.unit, low[1], low[2]]);
        self.arrays[side] = Some(Arc::new(ArrayRegion { operand, extent, ..*whole }));
    }

    /// The lowest coordinates of a side and those past its highest, if no axis wraps into another row or slice.
    fn tight_box(&self, side: usize, whole: &ArrayRegion) -> Option<[[usize; 3]; 2]> {
        let mut low = whole.coordinates(self.start.addresses[side]);
        let mut high = [low[0] + self.width(side), low[1] + 1, low[2] + 1];
        for axis in &self.axes {
            for (dimension, step) in
                whole.coordinates(axis.strides[side].unsigned_abs()).into_iter().enumerate()
            {
                match axis.strides[side] {
                    ..0 => low[dimension] = low[dimension].checked_sub(step * (axis.len - 1))?,
                    _ => high[dimension] += step * (axis.len - 1),
                }
            }
        }
        let fits = (0..3).all(|dimension| high[dimension] <= whole.extent[dimension]);
        (fits && self.lists[side].is_none()).then_some([low, high])
    }

    /// Whether the operation writes every byte of the destination's box.
    pub fn fills_array_box(&self) -> bool {
        let is_filled = |region: &Arc<ArrayRegion>| self.width(DST) * self.rows() == region.bytes();
        !self.may_repeat && self.arrays[DST].as_ref().is_some_and(is_filled)
    }

    /// The extent of one descriptor that does the whole operation, and the pitch and the slice height of each side.
    pub(super) fn as_array_copy(&self) -> Option<([usize; 3], [[usize; 2]; 2])> {
        let region = self.arrays.iter().flatten().next()?;
        let extent @ [width, height, depth] = region.extent;
        let is_plain =
            self.effect == Effect::Copy && !self.has_lists() && self.bytes() == region.bytes();
        let has_same_box =
            |other: &Arc<ArrayRegion>| other.extent == extent && other.unit == region.unit;
        if !is_plain || !self.arrays.iter().flatten().all(has_same_box) {
            return None;
        }
        // A descriptor's pitches are how far each side has moved after one row and after one slice.
        let after = |bytes: usize| {
            let position = self.start.numbered(&self.axes, bytes / self.row_len);
            [SRC, DST].map(|side| {
                (position.addresses[side] + bytes % self.row_len)
                    .wrapping_sub(self.start.addresses[side])
            })
        };
        let pitches = if height * depth > 1 { after(width) } else { [width; 2] };
        let slice_pitches = if depth > 1 {
            after(width * height)
        } else {
            pitches.map(|pitch| pitch.wrapping_mul(height))
        };
        // HIP copies the wrong bytes unless linear memory is aligned for the array's elements.
        let suits = |side: usize| {
            (width..i32::MAX as usize).contains(&pitches[side])
                && (pitches[side] * height..=isize::MAX as usize).contains(&slice_pitches[side])
                && slice_pitches[side] % pitches[side] == 0
                && pitches[side] % region.element_bytes == 0
                && self.start.addresses[side] % region.element_bytes.min(4) == 0
        };
        if !suits(SRC) || !suits(DST) {
            return None;
        }
        let mut boxed = Self::row(self.start.addresses, width, Effect::Copy);
        let axis = |len, pitches: [usize; 2]| Axis::new(len, pitches.map(|pitch| pitch as isize));
        boxed.axes.extend([axis(height, pitches), axis(depth, slice_pitches)]);
        boxed.normalise();
        let is_packed = |side: usize| {
            self.arrays[side].is_none()
                || [pitches[side], slice_pitches[side]] == [width, width * height]
        };
        let is_same = boxed.row_len == self.row_len
            && boxed.axes == self.axes
            && is_packed(SRC)
            && is_packed(DST);
        is_same.then(|| {
            (extent, [pitches, [SRC, DST].map(|side| slice_pitches[side] / pitches[side])])
        })
    }

    /// Whether the driver can do the operation, which has an array, with no staging step.
    pub fn is_array_copy(&self) -> bool {
        self.as_array_copy().is_some()
    }
}
