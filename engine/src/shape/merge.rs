//! Merges copies that differ only in their addresses into one operation, which has an entry for each copy.

use super::index_list::OUTERMOST;
use super::{Axis, DST, IndexList, Operation, SRC};

/// Collects the addresses of copies that are like a first copy.
pub struct Merger<'a> {
    first: &'a Operation,
    /// For each side, the distance from the first address to the lowest byte, and the length of the span.
    spans: [(usize, usize); 2],
    addresses: [Vec<usize>; 2],
    /// A distance between the sides at which their spans meet, although they share no byte.
    harmless_distance: Option<usize>,
}

impl Operation {
    /// Whether the operations differ in nothing but their addresses.
    pub fn is_like(&self, other: &Self) -> bool {
        let can_merge = |operation: &Self| !operation.has_lookups() && !operation.has_arrays();
        self.row_len == other.row_len
            && self.axes[..] == other.axes[..]
            && self.start.items == other.start.items
            && self.effect == other.effect
            && can_merge(self)
            && can_merge(other)
    }
}

impl<'a> Merger<'a> {
    pub fn new(first: &'a Operation) -> Self {
        let span_of = |side: usize| {
            let span = first.span(side);
            (first.start.addresses[side].wrapping_sub(span.start), span.len())
        };
        Self {
            first,
            spans: [SRC, DST].map(span_of),
            addresses: Default::default(),
            harmless_distance: None,
        }
    }

    /// Adds a copy, unless it must go alone because its own sides may overlap. No memory is identified yet, so this
    /// also refuses a copy with which the merged size or spans could exceed an `isize`.
    #[inline]
    pub fn push(&mut self, addresses: [usize; 2]) -> bool {
        let [src, dst] = [SRC, DST].map(|side| {
            let start = addresses[side].wrapping_sub(self.spans[side].0);
            start..start + self.spans[side].1
        });
        let distance = addresses[SRC].wrapping_sub(addresses[DST]);
        if src.end | dst.end > isize::MAX as usize {
            return false;
        }
        if src.start < dst.end && dst.start < src.end && self.harmless_distance != Some(distance) {
            let mut moved = self.first.clone();
            moved.start.addresses = addresses;
            if moved.may_overlap() {
                return false;
            }
            self.harmless_distance = Some(distance);
        }
        [SRC, DST].into_iter().for_each(|side| self.addresses[side].push(addresses[side]));
        true
    }

    /// The most copies whose merged size fits an `isize`.
    pub fn max_len(&self) -> usize {
        isize::MAX as usize / self.first.bytes()
    }

    /// The merged operation. There must be several copies.
    pub fn finish(self) -> Operation {
        self.first.clone().repeated_at(self.addresses)
    }
}

impl Operation {
    /// The operation with an entry for each of several pairs of addresses.
    pub(super) fn repeated_at(mut self, [src, dst]: [Vec<usize>; 2]) -> Self {
        let mut entries = Axis { len: src.len(), strides: [0; 2], steps: [1, 1, 0] };
        // Evenly spaced destinations that interleave are in one allocation, and need no list. That lets a tile write a
        // join's rows across its sources.
        let step = dst[1].wrapping_sub(dst[0]);
        if (self.width(DST)..self.span(DST).len()).contains(&step)
            && dst.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step)
        {
            entries.strides[DST] = step as isize;
        } else {
            self.list_addresses(DST, dst);
        }
        self.list_addresses(SRC, src);
        self.axes.push(entries);
        self.normalise();
        self
    }

    fn list_addresses(&mut self, side: usize, mut addresses: Vec<usize>) {
        let first = addresses[0];
        let (low, high, bits) =
            addresses.iter().fold((first, first, 0), |(low, high, bits), &address| {
                (low.min(address), high.max(address), bits | address ^ first)
            });
        // Large units keep the indices short, and show how the entries are aligned.
        let shift = (bits | 1 << 30).trailing_zeros();
        addresses.iter_mut().for_each(|address| *address = (*address - low) >> shift);
        let mut list = IndexList::checked(&addresses, 0..=(high - low) >> shift, 1 << shift);
        // Only copies that lie side by side, as in a join on an inner axis, are inside other axes.
        let spacing = (high - low) / (addresses.len() - 1);
        let is_side_by_side = (1..=4 * self.width(side)).contains(&spacing);
        list.spacing = if is_side_by_side { spacing } else { OUTERMOST };
        (self.start.addresses[side], self.lists[side]) = (low, Some(list.owning(addresses).into()));
    }
}
