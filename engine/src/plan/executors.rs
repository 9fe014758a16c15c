//! Says whether an executor can do a step, and what that needs.

use super::{Candidate, Executor, Plan, Search, costs};
use crate::memory::{Memory, Sides};
use crate::shape::{Descriptors, Effect, LOOKUPS, Operation, SRC};

/// An upload of up to this size does not wait for earlier work on its stream.
const MAX_UNWAITING_BYTES: usize = 4 << 20;

/// HIP 7.2 walks a graph by recursion, and overflows a thread's stack on a chain of 8,000 nodes.
const MAX_WEAK_GRAPH_COPIES: f64 = 2048.0;

impl Search<'_> {
    /// The candidate in which one executor does the whole operation, if that executor can.
    pub(super) fn step(
        &self,
        executor: Executor,
        operation: &Operation,
        sides: Sides,
    ) -> Option<Candidate> {
        let inputs = self.inputs;
        let mut plan =
            Plan { fetches: fetches(executor, operation, sides), ..Plan::direct(executor) };
        let ns = match executor {
            Executor::Kernel(_)
                if self.available.kernels
                    && sides.memory.into_iter().all(Memory::is_for_kernels) =>
            {
                plan = self.kernel_plan(operation, &sides)?;
                costs::kernel_ns(operation, plan.main, sides, inputs)
            }
            Executor::Driver if inputs.is_capturing && !self.suits_graph(sides) => return None,
            Executor::Driver if operation.effect == Effect::Copy => {
                let descriptors = Descriptors::of(operation);
                let copies_in_call = descriptors.count() as f64 / inputs.share_of_call;
                if inputs.is_capturing
                    && inputs.machine.has_weak_graph_copies
                    && copies_in_call > MAX_WEAK_GRAPH_COPIES
                {
                    return None;
                }
                let is_immediate = descriptors.extent.iter().product::<usize>()
                    < inputs.machine.immediate_pageable_bytes;
                // The call would have to wait for the stream's earlier work, which staging avoids.
                let waits = sides.memory[SRC] == Memory::Pageable
                    && !inputs.is_capturing
                    && !(is_immediate && inputs.machine.sends_inline(descriptors.extent));
                plan.needs_idle_stream = waits
                    && self.available.staging_buffers
                    && operation.bytes() <= MAX_UNWAITING_BYTES;
                let beats_staging = is_immediate
                    || operation.has_arrays()
                    || operation.bytes() >= costs::WORTH_A_WAIT_BYTES;
                if plan.needs_idle_stream && !(self.available.idle_stream && beats_staging) {
                    return None;
                }
                costs::driver_ns(operation, &descriptors, sides, inputs)
            }
            Executor::DriverBatch if self.can_batch(operation, sides) => {
                costs::batch_call_ns(operation, sides, inputs)?
            }
            Executor::Cpu | Executor::CpuInStream => costs::cpu_ns(operation, inputs),
            _ => return None,
        };
        (!(plan.waits_for_lookups() && inputs.is_capturing)).then_some(Candidate { plan, ns })
    }

    /// A graph's copy may read pageable memory before the earlier nodes have written it. Where a graph's copies are
    /// weak, they must avoid another GPU's memory. And a graph switches to another context to copy that context's
    /// pinned memory, which takes 0.3 ms.
    fn suits_graph(&self, sides: Sides) -> bool {
        let has_driver_only = sides.memory.into_iter().any(Memory::is_driver_only);
        let has_foreign_pinned =
            sides.memory.into_iter().any(Memory::is_pinned) && sides.has_other_context;
        let may_crash = self.inputs.machine.has_weak_graph_copies
            && (has_foreign_pinned || has_driver_only && !sides.memory.contains(&Memory::Device));
        let is_slow = has_foreign_pinned && !has_driver_only;
        sides.memory[SRC] != Memory::Heap && !may_crash && !(self.available.kernels && is_slow)
    }

    /// Under WSL2 the GPU sees registered memory at other addresses than the CPU does, and the batch call
    /// is reported to fault on the CPU's addresses.
    fn can_batch(&self, operation: &Operation, sides: Sides) -> bool {
        // The copies of a batch call run in any order, so two of them must not write one page.
        let are_pages = matches!(operation.axes[..], [axis] if axis.is_indexed())
            && !operation.may_repeat
            && operation.effect == Effect::Copy;
        let suits_memory =
            sides.to_device == [0; 2] && !sides.memory.into_iter().any(Memory::is_unpinned);
        self.available.batch_call && !self.inputs.is_capturing && are_pages && suits_memory
    }
}

/// The lookups that the CPU can read for this executor only after a wait for the stream.
pub fn fetches(executor: Executor, operation: &Operation, sides: Sides) -> [bool; 3] {
    let can_read = |memory: Memory| match executor {
        Executor::Kernel(_) => true,
        Executor::CpuInStream => memory.is_for_cpu(),
        Executor::Cpu | Executor::Driver | Executor::DriverBatch => memory.is_unpinned(),
    };
    LOOKUPS.map(|lookup| operation.lookup(lookup).is_some() && !can_read(sides.lookups[lookup]))
}
