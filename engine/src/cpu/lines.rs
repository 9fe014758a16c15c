//! Packs narrow elements whose stride in the source is -1, 0 or 2, in loops that the compiler vectorises. A line is the
//! elements along the innermost axis.

use std::mem::MaybeUninit;

use super::vectorised;
use super::walk::for_each_row;
use crate::shape::{DST, Operation, SRC};

/// A shorter loop would end before it got to its vector instructions.
const MIN_LINE_LEN: usize = 24;

/// A line's copier takes the first element on each side, and the number of elements.
type LineCopier = unsafe fn(*const u8, *mut u8, usize);

/// Does a plain copy if its lines have a stride of -1, 0 or 2 in the source and are packed in the destination, and returns whether it did.
///
/// # Safety
/// As for `cpu::run`.
pub unsafe fn try_copy(copy: &Operation) -> bool {
    let (size, Some((&line, others))) = (copy.row_len, copy.axes.split_first()) else {
        return false;
    };
    if line.strides[DST] != size as isize || line.len < MIN_LINE_LEN || line.is_indexed() {
        return false;
    }
    let copier = match size {
        1 => line_copier::<u8>,
        2 => line_copier::<u16>,
        4 => line_copier::<u32>,
        8 => line_copier::<u64>,
        _ => return false,
    };
    let Some(copy_line) = copier(line.strides[SRC]) else { return false };
    // The walk takes each line for one row. It only finds where the line starts in the source, so the stride does no harm.
    let lines = Operation { row_len: line.len * size, axes: others.into(), ..copy.clone() };
    // SAFETY: the caller vouches for the elements of each line.
    unsafe { for_each_row(&lines, move |src, dst| copy_line(src, dst, line.len)) };
    true
}

fn line_copier<T>(source_stride: isize) -> Option<LineCopier> {
    let size = size_of::<T>() as isize;
    match (source_stride / size, source_stride % size) {
        (-1, 0) => Some(copy_line::<T, -1>),
        (0, 0) => Some(copy_line::<T, 0>),
        (2, 0) => Some(copy_line::<T, 2>),
        _ => None,
    }
}

/// # Safety
/// The source's `len` elements, which lie `STEP` elements apart, must be readable, and the destination's writable.
unsafe fn copy_line<T, const STEP: isize>(src: *const u8, dst: *mut u8, len: usize) {
    // An element may hold padding, which must not be read as an integer.
    let (src, dst) = (src.cast::<MaybeUninit<T>>(), dst.cast::<MaybeUninit<T>>());
    vectorised(
        #[inline(always)]
        move || {
            for at in 0..len {
                // SAFETY: the caller vouches for each element.
                unsafe {
                    dst.add(at).write_unaligned(src.offset(at as isize * STEP).read_unaligned())
                };
            }
        },
    );
}
