//! A region as the kernels of `kernels/tiles.cu` take it. That file explains how they work.

mod size;
mod swizzle;

use super::{BLOCK_THREADS, Divisor, Reach};
use crate::shape::{DST, Offset, Region, SRC};
use crate::short_list::ShortList;
use size::{SourceRun, Tile, even_part};

/// What any driver gives a block without being asked for more.
const MOST_SHARED_BYTES: usize = 48 << 10;

/// A block has one thread for each word of a segment, and one word to spare for misalignment.
const MOST_SEGMENT_BYTES: usize = 4 * (BLOCK_THREADS as usize - 1);

/// With less in a run or a tile, most of a block's loads, stores or threads would be idle.
const LEAST_RUN_BYTES: usize = 16;
const LEAST_TILE_BYTES: usize = 1024;

/// Lets a kernel divide with one multiplication, while the number times the divisor is below 2³¹.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct SmallDivisor {
    value: u32,
    magic: u32,
}

impl SmallDivisor {
    fn new(value: usize) -> Self {
        Self { value: value as u32, magic: (1_usize << 31).div_ceil(value) as u32 }
    }
}

/// One axis of a tile. Digit `i` stands for index `min(i * step, last)` of the axis.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Digit {
    count: SmallDivisor,
    step: u16,
    last: u16,
    /// The axis's strides in shared and in global memory, in bytes.
    shared: i32,
    global: isize,
}

/// Numbers some part of a tile from 0 to `total`, with the first digit counting fastest.
#[derive(Clone, Copy)]
#[repr(C)]
struct Digits {
    len: u32,
    total: u32,
    digits: [Digit; 8],
}

impl Digits {
    fn new() -> Self {
        Self { len: 0, total: 1, digits: Default::default() }
    }

    /// Adds an axis of length `len` that is taken in parts of `step`, or fails if there is no room.
    fn push(&mut self, len: usize, step: usize, shared: isize, global: isize) -> Option<()> {
        let count = len.div_ceil(step);
        if count > 1 {
            let (step, last) = (step.try_into().ok()?, (len - step).try_into().ok()?);
            *self.digits.get_mut(self.len as usize)? = Digit {
                count: SmallDivisor::new(count),
                step,
                last,
                shared: shared as i32,
                global,
            };
            (self.len, self.total) = (self.len + 1, self.total * count as u32);
        }
        Some(())
    }

    fn shared_offset(&self, mut index: u32) -> i32 {
        let digits = self.digits[..self.len as usize].iter();
        digits.fold(0, |offset, digit| {
            let value = (index % digit.count.value * u32::from(digit.step)).min(digit.last.into());
            index /= digit.count.value;
            offset + value as i32 * digit.shared
        })
    }
}

/// An axis along which there are several tiles. Tile `i` starts at index `min(i * step, last)`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct GridAxis {
    count: Divisor,
    step: u32,
    last: u32,
    strides: [isize; 2],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parameter {
    /// The lowest byte of the first tile's first run, and the start of its first segment.
    start: [usize; 2],
    src_span: [usize; 2],
    chunks_per_run: SmallDivisor,
    words_per_segment: SmallDivisor,
    run_bytes: u32,
    /// Where in its run the element with indices 0 lies.
    element_origin: u32,
    /// The shared memory that the runs take.
    tile_bytes: u32,
    tabled_positions: u32,
    swizzle: [u32; 2],
    element_size: u32,
    grid_len: u32,
    runs: Digits,
    positions: Digits,
    segments: Digits,
    grid: [GridAxis; 20],
}

const _: () =
    assert!(size_of::<Parameter>() + size_of::<super::Places>() + size_of::<u32>() <= 4096);

pub struct Tiles {
    parameter: Parameter,
    pub blocks: u32,
    pub shared_bytes: u32,
    pub element_size: usize,
    /// Whether every segment is whole aligned words.
    pub is_aligned: bool,
}

const LINE_BYTES: usize = 128;

impl Tiles {
    /// The job for a region at each of `offsets`, if tiles are the faster way to copy it.
    pub fn if_faster(region: &Region, offsets: &[Offset], reach: Reach) -> Option<Self> {
        let (word, bytes) =
            (region.alignment(&[SRC, DST], offsets), region.bytes() * offsets.len());
        let first = region.axes.first()?;
        let keeps_order = first.strides[SRC] > 0 && region.order(SRC).is_sorted();
        let is_faster = match (keeps_order, word) {
            _ if region.width >= 1024 => false,
            // Rows that follow each other on both sides are slow only if they are tiny words.
            (true, ..=2) => bytes >= 4 << 20,
            (true, _) => false,
            (false, 16..) if region.width >= 256 => false,
            // The link moves a line at a time, so it gains nothing from longer runs.
            (false, 16..) if region.width >= LINE_BYTES && reach != Reach::Device => false,
            // A tile has a higher latency than a row, which decides the time of a small copy.
            (false, _) => bytes >= 256 << 10,
        };
        is_faster.then(|| Self::new(region, offsets, word.min(4), reach))?
    }

