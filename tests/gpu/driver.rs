//! Every function of the driver, with its effect checked.

api!($ cu, _v2, crate::driver::context());

#[path = "../surface/buffer.rs"]
mod buffer;
#[path = "../surface/common.rs"]
mod common;
#[path = "../surface/driver_style.rs"]
mod driver_style;

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use gpu_memcpy_sys::cuda::{
    CUDA_MEMSET_NODE_PARAMS as Fill, CUevent as Event, CUgraph as Graph, CUgraphExec as GraphExec,
    CUgraphNode as Node, CUstream as Stream, *,
};
use gpu_memcpy_sys::{Operand, Transfer};

use crate::rig::{self, Rig};
use crate::surface::{assert_all_called, signatures};
use buffer::{Buffer, PITCH};
use common::rows;

/// A child process sets this to run the same test on a table from `cuGetProcAddress`.
const BY_PROC_ADDRESS: &str = "TEST_BY_PROC_ADDRESS";

fn table() -> &'static Driver {
    static DRIVER: LazyLock<Driver> = LazyLock::new(|| unsafe {
        let loaded = Driver::load().unwrap();
        if std::env::var_os(BY_PROC_ADDRESS).is_none() {
            return loaded;
        }
        let get: extern "C" fn(
            *const std::ffi::c_char,
            &mut *const c_void,
            c_int,
            u64,
        ) -> CUresult = std::mem::transmute(loaded.symbol(c"cuGetProcAddress").unwrap());
        let resolve = move |name: &CStr, version, flags| {
            let mut address = null();
            get(name.as_ptr(), &mut address, version, flags).result().map_or(null(), |()| address)
        };
        Driver::from_proc_address(resolve).unwrap()
    });
    &DRIVER
}

fn context() -> CUcontext {
    let mut context = null_mut();
    call!(CtxGetCurrent(&mut context));
    context
}

fn allocate(bytes: usize) -> *mut c_void {
    let mut address = 0;
    call!(MemAlloc_v2(&mut address, bytes));
    address as _
}

#[allow(non_snake_case, reason = "C names")]
fn array([Width, Height, Depth]: [usize; 3]) -> *mut c_void {
    let (Format, mut array) = (CUarray_format::CU_AD_FORMAT_UNSIGNED_INT32, null_mut());
    call!(Array3DCreate_v2(
        &mut array,
        &CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels: 1, Flags: 0 }
    ));
    array.cast()
}

fn new_stream() -> Stream {
    let mut stream = null_mut();
    call!(StreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING.into()));
    stream
}

fn new_event() -> Event {
    let mut event = null_mut();
    call!(EventCreate(&mut event, 0));
    event
}

fn node_copy(transfer: Transfer<'_>) -> CUDA_MEMCPY3D {
    transfer.into()
}

fn send(transfer: Transfer<'_>) {
    call!(CtxSynchronize());
    call!(Memcpy3D_v2(&transfer.into()));
    call!(CtxSynchronize());
}

fn can_offset_opposite_arrays() -> bool {
    true
}

