//! Asks about a stream's capture, and waits in ways that respect the captures of other threads.

use std::thread;
use std::time::Duration;

use cudarc::driver::sys::{self, CUstreamCaptureStatus};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use crate::cuda::CUresult;

/// The stream's context must be current.
pub fn is_capturing(stream: &CudaStream) -> Result<bool, DriverError> {
    // SAFETY: the stream is live.
    let status = unsafe { result::stream::is_capturing(stream.cu_stream()) }?;
    Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Does work that waits for the GPU or asks about it, without spoiling a capture on another stream.
pub fn relaxed<T>(work: impl FnOnce() -> T) -> T {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the mode is valid, and belongs to this thread alone.
    let mut exchange = || _ = unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) };
    exchange();
    let result = work();
    exchange();
    result
}

/// While a capture is under way, a wait can fail although the copy is still running, so it is tried again
/// until that capture ends. Any other failure means that the GPU runs no more work.
///
/// # Safety
/// The stream must be live, and of this context.
pub unsafe fn wait_for(context: &CudaContext, stream: sys::CUstream) -> Result<(), CUresult> {
    let capture_errors = CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED.0
        ..=CUresult::CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD.0;
    loop {
        // SAFETY: the context and the stream are live. cudarc's own calls would give up at a stored error.
        let status = unsafe {
            let _ = result::ctx::set_current(context.cu_ctx());
            CUresult(relaxed(|| sys::cuStreamSynchronize(stream)) as u32)
        };
        if !capture_errors.contains(&status.0) {
            return status.result();
        }
        thread::sleep(Duration::from_millis(1));
    }
}
