//! Finds the ways in which an operation can be done, and keeps the fastest.

use smallvec::{SmallVec, smallvec};

use super::{Available, Detour, Facts, Plan, Worker, costs};
use crate::facts::{Memory, Sides};
use crate::kernels::LEAST_RUN_BYTES;
use crate::shape::{
    DST, Descriptors, Effect, LEAST_SLOT_BYTES, MOST_BUFFER_BYTES, Operation, SRC, Split,
};

/// The driver knows best how to migrate managed memory, so it gets a flat copy of more than this.
const SMALL_FLAT_BYTES: usize = 1 << 20;

/// No detour can beat a step that takes this little, since starting it takes as long.
const QUICK_NS: f64 = 15_000.0;

/// An upload of up to this size does not wait for earlier work on its stream.
const MOST_UNWAITING_BYTES: usize = 4 << 20;

/// From this size, waiting for an upload on an idle stream is faster than staging it.
const WORTH_A_WAIT_BYTES: usize = 128 << 10;

/// The CPU does work of up to this length at once if the stream is idle, since a host function takes
/// as long just to start.
const IMMEDIATE_CPU_NS: f64 = 200_000.0;

/// With no kernels, the driver gets an operation that takes it no more calls than this.
const FEW_CALLS: usize = 16;

pub struct Search<'a> {
    pub facts: &'a Facts<'a>,
    pub available: Available,
}

/// A plan for what is left of an operation, and its time.
struct Way {
    plan: Plan,
    ns: f64,
}

impl Way {
    /// A wait for indices holds up the caller, so it counts for more than any time.
    fn beats(&self, other: &Self, margin: f64) -> bool {
        (self.plan.fetches_lists, self.ns * margin) < (other.plan.fetches_lists, other.ns)
    }

    fn is_within(&self, ns: f64) -> bool {
        !self.plan.fetches_lists && self.ns <= ns
    }
}