fn copies() {
    let (src, dst, stream) = (Buffer::source(), Buffer::target(), new_stream());
    let (mut from, mut to, context) = (src.address as u64, dst.address as u64, context());
    call!(Memcpy(to, from, 10));
    dst.expect_flat_copy(10);
    call!(MemcpyAsync(to, from, 11, stream));
    dst.expect_flat_copy(11);
    call!(MemcpyPeer(to, context, from, context, 12));
    dst.expect_flat_copy(12);
    call!(MemcpyPeerAsync(to, context, from, context, 13, stream));
    dst.expect_flat_copy(13);

    let mut op = CUDA_MEMCPY3D_BATCH_OP::try_from(rows(src, dst, [10, 3])).unwrap();
    let mut attributes =
        CUmemcpyAttributes { srcAccessOrder: op.srcAccessOrder, ..Default::default() };
    call!(MemcpyBatchAsync(
        &mut to,
        &mut from,
        &mut 14,
        1,
        &mut attributes,
        &mut 0,
        1,
        &mut 0,
        stream
    ));
    dst.expect_flat_copy(14);
    call!(Memcpy3DBatchAsync(1, &mut op, &mut 0, 0, stream));
    dst.expect_copy([0; 2], [0; 2], [10, 3]);
    if table().has("cuMemcpyBatchAsync_v2") {
        call!(MemcpyBatchAsync_v2(
            &mut to,
            &mut from,
            &mut 15,
            1,
            &mut attributes,
            &mut 0,
            1,
            stream
        ));
        dst.expect_flat_copy(15);
        call!(Memcpy3DBatchAsync_v2(1, &mut op, 0, stream));
        dst.expect_copy([0; 2], [0; 2], [10, 3]);
    }
    if table().has("cuMemcpyWithAttributesAsync") {
        call!(MemcpyWithAttributesAsync(to, from, 16, &mut attributes, stream));
        dst.expect_flat_copy(16);
        call!(Memcpy3DWithAttributesAsync(&mut op, 0, stream));
        dst.expect_copy([0; 2], [0; 2], [10, 3]);
    }
}

/// The driver accepts exactly those operations of a batch that `validate` accepts.
fn validate_agrees_on_batch_ops() {
    let (stream, mut rng) = (new_stream(), fastrand::Rng::with_seed(4));
    let [src, dst] = [(); 2].map(|()| Buffer::device([8, 4]));
    let mut accepted = 0;
    for _ in 0..3000 {
        let mut op = CUDA_MEMCPY3D_BATCH_OP::try_from(rows(src, dst, [1, 1])).unwrap();
        [op.extent.width, op.extent.height, op.extent.depth] =
            [20, 5, 4].map(|most| rng.usize(..most));
        op.srcAccessOrder = (*rng.choice(&[0, 1, 1, 1, 2, 3, 4]).unwrap()).into();
        for side in [&mut op.src, &mut op.dst] {
            side.type_ = (*rng.choice(&[0, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]).unwrap()).into();
            side.op.ptr.rowLength = rng.usize(..2) * rng.usize(..PITCH);
            side.op.ptr.layerHeight = rng.usize(..2) * rng.usize(..8);
        }
        let status = unsafe { table().memcpy_3d_batch(&mut [op], stream) };
        assert_eq!(status.result().is_ok(), op.validate().is_ok(), "{op:?}: {status}");
        accepted += usize::from(op.validate().is_ok());
    }
    assert!(accepted > 300);

    // Opposite an array, linear memory may start anywhere.
    let (source, array) = (Buffer::source(), Buffer::array([0, 0]));
    let odd = Operand::device(source.address.wrapping_byte_add(1), 8);
    let op = Transfer::of::<u32>(odd, array.operand, [2, 1, 1]).unwrap().try_into().unwrap();
    unsafe { table().memcpy_3d_batch(&mut [op], stream) }.result().unwrap();
    array.expect_copy([1, 0], [0; 2], [8, 1]);
}

