//! Chooses the size of a tile, which is the box of an operation that a block moves at a time.

use super::THREADS;
use super::entries::{Entries, MOST_ENTRIES};
use super::segments::MOST_POSITIONS;
use crate::facts::{LINE_BYTES, SECTOR_BYTES};
use crate::shape::{Axis, DST, Effect, Operation, PerAxis, SRC, sorted_indices};

/// The chunks that each thread can load.
const LOADS: usize = 5;

/// Each run takes a place in a table in shared memory.
const MOST_RUNS: usize = 512;

/// A source that repeats or widens its elements needs few chunks, so those alone would not limit a tile.
const MOST_WRITTEN_BYTES: usize = 32 << 10;

/// A run may include gaps of up to this many bytes, because they lie in the same sectors as its elements.
const WIDEST_GAP: usize = 28;

/// A run in host memory grows to this many times the length of one on the GPU. The link to the host
/// needs long runs, and is so slow that short runs on the GPU keep up with it.
const HOST_RUN_WEIGHT: usize = 64;

/// How a tile is to grow.
#[derive(Clone, Copy)]
pub struct Growth {
    pub most_bytes: usize,
    pub host_side: Option<usize>,
    /// The length of the destination's run, in halves of the source's.
    pub halves: usize,
    /// Whether smaller steps follow the last doubling.
    pub fills_room: bool,
}

pub struct Tile {
    /// The bytes that a thread picks from shared memory at a time, and what they become: 1, 2 or 4.
    pub element_sizes: [usize; 2],
    /// The operation's axes. If a row has several elements, an axis along it comes first. If there are
    /// lists, one axis counts their entries, even if there is only one.
    pub axes: PerAxis<Axis>,
    pub entry_axis: Option<usize>,
    /// The tile's length along each axis.
    pub lens: PerAxis<usize>,
    /// Whether the destination's run has gaps, because without them it would be too short.
    pub has_gaps: bool,
    /// A number whose lowest set bit is an alignment of the destination's start, wherever its list puts that.
    pub dst_start_bits: usize,
    pub entries: Entries,
    pub source_run: SourceRun,
    /// The axes that can be part of a source's run, with the innermost first.
    src_order: PerAxis<usize>,
    /// The lowest address that the source's row with indices 0 can have, and the bits that its list can add.
    src_start: usize,
    src_entry_bits: usize,
}

