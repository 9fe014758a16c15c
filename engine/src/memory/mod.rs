//! Proves what each side's memory is. A kernel's fault kills the context, so nothing is assumed.

mod flaw;
mod proven;
mod query;

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;

use gpu_memcpy_sys::cuda::{CUDA_POINTER_ATTRIBUTE_ACCESS_FLAGS as Access, CUstream};
use gpu_memcpy_sys::{MemoryKind, Side, Transfer};

use crate::error::Cause;
use crate::gpu::{Gpu, thread_context};
use crate::plan::Memory;
use crate::route::Reason;
use crate::shape::{DST, Offset, Region, SRC};
pub use flaw::Flaw;
use proven::ProvenStarts;
pub use query::{is_pageable, memory_type};

/// A call that meets more mappings than this forgets them and starts again.
const MOST_REMEMBERED: usize = 1 << 14;

/// The driver reserves addresses for GPU memory in aligned granules of this size at least. So if one
/// address of a granule is pageable, the CPU can use whatever else of that granule it is given.
const GRANULE_BYTES: usize = 2 << 20;
const REMEMBERED_GRANULES: usize = 1 << 14;

/// An allocation, registration or VMM mapping that this context can reach.
#[derive(Clone, Copy)]
struct Mapping {
    start: usize,
    len: usize,
    /// What to add to an address for a kernel. It can be other than 0 for registered host memory.
    to_device: isize,
    memory: Memory,
    access: u32,
    may_pack: bool,
}

impl Mapping {
    /// The driver says nothing about how far pageable memory goes, so it covers no other address.
    const PAGEABLE: Self = Self {
        start: 0,
        len: 0,
        to_device: 0,
        memory: Memory::Pageable,
        access: 0,
        may_pack: false,
    };

    fn starts_that_fit(&self, len: usize) -> Range<usize> {
        self.start..(self.start + self.len + 1).saturating_sub(len)
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.memory, self.to_device, self.may_pack)
            == (other.memory, other.to_device, other.may_pack)
    }

    #[inline]
    fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.len
    }
}

/// What the two sides of a copy turned out to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sides {
    pub memory: [Memory; 2],
    /// What to add to each side's addresses for a kernel.
    pub to_device: Offset,
    /// Whether a side is pinned memory that the CPU may pack, once the call has waited for its stream.
    pub may_pack: bool,
}

/// The mappings that one call has seen. Addresses are reused, so they are never kept for the next.
pub struct Mappings<'a> {
    gpu: &'a Gpu,
    /// The last one of each side, and all that those have replaced, by their starts.
    last: [Option<Mapping>; 2],
    earlier: BTreeMap<usize, Mapping>,
    may_block: bool,
    /// Granules that have a pageable address, each at its number modulo the length. While this is
    /// empty, every address is asked about.
    host_granules: Vec<Option<usize>>,
}

impl<'a> Mappings<'a> {
    pub fn new(gpu: &'a Gpu, may_block: bool) -> Self {
        Self {
            gpu,
            last: [None; 2],
            earlier: BTreeMap::new(),
            may_block,
            host_granules: Vec::new(),
        }
    }

    /// From now on, host memory near a pageable address counts as pageable without a question. Some
    /// of it may be pinned, so nothing may be copied until the stream has finished all earlier work.
    pub fn ask_once_for_each_granule(&mut self) {
        self.host_granules.resize(REMEMBERED_GRANULES, None);
    }

