//! Pageable memory is read at once, ahead of the stream's earlier work. But a source that starts in
//! pageable memory may run into a registered range, which that work may still write.
//!
//! No query tells where the next such range is. So unless the stream is idle, each page is asked about.

use std::ops::Range;

use super::stream::Stream;
use crate::cells::PAGE_BYTES;
use crate::error::Failure;
use crate::memory::{Memory, Sides};
use crate::shape::{Operation, SRC};

/// A source with more pages, copies or rows waits for the stream instead, since asking would take milliseconds.
const MAX_PAGES: usize = 4096;
const MAX_ROWS: usize = 1 << 16;

/// Asking about this many pages takes less time than asking whether the stream is idle.
const FEW_PAGES: usize = 2;

/// Makes it safe to read the operation's pageable source and lookups now.
pub fn keep_order(
    stream: &mut Stream<'_>,
    operation: &Operation,
    sides: &Sides,
    is_merged: bool,
    share_of_call: f64,
) -> Result<(), Failure> {
    // A batch queries the stream only once, so it does that before it queries any page.
    let few_pages = if share_of_call < 1.0 { 0 } else { FEW_PAGES };
    if stream.is_capturing || stream.is_known_idle() {
        return Ok(());
    }
    for lookup in
        (0..sides.lookups.len()).filter(|lookup| sides.lookups[*lookup] == Memory::Pageable)
    {
        keep_order_of_span(stream, operation.lookup_addresses(lookup), few_pages)?;
    }
    if sides.memory[SRC] != Memory::Pageable {
        return Ok(());
    }
    if is_merged {
        keep_order_of_merged(stream, operation)?;
    }
    let (reach, width, rows) = (operation.reach(SRC), operation.width(SRC), operation.rows());
    let are_rows_known = operation.lookups().all(|lookup| sides.lookups[lookup].is_unpinned());
    if !are_rows_known
        || rows > MAX_ROWS
        || reach.len() / PAGE_BYTES <= MAX_PAGES.min(rows * (2 + width / PAGE_BYTES))
    {
        return keep_order_of_span(stream, reach, few_pages);
    }
    // SAFETY: the caller of `enqueue` vouches for the lists, and they may be read now.
    let rows = unsafe { operation.row_starts() }.map(|start| start[SRC]..start[SRC] + width);
    let may_read = stream.has_caught_up() || are_all_pageable(stream, rows);
    if may_read { Ok(()) } else { stream.wait() }
}

fn keep_order_of_span(
    stream: &mut Stream<'_>,
    span: Range<usize>,
    few_pages: usize,
) -> Result<(), Failure> {
    let is_short = pages_of(&span).len() <= few_pages;
    let is_pageable = |stream: &Stream<'_>| are_all_pageable(stream, [span.clone()]);
    let may_read = is_short && is_pageable(stream)
        || stream.has_caught_up()
        || !is_short && is_pageable(stream);
    if may_read { Ok(()) } else { stream.wait() }
}

/// Merged copies count as pageable if their neighbours are, so a copy may lie in a registered range that is
/// smaller than a page. This asks about the ends of each copy, as for a lone copy.
fn keep_order_of_merged(stream: &mut Stream<'_>, merged: &Operation) -> Result<(), Failure> {
    let (Some(list), span, backend) = (&merged.lists[SRC], merged.span(SRC), stream.backend) else {
        return Ok(());
    };
    let ends_of = |item| {
        // SAFETY: the list of merged copies is the engine's own.
        let offset = unsafe { list.offset(item) }.unwrap_or(0);
        [span.start, span.end - 1].map(|end| end.wrapping_add_signed(offset))
    };
    let is_pageable = |address| backend.is_unknown(address) == Ok(true);
    let may_read = stream.has_caught_up()
        || merged.entry_count() <= MAX_PAGES
            && merged.items(SRC).flat_map(ends_of).all(is_pageable);
    if may_read { Ok(()) } else { stream.wait() }
}

/// Asks about both ends of each span, and about the start of each page in between.
fn are_all_pageable(stream: &Stream<'_>, spans: impl IntoIterator<Item = Range<usize>>) -> bool {
    let mut left = MAX_PAGES;
    joined_by_pages(spans).all(|span| {
        let pages = pages_of(&span);
        left.checked_sub(pages.len()).map(|rest| left = rest).is_some()
            && pages
                .map(|page| span.start.max(page * PAGE_BYTES))
                .chain([span.end - 1])
                .all(|address| stream.backend.is_unknown(address) == Ok(true))
    })
}

fn pages_of(span: &Range<usize>) -> Range<usize> {
    span.start / PAGE_BYTES..(span.end - 1) / PAGE_BYTES + 1
}

/// Rows that follow each other often share their pages. Such rows become one span, which saves questions.
fn joined_by_pages(
    spans: impl IntoIterator<Item = Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let mut spans = spans.into_iter().peekable();
    std::iter::from_fn(move || {
        let mut joined = spans.next()?;
        while let Some(next) = spans.next_if(|next| pages_of(next) == pages_of(&joined)) {
            joined = joined.start.min(next.start)..joined.end.max(next.end);
        }
        Some(joined)
    })
}
