//! Writes the job of a tile: its grid, its threads, and its layout in shared memory.

use smallvec::SmallVec;

use super::numbering::Numbering;
use super::runs::{Roles, Runs};
use super::size::{PLACE_BYTES, RUN_RECORD_BYTES, Shape, Tile};
use crate::kernels::declare::*;
use crate::kernels::lookups::{LookupRecords, relative_span, reporters_of};
use crate::machine::SECTOR_BYTES;
use crate::memory::Sides;
use crate::shape::{Axis, DST, Operation, SCALES, SRC};
use crate::tuning;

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
        GridAxis {
            count: Divisor::new(last.div_ceil(step) + 1),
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
    let is_outer = |number: &u8| {
        ![roles.whole_columns, roles.whole_in_dst, roles.across, roles.down]
            .iter()
            .any(|axes| axes.contains(number))
    };
    let mut outer: SmallVec<[_; 4]> =
        (0..runs.axes.len() as u8).filter(is_outer).map(|number| runs.axis(number)).collect();
    outer
        .sort_by_key(|axis| axis.strides[SRC].unsigned_abs().min(axis.strides[DST].unsigned_abs()));
    let cuts = if is_down_first { [down, across] } else { [across, down] };
    let mut grid: SmallVec<[_; 4]> = cuts.into_iter().filter(|axis| axis.count.value > 1).collect();
    let position = if is_down_first { 0 } else { grid.len().saturating_sub(1) };
    grid.extend(outer.into_iter().map(|axis| along(axis, cut(axis.len, 1, 0))));
    let overlap_axis =
        if shape.overlap > 0 && down.count.value > 1 { position } else { grid.len() };
    (grid, overlap_axis)
}

/// Shares a tile's transposing out among the threads.
fn transposing(numbering: &Numbering, sizes: [usize; 2], converts: bool) -> TileTransposing {
    let (size, run_count) = (sizes[SRC], numbering.run_counts[SRC]);
    let stretch_len = numbering.stretch_len(size);
    let is_by_words = size < 4
        && !converts
        && numbering.has_packed_columns(size)
        && stretch_len >= tuning::MIN_STRETCH_LEN;
    let (stretch_len, in_lane) =
        if is_by_words { (stretch_len, 4 / size) } else { (run_count, COLUMNS_AT_ONCE) };
    let lanes = numbering.column_count.div_ceil(in_lane);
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
        let numbering = Numbering::new(runs, &roles, self.shape);
        let Numbering { run_counts, column_count, src_run_bytes, origin, .. } = numbering;
        let (grid, overlap_axis) = grid(runs, &roles, self.shape, run_counts);
        let run_len = column_count / run_counts[DST] * run_counts[SRC];
        let dst_run_bytes = run_len * sizes[DST];

        // A run may start this far into an aligned piece of `bytes`.
        let max_skip = |side: usize, bytes: usize| {
            let first = operation.start.addresses[side].wrapping_add(origin.addresses[side]);
            let listed = operation.lists[side].as_ref().map_or(0, |list| list.stride_bits());
            let of_grid = grid.iter().fold(0, |bits, axis| {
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

        let has_scales_by_column = roles
            .whole_columns
            .iter()
            .chain(roles.across)
            .any(|&number| runs.axis(number).steps[SCALES] != 0);
        let scale_count = if has_scales_by_column {
            column_count
        } else {
            run_counts[SRC] * usize::from(operation.is_scaled())
        };
        // Reading a run by words may go one word past the end of the source's image.
        let mut shared_bytes = 16 * (run_counts[SRC] * chunks_per_src_run + 1);
        let mut place = |bytes: usize| {
            let start = shared_bytes;
            shared_bytes += bytes.next_multiple_of(16);
            start as u16
        };
        let [src_runs_at, dst_runs_at] = run_counts.map(|count| place(count * RUN_RECORD_BYTES));
        let mut transposing = TileTransposing {
            run_places_at: place((run_counts[SRC] + SPARE_RUNS) * PLACE_BYTES),
            column_places_at: place(column_count * PLACE_BYTES),
            scales_at: place(scale_count * size_of::<Scale>()),
            dst_image_at: place(run_counts[DST] * (dst_pitch + sizes[DST])),
            has_scales_by_column: has_scales_by_column.into(),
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
            chunks_per_src_run: Divisor::new(chunks_per_src_run),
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
            ..TileLoading::default()
        };
        let storing = TileStoring {
            // Chunks are counted from the start of a sector, so that one instruction writes both halves of each sector.
            chunks_per_run: Divisor::new(
                ((dst_run_bytes + max_skip(DST, SECTOR_BYTES)) / 16).max(1).next_multiple_of(2),
            ),
            elements,
            elements_per_run: Divisor::new(run_len),
            has_edges: (max_skip(DST, 16) != 0 || dst_run_bytes % 16 != 0).into(),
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
