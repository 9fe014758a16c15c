//! Chooses the family of a kernel's step, and how the step's lookups get to the kernel.

use super::{Delivery, Executor, Plan, Search};
use crate::kernels::{
    Family, MAX_INLINE_LIST_BYTES, MAX_TILED_AXES_WITH_LISTS, Runs, WARP_THREADS, has_vectors,
    is_plain, suits_columns, word_bytes,
};
use crate::machine::{LINE_BYTES, SECTOR_BYTES};
use crate::memory::Sides;
use crate::shape::{Axis, DST, Effect, Operation, SCALES, SRC};
use crate::tuning::*;

/// An upload takes about as long as this many launches. On a busy GPU, each launch that reaches the
/// host waits for free multiprocessors. A graph launches quickly, and is simpler without buffers.
pub fn launches_worth_an_upload(is_capturing: bool, reaches_host: bool) -> usize {
    match (is_capturing, reaches_host) {
        (true, _) => 8,
        (false, true) => 1,
        (false, false) => 2,
    }
}

impl Search<'_> {
    /// The plan in which one kernel does the whole operation, unless a lookup cannot get to the kernel.
    pub(super) fn kernel_plan(&self, operation: &Operation, sides: &Sides) -> Option<Plan> {
        let (reaches_host, is_in_batch) = (sides.host_side().is_some(), self.inputs.is_in_batch());
        let mut plan = Plan::direct(Executor::Kernel(match () {
            () if suits_tiles(operation, reaches_host, is_in_batch) => Family::Tiles,
            () if !reaches_host && !is_in_batch && is_plain(operation) => Family::PlainRows,
            () => Family::Rows,
        }));
        if operation.has_lookups() {
            self.deliver_lookups(&mut plan, operation, sides)?;
        }
        Some(plan)
    }

    /// Short lists from the host travel in the parameter. All other lookups are read from the device's memory.
    fn deliver_lookups(&self, plan: &mut Plan, operation: &Operation, sides: &Sides) -> Option<()> {
        let (inputs, can_upload) = (self.inputs, self.available.device_buffers);
        let is_small = operation.bytes()
            <= MAX_BYTES_FOR_PINNED_LOOKUP * if inputs.is_in_batch() { 16 } else { 1 };
        // A graph's copy is slow or unsafe for another context's pinned memory.
        let reads_pinned =
            is_small || !can_upload || inputs.is_capturing && sides.has_other_context;
        let is_brought = |lookup: &usize| {
            let memory = sides.lookups[*lookup];
            !(memory.is_on_device() || memory.is_pinned() && reads_pinned)
        };
        let brought = || operation.lookups().filter(is_brought);
        let lists =
            || brought().filter(|lookup| *lookup != SCALES).flat_map(|side| &operation.lists[side]);
        let entry_bytes: usize = lists().map(|list| list.bytes_in_parameter()).sum();

        let host_side = sides.host_side();
        let are_columns = operation.bytes() > MAX_COLUMNS_BYTES
            && operation.axes.last().is_some_and(|axis| !axis.is_indexed());
        let max_jobs = match host_side {
            None if are_columns => 1,
            None if lists().count() > 1 && !inputs.is_capturing => MAX_JOBS_OF_TWO_LISTS,
            _ => launches_worth_an_upload(inputs.is_capturing, host_side.is_some()),
        };
        let is_short =
            operation.entry_count().saturating_mul(entry_bytes) <= max_jobs * MAX_INLINE_LIST_BYTES;
        for lookup in brought() {
            let (can_inline, is_readable) = (
                lookup != SCALES && operation.has_packed_indices(),
                sides.lookups[lookup].is_unpinned(),
            );
            (plan.deliveries[lookup], plan.fetches[lookup]) = match () {
                () if can_inline && (is_short && is_readable || !can_upload) => {
                    (Delivery::InParameter, !is_readable)
                }
                () if can_upload => (Delivery::Upload, false),
                () => return None,
            };
        }
        let pays_to_sort = |side: &usize| {
            plan.deliveries[*side] == Delivery::Upload
                && operation.width(*side) >= MIN_SORTED_BYTES
                && operation.can_sort_entries(*side)
        };
        plan.sorted_side = host_side.filter(pays_to_sort);
        if plan.sorted_side.is_some() {
            plan.deliveries[..SCALES].fill(Delivery::Upload);
        }
        Some(())
    }
}

/// Whether tiles give the right bytes, and are faster than rows.
fn suits_tiles(operation: &Operation, reaches_host: bool, is_in_batch: bool) -> bool {
    let is_wide_copy = operation.effect == Effect::Copy
        && (operation.axes.is_empty() || operation.row_len >= 1024 && !operation.has_lists());
    !is_wide_copy
        && operation.bytes() >= min_tiled_bytes(operation, reaches_host, is_in_batch)
        && can_use_tiles(operation)
        && are_rows_slow(operation, reaches_host)
        && has_good_tiles(operation, reaches_host)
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
    // The threads of a warp then all read the same few bytes, whereas a tile would load them again for each run.
    let is_wide_repeat =
        |axis: &Axis| axis.repeats_source() && axis.len * operation.pitch(axis, DST) > LINE_BYTES;
    if !reaches_host && width < SECTOR_BYTES && operation.axes.first().is_some_and(is_wide_repeat) {
        return false;
    }
    // Tiles load past their multiprocessor's cache, so all of them would wait for the same few lines of the L2 cache.
    let repeats = operation.axes.iter().filter(|axis| axis.repeats_source()).map(|axis| axis.len);
    let repeats: usize = repeats.product();
    if !reaches_host && repeats >= MIN_REPEATS_FOR_ROWS && bytes / repeats <= MAX_REPEATED_BYTES {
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

fn has_good_tiles(operation: &Operation, reaches_host: bool) -> bool {
    let runs = Runs::of(operation);
    // A tile has few entries of a scatter, so it cannot join their narrow rows into sectors any better than the cache does.
    if runs.has_gaps() && operation.lists[DST].is_some() {
        return false;
    }
    // Tiles store into gaps element by element, as rows do. So they gain only where rows would read the source badly.
    if runs.has_gaps() && do_rows_read_well(operation, reaches_host) {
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

/// The bus needs wide words in the source's own order. The device's cache is slow only if each thread of a warp takes a
/// few bytes from a sector of its own.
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
    operation.width(SRC) > word_bytes(operation, SRC).min(4)
        || within_warp.any(|axis| pitch(axis) <= SECTOR_BYTES)
}
