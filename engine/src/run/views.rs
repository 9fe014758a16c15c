//! Turns copies and fills of views into requests.

use gpu_memcpy_sys::{MemoryKind, Side};

use super::temporary::TemporaryError;
use super::{Call, Request};
use crate::error::{Cause, CopyError};
use crate::memory::{self, Sides};
use crate::plan::{Memory, Reach};
use crate::route::{Reason, Route};
use crate::shape::{DST, Descriptors, SRC};
use crate::short_list::MOST_AXES;
use crate::view::ViewCopy;

/// Where the driver does a fill, it copies from this many bytes of repeated elements.
const FILL_SOURCE_BYTES: usize = 1 << 20;

/// A copy needs its temporary buffer only if the sides may overlap.
impl From<TemporaryError> for CopyError {
    fn from(error: TemporaryError) -> Self {
        match error {
            TemporaryError::Capturing => Cause::OverlapUnderCapture.into(),
            TemporaryError::NoMemory { bytes, status } => {
                Cause::NoTemporary { bytes, status }.into()
            }
            TemporaryError::Failed(failure) => failure.into(),
        }
    }
}

impl Call<'_> {
    pub fn route_view(&mut self, copy: &ViewCopy<'_>) -> Result<Route, CopyError> {
        let Some(region) = &copy.region else { return Ok(Route::Driver(Reason::Empty)) };
        let request =
            Request { region, offsets: &copy.offsets(), kinds: copy.kinds, transfers: None };
        self.start_view(request, &[SRC, DST])?;
        if copy.may_overlap_at(request.offsets) && self.is_capturing().map_err(Cause::Query)? {
            return Err(Cause::OverlapUnderCapture.into());
        }
        Ok(self.route(request).0)
    }

    /// # Safety
    /// As for `Copier::copy_view`.
    pub unsafe fn copy_view(&mut self, copy: &ViewCopy<'_>) -> Result<(), CopyError> {
        let Some(region) = &copy.region else { return Ok(()) };
        let request =
            Request { region, offsets: &copy.offsets(), kinds: copy.kinds, transfers: None };
        self.start_view(request, &[SRC, DST])?;
        // SAFETY: the caller's promise is the same.
        let result = unsafe {
            if copy.may_overlap_at(request.offsets) {
                self.copy_through_temporary(request, SRC).map_err(CopyError::from)
            } else {
                self.copy(request).map_err(CopyError::from)
            }
        };
        self.finish(result)
    }

    /// Fails if the stream is being captured and one of these sides is pageable.
    fn start_view(&mut self, request: Request<'_>, sides: &[usize]) -> Result<(), Cause> {
        self.batch_len = request.offsets.len();
        let mut sides =
            sides.iter().filter(|&&side| request.kinds[side] != MemoryKind::Device).peekable();
        if sides.peek().is_none() || !self.is_capturing().map_err(Cause::Query)? {
            return Ok(());
        }
        for (&side, offset) in
            sides.flat_map(|side| request.offsets.iter().map(move |offset| (side, offset)))
        {
            match memory::is_pageable(&self.engine.gpu, request.region.start_at(*offset)[side]) {
                Ok(true) => {
                    return Err(Cause::PageableUnderCapture(
                        [Side::Source, Side::Destination][side],
                    ));
                }
                Err(Reason::QueryFailed(status)) => return Err(Cause::Query(status)),
                _ => {}
            }
        }
        Ok(())
    }

    /// `target` is the destination's copy onto itself.
    ///
    /// # Safety
    /// As for `Copier::fill`.
    pub unsafe fn fill(&mut self, target: &ViewCopy<'_>, element: &[u8]) -> Result<(), CopyError> {
        let Some(region) = &target.region else { return Ok(()) };
        let mut request =
            Request { region, offsets: &target.offsets(), kinds: target.kinds, transfers: None };
        self.start_view(request, &[DST])?;
        while !request.offsets.is_empty() {
            let (sides, count) = self.identify(request);
            let [part, rest] = request.split_at(count);
            // SAFETY: a kernel gets only proven spans, and the caller vouches for the others.
            unsafe {
                match (sides, &self.launcher) {
                    (Ok(Sides { memory: [Memory::Pageable, _], .. }), _) => {
                        self.fill_by_driver(part, element, Reason::HostToHost)?
                    }
                    (Ok(Sides { memory, to_device, .. }), Ok(launcher)) => {
                        let result = launcher.fill(
                            &region.moved(to_device),
                            part.offsets,
                            Reach::of(memory),
                            element,
                        );
                        self.record_enqueued(count, result, Route::Kernel)?
                    }
                    (Err(reason), _) | (_, &Err(reason)) => {
                        self.fill_by_driver(part, element, reason)?
                    }
                }
            }
            request = rest;
        }
        Ok(())
    }

    /// Has the driver copy from a pageable buffer of repeated elements, and waits for that.
    ///
    /// # Safety
    /// As for `fill`.
    unsafe fn fill_by_driver(
        &mut self,
        request: Request<'_>,
        element: &[u8],
        reason: Reason,
    ) -> Result<(), CopyError> {
        if self.is_capturing().map_err(Cause::Query)? {
            return Err(Cause::FillUnderCapture(reason).into());
        }
        let source = element.repeat(request.region.bytes().min(FILL_SOURCE_BYTES) / element.len());
        let sent = request.region.pieces(source.len(), MOST_AXES, DST).try_for_each(|piece| {
            let [_, from_source] = piece.through(source.as_ptr().expose_provenance(), DST);
            let (descriptors, kinds) =
                (Descriptors::of(&from_source), [MemoryKind::Host, request.kinds[DST]]);
            let mut parts = request
                .offsets
                .iter()
                .flat_map(|offset| descriptors.transfers([0, offset[DST]], kinds));
            parts.try_for_each(|part| {
                let mut descriptor = part.into();
                self.correct_memory_types(&part, &mut descriptor);
                // SAFETY: the caller vouches for the destination, and the source outlives the wait below.
                unsafe { self.engine.gpu.enqueue(&descriptor, self.stream) }
            })
        });
        // SAFETY: the stream is live.
        let waited = unsafe { self.engine.gpu.wait_for(self.stream) };
        if waited.is_err() {
            // The driver may still read the source.
            std::mem::forget(source);
        }
        Ok(self.record_enqueued(request.offsets.len(), sent.and(waited), Route::Driver(reason))?)
    }
}
