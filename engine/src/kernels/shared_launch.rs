//! What a job needs to know about the other jobs of its launch.

use crate::shape::{DST, Effect, Operation};
use crate::tuning::MIN_WIDE_ROW_BYTES;

#[derive(Clone, Copy)]
pub struct SharedLaunch {
    /// Whether other jobs share this launch.
    pub has_others: bool,
    /// What all jobs move together.
    pub bytes: usize,
    /// If the jobs write narrow rows side by side, as in a join on the last axis, this is the largest word that suits
    /// all of them. Neighbouring threads then take neighbouring jobs, and together write whole lines.
    pub side_by_side_word: Option<usize>,
}

impl SharedLaunch {
    pub fn of<'a>(operations: impl ExactSizeIterator<Item = &'a Operation> + Clone) -> Self {
        let has_others = operations.len() > 1;
        Self {
            has_others,
            bytes: operations.clone().map(Operation::bytes).sum(),
            side_by_side_word: has_others.then(|| side_by_side_word(operations)).flatten(),
        }
    }
}

fn side_by_side_word<'a>(
    operations: impl ExactSizeIterator<Item = &'a Operation>,
) -> Option<usize> {
    let (count, mut operations) = (operations.len(), operations.peekable());
    let first = *operations.peek()?;
    let (mut end, mut word) = (first.start.addresses[DST], 16);
    let destination =
        |operation: &'a Operation| operation.axes.iter().map(|axis| (axis.len, axis.strides[DST]));
    for operation in operations {
        let is_next = operation.start.addresses[DST] == end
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
    (end - first.start.addresses[DST] < count * MIN_WIDE_ROW_BYTES).then_some(word)
}
