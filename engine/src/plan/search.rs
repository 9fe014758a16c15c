//! Finds the ways in which an operation can be done, and keeps the fastest.

use smallvec::smallvec;

use super::{Detour, Facts, Plan, Search, Way, Worker, costs};
use crate::facts::{Memory, Sides};
use crate::shape::{DST, Descriptors, Effect, Operation, SRC, Split};

/// The driver knows best how to migrate managed memory, so it gets a flat copy of more than this.
const SMALL_FLAT_BYTES: usize = 1 << 20;

/// No detour can beat a step that takes this little, since starting it takes as long.
const QUICK_NS: f64 = 15_000.0;

/// The CPU does work of up to this length at once if the stream is idle, since a host function takes
/// as long just to start.
const IMMEDIATE_CPU_NS: f64 = 200_000.0;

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
    pub(super) fn fastest(&self, operation: &Operation) -> Option<Plan> {
        let Facts { sides, may_overlap, .. } = *self.facts;
        if let Some(worker) = obvious_worker(operation, sides, may_overlap, self.available.kernels)
        {
            return Some(Plan::direct(worker));
        }
        // On the device, either side's detour would end an overlap about as quickly.
        if may_overlap && sides.memory.into_iter().all(is_near) && self.available.kernels {
            let detour = self.detours(operation, sides, SRC, true).pop()?;
            return Some(Plan { detours: smallvec![detour], ..Plan::direct(Worker::Kernel) });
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

fn faster(first: Option<Way>, second: Option<Way>) -> Option<Way> {
    match (first, second) {
        (Some(first), Some(second)) => Some(if second.beats(&first, 1.0) { second } else { first }),
        (first, second) => first.or(second),
    }
}
