//! The CPU's loops over rows.

use std::mem::MaybeUninit;
use std::ptr;

use crate::shape::{Axis, DST, List, Operation, SRC, add_offset, offset_of};

/// A loop along a shorter axis would spend most of its time starting and ending.
const LEAST_LOOP_LEN: usize = 16;

/// The most rows of short inner axes whose offsets are listed.
const MOST_LISTED_ROWS: usize = 256;

/// A fill copies its rows from this many bytes of repeated elements.
const PATTERN_BYTES: usize = 4096;

/// # Safety
/// As for `cpu::run`. The operation is taken for a plain copy of the destination's width.
pub unsafe fn copy(operation: &Operation, is_for_gpu: bool) {
    // SAFETY: the caller's promise is the same, and each width is within its function's range.
    unsafe {
        match operation.width(DST) {
            1 => copy_narrow::<1, false>(operation),
            2 => copy_narrow::<2, false>(operation),
            3 => copy_narrow::<2, true>(operation),
            4 => copy_narrow::<4, false>(operation),
            5..8 => copy_narrow::<4, true>(operation),
            8 => copy_narrow::<8, false>(operation),
            9..16 => copy_narrow::<8, true>(operation),
            16..=32 => copy_narrow::<16, true>(operation),
            #[cfg(target_arch = "x86_64")]
            512.. if is_for_gpu => copy_past_caches(operation),
            width => {
                let _ = is_for_gpu;
                for_each_row(operation, move |src, dst| src.copy_to_nonoverlapping(dst, width))
            }
        }
    }
}

/// # Safety
/// As for `cpu::run`.
pub unsafe fn fill(operation: &Operation, element: &[u8]) {
    let width = operation.width(DST);
    let pattern = element.repeat(width.min(PATTERN_BYTES) / element.len());
    let (mut from_pattern, len) = (operation.clone(), pattern.len());
    from_pattern.start[SRC] = pattern.as_ptr().expose_provenance();
    // SAFETY: the caller vouches for the destination, and no part of a row is longer than the pattern.
    unsafe {
        if len == width {
            return copy(&from_pattern, false);
        }
        for_each_row(&from_pattern, move |src, dst| {
            for at in (0..width).step_by(len) {
                src.copy_to_nonoverlapping(dst.add(at), len.min(width - at));
            }
        });
    }
}

/// Copies each row's first `N` bytes, and with `HAS_TAIL` its last `N`. That is far cheaper than a
/// call of `memcpy`.
///
/// # Safety
/// As for `copy`, and the width must be `N`, or with `HAS_TAIL` up to `2 * N`.
unsafe fn copy_narrow<const N: usize, const HAS_TAIL: bool>(operation: &Operation) {
    let tail = operation.width(DST) - N;
    // SAFETY: both parts lie within the row.
    unsafe {
        for_each_row(operation, move |src, dst| {
            src.copy_to_nonoverlapping(dst, N);
            if HAS_TAIL {
                src.add(tail).copy_to_nonoverlapping(dst.add(tail), N);
            }
        });
    }
}

/// These stores save reading each line of the destination before it is overwritten.
///
/// # Safety
/// As for `copy`, and the rows must have at least 16 bytes.
#[cfg(target_arch = "x86_64")]
unsafe fn copy_past_caches(operation: &Operation) {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    let width = operation.width(DST);
    // SAFETY: the three parts lie within the row, and the middle one is aligned in the destination.
    // Every x86-64 has these instructions. Without the fence, others could see the stores late.
    unsafe {
        for_each_row(operation, move |src, dst| {
            let start = dst.addr().wrapping_neg() % 16;
            let end = width - (width - start) % 16;
            src.copy_to_nonoverlapping(dst, start);
            for at in (start..end).step_by(16) {
                _mm_stream_si128(dst.add(at).cast(), _mm_loadu_si128(src.add(at).cast()));
            }
            src.add(end).copy_to_nonoverlapping(dst.add(end), width - end);
        });
        _mm_sfence();
    }
}