impl Search<'_> {
    #[inline]
    pub fn fastest(&self, operation: &Operation) -> Option<Plan> {
        let Facts { sides, may_overlap, .. } = *self.facts;
        if let Some(worker) = obvious_worker(operation, sides, may_overlap, self.available.kernels)
        {
            return Some(direct(worker));
        }
        // On the device, either side's detour would end an overlap about as quickly.
        if may_overlap && sides.memory.into_iter().all(is_near) && self.available.kernels {
            let detour = self.detours(operation, sides, SRC, true).pop()?;
            return Some(Plan { detours: smallvec![detour], ..direct(Worker::Kernel) });
        }
        if sides.memory.into_iter().all(Memory::is_for_cpu) {
            // Only a kernel can follow indices on the device in stream order.
            if sides.memory.into_iter().any(Memory::is_unpinned)
                || !self.available.kernels
                || !self.fetches(Worker::CpuInStream, operation, sides)
            {
                return self.on_cpu(operation);
            }
        }
        let way = self.fastest_way(operation, sides, SRC, may_overlap, 0.0)?;
        Some(way.plan)
    }

    fn on_cpu(&self, operation: &Operation) -> Option<Plan> {
        let Facts { sides, may_overlap, is_capturing, share_of_call, .. } = *self.facts;
        let is_quick = || {
            self.available.idle_stream
                && share_of_call * IMMEDIATE_CPU_NS > crate::cpu::time_ns(operation)
        };
        let must_finish = sides.memory.contains(&Memory::Pageable);
        let needs_idle_stream = !is_capturing && !must_finish && is_quick();
        let worker = if needs_idle_stream || must_finish && !is_capturing {
            Worker::Cpu
        } else {
            Worker::CpuInStream
        };
        let fetches_lists = self.fetches(worker, operation, sides);
        let through_heap = Detour {
            worker,
            split: Split { writes_zeros_last: true, ..Split::PLAIN },
            buffer: Memory::Heap,
        };
        let detours = may_overlap.then_some(through_heap).into_iter().collect();
        (!(fetches_lists && is_capturing)).then_some(Plan {
            detours,
            main: worker,
            needs_idle_stream,
            fetches_lists,
        })
    }

    /// The fastest way whose detours start at `first_side`. If one call of the driver can do it
    /// within `good_enough_ns`, nothing else is tried.
    fn fastest_way(
        &self,
        operation: &Operation,
        sides: Sides,
        first_side: usize,
        needs_detour: bool,
        good_enough_ns: f64,
    ) -> Option<Way> {
        let step = |worker| {
            self.step(worker, operation, sides).filter(|_| {
                !needs_detour && (worker == Worker::Kernel || !operation.may_miss_sources())
            })
        };
        // Planning is much of a small copy's time, so no way is tried that costs more just to start.
        let mut other = step(Worker::Kernel);
        if other.as_ref().is_some_and(|way| way.is_within(costs::DRIVER_CALL_NS / 2.0)) {
            return other;
        }
        let by_driver = faster(step(Worker::Driver), step(Worker::DriverBatch));
        let quick_ns = QUICK_NS * self.facts.share_of_call;
        let unbeaten_ns = quick_ns + costs::least_crossing_ns(operation, sides, self.facts);
        let is_enough = |way: &Way| {
            way.is_within(unbeaten_ns)
                || way.is_within(good_enough_ns) && Descriptors::of(operation).count() == 1
        };
        if sides.host_side().is_some() && by_driver.as_ref().is_some_and(is_enough) {
            return by_driver;
        }

        if !self.available.kernels
            && !needs_detour
            && sides.memory.into_iter().all(Memory::is_for_cpu)
        {
            other = self.step(
                if self.facts.is_capturing { Worker::CpuInStream } else { Worker::Cpu },
                operation,
                sides,
            );
        }
        for detour in
            (first_side..=DST).flat_map(|side| self.detours(operation, sides, side, needs_detour))
        {
            if !other.as_ref().is_some_and(|way| way.is_within(quick_ns + costs::least_ns(&detour)))
            {
                other = faster(other, self.way_through(detour, operation, sides, good_enough_ns));
            }
        }
        // The estimates are rough, and the driver needs neither free multiprocessors nor threads.
        match (by_driver, other) {
            (Some(by_driver), Some(other))
                if other.beats(
                    &by_driver,
                    costs::margin(&other.plan, operation, sides, self.facts),
                ) =>
            {
                Some(other)
            }
            (by_driver, other) => by_driver.or(other),
        }
    }

    fn way_through(
        &self,
        detour: Detour,
        operation: &Operation,
        sides: Sides,
        good_enough_ns: f64,
    ) -> Option<Way> {
        let (side, halves) = (detour.split.side, operation.split(detour.split));
        let outer =
            self.step(detour.worker, &halves.outer, sides.with(DST - side, detour.buffer, 0))?;
        let good_enough_ns = match detour.worker {
            Worker::Cpu => costs::tolerated_while_staging_ns(operation, side),
            _ => good_enough_ns,
        };
        // A side that is on the device has no further detour.
        let next_side = if detour.buffer == Memory::Device || !self.available.kernels {
            side + 1
        } else {
            side
        };
        let Way { mut plan, ns } = self.fastest_way(
            &halves.rest,
            sides.with(side, detour.buffer, 0),
            next_side,
            false,
            good_enough_ns,
        )?;
        if detour.buffer == Memory::Slot && plan.uses(Memory::Slot) {
            return None;
        }
        plan.detours.insert(0, detour);
        plan.needs_idle_stream |= outer.plan.needs_idle_stream;
        plan.fetches_lists |= outer.plan.fetches_lists;
        Some(Way {
            plan,
            ns: costs::detour_ns(&detour, [outer.ns, ns], halves.buffer_bytes, self.facts),
        })
    }

    /// The detours that are open to one side, and that can be of use.
    fn detours(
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

    /// One worker's way to do the whole operation, if it can.
    fn step(&self, worker: Worker, operation: &Operation, sides: Sides) -> Option<Way> {
        let (facts, mut plan) = (self.facts, direct(worker));
        let ns = match worker {
            Worker::Kernel
                if self.available.kernels
                    && sides.memory.into_iter().all(Memory::is_for_kernels) =>
            {
                costs::kernel_ns(operation, sides, facts)
            }
            Worker::Driver if facts.is_capturing && !self.suits_graph(sides) => return None,
            Worker::Driver if operation.effect == Effect::Copy => {
                let descriptors = Descriptors::of(operation);
                let is_immediate = descriptors.extent.iter().product::<usize>()
                    < facts.machine.immediate_pageable_bytes;
                // The call would have to wait for such an upload, and so for all earlier work too.
                let waits =
                    sides.memory[SRC] == Memory::Pageable && !facts.is_capturing && !is_immediate;
                plan.needs_idle_stream = waits && operation.bytes() <= MOST_UNWAITING_BYTES;
                if plan.needs_idle_stream
                    && !(self.available.idle_stream && operation.bytes() >= WORTH_A_WAIT_BYTES)
                {
                    return None;
                }
                costs::driver_ns(operation, &descriptors, sides, facts)
            }
            Worker::DriverBatch if self.can_batch(operation, sides) => {
                costs::batch_call_ns(operation, sides, facts)?
            }
            Worker::Cpu | Worker::CpuInStream => costs::cpu_ns(operation, facts),
            _ => return None,
        };
        plan.fetches_lists = self.fetches(worker, operation, sides);
        (!(plan.fetches_lists && facts.is_capturing)).then_some(Way { plan, ns })
    }

    /// A graph's copy may read pageable memory before the earlier nodes have written it. Where its copies are
    /// weak, pinned memory is left to kernels too, since it may be another GPU's. And a graph switches to another
    /// context to copy its pinned memory, which takes 0.3 ms.
    fn suits_graph(&self, sides: Sides) -> bool {
        let (has_far, has_pinned) = (
            sides.memory.into_iter().any(Memory::is_far),
            sides.memory.into_iter().any(Memory::is_pinned),
        );
        let may_crash = self.facts.machine.has_weak_graph_copies
            && (has_pinned || has_far && !sides.memory.contains(&Memory::Device));
        let is_slow = has_pinned && !has_far && sides.has_other_context;
        sides.memory[SRC] != Memory::Heap && !(self.available.kernels && (may_crash || is_slow))
    }

    /// Under WSL2 the GPU sees registered memory at other addresses than the CPU does, and the batch call
    /// is reported to fault on the CPU's.
    fn can_batch(&self, operation: &Operation, sides: Sides) -> bool {
        let are_pages = matches!(operation.axes[..], [axis] if axis.is_entries)
            && operation.effect == Effect::Copy;
        let suits_memory =
            sides.to_device == [0; 2] && !sides.memory.into_iter().any(Memory::is_unpinned);
        self.available.batch_call && !self.facts.is_capturing && are_pages && suits_memory
    }

    /// Whether the worker can read the operation's lists only after a wait for the stream.
    fn fetches(&self, worker: Worker, operation: &Operation, sides: Sides) -> bool {
        let can_read = |memory: Memory| match worker {
            Worker::Kernel => true,
            Worker::CpuInStream => memory.is_for_cpu(),
            Worker::Cpu | Worker::Driver | Worker::DriverBatch => memory.is_unpinned(),
        };
        [SRC, DST]
            .into_iter()
            .any(|side| operation.lists[side].is_some() && !can_read(sides.lists[side]))
    }
}

/// Who does a plain operation on the device. Those are the commonest, and need no search and no buffer.
#[inline]
pub fn obvious_worker(
    operation: &Operation,
    sides: Sides,
    may_overlap: bool,
    has_kernels: bool,
) -> Option<Worker> {
    let takes_driver = || {
        sides.memory.contains(&Memory::Managed)
            && operation.axes.is_empty()
            && operation.effect == Effect::Copy
            && operation.row_len > SMALL_FLAT_BYTES
    };
    (sides.memory.into_iter().all(is_near) && has_kernels && !may_overlap && !operation.has_lists())
        .then(|| if takes_driver() { Worker::Driver } else { Worker::Kernel })
}

#[inline]
fn is_near(memory: Memory) -> bool {
    matches!(memory, Memory::Device | Memory::Managed | Memory::Pattern)
}

#[inline]
fn direct(main: Worker) -> Plan {
    Plan { detours: SmallVec::new(), main, needs_idle_stream: false, fetches_lists: false }
}

fn faster(first: Option<Way>, second: Option<Way>) -> Option<Way> {
    match (first, second) {
        (Some(first), Some(second)) => Some(if second.beats(&first, 1.0) { second } else { first }),
        (first, second) => first.or(second),
    }
}