fn memory() {
    let (mut bytes, mut on_gpu, mut flags, stream) = (vec![0_u8; 1 << 20], 0, 0, new_stream());
    let host = bytes.as_mut_ptr().cast::<c_void>();
    let memory_type = |address: u64| {
        let (mut question, mut answer) =
            (CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 77_u32);
        call!(PointerGetAttributes(1, &mut question, &mut (&raw mut answer).cast(), address));
        answer
    };
    call!(MemHostRegister_v2(host, bytes.len(), CU_MEMHOSTREGISTER_DEVICEMAP));
    call!(MemHostGetDevicePointer_v2(&mut on_gpu, host, 0));
    call!(MemsetD8_v2(on_gpu, 9, 2));
    call!(CtxSynchronize());
    assert_eq!((memory_type(host as u64), &bytes[..3]), (1, &[9, 9, 0][..]));
    call!(MemHostUnregister(host));
    assert_eq!(memory_type(host as u64), 0);

    let (mut pinned, mut address, mut pitch) = (null_mut(), 0, 0);
    call!(MemHostAlloc(&mut pinned, 64, CU_MEMHOSTALLOC_WRITECOMBINED));
    call!(MemHostGetFlags(&mut flags, pinned));
    assert_ne!(flags & CU_MEMHOSTALLOC_WRITECOMBINED, 0);
    call!(MemFreeHost(pinned));
    call!(MemAllocManaged(&mut address, 64, CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL.into()));
    call!(MemsetD8_v2(address, 8, 64));
    call!(CtxSynchronize());
    assert_eq!(unsafe { *(address as *const u8) }, 8);
    call!(MemFree_v2(address));
    call!(MemAllocPitch_v2(&mut address, &mut pitch, 10, 2, 4));
    assert!(pitch >= 10 && memory_type(address) == 2);
    call!(MemAllocAsync(&mut address, 64, stream));
    call!(MemsetD8Async(address, 7, 64, stream));
    call!(MemcpyDtoHAsync_v2(host, address, 1, stream));
    call!(MemFreeAsync(address, stream));
    call!(StreamSynchronize(stream));
    assert_eq!(bytes[0], 7);
}

fn contexts() {
    let (context, mut other, mut id, [mut device, mut count, mut can_access, mut unified]) =
        (context(), null_mut(), 0, [-1; 4]);
    call!(CtxGetDevice(&mut device));
    call!(DeviceGetCount(&mut count));
    call!(DeviceCanAccessPeer(&mut can_access, device, device));
    call!(DeviceGetAttribute(
        &mut unified,
        CUdevice_attribute::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING,
        device
    ));
    call!(StreamGetCtx(new_stream(), &mut other));
    if table().has("cuStreamGetCtx_v2") {
        let (mut primary, mut green) = (null_mut(), std::ptr::dangling_mut());
        call!(StreamGetCtx_v2(new_stream(), &mut primary, &mut green));
        assert_eq!((primary, green), (context, null_mut()));
    }
    let mut stream_ids = [0; 2];
    stream_ids.iter_mut().for_each(|id| call!(StreamGetId(new_stream(), id)));
    assert_ne!(stream_ids[0], stream_ids[1]);
    call!(CtxGetId(context, &mut id));
    assert!((device, can_access, unified, other) == (0, 0, 1, context) && count > 0 && id > 0);
    // A context is not its own peer, and one GPU can show no more than that.
    assert!(status!(CtxEnablePeerAccess(context, 0)).result().is_err());
    assert!(status!(CtxDisablePeerAccess(context)).result().is_err());

    call!(CtxPopCurrent_v2(&mut other));
    assert_eq!((other, self::context()), (context, null_mut()));
    call!(CtxPushCurrent_v2(context));
    assert_eq!(self::context(), context);
    call!(DevicePrimaryCtxRetain(&mut other, device));
    call!(DevicePrimaryCtxRelease_v2(device));
    let mut text = null();
    call!(GetErrorString(CUresult::InvalidValue, &mut text));
    assert_eq!(unsafe { CStr::from_ptr(text) }, c"invalid argument");
}

