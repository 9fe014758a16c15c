//! Random descriptors, right and wrong. Whatever `validate` accepts must work in HIP.

use std::collections::BTreeMap;
use std::mem::transmute;
use std::ptr::null_mut;

use fastrand::Rng;
use gpu_memcpy_sys::cuda::{CUDA_MEMCPY2D, CUmemorytype};
use gpu_memcpy_sys::cudart::{cudaMemcpy3DParms, cudaMemcpy3DPeerParms};
use gpu_memcpy_sys::hip::*;

use crate::rig::{self, Allocation, Memory, table, version};
use crate::support::case::{Case, RawSide, copy_bytes};
use crate::support::pattern;

const DESCRIPTORS: usize = 30_000;

/// A descriptor cannot show an array's element size, so these arrays hold bytes.
const SHAPE: [usize; 3] = [48, 12, 6];
const LEN: usize = SHAPE[0] * SHAPE[1] * SHAPE[2];
const MEMORIES: [Memory; 4] =
    [Memory::Device(0), Memory::Array(1, SHAPE), Memory::Pageable, Memory::Pinned];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Descriptor {
    Driver3d,
    Driver2d,
    Parms,
    Peer,
    BatchOp,
}

fn random_side(
    rng: &mut Rng,
    allocation: &Allocation,
    extent: [usize; 3],
    descriptor: Descriptor,
) -> RawSide {
    let memory_type = match allocation.memory {
        Memory::Array(..) => CUmemorytype::Array,
        Memory::Device(_) => CUmemorytype::Device,
        _ => CUmemorytype::Host,
    };
    let has_origin = descriptor != Descriptor::BatchOp || memory_type == CUmemorytype::Array;
    let most = [8, 3, if descriptor == Descriptor::Driver2d { 0 } else { 2 }];
    let origin = most.map(|most| if has_origin && rng.bool() { rng.usize(..=most) } else { 0 });
    let strides = [0, 1].map(|axis| match rng.u8(..8) {
        0 => 0,
        1 => extent[axis],
        2 => (origin[axis] + extent[axis]).saturating_sub(1),
        _ => origin[axis] + extent[axis] + rng.usize(..4),
    });
    let address = if rng.u8(..40) == 0 { null_mut() } else { allocation.address };
    let mut side = RawSide::new(memory_type, address, origin, strides);
    if descriptor == Descriptor::Driver2d {
        side.height = 0;
    }
    side
}

fn memory_type(side: RawSide) -> hipMemoryType {
    match side.memory_type {
        CUmemorytype::Array => hipMemoryType::hipMemoryTypeArray,
        CUmemorytype::Device => hipMemoryType::hipMemoryTypeDevice,
        _ => hipMemoryType::hipMemoryTypeHost,
    }
}

fn driver_3d(case @ Case { src, dst, extent }: Case) -> HIP_MEMCPY3D {
    let mut copy = HIP_MEMCPY3D::default();
    let flat = driver_2d(case);
    (copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray) =
        (flat.srcMemoryType, flat.srcHost, flat.srcDevice, flat.srcArray);
    (copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray) =
        (flat.dstMemoryType, flat.dstHost, flat.dstDevice, flat.dstArray);
    [copy.srcXInBytes, copy.srcY, copy.srcZ] = src.origin;
    [copy.dstXInBytes, copy.dstY, copy.dstZ] = dst.origin;
    [copy.srcPitch, copy.srcHeight, copy.dstPitch, copy.dstHeight] =
        [src.pitch, src.height, dst.pitch, dst.height];
    [copy.WidthInBytes, copy.Height, copy.Depth] = extent;
    copy
}

fn driver_2d(case: Case) -> hip_Memcpy2D {
    // The vendors' 2D descriptors differ only in their numbers for the memory types.
    let mut copy = unsafe { transmute::<CUDA_MEMCPY2D, hip_Memcpy2D>(case.driver_2d()) };
    [copy.srcMemoryType, copy.dstMemoryType] = [case.src, case.dst].map(memory_type);
    // `faults.rs` shows that this version needs it.
    if version() == (6, 1) && !copy.dstHost.is_null() {
        copy.dstDevice = copy.dstHost;
    }
    copy
}

fn batch_operand(side: RawSide) -> hipMemcpy3DOperand {
    let mut operand = hipMemcpy3DOperand::default();
    if side.memory_type == CUmemorytype::Array {
        let [x, y, z] = side.origin;
        operand.type_ = hipMemcpy3DOperandType::hipMemcpyOperandTypeArray;
        operand.op.array = hipMemcpy3DOperand_op_array {
            array: side.array.cast(),
            offset: hipOffset3D { x, y, z },
        };
    } else {
        let ptr = if side.host.is_null() { side.device } else { side.host };
        operand.type_ = hipMemcpy3DOperandType::hipMemcpyOperandTypePointer;
        operand.op.ptr = hipMemcpy3DOperand_op_ptr {
            ptr,
            rowLength: side.pitch,
            layerHeight: side.height,
            ..Default::default()
        };
    }
    operand
}

