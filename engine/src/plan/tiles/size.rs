//! Chooses the size of a tile, which is the box of a region that one block copies.

use crate::plan::{BLOCK_THREADS, Reach};
use crate::shape::{Axis, DST, Region, SRC, order_by_stride};
use crate::short_list::ShortList;

/// Each thread of `kernels/tiles.cu` loads up to five chunks.
const MOST_CHUNKS: usize = 5 * BLOCK_THREADS as usize;

/// A source that repeats its elements needs few chunks, so `MOST_CHUNKS` alone would not limit a tile.
const MOST_WRITTEN_BYTES: usize = 32 << 10;

/// A run may include gaps of up to this many bytes. Loading them is free, because they lie in the
/// same sectors as the elements.
const WIDEST_GAP: usize = 28;

/// A run in host memory grows to this many times the length of one on the GPU. The link to the host
/// needs long runs, and is so slow that short runs on the GPU keep up with it.
const HOST_RUN_WEIGHT: usize = 64;

/// The GPU reads and writes its memory in sectors of this size.
const SECTOR_BYTES: usize = 32;

pub struct Tile {
    /// The bytes that a thread reads from shared memory at a time: 1, 2 or 4.
    pub element_size: usize,
    /// The region's axes. If a row has several elements, an axis along the row comes before them.
    pub axes: ShortList<Axis>,
    /// The tile's length along each of them.
    pub lens: ShortList<usize>,
    src_order: ShortList<usize>,
    src_start: usize,
    /// The bitwise or of all the source's offsets, which tells how they are aligned.
    src_offset_bits: usize,
}

/// The part of a tile that is one stretch of the source, with small gaps at most.
pub struct SourceRun {
    pub bytes: usize,
    /// A bit for each axis that lies within the run.
    axes: u64,
}

/// The part of a tile that is one stretch of the destination, with no gaps.
pub struct DestinationRun {
    pub bytes: usize,
    /// This many of the tile's first axes lie within the run.
    pub axes: usize,
}

impl SourceRun {
    pub fn has(&self, axis: usize) -> bool {
        self.axes >> axis & 1 == 1
    }
}

impl Tile {
    /// Starts from one element, and doubles the shorter side's run for as long as the tile fits a block.
    /// Runs are compared after weighting by `HOST_RUN_WEIGHT`.
    pub fn grow(
        region: &Region,
        element_size: usize,
        src_offset_bits: usize,
        reach: Reach,
    ) -> Self {
        let row = Axis { len: region.width / element_size, strides: [element_size as isize; 2] };
        let axes: ShortList<_> = [row]
            .into_iter()
            .filter(|row| row.len > 1)
            .chain(region.axes.iter().copied())
            .collect();
        let (src_order, src_start) = (order_by_stride(&axes, SRC), region.start[SRC]);
        let lens: ShortList<_> = axes.iter().map(|_| 1).collect();
        let mut tile = Self { element_size, axes, lens, src_order, src_start, src_offset_bits };

        let (mut wanted, mut can_grow) = (lens, [true; 2]);
        while can_grow.contains(&true) {
            let weighted = [(SRC, tile.source_run().bytes), (DST, tile.destination_run().bytes)]
                .map(|(side, bytes)| {
                    if reach == Reach::Host(side) || bytes < SECTOR_BYTES {
                        bytes
                    } else {
                        bytes * HOST_RUN_WEIGHT
                    }
                });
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
            tile.lens[axis] =
                even_part(tile.axes[axis].len, wanted[axis], tile.sector_period(axis));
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

    pub fn destination_run(&self) -> DestinationRun {
        let (mut count, mut bytes) = (0, self.element_size);
        while self.axes.get(count).is_some_and(|axis| axis.strides[DST] as usize == bytes) {
            (count, bytes) = (count + 1, bytes * self.lens[count]);
        }
        DestinationRun { bytes, axes: count }
    }

    /// Whether the tile covers only a part of `axis`.
    pub fn cuts(&self, axis: usize) -> bool {
        self.lens[axis] < self.axes[axis].len
    }

    fn axis_that_extends(&self, side: usize) -> Option<usize> {
        let is_cut = |axis: &usize| self.cuts(*axis);
        if side == DST {
            return (0..self.destination_run().axes).find(is_cut);
        }
        let run = self.source_run();
        self.src_order.iter().copied().filter(|&axis| run.has(axis)).find(is_cut)
    }

    /// The fewest steps along `axis` that move both sides by a whole number of sectors.
    pub fn sector_period(&self, axis: usize) -> usize {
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

    /// Returns a number whose lowest set bit is an alignment that every run of every tile has on one
    /// side. `start` is the first run's address, and `is_in_run` tells which axes lie within a run.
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

    /// The most bytes that a run's first chunk can have before the run starts.
    pub fn most_skipped(&self, run: &SourceRun) -> usize {
        let start = (self.src_start - self.origin_in(run)) | self.src_offset_bits;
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

/// Cuts `len` into equal parts of about `wanted` each, and returns their length.
///
/// The last part is moved back so that it ends with the axis, which copies some elements twice. The
/// length is rounded up to a multiple of `unit`, and `unit` is halved until little is copied twice.
pub fn even_part(len: usize, wanted: usize, mut unit: usize) -> usize {
    if len <= wanted + wanted / 4 {
        return len;
    }
    let least = len.div_ceil(len.div_ceil(wanted));
    loop {
        let part = least.next_multiple_of(unit);
        if unit == 1 || part <= wanted && len.next_multiple_of(part) <= len + len / 12 {
            return part;
        }
        unit /= 2;
    }
}
