//! Copies under stream capture.

use std::thread;

use gpu_memcpy::{CopyErrorKind, Indices, Layout, Operand, Side, View, ViewCopy};

use crate::gathers::view;
use crate::support::Memory::*;
use crate::support::{Buffer, Request, Rig, Sample, Selection, random_bytes};

tests!([fake, nvidia, hip]: a_graph_replays_with_new_data_after_the_copier_is_gone, a_graphs_own_memory_takes_one_node_for_each_copy);
tests!([fake, nvidia, hip]: a_refused_copy_leaves_the_capture_whole, a_copiers_whole_life_leaves_another_threads_capture_alone);
tests!([fake, nvidia, hip]: registered_memory_beside_pageable_indices_is_read_at_each_replay);

fn a_graph_replays_with_new_data_after_the_copier_is_gone(rig: &Rig) {
    let mut long_selection = Sample::rows(4, 50_000, 4);
    (long_selection.selected_axis, long_selection.sides[0].selection) =
        (1, Some(Selection::Checked((0..50_000).rev().collect())));
    let requests = [
        Request::of(Sample::transpose(600, 2), [Pinned, Device]),
        Request::of(Sample::transpose(600, 2), [Pinned, Pinned]),
        Request::of(Sample::rows(1, 1 << 20, 3).reversed(), [Device, Pinned]),
        Request::of(long_selection, [Device, Device]),
        Request::pitched(Sample::rows(4, 1000, 8), [Pageable, Device]),
        Request::pitched(Sample::rows(4, 1 << 18, 8), [Device, Pageable]),
        Request {
            samples: (1..300).map(|rows| Sample::rows(4, rows, 8)).collect(),
            ..Request::of(Sample::rows(1, 1, 1), [Device; 2])
        },
        Request {
            samples: vec![Sample::rows(4096, 1, 4096); 700],
            ..Request::pitched(Sample::rows(1, 1, 1), [Device, Pinned])
        },
    ];
    let requests = requests.map(|request| Request { is_captured: true, ..request });
    let (copier, all) = (rig.copier(), requests.each_ref().map(|request| request.place(rig)));
    all.iter().for_each(|placed| rig.write(placed.buffers[0], &vec![0; placed.buffers[0].len]));
    let graph = rig.capture(|| all.iter().for_each(|placed| placed.enqueue(&copier).unwrap()));
    drop(copier);
    for _ in 0..2 {
        all.iter().for_each(|placed| {
            (0..2).for_each(|side| rig.write(placed.buffers[side], &placed.before[side]))
        });
        graph.replay();
        all.iter().for_each(|placed| placed.assert_done());
    }
}

fn a_graphs_own_memory_takes_one_node_for_each_copy(rig: &Rig) {
    let (copier, source, rows) =
        (rig.copier(), random_bytes(1, 4 << 18), Layout::packed(&[512, 512]).unwrap());
    let (src, dst) = (rig.holding(Device, &source), rig.allocate(Device, source.len()));
    let view = |memory, layout: &Layout| View::of::<u32>(memory, layout.clone()).unwrap();
    let graph_with = |has_copies: bool| {
        rig.capture(|| {
            let own = rig.allocate(Pool, source.len());
            if has_copies {
                let transpose = ViewCopy::new(
                    view(src.operand(), &rows.permute(&[1, 0]).unwrap()),
                    view(own.operand(), &rows),
                );
                copier.copy_view(rig, &transpose.unwrap()).unwrap();
                copier
                    .fill(rig, &view(own.operand(), &rows.index(1, 0).unwrap()), &[7; 4])
                    .unwrap();
                // On HIP only a hole stops an overrun of such memory, so it must be long enough to meet one.
                let bytes = if rig.is_hip() { 1 << 40 } else { 64 << 20 };
                let beyond = copier.fill(
                    rig,
                    &view(own.part(4, bytes).operand(), &Layout::packed(&[bytes / 4]).unwrap()),
                    &[7; 4],
                );
                assert_eq!(beyond.unwrap_err().kind, CopyErrorKind::Memory);
            }
            rig.flat_copy(own.address, dst.address, dst.len);
            call!(rig, cuMemFreeAsync | hipFreeAsync(own.address, rig.stream));
        })
    };
    let graph = graph_with(true);
    assert_eq!(graph.nodes, graph_with(false).nodes + 2);
    graph.replay();
    let expected = (0..1 << 18).flat_map(|at| {
        if at % 512 == 0 { &[7; 4] } else { &source[4 * (at % 512 * 512 + at / 512)..][..4] }
    });
    assert!(rig.read(dst).iter().eq(expected));
}

