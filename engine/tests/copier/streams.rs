//! Every kind of stream, and streams that end or are captured between two calls.

use std::thread;

use gpu_memcpy::Operand;

use crate::platforms::Gate;
use crate::support::Memory::*;
use crate::support::{Buffer, Request, Rig, Sample, StreamKind, pages, random_bytes};

tests!([fake, nvidia, hip]: a_blocking_stream_follows_the_null_stream, a_stream_may_be_destroyed_between_two_calls);
tests!([fake, nvidia, hip]: a_used_stream_may_be_captured_while_another_copies, copies_may_overlap_on_every_kind_of_stream);
tests!([fake, nvidia, hip]: the_gpus_address_of_registered_memory_is_a_side);
tests!([hip]: the_users_last_error_survives_a_copy);

/// These leave a slot and a temporary buffer in use when their calls return.
pub fn requests_with_buffers() -> [Request; 2] {
    [
        Request::of(Sample::rows(4, 1 << 18, 16), [Pageable, Device]),
        Request { is_in_place: true, ..Request::of(Sample::transpose(100, 4), [Device; 2]) },
    ]
}

fn a_blocking_stream_follows_the_null_stream(rig: &Rig) {
    let (copier, null, fresh) = (rig.copier(), rig.on(StreamKind::Null), random_bytes(1, 8192));
    let on_device = rig.holding(Device, &fresh);
    for kind in [StreamKind::Blocking, StreamKind::PerThread] {
        for memory in [Pinned, Pageable, Device] {
            let (blocking, [first, second]) =
                (rig.on(kind), [Pinned, memory].map(|it| rig.holding(it, &[0; 8192])));
            let _gate = Gate::close_briefly(&null);
            null.flat_copy(on_device.address, first.address, fresh.len());
            copier.copy(&blocking, &pages::flat(first, second)).unwrap();
            assert!(blocking.read(second) == fresh, "{kind:?} into {memory:?}");
        }
    }
}

/// HIP's events point into their streams. The vectors are likely to get the memory of the destroyed stream. A word of 1
/// there tells HIP that the stream is capturing, and HIP then marks the capture as spoilt.
fn a_stream_may_be_destroyed_between_two_calls(rig: &Rig) {
    for (request, drops_copier) in
        requests_with_buffers().iter().flat_map(|it| [(it, false), (it, true)])
    {
        let (copier, brief, later) = (rig.copier(), rig.with_new_stream(), request.place(rig));
        request.check(&brief, &copier).unwrap();
        brief.destroy_stream();
        let vectors: Vec<_> = (1..1000).map(|len| vec![1_u32; len]).collect();
        if !drops_copier {
            later.enqueue(&copier).unwrap();
            later.assert_done();
        }
        rig.drop_copier(copier);
        assert!(vectors.iter().flatten().all(|word| *word == 1), "{request:?}");
    }
}

fn a_used_stream_may_be_captured_while_another_copies(rig: &Rig) {
    let (copier, other, requests) = (rig.copier(), rig.with_new_stream(), requests_with_buffers());
    let neighbour = rig.neighbour();
    for kind in [StreamKind::NonBlocking, StreamKind::Blocking, StreamKind::PerThread] {
        let used = rig.on(kind);
        let [beside, anew] =
            [(); 2].map(|()| requests.each_ref().map(|request| request.place(&other)));
        let plain = Request::of(Sample::transpose(64, 2), [Device; 2]);
        neighbour.make_current();
        let far = plain.place(neighbour);
        rig.make_current();
        let (captured, before) =
            (plain.place(&used), requests.each_ref().map(|request| request.place(&used)));
        before.iter().for_each(|placed| placed.enqueue(&copier).unwrap());
        let graph = used.capture(|| {
            captured.enqueue(&copier).unwrap();
            let copy_beside = || {
                other.make_current();
                beside.iter().chain([&far]).for_each(|placed| placed.enqueue(&copier).unwrap());
                let new = other.copier();
                anew.iter().for_each(|placed| placed.enqueue(&new).unwrap());
                other.drop_copier(new);
            };
            thread::scope(|scope| scope.spawn(copy_beside).join().unwrap());
        });
        graph.replay();
        [&before, &beside, &anew]
            .into_iter()
            .flatten()
            .chain([&captured])
            .for_each(|placed| placed.assert_done());
        neighbour.make_current();
        far.assert_done();
        drop(far);
        rig.make_current();
    }
}

fn copies_may_overlap_on_every_kind_of_stream(rig: &Rig) {
    let (copier, [_, in_place]) = (rig.copier(), requests_with_buffers());
    for rig in StreamKind::ALL.map(|kind| rig.on(kind)) {
        let all = [(); 3].map(|()| in_place.place(&rig));
        all.iter().for_each(|placed| placed.enqueue(&copier).unwrap());
        all.iter().for_each(|placed| placed.assert_done());
    }
}

/// The two addresses differ on Windows, on the fake driver, and on the stand-in when it imitates Windows.
fn the_gpus_address_of_registered_memory_is_a_side(rig: &Rig) {
    let (bytes, copier) = (random_bytes(1, 64 * 64), rig.copier());
    let (host, dst) = (rig.holding(Registered, &bytes), rig.allocate(Device, 63 * 63));
    let address =
        ask!(rig, cuMemHostGetDevicePointer_v2 | hipHostGetDevicePointer(host.address, 0));
    let view =
        |memory: Operand<'static>, layout| gpu_memcpy::View::of::<u8>(memory, layout).unwrap();
    let inner = Buffer { memory: Device, address, len: bytes.len() }.from(65);
    let columns = gpu_memcpy::Layout::strided(&[63, 63], &[1, 64], 0).unwrap();
    let packed = gpu_memcpy::Layout::packed(&[63, 63]).unwrap();
    let copy =
        gpu_memcpy::ViewCopy::new(view(inner.operand(), columns), view(dst.operand(), packed));
    copier.copy_view(rig, &copy.unwrap()).unwrap();
    assert!(
        rig.read(dst).into_iter().eq((0..63 * 63).map(|at| bytes[65 + at / 63 + at % 63 * 64]))
    );
    rig.free(host);
}

/// Before HIP 7 every successful call clears the error, so the vendor's own copy sets the standard.
fn the_users_last_error_survives_a_copy(rig: &Rig) {
    let (copier, request) = (rig.copier(), Request::of(Sample::transpose(100, 4), [Device; 2]));
    let placed = request.place(rig);
    let last_error_after = |fails_first: bool, copy: &dyn Fn()| {
        rig.status_of(&["", "hipGetLastError"], &[]);
        assert_eq!(
            rig.status_of(&["", "hipSetDevice"], &[if fails_first { 99 } else { 0 }]) != 0,
            fails_first
        );
        copy();
        rig.status_of(&["", "hipGetLastError"], &[])
    };
    for fails_first in [true, false] {
        let [src, dst] = placed.buffers;
        assert_eq!(
            last_error_after(fails_first, &|| placed.enqueue(&copier).unwrap()),
            last_error_after(fails_first, &|| rig.flat_copy(src.address, dst.address, 4)),
        );
    }
}
