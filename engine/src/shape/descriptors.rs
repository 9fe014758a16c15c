//! Turns a plain copy into the 3D copies that drivers take, whose strides are positive and ascending.

use std::ptr;
use std::sync::Arc;

use gpu_memcpy_sys::{Memcpy3DParams, MemoryKind, Operand, Transfer};

use super::entries::listed;
use super::{ArrayRegion, Axis, DST, IndexList, Operation, PerAxis, Position, SRC};

/// HIP refuses a pitch of this size or more. CUDA's documented limit is one byte higher.
const PITCH_LIMIT: usize = i32::MAX as usize;

/// A pitch cannot be less than the width, so a row of `PITCH_LIMIT` bytes or more is cut into parts
/// of this size.
const WIDEST_PART: usize = 1 << 30;

/// A copy as descriptors. Each descriptor copies a box, which is repeated along the `outer` axes.
#[derive(Clone, Debug)]
pub struct Descriptors {
    start: Position,
    /// The copy's width, which exceeds the box's if the rows had to be cut.
    whole_width: usize,
    /// The box's size in bytes, rows and slices.
    pub extent: [usize; 3],
    pub pitches: [usize; 2],
    slice_heights: [usize; 2],
    outer: PerAxis<Axis>,
    lists: [Option<Arc<IndexList>>; 2],
    arrays: [Option<Arc<ArrayRegion>>; 2],
}

impl Descriptors {
    /// If the copy has an array, `is_array_copy` must hold.
    pub fn of(copy: &Operation) -> Self {
        let (whole_width, (extent, [pitches, slice_heights], outer)) = match copy.as_array_copy() {
            Some((extent, strides)) => (extent[0], (extent, strides, PerAxis::new())),
            None => (copy.row_len, largest_box(copy)),
        };
        let (lists, arrays) = (copy.lists.clone(), copy.arrays.clone());
        Self {
            start: copy.start,
            whole_width,
            extent,
            pitches,
            slice_heights,
            outer,
            lists,
            arrays,
        }
    }

    /// The number of descriptors, including the descriptors of missing entries.
    pub fn count(&self) -> usize {
        self.outer.iter().map(|axis| axis.len).product::<usize>()
            * self.whole_width.div_ceil(self.extent[0])
    }

    /// Descriptor number `index`, between memory of these kinds. A missing entry has no descriptor.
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
        // SAFETY: the caller's promise is the same.
        let addresses =
            unsafe { listed(&self.lists, self.start.numbered(&self.outer, index / parts)) }?;
        let x = index % parts * width;
        let [src, dst] = [SRC, DST].map(|side| {
            let address = ptr::with_exposed_provenance_mut::<u8>(addresses[side] + x);
            match (&self.arrays[side], kinds[side]) {
                (Some(region), _) => region.operand,
                (None, MemoryKind::Host) => Operand::host_mut_ptr(address, usize::MAX),
                (None, MemoryKind::Device) => Operand::device(address, usize::MAX),
                (None, _) => Operand::unified(address, usize::MAX),
            }
        });
        let ([src_pitch, dst_pitch], [src_height, dst_height]) = (self.pitches, self.slice_heights);
        let transfer =
            match self.arrays.iter().flatten().next().and_then(|region| region.element_size()) {
                Some(size) => {
                    let [src, dst] = [(src, SRC), (dst, DST)].map(|(operand, side)| {
                        operand.pitch(self.pitches[side]).slice_height(self.slice_heights[side])
                    });
                    Transfer::new(src, dst, [width / size, height, depth], size)
                }
                None => {
                    let width = width.min(self.whole_width - x);
                    Memcpy3DParams {
                        src_pitch,
                        dst_pitch,
                        width,
                        height,
                        depth,
                        src_height,
                        dst_height,
                    }
                    .between(src, dst)
                }
            };
        Some(transfer.expect("a box within a checked copy is valid"))
    }
}

/// Chooses up to two axes as a box's rows and slices, so that the fewest descriptors are needed. Returns the box's
/// extent, its pitches and slice heights, and the other axes.
fn largest_box(copy: &Operation) -> ([usize; 3], [[usize; 2]; 2], PerAxis<Axis>) {
    let (axes, width) =
        (&copy.axes[..], if copy.row_len < PITCH_LIMIT { copy.row_len } else { WIDEST_PART });
    let pitches = |axis: &Axis| {
        let pitches = axis.strides.map(|stride| stride as usize);
        // A descriptor states the size of a whole slice, including the last row's padding, so
        // that size must fit an `isize` too.
        let fits = |pitch: &usize| {
            (width..PITCH_LIMIT).contains(pitch) && axis.len <= isize::MAX as usize / pitch
        };
        (!axis.is_indexed() && pitches.iter().all(fits)).then_some(pitches)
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
            if !slices.is_indexed()
                && heights.iter().all(|height| *height >= rows.len)
                && rows.len * slices.len > extent[1] * extent[2]
            {
                (extent, strides, taken) =
                    ([width, rows.len, slices.len], [pitches, heights], [row_axis, slice_axis]);
            }
        }
    }
    let outer = (0..axes.len()).filter(|axis| !taken.contains(axis)).map(|axis| axes[axis]);
    (extent, strides, outer.collect())
}
