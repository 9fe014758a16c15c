//! The back end for AMD's HIP.
//!
//! The trait's callers vouch for handles and memory. All else that these calls need is a place for each answer.
#![expect(clippy::undocumented_unsafe_blocks, reason = "the comment above holds for every call")]

mod addresses;

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr::{null_mut, with_exposed_provenance_mut as pointer};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use gpu_memcpy_sys::hip::{hipDeviceAttribute_t as Property, *};
use gpu_memcpy_sys::{MemoryKind, Transfer};

use super::Aligned;
use super::{
    Address, Api, Backend, Handle, HostFunction, LoadedKernels, Open, Owner, PCIE_BYTES_PER_NS,
    RELAXED_CAPTURE, Status, answer, check, is_ready,
};
use crate::error::{Code, InitError};
use crate::kernels::Launch;
use crate::machine::Machine;

/// The kernels for each of AMD's targets. HIP picks the GPU's own.
static BUNDLE: &Aligned<[u8]> = &Aligned(*include_bytes!("../../kernels/generated/amd.bundle"));

/// HIP 6.0 crashes when it is asked about pageable memory, and 6.1 cannot capture all copies.
const MIN_VERSION: i32 = 60_300_000;

impl Api for Runtime {
    type Stream = hipStream_t;
    type Status = hipError_t;
}

impl Open for Runtime {
    fn open(&self) -> Result<Arc<dyn Backend>, InitError<Code>> {
        let version = answer(0, |version| unsafe { self.hipRuntimeGetVersion(version) })
            .map_err(InitError::NoContext)?;
        if version < MIN_VERSION {
            return Err(InitError::OldHip {
                major: version / 10_000_000,
                minor: version / 100_000 % 100,
            });
        }
        let device = answer(0, |device| unsafe { self.hipGetDevice(device) });
        Ok(Arc::new(
            device.and_then(|device| Hip::new(self, device)).map_err(InitError::NoContext)?,
        ))
    }

    fn handle(stream: hipStream_t) -> Handle {
        // Both handles mean the same stream, but some of HIP's functions take the legacy one for an address.
        Handle::of(if stream == hipStreamLegacy { null_mut() } else { stream })
    }
}

struct Hip {
    hip: Runtime,
    device: i32,
    machine: Machine,
    /// Whether `hipMemGetAccess` tells virtual memory from other memory. On Windows it answers "no access" for both.
    tells_access: bool,
}

impl Hip {
    fn new(hip: &Runtime, device: i32) -> Status<Self> {
        let count = Property::hipDeviceAttributeMultiprocessorCount;
        let machine = Machine {
            multiprocessors: answer(0, |value| unsafe {
                hip.hipDeviceGetAttribute(value, count, device)
            })?
            .max(1) as usize,
            max_block_threads: 512,
            // Every target has at least this much.
            shared_bytes: 64 << 10,
            bus_bytes_per_ns: PCIE_BYTES_PER_NS,
            // HIP 7.2 reads the source of a pitched upload after its call has returned.
            immediate_pageable_bytes: 0,
            inline_pageable_bytes: 0,
            splits_odd_pitches: true,
            has_weak_graph_copies: true,
        };
        let mut new = Self { hip: hip.clone(), device, machine, tells_access: true };
        new.tells_access = !new.denies_access_to_ordinary_memory();
        Ok(new)
    }

    /// The answer is found only once, since freeing the memory waits for every stream.
    fn denies_access_to_ordinary_memory(&self) -> bool {
        static ANSWER: OnceLock<bool> = OnceLock::new();
        if let Some(answer) = ANSWER.get() {
            return *answer;
        }
        let mode = self.exchange_capture_mode(RELAXED_CAPTURE);
        let found = unsafe { self.allocate(1, None) }.map(|address| {
            let access = self.access_to(address);
            let _ = unsafe { self.free(address, None) };
            *ANSWER.get_or_init(|| access == Some(0))
        });
        let _ = mode.and_then(|mode| self.exchange_capture_mode(mode));
        found.unwrap_or(cfg!(windows))
    }

    /// Makes calls whose failure the engine expects and handles.
    ///
    /// HIP keeps each thread's last failure for `hipGetLastError`, and only the user's own failure may show there. No call
    /// can put a failure back, so while the thread has one, another thread makes the calls.
    fn quietly<T: Send>(&self, calls: impl FnOnce() -> Status<T> + Send) -> Status<T> {
        if unsafe { self.hip.hipPeekAtLastError() } == hipError_t::hipSuccess {
            return calls().inspect_err(|_| _ = unsafe { self.hip.hipGetLastError() });
        }
        let on_this_gpu =
            || self.enter().and(self.exchange_capture_mode(RELAXED_CAPTURE)).and_then(|_| calls());
        thread::scope(|scope| {
            let helper = thread::Builder::new().spawn_scoped(scope, on_this_gpu);
            helper.ok().and_then(|helper| helper.join().ok()).unwrap_or(Err(Code::OUT_OF_MEMORY))
        })
    }
}

