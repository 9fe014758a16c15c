//! Asks HIP what an address is.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{null_mut, with_exposed_provenance_mut as pointer};

use gpu_memcpy_sys::hip::*;

use super::Hip;
use crate::backend::{Address, Mapping, Status, answer, check};
use crate::memory::Memory;

/// For some addresses that no kernel may use, HIP 7.2 reports a range that is nearly all of memory.
const MAX_ALLOCATION_BYTES: usize = 1 << 44;

impl Hip {
    pub(super) fn describe_address(&self, address: usize) -> Status<Address> {
        let Some(known) = self.attributes(address)? else { return Ok(Address::Unknown) };
        let Range { start, end } = self.range_of(address, &known)?;
        if end - start > MAX_ALLOCATION_BYTES {
            return Ok(Address::Unmapped);
        }
        let (mut access, mut to_device) = (None, 0);
        let memory = if known.isManaged != 0 {
            Memory::Managed
        } else if known.type_ == hipMemoryType::hipMemoryTypeHost {
            to_device = known.devicePointer.addr().wrapping_sub(address) as isize;
            let is_cached = known.allocationFlags & hipHostMallocWriteCombined == 0;
            match known.devicePointer.is_null() {
                true => Memory::DriverOnly,
                false if is_cached && known.hostPointer.addr() == address => Memory::Pinned,
                false => Memory::PinnedForGpu,
            }
        } else if known.device == self.device {
            access = self.access_to(address);
            Memory::Device
        } else {
            // HIP cannot be asked whether peer access is on.
            Memory::DriverOnly
        };
        if access == Some(0) {
            return Ok(Address::Unmapped);
        }
        // HIP does not tell where a reservation ends, so virtual memory may go on into any adjoining mapping.
        let allocation_end = if access.is_some() { usize::MAX } else { end };
        Ok(Address::Mapped(Mapping {
            start,
            end,
            allocation_end,
            memory,
            to_device,
            is_writable: access != Some(1),
            is_of_other_context: known.device != self.device,
        }))
    }

    pub(super) fn attributes(&self, address: usize) -> Status<Option<hipPointerAttribute_t>> {
        let known = answer(hipPointerAttribute_t::default(), |answer| unsafe {
            self.hip.hipPointerGetAttributes(answer, pointer(address))
        })?;
        Ok((known.type_ != hipMemoryType::hipMemoryTypeUnregistered).then_some(known))
    }

    /// The allocation, or the mapping of virtual memory, that holds an address.
    fn range_of(&self, address: usize, known: &hipPointerAttribute_t) -> Status<Range<usize>> {
        let (mut start, mut len) = (null_mut::<c_void>(), 0);
        check(unsafe { self.hip.hipMemGetAddressRange(&mut start, &mut len, pointer(address)) })?;
        // That call gives no start for registered memory, and the attributes give only 32 bits of a size.
        if start.is_null() {
            let question = hipPointer_attribute::HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR;
            check(unsafe {
                self.hip.hipPointerGetAttribute((&raw mut start).cast(), question, pointer(address))
            })?;
            // That start is the CPU's, even if the address is the GPU's.
            if !known.hostPointer.is_null() {
                start = start.wrapping_byte_add(address.wrapping_sub(known.hostPointer.addr()));
            }
        }
        Ok(start.addr()..start.addr().saturating_add(len))
    }

    /// How this GPU may use virtual memory: 0 not at all, 1 to read, 3 to write too. It is `None` for other memory.
    pub(super) fn access_to(&self, address: usize) -> Option<u64> {
        let gpu =
            hipMemLocation { type_: hipMemLocationType::hipMemLocationTypeDevice, id: self.device };
        let ask = || {
            answer(0, |access| unsafe { self.hip.hipMemGetAccess(access, &gpu, pointer(address)) })
        };
        self.quietly(ask).ok().filter(|access| self.tells_access || *access != 0)
    }
}
