//! Makes sure that nothing else uses a copy's memory until the copy ends.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use cudarc::driver::sys::CUstreamCaptureStatus;
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, SyncOnDrop};
use gpu_memcpy_sys::cuda::{CUresult, CUstream};
use gpu_memcpy_sys::{CudaResult, Side};

use super::{Copier, Error};
use crate::CopyError;
use crate::gpu::Gpu;

/// Where one side's memory comes from. Borrowed host memory has no context.
pub struct Owner<'a> {
    side: Side,
    context: Option<&'a Arc<CudaContext>>,
    is_host: bool,
}

impl<'a> Owner<'a> {
    pub fn device(side: Side, stream: &'a CudaStream) -> Self {
        Self { side, context: Some(stream.context()), is_host: false }
    }

    pub fn host(side: Side, context: Option<&'a Arc<CudaContext>>) -> Self {
        Self { side, context, is_host: true }
    }
}

/// How later users of one side's memory are made to wait for the copy.
///
/// cudarc's guards record an event when they drop, but they have three faults, so their events are
/// taken out and recorded here instead:
///
/// - They record the event even if the stream never waited for it, which loses the earlier work.
/// - They record nothing while the context holds an unreported error.
/// - They skip a pinned buffer's event if the context has only one stream.
pub struct Access<'a> {
    event: Option<&'a CudaEvent>,
    /// This is set for host memory. If that has no event, the call itself must wait for the copy.
    host_side: Option<Side>,
}

impl<'a> Access<'a> {
    pub fn device(guard: SyncOnDrop<'a>, context: &CudaContext) -> Self {
        let event = take_event(guard).filter(|_| context.is_managing_stream_synchronization());
        Self { event, host_side: None }
    }

    pub fn host(side: Side, guard: Option<SyncOnDrop<'a>>) -> Self {
        Self { event: guard.and_then(take_event), host_side: Some(side) }
    }
}

/// Takes the event out of a guard, so that dropping the guard does not record it.
fn take_event(mut guard: SyncOnDrop<'_>) -> Option<&CudaEvent> {
    match &mut guard {
        SyncOnDrop::Record(target) => Some(target.take()?.0),
        SyncOnDrop::Sync(_) => None,
    }
}

impl Copier {
    /// Makes the context current, and fails unless `stream` may use this memory.
    pub(super) fn check(&self, stream: &CudaStream, owners: &[Owner<'_>]) -> Result<(), Error> {
        // Two `CudaContext`s for one GPU compare as equal, but each tracks only its own streams. So
        // this compares their addresses.
        let is_foreign = |context| !Arc::ptr_eq(context, &self.context);
        if is_foreign(stream.context()) {
            return Err(Error::StreamOfOtherContext);
        }
        if let Some(owner) = owners.iter().find(|owner| owner.context.is_some_and(is_foreign)) {
            return Err(Error::BufferOfOtherContext(owner.side));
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
        // If making the stream wait for a buffer failed, cudarc has only stored the error in the context.
        self.context.check_err()?;
        // If a buffer's event was part of a capture, waiting for it has made this stream join that
        // capture. So the stream may be capturing now, though it was not in `check`.
        let host_side = accesses.iter().find_map(|access| access.host_side);
        refuse_capture(stream, host_side)?;

        let (gpu, stream) = (self.copier.gpu(), stream.cu_stream().cast());
        let pending = PendingCopy { gpu, stream, uses_host: host_side.is_some() };
        let enqueued = enqueue(stream);
        // Where no event can be recorded, waiting for the copy is the only way to protect the memory.
        let mut must_wait = false;
        for Access { event, host_side } in accesses {
            must_wait |= event.map_or(host_side.is_some(), |event| {
                // SAFETY: the event and the stream are live, and of one context.
                unsafe { gpu.driver.cuEventRecord(event.cu_event().cast(), stream) }
                    .result()
                    .is_err()
            });
        }
        let waited = if must_wait { pending.wait() } else { Ok(()) };
        std::mem::forget(pending);
        enqueued?;
        waited.map_err(Error::Wait)
    }
}

fn refuse_capture(stream: &CudaStream, host_side: Option<Side>) -> Result<(), Error> {
    let Some(side) = host_side else { return Ok(()) };
    match stream.capture_status()? {
        CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE => Ok(()),
        _ => Err(Error::HostUnderCapture(side)),
    }
}

/// A copy that may still be running. Only a panic drops this, and the drop waits for the stream, so
/// that unwinding cannot end a borrow while the copy uses the memory.
struct PendingCopy<'a> {
    gpu: &'a Gpu,
    stream: CUstream,
    uses_host: bool,
}

impl PendingCopy<'_> {
    /// Waits for the stream.
    ///
    /// If another thread has begun a capture meanwhile, the wait fails although the copy is still
    /// running. A copy that uses host memory therefore tries again until that capture ends. Any other
    /// failure means that the GPU runs no more work, so it is safe to return.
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

impl Drop for PendingCopy<'_> {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}
