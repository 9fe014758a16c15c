//! Plans a region's copy by the kernels of `kernels/tiles.cu`. That file explains how they work, and
//! what tiles, runs, chunks, segments and positions are.

mod parameter;
mod segments;
mod size;
mod swizzle;

use super::{Divisor, Reach};
use crate::shape::{DST, Offset, Region, SRC, add_offset};
use crate::short_list::ShortList;
use parameter::{Digits, GridAxis, Parameter, SmallDivisor};
use segments::Segments;
use size::{SourceRun, Tile};

/// The shared memory that a block can have on any driver, without asking for more.
const MOST_SHARED_BYTES: usize = 48 << 10;

/// A smaller run would waste most of each load or store, and a smaller tile would leave most of a
/// block's threads idle.
const LEAST_RUN_BYTES: usize = 16;
const LEAST_TILE_BYTES: usize = 1024;

/// The link to the host moves memory in cache lines of this size.
const LINE_BYTES: usize = 128;

/// All that is needed to launch a tile kernel.
pub struct Tiles {
    parameter: Parameter,
    pub blocks: u32,
    pub shared_bytes: u32,
    pub element_size: usize,
    /// Whether every segment starts and ends at a multiple of 4 bytes.
    pub is_aligned: bool,
}

impl Tiles {
    /// Plans a copy of the region at each of `offsets`. This returns `None` if the row kernels are
    /// faster, or if the region does not suit tiles.
    pub fn if_faster(region: &Region, offsets: &[Offset], reach: Reach) -> Option<Self> {
        let (word, bytes) =
            (region.alignment(&[SRC, DST], offsets), region.bytes() * offsets.len());
        let first = region.axes.first()?;
        let keeps_order = first.strides[SRC] > 0 && region.order(SRC).is_sorted();
        let is_faster = match (keeps_order, word) {
            _ if region.width >= 1024 => false,
            // If both sides have the same order, the row kernels are slow only with words of 1 or 2 bytes.
            (true, ..=2) => bytes >= 4 << 20,
            (true, _) => false,
            (false, 16..) if region.width >= 256 => false,
            // The link to the host moves one line at a time, so rows that fill a line are long enough.
            (false, 16..) if region.width >= LINE_BYTES && reach != Reach::Device => false,
            // Latency decides the time of a small copy, and the row kernels have less of it.
            (false, _) => bytes >= 256 << 10,
        };
        is_faster.then(|| Self::new(region, offsets, word.min(4), reach))?
    }

    fn new(region: &Region, offsets: &[Offset], element_size: usize, reach: Reach) -> Option<Self> {
        let offset_bits =
            |side: usize| offsets.iter().fold(0, |bits, offset| bits | offset[side] as usize);
        let tile = Tile::grow(region, element_size, offset_bits(SRC), reach);
        let (run, dst_run) = (tile.source_run(), tile.destination_run());
        let src_repeats = tile.axes.iter().any(|axis| axis.strides[SRC] == 0);
        if run.bytes < LEAST_RUN_BYTES && !src_repeats
            || dst_run.bytes < LEAST_RUN_BYTES
            || tile.bytes() < LEAST_TILE_BYTES
        {
            return None;
        }

        let is_to_host = reach == Reach::Host(DST);
        let (shared_strides, tile_bytes) = lay_out(&tile, &run);
        let mut runs = Digits::new();
        for index in (0..tile.axes.len()).filter(|&index| !run.has(index)) {
            runs.push(tile.lens[index], 1, shared_strides[index], tile.axes[index].strides[SRC])?;
        }
        let start_bits = region.start[DST] | offset_bits(DST);
        let Segments { starts: segments, positions, words, is_aligned } =
            Segments::cut(&tile, &shared_strides, element_size, start_bits, is_to_host)?;
        // On the host a segment is a whole run of the destination, so its positions get no table.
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
            swizzle: swizzle::NONE,
            element_size: element_size as u32,
            grid_len,
            runs,
            positions,
            segments,
            grid,
        };
        parameter.swizzle = swizzle::with_fewest_conflicts(&parameter);
        // After the tile come an address and an offset for each segment, and an offset for each position.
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
            start: add_offset(start, offset),
            src_span: src_span.map(|address| address.wrapping_add_signed(offset[SRC])),
            ..self.parameter
        }
    }
}

/// Places the runs in shared memory, and returns each axis's stride there and the tile's size.
///
/// Whole chunks are loaded, so each run keeps the alignment that it has in the source, and no two
/// runs may share a chunk.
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
    // The swizzle moves words around within aligned groups of 128 bytes, so the tile takes whole groups.
    (strides.collect(), (bytes + 16).next_multiple_of(128))
}

/// Returns the axes along which there are several tiles, their number, and the number of tiles.
fn grid(tile: &Tile) -> Option<([GridAxis; 20], u32, u32)> {
    // The axes are ordered so that tiles that are close in memory run at about the same time, which
    // lets them share cache lines and pages.
    let mut cut: ShortList<_> = (0..tile.axes.len()).filter(|&axis| tile.cuts(axis)).collect();
    cut.sort_by_key(|&axis| {
        let [src, dst] = tile.axes[axis]
            .strides
            .map(|stride| stride.unsigned_abs().saturating_mul(tile.lens[axis]));
        // Tiles that adjoin in the destination come first, because each may write part of one sector.
        if dst <= tile.destination_run().bytes { 0 } else { src.min(dst) }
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
