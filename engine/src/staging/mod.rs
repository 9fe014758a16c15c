//! Pageable memory: threads pack one chunk while the GPU moves others.

mod crew;
mod pack;
mod ring;

use std::ptr;

use gpu_memcpy_sys::CudaResult;
use gpu_memcpy_sys::cuda::{CUmemorytype, CUstream};

use crate::driver::Gpu;
use crate::kernel::{Kernels, Reach};
use crate::options::Options;
use crate::plan::{self, Memory};
use crate::region::{Linear, Region};
use crate::route::Route;
use crew::{Crew, LANES};
use ring::{LEAST_SLOT_BYTES, Ring, Slot};

pub struct Staging {
    ring: Ring,
    crew: Crew,
}

/// The GPU's half of a staged copy: between a slot and device memory.
pub struct Link<'a> {
    pub gpu: &'a Gpu,
    pub kernels: Option<&'a Kernels>,
    pub stream: CUstream,
    pub is_upload: bool,
}

impl Staging {
    /// `None` if the options turn staging off.
    pub fn new(options: &Options) -> Option<Self> {
        Some(Self { ring: Ring::new(options.staging_bytes)?, crew: Crew::new(options.threads) })
    }

    pub fn has_room(&self, gpu: &Gpu) -> bool {
        let _relaxed = gpu.relax_capture();
        self.ring.has_room(gpu)
    }

    /// Copies the region, or returns `None` with nothing done if no slot is free. On return the
    /// pageable side is no longer in use.
    ///
    /// # Safety
    /// The pageable side's rows must be valid for this call, and the device side's span accessible
    /// until the copy ends. The stream must be of the current context, and not capturing.
    pub unsafe fn copy(&self, link: &Link<'_>, region: &Region) -> Option<CudaResult<()>> {
        let _relaxed = link.gpu.relax_capture();
        let chunks =
            region.pieces((region.bytes() / 4).clamp(LEAST_SLOT_BYTES, self.ring.slot_bytes));
        let lease = self.ring.lease(link.gpu, chunks.len().min(LANES))?;
        // SAFETY: the caller's promise is the same, and each chunk fits a slot.
        Some(unsafe { self.pipeline(link, chunks, &lease.slots) })
    }

    /// Each chunk fills a slot and then drains from it: one by the CPU, the other by the GPU.
    /// Filling runs ahead by half of the slots, so that neither ever runs out of work.
    ///
    /// # Safety
    /// As for `copy`. The slots must be free, and each large enough for any chunk.
    unsafe fn pipeline(
        &self,
        link: &Link<'_>,
        chunks: impl ExactSizeIterator<Item = Region> + Clone,
        slots: &[Slot],
    ) -> CudaResult<()> {
        let shift = self.crew.shift();
        let (fills_by_cpu, drains_by_cpu) = (link.is_upload, !link.is_upload);
        let start = |by_cpu: bool, index: usize, chunk: &Region| -> CudaResult<()> {
            let lane = index % slots.len();
            let slot = &slots[lane];
            let packed = Linear::packed(slot.host.expose_provenance(), chunk.extent);
            // SAFETY: the slot's previous step has finished, and the caller vouches for the chunk.
            // The shift is dropped, and so finished, before this function returns.
            unsafe {
                match (by_cpu, link.is_upload) {
                    (true, true) => {
                        shift.start(lane, Region::merged(chunk.src, packed, chunk.extent))
                    }
                    (true, false) => {
                        shift.start(lane, Region::merged(packed, chunk.dst, chunk.extent))
                    }
                    (false, _) => link.enqueue(chunk, slot)?,
                }
            }
            Ok(())
        };
        let finish = |by_cpu: bool, index: usize| {
            let lane = index % slots.len();
            if !by_cpu {
                return slots[lane].wait(link.gpu);
            }
            shift.finish(lane);
            Ok(())
        };

        let mut fills = chunks.clone().enumerate();
        for (index, chunk) in chunks.enumerate() {
            let due = if index == 0 { slots.len() / 2 + 1 } else { 1 };
            for (ahead, chunk) in fills.by_ref().take(due) {
                if ahead >= slots.len() {
                    finish(drains_by_cpu, ahead)?;
                }
                start(fills_by_cpu, ahead, &chunk)?;
            }
            finish(fills_by_cpu, index)?;
            start(drains_by_cpu, index, &chunk)?;
        }
        Ok(())
    }

    /// Waits for the copies in flight, and frees the slots.
    pub fn free(&mut self, gpu: &Gpu) {
        let _relaxed = gpu.relax_capture();
        // SAFETY: the context outlives the copier.
        if unsafe { (gpu.functions.cuCtxPushCurrent_v2)(gpu.context) }.result().is_ok() {
            self.ring.free(gpu);
            // SAFETY: this undoes the push.
            let _ = unsafe { (gpu.functions.cuCtxPopCurrent_v2)(&mut ptr::null_mut()) };
        }
    }
}

impl Link<'_> {
    /// Enqueues the copy between `slot` and the chunk's device side, and then the slot's event.
    ///
    /// # Safety
    /// As for `Staging::copy`. The chunk must fit the slot, which the CPU must leave until the event.
    unsafe fn enqueue(&self, chunk: &Region, slot: &Slot) -> CudaResult<()> {
        let through = |address| match self.is_upload {
            true => Region::merged(Linear::packed(address, chunk.extent), chunk.dst, chunk.extent),
            false => Region::merged(chunk.src, Linear::packed(address, chunk.extent), chunk.extent),
        };
        let (sides, types) = match self.is_upload {
            true => ([Memory::Pinned, Memory::Device], [CUmemorytype::Host, CUmemorytype::Device]),
            false => ([Memory::Device, Memory::Pinned], [CUmemorytype::Device, CUmemorytype::Host]),
        };
        let region = through(slot.host.expose_provenance());
        // SAFETY: the slot is pinned, and the caller vouches for the device side and the stream.
        unsafe {
            match self.kernels.filter(|_| plan::choose(&region, sides, 1) == Route::Kernel) {
                Some(kernels) => kernels.copy(
                    self.gpu,
                    &through(slot.device as usize),
                    Reach::Host,
                    self.stream,
                )?,
                None => self
                    .gpu
                    .driver
                    .cuMemcpy3DAsync_v2(&region.descriptor(types), self.stream)
                    .result()?,
            }
            slot.record(self.gpu, self.stream)
        }
    }
}
