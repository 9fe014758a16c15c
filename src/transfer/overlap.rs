//! Whether the two sides of a copy share bytes.

use super::Transfer;
use super::place::{MemoryKind, Place};

impl Transfer<'_> {
    /// Whether a byte may belong to both the source and the destination. It takes constant time.
    ///
    /// The vendors leave such a copy undefined, so shifting an image in place can pass under
    /// [`run_on_host`](Self::run_on_host) and give wrong bytes on a GPU.
    ///
    /// The answer goes by address, whatever kind of memory each side is said to be, and by handle
    /// for arrays. It cannot see two mappings of one allocation. Apart from that, `false` is always
    /// exact, and so is `true` if both sides have the same strides. With different strides, `true`
    /// means only that the two address ranges intersect.
    ///
    /// ```
    /// # use gpu_memcpy_sys::{Operand, Transfer};
    /// let image = Operand::device(0x1000_u64, 64 * 64).pitch(64);
    /// let moved_by = |x, y| Transfer::of::<u8>(image, image.at([x, y, 0]), [32, 32, 1]);
    /// assert!(moved_by(0, 1)?.may_overlap());
    /// assert!(!moved_by(32, 0)?.may_overlap());
    /// # Ok::<(), gpu_memcpy_sys::TransferError>(())
    /// ```
    pub fn may_overlap(&self) -> bool {
        let Self { src, dst, extent, .. } = self;
        match [src, dst].map(|place| place.kind == MemoryKind::Array) {
            _ if self.is_empty() => false,
            [false, false] if src.address <= dst.address => rows_may_meet(src, dst, *extent),
            [false, false] => rows_may_meet(dst, src, *extent),
            [true, true] => {
                src.address == dst.address
                    && (0..3).all(|axis| src.origin[axis].abs_diff(dst.origin[axis]) < extent[axis])
            }
            _ => false,
        }
    }
}

/// Whether two linear regions may share a byte. `first` must not start after `second`.
fn rows_may_meet(first: &Place, second: &Place, extent: [usize; 3]) -> bool {
    let [width, height, depth] = extent;
    let distance = second.address.addr() - first.address.addr();
    let used_strides = |place: &Place| {
        [(height > 1).then_some(place.pitch), (depth > 1).then_some(place.slice_pitch())]
    };
    if used_strides(first) != used_strides(second) {
        return distance < first.span(extent);
    }
    // The regions share a byte if moving by whole slices and rows, within the extent, comes to less
    // than one width from `distance`. For slices and then for rows, only the nearest multiple on
    // each side needs trying.
    let mut remainders = gaps_to_multiples(distance, first.slice_pitch(), depth)
        .flat_map(|within_slice| gaps_to_multiples(within_slice, first.pitch, height));
    remainders.any(|bytes| bytes < width)
}

/// How far `distance` is from the nearest multiple of `stride` on each side of it. Only the
/// multiples from 0 to `count - 1` are considered.
fn gaps_to_multiples(distance: usize, stride: usize, count: usize) -> impl Iterator<Item = usize> {
    let below = (distance / stride).min(count - 1);
    (below..count).take(2).map(move |multiple| distance.abs_diff(multiple * stride))
}
