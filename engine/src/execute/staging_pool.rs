//! Staging buffers are the engine's own pinned memory, which the GPU may use after a call has returned. The copiers of a
//! context share them, and each copier passes its own limit.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use super::block::Block;
use super::marks::Mark;
use crate::backend::Backend;
use crate::cpu::MAX_CHUNKS_IN_FLIGHT;
use crate::lock::lock;
use crate::tuning::MIN_STAGING_BYTES;

pub const MIN_BLOCK_BYTES: usize = 1 << 20;
const MAX_BLOCK_BYTES: usize = 4 << 20;

/// Every buffer starts on a cache line of its own.
const BUFFER_ALIGNMENT: usize = 256;

/// The most that dropped copiers leave pinned in one context.
const MAX_SPARE_BYTES: usize = 64 << 20;

/// No method waits for the GPU with the lock held. Each needs its back end current, with capture relaxed.
#[derive(Default)]
pub struct StagingPool(Mutex<Stock>);

#[derive(Default)]
struct Stock {
    blocks: Vec<Block>,
    /// The size of the blocks, including the blocks that a thread is allocating now.
    pinned_bytes: usize,
    /// The size of the buffers that calls hold.
    held_bytes: usize,
    pending: Vec<Pending>,
}

/// A buffer that no call holds, but that a stream may still be using.
struct Pending {
    buffer: StagingBuffer,
    stream_key: u64,
    mark: Arc<Mark>,
}

pub struct StagingBuffer {
    pub addresses: Range<usize>,
    /// What to add to the addresses for a kernel.
    pub to_device: isize,
}

impl StagingPool {
    /// The most that a new buffer should have. A call takes at most a quarter of what no other call holds, so
    /// that late calls still get some.
    pub fn best_size(&self, limit: usize) -> usize {
        let left = limit.saturating_sub(lock(&self.0).held_bytes);
        1 << (left / 4 / MAX_CHUNKS_IN_FLIGHT).clamp(MIN_STAGING_BYTES, block_bytes(limit)).ilog2()
    }

    /// Whether a stream's backlog takes more than is left for all other streams.
    pub fn has_used_its_share(&self, stream_key: u64, limit: usize) -> bool {
        let stock = self.reclaimed();
        let own = stock.pending_bytes(|pending| pending.stream_key == stream_key);
        own > 0 && own >= limit.saturating_sub(stock.held_bytes + stock.pending_bytes(|_| true))
    }

    /// A free buffer, if the limit leaves room.
    pub fn take(&self, backend: &dyn Backend, bytes: usize, limit: usize) -> Option<StagingBuffer> {
        let (bytes, mut stock) = (bytes.next_multiple_of(BUFFER_ALIGNMENT), self.reclaimed());
        if let Some(buffer) = stock.cut(bytes) {
            return Some(buffer);
        }
        let block_bytes = block_bytes(limit);
        if stock.pinned_bytes + block_bytes > limit || bytes > block_bytes {
            return None;
        }
        stock.pinned_bytes += block_bytes;
        drop(stock);
        let block = Block::allocate(backend, block_bytes);
        let mut stock = lock(&self.0);
        stock.pinned_bytes -= if block.is_some() { 0 } else { block_bytes };
        stock.blocks.push(block?);
        stock.cut(bytes)
    }

    /// Takes a buffer back, to be used again once the mark has passed, or at once if there is no mark.
    pub fn give_back(&self, buffer: StagingBuffer, stream_key: u64, mark: Option<Arc<Mark>>) {
        let mut stock = lock(&self.0);
        stock.held_bytes -= buffer.addresses.len();
        match mark {
            Some(mark) => stock.pending.push(Pending { buffer, stream_key, mark }),
            None => reclaim(&mut stock.blocks, &buffer),
        }
    }

    /// Frees the unused blocks that only a copier with so high a limit can have allocated.
    pub fn trim(&self, backend: &dyn Backend, limit: usize) {
        loop {
            let mut stock = self.reclaimed();
            let unused = stock.blocks.iter().position(|block| !block.is_in_use());
            let Some(index) = unused.filter(|_| stock.pinned_bytes.min(limit) > MAX_SPARE_BYTES)
            else {
                return;
            };
            let block = stock.blocks.swap_remove(index);
            stock.pinned_bytes -= block.host.len();
            drop(stock);
            block.free(backend);
        }
    }

    /// The stock, after the buffers whose marks have passed are freed.
    fn reclaimed(&self) -> MutexGuard<'_, Stock> {
        let mut stock = lock(&self.0);
        let Stock { blocks, pending, .. } = &mut *stock;
        pending.retain(|Pending { buffer, mark, .. }| {
            let has_passed = mark.has_passed();
            if has_passed {
                reclaim(blocks, buffer);
            }
            !has_passed
        });
        stock
    }
}

impl Stock {
    fn cut(&mut self, bytes: usize) -> Option<StagingBuffer> {
        let buffer = self.blocks.iter_mut().find_map(|block| {
            let to_device = block.device.wrapping_sub(block.host.start) as isize;
            Some(StagingBuffer { addresses: block.take(bytes)?, to_device })
        })?;
        self.held_bytes += bytes;
        Some(buffer)
    }

    fn pending_bytes(&self, is_counted: impl Fn(&&Pending) -> bool) -> usize {
        self.pending.iter().filter(is_counted).map(|pending| pending.buffer.addresses.len()).sum()
    }
}

fn reclaim(blocks: &mut [Block], buffer: &StagingBuffer) {
    let block = blocks.iter_mut().find(|block| block.host.contains(&buffer.addresses.start));
    block.expect("a block stays while it has buffers").give_back(buffer.addresses.clone());
}

fn block_bytes(limit: usize) -> usize {
    1 << (limit / MAX_CHUNKS_IN_FLIGHT).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES).ilog2()
}
