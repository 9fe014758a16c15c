//! What a copier leaves behind, and how it treats the thread's context.

use std::sync::atomic::{AtomicU64, Ordering};

use gpu_memcpy::{Reason, Route};
use gpu_memcpy_sys::Transfer;

use crate::driver;
use crate::gpu::{GPU, calls_of};
use crate::host_memory::{block, has_waited, small_staged_upload};
use crate::rig::{Memory::*, Rig};

/// Replaces the context with another one at the same address.
fn start_new_context() {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    GPU.with_borrow_mut(|gpu| gpu.context_id = Some(NEXT_ID.fetch_add(1, Ordering::Relaxed)));
}

fn stage_with_new_copiers(rig: &Rig, count: usize) {
    let (src, dst) = (rig.holding(Pageable, &[3; 18 * 128]), rig.allocate(Device, 17 * 128));
    for _ in 0..count {
        unsafe { rig.copier(|_| ()).copy(&small_staged_upload(src, dst), rig.stream) }.unwrap();
    }
    assert_eq!(rig.read(dst), [3; 17 * 128]);
}

fn modules_and_blocks() -> [usize; 3] {
    ["cuModuleLoadData", "cuMemAllocHost_v2", "cuMemFreeHost"].map(calls_of)
}

#[test]
fn rule_8_a_contexts_copiers_share_one_module_and_hand_on_their_slots() {
    let rig = driver::rig();
    for contexts in 1..3 {
        start_new_context();
        stage_with_new_copiers(&rig, 2000);
        assert_eq!(modules_and_blocks(), [contexts, contexts, 0]);
        assert!(GPU.with_borrow(|gpu| gpu.events.is_empty()));
    }
}

#[test]
fn rule_8_a_driver_without_context_ids_keeps_nothing_for_later_copiers() {
    stage_with_new_copiers(&driver::rig(), 3);
    assert_eq!(modules_and_blocks(), [3; 3]);
}

#[test]
fn rule_8_a_drop_waits_for_no_other_stream() {
    let rig = driver::rig();
    start_new_context();
    block(&Rig::new(rig.driver.clone()).unwrap());
    stage_with_new_copiers(&rig, 1);
    assert_eq!((has_waited(), calls_of("cuMemFreeHost")), (false, 0));
}

#[test]
#[ignore = "needs a C++ compiler: run `cargo xtask test`"]
fn only_a_thread_with_no_context_gets_the_copiers() {
    let rig = driver::rig();
    let (copier, src, dst) =
        (rig.copier(|_| ()), rig.holding(Device, &[1, 2, 3, 4]), rig.allocate(Device, 2));
    let column = Transfer::of::<u8>(src.operand().pitch(2), dst.operand(), [1, 2, 1]).unwrap();
    for (contexts, route) in
        [(vec![], Route::Kernel), (vec![0xD0], Route::Driver(Reason::OtherContext))]
    {
        GPU.with_borrow_mut(|gpu| gpu.contexts = contexts.clone());
        assert_eq!(unsafe { copier.route(&column, rig.stream) }, route);
        unsafe { copier.copy(&column, rig.stream) }.unwrap();
        assert_eq!(
            (GPU.with_borrow(|gpu| gpu.contexts.clone()), rig.read(dst)),
            (contexts, vec![1, 3])
        );
    }
    assert_eq!(calls_of("cuLaunchKernel"), 1);
}
