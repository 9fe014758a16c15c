//! Seeded properties of `Transfer`. `cargo xtask test` runs them in debug and in release.

mod support;

use std::cell::Cell;
use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::*;
use gpu_memcpy_sys::cudart::*;
use gpu_memcpy_sys::hip::*;
use gpu_memcpy_sys::{Memcpy3DParams, Operand, Transfer, TransferError};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use support::case::{Case, RawSide, copy_bytes};
use support::strategy::{seeded, shape};

/// Numbers that are mostly small. The others are near a power of two, where arithmetic overflows.
fn number() -> impl Strategy<Value = usize> {
    let edge = (prop::sample::select(&[16_u32, 31, 32, 62, 63, 64][..]), 0..3_usize);
    prop_oneof![
        24 => 1..5_usize,
        2 => 0..200_usize,
        2 => edge.prop_map(|(bits, step)| ((1_u128 << bits) as usize).wrapping_add(step).wrapping_sub(1)),
        1 => any::<usize>(),
    ]
}

fn triple() -> impl Strategy<Value = [usize; 3]> {
    prop::array::uniform3(number())
}

/// Strides and an origin, each perhaps left out.
type Settings = (Option<usize>, Option<(bool, usize)>, Option<[usize; 3]>);

fn settings() -> impl Strategy<Value = Settings> {
    let stride = || prop_oneof![number(), 4..24_usize];
    (
        prop::option::of(stride()),
        prop::option::of((any::<bool>(), stride())),
        prop::option::weighted(0.3, triple()),
    )
}

fn apply<'a>(mut operand: Operand<'a>, (pitch, slice, origin): Settings) -> Operand<'a> {
    operand = pitch.map_or(operand, |bytes| operand.pitch(bytes));
    operand = match slice {
        Some((true, rows)) => operand.slice_height(rows),
        Some((false, bytes)) => operand.slice_pitch(bytes),
        None => operand,
    };
    origin.map_or(operand, |origin| operand.at(origin))
}

/// `transfer` through each of the twelve descriptors and back. The tests go by the positions.
fn round_trips(transfer: Transfer<'_>) -> [Result<Transfer<'_>, TransferError>; 12] {
    [
        Transfer::try_from(&CUDA_MEMCPY3D::from(transfer)),
        HIP_MEMCPY3D::try_from(transfer).and_then(|d| Transfer::try_from(&d)),
        CUDA_MEMCPY3D_PEER::from_transfer(transfer, null_mut(), null_mut())
            .and_then(|d| Transfer::try_from(&d)),
        cudaMemcpy3DParms::try_from(transfer).and_then(|d| Transfer::try_from(&d)),
        hipMemcpy3DParms::try_from(transfer).and_then(|d| Transfer::try_from(&d)),
        cudaMemcpy3DPeerParms::from_transfer(transfer, 0, 0).and_then(|d| Transfer::try_from(&d)),
        hipMemcpy3DPeerParms::from_transfer(transfer, 0, 0).and_then(|d| Transfer::try_from(&d)),
        CUDA_MEMCPY2D::try_from(transfer).and_then(|d| Transfer::try_from(&d)),
        hip_Memcpy2D::try_from(transfer).and_then(|d| Transfer::try_from(&d)),
        CUDA_MEMCPY3D_BATCH_OP::try_from(transfer).and_then(|d| Transfer::try_from(&d)),
        cudaMemcpy3DBatchOp::try_from(transfer).and_then(|d| Transfer::try_from(&d)),
        hipMemcpy3DBatchOp::try_from(transfer).and_then(|d| Transfer::try_from(&d)),
    ]
}

/// An error must have a message. A success must have a valid normal form, and convert without a panic.
fn assert_sane(result: Result<Transfer<'_>, TransferError>) {
    match result {
        Ok(transfer) => {
            let [cuda, hip, peer, ..] = round_trips(transfer);
            let fits_hip = HIP_MEMCPY3D::from_transfer(transfer).is_ok();
            assert!(cuda.is_ok() && peer.is_ok() && (hip.is_ok() || !fits_hip), "{transfer:?}");
            let unit = transfer.element_size().unwrap_or(1);
            let rebuilt =
                Transfer::new(transfer.src(), transfer.dst(), transfer.extent(), unit).unwrap();
            assert!(rebuilt == transfer || transfer.element_size().is_none(), "{transfer:?}");
            assert_eq!(
                (rebuilt.dst(), rebuilt.may_overlap()),
                (transfer.dst(), transfer.may_overlap())
            );
        }
        Err(error) => assert!(error.to_string().len() > 10),
    }
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn any_operands_are_judged(
        sides in prop::array::uniform2((0..3, number(), settings())),
        extent in triple(),
        element_size in number(),
        strides in prop::array::uniform4(number()),
    ) {
        let [src, dst] = sides.map(|(kind, address, settings)| match kind {
            0 => apply(Operand::array(address as _), settings),
            1 => apply(Operand::host_mut_ptr(address as *mut u8, usize::MAX), settings),
            _ => apply(Operand::device(address as u64, usize::MAX), settings),
        });
        assert_sane(Transfer::new(src, dst, extent, element_size));

        let params = Memcpy3DParams::new(strides[0], strides[1], extent[0], extent[1], extent[2], strides[2], strides[3]);
        assert_sane(params.between(src, dst));
        let unbounded = Operand::device(64_u64, usize::MAX);
        prop_assert_eq!(params.validate().is_ok(), params.between(unbounded, unbounded).is_ok_and(|copy| !copy.is_empty()));
        prop_assert!(params.validate().is_err() || params.src_byte_extent().min(params.dst_byte_extent()) >= params.width);
    }

    #[test]
    fn any_descriptor_is_judged(
        sides in prop::array::uniform2((0..6_u32, number(), triple(), prop::array::uniform2(prop_oneof![Just(0), number()]))),
        extent in triple(),
        kind in 0..6_u32,
    ) {
        let [src, dst] = sides.map(|(code, address, origin, strides)| RawSide::new(code.into(), address as _, origin, strides));
        let case = Case { src, dst, extent };
        assert_sane(Transfer::try_from(&case.driver_2d()));
        assert_sane(Transfer::try_from(&case.driver_3d()));
        let parms = case.runtime(1, kind.into());
        assert_sane(Transfer::try_from(&parms));
        // The two vendors' `…Parms` have one layout.
        assert_sane(Transfer::try_from(&unsafe { std::mem::transmute::<cudaMemcpy3DParms, hipMemcpy3DParms>(parms) }));
    }
}

