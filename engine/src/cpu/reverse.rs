//! Reverses lines of narrow elements, in a loop that the compiler vectorises.

use std::mem::MaybeUninit;
use std::ptr;

use super::vectorised;
use crate::shape::{DST, Operation, SRC};

/// A shorter loop would end before it got to its vector instructions.
const MIN_LINE_BYTES: usize = 128;

/// Does a plain copy if it reverses its innermost axis, and returns whether it did.
///
/// # Safety
/// As for `cpu::run`.
pub unsafe fn try_copy(copy: &Operation) -> bool {
    let (size, Some((line, others))) = (copy.row_len, copy.axes.split_first()) else {
        return false;
    };
    if line.strides != [-(size as isize), size as isize]
        || line.len * size < MIN_LINE_BYTES
        || copy.has_lists()
    {
        return false;
    }
    let copy_line = match size {
        1 => copy_line::<u8>,
        2 => copy_line::<u16>,
        4 => copy_line::<u32>,
        8 => copy_line::<u64>,
        _ => return false,
    };
    for number in 0..others.iter().map(|axis| axis.len).product() {
        // SAFETY: the caller vouches for the elements of each line.
        unsafe { copy_line(copy.start.numbered(others, number).addresses, line.len) };
    }
    true
}

/// # Safety
/// The source's `len` elements, from its address downwards, must be readable, and the destination's writable.
unsafe fn copy_line<T>(addresses: [usize; 2], len: usize) {
    // An element may hold padding, which must not be read as an integer.
    let pointers = addresses.map(ptr::with_exposed_provenance_mut::<MaybeUninit<T>>);
    vectorised(
        #[inline(always)]
        move || {
            for at in 0..len {
                // SAFETY: the caller vouches for each element.
                unsafe {
                    pointers[DST].add(at).write_unaligned(pointers[SRC].sub(at).read_unaligned())
                };
            }
        },
    );
}
