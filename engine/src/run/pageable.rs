//! Keeps the promise that pageable memory is done with on return, where the driver does the copy.
//!
//! NVIDIA makes no such promise for `cuMemcpy3DAsync_v2`. So a call waits for its stream at its end.
//! An upload must not be held up by a busy stream, so there the driver gets a copy of the source instead.
//!
//! Either way costs 2 to 4 µs, which would put a small copy behind the driver. So a small lone copy
//! does without, if the GPU cannot reach pageable memory. The driver must then move those bytes with
//! the CPU, and a test on the GPU confirms that it does so before it returns.

use std::ptr;

use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUmemorytype};
use gpu_memcpy_sys::{CudaResult, Transfer};

use super::staging::Slot;
use super::{Call, Engine, Failure, cpu};
use crate::route::Route;
use crate::shape::{DST, ONCE, Region, SRC};

/// From this size, keeping the promise costs less than a tenth of a copy's time.
const SMALL_COPY_BYTES: usize = 512 << 10;

/// A call puts this much of its sources into slots at most, and then waits instead. Each counts for a
/// page at least, which bounds the number of events too.
const MOST_HELD_BYTES: usize = 4 << 20;
const LEAST_COUNTED_BYTES: usize = 4096;

/// What a side of a copy for the driver was found to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    /// An array, or device, pinned or managed memory.
    NotPageable,
    Pageable,
    /// It may be pageable, but the CPU must not touch it out of stream order.
    Uncertain,
}

impl Found {
    pub fn may_be_pageable(self) -> bool {
        matches!(self, Self::Pageable | Self::Uncertain)
    }
}

/// What a call has done about the pageable memory that it gave to the driver.
#[derive(Default)]
pub struct PageableUse {
    held_bytes: usize,
    /// Set once the call must wait at its end, to the route of the copy that made it so.
    wait: Option<Route>,
}

impl<'a> Call<'a> {
    /// Whether the driver is known to finish with this part's pageable memory before it returns.
    pub(super) fn is_done_by_the_driver_alone(&self, part: &Transfer<'_>) -> bool {
        let bytes: usize = part.extent_in_bytes().iter().product();
        self.batch_len == 1
            && bytes < SMALL_COPY_BYTES
            && !self.engine.gpu.may_reach_pageable_memory
    }

    /// Sends a part that may have a pageable side.
    ///
    /// # Safety
    /// As for `Copier::copy`. The descriptor and the sides must be those of `part`.
    pub(super) unsafe fn send_pageable(
        &mut self,
        part: &Transfer<'_>,
        descriptor: CUDA_MEMCPY3D,
        sides: [Found; 2],
        route: Route,
    ) -> CudaResult<()> {
        let (gpu, bytes) = (&self.engine.gpu, part.extent_in_bytes().iter().product::<usize>());
        let needs_nothing = self.is_done_by_the_driver_alone(part) && self.check_contexts().is_ok()
            || self.pageable.wait.is_some()
            // A captured copy uses its memory when the graph runs, and the caller keeps it until then.
            || self.is_capturing() == Ok(true);
        if !needs_nothing {
            if sides[SRC] == Found::Pageable && !sides[DST].may_be_pageable() {
                if let Some(slot) = self.slot_for_source(bytes) {
                    // SAFETY: the caller's promise is the same, and the slot has room for the source.
                    return unsafe { self.upload_from_slot(part, descriptor, &slot) };
                }
            }
            self.pageable.wait = Some(route);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { gpu.enqueue(&descriptor, self.stream) }
    }

    pub(super) fn wait_for_pageable_memory(&mut self) -> Result<(), Failure> {
        let Some(route) = self.pageable.wait.take() else { return Ok(()) };
        // SAFETY: the stream is live.
        let waited = unsafe { self.engine.gpu.wait_for(self.stream) };
        waited.map_err(|status| Failure { index: self.enqueued.saturating_sub(1), status, route })
    }

    /// `None` if it is better to wait, or there is no slot.
    fn slot_for_source(&mut self, bytes: usize) -> Option<Slot<'a>> {
        let (Engine { gpu, staging, .. }, is_first) = (self.engine, self.pageable.held_bytes == 0);
        self.pageable.held_bytes += bytes.max(LEAST_COUNTED_BYTES);
        // SAFETY: the stream is live.
        let is_idle = || unsafe { gpu.is_idle(self.stream) };
        if self.pageable.held_bytes > MOST_HELD_BYTES || is_first && is_idle() {
            return None;
        }
        // A slot's event works only in the copier's own context.
        self.check_contexts().ok()?;
        staging.slots.take_pageable(gpu, bytes)
    }

    /// # Safety
    /// As for `send_pageable`. The source must be pageable, and fit the slot.
    unsafe fn upload_from_slot(
        &self,
        part: &Transfer<'_>,
        mut descriptor: CUDA_MEMCPY3D,
        slot: &Slot<'_>,
    ) -> CudaResult<()> {
        let extent @ [width, height, _] = part.extent_in_bytes();
        descriptor.srcMemoryType = CUmemorytype::Host;
        descriptor.srcHost = ptr::with_exposed_provenance(slot.host);
        (descriptor.srcPitch, descriptor.srcHeight) = (width, height);
        // SAFETY: the caller vouches for both sides. The slot is free, and is kept until its event.
        unsafe {
            cpu::copy(&Region::packing(part.src(), extent, slot.host), ONCE);
            self.engine.gpu.enqueue(&descriptor, self.stream).and(slot.record(self.stream))
        }
    }
}
