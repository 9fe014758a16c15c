//! Rules 5 to 8 of `docs/engine.md`: order, capture, threads, and a copier's start and end.

use std::ptr::null_mut;
use std::thread;

use gpu_memcpy::{Copier, Reason, Route};
use gpu_memcpy_sys::Transfer;
use gpu_memcpy_sys::cuda::{CU_STREAM_LEGACY, CU_STREAM_PER_THREAD};

use crate::gate::{Gate, LONG, SHORT};
use crate::rig::{Buffer, Memory, Memory::*, Rig, random_bytes};
use crate::spy;

/// A copy of the first half of each 8-byte row, with its buffers and its due result.
struct Column {
    src: Buffer,
    dst: Buffer,
    transfer: Transfer<'static>,
    source: Vec<u8>,
    expected: Vec<u8>,
}

impl Column {
    fn new(rig: &Rig, [from, to]: [Memory; 2], bytes: usize) -> Self {
        let source = random_bytes(bytes as u64, 2 * bytes);
        let (src, dst) = (rig.holding(from, &source), rig.holding(to, &vec![0; bytes]));
        let transfer =
            Transfer::of::<u32>(src.operand().pitch(8), dst.operand(), [1, bytes / 4, 1]).unwrap();
        let expected = source.chunks(8).flat_map(|row| &row[..4]).copied().collect();
        Self { src, dst, transfer, source, expected }
    }

    #[track_caller]
    fn copy(&self, rig: &Rig, copier: &Copier, route: Route) {
        assert_eq!(spy::copy(copier, &self.transfer, rig.stream), (route, Ok(())));
    }

    #[track_caller]
    fn check(&self, rig: &Rig) {
        assert!(rig.read(self.dst) == self.expected, "{:?} to {:?}", self.src, self.dst);
    }

    fn clear_host_source(&self) {
        unsafe { (self.src.address as *mut u8).write_bytes(0, self.src.len) };
    }
}

