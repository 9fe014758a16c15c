//! Chooses the box of a region that one block copies.

use crate::plan::{BLOCK_THREADS, Reach};
use crate::shape::{Axis, DST, Region, SRC};
use crate::short_list::ShortList;

/// Each thread of `kernels/tiles.cu` loads up to five chunks.
const MOST_CHUNKS: usize = 5 * BLOCK_THREADS as usize;

/// A source that repeats itself needs few chunks, so the bytes that a tile writes have a limit too.
const MOST_WRITTEN_BYTES: usize = 32 << 10;

/// The source's gaps of up to this many bytes are loaded too. They share a sector with its elements.
const WIDEST_GAP: usize = 28;

/// The link to the host needs long runs, and is so slow that the GPU's side can do with short ones.
const HOST_RUN_WEIGHT: usize = 64;
const SECTOR_BYTES: usize = 32;

pub struct Tile {
    /// The bytes that a thread picks at a time: 1, 2 or 4.
    pub element_size: usize,
    /// The region's axes, after one that runs along a row if the row has several elements.
    pub axes: ShortList<Axis>,
    /// The tile's length along each of them.
    pub lens: ShortList<usize>,
    src_order: ShortList<usize>,
    /// The source's start, and the bits that are set in any of its offsets.
    src_start: [usize; 2],
}

/// The part of a tile that is one stretch of the source.
pub struct SourceRun {
    pub bytes: usize,
    /// A bit for each axis that lies within the run.
    axes: u64,
}

impl SourceRun {
    pub fn has(&self, axis: usize) -> bool {
        self.axes >> axis & 1 == 1
    }
}

impl Tile {
    /// Doubles whichever side's run is shorter, for as long as the tile fits a block.
    pub fn grow(region: &Region, element_size: usize, src_start: [usize; 2], reach: Reach) -> Self {
        let row = Axis { len: region.width / element_size, strides: [element_size as isize; 2] };
        let axes: ShortList<_> = [row]
            .into_iter()
            .filter(|row| row.len > 1)
            .chain(region.axes.iter().copied())
            .collect();
        let mut src_order: ShortList<_> = (0..axes.len()).collect();
        src_order.sort_unstable_by_key(|&axis| (axes[axis].strides[SRC].unsigned_abs(), axis));
        let lens: ShortList<_> = axes.iter().map(|_| 1).collect();
        let mut tile = Self { element_size, axes, lens, src_order, src_start };

        let (mut wanted, mut can_grow) = (lens, [true; 2]);
        while can_grow.contains(&true) {
            let weighted = [(SRC, tile.source_run().bytes), (DST, tile.destination_run().1)].map(
                |(side, bytes)| {
                    if reach == Reach::Host(side) || bytes < SECTOR_BYTES {
                        bytes
                    } else {
                        bytes * HOST_RUN_WEIGHT
                    }
                },
            );
            let side = if can_grow[DST] && (!can_grow[SRC] || weighted[DST] <= weighted[SRC]) {
                DST
            } else {
                SRC
            };
            let Some(axis) = tile.axis_that_extends(side) else {
                can_grow[side] = false;
                continue;
            };
            let before = tile.lens[axis];
            wanted[axis] *= 2;
            tile.lens[axis] = even_part(tile.axes[axis].len, wanted[axis], tile.granule(axis));
            if tile.chunks() > MOST_CHUNKS || tile.bytes() > MOST_WRITTEN_BYTES {
                (tile.lens[axis], wanted[axis], can_grow[side]) = (before, wanted[axis] / 2, false);
            }
        }
        tile
    }

    pub fn bytes(&self) -> usize {
        self.element_size * self.lens.iter().product::<usize>()
    }

