//! Rules 1 to 4 and 10 of `docs/engine.md`: what is proven before a kernel runs, and what it touches.

use std::ptr::null_mut;

use gpu_memcpy::{Copier, Reason, Route};
use gpu_memcpy_sys::cuda::*;
use gpu_memcpy_sys::{Operand, Transfer};

use crate::rig::{Buffer, Memory::*, PAGE, Rig, random_bytes};
use crate::spy::{self, RECORD};

/// Many narrow rows, which the engine would rather take itself.
const ROWS: usize = 1 << 16;

fn column(src: Operand<'static>, dst: Operand<'static>) -> Transfer<'static> {
    Transfer::of::<u32>(src.pitch(8), dst, [1, ROWS, 1]).unwrap()
}

fn every_other_word(bytes: &[u8]) -> Vec<u8> {
    bytes.chunks(8).flat_map(|row| row[..4].to_vec()).collect()
}

/// Asserts that the driver gets `transfer` unchanged, for `reason`, and returns its answer.
#[track_caller]
fn left_to_driver(
    copier: &Copier,
    transfer: Transfer<'_>,
    stream: CUstream,
    reason: Reason,
) -> CudaResult<()> {
    assert_eq!(unsafe { copier.route(&transfer, stream) }, Route::Driver(reason));
    let mut result = Ok(());
    let calls = spy::record(|| result = unsafe { copier.copy(&transfer, stream) });
    assert_eq!(
        format!("{:?} {}", calls.driver_copies, calls.launches),
        format!("{:?} 0", [CUDA_MEMCPY3D::from(transfer)])
    );
    result
}

