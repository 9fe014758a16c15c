//! Where the vendors read the same fields differently.

use core::ffi::c_void;

use super::Fault;
use super::place::{self, MemoryKind, Place};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Cuda,
    Hip,
}

impl Dialect {
    /// HIP's `…Parms` copies and batches refuse a pitch of 2³¹ − 1 or more. CUDA has no such limit.
    #[inline]
    pub(super) fn check_pitch_limit(self, pitch: usize) -> Result<(), Fault> {
        let is_refused = self == Self::Hip && pitch >= i32::MAX as usize;
        if is_refused { Err(Fault::HipPitch(pitch)) } else { Ok(()) }
    }

    /// Checks one side of a descriptor. It fills in zero strides as this vendor does, and then
    /// applies CUDA's rules.
    pub(super) fn place(
        self,
        kind: MemoryKind,
        address: *mut c_void,
        [pitch, slice_height]: [usize; 2],
        origin: [usize; 3],
        extent: [usize; 3],
    ) -> Result<Place, Fault> {
        if kind == MemoryKind::Array {
            return Place::array(address, origin, extent);
        }
        let [right, bottom, back] = place::far_corner(origin, extent)?;
        let [packed_pitch, packed_height] = match self {
            Self::Cuda => [right, bottom],
            // HIP's default slice height leaves out y, so it would fail the check against y +
            // height. A region within slice 0 never uses the slice height, so it gets y + height
            // instead.
            Self::Hip => [extent[0], if back == 1 { bottom } else { extent[1] }],
        };
        // With a pitch of 0, HIP ignores the slice height and treats the slices as packed too.
        if self == Self::Hip && pitch == 0 && back > 1 && ![0, extent[1]].contains(&slice_height) {
            return Err(Fault::HipSliceHeightWithoutPitch(slice_height));
        }
        let or = |stride: usize, packed: usize| if stride == 0 { packed } else { stride };
        let strides = [or(pitch, packed_pitch), or(slice_height, packed_height)];
        Place::linear(kind, address, usize::MAX, strides, origin, extent)
    }
}
