//! Proves what each side's memory is. A kernel's fault kills the context, so nothing is assumed.

mod query;

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;

use gpu_memcpy_sys::MemoryKind;
use gpu_memcpy_sys::cuda::{CUDA_POINTER_ATTRIBUTE_ACCESS_FLAGS as Access, CUstream};

use crate::gpu::Gpu;
use crate::plan::Memory;
use crate::route::Reason;
use crate::shape::{DST, Offset, Region, SRC};
pub use query::is_pageable;

/// A call that meets more mappings than this forgets them and starts again.
const MOST_REMEMBERED: usize = 1 << 14;

/// An allocation, registration or VMM mapping that this context can reach.
#[derive(Clone, Copy)]
struct Mapping {
    start: usize,
    len: usize,
    /// What to add to an address for a kernel. It can be other than 0 for registered host memory.
    to_device: isize,
    memory: Memory,
    access: u32,
}

impl Mapping {
    /// The driver says nothing about how far pageable memory goes, so it covers no other address.
    const PAGEABLE: Self =
        Self { start: 0, len: 0, to_device: 0, memory: Memory::Pageable, access: 0 };

    fn starts_that_fit(&self, len: usize) -> Range<usize> {
        self.start..(self.start + self.len + 1).saturating_sub(len)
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
}

/// The mappings that one call has seen. Addresses are reused, so they are never kept for the next.
pub struct Mappings<'a> {
    gpu: &'a Gpu,
    /// The last one of each side, and all that those have replaced, by their starts.
    last: [Option<Mapping>; 2],
    earlier: BTreeMap<usize, Mapping>,
}

impl<'a> Mappings<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, last: [None; 2], earlier: BTreeMap::new() }
    }

    /// What the sides are at the first of `offsets`, and at how many in a row they are the same.
    pub fn identify(
        &mut self,
        region: &Region,
        offsets: &[Offset],
        kinds: [MemoryKind; 2],
    ) -> (Result<Sides, Reason>, usize) {
        let spans = [region.span(SRC), region.span(DST)];
        // The starts that each side's span can have within the mapping that it was last proven in.
        let mut proven = [0..0, 0..0];
        let (mut first, mut count) = (None, 0);
        for &[src, dst] in offsets {
            let starts = [
                spans[SRC].start.wrapping_add_signed(src),
                spans[DST].start.wrapping_add_signed(dst),
            ];
            if !(proven[SRC].contains(&starts[SRC]) && proven[DST].contains(&starts[DST])) {
                let mut prove =
                    |side: usize| self.prove(side, starts[side], spans[side].len(), kinds[side]);
                let sides = prove(SRC).and_then(|src| Ok([src, prove(DST)?])).map(|mappings| {
                    proven =
                        [SRC, DST].map(|side| mappings[side].starts_that_fit(spans[side].len()));
                    Sides {
                        memory: mappings.map(|mapping| mapping.memory),
                        to_device: mappings.map(|mapping| mapping.to_device),
                    }
                });
                if *first.get_or_insert(sides) != sides {
                    break;
                }
            }
            count += 1;
        }
        (first.unwrap_or(Err(Reason::Empty)), count)
    }

    /// The first mapping of the `len` bytes at `start`, if all of them allow that side's access.
    #[inline]
    fn prove(
        &mut self,
        side: usize,
        start: usize,
        len: usize,
        kind: MemoryKind,
    ) -> Result<Mapping, Reason> {
        let Some(first) = self.find(side, start)? else {
            return if kind == MemoryKind::Host {
                Ok(Mapping::PAGEABLE)
            } else {
                Err(Reason::WrongType)
            };
        };
        if matches!(
            (first.memory, kind),
            (Memory::Device, MemoryKind::Host) | (Memory::Pinned, MemoryKind::Device)
        ) {
            return Err(Reason::WrongType);
        }
        let access = if side == DST {
            Access::CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE.0
        } else {
            Access::CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ.0
        };
        let (mut mapping, end) = (first, start + len);
        // A span may go on into adjoining mappings of one reservation, but not into another allocation.
        if end > first.start + first.len && query::reservation(self.gpu, start)?.end < end {
            return Err(Reason::Inaccessible);
        }
        loop {
            if mapping.access & access != access
                || (mapping.memory, mapping.to_device) != (first.memory, first.to_device)
            {
                return Err(Reason::Inaccessible);
            }
            if end <= mapping.start + mapping.len {
                return Ok(first);
            }
            mapping = self.find(side, mapping.start + mapping.len)?.ok_or(Reason::Inaccessible)?;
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
        let found = query::mapping(self.gpu, address)?;
        if let Some(replaced) = found.and_then(|found| self.last[side].replace(found)) {
            if self.earlier.len() == MOST_REMEMBERED {
                self.earlier.clear();
            }
            self.earlier.insert(replaced.start, replaced);
        }
        Ok(found)
    }
}

/// Fails unless the calling thread and the stream both belong to the copier's context.
///
/// # Safety
/// The stream must be live or a default one.
pub unsafe fn check_contexts(gpu: &Gpu, stream: CUstream) -> Result<(), Reason> {
    let (mut of_thread, mut of_stream) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the caller vouches for the stream, and each context has a place to go.
    let statuses = unsafe {
        [
            gpu.driver.cuCtxGetCurrent(&mut of_thread),
            gpu.driver.cuStreamGetCtx(stream, &mut of_stream),
        ]
    };
    statuses.into_iter().try_for_each(|status| status.result()).map_err(Reason::QueryFailed)?;
    if [of_thread, of_stream] == [gpu.context; 2] { Ok(()) } else { Err(Reason::OtherContext) }
}
