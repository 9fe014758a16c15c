//! What a job needs to know about the other jobs of its launch.

use std::ops::Deref;

use crate::shape::{Axis, DST, Effect, Operation};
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

/// The value of `SharedLaunch::side_by_side_word` for a launch of these operations.
pub fn side_by_side_word(
    operations: impl Iterator<Item = impl Deref<Target = Operation> + Clone>,
) -> Option<usize> {
    let mut operations = operations.peekable();
    let first = operations.peek()?.clone();
    let (mut end, mut word, mut count) = (first.start.addresses[DST], 16, 0);
    let in_destination = |axis: &Axis| (axis.len, axis.strides[DST]);
    for operation in operations {
        let is_next = operation.start.addresses[DST] == end
            && !operation.axes.is_empty()
            && operation.effect == Effect::Copy
            && !operation.has_lists()
            && operation.keeps_order()
            && operation.axes.iter().map(in_destination).eq(first.axes.iter().map(in_destination));
        if !is_next {
            return None;
        }
        end = end.checked_add(operation.row_len)?;
        (word, count) = (word.min(operation.common_alignment()), count + 1);
    }
    (end - first.start.addresses[DST] < count * MIN_WIDE_ROW_BYTES).then_some(word)
}
