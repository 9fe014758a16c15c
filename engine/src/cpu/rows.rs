//! How the CPU copies and fills rows of each width.

use super::walk::{for_each_row, for_each_row_with_spares};
use super::{interleave, lines, transpose};
use crate::shape::{DST, Effect, Operation, SRC};

/// A fill copies its rows from this many bytes of repeated elements.
const PATTERN_BYTES: usize = 4096;

/// # Safety
/// As for `cpu::run`. The operation is taken for a plain copy of the destination's width.
pub unsafe fn copy(operation: &Operation, bypasses_caches: bool) {
    // SAFETY: the caller's promise is the same, and each width is within its function's range.
    unsafe {
        match operation.width(DST) {
            // A line that repeats one element also looks like a transpose, but is quicker as a line.
            _ if operation.effect == Effect::Copy
                && (interleave::try_copy(operation)
                    || lines::try_copy(operation)
                    || transpose::try_copy(operation)) => {}
            1 => copy_narrow::<1, false>(operation),
            2 => copy_narrow::<2, false>(operation),
            3 => copy_narrow::<2, true>(operation),
            4 => copy_narrow::<4, false>(operation),
            5..8 => copy_narrow::<4, true>(operation),
            8 => copy_narrow::<8, false>(operation),
            9..16 => copy_narrow::<8, true>(operation),
            16..=32 => copy_narrow::<16, true>(operation),
            33..=64 => copy_narrow::<32, true>(operation),
            #[cfg(target_arch = "x86_64")]
            512.. if bypasses_caches => copy_past_caches(operation),
            width => {
                let _ = bypasses_caches;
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
    from_pattern.start.addresses[SRC] = pattern.as_ptr().expose_provenance();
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

/// Copies each row's first `N` bytes, and with `HAS_TAIL` its last `N`. Two moves are far cheaper than a
/// call of `memcpy`.
///
/// # Safety
/// As for `copy`, and the width must be `N`, or with `HAS_TAIL` up to `2 * N`.
unsafe fn copy_narrow<const N: usize, const HAS_TAIL: bool>(operation: &Operation) {
    let tail = operation.width(DST) - N;
    let mut spares = [[[0_u8; N]; 2]; 2];
    let spares = spares.each_mut().map(|row| row.as_mut_ptr().expose_provenance());
    // SAFETY: both parts lie within the row, and each spare row is zeroed and wide enough.
    unsafe {
        for_each_row_with_spares(operation, Some(spares), move |src, dst| {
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
