//! Finds the candidates for an operation, and keeps the fastest.

use super::executors::fetches;
use super::{Candidate, Executor, Plan, PlanInputs, Search, StagingStep, costs};
use crate::memory::{Memory, Sides};
use crate::shape::{DST, Descriptors, Effect, Operation, SRC, Split};

/// What is left of an operation, at one level of the search.
#[derive(Clone, Copy)]
struct Remainder<'a> {
    operation: &'a Operation,
    sides: Sides,
    /// Only this side and later ones may get staging steps.
    first_side: usize,
    may_overlap: bool,
    /// If one call of the driver takes no longer than this, nothing else is tried.
    good_enough_ns: f64,
}

impl Candidate {
    /// A wait for a lookup holds up the caller, so it counts for more than any time.
    fn beats(&self, other: &Self, margin: f64) -> bool {
        (self.plan.waits_for_lookups(), self.ns * margin)
            < (other.plan.waits_for_lookups(), other.ns)
    }

    fn is_within(&self, ns: f64) -> bool {
        !self.plan.waits_for_lookups() && self.ns <= ns
    }
}

impl Search<'_> {
    pub(super) fn fastest(&self, operation: &Operation) -> Option<Plan> {
        let PlanInputs { sides, may_overlap, .. } = *self.inputs;
        if operation.has_arrays() {
            return self.with_arrays(operation);
        }
        let is_on_device =
            sides.memory.into_iter().all(Memory::is_on_device) && self.available.kernels;
        // With no list and no overlap, no staging step can help on the device.
        if is_on_device && !may_overlap && !operation.has_lookups() {
            let is_large_and_flat = operation.axes.is_empty()
                && operation.effect == Effect::Copy
                && operation.row_len > costs::SMALL_FLAT_BYTES;
            return match is_large_and_flat && sides.memory.contains(&Memory::Managed) {
                true => Some(Plan::direct(Executor::Driver)),
                false => self.kernel_plan(operation, &sides),
            };
        }
        let whole =
            Remainder { operation, sides, first_side: SRC, may_overlap, good_enough_ns: 0.0 };
        if !sides.memory.into_iter().all(Memory::is_for_cpu) {
            return self.fastest_for(whole).map(|candidate| candidate.plan);
        }
        // Only a kernel can follow lookups on the device without a wait. A call with a pageable destination waits anyway,
        // so there the faster plan wins.
        let needs_kernel = self.available.kernels
            && fetches(Executor::CpuInStream, operation, sides).contains(&true);
        let beats_cpu = |candidate: &Candidate| {
            candidate.is_within(match sides.memory[DST] {
                Memory::Pageable => costs::cpu_ns(operation, self.inputs) + costs::FETCH_NS,
                _ => f64::INFINITY,
            })
        };
        let by_kernel = needs_kernel.then(|| self.fastest_for(whole)).flatten().filter(beats_cpu);
        by_kernel.map(|candidate| candidate.plan).or_else(|| self.on_cpu(operation))
    }

    /// If no descriptor can do the operation, an array's box goes through a buffer on the device.
    fn with_arrays(&self, operation: &Operation) -> Option<Plan> {
        let PlanInputs { sides, may_overlap, .. } = *self.inputs;
        let can_be_direct = !may_overlap && operation.is_array_copy();
        if let Some(direct) =
            can_be_direct.then(|| self.step(Executor::Driver, operation, sides)).flatten()
        {
            return Some(direct.plan);
        }
        let side = operation
            .arrays
            .iter()
            .position(Option::is_some)
            .filter(|_| self.available.device_buffers)?;
        let step = StagingStep {
            executor: Executor::Driver,
            split: Split { side, ..Split::PLAIN },
            buffer: Memory::Device,
            is_whole: true,
        };
        let inputs = PlanInputs {
            sides: sides.with(side, Memory::Device, 0),
            may_overlap: false,
            ..*self.inputs
        };
        let rest =
            Search { inputs: &inputs, ..*self }.fastest(&operation.split(step.split).rest)?;
        Some(rest.staged_by(step, &Plan::direct(Executor::Driver)))
    }

    fn on_cpu(&self, operation: &Operation) -> Option<Plan> {
        let PlanInputs { sides, may_overlap, is_capturing, share_of_call, .. } = *self.inputs;
        let is_quick = || {
            self.available.idle_stream
                && share_of_call
                    * costs::IMMEDIATE_CPU_NS
                    * costs::cpu_threads(operation, self.inputs) as f64
                    > crate::cpu::time_ns(operation)
        };
        let must_finish = sides.memory.contains(&Memory::Pageable);
        let needs_idle_stream = !is_capturing && !must_finish && is_quick();
        let executor = if needs_idle_stream || must_finish && !is_capturing {
            Executor::Cpu
        } else {
            Executor::CpuInStream
        };
        let mut plan = Plan { needs_idle_stream, ..self.step(executor, operation, sides)?.plan };
        let split = Split { writes_zeros_last: true, ..Split::PLAIN };
        plan.staging.extend(may_overlap.then_some(StagingStep {
            executor,
            split,
            buffer: Memory::Heap,
            is_whole: true,
        }));
        Some(plan)
    }

    fn fastest_for(&self, remainder: Remainder<'_>) -> Option<Candidate> {
        let Remainder { operation, sides, may_overlap, .. } = remainder;
        // The driver cannot write the zeros of a missing entry.
        let step = |executor: Executor| {
            let is_open = !may_overlap && (executor.is_kernel() || !operation.may_miss_sources());
            is_open.then(|| self.step(executor, operation, sides)).flatten()
        };
        // Planning is much of a small copy's time, so nothing is tried that costs more just to start.
        let mut other = step(Executor::ANY_KERNEL);
        if other.as_ref().is_some_and(|candidate| candidate.is_within(costs::DRIVER_CALL_NS / 2.0))
        {
            return other;
        }
        let by_driver = faster(step(Executor::Driver), step(Executor::DriverBatch));
        let quick_ns = costs::QUICK_NS * self.inputs.share_of_call;
        let is_enough = |candidate: &Candidate| {
            candidate.is_within(quick_ns + costs::min_crossing_ns(operation, sides, self.inputs))
                || candidate.is_within(remainder.good_enough_ns)
                    && Descriptors::of(operation).count() == 1
        };
        if sides.host_side().is_some() && by_driver.as_ref().is_some_and(is_enough) {
            return by_driver;
        }

        if !self.available.kernels
            && !may_overlap
            && sides.memory.into_iter().all(Memory::is_for_cpu)
        {
            other = self.step(
                if self.inputs.is_capturing { Executor::CpuInStream } else { Executor::Cpu },
                operation,
                sides,
            );
        }
        for staging in (remainder.first_side..=DST)
            .flat_map(|side| self.staging_steps(operation, sides, side, may_overlap))
        {
            if !other
                .as_ref()
                .is_some_and(|candidate| candidate.is_within(quick_ns + costs::min_ns(&staging)))
            {
                other = faster(other, self.through(staging, remainder));
            }
        }
        // The estimates are rough, and the driver needs neither free multiprocessors nor threads.
        match (by_driver, other) {
            (Some(by_driver), Some(other))
                if other.beats(
                    &by_driver,
                    costs::margin(&other.plan, operation, sides, self.inputs),
                ) =>
            {
                Some(other)
            }
            (by_driver, other) => by_driver.or(other),
        }
    }

    /// The fastest candidate that starts with this staging step.
    fn through(&self, staging: StagingStep, remainder: Remainder<'_>) -> Option<Candidate> {
        let (Remainder { operation, sides, .. }, StagingStep { executor, split, buffer, .. }) =
            (remainder, staging);
        let (side, halves) = (split.side, operation.split(split));
        let outer = self.step(executor, &halves.outer, sides.with(DST - side, buffer, 0))?;
        let rest = self.fastest_for(Remainder {
            operation: &halves.rest,
            sides: sides.with(side, buffer, 0),
            // A side that is on the device needs no further staging.
            first_side: if buffer == Memory::Device || !self.available.kernels {
                side + 1
            } else {
                side
            },
            may_overlap: false,
            good_enough_ns: match executor {
                Executor::Cpu => costs::tolerated_while_staging_ns(operation, side),
                _ => remainder.good_enough_ns,
            },
        })?;
        if buffer == Memory::Staging && rest.plan.uses(Memory::Staging) {
            return None;
        }
        let ns = costs::staged_ns(&staging, outer.ns, rest.ns, halves.buffer_bytes, self.inputs);
        Some(Candidate { plan: rest.plan.staged_by(staging, &outer.plan), ns })
    }
}

fn faster(first: Option<Candidate>, second: Option<Candidate>) -> Option<Candidate> {
    match (first, second) {
        (Some(first), Some(second)) => Some(if second.beats(&first, 1.0) { second } else { first }),
        (first, second) => first.or(second),
    }
}
