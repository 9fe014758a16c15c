//! The order in which a kernel visits scattered pages of the host.
//!
//! A kernel that jumps about in a large pool of host memory is slower than one that walks through it.
//! A rough order is enough, and takes the CPU much less time than a sort does.

use crate::shape::{DST, List, Operation, SRC};

/// The indices are sorted into at most this many ranges.
const RANGES: usize = 128;

/// The same operation with its entries in the rough order of one side's indices. It is `None` unless
/// that side has a list and all lists are checked, or if the entries have scales of their own.
pub fn in_rough_order(operation: &Operation, side: usize) -> Option<Operation> {
    let position =
        operation.axes.iter().position(|axis| axis.is_entries && axis.channel_step == 0)?;
    let (lists, axis) =
        (operation.lists.each_ref().map(Option::as_deref), operation.axes[position]);
    let (least, most) = lists[side]?.checked.clone()?.into_inner();
    if lists[DST - side].is_some_and(|list| !list.is_checked()) {
        return None;
    }
    let index = |side: usize, entry| {
        // SAFETY: a checked list lies in host memory, and outlives the operation.
        lists[side].map_or(entry, |list| unsafe { list.index(operation.first_entry + entry) })
    };
    let shift = ((most - least) / RANGES + 1).next_power_of_two().ilog2();
    let range_of = |entry| (index(side, entry) - least) >> shift;

    // Each item is first the number of a range's entries, and then the place for its next one.
    let (mut next, mut total) = ([0; RANGES], 0);
    (0..axis.len).for_each(|entry| next[range_of(entry)] += 1);
    for item in &mut next {
        (*item, total) = (total, total + *item);
    }
    let mut indices = [vec![0; axis.len], vec![0; axis.len]];
    for entry in 0..axis.len {
        let place = &mut next[range_of(entry)];
        (indices[SRC][*place], indices[DST][*place]) = (index(SRC, entry), index(DST, entry));
        *place += 1;
    }

    let mut ordered = Operation { first_entry: 0, ..operation.clone() };
    ordered.axes[position].strides = [0; 2];
    for (side, indices) in indices.into_iter().enumerate() {
        let counted = || List::checked(&indices, 0..=axis.len - 1, axis.strides[side]);
        ordered.lists[side] =
            Some(lists[side].map_or_else(counted, List::clone).owning(indices).into());
    }
    Some(ordered)
}
