//! What a copier shares with others, and what it leaves behind.

use crate::fake::{self, Kind, Quirks};
use crate::platforms::{Gate, fake_rig};
use crate::streams::requests_with_buffers;
use crate::support::Memory::*;
use crate::support::{Request, Rig, Sample};

// On HIP, a stream that a host function holds up keeps all others from finishing.
tests!([fake, nvidia, hip]: the_device_may_be_reset_between_two_copiers);
tests!([fake, nvidia]: a_drop_waits_for_its_own_copies_only, a_new_context_gets_nothing_of_an_ended_one);

fn staged() -> Request {
    Request::of(Sample::rows(4, 1 << 18, 16), [Pageable, Device])
}

/// This leaves out the few pages of cells.
fn pinned_mebibytes() -> usize {
    fake::machine(|machine| {
        machine.memory.bytes_of(|kind| matches!(kind, Kind::Pinned { .. })) >> 20
    })
}

fn a_drop_waits_for_its_own_copies_only(rig: &Rig) {
    let (requests, other) = (requests_with_buffers(), rig.with_new_stream());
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

fn the_device_may_be_reset_between_two_copiers(rig: &Rig) {
    let mut rig = rig.clone();
    for _ in 0..2 {
        requests_with_buffers()
            .iter()
            .for_each(|request| request.check(&rig, &rig.copier()).unwrap());
        rig = rig.after_reset();
    }
}

#[test]
fn a_copier_that_was_made_on_a_full_gpu_gets_its_kernels_later() {
    let (rig, request) =
        (&fake_rig(Quirks::default()), Request::of(Sample::transpose(100, 4), [Device; 2]));
    let placed = request.place(rig);
    fake::machine(|machine| machine.quirks.is_full = true);
    let copier = rig.copier();
    assert_eq!(placed.route(&copier), "Indirect(JitFailed(CUDA_ERROR_OUT_OF_MEMORY))");
    fake::machine(|machine| machine.quirks.is_full = false);
    assert_eq!(placed.route(&copier), "Kernel");
}

/// CUDA 11.8 has no IDs for contexts and streams.
#[test]
fn a_contexts_copiers_share_one_module_and_their_slots() {
    let rig = &fake_rig(Quirks::default()).without(&["cuCtxGetId", "cuStreamGetId"]);
    let calls = fake::calls_of(|| (0..5).for_each(|_| staged().check(rig, &rig.copier()).unwrap()));
    assert_eq!((fake::count(&calls, "cuModuleLoadData"), pinned_mebibytes()), (1, 4));
    assert_eq!(fake::machine(|machine| machine.streams.events.len()), 0);
}

#[test]
fn dropped_copiers_leave_at_most_64_mib_pinned() {
    let rig = &fake_rig(Quirks::default());
    let (copier, request) =
        (rig.copier_with(|options| options.staging_bytes = 256 << 20), staged());
    let placed = request.place(rig);
    (0..80).for_each(|_| placed.enqueue(&copier).unwrap());
    assert_eq!(pinned_mebibytes(), 80);
    placed.assert_done();
    drop(copier);
    assert_eq!(pinned_mebibytes(), 64);
}

#[test]
fn a_buffer_that_cannot_be_waited_for_is_never_freed() {
    let (rig, [_, in_place]) = (&fake_rig(Quirks::default()), requests_with_buffers());
    let (copier, placed) = (rig.copier(), in_place.place(rig));
    placed.enqueue(&copier).unwrap();
    fake::machine(|machine| machine.failing_functions.push("cuStreamQuery"));
    drop(copier);
    assert_eq!(
        fake::machine(|machine| machine.memory.bytes_of(|kind| kind == Kind::Pool)),
        1 << 20
    );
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
    assert!(pinned_mebibytes() == 4 && calls.len() < 20 * 2000, "{}", calls.len());
}
