//! Turns transfers, alone or in a batch, into requests.

use std::convert::Infallible;
use std::slice;

use gpu_memcpy_sys::{MemoryKind, Operand, Transfer};

use super::temporary::TemporaryError;
use super::{Call, Failure, Request};
use crate::memory;
use crate::plan::{self, HostRows, Memory, WorthAsking};
use crate::route::{Reason, Route};
use crate::shape::{DST, ONCE, Offset, Overlap, Region, SRC};

/// Like transfers that follow each other are one request. The first request is short, so that the
/// GPU starts early. Later ones grow, since on a busy GPU each launch waits. They grow slowly enough
/// that the GPU still has work while the next one is planned, and only up to a bound on their memory.
const FIRST_REQUEST_LEN: usize = 2048;
const MOST_REQUEST_LEN: usize = 1 << 16;

impl Call<'_> {
    /// Gives `add` the routes in order, each with the number of transfers that take it.
    pub fn route_batch(&mut self, transfers: &[Transfer<'_>], mut add: impl FnMut(Route, usize)) {
        let Ok(()) = self.for_each_request::<Infallible>(transfers, |call, screened| {
            match screened {
                Ok(mut request) => {
                    if call.stages_many_pageable_copies(request) {
                        call.mappings.ask_once_for_each_granule();
                    }
                    while !request.offsets.is_empty() {
                        let (route, count) = call.route(request);
                        add(route, count);
                        request = request.split_at(count)[1];
                    }
                }
                // A copy skips this proof for speed, but whoever asks for the route wants to know.
                Err((transfer, Reason::FastEnough)) => {
                    let region = Region::of_transfer(transfer);
                    let (sides, _) =
                        call.identify(request(&region, ONCE, slice::from_ref(transfer)));
                    add(Route::Driver(sides.err().unwrap_or(Reason::FastEnough)), 1);
                }
                Err((_, reason)) => add(Route::Driver(reason), 1),
            }
            Ok(())
        });
    }

    /// # Safety
    /// As for `Copier::copy`.
    pub unsafe fn copy_transfer(&mut self, transfer: &Transfer<'_>) -> Result<(), Failure> {
        // SAFETY: the caller's promise is the same.
        let result = unsafe {
            match self.screen(transfer, 1) {
                Ok(region) => self.copy_alone(request(&region, ONCE, slice::from_ref(transfer))),
                Err(reason) => self.send([*transfer], reason, None),
            }
        };
        self.finish(result)
    }

    /// # Safety
    /// As for `Copier::copy`.
    unsafe fn copy_alone(&mut self, request: Request<'_>) -> Result<(), Failure> {
        let overlaps_on_device = request.region.overlap() == Overlap::Proven
            && self.identify(request).0.is_ok_and(|sides| sides.memory == [Memory::Device; 2]);
        // SAFETY: the caller's promise is the same.
        unsafe {
            match overlaps_on_device.then(|| self.copy_through_temporary(request, SRC)) {
                Some(Ok(())) => Ok(()),
                Some(Err(TemporaryError::Failed(failure))) => Err(failure),
                None | Some(Err(TemporaryError::Capturing | TemporaryError::NoMemory { .. })) => {
                    self.copy(request)
                }
            }
        }
    }

    /// # Safety
    /// As for `Copier::copy_batch`.
    pub unsafe fn copy_batch(&mut self, transfers: &[Transfer<'_>]) -> Result<(), Failure> {
        // SAFETY: the caller's promise is the same.
        let result = self.for_each_request(transfers, |call, screened| unsafe {
            match screened {
                Ok(request) => call.copy(request),
                Err((transfer, reason)) => call.send([*transfer], reason, None),
            }
        });
        self.finish(result)
    }

    /// Visits each run of like transfers, and each single transfer that is plainly the driver's.
    fn for_each_request<E>(
        &mut self,
        transfers: &[Transfer<'_>],
        mut visit: impl FnMut(&mut Self, Result<Request<'_>, (&Transfer<'_>, Reason)>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.batch_len = transfers.len();
        let (mut offsets, mut done) = (Vec::new(), 0);
        while let rest @ [first, ..] = &transfers[done..] {
            offsets.clear();
            let most = (done / 3).clamp(FIRST_REQUEST_LEN, MOST_REQUEST_LEN).min(rest.len());
            push_offsets_of_like(&rest[..most], &mut offsets);
            let like = &rest[..offsets.len()];
            match self.screen(first, like.len()) {
                Ok(region) => visit(self, Ok(request(&region, &offsets, like)))?,
                Err(reason) => like.iter().try_for_each(|one| visit(self, Err((one, reason))))?,
            }
            done += like.len();
        }
        Ok(())
    }

    /// The region of a transfer that is the first of `copies` like ones, unless they are plainly the
    /// driver's and so not worth a proof.
    fn screen(&self, transfer: &Transfer<'_>, copies: usize) -> Result<Region, Reason> {
        let kinds = kinds(transfer);
        if transfer.is_empty() {
            return Err(Reason::Empty);
        }
        if kinds.contains(&MemoryKind::Array) {
            return Err(Reason::Array);
        }
        let host_side = match kinds.map(|kind| kind == MemoryKind::Host) {
            [false, false] => return Ok(Region::of_transfer(transfer)),
            [true, true] => return Err(Reason::HostToHost),
            [true, false] => SRC,
            [false, true] => DST,
        };
        let ([width, height, depth], setting) = (transfer.extent_in_bytes(), self.setting(copies));
        let host = if host_side == SRC { transfer.src() } else { transfer.dst() };
        let pitch = host.pitch_bytes().unwrap_or(0);
        let is_pageable = || memory::is_pageable(&self.engine.gpu, host.address().addr());
        // This takes the best case for staging, since the region will tell more.
        let given =
            HostRows { width, count: height * depth, pitch, has_gaps_on_device: false, host_side };
        // In a batch, even the smallest copies of pinned memory gain from sharing a launch.
        if plan::is_too_small_to_plan(given, setting) && (self.batch_len == 1 || is_pageable()?) {
            return Err(Reason::FastEnough);
        }
        let region = Region::of_transfer(transfer);
        match plan::worth_asking(&region, given.count, host_side, setting) {
            WorthAsking::Yes => Ok(region),
            WorthAsking::OnlyIfPageable if self.engine.may_block || is_pageable()? => Ok(region),
            _ => Err(Reason::FastEnough),
        }
    }
}

fn request<'r>(
    region: &'r Region,
    offsets: &'r [Offset],
    transfers: &'r [Transfer<'r>],
) -> Request<'r> {
    Request { region, offsets, kinds: kinds(&transfers[0]), transfers: Some(transfers) }
}

