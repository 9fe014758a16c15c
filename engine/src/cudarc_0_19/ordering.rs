//! Keeps everyone else away from a copy's memory until the copy ends.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use cudarc::driver::sys::CUstreamCaptureStatus;
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, SyncOnDrop};
use gpu_memcpy_sys::CudaResult;
use gpu_memcpy_sys::cuda::{CUresult, CUstream};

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
///
/// cudarc's guards cannot do that. They record even if the stream never waited for the event, they
/// do nothing while an error is noted, and with one stream they skip a pinned buffer's event.
pub struct Access<'a> {
    event: Option<&'a CudaEvent>,
    /// The side's name, if it is host memory. With no event, the call itself must wait for that.
    host_side: Option<&'static str>,
}

impl<'a> Access<'a> {
    pub fn device(guard: SyncOnDrop<'a>, context: &CudaContext) -> Self {
        let event = take_event(guard).filter(|_| context.is_managing_stream_synchronization());
        Self { event, host_side: None }
    }

    pub fn host(side: &'static str, guard: Option<SyncOnDrop<'a>>) -> Self {
        Self { event: guard.and_then(take_event), host_side: Some(side) }
    }
}

fn take_event(mut guard: SyncOnDrop<'_>) -> Option<&CudaEvent> {
    match &mut guard {
        SyncOnDrop::Record(target) => Some(target.take()?.0),
        SyncOnDrop::Sync(_) => None,
    }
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
        refuse_capture(stream, owners.iter().find(|owner| owner.is_host).map(|owner| owner.side))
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
        // Waiting for a captured event has made the stream join that capture.
        let host_side = accesses.iter().find_map(|access| access.host_side);
        refuse_capture(stream, host_side)?;

        let (gpu, stream) = (self.copier.gpu(), stream.cu_stream().cast());
        let work = Work { gpu, stream, uses_host: host_side.is_some() };
        let enqueued = enqueue(stream);
        let mut must_wait = false;
        for Access { event, host_side } in accesses {
            must_wait |= event.map_or(host_side.is_some(), |event| {
                // SAFETY: the event and the stream are live, and of one context.
                unsafe { gpu.driver.cuEventRecord(event.cu_event().cast(), stream) }
                    .result()
                    .is_err()
            });
        }
        let waited = if must_wait { work.wait() } else { Ok(()) };
        std::mem::forget(work);
        enqueued?;
        waited.map_err(Error::Wait)
    }
}

fn refuse_capture(stream: &CudaStream, host_side: Option<&'static str>) -> Result<(), Error> {
    let Some(side) = host_side else { return Ok(()) };
    match stream.capture_status()? {
        CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE => Ok(()),
        _ => Err(Error::HostUnderCapture(side)),
    }
}

/// The work of one call. It is dropped only by a panic, which so cannot end a borrow too early.
struct Work<'a> {
    gpu: &'a Gpu,
    stream: CUstream,
    uses_host: bool,
}

impl Work<'_> {
    /// A capture that another thread has begun meanwhile makes a wait fail while the copy runs on,
    /// so this tries again until that capture ends. After any other failure no more work runs.
    fn wait(&self) -> CudaResult<()> {
        let capture_errors = CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED.0
            ..=CUresult::CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD.0;
        loop {
            // SAFETY: the stream is borrowed for the whole call.
            match unsafe { self.gpu.wait_for(self.stream) } {
                Err(status) if self.uses_host && capture_errors.contains(&status.0) => {
                    thread::sleep(Duration::from_millis(1));
                }
                result => return result,
            }
        }
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}
