//! Turns transfers, alone or in a batch, into requests.

use gpu_memcpy_sys::{MemoryKind, Transfer};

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
                        offsets.extend(offsets_of_like(transfers).take(MOST_IN_REQUEST));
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
        let region = Region::of_transfer(transfer);
        let host_side = match kinds.map(|kind| kind == MemoryKind::Host) {
            [false, false] => return Ok(region),
            [true, true] => return Err(Reason::HostToHost),
            [true, false] => SRC,
            [false, true] => DST,
        };
        let [_, height, depth] = transfer.extent_in_bytes();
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

/// How far each of the leading transfers that differ only in their addresses is from the first.
fn offsets_of_like(transfers: &[Transfer<'_>]) -> impl Iterator<Item = Offset> {
    // A stride that is never used does not make two transfers unlike.
    let split = |transfer: &Transfer<'_>| {
        let (extent @ [_, height, depth], sides) =
            (transfer.extent_in_bytes(), [transfer.src(), transfer.dst()]);
        let strides = sides.map(|side| {
            [
                side.pitch_bytes().filter(|_| height > 1),
                side.slice_pitch_bytes().filter(|_| depth > 1),
            ]
        });
        ((extent, strides, kinds(transfer)), sides.map(|side| side.address().expose_provenance()))
    };
    let (shape, start) = split(&transfers[0]);
    let like = transfers.iter().map(split).take_while(move |other| other.0 == shape);
    like.map(move |(_, addresses)| {
        [SRC, DST].map(|side| addresses[side].wrapping_sub(start[side]) as isize)
    })
}
