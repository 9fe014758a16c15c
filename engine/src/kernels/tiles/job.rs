//! Writes the job of a tile: its grid, its threads, and its layout in shared memory.

use smallvec::SmallVec;

use super::banks::lanes_for_words;
use super::numbering::Numbering;
use super::runs::{Roles, Runs};
use super::size::{PLACE_BYTES, RUN_RECORD_BYTES, Shape, Tile};
use crate::kernels::declare::*;
use crate::kernels::lookups::{LookupRecords, MAX_LOOKUP_WORDS, relative_span, reporters_of};
use crate::machine::SECTOR_BYTES;
use crate::memory::Sides;
use crate::shape::{Axis, DST, Operation, SCALES, SRC};
use crate::tuning;

/// With more axes, a job might not fit into a parameter beside its indices.
pub const MAX_TILED_AXES_WITH_LISTS: usize = 8;

// Each axis, and the row, takes a grid's axis or two digits. The two cuts, the merged columns and the layers take more.
const _: () = assert!(
    GridAxis::WORDS >= 2 * Digit::WORDS
        && TilesJob::WORDS
            + (MAX_TILED_AXES_WITH_LISTS + 3) * GridAxis::WORDS
            + 3 * Digit::WORDS
            + MAX_LOOKUP_WORDS
            + 2
            <= BATCH_TABLE_WORDS
);

pub struct PushedJob {
    pub tiles: usize,
    pub shared_bytes: usize,
    pub records: LookupRecords,
}

/// The axes of the grid of tiles, and the number of the axis along which tiles overlap.
fn grid(
    runs: &Runs,
    roles: &Roles<'_>,
    shape: Shape,
    run_counts: [usize; 2],
) -> (SmallVec<[GridAxis; 4]>, usize) {
    let cut = |len: usize, extent: usize, overlap: usize| {
        let (step, last) = (extent - overlap, len - extent);
        let count = Divisor::new(last.div_ceil(step) + 1);
        GridAxis {
            count,
            shift: count.shift().into(),
            step: step as u32,
            last: last as u32,
            ..GridAxis::default()
        }
    };
    let along = |axis: &Axis, cut: GridAxis| GridAxis {
        src: axis.strides[SRC],
        dst: axis.strides[DST],
        steps: axis.steps.into(),
        ..cut
    };
    let [across_len, down_len] =
        [roles.across, roles.down].map(|axes| runs.len_of(axes.iter().copied()));
    let stride = |axes: &[u8], side: usize| {
        axes.first().map_or(0, |&first| runs.axis(first).strides[side].abs())
    };
    let (across, down) = match roles.is_folded() {
        true => (
            cut(1, 1, 0),
            along(
                runs.axis(roles.down[0]),
                cut(down_len, shape.across * shape.down, shape.overlap),
            ),
        ),
        false => (
            GridAxis {
                src: stride(roles.across, SRC),
                dst_runs: (run_counts[DST] / shape.across) as u32,
                ..cut(across_len, shape.across, 0)
            },
            GridAxis {
                dst: stride(roles.down, DST),
                src_runs: (run_counts[SRC] / shape.down) as u32,
                ..cut(down_len, shape.down, shape.overlap)
            },
        ),
    };
    // The cut with fewer tiles comes first, so that a tile's neighbours both ways run while its edges are in the cache.
    let is_down_first = down.count.value <= across.count.value;
    let mut outer: SmallVec<[_; 4]> = runs.outer_axes(roles).collect();
    outer.sort_by_key(|&number| {
        runs.axis(number).strides.map(isize::unsigned_abs).into_iter().min()
    });
    let cuts = if is_down_first { [down, across] } else { [across, down] };
    let mut grid: SmallVec<[_; 4]> = cuts.into_iter().filter(|axis| axis.count.value > 1).collect();
    let position = if is_down_first { 0 } else { grid.len().saturating_sub(1) };
    grid.extend(outer.into_iter().map(|number| {
        let extent = if Some(number) == shape.layer_axis { shape.layers } else { 1 };
        along(runs.axis(number), cut(runs.axis(number).len, extent, 0))
    }));
    let overlap_axis =
        if shape.overlap > 0 && down.count.value > 1 { position } else { grid.len() };
    (grid, overlap_axis)
}

