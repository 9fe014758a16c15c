//! Lists the staging steps that a side can take.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Available, Executor, PlanInputs, Search, StagingStep};
use crate::memory::{Memory, Sides};
use crate::shape::{DST, Descriptors, Effect, Halves, IndexList, Operation, SRC, Split};
use crate::tuning::*;

/// With no kernels, the driver gets an operation that takes it no more calls than this.
const FEW_CALLS: usize = 16;

impl Search<'_> {
    /// The staging steps that are open to one side, and that can be of use. If the sides `may_overlap`, the step must
    /// end that overlap.
    pub(super) fn staging_steps(
        &self,
        operation: &Operation,
        sides: Sides,
        side: usize,
        may_overlap: bool,
    ) -> SmallVec<[StagingStep; 3]> {
        let (Available { kernels, device_buffers, .. }, PlanInputs { is_capturing, .. }) =
            (self.available, *self.inputs);
        let (memory, other, mut steps) =
            (sides.memory[side], sides.memory[DST - side], SmallVec::new());
        let mut add = |executor, buffer| {
            let split = self.split_for(operation, sides, side, executor, buffer);
            // All of the source must be read before anything is written.
            steps.push(StagingStep { executor, split, buffer, is_whole: may_overlap });
        };
        // A graph must need nothing of the copier, and sides that overlap need a buffer for everything.
        let can_stage = self.available.staging_buffers && !is_capturing && !self.inputs.may_overlap;
        match memory {
            Memory::Pageable | Memory::Pinned if is_capturing => {
                add(Executor::CpuInStream, Memory::Heap)
            }
            Memory::Pageable => {
                add(Executor::Cpu, if can_stage { Memory::Staging } else { Memory::Heap })
            }
            Memory::Pinned if can_stage => add(Executor::CpuInStream, Memory::Staging),
            _ => {}
        }
        // Tiles cannot reorder entries that lie this close, so it may pay to pack the entries first.
        let has_close_entries =
            operation.lists[side].as_ref().is_some_and(|list| list.spacing < MIN_RUN_BYTES);
        let faces_driver_only = other.is_driver_only() && memory != Memory::Device;
        let can_use_device = device_buffers && memory != Memory::Pattern;
        if kernels
            && can_use_device
            && memory.is_for_kernels()
            && (may_overlap || faces_driver_only || memory.is_on_device() && has_close_entries)
        {
            add(Executor::ANY_KERNEL, Memory::Device);
        }
        // Pageable memory that one descriptor can move is left to staging buffers, which may do without a kernel.
        let is_for_staging = || {
            memory == Memory::Pageable
                && can_stage
                && operation.effect == Effect::Copy
                && Descriptors::of(operation).count() == 1
        };
        let suits_driver = if kernels {
            memory.is_host() && !is_for_staging() || memory.is_driver_only()
        } else {
            may_overlap
        };
        if can_use_device && suits_driver {
            add(Executor::Driver, Memory::Device);
        }
        // With no kernels the CPU takes their place, and only the driver can bring it the device's memory.
        let needs_cpu = || {
            operation.effect != Effect::Copy
                || operation.may_miss_sources()
                || Descriptors::of(operation).count() > FEW_CALLS
        };
        if !kernels && !memory.is_for_cpu() && (other == Memory::Heap || needs_cpu()) {
            add(Executor::Driver, Memory::Heap);
        }
        steps
    }

    fn split_for(
        &self,
        operation: &Operation,
        sides: Sides,
        side: usize,
        executor: Executor,
        buffer: Memory,
    ) -> Split {
        let (memory, sizes) = (sides.memory[side], operation.element_sizes());
        let narrows = operation.conversion().is_some() && sizes[side] > sizes[DST - side];
        let copies_gaps = executor == Executor::Driver && side == SRC && !memory.is_unpinned();
        // A kernel picks entries faster than the CPU, and needs no wait for their indices.
        let is_for_kernel = self.available.kernels
            && side == SRC
            && (buffer == Memory::Staging
                || buffer == Memory::Device && !sides.lookups[SRC].is_unpinned())
            && memory == Memory::Pageable
            && operation.may_miss_sources();
        // The CPU would have to wait for scales that lie on the device.
        let has_scales_for_cpu =
            operation.scales.is_none() || sides.lookups[crate::shape::SCALES].is_unpinned();
        let split = Split {
            side,
            // The data then crosses the bus in the narrower type.
            converts: executor.is_cpu()
                && narrows
                && !operation.may_miss_sources()
                && has_scales_for_cpu,
            copies_gaps,
            copies_all_entries: false,
            writes_zeros_last: side == SRC
                && (executor == Executor::Driver || operation.is_scaled()),
        };
        let may_copy_all = copies_gaps && sides.is_source_whole || is_for_kernel;
        let copies_all_entries =
            may_copy_all && pays_to_copy_all_entries(operation, split, executor);
        Split { copies_all_entries, ..split }
    }
}

/// Whether the source's entries lie so close together that copying all of them is as quick as picking the selected
/// entries, and whether a buffer can hold them.
fn pays_to_copy_all_entries(operation: &Operation, picking: Split, executor: Executor) -> bool {
    // The entries of merged copies may overlap so much that their size would overflow.
    let fits = |list: &Arc<IndexList>| list.axis_len.checked_mul(2 * operation.bytes()).is_some();
    if !operation.lists[SRC].as_ref().is_some_and(fits) {
        return false;
    }
    let (max_bytes, call_bytes) = match executor {
        Executor::Driver => (MAX_DEVICE_CHUNK_BYTES, MAX_GAP_BETWEEN_CALLS_BYTES),
        _ => (MIN_STAGING_BYTES, 0),
    };
    let work = |split: Split| {
        let Halves { outer, buffer_bytes, .. } = operation.split(split);
        let calls = Descriptors::of(&outer).count() as f64;
        (buffer_bytes as f64 + outer.rows() as f64 * MAX_COPIED_GAP_BYTES as f64)
            + calls * call_bytes as f64
    };
    let all = Split { copies_all_entries: true, ..picking };
    work(all) <= work(picking)
        && operation.part_with_all_entries().split(all).buffer_bytes <= max_bytes
}
