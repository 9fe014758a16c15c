//! The driver's functions, on the fake machine.

use std::ffi::{CStr, CString, c_char, c_void};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use gpu_memcpy::cuda::{
    CUDA_ARRAY3D_DESCRIPTOR, CUDA_MEMCPY3D, CUdevice_attribute as Property, CUfunction_attribute,
    CUlaunchConfig, CUmemcpyAttributes, CUpointer_attribute as Attribute, CUresult,
};
use gpu_memcpy::sys::CudaResult;
use gpu_memcpy::{Operand, Transfer};

use super::call::Call;
use super::emulator::Launch;
use super::memory::{Allocation, Kind, PINNED_TAG};
use super::streams::{Event, Graph, HostFunction, Stream, UserObject, Work};
use super::{FAILURE, HOOK, Machine, THREAD, Thread, new_handle};

/// A kernel's module, its name, and the most shared memory that a launch may ask for.
type Function = (usize, CString, AtomicU32);

fn dispatch(name: &'static str, body: impl FnOnce(&mut Call<'_>) -> CudaResult<()>) -> CUresult {
    HOOK.with_borrow_mut(|hook| hook.iter_mut().for_each(|hook| hook(name)));
    let result = THREAD.with_borrow_mut(|thread| {
        let shared = thread.machine.clone();
        let machine = &mut *shared.lock().unwrap();
        machine.calls.push(name);
        let must_fail = machine.failing_call == Some(machine.calls.len() - 1)
            || machine.failing_functions.contains(&name);
        if must_fail { Err(FAILURE) } else { body(&mut Call { machine, thread }) }
    });
    result.err().unwrap_or(CUresult::CUDA_SUCCESS)
}

/// Each body has its call as `$call`, and may fail with `?`. A call that is made to fail has no effect.
macro_rules! functions {
    ($call:ident; $(fn $name:ident($($parameter:tt: $ty:ty),*) $body:block)*) => {
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];

        pub fn resolve(name: &CStr) -> *const c_void {
            $(
                #[allow(non_snake_case, unused_unsafe, unused_variables)]
                extern "C" fn $name($($parameter: $ty),*) -> CUresult {
                    dispatch(stringify!($name), |$call| {
                        unsafe { $body };
                        Ok(())
                    })
                }
                if name.to_bytes() == stringify!($name).as_bytes() {
                    return $name as *const c_void;
                }
            )*
            std::ptr::null()
        }
    };
}

