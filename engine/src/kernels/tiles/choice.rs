//! Tries a few shapes of tile, and ways to cut each into segments, and takes what should be fastest.

use super::entries::Entries;
use super::segments::{MOST_POSITIONS, PICKS, Segments, WORDS_AT_ONCE};
use super::size::{Growth, Tile};
use super::{LEAST_RUN_BYTES, LEAST_TILE_BYTES, THREADS, shared};
use crate::facts::{LINE_BYTES, Machine, SECTOR_BYTES, Sides};
use crate::kernels::Company;
use crate::shape::{Axis, DST, Effect, Operation, PerAxis};

/// A smaller job has so few tiles that the time of one counts. And the CPU would take longer to try more
/// shapes than the GPU takes to copy.
const LEAST_LARGE_BYTES: usize = 12 << 20;

pub struct Choice {
    pub tile: Tile,
    pub segments: Segments,
    /// Each axis's stride in shared memory, and the tile's size there.
    pub shared_strides: PerAxis<isize>,
    pub tile_bytes: usize,
    picoseconds: f32,
}

/// This is `None` if no tile is large enough to beat the row kernels.
pub fn fastest(
    operation: &Operation,
    sides: &Sides,
    company: Company,
    machine: &Machine,
) -> Option<Choice> {
    let (host_side, entries) = (sides.host_side(), Entries::of(operation, sides.is_source_whole));
    // A small launch gets small tiles, so that every multiprocessor has some.
    let most_bytes = match host_side {
        Some(_) if company.is_shared => usize::MAX,
        _ => company.bytes / machine.multiprocessors,
    };
    // Lists and the link make each tile slow to start, however few there are.
    let is_large = operation.bytes() >= LEAST_LARGE_BYTES && host_side.is_none();
    let fills_room = is_large || operation.has_lists() || host_side.is_some();
    let choice = |&halves: &usize| {
        let mut growth = Growth {
            most_bytes: most_bytes.max(4 * LEAST_TILE_BYTES),
            host_side,
            halves,
            fills_room,
        };
        loop {
            let tile = Tile::grow(operation, entries, growth);
            if !beats_rows(operation, &tile, most_bytes) {
                return None;
            }
            // This tile's tables may not fit beside it, and then a smaller one's do.
            growth.most_bytes = tile.bytes() / 2;
            if let Some(choice) = with_fastest_segments(tile, host_side) {
                return Some(choice);
            }
        }
    };
    let shapes: &[usize] = if is_large { &[2, 1, 4] } else { &[2] };
    shapes
        .iter()
        .filter_map(choice)
        .min_by(|one, other| one.picoseconds.total_cmp(&other.picoseconds))
}

fn beats_rows(operation: &Operation, tile: &Tile, most_bytes: usize) -> bool {
    let repeats = tile.axes.iter().any(Axis::repeats_source);
    // Where the row kernels keep the order of both sides, only a large tile of long runs beats them.
    let has_rows_in_order = operation.keeps_order()
        || tile.entries.are_apart[DST] && operation.row_len >= LEAST_RUN_BYTES;
    let [least_run_bytes, least_bytes] =
        match operation.has_lists() && has_rows_in_order && operation.effect == Effect::Copy {
            true => [LINE_BYTES, most_bytes.min(16 * LEAST_TILE_BYTES) / 3],
            false => [LEAST_RUN_BYTES, LEAST_TILE_BYTES],
        };
    (tile.source_run.bytes >= LEAST_RUN_BYTES || repeats)
        && tile.destination_run().bytes >= least_run_bytes
        && tile.bytes() >= least_bytes
}

