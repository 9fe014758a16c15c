//! Says whether a worker can do a step, and what that needs.

use super::{Plan, Search, Way, Worker, costs};
use crate::facts::{Memory, Sides};
use crate::shape::{DST, Descriptors, Effect, Operation, SRC};

/// An upload of up to this size does not wait for earlier work on its stream.
const MOST_UNWAITING_BYTES: usize = 4 << 20;

/// From this size, waiting for an upload on an idle stream is faster than staging it.
const WORTH_A_WAIT_BYTES: usize = 128 << 10;

/// HIP 7.2 walks a graph by recursion, and overflows a thread's stack on a chain of 8,000 nodes.
const MOST_WEAK_GRAPH_COPIES: f64 = 2048.0;

impl Search<'_> {
    /// One worker's way to do the whole operation, if it can.
    pub(super) fn step(&self, worker: Worker, operation: &Operation, sides: Sides) -> Option<Way> {
        let (facts, mut plan) = (self.facts, Plan::direct(worker));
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
                let copies_in_call = descriptors.count() as f64 / facts.share_of_call;
                if facts.is_capturing
                    && facts.machine.has_weak_graph_copies
                    && copies_in_call > MOST_WEAK_GRAPH_COPIES
                {
                    return None;
                }
                let is_immediate = descriptors.extent.iter().product::<usize>()
                    < facts.machine.immediate_pageable_bytes;
                // The call would have to wait for the stream's earlier work, which staging avoids.
                let waits = sides.memory[SRC] == Memory::Pageable
                    && !facts.is_capturing
                    && !(is_immediate && facts.machine.sends_inline(descriptors.extent));
                plan.needs_idle_stream =
                    waits && self.available.slots && operation.bytes() <= MOST_UNWAITING_BYTES;
                let beats_staging = is_immediate || operation.bytes() >= WORTH_A_WAIT_BYTES;
                if plan.needs_idle_stream && !(self.available.idle_stream && beats_staging) {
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
    /// weak, they must avoid another GPU's memory. And a graph switches to another context to copy that context's
    /// pinned memory, which takes 0.3 ms.
    fn suits_graph(&self, sides: Sides) -> bool {
        let (has_far, has_pinned) = (
            sides.memory.into_iter().any(Memory::is_far),
            sides.memory.into_iter().any(Memory::is_pinned),
        );
        let is_weak = self.facts.machine.has_weak_graph_copies;
        let may_crash = is_weak
            && (has_pinned && sides.has_other_context
                || has_far && !sides.memory.contains(&Memory::Device));
        let is_slow = has_pinned && !has_far && sides.has_other_context;
        sides.memory[SRC] != Memory::Heap && !may_crash && !(self.available.kernels && is_slow)
    }

    /// Under WSL2 the GPU sees registered memory at other addresses than the CPU does, and the batch call
    /// is reported to fault on the CPU's.
    fn can_batch(&self, operation: &Operation, sides: Sides) -> bool {
        // The copies of a batch call run in any order, so two of them must not write one page.
        let are_pages = matches!(operation.axes[..], [axis] if axis.is_entries)
            && !operation.may_repeat
            && operation.effect == Effect::Copy;
        let suits_memory =
            sides.to_device == [0; 2] && !sides.memory.into_iter().any(Memory::is_unpinned);
        self.available.batch_call && !self.facts.is_capturing && are_pages && suits_memory
    }

    /// Whether the worker can read the operation's lists only after a wait for the stream.
    pub(super) fn fetches(&self, worker: Worker, operation: &Operation, sides: Sides) -> bool {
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
