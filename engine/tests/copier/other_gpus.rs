//! Memory and streams of another GPU or context.

use std::thread;

use crate::fake::{self, Quirks};
use crate::platforms::fake_rig;
use crate::support::Memory::*;
use crate::support::{Request, Rig, Sample, Selection};

tests!([fake, nvidia, hip]: any_view_copies_between_two_of_them, a_stream_may_be_another_ones);
tests!([hip]: a_long_scatter_to_another_gpu_is_right);
tests!([fake, nvidia]: a_thread_with_no_context_gets_kernels_and_keeps_none);

fn any_view_copies_between_two_of_them(rig: &Rig) {
    let copier = rig.copier();
    for memories in [
        [OtherDevice, Device],
        [Device, OtherDevice],
        [OtherDevice; 2],
        [OtherPinned, Device],
        [Pageable, OtherDevice],
        [OtherDevice, Pinned],
    ] {
        for shape in [
            Sample::transpose(700, 2),
            Sample::rows(3, 50_000, 4),
            Sample::rows(3, 5000, 4).reversed(),
        ] {
            Request::of(shape, memories).check(rig, &copier).unwrap();
        }
    }
}

/// Each entry is a copy of the vendor's. HIP 7.2 overflows its stack if too many of them are pending.
fn a_long_scatter_to_another_gpu_is_right(rig: &Rig) {
    let count = 150_000;
    let mut scatter =
        Sample::between(37, [(); 2].map(|()| gpu_memcpy::Layout::packed(&[count]).unwrap()));
    scatter.sides[1].selection =
        Some(Selection::Checked((0..count).map(|index| index * 7919 % count).collect()));
    let request = Request::of(scatter, [Pinned, OtherDevice]);
    request.check(rig, &rig.copier()).unwrap();
    let captured = Request { is_captured: true, ..request }.check(rig, &rig.copier());
    assert_eq!(captured.unwrap_err().kind, gpu_memcpy::CopyErrorKind::Capture);
}

fn a_stream_may_be_another_ones(rig: &Rig) {
    let (copier, other) = (rig.copier(), rig.neighbour());
    for (memories, is_in_place) in [
        ([Device, Device], false),
        ([Device, Device], true),
        ([Pageable, Device], false),
        ([Device, Pinned], false),
    ] {
        let request = Request { is_in_place, ..Request::of(Sample::transpose(700, 2), memories) };
        other.make_current();
        let placed = request.place(other);
        rig.make_current();
        placed.enqueue(&copier).unwrap();
        assert_eq!(ask!(rig, cuCtxGetCurrent | hipGetDevice()), rig.context);
        other.make_current();
        placed.assert_done();
    }
    rig.make_current();
}

fn a_thread_with_no_context_gets_kernels_and_keeps_none(rig: &Rig) {
    let (copier, request) = (rig.copier(), Request::of(Sample::transpose(100, 4), [Device; 2]));
    let placed = request.place(rig);
    let work = || {
        rig.imitation.iter().for_each(|join| join());
        assert_eq!((placed.route(&copier).as_str(), placed.enqueue(&copier)), ("Kernel", Ok(())));
        assert_eq!(ask!(rig, cuCtxGetCurrent()), 0);
    };
    thread::scope(|scope| scope.spawn(work).join().unwrap());
    placed.assert_done();
}

#[test]
fn with_peer_access_a_kernel_does_it_all_and_without_it_the_bytes_cross_flat() {
    for (has_peer_access, route, copies) in
        [(true, "Kernel", 0), (false, "Indirect(OtherContext)", 1)]
    {
        let rig = &fake_rig(Quirks { has_peer_access, ..Quirks::default() });
        for memories in [[OtherDevice, Device], [Device, OtherDevice]] {
            let (copier, request) =
                (rig.copier(), Request::of(Sample::transpose(500, 4), memories));
            let placed = request.place(rig);
            let calls = fake::calls_of(|| placed.enqueue(&copier).unwrap());
            assert_eq!(
                (
                    placed.route(&copier).as_str(),
                    fake::count(&calls, "cuLaunchKernelEx"),
                    fake::count(&calls, "cuMemcpy3DAsync_v2")
                ),
                (route, 1, copies)
            );
            placed.assert_done();
        }
    }
}
