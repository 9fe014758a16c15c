use std::fmt;

use gpu_memcpy_sys::cuda::CUresult;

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
}

impl fmt::Display for BatchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "copy {} of the batch failed with {}", self.index, self.status)
    }
}

impl std::error::Error for BatchError {}
