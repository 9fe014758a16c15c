//! What one call has to work with: its engine, its stream and its buffers. The buffers form a stack, and each goes back
//! once the stream is done with it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::engine::Engine;
use super::marks::Mark;
use super::staging_pool::StagingBuffer;
use super::stream::Stream;
use super::temporaries::Temporary;
use crate::backend::LoadedKernels;
use crate::cpu::MAX_CHUNKS_IN_FLIGHT;
use crate::error::{Cause, Code, Failure};
use crate::machine::LINE_BYTES;
use crate::memory::{Memory, Sides};
use crate::plan::PlanInputs;
use crate::route::Reason;
use crate::tuning::MIN_PIPELINED_CHUNK_BYTES;

#[derive(Clone, Copy, Default)]
pub struct Buffer {
    pub address: usize,
    pub bytes: usize,
    /// What to add to the address for a kernel.
    pub to_device: isize,
}

/// The buffers of one staging step, which have the same size and take the step's chunks in turn.
pub type Ring = SmallVec<[Buffer; MAX_CHUNKS_IN_FLIGHT]>;

enum Storage {
    Staging(StagingBuffer),
    Device(Temporary),
    Heap(Vec<u64>),
}

/// What is left of a buffer that the queued copies of a batch share.
struct BatchBuffer {
    memory: Memory,
    rest: Buffer,
    place_in_stack: usize,
}

pub struct Resources<'a> {
    /// The engine of the stream's context.
    pub engine: &'a Engine,
    pub kernels: Result<&'a LoadedKernels, Reason<Code>>,
    pub stream: Stream<'a>,
    held: Vec<Storage>,
    shared: Vec<BatchBuffer>,
}

/// The most that queued copies share of one buffer.
pub fn max_batch_buffer_bytes(memory: Memory) -> usize {
    if memory == Memory::Device { 32 << 20 } else { 1 << 20 }
}

impl<'a> Resources<'a> {
    pub fn new(engine: &'a Engine, stream: Stream<'a>) -> Self {
        Self { engine, kernels: engine.kernels(), stream, held: Vec::new(), shared: Vec::new() }
    }

