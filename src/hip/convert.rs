//! HIP's descriptors to and from `Transfer`.

use super::{
    HIP_MEMCPY3D, hip_Memcpy2D, hipMemcpy3DParms, hipMemcpy3DPeerParms, hipMemcpyKind as Kind,
    hipMemoryType,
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

/// `NoCU` chooses the hardware that copies, not what is copied.
fn direction(kind: Kind) -> u32 {
    if kind == Kind::hipMemcpyDeviceToDeviceNoCU { Kind::hipMemcpyDeviceToDevice.0 } else { kind.0 }
}

/// Fails if the depth is above 1, or an array's z above 0.
impl TryFrom<Transfer<'_>> for hip_Memcpy2D {
    type Error = TransferError;

    #[inline]
    fn try_from(transfer: Transfer<'_>) -> Result<Self, TransferError> {
        Ok(Self::write(&transfer.in_2d()?))
    }
}

/// Every stride is written out, and linear origins are folded into the addresses.
impl From<Transfer<'_>> for HIP_MEMCPY3D {
    #[inline]
    fn from(transfer: Transfer<'_>) -> Self {
        Self::write(&transfer)
    }
}
