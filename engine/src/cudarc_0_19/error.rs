use std::collections::TryReserveError;
use std::fmt;

use crate::cuda::CUresult;
use crate::sys::LoadError;
use crate::{CopyError, InitError, Side, ViewError};
use cudarc::driver::DriverError;

/// Why a safe call failed. It displays a sentence that names the cause.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A layout or a selection does not suit its buffer or the other side.
    View(ViewError),
    /// The stream belongs to another `CudaContext` than the copier's.
    StreamOfOtherContext,
    /// A stream is being captured, and cudarc's event tracking is still on.
    CaptureWhileTracking,
    /// The stream is being captured, and this side is host memory.
    HostUnderCapture(Side),
    /// The copy or the fill could not be enqueued, or one copy of several is invalid.
    Copy(CopyError),
    /// Waiting for the stream failed with this status.
    Wait(CUresult),
    /// A call of cudarc failed. It may be an earlier call, whose error cudarc stored in the context.
    Cudarc(DriverError),
    /// There is no room for the new vector.
    HostAllocation(TryReserveError),
    /// The driver's library could not be loaded.
    Load(LoadError),
    /// The copier could not be made, for example because the driver is too old.
    Init(InitError),
}

macro_rules! wraps {
    ($($variant:ident($cause:ty)),*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::$variant(cause)
            }
        }
    )*};
}

wraps!(
    View(ViewError),
    Copy(CopyError),
    Cudarc(DriverError),
    HostAllocation(TryReserveError),
    Load(LoadError),
    Init(InitError)
);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::View(cause) => cause.fmt(f),
            Self::StreamOfOtherContext => {
                f.write_str("the stream belongs to another CudaContext than the copier's")
            }
            Self::CaptureWhileTracking => f.write_str("a graph does not keep its buffers alive, so a capture needs cudarc's unsafe disable_event_tracking first"),
            Self::HostUnderCapture(side) => {
                write!(f, "the {side} is host memory, which a captured graph could outlive")
            }
            Self::Copy(cause) => cause.fmt(f),
            Self::Wait(status) => write!(f, "waiting for the stream failed: {status}"),
            Self::Cudarc(cause) => write!(f, "a call of cudarc failed: {cause}"),
            Self::HostAllocation(cause) => cause.fmt(f),
            Self::Load(cause) => cause.fmt(f),
            Self::Init(cause) => cause.fmt(f),
        }
    }
}

/// The sentence includes the cause, so no error is chained.
impl std::error::Error for Error {}