fn kernels() {
    const STORE_7: &CStr = c".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry store(.param .u64 p) { .reg .u64 a; ld.param.u64 a, [p]; st.global.u8 [a], 7; ret; }";
    let (mut dst, mut module, mut kernel) = (Buffer::target(), null_mut(), null_mut());
    call!(ModuleLoadData(&mut module, STORE_7.as_ptr().cast()));
    call!(ModuleGetFunction(&mut kernel, module, c"store".as_ptr()));
    let (shared_bytes, mut parameter) = (64 << 10, (&raw mut dst.address).cast());
    let mut launch = || unsafe {
        table().cuLaunchKernel(
            kernel,
            1,
            1,
            1,
            1,
            1,
            1,
            shared_bytes,
            null_mut(),
            &mut parameter,
            null_mut(),
        )
    };
    // A kernel may have this much shared memory only after it has asked for it.
    assert_eq!(launch(), CUresult::InvalidValue);
    let most_shared = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    call!(FuncSetAttribute(kernel, most_shared, shared_bytes as i32));
    call!(LaunchKernel(
        kernel,
        1,
        1,
        1,
        1,
        1,
        1,
        shared_bytes,
        null_mut(),
        &mut parameter,
        null_mut()
    ));
    dst.expect_fill(&[7], 1, &[0]);

    let mut dst = Buffer::target();
    let config = CUlaunchConfig {
        gridDimX: 1,
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: 1,
        blockDimY: 1,
        blockDimZ: 1,
        ..Default::default()
    };
    call!(LaunchKernelEx(&config, kernel, &mut (&raw mut dst.address).cast(), null_mut()));
    dst.expect_fill(&[7], 1, &[0]);
    call!(ModuleUnload(module));
}

/// The width of `array`, as the driver gives it.
pub fn width_of(array: *mut c_void) -> usize {
    let mut descriptor = Default::default();
    call!(Array3DGetDescriptor_v2(&mut descriptor, array.cast()));
    descriptor.Width
}

/// An NV12 frame that is 16 pixels wide, whose second plane has 8 pairs in a row.
pub fn video_frame() -> CUarray {
    let descriptor = CUDA_ARRAY3D_DESCRIPTOR {
        Width: 16,
        Height: 8,
        Depth: 0,
        Format: CUarray_format::CU_AD_FORMAT_NV12,
        NumChannels: 3,
        Flags: CUDA_ARRAY3D_VIDEO_ENCODE_DECODE,
    };
    let mut frame = null_mut();
    call!(Array3DCreate_v2(&mut frame, &descriptor));
    frame
}

fn levels_and_planes() {
    let (mut descriptor, mut mipmap, mut level, mut plane) =
        (Default::default(), null_mut(), null_mut(), null_mut());
    call!(Array3DGetDescriptor_v2(&mut descriptor, Buffer::array([8, 0]).address.cast()));
    call!(MipmappedArrayCreate(&mut mipmap, &descriptor, 3));
    call!(MipmappedArrayGetLevel(&mut level, mipmap, 2));
    call!(ArrayGetPlane(&mut plane, video_frame(), 1));
    assert_eq!([width_of(level.cast()), width_of(plane.cast())], [descriptor.Width / 4, 8]);
    call!(MipmappedArrayDestroy(mipmap));
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_every_driver_function_has_its_effect() {
    if rig::rerun_alone(&[None, Some((BY_PROC_ADDRESS, "1".into()))]) {
        return;
    }
    Rig::loaded();
    common::events_order_two_streams(new_event);
    common::a_captured_copy_runs_at_the_launch();
    common::copy_nodes_can_be_read_and_changed();
    common::fill_nodes_can_be_read_and_changed();
    common::random_nodes_and_batches_equal_run_on_host(true);
    common::a_per_thread_table_uses_the_threads_stream();
    driver_style::flat_copies(true);
    driver_style::flat_fills();
    driver_style::pitched_fills();
    driver_style::memory_and_devices_are_described();
    driver_style::a_stream_writes_a_word();
    driver_style::a_graph_owns_an_object();
    copies();
    validate_agrees_on_batch_ops();
    memory();
    levels_and_planes();
    contexts();
    kernels();
    // The other tests of this program call these.
    let elsewhere =
        ["cuDriverGetVersion", "cuCtxSetCurrent", "cuMemAllocHost_v2", "cuGetErrorName"];
    assert_all_called("the driver", signatures::cuda::SOURCES, |name| {
        let is_too_new =
            (name.contains("WithAttributes") || name == "cuStreamGetCtx_v2") && !table().has(name);
        is_too_new || elsewhere.contains(&name) || rig::FUNCTIONS.contains(&name)
    });
}
