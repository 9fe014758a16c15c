//! Slots are memory of the copier's own that the GPU uses after a call has returned. An event tells
//! when each one is free again.

use std::cell::Cell;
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

/// The most ordinary memory that a copier keeps for the driver to read later.
pub const MOST_KEPT_BYTES: usize = 64 << 20;

/// A search for free slots ends at this many that are still in use, so that a blocked stream with
/// thousands of them does not make every call slow.
const BUSY_SLOTS_IN_A_SEARCH: usize = 16;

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
    /// The slots that no call holds, though the GPU may still be using them.
    returned: VecDeque<(Storage, Event)>,
    spare_events: Vec<Event>,
    kept_bytes: usize,
}

enum Storage {
    Pinned { block: usize, range: Range<usize> },
    Kept { bytes: usize, _buffers: Vec<Vec<u8>> },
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
    /// A pinned slot's addresses, for the CPU and for a kernel.
    pub host: usize,
    pub device: usize,
    storage: Cell<Option<Storage>>,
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
        // SAFETY: the stream is live. With no event the slot would look free, so wait until it is.
        if recorded.is_err() && unsafe { self.gpu.wait_for(stream) }.is_err() {
            // The GPU may still use the memory, so it is never freed or used again.
            std::mem::forget(self.storage.take());
        }
        recorded
    }

    /// Waits for the GPU to be done with the slot. The caller must have relaxed capture.
    pub fn wait(&self) -> CudaResult<()> {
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
            stock.reclaim_passed(gpu, BUSY_SLOTS_IN_A_SEARCH);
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
            stock.reclaim_passed(gpu, BUSY_SLOTS_IN_A_SEARCH);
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

    /// A slot that takes over `buffers`, which take `bytes` in all, and frees them after its event. If the
    /// copier already keeps too much, this leaves them where they are. The context must be current.
    pub fn keep<'a>(
        &'a self,
        gpu: &'a Gpu,
        buffers: &mut Vec<Vec<u8>>,
        bytes: usize,
    ) -> Option<Slot<'a>> {
        self.slot(gpu, || {
            let mut stock = lock(&self.stock);
            stock.kept_bytes =
                Some(stock.kept_bytes + bytes).filter(|kept| *kept <= MOST_KEPT_BYTES)?;
            Some((Storage::Kept { bytes, _buffers: std::mem::take(buffers) }, [0; 2]))
        })
    }

    fn slot<'a>(
        &'a self,
        gpu: &'a Gpu,
        find: impl FnOnce() -> Option<(Storage, [usize; 2])>,
    ) -> Option<Slot<'a>> {
        let _relaxed = gpu.relax_capture();
        let mut stock = lock(&self.stock);
        stock.reclaim_passed(gpu, 1);
        let spare_event = stock.spare_events.pop();
        drop(stock);
        let event = spare_event.or_else(|| Event::create(gpu))?;
        let Some((storage, [host, device])) = find() else {
            lock(&self.stock).spare_events.push(event);
            return None;
        };
        Some(Slot { host, device, storage: Cell::new(Some(storage)), event, owner: self, gpu })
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

    /// Frees the slots whose events have passed, until it has met `most_busy` whose events have not.
    /// Those go to the back, so that they do not hide the others from later calls.
    fn reclaim_passed(&mut self, gpu: &Gpu, most_busy: usize) {
        let mut busy = 0;
        while busy < most_busy.min(self.returned.len()) {
            let Some((storage, event)) = self.returned.pop_front() else { return };
            if event.has_passed(gpu) {
                self.reclaim(storage, event);
            } else {
                self.returned.push_back((storage, event));
                busy += 1;
            }
        }
    }

    fn reclaim(&mut self, storage: Storage, event: Event) {
        match storage {
            Storage::Pinned { block, range } => self.blocks[block].give_back(range),
            Storage::Kept { bytes, .. } => self.kept_bytes -= bytes,
        }
        self.spare_events.push(event);
    }
}
