//! Chooses between the tile kernels and the row kernels.

use crate::kernels::{
    MAX_TILED_AXES_WITH_LISTS, Runs, WARP_THREADS, has_vectors, suits_columns, word_bytes,
};
use crate::machine::{LINE_BYTES, SECTOR_BYTES};
use crate::shape::{Axis, DST, Effect, Operation, SCALES, SRC};
use crate::tuning::*;

/// Whether tiles give the right bytes, and are faster than rows.
pub fn suits_tiles(operation: &Operation, reaches_host: bool, is_in_batch: bool) -> bool {
    let is_wide_copy = operation.effect == Effect::Copy
        && (operation.axes.is_empty() || operation.row_len >= 1024 && !operation.has_lists());
    !is_wide_copy
        && operation.bytes() >= min_tiled_bytes(operation, reaches_host, is_in_batch)
        && can_use_tiles(operation)
        && are_rows_slow(operation, reaches_host)
        && has_good_tiles(operation, reaches_host, is_in_batch)
}

fn can_use_tiles(operation: &Operation) -> bool {
    let has_few_axes = !operation.has_lists() || operation.axes.len() <= MAX_TILED_AXES_WITH_LISTS;
    has_few_axes
        && match operation.effect {
            Effect::Fill(_) => false,
            // A tile stores its edges in parts of 4 bytes, which could mix two elements that a scatter writes to one place.
            Effect::Copy => !(operation.may_repeat && operation.common_alignment() > 4),
            // A tile would scale the zeros of a missing entry. And in place, tiles that overlap would convert twice.
            Effect::Convert(_) => {
                !(operation.is_scaled() && operation.may_miss_sources()
                    || operation.keeps_every_address())
            }
        }
}

fn min_tiled_bytes(operation: &Operation, reaches_host: bool, is_in_batch: bool) -> usize {
    // The row kernels waste little if they go along only a few stretches of the source at a time.
    let has_few_stretches = |axis: &Axis| axis.len <= 4 || operation.pitch(axis, SRC) <= 16;
    match (reaches_host, is_in_batch) {
        (true, _) => MIN_TILED_HOST_BYTES,
        (false, true) => MIN_TILED_SHARED_BYTES,
        (false, false) if operation.axes.len() >= MIN_AXES_FOR_SLOW_ROWS => MIN_TILED_BYTES,
        (false, false)
            if operation.axes.first().is_none_or(has_few_stretches) || suits_columns(operation) =>
        {
            MIN_TILED_EASY_BYTES
        }
        (false, false) => MIN_TILED_BYTES,
    }
}

fn are_rows_slow(operation: &Operation, reaches_host: bool) -> bool {
    let (bytes, width) = (operation.bytes(), operation.width(SRC).min(operation.width(DST)));
    if !reaches_host && does_cache_serve_rows(operation) {
        return false;
    }
    // A list on the innermost axis has no order, but its entries share the sectors of the destination.
    let is_interleaving =
        operation.axes.len() > 1 && operation.axes[0].steps[SRC] != 0 && width < 16;
    let keeps_order = operation.keeps_order() && !is_interleaving;
    let only_flips = operation.axes.iter().map(|axis| operation.pitch(axis, SRC)).is_sorted()
        && !operation.has_lists();
    let word = match operation.effect {
        Effect::Convert(_) if has_vectors(operation) => 16,
        Effect::Convert(_) => return true,
        _ => operation.common_alignment(),
    };
    match (keeps_order, word) {
        // Words of 2 bytes or more may as well be read backwards.
        (false, 2..)
            if only_flips
                && !reaches_host
                && operation.span(SRC).len() == operation.rows() * operation.width(SRC) =>
        {
            false
        }
        // If both sides have the same order, the row kernels are slow only with words of 1 or 2 bytes, or with chunks.
        (true, ..=2) => bytes >= MIN_TILED_EASY_BYTES,
        (true, 4) => bytes >= MIN_TILED_EASY_BYTES && width >= 4 * LINE_BYTES,
        (true, _) => false,
        // The bus moves one line at a time, so there rows that fill a line are long enough.
        (false, 16..) if reaches_host => width < LINE_BYTES,
        (false, 16..)
            if bytes >= MIN_UNCACHED_BYTES && !operation.axes.iter().any(Axis::repeats_source) =>
        {
            width < 2 * LINE_BYTES
        }
        (false, 16..) => width < 2 * SECTOR_BYTES,
        (false, _) => true,
    }
}

