//! Visits the rows of an operation.
//!
//! The offsets of the rows along the short inner axes are put in a table, so that no loop is short. Entries
//! that come next go into that table too, so that each index is followed once for all outer axes.

use std::ptr;

use smallvec::SmallVec;

use super::offsets;
use crate::shape::{Axis, DST, Operation, PerAxis, Position, SRC, add_offset};

/// A loop along a shorter axis would spend most of its time starting and ending.
const MIN_LOOP_LEN: usize = 16;

/// Finding the start of a line takes as long as a few dozen narrow rows do, so an axis of up to this length goes into the table.
const MAX_SHORT_AXIS_LEN: usize = 63;

/// A table holds at most this many rows of short axes, and this many rows in all if it has entries too.
const MAX_SHORT_ROWS: usize = 128;
const MAX_ROWS: usize = 512;

/// The offset of an entry whose index is the padding or out of range. No side is large enough to have a real offset so low.
const MISSING: isize = isize::MIN;

/// The offsets of some rows, on each side.
type Table<'a> = [&'a [isize]; 2];
type TableBuffer = [[isize; MAX_ROWS]; 2];

/// Takes a start, an axis, the offsets of the rows at each of its steps, and whether the rows have a source.
type VisitLine<'a> = dyn FnMut([usize; 2], Axis, Table<'_>, bool) + 'a;

/// Calls `copy` for each row, and writes zeros to the rows whose source is missing.
///
/// # Safety
/// As for `cpu::run`.
pub unsafe fn for_each_row(operation: &Operation, copy: impl Fn(*const u8, *mut u8) + Copy) {
    // SAFETY: the caller's promise is the same.
    unsafe { for_each_row_with_spares(operation, None, copy) }
}

/// The same as `for_each_row`, but a missing side of a row may be replaced by that side's spare row. For narrow rows, doing so
/// is much quicker than sorting out the missing entries.
///
/// # Safety
/// As for `cpu::run`, even for the source of a row that has no destination. `copy` must write zeros when it reads the source's
/// spare row, and the destination's spare row must be writable.
pub unsafe fn for_each_row_with_spares(
    operation: &Operation,
    spares: Option<[usize; 2]>,
    copy: impl Fn(*const u8, *mut u8) + Copy,
) {
    let width = operation.width(DST);
    let copy = move |[src, dst]: [usize; 2]| {
        copy(ptr::with_exposed_provenance(src), ptr::with_exposed_provenance_mut(dst))
    };
    let clear = move |[_, dst]: [usize; 2]| match spares {
        Some(spares) => copy([spares[SRC], dst]),
        // SAFETY: the caller vouches for each row of the destination.
        None => unsafe { ptr::with_exposed_provenance_mut::<u8>(dst).write_bytes(0, width) },
    };
    // SAFETY: the caller vouches for the lists.
    unsafe {
        for_each_line(operation, spares, &mut |start, line, table, has_source| match has_source {
            true => visit_line(start, line, table, copy),
            false => visit_line(start, line, table, clear),
        })
    }
}

