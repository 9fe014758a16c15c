//! Each trap of AMD's library that the manual names: what the crate does about it, and that the
//! library really has it. If a version mends one, its test here says so.

use std::ptr::{null, null_mut};

use gpu_memcpy_sys::hip::*;
use gpu_memcpy_sys::{Operand, Transfer};

use crate::functions::common::{capture, new_graph, run_once};
use crate::rig::{self, Allocation, Memory, Way, table, version};

const INVALID: hipError_t = hipError_t::hipErrorInvalidValue;
const SUCCESS: hipError_t = hipError_t::hipSuccess;

/// 256 bytes that count up from 0.
fn counting(memory: Memory) -> Allocation {
    Allocation::holding(memory, &(0..=255).collect::<Vec<u8>>())
}

fn blank(memory: Memory, len: usize) -> Allocation {
    Allocation::holding(memory, &vec![0xFF; len])
}

fn bytes(src: Operand<'static>, dst: &Allocation, extent: [usize; 3]) -> Transfer<'static> {
    Transfer::of::<u8>(src, dst.operand(), extent).unwrap()
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_what_would_be_rounded_opposite_an_array_is_refused() {
    let _turn = rig::take_turn();
    let (source, array) = (counting(Memory::Device(0)), blank(Memory::Array(4, [1, 2, 0]), 8));
    for (skipped, pitch, wrong_rows) in [(0, 10, [0, 8]), (1, 16, [0, 16])] {
        let linear = Operand::device(source.address.wrapping_byte_add(skipped), 100).pitch(pitch);
        let transfer = Transfer::of::<u32>(linear, array.operand(), [1, 2, 1]).unwrap();
        assert!(Way::ALL.iter().all(|way| way.send(transfer, [0; 2], null_mut()).is_none()));

        let aligned = Transfer::of::<u32>(source.operand(), array.operand(), [1, 2, 1]).unwrap();
        let aligned = HIP_MEMCPY3D::try_from(aligned).unwrap();
        call!(DrvMemcpy3D(&HIP_MEMCPY3D {
            srcDevice: linear.address(),
            srcPitch: pitch,
            ..aligned
        }));
        assert_eq!([array.read()[0], array.read()[4]], wrong_rows);
    }
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_a_last_slice_need_not_be_padded_except_in_a_batch() {
    let _turn = rig::take_turn();
    let (source, target) = (counting(Memory::Device(0)), blank(Memory::Device(0), 192));
    let transfer = bytes(source.operand().pitch(32).slice_height(5), &target, [32, 3, 2]);
    let mut copy = hipMemcpy3DParms::try_from(transfer).unwrap();
    call!(Memcpy3D(&copy));
    assert!(target.read().into_iter().eq((0..96).chain(160..=255)));
    copy.srcPtr.xsize = 32;
    assert_eq!(status!(Memcpy3D(&copy)), INVALID);
    assert_eq!(
        Way::Batch.send(transfer, [0; 2], null_mut()),
        (version() >= (7, 1)).then_some(INVALID)
    );
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_the_pitch_limit_is_exact_and_an_empty_copy_succeeds() {
    let _turn = rig::take_turn();
    let (source, target) = (counting(Memory::Device(0)), blank(Memory::Device(0), 4));
    let row = |pitch| bytes(source.operand().pitch(pitch), &target, [4, 1, 1]);
    let limit = i32::MAX as usize;
    let mut copy = hipMemcpy3DParms::try_from(row(limit - 1)).unwrap();
    call!(Memcpy3D(&copy));
    assert!(hipMemcpy3DParms::try_from(row(limit)).is_err());
    for pitch in [limit, 0] {
        copy.srcPtr.pitch = pitch;
        let expected = if pitch == 0 && version() >= (7, 2) { SUCCESS } else { INVALID };
        assert_eq!((copy.validate().is_ok(), status!(Memcpy3D(&copy))), (false, expected));
    }

    let empty = bytes(source.operand(), &target, [0; 3]);
    for way in
        [Way::Driver3d, Way::Driver3dAsync, Way::Driver2d, Way::Runtime3d, Way::Runtime3dAsync]
    {
        assert_eq!(way.send(empty, [0; 2], null_mut()), Some(SUCCESS), "{way:?}");
    }
    assert!(
        [Way::Peer, Way::Batch].iter().all(|way| way.send(empty, [0; 2], null_mut()).is_none())
    );
    let kind = hipMemcpyKind::hipMemcpyDeviceToDevice;
    assert_eq!(status!(Memcpy3D(&hipMemcpy3DParms { kind, ..empty.try_into().unwrap() })), INVALID);
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_only_6_1_reads_a_pinned_destination_from_the_device_field() {
    let _turn = rig::take_turn();
    let (source, target) = (counting(Memory::Device(0)), blank(Memory::Pinned, 4));
    let copy = HIP_MEMCPY3D::try_from(bytes(source.operand(), &target, [4, 1, 1])).unwrap();
    call!(DrvMemcpy3D(&copy));
    assert_eq!(target.read(), [0, 1, 2, 3]);
    let status = status!(DrvMemcpy3D(&HIP_MEMCPY3D { dstDevice: null_mut(), ..copy }));
    assert_eq!(status, if version() == (6, 1) { INVALID } else { SUCCESS });
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_only_6_0_misplaces_an_address_inside_an_allocation() {
    let _turn = rig::take_turn();
    let (pinned, device) = (counting(Memory::Pinned), counting(Memory::Device(0)));
    let (target, array) = (blank(Memory::Device(0), 4), blank(Memory::Array(1, [4, 1, 0]), 4));
    let unified = Operand::unified(pinned.address, 256).at([3, 0, 0]);
    call!(DrvMemcpy3D(&bytes(unified, &target, [4, 1, 1]).try_into().unwrap()));
    call!(DrvMemcpy3D(
        &bytes(device.operand().at([20, 0, 0]), &array, [4, 1, 1]).try_into().unwrap()
    ));
    assert_eq!(
        [target.read()[0], array.read()[0]],
        if version() == (6, 0) { [6, 0] } else { [3, 20] }
    );
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_a_pitch_of_zero_hides_the_slice_height() {
    let _turn = rig::take_turn();
    let (source, target) = (counting(Memory::Device(0)), blank(Memory::Device(0), 8));
    let copy = HIP_MEMCPY3D {
        srcPitch: 0,
        srcHeight: 5,
        ..bytes(source.operand(), &target, [4, 1, 2]).try_into().unwrap()
    };
    assert!(copy.validate().is_err());
    call!(DrvMemcpy3D(&copy));
    assert_eq!(target.read()[4], 4);
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_graphs_miss_or_misread_some_work() {
    let _turn = rig::take_turn();
    let (source, target, stream) =
        (counting(Memory::Device(0)), blank(Memory::Device(0), 4), rig::new_stream());
    let copy = bytes(source.operand(), &target, [4, 1, 1]).try_into().unwrap();
    let (_, nodes) = capture(stream, || call!(DrvMemcpy3DAsync(&copy, stream)));
    assert_eq!((nodes, target.read()), (0, vec![0, 1, 2, 3]));

    if version() == (6, 1) {
        let status = status!(DrvGraphAddMemcpyNode(
            &mut null_mut(),
            new_graph(),
            null(),
            0,
            &copy,
            rig::context()
        ));
        assert_eq!(status, INVALID);
    }

    let (source, pageable) = (counting(Memory::Pageable), blank(Memory::Pageable, 8));
    let rows = bytes(source.operand().pitch(16), &pageable, [4, 2, 1]);
    assert_eq!((Way::Node.send(rows, [0; 2], stream), pageable.read()[4]), (Some(SUCCESS), 4));

    let (graph, mut node) = (new_graph(), null_mut());
    let fill = hipMemsetParams {
        dst: target.address,
        elementSize: 1,
        height: 2,
        pitch: 2,
        value: 7,
        width: 1,
    };
    call!(GraphAddMemsetNode(&mut node, graph, null(), 0, &fill));
    assert_eq!(status!(GraphMemsetNodeSetParams(node, &fill)), INVALID);
    run_once(graph, stream);
    assert_eq!(target.read(), [7, 1, 7, 3]);
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_the_table_keeps_hip_from_writing_to_the_callers_descriptor() {
    let _turn = rig::take_turn();
    let (source, target) = (counting(Memory::Pageable), blank(Memory::Device(0), 4));
    let mut copy =
        HIP_MEMCPY3D::try_from(bytes(Operand::unified(source.address, 4), &target, [4, 1, 1]))
            .unwrap();
    let before = format!("{copy:?}");
    call!(DrvMemcpy3D(&raw mut copy));
    call!(DrvMemcpy3DAsync(&raw mut copy, null_mut()));
    if version() >= (6, 3) {
        let graph = new_graph();
        call!(DrvGraphAddMemcpyNode(
            &mut null_mut(),
            graph,
            null(),
            0,
            &raw mut copy,
            rig::context()
        ));
        run_once(graph, null_mut());
    }
    assert_eq!(format!("{copy:?}"), before);

    let bare: extern "C" fn(*mut HIP_MEMCPY3D) -> hipError_t =
        unsafe { std::mem::transmute(table().symbol(c"hipDrvMemcpy3D").unwrap()) };
    bare(&mut copy).result().unwrap();
    assert_ne!(format!("{copy:?}"), before);
}
