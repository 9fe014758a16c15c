//! Operands made from the vendors' descriptions of arrays.

mod support;

use std::ptr::dangling_mut;

use gpu_memcpy_sys::cuda::{CUarray_format as Format, *};
use gpu_memcpy_sys::cudart::{cudaChannelFormatKind as ChannelKind, *};
use gpu_memcpy_sys::hip::*;
use gpu_memcpy_sys::{Operand, Transfer, TransferError, TransferErrorKind as Kind};
use support::assert_refused;

fn driver_array(format: Format, channels: u32) -> Result<Operand<'static>, TransferError> {
    let descriptor = CUDA_ARRAY3D_DESCRIPTOR {
        Width: 14,
        Height: 10,
        Format: format,
        NumChannels: channels,
        ..Default::default()
    };
    Operand::from_cuda_array(dangling_mut(), &descriptor)
}

fn runtime_array(
    f: ChannelKind,
    [x, y, z, w]: [i32; 4],
) -> Result<Operand<'static>, TransferError> {
    let extent = cudaExtent { width: 14, height: 10, depth: 0 };
    Operand::from_cudart_array(dangling_mut(), &cudaChannelFormatDesc { x, y, z, w, f }, extent)
}

#[test]
fn the_three_apis_describe_an_array_alike() {
    let on_hip = HIP_ARRAY3D_DESCRIPTOR {
        Width: 14,
        Height: 10,
        Format: hipArray_Format::HIP_AD_FORMAT_HALF,
        NumChannels: 4,
        ..Default::default()
    };
    for operand in [
        driver_array(Format::CU_AD_FORMAT_HALF, 4),
        runtime_array(ChannelKind::cudaChannelFormatKindFloat, [16; 4]),
        Operand::from_hip_array(dangling_mut(), &on_hip),
    ] {
        assert_eq!(operand, Ok(Operand::array_of(dangling_mut(), 8, [14, 10, 1])));
    }
    assert_eq!(
        driver_array(Format::CU_AD_FORMAT_BC7_UNORM, 4),
        runtime_array(ChannelKind::cudaChannelFormatKindUnsignedBlockCompressed7, [8; 4])
    );
}

#[test]
fn only_the_runtimes_parms_count_the_texels_of_blocks() {
    let array = driver_array(Format::CU_AD_FORMAT_BC1_UNORM, 4).unwrap();
    assert_eq!((array.array_element_size(), array.array_extent()), (Some(8), Some([4, 3, 1])));
    let linear = Operand::device(0x1000_u64, 1 << 20);
    let original = Transfer::of::<u64>(array.at([1, 2, 0]), linear, [3, 1, 1]).unwrap();
    let remade = Transfer::of::<u64>(original.src(), original.dst(), original.extent()).unwrap();
    for transfer in [original, remade] {
        let copy = CUDA_MEMCPY3D::from(transfer);
        assert_eq!([copy.srcXInBytes, copy.srcY, copy.WidthInBytes, copy.Height], [8, 2, 24, 1]);
        let op = cudaMemcpy3DBatchOp::try_from(transfer).unwrap();
        assert_eq!([op.extent.width, op.extent.height], [3, 1]);
        let parms = cudaMemcpy3DParms::try_from(transfer).unwrap();
        assert_eq!(
            [parms.srcPos.x, parms.srcPos.y, parms.extent.width, parms.extent.height],
            [4, 8, 12, 4]
        );
        assert_eq!([parms.dstPtr.pitch, parms.dstPtr.ysize], [24, 1]);
    }
    assert_refused(
        Transfer::of::<u64>(array, linear, [14, 10, 1]),
        Kind::OutOfBounds,
        "source x + width is 14, but the array has only 4",
    );
}

#[test]
fn formats_that_a_copy_cannot_take_are_refused() {
    assert_refused(
        driver_array(Format::CU_AD_FORMAT_NV12, 3),
        Kind::Unsupported,
        "array format 176 is planar",
    );
    assert_refused(
        runtime_array(ChannelKind::cudaChannelFormatKindNV12, [8, 8, 8, 0]),
        Kind::Unsupported,
        "array format 4 is planar",
    );
    for unknown in [
        driver_array(Format(0xff), 1),
        driver_array(Format::CU_AD_FORMAT_FLOAT, 3),
        runtime_array(ChannelKind(99), [8; 4]),
        runtime_array(ChannelKind::cudaChannelFormatKindSigned, [i32::MAX, 16, -8, 0]),
    ] {
        assert_refused(unknown, Kind::ElementSize, "array format");
    }
    let (packed, mut pixel) = (driver_array(Format::CU_AD_FORMAT_YUY2, 4).unwrap(), [0_u32]);
    let transfer = Transfer::of::<u32>(packed, Operand::host_mut(&mut pixel), [1; 3]).unwrap();
    assert_refused(
        cudaMemcpy3DParms::try_from(transfer),
        Kind::Unsupported,
        "source is a packed video array",
    );
    for other in [packed, Operand::device(0x1000_u64, 4), Operand::unified(0x1000_u64, 4)] {
        assert_refused(
            Transfer::of::<u32>(packed, other, [1; 3]),
            Kind::Unsupported,
            "source is a packed video array, which the driver copies only to and from host memory",
        );
    }
}
