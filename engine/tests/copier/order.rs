//! Copies keep their place in the stream, and calls wait only where they must.

use std::thread;

use gpu_memcpy::Layout;

use crate::fake::{self, Quirks};
use crate::platforms::{Gate, by_speed, fake_rig};
use crate::support::Memory::{self, *};
use crate::support::{Request, Rig, Sample, pages, random_bytes};

tests!([fake, nvidia, hip]: copies_keep_their_place, pinned_memory_never_makes_a_call_wait, pageable_memory_is_done_with_on_return);
tests!([fake, nvidia, hip]: a_source_that_runs_into_a_registered_range_keeps_its_place, threads_share_a_copier);
tests!([fake, nvidia]: a_small_upload_does_not_wait, many_small_uploads_are_done_with_their_sources);
tests!([fake, nvidia, hip]: a_registered_source_among_pageable_ones_keeps_its_place, a_registered_range_may_start_between_two_rows_of_a_page);
tests!([nvidia, hip]: a_registered_range_may_lie_within_a_small_transfer);
tests!([nvidia]: a_waiting_thread_holds_nobody_up);

/// Shapes that take different routes.
fn shapes() -> [Sample; 4] {
    [
        Sample::rows(1000, 1, 1000),
        Sample::rows(4, 1 << 16, 64),
        Sample::rows(1, 1 << 18, 3).reversed(),
        Sample::transpose(512, 2),
    ]
}

/// The source is filled and the destination spoilt only just before the copy, and both are used right after.
fn check_place(rig: &Rig, request: &Request) {
    let (copier, placed) = (rig.copier(), request.place(rig));
    let [src, dst] = placed.buffers;
    let [source, blank] = placed.before.each_ref().map(|bytes| rig.holding(Device, bytes));
    let [zeros, snapshot] = [src.len.max(dst.len); 2].map(|len| rig.holding(Device, &vec![0; len]));
    let enqueue = |from: usize, to: crate::support::Buffer| {
        (to.memory != Pageable).then(|| rig.flat_copy(from, to.address, to.len))
    };
    enqueue(zeros.address, src);
    rig.synchronize();

    let _gate = Gate::close_briefly(rig);
    enqueue(source.address, src);
    enqueue(blank.address, dst);
    placed.enqueue(&copier).unwrap();
    rig.flat_copy(dst.address, snapshot.address, dst.len);
    enqueue(zeros.address, src);
    assert!(rig.read(snapshot.part(0, dst.len)) == placed.expected(1), "{request:?}");
    [source, blank, zeros, snapshot].into_iter().for_each(|buffer| rig.free(buffer));
}

fn copies_keep_their_place(rig: &Rig) {
    let memories = [Device, Pinned, Pageable];
    let pairs = memories.into_iter().flat_map(|from| memories.map(|to| [from, to]));
    // Each pair meets the rig's stream, the null stream and the thread's default stream.
    for (index, (pair, shape)) in
        pairs.flat_map(|pair| shapes().map(|shape| (pair, shape))).enumerate()
    {
        let mut rig = rig.clone();
        rig.stream = [rig.stream, 0, 2][index % 3];
        check_place(&rig, &Request::of(shape, pair));
    }
}

fn pinned_memory_never_makes_a_call_wait(rig: &Rig) {
    let copier = rig.copier();
    for pair in [
        [Pinned, Device],
        [Device, Pinned],
        [Pinned, Pinned],
        [WriteCombined, Device],
        [Device, Registered],
    ] {
        for shape in shapes() {
            let request = Request::of(shape, pair);
            // The first copy may allocate, which may wait.
            request.check(rig, &copier).unwrap();
            let (placed, gate) = (request.place(rig), Gate::close(rig));
            placed.enqueue(&copier).unwrap();
            gate.open();
            placed.assert_done();
        }
    }
}