    pub fn plan_inputs(
        &self,
        sides: Sides,
        may_overlap: bool,
        share_of_call: f64,
    ) -> PlanInputs<'a> {
        let (machine, threads) = (self.stream.backend.machine(), self.engine.threads.count());
        PlanInputs {
            sides,
            may_overlap,
            is_capturing: self.stream.is_capturing,
            share_of_call,
            machine,
            threads,
        }
    }

    /// The height of the stack of buffers.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    /// A buffer in `Device`, `Staging` or `Heap` memory.
    pub fn take(&mut self, memory: Memory, bytes: usize) -> Result<Buffer, Failure> {
        let (Self { engine, stream, held, .. }, mut buffer) =
            (self, Buffer { bytes, ..Buffer::default() });
        let lacking = |code| Failure::new(Cause::NoTemporary { bytes }, Some(code));
        match memory {
            Memory::Staging => {
                let pool = &engine.context().map_err(lacking)?.staging;
                let taken = pool
                    .take(stream.relaxed(), bytes, engine.options.staging_bytes)
                    .ok_or_else(|| lacking(Code::OUT_OF_MEMORY))?;
                (buffer.address, buffer.to_device) = (taken.addresses.start, taken.to_device);
                held.push(Storage::Staging(taken));
            }
            Memory::Device => {
                let taken = engine.temporaries.take(stream, bytes).map_err(lacking)?;
                buffer.address = taken.address;
                held.push(Storage::Device(taken));
            }
            _ => {
                let mut words = Vec::<u64>::new();
                words
                    .try_reserve_exact(bytes.div_ceil(8))
                    .map_err(|_| lacking(Code::OUT_OF_MEMORY))?;
                buffer.address = words.as_mut_ptr().expose_provenance();
                match stream.is_capturing {
                    true => _ = stream.give_to_graph(words)?,
                    false => held.push(Storage::Heap(words)),
                }
            }
        }
        Ok(buffer)
    }

    /// Waits for the stream if its backlog has taken its share of the staging buffers, so that other streams still
    /// find some.
    pub fn keep_within_share_of_staging(&mut self) -> Result<(), Failure> {
        let holds_staging = self.held.iter().any(|storage| matches!(storage, Storage::Staging(_)));
        match self.engine.context() {
            Ok(context)
                if !holds_staging
                    && context.staging.has_used_its_share(
                        self.stream.key(),
                        self.engine.options.staging_bytes,
                    ) =>
            {
                self.stream.wait()
            }
            _ => Ok(()),
        }
    }

    /// Up to `max_count` staging buffers, through which `bytes` can pass in chunks.
    pub fn take_staging_ring(&mut self, bytes: usize, max_count: usize) -> Result<Ring, Failure> {
        let best = self
            .engine
            .context()
            .map_or(bytes, |context| context.staging.best_size(self.engine.options.staging_bytes));
        // Chunks are seldom full, so one buffer is for what the other buffers leave over.
        let each =
            (bytes / (max_count - 1).max(1)).max(MIN_PIPELINED_CHUNK_BYTES).min(bytes).min(best);
        let mut ring = Ring::from_slice(&[self.take(Memory::Staging, each)?]);
        let count = if bytes > each { max_count.min(bytes / each + 1) } else { 1 };
        ring.extend((1..count).map_while(|_| self.take(Memory::Staging, each).ok()));
        Ok(ring)
    }

    /// A part of a shared buffer. If a new shared buffer is needed, it gets room for about `expected_bytes`.
    pub fn take_part(
        &mut self,
        memory: Memory,
        bytes: usize,
        expected_bytes: usize,
    ) -> Result<Buffer, Failure> {
        // Every part starts on a cache line of its own.
        let bytes = bytes.next_multiple_of(LINE_BYTES);
        let index = match self
            .shared
            .iter()
            .position(|shared| shared.memory == memory && shared.rest.bytes >= bytes)
        {
            Some(index) => index,
            None => {
                let place_in_stack = self.held.len();
                let rest = self
                    .take(memory, expected_bytes.min(max_batch_buffer_bytes(memory)).max(bytes))?;
                self.shared.push(BatchBuffer { memory, rest, place_in_stack });
                self.shared.len() - 1
            }
        };
        let rest = &mut self.shared[index].rest;
        let part = Buffer { bytes, ..*rest };
        (rest.address, rest.bytes) = (rest.address + bytes, rest.bytes - bytes);
        Ok(part)
    }

    /// Gives back buffers that are all staging buffers, and that no stream has used.
    pub fn release_unused_staging(&mut self) {
        for storage in self.held.drain(..) {
            if let (Storage::Staging(buffer), Ok(context)) = (storage, self.engine.context()) {
                context.staging.give_back(buffer, 0, None);
            }
        }
    }

    /// Gives back all but the first `kept` buffers. All work that uses them must have been enqueued.
    pub fn release(&mut self, kept: usize) -> Result<(), Failure> {
        let (mut result, mut mark) = (Ok(()), None);
        self.shared.retain(|shared| shared.place_in_stack < kept);
        for storage in self.held.drain(kept.min(self.held.len())..) {
            result = result.and(release(storage, self.engine, &mut self.stream, &mut mark));
        }
        result
    }
}

/// Buffers that go back together share one `mark`. If nothing can tell when the stream is done with a buffer, that
/// buffer is never freed or used again.
fn release(
    storage: Storage,
    engine: &Engine,
    stream: &mut Stream<'_>,
    mark: &mut Option<Arc<Mark>>,
) -> Result<(), Failure> {
    let mut shared_mark = |stream: &Stream<'_>| {
        if mark.is_none() {
            // SAFETY: the stream is live and of the engine's context, and a capture gets no marked buffers.
            let new = |cells| unsafe { Mark::new(cells, stream.relaxed(), stream.handle) };
            *mark =
                engine.context().and_then(|context| new(&context.mark_cells)).ok().map(Arc::new);
        }
        mark.clone()
    };
    match storage {
        Storage::Staging(buffer) => {
            let mark = shared_mark(stream);
            if mark.is_none() {
                stream.wait()?;
            }
            let context = engine.context().expect("the buffer came from the context");
            context.staging.give_back(buffer, stream.key(), mark);
            Ok(())
        }
        Storage::Device(buffer) => engine
            .temporaries
            .give_back(stream, buffer, || shared_mark(stream))
            .map_err(Failure::during("freeing a temporary buffer")),
        Storage::Heap(words) if stream.uses_heap => {
            stream.wait().inspect_err(|_| std::mem::forget(words))
        }
        Storage::Heap(_) => Ok(()),
    }
}
