//! Slots are pinned memory of the copier's own, which the GPU may use after a call has returned. An
//! event tells when each one is free again.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::block::Block;
use crate::backend::{Backend, Handle};
use crate::cpu::SLOTS_IN_A_COPY;
use crate::lock::lock;
use crate::shape::LEAST_SLOT_BYTES;

const LEAST_BLOCK_BYTES: usize = 1 << 20;
const MOST_BLOCK_BYTES: usize = 4 << 20;

/// Every slot starts on a cache line of its own.
const SLOT_ALIGNMENT: usize = 256;

/// The most that dropped copiers leave pinned in one context.
const MOST_SPARE_BYTES: usize = 64 << 20;

/// A search for free slots ends at this many that are still in use, so that a blocked stream with
/// thousands of them does not make every call slow.
const BUSY_SLOTS_IN_A_SEARCH: usize = 16;

/// The blocks that the dropped copiers of one context have left for its later ones.
pub type SpareBlocks = Mutex<Vec<Block>>;

/// No method waits for the GPU with a lock held. Each needs its back end current, with capture relaxed.
pub struct Slots {
    block_bytes: usize,
    most_blocks: usize,
    stock: Mutex<Stock>,
    /// `None` if the context cannot be told from later ones.
    spare_blocks: Option<Arc<SpareBlocks>>,
}

#[derive(Default)]
struct Stock {
    blocks: Vec<Block>,
    /// This also counts those that a thread is allocating now.
    claimed_blocks: usize,
    /// The size of the slots that calls hold.
    held_bytes: usize,
    /// The slots that no call holds, though the GPU may still be using them.
    returned: VecDeque<Slot>,
    spare_events: Vec<Handle>,
}

pub struct Slot {
    pub addresses: Range<usize>,
    /// What to add to them for a kernel.
    pub to_device: isize,
    pub event: Handle,
    block: usize,
}

impl Slots {
    /// Slots of at most `bytes` of pinned memory in all.
    pub fn new(bytes: usize, spare_blocks: Option<Arc<SpareBlocks>>) -> Self {
        // With only three sizes, most spare blocks suit the next copier.
        let block_bytes =
            1 << (bytes / SLOTS_IN_A_COPY).clamp(LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES).ilog2();
        Self {
            block_bytes,
            most_blocks: bytes / block_bytes,
            stock: Mutex::default(),
            spare_blocks,
        }
    }

    pub fn is_on(&self) -> bool {
        self.most_blocks > 0
    }

    /// The most that a new slot should have. A call takes at most a quarter of what no other one holds, so
    /// that late ones still get some.
    pub fn share(&self) -> usize {
        let left = self.most_blocks * self.block_bytes - lock(&self.stock).held_bytes;
        1 << (left / 4 / SLOTS_IN_A_COPY).clamp(LEAST_SLOT_BYTES, self.block_bytes).ilog2()
    }

    /// A free slot, if there is room for one.
    pub fn take(&self, backend: &dyn Backend, bytes: usize) -> Option<Slot> {
        let (bytes, mut stock) = (bytes.next_multiple_of(SLOT_ALIGNMENT), lock(&self.stock));
        for most_busy in [1, BUSY_SLOTS_IN_A_SEARCH] {
            stock.reclaim_passed(backend, most_busy);
            if let Some(slot) = stock.cut(backend, bytes) {
                return Some(slot);
            }
        }
        if stock.claimed_blocks == self.most_blocks || bytes > self.block_bytes {
            return None;
        }
        stock.claimed_blocks += 1;
        drop(stock);
        let block = self.spare_block().or_else(|| Block::allocate(backend, self.block_bytes));
        let mut stock = lock(&self.stock);
        stock.claimed_blocks -= usize::from(block.is_none());
        stock.blocks.push(block?);
        stock.cut(backend, bytes)
    }

    /// Takes a slot back, to be used again once its event has passed.
    pub fn give_back(&self, slot: Slot) {
        let mut stock = lock(&self.stock);
        stock.held_bytes -= slot.addresses.len();
        stock.returned.push_back(slot);
    }

    fn spare_block(&self) -> Option<Block> {
        let mut spare = lock(self.spare_blocks.as_ref()?);
        let index = spare.iter().position(|block| block.host.len() == self.block_bytes)?;
        Some(spare.swap_remove(index))
    }

    /// Waits for the slots, and leaves the blocks to the context's later copiers or frees them.
    pub fn release(&self, backend: &dyn Backend) {
        let mut stock = std::mem::take(&mut *lock(&self.stock));
        while let Some(slot) = stock.returned.pop_front() {
            // SAFETY: the event is live. If the wait fails the GPU may still use the slot, so its block stays.
            if unsafe { backend.wait_for_event(slot.event) }.is_ok() {
                stock.reclaim(slot);
            }
        }
        // SAFETY: the GPU is done with these events, and this was their only owner.
        stock.spare_events.into_iter().for_each(|event| unsafe { backend.destroy_event(event) });
        stock.blocks.retain(|block| !block.has_slots());
        if let Some(mut spare) = self.spare_blocks.as_deref().map(lock) {
            let room = MOST_SPARE_BYTES - spare.iter().map(|block| block.host.len()).sum::<usize>();
            spare.extend(stock.blocks.drain(..stock.blocks.len().min(room / self.block_bytes)));
        }
        stock.blocks.into_iter().for_each(|block| block.free(backend));
    }
}

impl Stock {
    fn cut(&mut self, backend: &dyn Backend, bytes: usize) -> Option<Slot> {
        let event = self.spare_events.pop().or_else(|| backend.create_event().ok())?;
        let slot = self.blocks.iter_mut().enumerate().find_map(|(index, block)| {
            let to_device = block.device.wrapping_sub(block.host.start) as isize;
            Some(Slot { addresses: block.take(bytes)?, to_device, event, block: index })
        });
        match slot {
            Some(_) => self.held_bytes += bytes,
            None => self.spare_events.push(event),
        }
        slot
    }

    /// Frees the slots whose events have passed, until it has met `most_busy` whose events have not.
    /// Those go to the back, so that they do not hide the others from later calls.
    fn reclaim_passed(&mut self, backend: &dyn Backend, most_busy: usize) {
        let mut busy = 0;
        while busy < most_busy.min(self.returned.len()) {
            let Some(slot) = self.returned.pop_front() else { return };
            // SAFETY: the event is live.
            if unsafe { backend.has_passed(slot.event) } {
                self.reclaim(slot);
            } else {
                self.returned.push_back(slot);
                busy += 1;
            }
        }
    }

    fn reclaim(&mut self, slot: Slot) {
        self.blocks[slot.block].give_back(slot.addresses);
        self.spare_events.push(slot.event);
    }
}
