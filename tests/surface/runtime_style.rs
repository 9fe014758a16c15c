//! What the CUDA runtime and HIP have in common.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use gpu_memcpy_sys::{Operand, Transfer};

use super::buffer::{Buffer, PITCH};
use super::common::{instantiate, launch, new_graph, rows};
use super::{Extent, PitchedPtr, new_stream, node_copy, send, table};
use crate::support::pattern;

const DEVICE_TO_DEVICE: u32 = 3;

pub fn flat_and_pitched_copies(has_array_to_array: bool) {
    let (src, dst, stream) = (Buffer::source(), Buffer::target(), new_stream());
    let (from, to, kind) = (src.address, dst.address, DEVICE_TO_DEVICE.into());
    call!(Memcpy(to, from, 10, kind));
    dst.expect_flat_copy(10);
    call!(MemcpyAsync(to, from, 11, kind, stream));
    dst.expect_flat_copy(11);
    call!(MemcpyPeer(to, 0, from, 0, 12));
    dst.expect_flat_copy(12);
    call!(MemcpyPeerAsync(to, 0, from, 0, 13, stream));
    dst.expect_flat_copy(13);
    call!(Memcpy2D(to, PITCH, from, PITCH, 10, 3, kind));
    dst.expect_copy([0; 2], [0; 2], [10, 3]);
    call!(Memcpy2DAsync(to, PITCH, from, PITCH, 11, 4, kind, stream));
    dst.expect_copy([0; 2], [0; 2], [11, 4]);
    call!(Memcpy3D(&node_copy(rows(src, dst, [12, 5]))));
    dst.expect_copy([0; 2], [0; 2], [12, 5]);

    let (full, blank) = (Buffer::array([8, 0]).patterned(), Buffer::array([8, 0]));
    call!(Memcpy2DToArray(blank.address.cast(), 8, 1, from, PITCH, 12, 3, kind));
    blank.expect_copy([0; 2], [8, 1], [12, 3]);
    call!(Memcpy2DToArrayAsync(blank.address.cast(), 4, 2, from, PITCH, 16, 3, kind, stream));
    blank.expect_copy([0; 2], [4, 2], [16, 3]);
    call!(Memcpy2DFromArray(to, PITCH, full.address.cast(), 8, 1, 12, 3, kind));
    dst.expect_copy([8, 1], [0; 2], [12, 3]);
    call!(Memcpy2DFromArrayAsync(to, PITCH, full.address.cast(), 4, 2, 16, 3, kind, stream));
    dst.expect_copy([4, 2], [0; 2], [16, 3]);
    if has_array_to_array {
        call!(Memcpy2DArrayToArray(
            blank.address.cast(),
            4,
            1,
            full.address.cast(),
            8,
            2,
            12,
            3,
            kind
        ));
        blank.expect_copy([8, 2], [4, 1], [12, 3]);
    }
}

pub fn fills() {
    let (dst, stream) = (Buffer::target(), new_stream());
    call!(Memset(dst.address, 1, 10));
    dst.expect_fill(&[1], 10, &[0]);
    call!(MemsetAsync(dst.address, 0x102, 11, stream));
    dst.expect_fill(&[2], 11, &[0]);
    call!(Memset2D(dst.address, PITCH, 3, 10, 2));
    dst.expect_fill(&[3], 10, &[0, 1]);
    call!(Memset2DAsync(dst.address, PITCH, 4, 11, 3, stream));
    dst.expect_fill(&[4], 11, &[0, 1, 2]);
    let volume = PitchedPtr { ptr: dst.address, pitch: PITCH, xsize: PITCH, ysize: 4 };
    call!(Memset3D(volume, 5, Extent { width: 10, height: 2, depth: 2 }));
    dst.expect_fill(&[5], 10, &[0, 1, 4, 5]);
    call!(Memset3DAsync(volume, 6, Extent { width: 11, height: 1, depth: 2 }, stream));
    dst.expect_fill(&[6], 11, &[0, 4]);
}

pub fn flat_nodes_can_be_changed() {
    let (src, dst, stream, graph) = (Buffer::source(), Buffer::target(), new_stream(), new_graph());
    let (from, to, kind, mut node) =
        (src.address, dst.address, DEVICE_TO_DEVICE.into(), null_mut());
    call!(GraphAddMemcpyNode1D(&mut node, graph, null(), 0, to, from, 10, kind));
    launch(instantiate(graph), stream);
    dst.expect_flat_copy(10);
    call!(GraphMemcpyNodeSetParams1D(node, to, from, 11, kind));
    let executable = instantiate(graph);
    launch(executable, stream);
    dst.expect_flat_copy(11);
    call!(GraphExecMemcpyNodeSetParams1D(executable, node, to, from, 12, kind));
    launch(executable, stream);
    dst.expect_flat_copy(12);
}

