//! Pageable memory is read at once, ahead of the stream's earlier work. But a source that starts in
//! pageable memory may run into a registered range, which that work may still write.
//!
//! No query tells where the next such range is. So unless the stream is idle, each page is asked about.

use std::ops::Range;

use gpu_memcpy_sys::Transfer;

use super::Call;
use crate::error::Failure;
use crate::facts::{Memory, Sides};
use crate::shape::{DST, Operation, SRC};

const PAGE_BYTES: usize = 4096;

/// A source with more pages, copies or rows waits for the stream instead, since asking would take milliseconds.
const MOST_PAGES: usize = 4096;
const MOST_ROWS: usize = 1 << 16;

impl Call<'_> {
    /// Makes it safe to read the operation's pageable source and lists now.
    #[inline]
    pub(super) fn keep_order_of_pageable(
        &mut self,
        operation: &Operation,
        sides: Sides,
        is_joined: bool,
    ) -> Result<(), Failure> {
        for side in [SRC, DST].into_iter().filter(|side| sides.lists[*side] == Memory::Pageable) {
            self.keep_order_of(
                operation.lists[side].iter().map(|list| list.addresses(operation.entry_range())),
            )?;
        }
        if sides.memory[SRC] != Memory::Pageable {
            return Ok(());
        }
        if is_joined {
            self.keep_order_of_like_copies(operation)?;
        }
        let (reach, width, rows) = (operation.reach(SRC), operation.width(SRC), operation.rows());
        let are_rows_known = operation
            .lists
            .iter()
            .zip(sides.lists)
            .all(|(list, memory)| list.is_none() || memory.is_unpinned());
        if !are_rows_known
            || rows > MOST_ROWS
            || reach.len() / PAGE_BYTES <= MOST_PAGES.min(rows * (2 + width / PAGE_BYTES))
        {
            return self.keep_order_of([reach]);
        }
        // SAFETY: the call's maker vouches for the lists, and they may be read now.
        self.keep_order_of(
            unsafe { operation.row_starts() }.map(|start| start[SRC]..start[SRC] + width),
        )
    }

    /// Like copies count as pageable if their neighbours are, so one may lie in a registered range that is
    /// smaller than a page. This asks about the ends of each, as for a lone copy.
    fn keep_order_of_like_copies(&mut self, joined: &Operation) -> Result<(), Failure> {
        let Some(list) = &joined.lists[SRC] else { return Ok(()) };
        let span = joined.span(SRC);
        let ends_of = |entry| {
            // SAFETY: the list of joined copies is the engine's own.
            let offset = unsafe { list.offset(entry) }.unwrap_or(0);
            [span.start, span.end - 1].map(|end| end.wrapping_add_signed(offset))
        };
        self.wait_unless(|is_pageable| {
            joined.entry_count() <= MOST_PAGES
                && joined.entry_range().flat_map(ends_of).all(is_pageable)
        })
    }

    /// Makes it safe to read one side of a transfer now, and notes if the call must wait for it.
    pub(super) fn prepare_pageable_side(
        &mut self,
        transfer: &Transfer<'_>,
        side: usize,
    ) -> Result<(), Failure> {
        let ([width, height, depth], src) = (transfer.extent_in_bytes(), transfer.src());
        if side == SRC {
            let (start, pitches) = (
                src.address().addr(),
                [src.pitch_bytes(), src.slice_pitch_bytes()].map(Option::unwrap_or_default),
            );
            let last = start + (depth - 1) * pitches[1] + (height - 1) * pitches[0] + width - 1;
            // The start is known to be pageable. For so few pages, asking about the stream would cost more.
            let (stretch, backend) = (start..last + 1, self.stream.backend);
            let is_pageable = |address| backend.kind_of(address) == Ok(None);
            let is_all_pageable = match pages_of(&stretch).len() {
                1 => is_pageable(last),
                2 => is_pageable(last) && is_pageable(last - last % PAGE_BYTES),
                _ => false,
            };
            if !is_all_pageable {
                self.keep_order_of([stretch])?;
            }
        }
        self.stream.uses_pageable |=
            width * height * depth >= self.stream.backend.machine().immediate_pageable_bytes;
        Ok(())
    }

    fn keep_order_of(
        &mut self,
        stretches: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<(), Failure> {
        let mut left = MOST_PAGES;
        self.wait_unless(|is_pageable| {
            joined_by_pages(stretches).all(|stretch| {
                let pages = pages_of(&stretch);
                left.checked_sub(pages.len()).map(|rest| left = rest).is_some()
                    && pages
                        .map(|page| stretch.start.max(page * PAGE_BYTES))
                        .chain([stretch.end - 1])
                        .all(is_pageable)
            })
        })
    }

    /// Waits for the stream's earlier work, if it has any, unless the memory turns out to be all pageable.
    fn wait_unless(
        &mut self,
        is_all_pageable: impl FnOnce(&dyn Fn(usize) -> bool) -> bool,
    ) -> Result<(), Failure> {
        let backend = self.stream.backend;
        let may_read = self.stream.is_capturing
            || self.stream.has_caught_up()
            || is_all_pageable(&|address| backend.kind_of(address) == Ok(None));
        if may_read { Ok(()) } else { self.stream.wait() }
    }
}

fn pages_of(stretch: &Range<usize>) -> Range<usize> {
    stretch.start / PAGE_BYTES..(stretch.end - 1) / PAGE_BYTES + 1
}

/// Rows that follow each other often share their pages. Those become one stretch, which saves questions.
fn joined_by_pages(
    stretches: impl IntoIterator<Item = Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let mut stretches = stretches.into_iter().peekable();
    std::iter::from_fn(move || {
        let mut joined = stretches.next()?;
        while let Some(next) = stretches.next_if(|next| pages_of(next) == pages_of(&joined)) {
            joined = joined.start.min(next.start)..joined.end.max(next.end);
        }
        Some(joined)
    })
}