    /// What the sides are at the first of `offsets`, and at how many in a row they are the same.
    pub fn identify(
        &mut self,
        region: &Region,
        offsets: &[Offset],
        kinds: [MemoryKind; 2],
    ) -> (Result<Sides, Reason>, usize) {
        let spans = [region.span(SRC), region.span(DST)];
        let start =
            |side: usize, offset: &Offset| spans[side].start.wrapping_add_signed(offset[side]);
        let Some(offset) = offsets.first() else { return (Err(Reason::Empty), 0) };
        let mut prove = |side: usize, offset| {
            self.prove(side, start(side, offset), spans[side].len(), kinds[side])
        };
        let first = match prove(SRC, offset).and_then(|src| Ok([src, prove(DST, offset)?])) {
            Ok(first) => first,
            Err(flaw) => return (Err(flaw.into()), 1),
        };

        let starts_that_fit =
            |side: usize, mapping: Mapping| mapping.starts_that_fit(spans[side].len());
        let mut proven =
            [SRC, DST].map(|side| ProvenStarts::new(starts_that_fit(side, first[side])));
        let mut count = 1;
        'copies: for offset in &offsets[1..] {
            for side in [SRC, DST] {
                if !proven[side].contains(start(side, offset)) {
                    match prove(side, offset) {
                        Ok(mapping) if mapping.is_like(&first[side]) => {
                            proven[side].add(starts_that_fit(side, mapping))
                        }
                        _ => break 'copies,
                    }
                }
            }
            count += 1;
        }
        let sides = Sides {
            memory: first.map(|mapping| mapping.memory),
            to_device: first.map(|mapping| mapping.to_device),
            may_pack: first.iter().any(|mapping| mapping.may_pack),
        };
        (Ok(sides), count)
    }

    /// The first mapping of the `len` bytes at `start`, if all of them allow that side's access.
    #[inline]
    fn prove(
        &mut self,
        side: usize,
        start: usize,
        len: usize,
        kind: MemoryKind,
    ) -> Result<Mapping, Flaw> {
        let granule = start / GRANULE_BYTES;
        let entry = granule % REMEMBERED_GRANULES;
        if kind == MemoryKind::Host && self.host_granules.get(entry) == Some(&Some(granule)) {
            return Ok(Mapping::PAGEABLE);
        }
        let first = self.find(side, start)?.unwrap_or(Mapping::PAGEABLE);
        match (first.memory, kind) {
            (Memory::Pageable, MemoryKind::Host) => {
                if let Some(entry) = self.host_granules.get_mut(entry) {
                    *entry = Some(granule);
                }
                return Ok(first);
            }
            (Memory::Pageable, _)
            | (Memory::Device, MemoryKind::Host)
            | (Memory::Pinned, MemoryKind::Device) => return Err(Flaw::WrongType(first.memory)),
            _ => {}
        }
        let access = if side == DST {
            Access::CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE.0
        } else {
            Access::CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ.0
        };
        let (mut mapping, end) = (first, start + len);
        // A span may go on into adjoining mappings of one reservation, but not into another allocation.
        if end > first.start + first.len {
            let allocation_end = query::reservation(self.gpu, start)?.end;
            if allocation_end < end {
                return Err(Flaw::LeavesAllocation { after: allocation_end.saturating_sub(start) });
            }
        }
        loop {
            if mapping.access & access != access || !mapping.is_like(&first) {
                return Err(Flaw::NoAccess { after: mapping.start.saturating_sub(start) });
            }
            let next = mapping.start + mapping.len;
            if end <= next {
                return Ok(first);
            }
            mapping = self.find(side, next)?.ok_or(Flaw::NoAccess { after: next - start })?;
        }
    }

    #[inline]
    fn find(&mut self, side: usize, address: usize) -> Result<Option<Mapping>, Reason> {
        if let Some(mapping) = [self.last[side], self.last[DST - side]]
            .into_iter()
            .flatten()
            .find(|last| last.contains(address))
        {
            return Ok(Some(mapping));
        }
        let earlier = self.earlier.range(..=address).next_back().map(|entry| *entry.1);
        if let Some(mapping) = earlier.filter(|mapping| mapping.contains(address)) {
            return Ok(Some(mapping));
        }
        let found = query::mapping(self.gpu, address)?.map(|mapping| {
            let may_pack = self.may_block
                && mapping.memory == Memory::Pinned
                && query::is_host_address(self.gpu, address)
                && query::is_cached(self.gpu, address);
            Mapping { may_pack, ..mapping }
        });
        if let Some(replaced) = found.and_then(|found| self.last[side].replace(found)) {
            if self.earlier.len() == MOST_REMEMBERED {
                self.earlier.clear();
            }
            self.earlier.insert(replaced.start, replaced);
        }
        Ok(found)
    }
}

/// Finds what is wrong with a transfer's linear sides.
pub fn check(gpu: &Gpu, transfer: &Transfer<'_>) -> Result<(), Cause> {
    let (_context, mut mappings) =
        (gpu.push_context().map_err(Cause::Query)?, Mappings::new(gpu, false));
    for (side, name, operand) in
        [(SRC, Side::Source, transfer.src()), (DST, Side::Destination, transfer.dst())]
    {
        if transfer.is_empty() || operand.kind() == MemoryKind::Array {
            continue;
        }
        let span = Region::packing(operand, transfer.extent_in_bytes(), 0).span(SRC);
        match mappings.prove(side, span.start, span.len(), operand.kind()) {
            // Unified memory may be pageable, and the driver can copy another context's memory.
            Err(Flaw::WrongType(Memory::Pageable)) if operand.kind() == MemoryKind::Unified => {}
            Ok(_) | Err(Flaw::Uncertain(Reason::OtherContext | Reason::Managed)) => {}
            Err(flaw) => return Err(Cause::Memory(name, flaw)),
        }
    }
    Ok(())
}

/// Fails unless the calling thread and the stream both belong to the copier's context.
///
/// # Safety
/// The stream must be live or a default one.
pub unsafe fn check_contexts(gpu: &Gpu, stream: CUstream) -> Result<(), Reason> {
    let (of_thread, mut of_stream) =
        (thread_context(&gpu.driver).map_err(Reason::QueryFailed)?, ptr::null_mut());
    // SAFETY: the caller vouches for the stream, and the context has a place to go.
    unsafe { gpu.driver.cuStreamGetCtx(stream, &mut of_stream) }
        .result()
        .map_err(Reason::QueryFailed)?;
    if [of_thread, of_stream] == [gpu.context; 2] { Ok(()) } else { Err(Reason::OtherContext) }
}