impl Backend for Hip {
    fn machine(&self) -> &Machine {
        &self.machine
    }

    fn identity(&self) -> (usize, Handle) {
        let library_address =
            self.hip.symbol(c"hipGetDevice").map_or(0, |address| address.as_ptr().addr());
        (library_address, Handle(self.device as usize))
    }

    unsafe fn owner_of(&self, stream: Handle) -> Status<Owner> {
        let current = answer(0, |device| unsafe { self.hip.hipGetDevice(device) })?;
        let device = match stream.0 <= hipStreamPerThread.addr() {
            true => current,
            false => answer(0, |device| unsafe {
                self.hip.hipStreamGetDevice(stream.pointer(), device)
            })?,
        };
        if device == self.device {
            return Ok(Owner::Own { is_current: current == device });
        }
        Ok(Owner::Other(Arc::new(Self::new(&self.hip, device)?)))
    }

    fn enter(&self) -> Status<Handle> {
        let before = answer(0, |device| unsafe { self.hip.hipGetDevice(device) })?;
        check(unsafe { self.hip.hipSetDevice(self.device) }).map(|()| Handle(before as usize))
    }

    fn leave(&self, entered: Handle) {
        let _ = unsafe { self.hip.hipSetDevice(entered.0 as i32) };
    }

    fn exchange_capture_mode(&self, mode: u32) -> Status<u32> {
        answer(mode.into(), |mode| unsafe { self.hip.hipThreadExchangeStreamCaptureMode(mode) })
            .map(u32::from)
    }

    unsafe fn is_capturing(&self, stream: Handle) -> Status<bool> {
        let none = hipStreamCaptureStatus::hipStreamCaptureStatusNone;
        answer(none, |status| unsafe { self.hip.hipStreamIsCapturing(stream.pointer(), status) })
            .map(|status| status != none)
    }

    unsafe fn is_non_blocking(&self, stream: Handle) -> bool {
        stream.0 > hipStreamPerThread.addr()
            && answer(0, |flags| unsafe { self.hip.hipStreamGetFlags(stream.pointer(), flags) })
                .is_ok_and(|flags| flags & hipStreamNonBlocking != 0)
    }

    unsafe fn is_idle(&self, stream: Handle) -> Status<bool> {
        is_ready(unsafe { self.hip.hipStreamQuery(stream.pointer()) })
    }

    unsafe fn stream_id(&self, stream: Handle) -> Option<u64> {
        // A stream keeps its address until its work has ended, and no address is odd.
        static NEXT_THREAD: AtomicU64 = AtomicU64::new(1);
        thread_local!(static THREAD: u64 = NEXT_THREAD.fetch_add(2, Ordering::Relaxed));
        if stream == Handle::of(hipStreamPerThread) {
            THREAD.try_with(|id| *id).ok()
        } else {
            Some(stream.0 as u64)
        }
    }

    fn create_stream(&self) -> Status<Handle> {
        answer(null_mut(), |stream| unsafe {
            self.hip.hipStreamCreateWithFlags(stream, hipStreamNonBlocking)
        })
        .map(Handle::of)
    }

    unsafe fn destroy_stream(&self, stream: Handle) {
        let _ = unsafe { self.hip.hipStreamDestroy(stream.pointer()) };
    }

    unsafe fn write_word(&self, device_address: usize, value: u32, stream: Handle) -> Status {
        check(unsafe {
            self.hip.hipStreamWriteValue32(stream.pointer(), pointer(device_address), value, 0)
        })
    }

    unsafe fn wait_for_stream(&self, stream: Handle) -> Status {
        check(unsafe { self.hip.hipStreamSynchronize(stream.pointer()) })
    }

    fn describe(&self, address: usize) -> Status<Address> {
        self.describe_address(address)
    }

    fn is_unknown(&self, address: usize) -> Status<bool> {
        self.attributes(address).map(|known| known.is_none())
    }

    fn is_graph_memory(&self, _: Range<usize>) -> bool {
        false
    }

    unsafe fn copy(&self, transfer: &Transfer<'_>, stream: Handle) -> Status {
        let (src, dst, stream) = (transfer.src(), transfer.dst(), stream.pointer());
        let is_linear = src.kind() != MemoryKind::Array && dst.kind() != MemoryKind::Array;
        // A graph would replay without `hipDrvMemcpy3DAsync`, so only the runtime's style of call will do.
        check(match (transfer.extent_in_bytes(), hipMemcpy3DParms::try_from(*transfer)) {
            ([bytes, 1, 1], _) if is_linear => unsafe {
                self.hip.hipMemcpyAsync(
                    dst.address(),
                    src.address(),
                    bytes,
                    hipMemcpyKind::hipMemcpyDefault,
                    stream,
                )
            },
            (_, Ok(parameters)) => unsafe { self.hip.hipMemcpy3DAsync(&parameters, stream) },
            (_, Err(_)) => hipError_t::hipErrorInvalidValue,
        })
    }

