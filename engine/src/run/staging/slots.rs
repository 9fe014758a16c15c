//! Slots are memory of the copier's own that the GPU uses after a call has returned. An event tells
//! when each one is free again.

use std::collections::VecDeque;
use std::ops::Range;
use std::ptr;
use std::sync::{Arc, Mutex};

use gpu_memcpy_sys::CudaResult;
use gpu_memcpy_sys::cuda::{CUevent, CUevent_flags, CUstream};

use super::block::Block;
use crate::gpu::Gpu;
use crate::lock;

const LEAST_BLOCK_BYTES: usize = 1 << 20;
const MOST_BLOCK_BYTES: usize = 4 << 20;

/// Every slot starts on a cache line of its own.
const SLOT_ALIGNMENT: usize = 256;

/// The blocks that the dropped copiers of one context have left for its later ones.
pub type SpareBlocks = Mutex<Vec<Block>>;

/// No method waits for the GPU with a lock held.
pub struct StagingSlots {
    /// The size of each block, and so the most that a slot can have. It is 0 if staging is off.
    pub block_bytes: usize,
    stock: Mutex<Stock>,
    /// `None` if the context cannot be told from later ones.
    spare_blocks: Option<Arc<SpareBlocks>>,
}

#[derive(Default)]
struct Stock {
    blocks: Vec<Block>,
    unallocated_blocks: usize,
    /// The slots that no call holds, though the GPU may still be using them. The oldest is first.
    returned: VecDeque<(Storage, Event)>,
    spare_events: Vec<Event>,
}

enum Storage {
    Pinned { block: usize, range: Range<usize> },
    Pageable { _buffer: Vec<u8> },
}

#[derive(Clone, Copy)]
struct Event(CUevent);

// SAFETY: any thread may use an event.
unsafe impl Send for Event {}

impl Event {
    fn create(gpu: &Gpu) -> Option<Self> {
        let (mut event, flags) = (ptr::null_mut(), CUevent_flags::CU_EVENT_DISABLE_TIMING.0);
        // SAFETY: the event has a place to go.
        unsafe { gpu.driver.cuEventCreate(&mut event, flags) }.result().ok().map(|()| Self(event))
    }

    fn has_passed(self, gpu: &Gpu) -> bool {
        // SAFETY: the event is live.
        unsafe { gpu.driver.cuEventQuery(self.0) }.result().is_ok()
    }

    fn wait(self, gpu: &Gpu) -> CudaResult<()> {
        // SAFETY: the event is live.
        unsafe { gpu.driver.cuEventSynchronize(self.0) }.result()
    }
}

/// A slot that one call has to itself. It goes back when it drops.
pub struct Slot<'a> {
    /// Its address for the CPU and, if it is pinned, for a kernel.
    pub host: usize,
    pub device: usize,
    storage: Option<Storage>,
    event: Event,
    owner: &'a StagingSlots,
    gpu: &'a Gpu,
}

impl Slot<'_> {
    /// Marks the slot as in use until the stream has done its work so far.
    ///
    /// # Safety
    /// The stream must be live.
    pub unsafe fn record(&self, stream: CUstream) -> CudaResult<()> {
        // SAFETY: the event is live, and the caller vouches for the stream.
        let recorded = unsafe { self.gpu.driver.cuEventRecord(self.event.0, stream) }.result();
        if recorded.is_err() {
            // SAFETY: the stream is live. With no event the slot would look free, so wait until it is.
            let _ = unsafe { self.gpu.wait_for(stream) };
        }
        recorded
    }

    pub fn wait(&self) -> CudaResult<()> {
        let _relaxed = self.gpu.relax_capture();
        self.event.wait(self.gpu)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        lock(&self.owner.stock)
            .returned
            .extend(self.storage.take().map(|storage| (storage, self.event)));
    }
}

impl StagingSlots {
    /// Slots of at most `bytes` of pinned memory in all.
    pub fn new(bytes: usize, spare_blocks: Option<Arc<SpareBlocks>>) -> Self {
        // With only three sizes, most spare blocks suit the next copier.
        let block_bytes = 1 << (bytes / 4).clamp(LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES).ilog2();
        let stock =
            Mutex::new(Stock { unallocated_blocks: bytes / block_bytes, ..Stock::default() });
        Self { block_bytes: if bytes < block_bytes { 0 } else { block_bytes }, stock, spare_blocks }
    }

    /// Whether `take` would find a slot now.
    pub fn has_room(&self, gpu: &Gpu, bytes: usize) -> bool {
        let (_relaxed, mut stock) = (gpu.relax_capture(), lock(&self.stock));
        stock.unallocated_blocks > 0 || {
            stock.reclaim_all(gpu);
            stock.blocks.iter().any(|block| block.has_room(bytes.next_multiple_of(SLOT_ALIGNMENT)))
        }
    }

