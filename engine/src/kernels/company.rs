//! What a job needs to know about the others that share its launch.

use crate::shape::{DST, Effect, Operation};

/// Rows that are at least this wide fill the cache's lines well enough on their own.
const WIDE_ROW_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub struct Company {
    /// Whether there are others at all.
    pub is_shared: bool,
    /// What all jobs move together.
    pub bytes: usize,
    /// If they write narrow rows side by side, as in a join on the last axis, the largest word that suits all.
    /// Neighbouring threads then take neighbouring jobs, and together write whole lines.
    pub side_by_side_word: Option<usize>,
}

impl Company {
    #[inline]
    pub fn of<'a>(operations: impl ExactSizeIterator<Item = &'a Operation> + Clone) -> Self {
        let (is_shared, mut bytes) = (operations.len() > 1, 0);
        for operation in operations.clone() {
            bytes += operation.bytes();
        }
        Self {
            is_shared,
            bytes,
            side_by_side_word: is_shared.then(|| side_by_side_word(operations)).flatten(),
        }
    }
}

fn side_by_side_word<'a>(
    operations: impl ExactSizeIterator<Item = &'a Operation>,
) -> Option<usize> {
    let (count, mut operations) = (operations.len(), operations.peekable());
    let first = *operations.peek()?;
    let (mut end, mut word) = (first.start[DST], 16);
    let destination =
        |operation: &'a Operation| operation.axes.iter().map(|axis| (axis.len, axis.strides[DST]));
    for operation in operations {
        let is_next = operation.start[DST] == end
            && !operation.axes.is_empty()
            && operation.effect == Effect::Copy
            && !operation.has_lists()
            && operation.keeps_order()
            && destination(operation).eq(destination(first));
        if !is_next {
            return None;
        }
        (end, word) = (end + operation.row_len, word.min(operation.common_alignment()));
    }
    (end - first.start[DST] < count * WIDE_ROW_BYTES).then_some(word)
}
