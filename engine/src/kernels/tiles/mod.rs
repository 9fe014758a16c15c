//! An operation as a job for the kernels of `tiles.cu`. `tile_job.cu` explains how they work, and what
//! tiles, runs, chunks, segments, positions, words and edges are.

mod choice;
mod digits;
mod entries;
mod grid;
mod job;
mod segments;
mod series;
mod shared;
mod size;
mod swizzle;

use smallvec::SmallVec;

use super::Company;
use super::plain_rows::{column_axis, is_plain};
use super::records::{ListPlace, MOST_DETAIL_WORDS, Record, push_conversion, push_lists};
use crate::facts::{LINE_BYTES, Machine, Sides};
use crate::shape::{Axis, DST, Effect, Operation, SRC};
use choice::Choice;
use digits::{DigitList, SmallDivisor};
use entries::{Entries, MOST_ENTRIES};
use grid::GridAxis;
use job::*;
use shared::Tables;
use size::Tile;

pub const THREADS: usize = 256;

/// A block that reaches the host spends much of its time on other things than the link.
pub const HOST_BLOCKS: usize = 64;

/// A smaller run would waste most of each load or store, and a smaller tile would leave most of a
/// block's threads idle.
pub const LEAST_RUN_BYTES: usize = 16;
const LEAST_TILE_BYTES: usize = 1024;

/// With more words of digits and grid axes, a job might not fit into a parameter beside its lists.
const MOST_AXIS_WORDS: usize = 120;

/// The words of the largest job, without its indices.
pub const MOST_JOB_WORDS: usize = size_of::<TilesJob>() / 8 + MOST_AXIS_WORDS + MOST_DETAIL_WORDS;

/// The least that a lone copy on the device must move to suit tiles.
pub const LEAST_TILED_BYTES: usize = 1 << 20;

/// Whether the tile kernels would be faster than the row kernels, if the operation can be tiled at all.
#[inline]
pub fn suits_tiles(operation: &Operation, reaches_host: bool, shares_launch: bool) -> bool {
    // Tiles take longer to plan and to start. And on the device the cache hides much of what
    // the row kernels waste on a small copy, above all if they go along only a few stretches at a time.
    let (bytes, innermost) = (operation.bytes(), operation.axes.first());
    let least_bytes = match innermost {
        _ if reaches_host => {
            if shares_launch {
                16 << 10
            } else {
                2 << 10
            }
        }
        _ if shares_launch => 64 << 10,
        Some(axis) if axis.len <= 4 || operation.pitch(axis, SRC) <= 16 => 4 << 20,
        _ if is_plain(operation) && column_axis(operation, bytes).is_some() => 4 << 20,
        _ => LEAST_TILED_BYTES,
    };
    if bytes < least_bytes || operation.has_lists() && has_narrow_entries(operation) {
        return false;
    }
    match operation.effect {
        Effect::Fill(_) => return false,
        // A tile stores its edges in parts of 4 bytes, which could mix two elements that a scatter writes to one place.
        Effect::Copy if operation.may_repeat && operation.common_alignment() > 4 => return false,
        Effect::Convert(_) => return true,
        Effect::Copy if operation.row_len >= 1024 || innermost.is_none() => return false,
        Effect::Copy => {}
    }
    match (operation.keeps_order(), operation.common_alignment()) {
        // If both sides have the same order, the row kernels are slow only with words of 1 or 2 bytes, or
        // with chunks.
        (true, ..=2) => bytes >= 4 << 20,
        (true, 4) => bytes >= 4 << 20 && operation.row_len >= 512,
        (true, _) => false,
        // The link to the host moves one line at a time, so there rows that fill a line are long enough.
        (false, 16..) if reaches_host => operation.row_len < LINE_BYTES,
        // Beyond the cache's size, the memory gives short rows faster if their neighbours are read with them.
        (false, 16..) if bytes >= 64 << 20 && !operation.axes.iter().any(Axis::repeats_source) => {
            operation.row_len < 256
        }
        (false, 16..) => operation.row_len < 64,
        (false, _) => true,
    }
}

/// Whether the lists would leave a tile too small, or its runs too short.
fn has_narrow_entries(operation: &Operation) -> bool {
    let (Entries { are_apart, .. }, count) =
        (Entries::of(operation, true), operation.entry_count());
    let is_narrow = |side: usize| {
        operation.lists[side].as_ref().is_some_and(|list| list.spacing < LEAST_RUN_BYTES)
    };
    [SRC, DST].into_iter().any(|side| are_apart[side] && is_narrow(side))
        || operation.bytes() / count * count.min(MOST_ENTRIES) < LEAST_TILE_BYTES
}

/// The plan of an operation's tiles.
pub struct Tiles {
    job: TilesJob,
    grid: SmallVec<[GridAxis; 4]>,
    /// For the runs, the positions and the segments.
    digits: [DigitList; 3],
    pub shared_bytes: usize,
    /// Its blocks, if it has a launch of its own.
    pub blocks_alone: usize,
}