fn pageable_memory_is_done_with_on_return(rig: &Rig) {
    // A driver that cannot say what its GPU reaches is taken for one that reaches pageable memory.
    let cautious =
        if rig.imitation.is_some() { rig.clone() } else { rig.without(&["cuDeviceGetAttribute"]) };
    for copier in
        [rig.copier(), rig.copier_with(|options| options.staging_bytes = 0), cautious.copier()]
    {
        for (width, rows) in [
            (408, 1),
            (256, 9),
            (3, 999),
            (70_000, 1),
            (1000, 500),
            (900_000, 1),
            (5 << 20, 1),
            (8000, 2500),
        ] {
            for memories in [[Pageable, Device], [Device, Pageable]] {
                let request = Request::pitched(Sample::rows(width, rows, width + 8), memories);
                let (placed, _gate) = (request.place(rig), Gate::close_briefly(rig));
                placed.enqueue(&copier).unwrap();
                placed.clear_pageable_sources();
                placed.assert_done();
            }
        }
    }
}

fn a_small_upload_does_not_wait(rig: &Rig) {
    let copier = rig.copier();
    for shape in [
        Sample::rows(100, 1, 100),
        Sample::rows(100_000, 1, 100_000),
        Sample::rows(1 << 20, 1, 1 << 20),
        Sample::rows(4, 500, 1 << 16),
        Sample::transpose(512, 4),
    ] {
        let request = Request::of(shape, [Pageable, Device]);
        request.check(rig, &copier).unwrap();
        let (placed, gate) = (request.place(rig), Gate::close(rig));
        (0..5).for_each(|_| placed.enqueue(&copier).unwrap());
        placed.clear_pageable_sources();
        gate.open();
        placed.assert_done();
    }
}

/// Any room for such sources runs out here, be it the driver's or the copier's.
fn many_small_uploads_are_done_with_their_sources(rig: &Rig) {
    let (copier, source) =
        (rig.copier_with(|options| options.staging_bytes = 1 << 20), random_bytes(8, 80_000_000));
    let (src, dst, _gate) = (
        rig.holding(Pageable, &source),
        rig.allocate(Device, source.len()),
        Gate::close_briefly(rig),
    );
    for start in (0..source.len()).step_by(400_000) {
        copier.copy(rig, &pages::flat(src.part(start, 400_000), dst.part(start, 400_000))).unwrap();
        src.part(start, 400_000).bytes().fill(0);
    }
    assert!(rig.read(dst) == source);
}

/// Registers a part of the pageable source, which the stream writes only just before the copy.
fn check_registered_part(rig: &Rig, request: &Request, offset: usize, len: usize) {
    let (copier, placed) = (rig.copier(), request.place(rig));
    let middle = placed.buffers[0].part(offset, len);
    let fresh = rig.holding(Device, middle.bytes());
    middle.bytes().fill(0);
    call!(rig, cuMemHostRegister_v2 | hipHostRegister(middle.address, middle.len, 0));
    let _gate = Gate::close_briefly(rig);
    rig.flat_copy(fresh.address, middle.address, middle.len);
    placed.enqueue(&copier).unwrap();
    placed.assert_done();
    call!(rig, cuMemHostUnregister | hipHostUnregister(middle.address));
}

fn a_source_that_runs_into_a_registered_range_keeps_its_place(rig: &Rig) {
    for shape in [
        Sample::rows(256, 32, 512),
        Sample::rows(1 << 16, 1, 1 << 16),
        Sample::rows(4, 1 << 16, 8),
        Sample::rows(4, 8, 1 << 22),
        Sample::transpose(2500, 4),
    ] {
        let is_pitched = shape.shape.len() == 3;
        let request = Request { is_pitched, ..Request::of(shape, [Pageable, Device]) };
        let offset = if request.samples[0].shape[1] == 8 { 4 << 22 } else { 8192 };
        check_registered_part(rig, &request, offset, 4096);
    }
}

/// The pairs of rows are so far apart that the engine asks about rows, and not about all pages between them.
fn a_registered_range_may_start_between_two_rows_of_a_page(rig: &Rig) {
    let layouts = [Layout::strided(&[8, 2, 4], &[1 << 20, 2048, 1], 0), Layout::packed(&[8, 2, 4])];
    let request = Request::of(Sample::between(1, layouts.map(Result::unwrap)), [Pageable, Device]);
    check_registered_part(rig, &request, (4 << 20) + 1024, 8192);
}