/// Outside a graph, the engine would stop asking about addresses that are so close to many pageable ones.
fn registered_memory_beside_pageable_indices_is_read_at_each_replay(rig: &Rig) {
    let (copier, host) = (rig.copier(), rig.allocate(Pageable, 3 * 4096));
    let registered = host.part(4096, 4096);
    call!(rig, cuMemHostRegister_v2 | hipHostRegister(registered.address, registered.len, 0));
    let (table, dst) = (rig.holding(Device, &[5, 6]), rig.allocate(Device, 82));
    let entry_at = |index: Buffer| {
        view::<u8>(table, &[2])
            .select_by(0..1, Indices::of::<u32>(index.operand(), 1).unwrap())
            .unwrap()
    };
    let sources = (0..80)
        .map(|index| entry_at(host.from(index % 2 * 8192)))
        .chain([entry_at(registered), view::<u8>(registered, &[1])]);
    let batch: Vec<_> = sources
        .enumerate()
        .map(|(index, src)| ViewCopy::new(src, view::<u8>(dst.from(index), &[1])).unwrap())
        .collect();
    let graph = rig.capture(|| copier.copy_views(rig, &batch).unwrap());
    registered.bytes()[0] = 1;
    graph.replay();
    assert_eq!(rig.read(dst)[79..], [5, 6, 1]);
    call!(rig, cuMemHostUnregister | hipHostUnregister(registered.address));
}

fn a_refused_copy_leaves_the_capture_whole(rig: &Rig) {
    let requests = [[Pageable, Device], [Device, Pageable], [Device, Device]]
        .map(|memories| Request::of(Sample::transpose(64, 2), memories));
    let (copier, [up, down, allowed]) =
        (rig.copier(), requests.each_ref().map(|request| request.place(rig)));
    let graph = rig.capture(|| {
        for (placed, side) in [(&up, Side::Source), (&down, Side::Destination)] {
            let error = placed.enqueue(&copier).unwrap_err();
            assert_eq!(
                (error.kind, error.side, error.status),
                (CopyErrorKind::Capture, Some(side), None)
            );
            assert_eq!(copier.route_view(rig, &placed.copy(0)), Err(error));
        }
        let wild =
            View::of::<u8>(Operand::device(4096_u64, 64), Layout::packed(&[64]).unwrap()).unwrap();
        assert_eq!(copier.fill(rig, &wild, &[1]).unwrap_err().kind, CopyErrorKind::Memory);
        allowed.enqueue(&copier).unwrap();
    });
    assert_eq!(graph.nodes, 1);
    graph.replay();
    allowed.assert_done();
}

fn a_copiers_whole_life_leaves_another_threads_capture_alone(rig: &Rig) {
    let (copier, other) = (rig.copier(), rig.with_new_stream());
    let requests = [[Device, Device], [Pageable, Device], [Device, Pageable]]
        .map(|memories| Request::of(Sample::rows(4, 1 << 20, 8), memories));
    let in_place =
        Request { is_in_place: true, ..Request::of(Sample::transpose(300, 4), [Device; 2]) };
    let (captured, beside) = (
        requests[0].place(rig),
        [&requests[1], &requests[2], &in_place].map(|request| request.place(&other)),
    );
    let graph = rig.capture(|| {
        captured.enqueue(&copier).unwrap();
        let whole_life = || {
            other.make_current();
            let copier = other.copier();
            beside.iter().for_each(|placed| placed.enqueue(&copier).unwrap());
        };
        thread::scope(|scope| scope.spawn(whole_life).join().unwrap());
    });
    graph.replay();
    beside.iter().chain([&captured]).for_each(|placed| placed.assert_done());
}
