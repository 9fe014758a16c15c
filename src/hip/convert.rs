//! HIP's descriptors to and from `Transfer`.

use super::{
    HIP_MEMCPY3D, hip_Memcpy2D, hipMemcpy3DBatchOp, hipMemcpy3DOperand, hipMemcpy3DParms,
    hipMemcpy3DPeerParms, hipMemcpyKind as Kind, hipMemoryType,
};
use crate::transfer::driver_style::DriverStyle;
use crate::transfer::runtime_style::RuntimeStyle;
use crate::transfer::{Dialect, Transfer, TransferError};

const DRIVER_STYLE: DriverStyle = DriverStyle {
    dialect: Dialect::Hip,
    host: hipMemoryType::hipMemoryTypeHost.0,
    device: hipMemoryType::hipMemoryTypeDevice.0,
    array: hipMemoryType::hipMemoryTypeArray.0,
    unified: hipMemoryType::hipMemoryTypeUnified.0,
};

const RUNTIME_STYLE: RuntimeStyle = RuntimeStyle {
    dialect: Dialect::Hip,
    kinds: [
        Kind::hipMemcpyHostToHost.0,
        Kind::hipMemcpyHostToDevice.0,
        Kind::hipMemcpyDeviceToHost.0,
        Kind::hipMemcpyDeviceToDevice.0,
        Kind::hipMemcpyDefault.0,
    ],
};

driver_style!(hip_Memcpy2D by DRIVER_STYLE,
    src [srcMemoryType, srcHost, srcDevice, srcArray, srcPitch, srcXInBytes, srcY],
    dst [dstMemoryType, dstHost, dstDevice, dstArray, dstPitch, dstXInBytes, dstY],
    [WidthInBytes, Height]
);
driver_style!(HIP_MEMCPY3D by DRIVER_STYLE);
runtime_style!(hipMemcpy3DParms, hipMemcpy3DPeerParms by RUNTIME_STYLE, kind = direction);
batch_style!(hipMemcpy3DBatchOp of hipMemcpy3DOperand by Dialect::Hip);

/// The direction that `kind` stands for. `NoCU` only chooses which hardware does the copy, so it
/// counts as device to device.
fn direction(kind: Kind) -> u32 {
    if kind == Kind::hipMemcpyDeviceToDeviceNoCU { Kind::hipMemcpyDeviceToDevice.0 } else { kind.0 }
}

/// Fails if the depth is above 1, if an array's z is above 0, or where
/// [`HIP_MEMCPY3D::from_transfer`] does.
impl TryFrom<Transfer<'_>> for hip_Memcpy2D {
    type Error = TransferError;

    #[inline]
    fn try_from(transfer: Transfer<'_>) -> Result<Self, TransferError> {
        Ok(Self::write(&transfer.in_2d()?.aligned_for_hip()?))
    }
}

/// The same as [`HIP_MEMCPY3D::from_transfer`].
impl TryFrom<Transfer<'_>> for HIP_MEMCPY3D {
    type Error = TransferError;

    #[inline]
    fn try_from(transfer: Transfer<'_>) -> Result<Self, TransferError> {
        Self::from_transfer(transfer)
    }
}

impl HIP_MEMCPY3D {
    /// The descriptor of `transfer`, if HIP copies the right bytes for it. Every stride is written
    /// out, and linear origins are folded into the addresses.
    ///
    /// # Errors
    /// One side is an array, and the other is misaligned. Each stride that the copy uses must be a
    /// multiple of the element size, and the address a multiple of the element size or of 4,
    /// whichever is less. If the element size is unknown, these rules must hold for every size that
    /// it could be.
    #[inline]
    pub fn from_transfer(transfer: Transfer<'_>) -> Result<Self, TransferError> {
        Ok(Self::write(&transfer.aligned_for_hip()?))
    }
}
