//! Where the entries of an operation with lists lie in its tiles.

use super::THREADS;
use crate::facts::SECTOR_BYTES;
use crate::shape::{DST, Operation, SRC};

/// A thread looks up each entry of a tile.
pub const MOST_ENTRIES: usize = THREADS;

/// A run holds all entries that a list can choose only if they take up to this many bytes, and up to this
/// many times those that a tile uses.
const MOST_CHOSEN_FROM_BYTES: usize = 4096;
const MOST_BYTES_FOR_ONE_USED: usize = 8;

#[derive(Clone, Copy)]
pub struct Entries {
    /// For each side, whether its list puts each entry in runs of its own.
    pub are_apart: [bool; 2],
    /// Otherwise each run of the source has all that its list can choose: the least offset, and how many
    /// bytes lie between that and the greatest.
    pub lowest: isize,
    pub range_bytes: usize,
}

impl Entries {
    /// Entries that are not chosen may be read only if the source is mapped there too.
    pub fn of(operation: &Operation, is_source_whole: bool) -> Self {
        let list = operation.lists[SRC].as_deref();
        let [lowest, highest] = list.map_or([0; 2], |list| list.offset_range());
        let (range_bytes, used_bytes) = (
            highest.abs_diff(lowest),
            operation.entry_count().min(MOST_ENTRIES) * operation.width(SRC),
        );
        let is_in_run = range_bytes == 0
            || is_source_whole
                && list.is_some_and(|list| list.spacing < SECTOR_BYTES)
                && range_bytes
                    <= MOST_CHOSEN_FROM_BYTES
                        .min(used_bytes.saturating_mul(MOST_BYTES_FOR_ONE_USED));
        let are_apart = [!is_in_run, operation.lists[DST].is_some()];
        match is_in_run {
            true => Self { are_apart, lowest, range_bytes },
            false => Self { are_apart, lowest: 0, range_bytes: 0 },
        }
    }
}
