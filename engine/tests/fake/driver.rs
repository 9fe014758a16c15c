//! The driver's functions, on the fake GPU.

use std::ffi::{CStr, CString, c_char, c_void};

use gpu_memcpy_sys::cuda::{
    CUDA_MEMCPY3D, CUmemcpyAttributes, CUpointer_attribute as Attribute, CUresult, Driver,
};
use gpu_memcpy_sys::{CudaResult, Operand, Transfer};

use crate::emulator::Launch;
use crate::gpu::{GPU, Gpu, PINNED_BIT, Work};
use crate::rig::{Memory, Rig};

pub const FAILURE: CUresult = CUresult::CUDA_ERROR_UNKNOWN;
const CONTEXT: usize = 0xC0;

/// A rig on a new fake GPU.
pub fn rig() -> Rig {
    GPU.take();
    Rig::new(unsafe { Driver::from_resolver(resolve) }.unwrap()).unwrap()
}

fn flat(from: u64, to: u64, len: usize) -> Transfer<'static> {
    Transfer::of::<u8>(Operand::unified(from, len), Operand::unified(to, len), [len, 1, 1]).unwrap()
}

unsafe fn enqueue_batch(
    gpu: &mut Gpu,
    [from, to]: [*const u64; 2],
    lens: *const usize,
    count: usize,
    (attributes, first, attribute_count): (&CUmemcpyAttributes, usize, usize),
    stream: usize,
) -> CudaResult<()> {
    assert!(stream > 1 && !gpu.is_capturing(stream));
    assert!(gpu.shares_host_addresses, "a batch call does not translate the host's addresses");
    assert_eq!((attributes.srcAccessOrder.0, first, attribute_count), (1, 0, 1));
    let copy = |index| unsafe { flat(*from.add(index), *to.add(index), *lens.add(index)) };
    (0..count).try_for_each(|index| gpu.enqueue_copy(stream, copy(index)))
}

