//! Turns a plain copy into the 3D copies that drivers take, whose strides are positive and ascending.

use std::ptr;
use std::sync::Arc;

use gpu_memcpy_sys::{MemoryKind, Operand, Transfer};

use smallvec::SmallVec;

use super::{Axis, DST, List, Operation, SRC, offset_of};

/// HIP refuses a pitch of this size or more. CUDA's documented limit is one byte higher.
const PITCH_LIMIT: usize = i32::MAX as usize;

/// A pitch cannot be less than the width, so a row of `PITCH_LIMIT` bytes or more is cut into parts
/// of this size.
const WIDEST_PART: usize = 1 << 30;

/// A copy as descriptors. Each one copies a box, which is repeated along the `outer` axes.
#[derive(Clone, Debug)]
pub struct Descriptors {
    start: [usize; 2],
    /// The copy's width, which exceeds the box's if the rows had to be cut.
    whole_width: usize,
    /// The box's size in bytes, rows and slices.
    pub extent: [usize; 3],
    pub pitches: [usize; 2],
    slice_heights: [usize; 2],
    outer: SmallVec<[Axis; 4]>,
    lists: [Option<Arc<List>>; 2],
    first_entry: usize,
}

impl Descriptors {
    /// Chooses up to two axes as the box's rows and slices, so that the fewest descriptors are needed.
    pub fn of(copy: &Operation) -> Self {
        let Operation { start, row_len: whole_width, axes, .. } = copy;
        let width = if *whole_width < PITCH_LIMIT { *whole_width } else { WIDEST_PART };
        let pitches = |axis: &Axis| {
            let pitches = axis.strides.map(|stride| stride as usize);
            // A descriptor states the size of a whole slice, including the last row's padding, so
            // that size must fit an `isize` too.
            let fits = |pitch: &usize| {
                (width..PITCH_LIMIT).contains(pitch) && axis.len <= isize::MAX as usize / pitch
            };
            (!axis.is_entries && pitches.iter().all(fits)).then_some(pitches)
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
                if !slices.is_entries
                    && heights.iter().all(|height| *height >= rows.len)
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
        let (lists, first_entry) = (copy.lists.clone(), copy.first_entry);
        Self {
            start: *start,
            whole_width: *whole_width,
            extent,
            pitches,
            slice_heights,
            outer,
            lists,
            first_entry,
        }
    }

    /// The number of descriptors, including those of missing entries.
    pub fn count(&self) -> usize {
        self.outer.iter().map(|axis| axis.len).product::<usize>()
            * self.whole_width.div_ceil(self.extent[0])
    }

    /// Descriptor number `index`, between memory of these kinds. A missing entry has none.
    ///
    /// # Safety
    /// The CPU must be free to read the lists.
    pub unsafe fn transfer<'a>(
        &self,
        index: usize,
        kinds: [MemoryKind; 2],
    ) -> Option<Transfer<'a>> {
        let ([width, height, depth], parts) =
            (self.extent, self.whole_width.div_ceil(self.extent[0]));
        let (x, (outer, entry)) = (index % parts * width, offset_of(&self.outer, index / parts));
        let [src, dst] = [SRC, DST].map(|side| {
            // SAFETY: the caller's promise is the same.
            let offset = |list: &Arc<List>| unsafe { list.offset(self.first_entry + entry) };
            let listed = self.lists[side].as_ref().map_or(Some(0), offset)?;
            let address = self.start[side].wrapping_add_signed(listed + outer[side]) + x;
            let address = ptr::with_exposed_provenance_mut::<u8>(address);
            let operand = match kinds[side] {
                MemoryKind::Host => Operand::host_mut_ptr(address, usize::MAX),
                MemoryKind::Device => Operand::device(address, usize::MAX),
                _ => Operand::unified(address, usize::MAX),
            };
            Some(operand.pitch(self.pitches[side]).slice_height(self.slice_heights[side]))
        });
        let extent = [width.min(self.whole_width - x), height, depth];
        Some(Transfer::of::<u8>(src?, dst?, extent).expect("a box within a checked copy is valid"))
    }
}