    fn new(region: &Region, offsets: &[Offset], element_size: usize, reach: Reach) -> Option<Self> {
        let moved_by =
            |side: usize| offsets.iter().fold(0, |bits, offset| bits | offset[side] as usize);
        let tile = Tile::grow(region, element_size, [region.start[SRC], moved_by(SRC)], reach);
        let (run, (run_axes, written_run_bytes)) = (tile.source_run(), tile.destination_run());
        let src_repeats = tile.axes.iter().any(|axis| axis.strides[SRC] == 0);
        if run.bytes < LEAST_RUN_BYTES && !src_repeats
            || written_run_bytes < LEAST_RUN_BYTES
            || tile.bytes() < LEAST_TILE_BYTES
        {
            return None;
        }

        let is_to_host = reach == Reach::Host(DST);
        let (shared_strides, tile_bytes) = lay_out(&tile, &run);
        let [mut runs, mut positions, mut segments] = [Digits::new(); 3];
        let mut dst_bits =
            tile.low_bits(DST, region.start[DST] | moved_by(DST), |axis| axis < run_axes);
        for (index, (axis, &len)) in tile.axes.iter().zip(tile.lens.iter()).enumerate() {
            let (shared, [src, dst]) = (shared_strides[index], axis.strides);
            if !run.has(index) {
                runs.push(len, 1, shared, src)?;
            }
            // A segment is the destination's run, or an even part of it if that is too long.
            let segment_bytes = positions.total as usize * element_size;
            let in_segment = match index < run_axes && dst as usize == segment_bytes {
                true if is_to_host || segment_bytes * len <= MOST_SEGMENT_BYTES => len,
                true => even_part(
                    len,
                    (MOST_SEGMENT_BYTES / 2 / segment_bytes).max(1),
                    tile.granule(index),
                ),
                false => 1,
            };
            positions.push(in_segment, 1, shared, 0)?;
            segments.push(len, in_segment, shared, dst)?;
            dst_bits |= if in_segment < len {
                (dst as usize * in_segment) | (dst as usize * (len - in_segment))
            } else {
                0
            };
        }
        let segment_bytes = positions.total as usize * element_size;
        let is_aligned = (dst_bits | segment_bytes) % 4 == 0;
        let words = if is_to_host {
            // The link is slow for parts of lines, so each warp writes one aligned line. A segment
            // is then a whole run of the destination, and the positions have no table.
            (segment_bytes + LINE_BYTES - 1).next_multiple_of(LINE_BYTES) / 4
        } else if is_aligned {
            segment_bytes / 4
        } else {
            (segment_bytes + 4 - element_size).div_ceil(4)
        };
        let tabled_positions = if is_to_host { 0 } else { positions.total };
        let (grid, grid_len, blocks) = grid(&tile)?;

        let (origin, span) = (tile.origin_in(&run), region.span(SRC));
        let mut parameter = Parameter {
            start: [region.start[SRC] - origin, region.start[DST]],
            src_span: [span.start, span.end],
            chunks_per_run: SmallDivisor::new(tile.chunks_per_run(&run)),
            words_per_segment: SmallDivisor::new(words),
            run_bytes: run.bytes as u32,
            element_origin: origin as u32,
            tile_bytes: tile_bytes as u32,
            tabled_positions,
            swizzle: [2, 0],
            element_size: element_size as u32,
            grid_len,
            runs,
            positions,
            segments,
            grid,
        };
        parameter.swizzle = swizzle::with_fewest_conflicts(&parameter);
        let shared_bytes =
            tile_bytes + 12 * segments.total as usize + 4 * tabled_positions as usize;
        (shared_bytes <= MOST_SHARED_BYTES).then_some(Self {
            parameter,
            blocks,
            shared_bytes: shared_bytes as u32,
            element_size,
            is_aligned,
        })
    }

    /// The kernel's parameter for the region at one of the offsets that it was planned for.
    pub fn parameter_at(&self, offset: Offset) -> Parameter {
        let Parameter { start, src_span, .. } = self.parameter;
        Parameter {
            start: [SRC, DST].map(|side| start[side].wrapping_add_signed(offset[side])),
            src_span: src_span.map(|address| address.wrapping_add_signed(offset[SRC])),
            ..self.parameter
        }
    }
}

/// Places the runs in shared memory, each with the alignment that it has in the source, and far
/// enough apart that no chunk holds bytes of two. Returns each axis's stride there, and the
/// bytes that the tile takes.
fn lay_out(tile: &Tile, run: &SourceRun) -> (ShortList<isize>, usize) {
    let mut bytes = run.bytes + if tile.most_skipped(run) > 0 { 15 } else { 0 };
    let strides =
        tile.axes.iter().zip(tile.lens.iter()).enumerate().map(|(index, (axis, &len))| {
            if run.has(index) || len == 1 {
                return axis.strides[SRC];
            }
            let stride = bytes + (axis.strides[SRC] as usize).wrapping_sub(bytes) % 16;
            bytes += stride * (len - 1);
            stride as isize
        });
    // The swizzle moves words within a line of 128 bytes, so the tile is whole lines.
    (strides.collect(), (bytes + 16).next_multiple_of(128))
}

/// The grid's axes, their number, and the number of tiles.
fn grid(tile: &Tile) -> Option<([GridAxis; 20], u32, u32)> {
    // Tiles that are neighbours in memory run at about the same time, so they share cache lines and pages.
    let mut cut: ShortList<_> =
        (0..tile.axes.len()).filter(|&axis| tile.lens[axis] < tile.axes[axis].len).collect();
    cut.sort_by_key(|&axis| {
        let [src, dst] = tile.axes[axis]
            .strides
            .map(|stride| stride.unsigned_abs().saturating_mul(tile.lens[axis]));
        // The destination's neighbours come first, since they complete each other's sectors.
        if dst <= tile.destination_run().1 { 0 } else { src.min(dst) }
    });
    let (mut grid, mut blocks) = ([GridAxis::default(); 20], 1_i32);
    for (slot, &index) in cut.iter().enumerate() {
        let (axis, step) = (tile.axes[index], tile.lens[index]);
        let count = axis.len.div_ceil(step);
        blocks = blocks.checked_mul(count.try_into().ok()?)?;
        let last = u32::try_from(axis.len).ok()? - step as u32;
        *grid.get_mut(slot)? =
            GridAxis { count: Divisor::new(count), step: step as u32, last, strides: axis.strides };
    }
    Some((grid, cut.len() as u32, blocks as u32))
}
