//! Turns a call's copies into requests: like copies that follow each other are merged, and all memory is identified.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use gpu_memcpy_sys::{MemoryKind, Transfer};

use crate::error::{Cause, Failure};
use crate::identify::{Group, Mappings};
use crate::kernels::side_by_side_word;
use crate::machine::LINE_BYTES;
use crate::memory::{Declaration, Declarations, Memory, Sides};
use crate::shape::{ArrayRegion, DST, Effect, Merger, Operation, RaggedMerger, SRC};
use crate::tuning::{FIRST_MERGED_COPIES, MAX_MERGED_COPIES, MIN_MERGED_COPIES, MIN_RAGGED_COPIES};
use crate::view::ViewCopy;

/// What a batch consists of.
pub trait Item {
    /// Whether a graph may use the item's pageable memory at each replay, as it would with the vendor's own copy.
    const CAN_CAPTURE_PAGEABLE: bool;

    /// This is `None` if the copy is empty.
    fn operation(&self) -> Option<(Cow<'_, Operation>, Declarations)>;

    /// Returns a function that gives another copy's addresses, if they are all in which that copy differs from this one.
    fn addresses_of_like(&self) -> impl Fn(&Self) -> Option<[usize; 2]>;
}

/// An operation whose entries all lie in the same kinds of memory.
pub struct Request<'a> {
    pub operation: Cow<'a, Operation>,
    pub sides: Sides,
    pub may_overlap: bool,
    pub is_merged: bool,
    /// The positions in the batch of the copies that this request is all or part of.
    pub copies: Range<usize>,
    pub share_of_call: f64,
}

type Visit<'a, 'v> = dyn FnMut(Request<'a>) -> Result<(), Failure> + 'v;

pub fn may_overlap(operation: &Operation, declarations: Declarations) -> bool {
    !declarations.are_disjoint && operation.must_read_first()
}

/// Visits the requests in order, up to the first fault. An error has the index of its copy.
pub fn for_each<'a, I: Item>(
    copies: &'a [I],
    mappings: &mut Mappings<'_>,
    is_capturing: bool,
    visit: &mut Visit<'a, '_>,
) -> Result<(), Failure> {
    let mut batch = Batch {
        mappings,
        total: copies.len(),
        done: 0,
        refuses_pageable: is_capturing && !I::CAN_CAPTURE_PAGEABLE,
    };
    let may_merge = !is_join_of_unlike_rows(copies);
    while let rest @ [first, ..] = &copies[batch.done..] {
        let Some((operation, declarations)) = first.operation() else {
            batch.done += 1;
            continue;
        };
        let max_merged =
            (batch.done / 3).clamp(FIRST_MERGED_COPIES, MAX_MERGED_COPIES).min(rest.len());
        let was_merged = match may_merge.then(|| merge(&operation, &rest[..max_merged])).flatten() {
            Some(merged) => batch.visit_merged(merged, declarations, visit),
            None if operation.is_flat() && rest.len() >= MIN_RAGGED_COPIES => {
                batch.visit_ragged(&operation.effect, &rest[..max_merged], visit)
            }
            None => Ok(false),
        };
        was_merged
            .and_then(|was_merged| {
                if was_merged { Ok(()) } else { batch.visit_alone(operation, declarations, visit) }
            })
            .map_err(|failure| failure.or_at(batch.done))?;
    }
    Ok(())
}

struct Batch<'m, 'b> {
    mappings: &'m mut Mappings<'b>,
    total: usize,
    done: usize,
    refuses_pageable: bool,
}

impl Batch<'_, '_> {
    fn check_capture(&self, group: &Group) -> Result<(), Failure> {
        match group
            .sides
            .memory
            .iter()
            .position(|memory| *memory == Memory::Pageable && self.refuses_pageable)
        {
            Some(side) => Err(Failure::new(Cause::PageableUnderCapture, None).on(side)),
            None => Ok(()),
        }
    }

