//! The driver's route.

use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUmemorytype};
use gpu_memcpy_sys::{CudaResult, MemoryKind, Transfer};

use super::pageable::IsPageable;
use super::{Call, Failure, Request};
use crate::memory::{self, Sides};
use crate::plan::Memory;
use crate::route::{Reason, Route};
use crate::shape::Descriptors;

impl Call<'_> {
    /// The driver goes row by row even where rows adjoin, so a proven transfer is sent with those
    /// merged. Any other is sent unchanged, and so is one that merging would split. So is one whose
    /// rows get no wider, since merging only its slices can make the driver slower.
    ///
    /// # Safety
    /// As for `copy`. If `sides` are given, they must be proven.
    pub(super) unsafe fn send_to_driver(
        &mut self,
        request: Request<'_>,
        reason: Reason,
        sides: Option<Sides>,
    ) -> Result<(), Failure> {
        let (Request { region, offsets, kinds, transfers }, gpu) = (request, &self.engine.gpu);
        let (descriptors, memory) = (Descriptors::of(region), sides.map(|sides| sides.memory));
        let pinned = sides.filter(|sides| sides.memory.contains(&Memory::Pinned));
        // SAFETY: the caller vouches for every copy.
        unsafe {
            let batch_call = pinned.and_then(|Sides { to_device, .. }| {
                self.engine.batch_call_for(region, offsets.len(), to_device, self.stream)
            });
            if let Some(call) = batch_call {
                self.flush()?;
                if call.copy(&gpu.driver, region, offsets, self.stream).is_ok() {
                    self.enqueued += offsets.len();
                    return Ok(());
                }
            }
            let gains_from_merging = |transfer: &Transfer<'_>| {
                memory.is_some()
                    && descriptors.count() == 1
                    && region.width > transfer.extent_in_bytes()[0]
            };
            match transfers.filter(|transfers| !gains_from_merging(&transfers[0])) {
                Some(transfers) => {
                    transfers.iter().try_for_each(|transfer| self.send([*transfer], reason, memory))
                }
                None => offsets.iter().try_for_each(|offset| {
                    self.send(descriptors.transfers(*offset, kinds), reason, memory)
                }),
            }
        }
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
            Ok(launcher) if launcher.unlaunched > 0 && result.is_ok() => launcher.unlaunched += 1,
            _ => self.flush()?,
        }
        self.record_enqueued(1, result, route)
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
        if route == Route::Driver(Reason::FastEnough) && self.driver_finishes_before_return(part) {
            // Any question would put so small a copy behind the driver. So its declared memory types
            // stand, and a test on the GPU confirms that a wrong one gives the right bytes or an error.
            // SAFETY: the caller's promise is the same.
            return unsafe { self.engine.gpu.enqueue(&descriptor, self.stream) };
        }
        let sides = match memory {
            Some(memory) => memory.map(|memory| {
                if memory == Memory::Pageable { IsPageable::Yes } else { IsPageable::No }
            }),
            None if part.is_empty() => [IsPageable::No; 2],
            None => self.correct_memory_types(part, &mut descriptor),
        };
        // SAFETY: the caller's promise is the same, and the descriptor is the part's.
        unsafe {
            if sides != [IsPageable::No; 2] {
                self.send_pageable(part, descriptor, sides, route)
            } else {
                self.engine.gpu.enqueue(&descriptor, self.stream)
            }
        }
    }

    /// The contract of the driver's call asks for true memory types, and a copier's does not. So a side that is not
    /// what it was declared to be goes as unified memory.
    pub(super) fn correct_memory_types(
        &self,
        part: &Transfer<'_>,
        descriptor: &mut CUDA_MEMCPY3D,
    ) -> [IsPageable; 2] {
        let CUDA_MEMCPY3D { srcMemoryType, srcDevice, dstMemoryType, dstDevice, .. } = descriptor;
        [(part.src(), srcMemoryType, srcDevice), (part.dst(), dstMemoryType, dstDevice)].map(
            |(side, declared, unified)| {
                if side.kind() == MemoryKind::Array {
                    return IsPageable::No;
                }
                let address = side.address().expose_provenance();
                match memory::memory_type(&self.engine.gpu, address) {
                    Ok(Some(actual)) => {
                        if actual != *declared {
                            (*declared, *unified) = (CUmemorytype::Unified, address as u64);
                        }
                        IsPageable::No
                    }
                    // The driver refuses a device address that it does not know, unless a graph is to allocate it.
                    _ if side.kind() == MemoryKind::Device => IsPageable::No,
                    Ok(None) => IsPageable::Yes,
                    Err(_) => IsPageable::Unknown,
                }
            },
        )
    }
}
