//! Cuts an operation that is too large to plan as a whole.

use crate::memory::Sides;
use crate::shape::{Direction, Operation};
use crate::tuning::{IN_PLACE_CHUNK_BYTES, MAX_SORTED_ENTRIES, MIN_SORTED_BYTES};

/// The most entries whose indices are brought to the device at once.
const MAX_UPLOADED_ENTRIES: usize = 4 << 20;

/// The parts of an operation, which must run one after another, or `None` if the operation needs no cutting.
pub fn parts_in_sequence<'a>(
    operation: &'a Operation,
    sides: &Sides,
    may_overlap: bool,
) -> Option<Box<dyn Iterator<Item = Operation> + 'a>> {
    if may_overlap {
        return parts_in_place(operation.clone());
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

/// Cuts an operation whose sides overlap so that each part overwrites only what has been read. No buffer then needs to hold
/// the whole source.
fn parts_in_place(operation: Operation) -> Option<Box<dyn Iterator<Item = Operation>>> {
    let is_large = operation.bytes() > 2 * IN_PLACE_CHUNK_BYTES;
    let (direction, len) =
        (is_large.then(|| operation.order_in_place())??, operation.outermost_axis().len);
    let in_part = (IN_PLACE_CHUNK_BYTES / (operation.bytes() / len)).max(1);
    let count = len.div_ceil(in_part);
    Some(Box::new((0..count).flat_map(move |turn| {
        let first =
            in_part * if direction == Direction::Forwards { turn } else { count - 1 - turn };
        let part = operation.outer_slices(first..len.min(first + in_part));
        parts_in_place(part.clone()).unwrap_or_else(|| Box::new(std::iter::once(part)))
    })))
}