/// Whether the row kernels would find a source or scales that repeat in their multiprocessor's cache. Each tile loads
/// them anew.
fn does_cache_serve_rows(operation: &Operation) -> bool {
    let Some((inner, outer)) = operation.axes.split_first() else { return false };
    // The threads of a warp then all read the same few bytes, whereas a tile would load them again for each run.
    let has_wide_repeat = inner.repeats_source()
        && operation.width(SRC).min(operation.width(DST)) < SECTOR_BYTES
        && inner.len * operation.pitch(inner, DST) > LINE_BYTES;
    // All tiles would wait for the same few lines of the L2 cache.
    let repeating = operation.axes.iter().filter(|axis| axis.repeats_source());
    let repeats: usize = repeating.map(|axis| axis.len).product();
    let has_small_source =
        repeats >= MIN_REPEATS_FOR_ROWS && operation.bytes() / repeats <= MAX_REPEATED_BYTES;
    // Each tile would load a scale for every one of its columns.
    let repeats_many_scales = inner.steps[SCALES] != 0
        && inner.len >= MIN_CHANNELS_FOR_ROWS
        && operation.pitch(inner, SRC) <= SECTOR_BYTES
        && !outer.is_empty();
    has_wide_repeat || has_small_source || repeats_many_scales
}

fn has_good_tiles(operation: &Operation, reaches_host: bool, is_in_batch: bool) -> bool {
    let runs = Runs::of(operation);
    // A tile has few entries of a scatter, so it cannot join their narrow rows into sectors any better than the cache does.
    if runs.has_gaps() && operation.lists[DST].is_some() {
        return false;
    }
    // Tiles store into gaps element by element, as rows do. So they gain only where rows would read the source badly.
    if runs.has_gaps() && do_rows_read_well(operation, reaches_host) {
        return false;
    }
    // Tiles gain by joining rows into runs, which they cannot do on a side whose rows lie apart. They still pay where they
    // realign narrow words of the source or follow its list. This rule is fitted only to lone copies on the device.
    let has_lone_rows = |side: usize| runs.bytes(side) == operation.width(side);
    let gains_nothing = has_lone_rows(DST) && operation.lists[SRC].is_none()
        || has_lone_rows(SRC) && operation.common_alignment() >= 16;
    if gains_nothing && operation.effect == Effect::Copy && !reaches_host && !is_in_batch {
        return false;
    }
    // The gaps in a gather's source runs hold its other entries, so each entry would load all of those again.
    if operation.lists[SRC].is_some() && runs.source_span() > MAX_GATHERED_SPAN * runs.bytes(SRC) {
        return false;
    }
    // Where the row kernels keep the order of both sides, only long runs beat them.
    let has_rows_in_order = operation.keeps_order() && (operation.has_lists() || runs.has_gaps());
    let min_dst_run = if operation.keeps_order() && operation.effect == Effect::Copy {
        LINE_BYTES
    } else {
        MIN_RUN_BYTES
    };
    runs.bytes(SRC) >= MIN_RUN_BYTES
        && runs.bytes(DST) >= min_dst_run
        && runs.max_tile_bytes() >= MIN_TILE_BYTES * if has_rows_in_order { 4 } else { 1 }
}

/// Whether the row kernels read the source about as fast as tiles do. Over the bus, the row kernels need wide words in the
/// source's own order. On the device they need few axes, and a warp that reads at most half as many sectors as it has threads.
fn do_rows_read_well(operation: &Operation, reaches_host: bool) -> bool {
    let pitch = |axis: &Axis| operation.pitch(axis, SRC);
    if reaches_host {
        let is_in_order = operation.axes.iter().map(pitch).filter(|pitch| *pitch > 0).is_sorted();
        return is_in_order
            && operation.common_alignment() >= 4
            && operation.effect == Effect::Copy;
    }
    let mut rows = 1;
    let mut within_warp = operation.axes.iter().take_while(|axis| {
        rows *= axis.len;
        rows / axis.len < WARP_THREADS / 2
    });
    let shares_sectors = operation.width(SRC) > word_bytes(operation, SRC).min(4)
        || within_warp.any(|axis| pitch(axis) <= SECTOR_BYTES);
    shares_sectors && operation.axes.len() < MIN_AXES_FOR_SLOW_ROWS
}
