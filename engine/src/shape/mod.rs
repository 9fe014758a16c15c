//! The normal form that every copy takes. Nothing here touches memory or the driver.
//!
//! Every region comes from a checked transfer or view, so its size and its spans fit an `isize`.

mod descriptors;
mod overlap;
mod pieces;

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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Axis {
    pub len: usize,
    /// In bytes.
    pub strides: [isize; 2],
}

/// Rows of `width` bytes, one for each index of the axes. These things always hold:
///
/// - The region is not empty, and no axis has length 1.
/// - The destination's strides are positive and ascending, so the innermost axis comes first.
/// - No axis continues the row, or the axis before it, on both sides.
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

    /// The copy of one linear side of such a transfer to a packed buffer at `address`.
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
        [SRC, DST].map(|side| self.start[side].wrapping_add_signed(offset[side]))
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

    /// The largest power of two that divides the width and every address on these `sides`.
    pub fn alignment(&self, sides: &[usize], offsets: &[Offset]) -> usize {
        let steps = self.axes.iter().map(|axis| &axis.strides).chain(offsets);
        let bits = sides.iter().fold(self.width, |bits, &side| {
            steps.clone().fold(bits | self.start[side], |bits, step| bits | step[side] as usize)
        });
        1 << bits.trailing_zeros()
    }

    /// The indices of the axes, from a side's shortest stride to its longest.
    pub fn order(&self, side: usize) -> ShortList<usize> {
        let mut order: ShortList<_> = (0..self.axes.len()).collect();
        order.sort_unstable_by_key(|&axis| (self.axes[axis].strides[side].unsigned_abs(), axis));
        order
    }

    /// The same copy in two steps, to and from a packed buffer at `address`. The buffer keeps the
    /// order and the directions of one side, so the step that touches that side merges well.
    pub fn through(&self, address: usize, like: usize) -> [Self; 2] {
        let (mut packed, mut start, mut len) = (self.axes, address, self.width);
        for &index in self.order(like).iter() {
            let axis = &mut packed[index];
            axis.strides = [axis.strides[like].signum() * len as isize; 2];
            if axis.strides[like] < 0 {
                start += len * (axis.len - 1);
            }
            // An axis along which the source only repeats itself takes no room.
            len *= if axis.strides[like] == 0 { 1 } else { axis.len };
        }
        let step = |side: usize, starts| {
            let axes = self.axes.iter().zip(packed.iter()).map(|(own, packed)| {
                let mut axis = *packed;
                axis.strides[side] = own.strides[side];
                axis
            });
            Self::new(starts, self.width, axes.filter(|axis| axis.strides[DST] != 0))
        };
        [step(SRC, [self.start[SRC], start]), step(DST, [start, self.start[DST]])]
    }

    /// The two steps for a region that is copied at each of `offsets`, with the offsets of each
    /// step. In the buffer, the copies follow each other `spacing` bytes apart.
    pub fn through_each(
        &self,
        offsets: &[Offset],
        address: usize,
        spacing: usize,
        like: usize,
    ) -> [(Self, Vec<Offset>); 2] {
        let [first, second] = self.through(address, like);
        let in_buffer = || (0..).map(|index: isize| index * spacing as isize).zip(offsets);
        [
            (first, in_buffer().map(|(packed, offset)| [offset[SRC], packed]).collect()),
            (second, in_buffer().map(|(packed, offset)| [packed, offset[DST]]).collect()),
        ]
    }
}

impl Axis {
    /// What stands in for an axis that a region lacks.
    pub const SINGLE: Self = Self { len: 1, strides: [0; 2] };

    fn is_continued_by(&self, outer: &Self) -> bool {
        self.strides.map(|stride| stride.checked_mul(self.len as isize)) == outer.strides.map(Some)
    }
}

fn start_and_pitches(side: Operand<'_>) -> [usize; 3] {
    [
        side.address().expose_provenance(),
        side.pitch_bytes().unwrap_or(0),
        side.slice_pitch_bytes().unwrap_or(0),
    ]
}

/// The offsets of copy number `index`, where the first axis counts fastest.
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