    fn load_kernels(&self, names: &[&CStr]) -> Status<LoadedKernels> {
        self.quietly(|| {
            let module = answer(null_mut(), |module| unsafe {
                self.hip.hipModuleLoadData(module, BUNDLE.0.as_ptr().cast())
            })?;
            let find = |name: &&CStr| {
                answer(null_mut(), |kernel| unsafe {
                    self.hip.hipModuleGetFunction(kernel, module, name.as_ptr())
                })
            };
            let found = names.iter().map(|name| find(name).map(Handle::of)).collect::<Status<_>>();
            let handles = found.inspect_err(|_| _ = unsafe { self.hip.hipModuleUnload(module) })?;
            Ok(LoadedKernels { handles, can_start_early: false })
        })
    }

    unsafe fn launch(&self, kernel: Handle, launch: &Launch, _: bool, stream: Handle) -> Status {
        let Launch { blocks, block_threads, shared_bytes, ref parameter, .. } = *launch;
        let (kernel, stream, parameter) =
            (kernel.pointer(), stream.pointer(), &mut parameter.as_ptr().cast_mut().cast());
        check(unsafe {
            self.hip.hipModuleLaunchKernel(
                kernel,
                blocks,
                1,
                1,
                block_threads,
                1,
                1,
                shared_bytes,
                stream,
                parameter,
                null_mut(),
            )
        })
    }

    unsafe fn call_in_stream(
        &self,
        function: HostFunction,
        data: *mut c_void,
        stream: Handle,
    ) -> Status {
        check(unsafe { self.hip.hipLaunchHostFunc(stream.pointer(), Some(function), data) })
    }

    unsafe fn give_to_graph(
        &self,
        destroy: HostFunction,
        data: *mut c_void,
        stream: Handle,
    ) -> Status {
        let graph = answer(null_mut(), |graph| unsafe {
            self.hip.hipStreamGetCaptureInfo_v2(
                stream.pointer(),
                &mut 0.into(),
                &mut 0,
                graph,
                &mut std::ptr::null(),
                &mut 0,
            )
        })?;
        let object = answer(null_mut(), |object| unsafe {
            self.hip.hipUserObjectCreate(object, data, Some(destroy), 1, 1)
        })?;
        check(unsafe { self.hip.hipGraphRetainUserObject(graph, object, 1, 1) })
            .inspect_err(|_| _ = unsafe { self.hip.hipUserObjectRelease(object, 1) })
    }

    fn allocate_pinned(&self, bytes: usize) -> Status<[usize; 2]> {
        let host = answer(null_mut(), |host| unsafe {
            self.hip.hipHostMalloc(host, bytes, hipHostMallocDefault)
        })?;
        let device = answer(null_mut(), |device| unsafe {
            self.hip.hipHostGetDevicePointer(device, host, 0)
        })?;
        Ok([host, device].map(<*mut c_void>::expose_provenance))
    }

    fn allocation_id(&self, address: usize) -> Status<Option<u64>> {
        let question = hipPointer_attribute::HIP_POINTER_ATTRIBUTE_BUFFER_ID;
        let ask = |id: &mut u64| unsafe {
            self.hip.hipPointerGetAttribute((&raw mut *id).cast(), question, pointer(address))
        };
        self.attributes(address)?.map(|_| answer(0, ask)).transpose()
    }

    unsafe fn free_pinned(&self, address: usize) {
        let _ = unsafe { self.hip.hipHostFree(pointer(address)) };
    }

    unsafe fn allocate(&self, bytes: usize, stream: Option<Handle>) -> Status<usize> {
        let allocate = |address: &mut *mut c_void| match stream {
            Some(stream) => unsafe { self.hip.hipMallocAsync(address, bytes, stream.pointer()) },
            None => unsafe { self.hip.hipMalloc(address, bytes) },
        };
        answer(null_mut(), allocate).map(<*mut c_void>::expose_provenance)
    }

    unsafe fn free(&self, address: usize, stream: Option<Handle>) -> Status {
        check(match stream {
            Some(stream) => unsafe { self.hip.hipFreeAsync(pointer(address), stream.pointer()) },
            None => unsafe { self.hip.hipFree(pointer(address)) },
        })
    }

    fn create_event(&self) -> Status<Handle> {
        answer(null_mut(), |event| unsafe {
            self.hip.hipEventCreateWithFlags(event, hipEventDisableTiming)
        })
        .map(Handle::of)
    }

    unsafe fn destroy_event(&self, event: Handle) {
        let _ = unsafe { self.hip.hipEventDestroy(event.pointer()) };
    }

    unsafe fn record(&self, event: Handle, stream: Handle) -> Status {
        check(unsafe { self.hip.hipEventRecord(event.pointer(), stream.pointer()) })
    }

    unsafe fn has_passed(&self, event: Handle) -> bool {
        check(unsafe { self.hip.hipEventQuery(event.pointer()) }).is_ok()
    }

    unsafe fn wait_for_event(&self, event: Handle) -> Status {
        check(unsafe { self.hip.hipEventSynchronize(event.pointer()) })
    }
}
