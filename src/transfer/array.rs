//! The rules for a copy that has an array on one side or both.

use core::ffi::c_void;

use super::place::{MemoryKind, Place};
use super::{Fault, Operand, Side, Transfer, TransferError};

/// The size of the largest element that an array can have, which is four channels of 32 bits.
const LARGEST_ELEMENT: usize = 16;

/// The width and the height of a compressed block, in texels.
const BLOCK_SIDE: usize = 4;

/// What a vendor's format means for a copy. Each number is the size of an element in bytes.
#[derive(Clone, Copy)]
pub enum ArrayFormat {
    Plain(usize),
    Compressed(usize),
    PackedVideo(usize),
    Planar,
    Unknown,
}

impl ArrayFormat {
    pub fn of_channels(channels: u32, bytes_each: usize) -> Self {
        match channels {
            1 | 2 | 4 => Self::Plain(channels as usize * bytes_each),
            _ => Self::Unknown,
        }
    }

    pub fn of_bits(bits_of_channels: [i32; 4]) -> Self {
        match bits_of_channels
            .into_iter()
            .try_fold(0_u8, |sum, bits| sum.checked_add(bits.try_into().ok()?))
        {
            Some(bits @ (8 | 16 | 32 | 64 | 128)) => Self::Plain(usize::from(bits / 8)),
            _ => Self::Unknown,
        }
    }
}

/// How the CUDA runtime's `…Parms` copies treat a side. All other descriptors treat every array alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    /// These copies count texels, although the array's element is a block.
    Compressed,
    /// These copies refuse the array.
    PackedVideo,
}

impl Encoding {
    /// The number of texels along each side of an element.
    #[inline]
    pub fn texels(self) -> usize {
        if self == Self::Compressed { BLOCK_SIDE } else { 1 }
    }
}

impl Operand<'_> {
    /// An array whose `size` counts texels. `code` is the vendor's number for the format.
    pub(crate) fn described_array(
        handle: *mut c_void,
        format: ArrayFormat,
        code: u32,
        size: [usize; 3],
    ) -> Result<Self, TransferError> {
        let (element_size, encoding) = match format {
            ArrayFormat::Plain(bytes) => (bytes, Encoding::Plain),
            ArrayFormat::Compressed(bytes) => (bytes, Encoding::Compressed),
            ArrayFormat::PackedVideo(bytes) => (bytes, Encoding::PackedVideo),
            ArrayFormat::Planar => return Err(Fault::PlanarArray(code).into()),
            ArrayFormat::Unknown => return Err(Fault::UnknownFormat(code).into()),
        };
        let ([width, height, depth], texels) = (size, encoding.texels());
        let extent = [width.div_ceil(texels), height.div_ceil(texels), depth];
        Ok(Self::array_of(handle, element_size, extent).with_encoding(encoding))
    }
}

/// The element size and the extent of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayShape {
    pub element_size: usize,
    /// In elements, rows and slices.
    pub extent: [usize; 3],
}

impl ArrayShape {
    /// Checks a region of this array. Its x and its width are in bytes.
    pub(super) fn check(
        &self,
        origin: [usize; 3],
        extent: [usize; 3],
        element_size: usize,
    ) -> Result<(), Fault> {
        if element_size != self.element_size {
            return Err(Fault::ArrayElement { of_array: self.element_size, of_copy: element_size });
        }
        if let Some(bytes) = [origin[0], extent[0]].into_iter().find(|x| x % element_size != 0) {
            return Err(Fault::PartOfElement { bytes, element_size });
        }
        for (axis, unit) in [element_size, 1, 1].into_iter().enumerate() {
            let end = (origin[axis] + extent[axis]) / unit;
            if end > self.extent[axis] {
                return Err(Fault::OutsideArray { axis, end, len: self.extent[axis] });
            }
        }
        Ok(())
    }
}

impl Transfer<'_> {
    /// Fails if a side is an array. It is for callers that need the array's element size and do not
    /// know it.
    #[inline]
    pub(crate) fn without_arrays(self) -> Result<Self, TransferError> {
        self.refuse(|place| place.kind == MemoryKind::Array, Fault::UnknownElementSize)
            .map(|()| self)
    }

    /// The size in bytes of the unit in which the runtimes count a width. That is an array's
    /// element if the copy has an array, and otherwise one byte.
    #[inline]
    pub(super) fn runtime_unit(&self) -> Result<usize, TransferError> {
        let has_array = self.src.kind == MemoryKind::Array || self.dst.kind == MemoryKind::Array;
        match self.element_size {
            Some(element_size) if has_array => Ok(element_size),
            _ => self.without_arrays().map(|_| 1),
        }
    }

    /// Fails if HIP would copy the wrong bytes. A transfer with no element size passes only if HIP
    /// would copy the right bytes for every size that its elements could have.
    #[inline]
    pub(crate) fn aligned_for_hip(self) -> Result<Self, TransferError> {
        if let Some(element_size) = self.element_size {
            return self.check_hip_alignment(element_size).map(|()| self);
        }
        // An element size is a power of two that divides the width and each x. The lowest set bit
        // here is the largest such size, and so the strictest.
        let multiples = self.extent[0] | self.src.origin[0] | self.dst.origin[0] | LARGEST_ELEMENT;
        match self.check_hip_alignment(1 << multiples.trailing_zeros()) {
            Ok(()) => Ok(self),
            Err(_) => self.without_arrays(),
        }
    }

    /// In a copy between linear memory and an array, HIP divides the strides by the element size,
    /// and the address by that size or by 4, whichever is less. It drops the remainders and reports
    /// success, so there must be none.
    #[inline]
    fn check_hip_alignment(&self, element_size: usize) -> Result<(), TransferError> {
        let (linear, side): (&Place, _) = match [self.src.kind, self.dst.kind] {
            [MemoryKind::Array, MemoryKind::Array] => return Ok(()),
            [MemoryKind::Array, _] => (&self.dst, Side::Destination),
            [_, MemoryKind::Array] => (&self.src, Side::Source),
            _ => return Ok(()),
        };
        let [_, height, depth] = self.extent;
        for (quantity, value, unit, is_used) in [
            ("address", linear.address.addr(), element_size.min(4), true),
            ("pitch", linear.pitch, element_size, height > 1),
            ("slice pitch", linear.slice_pitch(), element_size, depth > 1),
        ] {
            if is_used && value % unit != 0 {
                return Err(Fault::HipAlignment { quantity, value, unit }.on(side));
            }
        }
        Ok(())
    }
}