fn with_fastest_segments(tile: Tile, host_side: Option<usize>) -> Option<Choice> {
    let (shared_strides, tile_bytes) = shared::lay_out(&tile);
    let mut best = None::<(f32, Segments)>;
    let mut consider = |segments: Segments| {
        let time = picoseconds(&tile, &segments, host_side);
        if best.as_ref().is_none_or(|best| time < best.0)
            && shared::has_room(&tile, tile_bytes, &segments)
        {
            best = Some((time, segments));
        }
    };
    let mut most_positions = MOST_POSITIONS;
    while let Some(segments) = Segments::cut(&tile, &shared_strides, most_positions) {
        let units = [SECTOR_BYTES, PICKS * tile.element_sizes[DST]];
        units
            .into_iter()
            .filter_map(|unit| segments.overlapping(&tile, unit))
            .for_each(&mut consider);
        most_positions = segments.positions.total.next_power_of_two() / 2;
        consider(segments);
        if most_positions < MOST_POSITIONS / 4 {
            break;
        }
    }
    best.map(|(picoseconds, segments)| Choice {
        tile,
        segments,
        shared_strides,
        tile_bytes,
        picoseconds,
    })
}

/// Estimates what the GPU adds to the time of moving the bytes. Only the figures' ratios matter. Those for
/// the device are rounded from a fit to 700 random views on an H200, and that for the host is a guess.
fn picoseconds(tile: &Tile, segments: &Segments, host_side: Option<usize>) -> f32 {
    let count_along = |axis: usize| segments.tiles_along(tile, axis) as f32;
    let (count, words) = (segments.starts.total, segments.words);
    let passes =
        THREADS.checked_div(words).map_or(0, |at_once| count.div_ceil(WORDS_AT_ONCE * at_once));
    let picked_words = if segments.are_neighbours(tile) { 0 } else { count * words };
    let table_passes = match segments.positions.len() {
        1 => 0,
        digits => digits * segments.positions.total.div_ceil(THREADS),
    };
    // Of tiles that overlap, only the first and the last have edges.
    let share_with_edges = segments.overlap.map_or(1.0, |overlap| 2.0 / count_along(overlap.axis));
    let for_run = if tile.source_run.bytes % LINE_BYTES == 0 { 2.3 } else { 4.7 };
    let for_segment = match segments.alignment.max(segments.word_alignment) {
        SECTOR_BYTES.. if segments.is_whole => 4.5,
        SECTOR_BYTES.. => 1.0,
        // It shares a sector with another segment, and if it is whole, with another block.
        _ if host_side == Some(DST) => 1000.0,
        _ if segments.is_whole => 14.0,
        _ => 5.0,
    };
    let for_tile = 2100.0
        + 480.0 * passes as f32
        + 0.4 * picked_words as f32
        + 150.0 * table_passes as f32
        + 3.5 * (count * segments.edges()) as f32 * share_with_edges
        + for_run * tile.runs() as f32
        + for_segment * count as f32;
    for_tile * (0..tile.axes.len()).map(count_along).product::<f32>()
}

#[test]
fn awkward_copies_get_tiles_that_load_little_twice() {
    use crate::facts::Memory::{Device, Pinned};

    let machine = Machine {
        multiprocessors: 132,
        shared_bytes: 228 << 10,
        link_bytes_per_ns: 50.0,
        immediate_pageable_bytes: 0,
        inline_pageable_bytes: 0,
        splits_odd_pitches: false,
        has_weak_graph_copies: false,
    };
    // These have repeats that could fill a tile, tables that do not fit beside one, and short odd segments.
    for (source, row_len, axes) in [
        (Device, 3, &[(63, [4845, 3]), (830, [0, 189]), (1615, [3, 156_870])][..]),
        (
            Device,
            2,
            &[(6, [2, 4]), (2936, [10_104, 52]), (421, [-12, 152_828]), (2, [5052, 64_493_416])],
        ),
        (Pinned, 2, &[(14, [2, 2]), (726, [48_496, 28]), (1732, [28, 20_328])]),
    ] {
        let mut copy = Operation::row([1 << 30, 1 << 40], row_len, Effect::Copy);
        copy.axes.extend(axes.iter().map(|&(len, strides)| Axis::new(len, strides)));
        copy.normalise();
        let (sides, company) = (Sides::of([source, Device]), Company::of([&copy].into_iter()));
        let tile = fastest(&copy, &sides, company, &machine).expect("it has a tile").tile;
        let tiles = super::Tiles::new(&copy, &sides, company, &machine).expect("it has a job");
        assert!(2 * tiles.count() * tile.bytes() < 3 * copy.bytes(), "{axes:?}");
    }
}