/// # Safety
/// The CPU must be free to read the lists.
unsafe fn for_each_line(
    operation: &Operation,
    spares: Option<[usize; 2]>,
    visit: &mut VisitLine<'_>,
) {
    let mut axes = &operation.axes[..];
    let mut short = [SRC, DST].map(|_| SmallVec::<[isize; MAX_SHORT_ROWS]>::from_slice(&[0]));
    while let [axis @ Axis { len: ..=MAX_SHORT_AXIS_LEN, .. }, outer @ ..] = axes {
        if axis.is_indexed() || short[SRC].len() * axis.len > MAX_SHORT_ROWS {
            break;
        }
        for (offsets, stride) in short.iter_mut().zip(axis.strides) {
            (0..offsets.len() * (axis.len - 1)).for_each(|row| offsets.push(offsets[row] + stride));
        }
        axes = outer;
    }
    let (short, short_rows) = (short.each_ref().map(|offsets| &offsets[..]), short[SRC].len());
    // SAFETY: the caller's promise is the same.
    let offset_at = |position: &Position| unsafe { entry_offset(operation, position) };

    if !axes.first().is_some_and(Axis::is_indexed) {
        let (line, outer) = split_line(axes);
        return walk(outer, operation.start, &mut |position| {
            if let Some((offset, has_source)) = offset_at(&position) {
                visit(add_offset(position.addresses, offset), line, short, has_source);
            }
        });
    }
    // The table goes along the innermost indexed axis that is long enough. Each step of another needs a table of its own.
    let (mut indexed, plain): (PerAxis<Axis>, PerAxis<Axis>) =
        axes.iter().copied().partition(|axis| axis.is_indexed());
    let longest =
        (0..indexed.len()).rev().max_by_key(|&axis| indexed[axis].len.min(2 * MIN_LOOP_LEN));
    let entries = &indexed.remove(longest.unwrap_or(0));
    let ((line, outer), in_table) = (split_line(&plain), MAX_ROWS / short_rows);
    // A spare row stays where it is, so it cannot stand in for an entry of several rows.
    let spares = spares.filter(|_| plain.is_empty() && short_rows == 1);
    let (mut offsets, mut table) = ([[0; MAX_ROWS]; 2], [[0; MAX_ROWS]; 2]);
    walk(&indexed, operation.start, &mut |start| {
        for first in (0..entries.len).step_by(in_table) {
            let (start, count) =
                (start.advanced(entries, first), in_table.min(entries.len - first));
            let [misses_sources, misses_destinations] = [SRC, DST].map(|side| {
                let to_spare =
                    |spares: [usize; 2]| spares[side].wrapping_sub(start.addresses[side]);
                let missing = spares.map_or(MISSING, |spares| to_spare(spares) as isize);
                let offsets = &mut offsets[side][..count];
                // SAFETY: the caller's promise is the same.
                let is_any_missing =
                    unsafe { offsets::find(operation, side, &start, entries, missing, offsets) };
                is_any_missing && spares.is_none()
            });
            let found = offsets.each_ref().map(|offsets| &offsets[..count]);
            for has_source in [true, false].into_iter().take(1 + usize::from(misses_sources)) {
                let rows = match misses_sources || misses_destinations || short_rows > 1 {
                    true => list_rows(&mut table, found, short, has_source),
                    false => found,
                };
                if !rows[SRC].is_empty() {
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
    table: &'a mut TableBuffer,
    entries: Table<'_>,
    short: Table<'_>,
    has_source: bool,
) -> Table<'a> {
    // Missing entries come in no order, so a branch that skipped them would often be mispredicted.
    let (mut len, short_rows) = (0, short[SRC].len());
    for [src, dst] in pairs(entries) {
        (table[SRC][len], table[DST][len]) = (if has_source { src } else { 0 }, dst);
        len += usize::from((dst != MISSING) & ((src != MISSING) == has_source));
    }
    for entry in (0..len).rev().filter(|_| short_rows > 1) {
        let [src, dst] = [table[SRC][entry], table[DST][entry]];
        for (row, own) in (entry * short_rows..).zip(pairs(short)) {
            (table[SRC][row], table[DST][row]) = (src + own[SRC], dst + own[DST]);
        }
    }
    table.each_ref().map(|offsets| &offsets[..len * short_rows])
}

#[inline]
fn pairs([src, dst]: Table<'_>) -> impl Iterator<Item = [isize; 2]> {
    src.iter().zip(dst).map(|(src, dst)| [*src, *dst])
}

fn split_line(axes: &[Axis]) -> (Axis, &[Axis]) {
    axes.split_first().map_or((Axis::new(1, [0; 2]), &[]), |(line, outer)| (*line, outer))
}

/// How far the lists move an entry, and whether the entry has a source. It is `None` if the entry has no destination.
///
/// # Safety
/// The CPU must be free to read the lists.
#[inline]
unsafe fn entry_offset(operation: &Operation, position: &Position) -> Option<([isize; 2], bool)> {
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
fn visit_line(mut start: [usize; 2], line: Axis, table: Table<'_>, visit: impl Fn([usize; 2])) {
    if table[SRC].len() >= MIN_LOOP_LEN.min(line.len) {
        for _ in 0..line.len {
            pairs(table).for_each(|offset| visit(add_offset(start, offset)));
            start = add_offset(start, line.strides);
        }
        return;
    }
    // A few rows are each done along a stretch of the line, which stays in the cache meanwhile.
    let stretch = if table[SRC].len() == 1 { line.len } else { 4 * MIN_LOOP_LEN };
    for first in (0..line.len).step_by(stretch) {
        for offset in pairs(table) {
            let mut row = add_offset(start, offset);
            for _ in 0..stretch.min(line.len - first) {
                visit(row);
                row = add_offset(row, line.strides);
            }
        }
        start = add_offset(start, line.strides.map(|stride| stride.wrapping_mul(stretch as isize)));
    }
}
