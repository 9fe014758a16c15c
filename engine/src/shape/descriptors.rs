//! Turns a region into the 3D copies that drivers take, whose strides are positive and ascending.

use std::ptr;

use gpu_memcpy_sys::{MemoryKind, Operand, Transfer};

use super::{Axis, DST, Offset, Region, SRC, offset_of};
use crate::short_list::ShortList;

/// HIP refuses a pitch of this size or more. CUDA's documented limit is one byte higher.
const PITCH_LIMIT: usize = i32::MAX as usize;

/// A pitch cannot be less than the width, so a row of `PITCH_LIMIT` bytes or more is cut into parts
/// of this size.
const WIDEST_PART: usize = 1 << 30;

/// A region as descriptors. Each one copies a box, which is repeated along the `outer` axes.
#[derive(Clone, Debug)]
pub struct Descriptors {
    start: [usize; 2],
    /// The region's width, which exceeds the box's if the rows had to be cut.
    whole_width: usize,
    /// The box's size in bytes, rows and slices.
    pub extent: [usize; 3],
    pub pitches: [usize; 2],
    slice_heights: [usize; 2],
    outer: ShortList<Axis>,
}

impl Descriptors {
    /// Chooses up to two axes as the box's rows and slices, so that the fewest descriptors are needed.
    pub fn of(region: &Region) -> Self {
        let Region { start, width: whole_width, axes } = region;
        let width = if *whole_width < PITCH_LIMIT { *whole_width } else { WIDEST_PART };
        let pitches = |axis: &Axis| {
            let pitches = axis.strides.map(|stride| stride as usize);
            // A descriptor states the size of a whole slice, including the last row's padding, so
            // that size must fit an `isize` too.
            let fits = |pitch: &usize| {
                (width..PITCH_LIMIT).contains(pitch) && axis.len <= isize::MAX as usize / pitch
            };
            pitches.iter().all(fits).then_some(pitches)
        };
        let (mut extent, mut strides, mut taken) =
            ([width, 1, 1], [[width; 2], [1; 2]], [usize::MAX; 2]);
        for (row_axis, rows) in axes.iter().enumerate() {
            let Some(pitches) = pitches(rows) else { continue };
            if rows.len > extent[1] * extent[2] {
                (extent, strides, taken) =
                    ([width, rows.len, 1], [pitches, [rows.len; 2]], [row_axis, usize::MAX]);
            }
            for (slice_axis, slices) in axes.iter().enumerate().skip(row_axis + 1) {
                let heights = [SRC, DST].map(|side| {
                    let slice_pitch = usize::try_from(slices.strides[side]).unwrap_or(0);
                    if slice_pitch % pitches[side] == 0 { slice_pitch / pitches[side] } else { 0 }
                });
                if heights.iter().all(|height| *height >= rows.len)
                    && rows.len * slices.len > extent[1] * extent[2]
                {
                    (extent, strides, taken) =
                        ([width, rows.len, slices.len], [pitches, heights], [row_axis, slice_axis]);
                }
            }
        }
        let outer =
            (0..axes.len()).filter(|axis| !taken.contains(axis)).map(|axis| axes[axis]).collect();
        let [pitches, slice_heights] = strides;
        Self { start: *start, whole_width: *whole_width, extent, pitches, slice_heights, outer }
    }

    pub fn count(&self) -> usize {
        self.outer.iter().map(|axis| axis.len).product::<usize>()
            * self.whole_width.div_ceil(self.extent[0])
    }

    /// Whether the region has axes that do not fit into one descriptor.
    pub fn reorders(&self) -> bool {
        !self.outer.is_empty()
    }

    /// All descriptors, moved by `offset`, between memory of these kinds.
    pub fn transfers<'a>(
        &self,
        offset: Offset,
        kinds: [MemoryKind; 2],
    ) -> impl Iterator<Item = Transfer<'a>> {
        (0..self.count()).map(move |index| self.transfer(index, offset, kinds))
    }

    /// Descriptor number `index` of those that `transfers` lists.
    pub fn transfer<'a>(
        &self,
        index: usize,
        offset: Offset,
        kinds: [MemoryKind; 2],
    ) -> Transfer<'a> {
        let ([width, height, depth], parts) =
            (self.extent, self.whole_width.div_ceil(self.extent[0]));
        let (x, outer) = (index % parts * width, offset_of(&self.outer, index / parts));
        let [src, dst] = [SRC, DST].map(|side| {
            let address = self.start[side].wrapping_add_signed(offset[side] + outer[side]) + x;
            let address = ptr::with_exposed_provenance_mut::<u8>(address);
            let operand = match kinds[side] {
                MemoryKind::Host => Operand::host_mut_ptr(address, usize::MAX),
                MemoryKind::Device => Operand::device(address, usize::MAX),
                _ => Operand::unified(address, usize::MAX),
            };
            operand.pitch(self.pitches[side]).slice_height(self.slice_heights[side])
        });
        Transfer::of::<u8>(src, dst, [width.min(self.whole_width - x), height, depth])
            .expect("a box within a checked copy is valid")
    }
}
