//! Pageable memory passes through pinned slots: threads pack one chunk while the GPU moves others.

mod slots;
mod threads;

use std::ptr;

use gpu_memcpy_sys::cuda::CUstream;
use gpu_memcpy_sys::{CudaResult, MemoryKind};

use super::Engine;
use super::kernels::Launcher;
use crate::gpu::Gpu;
use crate::options::Options;
use crate::plan::{self, Chunk, Memory, Reach};
use crate::route::Route;
use crate::shape::{DST, Descriptors, Offset, Region, SRC};
use slots::{LEAST_SLOT_BYTES, Slot, StagingSlots};
use threads::{PackingThreads, SLOTS_IN_A_COPY};

pub struct Staging {
    slots: StagingSlots,
    threads: PackingThreads,
}

/// The GPU's step of a staged copy, which is between a slot and device memory.
pub struct GpuStep<'a> {
    pub engine: &'a Engine,
    pub stream: CUstream,
    /// Of the whole copy, so one of them is pageable.
    pub sides: [Memory; 2],
    pub kinds: [MemoryKind; 2],
}

impl Staging {
    /// `None` if the options turn staging off.
    pub fn new(options: &Options) -> Option<Self> {
        Some(Self {
            slots: StagingSlots::new(options.staging_bytes)?,
            threads: PackingThreads::new(options.threads),
        })
    }

    pub fn has_room(&self, gpu: &Gpu) -> bool {
        let _relaxed = gpu.relax_capture();
        self.slots.has_room(gpu)
    }

    /// Copies the region at each offset, or returns `None` with nothing done if no slot is free.
    /// With `may_wait`, it first waits for the stream to free one. On return the pageable side is no
    /// longer in use.
    ///
    /// # Safety
    /// The pageable side's rows must be valid for this call, and the device side's spans accessible
    /// until the copy ends. The stream must be of the current context, and not capturing.
    pub unsafe fn copy(
        &self,
        step: &GpuStep<'_>,
        region: &Region,
        offsets: &[Offset],
        may_wait: bool,
    ) -> Option<CudaResult<()>> {
        let gpu = &step.engine.gpu;
        let _relaxed = gpu.relax_capture();
        let chunk_bytes =
            (region.bytes() * offsets.len() / 4).clamp(LEAST_SLOT_BYTES, self.slots.slot_bytes);
        let chunks = plan::chunks(region, offsets, step.host_side(), chunk_bytes & !15);
        let lease = || self.slots.lease(gpu, chunks.clone().take(SLOTS_IN_A_COPY).count());
        // SAFETY: the caller vouches for the stream.
        let after_waiting =
            || (may_wait && unsafe { gpu.wait_for(step.stream) }.is_ok()).then(lease)?;
        let lease = lease().or_else(after_waiting)?;
        // SAFETY: the caller's promise is the same, and each chunk fits a slot.
        Some(unsafe { self.pipeline(step, chunks.clone(), &lease.slots) })
    }

    /// Each chunk takes two steps, into a slot and out of it: one by the CPU, and one by the GPU.
    /// The first steps run ahead by half of the slots, so that neither processor runs out of work.
    ///
    /// # Safety
    /// As for `copy`. The slots must be free, and each large enough for any chunk.
    unsafe fn pipeline<'c>(
        &self,
        gpu_step: &GpuStep<'_>,
        chunks: impl Iterator<Item = Chunk<'c>> + Clone,
        slots: &[Slot],
    ) -> CudaResult<()> {
        let packing = self.threads.start_copy();
        // A step is named for the side of the copy that it touches.
        let start = |side: usize, index: usize, chunk: &Chunk<'_>| {
            let slot = &slots[index % slots.len()];
            let (region, offsets) = &chunk.steps(slot.host.expose_provenance())[side];
            // SAFETY: the slot's previous step has finished, and the caller vouches for the chunk.
            // The packing is dropped, and so finished, before this function returns.
            unsafe {
                if side != gpu_step.host_side() {
                    return gpu_step.enqueue(region, offsets, slot);
                }
                packing.start(index % slots.len(), region, offsets);
            }
            Ok(())
        };
        let finish = |side: usize, index: usize| {
            if side != gpu_step.host_side() {
                return slots[index % slots.len()].wait(&gpu_step.engine.gpu);
            }
            packing.finish(index % slots.len());
            Ok(())
        };

        let mut first_steps = chunks.clone().enumerate();
        for (index, chunk) in chunks.enumerate() {
            let due = if index == 0 { slots.len() / 2 + 1 } else { 1 };
            for (ahead, chunk) in first_steps.by_ref().take(due) {
                if ahead >= slots.len() {
                    finish(DST, ahead)?;
                }
                start(SRC, ahead, &chunk)?;
            }
            finish(SRC, index)?;
            start(DST, index, &chunk)?;
        }
        Ok(())
    }

    /// Waits for the copies in flight, and frees the slots.
    pub fn free(&mut self, gpu: &Gpu) {
        let _relaxed = gpu.relax_capture();
        // SAFETY: the context outlives the copier.
        if unsafe { gpu.driver.cuCtxPushCurrent_v2(gpu.context) }.result().is_ok() {
            self.slots.free(gpu);
            // SAFETY: this undoes the push.
            let _ = unsafe { gpu.driver.cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
        }
    }
}

impl GpuStep<'_> {
    fn host_side(&self) -> usize {
        if self.sides[SRC] == Memory::Pageable { SRC } else { DST }
    }

    /// Enqueues a copy whose host side is in `slot`, and then the slot's event.
    ///
    /// # Safety
    /// As for `Staging::copy`. The CPU must leave the slot alone until the event.
    unsafe fn enqueue(&self, region: &Region, offsets: &[Offset], slot: &Slot) -> CudaResult<()> {
        let (Engine { gpu, kernels, .. }, mut sides, mut to_device) =
            (self.engine, self.sides, [0; 2]);
        sides[self.host_side()] = Memory::Pinned;
        to_device[self.host_side()] =
            (slot.device as usize).wrapping_sub(slot.host.addr()) as isize;
        // SAFETY: the slot is pinned, and the caller vouches for the device's side and the stream.
        unsafe {
            let enqueued =
                match (plan::choose_route(region, offsets.len(), sides, offsets.len()), kernels) {
                    (Route::Kernel, Ok(kernels)) => {
                        let mut launcher = Launcher::new(gpu, kernels, self.stream);
                        launcher
                            .copy(&region.moved(to_device), offsets, Reach::of(sides), false)
                            .and_then(|()| launcher.flush())
                    }
                    _ => {
                        let descriptors = Descriptors::of(region);
                        gpu.copy(
                            offsets
                                .iter()
                                .flat_map(|offset| descriptors.transfers(*offset, self.kinds)),
                            self.stream,
                        )
                    }
                };
            // A step that failed half way still uses the slot.
            enqueued.and(slot.record(gpu, self.stream))
        }
    }
}
