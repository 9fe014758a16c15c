//! Keeps the promise that pageable memory is done with on return, where the driver does the copy.
//!
//! NVIDIA makes no such promise for `cuMemcpy3DAsync_v2`, so the call waits for its stream. But a small
//! upload must not be held up by a busy stream, so there the driver gets a copy of the source instead.
//!
//! Either way costs 2 to 4 µs, which would put a small copy behind the driver. So a small copy
//! does without, if no GPU can reach pageable memory. The driver must then move those bytes with the
//! CPU, and a test on the GPU confirms that it does so before it returns.

use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUmemorytype};
use gpu_memcpy_sys::{CudaResult, Transfer};

use super::staging::MOST_KEPT_BYTES;
use super::{Call, Engine, Failure, cpu};
use crate::route::Route;
use crate::shape::{DST, ONCE, Region, SRC};

/// From this size, keeping the promise costs less than a tenth of a copy's time.
const SMALL_COPY_BYTES: usize = 512 << 10;

/// From this size, waiting for an idle stream is faster than copying the source.
const WORTH_A_WAIT_BYTES: usize = 128 << 10;

/// An upload of up to this size never waits for earlier work.
const MOST_COPIED_SOURCE_BYTES: usize = 1 << 20;

/// What a copy of a source takes besides its bytes, in the list of copies and in the allocator.
const BYTES_AROUND_A_SOURCE: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum IsPageable {
    No,
    Yes,
    /// The driver could not say. The memory may be pinned, so the CPU must not touch it either.
    Unknown,
}

/// What a call has done about the pageable memory that it gave to the driver.
#[derive(Default)]
pub struct PageableUse {
    /// The copies of sources that the driver got instead, and the memory that they take in all.
    sources: Vec<Vec<u8>>,
    source_bytes: usize,
    must_wait: bool,
    /// The route of the last such copy, for an error.
    route: Option<Route>,
}

impl Call<'_> {
    pub(super) fn driver_finishes_before_return(&self, part: &Transfer<'_>) -> bool {
        bytes_of(part) < SMALL_COPY_BYTES && !self.engine.gpu.may_reach_pageable_memory
    }

    /// Sends a part that may have a pageable side.
    ///
    /// # Safety
    /// As for `Copier::copy`. The descriptor and the sides must be those of `part`.
    pub(super) unsafe fn send_pageable(
        &mut self,
        part: &Transfer<'_>,
        mut descriptor: CUDA_MEMCPY3D,
        sides: [IsPageable; 2],
        route: Route,
    ) -> CudaResult<()> {
        let (gpu, stream) = (&self.engine.gpu, self.stream);
        // A captured copy uses its memory when the graph runs, and the caller keeps it until then.
        let is_already_safe = self.pageable.must_wait
            || self.driver_finishes_before_return(part)
            || self.is_capturing() == Ok(true);
        // SAFETY: the caller's promise is the same, and a copy of the source outlives the driver's use of it.
        unsafe {
            if !is_already_safe {
                let is_upload = sides[SRC] == IsPageable::Yes && sides[DST] == IsPageable::No;
                if is_upload && bytes_of(part) >= WORTH_A_WAIT_BYTES && gpu.is_idle(stream) {
                    return gpu.enqueue(&descriptor, stream).and_then(|()| gpu.wait_for(stream));
                }
                self.pageable.route = Some(route);
                self.pageable.must_wait =
                    !(is_upload && self.pageable.replace_source(part, &mut descriptor));
            }
            gpu.enqueue(&descriptor, stream)
        }
    }

    /// Leaves the copies of sources with the copier until the stream has passed them, or else waits.
    pub(super) fn finish_with_pageable_memory(&mut self) -> Result<(), Failure> {
        let Some(route) = self.pageable.route else { return Ok(()) };
        let PageableUse { mut sources, source_bytes, must_wait, .. } =
            std::mem::take(&mut self.pageable);
        let Engine { gpu, staging, .. } = self.engine;
        // A slot's event works only in the copier's own context.
        let can_keep = !must_wait && self.check_contexts().is_ok();
        // SAFETY: the stream is live.
        let finished = unsafe {
            match can_keep.then(|| staging.slots.keep(gpu, &mut sources, source_bytes)).flatten() {
                Some(slot) => slot.record(self.stream),
                None => gpu.wait_for(self.stream),
            }
        };
        finished.map_err(|status| {
            // The driver may still read them.
            std::mem::forget(sources);
            Failure { index: self.enqueued.saturating_sub(1), status, route }
        })
    }
}

impl PageableUse {
    /// Points the descriptor at a packed copy of the part's source. Returns false if that is too large.
    ///
    /// # Safety
    /// The CPU must be free to read the source.
    unsafe fn replace_source(
        &mut self,
        part: &Transfer<'_>,
        descriptor: &mut CUDA_MEMCPY3D,
    ) -> bool {
        let (extent @ [width, height, _], bytes) = (part.extent_in_bytes(), bytes_of(part));
        let source_bytes =
            self.source_bytes.saturating_add(bytes).saturating_add(BYTES_AROUND_A_SOURCE);
        if bytes > MOST_COPIED_SOURCE_BYTES || source_bytes > MOST_KEPT_BYTES {
            return false;
        }
        let mut source = Vec::<u8>::with_capacity(bytes);
        let address = source.as_mut_ptr();
        // SAFETY: the caller vouches for the source, and the vector has room for all of it.
        unsafe {
            cpu::copy(&Region::packing(part.src(), extent, address.expose_provenance()), ONCE)
        };
        (descriptor.srcMemoryType, descriptor.srcHost) = (CUmemorytype::Host, address.cast());
        (descriptor.srcPitch, descriptor.srcHeight) = (width, height);
        self.sources.push(source);
        self.source_bytes = source_bytes;
        true
    }
}

fn bytes_of(part: &Transfer<'_>) -> usize {
    part.extent_in_bytes().iter().product()
}