    /// One copy is done whole or not at all.
    fn visit_alone<'a>(
        &mut self,
        operation: Cow<'a, Operation>,
        declarations: Declarations,
        visit: &mut Visit<'a, '_>,
    ) -> Result<(), Failure> {
        let is_video = |array: &Option<Arc<ArrayRegion>>| {
            array.as_ref().is_some_and(|array| !array.can_reach_device())
        };
        if let Some(side) = operation.arrays.iter().position(is_video) {
            return Err(Failure::new(Cause::PackedVideo, None).on(side));
        }
        let (may_overlap, (groups, identified)) =
            (may_overlap(&operation, declarations), self.mappings.groups(&operation, declarations));
        groups.iter().try_for_each(|group| self.check_capture(group)).and(identified)?;
        let (copies, share_of_call) = (self.done..self.done + 1, 1.0 / self.total as f64);
        let request = |operation, sides, share_of_call| Request {
            operation,
            sides,
            may_overlap,
            is_merged: false,
            copies: copies.clone(),
            share_of_call,
        };
        match groups[..] {
            [only] => visit(request(operation, only.sides, share_of_call))?,
            _ if may_overlap => return Err(Failure::new(Cause::OverlapAcrossMemories, None)),
            _ => {
                let mut first = 0;
                for &Group { sides, entries } in &groups {
                    let share = share_of_call * entries as f64 / operation.entry_count() as f64;
                    let visited = visit(request(
                        Cow::Owned(operation.entries(first..first + entries)),
                        sides,
                        share,
                    ));
                    visited
                        .map_err(|failure| if first > 0 { failure.midway() } else { failure })?;
                    first += entries;
                }
            }
        }
        self.done += 1;
        Ok(())
    }

    /// Visits the merged copies up to the first that is at fault, and returns whether it visited any. A copy that is
    /// at fault then comes alone, and so gets an error of its own.
    fn visit_merged<'a>(
        &mut self,
        merged: Operation,
        declarations: Declarations,
        visit: &mut Visit<'a, '_>,
    ) -> Result<bool, Failure> {
        let (groups, _) =
            self.mappings.groups(&merged, Declarations { is_merged: true, ..declarations });
        let mut first = 0;
        for group @ &Group { sides, entries } in &groups {
            if self.check_capture(group).is_err() {
                break;
            }
            let operation = Cow::Owned(merged.entries(first..first + entries));
            let (copies, share_of_call) =
                (self.done..self.done + entries, entries as f64 / self.total as f64);
            visit(Request {
                operation,
                sides,
                may_overlap: false,
                is_merged: true,
                copies,
                share_of_call,
            })?;
            (first, self.done) = (first + entries, self.done + entries);
        }
        Ok(first > 0)
    }

    /// Visits the leading copies that are flat, short and on the device, and returns whether there were enough of them.
    fn visit_ragged<'a>(
        &mut self,
        effect: &Effect,
        copies: &[impl Item],
        visit: &mut Visit<'a, '_>,
    ) -> Result<bool, Failure> {
        let (mut merger, on_device) =
            (RaggedMerger::new(effect.clone()), Sides::of([Memory::Device; 2]));
        let mut push = |(copy, declarations): (Cow<'_, Operation>, Declarations)| {
            copy.is_flat()
                && copy.effect == *effect
                && [SRC, DST]
                    .into_iter()
                    .all(|side| self.mappings.is_on_device(&copy, side, declarations.sides[side]))
                && (declarations.are_disjoint || !copy.may_overlap())
                && merger.push(copy.start.addresses, copy.row_len)
        };
        let count = copies.iter().take_while(|copy| copy.operation().is_none_or(&mut push)).count();
        if count < MIN_RAGGED_COPIES {
            return Ok(false);
        }
        let (merged, copies) = (merger.finish(), self.done..self.done + count);
        let (share_of_call, sides) = (
            count as f64 / (self.total * merged.len()) as f64,
            Sides { is_source_whole: false, ..on_device },
        );
        for operation in merged.into_iter().map(Cow::Owned) {
            visit(Request {
                operation,
                sides,
                may_overlap: false,
                is_merged: true,
                copies: copies.clone(),
                share_of_call,
            })
            .map_err(Failure::midway)?;
        }
        self.done += count;
        Ok(true)
    }
}