#[inline]
fn kinds(transfer: &Transfer<'_>) -> [MemoryKind; 2] {
    [transfer.src().kind(), transfer.dst().kind()]
}

/// Adds how far each of the leading transfers that differ only in their addresses is from the first.
fn push_offsets_of_like(transfers: &[Transfer<'_>], offsets: &mut Vec<Offset>) {
    let (first, extent @ [_, height, depth]) = (&transfers[0], transfers[0].extent_in_bytes());
    // A stride that is never used does not make two transfers unlike.
    let offset = |side: Operand<'_>, first: Operand<'_>| {
        let is_like = side.kind() == first.kind()
            && (height == 1 && depth == 1 || side.pitch_bytes() == first.pitch_bytes())
            && (depth == 1 || side.slice_height_rows() == first.slice_height_rows());
        is_like.then(|| {
            side.address().expose_provenance().wrapping_sub(first.address().addr()) as isize
        })
    };
    let (first_src, first_dst) = (first.src(), first.dst());
    offsets.reserve(transfers.len());
    for transfer in transfers {
        let [width, rows, slices] = transfer.extent_in_bytes();
        match (offset(transfer.src(), first_src), offset(transfer.dst(), first_dst)) {
            (Some(src), Some(dst)) if (width, rows, slices) == extent.into() => {
                offsets.push([src, dst])
            }
            _ => return,
        }
    }
}