/// Such a transfer has no plan if the driver is done with pageable memory when its call returns.
fn a_registered_range_may_lie_within_a_small_transfer(rig: &Rig) {
    let request = Request::pitched(Sample::rows(8192, 1, 8192), [Pageable, Device]);
    check_registered_part(rig, &request, 2048, 4096);
}

#[test]
fn a_registered_range_may_lie_within_a_transfer_that_has_no_plan() {
    let quirks = Quirks { cannot_reach_pageable: true, ..Quirks::default() };
    a_registered_range_may_lie_within_a_small_transfer(&fake_rig(quirks));
}

/// After enough like copies, the engine stops asking about their neighbours. The registered one lies within a page.
fn a_registered_source_among_pageable_ones_keeps_its_place(rig: &Rig) {
    let (copier, host) = (rig.copier(), rig.allocate(Pageable, 4 * 4096));
    let (registered, sevens) = (host.part(8192 + 1024, 64), rig.holding(Device, &[7; 64]));
    call!(rig, cuMemHostRegister_v2 | hipHostRegister(registered.address, 64, 0));
    let dst = rig.allocate(Device, host.len);
    let [sources, targets] =
        [host, dst].map(|all| (0..256).map(|index| all.part(64 * index, 64)).collect::<Vec<_>>());

    let _gate = Gate::close_briefly(rig);
    rig.flat_copy(sevens.address, registered.address, 64);
    copier.copy_batch(rig, &pages::transfers(&sources, &targets)).unwrap();
    assert_eq!(rig.read(dst).iter().filter(|byte| **byte == 7).count(), 64);
    call!(rig, cuMemHostUnregister | hipHostUnregister(registered.address));
}

fn threads_share_a_copier(rig: &Rig) {
    let (copier, rows) = (
        &rig.copier_with(|options| options.staging_bytes = 4 << 20),
        by_speed(rig, 50_000, 500_000),
    );
    let work = |id: usize| {
        let rig = &rig.with_new_stream();
        for memories in [
            [Pageable, Device],
            [Device, Pageable],
            [Pinned, Device],
            [Device, Device],
            [Pinned, Pinned],
        ] {
            Request::of(Sample::rows(3, (id + 1) * rows, 4), memories).check(rig, copier).unwrap();
        }
    };
    thread::scope(|scope| (0..8).for_each(|id| drop(scope.spawn(move || work(id)))));
}

fn a_waiting_thread_holds_nobody_up(rig: &Rig) {
    let (copier, other) = (rig.copier(), rig.with_new_stream());
    let request = Request::of(Sample::rows(4, 5 << 20, 8), [Pageable, Device]);
    let (blocked, free) = (request.place(rig), request.place(&other));
    let gate = Gate::close(rig);
    thread::scope(|scope| {
        let waiter = scope.spawn(|| blocked.enqueue(&copier).unwrap());
        thread::sleep(std::time::Duration::from_millis(200));
        free.enqueue(&copier).unwrap();
        free.assert_done();
        assert!(!waiter.is_finished());
        gate.open();
    });
    blocked.assert_done();
}

#[test]
fn with_all_slots_busy_narrow_rows_are_still_packed() {
    let (rig, memories): (_, [Memory; 2]) = (&fake_rig(Quirks::default()), [Pageable, Device]);
    let (copier, request) = (
        rig.copier_with(|options| options.staging_bytes = 2 << 20),
        Request::pitched(Sample::rows(3, 340_000, 4), memories),
    );
    let (all, others) =
        ([(); 10].map(|()| request.place(rig)), [(); 2].map(|()| rig.with_new_stream()));
    let blocked = others.each_ref().map(|other| request.place(other));
    let calls = fake::calls_of(|| {
        blocked.iter().chain(&all).for_each(|placed| placed.enqueue(&copier).unwrap())
    });
    assert_eq!(all[0].route(&copier), "Indirect(StagingBusy)");
    assert!(
        fake::count(&calls, "cuMemHostAlloc") == 2
            && fake::count(&calls, "cuMemcpy3DAsync_v2") < 20,
        "{calls:?}"
    );
    all.iter().for_each(|placed| placed.assert_done());
}
