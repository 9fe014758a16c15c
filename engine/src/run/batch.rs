//! Turns transfers, alone or in a batch, into requests.

use gpu_memcpy_sys::{MemoryKind, Operand, Transfer};

use super::views::Overlapping;
use super::{Call, Failure, Request};
use crate::memory;
use crate::plan::{self, Memory, WorthAsking};
use crate::route::{Reason, Route};
use crate::shape::{DST, ONCE, Offset, Overlap, Region, SRC};

/// Like transfers that follow each other are one request. This many bound the memory that it takes.
const MOST_IN_REQUEST: usize = 8192;

impl Call<'_> {
    pub fn route_transfer(&mut self, transfer: &Transfer<'_>) -> Route {
        match self.screen(transfer) {
            Ok(region) => self.route(request(&region, ONCE, std::slice::from_ref(transfer))),
            Err(reason) => Route::Driver(reason),
        }
    }

    /// # Safety
    /// As for `Copier::copy`.
    pub unsafe fn copy_transfer(&mut self, transfer: &Transfer<'_>) -> Result<(), Failure> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            let region = match self.screen(transfer) {
                Ok(region) => region,
                Err(reason) => return self.send([*transfer], reason),
            };
            let request = request(&region, ONCE, std::slice::from_ref(transfer));
            let is_on_device = |call: &mut Self| {
                call.identify(request).0.is_ok_and(|sides| sides.memory == [Memory::Device; 2])
            };
            if region.overlap() == Overlap::Proven && is_on_device(self) {
                match self.copy_through_temporary(request) {
                    Ok(()) => return Ok(()),
                    Err(Overlapping::Failed(failure)) => return Err(failure),
                    Err(Overlapping::Capturing | Overlapping::NoTemporary { .. }) => {}
                }
            }
            self.copy(request)
        }
    }

    /// # Safety
    /// As for `Copier::copy_batch`.
    pub unsafe fn copy_batch(&mut self, mut transfers: &[Transfer<'_>]) -> Result<(), Failure> {
        self.batch_len = transfers.len();
        let mut offsets = Vec::new();
        while let Some(first) = transfers.first() {
            offsets.clear();
            // SAFETY: the caller's promise is the same.
            unsafe {
                match self.screen(first) {
                    Ok(region) => {
                        push_offsets_of_like(
                            &transfers[..transfers.len().min(MOST_IN_REQUEST)],
                            &mut offsets,
                        );
                        self.copy(request(&region, &offsets, &transfers[..offsets.len()]))?
                    }
                    Err(reason) => self.send([*first], reason)?,
                }
            }
            transfers = &transfers[offsets.len().max(1)..];
        }
        self.flush()
    }

    /// The transfer's region, unless it is plainly the driver's and so not worth a proof.
    fn screen(&self, transfer: &Transfer<'_>) -> Result<Region, Reason> {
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
        let [width, height, depth] = transfer.extent_in_bytes();
        if self.batch_len == 1 && plan::is_too_small_to_plan(width, height * depth) {
            return Err(Reason::FastEnough);
        }
        let region = Region::of_transfer(transfer);
        match plan::worth_asking(&region, height * depth, host_side, self.batch_len) {
            WorthAsking::Yes => Ok(region),
            WorthAsking::OnlyIfPageable
                if memory::is_pageable(&self.engine.gpu, region.start[host_side])? =>
            {
                Ok(region)
            }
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