pub fn new_event(has_flags: bool) -> super::Event {
    let mut event = null_mut();
    if has_flags {
        call!(EventCreateWithFlags(&mut event, 0))
    } else {
        call!(EventCreate(&mut event))
    }
    event
}

/// The number of the memory's type: 0 for pageable, 1 for pinned, 2 for device and 3 for managed.
fn memory_type(address: *const c_void) -> u32 {
    let mut attributes = Default::default();
    call!(PointerGetAttributes(&mut attributes, address));
    attributes.type_.into()
}

/// Asserts that a copy through the 64 bytes at `address` keeps its bytes.
fn assert_holds_bytes(address: *mut c_void) {
    let (memory, mut result) = (Operand::unified(address, 64), [0_u8; 64]);
    send(Transfer::of::<u8>(Operand::host(&pattern(64)), memory, [64, 1, 1]).unwrap());
    send(Transfer::of::<u8>(memory, Operand::host_mut(&mut result), [64, 1, 1]).unwrap());
    assert_eq!(result[..], pattern(64));
}

pub fn memory_is_allocated_registered_and_described() {
    let (mut bytes, mut on_gpu) = (vec![0_u8; 1 << 20], null_mut());
    let host = bytes.as_mut_ptr().cast();
    assert_eq!([memory_type(host), memory_type(Buffer::target().address)], [0, 2]);
    call!(HostRegister(host, bytes.len(), 0));
    call!(HostGetDevicePointer(&mut on_gpu, host, 0));
    assert_holds_bytes(on_gpu);
    assert_eq!((memory_type(host), &bytes[..64]), (1, &pattern(64)[..]));
    call!(HostUnregister(host));
    assert_eq!(memory_type(host), 0);

    let (mut address, mut pitch, mut volume, stream) =
        (null_mut(), 0, PitchedPtr::default(), new_stream());
    call!(MallocManaged(&mut address, 64, 1));
    assert_holds_bytes(address);
    call!(Free(address));
    call!(MallocPitch(&mut address, &mut pitch, 10, 8));
    call!(Malloc3D(&mut volume, Extent { width: 10, height: 3, depth: 2 }));
    assert!(pitch >= 10 && volume.pitch >= 10 && volume.ysize == 3);
    call!(MallocAsync(&mut address, 64, stream));
    call!(StreamSynchronize(stream));
    assert_holds_bytes(address);
    call!(FreeAsync(address, stream));
    call!(StreamSynchronize(stream));

    let (array, mut channels, mut extent, mut flags) =
        (Buffer::array([8, 2]), Default::default(), Extent::default(), 77);
    call!(ArrayGetInfo(&mut channels, &mut extent, &mut flags, array.address.cast()));
    assert_eq!(
        (channels.x, extent.width, extent.height, extent.depth, flags),
        (32, PITCH / 4, 8, 2, 0)
    );
    call!(FreeArray(array.address.cast()));
}

pub fn devices_and_errors() {
    const INVALID_DEVICE: u32 = 101;
    let [mut count, mut device, mut can_access, mut driver, mut runtime] = [-1; 5];
    call!(GetDeviceCount(&mut count));
    call!(SetDevice(0));
    call!(GetDevice(&mut device));
    call!(DriverGetVersion(&mut driver));
    call!(RuntimeGetVersion(&mut runtime));
    call!(DeviceCanAccessPeer(&mut can_access, 0, count - 1));
    assert!(device == 0 && driver > 0 && runtime > 0 && (0..count.min(2)).contains(&can_access));
    if can_access == 1 {
        call!(DeviceEnablePeerAccess(count - 1, 0));
        call!(DeviceDisablePeerAccess(count - 1));
    }
    assert!(status!(DeviceDisablePeerAccess(count)).result().is_err());
    let error = status!(DeviceEnablePeerAccess(count, 0));
    assert_eq!((u32::from(error), status!(GetLastError())), (INVALID_DEVICE, error));
    let [name, text] = [status!(GetErrorName(error)), status!(GetErrorString(error))]
        .map(|text| unsafe { std::ffi::CStr::from_ptr(text) }.to_str().unwrap());
    assert!(name == format!("{error:?}") && text.contains("device"), "{name} {text}");
    let mut stream = null_mut();
    call!(StreamCreate(&mut stream));
    call!(StreamQuery(stream));
}