/// Shares the chunks of one side's runs out among the threads. A run gets a thread for each chunk, or else whole warps.
fn chunks(runs: usize, per_run: usize) -> Chunks {
    let time = |lanes: &usize| runs.div_ceil(TILE_THREADS / lanes) * (per_run.div_ceil(*lanes) + 1);
    let lanes = match per_run {
        ..=64 => per_run,
        _ => [32, 64, 128, TILE_THREADS].into_iter().min_by_key(time).unwrap_or(TILE_THREADS),
    };
    Chunks {
        lanes: Divisor::new(lanes),
        runs_at_once: (TILE_THREADS / lanes) as u32,
        per_run: per_run as u32,
    }
}

/// Shares a tile's transposing out among the threads.
fn transposing(numbering: &Numbering, sizes: [usize; 2], converts: bool) -> TileTransposing {
    let (size, run_count) = (sizes[SRC], numbering.run_counts[SRC]);
    let stretch_len = numbering.stretch_len(size);
    let is_by_words = size < 4
        && !converts
        && numbering.has_packed_columns(size)
        && stretch_len >= tuning::MIN_STRETCH_LEN;
    let (stretch_len, lanes) = match is_by_words {
        true => (stretch_len, lanes_for_words(numbering.column_count * size)),
        false => (run_count, numbering.column_count.div_ceil(COLUMNS_AT_ONCE)),
    };
    let (whole_items, steps) =
        (lanes * (run_count / stretch_len), stretch_len.div_ceil(RUNS_AT_ONCE));
    // More pieces keep more threads busy, but each piece takes about two steps to start.
    let piece_steps = |rounds: usize| steps.div_ceil((rounds * TILE_THREADS / whole_items).max(1));
    let time =
        |each: &usize| (whole_items * steps.div_ceil(*each)).div_ceil(TILE_THREADS) * (each + 2);
    let each = (1..=4).map(piece_steps).min_by_key(time).unwrap_or(steps);
    TileTransposing {
        lanes: Divisor::new(lanes),
        pieces: Divisor::new(steps.div_ceil(each)),
        items: (whole_items * steps.div_ceil(each)) as u32,
        piece_len: (each * RUNS_AT_ONCE) as u16,
        stretch_len: stretch_len as u16,
        src_size: size as u8,
        dst_size: sizes[DST] as u8,
        is_by_words: is_by_words.into(),
        // Words need only the place of each stretch's first run.
        placed_runs: if is_by_words { run_count - stretch_len + 1 } else { run_count } as u16,
        ..TileTransposing::default()
    }
}

