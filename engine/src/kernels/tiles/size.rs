//! Chooses the size of a tile, which is the box of an operation that a block moves at a time.

use super::{LINE_BYTES, THREADS};
use crate::shape::{Axis, DST, Effect, Operation, PerAxis, SRC};

/// The chunks that each thread can load.
const LOADS: usize = 5;

/// A source that repeats or widens its elements needs few chunks, so those alone would not limit a tile.
const MOST_WRITTEN_BYTES: usize = 32 << 10;

/// A run may include gaps of up to this many bytes, because they lie in the same sectors as its elements.
const WIDEST_GAP: usize = 28;

/// A run in host memory grows to this many times the length of one on the GPU. The link to the host
/// needs long runs, and is so slow that short runs on the GPU keep up with it.
const HOST_RUN_WEIGHT: usize = 64;

/// The GPU reads and writes its memory in sectors of this size.
pub const SECTOR_BYTES: usize = 32;

pub struct Tile {
    /// The bytes that a thread picks from shared memory at a time, and what they become: 1, 2 or 4.
    pub element_sizes: [usize; 2],
    /// The operation's axes but for its entries. If a row has several elements, an axis along it comes first.
    pub axes: PerAxis<Axis>,
    /// The tile's length along each of them.
    pub lens: PerAxis<usize>,
    /// Whether the destination's run has gaps, because without them it would be too short.
    pub has_gaps: bool,
    /// For each side, a number whose lowest set bit is an alignment of every entry's start.
    pub start_bits: [usize; 2],
    src_order: PerAxis<usize>,
    src_start: usize,
    src_entry_bits: usize,
}

/// The part of a tile that is one stretch of the source, with small gaps at most.
pub struct SourceRun {
    pub bytes: usize,
    /// A bit for each axis that lies within the run.
    axes: u64,
}

