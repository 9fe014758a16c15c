//! Lists the detours that a side can take.

use smallvec::SmallVec;

use super::{Available, Detour, Facts, Search, Worker};
use crate::facts::{Memory, Sides};
use crate::kernels::LEAST_RUN_BYTES;
use crate::shape::{
    DST, Descriptors, Effect, LEAST_SLOT_BYTES, MOST_BUFFER_BYTES, Operation, SRC, Split,
};

/// With no kernels, the driver gets an operation that takes it no more calls than this.
const FEW_CALLS: usize = 16;

impl Search<'_> {
    /// The detours that are open to one side, and that can be of use.
    pub(super) fn detours(
        &self,
        operation: &Operation,
        sides: Sides,
        side: usize,
        needs_detour: bool,
    ) -> SmallVec<[Detour; 3]> {
        let (
            Available { kernels, slots, device_buffers, .. },
            Facts { is_capturing, may_overlap, .. },
        ) = (self.available, *self.facts);
        let (memory, sizes, mut detours) =
            (sides.memory[side], operation.element_sizes(), SmallVec::new());
        let mut add = |worker, buffer| {
            let is_cpu = matches!(worker, Worker::Cpu | Worker::CpuInStream);
            let is_scaled = matches!(&operation.effect, Effect::Convert(conversion) if conversion.scaling.is_some());
            let narrows =
                matches!(operation.effect, Effect::Convert(_)) && sizes[side] > sizes[DST - side];
            let copies_gaps = worker == Worker::Driver && side == SRC && !memory.is_unpinned();
            // A kernel picks entries faster than the CPU, and needs no wait for their indices.
            let is_for_kernel = kernels
                && side == SRC
                && buffer == Memory::Slot
                && memory == Memory::Pageable
                && operation.may_miss_sources();
            let most_bytes = if copies_gaps { MOST_BUFFER_BYTES } else { LEAST_SLOT_BYTES };
            let split = Split {
                side,
                // The data then crosses the link in the narrower type.
                converts: is_cpu && narrows && !operation.may_miss_sources(),
                copies_gaps,
                copies_all_entries: (copies_gaps && sides.is_source_whole || is_for_kernel)
                    && operation.can_copy_all_entries(copies_gaps, most_bytes),
                writes_zeros_last: side == SRC && (worker == Worker::Driver || is_scaled),
            };
            detours.push(Detour { worker, split, buffer });
        };
        // A graph must need nothing of the copier, and sides that overlap need a buffer for everything.
        let has_slots = slots && !is_capturing && !may_overlap;
        let is_on_device = matches!(memory, Memory::Device | Memory::Managed);
        match memory {
            Memory::Pageable if is_capturing => add(Worker::CpuInStream, Memory::Heap),
            Memory::Pageable => {
                add(Worker::Cpu, if has_slots { Memory::Slot } else { Memory::Heap })
            }
            Memory::Pinned if is_capturing => add(Worker::CpuInStream, Memory::Heap),
            Memory::Pinned if has_slots => add(Worker::CpuInStream, Memory::Slot),
            _ => {}
        }
        // Tiles seldom can reorder entries that lie this close, so it may pay to pack those first.
        let has_close_entries =
            operation.lists[side].as_ref().is_some_and(|list| list.spacing < LEAST_RUN_BYTES);
        let faces_far = sides.memory[DST - side].is_far() && memory != Memory::Device;
        if kernels
            && device_buffers
            && memory.is_for_kernels()
            && memory != Memory::Pattern
            && (needs_detour || faces_far || is_on_device && has_close_entries)
        {
            add(Worker::Kernel, Memory::Device);
        }
        // Pageable memory that one descriptor can move is left to staging, which may do without a kernel.
        let is_for_staging = || {
            memory == Memory::Pageable
                && has_slots
                && operation.effect == Effect::Copy
                && Descriptors::of(operation).count() == 1
        };
        let suits_driver = if kernels {
            memory.is_host() && !is_for_staging() || memory.is_far()
        } else {
            needs_detour
        };
        if device_buffers && suits_driver && memory != Memory::Pattern {
            add(Worker::Driver, Memory::Device);
        }
        // With no kernels the CPU takes their place, and the device is far from it.
        let needs_cpu = || {
            operation.effect != Effect::Copy
                || operation.may_miss_sources()
                || Descriptors::of(operation).count() > FEW_CALLS
        };
        if !kernels
            && !memory.is_for_cpu()
            && (sides.memory[DST - side] == Memory::Heap || needs_cpu())
        {
            add(Worker::Driver, Memory::Heap);
        }
        detours
    }
}
