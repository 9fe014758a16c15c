//! Chooses the family of a kernel's step, and how the step's lookups get to the kernel.

use super::tiles_or_rows::suits_tiles;
use super::{Delivery, Executor, Plan, Search};
use crate::kernels::{Family, MAX_INLINE_LIST_BYTES, is_plain};
use crate::memory::Sides;
use crate::shape::{Operation, SCALES};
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
