//! Asks the driver what an address is.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{self, null, null_mut};

use gpu_memcpy_sys::cuda::{CUpointer_attribute as Attribute, *};
use gpu_memcpy_sys::{Operand, Transfer};

use super::Cuda;
use crate::backend::{Address, Mapping, Status, answer, check};
use crate::memory::Memory;

/// The memory type of an address that is not the driver's.
const UNKNOWN: CUmemorytype = CUmemorytype(0);

impl Cuda {
    pub(super) fn describe_address(&self, address: usize) -> Status<Address> {
        let (mut memory_type, mut is_managed, mut access, mut device) =
            (UNKNOWN, 0_u32, 0_u32, 0_i32);
        let [mut context, mut on_device, mut on_host, mut start, mut len] = [0_usize; 5];
        let questions = [
            (Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut memory_type).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED, (&raw mut is_managed).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, (&raw mut access).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut device).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_CONTEXT, (&raw mut context).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (&raw mut on_device).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER, (&raw mut on_host).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (&raw mut start).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE, (&raw mut len).cast()),
        ];
        unsafe { self.ask(address, questions) }?;
        if memory_type == UNKNOWN {
            return Ok(if len == 0 { Address::Unknown } else { Address::Unmapped });
        }
        // The driver gives a device address only if a kernel of the current context may use it.
        let (is_reachable, is_managed) = (on_device != 0 && access != 0, is_managed != 0);
        if !is_reachable && device == self.device && context == 0 {
            return Ok(Address::Unmapped);
        }
        let is_of_other_context = context != 0 && context != self.context.0;
        if !is_reachable || is_managed && !self.shares_managed_memory {
            let memory = if is_managed { Memory::DriverOnlyManaged } else { Memory::DriverOnly };
            let far = Mapping::plain(memory, start..start.saturating_add(len));
            return Ok(Address::Mapped(Mapping { is_of_other_context, ..far }));
        }
        let memory = match memory_type {
            _ if is_managed => Memory::Managed,
            CUmemorytype::Host if on_host == address && self.is_cached(address) => Memory::Pinned,
            CUmemorytype::Host => Memory::PinnedForGpu,
            _ => Memory::Device,
        };
        // Virtual memory has no context, and its range is a reservation, of which only a part may be mapped.
        let (mut mapped, mut mapped_len) = (start as u64, len);
        if context == 0 || memory != Memory::Device {
            check(unsafe {
                self.driver.cuMemGetAddressRange_v2(&mut mapped, &mut mapped_len, on_device as u64)
            })?;
        }
        let to_device = on_device.wrapping_sub(address) as isize;
        let mapped = (mapped as usize).wrapping_sub(to_device as usize);
        let end = mapped.saturating_add(mapped_len);
        Ok(Address::Mapped(Mapping {
            start: mapped,
            end,
            allocation_end: if to_device == 0 { end.max(start.saturating_add(len)) } else { end },
            memory,
            to_device,
            is_of_other_context,
            is_writable: access
                == CUDA_POINTER_ATTRIBUTE_ACCESS_FLAGS::CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE
                    .0,
        }))
    }

    pub(super) fn has_no_memory_type(&self, address: usize) -> Status<bool> {
        let mut memory_type = UNKNOWN;
        unsafe {
            self.ask(
                address,
                [(Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut memory_type).cast())],
            )
        }?;
        Ok(memory_type == UNKNOWN)
    }

    pub(super) fn buffer_id(&self, address: usize) -> Status<Option<u64>> {
        let (mut memory_type, mut id) = (UNKNOWN, 0_u64);
        let questions = [
            (Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut memory_type).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID, (&raw mut id).cast()),
        ];
        unsafe { self.ask(address, questions) }.map(|()| (memory_type != UNKNOWN).then_some(id))
    }

    pub(super) fn accepts_copy_node(&self, addresses: Range<usize>) -> bool {
        // No query knows such memory, but the driver checks a copy node against it. This graph never runs.
        let memory = Operand::device(addresses.start as u64, addresses.len());
        let Ok(copy) = Transfer::of::<u8>(memory, memory, [addresses.len(), 1, 1]) else {
            return false;
        };
        let Ok(graph) = answer(null_mut(), |graph| unsafe { self.driver.cuGraphCreate(graph, 0) })
        else {
            return false;
        };
        let added = unsafe {
            self.driver.cuGraphAddMemcpyNode(
                &mut null_mut(),
                graph,
                null(),
                0,
                &copy.into(),
                self.context.pointer(),
            )
        };
        let _ = unsafe { self.driver.cuGraphDestroy(graph) };
        check(added).is_ok()
    }

    /// Each attribute must come with a place of its type for the answer.
    unsafe fn ask<const N: usize>(
        &self,
        address: usize,
        questions: [(Attribute, *mut c_void); N],
    ) -> Status {
        let (mut attributes, mut answers) =
            (questions.map(|pair| pair.0), questions.map(|pair| pair.1));
        check(unsafe {
            self.driver.cuPointerGetAttributes(
                N as u32,
                attributes.as_mut_ptr(),
                answers.as_mut_ptr(),
                address as u64,
            )
        })
    }

    /// Write-combined memory bypasses the CPU's caches, so reading it is very slow.
    fn is_cached(&self, address: usize) -> bool {
        let flags = answer(0, |flags| unsafe {
            self.driver.cuMemHostGetFlags(flags, ptr::with_exposed_provenance_mut(address))
        });
        flags.is_ok_and(|flags| flags & CU_MEMHOSTALLOC_WRITECOMBINED == 0)
    }
}