/// The part of a tile that is one stretch of the source, with small gaps at most.
#[derive(Clone, Copy, Default)]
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
    fn smallest(operation: &Operation, entries: Entries) -> Self {
        let (element_sizes, row_len) = if matches!(operation.effect, Effect::Copy) {
            let word = operation.common_alignment().min(4);
            ([word; 2], operation.row_len / word)
        } else {
            (operation.element_sizes(), operation.row_len)
        };
        let row = Axis::new(row_len, element_sizes.map(|size| size as isize));
        let mut axes = PerAxis::new();
        axes.extend((row_len > 1).then_some(row));
        axes.extend_from_slice(&operation.axes);
        if operation.has_lists() && operation.entry_count() == 1 {
            axes.push(Axis { len: 1, is_entries: true, ..Axis::default() });
        }
        let src_order = sorted_indices(axes.len(), |axis| {
            (!(axes[axis].is_entries && entries.are_apart[SRC]))
                .then(|| axes[axis].strides[SRC].unsigned_abs())
        });
        let entry_bits = [SRC, DST].map(|side| {
            operation.lists[side]
                .as_ref()
                .filter(|_| entries.are_apart[side])
                .map_or(0, |list| list.stride_bits())
        });
        let mut whole = Self {
            element_sizes,
            entry_axis: axes.iter().position(|axis| axis.is_entries),
            lens: axes.iter().map(|axis| axis.len).collect(),
            axes,
            has_gaps: false,
            dst_start_bits: operation.start[DST] | entry_bits[DST],
            entries,
            source_run: SourceRun::default(),
            src_order,
            src_start: operation.start[SRC].wrapping_add_signed(entries.lowest),
            src_entry_bits: entry_bits[SRC],
        };
        let DestinationRun { bytes, axes } = whole.destination_run();
        whole.has_gaps =
            bytes < SECTOR_BYTES && whole.continues_destination(axes, bytes + WIDEST_GAP);
        whole.lens.fill(1);
        whole.source_run = whole.find_source_run();
        whole
    }

    /// Starts from one element, and doubles the shorter side's run for as long as the tile fits.
    pub fn grow(operation: &Operation, entries: Entries, growth: Growth) -> Self {
        let Growth { most_bytes, host_side, halves, fills_room } = growth;
        let (mut tile, most_bytes) =
            (Self::smallest(operation, entries), most_bytes.min(MOST_WRITTEN_BYTES));
        let (mut wanted, mut can_grow, mut unfinished) = (tile.lens.clone(), [true; 2], [None; 2]);
        while can_grow.contains(&true) {
            let (src_run, dst_run) = (tile.source_run, tile.destination_run());
            let weighted = |side: usize, bytes: usize| match host_side {
                Some(host_side) if side != host_side && bytes >= SECTOR_BYTES => {
                    bytes * HOST_RUN_WEIGHT
                }
                _ => bytes,
            };
            // The ends of a run that is not aligned cost more in the destination, so there it gets longer.
            let has_ragged_ends = dst_run.bytes >= 2 * SECTOR_BYTES
                && tile.low_bits(DST, tile.dst_start_bits, |axis| axis < dst_run.axes)
                    % SECTOR_BYTES
                    != 0;
            // Repeats count, or else an axis of them would take all the room.
            let is_shorter = 2 * weighted(DST, dst_run.bytes)
                <= halves
                    * weighted(SRC, src_run.bytes * tile.repeats())
                    * if has_ragged_ends { 2 } else { 1 };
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
        // That would only spoil a source's run that is exactly one cache line, or a large tile of
        // wide elements, which keeps the memory busy already.
        unfinished[SRC].take_if(|_| tile.source_run.bytes == LINE_BYTES);
        let is_bound_by_memory = tile.element_sizes[DST] == 4 && tile.bytes() >= 16 << 10;
        for axis in unfinished.into_iter().rev().flatten().filter(|_| fills_room) {
            let whole = tile.axes[axis].len;
            // The last tile along an axis is moved back, so a length that does not divide it copies some twice.
            let copies_little_twice = whole.next_multiple_of(tile.lens[axis]) <= whole + whole / 20;
            if is_bound_by_memory && copies_little_twice {
                continue;
            }
            let mut lens = [7, 6, 5].into_iter().map(|quarters| quarters * wanted[axis] / 4);
            lens.any(|len| tile.try_length(axis, len, most_bytes));
        }
        // Small entries share a tile, even if that makes no run longer.
        if let Some(axis) = tile.entry_axis {
            while tile.cuts(axis) && tile.try_length(axis, 2 * wanted[axis], most_bytes) {
                wanted[axis] *= 2;
            }
        }
        tile
    }

    /// Makes one axis about `wanted` long if the tile then still fits, and returns whether it does.
    fn try_length(&mut self, axis: usize, wanted: usize, most_bytes: usize) -> bool {
        let (before, whole) = ((self.lens[axis], self.source_run), self.axes[axis].len);
        self.lens[axis] = if whole <= wanted + wanted.div_ceil(4) {
            whole
        } else {
            even_part(whole, wanted, self.sector_period(axis))
        };
        self.source_run = self.find_source_run();
        let fits = self.bytes() <= most_bytes && self.fits_block();
        if !fits {
            (self.lens[axis], self.source_run) = before;
        }
        fits
    }

    /// The bytes that the tile writes.
    pub fn bytes(&self) -> usize {
        self.element_sizes[DST] * self.lens.iter().product::<usize>()
    }

    fn find_source_run(&self) -> SourceRun {
        let mut run =
            SourceRun { bytes: self.element_sizes[SRC] + self.entries.range_bytes, axes: 0 };
        let (axes, lens) = (&self.axes[..], &self.lens[..]);
        for &axis in &self.src_order {
            let stride = axes[axis].strides[SRC].unsigned_abs();
            if stride > run.bytes + WIDEST_GAP {
                break;
            }
            run = SourceRun {
                bytes: run.bytes + stride * (lens[axis] - 1),
                axes: run.axes | 1 << axis,
            };
        }
        run
    }

    pub fn destination_run(&self) -> DestinationRun {
        let (mut count, mut bytes) = (0, self.element_sizes[DST]);
        let gap = if self.has_gaps { WIDEST_GAP } else { 0 };
        // The strides of a destination never lie within the span of the smaller ones.
        while self.continues_destination(count, bytes + gap) {
            bytes += self.axes[count].strides[DST] as usize * (self.lens[count] - 1);
            count += 1;
        }
        DestinationRun { bytes, axes: count }
    }

    #[inline]
    fn continues_destination(&self, axis: usize, most_stride: usize) -> bool {
        self.axes.get(axis).is_some_and(|axis| {
            axis.strides[DST] as usize <= most_stride
                && !(axis.is_entries && self.entries.are_apart[DST])
        })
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

    /// The distance from a run's lowest byte to the lowest that the element whose indices are 0 can have.
    pub fn origin_in_run(&self) -> usize {
        let flipped = (0..self.axes.len())
            .filter(|&axis| self.source_run.has(axis) && self.axes[axis].strides[SRC] < 0);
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
    pub fn most_skipped(&self) -> usize {
        let start = self.src_start.wrapping_sub(self.origin_in_run()) | self.src_entry_bits;
        16 - (1
            << (self.low_bits(SRC, start, |axis| self.source_run.has(axis)) | 16).trailing_zeros())
    }

    pub fn chunks_per_run(&self) -> usize {
        (self.most_skipped() + self.source_run.bytes).div_ceil(16)
    }

    /// An alignment, in the source, of each tile's elements whose index along one axis is 0.
    pub fn alignment_across(&self, axis: usize) -> usize {
        1 << (self.low_bits(SRC, self.src_start, |other| other == axis) | 16).trailing_zeros()
    }

    /// The most bytes by which a list can move one run in shared memory, to keep it aligned as in the source.
    pub fn most_shifted(&self) -> usize {
        if self.src_entry_bits % 16 == 0 { 0 } else { 15 }
    }

    /// How many times the tile writes each element of its source.
    fn repeats(&self) -> usize {
        self.axes
            .iter()
            .zip(&self.lens)
            .filter(|(axis, _)| axis.repeats_source())
            .map(|(_, len)| len)
            .product()
    }

    pub fn entry_count(&self) -> usize {
        self.entry_axis.map_or(1, |axis| self.lens[axis])
    }

    pub fn runs(&self) -> usize {
        let lens = self.lens.iter().enumerate();
        lens.fold(1, |runs, (axis, len)| if self.source_run.has(axis) { runs } else { runs * len })
    }

    fn fits_block(&self) -> bool {
        if let Some(axis) = self.entry_axis {
            // Entries are not cut into several segments, so one of them must hold all unless each is long.
            let (count, in_each) = (self.lens[axis], self.lens[..axis].iter().product::<usize>());
            if count > MOST_ENTRIES
                || in_each < MOST_POSITIONS / 8
                    && count * in_each > MOST_POSITIONS
                    && axis < self.destination_run().axes
            {
                return false;
            }
        }
        let (run, runs) = (self.source_run, self.runs());
        // Working out the runs' alignment takes long, and seldom matters.
        let fits = |chunks_per_run: usize| runs * chunks_per_run <= LOADS * THREADS;
        runs <= MOST_RUNS && (fits((run.bytes + 15).div_ceil(16)) || fits(self.chunks_per_run()))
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
