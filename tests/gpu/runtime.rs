//! Every function of the runtime, with its effect checked.

api!($ cuda);

#[path = "../surface/buffer.rs"]
mod buffer;
#[path = "../surface/common.rs"]
mod common;
#[path = "../surface/runtime_style.rs"]
mod runtime_style;

use std::env;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;

use gpu_memcpy_sys::Transfer;
use gpu_memcpy_sys::cudart::{
    cudaEvent_t as Event, cudaExtent as Extent, cudaGraph_t as Graph, cudaGraphExec_t as GraphExec,
    cudaGraphNode_t as Node, cudaMemsetParams as Fill, cudaPitchedPtr as PitchedPtr,
    cudaStream_t as Stream, *,
};

use crate::surface::{assert_all_called, signatures};
use crate::{driver, rig};
use buffer::Buffer;

/// A list of further runtimes to test, as paths. Each child process gets one of them in `CHOSEN`.
const OTHER_RUNTIMES: &str = "OTHER_CUDA_RUNTIMES";
const CHOSEN: &str = "TEST_RUNTIME";

fn table() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| unsafe {
        env::var_os(CHOSEN)
            .map_or_else(|| Runtime::load(), |path| Runtime::load_from(path))
            .unwrap()
    });
    &RUNTIME
}

fn allocate(bytes: usize) -> *mut c_void {
    let mut address = null_mut();
    call!(Malloc(&mut address, bytes));
    address
}

fn array([width, height, depth]: [usize; 3]) -> *mut c_void {
    let (f, mut array) = (cudaChannelFormatKind::cudaChannelFormatKindUnsigned, null_mut());
    call!(Malloc3DArray(
        &mut array,
        &cudaChannelFormatDesc { x: 32, y: 0, z: 0, w: 0, f },
        Extent { width, height, depth },
        0
    ));
    array.cast()
}

fn new_stream() -> Stream {
    let mut stream = null_mut();
    call!(StreamCreateWithFlags(&mut stream, cudaStreamNonBlocking));
    stream
}

fn node_copy(transfer: Transfer<'_>) -> cudaMemcpy3DParms {
    transfer.try_into().unwrap()
}

fn send(transfer: Transfer<'_>) {
    call!(DeviceSynchronize());
    call!(Memcpy3D(&node_copy(transfer)));
    call!(DeviceSynchronize());
}

fn can_offset_opposite_arrays() -> bool {
    true
}

fn levels_and_planes() {
    let channels = cudaChannelFormatDesc { x: 8, ..Default::default() };
    let (mut mipmap, mut level, mut plane) = (null_mut(), null_mut(), null_mut());
    call!(MallocMipmappedArray(
        &mut mipmap,
        &channels,
        Extent { width: 16, height: 8, depth: 0 },
        3,
        0
    ));
    call!(GetMipmappedArrayLevel(&mut level, mipmap, 2));
    call!(ArrayGetPlane(&mut plane, driver::video_frame().cast(), 1));
    assert_eq!([level, plane].map(|array| driver::width_of(array.cast())), [4, 8]);
    call!(FreeMipmappedArray(mipmap));
}

fn batches(version: i32) {
    let (src, dst, stream) = (Buffer::source(), Buffer::target(), new_stream());
    let (mut from, mut to) = (src.address, dst.address);
    let mut op = cudaMemcpy3DBatchOp::try_from(common::rows(src, dst, [10, 3])).unwrap();
    let mut attributes =
        cudaMemcpyAttributes { srcAccessOrder: op.srcAccessOrder, ..Default::default() };
    let [any, old, new] = [version >= 12080, (12080..13000).contains(&version), version >= 13000];
    let expect = |status: cudaError_t, has_form: bool, extent| {
        assert_eq!(
            status.result(),
            if has_form { Ok(()) } else { Err(cudaError_t::cudaErrorNotSupported) }
        );
        dst.expect_copy([0; 2], [0; 2], if has_form { extent } else { [0; 2] });
    };
    expect(
        status!(MemcpyBatchAsync(
            &to,
            &from.cast_const(),
            &14,
            1,
            &mut attributes,
            &mut 0,
            1,
            stream
        )),
        any,
        [14, 1],
    );
    expect(
        status!(MemcpyBatchAsync_v12080(
            &mut to,
            &mut from,
            &mut 15,
            1,
            &mut attributes,
            &mut 0,
            1,
            &mut 0,
            stream
        )),
        old,
        [15, 1],
    );
    expect(
        status!(MemcpyBatchAsync_v13000(
            &to,
            &from.cast_const(),
            &16,
            1,
            &mut attributes,
            &mut 0,
            1,
            stream
        )),
        new,
        [16, 1],
    );
    expect(status!(Memcpy3DBatchAsync(1, &mut op, 0, stream)), any, [10, 3]);
    expect(status!(Memcpy3DBatchAsync_v12080(1, &mut op, &mut 0, 0, stream)), old, [10, 3]);
    expect(status!(Memcpy3DBatchAsync_v13000(1, &mut op, 0, stream)), new, [10, 3]);

    if has_copies_with_attributes(version) {
        expect(
            status!(MemcpyWithAttributesAsync(to, from, 17, &mut attributes, stream)),
            true,
            [17, 1],
        );
        expect(status!(Memcpy3DWithAttributesAsync(&mut op, 0, stream)), true, [10, 3]);
    }
}

fn has_copies_with_attributes(runtime_version: i32) -> bool {
    let mut driver_version = 0;
    call!(DriverGetVersion(&mut driver_version));
    runtime_version.min(driver_version) >= 13020
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_every_runtime_function_has_its_effect() {
    let others = env::var_os(OTHER_RUNTIMES)
        .map_or_else(Vec::new, |paths| env::split_paths(&paths).collect());
    let settings = others.into_iter().map(|path| Some((CHOSEN, path.into()))).chain([None]);
    if rig::rerun_alone(&settings.collect::<Vec<_>>()) {
        return;
    }
    let mut version = 0;
    call!(RuntimeGetVersion(&mut version));
    for has_flags in [false, true] {
        common::events_order_two_streams(|| runtime_style::new_event(has_flags));
    }
    common::a_captured_copy_runs_at_the_launch();
    common::copy_nodes_can_be_read_and_changed();
    common::fill_nodes_can_be_read_and_changed();
    common::random_nodes_and_batches_equal_run_on_host(version >= 12080);
    common::a_per_thread_table_uses_the_threads_stream();
    runtime_style::flat_and_pitched_copies(true);
    runtime_style::fills();
    runtime_style::flat_nodes_can_be_changed();
    runtime_style::memory_is_allocated_registered_and_described();
    runtime_style::devices_and_errors();
    batches(version);
    levels_and_planes();
    // The other tests of this program call the pinned allocations and the copies of `FUNCTIONS`.
    assert_all_called(&format!("runtime {version}"), signatures::cudart::SOURCES, |name| {
        name.contains("WithAttributes") && !has_copies_with_attributes(version)
            || ["cudaMallocHost", "cudaFreeHost"].contains(&name)
            || rig::FUNCTIONS.contains(&name)
    });
}
