//! Batches of scattered pages, and how little of the GPU they take.

use gpu_memcpy::{Layout, Reason, Route};

use crate::checks::{self, check_copy, check_pages, transpose, view};
use crate::gpu::{GPU, calls_of};
use crate::rig::{Memory::*, Rig, random_bytes};
use crate::sample::Sample;
use crate::{driver, pages};

fn rig_that_shares_host_addresses() -> Rig {
    let rig = driver::rig();
    GPU.with_borrow_mut(|gpu| gpu.shares_host_addresses = true);
    rig
}

/// Only the first shows a forgotten translation of an address, and only the second takes the batch call.
const BOTH_RIGS: [fn() -> Rig; 2] = [driver::rig, rig_that_shares_host_addresses];

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn pages_of_every_size_arrive_by_every_route() {
    for new_rig in BOTH_RIGS {
        let routes = checks::pages_of_every_size(&new_rig(), 2 << 20);
        for route in ["Kernel", "Staging", "Driver(FastEnough)", "Driver(StagingOff)"] {
            assert!(routes.contains_key(route), "{routes:?}");
        }
    }
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn small_pinned_pages_take_one_launch_of_four_blocks() {
    for memories in [[Pinned, Device], [Device, Pinned]] {
        let rig = driver::rig();
        let copier = rig.copier(|_| ());
        check_pages(&rig, memories, [4096, 2000], |batch| {
            unsafe { copier.copy_batch(batch, rig.stream) }.unwrap()
        });
        assert_eq!((calls_of("cuLaunchKernel"), GPU.with_borrow(|gpu| gpu.largest_grid)), (1, 4));
    }
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn large_pinned_pages_take_the_batch_call_where_it_is_allowed() {
    let mut rig = rig_that_shares_host_addresses();
    let copier = rig.copier(|_| ());
    for (stream, route) in
        [(rig.stream, Route::Driver(Reason::FastEnough)), (std::ptr::null_mut(), Route::Kernel)]
    {
        rig.stream = stream;
        check_pages(&rig, [Pinned, Device], [128 << 10, 20], |batch| unsafe {
            assert_eq!(copier.route_batch(batch, stream), [route; 20]);
            copier.copy_batch(batch, stream).unwrap();
        });
        assert_eq!(calls_of("cuMemcpyBatchAsync_v2"), 1);
    }
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn downloads_take_the_batch_call_from_a_larger_size_unless_kernels_are_off() {
    for (page_bytes, kernels, batch_calls) in
        [(128 << 10, true, 0), (128 << 10, false, 1), (256 << 10, true, 1)]
    {
        let rig = rig_that_shares_host_addresses();
        let copier = rig.copier(|options| options.kernels = kernels);
        check_pages(&rig, [Device, Pinned], [page_bytes, 20], |batch| {
            unsafe { copier.copy_batch(batch, rig.stream) }.unwrap()
        });
        assert_eq!(calls_of("cuMemcpyBatchAsync_v2"), batch_calls);
    }
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn large_pages_take_the_newest_batch_call_that_the_driver_has() {
    for (hidden, expected) in [(0, [true, false]), (1, [false, true]), (2, [false, false])] {
        let rig = rig_that_shares_host_addresses();
        checks::large_pages_arrive(&rig, &rig.driver_without(&checks::BATCH_CALLS[..hidden]));
        assert_eq!(checks::BATCH_CALLS.map(|name| calls_of(name.to_str().unwrap()) > 0), expected);
    }
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn large_pages_that_the_gpu_sees_at_other_addresses_take_no_batch_call() {
    let rig = driver::rig();
    checks::large_pages_arrive(&rig, &rig.driver);
    let copier = rig.copier(|_| ());
    for (page_bytes, route) in
        [(128 << 10, Route::Kernel), (2 << 20, Route::Driver(Reason::FastEnough))]
    {
        check_pages(&rig, [Pinned, Device], [page_bytes, 20], |batch| unsafe {
            assert_eq!(copier.route_batch(batch, rig.stream), [route; 20]);
            copier.copy_batch(batch, rig.stream).unwrap();
        });
    }
    assert_eq!(calls_of("cuMemcpyBatchAsync_v2"), 0);
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn large_pages_arrive_if_the_driver_refuses_its_batch_call() {
    let rig = rig_that_shares_host_addresses();
    GPU.with_borrow_mut(|gpu| gpu.failing_function = "cuMemcpyBatchAsync_v2");
    checks::large_pages_arrive(&rig, &rig.driver);
    assert!(calls_of("cuMemcpyBatchAsync_v2") > 2, "staged pages try the call too");
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn rule_6_captured_pages_need_nothing_of_the_copier() {
    for new_rig in BOTH_RIGS {
        let rig = new_rig();
        for sizes in [[4096, 700], [128 << 10, 20]] {
            check_pages(&rig, [Pinned, Device], sizes, |batch| {
                let copier = rig.copier(|_| ());
                let replay =
                    rig.capture(|| unsafe { copier.copy_batch(batch, rig.stream) }.unwrap());
                drop(copier);
                replay();
            });
        }
        assert_eq!(calls_of("cuEventRecord"), 0);
    }
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn no_kernel_that_reaches_the_host_has_more_blocks_than_the_cap() {
    let rig = driver::rig();
    let (copier, rows) =
        (rig.copier(|options| options.max_host_blocks = 2), Layout::packed(&[9000, 100]).unwrap());
    let flipped = Sample::between(1, [rows.flip(0).unwrap(), rows]);
    for memories in [[Pinned, Device], [Device, Pinned], [Pageable, Device], [Device, Pageable]] {
        check_copy(&rig, &copier, &transpose(600, 2), memories);
        check_copy(&rig, &copier, &flipped, memories);
        for count in [100, 400] {
            check_pages(&rig, memories, [4096, count], |batch| {
                unsafe { copier.copy_batch(batch, rig.stream) }.unwrap()
            });
        }
    }
    let pinned = rig.allocate(Pinned, flipped.len(1));
    unsafe { copier.fill(&view(&flipped, 1, pinned), &[7], rig.stream) }.unwrap();
    assert!(rig.read(pinned).iter().all(|byte| *byte == 7));
    GPU.with_borrow(|gpu| {
        assert_eq!((gpu.largest_grid, gpu.kernels.len()), (2, 5), "{:?}", gpu.kernels)
    });
}

/// The one pinned page lies among pageable ones, and the stream has yet to write it.
#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn many_pageable_pages_take_few_questions_and_keep_a_pinned_one_in_order() {
    let (rig, len) = (driver::rig(), 4096 * 8192);
    let (copier, mut source) = (rig.copier(|_| ()), random_bytes(1, len));
    let (host, device) = (rig.holding(Pageable, &source), rig.allocate(Device, len));
    let (late, fresh) = (host.part(len - 4096, 4096), rig.holding(Device, &[9; 4096]));
    GPU.with_borrow_mut(|gpu| gpu.allocations.insert(late.address, (late.len, Pinned)));
    rig.flat_copy(fresh.address, late.address, late.len);
    source[len - 4096..].fill(9);

    let [sources, targets] = [host, device]
        .map(|pool| (0..8192).map(|page| pool.part(page * 4096, 4096)).collect::<Vec<_>>());
    let batch = pages::transfers(&sources, &targets);
    unsafe { copier.copy_batch(&batch, rig.stream) }.unwrap();
    assert!(rig.read(device) == source);
    assert!(calls_of("cuPointerGetAttributes") < 200, "{}", calls_of("cuPointerGetAttributes"));
    assert!(unsafe { copier.route_batch(&batch, rig.stream) } == [Route::Staging; 8192]);
}
