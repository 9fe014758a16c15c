//! A copier of either vendor, behind one type. Whoever calls it keeps the unsafe calls' promises.

use std::fmt::Display;

use gpu_memcpy::hip::Runtime;
use gpu_memcpy::{CopyError, CopyErrorKind, Options, Side, Transfer, View, ViewCopy};

use super::{Library, Rig};

pub enum Copier {
    Cuda(gpu_memcpy::Copier),
    Hip(gpu_memcpy::Copier<Runtime>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub kind: CopyErrorKind,
    pub side: Option<Side>,
    pub index: Option<usize>,
    pub status: Option<u32>,
    pub message: String,
}

impl<S: Copy + Display + Into<u32>> From<CopyError<S>> for Error {
    fn from(error: CopyError<S>) -> Self {
        Self {
            kind: error.kind(),
            side: error.side(),
            index: error.index(),
            status: error.status().map(Into::into),
            message: error.to_string(),
        }
    }
}

impl Rig {
    pub fn copier(&self) -> Copier {
        self.copier_with(|_| ())
    }

    pub fn copier_with(&self, configure: impl FnOnce(&mut Options)) -> Copier {
        let mut options = Options::default();
        configure(&mut options);
        match &self.library {
            Library::Cuda(driver) => {
                Copier::Cuda(unsafe { gpu_memcpy::Copier::with_options(driver, options) }.unwrap())
            }
            Library::Hip(runtime) => {
                Copier::Hip(unsafe { gpu_memcpy::Copier::with_options(runtime, options) }.unwrap())
            }
        }
    }
}

macro_rules! either {
    ($copier:expr, |$inner:ident| $body:expr) => {
        match $copier {
            Copier::Cuda($inner) => unsafe { $body },
            Copier::Hip($inner) => unsafe { $body },
        }
    };
}

/// Each method takes the rig's stream. A route is given as it would be written in Rust.
impl Copier {
    pub fn copy(&self, rig: &Rig, transfer: &Transfer<'_>) -> Result<(), Error> {
        either!(self, |copier| Ok(copier.copy(transfer, rig.stream as _)?))
    }

    pub fn copy_batch(&self, rig: &Rig, transfers: &[Transfer<'_>]) -> Result<(), Error> {
        either!(self, |copier| Ok(copier.copy_batch(transfers, rig.stream as _)?))
    }

    pub fn copy_view(&self, rig: &Rig, copy: &ViewCopy<'_>) -> Result<(), Error> {
        either!(self, |copier| Ok(copier.copy_view(copy, rig.stream as _)?))
    }

    pub fn copy_views(&self, rig: &Rig, copies: &[ViewCopy<'_>]) -> Result<(), Error> {
        either!(self, |copier| Ok(copier.copy_views(copies, rig.stream as _)?))
    }

    pub fn fill(&self, rig: &Rig, view: &View<'_>, element: &[u8]) -> Result<(), Error> {
        either!(self, |copier| Ok(copier.fill(view, element, rig.stream as _)?))
    }

    pub fn route(&self, rig: &Rig, transfer: &Transfer<'_>) -> String {
        either!(self, |copier| format!("{:?}", copier.route(transfer, rig.stream as _)))
    }

    pub fn route_batch(&self, rig: &Rig, transfers: &[Transfer<'_>]) -> Vec<String> {
        either!(self, |copier| copier
            .route_batch(transfers, rig.stream as _)
            .iter()
            .map(|route| format!("{route:?}"))
            .collect())
    }

    pub fn route_view(&self, rig: &Rig, copy: &ViewCopy<'_>) -> Result<String, Error> {
        either!(self, |copier| Ok(format!("{:?}", copier.route_view(copy, rig.stream as _)?)))
    }
}