/// HIP's status, if `validate` accepts the descriptor. HIP may crash on the others.
fn send(rng: &mut Rng, descriptor: Descriptor, case: Case) -> Option<hipError_t> {
    let xsizes = [case.src, case.dst]
        .map(|side| *rng.choice(&[0, 0, 1, side.pitch, side.pitch + 1]).unwrap());
    Some(match descriptor {
        Descriptor::Driver3d => {
            status!(DrvMemcpy3D(&Some(driver_3d(case)).filter(|copy| copy.validate().is_ok())?))
        }
        Descriptor::Driver2d => {
            status!(MemcpyParam2D(&Some(driver_2d(case)).filter(|copy| copy.validate().is_ok())?))
        }
        Descriptor::Parms => {
            // Linear memory is declared truthfully, as a wrong `kind` is undefined there.
            let [src, dst] = [case.src, case.dst].map(|side| match side.memory_type {
                CUmemorytype::Array => u32::from(rng.u8(..8) > 0),
                memory_type => u32::from(memory_type == CUmemorytype::Device),
            });
            let kind = *rng.choice(&[2 * src + dst, 2 * src + dst, 4, 5]).unwrap();
            let mut copy = unsafe {
                transmute::<cudaMemcpy3DParms, hipMemcpy3DParms>(case.runtime(1, kind.into()))
            };
            [copy.srcPtr.xsize, copy.dstPtr.xsize] = xsizes;
            copy.validate().ok()?;
            status!(Memcpy3D(&copy))
        }
        Descriptor::Peer => {
            let mut copy = unsafe {
                transmute::<cudaMemcpy3DPeerParms, hipMemcpy3DPeerParms>(case.runtime_peer(1))
            };
            [copy.srcPtr.xsize, copy.dstPtr.xsize] = xsizes;
            copy.validate().ok()?;
            status!(Memcpy3DPeer(&mut copy))
        }
        Descriptor::BatchOp => {
            let [width, height, depth] = case.extent;
            let op = hipMemcpy3DBatchOp {
                src: batch_operand(case.src),
                dst: batch_operand(case.dst),
                extent: hipExtent { width, height, depth },
                srcAccessOrder: rng.u32(..5).into(),
                flags: rng.u32(..2),
            };
            op.validate().ok()?;
            unsafe { table().memcpy_3d_batch(&mut [op], null_mut()) }
        }
    })
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_what_validate_accepts_works() {
    use Descriptor::*;
    let _turn = rig::take_turn();
    let descriptors =
        &[Driver3d, Driver2d, Parms, Peer, BatchOp][..if version() >= (7, 1) { 5 } else { 3 }];
    let (source, blank) = (pattern(LEN), vec![0xFF; LEN]);
    let [sources, targets] =
        [&source, &blank].map(|bytes| MEMORIES.map(|memory| Allocation::holding(memory, bytes)));
    let (mut rng, mut right, mut wrong) =
        (Rng::with_seed(2), BTreeMap::<_, usize>::new(), BTreeMap::<String, Vec<Case>>::new());
    for _ in 0..DESCRIPTORS {
        let descriptor = *rng.choice(descriptors).unwrap();
        let [from, to] = [&sources, &targets]
            .map(|pool| &pool[rng.usize(..if descriptor == Peer { 2 } else { 4 })]);
        let mut extent = [
            rng.usize(1..24),
            rng.usize(1..4),
            if descriptor == Driver2d { 1 } else { rng.usize(1..4) },
        ];
        if rng.u8(..15) == 0 {
            extent[rng.usize(..2)] = 0;
        }
        let [src, dst] =
            [from, to].map(|allocation| random_side(&mut rng, allocation, extent, descriptor));
        let case = Case { src, dst, extent };
        // HIP 6.0 misplaces a region that is opposite an array and inside an allocation.
        let has_array = [src, dst].iter().any(|side| side.memory_type == CUmemorytype::Array);
        let is_inside = |(side, memory): (RawSide, Memory)| {
            matches!(memory, Memory::Device(_) | Memory::Pinned) && side.origin != [0; 3]
        };
        if version() < (6, 1)
            && has_array
            && [(src, from.memory), (dst, to.memory)].into_iter().any(is_inside)
        {
            continue;
        }
        let Some(status) = send(&mut rng, descriptor, case) else { continue };

        let geometry = |side: RawSide| {
            let or_packed = |stride, axis: usize| if stride == 0 { extent[axis] } else { stride };
            let is_array = side.memory_type == CUmemorytype::Array;
            (
                side.origin,
                if is_array {
                    [SHAPE[0], SHAPE[1]]
                } else {
                    [or_packed(side.pitch, 0), or_packed(side.height, 1)]
                },
            )
        };
        let mut expected = blank.clone();
        copy_bytes(&source, geometry(src), &mut expected, geometry(dst), extent);
        if status == hipError_t::hipSuccess && to.read() == expected {
            *right.entry(descriptor).or_default() += 1;
        } else {
            wrong
                .entry(format!("{descriptor:?}, {:?} to {:?}: {status}", from.memory, to.memory))
                .or_default()
                .push(case);
        }
        to.write(&blank);
    }
    println!("{} descriptors were accepted and right", right.values().sum::<usize>());
    wrong
        .iter()
        .for_each(|(class, cases)| println!("{} x {class}, such as {:?}", cases.len(), cases[0]));
    assert!(wrong.is_empty());
    assert!(
        descriptors.iter().all(|descriptor| right[descriptor] > DESCRIPTORS / 100),
        "{right:?}"
    );
}
