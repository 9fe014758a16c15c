//! Keeps everyone else away from a copy's memory until the copy ends.

use std::sync::Arc;

use cudarc::driver::sys::CUstreamCaptureStatus;
use cudarc::driver::{CudaContext, CudaStream, SyncOnDrop};
use gpu_memcpy_sys::cuda::CUstream;

use super::{Copier, Error};
use crate::CopyError;
use crate::gpu::Gpu;

/// Whose memory a side is.
pub struct Owner<'a> {
    side: &'static str,
    context: Option<&'a Arc<CudaContext>>,
    is_host: bool,
}

impl<'a> Owner<'a> {
    pub fn device(side: &'static str, stream: &'a CudaStream) -> Self {
        Self { side, context: Some(stream.context()), is_host: false }
    }

    pub fn host(side: &'static str, context: Option<&'a Arc<CudaContext>>) -> Self {
        Self { side, context, is_host: true }
    }
}

/// What must follow a copy, so that later users of one side wait for it.
pub enum Access<'a> {
    /// The guard records the buffer's event, whenever cudarc's own calls would.
    Device(SyncOnDrop<'a>),
    /// The guard names the event that the CPU waits for before it uses the buffer.
    Pinned(SyncOnDrop<'a>),
    /// The borrow ends with the call, so the call waits.
    Borrowed,
}

impl Copier {
    /// Makes the context current, and fails unless `stream` may use this memory.
    pub(super) fn check(&self, stream: &CudaStream, owners: &[Owner<'_>]) -> Result<(), Error> {
        // Two values for one GPU compare as equal, but neither orders the other's streams.
        let is_foreign = |context| !Arc::ptr_eq(context, &self.context);
        if is_foreign(stream.context()) {
            return Err(Error::OtherContext("stream"));
        }
        if let Some(owner) = owners.iter().find(|owner| owner.context.is_some_and(is_foreign)) {
            return Err(Error::OtherContext(owner.side));
        }
        self.context.bind_to_thread()?;
        let Some(host) = owners.iter().find(|owner| owner.is_host) else { return Ok(()) };
        match stream.capture_status()? {
            CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE => Ok(()),
            _ => Err(Error::HostUnderCapture(host.side)),
        }
    }

    /// Calls `enqueue`, and makes later users of the memory wait for its work, even if it fails.
    pub(super) fn in_order<const N: usize>(
        &self,
        stream: &CudaStream,
        accesses: [Access<'_>; N],
        enqueue: impl FnOnce(CUstream) -> Result<(), CopyError>,
    ) -> Result<(), Error> {
        // If the stream could not be made to wait for a buffer, cudarc has only noted that.
        self.context.check_err()?;
        let (gpu, stream) = (self.copier.gpu(), stream.cu_stream().cast());
        let on_panic = WaitOnDrop { gpu, stream };
        let enqueued = enqueue(stream);
        std::mem::forget(on_panic);

        // cudarc's `record` and `synchronize` do nothing while an earlier error is noted, and its
        // guard skips a pinned buffer's event while there is one stream. So these calls are our own.
        let mut must_wait = false;
        for access in accesses {
            match access {
                Access::Device(guard) => drop(guard),
                Access::Pinned(mut guard) => {
                    let event = match &mut guard {
                        SyncOnDrop::Record(target) => target.take(),
                        SyncOnDrop::Sync(_) => None,
                    };
                    must_wait |= event.is_none_or(|(event, _)| {
                        // SAFETY: the event and the stream are live, and of one context.
                        unsafe { gpu.driver.cuEventRecord(event.cu_event().cast(), stream) }
                            .result()
                            .is_err()
                    });
                }
                Access::Borrowed => must_wait = true,
            }
        }
        let recorded = self.context.check_err();
        // SAFETY: the stream is live. If the wait fails, the context runs no more work.
        let waited = (must_wait || recorded.is_err()).then(|| unsafe { gpu.wait_for(stream) });
        enqueued?;
        recorded?;
        waited.unwrap_or(Ok(())).map_err(Error::Wait)
    }
}

struct WaitOnDrop<'a> {
    gpu: &'a Gpu,
    stream: CUstream,
}

impl Drop for WaitOnDrop<'_> {
    fn drop(&mut self) {
        // SAFETY: the stream is borrowed for the whole call.
        let _ = unsafe { self.gpu.wait_for(self.stream) };
    }
}