/// The same for the destination.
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
    /// A tile of one element.
    fn smallest(operation: &Operation) -> Self {
        let (element_sizes, row_len) = if matches!(operation.effect, Effect::Copy) {
            let word = operation.alignment(SRC).min(operation.alignment(DST)).min(4);
            ([word; 2], operation.row_len / word)
        } else {
            (operation.element_sizes(), operation.row_len)
        };
        let row = Axis::new(row_len, element_sizes.map(|size| size as isize));
        let axes: PerAxis<_> = [&row]
            .into_iter()
            .chain(&operation.axes)
            .filter(|axis| axis.len > 1 && !axis.is_entries)
            .copied()
            .collect();
        let mut src_order: PerAxis<_> = (0..axes.len()).collect();
        src_order.sort_unstable_by_key(|&axis| (axes[axis].strides[SRC].unsigned_abs(), axis));
        let entry_bits = [SRC, DST].map(|side| {
            let stride = operation
                .axes
                .iter()
                .find(|axis| axis.is_entries)
                .map_or(0, |axis| axis.strides[side]);
            stride as usize | operation.lists[side].as_ref().map_or(0, |list| list.stride_bits())
        });
        let mut whole = Self {
            element_sizes,
            lens: axes.iter().map(|axis| axis.len).collect(),
            axes,
            has_gaps: false,
            start_bits: [SRC, DST].map(|side| operation.start[side] | entry_bits[side]),
            src_order,
            src_start: operation.start[SRC],
            src_entry_bits: entry_bits[SRC],
        };
        let DestinationRun { bytes, axes } = whole.destination_run();
        let is_near = |next: &Axis| next.strides[DST] as usize <= bytes + WIDEST_GAP;
        whole.has_gaps = bytes < SECTOR_BYTES && whole.axes.get(axes).is_some_and(is_near);
        whole.lens.fill(1);
        whole
    }

    /// Starts from one element, and doubles the shorter side's run for as long as the tile fits a block
    /// and `most_bytes`.
    pub fn grow(operation: &Operation, most_bytes: usize, host_side: Option<usize>) -> Self {
        let (mut tile, most_bytes) =
            (Self::smallest(operation), most_bytes.min(MOST_WRITTEN_BYTES));
        let (mut wanted, mut can_grow, mut unfinished) = (tile.lens.clone(), [true; 2], [None; 2]);
        while can_grow.contains(&true) {
            let (src_run, dst_run) = (tile.source_run(), tile.destination_run());
            let weighted = |side: usize, bytes: usize| match host_side {
                Some(host_side) if side != host_side && bytes >= SECTOR_BYTES => {
                    bytes * HOST_RUN_WEIGHT
                }
                _ => bytes,
            };
            // The ends of a run that is not aligned cost more in the destination, so there it gets longer.
            let has_ragged_ends =
                tile.low_bits(DST, tile.start_bits[DST], |axis| axis < dst_run.axes) % SECTOR_BYTES
                    != 0
                    && dst_run.bytes >= 2 * SECTOR_BYTES;
            let is_shorter = weighted(DST, dst_run.bytes)
                <= weighted(SRC, src_run.bytes) * if has_ragged_ends { 2 } else { 1 };
            let side = if can_grow[DST] && (!can_grow[SRC] || is_shorter) { DST } else { SRC };
            let extending = match side {
                DST => (0..dst_run.axes).find(|&axis| tile.cuts(axis)),
                _ => tile
                    .src_order
                    .iter()
                    .copied()
                    .find(|&axis| src_run.has(axis) && tile.cuts(axis)),
            };
            let Some(axis) = extending else {
                can_grow[side] = false;
                continue;
            };
            if tile.try_length(axis, 2 * wanted[axis], most_bytes) {
                wanted[axis] *= 2;
            } else {
                (can_grow[side], unfinished[side]) = (false, Some(axis));
            }
        }
        // A tile's set-up takes about as long as moving it, so a smaller step fills what room is left.
        // That would only spoil a source's run that is exactly one cache line.
        unfinished[SRC].take_if(|_| tile.source_run().bytes == LINE_BYTES);
        for axis in unfinished.into_iter().rev().flatten() {
            tile.try_length(axis, 3 * wanted[axis] / 2, most_bytes);
        }
        tile
    }

    /// Makes one axis about `wanted` long if the tile then still fits, and returns whether it does.
    fn try_length(&mut self, axis: usize, wanted: usize, most_bytes: usize) -> bool {
        let (before, whole) = (self.lens[axis], self.axes[axis].len);
        self.lens[axis] = if whole <= wanted + wanted / 4 {
            whole
        } else {
            even_part(whole, wanted, self.sector_period(axis))
        };
        let fits = self.bytes() <= most_bytes && self.chunks() <= LOADS * THREADS;
        if !fits {
            self.lens[axis] = before;
        }
        fits
    }

    /// The bytes that the tile writes.
    pub fn bytes(&self) -> usize {
        self.element_sizes[DST] * self.lens.iter().product::<usize>()
    }

    pub fn source_run(&self) -> SourceRun {
        let mut run = SourceRun { bytes: self.element_sizes[SRC], axes: 0 };
        for &axis in &self.src_order {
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
        let (mut count, mut bytes) = (0, self.element_sizes[DST]);
        let gap = if self.has_gaps { WIDEST_GAP } else { 0 };
        // The strides of a destination never lie within the span of the smaller ones.
        while let Some(axis) =
            self.axes.get(count).filter(|axis| axis.strides[DST] as usize <= bytes + gap)
        {
            (count, bytes) =
                (count + 1, bytes + axis.strides[DST] as usize * (self.lens[count] - 1));
        }
        DestinationRun { bytes, axes: count }
    }

    /// Whether the tile covers only a part of `axis`.
    pub fn cuts(&self, axis: usize) -> bool {
        self.lens[axis] < self.axes[axis].len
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
        let start = self.src_start.wrapping_sub(self.origin_in(run)) | self.src_entry_bits;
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
    if len <= wanted {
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
