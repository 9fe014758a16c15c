//! The driver functions that `gpu-memcpy-sys` does not bind. `tests.rs` holds them against `cuda.h`.

#![allow(non_camel_case_types, non_snake_case, reason = "C names")]

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::ptr;

use gpu_memcpy_sys::cuda::{CUcontext, CUdevice, CUdeviceptr, CUresult, CUstream, Driver};

use crate::error::InitError;

pub type CUevent = *mut c_void;
pub type CUfunction = *mut c_void;
pub type CUmodule = *mut c_void;
pub type CUpointer_attribute = u32;
pub type CUstreamCaptureMode = u32;
pub type CUstreamCaptureStatus = u32;

macro_rules! declare {
    ($(const $constant:ident = $value:literal;)* $(fn $name:ident($($parameter:ty),*);)*) => {
        $(pub const $constant: u32 = $value;)*

        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> CUresult,)*
        }

        impl Functions {
            fn resolve(driver: &Driver) -> Result<Self, InitError> {
                Ok(Self {$(
                    $name: {
                        type Function = unsafe extern "C" fn($($parameter),*) -> CUresult;
                        let address = symbol(driver, stringify!($name))?;
                        // SAFETY: the driver is NVIDIA's, and this is its signature for that name.
                        unsafe { std::mem::transmute::<*mut c_void, Function>(address) }
                    },
                )*})
            }
        }

        #[cfg(test)]
        const CONSTANTS: &[(&str, u32)] = &[$((stringify!($constant), $value)),*];

        /// Each function's name, and the type and size of its parameters.
        #[cfg(test)]
        const SIGNATURES: &[(&str, &[(&str, usize)])] =
            &[$((stringify!($name), &[$((stringify!($parameter), size_of::<$parameter>())),*])),*];
    };
}

declare! {
    const CU_EVENT_DISABLE_TIMING = 2;
    const CU_POINTER_ATTRIBUTE_CONTEXT = 1;
    const CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2;
    const CU_POINTER_ATTRIBUTE_DEVICE_POINTER = 3;
    const CU_POINTER_ATTRIBUTE_IS_MANAGED = 8;
    const CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9;
    const CU_POINTER_ATTRIBUTE_ACCESS_FLAGS = 16;
    const CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ = 1;
    const CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE = 3;
    const CU_STREAM_CAPTURE_MODE_RELAXED = 2;
    const CU_STREAM_CAPTURE_STATUS_NONE = 0;

    fn cuCtxGetDevice(*mut CUdevice);
    fn cuCtxPushCurrent_v2(CUcontext);
    fn cuCtxPopCurrent_v2(*mut CUcontext);
    fn cuStreamGetCtx(CUstream, *mut CUcontext);
    fn cuStreamIsCapturing(CUstream, *mut CUstreamCaptureStatus);
    fn cuThreadExchangeStreamCaptureMode(*mut CUstreamCaptureMode);
    fn cuPointerGetAttributes(c_uint, *mut CUpointer_attribute, *mut *mut c_void, CUdeviceptr);
    fn cuMemGetAddressRange_v2(*mut CUdeviceptr, *mut usize, CUdeviceptr);
    fn cuMemHostGetDevicePointer_v2(*mut CUdeviceptr, *mut c_void, c_uint);
    fn cuModuleLoadData(*mut CUmodule, *const c_void);
    fn cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    fn cuLaunchKernel(CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream, *mut *mut c_void, *mut *mut c_void);
    fn cuEventCreate(*mut CUevent, c_uint);
    fn cuEventRecord(CUevent, CUstream);
    fn cuEventQuery(CUevent);
    fn cuEventSynchronize(CUevent);
    fn cuEventDestroy_v2(CUevent);
}

fn symbol(driver: &Driver, name: &'static str) -> Result<*mut c_void, InitError> {
    let address = CString::new(name).ok().and_then(|name| driver.symbol(&name));
    address.map(ptr::NonNull::as_ptr).ok_or(InitError::MissingFunction(name))
}

/// The driver, and the context that a copier serves.
pub struct Gpu {
    pub driver: Driver,
    pub functions: Functions,
    pub context: CUcontext,
    /// A `CUdevice` is its ordinal.
    pub device: c_int,
}

// SAFETY: the driver is thread-safe, and a context may be current on many threads.
unsafe impl Send for Gpu {}
// SAFETY: as for `Send`.
unsafe impl Sync for Gpu {}

impl Gpu {
    pub fn current(driver: &Driver) -> Result<Self, InitError> {
        let functions = Functions::resolve(driver)?;
        let (mut context, mut device) = (ptr::null_mut(), 0);
        // SAFETY: each output has a place to go.
        let statuses = unsafe {
            [driver.cuCtxGetCurrent(&mut context), (functions.cuCtxGetDevice)(&mut device)]
        };
        statuses.into_iter().try_for_each(CUresult::result).map_err(InitError::NoContext)?;
        Ok(Self { driver: driver.clone(), functions, context, device })
    }

    /// Until the guard drops, this thread may wait and allocate without breaking anyone's capture.
    pub fn relax_capture(&self) -> RelaxedCapture<'_> {
        let mut guard = RelaxedCapture { gpu: self, mode: CU_STREAM_CAPTURE_MODE_RELAXED };
        guard.exchange();
        guard
    }
}

pub struct RelaxedCapture<'a> {
    gpu: &'a Gpu,
    mode: CUstreamCaptureMode,
}

impl RelaxedCapture<'_> {
    fn exchange(&mut self) {
        // SAFETY: the mode is valid. It fails only if the driver is gone, and then so does all else.
        let _ = unsafe { (self.gpu.functions.cuThreadExchangeStreamCaptureMode)(&mut self.mode) };
    }
}

impl Drop for RelaxedCapture<'_> {
    fn drop(&mut self) {
        self.exchange();
    }
}

#[cfg(test)]
mod tests;
