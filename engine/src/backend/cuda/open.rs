//! Finds out what the driver and the current context can do.

use std::sync::Arc;

use gpu_memcpy_sys::cuda::{CUdevice_attribute as Property, CUresult, CUstream, Driver};

use super::Cuda;
use crate::backend::{Api, Backend, Handle, Open, PCIE_BYTES_PER_NS, Status, answer};
use crate::error::{Code, InitError};
use crate::machine::Machine;

/// What a copier cannot do without. All of these are in CUDA 11.8.
const REQUIRED: [&str; 23] = [
    "cuCtxGetDevice",
    "cuCtxPushCurrent_v2",
    "cuCtxPopCurrent_v2",
    "cuStreamGetCtx",
    "cuStreamIsCapturing",
    "cuStreamGetFlags",
    "cuStreamWriteValue32_v2",
    "cuMemHostAlloc",
    "cuThreadExchangeStreamCaptureMode",
    "cuPointerGetAttributes",
    "cuMemGetAddressRange_v2",
    "cuMemHostGetDevicePointer_v2",
    "cuModuleLoadData",
    "cuModuleGetFunction",
    "cuFuncSetAttribute",
    "cuStreamWaitEvent",
    "cuLaunchKernelEx",
    "cuLaunchHostFunc",
    "cuEventCreate",
    "cuEventRecord",
    "cuEventQuery",
    "cuEventSynchronize",
    "cuEventDestroy_v2",
];

/// What NVLink moves between a Grace CPU and its GPU, which is the connection that has the host's atomics.
const NVLINK_BYTES_PER_NS: f64 = 400.0;

/// NVIDIA does not promise to be done with pageable memory when an asynchronous copy returns. But if no
/// GPU can reach such memory, the CPU must move it, and a test on the GPU confirms that it does so at
/// once. The engine relies on that below this size, where making sure would cost a tenth of the time.
const IMMEDIATE_PAGEABLE_BYTES: usize = 512 << 10;

impl Api for Driver {
    type Stream = CUstream;
    type Status = CUresult;
}

impl Open for Driver {
    fn open(&self) -> Result<Arc<dyn Backend>, InitError<Code>> {
        if let Some(name) = REQUIRED.into_iter().find(|name| !self.has(name)) {
            return Err(InitError::MissingFunction(name));
        }
        Ok(Arc::new(Cuda::current(self).map_err(InitError::NoContext)?))
    }

    fn handle(stream: CUstream) -> Handle {
        Handle::of(stream)
    }
}

impl Cuda {
    fn current(driver: &Driver) -> Status<Self> {
        // Only a stream tells a green context's primary one. A question about the null stream would spoil any
        // capture on a blocking stream, so a new stream is asked.
        let mut cuda = Self::of_context(driver, Handle(0))?;
        let stream = cuda.create_stream()?;
        let context = unsafe { cuda.context_of(stream.pointer()) };
        unsafe { cuda.destroy_stream(stream) };
        cuda.context = context?;
        Ok(cuda)
    }

    /// The context must be current.
    pub(super) fn of_context(driver: &Driver, context: Handle) -> Status<Self> {
        let device = answer(0, |device| unsafe { driver.cuCtxGetDevice(device) })?;
        let property = |property, device| {
            answer(0, |value| unsafe { driver.cuDeviceGetAttribute(value, property, device) })
        };
        let has = |wanted| property(wanted, device).is_ok_and(|value| value != 0);
        let amount = |wanted| property(wanted, device).unwrap_or(1).max(1) as usize;
        // A stream may be another GPU's, so all of them are asked.
        let reaches_pageable = |device| {
            property(Property::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device) != Ok(0)
        };
        let count = answer(0, |count| unsafe { driver.cuDeviceGetCount(count) });
        let is_immediate = count.is_ok_and(|count| !(0..count).any(reaches_pageable));
        let machine = Machine {
            multiprocessors: amount(Property::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            max_block_threads: 1024,
            shared_bytes: amount(
                Property::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            ),
            bus_bytes_per_ns: if has(Property::CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) {
                NVLINK_BYTES_PER_NS
            } else {
                PCIE_BYTES_PER_NS
            },
            immediate_pageable_bytes: if is_immediate { IMMEDIATE_PAGEABLE_BYTES } else { 0 },
            inline_pageable_bytes: 64 << 10,
            splits_odd_pitches: false,
            has_weak_graph_copies: false,
        };
        Ok(Self {
            driver: driver.clone(),
            library_address: driver
                .symbol(c"cuCtxGetDevice")
                .map_or(0, |address| address.as_ptr().addr()),
            context,
            device,
            machine,
            knows_green_contexts: driver.has("cuStreamGetCtx_v2"),
            shares_managed_memory: has(Property::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS),
            has_batch_call: ["cuMemcpyBatchAsync_v2", "cuMemcpyBatchAsync"]
                .map(|name| driver.has(name)),
        })
    }
}
