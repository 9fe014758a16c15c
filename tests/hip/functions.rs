//! Every function, with its effect checked.

#[path = "../surface/buffer.rs"]
pub mod buffer;
#[path = "../surface/common.rs"]
pub mod common;
#[path = "../surface/driver_style.rs"]
mod driver_style;
#[path = "../surface/runtime_style.rs"]
mod runtime_style;

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use gpu_memcpy_sys::hip::{
    hipEvent_t as Event, hipExtent as Extent, hipGraph_t as Graph, hipGraphExec_t as GraphExec,
    hipGraphNode_t as Node, hipMemsetParams as Fill, hipPitchedPtr as PitchedPtr,
    hipStream_t as Stream, *,
};
use gpu_memcpy_sys::{Operand, Transfer};

use crate::rig::{self, Way, new_stream, table, version};
use crate::surface::{CALLED, assert_all_called, signatures};
use buffer::Buffer;
use common::rows;

fn allocate(bytes: usize) -> *mut c_void {
    let mut address = null_mut();
    call!(Malloc(&mut address, bytes));
    address
}

fn array(extent: [usize; 3]) -> *mut c_void {
    rig::new_array(4, extent).cast()
}

fn node_copy(transfer: Transfer<'_>) -> hipMemcpy3DParms {
    transfer.try_into().unwrap()
}

fn send(transfer: Transfer<'_>) {
    call!(DeviceSynchronize());
    call!(DrvMemcpy3D(&transfer.try_into().unwrap()));
    call!(DeviceSynchronize());
}

fn can_offset_opposite_arrays() -> bool {
    version() >= (6, 1)
}

fn calls_that_only_hip_has() {
    let (src, dst, stream) = (Buffer::source(), Buffer::target(), new_stream());
    call!(MemcpyWithStream(dst.address, src.address, 10, hipMemcpyKind::hipMemcpyDefault, stream));
    dst.expect_flat_copy(10);
    for way in Way::ALL {
        if let Some(status) = way.send(rows(src, dst, [12, 3]), [0; 2], stream) {
            status.result().unwrap();
            dst.expect_copy([0; 2], [0; 2], [12, 3]);
        }
    }

    let (mut pinned, mut memory_type) = (null_mut(), hipMemoryType(0));
    let mut question = hipPointer_attribute::HIP_POINTER_ATTRIBUTE_MEMORY_TYPE;
    call!(HostMalloc(&mut pinned, 64, hipHostMallocDefault));
    call!(DrvPointerGetAttributes(1, &mut question, &mut (&raw mut memory_type).cast(), pinned));
    assert_eq!(memory_type, hipMemoryType::hipMemoryTypeHost);
    call!(HostFree(pinned));

    let failure = status!(SetDevice(-1));
    assert!(
        failure.result().is_err()
            && [status!(PeekAtLastError()), status!(GetLastError())] == [failure; 2]
    );

    let (mut flags, mut device, mut multiprocessors) = (0, -1, 0);
    call!(HostMalloc(&mut pinned, 64, hipHostMallocWriteCombined));
    call!(HostGetFlags(&mut flags, pinned));
    call!(StreamGetDevice(stream, &mut device));
    let count = hipDeviceAttribute_t::hipDeviceAttributeMultiprocessorCount;
    call!(DeviceGetAttribute(&mut multiprocessors, count, device));
    assert!((flags, device) == (hipHostMallocWriteCombined, 0) && multiprocessors > 0);
    let gpu = hipMemLocation { type_: hipMemLocationType::hipMemLocationTypeDevice, id: device };
    assert_eq!(status!(MemGetAccess(&mut 0, &gpu, pinned)).result().is_err(), version() >= (6, 1));
    call!(HostFree(pinned));

    if version() >= (7, 1) {
        let (mut to, mut from, mut attributes) =
            (dst.address, src.address, hipMemcpyAttributes::default());
        let mut batch = |attributes, count| {
            status!(MemcpyBatchAsync(
                &mut to, &mut from, &mut 14, 1, attributes, &mut 0, count, &mut 0, stream
            ))
        };
        batch(null_mut(), 0).result().unwrap();
        dst.expect_flat_copy(14);
        attributes.srcAccessOrder = hipMemcpySrcAccessOrder::hipMemcpySrcAccessOrderStream;
        assert_eq!(batch(&raw mut attributes, 1), hipError_t::hipErrorNotSupported);
    }

    if version() >= (6, 3) {
        let (graph, mut node, mut stored) =
            (common::new_graph(), null_mut(), HIP_MEMCPY3D::default());
        let copy = |width| HIP_MEMCPY3D::try_from(rows(src, dst, [width, 2])).unwrap();
        call!(DrvGraphAddMemcpyNode(&mut node, graph, null(), 0, &copy(8), rig::context()));
        call!(DrvGraphMemcpyNodeSetParams(node, &copy(12)));
        call!(DrvGraphMemcpyNodeGetParams(node, &mut stored));
        assert_eq!(stored.WidthInBytes, 12);
        let executable = common::instantiate(graph);
        call!(DrvGraphExecMemcpyNodeSetParams(executable, node, &copy(16), rig::context()));
        common::launch(executable, stream);
        dst.expect_copy([0; 2], [0; 2], [16, 2]);
    }
}

