//! Runs steps. Those of a batch's small copies first wait for each other, so that they share launches,
//! host functions and waits.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Call, lists};
use crate::error::Failure;
use crate::facts::{Memory, Sides};
use crate::hint::cold_path;
use crate::plan::Worker;
use crate::shape::{DST, Descriptors, Operation};

/// The GPU starts on a batch call only once the driver has prepared all of its copies.
const PAGES_IN_A_CALL: usize = 256;

/// A host function holds up those of all other streams, so each gets only this much.
const MOST_BYTES_IN_STREAM: usize = 16 << 20;

/// NVIDIA's driver blocks at about the 56th pending host function of a stream, and meanwhile takes none for any other.
const MOST_PENDING_HOST_FUNCTIONS: usize = 32;

const MOST_WAITING_STEPS: usize = 4096;

pub struct Step<O> {
    pub operation: O,
    pub sides: Sides,
    worker: Worker,
    /// How many steps of its copy come before it.
    position: usize,
}

/// The steps that wait to share launches.
#[derive(Default)]
pub struct Waiting<'a> {
    /// Those that are a whole copy, as the caller has described it, and all others.
    whole: Vec<Step<&'a Operation>>,
    others: Vec<Step<Operation>>,
    /// The index of the first copy that they belong to.
    first_copy: usize,
}

/// How far one copy has got.
pub struct Progress {
    pub position: usize,
    pub may_wait: bool,
}

impl<'a> Call<'a> {
    /// Adds the step of a copy that has no other, and no buffer.
    #[inline]
    #[expect(clippy::ptr_arg, reason = "a borrowed operation can wait with no copy of it")]
    pub(super) fn add_only_step(
        &mut self,
        worker: Worker,
        operation: &Cow<'a, Operation>,
        sides: Sides,
    ) -> Result<(), Failure> {
        if self.has_most_waiting_steps() {
            self.flush()?;
        }
        let may_wait = self.total > 1;
        let (&Cow::Borrowed(operation), Worker::Kernel, true) = (operation, worker, may_wait)
        else {
            return self
                .add_step(worker, operation, sides, &mut Progress { position: 0, may_wait })
                .map_err(Failure::midway);
        };
        cold_path();
        let left = self.total - self.done;
        let whole = &mut self.waiting().whole;
        if whole.is_empty() {
            whole.reserve(MOST_WAITING_STEPS.min(left));
        }
        whole.push(Step { operation, sides, worker, position: 0 });
        Ok(())
    }

    #[inline]
    pub(super) fn add_step(
        &mut self,
        worker: Worker,
        operation: &Operation,
        sides: Sides,
        progress: &mut Progress,
    ) -> Result<(), Failure> {
        let position = progress.position;
        progress.position += 1;
        // The vendor's calls have nothing to share.
        if !progress.may_wait
            || position == 0 && matches!(worker, Worker::Driver | Worker::DriverBatch)
        {
            return self.run_steps(&[Step { operation, sides, worker, position }]);
        }
        cold_path();
        let left = self.total - self.done;
        let others = &mut self.waiting().others;
        if others.is_empty() {
            others.reserve(256.min(left));
        }
        others.push(Step { operation: operation.clone(), sides, worker, position });
        Ok(())
    }