fn assert_context_works(rig: &Rig, copier: &Copier) {
    let source = random_bytes(1, 8 * ROWS);
    let (src, dst) = (rig.holding(Device, &source), rig.allocate(Device, 4 * ROWS));
    assert_eq!(
        spy::copy(copier, &column(src.operand(), dst.operand()), rig.stream),
        (Route::Kernel, Ok(()))
    );
    assert!(rig.read(dst) == every_other_word(&source));
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_1_what_is_uncertain_goes_to_the_driver_unchanged() {
    let (rig, _turn) = spy::exclusive_rig();
    let copier = rig.copier(|_| ());
    let [device, other, pinned, pageable, managed] =
        [Device, Device, Pinned, Pageable, Managed].map(|memory| rig.allocate(memory, 1 << 16));
    // These rows adjoin, so a merged descriptor would differ.
    let rows = |src, dst| Transfer::of::<u32>(src, dst, [4, 64, 64]).unwrap();
    let check = |src, dst, reason| left_to_driver(&copier, rows(src, dst), rig.stream, reason);

    let format = CUarray_format::CU_AD_FORMAT_UNSIGNED_INT32;
    let (mut array, shape) = (
        null_mut(),
        CUDA_ARRAY3D_DESCRIPTOR {
            Width: 4,
            Height: 64,
            Depth: 64,
            Format: format,
            NumChannels: 1,
            Flags: 0,
        },
    );
    unsafe { rig.driver.cuArray3DCreate_v2(&mut array, &shape) }.result().unwrap();
    check(device.operand(), Operand::array(array.cast()), Reason::Array).unwrap();
    check(managed.operand(), device.operand(), Reason::Managed).unwrap();
    check(pinned.operand(), pageable.operand(), Reason::HostToHost).unwrap();
    for (actual, declared) in [(pinned, Device), (other, Pinned)] {
        let source = random_bytes(declared as u64, actual.len);
        rig.write(actual, &source);
        let mislabelled = rows(Buffer { memory: declared, ..actual }.operand(), device.operand());
        assert_eq!(
            spy::copy(&copier, &mislabelled, rig.stream),
            (Route::Driver(Reason::WrongType), Ok(()))
        );
        assert!(rig.read(device) == source);
    }
    assert!(
        check(Operand::device(4096_u64, 1 << 16), device.operand(), Reason::WrongType).is_err()
    );
    let empty = Transfer::of::<u8>(device.operand(), device.operand(), [0; 3]).unwrap();
    left_to_driver(&copier, empty, rig.stream, Reason::Empty).unwrap();

    let plain = rows(other.operand(), device.operand());
    RECORD.take();
    RECORD.with_borrow_mut(|record| record.fail_queries = true);
    assert_eq!(
        unsafe { copier.route(&plain, rig.stream) },
        Route::Driver(Reason::QueryFailed(CUresult::CUDA_ERROR_UNKNOWN))
    );
    unsafe { copier.copy(&plain, rig.stream) }.unwrap();
    assert_eq!(RECORD.take().driver_copies[0].Depth, 64);

    let (mut context, mut stream): (CUcontext, _) = (null_mut(), null_mut());
    call_unbound!(rig.driver, cuCtxCreate_v2(&raw mut context, 0_u32, 0_i32));
    unsafe { rig.driver.cuStreamCreate(&mut stream, 0) }.result().unwrap();
    let foreign = rig.allocate(Device, 1 << 16);
    left_to_driver(&copier, plain, null_mut(), Reason::OtherContext).unwrap();
    unsafe { rig.driver.cuCtxSetCurrent(rig.context) }.result().unwrap();
    let _ = left_to_driver(&copier, plain, stream, Reason::OtherContext);
    check(foreign.operand(), device.operand(), Reason::OtherContext).unwrap();
    assert_context_works(&rig, &copier);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_1_interleaved_faces_take_one_launch() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, mut expected) = (rig.copier(|_| ()), random_bytes(2, 8 * 20 * 20 * 20));
    let device = rig.holding(Device, &expected);
    let faces = |grid: Operand<'static>| {
        let at = |x| grid.pitch(160).slice_height(20).at([x, 0, 0]);
        [(18, 0), (1, 19)]
            .map(|(from, to)| Transfer::of::<f64>(at(from), at(to), [1, 20, 20]).unwrap())
    };
    let calls =
        spy::record(|| unsafe { copier.copy_batch(&faces(device.operand()), rig.stream) }.unwrap());
    assert_eq!((calls.launches, calls.driver_copies.len()), (1, 0));
    for face in faces(Operand::host_mut_ptr(expected.as_mut_ptr(), device.len)) {
        unsafe { face.run_on_host() }.unwrap();
    }
    assert!(rig.read(device) == expected);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_2_an_overrun_is_the_drivers_error() {
    let (rig, _turn) = spy::exclusive_rig();
    let copier = rig.copier(|_| ());
    let [device, pageable] =
        [Device, Pageable].map(|memory| rig.allocate(memory, 8 * ROWS).operand());
    for memory in [Device, Pool, Pinned, Registered] {
        let short = rig.allocate(memory, 4 * ROWS - 1).part(0, 4 * ROWS).operand();
        let overruns = [
            column(device, short),
            Transfer::of::<u32>(short, device.pitch(8), [1, ROWS, 1]).unwrap(),
        ];
        if [Device, Pool].contains(&memory) {
            let refusal = (Route::Driver(Reason::Inaccessible), Err(CudaError::InvalidValue));
            assert_eq!(spy::copy(&copier, &column(pageable, short), rig.stream), refusal);
            assert_eq!(spy::copy(&copier, &column(pageable, short), null_mut()), refusal);
        }
        for overrun in overruns {
            assert_eq!(
                left_to_driver(&copier, overrun, rig.stream, Reason::Inaccessible),
                Err(CudaError::InvalidValue),
                "{memory:?}"
            );
        }
    }

    let source = random_bytes(3, 8 * ROWS);
    let (src, dst, short) =
        (rig.holding(Device, &source), rig.allocate(Device, 4 * ROWS), rig.allocate(Device, 64));
    let batch = [dst, short.part(0, 4 * ROWS)].map(|dst| column(src.operand(), dst.operand()));
    let error = unsafe { copier.copy_batch(&batch, rig.stream) }.unwrap_err();
    assert_eq!((error.index, error.status), (1, CudaError::InvalidValue));
    assert!(rig.read(dst) == every_other_word(&source));
    assert_context_works(&rig, &copier);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_2_holes_and_protections_are_the_drivers_error() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, plain) = (rig.copier(|_| ()), rig.allocate(Device, 4 * PAGE).operand());
    // Writable, a hole, writable twice, read-only, and inaccessible.
    let base = rig.reserve(6 * PAGE);
    for (page, access) in [(0, 3), (2, 3), (3, 3), (4, 1), (5, 0)] {
        rig.map(base + page * PAGE, PAGE, access);
    }
    let pages = |first: usize| Operand::device((base + first * PAGE) as u64, 4 * PAGE).pitch(4096);
    let copy =
        |src, dst, count: usize| Transfer::of::<u8>(src, dst, [8, count * PAGE / 4096, 1]).unwrap();

    for refused in [
        copy(pages(0), plain, 3),
        copy(plain, pages(0), 3),
        copy(pages(1), plain, 1),
        copy(plain, pages(4), 1),
        copy(pages(5), plain, 1),
    ] {
        let (route, result) = spy::copy(&copier, &refused, rig.stream);
        assert!(matches!(route, Route::Driver(_)), "{refused:?}");
        assert_eq!(result, Err(CudaError::InvalidValue), "{refused:?}");
    }
    assert_eq!(
        spy::copy(&copier, &copy(pages(4), pages(0), 1), rig.stream),
        (Route::Kernel, Ok(()))
    );
    // Adjoining mappings are proven one by one, so the read-only one can be read but not written.
    assert_eq!(spy::copy(&copier, &copy(pages(2), plain, 3), rig.stream), (Route::Kernel, Ok(())));
    assert_eq!(
        unsafe { copier.route(&copy(plain, pages(2), 3), rig.stream) },
        Route::Driver(Reason::Inaccessible)
    );
    assert_context_works(&rig, &copier);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_3_an_address_is_judged_anew_in_each_call() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, source) = (rig.copier(|_| ()), random_bytes(4, 8 * ROWS));
    let (host, device) = (rig.holding(Registered, &source), rig.allocate(Vmm, 4 * ROWS));
    let upload = column(host.operand(), device.operand());
    assert_eq!(spy::copy(&copier, &upload, rig.stream), (Route::Kernel, Ok(())));
    rig.write(device, &[0; 4 * ROWS]);

    call!(rig.driver, cuMemHostUnregister(host.address as _));
    assert_eq!(spy::copy(&copier, &upload, rig.stream), (Route::Staging, Ok(())));
    assert!(rig.read(device) == every_other_word(&source));

    call_unbound!(rig.driver, cuMemUnmap(device.address, PAGE));
    assert_eq!(spy::copy(&copier, &upload, rig.stream).1, Err(CudaError::InvalidValue));
    assert_context_works(&rig, &copier);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_4_another_stream_may_own_the_gaps() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, other) = (rig.copier(|_| ()), spy::rig());
    for width in [3, 131] {
        let source = random_bytes(5, 2 * width * ROWS);
        let (src, dst) = (rig.holding(Device, &source), rig.allocate(Device, source.len()));
        for _ in 0..20 {
            rig.write(dst, &vec![0; dst.len]);
            for (x, stream) in [(0, rig.stream), (width, other.stream)] {
                let [src, dst] =
                    [src, dst].map(|buffer| buffer.operand().pitch(2 * width).at([x, 0, 0]));
                unsafe {
                    copier.copy(&Transfer::of::<u8>(src, dst, [width, ROWS, 1]).unwrap(), stream)
                }
                .unwrap();
            }
            other.synchronize();
            assert!(rig.read(dst) == source);
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_4_offsets_past_4_gib_and_depths_past_65535() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, big) = (rig.copier(|_| ()), rig.allocate(Device, 9 << 30));
    let cases = [
        ([8, 2, 100_000], [4096, 20]),
        ([301, 9000, 1], [1_000_003, 9000]),
        ([1 << 20, 1, 3], [1 << 20, 4100]),
        ([1 << 10, 1 << 10, 2], [1 << 10, 5 << 20]),
    ];
    for (extent @ [width, height, depth], [pitch, rows]) in cases {
        for memory in [Device, Pinned, Pageable] {
            let source = random_bytes(memory as u64, width * height * depth);
            let (src, dst) = (rig.holding(memory, &source), rig.allocate(memory, source.len()));
            let spread = big.operand().pitch(pitch).slice_height(rows);
            for (src, dst) in [(src.operand(), spread), (spread, dst.operand())] {
                spy::copy(&copier, &Transfer::of::<u8>(src, dst, extent).unwrap(), rig.stream)
                    .1
                    .unwrap();
            }
            assert!(rig.read(dst) == source, "{extent:?} {memory:?}");
            let last_row = ((depth - 1) * rows + height - 1) * pitch;
            assert!(last_row > 1 << 32 && source.ends_with(&rig.read(big.part(last_row, width))));
        }
    }

    // So many rows of one byte that a count of the kernel's steps would pass 2³².
    let (tail, pinned) = (random_bytes(7, 3 << 20), rig.allocate(Pinned, 1 << 30));
    rig.write(big.part(3 * pinned.len - tail.len(), tail.len()), &tail);
    let channel =
        Transfer::of::<u8>(big.operand().pitch(3), pinned.operand(), [1, pinned.len, 1]).unwrap();
    assert_eq!(spy::copy(&copier, &channel, rig.stream), (Route::Kernel, Ok(())));
    assert!(
        rig.read(pinned.part(pinned.len - (1 << 20), 1 << 20)).iter().eq(tail.iter().step_by(3))
    );

    // More than 2³² bytes, of the smallest word, in one copy.
    let (tail, rows) = (random_bytes(6, 4 << 20), 1_100_000_000);
    rig.write(big.part(4 * rows - tail.len(), tail.len()), &tail);
    let [src, dst] = [big, big.part(4 * rows + 1, 4 * rows)].map(Buffer::operand);
    assert_eq!(
        spy::copy(&copier, &Transfer::of::<u32>(src, dst, [rows, 1, 1]).unwrap(), rig.stream),
        (Route::Kernel, Ok(()))
    );
    assert!(rig.read(big.part(8 * rows + 1 - tail.len(), tail.len())) == tail);
    unsafe { rig.driver.cuMemFree_v2(big.address as u64) }.result().unwrap();
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_10_wide_pinned_rows_stay_with_the_copy_engine() {
    let (rig, _turn) = spy::exclusive_rig();
    let copier = rig.copier(|_| ());
    let [pinned, device] = [Pinned, Device].map(|memory| rig.allocate(memory, 8 * ROWS).operand());
    let wide = Transfer::of::<u8>(pinned.pitch(2048), device, [1920, 256, 1]).unwrap();
    assert_eq!(spy::copy(&copier, &wide, rig.stream), (Route::Driver(Reason::FastEnough), Ok(())));
    assert_eq!(spy::copy(&copier, &column(pinned, device), rig.stream), (Route::Kernel, Ok(())));
}
