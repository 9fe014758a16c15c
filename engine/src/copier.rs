//! The public entry points.

use std::marker::PhantomData;
use std::{fmt, slice};

use gpu_memcpy_sys::Transfer;
use gpu_memcpy_sys::cuda::Driver;

use crate::backend::Api;
use crate::error::{CopyError, Failure, InitError};
use crate::execute::{Completion, Engine, Item};
use crate::options::Options;
use crate::route::Route;
use crate::view::{View, ViewCopy, concat};

/// Runs copies on one GPU, each by the fastest way that is sure to be right. `A` is the vendor's
/// library: CUDA's [`Driver`], or HIP's [`Runtime`](gpu_memcpy_sys::hip::Runtime).
///
/// Make one and keep it: threads can share it. It owns none of the caller's buffers, streams or
/// contexts. Dropping it waits for those of its copies that still use its own device memory.
///
/// # Safety of the copies
/// Every copy and fill demands the following, and the borrows in its description do not see to it.
///
/// - The stream is live or a default one, and so is any array.
/// - Pageable memory is readable, or as a destination writable, at every element.
/// - Until the copy ends, its sides, indices and scales stay allocated, nothing else writes its source's elements,
///   its indices or its scales, and nothing else uses its destination's elements. A captured copy ends after the
///   graph's last replay.
/// - If earlier work on the stream writes a registered range within a pageable source, that range holds an
///   end of the source or the start of a page of 4 KiB.
/// - The bytes written are valid for the destination's type.
pub struct Copier<A: Api = Driver> {
    pub(crate) engine: Engine,
    library: PhantomData<fn() -> A>,
}

