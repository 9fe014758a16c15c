//! An array's `Operand`, from HIP's description of the array.

use super::{HIP_ARRAY3D_DESCRIPTOR, hipArray_Format as F, hipArray_t};
use crate::transfer::{ArrayFormat, Operand, TransferError};

impl Operand<'_> {
    /// An array of HIP, with the descriptor from [`hipArray3DGetDescriptor`](super::hipArray3DGetDescriptor).
    ///
    /// A copy of another element size, or of a region outside the array, is then an error.
    ///
    /// # Errors
    /// The format is unknown. HIP has no compressed or planar formats.
    pub fn from_hip_array(
        array: hipArray_t,
        descriptor: &HIP_ARRAY3D_DESCRIPTOR,
    ) -> Result<Self, TransferError> {
        let &HIP_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, .. } = descriptor;
        let channels = |bytes| ArrayFormat::of_channels(NumChannels, bytes);
        let format = match Format {
            F::HIP_AD_FORMAT_UNSIGNED_INT8 | F::HIP_AD_FORMAT_SIGNED_INT8 => channels(1),
            F::HIP_AD_FORMAT_UNSIGNED_INT16
            | F::HIP_AD_FORMAT_SIGNED_INT16
            | F::HIP_AD_FORMAT_HALF => channels(2),
            F::HIP_AD_FORMAT_UNSIGNED_INT32
            | F::HIP_AD_FORMAT_SIGNED_INT32
            | F::HIP_AD_FORMAT_FLOAT => channels(4),
            _ => ArrayFormat::Unknown,
        };
        Self::described_array(array.cast(), format, Format.0, [Width, Height, Depth])
    }
}
