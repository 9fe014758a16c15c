//! The fake GPUs' memory.

use std::alloc::{Layout, alloc, alloc_zeroed, dealloc};
use std::collections::BTreeMap;
use std::ops::Range;

use super::Quirks;

/// The CPU crashes on an address with either bit. Device memory has the first, and a kernel's address of
/// pinned memory may have the second.
const DEVICE_TAG: usize = 1 << 57;
pub const PINNED_TAG: usize = 1 << 58;

/// Freed memory of up to this size is never used again, so that a late access to it shows.
const MAX_RETIRED_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Device,
    Pool,
    /// It is a graph's, and no query knows it yet.
    Promised,
    /// The access is 0 for none, 1 for reading, and 3 for writing too.
    Mapped {
        access: u32,
    },
    Pinned {
        flags: u32,
    },
    Registered,
    Managed,
}

#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub start: usize,
    pub end: usize,
    pub kind: Kind,
    pub context: usize,
    pub gpu: i32,
    pub id: usize,
}

#[derive(Default)]
pub struct Memory {
    pub allocations: BTreeMap<usize, Allocation>,
    pub reservations: Vec<Range<usize>>,
}

pub fn for_cpu(address: usize) -> *mut u8 {
    (address & !(DEVICE_TAG | PINNED_TAG)) as *mut u8
}

fn layout(len: usize) -> Layout {
    Layout::from_size_align(len.max(1), 256).unwrap()
}

impl Allocation {
    pub fn is_host(&self) -> bool {
        matches!(self.kind, Kind::Pinned { .. } | Kind::Registered)
    }

    pub fn access(&self) -> u32 {
        if let Kind::Mapped { access } = self.kind { access } else { 3 }
    }

    /// Its start for a kernel on this GPU, if that may use it.
    pub fn start_for_kernel(&self, gpu: i32, quirks: Quirks) -> Option<usize> {
        let is_near = self.is_host()
            || self.kind == Kind::Managed
            || self.gpu == gpu
            || quirks.has_peer_access;
        let tag = if self.is_host() && !quirks.shares_host_addresses { PINNED_TAG } else { 0 };
        (is_near && self.access() != 0).then_some(self.start | tag)
    }
}

impl Memory {
    pub fn allocate(&mut self, len: usize, kind: Kind, context: usize, gpu: i32) -> Option<usize> {
        let bytes = Some(len)
            .filter(|len| *len < 1 << 36)
            .map(|len| unsafe { alloc(layout(len)) })
            .filter(|bytes| !bytes.is_null())?;
        unsafe { bytes.write_bytes(0xCD, len) };
        let start = bytes as usize
            | if matches!(kind, Kind::Pinned { .. } | Kind::Managed) { 0 } else { DEVICE_TAG };
        self.add(Allocation {
            start,
            end: start + len,
            kind,
            context,
            gpu,
            id: super::new_handle(),
        });
        Some(start)
    }

    pub fn add(&mut self, allocation: Allocation) {
        self.allocations.insert(allocation.start, allocation);
    }

    pub fn free(&mut self, start: usize) {
        let len =
            self.allocations.remove(&start).expect("a free of what was not allocated").end - start;
        if len > MAX_RETIRED_BYTES {
            unsafe { dealloc(for_cpu(start), layout(len)) };
        }
    }

    /// The system provides these pages only once they are used.
    pub fn reserve(&mut self, len: usize) -> usize {
        let granule = 2 << 20;
        let start = (unsafe { alloc_zeroed(Layout::array::<u8>(len + granule).unwrap()) } as usize)
            .next_multiple_of(granule)
            | DEVICE_TAG;
        self.reservations.push(start..start + len);
        start
    }

    pub fn find(&self, address: usize) -> Option<Allocation> {
        self.allocations
            .range(..=address)
            .next_back()
            .map(|entry| *entry.1)
            .filter(|allocation| address < allocation.end)
    }

    pub fn is_pageable(&self, address: usize) -> bool {
        address & (DEVICE_TAG | PINNED_TAG) == 0 && self.find(address).is_none()
    }

    /// Whether the driver's copy takes these addresses. It may go on from one mapping into the next.
    pub fn allows(&self, Range { start, end }: Range<usize>, access: u32) -> bool {
        self.find(start).is_some_and(|first| {
            let goes_on =
                matches!(first.kind, Kind::Mapped { .. }) && self.allows(first.end..end, access);
            first.access() & access == access && (end <= first.end || goes_on)
        })
    }

    /// What a kernel on this GPU may use, in ascending spans, each with the narrowest access that it allows.
    pub fn for_kernel(
        &self,
        gpu: i32,
        quirks: Quirks,
        narrowest: Option<(usize, usize)>,
    ) -> Vec<[usize; 3]> {
        let usable = self.allocations.values().filter(|allocation| {
            allocation.kind != Kind::Managed || !quirks.lacks_shared_managed_memory
        });
        let span = |allocation: &Allocation| {
            let narrowest = narrowest
                .filter(|(start, _)| *start == allocation.start)
                .map_or(1, |(_, bytes)| bytes);
            allocation
                .start_for_kernel(gpu, quirks)
                .map(|start| [start, start + allocation.end - allocation.start, narrowest])
        };
        let mut spans: Vec<_> = usable.filter_map(span).collect();
        spans.sort_unstable();
        spans
    }

    pub fn bytes_of(&self, is_counted: impl Fn(Kind) -> bool) -> usize {
        self.allocations
            .values()
            .filter(|allocation| is_counted(allocation.kind))
            .map(|allocation| allocation.end - allocation.start)
            .sum()
    }
}
