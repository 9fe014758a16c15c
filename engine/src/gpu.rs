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
    /// Whether any GPU can, since a stream may be another GPU's. It is set too if the driver does not say.
    pub may_reach_pageable_memory: bool,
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
        let (context, mut device) = (thread_context(driver).map_err(InitError::NoContext)?, 0);
        // SAFETY: the answer has a place to go.
        unsafe { driver.cuCtxGetDevice(&mut device) }.result().map_err(InitError::NoContext)?;
        let may_reach_pageable_memory = any_gpu_reaches_pageable_memory(driver) != Ok(false);
        Ok(Self { driver: driver.clone(), context, device, may_reach_pageable_memory })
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
    /// As for `cuMemcpy3DAsync_v2`, for each of them.
    pub unsafe fn copy<'t>(
        &self,
        transfers: impl IntoIterator<Item = Transfer<'t>>,
        stream: CUstream,
    ) -> CudaResult<()> {
        // SAFETY: the caller's promise is the same.
        transfers
            .into_iter()
            .try_for_each(|transfer| unsafe { self.enqueue(&transfer.into(), stream) })
    }

    /// # Safety
    /// As for `cuMemcpy3DAsync_v2`.
    pub unsafe fn enqueue(&self, descriptor: &CUDA_MEMCPY3D, stream: CUstream) -> CudaResult<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.driver.cuMemcpy3DAsync_v2(descriptor, stream) }.result()
    }

    /// A number that no other context of this driver ever has. Drivers before CUDA 12 have none.
    pub fn context_id(&self) -> Option<u64> {
        let mut id = 0;
        // SAFETY: the context outlives the copier, and the answer has a place to go.
        unsafe { self.driver.cuCtxGetId(self.context, &mut id) }.result().ok().map(|()| id)
    }

    /// Makes the context current on this thread until the guard drops.
    pub fn push_context(&self) -> CudaResult<PushedContext<'_>> {
        // SAFETY: the context outlives the copier.
        let status = unsafe { self.driver.cuCtxPushCurrent_v2(self.context) };
        status.result().map(|()| PushedContext(self))
    }

    /// Until the guard drops, this thread may wait and allocate without breaking anyone's capture.
    pub fn relax_capture(&self) -> RelaxedCapture<'_> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the mode is valid.
        let status = unsafe { self.driver.cuThreadExchangeStreamCaptureMode(&mut mode) };
        RelaxedCapture { gpu: self, previous: status.result().ok().map(|()| mode) }
    }

    /// # Safety
    /// The stream must be live or a default one.
    pub unsafe fn is_idle(&self, stream: CUstream) -> bool {
        let _relaxed = self.relax_capture();
        // SAFETY: the caller vouches for the stream.
        unsafe { self.driver.cuStreamQuery(stream) }.result().is_ok()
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

/// The context that is current on this thread, or null.
pub fn thread_context(driver: &Driver) -> CudaResult<CUcontext> {
    let mut context = ptr::null_mut();
    // SAFETY: the answer has a place to go.
    unsafe { driver.cuCtxGetCurrent(&mut context) }.result().map(|()| context)
}

fn any_gpu_reaches_pageable_memory(driver: &Driver) -> CudaResult<bool> {
    let (attribute, mut count) =
        (CUdevice_attribute::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0);
    // SAFETY: the answer has a place to go.
    unsafe { driver.cuDeviceGetCount(&mut count) }.result()?;
    (0..count).try_fold(false, |any, device| {
        let mut reaches = 0;
        // SAFETY: the answer has a place to go.
        unsafe { driver.cuDeviceGetAttribute(&mut reaches, attribute, device) }
            .result()
            .map(|()| any || reaches != 0)
    })
}

pub struct PushedContext<'a>(&'a Gpu);

impl Drop for PushedContext<'_> {
    fn drop(&mut self) {
        // SAFETY: this undoes the push.
        let _ = unsafe { self.0.driver.cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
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
