//! Visits the rows of an operation.
//!
//! The offsets of the rows along the short inner axes are put in a table, so that no loop is short. Entries
//! that come next go into that table too, so that each index is followed once for all outer axes.

use std::ptr;

use smallvec::SmallVec;

use crate::shape::{Axis, DST, Lookup, Operation, PerAxis, Position, SRC, add_offset};

/// A loop along a shorter axis would spend most of its time starting and ending.
const MIN_LOOP_LEN: usize = 16;

/// A table holds at most this many rows of short axes, and this many rows in all if it has entries too.
const MAX_SHORT_ROWS: usize = 128;
const MAX_ROWS: usize = 512;

/// The offset of an entry whose index is the padding or out of range. No side is large enough to have a real offset so low.
const MISSING: isize = isize::MIN;

type Offset = [isize; 2];
type Table = SmallVec<[Offset; MAX_ROWS]>;

/// Takes a start, an axis, the offsets of the rows at each of its steps, and whether the rows have a source.
type VisitLine<'a> = dyn FnMut([usize; 2], Axis, &[Offset], bool) + 'a;

/// Calls `copy` for each row, and writes zeros to the rows whose source is missing.
///
/// # Safety
/// As for `cpu::run`.
pub unsafe fn for_each_row(operation: &Operation, copy: impl Fn(*const u8, *mut u8) + Copy) {
    let width = operation.width(DST);
    let copy = move |[src, dst]: [usize; 2]| {
        copy(ptr::with_exposed_provenance(src), ptr::with_exposed_provenance_mut(dst))
    };
    // SAFETY: the caller vouches for each row of the destination.
    let clear = move |[_, dst]: [usize; 2]| unsafe {
        ptr::with_exposed_provenance_mut::<u8>(dst).write_bytes(0, width)
    };
    // SAFETY: the caller vouches for the lists.
    unsafe {
        for_each_line(operation, &mut |start, line, table, has_source| match has_source {
            true => visit_line(start, line, table, copy),
            false => visit_line(start, line, table, clear),
        })
    }
}

/// # Safety
/// The CPU must be free to read the lists.
unsafe fn for_each_line(operation: &Operation, visit: &mut VisitLine<'_>) {
    let (mut axes, mut short) = (&operation.axes[..], Table::new());
    short.push([0; 2]);
    while let [axis @ Axis { len: ..MIN_LOOP_LEN, .. }, outer @ ..] = axes {
        if axis.is_indexed() || short.len() * axis.len > MAX_SHORT_ROWS {
            break;
        }
        for row in 0..short.len() * (axis.len - 1) {
            short.push(sum(short[row], axis.strides));
        }
        axes = outer;
    }
    // SAFETY: the caller's promise is the same.
    let offset_at = |position: &Position| unsafe { entry_offset(operation, position) };

    if !axes.first().is_some_and(Axis::is_indexed) {
        let (line, outer) = split_line(axes);
        return walk(outer, operation.start, &mut |position| {
            if let Some((offset, has_source)) = offset_at(&position) {
                visit(add_offset(position.addresses, offset), line, &short, has_source);
            }
        });
    }
    // The table goes along the innermost indexed axis that is long enough. Each step of another needs a table of its own.
    let (mut indexed, plain): (PerAxis<Axis>, PerAxis<Axis>) =
        axes.iter().copied().partition(|axis| axis.is_indexed());
    let longest =
        (0..indexed.len()).rev().max_by_key(|&axis| indexed[axis].len.min(2 * MIN_LOOP_LEN));
    let entries = &indexed.remove(longest.unwrap_or(0));
    let ((line, outer), in_table) = (split_line(&plain), MAX_ROWS / short.len());
    let (mut offsets, mut table) = ([[0; 2]; MAX_ROWS], [[0; 2]; MAX_ROWS]);
    walk(&indexed, operation.start, &mut |start| {
        for first in (0..entries.len).step_by(in_table) {
            let offsets = &mut offsets[..in_table.min(entries.len - first)];
            let [misses_sources, misses_destinations] = [SRC, DST].map(|side| {
                // SAFETY: the caller's promise is the same.
                unsafe { find_offsets(operation, side, &start, entries, first, offsets) }
            });
            for has_source in [true, false].into_iter().take(1 + usize::from(misses_sources)) {
                let rows = match misses_sources || misses_destinations || short.len() > 1 {
                    true => list_rows(&mut table, offsets, &short, has_source),
                    false => offsets,
                };
                if !rows.is_empty() {
                    walk(outer, start, &mut |position| {
                        visit(position.addresses, line, rows, has_source)
                    });
                }
            }
        }
    });
}