impl<A: Api> Copier<A> {
    /// A copier with the default [`Options`], for the CUDA context or the HIP device that is current on
    /// this thread.
    ///
    /// The first copier there loads the kernels, and may wait for the GPU's pending work. If that
    /// fails the copier does without them, and [`route`](Self::route) says why. If it fails for lack of memory,
    /// each call tries again.
    ///
    /// # Errors
    /// No context or GPU is current, or the library is too old.
    ///
    /// # Safety
    /// The context must outlive the copier and the graphs that it captures, and neither it nor the device may be reset meanwhile.
    pub unsafe fn new(library: &A) -> Result<Self, InitError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::with_options(library, Options::default()) }
    }

    /// The same as [`new`](Self::new), with other options.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    pub unsafe fn with_options(
        library: &A,
        options: Options,
    ) -> Result<Self, InitError<A::Status>> {
        let backend = library.open().map_err(InitError::typed)?;
        Ok(Self { engine: Engine::new(backend, options), library: PhantomData })
    }

    /// Enqueues a 2D or 3D copy on `stream`, in place of the vendor's own call. If the sides overlap, the
    /// result is as if the whole source had been read first.
    ///
    /// # Errors
    /// See [`CopyErrorKind`](crate::CopyErrorKind).
    ///
    /// # Safety
    /// As for [every copy](Self#safety-of-the-copies).
    pub unsafe fn copy(
        &self,
        transfer: &Transfer<'_>,
        stream: A::Stream,
    ) -> Result<(), CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.run_one(transfer, stream) }
    }

    /// Enqueues independent transfers on `stream`. They run in any order, and share launches.
    ///
    /// # Errors
    /// The first copy that fails, with its [`index`](CopyError::index).
    ///
    /// # Safety
    /// As for [every copy](Self#safety-of-the-copies). So no transfer may use bytes that another one writes.
    pub unsafe fn copy_batch(
        &self,
        transfers: &[Transfer<'_>],
        stream: A::Stream,
    ) -> Result<(), CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(transfers, stream) }
    }

    /// Enqueues a copy of one view to another on `stream`. If the sides overlap, the result is as if the
    /// whole source had been read first.
    ///
    /// # Errors
    /// See [`CopyErrorKind`](crate::CopyErrorKind).
    ///
    /// # Safety
    /// As for [every copy](Self#safety-of-the-copies).
    pub unsafe fn copy_view(
        &self,
        copy: &ViewCopy<'_>,
        stream: A::Stream,
    ) -> Result<(), CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.run_one(copy, stream) }
    }

    /// Enqueues independent copies of views on `stream`. They run in any order, and share launches
    /// whatever their shapes.
    ///
    /// # Errors
    /// The first copy that fails, with its [`index`](CopyError::index).
    ///
    /// # Safety
    /// As for [every copy](Self#safety-of-the-copies). So no copy may use elements that another one writes.
    pub unsafe fn copy_views(
        &self,
        copies: &[ViewCopy<'_>],
        stream: A::Stream,
    ) -> Result<(), CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(copies, stream) }
    }

    /// Enqueues copies that put `sources` one after another along `axis` of `dst`, as NumPy's `concatenate` does. To stack
    /// the sources, first give each layout the new axis with [`insert_axis`](crate::Layout::insert_axis).
    ///
    /// # Errors
    /// The sources differ from `dst` in another axis, or do not add up to it along `axis`. An error that is due to one
    /// source has its [`index`](CopyError::index). For the others, see [`CopyErrorKind`](crate::CopyErrorKind).
    ///
    /// # Safety
    /// As for [every copy](Self#safety-of-the-copies). No source may share an element with `dst`.
    pub unsafe fn concat(
        &self,
        axis: usize,
        sources: &[View<'_>],
        dst: &View<'_>,
        stream: A::Stream,
    ) -> Result<(), CopyError<A::Status>> {
        let copies = concat(sources.iter().map(|src| (src, None)), axis, dst)
            .map_err(|(index, error)| CopyError::from(error).at(index))?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(&copies, stream) }
    }

    /// Enqueues a fill on `stream`, which sets every element of `dst` to the bytes of `element`.
    ///
    /// # Errors
    /// `element` is not one element of the view or has more than 256 bytes, or the view is read-only. For
    /// the others, see [`CopyErrorKind`](crate::CopyErrorKind).
    ///
    /// # Safety
    /// As for [every copy](Self#safety-of-the-copies).
    pub unsafe fn fill(
        &self,
        dst: &View<'_>,
        element: &[u8],
        stream: A::Stream,
    ) -> Result<(), CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.run_one(&ViewCopy::filling(dst, element)?, stream) }
    }

    /// Fails if a copy that has run had an index out of range, and no call has returned that error yet. It does not
    /// wait, so synchronise first to be sure of a copy. It also covers the graphs of this context's dropped copiers.
    ///
    /// Every copy and fill makes the same check of this copier's earlier copies, before it writes anything.
    ///
    /// # Errors
    /// An error of the kind [`BadIndex`](crate::CopyErrorKind::BadIndex), which is returned only once.
    pub fn check(&self) -> Result<(), CopyError<A::Status>> {
        self.engine.check().map_err(Failure::typed)
    }

    /// The way that [`copy`](Self::copy) would go now, and why. It copies nothing.
    ///
    /// # Errors
    /// The error that the copy would have, if it can be foreseen.
    ///
    /// # Safety
    /// The stream must be live or a default one.
    pub unsafe fn route(
        &self,
        transfer: &Transfer<'_>,
        stream: A::Stream,
    ) -> Result<Route<A::Status>, CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.route_one(transfer, stream) }
    }

    /// The way that [`copy_batch`](Self::copy_batch) would go now for each transfer. It copies nothing.
    ///
    /// # Errors
    /// The first error that a copy would have, with its [`index`](CopyError::index).
    ///
    /// # Safety
    /// The stream must be live or a default one.
    pub unsafe fn route_batch(
        &self,
        transfers: &[Transfer<'_>],
        stream: A::Stream,
    ) -> Result<Vec<Route<A::Status>>, CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        let routes =
            unsafe { self.engine.routes(transfers, A::handle(stream)) }.map_err(Failure::typed)?;
        Ok(routes.into_iter().map(Route::typed).collect())
    }

    /// The way that [`copy_view`](Self::copy_view) would go now, and why. It copies nothing.
    ///
    /// # Errors
    /// The error that the copy would have, if it can be foreseen.
    ///
    /// # Safety
    /// The stream must be live or a default one.
    pub unsafe fn route_view(
        &self,
        copy: &ViewCopy<'_>,
        stream: A::Stream,
    ) -> Result<Route<A::Status>, CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.route_one(copy, stream) }
    }

    /// # Safety
    /// As for every copy.
    unsafe fn enqueue(
        &self,
        copies: &[impl Item],
        stream: A::Stream,
    ) -> Result<(), CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.engine.enqueue(copies, A::handle(stream), Completion::InStreamOrder) }
            .map_err(Failure::typed)
    }

    /// # Safety
    /// As for every copy.
    unsafe fn run_one(
        &self,
        copy: &impl Item,
        stream: A::Stream,
    ) -> Result<(), CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue(slice::from_ref(copy), stream) }.map_err(|error| error.at(None))
    }

    /// # Safety
    /// The stream must be live or a default one.
    unsafe fn route_one(
        &self,
        copy: &impl Item,
        stream: A::Stream,
    ) -> Result<Route<A::Status>, CopyError<A::Status>> {
        // SAFETY: the caller's promise is the same.
        let routes = unsafe { self.engine.routes(slice::from_ref(copy), A::handle(stream)) };
        routes.map(|routes| routes[0].typed()).map_err(|failure| failure.at(None).typed())
    }
}

impl<A: Api> fmt::Debug for Copier<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Copier")
            .field("kernels", &self.engine.kernels().map(drop))
            .finish_non_exhaustive()
    }
}