impl Tiles {
    /// This is `None` if the operation has no tile whose runs and segments are long enough.
    pub fn new(
        operation: &Operation,
        sides: &Sides,
        company: Company,
        machine: &Machine,
    ) -> Option<Self> {
        let Choice { tile, segments, shared_strides, tile_bytes, .. } =
            choice::fastest(operation, sides, company, machine)?;
        let Tile { entries, source_run: run, .. } = tile;
        let mut runs = DigitList::new();
        for index in (0..tile.axes.len()).filter(|&index| !run.has(index)) {
            let (len, shared, global) =
                (tile.lens[index], shared_strides[index], tile.axes[index].strides[SRC]);
            match tile.axes[index].is_entries && entries.are_apart[SRC] {
                true => runs.push_entries(len, shared, global),
                false => runs.push(len, 1, shared, global)?,
            }
        }
        let origin = tile.origin_in_run();
        let has_channels_in_words =
            tile.axes[..segments.axes].iter().any(|axis| axis.channel_step != 0);
        let stride = segments
            .positions
            .only_stride()
            .filter(|_| segments.words > 0 && !has_channels_in_words);
        let (is_scaled, channels) = match &operation.effect {
            Effect::Convert(conversion) => (conversion.scaling.is_some(), conversion.channels()),
            _ => (false, 0),
        };
        let tables = Tables::behind(&tile, tile_bytes, &segments, stride.is_none(), is_scaled);
        // Entries may lie in allocations of their own, beyond whose ends nothing may be read.
        let moves_span = entries.are_apart[SRC] && !sides.is_source_whole;
        let span = if moves_span { operation.span(SRC) } else { operation.reach(SRC) };
        let picks_across =
            !operation.has_lists() && channels <= 1 && segments.are_neighbours(&tile);
        let mut loading = Loading {
            start: [
                operation.start[SRC].wrapping_add_signed(entries.lowest).wrapping_sub(origin),
                operation.start[DST],
            ],
            span: span.into(),
            chunks_per_run: SmallDivisor::new(tile.chunks_per_run()),
            run_bytes: run.bytes as u32,
            element_origin: origin.wrapping_sub(entries.lowest as usize) as u32,
            head_mask: segments.word_alignment as u8 - 1,
            entry_mask: if entries.are_apart[SRC] { 15 } else { u32::MAX },
            entry_count: tile.entry_count() as u16,
            tiles_at: tables.tiles_at,
            runs_at: tables.runs_at,
            moves_span: moves_span.into(),
            ..Loading::default()
        };
        let writing = Writing {
            words_per_segment: SmallDivisor::new(segments.words.max(1)),
            edges_per_segment: SmallDivisor::new(segments.edges().max(1)),
            position_stride: stride.unwrap_or(0),
            segment_count: segments.starts.total as u32,
            segments_at_once: THREADS.checked_div(segments.words).unwrap_or(0) as u16,
            scales_at: tables.scales_at,
            segments_at: tables.segments_at,
            positions_at: tables.positions_at,
            position_row_bytes: tables.position_row_bytes,
            swizzle: swizzle::with_fewest_conflicts(
                &segments,
                origin,
                tile.element_sizes[SRC] == 1 && !picks_across,
            ),
            element_sizes: tile.element_sizes.map(|size| size as u32),
            flags: [
                (HAS_EDGES, segments.edges() > 0),
                (HAS_POSITION_TABLE, stride.is_none()),
                (HAS_HEADS_IN_TABLE, stride.is_none() && segments.has_heads()),
                (HAS_TAGS, channels > 1 || operation.may_miss_sources()),
                (PICKS_ACROSS, picks_across),
                (CONVERTS, channels > 0),
                (IS_SCALED, is_scaled),
                (HAS_CHANNELS_IN_WORDS, has_channels_in_words),
                (MAY_MISS_SOURCES, operation.may_miss_sources()),
            ]
            .into_iter()
            .fold(0, |flags, (flag, is_set)| flags | if is_set { flag } else { 0 }),
            ..Writing::default()
        };
        let grid = grid::lay_out(operation, &tile, &segments, &mut loading)?;
        let job = TilesJob { loading, writing };
        let digits = [runs, segments.positions, segments.starts];
        let has_room = 4 * grid.len() + 3 * digits.iter().map(DigitList::len).sum::<usize>()
            <= MOST_AXIS_WORDS;
        let length = series::best_length(tile.bytes(), grid.len() + digits[1].len());
        let wave = series::resident_blocks(tables.end, machine);
        let blocks_alone = series::blocks(loading.tile_count as usize, length, wave);
        has_room.then_some(Self { job, grid, digits, shared_bytes: tables.end, blocks_alone })
    }

    pub(super) fn count(&self) -> usize {
        self.job.loading.tile_count as usize
    }

    /// # Safety
    /// The CPU must be free to read a list that goes into the table.
    pub(super) unsafe fn push_job(
        &self,
        words: &mut Vec<u64>,
        operation: &Operation,
        places: [ListPlace; 2],
    ) {
        let (start, mut job) = (words.len(), self.job);
        words.extend(job.words());
        self.grid.iter().for_each(|axis| words.extend(axis.words()));
        [job.loading.runs, job.writing.positions, job.loading.segments] =
            self.digits.each_ref().map(|digits| digits.push_to(words, start));
        if let Effect::Convert(conversion) = &operation.effect {
            job.writing.conversion = (words.len() - start) as u16;
            push_conversion(words, operation, conversion);
        }
        // SAFETY: the caller's promise is the same.
        job.loading.lists =
            unsafe { push_lists(words, start, operation, places) }.map(|at| at as u16);
        words[start..][..job.words().len()].copy_from_slice(job.words());
    }
}