/// Fills the table with the rows of the entries that have a destination, and that have a source or lack a source.
fn list_rows<'a>(
    table: &'a mut [Offset],
    entries: &[Offset],
    short: &[Offset],
    has_source: bool,
) -> &'a [Offset] {
    // Missing entries come in no order, so a branch that skipped them would often be mispredicted.
    let mut len = 0;
    for &[src, dst] in entries {
        table[len] = [if has_source { src } else { 0 }, dst];
        len += usize::from((dst != MISSING) & ((src != MISSING) == has_source));
    }
    for entry in (0..len).rev().filter(|_| short.len() > 1) {
        let offset = table[entry];
        for (row, own) in table[entry * short.len()..].iter_mut().zip(short) {
            *row = sum(offset, *own);
        }
    }
    &table[..len * short.len()]
}

/// Finds how far one side's entries lie from `start`, beginning with entry `first`. Returns whether any entry is missing.
///
/// # Safety
/// The CPU must be free to read the side's list.
#[inline(never)]
unsafe fn find_offsets(
    operation: &Operation,
    side: usize,
    start: &Position,
    entries: &Axis,
    first: usize,
    offsets: &mut [Offset],
) -> bool {
    let (stride, step) = (entries.strides[side], entries.steps[side] as isize);
    let numbered = offsets.iter_mut().map(|offset| &mut offset[side]).zip(first as isize..);
    let Some(list) = &operation.lists[side] else {
        numbered.for_each(|(offset, entry)| *offset = entry * stride);
        return false;
    };
    let (offset_of, address, item) =
        (list.offset_of_index(), list.indices.address, start.items[side]);
    let mut any_missing = false;
    // Each size of index gets a loop of its own, whose numbers all stay in registers.
    let find = |item_bytes: usize| {
        for (offset, entry) in numbered {
            // SAFETY: the caller's promise is the same.
            let index = unsafe {
                Lookup::at(address, item_bytes).read(item.wrapping_add_signed(entry * step))
            };
            *offset = offset_of(index).map_or(MISSING, |listed| listed + entry * stride);
            any_missing |= *offset == MISSING;
        }
    };
    match list.indices.item_bytes {
        8 => find(8),
        4 => find(4),
        other => find(other),
    }
    any_missing
}

#[inline]
fn sum(first: Offset, second: Offset) -> Offset {
    [first[SRC] + second[SRC], first[DST] + second[DST]]
}

fn split_line(axes: &[Axis]) -> (Axis, &[Axis]) {
    axes.split_first().map_or((Axis::new(1, [0; 2]), &[]), |(line, outer)| (*line, outer))
}

/// How far the lists move an entry, and whether the entry has a source. It is `None` if the entry has no destination.
///
/// # Safety
/// The CPU must be free to read the lists.
#[inline]
unsafe fn entry_offset(operation: &Operation, position: &Position) -> Option<(Offset, bool)> {
    let offset = |side: usize| {
        // SAFETY: the caller's promise is the same.
        operation.lists[side]
            .as_ref()
            .map_or(Some(0), |list| unsafe { list.offset(position.items[side]) })
    };
    let (src, dst) = (offset(SRC), offset(DST)?);
    Some(([src.unwrap_or(0), dst], src.is_some()))
}

/// Visits the position of each combination of the axes' indices.
fn walk(axes: &[Axis], start: Position, visit: &mut impl FnMut(Position)) {
    let Some((axis, inner)) = axes.split_last() else { return visit(start) };
    (0..axis.len).for_each(|step| walk(inner, start.advanced(axis, step), visit));
}

/// This takes the axis by value, since any write might change what lies behind a reference, which
/// would then be loaded again for each row.
#[inline]
fn visit_line(mut start: [usize; 2], line: Axis, table: &[Offset], visit: impl Fn([usize; 2])) {
    if table.len() >= MIN_LOOP_LEN.min(line.len) {
        for _ in 0..line.len {
            table.iter().for_each(|offset| visit(add_offset(start, *offset)));
            start = add_offset(start, line.strides);
        }
        return;
    }
    // A few rows are each done along a stretch of the line, which stays in the cache meanwhile.
    let stretch = if table.len() == 1 { line.len } else { 4 * MIN_LOOP_LEN };
    for first in (0..line.len).step_by(stretch) {
        for offset in table {
            let mut row = add_offset(start, *offset);
            for _ in 0..stretch.min(line.len - first) {
                visit(row);
                row = add_offset(row, line.strides);
            }
        }
        start = add_offset(start, line.strides.map(|stride| stride.wrapping_mul(stretch as isize)));
    }
}
