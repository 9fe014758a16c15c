//! Sides that overlap give the same result as if the whole source had been read first, or an error.

use gpu_memcpy::{CopyErrorKind, Layout, Scalar};

use crate::fake::{self, Kind, Quirks};
use crate::platforms::fake_rig;
use crate::support::Memory::{self, *};
use crate::support::{Request, Rig, Sample};

tests!([fake, nvidia, hip]: a_shift_is_right_in_any_memory);
tests!([fake, nvidia]: long_copies_in_place_need_little_memory, the_parts_of_a_copy_in_pinned_memory_keep_their_order);

/// Moves an image down by one row.
fn shift(memory: Memory) -> Request {
    let layouts = [0, 1024]
        .map(|offset| Layout::strided(&[1, 300, 1000], &[301 * 1024, 1024, 1], offset).unwrap());
    Request { is_in_place: true, ..Request::pitched(Sample::between(1, layouts), [memory; 2]) }
}

fn a_shift_is_right_in_any_memory(rig: &Rig) {
    for copier in [rig.copier(), rig.copier_with(|options| options.kernels = false)] {
        for memory in [Device, Managed, Pinned, WriteCombined, Pageable, OtherDevice] {
            for (count, is_captured) in [(1, false), (5, false), (1, true)] {
                let request = Request {
                    samples: vec![shift(memory).samples.remove(0); count],
                    is_captured,
                    ..shift(memory)
                };
                request.check(rig, &copier).unwrap();
            }
        }
    }
}

fn long_copies_in_place_need_little_memory(rig: &Rig) {
    let at = |offset| Layout::packed_at(&[9_000_000], offset).unwrap();
    let cast = |scalars| Sample::between(4, [at(0), at(0)]).converting(scalars, None, vec![]);
    let matrices = Layout::packed(&[9, 500, 500]).unwrap();
    for (sample, max_bytes) in [
        (cast([Scalar::I32, Scalar::F32]), 0),
        (cast([Scalar::F32, Scalar::BF16]), 16 << 20),
        (cast([Scalar::I16, Scalar::F32]), 16 << 20),
        (Sample::between(16, [matrices.transpose(1, 2).unwrap(), matrices]), 16 << 20),
        (Sample::between(4, [at(0), at(1000)]), 20 << 20),
        (Sample::between(4, [at(3), at(0)]), 16 << 20),
    ] {
        let (copier, request) =
            (rig.copier(), Request { is_in_place: true, ..Request::of(sample, [Device; 2]) });
        request.check(rig, &copier).unwrap();
        if rig.watcher.is_some() {
            let held = fake::machine(|machine| machine.memory.bytes_of(|kind| kind == Kind::Pool));
            assert!(held <= max_bytes, "{held}: {request:?}");
        }
    }
}

/// A long part waits in the stream, and a short part after it must not run at once just because the stream was idle before.
fn the_parts_of_a_copy_in_pinned_memory_keep_their_order(rig: &Rig) {
    let at = |len, offset| Layout::packed_at(&[len], offset).unwrap();
    let narrowing = Sample::between(4, [(); 2].map(|()| at((8 << 20) + 100_000, 0))).converting(
        [Scalar::F32, Scalar::BF16],
        None,
        vec![],
    );
    let shifts = vec![
        Sample::between(1, [at(16, 16), at(16, 0)]),
        Sample::between(1 << 10, [at(33 << 10, 16 << 10), at(33 << 10, 0)]),
    ];
    for samples in [vec![narrowing], shifts] {
        let request = Request { samples, ..shift(Pinned) };
        Request { is_pitched: false, ..request }.check(rig, &rig.copier()).unwrap();
    }
}

#[test]
fn without_memory_pools_a_plain_allocation_serves() {
    let rig = &fake_rig(Quirks { lacks_pools: true, ..Quirks::default() });
    let (copier, request) = (rig.copier(), shift(Device));
    request.check(rig, &copier).unwrap();

    let (placed, mut result) = (request.place(rig), Ok(()));
    assert_eq!(rig.capture(|| result = placed.enqueue(&copier)).nodes, 0);
    assert_eq!(result.unwrap_err().kind, CopyErrorKind::OutOfMemory);
}

#[test]
fn on_a_full_gpu_the_device_gets_an_error_and_the_host_needs_none_of_it() {
    let rig = &fake_rig(Quirks::default());
    let (copier, request) = (rig.copier(), shift(Device));
    let placed = request.place(rig);
    crate::fake::machine(|machine| machine.quirks.is_full = true);
    let error = placed.enqueue(&copier).unwrap_err();
    assert_eq!((error.kind, error.status), (CopyErrorKind::OutOfMemory, Some(2)));
    assert!(
        error.message.contains("temporary buffer of 300000 bytes")
            && rig.read(placed.buffers[1]) == placed.expected(0),
        "{error:?}"
    );
    for memory in [Pinned, Pageable] {
        shift(memory).check(rig, &copier).unwrap();
    }
}
