//! One side of a copy after its checks. The rules for strides, bounds and overflow that hold for
//! every vendor are here.

use core::ffi::c_void;
use core::ptr;

use super::array::Encoding;
use super::error::{Fault, Quantity};

/// The largest size or offset that is accepted. No allocation is larger, and a negative number that
/// was cast to `usize` always is.
const LIMIT: usize = isize::MAX as usize;

/// What an [`Operand`](crate::Operand) is said to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// Host memory, pageable or pinned.
    Host,
    /// Device memory.
    Device,
    /// Any memory that the driver can identify by its address.
    Unified,
    /// An array.
    Array,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub kind: MemoryKind,
    pub encoding: Encoding,
    /// The region's first byte, or an array's handle.
    pub address: *mut c_void,
    /// In bytes, rows and slices. Zero for linear memory, whose address includes it.
    pub origin: [usize; 3],
    /// In bytes. Zero for an array.
    pub pitch: usize,
    /// In rows. Zero for an array.
    pub slice_height: usize,
}

impl Place {
    /// A side of an empty copy. Its address is not null, because a runtime may refuse a null
    /// address even in an empty copy.
    pub const DUMMY: Self = Self {
        kind: MemoryKind::Device,
        encoding: Encoding::Plain,
        address: ptr::dangling_mut(),
        origin: [0; 3],
        pitch: 0,
        slice_height: 0,
    };

    #[inline]
    pub(super) fn array(
        handle: *mut c_void,
        origin: [usize; 3],
        extent: [usize; 3],
    ) -> Result<Self, Fault> {
        far_corner(origin, extent)?;
        Ok(Self { kind: MemoryKind::Array, address: handle, origin, ..Self::DUMMY })
    }

    /// A non-empty region of the `len` bytes at `base`.
    #[inline]
    pub(super) fn linear(
        kind: MemoryKind,
        base: *mut c_void,
        len: usize,
        [pitch, slice_height]: [usize; 2],
        origin: [usize; 3],
        extent: [usize; 3],
    ) -> Result<Self, Fault> {
        let [right, bottom, back] = far_corner(origin, extent)?;
        check_pitch(pitch, right)?;
        if in_range(Quantity::SliceHeight, slice_height)? < bottom {
            return Err(Fault::SliceHeight { slice_height, least: bottom, of: "y + height" });
        }
        let slice_pitch = pitch.checked_mul(slice_height).filter(|bytes| *bytes <= LIMIT);
        let slice_pitch = slice_pitch.ok_or(Fault::SliceOverflow { pitch, slice_height })?;

        // Within one slice nothing can overflow, as `right` and `bottom` fit the strides.
        let end = (back - 1)
            .checked_mul(slice_pitch)
            .and_then(|last| last.checked_add((bottom - 1) * pitch + right));
        let end = end.filter(|end| *end <= LIMIT && base.addr().checked_add(*end).is_some());
        let end = end.ok_or(Fault::EndOverflow { slices: back, slice_pitch })?;
        if end > len {
            return Err(Fault::OutOfBounds { end, len, row: bottom - 1, slice: back - 1 });
        }
        let [x, y, z] = origin;
        let address = base.wrapping_byte_add(z * slice_pitch + y * pitch + x);
        Ok(Self { kind, address, pitch, slice_height, ..Self::DUMMY })
    }

    #[inline]
    pub fn slice_pitch(&self) -> usize {
        self.pitch * self.slice_height
    }

    /// The length of a non-empty linear region from its first byte to its last, padding included.
    #[inline]
    pub fn span(&self, [width, height, depth]: [usize; 3]) -> usize {
        (depth - 1) * self.slice_pitch() + (height - 1) * self.pitch + width
    }

    /// The start of row `y` in slice `z` of a linear region.
    pub fn row(&self, y: usize, z: usize) -> *mut u8 {
        self.address.cast::<u8>().wrapping_add((z * self.slice_height + y) * self.pitch)
    }
}

#[inline]
pub(super) fn in_range(quantity: Quantity, value: usize) -> Result<usize, Fault> {
    if value <= LIMIT { Ok(value) } else { Err(Fault::Negative { quantity, value }) }
}

#[inline]
pub(super) fn in_bytes(
    quantity: Quantity,
    elements: usize,
    element_size: usize,
) -> Result<usize, Fault> {
    let bytes =
        in_range(quantity, elements)?.checked_mul(element_size).filter(|bytes| *bytes <= LIMIT);
    bytes.ok_or(Fault::ElementOverflow { quantity, elements, element_size })
}

/// `origin + extent`, which cannot overflow once each term is in range.
#[inline]
pub(super) fn far_corner(origin: [usize; 3], extent: [usize; 3]) -> Result<[usize; 3], Fault> {
    let end = |axis| -> Result<usize, Fault> {
        Ok(in_range(Quantity::Origin(axis), origin[axis])?
            + in_range(Quantity::Extent(axis), extent[axis])?)
    };
    Ok([end(0)?, end(1)?, end(2)?])
}

#[inline]
pub(super) fn check_pitch(pitch: usize, right: usize) -> Result<usize, Fault> {
    if in_range(Quantity::Pitch, pitch)? < right {
        return Err(Fault::Pitch { pitch, least: right, of: "x + width" });
    }
    Ok(pitch)
}
