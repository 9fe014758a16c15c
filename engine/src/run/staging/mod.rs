//! Passes host memory through pinned slots. Threads pack one chunk while the GPU moves others.

mod block;
mod slots;
mod threads;

use std::sync::Arc;

use gpu_memcpy_sys::cuda::CUstream;
use gpu_memcpy_sys::{CudaResult, MemoryKind};

use super::Engine;
use super::launcher::Launcher;
use crate::gpu::Gpu;
use crate::options::Options;
use crate::plan::{self, Chunk, Reach, SLOTS_IN_A_COPY};
use crate::shape::{DST, Descriptors, Offset, Region, SRC};
use slots::StagingSlots;
pub use slots::{MOST_KEPT_BYTES, Slot, SpareBlocks};
use threads::PackingThreads;

pub struct Staging {
    pub slots: StagingSlots,
    pub threads: PackingThreads,
}

/// The GPU's step of a staged copy, which is between a slot and device memory.
pub struct GpuStep<'a> {
    pub engine: &'a Engine,
    pub stream: CUstream,
    pub host_side: usize,
    pub kinds: [MemoryKind; 2],
    pub takes_kernel: bool,
}

impl Staging {
    pub fn new(options: &Options, spare_blocks: Option<Arc<SpareBlocks>>) -> Self {
        Self {
            slots: StagingSlots::new(options.staging_bytes, spare_blocks),
            threads: PackingThreads::new(options.threads),
        }
    }

    pub fn is_on(&self) -> bool {
        self.slots.block_bytes > 0
    }

    pub fn has_room(&self, gpu: &Gpu, region: &Region, copies: usize) -> bool {
        self.slots.has_room(gpu, plan::slot_bytes(region, copies, self.slots.block_bytes))
    }

    /// Copies the region at each offset, or returns `None` with nothing done if no slot is free.
    /// On return the host's side is no longer in use.
    ///
    /// # Safety
    /// The CPU must be free to use the host side's rows during this call, and the device side's spans
    /// must be accessible until the copy ends. The stream must be of the current context, and not
    /// capturing. Staging must be on.
    pub unsafe fn copy(
        &self,
        step: &GpuStep<'_>,
        region: &Region,
        offsets: &[Offset],
    ) -> Option<CudaResult<()>> {
        let gpu = &step.engine.gpu;
        let _relaxed = gpu.relax_capture();
        let slot_bytes = plan::slot_bytes(region, offsets.len(), self.slots.block_bytes);
        let chunks = plan::chunks(region, offsets, step.host_side, slot_bytes);
        let wanted = chunks.clone().take(SLOTS_IN_A_COPY);
        let slots: Vec<_> = wanted.map_while(|_| self.slots.take(gpu, slot_bytes)).collect();
        // SAFETY: the caller's promise is the same, and each chunk fits a slot.
        (!slots.is_empty()).then(|| unsafe { self.pipeline(step, chunks, &slots) })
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
        slots: &[Slot<'_>],
    ) -> CudaResult<()> {
        let packing = self.threads.start_copy(gpu_step.host_side == SRC);
        // A step is named for the side of the copy that it touches.
        let start = |side: usize, index: usize, chunk: &Chunk<'_>| {
            let slot = &slots[index % slots.len()];
            let (region, offsets) = &chunk.steps(slot.host)[side];
            // SAFETY: the slot's previous step has finished, and the caller vouches for the chunk.
            // The packing is dropped, and so finished, before this function returns.
            unsafe {
                if side != gpu_step.host_side {
                    return gpu_step.enqueue(region, offsets, slot);
                }
                packing.start(index % slots.len(), region, offsets);
            }
            Ok(())
        };
        let finish = |side: usize, index: usize| {
            if side != gpu_step.host_side {
                return slots[index % slots.len()].wait();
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
}

impl GpuStep<'_> {
    /// Enqueues a copy whose host side is in `slot`, and then the slot's event.
    ///
    /// # Safety
    /// As for `Staging::copy`. The CPU must leave the slot alone until the event.
    unsafe fn enqueue(
        &self,
        region: &Region,
        offsets: &[Offset],
        slot: &Slot<'_>,
    ) -> CudaResult<()> {
        let Self { engine, stream, host_side, kinds, takes_kernel } = *self;
        let mut to_device = [0; 2];
        to_device[host_side] = slot.device.wrapping_sub(slot.host) as isize;
        // SAFETY: the slot is pinned, and the caller vouches for the device's side and the stream.
        unsafe {
            let kernels = engine.kernels.as_ref().ok().filter(|_| takes_kernel);
            let enqueued = if let Some(kernels) = kernels {
                let mut launcher = Launcher::new(engine, kernels, stream);
                launcher
                    .copy(&region.moved(to_device), offsets, Reach::Host(host_side), false)
                    .and_then(|()| launcher.flush())
            } else if engine
                .batch_call_for(region, offsets.len(), to_device, stream)
                .is_some_and(|call| call.copy(&engine.gpu.driver, region, offsets, stream).is_ok())
            {
                Ok(())
            } else {
                let descriptors = Descriptors::of(region);
                let parts = |offset: &Offset| descriptors.transfers(*offset, kinds);
                engine.gpu.copy(offsets.iter().flat_map(parts), stream)
            };
            // A step that failed half way still uses the slot.
            enqueued.and(slot.record(stream))
        }
    }
}