/// HIP has mipmaps only on Windows, so only its refusals can be seen.
fn arrays_are_described_and_mipmaps_refused() {
    let (array, mut descriptor) = (rig::new_array(8, [16, 8, 0]), Default::default());
    call!(Array3DGetDescriptor(&mut descriptor, array));
    assert_eq!(
        Operand::from_hip_array(array, &descriptor),
        Ok(Operand::array_of(array.cast(), 8, [16, 8, 1]))
    );

    let (channels, extent) = (
        hipChannelFormatDesc { x: 8, ..Default::default() },
        Extent { width: 16, height: 8, depth: 0 },
    );
    assert_eq!(
        [
            status!(MipmappedArrayCreate(&mut null_mut(), &mut descriptor, 2)),
            status!(MallocMipmappedArray(&mut null_mut(), &channels, extent, 2, 0))
        ],
        [hipError_t::hipErrorNotSupported; 2]
    );
    for status in [
        status!(MipmappedArrayGetLevel(&mut null_mut(), null_mut(), 0)),
        status!(GetMipmappedArrayLevel(&mut null_mut(), null(), 0)),
        status!(MipmappedArrayDestroy(null_mut())),
        status!(FreeMipmappedArray(null_mut())),
    ] {
        assert!(status.result().is_err());
    }
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_every_function_has_its_effect() {
    let _turn = rig::take_turn();
    // The calls of the tests that came earlier must not count.
    CALLED.lock().unwrap().clear();
    for has_flags in [false, true] {
        common::events_order_two_streams(|| runtime_style::new_event(has_flags));
    }
    common::a_captured_copy_runs_at_the_launch();
    common::copy_nodes_can_be_read_and_changed();
    common::fill_nodes_can_be_read_and_changed();
    common::random_nodes_and_batches_equal_run_on_host(version() >= (7, 1));
    common::a_per_thread_table_uses_the_threads_stream();
    runtime_style::flat_and_pitched_copies(version() >= (6, 2));
    runtime_style::fills();
    runtime_style::flat_nodes_can_be_changed();
    runtime_style::memory_is_allocated_registered_and_described();
    runtime_style::devices_and_errors();
    driver_style::flat_copies(version() >= (6, 2));
    driver_style::flat_fills();
    if version() >= (7, 1) {
        driver_style::pitched_fills();
    }
    driver_style::memory_and_devices_are_described();
    driver_style::a_stream_writes_a_word();
    driver_style::a_graph_owns_an_object();
    calls_that_only_hip_has();
    arrays_are_described_and_mipmaps_refused();
    assert_all_called("HIP", signatures::hip::SOURCES, |name| {
        // The engine's tests load and launch kernels.
        name.starts_with("hipModule")
            || !table().has(name)
            || version() == (6, 1) && name == "hipDrvGraphAddMemcpyNode"
    });
}
