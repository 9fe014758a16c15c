//! An array's `Operand`, from the runtime's description of the array.

use super::{cudaArray_t, cudaChannelFormatDesc, cudaChannelFormatKind as K, cudaExtent};
use crate::transfer::{ArrayFormat, Operand, TransferError};

impl Operand<'_> {
    /// An array of the CUDA runtime, with the channels and the extent from [`cudaArrayGetInfo`](super::cudaArrayGetInfo).
    /// The rules are those of [`from_cuda_array`](Self::from_cuda_array).
    ///
    /// # Errors
    /// The format is unknown, or is planar. Copy each plane from [`cudaArrayGetPlane`](super::cudaArrayGetPlane) instead.
    pub fn from_cudart_array(
        array: cudaArray_t,
        channels: &cudaChannelFormatDesc,
        extent: cudaExtent,
    ) -> Result<Self, TransferError> {
        let &cudaChannelFormatDesc { x, y, z, w, f: kind } = channels;
        let is_within = |first: K, last: K| (first.0..=last.0).contains(&kind.0);
        let format = match kind {
            K::cudaChannelFormatKindUnsignedBlockCompressed1
            | K::cudaChannelFormatKindUnsignedBlockCompressed1SRGB
            | K::cudaChannelFormatKindUnsignedBlockCompressed4
            | K::cudaChannelFormatKindSignedBlockCompressed4 => ArrayFormat::Compressed(8),
            _ if is_within(
                K::cudaChannelFormatKindUnsignedBlockCompressed2,
                K::cudaChannelFormatKindUnsignedBlockCompressed7SRGB,
            ) =>
            {
                ArrayFormat::Compressed(16)
            }
            K::cudaChannelFormatKindNV12 => ArrayFormat::Planar,
            _ if is_within(
                K::cudaChannelFormatKindUnsigned8SemiPlanar420,
                K::cudaChannelFormatKindUnsigned16Planar444,
            ) =>
            {
                ArrayFormat::Planar
            }
            K::cudaChannelFormatKindNone => ArrayFormat::Unknown,
            _ if kind.0 <= K::cudaChannelFormatKindUnsignedNormalized1010102.0 => {
                ArrayFormat::of_bits([x, y, z, w])
            }
            _ => ArrayFormat::Unknown,
        };
        Self::described_array(
            array.cast(),
            format,
            kind.0,
            [extent.width, extent.height, extent.depth],
        )
    }
}
