//! The back end for NVIDIA's driver.
//!
//! The trait's callers vouch for handles and memory. All else that these calls need is a place for each answer.
#![expect(clippy::undocumented_unsafe_blocks, reason = "the comment above holds for every call")]

mod addresses;
mod kernels;
mod open;

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr::{self, null_mut};
use std::sync::Arc;

use gpu_memcpy_sys::Transfer;
use gpu_memcpy_sys::cuda::*;

use super::{
    Address, Backend, Handle, HostFunction, LoadedKernels, Owner, Status, answer, check, is_ready,
};
use crate::kernels::Launch;
use crate::machine::Machine;

struct Cuda {
    driver: Driver,
    /// The address of one of the driver's functions, which tells two drivers of one process apart.
    library_address: usize,
    context: Handle,
    device: CUdevice,
    machine: Machine,
    knows_green_contexts: bool,
    /// Without this, a kernel may use managed memory only if that is attached to its stream, which no
    /// query tells.
    shares_managed_memory: bool,
    has_batch_call: [bool; 2],
}

impl Cuda {
    /// A green context shares everything with its primary context, and so counts as that one.
    unsafe fn context_of(&self, stream: CUstream) -> Status<Handle> {
        let ask = |context: &mut CUcontext| match self.knows_green_contexts {
            true => unsafe { self.driver.cuStreamGetCtx_v2(stream, context, &mut null_mut()) },
            false => unsafe { self.driver.cuStreamGetCtx(stream, context) },
        };
        answer(null_mut(), ask).map(Handle::of)
    }
}

impl Backend for Cuda {
    fn machine(&self) -> &Machine {
        &self.machine
    }

    fn identity(&self) -> (usize, Handle) {
        (self.library_address, self.context)
    }

    unsafe fn owner_of(&self, stream: Handle) -> Status<Owner> {
        let of_thread =
            answer(null_mut(), |context| unsafe { self.driver.cuCtxGetCurrent(context) })?;
        // A default stream is that of the thread's context, or else ours.
        let is_default = stream.0 <= CU_STREAM_PER_THREAD.addr();
        if is_default && (of_thread.is_null() || Handle::of(of_thread) == self.context) {
            return Ok(Owner::Own { is_current: !of_thread.is_null() });
        }
        let of_stream = unsafe { self.context_of(stream.pointer()) }?;
        if of_stream == self.context {
            return Ok(Owner::Own {
                is_current: is_default || Handle::of(of_thread) == self.context,
            });
        }
        check(unsafe { self.driver.cuCtxPushCurrent_v2(of_stream.pointer()) })?;
        let other = Self::of_context(&self.driver, of_stream);
        self.leave(of_stream);
        Ok(Owner::Other(Arc::new(other?)))
    }

    fn enter(&self) -> Status<Handle> {
        check(unsafe { self.driver.cuCtxPushCurrent_v2(self.context.pointer()) })
            .map(|()| self.context)
    }

    fn leave(&self, _: Handle) {
        let _ = unsafe { self.driver.cuCtxPopCurrent_v2(&mut null_mut()) };
    }

    fn exchange_capture_mode(&self, mode: u32) -> Status<u32> {
        answer(mode.into(), |mode| unsafe { self.driver.cuThreadExchangeStreamCaptureMode(mode) })
            .map(u32::from)
    }

    unsafe fn is_capturing(&self, stream: Handle) -> Status<bool> {
        let none = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        answer(none, |status| unsafe { self.driver.cuStreamIsCapturing(stream.pointer(), status) })
            .map(|status| status != none)
    }

    unsafe fn is_non_blocking(&self, stream: Handle) -> bool {
        answer(0, |flags| unsafe { self.driver.cuStreamGetFlags(stream.pointer(), flags) })
            .is_ok_and(|flags| flags & CUstream_flags::CU_STREAM_NON_BLOCKING.0 != 0)
    }

    unsafe fn is_idle(&self, stream: Handle) -> Status<bool> {
        is_ready(unsafe { self.driver.cuStreamQuery(stream.pointer()) })
    }

    unsafe fn stream_id(&self, stream: Handle) -> Option<u64> {
        // Drivers before CUDA 12 have no IDs, and a new stream may get the handle of a destroyed one that is still busy.
        answer(0, |id| unsafe { self.driver.cuStreamGetId(stream.pointer(), id) }).ok()
    }

