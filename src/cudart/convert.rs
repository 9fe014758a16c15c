//! The runtime's descriptors to and from `Transfer`.

use super::{
    cudaMemcpy3DBatchOp, cudaMemcpy3DOperand, cudaMemcpy3DParms, cudaMemcpy3DPeerParms,
    cudaMemcpyKind as Kind,
};
use crate::transfer::runtime_style::RuntimeStyle;
use crate::transfer::{Dialect, Transfer, TransferError};

const STYLE: RuntimeStyle = RuntimeStyle {
    dialect: Dialect::Cuda,
    kinds: [
        Kind::cudaMemcpyHostToHost.0,
        Kind::cudaMemcpyHostToDevice.0,
        Kind::cudaMemcpyDeviceToHost.0,
        Kind::cudaMemcpyDeviceToDevice.0,
        Kind::cudaMemcpyDefault.0,
    ],
};

runtime_style!(cudaMemcpy3DParms, cudaMemcpy3DPeerParms by STYLE, kind = u32::from);
batch_style!(cudaMemcpy3DBatchOp of cudaMemcpy3DOperand by Dialect::Cuda);
