//! What a copier shares with others, and what it leaves behind.

use crate::fake::{self, Kind, Quirks};
use crate::platforms::{Gate, fake_rig};
use crate::support::Memory::*;
use crate::support::{Request, Rig, Sample};

// On HIP, a stream that a host function holds up keeps all others from finishing.
tests!([fake, nvidia]: a_drop_waits_for_its_own_copies_only, a_new_context_gets_nothing_of_an_ended_one);

fn staged() -> Request {
    Request::of(Sample::rows(4, 1 << 18, 16), [Pageable, Device])
}

fn pinned_bytes() -> usize {
    fake::machine(|machine| machine.memory.bytes_of(|kind| matches!(kind, Kind::Pinned { .. })))
}

fn a_drop_waits_for_its_own_copies_only(rig: &Rig) {
    let (requests, other) = (
        [
            staged(),
            Request { is_in_place: true, ..Request::of(Sample::transpose(100, 4), [Device; 2]) },
        ],
        rig.with_new_stream(),
    );
    requests.iter().for_each(|request| request.check(rig, &rig.copier()).unwrap());
    let (copier, all) = (rig.copier(), requests.each_ref().map(|request| request.place(rig)));
    // Gates of different streams may run one at a time, so the brief one comes first.
    let (_own_gate, gate) = (Gate::close_briefly(rig), Gate::close(&other));
    all.iter().for_each(|placed| placed.enqueue(&copier).unwrap());
    // That thread has no current context.
    let dropping = || {
        rig.imitation.iter().for_each(|join| join());
        drop(copier);
    };
    std::thread::scope(|scope| scope.spawn(dropping).join().unwrap());
    gate.open();
    all.iter().for_each(|placed| placed.assert_done());
}

fn a_new_context_gets_nothing_of_an_ended_one(rig: &Rig) {
    for _ in 0..3 {
        let other = &rig.in_new_context();
        other.make_current();
        for request in [staged(), Request::of(Sample::transpose(100, 4), [Device; 2])] {
            request.check(other, &other.copier()).unwrap();
        }
        call!(rig, cuCtxDestroy_v2(other.context));
    }
}

#[test]
fn a_contexts_copiers_share_one_module_and_hand_on_their_slots() {
    let rig = &fake_rig(Quirks::default());
    let calls = fake::calls_of(|| (0..5).for_each(|_| staged().check(rig, &rig.copier()).unwrap()));
    assert_eq!(
        ["cuModuleLoadData", "cuMemAllocHost_v2"].map(|function| fake::count(&calls, function)),
        [1, 1]
    );
    assert_eq!(fake::machine(|machine| machine.streams.events.len()), 0);
}

#[test]
fn dropped_copiers_leave_at_most_64_mib_pinned() {
    let rig = &fake_rig(Quirks::default());
    let copiers = [(); 20].map(|()| rig.copier());
    copiers.iter().for_each(|copier| staged().check(rig, copier).unwrap());
    assert_eq!(pinned_bytes(), 80 << 20);
    drop(copiers);
    assert_eq!(pinned_bytes(), 64 << 20);
}

#[test]
fn a_driver_without_context_ids_keeps_nothing_for_later_copiers() {
    let rig = &fake_rig(Quirks::default()).without(&["cuCtxGetId"]);
    staged().check(rig, &rig.copier()).unwrap();
    assert_eq!(pinned_bytes(), 0);
}

#[test]
fn a_slot_that_cannot_be_waited_for_is_never_freed() {
    let (rig, request) = (&fake_rig(Quirks::default()).without(&["cuCtxGetId"]), staged());
    let (copier, placed) = (rig.copier(), request.place(rig));
    placed.enqueue(&copier).unwrap();
    fake::machine(|machine| machine.failing_functions.push("cuEventSynchronize"));
    drop(copier);
    assert_eq!(pinned_bytes(), 4 << 20);
    placed.assert_done();
}

#[test]
fn small_uploads_on_a_blocked_stream_share_one_block() {
    let (rig, request) = (
        &fake_rig(Quirks::default()),
        Request::of(Sample::rows(1000, 1, 1000), [Pageable, Device]),
    );
    let (copier, placed, gate) = (rig.copier(), request.place(rig), Gate::close(rig));
    let calls = fake::calls_of(|| (0..2000).for_each(|_| placed.enqueue(&copier).unwrap()));
    gate.open();
    assert!(pinned_bytes() == 4 << 20 && calls.len() < 20 * 2000, "{}", calls.len());
}
