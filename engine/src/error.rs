use std::collections::TryReserveError;
use std::fmt;

use gpu_memcpy_sys::Side;
use gpu_memcpy_sys::cuda::CUresult;

use crate::report::{BadIndex, Report};
use crate::shape::SRC;
use crate::view::ViewError;

/// A vendor's status, as a number. It becomes the vendor's own type when it reaches the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub u32);

/// Both vendors give these the same numbers.
impl Code {
    pub const INVALID_VALUE: Self = Self(1);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NOT_READY: Self = Self(600);
    pub const NOT_SUPPORTED: Self = Self(801);
}

/// Why a [`Copier`](crate::Copier) could not be made. `S` is the vendor's status.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum InitError<S = CUresult> {
    /// No context is current on this thread, or HIP has no GPU. The status is the library's answer.
    NoContext(S),
    /// The CUDA driver lacks the function with this name.
    MissingFunction(&'static str),
    /// HIP is older than 6.3.
    #[expect(missing_docs, reason = "the fields are HIP's version")]
    OldHip { major: i32, minor: i32 },
}

impl InitError<Code> {
    pub(crate) fn typed<S: From<u32>>(self) -> InitError<S> {
        match self {
            Self::NoContext(code) => InitError::NoContext(code.0.into()),
            Self::MissingFunction(name) => InitError::MissingFunction(name),
            Self::OldHip { major, minor } => InitError::OldHip { major, minor },
        }
    }
}

impl<S: fmt::Display> fmt::Display for InitError<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoContext(status) => write!(
                f,
                "no context or GPU is current on this thread: {status}. On CUDA, call cuInit and cuCtxSetCurrent first"
            ),
            Self::MissingFunction(name) => write!(
                f,
                "the CUDA driver has no {name}; a copier needs that of CUDA 11.8 or later"
            ),
            Self::OldHip { major, minor } => {
                write!(f, "this is HIP {major}.{minor}; a copier needs HIP 6.3 or later")
            }
        }
    }
}

/// `main` and `unwrap` print this form, so it has the sentence too.
impl<S: fmt::Display> fmt::Debug for InitError<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "InitError({self})")
    }
}

impl<S: fmt::Display> std::error::Error for InitError<S> {}

/// The class of a [`CopyError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CopyErrorKind {
    /// A view, or the element of a fill, is invalid. [`CopyError::view_error`] has the details.
    View,
    /// A side, its indices or the scales are unmapped, leave their allocation, or forbid the access.
    Memory,
    /// The stream is being captured, and the copy cannot be.
    Capture,
    /// The copy needs a temporary buffer, and there is no room for one.
    OutOfMemory,
    /// The sides may overlap, in a way that the engine cannot undo.
    Overlap,
    /// An index was out of range, and was not the padding. [`CopyError::bad_index`] has the details.
    BadIndex,
    /// A call of the vendor's library failed.
    Driver,
}

/// Why a copy or a fill failed. It displays a sentence that names the cause. `S` is the vendor's status.
///
/// The copy at fault has written nothing, unless the kind is [`Driver`](CopyErrorKind::Driver) or
/// [`BadIndex`](CopyErrorKind::BadIndex).
#[derive(Clone, PartialEq, Eq)]
pub struct CopyError<S = CUresult>(Box<Details<S>>);

#[derive(Clone, PartialEq, Eq)]
struct Details<S> {
    cause: Cause,
    status: Option<S>,
    side: Option<Side>,
    index: Option<usize>,
}

/// An error before its status has a type.
pub type Failure = CopyError<Code>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    View(ViewError),
    Memory(Flaw),
    Indices(Flaw),
    Scales(Flaw),
    BorrowUnderCapture,
    NoVector,
    PageableUnderCapture,
    CpuUnderCapture,
    NoTemporary {
        bytes: usize,
    },
    NoReport,
    BadIndex(BadIndex),
    OverlapAcrossMemories,
    PackedVideo,
    /// The text says what the engine was doing.
    Call(&'static str),
}

/// What is wrong with some memory. Each number counts the bytes before the fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    NotOnDevice,
    LeavesAllocation { after: usize },
    NoAccess { after: usize },
}

impl Failure {
    pub(crate) fn new(cause: Cause, status: Option<Code>) -> Self {
        let side = if let Cause::View(error) = &cause { error.side() } else { None };
        Self(Box::new(Details { cause, status, side, index: None }))
    }

    /// What turns a failed call's status into an error.
    pub(crate) fn during(doing: &'static str) -> impl Fn(Code) -> Self {
        move |code| Self::new(Cause::Call(doing), Some(code))
    }

    /// Fails if the report holds a bad index, which it then no longer does.
    pub(crate) fn check(report: &Report, is_of_earlier_copy: bool) -> Result<(), Self> {
        match report.take(is_of_earlier_copy) {
            Some((bad, side)) => Err(Self::new(Cause::BadIndex(bad), None).on(side)),
            None => Ok(()),
        }
    }

    pub(crate) fn on(mut self, side: usize) -> Self {
        self.0.side = Some(if side == SRC { Side::Source } else { Side::Destination });
        self
    }

    pub(crate) fn or_at(mut self, index: usize) -> Self {
        self.0.index.get_or_insert(index);
        self
    }

    /// Once a copy may have written something, every failure has the kind that allows for that.
    pub(crate) fn midway(mut self) -> Self {
        if self.kind() != CopyErrorKind::Driver {
            self.0.cause = Cause::Call("getting a buffer for a later step");
        }
        self
    }

