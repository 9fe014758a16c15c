//! Visits the rows of an operation.
//!
//! The offsets of the rows along the short inner axes are put in a table, so that no loop is short. Entries
//! that come next go into that table too, so that each index is followed once for all outer axes.

use std::ptr;

use smallvec::SmallVec;

use crate::shape::{Axis, DST, List, Operation, SRC, add_offset};

/// A loop along a shorter axis would spend most of its time starting and ending.
const LEAST_LOOP_LEN: usize = 16;

/// The most rows of short axes in a table, and the most with entries.
const MOST_SHORT_ROWS: usize = 128;
const MOST_ROWS: usize = 512;

type Offset = [isize; 2];
type Table = SmallVec<[Offset; MOST_ROWS]>;

/// Takes a start, an axis, the offsets of the rows at each of its steps, and whether those have a source.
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
    while let [axis @ Axis { is_entries: false, len: ..LEAST_LOOP_LEN, .. }, outer @ ..] = axes {
        if short.len() * axis.len > MOST_SHORT_ROWS {
            break;
        }
        for row in 0..short.len() * (axis.len - 1) {
            short.push(sum(short[row], axis.strides));
        }
        axes = outer;
    }
    let lists = operation.lists.each_ref().map(Option::as_deref);
    // SAFETY: the caller's promise is the same.
    let offset_of = |entry| unsafe { entry_offset(lists, operation.first_entry + entry) };

    let [entries @ Axis { is_entries: true, .. }, axes @ ..] = axes else {
        let (line, outer) = split_line(axes);
        return walk(outer, operation.start, 0, &mut |start, entry| {
            if let Some((offset, has_source)) = offset_of(entry) {
                visit(add_offset(start, offset), line, &short, has_source);
            }
        });
    };
    let ((line, outer), in_table) = (split_line(axes), MOST_ROWS / short.len());
    let (mut cleared, mut copied) = (Table::new(), Table::new());
    for first in (0..entries.len).step_by(in_table) {
        for entry in first..entries.len.min(first + in_table) {
            let Some((offset, has_source)) = offset_of(entry) else { continue };
            let offset = sum(offset, entries.strides.map(|stride| stride * entry as isize));
            let table = if has_source { &mut copied } else { &mut cleared };
            short.iter().for_each(|row| table.push(sum(offset, *row)));
        }
        for (table, has_source) in [(&mut cleared, false), (&mut copied, true)] {
            if !table.is_empty() {
                walk(outer, operation.start, 0, &mut |start, _| {
                    visit(start, line, table, has_source)
                });
            }
            table.clear();
        }
    }
}

#[inline]
fn sum(first: Offset, second: Offset) -> Offset {
    [first[SRC] + second[SRC], first[DST] + second[DST]]
}

fn split_line(axes: &[Axis]) -> (Axis, &[Axis]) {
    axes.split_first().map_or((Axis::new(1, [0; 2]), &[]), |(line, outer)| (*line, outer))
}

/// How far the lists move an entry, and whether it has a source. It is `None` if the entry has no destination.
///
/// # Safety
/// The CPU must be free to read the lists.
#[inline]
unsafe fn entry_offset(lists: [Option<&List>; 2], entry: usize) -> Option<(Offset, bool)> {
    // SAFETY: the caller's promise is the same.
    let offset = |side: usize| lists[side].map_or(Some(0), |list| unsafe { list.offset(entry) });
    let (src, dst) = (offset(SRC), offset(DST)?);
    Some(([src.unwrap_or(0), dst], src.is_some()))
}

/// Visits the addresses and the entry of each combination of the axes' indices.
fn walk(
    axes: &[Axis],
    mut start: [usize; 2],
    entry: usize,
    visit: &mut impl FnMut([usize; 2], usize),
) {
    let Some((axis, inner)) = axes.split_last() else { return visit(start, entry) };
    for step in 0..axis.len {
        walk(inner, start, if axis.is_entries { step } else { entry }, visit);
        start = add_offset(start, axis.strides);
    }
}

/// This takes the axis by value, since any write might change what lies behind a reference, which
/// would then be loaded again for each row.
#[inline]
fn visit_line(mut start: [usize; 2], line: Axis, table: &[Offset], visit: impl Fn([usize; 2])) {
    if table.len() >= LEAST_LOOP_LEN.min(line.len) {
        for _ in 0..line.len {
            table.iter().for_each(|offset| visit(add_offset(start, *offset)));
            start = add_offset(start, line.strides);
        }
        return;
    }
    // A few rows are each done along a stretch of the line, which stays in the cache meanwhile.
    let stretch = if table.len() == 1 { line.len } else { 4 * LEAST_LOOP_LEN };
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
