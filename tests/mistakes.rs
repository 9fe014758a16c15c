//! Mistakes that people make with pitched copies, and inputs that only look like mistakes.

mod support;

use std::ptr::{self, null_mut};

use gpu_memcpy_sys::cuda::*;
use gpu_memcpy_sys::cudart::*;
use gpu_memcpy_sys::hip::*;
use gpu_memcpy_sys::{Memcpy3DParams, Operand, Transfer, TransferError, TransferErrorKind as Kind};
use support::assert_refused;

const BASE: u64 = 0x7000_0000_0000;

fn device() -> Operand<'static> {
    Operand::device(BASE, usize::MAX)
}

fn array() -> Operand<'static> {
    Operand::array(ptr::dangling_mut())
}

fn normal_form(transfer: Result<Transfer<'_>, TransferError>) -> CUDA_MEMCPY3D_v2 {
    transfer.unwrap().into()
}

#[test]
fn negative_numbers_cast_to_usize() {
    let negative = -1920_isize as usize;
    let copy = |src, extent| Transfer::of::<u8>(src, device(), extent);
    for rows in [1, 1080] {
        assert_refused(
            copy(device().pitch(negative), [1920, rows, 1]),
            Kind::Pitch,
            "source pitch 18446744073709549696 is -1920",
        );
    }
    assert_refused(
        Transfer::of::<u8>(device(), device().pitch(negative), [1; 3]),
        Kind::Pitch,
        "destination pitch",
    );
    assert_refused(
        copy(device().slice_pitch(negative), [1; 3]),
        Kind::SliceHeight,
        "source slice pitch",
    );
    assert_refused(
        copy(device().slice_height(negative), [1; 3]),
        Kind::SliceHeight,
        "source slice height",
    );
    assert_refused(copy(array().at([0, negative, 0]), [1; 3]), Kind::Overflow, "source y");
    assert_refused(copy(device(), [negative, 1, 1]), Kind::Overflow, "width");

    let descriptor = CUDA_MEMCPY3D { srcPitch: negative, ..normal_form(copy(device(), [1; 3])) };
    assert_refused(descriptor.validate(), Kind::Pitch, "source pitch");
}

#[test]
fn an_empty_tensor_with_a_dangling_pointer() {
    let dangling = Operand::host_mut_ptr(ptr::dangling_mut::<f32>(), 0);
    for (extent, pitch) in [([64, 0, 1], 256), ([0, 64, 1], 0), ([64, 64, 0], 256)] {
        let transfer = Transfer::of::<f32>(dangling.pitch(pitch), dangling, extent).unwrap();
        assert!(transfer.is_empty());
        assert_eq!(unsafe { transfer.run_on_host() }, Ok(()));
        let descriptor = CUDA_MEMCPY3D::from(transfer);
        assert_eq!([descriptor.WidthInBytes, descriptor.Height, descriptor.Depth], [0; 3]);
        assert!(
            CUDA_MEMCPY2D::try_from(transfer).is_ok()
                && cudaMemcpy3DPeerParms::from_transfer(transfer, 0, 0).is_ok()
        );
    }
}

#[test]
fn an_origin_without_its_strides() {
    let copy = |src, extent| Transfer::of::<u8>(src, device(), extent);
    assert_refused(
        copy(device().pitch(8).at([0, 0, 2]), [4; 3]),
        Kind::SliceHeight,
        "source has an origin but no slice height",
    );
    assert_refused(
        copy(device().pitch(8).at([1, 0, 0]), [4; 3]),
        Kind::SliceHeight,
        "source has an origin but no slice height",
    );
    assert_refused(
        copy(device().at([1, 0, 0]), [4, 2, 1]),
        Kind::Pitch,
        "source has an origin but no pitch",
    );
    assert_refused(
        copy(device().at([0, 1, 0]), [4, 1, 1]),
        Kind::Pitch,
        "source has an origin but no pitch",
    );
    assert_refused(copy(device().pitch(0), [4, 1, 1]), Kind::Pitch, "source pitch 0 is less");
    assert_eq!(normal_form(copy(device().at([3, 0, 0]), [4, 1, 1])).srcDevice, BASE + 3);
}

