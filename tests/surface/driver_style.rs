//! What the CUDA driver and HIP have in common.

use std::ptr::null_mut;

use super::buffer::{Buffer, PITCH};
use super::{new_stream, table};
use crate::support::pattern;

/// With `has_all`, this includes the copies that HIP gained in 6.2.
pub fn flat_copies(has_all: bool) {
    let (src, dst, stream) = (Buffer::source(), Buffer::target(), new_stream());
    let (from, to, bytes) = (src.address as _, dst.address as _, pattern(PITCH));
    let host = bytes.as_ptr().cast();
    let download = |copy: &dyn Fn(*mut std::ffi::c_void)| {
        let mut result = [0_u8; PITCH];
        copy(result.as_mut_ptr().cast());
        call!(StreamSynchronize(stream));
        result.into_iter().take_while(|byte| *byte != 0).collect::<Vec<_>>()
    };
    call!(MemcpyHtoD _v2(to, host, 10));
    dst.expect_flat_copy(10);
    call!(MemcpyHtoDAsync _v2(to, host, 11, stream));
    dst.expect_flat_copy(11);
    call!(MemcpyDtoD _v2(to, from, 12));
    dst.expect_flat_copy(12);
    call!(MemcpyDtoDAsync _v2(to, from, 13, stream));
    dst.expect_flat_copy(13);
    assert_eq!(download(&|to| call!(MemcpyDtoH _v2(to, from, 14))), bytes[..14]);
    assert_eq!(download(&|to| call!(MemcpyDtoHAsync _v2(to, from, 15, stream))), bytes[..15]);

    let (full, blank) = (Buffer::array([0, 0]).patterned(), Buffer::array([0, 0]));
    let (from_array, to_array) = (full.address.cast(), blank.address.cast());
    call!(MemcpyHtoA _v2(to_array, 4, host, 8));
    blank.expect_copy([0; 2], [4, 0], [8, 1]);
    assert_eq!(download(&|to| call!(MemcpyAtoH _v2(to, from_array, 4, 8))), bytes[4..12]);
    if has_all {
        call!(MemcpyHtoAAsync _v2(to_array, 8, host, 12, stream));
        blank.expect_copy([0; 2], [8, 0], [12, 1]);
        assert_eq!(
            download(&|to| call!(MemcpyAtoHAsync _v2(to, from_array, 8, 4, stream))),
            bytes[8..12]
        );
        call!(MemcpyDtoA _v2(to_array, 4, from, 16));
        blank.expect_copy([0; 2], [4, 0], [16, 1]);
        call!(MemcpyAtoD _v2(to, from_array, 4, 16));
        dst.expect_copy([4, 0], [0; 2], [16, 1]);
        call!(MemcpyAtoA _v2(to_array, 8, from_array, 4, 12));
        blank.expect_copy([4, 0], [8, 0], [12, 1]);
    }
}

pub fn flat_fills() {
    let (dst, stream) = (Buffer::target(), new_stream());
    let to = dst.address as _;
    call!(MemsetD8 _v2(to, 1, 5));
    dst.expect_fill(&[1], 5, &[0]);
    call!(MemsetD8Async(to, 2, 6, stream));
    dst.expect_fill(&[2], 6, &[0]);
    call!(MemsetD16 _v2(to, 0x0201, 5));
    dst.expect_fill(&[1, 2], 10, &[0]);
    call!(MemsetD16Async(to, 0x0302, 6, stream));
    dst.expect_fill(&[2, 3], 12, &[0]);
    call!(MemsetD32 _v2(to, 0x0403_0201, 5));
    dst.expect_fill(&[1, 2, 3, 4], 20, &[0]);
    call!(MemsetD32Async(to, 0x0504_0302, 6, stream));
    dst.expect_fill(&[2, 3, 4, 5], 24, &[0]);
}