impl Tile {
    /// Adds the job of the operation for which this tile was chosen.
    ///
    /// # Safety
    /// The CPU must be free to read a list that goes into the parameter.
    pub unsafe fn push_job(
        &self,
        words: &mut Vec<u64>,
        operation: &Operation,
        sides: &Sides,
    ) -> PushedJob {
        let (runs, sizes) = (&self.runs, self.runs.sizes);
        let roles = runs
            .roles(self.shape.spanned[SRC], self.shape.spanned[DST])
            .expect("the tile has these roles");
        let mut numbering = Numbering::new(runs, &roles, self.shape);
        let Numbering { run_counts: in_layer, column_count, src_run_bytes, origin, .. } = numbering;
        let (grid, overlap_axis) = grid(runs, &roles, self.shape, in_layer);
        let layer_axis = self.shape.layer_axis.map(|number| runs.axis(number));
        let run_len = column_count / in_layer[DST] * in_layer[SRC];
        let dst_run_bytes = run_len * sizes[DST];

        // A run may start this far into an aligned piece of `bytes`.
        let max_skip = |side: usize, bytes: usize| {
            let first = operation.start.addresses[side].wrapping_add(origin.addresses[side]);
            let listed = operation.lists[side].as_ref().map_or(0, |list| list.stride_bits());
            let of_layers = layer_axis.map_or(0, |axis| axis.strides[side] as usize);
            let of_grid = grid.iter().fold(of_layers, |bits, axis| {
                let stride = [axis.src, axis.dst][side] as usize;
                bits | stride.wrapping_mul(axis.step as usize)
                    | stride.wrapping_mul(axis.last as usize)
            });
            bytes
                - (1 << (first | listed | of_grid | numbering.runs[side].offset_bits() | bytes)
                    .trailing_zeros())
        };
        let chunks_per_src_run = (src_run_bytes + max_skip(SRC, 16)).div_ceil(16);
        // An odd number of chunks spreads neighbouring runs over the banks of shared memory.
        let dst_pitch = 16
            * ((dst_run_bytes + if runs.has_gaps { 0 } else { max_skip(DST, 16) }).div_ceil(16)
                | 1);

        let [skip_in_chunk, skip_in_sector] = [16, SECTOR_BYTES].map(|bytes| max_skip(DST, bytes));
        let mut layer_pitch = (in_layer[DST] * (dst_pitch + sizes[DST])).next_multiple_of(16);
        if let Some(axis) = layer_axis {
            layer_pitch += axis.strides[DST] as usize % 16;
            numbering.add_layers(Axis { len: self.shape.layers, ..*axis }, layer_pitch);
        }
        let run_counts = numbering.run_counts;

        let has_scales_by_column = roles
            .whole_columns
            .iter()
            .chain(roles.across)
            .any(|&number| runs.axis(number).steps[SCALES] != 0);
        let (scales_by, scale_count) = match operation.is_scaled() {
            true if has_scales_by_column => (ScalesBy::Column, column_count),
            true => (ScalesBy::Run, run_counts[SRC]),
            false => (ScalesBy::Nothing, 0),
        };
        // Reading a run by words may go one word past the end of the source's image.
        let mut shared_bytes = 16 * (run_counts[SRC] * chunks_per_src_run + 1);
        let mut place = |bytes: usize| {
            let start = shared_bytes;
            shared_bytes += bytes.next_multiple_of(16);
            start as u16
        };
        let [src_runs_at, dst_runs_at] =
            [SRC, DST].map(|side| place(run_counts[side] * RUN_RECORD_BYTES[side]));
        let mut transposing = TileTransposing {
            run_places_at: place((run_counts[SRC] + SPARE_RUNS) * PLACE_BYTES),
            column_places_at: place(column_count * PLACE_BYTES),
            scales_at: place(scale_count * size_of::<Scale>()),
            dst_image_at: place(self.shape.layers * layer_pitch),
            scales_by,
            ..transposing(&numbering, sizes, operation.conversion().is_some())
        };

        let start = words.len();
        words.resize(start + TilesJob::WORDS, 0);
        grid.iter().for_each(|axis| words.extend_from_slice(axis.words()));
        let [src_runs, dst_runs] =
            [SRC, DST].map(|side| numbering.runs[side].write(words, start, run_counts[side]));
        let columns = numbering.columns.write(words, start, column_count);
        let elements =
            numbering.elements.write(words, start, if runs.has_gaps { run_len } else { 0 });
        // SAFETY: the caller's promise is the same.
        let records = unsafe { LookupRecords::push(words, start, operation) };
        transposing.conversion = records.conversion as u16;
        let moves_span = !sides.is_source_whole;
        let loading = TileLoading {
            src_origin: origin.addresses[SRC] as isize,
            dst_origin: origin.addresses[DST] as isize,
            first_items: origin.items.map(|item| item as i32).into(),
            span: relative_span(
                operation,
                if moves_span { operation.span(SRC) } else { operation.reach(SRC) },
            ),
            src_runs,
            dst_runs,
            columns,
            src_chunks: chunks(run_counts[SRC], chunks_per_src_run),
            src_run_bytes: src_run_bytes as u32,
            dst_run_bytes: dst_run_bytes as u32,
            dst_pitch: dst_pitch as u32,
            first_column_image: numbering.first_column_image as u32,
            src_runs_at,
            dst_runs_at,
            src_list: records.lists[SRC] as u16,
            dst_list: records.lists[DST] as u16,
            grid_len: grid.len() as u8,
            overlap_axis: overlap_axis as u8,
            moves_span: moves_span.into(),
            alignment_mask: if runs.has_gaps { 0 } else { 15 },
            layer_pitch: layer_pitch as u32,
            dst_runs_in_layer: Divisor::new(in_layer[DST]),
            ..TileLoading::default()
        };
        let storing = TileStoring {
            // An even number of lanes keeps both halves of a sector in one instruction.
            chunks: chunks(
                run_counts[DST],
                ((dst_run_bytes + skip_in_sector) / 16).max(1).next_multiple_of(2),
            ),
            inner_chunks: chunks(run_counts[DST], 2 * (dst_run_bytes / SECTOR_BYTES).max(1)),
            elements,
            elements_per_run: Divisor::new(run_len),
            has_edges: (skip_in_chunk != 0 || dst_run_bytes % 16 != 0).into(),
        };
        words[start..][..TilesJob::WORDS]
            .copy_from_slice(TilesJob { loading, transposing, storing }.words());
        records.write_addresses(&mut words[start..], operation, reporters_of(operation));
        PushedJob {
            tiles: grid.iter().map(|axis| axis.count.value as usize).product(),
            shared_bytes,
            records,
        }
    }
}
