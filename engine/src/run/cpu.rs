//! Moves a region on the CPU, touching only its rows.

use std::ptr;

use crate::shape::{Axis, DST, Offset, Region, SRC};

/// # Safety
/// At each offset, the source's rows must be readable and the destination's writable, by this call
/// alone, and no source row may overlap a destination row.
pub unsafe fn copy(region: &Region, offsets: &[Offset]) {
    // SAFETY: the caller's promise is the same, and each width is within its function's range.
    unsafe {
        match region.width {
            1 => copy_narrow_rows::<1>(region, offsets),
            2..4 => copy_narrow_rows::<2>(region, offsets),
            4..8 => copy_narrow_rows::<4>(region, offsets),
            8..16 => copy_narrow_rows::<8>(region, offsets),
            16..=32 => copy_narrow_rows::<16>(region, offsets),
            width => for_each_row(region, offsets, move |src, dst| {
                src.copy_to_nonoverlapping(dst, width)
            }),
        }
    }
}

/// The same as `copy`, for a destination that the GPU reads next. Wide rows bypass the CPU's caches,
/// which saves reading each line before it is overwritten.
///
/// # Safety
/// As for `copy`.
pub unsafe fn copy_for_gpu(region: &Region, offsets: &[Offset]) {
    #[cfg(target_arch = "x86_64")]
    if let width @ 512.. = region.width {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};

        // SAFETY: the three parts lie within the row, and the middle one is aligned in the destination.
        for_each_row(region, offsets, move |src, dst| unsafe {
            let start = dst.addr().wrapping_neg() % 16;
            let end = width - (width - start) % 16;
            src.copy_to_nonoverlapping(dst, start);
            for at in (start..end).step_by(16) {
                _mm_stream_si128(dst.add(at).cast(), _mm_loadu_si128(src.add(at).cast()));
            }
            src.add(end).copy_to_nonoverlapping(dst.add(end), width - end);
        });
        // SAFETY: every x86-64 has this instruction. Without it, others could see those stores late.
        return unsafe { _mm_sfence() };
    }
    // SAFETY: the caller's promise is the same.
    unsafe { copy(region, offsets) }
}

/// Copies each row's first and last `N` bytes, which is far cheaper than a call of `memcpy`.
///
/// # Safety
/// As for `copy`, and the width must be from `N` to `2 * N`.
unsafe fn copy_narrow_rows<const N: usize>(region: &Region, offsets: &[Offset]) {
    let tail = region.width - N;
    // SAFETY: both parts lie within the row.
    for_each_row(region, offsets, move |src, dst| unsafe {
        src.copy_to_nonoverlapping(dst, N);
        if tail != 0 {
            src.add(tail).copy_to_nonoverlapping(dst.add(tail), N);
        }
    });
}

fn for_each_row(region: &Region, offsets: &[Offset], copy: impl Fn(*const u8, *mut u8) + Copy) {
    let axis = region.axes.first().copied().unwrap_or(Axis::SINGLE);
    for offset in offsets {
        region.lines().for_each(|start| {
            copy_line(
                [SRC, DST].map(|side| start[side].wrapping_add_signed(offset[side])),
                axis,
                copy,
            );
        });
    }
}

/// This takes everything by value, since any write might change what lies behind a reference, which
/// would then be loaded again for each row.
fn copy_line([src, dst]: [usize; 2], axis: Axis, copy: impl Fn(*const u8, *mut u8)) {
    let Axis { len, strides: [src_stride, dst_stride] } = axis;
    let (mut src, mut dst) =
        (ptr::with_exposed_provenance(src), ptr::with_exposed_provenance_mut(dst));
    for _ in 0..len {
        copy(src, dst);
        (src, dst) = (src.wrapping_offset(src_stride), dst.wrapping_offset(dst_stride));
    }
}