    /// A free pinned slot, if there is room for one. The GPU's context must be current.
    pub fn take<'a>(&'a self, gpu: &'a Gpu, bytes: usize) -> Option<Slot<'a>> {
        let bytes = bytes.next_multiple_of(SLOT_ALIGNMENT);
        self.slot(gpu, || {
            if bytes > self.block_bytes {
                return None;
            }
            let mut stock = lock(&self.stock);
            if let Some(found) = stock.cut(bytes) {
                return Some(found);
            }
            stock.reclaim_all(gpu);
            if let Some(found) = stock.cut(bytes) {
                return Some(found);
            }
            stock.unallocated_blocks = stock.unallocated_blocks.checked_sub(1)?;
            drop(stock);
            let block = self.spare_block().or_else(|| Block::allocate(gpu, self.block_bytes));
            let mut stock = lock(&self.stock);
            stock.unallocated_blocks += usize::from(block.is_none());
            stock.blocks.push(block?);
            stock.cut(bytes)
        })
    }

    /// A slot of ordinary memory, which only the driver's copies can use. The context must be current.
    pub fn take_pageable<'a>(&'a self, gpu: &'a Gpu, bytes: usize) -> Option<Slot<'a>> {
        self.slot(gpu, || {
            let mut buffer = Vec::<u8>::new();
            buffer.try_reserve_exact(bytes).ok()?;
            let host = buffer.as_mut_ptr().expose_provenance();
            Some((Storage::Pageable { _buffer: buffer }, [host, 0]))
        })
    }

    fn slot<'a>(
        &'a self,
        gpu: &'a Gpu,
        find: impl FnOnce() -> Option<(Storage, [usize; 2])>,
    ) -> Option<Slot<'a>> {
        let _relaxed = gpu.relax_capture();
        let mut stock = lock(&self.stock);
        stock.reclaim_oldest(gpu);
        let spare_event = stock.spare_events.pop();
        drop(stock);
        let event = spare_event.or_else(|| Event::create(gpu))?;
        let Some((storage, [host, device])) = find() else {
            lock(&self.stock).spare_events.push(event);
            return None;
        };
        Some(Slot { host, device, storage: Some(storage), event, owner: self, gpu })
    }

    fn spare_block(&self) -> Option<Block> {
        let mut spare = lock(self.spare_blocks.as_ref()?);
        let index = spare.iter().position(|block| block.host.len() == self.block_bytes)?;
        Some(spare.swap_remove(index))
    }

    /// Waits for the slots, and leaves the blocks to the context's later copiers or frees them.
    pub fn release(&mut self, gpu: &Gpu) {
        let mut stock = std::mem::take(&mut *lock(&self.stock));
        let (_context, _relaxed) = (gpu.push_context(), gpu.relax_capture());
        for (storage, event) in std::mem::take(&mut stock.returned) {
            match event.wait(gpu) {
                Ok(()) => stock.reclaim(storage, event),
                // The GPU may still use the memory, so it is never freed or used again.
                Err(_) => std::mem::forget(storage),
            }
        }
        for event in stock.spare_events {
            // SAFETY: the GPU is done with the event, and this was its only owner.
            let _ = unsafe { gpu.driver.cuEventDestroy_v2(event.0) };
        }
        let blocks = stock.blocks.into_iter().filter(|block| !block.has_slots());
        match &self.spare_blocks {
            Some(spare) => lock(spare).extend(blocks),
            None => blocks.for_each(|block| block.free(gpu)),
        }
    }
}

impl Stock {
    /// New storage, with its addresses for the CPU and for a kernel.
    fn cut(&mut self, bytes: usize) -> Option<(Storage, [usize; 2])> {
        self.blocks.iter_mut().enumerate().find_map(|(index, block)| {
            let range = block.take(bytes)?;
            let addresses = [range.start, block.device + (range.start - block.host.start)];
            Some((Storage::Pinned { block: index, range }, addresses))
        })
    }

    /// Stops at the first slot that is still in use, so a blocked stream costs each call one question.
    /// That slot goes to the back, so that it does not hide the others from later calls.
    fn reclaim_oldest(&mut self, gpu: &Gpu) {
        while self.reclaim_first(gpu) {}
    }

    fn reclaim_all(&mut self, gpu: &Gpu) {
        for _ in 0..self.returned.len() {
            self.reclaim_first(gpu);
        }
    }

    fn reclaim_first(&mut self, gpu: &Gpu) -> bool {
        let Some((storage, event)) = self.returned.pop_front() else { return false };
        let has_passed = event.has_passed(gpu);
        if has_passed {
            self.reclaim(storage, event)
        } else {
            self.returned.push_back((storage, event))
        }
        has_passed
    }

    fn reclaim(&mut self, storage: Storage, event: Event) {
        if let Storage::Pinned { block, range } = storage {
            self.blocks[block].give_back(range);
        }
        self.spare_events.push(event);
    }
}