#[test]
fn x_counts_elements() {
    let grid: Vec<f64> = (0..64).map(f64::from).collect();
    let mut face = [0.0; 16];
    let source = Operand::host(&grid).pitch(32).slice_height(4).at([1, 0, 0]);
    let transfer = Transfer::of::<f64>(source, Operand::host_mut(&mut face), [1, 4, 4]).unwrap();
    let descriptor = CUDA_MEMCPY3D::from(transfer);
    assert_eq!((descriptor.srcHost.addr() - grid.as_ptr().addr(), descriptor.WidthInBytes), (8, 8));
    unsafe { transfer.run_on_host() }.unwrap();
    assert_eq!(face, std::array::from_fn(|row| grid[4 * row + 1]));
}

#[test]
fn a_single_rows_offset_is_in_the_address() {
    let transfer =
        Transfer::of::<u8>(device().pitch(8).at([0, 1, 0]), device(), [8, 1, 1]).unwrap();
    let descriptor = CUDA_MEMCPY2D::try_from(transfer).unwrap();
    assert_eq!((descriptor.src_device, descriptor.src_y), (BASE + 8, 0));
}

#[test]
fn a_slice_pitch_that_is_not_whole_rows() {
    let copy =
        |bytes| Transfer::of::<u8>(device().pitch(64).slice_pitch(bytes), device(), [32, 3, 2]);
    assert_refused(
        copy(160),
        Kind::SliceHeight,
        "source slice pitch 160 is not a multiple of the pitch 64",
    );
    assert_refused(
        copy(128),
        Kind::SliceHeight,
        "source slice height 2 is less than y + height = 3 rows",
    );
    assert_eq!(normal_form(copy(192)).srcHeight, 3);
}

#[test]
fn a_region_that_ends_with_its_buffer() {
    for (pitch, end) in [(256, 16384), (512, 32512)] {
        let copy = |len| {
            Transfer::of::<u8>(device(), Operand::device(BASE, len).pitch(pitch), [256, 64, 1])
        };
        assert!(copy(end).is_ok());
        assert_refused(
            copy(end - 1),
            Kind::OutOfBounds,
            &format!(
                "destination region needs {end} bytes, but the buffer has {}; it ends in row 63",
                end - 1
            ),
        );
    }
}

#[test]
fn xsize_matters_only_to_hip() {
    let transfer = Transfer::of::<u8>(device(), device(), [1024, 4, 1]).unwrap();
    let mut cuda = cudaMemcpy3DParms::try_from(transfer).unwrap();
    let mut hip = hipMemcpy3DParms::try_from(transfer).unwrap();
    (cuda.srcPtr.xsize, cuda.dstPtr.xsize, hip.srcPtr.xsize) = (1, 1025, 1025);
    assert_eq!(cuda.validate(), Ok(()));
    assert_refused(hip.validate(), Kind::Pitch, "source pitch 1024 is less than xsize = 1025");
}

#[test]
fn an_address_in_the_wrong_field() {
    let transfer = Transfer::of::<u8>(Operand::unified(BASE, 4), device(), [4, 1, 1]).unwrap();
    let cuda = CUDA_MEMCPY3D { srcHost: BASE as _, srcDevice: 0, ..transfer.into() };
    assert_refused(
        cuda.validate(),
        Kind::NullAddress,
        "source is unified memory, which is read from srcDevice",
    );
    let flat = CUDA_MEMCPY2D {
        dst_memory_type: CUmemorytype::Host.into(),
        ..transfer.try_into().unwrap()
    };
    assert_refused(
        flat.validate(),
        Kind::NullAddress,
        "destination is host memory, which is read from dst_host",
    );
}

