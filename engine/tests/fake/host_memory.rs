//! When a copy is done with host memory, when it waits, and what it says about wrong memory.

use gpu_memcpy::{Layout, Reason, Route};
use gpu_memcpy_sys::cuda::CUresult;
use gpu_memcpy_sys::{Operand, Transfer};

use crate::checks::{BLANK, check_copy, copy_between, transpose, view};
use crate::driver;
use crate::gpu::{GPU, PINNED_BIT, Work, calls_of};
use crate::pages::flat;
use crate::rig::{Buffer, Memory::*, Rig, random_bytes};
use crate::sample::Sample;

/// Gives the stream work, which stays undone until something waits for the stream.
pub fn block(rig: &Rig) {
    GPU.with_borrow_mut(|gpu| gpu.enqueue(rig.stream.addr(), Work::Event(1)));
}

pub fn has_waited() -> bool {
    GPU.with_borrow(|gpu| gpu.stream_of(1).is_none())
}

fn on_host(buffer: Buffer) -> &'static mut [u8] {
    unsafe { std::slice::from_raw_parts_mut(buffer.address as *mut u8, buffer.len) }
}

#[test]
fn rule_5_the_drivers_route_is_done_with_pageable_memory_too() {
    let rig = driver::rig();
    for staging_bytes in [0, 64 << 20] {
        let copier =
            rig.copier(|options| (options.staging_bytes, options.threads) = (staging_bytes, 1));
        for (len, is_blocked, batch_len) in [
            (408, false, 1),
            (408, true, 1),
            (408, true, 2),
            (1 << 20, false, 1),
            (1 << 20, true, 2),
            (5 << 20, true, 1),
        ] {
            for to in [Device, Managed, Pinned, Pageable] {
                let source = random_bytes(1, len);
                let [src, back] = [(); 2].map(|()| rig.holding(Pageable, &source));
                let targets = [(); 2].map(|()| rig.allocate(to, len));
                let uploads = &targets.map(|dst| flat(src, dst))[..batch_len];
                if is_blocked {
                    block(&rig);
                }
                assert!(matches!(
                    unsafe { copier.route_batch(uploads, rig.stream) }[0],
                    Route::Driver(_)
                ));
                unsafe { copier.copy_batch(uploads, rig.stream) }.unwrap();
                assert!(
                    !is_blocked || has_waited() == (to == Pageable || len > 1 << 20),
                    "{len} to {to:?}"
                );
                [src, back].into_iter().for_each(|buffer| on_host(buffer).fill(0));

                unsafe { copier.copy(&flat(targets[batch_len - 1], back), rig.stream) }.unwrap();
                assert!(on_host(back) == source, "{len} to {to:?}");
            }
        }
    }
}

#[test]
fn rule_5_a_batch_that_fails_is_done_with_pageable_memory() {
    let rig = driver::rig();
    let (copier, device) = (rig.copier(|_| ()), rig.holding(Device, &[5; 64]));
    let [first, second] = [64, 65].map(|len| rig.allocate(Pageable, len));
    let batch = [flat(device, first), flat(device.part(0, 65), second)];
    assert_eq!(unsafe { copier.copy_batch(&batch, rig.stream) }.unwrap_err().index, 1);
    assert_eq!(on_host(first), [5; 64]);
}

#[test]
fn rule_5_only_a_small_copy_relies_on_a_gpu_that_cannot_reach_pageable_memory() {
    let rig = driver::rig();
    GPU.with_borrow_mut(|gpu| gpu.cannot_reach_pageable_memory = true);
    let copier = rig.copier(|_| ());
    for (len, batch_len, waits) in [(408, 1, 0), (408, 2, 0), (512 << 10, 1, 1), (512 << 10, 2, 1)]
    {
        let batch = [(); 2].map(|()| flat(rig.allocate(Device, len), rig.allocate(Pageable, len)));
        let before = calls_of("cuStreamSynchronize");
        unsafe { copier.copy_batch(&batch[..batch_len], rig.stream) }.unwrap();
        assert_eq!(calls_of("cuStreamSynchronize") - before, waits);
    }
}

/// Rows of 17 bytes are so slow in the driver that even a few are staged.
pub fn small_staged_upload(src: Buffer, dst: Buffer) -> Transfer<'static> {
    ragged_rows(src, dst, 128)
}

