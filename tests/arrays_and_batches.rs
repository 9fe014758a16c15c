//! Arrays of known shape, HIP's rules opposite an array, and the operations of a batch.

mod support;

use std::ptr;

use gpu_memcpy_sys::cuda::*;
use gpu_memcpy_sys::cudart::*;
use gpu_memcpy_sys::hip::*;
use gpu_memcpy_sys::{Memcpy3DParams, Operand, Transfer, TransferErrorKind as Kind};
use support::assert_refused;

fn device(offset: u64) -> Operand<'static> {
    Operand::device(0x1000 + offset, 1 << 40)
}

/// 8 × 4 elements of 4 bytes.
fn array() -> Operand<'static> {
    Operand::array_of(ptr::dangling_mut(), 4, [8, 4, 0])
}

#[test]
fn an_array_of_known_shape_checks_the_element_and_the_extent() {
    let copy = |origin, extent| Transfer::of::<f32>(device(0), array().at(origin), extent);
    assert!(copy([6, 1, 0], [2, 3, 1]).is_ok());
    assert_refused(
        copy([7, 1, 0], [2, 3, 1]),
        Kind::OutOfBounds,
        "destination x + width is 9, but the array has only 8",
    );
    assert_refused(copy([6, 2, 0], [2, 3, 1]), Kind::OutOfBounds, "destination y + height is 5");
    assert_refused(copy([0; 3], [1, 1, 2]), Kind::OutOfBounds, "destination z + depth is 2");
    assert_refused(
        Transfer::of::<[f32; 4]>(array(), device(0), [2, 2, 1]),
        Kind::ElementSize,
        "source is an array of 4-byte elements, but the copy has 16-byte elements",
    );

    let in_bytes =
        |width, dst| Memcpy3DParams::new(64, 64, width, 2, 1, 2, 2).between(array(), dst);
    assert_eq!(
        cudaMemcpy3DParms::try_from(in_bytes(8, device(0)).unwrap()).unwrap().extent.width,
        2
    );
    assert_refused(
        in_bytes(6, device(0)),
        Kind::ElementSize,
        "source is an array of 4-byte elements, which",
    );
    let other = Operand::array_of(ptr::dangling_mut(), 2, [99, 4, 0]);
    assert_refused(in_bytes(8, other), Kind::ElementSize, "destination is an array of 2-byte");
}

#[test]
fn what_hip_would_round_is_refused_for_hip_alone() {
    for (linear, text) in [
        (device(0).pitch(10), "source pitch 10 is not a multiple of 4"),
        (device(1).pitch(16), "source address 4097"),
    ] {
        let transfer = Transfer::of::<f32>(linear, array(), [1, 2, 1]).unwrap();
        assert_refused(HIP_MEMCPY3D::from_transfer(transfer), Kind::Unsupported, text);
        assert_refused(hip_Memcpy2D::try_from(transfer), Kind::Unsupported, text);
        assert_refused(hipMemcpy3DParms::try_from(transfer), Kind::Unsupported, text);
        assert_refused(
            hipMemcpy3DPeerParms::from_transfer(transfer, 0, 1),
            Kind::Unsupported,
            text,
        );
        assert!(hipMemcpy3DBatchOp::try_from(transfer).is_err());
        assert!(
            CUDA_MEMCPY2D::try_from(transfer).is_ok()
                && cudaMemcpy3DParms::try_from(transfer).is_ok()
        );

        // With no element size the copy may be wrong, so it is refused too.
        let untyped = Transfer::try_from(&CUDA_MEMCPY3D::from(transfer)).unwrap();
        let text = "destination is an array of unknown";
        assert_refused(HIP_MEMCPY3D::try_from(untyped), Kind::ElementSize, text);
        assert_refused(hip_Memcpy2D::try_from(untyped), Kind::ElementSize, text);
    }
    assert!(
        HIP_MEMCPY3D::from_transfer(
            Transfer::of::<f32>(device(0).pitch(10), array(), [1; 3]).unwrap()
        )
        .is_ok()
    );
}

#[test]
fn a_batch_op_counts_elements_and_shows_its_selected_members() {
    let transfer =
        Transfer::of::<f32>(device(0).pitch(24), array().at([1, 2, 0]), [3, 2, 1]).unwrap();
    let op = CUDA_MEMCPY3D_BATCH_OP::try_from(transfer).unwrap();
    assert_eq!((op.validate(), op.extent.width), (Ok(()), 3));
    let text = format!("{op:?}");
    for part in [
        "op: CUmemcpy3DOperand_op_ptr { ptr: 0x1000, rowLength: 6,",
        "offset: CUoffset3D { x: 1, y: 2, z: 0 }",
        "ORDER_STREAM",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert!(
        format!("{:?}", hipMemcpy3DOperand::default())
            .ends_with("op: hipMemcpy3DOperand_op { .. } }")
    );
}

#[test]
fn what_does_not_fit_a_batch() {
    let op = |src, dst, extent| {
        cudaMemcpy3DBatchOp::try_from(Transfer::of::<f32>(src, dst, extent).unwrap())
    };
    assert_refused(op(device(0), device(0), [0; 3]), Kind::Unsupported, "the copy is empty");
    assert_refused(
        op(device(0).pitch(10), array(), [1, 2, 1]),
        Kind::Unsupported,
        "source pitch 10 is not a whole number",
    );
    let good = op(device(0).pitch(10), device(0), [1, 2, 1]).unwrap();
    assert_refused(
        cudaMemcpy3DBatchOp { srcAccessOrder: 0.into(), ..good }.validate(),
        Kind::AccessOrder,
        "srcAccessOrder is 0",
    );
    assert_refused(
        cudaMemcpy3DBatchOp { dst: Default::default(), ..good }.validate(),
        Kind::MemoryType,
        "destination type 0",
    );
    let wide = Transfer::of::<u8>(device(0).pitch(1 << 31), device(0), [4, 2, 1]).unwrap();
    assert_refused(
        hipMemcpy3DBatchOp::try_from(wide),
        Kind::Unsupported,
        "source pitch 2147483648",
    );
}