    fn create_stream(&self) -> Status<Handle> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING.0;
        answer(null_mut(), |stream| unsafe { self.driver.cuStreamCreate(stream, flags) })
            .map(Handle::of)
    }

    unsafe fn destroy_stream(&self, stream: Handle) {
        let _ = unsafe { self.driver.cuStreamDestroy_v2(stream.pointer()) };
    }

    unsafe fn write_word(&self, device_address: usize, value: u32, stream: Handle) -> Status {
        check(unsafe {
            self.driver.cuStreamWriteValue32_v2(stream.pointer(), device_address as u64, value, 0)
        })
    }

    unsafe fn wait_for_stream(&self, stream: Handle) -> Status {
        check(unsafe { self.driver.cuStreamSynchronize(stream.pointer()) })
    }

    fn describe(&self, address: usize) -> Status<Address> {
        self.describe_address(address)
    }

    fn is_unknown(&self, address: usize) -> Status<bool> {
        self.has_no_memory_type(address)
    }

    fn is_graph_memory(&self, addresses: Range<usize>) -> bool {
        self.accepts_copy_node(addresses)
    }

    unsafe fn copy(&self, transfer: &Transfer<'_>, stream: Handle) -> Status {
        check(unsafe { self.driver.cuMemcpy3DAsync_v2(&(*transfer).into(), stream.pointer()) })
    }

    fn can_copy_pages(&self, stream: Handle) -> bool {
        self.has_batch_call.contains(&true) && stream.0 > CU_STREAM_LEGACY.addr()
    }

    unsafe fn copy_pages(
        &self,
        [src, dst]: [&mut [u64]; 2],
        bytes: usize,
        stream: Handle,
    ) -> Status {
        let mut attributes = CUmemcpyAttributes {
            srcAccessOrder: CUmemcpySrcAccessOrder::CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
            // From CUDA 13.1, this flag is reported to be what selects the copy engine.
            flags: CUmemcpyFlags::CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE.0,
            ..Default::default()
        };
        let (mut sizes, count, stream) = (vec![bytes; src.len()], src.len(), stream.pointer());
        let (dst, src, sizes) = (dst.as_mut_ptr(), src.as_mut_ptr(), sizes.as_mut_ptr());
        // One set of attributes holds from the first copy on.
        let (attributes, first) = (&mut attributes, &mut 0);
        check(match self.has_batch_call {
            [true, _] => unsafe {
                self.driver
                    .cuMemcpyBatchAsync_v2(dst, src, sizes, count, attributes, first, 1, stream)
            },
            _ => unsafe {
                self.driver.cuMemcpyBatchAsync(
                    dst, src, sizes, count, attributes, first, 1, &mut 0, stream,
                )
            },
        })
    }

    fn load_kernels(&self, names: &[&CStr]) -> Status<LoadedKernels> {
        self.load(names)
    }

    unsafe fn launch(
        &self,
        kernel: Handle,
        launch: &Launch,
        starts_early: bool,
        stream: Handle,
    ) -> Status {
        unsafe { self.launch_kernel(kernel, launch, starts_early, stream) }
    }

    unsafe fn call_in_stream(
        &self,
        function: HostFunction,
        data: *mut c_void,
        stream: Handle,
    ) -> Status {
        check(unsafe { self.driver.cuLaunchHostFunc(stream.pointer(), Some(function), data) })
    }

    unsafe fn give_to_graph(
        &self,
        destroy: HostFunction,
        data: *mut c_void,
        stream: Handle,
    ) -> Status {
        let graph = answer(null_mut(), |graph| unsafe {
            self.driver.cuStreamGetCaptureInfo_v2(
                stream.pointer(),
                &mut 0.into(),
                null_mut(),
                graph,
                null_mut(),
                null_mut(),
            )
        })?;
        let object = answer(null_mut(), |object| unsafe {
            self.driver.cuUserObjectCreate(object, data, Some(destroy), 1, 1)
        })?;
        check(unsafe { self.driver.cuGraphRetainUserObject(graph, object, 1, 1) })
            .inspect_err(|_| _ = unsafe { self.driver.cuUserObjectRelease(object, 1) })
    }

    fn allocate_pinned(&self, bytes: usize) -> Status<[usize; 2]> {
        let host = answer(null_mut(), |host| unsafe {
            self.driver.cuMemHostAlloc(host, bytes, CU_MEMHOSTALLOC_PORTABLE)
        })?;
        // Only a broken context fails here, and the end of that context frees the memory.
        let device = answer(0, |device| unsafe {
            self.driver.cuMemHostGetDevicePointer_v2(device, host, 0)
        })?;
        Ok([host.expose_provenance(), device as usize])
    }

    fn allocation_id(&self, address: usize) -> Status<Option<u64>> {
        self.buffer_id(address)
    }

    unsafe fn free_pinned(&self, address: usize) {
        let _ = unsafe { self.driver.cuMemFreeHost(ptr::with_exposed_provenance_mut(address)) };
    }

    unsafe fn allocate(&self, bytes: usize, stream: Option<Handle>) -> Status<usize> {
        let allocate = |address: &mut u64| match stream {
            Some(stream) => unsafe {
                self.driver.cuMemAllocAsync(address, bytes, stream.pointer())
            },
            None => unsafe { self.driver.cuMemAlloc_v2(address, bytes) },
        };
        answer(0, allocate).map(|address| address as usize)
    }

    unsafe fn free(&self, address: usize, stream: Option<Handle>) -> Status {
        check(match stream {
            Some(stream) => unsafe { self.driver.cuMemFreeAsync(address as u64, stream.pointer()) },
            None => unsafe { self.driver.cuMemFree_v2(address as u64) },
        })
    }

    fn create_event(&self) -> Status<Handle> {
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING.0;
        answer(null_mut(), |event| unsafe { self.driver.cuEventCreate(event, flags) })
            .map(Handle::of)
    }

    unsafe fn destroy_event(&self, event: Handle) {
        let _ = unsafe { self.driver.cuEventDestroy_v2(event.pointer()) };
    }

    unsafe fn record(&self, event: Handle, stream: Handle) -> Status {
        check(unsafe { self.driver.cuEventRecord(event.pointer(), stream.pointer()) })
    }

    unsafe fn hold_until(&self, event: Handle, stream: Handle) -> Status {
        check(unsafe { self.driver.cuStreamWaitEvent(stream.pointer(), event.pointer(), 0) })
    }

    unsafe fn has_passed(&self, event: Handle) -> bool {
        check(unsafe { self.driver.cuEventQuery(event.pointer()) }).is_ok()
    }

    unsafe fn wait_for_event(&self, event: Handle) -> Status {
        check(unsafe { self.driver.cuEventSynchronize(event.pointer()) })
    }
}
