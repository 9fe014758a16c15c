//! Every copy is put in one normal form, a [`Region`]. Nothing here touches memory or the driver.
//!
//! Every region comes from a checked transfer or view, so its size and its spans fit an `isize`.

mod descriptors;
mod overlap;
mod pieces;
mod two_steps;

use std::ops::Range;

use gpu_memcpy_sys::{Operand, Transfer};

use crate::short_list::ShortList;
pub use descriptors::Descriptors;
pub use overlap::Overlap;
pub use pieces::Cut;

/// The index of each side in a pair.
pub const SRC: usize = 0;
pub const DST: usize = 1;

/// How far a copy of a region is moved on each side, in bytes.
pub type Offset = [isize; 2];

/// The offsets of a region that is copied once, where it is.
pub const ONCE: &[Offset] = &[[0; 2]];

/// One axis of a copy, with its stride on each side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Axis {
    pub len: usize,
    /// In bytes.
    pub strides: [isize; 2],
}

/// A copy of rows of `width` bytes, one for each combination of the axes' indices. Its rules are:
///
/// - The region is not empty, and no axis has length 1.
/// - The destination's strides are positive and ascending, so the innermost axis comes first.
/// - Nothing can be merged: no axis just continues the row, or the axis before it, on both sides.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// The addresses of the row whose indices are all 0.
    pub start: [usize; 2],
    pub width: usize,
    pub axes: ShortList<Axis>,
}

impl Region {
    /// Puts a copy in normal form. No length may be 0, and the destination must not repeat a byte.
    pub fn new(start: [usize; 2], width: usize, axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut region = Self { start, width, axes: ShortList::new() };
        for Axis { len, mut strides } in axes.into_iter().filter(|axis| axis.len > 1) {
            if strides[DST] < 0 {
                region.start = region.start_at(strides.map(|stride| stride * (len as isize - 1)));
                strides = strides.map(|stride| -stride);
            }
            region.axes.push(Axis { len, strides });
        }
        region.axes.sort_unstable_by_key(|axis| axis.strides[DST]);

        let mut kept = 0_usize;
        for index in 0..region.axes.len() {
            let axis = region.axes[index];
            match kept.checked_sub(1).map(|last| &mut region.axes[last]) {
                None if axis.strides == [region.width as isize; 2] => region.width *= axis.len,
                Some(inner) if inner.is_continued_by(&axis) => inner.len *= axis.len,
                _ => {
                    region.axes[kept] = axis;
                    kept += 1;
                }
            }
        }
        region.axes.truncate(kept);
        region
    }

    /// The region of a transfer that is not empty and has no array.
    pub fn of_transfer(transfer: &Transfer<'_>) -> Self {
        Self::of_box(
            transfer.extent_in_bytes(),
            [transfer.src(), transfer.dst()].map(start_and_pitches),
        )
    }

    /// The copy of `side` to a packed buffer at `address`. The side must come from a transfer that
    /// is not empty, and must not be an array.
    pub fn packing(
        side: Operand<'_>,
        extent @ [width, height, _]: [usize; 3],
        address: usize,
    ) -> Self {
        Self::of_box(extent, [start_and_pitches(side), [address, width, width * height]])
    }

    fn of_box([width, height, depth]: [usize; 3], [src, dst]: [[usize; 3]; 2]) -> Self {
        let axis =
            |len, index: usize| Axis { len, strides: [src[index] as isize, dst[index] as isize] };
        Self::new([src[0], dst[0]], width, [axis(height, 1), axis(depth, 2)])
    }

    pub fn start_at(&self, offset: Offset) -> [usize; 2] {
        add_offset(self.start, offset)
    }

    pub fn moved(&self, offset: Offset) -> Self {
        Self { start: self.start_at(offset), ..self.clone() }
    }

    pub fn rows(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    pub fn bytes(&self) -> usize {
        self.width * self.rows()
    }

    /// The addresses from a side's lowest byte to past its highest.
    pub fn span(&self, side: usize) -> Range<usize> {
        let mut span = self.start[side]..self.start[side] + self.width;
        for axis in self.axes.iter() {
            let reach = axis.strides[side].unsigned_abs() * (axis.len - 1);
            if axis.strides[side] < 0 { span.start -= reach } else { span.end += reach }
        }
        span
    }

    /// The largest power of two that divides the width, and each row's address on these `sides` at
    /// each of `offsets`.
    pub fn alignment(&self, sides: &[usize], offsets: &[Offset]) -> usize {
        let steps = self.axes.iter().map(|axis| &axis.strides).chain(offsets);
        let bits = sides.iter().fold(self.width, |bits, &side| {
            steps.clone().fold(bits | self.start[side], |bits, step| bits | step[side] as usize)
        });
        1 << bits.trailing_zeros()
    }

    /// The indices of the axes, from a side's shortest stride to its longest.
    pub fn order(&self, side: usize) -> ShortList<usize> {
        order_by_stride(&self.axes, side)
    }

    /// The addresses at which each line starts. A line is all the rows along the innermost axis, or
    /// the only row of a region that has no axes.
    pub fn lines(&self) -> impl Iterator<Item = [usize; 2]> {
        let outer = self.axes.get(2..).unwrap_or_default();
        let second = self.axes.get(1).copied().unwrap_or(Axis::SINGLE);
        (0..outer.iter().map(|axis| axis.len).product()).flat_map(move |plane| {
            let offset = offset_of(outer, plane);
            (0..second.len as isize).map(move |line| {
                self.start_at([SRC, DST].map(|side| offset[side] + line * second.strides[side]))
            })
        })
    }
}

impl Axis {
    /// An axis with one index, for code that needs an axis where a region has none.
    pub const SINGLE: Self = Self { len: 1, strides: [0; 2] };

    fn is_continued_by(&self, outer: &Self) -> bool {
        self.strides.map(|stride| stride.checked_mul(self.len as isize)) == outer.strides.map(Some)
    }
}

#[inline]
pub fn add_offset(addresses: [usize; 2], offset: Offset) -> [usize; 2] {
    [SRC, DST].map(|side| addresses[side].wrapping_add_signed(offset[side]))
}

/// The indices of `axes`, from a side's shortest stride to its longest.
#[inline]
pub fn order_by_stride(axes: &[Axis], side: usize) -> ShortList<usize> {
    let mut order: ShortList<_> = (0..axes.len()).collect();
    order.sort_unstable_by_key(|&axis| (axes[axis].strides[side].unsigned_abs(), axis));
    order
}

fn start_and_pitches(side: Operand<'_>) -> [usize; 3] {
    [
        side.address().expose_provenance(),
        side.pitch_bytes().unwrap_or(0),
        side.slice_pitch_bytes().unwrap_or(0),
    ]
}

/// Numbers all combinations of the axes' indices, with the first axis counting fastest, and returns
/// the offset of number `index`.
fn offset_of(axes: &[Axis], mut index: usize) -> Offset {
    let mut offset = [0; 2];
    for axis in axes {
        offset =
            [SRC, DST].map(|side| offset[side] + (index % axis.len) as isize * axis.strides[side]);
        index /= axis.len;
    }
    offset
}

#[cfg(test)]
mod tests;