    #[inline]
    fn waiting(&mut self) -> &mut Waiting<'a> {
        self.waiting.get_or_insert_with(|| Waiting { first_copy: self.done, ..Waiting::default() })
    }

    #[inline]
    pub(super) fn has_most_waiting_steps(&self) -> bool {
        self.waiting
            .as_ref()
            .is_some_and(|it| it.whole.len() + it.others.len() >= MOST_WAITING_STEPS)
    }

    /// Runs the waiting steps, and gives back all buffers.
    #[inline]
    pub(super) fn flush(&mut self) -> Result<(), Failure> {
        if self.waiting.is_none() && self.buffers.count() == 0 {
            Ok(())
        } else {
            self.run_waiting_steps()
        }
    }

    #[cold]
    fn run_waiting_steps(&mut self) -> Result<(), Failure> {
        let Waiting { whole, others, first_copy } = self.waiting.take().unwrap_or_default();
        let (mut steps, stage) =
            (whole, |step: &Step<&Operation>| (step.position, step.worker as u8));
        steps.extend(others.iter().map(|&Step { ref operation, sides, worker, position }| Step {
            operation,
            sides,
            worker,
            position,
        }));
        steps.sort_by_key(stage);
        let result = steps
            .chunk_by(|step, next| stage(step) == stage(next))
            .try_for_each(|steps| self.run_steps(steps));
        let released = self.buffers.release(self.engine, &mut self.stream, 0);
        result.and(released).map_err(|failure| failure.midway().at(Some(first_copy)))
    }

    /// Runs independent steps, which have one worker and one position.
    #[inline]
    fn run_steps(&mut self, steps: &[Step<&Operation>]) -> Result<(), Failure> {
        match steps[0].worker {
            Worker::Driver => steps
                .iter()
                .try_for_each(|step| self.copy_by_driver(step.operation, step.sides.memory)),
            Worker::DriverBatch => {
                steps.iter().try_for_each(|step| self.copy_pages(step.operation, step.sides))
            }
            Worker::Kernel => self.launch(steps),
            Worker::Cpu => self.run_on_cpu(steps),
            Worker::CpuInStream => self.run_on_cpu_in_stream(steps),
        }
    }

    pub(super) fn copy_by_driver(
        &mut self,
        copy: &Operation,
        memory: [Memory; 2],
    ) -> Result<(), Failure> {
        let (descriptors, stream) = (Descriptors::of(copy), &mut self.stream);
        stream.prepare_for_copy(memory.map(Memory::is_unpinned), descriptors.extent)?;
        if descriptors.extent.iter().product::<usize>()
            >= stream.backend.machine().immediate_pageable_bytes
        {
            stream.uses_pageable |= memory.contains(&Memory::Pageable) && !stream.is_capturing;
            stream.uses_heap |= memory.contains(&Memory::Heap);
        }
        for index in 0..descriptors.count() {
            // SAFETY: a plan gives the driver only lists that the CPU may read.
            let Some(transfer) = (unsafe { descriptors.transfer(index, memory.map(Memory::kind)) })
            else {
                continue;
            };
            // SAFETY: the call's maker vouches for the memory.
            unsafe { stream.copy(&transfer) }?;
        }
        Ok(())
    }

    /// If the batch call refuses, each page is sent on its own, which does no harm to any that it has enqueued.
    fn copy_pages(
        &mut self,
        pages: &Operation,
        Sides { memory, to_device, .. }: Sides,
    ) -> Result<(), Failure> {
        // A plan is made before it is known where kernels see its slots.
        if to_device != [0; 2] {
            return self.copy_by_driver(pages, memory);
        }
        pages.entry_chunks(PAGES_IN_A_CALL).try_for_each(|pages| {
            // SAFETY: as in `copy_by_driver`.
            let enqueued = unsafe {
                let starts = pages.row_starts().map(|[src, dst]| (src as u64, dst as u64));
                let (mut src, mut dst): (Vec<_>, Vec<_>) = starts.unzip();
                src.is_empty()
                    || self
                        .stream
                        .backend
                        .copy_pages([&mut src, &mut dst], pages.row_len, self.stream.handle)
                        .is_ok()
            };
            if enqueued { Ok(()) } else { self.copy_by_driver(&pages, memory) }
        })
    }

    fn run_on_cpu(&mut self, steps: &[Step<&Operation>]) -> Result<(), Failure> {
        // Only packing pageable memory for an upload may overtake the stream's earlier work.
        let is_in_order = |step: &Step<&Operation>| {
            step.sides.memory.contains(&Memory::Pinned)
                || step.sides.memory[DST] == Memory::Pageable
        };
        if steps[0].position > 0 {
            self.stream.wait()?;
        } else if steps.iter().any(is_in_order) {
            self.stream.catch_up()?;
        }
        let is_for_gpu = steps[0].sides.memory[DST] == Memory::Slot;
        // SAFETY: the call's maker vouches for the memory, and the stream has no work left that uses it.
        unsafe { self.engine.threads.run(steps.iter().map(|step| step.operation), is_for_gpu) };
        Ok(())
    }

    fn run_on_cpu_in_stream(&mut self, steps: &[Step<&Operation>]) -> Result<(), Failure> {
        let (threads, is_for_gpu) =
            (&self.engine.threads, steps[0].sides.memory[DST] == Memory::Slot);
        let uses_heap = steps.iter().any(|step| step.sides.memory.contains(&Memory::Heap));
        let (context, stream) = (self.engine.context().ok(), &mut self.stream);
        let mut enqueue = |pieces: Vec<Operation>| {
            let token = context
                .filter(|_| !stream.is_capturing)
                .map(|context| context.host_function_token(stream.key()));
            if token
                .as_ref()
                .is_some_and(|token| Arc::strong_count(token) > MOST_PENDING_HOST_FUNCTIONS)
            {
                stream.wait()?;
            }
            stream.uses_heap |= uses_heap;
            let threads = threads.clone();
            stream.call(move || {
                let _counted = &token;
                // SAFETY: the call's maker vouches for the memory until the stream has passed it.
                unsafe { threads.run(&pieces, is_for_gpu) }
            })
        };
        let (mut pieces, mut bytes) = (Vec::new(), 0);
        for step in steps {
            for piece in
                lists::with_own_lists(step.operation, step.sides).pieces(MOST_BYTES_IN_STREAM, DST)
            {
                if bytes + piece.bytes() > MOST_BYTES_IN_STREAM {
                    enqueue(std::mem::take(&mut pieces))?;
                    bytes = 0;
                }
                bytes += piece.bytes();
                pieces.push(piece);
            }
        }
        enqueue(pieces)
    }
}
