use std::fmt;

use crate::plan::Memory;
use crate::route::Reason;

/// Why one side of a copy could not be proven. It displays as what follows "the source".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// It was declared to be another kind of memory than this.
    WrongType(Memory),
    /// Each counts the bytes of the side's span that are fine.
    LeavesAllocation {
        after: usize,
    },
    NoAccess {
        after: usize,
    },
    /// The engine cannot tell, or the memory is not its context's.
    Uncertain(Reason),
}

impl From<Reason> for Flaw {
    fn from(reason: Reason) -> Self {
        Self::Uncertain(reason)
    }
}

impl From<Flaw> for Reason {
    fn from(flaw: Flaw) -> Self {
        match flaw {
            Flaw::WrongType(_) => Self::WrongType,
            Flaw::LeavesAllocation { .. } | Flaw::NoAccess { .. } => Self::Inaccessible,
            Flaw::Uncertain(reason) => reason,
        }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrongType(Memory::Pageable) => f.write_str(
                "was declared as device memory, but the driver does not know its address",
            ),
            Self::WrongType(Memory::Pinned) => {
                f.write_str("was declared as device memory, but is pinned host memory")
            }
            Self::WrongType(_) => f.write_str("was declared as host memory, but is device memory"),
            Self::LeavesAllocation { after } => write!(
                f,
                "leaves its allocation or registered range after {after} bytes; one copy cannot span two of them"
            ),
            Self::NoAccess { after } => {
                write!(f, "is unmapped, or forbids this access, after {after} bytes")
            }
            Self::Uncertain(reason) => write!(f, "could not be checked, because {reason}"),
        }
    }
}