functions! {
    call;
    // The loader takes a library without these two for something else.
    fn cuMemcpy2D_v2(_: usize) { Err(CUresult::CUDA_ERROR_NOT_SUPPORTED)? }
    fn cuMemcpy3D_v2(_: usize) { Err(CUresult::CUDA_ERROR_NOT_SUPPORTED)? }

    fn cuInit(_: u32) {}
    fn cuGetErrorString(_: u32, out: &mut *const c_char) { *out = c"an error of the fake driver".as_ptr() }
    fn cuDeviceGetCount(out: &mut i32) { *out = 2 }
    fn cuDeviceGet(out: &mut i32, ordinal: i32) { *out = ordinal }
    fn cuDeviceGetAttribute(out: &mut i32, property: Property, _: i32) {
        *out = match property {
            Property::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => 4,
            Property::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => 228 << 10,
            Property::CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS => (!call.machine.quirks.cannot_reach_pageable).into(),
            Property::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => (!call.machine.quirks.lacks_shared_managed_memory).into(),
            Property::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED => (!call.machine.quirks.lacks_pools).into(),
            _ => 0,
        }
    }
    fn cuDevicePrimaryCtxRetain(out: &mut usize, gpu: i32) {
        if call.machine.primary[gpu as usize] == 0 {
            call.machine.primary[gpu as usize] = call.new_context(gpu);
        }
        *out = call.machine.primary[gpu as usize];
    }
    fn cuDevicePrimaryCtxRelease_v2(_: i32) {}
    fn cuCtxCreate_v2(out: &mut usize, _: u32, gpu: i32) {
        *out = call.new_context(gpu);
        call.thread.contexts.push(*out);
    }
    fn cuDevicePrimaryCtxReset_v2(gpu: i32) { call.end_context(call.machine.primary[gpu as usize])? }
    fn cuCtxDestroy_v2(context: usize) {
        call.end_context(context)?;
        call.thread.contexts.retain(|other| *other != context)
    }
    fn cuCtxSetCurrent(context: usize) {
        call.thread.contexts.pop();
        call.thread.contexts.push(context);
    }
    fn cuCtxGetCurrent(out: &mut usize) { *out = call.context().unwrap_or(0) }
    fn cuCtxPushCurrent_v2(context: usize) { call.thread.contexts.push(context) }
    fn cuCtxPopCurrent_v2(out: &mut usize) { *out = call.thread.contexts.pop().unwrap() }
    fn cuCtxGetDevice(out: &mut i32) { *out = call.gpu()? }
    fn cuCtxSynchronize() { call.machine.wait_for_context(call.context()?)? }

    fn cuStreamCreate(out: &mut usize, flags: u32) {
        *out = call.machine.streams.create(call.context()?, flags == 0);
        call.thread.watch.iter_mut().for_each(|watch| _ = watch.own_streams.insert(*out))
    }
    fn cuStreamDestroy_v2(stream: usize) { call.state_of(stream)?.is_destroyed = true }
    fn cuStreamGetFlags(stream: usize, out: &mut u32) { *out = (stream > 2 && !call.state_of(stream)?.is_blocking).into() }
    fn cuStreamGetId(stream: usize, out: &mut usize) { *out = call.stream(stream)? }
    fn cuStreamWriteValue32_v2(stream: usize, address: usize, value: u32, _: u32) { call.enqueue(stream, Work::Write(address, value))? }
    fn cuStreamGetCtx(stream: usize, out: &mut usize) { *out = call.state_of(stream)?.context }
    fn cuStreamSynchronize(stream: usize) { call.may_wait().and(call.stream(stream)).and_then(|stream| call.machine.wait_for_stream(stream))? }
    fn cuStreamQuery(stream: usize) {
        let (capture, stream) = (call.state_of(stream)?.capture, call.stream(stream)?);
        call.may_wait().and(call.machine.streams.forbid(capture))?;
        call.machine.streams.follow_blocking_streams(stream);
        // Time passes while a thread does nothing but poll.
        if let Some(point) = call.machine.streams.after_a_write().filter(|_| call.machine.calls.ends_with(&["cuStreamQuery"; 4])) {
            call.machine.run_until(point);
        }
        call.machine.streams.has_passed(call.machine.streams.end_of(stream)).then_some(()).ok_or(CUresult::CUDA_ERROR_NOT_READY)?
    }
    fn cuStreamWaitEvent(stream: usize, event: usize, _: u32) { call.stream(stream).and_then(|stream| call.machine.streams.wait_for_event(stream, event))? }
    fn cuLaunchHostFunc(stream: usize, function: HostFunction, data: *mut c_void) {
        let resolved = call.stream(stream)?;
        if call.machine.streams.pending_host_functions(resolved) >= 56 {
            call.hold_up_others_if_stalled(resolved, "too many host functions");
        }
        call.enqueue(stream, Work::Host(function, data))?
    }

    fn cuThreadExchangeStreamCaptureMode(mode: &mut u32) { std::mem::swap(mode, &mut call.thread.capture_mode) }
    fn cuStreamIsCapturing(stream: usize, out: &mut u32) {
        let stream = call.look_up(stream)?;
        call.machine.streams.capture_tied_to(stream).map_or(Ok(()), |_| Err(CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT))?;
        *out = call.machine.streams.get(stream).capture.is_some().into()
    }
    fn cuStreamGetCaptureInfo_v2(stream: usize, _: usize, _: usize, out: &mut usize, _: usize, _: usize) { *out = call.state_of(stream)?.capture.unwrap_or(0) }
    fn cuStreamBeginCapture_v2(stream: usize, mode: u32) {
        let graph = new_handle();
        call.state_of(stream)?.capture = Some(graph);
        call.machine.streams.graphs.insert(graph, Graph { is_strict: mode == 0, ..Graph::default() });
    }
    fn cuStreamEndCapture(stream: usize, out: &mut usize) {
        let graph = call.state_of(stream)?.capture.ok_or(CUresult::CUDA_ERROR_ILLEGAL_STATE)?;
        call.machine.streams.streams.values_mut().for_each(|stream| _ = stream.capture.take_if(|other| *other == graph));
        *out = Some(graph).filter(|_| !call.machine.streams.graph(graph).is_spoilt).ok_or(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)?;
    }
    fn cuGraphCreate(out: &mut usize, _: u32) {
        *out = new_handle();
        call.machine.streams.graphs.insert(*out, Graph::default());
    }
    fn cuGraphAddMemcpyNode(_: usize, _: usize, _: usize, _: usize, copy: &CUDA_MEMCPY3D, _: usize) {
        let start = copy.srcDevice as usize;
        call.machine.memory.allows(start..start + copy.WidthInBytes, 3).then_some(()).ok_or(CUresult::InvalidValue)?
    }
    fn cuGraphGetNodes(graph: usize, _: usize, out: &mut usize) { *out = call.machine.streams.graph(graph).nodes.len() }
    fn cuGraphInstantiateWithFlags(out: &mut usize, graph: usize, _: u64) {
        let copy = call.machine.streams.graph(graph).clone();
        *out = new_handle();
        call.machine.streams.graphs.insert(*out, copy);
    }
    fn cuGraphLaunch(graph: usize, stream: usize) {
        let (Graph { nodes, objects, allocations, .. }, stream) = (call.machine.streams.graph(graph).clone(), call.stream(stream)?);
        allocations.iter().for_each(|start| _ = call.machine.memory.allocations.entry(*start).and_modify(|allocation| allocation.kind = Kind::Pool));
        nodes.into_iter().chain([Work::Keep(objects).into()]).try_for_each(|work| match *work {
            // NVIDIA's driver may read a pageable source at the launch, before the earlier nodes have run.
            Work::Copy(copy, _) if call.machine.memory.is_pageable(copy.src().address().addr()) => call.machine.enqueue_copy(stream, copy),
            _ => call.machine.streams.enqueue(stream, work),
        })?
    }
    fn cuGraphDestroy(graph: usize) { call.machine.streams.graphs.remove(&graph).unwrap() }
    fn cuGraphExecDestroy(graph: usize) { call.machine.streams.graphs.remove(&graph).unwrap() }
    fn cuUserObjectCreate(out: &mut *const UserObject, data: *mut c_void, destroy: HostFunction, _: u32, _: u32) { *out = Rc::into_raw(UserObject(destroy, data).into()) }
    fn cuUserObjectRelease(object: *const UserObject, _: u32) { Rc::from_raw(object) }
    fn cuGraphRetainUserObject(graph: usize, object: *const UserObject, _: u32, _: u32) { call.machine.streams.graph(graph).objects.push(Rc::from_raw(object)) }

    fn cuEventCreate(out: &mut usize, _: u32) {
        *out = new_handle();
        call.machine.streams.events.insert(*out, Event { context: call.context()?, ..Event::default() });
    }
    fn cuEventDestroy_v2(event: usize) {
        call.thread.watch.iter_mut().for_each(|watch| _ = watch.events_on_given_stream.remove(&event));
        call.machine.streams.events.remove(&event).unwrap()
    }
    fn cuEventRecord(event: usize, stream: usize) {
        call.thread.watch.iter_mut().filter(|watch| watch.given_stream == Some(stream)).for_each(|watch| _ = watch.events_on_given_stream.insert(event));
        let Stream { context, capture, .. } = *call.state_of(stream)?;
        let stream = call.stream(stream)?;
        let streams = &mut call.machine.streams;
        (streams.events[&event].context == context).then_some(()).ok_or(CUresult::CUDA_ERROR_INVALID_HANDLE)?;
        capture.is_none().then(|| streams.follow_null_stream(stream));
        streams.events.insert(event, Event { context, capture, point: Some(streams.end_of(stream)) });
    }
    fn cuEventQuery(event: usize) { call.point_of(event)?.is_none_or(|point| call.machine.streams.has_passed(point)).then_some(()).ok_or(CUresult::CUDA_ERROR_NOT_READY)? }
    fn cuEventSynchronize(event: usize) { call.point_of(event)?.map(|point| call.machine.run_until(point)) }

    fn cuMemAlloc_v2(out: &mut usize, len: usize) { *out = call.may_wait().and_then(|()| call.allocate(len, Kind::Device))? }
    fn cuMemAllocHost_v2(out: &mut usize, len: usize) { *out = call.may_wait().and_then(|()| call.allocate(len, Kind::Pinned { flags: 0 }))? }
    fn cuMemHostAlloc(out: &mut usize, len: usize, flags: u32) { *out = call.may_wait().and_then(|()| call.allocate(len, Kind::Pinned { flags }))? }
    fn cuMemAllocManaged(out: &mut usize, len: usize, _: u32) { *out = call.allocate(len, Kind::Managed)? }
    fn cuMemAllocAsync(out: &mut usize, len: usize, stream: usize) {
        (!call.machine.quirks.lacks_pools).then_some(()).ok_or(CUresult::CUDA_ERROR_NOT_SUPPORTED)?;
        let capture = call.state_of(stream)?.capture;
        *out = call.allocate(len, if capture.is_some() { Kind::Promised } else { Kind::Pool })?;
        capture.map(|graph| call.machine.streams.graph(graph).allocations.push(*out))
    }
    fn cuMemFree_v2(start: usize) {
        call.may_wait()?;
        if call.machine.memory.allocations[&start].kind != Kind::Pool {
            call.machine.wait_for_context(call.machine.memory.allocations[&start].context)?;
        }
        call.machine.memory.free(start)
    }
    fn cuMemFreeHost(start: usize) {
        call.may_wait().and_then(|()| call.machine.wait_for_context(call.machine.memory.allocations[&start].context))?;
        call.machine.memory.free(start)
    }
    fn cuMemFreeAsync(start: usize, stream: usize) {
        // A graph gets the same memory at each replay.
        if call.state_of(stream)?.capture.is_none() {
            call.enqueue(stream, Work::Free(start))?
        }
    }
    fn cuArray3DCreate_v2(out: &mut usize, array: &CUDA_ARRAY3D_DESCRIPTOR) {
        let operand = Operand::from_cuda_array(std::ptr::dangling_mut(), array).unwrap();
        let mut extent = operand.array_extent().unwrap();
        extent[0] *= operand.array_element_size().unwrap();
        *out = call.allocate(extent.iter().product(), Kind::Device)?;
        call.machine.arrays.insert(*out, extent)
    }
    fn cuArrayDestroy(array: usize) { call.machine.arrays.remove(&array).map(|_| call.machine.memory.free(array)).unwrap() }
    fn cuMemHostRegister_v2(start: usize, len: usize, _: u32) {
        call.machine.memory.add(Allocation { start, end: start + len, kind: Kind::Registered, context: call.context()?, gpu: call.gpu()?, id: new_handle() })
    }
    fn cuMemHostUnregister(start: usize) { call.machine.memory.allocations.remove(&start).unwrap() }
    fn cuMemAddressReserve(out: &mut usize, len: usize, _: usize, _: usize, _: u64) { *out = call.machine.memory.reserve(len) }
    fn cuMemCreate(out: &mut usize, _: usize, _: usize, _: u64) { *out = new_handle() }
    fn cuMemRelease(_: usize) {}
    fn cuMemMap(start: usize, len: usize, _: usize, _: usize, _: u64) {
        call.machine.memory.add(Allocation { start, end: start + len, kind: Kind::Mapped { access: 0 }, context: call.context()?, gpu: call.gpu()?, id: new_handle() })
    }
    fn cuMemSetAccess(start: usize, _: usize, permission: &[u32; 3], _: usize) {
        call.machine.memory.allocations.get_mut(&start).unwrap().kind = Kind::Mapped { access: permission[2] }
    }
    fn cuMemUnmap(start: usize, _: usize) { call.machine.memory.allocations.remove(&start).unwrap() }

    fn cuMemHostGetDevicePointer_v2(out: &mut usize, address: usize, _: u32) { call.answer(Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address, (&raw mut *out).cast())? }
    fn cuMemHostGetFlags(out: &mut u32, address: usize) { *out = if let Kind::Pinned { flags } = call.machine.memory.find(address).unwrap().kind { flags } else { 0 } }
    fn cuMemGetAddressRange_v2(start: &mut usize, len: &mut usize, address: usize) {
        let found = call.machine.memory.find(address & !PINNED_TAG).ok_or(CUresult::CUDA_ERROR_NOT_FOUND)?;
        (*start, *len) = (found.start | address & PINNED_TAG, found.end - found.start);
    }
    fn cuPointerGetAttributes(count: u32, attributes: *const Attribute, places: *const *mut c_void, address: usize) {
        (0..count as usize).try_for_each(|index| call.answer(*attributes.add(index), address, *places.add(index)))?
    }

    fn cuMemsetD8Async(start: usize, byte: u8, len: usize, stream: usize) { if len > 0 { call.enqueue(stream, Work::Set { start, len, byte })? } }
    fn cuMemcpyAsync(to: u64, from: u64, len: usize, stream: usize) { call.flat_copy(stream, [from, to], len)? }
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: usize, stream: usize) { call.flat_copy(stream, [from, to], len)? }
    fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, len: usize, stream: usize) { call.flat_copy(stream, [from, to], len)? }
    fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, len: usize, stream: usize) { call.flat_copy(stream, [from, to], len)? }
    fn cuMemcpy3DAsync_v2(copy: &CUDA_MEMCPY3D, stream: usize) { call.copy(stream, Transfer::try_from(&call.without_arrays(*copy)?).unwrap())? }
    fn cuMemcpyBatchAsync_v2(to: *const u64, from: *const u64, lens: *const usize, count: usize, attributes: &CUmemcpyAttributes, _: usize, _: usize, stream: usize) {
        call.copy_batch(stream, [from, to], lens, count, attributes)?
    }
    fn cuMemcpyBatchAsync(to: *const u64, from: *const u64, lens: *const usize, count: usize, attributes: &CUmemcpyAttributes, _: usize, _: usize, failed: &mut usize, stream: usize) {
        *failed = usize::MAX;
        call.copy_batch(stream, [from, to], lens, count, attributes)?
    }

    fn cuModuleLoadData(out: &mut usize, _: usize) {
        let context = call.may_wait().and(call.context())?;
        *out = (!call.machine.quirks.is_full).then(new_handle).ok_or(CUresult::CUDA_ERROR_OUT_OF_MEMORY)?;
        call.machine.modules.insert(*out, context)
    }
    fn cuFuncSetAttribute(kernel: &Function, attribute: CUfunction_attribute, value: u32) {
        if attribute == CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES { kernel.2.store(value, Relaxed) }
    }
    fn cuModuleUnload(module: usize) { call.machine.modules.remove(&module).unwrap() }
    fn cuModuleGetFunction(out: &mut *const Function, module: usize, name: *const c_char) { *out = Box::leak(Box::new((module, CStr::from_ptr(name).into(), AtomicU32::new(48 << 10)))) }
    fn cuLaunchKernelEx(config: &CUlaunchConfig, kernel: &Function, parameter: &*const c_void, _: usize) {
        let (blocks, threads, shared, stream) = (config.gridDimX, config.blockDimX, config.sharedMemBytes, config.hStream.addr());
        let context = call.state_of(stream)?.context;
        (call.machine.modules.get(&kernel.0) == Some(&context)).then_some(()).ok_or(CUresult::CUDA_ERROR_INVALID_HANDLE)?;
        (shared <= kernel.2.load(Relaxed)).then_some(()).ok_or(CUresult::CUDA_ERROR_INVALID_VALUE)?;
        *call.machine.kernels.entry(kernel.1.to_string_lossy().into()).or_default() += 1;
        call.machine.largest_grid = call.machine.largest_grid.max(blocks);
        call.enqueue(stream, Work::Kernel(Launch::new(&kernel.1, *parameter, [blocks, threads, shared]), call.machine.contexts[&context]))?
    }
}
