//! The buffers that a call holds. They form a stack, and each goes back once the stream is done with it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::engine::Engine;
use super::marks::Mark;
use super::slots::Slot;
use super::stream::Stream;
use super::temporaries::Temporary;
use crate::cpu::SLOTS_IN_A_COPY;
use crate::error::{Cause, Code, Failure};
use crate::facts::Memory;

/// A smaller chunk would not gain from being packed while another one moves.
const LEAST_CHUNK_BYTES: usize = 1 << 20;

/// Every part of a shared buffer starts on a cache line of its own.
const PART_ALIGNMENT: usize = 128;

/// Where a buffer is.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub address: usize,
    pub bytes: usize,
    pub to_device: isize,
}

/// The buffers of one detour, which have the same size and take its chunks in turn.
pub type Ring = SmallVec<[Place; SLOTS_IN_A_COPY]>;

enum Storage {
    Slot(Slot),
    Device(Temporary),
    Heap(Vec<u64>),
}

#[derive(Default)]
pub struct Buffers {
    held: Vec<Storage>,
    /// What is left of the buffers that the waiting copies of a batch share, each with its place in `held`.
    shared: Vec<(Memory, Place, usize)>,
}

/// The most that waiting copies share of one buffer.
pub fn most_shared_bytes(memory: Memory) -> usize {
    if memory == Memory::Device { 32 << 20 } else { 1 << 20 }
}

impl Buffers {
    #[inline]
    pub fn count(&self) -> usize {
        self.held.len()
    }

    /// A buffer in `Device`, `Slot` or `Heap` memory.
    pub fn take(
        &mut self,
        engine: &Engine,
        stream: &Stream<'_>,
        memory: Memory,
        bytes: usize,
    ) -> Result<Place, Failure> {
        let mut place = Place { bytes, ..Place::default() };
        let lacking = |code| Failure::new(Cause::NoTemporary { bytes }, Some(code));
        match memory {
            Memory::Slot => {
                let slots = &engine.context().map_err(lacking)?.slots;
                let slot = slots
                    .take(stream.relaxed(), bytes, engine.options.staging_bytes)
                    .ok_or_else(|| lacking(Code::OUT_OF_MEMORY))?;
                (place.address, place.to_device) = (slot.addresses.start, slot.to_device);
                self.held.push(Storage::Slot(slot));
            }
            Memory::Device => {
                let buffer = engine.temporaries.take(stream, bytes).map_err(lacking)?;
                place.address = buffer.address;
                self.held.push(Storage::Device(buffer));
            }
            _ => {
                let mut words = Vec::<u64>::new();
                words
                    .try_reserve_exact(bytes.div_ceil(8))
                    .map_err(|_| lacking(Code::OUT_OF_MEMORY))?;
                place.address = words.as_mut_ptr().expose_provenance();
                match stream.is_capturing {
                    true => _ = stream.give_to_graph(words)?,
                    false => self.held.push(Storage::Heap(words)),
                }
            }
        }
        Ok(place)
    }

    /// Up to `most` slots, through which `bytes` can pass in chunks.
    pub fn take_slots(
        &mut self,
        engine: &Engine,
        stream: &Stream<'_>,
        bytes: usize,
        most: usize,
    ) -> Result<Ring, Failure> {
        // Chunks are seldom full, so one slot is for what the others leave over.
        let best = engine
            .context()
            .map_or(bytes, |context| context.slots.best_size(engine.options.staging_bytes));
        let each = (bytes / (most - 1).max(1)).max(LEAST_CHUNK_BYTES).min(bytes).min(best);
        let mut ring = Ring::from_slice(&[self.take(engine, stream, Memory::Slot, each)?]);
        let count = if bytes > each { most.min(bytes / each + 1) } else { 1 };
        ring.extend((1..count).map_while(|_| self.take(engine, stream, Memory::Slot, each).ok()));
        Ok(ring)
    }

    /// A part of a shared buffer. If a new one is needed, it gets room for about `expected` bytes.
    pub fn take_part(
        &mut self,
        engine: &Engine,
        stream: &Stream<'_>,
        memory: Memory,
        [bytes, expected]: [usize; 2],
    ) -> Result<Place, Failure> {
        let bytes = bytes.next_multiple_of(PART_ALIGNMENT);
        let index = match self
            .shared
            .iter()
            .position(|(kind, rest, _)| *kind == memory && rest.bytes >= bytes)
        {
            Some(index) => index,
            None => {
                let place_in_held = self.held.len();
                let new = self.take(
                    engine,
                    stream,
                    memory,
                    expected.min(most_shared_bytes(memory)).max(bytes),
                )?;
                self.shared.push((memory, new, place_in_held));
                self.shared.len() - 1
            }
        };
        let rest = &mut self.shared[index].1;
        let part = Place { bytes, ..*rest };
        (rest.address, rest.bytes) = (rest.address + bytes, rest.bytes - bytes);
        Ok(part)
    }

    /// Gives back buffers that are all slots, and that no stream has used.
    pub fn release_unused_slots(&mut self, engine: &Engine) {
        for storage in self.held.drain(..) {
            if let (Storage::Slot(slot), Ok(context)) = (storage, engine.context()) {
                context.slots.give_back(slot, 0, None);
            }
        }
    }

    /// Gives back all but the first `kept` buffers. All work that uses them must have been enqueued.
    #[inline]
    pub fn release(
        &mut self,
        engine: &Engine,
        stream: &mut Stream<'_>,
        kept: usize,
    ) -> Result<(), Failure> {
        let (mut result, mut mark) = (Ok(()), None);
        self.shared.retain(|shared| shared.2 < kept);
        for storage in self.held.drain(kept.min(self.held.len())..) {
            result = result.and(release(storage, engine, stream, &mut mark));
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
        Storage::Slot(slot) => {
            let mark = shared_mark(stream);
            if mark.is_none() {
                stream.wait()?;
            }
            let context = engine.context().expect("the slot came from the context");
            context.slots.give_back(slot, stream.key(), mark);
            Ok(())
        }
        Storage::Device(buffer) => engine
            .temporaries
            .give_back(stream, buffer, || shared_mark(stream))
            .map_err(Failure::during("freeing a temporary buffer")),
        Storage::Heap(words) if stream.uses_heap => {
            let left = Arc::new(words);
            stream.wait().inspect_err(|_| std::mem::forget(left))
        }
        Storage::Heap(_) => Ok(()),
    }
}
