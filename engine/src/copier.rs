//! The public entry points.

use std::fmt;

use gpu_memcpy_sys::cuda::{CUstream, Driver};
use gpu_memcpy_sys::{CudaResult, Transfer};

use crate::batch;
use crate::call::{Call, Engine};
use crate::driver::Gpu;
use crate::error::{BatchError, InitError};
use crate::kernel::Kernels;
use crate::options::Options;
use crate::route::{Reason, Route};
use crate::staging::Staging;

/// Runs copies in one CUDA context, each by the fastest route that is sure to be right.
///
/// Make one and keep it: threads can share it. It owns none of the caller's buffers, streams or
/// contexts. Dropping it waits for its staged copies, and leaves its kernels loaded for any graph
/// that captured them.
pub struct Copier(Engine);

impl Copier {
    /// A copier for the context that is current on this thread, with the default [`Options`].
    ///
    /// This compiles the kernels, and may wait for the GPU's pending work. If compiling fails the
    /// copier does without them, and [`route`](Self::route) says why.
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
        let gpu = Gpu::current(driver)?;
        let kernels = if options.kernels {
            Kernels::load(&gpu).map_err(Reason::JitFailed)
        } else {
            Err(Reason::KernelsOff)
        };
        Ok(Self(Engine { gpu, kernels, staging: Staging::new(&options) }))
    }

    /// Enqueues a copy on `stream`, in place of `cuMemcpy3DAsync_v2`.
    ///
    /// Unless the stream is being captured, a pageable source has been read when this returns, and
    /// a pageable destination is complete. Where the two regions share bytes, the result there is
    /// unspecified; regions that only interleave are fine.
    ///
    /// # Errors
    /// The driver's own status, such as 1 for a region that leaves its allocation.
    ///
    /// # Safety
    /// The stream must be live or a default one, and so must any array. Pageable memory must be
    /// readable, or as the destination writable, over the whole region. Until the copy ends, which
    /// for a captured one is after every replay, both sides must stay allocated, nothing else may
    /// write the source's rows or use the destination's, and the transfer's borrows do not see to
    /// that. The bytes written must be valid for the destination's type.
    pub unsafe fn copy(&self, transfer: &Transfer<'_>, stream: CUstream) -> CudaResult<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { Call::new(&self.0, stream, 1).copy(transfer) }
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
        unsafe { batch::copy(&self.0, transfers, stream) }
    }

    /// The way that [`copy`](Self::copy) would go now, and why. It copies nothing.
    ///
    /// # Safety
    /// The stream must be live or a default one.
    pub unsafe fn route(&self, transfer: &Transfer<'_>, stream: CUstream) -> Route {
        // SAFETY: the caller's promise is the same.
        unsafe { Call::new(&self.0, stream, 1) }.route(transfer)
    }
}

impl Drop for Copier {
    fn drop(&mut self) {
        if let Some(staging) = &mut self.0.staging {
            staging.free(&self.0.gpu);
        }
    }
}

impl fmt::Debug for Copier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Copier")
            .field("context", &self.0.gpu.context)
            .field("kernels", &self.0.kernels.as_ref().map(drop))
            .field("staging", &self.0.staging.is_some())
            .finish()
    }
}
