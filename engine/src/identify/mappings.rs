//! Proves that a range of addresses is mapped, and asks the driver only about what the call has not yet seen.

use std::ops::Range;

use super::cache::{Cache, GRANULE_BYTES};
use gpu_memcpy_sys::MemoryKind;

use crate::backend::{Address, Backend, Mapping};
use crate::error::{Code, Flaw};
use crate::memory::Memory;

/// A call asks about this many pageable addresses, and then takes each answer for its whole granule. A registered range
/// in that granule then counts as pageable, which is right but slower.
const MAX_PAGEABLE_QUESTIONS: usize = 32;

pub enum Fault {
    Flaw(Flaw),
    Query(Code),
}

impl Fault {
    /// One entry goes on into another kind of memory.
    pub fn mixed(after: usize) -> Self {
        Self::Flaw(Flaw::LeavesAllocation { after })
    }
}

pub struct Mappings<'a> {
    backend: &'a dyn Backend,
    is_capturing: bool,
    /// The mappings and the pageable granules. Neighbouring mappings that are alike are joined.
    cache: Cache,
    pageable_questions: usize,
}

impl<'a> Mappings<'a> {
    pub fn new(backend: &'a dyn Backend, is_capturing: bool) -> Self {
        Self { backend, is_capturing, cache: Cache::default(), pageable_questions: 0 }
    }

    /// A mapping that holds all these addresses and allows the access. Pageable memory has no known end,
    /// so there only the first address is looked at.
    #[inline]
    pub(super) fn prove(
        &mut self,
        addresses: Range<usize>,
        kind: MemoryKind,
        writes: bool,
    ) -> Result<Mapping, Fault> {
        let Range { start, end } = addresses;
        // A batch has thousands of pages, nearly all of which lie within a mapping that is known.
        let suffices = |mapping: &Mapping| {
            end <= mapping.end.min(mapping.allocation_end)
                && (mapping.is_writable || !writes)
                && (mapping.memory != Memory::Pageable || kind == MemoryKind::Host)
        };
        self.cache
            .get(start)
            .filter(suffices)
            .map_or_else(|| self.prove_anew(start..end, kind, writes), Ok)
    }

    fn prove_anew(
        &mut self,
        addresses: Range<usize>,
        kind: MemoryKind,
        writes: bool,
    ) -> Result<Mapping, Fault> {
        let Range { start, end } = addresses;
        let mut whole = match self.find(start, kind)? {
            Address::Mapped(mapping) => mapping,
            Address::Unmapped => return Err(Fault::Flaw(Flaw::NoAccess { after: 0 })),
            Address::Unknown => return self.prove_unknown(addresses, kind),
        };
        if whole.allocation_end < end {
            return Err(Fault::Flaw(Flaw::LeavesAllocation {
                after: whole.allocation_end.saturating_sub(start),
            }));
        }
        let (first, mut is_uniform, mut result) = (whole, true, Ok(()));
        if writes && !whole.is_writable {
            return Err(Fault::Flaw(Flaw::NoAccess { after: 0 }));
        }
        while whole.end < end && result.is_ok() {
            match self.find(whole.end, kind)? {
                Address::Mapped(next)
                    if super::is_like(&next, &whole)
                        && (next.is_writable || !writes)
                        && next.end > whole.end =>
                {
                    (whole.end, is_uniform) =
                        (next.end, is_uniform && next.is_writable == first.is_writable);
                    if is_uniform {
                        self.cache.remove(&next);
                    }
                }
                _ => result = Err(Fault::Flaw(Flaw::NoAccess { after: whole.end - start })),
            }
        }
        if whole != first && is_uniform {
            self.cache.insert(whole);
        }
        result.map(|()| whole)
    }

    fn prove_unknown(
        &mut self,
        addresses: Range<usize>,
        kind: MemoryKind,
    ) -> Result<Mapping, Fault> {
        if self.is_capturing
            && kind != MemoryKind::Host
            && self.backend.is_graph_memory(addresses.clone())
        {
            return Ok(Mapping::plain(Memory::Device, addresses));
        }
        if kind == MemoryKind::Device {
            return Err(Fault::Flaw(Flaw::NotOnDevice));
        }
        // A graph must not take registered memory for pageable, since it reads the two at different times.
        self.pageable_questions += 1;
        if self.pageable_questions > MAX_PAGEABLE_QUESTIONS
            && kind == MemoryKind::Host
            && !self.is_capturing
        {
            let granule = addresses.start - addresses.start % GRANULE_BYTES;
            // An address is looked up in the last mapping that starts before it, which may be a registered range.
            let before =
                self.cache.end_before(addresses.start).filter(|end| *end <= addresses.start);
            let start = before.map_or(granule, |end| end.max(granule));
            let guess =
                Mapping::plain(Memory::Pageable, start..granule.saturating_add(GRANULE_BYTES));
            if self.cache.get(start).is_none() {
                self.cache.insert(guess);
            }
            return Ok(guess);
        }
        Ok(Mapping::plain(Memory::Pageable, addresses.start..addresses.start))
    }

    /// A pageable granule is only a guess, which counts only for an address that is declared to be the host's.
    fn find(&mut self, address: usize, kind: MemoryKind) -> Result<Address, Fault> {
        match self.cache.get(address) {
            Some(mapping) if mapping.memory != Memory::Pageable => {
                return Ok(Address::Mapped(mapping));
            }
            Some(_) if kind == MemoryKind::Host => return Ok(Address::Unknown),
            _ => {}
        }
        match self.backend.describe(address).map_err(Fault::Query)? {
            Address::Mapped(mapping) if !(mapping.start..mapping.end).contains(&address) => {
                Ok(Address::Unmapped)
            }
            Address::Mapped(mapping) => {
                self.cache.insert(mapping);
                Ok(Address::Mapped(mapping))
            }
            other => Ok(other),
        }
    }
}