const ROUTES: [([Memory; 2], Route); 5] = [
    ([Device, Device], Route::Kernel),
    ([Pinned, Device], Route::Kernel),
    ([Device, Pinned], Route::Kernel),
    ([Pageable, Device], Route::Staging),
    ([Device, Pageable], Route::Staging),
];

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_copies_keep_their_place_in_the_stream() {
    let (mut rig, _turn) = spy::exclusive_rig();
    let copier = rig.copier(|_| ());
    for stream in [rig.stream, null_mut(), CU_STREAM_LEGACY, CU_STREAM_PER_THREAD] {
        rig.stream = stream;
        for (sides, route) in ROUTES {
            let column = Column::new(&rig, sides, 1 << 20);
            let (fresh, zeros) = (
                rig.holding(Device, &column.source),
                rig.holding(Device, &vec![0; column.src.len]),
            );
            let snapshot = rig.allocate(Device, column.dst.len);
            let enqueue = |from: Buffer, to: Buffer| {
                (to.memory != Pageable).then(|| rig.flat_copy(from.address, to.address, to.len))
            };
            enqueue(zeros, column.src);

            // The source is filled and the destination cleared only just before, and used right after.
            let _gate = Gate::close(&rig, SHORT);
            enqueue(fresh, column.src);
            enqueue(zeros, column.dst);
            column.copy(&rig, &copier, route);
            enqueue(column.dst, snapshot);
            enqueue(zeros, column.src);
            assert!(rig.read(snapshot) == column.expected, "{sides:?}");
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_5_pageable_memory_is_done_with_on_return() {
    let (rig, _turn) = spy::exclusive_rig();
    let copier = rig.copier(|_| ());
    let [small, large] =
        [1 << 20, 40 << 20].map(|bytes| Column::new(&rig, [Pageable, Device], bytes));
    let gate = Gate::close(&rig, LONG);
    small.copy(&rig, &copier, Route::Staging);
    small.clear_host_source();
    gate.open();
    let _gate = Gate::close(&rig, SHORT);
    large.copy(&rig, &copier, Route::Staging);
    large.clear_host_source();
    small.check(&rig);
    large.check(&rig);

    let download = Column::new(&rig, [Device, Pageable], 40 << 20);
    let _gate = Gate::close(&rig, SHORT);
    download.copy(&rig, &copier, Route::Staging);
    assert!(
        unsafe { std::slice::from_raw_parts(download.dst.address as *const u8, download.dst.len) }
            == download.expected
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_6_a_graph_replays_with_new_data_after_the_copier_is_gone() {
    let (rig, _turn) = spy::exclusive_rig();
    let copier = rig.copier(|_| ());
    let singles = ROUTES.map(|(sides, _)| Column::new(&rig, sides, 1 << 20));
    let batch: Vec<_> =
        (1..=100).map(|rows| Column::new(&rig, [Device, Device], 4 * rows)).collect();
    let columns = || singles.iter().chain(&batch);
    columns().for_each(|column| rig.write(column.src, &vec![0; column.src.len]));

    let replay = rig.capture(|| {
        for (column, (_, route)) in singles.iter().zip(ROUTES) {
            column.copy(
                &rig,
                &copier,
                if route == Route::Kernel { route } else { Route::Driver(Reason::Capturing) },
            );
        }
        let transfers: Vec<_> = batch.iter().map(|column| column.transfer).collect();
        unsafe { copier.copy_batch(&transfers, rig.stream) }.unwrap();
    });
    drop(copier);
    for _ in 0..2 {
        for column in columns() {
            rig.write(column.src, &column.source);
            rig.write(column.dst, &vec![0; column.dst.len]);
        }
        replay();
        columns().for_each(|column| column.check(&rig));
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_6_staging_leaves_another_threads_capture_alone() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, stream) = (rig.copier(|_| ()), spy::rig().stream as usize);
    let [captured, up, down] = [[Device, Device], [Pageable, Device], [Device, Pageable]]
        .map(|sides| Column::new(&rig, sides, 20 << 20));
    let (driver, context) = (&rig.driver, rig.context as usize);
    let replay = rig.capture(|| {
        captured.copy(&rig, &copier, Route::Kernel);
        let whole_life = || {
            unsafe { driver.cuCtxSetCurrent(context as _) }.result().unwrap();
            let copier = unsafe { Copier::new(driver) }.unwrap();
            for column in [&up, &down] {
                assert_eq!(
                    spy::copy(&copier, &column.transfer, stream as _),
                    (Route::Staging, Ok(()))
                );
            }
        };
        thread::scope(|scope| scope.spawn(whole_life).join().unwrap());
    });
    replay();
    [captured, up, down].iter().for_each(|column| column.check(&rig));
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_7_slots_are_bounded_and_busy_slots_mean_the_driver() {
    let (rig, _turn) = spy::exclusive_rig();
    let columns =
        [4, 8, 12, 16, 20].map(|extra| Column::new(&rig, [Pageable, Device], (1 << 20) - extra));
    let mut copier = None;
    assert_eq!(
        spy::record(|| copier = Some(rig.copier(|options| options.staging_bytes = 4 << 20)))
            .pinned_bytes,
        0
    );
    let copier = copier.unwrap();

    let gate = Gate::close(&rig, LONG);
    let calls = spy::record(|| {
        columns[..4]
            .iter()
            .for_each(|column| unsafe { copier.copy(&column.transfer, rig.stream) }.unwrap())
    });
    // Some of the blocks may be those of an earlier copier.
    assert!(calls.events == 4 && calls.pinned_bytes <= 4 << 20, "{calls:?}");
    columns[4].copy(&rig, &copier, Route::Driver(Reason::StagingBusy));
    gate.open();
    columns.iter().for_each(|column| column.check(&rig));

    let large = Column::new(&rig, [Pageable, Device], 100 << 20);
    let calls = spy::record(|| unsafe { copier.copy(&large.transfer, rig.stream) }.unwrap());
    assert_eq!((calls.events, calls.pinned_bytes), (100, 0));
    large.check(&rig);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_7_a_waiting_thread_holds_nobody_up() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, other) = (rig.copier(|_| ()), spy::rig());
    let [blocked, free] =
        [20 << 20, 21 << 20].map(|bytes| Column::new(&rig, [Pageable, Device], bytes));
    let (driver, context, stream) = (&rig.driver, rig.context as usize, rig.stream as usize);
    let gate = Gate::close(&rig, LONG);
    thread::scope(|scope| {
        let waiter = scope.spawn(|| unsafe {
            driver.cuCtxSetCurrent(context as _).result().unwrap();
            copier.copy(&blocked.transfer, stream as _).unwrap();
        });
        thread::sleep(4 * SHORT);
        free.copy(&other, &copier, Route::Staging);
        assert!(!waiter.is_finished());
        gate.open();
    });
    blocked.check(&rig);
    free.check(&other);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_7_eight_threads_share_a_copier() {
    let (rig, _turn) = spy::exclusive_rig();
    let copier = &rig.copier(|_| ());
    let work = |id: usize| {
        let rig = spy::rig();
        let columns = ROUTES.map(|(sides, _)| Column::new(&rig, sides, (id + 1) * 1_500_000));
        for column in columns.iter().cycle().take(50) {
            rig.write(column.dst, &vec![0; column.dst.len]);
            unsafe { copier.copy(&column.transfer, rig.stream) }.unwrap();
            column.check(&rig);
        }
    };
    thread::scope(|scope| (0..8).for_each(|id| drop(scope.spawn(move || work(id)))));
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_8_dropping_waits_for_work_in_flight() {
    let (rig, _turn) = spy::exclusive_rig();
    let copier = rig.copier(|_| ());
    let [staged, launched] =
        [[Pageable, Device], [Device, Device]].map(|sides| Column::new(&rig, sides, 1 << 20));
    let gate = Gate::close(&rig, 4 * SHORT);
    staged.copy(&rig, &copier, Route::Staging);
    launched.copy(&rig, &copier, Route::Kernel);
    // That thread has no current context.
    thread::spawn(|| drop(copier)).join().unwrap();
    assert!(!gate.try_open(), "the drop did not wait");
    staged.check(&rig);
    launched.check(&rig);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_rule_8_without_jit_the_other_routes_work() {
    let (rig, _turn) = spy::exclusive_rig();
    if std::env::var_os("CUDA_DISABLE_PTX_JIT").is_none() {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["--ignored", "--exact", thread::current().name().unwrap()]);
        let output =
            child.env("CUDA_DISABLE_PTX_JIT", "1").env("CUDA_CACHE_DISABLE", "1").output().unwrap();
        return assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
    let copier = rig.copier(|_| ());
    for (sides, usual) in ROUTES {
        let column = Column::new(&rig, sides, 1 << 20);
        let (route, result) = spy::copy(&copier, &column.transfer, rig.stream);
        assert!(
            result.is_ok()
                && (usual == Route::Staging && route == usual || route.to_string().contains("JIT")),
            "{route}"
        );
        column.check(&rig);
    }
}