fn ragged_rows(src: Buffer, dst: Buffer, rows: usize) -> Transfer<'static> {
    Transfer::of::<u8>(src.operand().pitch(18), dst.operand(), [17, rows, 1]).unwrap()
}

#[test]
fn rule_7_small_uploads_on_a_blocked_stream_share_one_block() {
    let (rig, source) = (driver::rig(), random_bytes(2, 18 * 128));
    let copier = rig.copier(|options| options.staging_bytes = 2 << 30);
    let (src, targets) =
        (rig.holding(Pageable, &source), [(); 500].map(|()| rig.allocate(Device, 17 * 128)));
    block(&rig);
    for upload in targets.map(|dst| small_staged_upload(src, dst)) {
        assert_eq!(unsafe { copier.route(&upload, rig.stream) }, Route::Staging);
        unsafe { copier.copy(&upload, rig.stream) }.unwrap();
    }
    assert_eq!((has_waited(), calls_of("cuMemAllocHost_v2")), (false, 1));
    assert!(calls_of("cuEventQuery") <= 500);
    on_host(src).fill(0);
    let expected: Vec<_> = source.chunks(18).flat_map(|row| &row[..17]).copied().collect();
    assert!(targets.iter().all(|dst| rig.read(*dst) == expected));
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn rule_5_small_pageable_uploads_do_not_make_a_batch_wait() {
    let rig = driver::rig();
    let copier = rig.copier(|_| ());
    let [pageable, pinned, device] =
        [Pageable, Pinned, Device].map(|memory| rig.allocate(memory, 8 << 20));
    let upload = |src: Buffer, start, len| flat(src.part(start, len), device.part(start, len));
    let unlike: Vec<_> =
        (0..2000).map(|index| upload(pageable, 8 * index, 4 + index % 2 * 4)).collect();
    let rows = |src: Buffer, index: usize| {
        let [src, dst] =
            [src, device].map(|side| side.part(index * 4608, 4608).operand().pitch(18));
        Transfer::of::<u8>(src, dst, [17, 256, 1]).unwrap()
    };
    let one_pageable =
        (0..1100).map(|index| rows(if index == 0 { pageable } else { pinned }, index)).collect();
    for batch in [unlike, one_pageable] {
        let waits = calls_of("cuStreamSynchronize");
        unsafe { copier.copy_batch(&batch, rig.stream) }.unwrap();
        assert_eq!(calls_of("cuStreamSynchronize"), waits);
        rig.synchronize();
    }
}

#[test]
fn rule_7_a_blocked_stream_bounds_both_the_kept_sources_and_the_search_for_a_slot() {
    let rig = driver::rig();
    let copier = rig.copier(|options| (options.staging_bytes, options.threads) = (1 << 20, 1));
    let [src, dst] = [Pageable, Device].map(|memory| rig.allocate(memory, 1 << 20));
    let copy = |transfer| unsafe { copier.copy(&transfer, rig.stream) }.unwrap();
    block(&rig);
    (0..1200).for_each(|_| copy(small_staged_upload(src.part(0, 18 * 128), dst)));
    assert!(calls_of("cuEventQuery") < 20 * 1200);
    let without_waiting = (0..100).take_while(|_| {
        copy(flat(src, dst));
        !has_waited()
    });
    assert_eq!(without_waiting.count(), 62);
}

#[test]
fn rule_7_the_bound_on_kept_sources_counts_what_tiny_ones_really_take() {
    let rig = driver::rig();
    let (copier, bytes) =
        (rig.copier(|options| options.kernels = false), Layout::packed(&[1 << 18]).unwrap());
    let reversed = Sample::between(1, [bytes.flip(0).unwrap(), bytes]);
    let upload =
        copy_between(&reversed, [Pageable, Device].map(|memory| rig.allocate(memory, 1 << 18)));
    block(&rig);
    let without_waiting = (0..5).take_while(|_| {
        GPU.with_borrow_mut(|gpu| (gpu.skips_copies, gpu.copies) = (true, Vec::new()));
        unsafe { copier.copy_view(&upload, rig.stream) }.unwrap();
        !has_waited()
    });
    assert_eq!(without_waiting.count(), 3);
}

#[test]
fn rule_5_a_staged_batch_of_up_to_4_mib_does_not_wait() {
    for (rows, count) in
        [(61_680, 3), (61_680, 4), (31_000, 5), (35_000, 7), (21_000, 9), (2400, 102)]
    {
        let rig = driver::rig();
        let (copier, src) = (rig.copier(|_| ()), rig.allocate(Pageable, 18 * rows));
        let upload = |_| ragged_rows(src, rig.allocate(Device, 17 * rows), rows);
        let batch: Vec<_> = (0..count).map(upload).collect();
        block(&rig);
        assert_eq!(unsafe { copier.route_batch(&batch, rig.stream) }, vec![Route::Staging; count]);
        unsafe { copier.copy_batch(&batch, rig.stream) }.unwrap();
        assert!(!has_waited(), "{count} copies of {rows} rows");
    }
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn rule_7_a_view_that_reorders_takes_few_calls_without_a_slot() {
    let rig = driver::rig();
    let other = Rig::new(rig.driver.clone()).unwrap();
    let [busy, off] = [1 << 20, 0].map(|bytes| rig.copier(|options| options.staging_bytes = bytes));
    let [src, dst] = [Pageable, Device].map(|memory| rig.allocate(memory, 2 << 20));
    block(&other);
    unsafe { busy.copy(&ragged_rows(src, dst, 61_680), other.stream) }.unwrap();

    for (copier, reason) in [(&busy, Reason::StagingBusy), (&off, Reason::StagingOff)] {
        for memories in [[Pageable, Device], [Device, Pageable]] {
            let before = calls_of("cuMemcpy3DAsync_v2");
            assert_eq!(
                check_copy(&rig, copier, &transpose(300, 2), memories),
                Route::Driver(reason)
            );
            assert_eq!(calls_of("cuMemcpy3DAsync_v2") - before, 1, "{reason:?}, {memories:?}");
        }
    }
    assert!(!has_waited());

    GPU.with_borrow_mut(|gpu| gpu.failing_function = "cuMemAllocAsync");
    check_copy(&rig, &off, &transpose(30, 2), [Pageable, Device]);
}

#[test]
fn a_fill_never_gives_the_driver_a_wrong_memory_type() {
    let rig = driver::rig();
    let (copier, sample) = (rig.copier(|_| ()), transpose(8, 1));
    for (actual, declared) in [(Pinned, Device), (Device, Pinned)] {
        let buffer = rig.holding(actual, &[BLANK; 64]);
        let mislabelled = view(&sample, 1, Buffer { memory: declared, ..buffer });
        unsafe { copier.fill(&mislabelled, &[7], rig.stream) }.unwrap();
        assert_eq!(rig.read(buffer), [7; 64]);
    }
}

#[test]
fn a_route_of_any_size_does_not_overflow() {
    let rig = driver::rig();
    let [device, host] =
        [Operand::device(1_u64 << 62, 1 << 61), Operand::host_mut_ptr(4096 as *mut u8, 1 << 61)];
    let huge = Transfer::of::<u8>(device, host.pitch(18), [17, 1 << 56, 1]).unwrap();
    assert_eq!(
        unsafe { rig.copier(|_| ()).route(&huge, rig.stream) },
        Route::Driver(Reason::WrongType)
    );
}

#[test]
fn rule_10_a_staged_column_needs_no_multiprocessor() {
    let (rig, source) = (driver::rig(), random_bytes(3, 1 << 20));
    let (copier, device) = (rig.copier(|_| ()), rig.allocate(Device, 4 << 20).operand().pitch(16));
    let (src, dst) = (rig.holding(Pageable, &source), rig.allocate(Pageable, source.len()));
    for (from, to) in [(src.operand(), device), (device, dst.operand())] {
        let column = Transfer::of::<u32>(from, to, [1, 1 << 18, 1]).unwrap();
        assert_eq!(unsafe { copier.route(&column, rig.stream) }, Route::Staging);
        unsafe { copier.copy(&column, rig.stream) }.unwrap();
    }
    assert!(on_host(dst) == source && calls_of("cuLaunchKernel") == 0);
}

#[test]
fn may_block_packs_pinned_memory_in_stream_order() {
    let (rig, source) = (driver::rig(), random_bytes(4, 64 << 16));
    let (fresh, pinned, device) = (
        rig.holding(Device, &source),
        rig.allocate(Pinned, source.len()),
        rig.allocate(Device, 4 << 16),
    );
    let column =
        Transfer::of::<u32>(pinned.operand().pitch(64), device.operand(), [1, 1 << 16, 1]).unwrap();
    let (plain, blocking) = (rig.copier(|_| ()), rig.copier(|options| options.may_block = true));
    let is_staged = |copier: &gpu_memcpy::Copier| unsafe { copier.route(&column, rig.stream) } == Route::Staging;
    assert_eq!([&plain, &blocking].map(is_staged), [false, true]);

    rig.flat_copy(fresh.address, pinned.address, source.len());
    unsafe { blocking.copy(&column, rig.stream) }.unwrap();
    assert!(rig.read(device).chunks(4).eq(source.chunks(64).map(|row| &row[..4])));

    drop(rig.capture(|| assert!(!is_staged(&blocking))));
    GPU.with_borrow_mut(|gpu| gpu.write_combined.insert(pinned.address));
    assert!(!is_staged(&blocking));
}

#[test]
fn may_block_never_gives_the_cpu_an_address_that_only_the_gpu_has() {
    let rig = driver::rig();
    let copier = rig.copier(|options| options.may_block = true);
    let (pinned, device) = (rig.allocate(Pinned, 64 << 16), rig.allocate(Device, 4 << 16));
    for (address, is_staged) in [(pinned.address, true), (pinned.address | PINNED_BIT, false)] {
        let source = Operand::unified(address as u64, pinned.len).pitch(64);
        let column = Transfer::of::<u32>(source, device.operand(), [1, 1 << 16, 1]).unwrap();
        assert_eq!(unsafe { copier.route(&column, rig.stream) } == Route::Staging, is_staged);
    }
}

#[test]
fn a_page_across_two_registered_ranges_fails_with_its_cause() {
    let rig = driver::rig();
    let (copier, host, device) =
        (rig.copier(|_| ()), rig.allocate(Pageable, 16384), rig.allocate(Device, 4096));
    GPU.with_borrow_mut(|gpu| {
        gpu.allocations.extend([0, 8192].map(|start| (host.address + start, (8192, Pinned))))
    });
    let [within, across] = [0, 6144].map(|start| flat(host.part(start, 4096), device));
    assert_eq!(unsafe { copier.copy(&across, rig.stream) }, Err(CUresult::InvalidValue));
    assert_eq!(unsafe { copier.route(&across, rig.stream) }, Route::Driver(Reason::Inaccessible));
    assert_eq!(copier.check_memory(&within), Ok(()));
    let cause = copier.check_memory(&across).unwrap_err().to_string();
    assert!(
        cause.starts_with("the source leaves its allocation or registered range after 2048 bytes"),
        "{cause}"
    );

    let error = unsafe { copier.copy_batch(&[within, across], rig.stream) }.unwrap_err();
    assert_eq!((error.index, error.route), (1, Route::Driver(Reason::Inaccessible)));
    assert!(error.to_string().contains("registered range"), "{error}");
}

/// The fake driver panics if it is told a wrong type.
#[test]
fn the_driver_never_gets_a_wrong_memory_type() {
    let rig = driver::rig();
    let (copier, source) = (rig.copier(|_| ()), random_bytes(5, 64));
    for (actual, declared, cause) in
        [(Pinned, Device, "is pinned host memory"), (Device, Pinned, "is device memory")]
    {
        let (src, dst) = (rig.holding(actual, &source), rig.allocate(Pinned, 64));
        let copy = flat(Buffer { memory: declared, ..src }, dst);
        unsafe { copier.copy(&copy, rig.stream) }.unwrap();
        assert!(rig.read(dst) == source);
        assert!(copier.check_memory(&copy).unwrap_err().to_string().ends_with(cause));
    }
    let wild =
        Transfer::of::<u8>(Operand::host(&source), Operand::device(4096_u64, 64), [64, 1, 1])
            .unwrap();
    assert_eq!(unsafe { copier.copy(&wild, rig.stream) }, Err(CUresult::InvalidValue));
    assert!(
        copier
            .check_memory(&wild)
            .unwrap_err()
            .to_string()
            .starts_with("the destination was declared as device memory")
    );
}
