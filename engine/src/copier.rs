//! The public entry points.

use std::{fmt, iter, slice};

use gpu_memcpy_sys::cuda::{CUstream, Driver};
use gpu_memcpy_sys::{CudaResult, Transfer};

use crate::error::{BatchError, CopyError, InitError};
use crate::gpu::Gpu;
use crate::memory;
use crate::options::Options;
use crate::route::{Reason, Route};
use crate::run::{Call, Engine, Failure};
use crate::view::{View, ViewCopy};

/// Runs copies in one CUDA context, each by the fastest route that is sure to be right.
///
/// Make one and keep it: threads can share it. It owns none of the caller's buffers, streams or
/// contexts. On a thread with no current context, it makes its own current during each call.
///
/// Dropping it waits for those of its copies that still use its memory: staged ones, small pageable
/// uploads, and long batches of pinned pages. Its kernels stay loaded for any graph that captured them,
/// and the context's next copier takes over both them and its pinned memory.
pub struct Copier(Engine);

impl Copier {
    /// A copier for the context that is current on this thread, with the default [`Options`].
    ///
    /// A context's first copier compiles the kernels, and may wait for the GPU's pending work. If
    /// compiling fails the copier does without them, and [`route`](Self::route) says why.
    ///
    /// # Errors
    /// No context is current, or the driver is too old.
    ///
    /// # Safety
    /// The context must outlive the copier, and must not be reset while the copier exists.
    pub unsafe fn new(driver: &Driver) -> Result<Self, InitError> {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::with_options(driver, Options::default()) }
    }

    /// The same as [`new`](Self::new), with other options.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    ///
    /// # Safety
    /// As for [`new`](Self::new).
    pub unsafe fn with_options(driver: &Driver, options: Options) -> Result<Self, InitError> {
        Ok(Self(Engine::new(Gpu::current(driver)?, &options)))
    }

    /// Enqueues a copy on `stream`, in place of `cuMemcpy3DAsync_v2`.
    ///
    /// Unless the stream is being captured, a pageable source has been read when this returns, and
    /// a pageable destination is complete. Regions that only interleave are fine.
    ///
    /// If two regions of device memory are proven to share bytes, the result is as if the whole
    /// source had been read first. That takes a temporary buffer. Under capture, if no buffer can be
    /// had, and for other memory, the shared bytes are unspecified.
    ///
    /// # Errors
    /// The driver's own status, such as 1 for a region that leaves its allocation.
    /// [`check_memory`](Self::check_memory) then names the cause.
    ///
    /// # Safety
    /// The stream must be live or a default one, and so must any array. Pageable memory must be
    /// readable, or as the destination writable, over the whole region. Until the copy ends, which
    /// for a captured one is after every replay, both sides must stay allocated, nothing else may
    /// write the source's rows or use the destination's, and the transfer's borrows do not see to
    /// that. The bytes written must be valid for the destination's type.
    pub unsafe fn copy(&self, transfer: &Transfer<'_>, stream: CUstream) -> CudaResult<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { Call::new(&self.0, stream).copy_transfer(transfer) }
            .map_err(|failure| failure.status)
    }

    /// Enqueues independent copies on `stream`. They run in any order, and small ones share launches.
    ///
    /// # Errors
    /// The first copy that fails, with the driver's status.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), for each transfer. None may read or write what another writes.
    pub unsafe fn copy_batch(
        &self,
        transfers: &[Transfer<'_>],
        stream: CUstream,
    ) -> Result<(), BatchError> {
        // SAFETY: the caller's promise is the same.
        unsafe { Call::new(&self.0, stream).copy_batch(transfers) }
            .map_err(|Failure { index, status, route }| BatchError { index, status, route })
    }

    /// The way that [`copy`](Self::copy) would go now, and why. It copies nothing.
    ///
    /// # Safety
    /// The stream must be live or a default one.
    pub unsafe fn route(&self, transfer: &Transfer<'_>, stream: CUstream) -> Route {
        let mut route = Route::Driver(Reason::Empty);
        // SAFETY: the caller's promise is the same.
        unsafe { Call::new(&self.0, stream) }
            .route_batch(slice::from_ref(transfer), |only, _| route = only);
        route
    }

    /// The way that [`copy_batch`](Self::copy_batch) would go now for each transfer. It copies nothing.
    ///
    /// # Safety
    /// The stream must be live or a default one.
    pub unsafe fn route_batch(&self, transfers: &[Transfer<'_>], stream: CUstream) -> Vec<Route> {
        let mut routes = Vec::with_capacity(transfers.len());
        // SAFETY: the caller's promise is the same.
        unsafe { Call::new(&self.0, stream) }
            .route_batch(transfers, |route, count| routes.extend(iter::repeat_n(route, count)));
        routes
    }

    /// Asks the driver about a transfer's memory, to learn why a copy failed with only a status.
    ///
    /// ```no_run
    /// # fn run(copier: &gpu_memcpy::Copier, transfer: gpu_memcpy_sys::Transfer<'_>, stream: gpu_memcpy_sys::cuda::CUstream) -> Result<(), Box<dyn std::error::Error>> {
    /// if let Err(status) = unsafe { copier.copy(&transfer, stream) } {
    ///     // For example: "the source leaves its allocation or registered range after 2048 bytes".
    ///     copier.check_memory(&transfer)?;
    ///     return Err(status.into());
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// A side is not the kind of memory that was declared, leaves its allocation, or forbids the
    /// access; or a question to the driver fails. Arrays, the extent of pageable memory, and the
    /// memory of other contexts are not checked.
    pub fn check_memory(&self, transfer: &Transfer<'_>) -> Result<(), CopyError> {
        Ok(memory::check(&self.0.gpu, transfer)?)
    }

    /// Enqueues a copy of one view to another on `stream`.
    ///
    /// A pageable source has been read when this returns, and a pageable destination is complete.
    /// If the sides [may overlap](ViewCopy::may_overlap), the copy goes through a temporary buffer
    /// on the GPU, so the result is as if the whole source had been read first.
    ///
    /// # Errors
    /// The driver fails or refuses the copy. Or nothing is written, because the temporary buffer
    /// cannot be allocated, or because the stream is being captured and the copy has a pageable
    /// side or needs that buffer.
    ///
    /// # Safety
    /// The stream must be live or a default one. Pageable memory must be readable, or as the
    /// destination writable, at every element. Until the copy ends, which for a captured one is after
    /// every replay, both sides must stay allocated, and nothing else may write the source's elements
    /// or use the destination's. The views' borrows do not see to that. The bytes written must be
    /// valid for the destination's type.
    pub unsafe fn copy_view(&self, copy: &ViewCopy<'_>, stream: CUstream) -> Result<(), CopyError> {
        // SAFETY: the caller's promise is the same.
        unsafe { Call::new(&self.0, stream).copy_view(copy) }
    }

    /// The way that [`copy_view`](Self::copy_view) would go now, and why. It copies nothing.
    ///
    /// If the sides may overlap, this is the way that the copy would go if they did not. Each step to
    /// or from the temporary buffer takes the way that suits it.
    ///
    /// # Errors
    /// The stream is being captured, and the copy cannot be.
    ///
    /// # Safety
    /// The stream must be live or a default one.
    pub unsafe fn route_view(
        &self,
        copy: &ViewCopy<'_>,
        stream: CUstream,
    ) -> Result<Route, CopyError> {
        // SAFETY: the caller's promise is the same.
        unsafe { Call::new(&self.0, stream) }.route_view(copy)
    }

    /// Enqueues a fill on `stream`, which sets every element of `dst` to the bytes of `element`.
    ///
    /// Where no kernel can do that, as in pageable memory, this waits for the stream.
    ///
    /// # Errors
    /// `element` is not one element of the view or has more than 256 bytes, the view is read-only or
    /// may repeat an element, or the driver fails. Under capture, a fill with no kernel is an error.
    ///
    /// # Safety
    /// As for the destination of [`copy_view`](Self::copy_view).
    pub unsafe fn fill(
        &self,
        dst: &View<'_>,
        element: &[u8],
        stream: CUstream,
    ) -> Result<(), CopyError> {
        let target = ViewCopy::for_fill(dst, element)?;
        // SAFETY: the caller's promise is the same.
        unsafe { Call::new(&self.0, stream).fill(&target, element) }
    }

    #[cfg(feature = "cudarc-0_19")]
    pub(crate) fn gpu(&self) -> &Gpu {
        &self.0.gpu
    }
}

impl Drop for Copier {
    fn drop(&mut self) {
        self.0.staging.slots.release(&self.0.gpu);
    }
}

impl fmt::Debug for Copier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Copier")
            .field("context", &self.0.gpu.context)
            .field("kernels", &self.0.kernels.as_ref().map(drop))
            .field("staging", &self.0.staging.is_on())
            .finish()
    }
}
