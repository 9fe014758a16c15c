//! The two kinds of transfer that go to the vendor's copy with no plan. Only the vendor knows an array's
//! layout. And for a small copy to or from the host, every plan would come to that same call, but finding
//! the facts would make it a quarter slower.

use std::mem::MaybeUninit;

use gpu_memcpy_sys::{MemoryKind, Operand, Transfer};

use super::Call;
use crate::error::{Cause, Failure};
use crate::route::Reason;
use crate::shape::{DST, SRC};

/// What counts as small. The driver is slow for rows of pageable memory that are not whole, aligned words.
const MOST_BYTES: usize = 256 << 10;
const MOST_ROWS: usize = 256;
const MOST_RAGGED_ROWS: usize = 16;
const MOST_PACKED_BYTES: usize = 32 << 10;

impl Call<'_> {
    pub(super) fn submit_array(&mut self, transfer: &Transfer<'_>) -> Result<(), Failure> {
        if transfer.may_overlap() {
            return Err(Failure::new(Cause::OverlapInArray, None));
        }
        if self.routes.is_none() {
            for (side, operand) in [(SRC, transfer.src()), (DST, transfer.dst())] {
                let may_be_pageable = !self.stream.is_capturing
                    && matches!(operand.kind(), MemoryKind::Host | MemoryKind::Unified);
                if may_be_pageable
                    && !matches!(self.stream.backend.kind_of(operand.address().addr()), Ok(Some(_)))
                {
                    self.prepare_pageable_side(transfer, side)?;
                    self.stream.catch_up()?;
                }
            }
            self.copy_unplanned(transfer)?;
        }
        self.count_done(Reason::Array);
        Ok(())
    }

    /// Returns whether the transfer is enqueued. If the driver refuses it, planning it finds the cause.
    #[inline]
    pub(super) fn try_small_transfer(&mut self, transfer: &Transfer<'_>) -> bool {
        let (backend, sides, [width, height, depth]) =
            (self.stream.backend, [transfer.src(), transfer.dst()], transfer.extent_in_bytes());
        let host_side = match sides.map(|side| side.kind()) {
            [MemoryKind::Host, MemoryKind::Device] => SRC,
            [MemoryKind::Device, MemoryKind::Host] => DST,
            _ => return false,
        };
        let pitches = sides[SRC].pitch_bytes().unwrap_or(0) | sides[DST].pitch_bytes().unwrap_or(0);
        let is_small = (1..=MOST_BYTES.min(backend.machine().immediate_pageable_bytes))
            .contains(&(width * height * depth))
            && height * depth
                <= if width % 16 == 0 && pitches % 4 == 0 { MOST_ROWS } else { MOST_RAGGED_ROWS };
        if !is_small || self.routes.is_some() || self.stream.is_capturing {
            return false;
        }
        let is_ready = match [host_side, DST - host_side]
            .map(|side| backend.kind_of(sides[side].address().addr()))
        {
            [Ok(Some(MemoryKind::Host)), Ok(Some(MemoryKind::Device))] => true,
            [Ok(None), Ok(Some(MemoryKind::Device))] => {
                let is_ready = self.prepare_pageable_side(transfer, host_side).is_ok();
                if is_ready
                    && host_side == SRC
                    && height * depth > 1
                    && self.try_packed_upload(transfer)
                {
                    return true;
                }
                // On a busy stream, a plan stages an upload that the driver would wait for.
                is_ready
                    && match host_side {
                        SRC => {
                            backend.machine().sends_inline([width, height, depth])
                                || self.stream.has_caught_up()
                        }
                        _ => self.stream.catch_up().is_ok(),
                    }
            }
            _ => false,
        };
        is_ready && self.copy_unplanned(transfer).is_ok()
    }

    /// The driver takes longer for a few pageable rows than it takes to pack them here and send them as one.
    #[inline(never)]
    fn try_packed_upload(&mut self, transfer: &Transfer<'_>) -> bool {
        let (extent @ [width, height, depth], dst) = (transfer.extent_in_bytes(), transfer.dst());
        let is_flat_on_device = (height == 1 || dst.pitch_bytes() == Some(width))
            && (depth == 1 || dst.slice_pitch_bytes() == Some(width * height));
        let (bytes, mut buffer) =
            (width * height * depth, MaybeUninit::<[u8; MOST_PACKED_BYTES]>::uninit());
        if !is_flat_on_device || bytes > MOST_PACKED_BYTES {
            return false;
        }
        let packed = Operand::host_mut_ptr(buffer.as_mut_ptr(), bytes);
        let (Ok(pack), Ok(send)) = (
            Transfer::of::<u8>(transfer.src(), packed, extent),
            Transfer::of::<u8>(packed, Operand::device(dst.address(), bytes), [bytes, 1, 1]),
        ) else {
            return false;
        };
        // SAFETY: the call's maker vouches for the source. The driver is done with so small a buffer when it returns.
        unsafe { pack.run_on_host() }.is_ok() && self.copy_unplanned(&send).is_ok()
    }

    fn copy_unplanned(&mut self, transfer: &Transfer<'_>) -> Result<(), Failure> {
        // SAFETY: the call's maker vouches for the transfer.
        unsafe { self.stream.copy(transfer) }
    }
}
