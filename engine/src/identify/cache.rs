//! The mappings that one call has seen. Addresses are reused, so they are never kept for the next call.

use std::collections::BTreeMap;

use crate::backend::Mapping;

/// The driver reserves addresses for GPU memory in aligned granules of this size at least. So if one
/// address of a granule is pageable, the CPU can use whatever else of that granule it is given.
pub const GRANULE_BYTES: usize = 2 << 20;

/// A call that meets more mappings than this forgets them and starts again.
const MAX_MAPPINGS: usize = 1 << 16;

/// Up to this many mappings are found quickly without an index.
const FEW_MAPPINGS: usize = 8;
const INDEX_LEN: usize = 1024;

#[derive(Default)]
pub struct Cache {
    by_start: BTreeMap<usize, Mapping>,
    /// A batch's addresses often come in no order, so this table keeps the mapping that was last found in each granule.
    by_granule: Vec<Option<Mapping>>,
}

impl Cache {
    #[inline]
    pub fn get(&mut self, address: usize) -> Option<Mapping> {
        let holds = |mapping: &Mapping| (mapping.start..mapping.end).contains(&address);
        let slot = self.by_granule.get_mut(address / GRANULE_BYTES % INDEX_LEN);
        if let Some(Some(mapping)) = slot.as_deref().map(|slot| slot.filter(holds)) {
            return Some(mapping);
        }
        let found = self.by_start.range(..=address).next_back().map(|entry| *entry.1).filter(holds);
        slot.into_iter().for_each(|slot| *slot = found);
        found
    }

    /// Where the last mapping that starts before `address` ends.
    pub fn end_before(&self, address: usize) -> Option<usize> {
        self.by_start.range(..address).next_back().map(|entry| entry.1.end)
    }

    /// Replaces any mapping with the same start.
    pub fn insert(&mut self, mapping: Mapping) {
        if self.by_start.len() >= MAX_MAPPINGS {
            self.by_start.clear();
        }
        self.by_start.insert(mapping.start, mapping);
        if self.by_start.len() > FEW_MAPPINGS {
            self.by_granule.resize(INDEX_LEN, None);
        }
        if let Some(slot) = self.by_granule.get_mut(mapping.start / GRANULE_BYTES % INDEX_LEN) {
            *slot = Some(mapping);
        }
    }

    /// Drops a mapping that has become part of a larger mapping.
    pub fn remove(&mut self, mapping: &Mapping) {
        self.by_start.remove(&mapping.start);
    }
}