    pub fn source_run(&self) -> SourceRun {
        let mut run = SourceRun { bytes: self.element_size, axes: 0 };
        for &axis in self.src_order.iter() {
            let stride = self.axes[axis].strides[SRC].unsigned_abs();
            if stride > run.bytes + WIDEST_GAP {
                break;
            }
            run = SourceRun {
                bytes: run.bytes + stride * (self.lens[axis] - 1),
                axes: run.axes | 1 << axis,
            };
        }
        run
    }

    /// The number of the first axes that are one stretch of the destination with no gaps, and its bytes.
    pub fn destination_run(&self) -> (usize, usize) {
        let (mut count, mut bytes) = (0, self.element_size);
        while self.axes.get(count).is_some_and(|axis| axis.strides[DST] as usize == bytes) {
            (count, bytes) = (count + 1, bytes * self.lens[count]);
        }
        (count, bytes)
    }

    fn axis_that_extends(&self, side: usize) -> Option<usize> {
        let is_cut = |axis: &usize| self.lens[*axis] < self.axes[*axis].len;
        if side == DST {
            return (0..self.destination_run().0).find(is_cut);
        }
        let run = self.source_run();
        self.src_order.iter().copied().filter(|&axis| run.has(axis)).find(is_cut)
    }

    /// The indices along `axis` after which both sides are at the start of a sector again.
    pub fn granule(&self, axis: usize) -> usize {
        let [src, dst] = self.axes[axis].strides;
        SECTOR_BYTES >> (src | dst | SECTOR_BYTES as isize).trailing_zeros()
    }

    /// The distance from a run's lowest byte to the element whose indices are 0.
    pub fn origin_in(&self, run: &SourceRun) -> usize {
        let flipped =
            (0..self.axes.len()).filter(|&axis| run.has(axis) && self.axes[axis].strides[SRC] < 0);
        flipped
            .map(|axis| self.axes[axis].strides[SRC].unsigned_abs() * (self.lens[axis] - 1))
            .sum()
    }

    /// The low bits that can be set in the address of a run on one side, of any tile. `start` is
    /// that of the first run, and `is_in_run` tells the axes that lie within one.
    pub fn low_bits(&self, side: usize, start: usize, is_in_run: impl Fn(usize) -> bool) -> usize {
        self.axes.iter().zip(self.lens.iter()).enumerate().fold(
            start,
            |bits, (index, (axis, &len))| {
                let steps = if !is_in_run(index) {
                    1
                } else if len < axis.len {
                    len | axis.len
                } else {
                    0
                };
                bits | (axis.strides[side] as usize).wrapping_mul(steps & steps.wrapping_neg())
            },
        )
    }

    /// The most bytes that a run can start after the start of its first chunk.
    pub fn most_skipped(&self, run: &SourceRun) -> usize {
        let start = (self.src_start[0] - self.origin_in(run)) | self.src_start[1];
        16 - (1 << (self.low_bits(SRC, start, |axis| run.has(axis)) | 16).trailing_zeros())
    }

    pub fn chunks_per_run(&self, run: &SourceRun) -> usize {
        (self.most_skipped(run) + run.bytes).div_ceil(16)
    }

    fn chunks(&self) -> usize {
        let run = self.source_run();
        let runs: usize = (0..self.axes.len())
            .filter(|&axis| !run.has(axis))
            .map(|axis| self.lens[axis])
            .product();
        runs * self.chunks_per_run(&run)
    }
}

/// The length of the equal parts, of about `wanted` each, that cover `len`.
///
/// The last part is moved back so that it ends with the axis, and so does some work twice. The
/// length is rounded up to `granule`, or to as large a fraction of it as keeps that waste small.
pub fn even_part(len: usize, wanted: usize, mut granule: usize) -> usize {
    if len <= wanted + wanted / 4 {
        return len;
    }
    let least = len.div_ceil(len.div_ceil(wanted));
    loop {
        let part = least.next_multiple_of(granule);
        if granule == 1 || part <= wanted && len.next_multiple_of(part) <= len + len / 12 {
            return part;
        }
        granule /= 2;
    }
}
