//! Proves what each side's memory is. A kernel's fault kills the context, so nothing is assumed.

use std::ffi::c_void;
use std::ptr;

use gpu_memcpy_sys::cuda::{CUcontext, CUmemorytype};

use crate::driver::*;
use crate::plan::Memory;
use crate::route::Reason;

/// The memory type of an address that is not the driver's.
const UNKNOWN: CUmemorytype = CUmemorytype(0);

/// An allocation, registration or VMM mapping that this context can reach.
#[derive(Clone, Copy)]
struct Mapping {
    start: usize,
    len: usize,
    /// Where kernels see `start`. It can differ for registered host memory.
    device_start: usize,
    memory: Memory,
    access: u32,
}

/// A side as its `Transfer` declares it.
#[derive(Clone, Copy)]
pub struct Claim {
    pub memory_type: CUmemorytype,
    pub address: usize,
    pub span: usize,
    pub is_written: bool,
}

/// What a claimed side turned out to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Proof {
    pub memory: Memory,
    /// Its address for whatever will touch it: a kernel, or the CPU if it is pageable.
    pub address: usize,
    /// How far back and forth its span could move and still be proven, in bytes.
    pub slack: [usize; 2],
}

impl Mapping {
    /// The claim must start in this mapping.
    #[inline]
    fn grant(&self, claim: Claim) -> Result<Proof, Reason> {
        let contradiction =
            if self.memory == Memory::Device { CUmemorytype::Host } else { CUmemorytype::Device };
        if claim.memory_type == contradiction {
            return Err(Reason::WrongType);
        }
        let offset = claim.address - self.start;
        let access = if claim.is_written {
            CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE
        } else {
            CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ
        };
        if claim.span > self.len - offset || self.access & access != access {
            return Err(Reason::Inaccessible);
        }
        Ok(Proof {
            memory: self.memory,
            address: self.device_start + offset,
            slack: [offset, self.len - offset - claim.span],
        })
    }

    #[inline]
    fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.len
    }
}

/// The last few mappings seen. Addresses are reused, so this lasts for one call only.
pub struct Pointers<'a> {
    gpu: &'a Gpu,
    recent: [Option<Mapping>; 8],
    queries: usize,
}

impl<'a> Pointers<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, recent: [None; 8], queries: 0 }
    }

    /// The cheapest question: whether the driver knows nothing of `address`.
    pub fn is_pageable(&self, address: usize) -> Result<bool, Reason> {
        let mut memory_type = UNKNOWN;
        // SAFETY: the answer has the attribute's type.
        unsafe {
            ask(
                self.gpu,
                address,
                [(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut memory_type).cast())],
            )
        }?;
        Ok(memory_type == UNKNOWN)
    }

    #[inline]
    pub fn prove(&mut self, claim: Claim) -> Result<Proof, Reason> {
        if let Some(mapping) =
            self.recent.iter().flatten().find(|mapping| mapping.contains(claim.address))
        {
            return mapping.grant(claim);
        }
        match query(self.gpu, claim.address)? {
            Some(mapping) => {
                self.recent[self.queries % self.recent.len()] = Some(mapping);
                self.queries += 1;
                mapping.grant(claim)
            }
            None if claim.memory_type == CUmemorytype::Host => {
                Ok(Proof { memory: Memory::Pageable, address: claim.address, slack: [0; 2] })
            }
            None => Err(Reason::WrongType),
        }
    }
}

/// # Safety
/// Each attribute must come with a place of its type for the answer.
unsafe fn ask<const N: usize>(
    gpu: &Gpu,
    address: usize,
    questions: [(CUpointer_attribute, *mut c_void); N],
) -> Result<(), Reason> {
    let (mut attributes, mut answers) =
        (questions.map(|pair| pair.0), questions.map(|pair| pair.1));
    // SAFETY: the caller vouches for the places, and any address may be asked about.
    let status = unsafe {
        (gpu.functions.cuPointerGetAttributes)(
            N as u32,
            attributes.as_mut_ptr(),
            answers.as_mut_ptr(),
            address as u64,
        )
    };
    status.result().map_err(Reason::QueryFailed)
}

/// The mapping that contains `address`, or `None` if the driver does not know the address.
fn query(gpu: &Gpu, address: usize) -> Result<Option<Mapping>, Reason> {
    let (mut memory_type, mut is_managed, mut access, mut device) = (UNKNOWN, 0_u32, 0_u32, 0_i32);
    let (mut context, mut device_address): (CUcontext, u64) = (ptr::null_mut(), 0);
    let questions = [
        (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut memory_type).cast()),
        (CU_POINTER_ATTRIBUTE_IS_MANAGED, (&raw mut is_managed).cast()),
        (CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, (&raw mut access).cast()),
        (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut device).cast()),
        (CU_POINTER_ATTRIBUTE_CONTEXT, (&raw mut context).cast()),
        (CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (&raw mut device_address).cast()),
    ];
    // SAFETY: each answer has its attribute's type.
    unsafe { ask(gpu, address, questions) }?;

    let memory = match memory_type {
        UNKNOWN => return Ok(None),
        _ if is_managed != 0 => return Err(Reason::Managed),
        CUmemorytype::Host => Memory::Pinned,
        CUmemorytype::Device => Memory::Device,
        _ => return Err(Reason::WrongType),
    };
    // Pool and VMM memory has no context, so the device is compared too.
    if device != gpu.device || !(context.is_null() || context == gpu.context) {
        return Err(Reason::OtherContext);
    }

    // The range attributes would give a VMM reservation with its holes; this gives the mapping.
    let (mut device_start, mut len) = (0, 0);
    // SAFETY: each output has a place to go.
    let status = unsafe {
        (gpu.functions.cuMemGetAddressRange_v2)(&mut device_start, &mut len, device_address)
    };
    status.result().map_err(Reason::QueryFailed)?;
    let start = address.wrapping_sub(device_address.wrapping_sub(device_start) as usize);
    let mapping = Mapping { start, len, device_start: device_start as usize, memory, access };
    if mapping.contains(address) { Ok(Some(mapping)) } else { Err(Reason::Inaccessible) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_needs_the_type_the_span_and_the_access() {
        let access = CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ;
        let mapping =
            Mapping { start: 1000, len: 100, device_start: 5000, memory: Memory::Pinned, access };
        let claim =
            Claim { memory_type: CUmemorytype::Host, address: 1010, span: 90, is_written: false };
        assert_eq!(
            mapping.grant(claim),
            Ok(Proof { memory: Memory::Pinned, address: 5010, slack: [10, 0] })
        );
        assert_eq!(
            mapping.grant(Claim { memory_type: CUmemorytype::Unified, ..claim }),
            mapping.grant(claim)
        );
        assert_eq!(
            mapping.grant(Claim { memory_type: CUmemorytype::Device, ..claim }),
            Err(Reason::WrongType)
        );
        assert_eq!(mapping.grant(Claim { span: 91, ..claim }), Err(Reason::Inaccessible));
        assert_eq!(mapping.grant(Claim { is_written: true, ..claim }), Err(Reason::Inaccessible));
        assert_eq!(
            [999, 1000, 1099, 1100].map(|address| mapping.contains(address)),
            [false, true, true, false]
        );
    }
}