#[test]
fn an_unset_or_foreign_memory_type() {
    let cuda = CUDA_MEMCPY2D {
        src_device: BASE,
        dst_device: BASE,
        width_in_bytes: 4,
        height: 4,
        ..Default::default()
    };
    assert_refused(cuda.validate(), Kind::MemoryType, "source memory type is unset");
    let good =
        HIP_MEMCPY3D::try_from(Transfer::of::<u8>(device(), device(), [4; 3]).unwrap()).unwrap();
    let hip = HIP_MEMCPY3D { dstMemoryType: hipMemoryType::hipMemoryTypeManaged, ..good };
    assert_refused(hip.validate(), Kind::MemoryType, "destination memory type 3 is not");
}

#[test]
fn sizes_past_32_bits() {
    let image = Operand::device(BASE, 8000 * 6000 * 48).pitch(8000 * 48);
    assert_eq!(normal_form(Transfer::new(image, image, [8000, 6000, 1], 48)).WidthInBytes, 384_000);
    assert_eq!(
        normal_form(Transfer::new(image.at([7999, 5999, 0]), image, [1; 3], 48)).srcDevice,
        BASE + 2_303_999_952
    );

    let wide = Transfer::of::<u8>(device().pitch(1 << 31), device(), [4, 2, 1]).unwrap();
    assert!(cudaMemcpy3DParms::try_from(wide).is_ok());
    assert_refused(
        hipMemcpy3DParms::try_from(wide),
        Kind::Unsupported,
        "source pitch 2147483648 is 2 GiB - 1 or more",
    );
}

#[test]
fn zero_strides_mean_what_each_api_says() {
    let transfer = Transfer::of::<u8>(device(), device(), [4, 2, 2]).unwrap();
    let cuda =
        CUDA_MEMCPY3D { srcXInBytes: 1, srcY: 1, srcPitch: 0, srcHeight: 0, ..transfer.into() };
    let filled = normal_form(Transfer::try_from(&cuda));
    assert_eq!((filled.srcDevice, filled.srcPitch, filled.srcHeight), (BASE + 6, 5, 3));

    let hip = HIP_MEMCPY3D { srcPitch: 0, srcHeight: 0, ..transfer.try_into().unwrap() };
    assert_eq!(hip.validate(), Ok(()));
    assert_refused(
        HIP_MEMCPY3D { srcXInBytes: 1, ..hip }.validate(),
        Kind::Pitch,
        "source pitch 4 is less than x + width = 5 bytes",
    );
    assert_refused(
        HIP_MEMCPY3D { srcY: 1, ..hip }.validate(),
        Kind::SliceHeight,
        "source slice height 2 is less",
    );
    assert_eq!(HIP_MEMCPY3D { srcY: 1, Depth: 1, ..hip }.validate(), Ok(()));

    assert_refused(
        HIP_MEMCPY3D { srcHeight: 3, ..hip }.validate(),
        Kind::Pitch,
        "source pitch is 0, which makes HIP",
    );
    let mut row =
        hipMemcpy3DParms::try_from(Transfer::of::<u8>(device(), device(), [4, 1, 1]).unwrap())
            .unwrap();
    row.dstPtr.pitch = 0;
    assert_refused(row.validate(), Kind::Pitch, "destination pitch 0 is less than x + width = 4");
    assert_refused(hipMemcpy3DParms::default().validate(), Kind::NullAddress, "source is null");

    let mut runtime = cudaMemcpy3DParms::try_from(transfer).unwrap();
    runtime.dstPtr.pitch = 0;
    assert_refused(
        runtime.validate(),
        Kind::Pitch,
        "destination pitch 0 is less than width = 4 bytes",
    );
}

#[test]
fn fields_that_must_be_zero() {
    let good = normal_form(Transfer::of::<u8>(device(), device(), [4; 3]));
    assert_refused(
        CUDA_MEMCPY3D { srcLOD: 1, ..good }.validate(),
        Kind::Reserved,
        "source level of detail is 1",
    );
    assert_refused(
        CUDA_MEMCPY3D { reserved1: BASE as _, ..good }.validate(),
        Kind::Reserved,
        "destination reserved pointer",
    );
}