    pub(crate) fn typed<S: From<u32>>(self) -> CopyError<S> {
        let Details { cause, status, side, index } = *self.0;
        CopyError(Box::new(Details {
            cause,
            status: status.map(|code| code.0.into()),
            side,
            index,
        }))
    }
}

impl<S: Copy> CopyError<S> {
    pub(crate) fn at(mut self, index: Option<usize>) -> Self {
        self.0.index = index;
        self
    }
    /// What class of failure this is.
    pub fn kind(&self) -> CopyErrorKind {
        match self.0.cause {
            Cause::View(_) => CopyErrorKind::View,
            Cause::Memory(_) | Cause::Indices(_) | Cause::Scales(_) => CopyErrorKind::Memory,
            Cause::PageableUnderCapture | Cause::BorrowUnderCapture | Cause::CpuUnderCapture => {
                CopyErrorKind::Capture
            }
            Cause::NoTemporary { .. } | Cause::NoReport | Cause::NoVector => {
                CopyErrorKind::OutOfMemory
            }
            Cause::BadIndex(_) => CopyErrorKind::BadIndex,
            Cause::OverlapAcrossMemories => CopyErrorKind::Overlap,
            Cause::PackedVideo => CopyErrorKind::Memory,
            Cause::Call(_) => CopyErrorKind::Driver,
        }
    }

    /// The side that is at fault, if one alone is.
    pub fn side(&self) -> Option<Side> {
        self.0.side
    }

    /// In a batch, the position of the copy that failed. All earlier ones are enqueued, and any later
    /// one may be. If several copies share a call that failed, this is the first of them.
    pub fn index(&self) -> Option<usize> {
        self.0.index
    }

    /// For the kind [`BadIndex`](CopyErrorKind::BadIndex), the index and the length of its axis. Such an error has
    /// no [`index`](Self::index) in a batch.
    pub fn bad_index(&self) -> Option<BadIndex> {
        if let Cause::BadIndex(bad) = self.0.cause { Some(bad) } else { None }
    }

    /// For the kind [`View`](CopyErrorKind::View), what is wrong with the view.
    pub fn view_error(&self) -> Option<&ViewError> {
        if let Cause::View(error) = &self.0.cause { Some(error) } else { None }
    }

    /// The status of the call that failed. For the kind [`Memory`](CopyErrorKind::Memory) it is
    /// "invalid value", which is what the vendor's own copy returns for such memory.
    pub fn status(&self) -> Option<S> {
        self.0.status
    }
}

impl<S: fmt::Display> fmt::Display for CopyError<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { cause, status, side, index } = &*self.0;
        if let Some(index) = index {
            write!(f, "copy {index} of the batch: ")?;
        }
        let side = side.unwrap_or(Side::Destination);
        match cause {
            Cause::View(error) => return error.fmt(f),
            Cause::Memory(flaw) => return write!(f, "the {side} {flaw}"),
            Cause::Indices(flaw) => return write!(f, "the {side}'s list of indices {flaw}"),
            Cause::Scales(flaw) => return write!(f, "the array of scales {flaw}"),
            Cause::BorrowUnderCapture => f.write_str("a side is a borrowed slice, which a captured graph could outlive"),
            Cause::NoVector => f.write_str("there is no room for the new vector"),
            Cause::PageableUnderCapture => write!(f, "the {side} is pageable memory, which a captured view cannot use; pin it"),
            Cause::CpuUnderCapture => f.write_str("no kernel can do this copy or follow its indices here, and nothing can take a kernel's place in a graph"),
            Cause::NoTemporary { bytes } => write!(f, "the copy needs a temporary buffer of {bytes} bytes, which could not be allocated"),
            Cause::NoReport => f.write_str("the copy needs a page of pinned memory to report bad indices in, which could not be allocated"),
            Cause::BadIndex(BadIndex { value, axis_len, is_of_earlier_copy }) => {
                let copy = if *is_of_earlier_copy { "an earlier copy" } else { "the copy" };
                write!(f, "the {side} of {copy} has the index {value}, but its axis has length {axis_len}")
            }
            Cause::OverlapAcrossMemories => f.write_str("the sides may overlap, and their entries lie in several kinds of memory"),
            Cause::PackedVideo => write!(f, "the {side} is a packed video array; pass its Transfer to the driver"),
            Cause::Call(doing) => write!(f, "{doing} failed"),
        }?;
        status.iter().try_for_each(|status| write!(f, ": {status}"))
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotOnDevice => f.write_str(
                "was declared as device memory, but the driver does not know its address",
            ),
            Self::LeavesAllocation { after } => write!(
                f,
                "leaves its allocation or registered range after {after} bytes; one copy cannot span two of them"
            ),
            Self::NoAccess { after } => {
                write!(f, "is unmapped, or forbids this access, after {after} bytes")
            }
        }
    }
}

impl<S: fmt::Display> fmt::Debug for CopyError<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CopyError({self})")
    }
}

/// The sentence includes the cause, so no error is chained.
impl<S: fmt::Display> std::error::Error for CopyError<S> {}

impl<S: From<u32>> From<TryReserveError> for CopyError<S> {
    fn from(_: TryReserveError) -> Self {
        Failure::new(Cause::NoVector, None).typed()
    }
}

impl<S: From<u32>> From<ViewError> for CopyError<S> {
    fn from(error: ViewError) -> Self {
        Failure::new(Cause::View(error), None).typed()
    }
}