/// Each body has the GPU as `$gpu`, and may fail with `?`. A call that is made to fail has no effect.
macro_rules! functions {
    ($gpu:ident; $(fn $name:ident($($parameter:tt: $ty:ty),*) $body:block)*) => {
        fn resolve(name: &CStr) -> *const c_void {
            $(
                #[allow(non_snake_case, unused_unsafe)]
                extern "C" fn $name($($parameter: $ty),*) -> CUresult {
                    let result: CudaResult<()> = GPU.with_borrow_mut(|$gpu| {
                        $gpu.calls.push(stringify!($name));
                        if $gpu.failing_call == Some($gpu.calls.len() - 1) || $gpu.failing_function == stringify!($name) {
                            return Err(FAILURE);
                        }
                        unsafe { $body };
                        Ok(())
                    });
                    result.err().unwrap_or(CUresult::CUDA_SUCCESS)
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
    gpu;
    // The loader takes a library without these two for something else.
    fn cuMemcpy2D_v2(_: usize) { Err(CUresult::CUDA_ERROR_NOT_SUPPORTED)? }
    fn cuMemcpy3D_v2(_: usize) { Err(CUresult::CUDA_ERROR_NOT_SUPPORTED)? }

    fn cuInit(_: u32) {}
    fn cuDevicePrimaryCtxRetain(out: &mut usize, _: i32) { *out = CONTEXT }
    fn cuCtxSetCurrent(context: usize) { gpu.contexts = vec![context] }
    fn cuCtxGetCurrent(out: &mut usize) { *out = gpu.contexts.last().copied().unwrap_or(0) }
    fn cuCtxPushCurrent_v2(context: usize) { gpu.contexts.push(context) }
    fn cuCtxPopCurrent_v2(out: &mut usize) { *out = gpu.contexts.pop().unwrap() }
    fn cuCtxGetId(_: usize, out: &mut u64) { *out = gpu.context_id.ok_or(CUresult::CUDA_ERROR_NOT_SUPPORTED)? }
    fn cuDeviceGetAttribute(out: &mut i32, _: u32, _: i32) { *out = (!gpu.cannot_reach_pageable_memory).into() }
    fn cuDeviceGetCount(out: &mut i32) { *out = 1 }
    fn cuCtxGetDevice(out: &mut i32) { *out = gpu.contexts.last().filter(|context| **context != 0).map(|_| 0).ok_or(CUresult::CUDA_ERROR_INVALID_CONTEXT)? }

    fn cuStreamCreate(out: &mut usize, _: u32) { *out = gpu.new_handle() }
    fn cuStreamGetCtx(_: usize, out: &mut usize) { *out = CONTEXT }
    fn cuStreamSynchronize(stream: usize) { gpu.run_until(stream, None)? }
    fn cuStreamQuery(stream: usize) { gpu.is_idle(stream).then_some(()).ok_or(CUresult::CUDA_ERROR_NOT_READY)? }
    fn cuStreamIsCapturing(stream: usize, out: &mut u32) { *out = gpu.is_capturing(stream).into() }
    fn cuThreadExchangeStreamCaptureMode(mode: &mut u32) { std::mem::swap(mode, &mut gpu.capture_mode) }
    fn cuStreamBeginCapture_v2(stream: usize, _: u32) { gpu.streams.entry(stream).or_default().captured = Some(Vec::new()) }
    fn cuStreamEndCapture(stream: usize, out: &mut usize) {
        *out = gpu.graphs.len();
        gpu.graphs.push(gpu.streams.get_mut(&stream).unwrap().captured.take().unwrap());
    }
    fn cuGraphInstantiateWithFlags(out: &mut usize, graph: usize, _: u64) { *out = graph }
    fn cuGraphLaunch(graph: usize, stream: usize) {
        gpu.run_until(stream, None)?;
        gpu.graphs[graph].iter().for_each(|work| gpu.run(work));
    }

    fn cuEventCreate(out: &mut usize, _: u32) {
        *out = gpu.new_handle();
        gpu.events.insert(*out);
    }
    fn cuEventDestroy_v2(event: usize) { assert!(gpu.events.remove(&event)) }
    fn cuEventRecord(event: usize, stream: usize) {
        assert!(gpu.stream_of(event).is_none(), "a slot was reused before its event");
        gpu.enqueue(stream, Work::Event(event));
    }
    fn cuEventQuery(event: usize) { gpu.stream_of(event).map_or(Ok(()), |_| Err(CUresult::CUDA_ERROR_NOT_READY))? }
    fn cuEventSynchronize(event: usize) { gpu.stream_of(event).map_or(Ok(()), |stream| gpu.run_until(stream, Some(event)))? }

    fn cuMemAlloc_v2(out: &mut usize, len: usize) { *out = gpu.allocate(len, Memory::Device) }
    fn cuMemAllocHost_v2(out: &mut usize, len: usize) { *out = gpu.allocate(len, Memory::Pinned) }
    fn cuMemAllocManaged(out: &mut usize, len: usize, _: u32) { *out = gpu.allocate(len, Memory::Managed) }
    fn cuMemAllocAsync(out: &mut usize, len: usize, _: usize) { *out = gpu.allocate(len, Memory::Pool) }
    fn cuMemFree_v2(start: usize) { gpu.free(start) }
    fn cuMemFreeHost(start: usize) { gpu.free(start) }
    fn cuMemFreeAsync(start: usize, stream: usize) { gpu.enqueue(stream, Work::Free(start)) }
    fn cuMemHostGetDevicePointer_v2(out: &mut usize, address: usize, _: u32) { *out = gpu.device_address(address, Memory::Pinned) }
    fn cuMemHostGetFlags(out: &mut u32, address: usize) {
        *out = if gpu.write_combined.contains(&gpu.find(address & !PINNED_BIT).unwrap().0) { 6 } else { 2 };
    }
    fn cuMemGetAddressRange_v2(start: &mut usize, len: &mut usize, address: usize) {
        (*start, *len, _) = gpu.find(address & !PINNED_BIT).ok_or(CUresult::CUDA_ERROR_NOT_FOUND)?;
        *start |= address & PINNED_BIT;
    }
    fn cuPointerGetAttributes(count: u32, attributes: *const Attribute, answers: *const *mut c_void, address: usize) {
        let address = address & !PINNED_BIT;
        let Some((start, len, memory)) = gpu.find(address) else { return Ok(()) };
        for index in 0..count as usize {
            let (short, long) = ((*answers.add(index)).cast::<u32>(), (*answers.add(index)).cast::<usize>());
            match *attributes.add(index) {
                Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE => *short = if memory == Memory::Pinned { 1 } else { 2 },
                Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED => *short = (memory == Memory::Managed).into(),
                Attribute::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => *short = 3,
                Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => *short = 0,
                Attribute::CU_POINTER_ATTRIBUTE_CONTEXT => *long = if memory == Memory::Pool { 0 } else { CONTEXT },
                Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER => *long = gpu.device_address(address, memory),
                Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER => *long = address,
                Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => *long = start,
                Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE => *long = len,
                other => panic!("{other:?}"),
            }
        }
    }

    fn cuMemcpyAsync(to: u64, from: u64, len: usize, stream: usize) { gpu.enqueue_copy(stream, flat(from, to, len))? }
    fn cuMemcpy3DAsync_v2(copy: &CUDA_MEMCPY3D, stream: usize) {
        gpu.copies.push(*copy);
        let copy = Transfer::try_from(copy).unwrap();
        if !gpu.skips_copies && !copy.is_empty() {
            gpu.enqueue_copy(stream, copy)?
        }
    }
    fn cuMemcpyBatchAsync_v2(to: *const u64, from: *const u64, lens: *const usize, count: usize, attributes: &CUmemcpyAttributes, first: &usize, attribute_count: usize, stream: usize) {
        enqueue_batch(gpu, [from, to], lens, count, (attributes, *first, attribute_count), stream)?
    }
    fn cuMemcpyBatchAsync(to: *const u64, from: *const u64, lens: *const usize, count: usize, attributes: &CUmemcpyAttributes, first: &usize, attribute_count: usize, failed: &mut usize, stream: usize) {
        *failed = usize::MAX;
        enqueue_batch(gpu, [from, to], lens, count, (attributes, *first, attribute_count), stream)?
    }

    fn cuModuleLoadData(out: &mut usize, _: usize) { (*out, gpu.modules) = (gpu.new_handle(), gpu.modules + 1) }
    fn cuModuleUnload(_: usize) { gpu.modules -= 1 }
    fn cuModuleGetFunction(out: &mut *mut c_char, _: usize, name: *const c_char) { *out = CString::from(CStr::from_ptr(name)).into_raw() }
    fn cuLaunchKernel(kernel: *const c_char, x: u32, y: u32, _: u32, threads: u32, _: u32, _: u32, shared: u32, stream: usize, parameters: *mut *mut c_void, _: usize) {
        let kernel = CStr::from_ptr(kernel);
        *gpu.kernels.entry(kernel.to_str().unwrap().into()).or_default() += 1;
        gpu.largest_grid = gpu.largest_grid.max(x * y);
        gpu.enqueue(stream, Work::Kernel(Launch::new(kernel, parameters, [x, y, threads, shared])));
    }
}
