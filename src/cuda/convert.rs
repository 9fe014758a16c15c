//! The driver's descriptors to and from `Transfer`.

use super::{
    CUDA_MEMCPY2D, CUDA_MEMCPY3D_BATCH_OP, CUDA_MEMCPY3D_PEER, CUDA_MEMCPY3D_v2, CUcontext,
    CUmemcpy3DOperand, CUmemorytype,
};
use crate::transfer::driver_style::DriverStyle;
use crate::transfer::{Dialect, Transfer, TransferError};

const STYLE: DriverStyle = DriverStyle {
    dialect: Dialect::Cuda,
    host: CUmemorytype::Host.0,
    device: CUmemorytype::Device.0,
    array: CUmemorytype::Array.0,
    unified: CUmemorytype::Unified.0,
};

driver_style!(CUDA_MEMCPY2D by STYLE,
    src [src_memory_type, src_host, src_device, src_array, src_pitch, src_x_in_bytes, src_y],
    dst [dst_memory_type, dst_host, dst_device, dst_array, dst_pitch, dst_x_in_bytes, dst_y],
    [width_in_bytes, height]
);
driver_style!(CUDA_MEMCPY3D_v2 by STYLE, reserved [reserved0, reserved1]);
driver_style!(CUDA_MEMCPY3D_PEER by STYLE);
batch_style!(CUDA_MEMCPY3D_BATCH_OP of CUmemcpy3DOperand by Dialect::Cuda);

/// Fails if the depth is above 1, or an array's z above 0.
impl TryFrom<Transfer<'_>> for CUDA_MEMCPY2D {
    type Error = TransferError;

    #[inline]
    fn try_from(transfer: Transfer<'_>) -> Result<Self, TransferError> {
        Ok(Self::write(&transfer.in_2d()?))
    }
}

/// Every stride is written out, and linear origins are folded into the addresses.
impl From<Transfer<'_>> for CUDA_MEMCPY3D_v2 {
    #[inline]
    fn from(transfer: Transfer<'_>) -> Self {
        Self::write(&transfer)
    }
}

impl CUDA_MEMCPY3D_PEER {
    /// The descriptor of `transfer` between these contexts.
    ///
    /// # Errors
    /// None: every transfer fits. The signature is that of the other peer descriptors.
    #[inline]
    pub fn from_transfer(
        transfer: Transfer<'_>,
        src: CUcontext,
        dst: CUcontext,
    ) -> Result<Self, TransferError> {
        Ok(Self { srcContext: src, dstContext: dst, ..Self::write(&transfer) })
    }
}
