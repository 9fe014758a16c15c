//! The rules for a copy that has an array on one side or both.

use super::place::{MemoryKind, Place};
use super::{Fault, Side, Transfer, TransferError};

/// No array has larger elements: four channels of 32 bits.
const LARGEST_ELEMENT: usize = 16;

/// What the caller of `Operand::array_of` knows about an array.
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
    /// This transfer, if it has no array, whose element size a `…Parms` would need.
    #[inline]
    pub(crate) fn without_arrays(self) -> Result<Self, TransferError> {
        self.refuse(|place| place.kind == MemoryKind::Array, Fault::UnknownElementSize)
            .map(|()| self)
    }

    /// What the runtimes count a width in: the elements of an array, or bytes if there is none.
    #[inline]
    pub(super) fn runtime_unit(&self) -> Result<usize, TransferError> {
        let has_array = self.src.kind == MemoryKind::Array || self.dst.kind == MemoryKind::Array;
        match self.element_size {
            Some(element_size) if has_array => Ok(element_size),
            _ => self.without_arrays().map(|_| 1),
        }
    }

    /// This transfer, unless HIP is known to copy the wrong bytes for it.
    #[inline]
    pub(crate) fn aligned_for_hip(self) -> Result<Self, TransferError> {
        self.check_hip_alignment(self.element_size.unwrap_or(1)).map(|()| self)
    }

    /// This transfer, if HIP is sure to copy the right bytes, whatever an unknown element size is.
    #[inline]
    pub(crate) fn aligned_for_hip_at_any_element_size(self) -> Result<Self, TransferError> {
        if self.element_size.is_some() {
            return self.aligned_for_hip();
        }
        let multiples = self.extent[0] | self.src.origin[0] | self.dst.origin[0] | LARGEST_ELEMENT;
        match self.check_hip_alignment(1 << multiples.trailing_zeros()) {
            Ok(()) => Ok(self),
            Err(_) => self.without_arrays(),
        }
    }

    /// Opposite an array, HIP turns strides into elements and the address into words of up to four
    /// bytes. It rounds both down and reports success.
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