pub fn pitched_fills() {
    let (dst, stream) = (Buffer::target(), new_stream());
    let to = dst.address as _;
    call!(MemsetD2D8 _v2(to, PITCH, 1, 16, 2));
    dst.expect_fill(&[1], 16, &[0, 1]);
    call!(MemsetD2D8Async(to, PITCH, 2, 16, 3, stream));
    dst.expect_fill(&[2], 16, &[0, 1, 2]);
    call!(MemsetD2D16 _v2(to, PITCH, 0x0201, 8, 2));
    dst.expect_fill(&[1, 2], 16, &[0, 1]);
    call!(MemsetD2D16Async(to, PITCH, 0x0302, 8, 3, stream));
    dst.expect_fill(&[2, 3], 16, &[0, 1, 2]);
    call!(MemsetD2D32 _v2(to, PITCH, 0x0403_0201, 4, 2));
    dst.expect_fill(&[1, 2, 3, 4], 16, &[0, 1]);
    call!(MemsetD2D32Async(to, PITCH, 0x0504_0302, 4, 3, stream));
    dst.expect_fill(&[2, 3, 4, 5], 16, &[0, 1, 2]);
}

pub fn memory_and_devices_are_described() {
    const MEMORY_TYPE: u32 = 2;
    const DEVICE_MEMORY: u32 = 2;
    let (buffer, mut start, mut len, mut memory_type) =
        (Buffer::target(), null_mut::<u8>() as _, 0, 0_u32);
    let inside = buffer.address.wrapping_byte_add(9) as _;
    call!(MemGetAddressRange _v2(&mut start, &mut len, inside));
    call!(PointerGetAttribute((&raw mut memory_type).cast(), MEMORY_TYPE.into(), inside));
    assert_eq!(
        (start as usize, len, memory_type),
        (buffer.address as usize, buffer.len(), DEVICE_MEMORY)
    );

    let (mut flat, mut volume, mut array) = (Default::default(), Default::default(), null_mut());
    call!(ArrayGetDescriptor _v2(&mut flat, Buffer::array([8, 0]).address.cast()));
    call!(Array3DGetDescriptor _v2(&mut volume, Buffer::array([8, 2]).address.cast()));
    assert_eq!(
        [flat.Width, flat.Height, volume.Width, volume.Height, volume.Depth],
        [16, 8, 16, 8, 2]
    );
    call!(Array3DCreate _v2(&mut array, &volume));
    call!(ArrayDestroy(array));

    let (mut device, mut name) = (-1, [0; 64]);
    call!(Init(0));
    call!(DeviceGet(&mut device, 0));
    call!(DeviceGetName(name.as_mut_ptr(), 64, device));
    assert!(device == 0 && name[0] != 0);
}

pub fn a_stream_writes_a_word() {
    let (word, stream, mut flags) = (Buffer::target(), new_stream(), 0);
    call!(StreamGetFlags(stream, &mut flags));
    call!(StreamWriteValue32 _v2(stream, word.address as _, 0x0403_0201, 0));
    call!(StreamSynchronize(stream));
    let mut written = [0_u8; 4];
    call!(MemcpyDtoH _v2(written.as_mut_ptr().cast(), word.address as _, 4));
    assert_eq!((flags, written), (1, [1, 2, 3, 4]));
}

pub fn a_graph_owns_an_object() {
    use std::sync::mpsc::{Sender, channel};

    unsafe extern "C" fn destroy(sender: *mut std::ffi::c_void) {
        unsafe { Box::<Sender<()>>::from_raw(sender.cast()) }.send(()).unwrap();
    }
    let ((sender, destroyed), stream) = (channel::<()>(), super::new_stream());
    let (mut object, mut captured, mut status) = (null_mut(), null_mut(), 0.into());
    let sender = Box::into_raw(Box::new(sender)).cast();
    call!(UserObjectCreate(&mut object, sender, Some(destroy), 1, 1));
    let (graph, _) = super::common::capture(stream, || {
        let (id, nodes, count) = (&mut 0, &mut std::ptr::null(), &mut 0);
        call!(StreamGetCaptureInfo_v2(stream, &mut status, id, &mut captured, nodes, count));
        call!(GraphRetainUserObject(captured, object, 1, 0));
    });
    call!(UserObjectRelease(object, 1));
    assert!(graph == captured && u32::from(status) == 1 && destroyed.try_recv().is_err());
    call!(GraphDestroy(graph));
    destroyed.recv_timeout(std::time::Duration::from_secs(10)).unwrap();
}
