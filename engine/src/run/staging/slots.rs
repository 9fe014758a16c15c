//! The pinned slots that pageable memory passes through.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gpu_memcpy_sys::CudaResult;
use gpu_memcpy_sys::cuda::{CUevent, CUevent_flags, CUstream};

use crate::gpu::Gpu;

/// The driver uploads this much without waiting for the stream. With one slot to hold it, so do we.
pub const LEAST_SLOT_BYTES: usize = 1 << 20;
const MOST_SLOT_BYTES: usize = 4 << 20;

/// Pinned memory, and the event that follows the GPU's last use of it.
pub struct Slot {
    pub host: *mut c_void,
    pub device: u64,
    event: CUevent,
}

// SAFETY: a slot owns its memory and its event, which any thread may use.
unsafe impl Send for Slot {}

impl Slot {
    fn allocate(gpu: &Gpu, bytes: usize) -> Option<Self> {
        let mut slot = Self { host: ptr::null_mut(), device: 0, event: ptr::null_mut() };
        // SAFETY: each output has a place to go, and each call gets what the one before it made.
        let is_whole = unsafe {
            gpu.driver.cuMemAllocHost_v2(&mut slot.host, bytes).result().ok()?;
            gpu.driver.cuMemHostGetDevicePointer_v2(&mut slot.device, slot.host, 0).result().is_ok()
                && gpu
                    .driver
                    .cuEventCreate(&mut slot.event, CUevent_flags::CU_EVENT_DISABLE_TIMING.0)
                    .result()
                    .is_ok()
        };
        if is_whole {
            return Some(slot);
        }
        // SAFETY: nothing has used the memory.
        let _ = unsafe { gpu.driver.cuMemFreeHost(slot.host) };
        None
    }

    /// Marks the slot as in use until the stream has done its work so far.
    ///
    /// # Safety
    /// The stream must be live.
    pub unsafe fn record(&self, gpu: &Gpu, stream: CUstream) -> CudaResult<()> {
        // SAFETY: the event is live, and the caller vouches for the stream.
        let recorded = unsafe { gpu.driver.cuEventRecord(self.event, stream) }.result();
        if recorded.is_err() {
            // SAFETY: the stream is live. With no event the slot would look free, so wait until it is.
            let _ = unsafe { gpu.driver.cuStreamSynchronize(stream) };
        }
        recorded
    }

    pub fn wait(&self, gpu: &Gpu) -> CudaResult<()> {
        // SAFETY: the event is live.
        unsafe { gpu.driver.cuEventSynchronize(self.event) }.result()
    }

    fn is_free(&self, gpu: &Gpu) -> bool {
        // SAFETY: the event is live.
        unsafe { gpu.driver.cuEventQuery(self.event) }.result().is_ok()
    }

    fn free(self, gpu: &Gpu) {
        // After a failed wait the GPU may still use the memory, so it is left to the context.
        if self.wait(gpu).is_ok() {
            // SAFETY: the GPU is done with both, and this was their only owner.
            let _ = unsafe {
                [gpu.driver.cuEventDestroy_v2(self.event), gpu.driver.cuMemFreeHost(self.host)]
            };
        }
    }
}

/// Its methods may only run with capture relaxed. None waits for the GPU with the lock held.
pub struct StagingSlots {
    pub slot_bytes: usize,
    stock: Mutex<Stock>,
}

struct Stock {
    /// The slots that no call holds, though the GPU may still be using them.
    returned: Vec<Slot>,
    unallocated: usize,
}

/// Slots that one call has to itself. They go back when it drops.
pub struct Lease<'a> {
    owner: &'a StagingSlots,
    pub slots: Vec<Slot>,
}

impl StagingSlots {
    /// Slots of at most `bytes` in all, if that is enough for one.
    pub fn new(bytes: usize) -> Option<Self> {
        let slot_bytes = (bytes / 4).clamp(LEAST_SLOT_BYTES, MOST_SLOT_BYTES);
        let stock = Mutex::new(Stock { returned: Vec::new(), unallocated: bytes / slot_bytes });
        (bytes >= slot_bytes).then_some(Self { slot_bytes, stock })
    }

    pub fn has_room(&self, gpu: &Gpu) -> bool {
        let stock = self.stock();
        stock.unallocated > 0 || stock.returned.iter().any(|slot| slot.is_free(gpu))
    }

    /// From one to `most` free slots, if there are any.
    pub fn lease(&self, gpu: &Gpu, most: usize) -> Option<Lease<'_>> {
        let slots: Vec<_> = (0..most).map_while(|_| self.take(gpu)).collect();
        (!slots.is_empty()).then(|| Lease { owner: self, slots })
    }

    fn take(&self, gpu: &Gpu) -> Option<Slot> {
        let mut stock = self.stock();
        // The last one returned is the likeliest to be in the CPU's cache.
        if let Some(index) = stock.returned.iter().rposition(|slot| slot.is_free(gpu)) {
            return Some(stock.returned.remove(index));
        }
        stock.unallocated = stock.unallocated.checked_sub(1)?;
        drop(stock);
        let slot = Slot::allocate(gpu, self.slot_bytes);
        self.stock().unallocated += usize::from(slot.is_none());
        slot
    }

    /// Waits for the slots and frees them. The GPU's context must be current.
    pub fn free(&mut self, gpu: &Gpu) {
        let returned = std::mem::take(&mut self.stock().returned);
        returned.into_iter().for_each(|slot| slot.free(gpu));
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.owner.stock().returned.append(&mut self.slots);
    }
}
