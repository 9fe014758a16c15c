//! The driver, and the context that a copier serves.

use std::ptr;

use gpu_memcpy_sys::Transfer;
use gpu_memcpy_sys::cuda::*;

use crate::error::InitError;

/// What a copier cannot do without. All of these are in CUDA 11.8.
const REQUIRED: [&str; 17] = [
    "cuCtxGetDevice",
    "cuCtxPushCurrent_v2",
    "cuCtxPopCurrent_v2",
    "cuStreamGetCtx",
    "cuStreamIsCapturing",
    "cuThreadExchangeStreamCaptureMode",
    "cuPointerGetAttributes",
    "cuMemGetAddressRange_v2",
    "cuMemHostGetDevicePointer_v2",
    "cuModuleLoadData",
    "cuModuleGetFunction",
    "cuLaunchKernel",
    "cuEventCreate",
    "cuEventRecord",
    "cuEventQuery",
    "cuEventSynchronize",
    "cuEventDestroy_v2",
];

pub struct Gpu {
    pub driver: Driver,
    pub context: CUcontext,
    /// A `CUdevice` is its ordinal.
    pub device: CUdevice,
}

// SAFETY: the driver is thread-safe, and a context may be current on many threads.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub fn current(driver: &Driver) -> Result<Self, InitError> {
        if let Some(name) = REQUIRED.into_iter().find(|name| !driver.has(name)) {
            return Err(InitError::MissingFunction(name));
        }
        let (mut context, mut device) = (ptr::null_mut(), 0);
        // SAFETY: each output has a place to go.
        let statuses =
            unsafe { [driver.cuCtxGetCurrent(&mut context), driver.cuCtxGetDevice(&mut device)] };
        statuses.into_iter().try_for_each(CUresult::result).map_err(InitError::NoContext)?;
        Ok(Self { driver: driver.clone(), context, device })
    }

    /// # Safety
    /// The stream must be live or a default one.
    pub unsafe fn is_capturing(&self, stream: CUstream) -> CudaResult<bool> {
        const NONE: CUstreamCaptureStatus = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        let mut capture = NONE;
        // SAFETY: the caller vouches for the stream, and the answer has a place to go.
        unsafe { self.driver.cuStreamIsCapturing(stream, &mut capture) }
            .result()
            .map(|()| capture != NONE)
    }

    /// Gives the driver each of `transfers`.
    ///
    /// # Safety
    /// As for `Copier::copy`, for each of them.
    pub unsafe fn copy<'t>(
        &self,
        transfers: impl IntoIterator<Item = Transfer<'t>>,
        stream: CUstream,
    ) -> CudaResult<()> {
        transfers.into_iter().try_for_each(|transfer| {
            // SAFETY: the caller's promise is the same.
            unsafe { self.driver.cuMemcpy3DAsync_v2(&transfer.into(), stream) }.result()
        })
    }

    /// Until the guard drops, this thread may wait and allocate without breaking anyone's capture.
    pub fn relax_capture(&self) -> RelaxedCapture<'_> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the mode is valid.
        let status = unsafe { self.driver.cuThreadExchangeStreamCaptureMode(&mut mode) };
        RelaxedCapture { gpu: self, previous: status.result().ok().map(|()| mode) }
    }

    /// Waits for the stream, without breaking another thread's capture.
    ///
    /// # Safety
    /// The stream must be live or a default one.
    pub unsafe fn wait_for(&self, stream: CUstream) -> CudaResult<()> {
        let _relaxed = self.relax_capture();
        // SAFETY: the caller vouches for the stream.
        unsafe { self.driver.cuStreamSynchronize(stream) }.result()
    }
}

pub struct RelaxedCapture<'a> {
    gpu: &'a Gpu,
    previous: Option<CUstreamCaptureMode>,
}

impl Drop for RelaxedCapture<'_> {
    fn drop(&mut self) {
        if let Some(mode) = &mut self.previous {
            // SAFETY: the mode is valid. This fails only if the driver is gone, and then so does all else.
            let _ = unsafe { self.gpu.driver.cuThreadExchangeStreamCaptureMode(mode) };
        }
    }
}
