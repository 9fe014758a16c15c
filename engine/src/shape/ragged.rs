//! Merges flat copies of unlike lengths into a few operations.
//!
//! Each copy is cut into entries whose length is a power of two, and all entries of one length are merged. A copy's last
//! entry is moved back to end with the copy, so some elements are written twice, with the same value. Only a GPU may do
//! that, so both sides must be device memory.

use super::{DST, Effect, Operation, SRC};
use crate::tuning::{MAX_RAGGED_BYTES, MAX_RAGGED_ENTRY_BYTES};

pub struct RaggedMerger {
    /// A copy of one element.
    element: Operation,
    sizes: [usize; 2],
    /// For the logarithm of each length, each side's addresses of the entries.
    entries: [[Vec<usize>; 2]; MAX_RAGGED_ENTRY_BYTES.ilog2() as usize + 1],
}

impl Operation {
    /// Whether the operation is one row, which is all that a `RaggedMerger` takes.
    pub fn is_flat(&self) -> bool {
        self.axes.is_empty()
            && !self.has_lookups()
            && !self.has_arrays()
            && self.start.items == [0; 3]
    }
}

impl RaggedMerger {
    pub fn new(effect: Effect) -> Self {
        let element = Operation::row([0; 2], 1, effect);
        Self { sizes: element.element_sizes(), element, entries: Default::default() }
    }

    /// Adds a copy of `len` elements whose sides do not overlap, unless it is long enough to go alone.
    #[inline]
    pub fn push(&mut self, addresses: [usize; 2], len: usize) -> bool {
        let size_log = self.sizes[SRC].max(self.sizes[DST]).trailing_zeros();
        if !(1..=MAX_RAGGED_BYTES >> size_log).contains(&len) {
            return false;
        }
        let log = len.min(MAX_RAGGED_ENTRY_BYTES >> size_log).ilog2();
        for side in [SRC, DST] {
            let address = |entry: usize| {
                addresses[side] + (entry << log).min(len - (1 << log)) * self.sizes[side]
            };
            self.entries[log as usize][side].extend((0..=(len - 1) >> log).map(address));
        }
        true
    }

    pub fn finish(self) -> Vec<Operation> {
        let lengths = self
            .entries
            .into_iter()
            .enumerate()
            .filter(|(_, addresses)| !addresses[SRC].is_empty());
        let merge = |(log, addresses): (usize, [Vec<usize>; 2])| {
            let mut first = Operation { row_len: 1 << log, ..self.element.clone() };
            first.start.addresses = [addresses[SRC][0], addresses[DST][0]];
            if addresses[SRC].len() == 1 { first } else { first.repeated_at(addresses) }
        };
        lengths.map(merge).collect()
    }
}
