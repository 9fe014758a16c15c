//! Brings lists of indices to where a step can read them.

use std::borrow::Cow;
use std::ptr;

use super::Call;
use crate::error::Failure;
use crate::facts::{Memory, Sides};
use crate::kernels::{ListPlace, push_indices};
use crate::shape::{Axis, DST, Effect, Operation, SRC};

/// Up to this many indices are narrowed on one thread, before any is sent.
const MOST_SENT_AT_ONCE: usize = 1 << 16;

impl Call<'_> {
    /// Waits for the stream, and gives the operation copies of the lists that the CPU could not read before.
    pub(super) fn fetch_lists(
        &mut self,
        operation: &mut Operation,
        sides: &mut Sides,
    ) -> Result<(), Failure> {
        let entries = operation.entry_range();
        for side in [SRC, DST] {
            let Some(list) =
                operation.lists[side].as_mut().filter(|_| !sides.lists[side].is_unpinned())
            else {
                continue;
            };
            let addresses = list.addresses(entries.clone());
            let mut words = vec![0; addresses.len().div_ceil(size_of::<usize>())];
            let copy = Operation::row(
                [addresses.start, words.as_mut_ptr().expose_provenance()],
                addresses.len(),
                Effect::Copy,
            );
            let enqueued = self.copy_by_driver(&copy, [sides.lists[side], Memory::Heap]);
            if let Err(failure) = self.stream.wait() {
                // The driver may still write them.
                std::mem::forget(words);
                return Err(failure);
            }
            enqueued?;
            (*list, sides.lists[side]) =
                (list.owning_from(entries.start, words).into(), Memory::Heap);
        }
        Ok(())
    }

    /// Copies the indices of one side's entries to a new buffer on the device.
    pub(super) fn upload_list(
        &mut self,
        operation: &Operation,
        side: usize,
        sides: &Sides,
    ) -> Result<ListPlace, Failure> {
        let memory = sides.lists[side];
        let (Some(list), entries) = (&operation.lists[side], operation.entry_range()) else {
            return Ok(ListPlace::InTable);
        };
        // Nothing waits for a short upload of pageable memory, and a list may be pinned though it counts as that.
        let most_unawaited =
            self.stream.backend.machine().immediate_pageable_bytes / size_of::<u32>();
        let (address, index_bytes) = if memory.is_unpinned()
            && (entries.len() <= MOST_SENT_AT_ONCE.max(most_unawaited) || self.stream.is_capturing)
        {
            let mut words = Vec::new();
            // SAFETY: the call's maker vouches for the list, and no stream orders this memory.
            unsafe { push_indices(&mut words, list, entries.clone()) };
            (self.upload_words(Cow::Owned(words))?, list.narrowest_bytes())
        } else {
            // The lower half of a checked index is all of it, if the list's limit is low enough.
            let index_bytes =
                if list.is_checked() { list.narrowest_bytes() } else { list.index_type.bytes };
            let mut copy = Operation::row(
                [list.addresses(entries.clone()).start, 0],
                index_bytes,
                Effect::Copy,
            );
            copy.axes.push(Axis::new(
                entries.len(),
                [list.index_type.bytes as isize, index_bytes as isize],
            ));
            copy.normalise();
            let source = if memory.is_unpinned() { Memory::Pageable } else { memory };
            let sides = Sides {
                has_other_context: sides.has_other_context,
                ..Sides::of([source, Memory::Device])
            };
            (self.upload(copy, sides)?, index_bytes)
        };
        Ok(ListPlace::OnDevice {
            address: address.wrapping_sub(entries.start * index_bytes),
            index_bytes,
        })
    }

    pub(super) fn upload_words(&mut self, words: Cow<'_, [u64]>) -> Result<usize, Failure> {
        let copy_of = |words: &[u64]| {
            Operation::row(
                [words.as_ptr().expose_provenance(), 0],
                size_of_val(words),
                Effect::Copy,
            )
        };
        let mut copy = copy_of(&words);
        if self.stream.is_capturing {
            let words = words.into_owned();
            copy = copy_of(&words);
            self.stream.give_to_graph(words)?;
        }
        self.upload(copy, Sides::of([Memory::Pageable, Memory::Device]))
    }

    /// Gives a copy a new buffer on the device as its destination, does it, and returns the buffer's address.
    fn upload(&mut self, mut copy: Operation, sides: Sides) -> Result<usize, Failure> {
        copy.start[DST] =
            self.buffers.take(self.engine, &self.stream, Memory::Device, copy.bytes())?.address;
        let facts = self.facts(sides, false, 1.0);
        // A copy engine takes longer to start than a second piece does.
        let most_inline = facts.machine.inline_pageable_bytes;
        let is_halved = sides.memory[SRC] == Memory::Pageable
            && !self.stream.is_capturing
            && (most_inline + 1..=2 * most_inline).contains(&copy.bytes());
        let performed = match is_halved {
            true => copy.pieces(most_inline, DST).try_for_each(|half| self.perform(&half, &facts)),
            false => self.perform(&copy, &facts),
        };
        performed.and(self.stream.finish_with_pageable_memory()).map(|()| copy.start[DST])
    }
}

/// The operation with its own copies of the lists that may be gone once the call has returned.
pub fn with_own_lists(operation: &Operation, sides: Sides) -> Operation {
    let (mut own, entries) = (operation.clone(), operation.entry_range());
    for (list, memory) in own.lists.iter_mut().zip(sides.lists) {
        let Some(list) = list.as_mut().filter(|list| memory.is_unpinned() && list.owned.is_none())
        else {
            continue;
        };
        let addresses = list.addresses(entries.clone());
        let mut words = vec![0_usize; addresses.len().div_ceil(size_of::<usize>())];
        // SAFETY: the call's maker vouches for the list, and the words have room for it.
        unsafe {
            ptr::with_exposed_provenance::<u8>(addresses.start)
                .copy_to_nonoverlapping(words.as_mut_ptr().cast(), addresses.len())
        };
        *list = list.owning_from(entries.start, words).into();
    }
    own
}
