//! A copier of either vendor, behind one type. Whoever calls it keeps the unsafe calls' promises.

use std::fmt::Display;

use gpu_memcpy::hip::Runtime;
use gpu_memcpy::{BadIndex, CopyError, CopyErrorKind, Options, Side, Transfer, View, ViewCopy};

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
    pub bad_index: Option<BadIndex>,
    pub message: String,
}

impl<S: Copy + Display + Into<u32>> From<CopyError<S>> for Error {
    fn from(error: CopyError<S>) -> Self {
        Self {
            kind: error.kind(),
            side: error.side(),
            index: error.index(),
            status: error.status().map(Into::into),
            bad_index: error.bad_index(),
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
        self.watched(None, || match &self.library {
            Library::Cuda(driver) => {
                Copier::Cuda(unsafe { gpu_memcpy::Copier::with_options(driver, options) }.unwrap())
            }
            Library::Hip(runtime) => {
                Copier::Hip(unsafe { gpu_memcpy::Copier::with_options(runtime, options) }.unwrap())
            }
        })
    }

    pub fn drop_copier(&self, copier: Copier) {
        self.watched(None, || drop(copier));
    }

    fn watched<T>(&self, stream: Option<usize>, call: impl FnOnce() -> T) -> T {
        let Some(watcher) = self.watcher else { return call() };
        let (mut call, mut result) = (Some(call), None);
        watcher(stream, &mut || result = call.take().map(|call| call()));
        result.unwrap()
    }
}

macro_rules! either {
    ($copier:expr, $rig:expr, |$inner:ident| $body:expr) => {
        $rig.watched(Some($rig.stream), || match $copier {
            Copier::Cuda($inner) => unsafe { $body },
            Copier::Hip($inner) => unsafe { $body },
        })
    };
}

/// Each method takes the rig's stream. A route is given as it would be written in Rust.
impl Copier {
    pub fn check(&self) -> Result<(), Error> {
        match self {
            Self::Cuda(copier) => Ok(copier.check()?),
            Self::Hip(copier) => Ok(copier.check()?),
        }
    }
    pub fn copy(&self, rig: &Rig, transfer: &Transfer<'_>) -> Result<(), Error> {
        either!(self, rig, |copier| Ok(copier.copy(transfer, rig.stream as _)?))
    }

    pub fn copy_batch(&self, rig: &Rig, transfers: &[Transfer<'_>]) -> Result<(), Error> {
        either!(self, rig, |copier| Ok(copier.copy_batch(transfers, rig.stream as _)?))
    }

    pub fn copy_view(&self, rig: &Rig, copy: &ViewCopy<'_>) -> Result<(), Error> {
        either!(self, rig, |copier| Ok(copier.copy_view(copy, rig.stream as _)?))
    }

    pub fn copy_views(&self, rig: &Rig, copies: &[ViewCopy<'_>]) -> Result<(), Error> {
        either!(self, rig, |copier| Ok(copier.copy_views(copies, rig.stream as _)?))
    }

    pub fn fill(&self, rig: &Rig, view: &View<'_>, element: &[u8]) -> Result<(), Error> {
        either!(self, rig, |copier| Ok(copier.fill(view, element, rig.stream as _)?))
    }

    pub fn concat(
        &self,
        rig: &Rig,
        axis: usize,
        sources: &[View<'_>],
        dst: &View<'_>,
    ) -> Result<(), Error> {
        either!(self, rig, |copier| Ok(copier.concat(axis, sources, dst, rig.stream as _)?))
    }

    pub fn route(&self, rig: &Rig, transfer: &Transfer<'_>) -> Result<String, Error> {
        either!(self, rig, |copier| Ok(format!("{:?}", copier.route(transfer, rig.stream as _)?)))
    }

    pub fn route_batch(&self, rig: &Rig, transfers: &[Transfer<'_>]) -> Result<Vec<String>, Error> {
        either!(self, rig, |copier| Ok(copier
            .route_batch(transfers, rig.stream as _)?
            .iter()
            .map(|route| format!("{route:?}"))
            .collect()))
    }

    pub fn route_view(&self, rig: &Rig, copy: &ViewCopy<'_>) -> Result<String, Error> {
        either!(self, rig, |copier| Ok(format!("{:?}", copier.route_view(copy, rig.stream as _)?)))
    }
}
