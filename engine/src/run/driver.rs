//! The driver's route.

use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUmemorytype};
use gpu_memcpy_sys::{CudaResult, MemoryKind, Transfer};

use super::pageable::Found;
use super::{Call, Failure, Request};
use crate::memory;
use crate::plan::{self, Memory};
use crate::route::{Reason, Route};
use crate::shape::{Descriptors, Region};

impl Call<'_> {
    /// The driver goes row by row even where rows adjoin, so it gets a proven transfer merged. It
    /// gets any other as the caller gave it, and so does one whose merged pitch would be too large.
    ///
    /// # Safety
    /// As for `copy`. If `memory` is given, it must be proven.
    pub(super) unsafe fn send_to_driver(
        &mut self,
        request: Request<'_>,
        reason: Reason,
        memory: Option<[Memory; 2]>,
    ) -> Result<(), Failure> {
        let (Request { region, offsets, kinds, transfers }, gpu) = (request, &self.engine.gpu);
        let descriptors = Descriptors::of(region);

        let is_pinned = memory.is_some_and(|memory| memory.contains(&Memory::Pinned));
        // SAFETY: the caller vouches for every copy.
        unsafe {
            if is_pinned && self.takes_batch_call(region, offsets.len()) {
                self.flush()?;
                let result = gpu.copy_pages(region, offsets, self.stream);
                return self.count(offsets.len(), result, Route::Driver(reason));
            }
            match transfers.filter(|_| memory.is_none() || descriptors.count() > 1) {
                Some(transfers) => {
                    transfers.iter().try_for_each(|transfer| self.send([*transfer], reason, memory))
                }
                None => offsets.iter().try_for_each(|offset| {
                    self.send(descriptors.transfers(*offset, kinds), reason, memory)
                }),
            }
        }
    }

    /// Whether these copies of pinned memory go to the driver's batch call.
    pub(super) fn takes_batch_call(&self, region: &Region, copies: usize) -> bool {
        // SAFETY: the stream is live.
        plan::are_large_pages(region, copies)
            && unsafe { self.engine.gpu.takes_batch_call(self.stream) }
    }

    /// Gives the driver the parts of one copy.
    ///
    /// # Safety
    /// As for `send_to_driver`.
    pub(super) unsafe fn send<'t>(
        &mut self,
        parts: impl IntoIterator<Item = Transfer<'t>>,
        reason: Reason,
        memory: Option<[Memory; 2]>,
    ) -> Result<(), Failure> {
        let route = Route::Driver(reason);
        // SAFETY: the caller's promise is the same.
        let result =
            parts.into_iter().try_for_each(|part| unsafe { self.send_part(&part, route, memory) });
        match &mut self.launcher {
            // The table's copies came before this one, so they go out even if it failed.
            Ok(launcher) if launcher.waiting > 0 && result.is_ok() => launcher.waiting += 1,
            _ => self.flush()?,
        }
        self.count(1, result, route)
    }

    /// # Safety
    /// As for `send_to_driver`.
    unsafe fn send_part(
        &mut self,
        part: &Transfer<'_>,
        route: Route,
        memory: Option<[Memory; 2]>,
    ) -> CudaResult<()> {
        let mut descriptor = CUDA_MEMCPY3D::from(*part);
        if route == Route::Driver(Reason::FastEnough) && self.is_done_by_the_driver_alone(part) {
            // SAFETY: the caller's promise is the same. Any question would put this copy behind the
            // driver, which looks both addresses up itself, whatever their types are said to be.
            return unsafe { self.engine.gpu.enqueue(&descriptor, self.stream) };
        }
        let sides = match memory {
            Some(memory) => memory.map(|memory| {
                if memory == Memory::Pageable { Found::Pageable } else { Found::NotPageable }
            }),
            None if part.is_empty() => [Found::NotPageable; 2],
            None => self.correct_memory_types(part, &mut descriptor),
        };
        // SAFETY: the caller's promise is the same, and the descriptor is the part's.
        unsafe {
            if sides.iter().any(|side| side.may_be_pageable()) {
                self.send_pageable(part, descriptor, sides, route)
            } else {
                self.engine.gpu.enqueue(&descriptor, self.stream)
            }
        }
    }

    /// The driver's call requires true memory types, and a copier's does not. So a side that is not
    /// what it was declared to be goes as unified memory.
    fn correct_memory_types(
        &self,
        part: &Transfer<'_>,
        descriptor: &mut CUDA_MEMCPY3D,
    ) -> [Found; 2] {
        let CUDA_MEMCPY3D { srcMemoryType, srcDevice, dstMemoryType, dstDevice, .. } = descriptor;
        [(part.src(), srcMemoryType, srcDevice), (part.dst(), dstMemoryType, dstDevice)].map(
            |(side, declared, unified)| {
                if side.kind() == MemoryKind::Array {
                    return Found::NotPageable;
                }
                let address = side.address().expose_provenance();
                match memory::memory_type(&self.engine.gpu, address) {
                    Ok(Some(actual)) => {
                        if actual != *declared {
                            (*declared, *unified) = (CUmemorytype::Unified, address as u64);
                        }
                        Found::NotPageable
                    }
                    // The driver refuses a device address that it does not know, unless a graph is to allocate it.
                    _ if side.kind() == MemoryKind::Device => Found::NotPageable,
                    Ok(None) => Found::Pageable,
                    Err(_) => Found::Uncertain,
                }
            },
        )
    }
}