/// Calls `copy` for each row, and writes zeros to the rows whose source is missing.
///
/// # Safety
/// As for `cpu::run`.
unsafe fn for_each_row(operation: &Operation, copy: impl Fn(*const u8, *mut u8) + Copy) {
    let (axes, width) = (&operation.axes[..], operation.width(DST));
    let (mut short_axes, mut listed_rows) = (0, 1);
    while let Some(axis) = axes.get(short_axes).filter(|axis| {
        !axis.is_entries && axis.len < LEAST_LOOP_LEN && listed_rows * axis.len <= MOST_LISTED_ROWS
    }) {
        (short_axes, listed_rows) = (short_axes + 1, listed_rows * axis.len);
    }
    let mut listed = [MaybeUninit::<[isize; 2]>::uninit(); MOST_LISTED_ROWS];
    for (row, offset) in listed[..listed_rows].iter_mut().enumerate() {
        offset.write(offset_of(&axes[..short_axes], row).0);
    }
    // SAFETY: the loop above has written these.
    let listed: &[[isize; 2]] =
        unsafe { std::slice::from_raw_parts(listed.as_ptr().cast(), listed_rows) };

    let copy = move |[src, dst]: [usize; 2]| {
        copy(ptr::with_exposed_provenance(src), ptr::with_exposed_provenance_mut(dst))
    };
    // SAFETY: the caller vouches for each row of the destination.
    let clear = move |[_, dst]: [usize; 2]| unsafe {
        ptr::with_exposed_provenance_mut::<u8>(dst).write_bytes(0, width)
    };
    let lists = operation.lists.each_ref().map(Option::as_deref);
    let (line, outer) = axes[short_axes..]
        .split_first()
        .map_or((Axis::new(1, [0; 2]), &[][..]), |(line, outer)| (*line, outer));
    // SAFETY: the caller vouches for the lists.
    let place = move |start, entry| unsafe { place(lists, start, entry) };
    walk(outer, operation.start, operation.first_entry, &mut |start, entry| {
        if !line.is_entries {
            return match place(start, entry) {
                Some((start, true)) => visit_line(start, line, listed, copy),
                Some((start, false)) => visit_line(start, line, listed, clear),
                None => {}
            };
        }
        for step in 0..line.len {
            let start = add_offset(start, line.strides.map(|stride| stride * step as isize));
            match place(start, entry + step) {
                Some((start, true)) => {
                    listed.iter().for_each(|offset| copy(add_offset(start, *offset)))
                }
                Some((start, false)) => {
                    listed.iter().for_each(|offset| clear(add_offset(start, *offset)))
                }
                None => {}
            }
        }
    });
}

/// An entry's addresses, and whether it has a source. It is `None` if the entry has no destination.
///
/// # Safety
/// The CPU must be free to read the lists.
#[inline]
unsafe fn place(
    lists: [Option<&List>; 2],
    start: [usize; 2],
    entry: usize,
) -> Option<([usize; 2], bool)> {
    // SAFETY: the caller's promise is the same.
    let offset = |side: usize| lists[side].map_or(Some(0), |list| unsafe { list.offset(entry) });
    let (src, dst) = (offset(SRC), offset(DST)?);
    Some((add_offset(start, [src.unwrap_or(0), dst]), src.is_some()))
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
        walk(inner, start, if axis.is_entries { entry + step } else { entry }, visit);
        start = add_offset(start, axis.strides);
    }
}

/// This takes the axis by value, since any write might change what lies behind a reference, which
/// would then be loaded again for each row.
#[inline]
fn visit_line(
    mut start: [usize; 2],
    line: Axis,
    listed: &[[isize; 2]],
    visit: impl Fn([usize; 2]),
) {
    if listed.len() == 1 {
        for _ in 0..line.len {
            visit(start);
            start = add_offset(start, line.strides);
        }
        return;
    }
    // A few rows are each done along a stretch of the line, which stays in the cache meanwhile.
    let stretch = if listed.len() < LEAST_LOOP_LEN { 4 * LEAST_LOOP_LEN } else { 1 };
    for first in (0..line.len).step_by(stretch) {
        for offset in listed {
            let mut row = add_offset(start, *offset);
            for _ in 0..stretch.min(line.len - first) {
                visit(row);
                row = add_offset(row, line.strides);
            }
        }
        start = add_offset(start, line.strides.map(|stride| stride.wrapping_mul(stretch as isize)));
    }
}
