//! Cuts an operation that is too large to plan as a whole.

use crate::memory::Sides;
use crate::shape::{DST, Operation};
use crate::tuning::{MAX_SORTED_ENTRIES, MIN_SORTED_BYTES, SHIFTED_CHUNK_BYTES};

/// The most entries whose indices are brought to the device at once.
const MAX_UPLOADED_ENTRIES: usize = 4 << 20;

/// The parts of an operation, which must run one after another, or `None` if the operation needs no cutting.
pub fn parts_in_sequence<'a>(
    operation: &'a Operation,
    sides: &Sides,
    may_overlap: bool,
) -> Option<Box<dyn Iterator<Item = Operation> + 'a>> {
    if may_overlap {
        // The pieces of a shift ascend in memory. If they start at the end towards which the elements move, each piece
        // overwrites only what has been read. No buffer then needs to hold the whole source.
        let shift = operation.shift().filter(|_| operation.bytes() > 2 * SHIFTED_CHUNK_BYTES)?;
        let cut = operation.cut(SHIFTED_CHUNK_BYTES, DST);
        let number =
            move |turn: usize, count: usize| if shift > 0 { count - 1 - turn } else { turn };
        return Some(Box::new(
            (0..cut.count).map(move |turn| operation.piece(&cut, number(turn, cut.count))),
        ));
    }
    if !operation.has_lists() || !operation.has_packed_indices() || operation.has_arrays() {
        return None;
    }
    let is_brought =
        |side: usize| operation.lists[side].is_some() && !sides.lookups[side].is_on_device();
    let is_sorted =
        |side: usize| sides.memory[side].is_pinned() && operation.width(side) >= MIN_SORTED_BYTES;
    let max_entries = if sides.host_side().is_some_and(is_sorted) {
        MAX_SORTED_ENTRIES
    } else {
        MAX_UPLOADED_ENTRIES
    };
    let is_long = (0..2).any(is_brought) && operation.entry_count() > max_entries;
    is_long.then(|| Box::new(operation.entry_chunks(max_entries)) as _)
}
