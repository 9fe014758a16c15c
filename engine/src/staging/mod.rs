//! Pageable memory: threads pack one chunk while the GPU moves others.

mod pack;
mod ring;

use std::ptr;

use gpu_memcpy_sys::CudaResult;
use gpu_memcpy_sys::cuda::{CUmemorytype, CUstream};

use crate::driver::Gpu;
use crate::kernel::Kernels;
use crate::options::Options;
use crate::plan::{self, Memory};
use crate::region::{Linear, Region};
use crate::route::Route;
use pack::Packer;
use ring::{LEAST_SLOT_BYTES, Ring, Slot};

/// One being packed, one in flight, and one to absorb their jitter.
const SLOTS_PER_COPY: usize = 3;

pub struct Staging {
    ring: Ring,
    packer: Packer,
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
        Some(Self { ring: Ring::new(options.staging_bytes)?, packer: Packer::new(options.threads) })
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
        let lease = self.ring.lease(link.gpu, chunks.len().min(SLOTS_PER_COPY))?;
        // SAFETY: the caller's promise is the same, and each chunk fits a slot.
        Some(unsafe {
            if link.is_upload {
                self.upload(link, chunks, &lease.slots)
            } else {
                self.download(link, chunks, &lease.slots)
            }
        })
    }

    /// # Safety
    /// As for `copy`. The slots must be free, and each large enough for any chunk.
    unsafe fn upload(
        &self,
        link: &Link<'_>,
        chunks: impl Iterator<Item = Region>,
        slots: &[Slot],
    ) -> CudaResult<()> {
        for (index, (chunk, slot)) in chunks.zip(slots.iter().cycle()).enumerate() {
            if index >= slots.len() {
                slot.wait(link.gpu)?;
            }
            // SAFETY: the slot is free, and the caller vouches for the chunk.
            unsafe {
                self.packer.copy(&Region::merged(
                    chunk.src,
                    packed(slot.host.expose_provenance(), &chunk),
                    chunk.extent,
                ));
                link.enqueue(&chunk, slot)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for `upload`.
    unsafe fn download(
        &self,
        link: &Link<'_>,
        chunks: impl Iterator<Item = Region> + Clone,
        slots: &[Slot],
    ) -> CudaResult<()> {
        let mut ahead = chunks.clone();
        for (slot, chunk) in slots.iter().zip(&mut ahead) {
            // SAFETY: the slot is free, and the caller vouches for the chunk.
            unsafe { link.enqueue(&chunk, slot) }?;
        }
        for (chunk, slot) in chunks.zip(slots.iter().cycle()) {
            slot.wait(link.gpu)?;
            // SAFETY: the slot holds this chunk and is then free, and the caller vouches for the chunks.
            unsafe {
                self.packer.copy(&Region::merged(
                    packed(slot.host.expose_provenance(), &chunk),
                    chunk.dst,
                    chunk.extent,
                ));
                ahead.next().map_or(Ok(()), |next| link.enqueue(&next, slot))?;
            }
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

fn packed(address: usize, chunk: &Region) -> Linear {
    Linear::packed(address, chunk.extent)
}

impl Link<'_> {
    /// Enqueues the copy between `slot` and the chunk's device side, and then the slot's event.
    ///
    /// # Safety
    /// As for `Staging::copy`. The chunk must fit the slot, which the CPU must leave until the event.
    unsafe fn enqueue(&self, chunk: &Region, slot: &Slot) -> CudaResult<()> {
        let through = |address| match self.is_upload {
            true => Region::merged(packed(address, chunk), chunk.dst, chunk.extent),
            false => Region::merged(chunk.src, packed(address, chunk), chunk.extent),
        };
        let (sides, types) = match self.is_upload {
            true => ([Memory::Pinned, Memory::Device], [CUmemorytype::Host, CUmemorytype::Device]),
            false => ([Memory::Device, Memory::Pinned], [CUmemorytype::Device, CUmemorytype::Host]),
        };
        let region = through(slot.host.expose_provenance());
        // SAFETY: the slot is pinned, and the caller vouches for the device side and the stream.
        unsafe {
            match self.kernels.filter(|_| plan::choose(&region, sides, 1) == Route::Kernel) {
                Some(kernels) => {
                    kernels.copy(self.gpu, &through(slot.device as usize), self.stream)?
                }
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
