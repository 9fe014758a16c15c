//! Cache pages, and what a copier must not hold up or leave behind.

use std::ptr::null_mut;

use gpu_memcpy::{Copier, Reason, Route};
use gpu_memcpy_sys::cuda::{CU_MEMHOSTALLOC_WRITECOMBINED, CUcontext, CUresult};
use gpu_memcpy_sys::{Operand, Transfer};

use crate::gate::{Gate, LONG, SHORT};
use crate::pages::flat;
use crate::rig::{Buffer, Memory::*, Rig, random_bytes};
use crate::{checks, pages, spy};

fn column(src: Buffer, dst: Buffer) -> Transfer<'static> {
    Transfer::of::<u32>(src.operand().pitch(64), dst.operand(), [1, dst.len / 4, 1]).unwrap()
}

/// Its driver cannot say whether the GPU reaches pageable memory, so it acts as on one that does.
fn copier_that_assumes_nothing(rig: &Rig) -> Copier {
    unsafe { Copier::new(&rig.driver_without(&[c"cuDeviceGetAttribute"])) }.unwrap()
}

#[track_caller]
fn assert_column(rig: &Rig, dst: Buffer, source: &[u8]) {
    assert!(rig.read(dst).chunks(4).eq(source.chunks(64).map(|row| &row[..4])));
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_a_sample_of_pages_arrives_by_every_route() {
    let (rig, _turn) = spy::exclusive_rig();
    let routes = checks::pages_of_every_size(&rig, 24 << 20);
    assert!(
        ["Kernel", "Staging", "Driver(FastEnough)"].iter().all(|route| routes.contains_key(*route)),
        "{routes:?}"
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_large_pages_arrive_on_the_drivers_before_cuda_13() {
    let (rig, _turn) = spy::exclusive_rig();
    for hidden in [1, 2].map(|count| &checks::BATCH_CALLS[..count]) {
        checks::large_pages_arrive(&rig, &rig.driver_without(hidden));
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_6_captured_pages_replay_after_the_copier_is_gone() {
    let (rig, _turn) = spy::exclusive_rig();
    for sizes in [[4096, 3000], [128 << 10, 100], [2 << 20, 5]] {
        checks::check_pages(&rig, [Device, Pinned], sizes, |batch| {
            let copier = rig.copier(|_| ());
            let replay = rig.capture(|| unsafe { copier.copy_batch(batch, rig.stream) }.unwrap());
            drop(copier);
            replay();
        });
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_5_the_drivers_route_is_done_with_pageable_memory_on_a_blocked_stream() {
    let (mut rig, _turn) = spy::exclusive_rig();
    for stream in [rig.stream, null_mut()] {
        rig.stream = stream;
        for copier in
            [rig.copier(|options| options.staging_bytes = 0), copier_that_assumes_nothing(&rig)]
        {
            for (width, rows) in
                [(408, 1), (3, 999), (70_000, 1), (1000, 500), (500_000, 1), (900_000, 1)]
            {
                let source = random_bytes(rows as u64, (width + 8) * rows);
                let [src, dst] =
                    [&source, &vec![0; source.len()]].map(|bytes| rig.holding(Pageable, bytes));
                let device = rig.allocate(Device, width * rows).operand();
                let copy = |from, to| {
                    let transfer = Transfer::of::<u8>(from, to, [width, rows, 1]).unwrap();
                    unsafe { copier.copy(&transfer, stream) }.unwrap()
                };
                let gate = Gate::close(&rig, LONG);
                copy(src.operand().pitch(width + 8), device);
                unsafe { (src.address as *mut u8).write_bytes(0, src.len) };
                gate.open();
                let _gate = Gate::close(&rig, SHORT);
                copy(device, dst.operand());
                let result =
                    unsafe { std::slice::from_raw_parts(dst.address as *const u8, width * rows) };
                assert!(
                    result.chunks(width).eq(source.chunks(width + 8).map(|row| &row[..width])),
                    "{width} × {rows}"
                );
            }
        }
    }
}

/// The driver's own room for small uploads runs out here.
#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_5_many_small_uploads_on_a_blocked_stream_are_done_with_their_sources() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, source) =
        (rig.copier(|options| options.staging_bytes = 0), random_bytes(8, 100_000_000));
    for len in [10_000, 400_000] {
        let sides @ [src, dst] =
            [rig.holding(Pageable, &source), rig.allocate(Device, source.len())];
        let [sources, targets] = sides.map(|side| {
            (0..side.len).step_by(len).map(|start| side.part(start, len)).collect::<Vec<_>>()
        });
        let _gate = Gate::close(&rig, 4 * SHORT);
        unsafe { copier.copy_batch(&pages::transfers(&sources, &targets), rig.stream) }.unwrap();
        unsafe { (src.address as *mut u8).write_bytes(0, src.len) };
        assert!(rig.read(dst) == source);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_5_an_upload_to_an_array_is_done_with_its_source() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, mut array) = (copier_that_assumes_nothing(&rig), null_mut());
    let shape = gpu_memcpy_sys::cuda::CUDA_ARRAY3D_DESCRIPTOR {
        Width: 8,
        Height: 8,
        Depth: 8,
        NumChannels: 1,
        Flags: 0,
        Format: gpu_memcpy_sys::cuda::CUarray_format::CU_AD_FORMAT_UNSIGNED_INT32,
    };
    call!(rig.driver, cuArray3DCreate_v2(&mut array, &shape));
    let (source, mut back) = (random_bytes(2, 32 * 4 * 3), [0_u8; 16 * 3 * 3]);
    let (mut changing, corner) = (source.clone(), Operand::array(array.cast()).at([1, 2, 3]));
    let gate = Gate::close(&rig, LONG);
    let upload =
        Transfer::of::<u32>(Operand::host(&changing).pitch(32).slice_height(4), corner, [4, 3, 3]);
    unsafe { copier.copy(&upload.unwrap(), rig.stream) }.unwrap();
    changing.fill(0);
    gate.open();
    let download = Transfer::of::<u32>(corner, Operand::host_mut(&mut back), [4, 3, 3]);
    unsafe { copier.copy(&download.unwrap(), rig.stream) }.unwrap();
    assert!(
        back.chunks(16).eq(source
            .chunks(128)
            .flat_map(|slice| slice.chunks(32).take(3))
            .map(|row| &row[..16]))
    );
}

/// The copier asks nothing about such a small copy, so this holds the driver to what it relies on.
#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_a_small_copy_with_a_wrong_memory_type_is_right_or_refused() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, source) = (rig.copier(|_| ()), random_bytes(7, 64));
    for (actual, declared) in [
        ([Device, Device], [Pinned, Device]),
        ([Pinned, Pinned], [Pinned, Device]),
        ([Pinned, Pageable], [Device, Pageable]),
    ] {
        let (src, dst) = (rig.holding(actual[0], &source), rig.holding(actual[1], &[0; 64]));
        let copy =
            flat(Buffer { memory: declared[0], ..src }, Buffer { memory: declared[1], ..dst });
        match unsafe { copier.copy(&copy, rig.stream) } {
            Ok(()) => assert_eq!(rig.read(dst), source),
            Err(status) => {
                assert_eq!((status, rig.read(dst)), (CUresult::InvalidValue, vec![0; 64]))
            }
        }
        assert!(copier.check_memory(&copy).is_err());
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_may_block_keeps_stream_order_and_leaves_write_combined_memory() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, source) =
        (rig.copier(|options| options.may_block = true), random_bytes(3, 64 << 17));
    let (fresh, dst) = (rig.holding(Device, &source), rig.allocate(Device, 4 << 17));
    let mut address = null_mut();
    call!(rig.driver, cuMemHostAlloc(&mut address, source.len(), CU_MEMHOSTALLOC_WRITECOMBINED));
    let write_combined = Buffer { memory: Pinned, address: address as usize, len: source.len() };
    let [pinned, registered] =
        [Pinned, Registered].map(|memory| rig.allocate(memory, source.len()));
    for (src, is_staged) in [(pinned, true), (registered, true), (write_combined, false)] {
        rig.write(dst, &vec![0; dst.len]);
        let _gate = Gate::close(&rig, SHORT);
        rig.flat_copy(fresh.address, src.address, src.len);
        let (route, result) = spy::copy(&copier, &column(src, dst), rig.stream);
        assert_eq!((route == Route::Staging, result), (is_staged, Ok(())), "{src:?}");
        assert_column(&rig, dst, &source);
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_a_page_across_two_registered_ranges_fails_with_its_cause() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, host) = (rig.copier(|_| ()), rig.allocate(Pageable, 5 * 4096));
    let host = host.part(host.address.next_multiple_of(4096) - host.address, 4 * 4096);
    for start in [0, 8192] {
        call!(rig.driver, cuMemHostRegister_v2((host.address + start) as _, 8192, 0));
    }
    let across = flat(host.part(6144, 4096), rig.allocate(Device, 4096));
    assert_eq!(
        spy::copy(&copier, &across, rig.stream),
        (Route::Driver(Reason::Inaccessible), Err(CUresult::InvalidValue))
    );
    let cause = copier.check_memory(&across).unwrap_err().to_string();
    assert!(cause.contains("registered range after 2048 bytes"), "{cause}");
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_a_thread_with_no_context_gets_kernels_and_keeps_none() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, source) = (rig.copier(|_| ()), random_bytes(4, 64 << 10));
    let (src, dst) = (rig.holding(Device, &source), rig.allocate(Device, 4 << 10));
    let mut afterwards = rig.context;
    call!(rig.driver, cuCtxSetCurrent(null_mut()));
    assert_eq!(spy::copy(&copier, &column(src, dst), rig.stream), (Route::Kernel, Ok(())));
    call!(rig.driver, cuCtxGetCurrent(&mut afterwards));
    assert!(afterwards.is_null());
    call!(rig.driver, cuCtxSetCurrent(rig.context));
    assert_column(&rig, dst, &source);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_8_copiers_come_and_go_beside_a_blocked_stream_and_leave_nothing_more() {
    let (rig, _turn) = spy::exclusive_rig();
    let (other, source) = (spy::rig(), random_bytes(5, 64 << 14));
    let (src, dst) = (rig.holding(Pageable, &source), rig.allocate(Device, 4 << 14));
    let whole_life = || unsafe { rig.copier(|_| ()).copy(&column(src, dst), rig.stream) }.unwrap();
    whole_life();
    let gate = Gate::close(&other, LONG);
    let calls = spy::record(|| (0..2000).for_each(|_| whole_life()));
    gate.open();
    assert_eq!((calls.pinned_bytes, calls.modules, calls.live_events), (0, 0, 0));
    assert_column(&rig, dst, &source);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_8_a_new_context_gets_nothing_of_an_ended_one() {
    let (mut rig, _turn) = spy::exclusive_rig();
    let source = random_bytes(6, 64 << 14);
    rig.stream = null_mut();
    for _ in 0..3 {
        let mut context: CUcontext = null_mut();
        call_unbound!(rig.driver, cuCtxCreate_v2(&raw mut context, 0_u32, 0_i32));
        let copier = unsafe { Copier::new(&rig.driver) }.unwrap();
        for (memory, route) in [(Pageable, Route::Staging), (Device, Route::Kernel)] {
            let (src, dst) = (rig.holding(memory, &source), rig.allocate(Device, 4 << 14));
            assert_eq!(spy::copy(&copier, &column(src, dst), rig.stream), (route, Ok(())));
            assert_column(&rig, dst, &source);
        }
        drop(copier);
        call_unbound!(rig.driver, cuCtxDestroy_v2(context));
    }
}
