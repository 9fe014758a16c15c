use std::fmt;

use gpu_memcpy_sys::cuda::CUresult;

/// The way that a copy goes. It displays as a sentence that also says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// `cuMemcpy3DAsync_v2` does it, or the driver's batch call for large pinned pages.
    Driver(Reason),
    /// A kernel moves device or pinned memory.
    Kernel,
    /// Threads pack host memory through pinned slots.
    Staging,
}

/// Why a copy is left to the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// The driver is about as fast for this shape and memory.
    FastEnough,
    /// There is nothing to copy.
    Empty,
    /// A side is an array.
    Array,
    /// Both sides are host memory.
    HostToHost,
    /// A side is managed memory. A view takes a kernel all the same, if its own context made it.
    Managed,
    /// The thread, the stream or a side belongs to another context or device.
    OtherContext,
    /// A side is not the kind of memory that it was declared to be.
    WrongType,
    /// A side is not wholly within one allocation, mapped to allow the access.
    Inaccessible,
    /// A question to the driver failed with this status.
    QueryFailed(CUresult),
    /// [`Options::kernels`](crate::Options::kernels) is off.
    KernelsOff,
    /// The driver could not compile or load the kernels, and gave this status.
    JitFailed(CUresult),
    /// [`Options::staging_bytes`](crate::Options::staging_bytes) is less than 1 MiB. A view that reorders
    /// still takes a kernel for that, to or from a temporary buffer on the GPU.
    StagingOff,
    /// The stream is being captured, so pageable memory must be read when the graph runs.
    Capturing,
    /// Every staging slot is in use, or none could be allocated. A view that reorders goes as with
    /// [`StagingOff`](Self::StagingOff).
    StagingBusy,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Driver(reason) => write!(f, "driver: {reason}"),
            Self::Kernel => {
                f.write_str("kernel: the GPU reaches both sides, and the driver would be slower")
            }
            Self::Staging => f.write_str(
                "staging: the CPU can pack the host's side, and the driver would be slower",
            ),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FastEnough => "it is about as fast for this shape",
            Self::Empty => "the copy is empty",
            Self::Array => "a side is an array",
            Self::HostToHost => "both sides are host memory",
            Self::Managed => "a side is managed memory",
            Self::OtherContext => "the thread, the stream or a side has another context or device",
            Self::WrongType => "a side is not the kind of memory that was declared",
            Self::Inaccessible => {
                "a side is not within one allocation or registered range that allows the access"
            }
            Self::QueryFailed(status) => return write!(f, "a query failed with {status}"),
            Self::KernelsOff => "kernels are turned off",
            Self::JitFailed(status) => {
                return write!(f, "the kernels failed to load with {status}");
            }
            Self::StagingOff => "staging is turned off",
            Self::Capturing => "the stream is being captured",
            Self::StagingBusy => "no staging slot is free",
        })
    }
}
