//! Transposes narrow elements, in squares whose rows are vectors of 16 bytes.

use std::ptr;

use super::vector::{Vector, zip};
use crate::shape::{Axis, DST, Operation, PerAxis, SRC};

const VECTOR_BYTES: usize = size_of::<Vector>();

/// A strip has at least this many bytes and this many elements of each row of the destination. The source's lines that one
/// strip touches, and their pages, stay in the caches until all of their elements are used.
const MIN_STRIP_BYTES: usize = 128;
const MIN_STRIP_LEN: usize = 64;

/// Rows whose pitch is a multiple of this share a few sets of the cache, which hold only half a strip.
const CONFLICTING_PITCH: isize = 1024;

/// A panel has this many rows of the destination, so that the next strip still finds their pages.
const PANEL_ROWS: usize = 256;

/// The width and the height of a square, if a vector has `vector_len` elements. A square of 2 by 2 would be less work than
/// finding its addresses, so a square of 8-byte elements is several vectors wide.
const fn square_len(vector_len: usize) -> usize {
    if vector_len == 2 { 8 } else { vector_len }
}

/// The numbers of the axes along which the source's and the destination's elements adjoin.
fn find_axes(copy: &Operation) -> Option<[usize; 2]> {
    let size = copy.row_len;
    let adjoining = |side: usize| {
        copy.axes.iter().position(|axis| {
            axis.strides[side].unsigned_abs() == size && axis.len >= square_len(VECTOR_BYTES / size)
        })
    };
    let axes = [adjoining(SRC)?, adjoining(DST)?];
    (matches!(size, 1 | 2 | 4 | 8) && !copy.has_lists() && axes[SRC] != axes[DST]).then_some(axes)
}

pub fn can_copy(copy: &Operation) -> bool {
    find_axes(copy).is_some()
}

/// Does a plain copy if it is a transpose of elements of 1, 2, 4 or 8 bytes, and returns whether it did.
///
/// # Safety
/// As for `cpu::run`.
pub unsafe fn try_copy(copy: &Operation) -> bool {
    let Some(numbers) = find_axes(copy) else { return false };
    let (mut start, mut axes) = (copy.start, numbers.map(|number| copy.axes[number]));
    for (_, axis) in axes.iter_mut().enumerate().filter(|(side, axis)| axis.strides[*side] < 0) {
        (start, *axis) = (start.advanced(axis, axis.len - 1), axis.reversed());
    }
    let others = copy.axes.iter().enumerate().filter(|(number, _)| !numbers.contains(number));
    let others: PerAxis<Axis> = others.map(|(_, axis)| *axis).collect();
    let copy_matrix = match copy.row_len {
        1 => copy_matrix::<16>,
        2 => copy_matrix::<8>,
        4 => copy_matrix::<4>,
        _ => copy_matrix::<2>,
    };
    for matrix in 0..others.iter().map(|axis| axis.len).product() {
        // SAFETY: the caller vouches for the elements of each matrix.
        unsafe { copy_matrix(start.numbered(&others, matrix).addresses, axes) };
    }
    true
}

/// A vector has `N` elements. The last square along each axis is moved back to end with the axis.
///
/// # Safety
/// The source's elements must be readable, and the destination's writable. No axis may be shorter than a square.
unsafe fn copy_matrix<const N: usize>([src, dst]: [usize; 2], [across, down]: [Axis; 2]) {
    let (size, src_pitch, dst_pitch) = (VECTOR_BYTES / N, down.strides[SRC], across.strides[DST]);
    let whole_strip = MIN_STRIP_LEN.max(MIN_STRIP_BYTES / size);
    let strip_len = if src_pitch % CONFLICTING_PITCH == 0 { whole_strip / 2 } else { whole_strip };
    let squares = |first: usize, count: usize, len: usize| {
        (first..len.min(first + count))
            .step_by(square_len(N))
            .map(move |at| at.min(len - square_len(N)))
    };
    for panel in (0..across.len).step_by(PANEL_ROWS) {
        for strip in (0..down.len).step_by(strip_len) {
            for x in squares(panel, PANEL_ROWS, across.len) {
                for y in squares(strip, strip_len, down.len) {
                    let corners = [
                        (src + x * size).wrapping_add_signed(src_pitch * y as isize),
                        (dst + y * size).wrapping_add_signed(dst_pitch * x as isize),
                    ];
                    // SAFETY: the square lies within the matrix.
                    unsafe { copy_square::<N>(corners, [src_pitch, dst_pitch]) }
                }
            }
        }
    }
}

/// # Safety
/// The source's square must be readable, and the destination's writable.
#[inline(always)]
unsafe fn copy_square<const N: usize>(corners: [usize; 2], pitches: [isize; 2]) {
    let vector = |side: usize, row: usize, column: usize| {
        let row = corners[side].wrapping_add_signed(pitches[side] * row as isize);
        ptr::with_exposed_provenance_mut::<Vector>(row).wrapping_add(column)
    };
    for x in 0..square_len(N) / N {
        for y in 0..square_len(N) / N {
            // SAFETY: the caller's promise is the same.
            unsafe {
                let rows = std::array::from_fn(|k| vector(SRC, y * N + k, x).read_unaligned());
                for (k, column) in transposed::<N>(rows).into_iter().enumerate() {
                    vector(DST, x * N + k, y).write_unaligned(column);
                }
            }
        }
    }
}

/// Each round zips the first half of the rows with the second half.
#[inline(always)]
fn transposed<const N: usize>(mut rows: [Vector; N]) -> [Vector; N] {
    for _ in 0..N.ilog2() {
        rows = std::array::from_fn(|k| zip::<N>(rows[k / 2], rows[k / 2 + N / 2])[k % 2]);
    }
    rows
}
