//! The mappings that one call has seen. Addresses are reused, so they are never kept for the next call.

use std::collections::BTreeMap;
use std::ops::Range;

use gpu_memcpy_sys::MemoryKind;
use smallvec::SmallVec;

use crate::backend::{Address, Backend, Mapping};
use crate::error::{Code, Flaw};
use crate::memory::Memory;

/// The driver reserves addresses for GPU memory in aligned granules of this size at least. So if one
/// address of a granule is pageable, the CPU can use whatever else of that granule it is given.
pub const GRANULE_BYTES: usize = 2 << 20;

/// A call asks about this many pageable addresses, and then takes each answer for its whole granule. A registered range
/// in that granule then counts as pageable, which is right but slower.
const MAX_PAGEABLE_QUESTIONS: usize = 32;

/// A call that meets more mappings than this forgets them and starts again.
const MAX_REMEMBERED: usize = 1 << 16;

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
    /// The mappings and the pageable granules, by their starts. Neighbouring mappings that are alike are joined.
    known: BTreeMap<usize, Mapping>,
    /// Most calls meet only a few mappings, which wait here until `known` is needed. That saves an allocation.
    first: SmallVec<[Mapping; 3]>,
    pageable_questions: usize,
}

impl<'a> Mappings<'a> {
    pub fn new(backend: &'a dyn Backend, is_capturing: bool) -> Self {
        let (known, first) = Default::default();
        Self { backend, is_capturing, known, first, pageable_questions: 0 }
    }

    fn all_known(&mut self) -> &mut BTreeMap<usize, Mapping> {
        self.known.extend(self.first.drain(..).map(|mapping| (mapping.start, mapping)));
        &mut self.known
    }

    /// A mapping that holds all these addresses and allows the access. Pageable memory has no known end,
    /// so there only the first address is looked at.
    pub(super) fn prove(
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
                        self.all_known().remove(&next.start);
                    }
                }
                _ => result = Err(Fault::Flaw(Flaw::NoAccess { after: whole.end - start })),
            }
        }
        if whole != first && is_uniform {
            self.all_known().insert(whole.start, whole);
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
            let before = self
                .all_known()
                .range(..addresses.start)
                .next_back()
                .filter(|(_, mapping)| mapping.end <= addresses.start);
            let start = before.map_or(granule, |(_, mapping)| mapping.end.max(granule));
            let guess =
                Mapping::plain(Memory::Pageable, start..granule.saturating_add(GRANULE_BYTES));
            self.known.entry(start).or_insert(guess);
            return Ok(guess);
        }
        Ok(Mapping::plain(Memory::Pageable, addresses.start..addresses.start))
    }

    /// A pageable granule is only a guess, which counts only for an address that is declared to be the host's.
    fn find(&mut self, address: usize, kind: MemoryKind) -> Result<Address, Fault> {
        let holds = |mapping: &&Mapping| {
            (mapping.start..mapping.end).contains(&address)
                && (mapping.memory != Memory::Pageable || kind == MemoryKind::Host)
        };
        let last_before = || self.known.range(..=address).next_back().map(|entry| entry.1);
        if let Some(mapping) = self.first.iter().find(holds).or_else(|| last_before().filter(holds))
        {
            return Ok(if mapping.memory == Memory::Pageable {
                Address::Unknown
            } else {
                Address::Mapped(*mapping)
            });
        }
        let found = self.backend.describe(address).map_err(Fault::Query)?;
        let Address::Mapped(mapping) = &found else { return Ok(found) };
        if !holds(&mapping) {
            return Ok(Address::Unmapped);
        }
        if self.known.len() >= MAX_REMEMBERED {
            self.known.clear();
        }
        if self.known.is_empty() && self.first.len() < self.first.inline_size() {
            self.first.push(*mapping);
        } else {
            self.all_known().insert(mapping.start, *mapping);
        }
        Ok(found)
    }
}
