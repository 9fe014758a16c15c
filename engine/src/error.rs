use std::fmt;

use gpu_memcpy_sys::Side;
use gpu_memcpy_sys::cuda::CUresult;

use crate::memory::Flaw;
use crate::route::{Reason, Route};
use crate::run::Failure;
use crate::view::ViewError;

/// Why a [`Copier`](crate::Copier) could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InitError {
    /// No context is current on this thread. The status is the driver's answer when asked for it.
    NoContext(CUresult),
    /// The driver lacks the function with this name.
    MissingFunction(&'static str),
}

impl fmt::Display for InitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoContext(status) => write!(
                f,
                "no CUDA context is current on this thread: {status}. A copier needs an NVIDIA GPU, cuInit and cuCtxSetCurrent"
            ),
            Self::MissingFunction(name) => write!(
                f,
                "the CUDA driver has no {name}; a copier needs that of CUDA 11.8 or later"
            ),
        }
    }
}

impl std::error::Error for InitError {}

/// A copy of a batch failed. All earlier ones are enqueued; do not rely on any later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BatchError {
    /// The copy's position in the batch.
    pub index: usize,
    /// The driver's status.
    pub status: CUresult,
    /// The route on which it failed. [`Copier::check_memory`](crate::Copier::check_memory) may say more.
    pub route: Route,
}

impl fmt::Display for BatchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index, status, route } = self;
        write!(f, "copy {index} of the batch failed with {status} ({route})")
    }
}

impl std::error::Error for BatchError {}

/// Why a copy or a fill failed, or would fail. It displays a sentence that names the cause.
#[derive(Clone, PartialEq, Eq)]
pub struct CopyError(pub(crate) Cause);

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Cause {
    Enqueue(CUresult, Route),
    Query(CUresult),
    NoTemporary { bytes: usize, status: CUresult },
    OverlapUnderCapture,
    PageableUnderCapture(Side),
    FillUnderCapture(Reason),
    View(ViewError),
    Memory(Side, Flaw),
}

impl CopyError {
    /// The driver's status, if a call of the driver failed.
    pub fn status(&self) -> Option<CUresult> {
        match self.0 {
            Cause::Enqueue(status, _)
            | Cause::Query(status)
            | Cause::Memory(_, Flaw::Uncertain(Reason::QueryFailed(status)))
            | Cause::NoTemporary { status, .. } => Some(status),
            _ => None,
        }
    }
}

impl From<Cause> for CopyError {
    fn from(cause: Cause) -> Self {
        Self(cause)
    }
}

impl From<Failure> for CopyError {
    fn from(failure: Failure) -> Self {
        Self(Cause::Enqueue(failure.status, failure.route))
    }
}

impl From<ViewError> for CopyError {
    fn from(error: ViewError) -> Self {
        Self(Cause::View(error))
    }
}

impl fmt::Display for CopyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Cause::Enqueue(status, Route::Driver(reason)) => write!(f, "the driver returned {status}; it was given the copy because {reason}"),
            Cause::Enqueue(status, Route::Kernel) => write!(f, "a kernel could not be enqueued: {status}"),
            Cause::Enqueue(status, Route::Staging) => write!(f, "staging the host's side failed: {status}"),
            Cause::Query(status) => write!(f, "the driver could not tell whether the stream is being captured, or what the memory is: {status}"),
            Cause::NoTemporary { bytes, status } => write!(f, "the sides may overlap, and a temporary buffer of {bytes} bytes could not be allocated: {status}"),
            Cause::OverlapUnderCapture => f.write_str("the sides may overlap, which needs a temporary buffer, but the stream is being captured"),
            Cause::PageableUnderCapture(side) => write!(f, "the {side} is pageable memory, which a captured copy cannot use; pin it"),
            Cause::FillUnderCapture(reason) => write!(f, "a captured fill needs a kernel, but {reason}"),
            Cause::Memory(side, flaw) => write!(f, "the {side} {flaw}"),
            Cause::View(error) => error.fmt(f),
        }
    }
}

impl fmt::Debug for CopyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CopyError({self})")
    }
}

impl std::error::Error for CopyError {}
