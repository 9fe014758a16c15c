//! An array's `Operand`, from the driver's description of the array.

use super::{CUDA_ARRAY3D_DESCRIPTOR, CUarray, CUarray_format as F};
use crate::transfer::{ArrayFormat, Operand, TransferError};

impl Operand<'_> {
    /// An array of the CUDA driver, with the descriptor from [`cuArray3DGetDescriptor_v2`](super::cuArray3DGetDescriptor_v2).
    ///
    /// A copy of another element size, or of a region outside the array, is then an error. The element of a
    /// block-compressed array is a block of 4 × 4 texels, so origins and extents count blocks.
    ///
    /// # Errors
    /// The format is unknown, or is planar. Copy each plane from [`cuArrayGetPlane`](super::cuArrayGetPlane) instead.
    pub fn from_cuda_array(
        array: CUarray,
        descriptor: &CUDA_ARRAY3D_DESCRIPTOR,
    ) -> Result<Self, TransferError> {
        let &CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, .. } = descriptor;
        let channels = |bytes| ArrayFormat::of_channels(NumChannels, bytes);
        let format = match Format {
            F::CU_AD_FORMAT_UNSIGNED_INT8 | F::CU_AD_FORMAT_SIGNED_INT8 => channels(1),
            F::CU_AD_FORMAT_UNSIGNED_INT16
            | F::CU_AD_FORMAT_SIGNED_INT16
            | F::CU_AD_FORMAT_HALF => channels(2),
            F::CU_AD_FORMAT_UNSIGNED_INT32
            | F::CU_AD_FORMAT_SIGNED_INT32
            | F::CU_AD_FORMAT_FLOAT => channels(4),
            F::CU_AD_FORMAT_UNORM_INT8X1 | F::CU_AD_FORMAT_SNORM_INT8X1 => ArrayFormat::Plain(1),
            F::CU_AD_FORMAT_UNORM_INT8X2
            | F::CU_AD_FORMAT_SNORM_INT8X2
            | F::CU_AD_FORMAT_UNORM_INT16X1
            | F::CU_AD_FORMAT_SNORM_INT16X1 => ArrayFormat::Plain(2),
            F::CU_AD_FORMAT_UNORM_INT8X4
            | F::CU_AD_FORMAT_SNORM_INT8X4
            | F::CU_AD_FORMAT_UNORM_INT16X2
            | F::CU_AD_FORMAT_SNORM_INT16X2
            | F::CU_AD_FORMAT_UNORM_INT_101010_2 => ArrayFormat::Plain(4),
            F::CU_AD_FORMAT_UNORM_INT16X4 | F::CU_AD_FORMAT_SNORM_INT16X4 => ArrayFormat::Plain(8),
            F::CU_AD_FORMAT_BC1_UNORM
            | F::CU_AD_FORMAT_BC1_UNORM_SRGB
            | F::CU_AD_FORMAT_BC4_UNORM
            | F::CU_AD_FORMAT_BC4_SNORM => ArrayFormat::Compressed(8),
            _ if (F::CU_AD_FORMAT_BC2_UNORM.0..=F::CU_AD_FORMAT_BC7_UNORM_SRGB.0)
                .contains(&Format.0) =>
            {
                ArrayFormat::Compressed(16)
            }
            F::CU_AD_FORMAT_YUY2
            | F::CU_AD_FORMAT_Y210
            | F::CU_AD_FORMAT_Y216
            | F::CU_AD_FORMAT_AYUV
            | F::CU_AD_FORMAT_Y410 => ArrayFormat::PackedVideo(4),
            F::CU_AD_FORMAT_Y416 => ArrayFormat::PackedVideo(8),
            F::CU_AD_FORMAT_NV12
            | F::CU_AD_FORMAT_NV16
            | F::CU_AD_FORMAT_P010
            | F::CU_AD_FORMAT_P016
            | F::CU_AD_FORMAT_P210
            | F::CU_AD_FORMAT_P216
            | F::CU_AD_FORMAT_Y444_PLANAR8
            | F::CU_AD_FORMAT_Y444_PLANAR10
            | F::CU_AD_FORMAT_YUV444_8bit_SemiPlanar
            | F::CU_AD_FORMAT_YUV444_16bit_SemiPlanar => ArrayFormat::Planar,
            _ if (F::CU_AD_FORMAT_UINT8_SEMIPLANAR_420.0..=F::CU_AD_FORMAT_UINT16_PLANAR_444.0)
                .contains(&Format.0) =>
            {
                ArrayFormat::Planar
            }
            _ => ArrayFormat::Unknown,
        };
        Self::described_array(array.cast(), format, Format.0, [Width, Height, Depth])
    }
}