#[test]
fn an_accepted_transfer_stays_inside_its_operands() {
    const GUARD: usize = 600;
    let cases = (prop::array::uniform2((0..600_usize, settings())), triple(), 1..3_usize);
    let copied = Cell::new(0);
    let result = TestRunner::new(seeded(10_000)).run(&cases, |(sides, extent, element_size)| {
        let [(src_len, src), (dst_len, dst)] = sides;
        let source = [vec![0xEE; GUARD], vec![1_u8; src_len], vec![0xEE; GUARD]].concat();
        let mut target = vec![0_u8; dst_len + 2 * GUARD];
        let src = apply(Operand::host(&source[GUARD..][..src_len]), src);
        let dst = apply(Operand::host_mut(&mut target[GUARD..][..dst_len]), dst);
        let Ok(transfer) = Transfer::new(src, dst, extent, element_size) else { return Ok(()) };
        let bytes =
            if transfer.is_empty() { 0 } else { extent.iter().product::<usize>() * element_size };
        unsafe { transfer.run_on_host() }.unwrap();
        prop_assert_eq!(
            target[GUARD..][..dst_len].iter().filter(|byte| **byte == 1).count(),
            bytes
        );
        prop_assert_eq!(target.iter().filter(|byte| **byte != 0).count(), bytes);
        copied.set(copied.get() + usize::from(bytes > 0));
        Ok(())
    });
    result.unwrap();
    assert!(copied.get() > 500, "only {} cases copied anything", copied.get());
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn every_conversion_keeps_the_bytes_and_the_gaps(shape in shape(), kinds in prop::array::uniform2(0..3)) {
        let mut source = support::pattern(shape.len(shape.src));
        let mut expected = vec![0xFF; shape.len(shape.dst)];
        copy_bytes(&source, shape.geometry(shape.src), &mut expected, shape.geometry(shape.dst), shape.bytes());

        for index in 0..12 {
            let mut target = vec![0xFF; expected.len()];
            let operand = |kind, buffer: &mut [u8]| match kind {
                0 => Operand::host_mut_ptr(buffer.as_mut_ptr(), buffer.len()),
                1 => Operand::device(buffer.as_mut_ptr() as u64, buffer.len()),
                _ => Operand::unified(buffer.as_mut_ptr(), buffer.len()),
            };
            let src = shape.place(operand(kinds[0], &mut source), shape.src);
            let dst = shape.place(operand(kinds[1], &mut target), shape.dst);
            let result = round_trips(Transfer::new(src, dst, shape.extent, shape.element_size).unwrap())[index];

            let fits = match index {
                5 | 6 => !kinds.contains(&0),
                7 | 8 => shape.extent[2] == 1,
                _ => true,
            };
            prop_assert_eq!(result.is_ok(), fits, "descriptor {}", index);
            if let Ok(transfer) = result {
                unsafe { transfer.run_on_host() }.unwrap();
                prop_assert_eq!(&target, &expected, "descriptor {}", index);
            }
        }
    }
}

#[test]
fn may_overlap_misses_nothing_and_is_exact_for_like_strides() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut outcomes = std::collections::BTreeSet::new();
    for _ in 0..50_000 {
        let extent @ [width, height, depth] = [(); 3].map(|()| rng.usize(1..4));
        let sides =
            [(); 2].map(|()| [rng.usize(1..90), width + rng.usize(..5), height + rng.usize(..3)]);
        let [src, dst] = sides.map(|[start, pitch, rows]| {
            Operand::device(start as u64, 1000).pitch(pitch).slice_height(rows)
        });
        let [from, to] = sides.map(|[start, pitch, rows]| -> Vec<_> {
            let rows =
                (0..depth).flat_map(|z| (0..height).map(move |y| start + (z * rows + y) * pitch));
            rows.flat_map(|row| row..row + width).collect()
        });
        let shares_a_byte = from.iter().any(|byte| to.contains(byte));
        let has_like_strides = from.iter().zip(&to).all(|(a, b)| a + to[0] == b + from[0]);
        let spans_meet = from[0] <= to[to.len() - 1] && to[0] <= from[from.len() - 1];
        let answer = Transfer::of::<u8>(src, dst, extent).unwrap().may_overlap();
        assert_eq!(
            answer,
            if has_like_strides { shares_a_byte } else { spans_meet },
            "{extent:?} {sides:?}"
        );
        outcomes.insert((has_like_strides, spans_meet, answer));
    }
    assert_eq!(outcomes.len(), 5);

    let array = |handle: usize, x| Operand::array(handle as _).at([x, 0, 0]);
    let overlaps = |dst| Transfer::of::<u32>(array(8, 0), dst, [4, 4, 1]).unwrap().may_overlap();
    assert_eq!(
        [array(8, 3), array(8, 4), array(16, 0), Operand::device(8_u64, 64)].map(overlaps),
        [true, false, false, false]
    );
}
