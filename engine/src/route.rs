use std::fmt;

use gpu_memcpy_sys::cuda::CUresult;

use crate::error::Code;

/// The way that a copy goes. It displays as a sentence that also says why. `S` is the vendor's status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route<S = CUresult> {
    /// The vendor's own copies do it.
    Driver(Reason<S>),
    /// A kernel moves device or pinned memory. The copy engine may carry its bytes over the bus.
    Kernel,
    /// Threads pack host memory, and the GPU moves what they have packed.
    Staging,
    /// Threads do it all, since it touches only host memory.
    Cpu,
    /// It takes a slower way, through a temporary buffer.
    Indirect(Reason<S>),
}

/// Why a copy is left to the driver, or goes through a temporary buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason<S = CUresult> {
    /// The driver is about as fast for this shape and memory.
    FastEnough,
    /// There is nothing to copy.
    Empty,
    /// A side is an array.
    Array,
    /// The sides may overlap.
    Overlap,
    /// A side is managed memory, which this GPU's kernels may not use while the CPU does.
    Managed,
    /// A side belongs to another GPU or context, and there is no peer access to it.
    OtherContext,
    /// [`Options::kernels`](crate::Options::kernels) is off.
    KernelsOff,
    /// The kernels could not be compiled or loaded, and this was the status. On HIP that happens on a
    /// GPU for which the engine has no code.
    JitFailed(S),
    /// [`Options::staging_bytes`](crate::Options::staging_bytes) is less than 1 MiB.
    StagingOff,
    /// The stream is being captured, so pageable memory must be read when the graph runs.
    Capturing,
    /// All of the copier's pinned memory is in use, or none could be allocated.
    StagingBusy,
}

impl Route<Code> {
    pub(crate) fn typed<S: From<u32>>(self) -> Route<S> {
        let typed = |reason: Reason<Code>| match reason {
            Reason::FastEnough => Reason::FastEnough,
            Reason::Empty => Reason::Empty,
            Reason::Array => Reason::Array,
            Reason::Overlap => Reason::Overlap,
            Reason::Managed => Reason::Managed,
            Reason::OtherContext => Reason::OtherContext,
            Reason::KernelsOff => Reason::KernelsOff,
            Reason::JitFailed(code) => Reason::JitFailed(code.0.into()),
            Reason::StagingOff => Reason::StagingOff,
            Reason::Capturing => Reason::Capturing,
            Reason::StagingBusy => Reason::StagingBusy,
        };
        match self {
            Self::Driver(reason) => Route::Driver(typed(reason)),
            Self::Kernel => Route::Kernel,
            Self::Staging => Route::Staging,
            Self::Cpu => Route::Cpu,
            Self::Indirect(reason) => Route::Indirect(typed(reason)),
        }
    }
}

impl<S: fmt::Display> fmt::Display for Route<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Driver(reason) => write!(f, "driver: {reason}"),
            Self::Kernel => {
                f.write_str("kernel: the GPU reaches both sides, and the driver would be slower")
            }
            Self::Staging => f.write_str(
                "staging: the CPU can pack the host's side, and the driver would be slower",
            ),
            Self::Cpu => f.write_str("CPU: the copy touches only host memory"),
            Self::Indirect(reason) => write!(f, "through a temporary buffer: {reason}"),
        }
    }
}

impl<S: fmt::Display> fmt::Display for Reason<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FastEnough => "it is about as fast for this shape",
            Self::Empty => "the copy is empty",
            Self::Array => "a side is an array",
            Self::Overlap => "the sides may overlap",
            Self::Managed => {
                "a side is managed memory, which kernels cannot share with the CPU here"
            }
            Self::OtherContext => "a side is of another GPU or context, with no peer access",
            Self::KernelsOff => "kernels are turned off",
            Self::JitFailed(status) => {
                return write!(f, "the kernels failed to load with {status}");
            }
            Self::StagingOff => "staging is turned off",
            Self::Capturing => "the stream is being captured",
            Self::StagingBusy => "no staging buffer is free",
        })
    }
}