/// Whether the copies write narrow rows side by side, and no stretch of like copies is more than half of the batch. The
/// row kernels write whole cache lines of such a join only if each copy has a job of its own, so its like copies must not
/// be merged.
fn is_join_of_unlike_rows<I: Item>(copies: &[I]) -> bool {
    let operations = copies.iter().filter_map(Item::operation).map(|(operation, _)| operation);
    let mut like_neighbours =
        copies.chunk_by(|copy, next| copy.addresses_of_like()(next).is_some());
    copies.len() > 2
        && side_by_side_word(operations).is_some()
        && like_neighbours.all(|like| 2 * like.len() <= copies.len())
}

/// One operation for the leading copies that are like the first, if there are enough of them.
fn merge<I: Item>(first: &Operation, copies: &[I]) -> Option<Operation> {
    let (second, addresses_of) = (copies.get(1)?, copies[0].addresses_of_like());
    let is_beside =
        addresses_of(second)?[DST] == first.start.addresses[DST].wrapping_add(first.width(DST));
    let is_narrow_join = is_beside && !first.axes.is_empty() && first.width(DST) < LINE_BYTES;
    let min_len = if is_narrow_join { 2 } else { MIN_MERGED_COPIES };
    copies.get(2..min_len)?.iter().try_for_each(|copy| addresses_of(copy).map(drop))?;
    let mut merger = Merger::new(first);
    let like = copies.iter().take(merger.max_len()).map_while(addresses_of);
    let len = like.take_while(|addresses| merger.push(*addresses)).count();
    (len >= min_len).then(|| merger.finish())
}

impl Item for Transfer<'_> {
    const CAN_CAPTURE_PAGEABLE: bool = true;

    fn operation(&self) -> Option<(Cow<'_, Operation>, Declarations)> {
        let declarations = [self.src(), self.dst()].map(|side| match side.kind() {
            MemoryKind::Array => Declaration::Known(Memory::Array),
            kind => Declaration::Kind(kind),
        });
        (!self.is_empty())
            .then(|| (Cow::Owned(Operation::of_transfer(self)), Declarations::of(declarations)))
    }

    fn addresses_of_like(&self) -> impl Fn(&Self) -> Option<[usize; 2]> {
        let (extent @ [_, height, depth], first) =
            (self.extent_in_bytes(), [self.src(), self.dst()]);
        let first = first.map(|side| (side.kind(), side.pitch_bytes(), side.slice_height_rows()));
        move |other| {
            let (src, dst) = (other.src(), other.dst());
            // A stride that is never used does not make two transfers unlike.
            let is_like = [(&src, &first[SRC]), (&dst, &first[DST])].iter().all(
                |(side, (kind, pitch, slice_height))| {
                    side.kind() == *kind
                        && *kind != MemoryKind::Array
                        && (height == 1 && depth == 1 || side.pitch_bytes() == *pitch)
                        && (depth == 1 || side.slice_height_rows() == *slice_height)
                },
            );
            (is_like && other.extent_in_bytes() == extent)
                .then(|| [src.address().expose_provenance(), dst.address().expose_provenance()])
        }
    }
}

impl Item for ViewCopy<'_> {
    const CAN_CAPTURE_PAGEABLE: bool = false;

    fn operation(&self) -> Option<(Cow<'_, Operation>, Declarations)> {
        self.operation.as_ref().map(|operation| (Cow::Borrowed(operation), self.declarations))
    }

    fn addresses_of_like(&self) -> impl Fn(&Self) -> Option<[usize; 2]> {
        |copy| {
            let (first, other) = (self.operation.as_ref()?, copy.operation.as_ref()?);
            (first.is_like(other) && self.declarations.sides == copy.declarations.sides)
                .then_some(other.start.addresses)
        }
    }
}
