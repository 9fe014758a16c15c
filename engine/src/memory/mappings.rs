//! The mappings that one call has seen. Addresses are reused, so they are never kept for the next call.

use std::collections::BTreeMap;
use std::ops::Range;

use gpu_memcpy_sys::MemoryKind;

use crate::backend::{Address, Backend, Mapping};
use crate::error::{Code, Flaw};
use crate::facts::Memory;

/// The driver reserves addresses for GPU memory in aligned granules of this size at least. So if one
/// address of a granule is pageable, the CPU can use whatever else of that granule it is given.
pub const GRANULE_BYTES: usize = 2 << 20;

/// A table remembers one mapping for each stretch of this size.
const STRETCH_BYTES: usize = 512 << 10;

/// Making that table takes about as long as this many searches.
const REMEMBERED_STRETCHES: usize = 1 << 15;
const SEARCHES_WORTH_A_TABLE: usize = 32;

/// A call that meets more mappings than this forgets them and starts again.
const MOST_REMEMBERED: usize = 1 << 16;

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
    /// The latest two, and all that those have replaced, by their starts. Mappings that were walked
    /// through are joined into one.
    latest: [Option<Mapping>; 2],
    earlier: BTreeMap<usize, Mapping>,
    searches: usize,
    /// Some proven mappings and pageable granules, and for each stretch the index of the last one that was
    /// proven in it. Stretches that are far apart may share a place.
    proven: Vec<Mapping>,
    by_stretch: Vec<u16>,
}

impl<'a> Mappings<'a> {
    pub fn new(backend: &'a dyn Backend, is_capturing: bool) -> Self {
        Self {
            backend,
            is_capturing,
            latest: [None; 2],
            earlier: BTreeMap::new(),
            searches: 0,
            proven: Vec::new(),
            by_stretch: Vec::new(),
        }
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
        let granule = start / GRANULE_BYTES;
        // Sources and destinations have places of their own, so that they do not push each other out.
        let place = (2 * (start / STRETCH_BYTES) + usize::from(writes)) % REMEMBERED_STRETCHES;
        match self.by_stretch.get(place).and_then(|index| self.proven.get(usize::from(*index))) {
            Some(known)
                if known.memory == Memory::Pageable
                    && known.start / GRANULE_BYTES == granule
                    && kind != MemoryKind::Device =>
            {
                return Ok(*known);
            }
            Some(known)
                if known.start <= start
                    && end <= known.end.min(known.allocation_end)
                    && (known.is_writable || !writes) =>
            {
                return Ok(*known);
            }
            _ => {}
        }
        let mapping = self.search(start..end, kind, writes)?;
        self.searches += 1;
        // Only the range that was asked about is known of a graph's memory, and that depends on `kind`. And a
        // graph must not take registered memory for pageable, since it reads the two at different times.
        if self.searches >= SEARCHES_WORTH_A_TABLE
            && !(self.is_capturing && matches!(mapping.memory, Memory::Device | Memory::Pageable))
        {
            if self.proven.len() == u16::MAX.into() {
                self.proven.clear();
            }
            self.by_stretch.resize(REMEMBERED_STRETCHES, u16::MAX);
            self.by_stretch[place] = self.proven.len() as u16;
            self.proven.push(mapping);
        }
        Ok(mapping)
    }

    fn search(
        &mut self,
        addresses: Range<usize>,
        kind: MemoryKind,
        writes: bool,
    ) -> Result<Mapping, Fault> {
        let Range { start, end } = addresses;
        let mut whole = match self.find(start)? {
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
            match self.find(whole.end)? {
                Address::Mapped(next)
                    if super::is_like(&next, &whole)
                        && (next.is_writable || !writes)
                        && next.end > whole.end =>
                {
                    (whole.end, is_uniform) =
                        (next.end, is_uniform && next.is_writable == first.is_writable);
                    if is_uniform {
                        self.earlier.remove(&next.start);
                    }
                }
                _ => result = Err(Fault::Flaw(Flaw::NoAccess { after: whole.end - start })),
            }
        }
        if whole != first && is_uniform {
            self.latest = [None; 2];
            self.earlier.insert(whole.start, whole);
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
        Ok(Mapping::plain(Memory::Pageable, addresses.start..addresses.start))
    }

    #[inline]
    fn find(&mut self, address: usize) -> Result<Address, Fault> {
        let holds = |mapping: &&Mapping| (mapping.start..mapping.end).contains(&address);
        let earlier =
            || self.earlier.range(..=address).next_back().map(|entry| entry.1).filter(holds);
        if let Some(mapping) = self.latest.iter().flatten().find(holds).or_else(earlier) {
            return Ok(Address::Mapped(*mapping));
        }
        let found = self.backend.describe(address).map_err(Fault::Query)?;
        let Address::Mapped(mapping) = &found else { return Ok(found) };
        if !holds(&mapping) {
            return Ok(Address::Unmapped);
        }
        self.latest.swap(0, 1);
        if let Some(replaced) = self.latest[0].replace(*mapping) {
            if self.earlier.len() == MOST_REMEMBERED {
                self.earlier.clear();
            }
            self.earlier.entry(replaced.start).or_insert(replaced);
        }
        Ok(found)
    }
}
