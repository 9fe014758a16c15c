//! Copies in two steps, through device memory that lasts only for the copy.

use gpu_memcpy_sys::MemoryKind;
use gpu_memcpy_sys::cuda::CUresult;

use super::{Call, Failure, Request};
use crate::memory::Sides;
use crate::plan::{self, Reach};
use crate::route::{Reason, Route};
use crate::shape::{DST, SRC};

/// Why a copy did not go through a temporary buffer. Only with `Failed` was anything enqueued.
pub(super) enum TemporaryError {
    Capturing,
    NoMemory { bytes: usize, status: CUresult },
    Failed(Failure),
}

impl Call<'_> {
    /// Copies the whole source to new device memory, and that to the destination. The buffer's axes have
    /// the order of side `like`.
    ///
    /// # Safety
    /// As for `copy`, but the sides may overlap.
    pub(super) unsafe fn copy_through_temporary(
        &mut self,
        request: Request<'_>,
        like: usize,
    ) -> Result<(), TemporaryError> {
        let (Request { region, offsets, kinds, .. }, gpu) = (request, &self.engine.gpu);
        let (bytes, mut address) = (region.bytes() * offsets.len(), 0);
        let no_temporary = |status| TemporaryError::NoMemory { bytes, status };
        if self.is_capturing().map_err(no_temporary)? {
            return Err(TemporaryError::Capturing);
        }
        let _relaxed = gpu.relax_capture();
        // SAFETY: the stream is live, and the address has a place to go.
        unsafe { gpu.driver.cuMemAllocAsync(&mut address, bytes, self.stream) }
            .result()
            .map_err(no_temporary)?;

        let steps = region.through_each(offsets, address as usize, region.bytes(), like);
        let kinds = [[kinds[SRC], MemoryKind::Device], [MemoryKind::Device, kinds[DST]]];
        let copied = steps.iter().zip(kinds).try_for_each(|((region, offsets), kinds)| {
            // SAFETY: the caller vouches for one side, and the other is the temporary buffer.
            unsafe { self.copy(Request { region, offsets, kinds, transfers: None }) }
                .and_then(|()| self.flush())
        });
        // SAFETY: the stream frees the buffer after the copies that use it.
        let freed = unsafe { gpu.driver.cuMemFreeAsync(address, self.stream) }.result();
        copied
            .and_then(|()| self.record_enqueued(0, freed, Route::Kernel))
            .map_err(TemporaryError::Failed)
    }

    /// Does a copy that would be staged if it had slots. The driver may need a call for each element of
    /// a view, so it only moves the bytes in the host's order, and a kernel reorders them on the device.
    ///
    /// # Safety
    /// As for `copy`. The sides must be proven.
    pub(super) unsafe fn copy_without_slots(
        &mut self,
        request: Request<'_>,
        reason: Reason,
        sides: Sides,
    ) -> Result<(), Failure> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            if let (Reach::Host(side), None, Ok(_)) =
                (Reach::of(sides.memory), request.transfers, &self.launcher)
            {
                if plan::temporary_wins(request.region, side, request.offsets.len()) {
                    match self.copy_through_temporary(request, side) {
                        Ok(()) => return Ok(()),
                        Err(TemporaryError::Failed(failure)) => return Err(failure),
                        Err(TemporaryError::Capturing | TemporaryError::NoMemory { .. }) => {}
                    }
                }
            }
            self.send_to_driver(request, reason, Some(sides))
        }
    }
}
