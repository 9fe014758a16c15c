//! The questions that the driver is asked about an address.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use gpu_memcpy_sys::cuda::{
    CU_MEMHOSTALLOC_WRITECOMBINED, CUcontext, CUmemorytype, CUpointer_attribute as Attribute,
};

use super::Mapping;
use crate::gpu::Gpu;
use crate::plan::Memory;
use crate::route::Reason;

/// The memory type of an address that is not the driver's.
const UNKNOWN: CUmemorytype = CUmemorytype(0);

/// # Safety
/// Each attribute must come with a place of its type for the answer.
unsafe fn ask<const N: usize>(
    gpu: &Gpu,
    address: usize,
    questions: [(Attribute, *mut c_void); N],
) -> Result<(), Reason> {
    let (mut attributes, mut answers) =
        (questions.map(|pair| pair.0), questions.map(|pair| pair.1));
    // SAFETY: the caller vouches for the places, and any address may be asked about.
    let status = unsafe {
        gpu.driver.cuPointerGetAttributes(
            N as u32,
            attributes.as_mut_ptr(),
            answers.as_mut_ptr(),
            address as u64,
        )
    };
    status.result().map_err(Reason::QueryFailed)
}

/// The cheapest question: the type of the memory at `address`, if the driver knows the address.
pub fn memory_type(gpu: &Gpu, address: usize) -> Result<Option<CUmemorytype>, Reason> {
    let mut answer = UNKNOWN;
    let question = (Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut answer).cast());
    // SAFETY: the answer has the attribute's type.
    unsafe { ask(gpu, address, [question]) }.map(|()| (answer != UNKNOWN).then_some(answer))
}

pub fn is_pageable(gpu: &Gpu, address: usize) -> Result<bool, Reason> {
    memory_type(gpu, address).map(|known| known.is_none())
}

/// Whether the CPU reaches this pinned memory at `address`. Unified memory may be given by an address
/// that only the GPU has.
pub(super) fn is_host_address(gpu: &Gpu, address: usize) -> bool {
    let mut answer = 0_usize;
    let question = (Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER, (&raw mut answer).cast());
    // SAFETY: the answer has the attribute's type.
    unsafe { ask(gpu, address, [question]) }.is_ok() && answer == address
}

/// Whether the CPU reads this pinned memory through its caches, which write-combined memory bypasses.
pub(super) fn is_cached(gpu: &Gpu, address: usize) -> bool {
    let (mut flags, address) = (0, ptr::with_exposed_provenance_mut(address));
    // SAFETY: the answer has a place to go, and any address may be asked about.
    let status = unsafe { gpu.driver.cuMemHostGetFlags(&mut flags, address) };
    status.result().is_ok() && flags & CU_MEMHOSTALLOC_WRITECOMBINED == 0
}

/// The allocation that holds `address`. For virtual memory it is the whole reservation, holes and all.
pub(super) fn reservation(gpu: &Gpu, address: usize) -> Result<Range<usize>, Reason> {
    let (mut start, mut len) = (0_usize, 0_usize);
    let questions = [
        (Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (&raw mut start).cast()),
        (Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE, (&raw mut len).cast()),
    ];
    // SAFETY: each answer has its attribute's type.
    unsafe { ask(gpu, address, questions) }.map(|()| start..start.saturating_add(len))
}

/// The mapping that holds `address`, or `None` if the driver does not know the address.
pub(super) fn mapping(gpu: &Gpu, address: usize) -> Result<Option<Mapping>, Reason> {
    let (mut memory_type, mut is_managed, mut access, mut device) = (UNKNOWN, 0_u32, 0_u32, 0_i32);
    let (mut context, mut device_address): (CUcontext, u64) = (ptr::null_mut(), 0);
    let questions = [
        (Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut memory_type).cast()),
        (Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED, (&raw mut is_managed).cast()),
        (Attribute::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, (&raw mut access).cast()),
        (Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut device).cast()),
        (Attribute::CU_POINTER_ATTRIBUTE_CONTEXT, (&raw mut context).cast()),
        (Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (&raw mut device_address).cast()),
    ];
    // SAFETY: each answer has its attribute's type.
    unsafe { ask(gpu, address, questions) }?;

    let memory = match memory_type {
        UNKNOWN => return Ok(None),
        _ if is_managed != 0 => Memory::Managed,
        CUmemorytype::Host => Memory::Pinned,
        CUmemorytype::Device => Memory::Device,
        _ => return Err(Reason::WrongType),
    };
    // Pool and VMM memory has no context, so the device is compared too.
    if device != gpu.device || !(context.is_null() || context == gpu.context) {
        return Err(if memory == Memory::Managed { Reason::Managed } else { Reason::OtherContext });
    }

    let (mut device_start, mut len) = (0, 0);
    // SAFETY: each output has a place to go.
    let status =
        unsafe { gpu.driver.cuMemGetAddressRange_v2(&mut device_start, &mut len, device_address) };
    status.result().map_err(Reason::QueryFailed)?;
    let to_device = (device_address as usize).wrapping_sub(address) as isize;
    let start = (device_start as usize).wrapping_add_signed(to_device.wrapping_neg());
    let mapping = Mapping { start, len, to_device, memory, access, may_pack: false };
    if mapping.contains(address) { Ok(Some(mapping)) } else { Err(Reason::Inaccessible) }
}
