//! Moves a region on the CPU, touching only its rows.

use std::ptr;

use crate::region::Region;

/// One thread's time: the bytes, and for each row a cache miss that grows with the gap.
pub fn estimated_ns(region: &Region) -> usize {
    region.bytes() / 8 + region.rows() * (1 + region.src.pitch.max(region.dst.pitch).min(1024) / 64)
}

/// # Safety
/// The source's rows must be readable and the destination's writable, by this call alone.
pub unsafe fn copy_rows(region: &Region) {
    // SAFETY: the caller's promise is the same, and each width is within its function's range.
    unsafe {
        match region.extent[0] {
            1 => copy_narrow_rows::<1>(region),
            2..4 => copy_narrow_rows::<2>(region),
            4..8 => copy_narrow_rows::<4>(region),
            8..16 => copy_narrow_rows::<8>(region),
            16..=32 => copy_narrow_rows::<16>(region),
            width => for_each_row(region, |src, dst| src.copy_to_nonoverlapping(dst, width)),
        }
    }
}

/// Copies each row's first and last `N` bytes, which is far cheaper than a call of `memcpy`.
///
/// # Safety
/// As for `copy_rows`, and the width must be from `N` to `2 * N`.
unsafe fn copy_narrow_rows<const N: usize>(region: &Region) {
    let tail = region.extent[0] - N;
    // SAFETY: both parts lie within the row.
    for_each_row(region, |src, dst| unsafe {
        src.copy_to_nonoverlapping(dst, N);
        if tail != 0 {
            src.add(tail).copy_to_nonoverlapping(dst.add(tail), N);
        }
    });
}

fn for_each_row(
    &Region { src, dst, extent: [_, height, depth] }: &Region,
    copy: impl Fn(*const u8, *mut u8),
) {
    for z in 0..depth {
        for y in 0..height {
            copy(
                ptr::with_exposed_provenance(src.at([0, y, z]).address),
                ptr::with_exposed_provenance_mut(dst.at([0, y, z]).address),
            );
        }
    }
}