#[test]
fn operands_that_cannot_serve() {
    assert_refused(
        Transfer::of::<u8>(device(), Operand::host(&[0_u8; 4]), [4, 1, 1]),
        Kind::ReadOnly,
        "destination is read-only",
    );
    assert_refused(
        Transfer::of::<u8>(Operand::array(null_mut()), device(), [1; 3]),
        Kind::NullAddress,
        "source is null",
    );
    assert_refused(
        Transfer::of::<()>(device(), device(), [1; 3]),
        Kind::ElementSize,
        "element size is 0",
    );
    assert_refused(
        Transfer::of::<u8>(Operand::device(u64::MAX, 8), device(), [8, 1, 1]),
        Kind::Overflow,
        "source region",
    );
}

#[test]
fn an_arrays_element_size_is_never_guessed() {
    let typed = Transfer::of::<f32>(device(), array().at([2, 0, 1]), [3, 2, 1]).unwrap();
    let parms = cudaMemcpy3DParms::try_from(typed).unwrap();
    assert_eq!((parms.dstPos.x, parms.extent.width, parms.srcPtr.pitch), (2, 3, 12));
    assert_eq!(parms.validate(), Ok(()));

    let unknown = "destination is an array of unknown element size";
    assert_refused(Transfer::try_from(&parms), Kind::ElementSize, unknown);
    let in_bytes = Memcpy3DParams::new(12, 12, 12, 2, 1, 2, 2).between(device(), array());
    for untyped in [Transfer::try_from(&CUDA_MEMCPY3D::from(typed)), in_bytes] {
        assert_refused(hipMemcpy3DParms::try_from(untyped.unwrap()), Kind::ElementSize, unknown);
    }
    assert_refused(
        CUDA_MEMCPY2D::try_from(typed),
        Kind::Unsupported,
        "destination is an array with z above 0",
    );
    assert_refused(unsafe { typed.run_on_host() }, Kind::Unsupported, "destination is an array");
}

#[test]
fn a_kind_that_contradicts_an_array() {
    let good =
        cudaMemcpy3DParms::try_from(Transfer::of::<u8>(array(), array(), [4; 3]).unwrap()).unwrap();
    let with = |kind| cudaMemcpy3DParms { kind, ..good }.validate();
    assert_refused(
        with(cudaMemcpyKind::cudaMemcpyHostToDevice),
        Kind::MemoryType,
        "source is an array, but kind",
    );
    assert_refused(with(cudaMemcpyKind(5)), Kind::MemoryType, "kind 5");
    assert_eq!(with(cudaMemcpyKind::cudaMemcpyDeviceToHost), Ok(()));
}

#[test]
fn copies_that_a_descriptor_cannot_hold() {
    let upload = Transfer::of::<u8>(Operand::host(&[0_u8; 8]), device(), [2; 3]).unwrap();
    assert_refused(hip_Memcpy2D::try_from(upload), Kind::Unsupported, "depth is 2");
    assert_refused(
        hipMemcpy3DPeerParms::from_transfer(upload, 0, 1),
        Kind::Unsupported,
        "source is host memory",
    );
}

#[test]
fn between_replaces_strides_and_counts_bytes() {
    let params = Memcpy3DParams::new(512, 256, 200, 100, 10, 128, 100);
    let descriptor =
        normal_form(params.between(
            device().pitch(1).slice_pitch(3).at([5, 0, 0]),
            Operand::device(BASE, 255_944),
        ));
    assert_eq!(
        [descriptor.srcPitch, descriptor.srcHeight, descriptor.dstPitch, descriptor.dstHeight],
        [512, 128, 256, 100]
    );
    assert_eq!(descriptor.srcDevice, BASE + 5);
    assert_refused(
        params.between(device(), Operand::device(BASE, 255_943)),
        Kind::OutOfBounds,
        "destination region needs 255944",
    );
}
