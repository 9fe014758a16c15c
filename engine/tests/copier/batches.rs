//! Batches of transfers and of views.

use gpu_memcpy::{CopyErrorKind, Layout, Operand, Scalar, Transfer};

use crate::fake::{self, Quirks};
use crate::platforms::{by_speed, fake_rig};
use crate::support::Memory::*;
use crate::support::{Buffer, Request, Rig, Rules, Sample, Selection, pages};

tests!([fake, nvidia, hip]: an_error_gives_the_index_and_earlier_copies_are_done, a_sample_of_long_tables_of_tiles_is_right, ragged_rows_are_right);

fn an_error_gives_the_index_and_earlier_copies_are_done(rig: &Rig) {
    let (copier, short) = (rig.copier(), rig.allocate(Device, 4096));
    for from in [Device, Pinned, Pageable] {
        for are_like in [true, false] {
            let samples = (0..100)
                .map(|index| Sample::rows(4, 2000 + if are_like { 0 } else { index }, 8))
                .collect();
            let request =
                Request { samples, ..Request::pitched(Sample::rows(1, 1, 1), [from, Device]) };
            let placed = request.place(rig);
            let mut batch: Vec<_> = (0..100).map(|index| placed.transfer(index)).collect();
            batch[70] = Transfer::of::<u8>(
                batch[70].src(),
                short.part(0, 1 << 20).operand(),
                batch[70].extent_in_bytes(),
            )
            .unwrap();
            let error = copier.copy_batch(rig, &batch).unwrap_err();
            assert_eq!((error.kind, error.index), (CopyErrorKind::Memory, Some(70)));
            assert!(
                error.message.starts_with("copy 70 of the batch: the destination leaves")
                    && rig.read(placed.buffers[1]) == placed.expected(70)
            );
            let refusal = copier.route_batch(rig, &batch).unwrap_err();
            assert_eq!((refusal.kind, refusal.index), (CopyErrorKind::Memory, Some(70)));
        }
    }
}

/// Like copies are joined before their memory is proven.
#[test]
fn wild_numbers_among_like_copies_are_errors() {
    let rig = &fake_rig(Quirks::default());
    let (copier, buffer) = (rig.copier(), rig.allocate(Device, 4096));
    let flat = |[src, dst]: [usize; 2], len| {
        let [src, dst] = [src, dst].map(|address| Buffer { memory: Device, address, len });
        pages::flat(src, dst)
    };
    let refusal = |batch: &[Transfer<'_>]| {
        copier.copy_batch(rig, batch).map_err(|error| (error.kind, error.index))
    };
    for side in 0..2 {
        let mut starts =
            [0, 16, 32, 48, 64].map(|at| [at, 2048 + at].map(|at| buffer.address + at));
        starts[3][side] = 0xDEAD_BEEF_DEAD_BEE0;
        assert_eq!(
            refusal(&starts.map(|start| flat(start, 16))),
            Err((CopyErrorKind::Memory, Some(3)))
        );
    }
    let huge = flat([1 << 63, 4096], 1 << 62);
    assert_eq!(refusal(&[huge; 4]), Err((CopyErrorKind::Memory, Some(0))));
    // No query refuses addresses that may be pageable, but a route must still be found.
    let [src, dst] = [4096_u64, 1 << 62].map(|address| Operand::unified(address, 1 << 61));
    let huge = Transfer::of::<u8>(src, dst, [1 << 61, 1, 1]).unwrap();
    assert_eq!(copier.route_batch(rig, &[huge; 16]).unwrap(), ["Cpu"; 16]);
}

/// These tables are too long for a parameter, and so are uploaded. With several kinds, their jobs differ in length too.
fn a_sample_of_long_tables_of_tiles_is_right(rig: &Rig) {
    let sample = |side: usize, kind: usize| {
        let mut sample = Sample::transpose(side, 2);
        match kind {
            0 => {}
            1 => sample = sample.converting([Scalar::U8, Scalar::F32], None, vec![[0.5, 3.0]]),
            _ => {
                sample.sides[0].selection =
                    Some(Selection::Checked((0..side).map(|row| row * 7 % side).collect()))
            }
        }
        sample
    };
    for (kinds, to) in [(1, Device), (3, Device), (2, Pinned)] {
        let samples =
            (0..by_speed(rig, 32, 200)).map(|index| sample(182 + index, index % kinds)).collect();
        Request { samples, ..Request::of(sample(1, 0), [Device, to]) }
            .check(rig, &rig.copier())
            .unwrap();
    }
}

/// Short flat copies are merged, whatever their lengths and alignments. A few other copies lie among them.
fn ragged_rows_are_right(rig: &Rig) {
    let (copier, mut rng) = (rig.copier(), crate::random::rng(10));
    for (size, max_len, converts) in
        [(1, 40, false), (8, 200, false), (1, 70_000, false), (1, 9000, true)]
    {
        let row = |_| {
            let len = rng.usize(1..=max_len);
            let mut sample = Sample::between(
                size,
                [(); 2].map(|()| Layout::packed_at(&[len], rng.usize(..4)).unwrap()),
            );
            sample.sides[0].layout = if rng.u8(..100) == 0 {
                sample.sides[0].layout.flip(0).unwrap()
            } else {
                sample.sides[0].layout.clone()
            };
            if converts {
                sample.converting([Scalar::U8, Scalar::F32], None, vec![[0.5, 1.0]])
            } else {
                sample
            }
        };
        let request = Request {
            samples: (0..200).map(row).collect(),
            ..Request::of(Sample::rows(1, 1, 1), [Device; 2])
        };
        request.check(rig, &copier).unwrap();
        Request { is_captured: true, ..request }.check(rig, &copier).unwrap();
    }
}

#[test]
fn unlike_shapes_share_a_launch_for_each_family_of_kernels() {
    let rig = &fake_rig(Quirks { cannot_reach_pageable: true, ..Quirks::default() });
    let samples = (0..1000)
        .map(|index| {
            if index % 50 == 0 {
                Sample::transpose(100 + index / 50, 2)
            } else {
                Sample::rows(1 + index, 3, 1024)
            }
        })
        .collect();
    let (copier, request) =
        (rig.copier(), Request { samples, ..Request::of(Sample::rows(1, 1, 1), [Device; 2]) });
    let placed = request.place(rig);
    assert!(
        fake::count(&fake::calls_of(|| placed.enqueue(&copier).unwrap()), "cuLaunchKernelEx") <= 3
    );
    placed.assert_done();
}

/// A host function keeps a copy of each pageable list, and only the number of pending host functions limits that memory.
#[test]
fn gathers_by_long_lists_share_a_launch_but_no_host_function() {
    let (rig, len) = (&fake_rig(Quirks::default()), 16_384);
    let mut gather = Sample::between(2, [(); 2].map(|()| Layout::packed(&[len]).unwrap()));
    gather.sides[0].selection = Some(Selection::by((0..len as i64).rev().collect(), 4));
    for (memory, index_memory, copies, call, count) in [
        (Device, Device, 16, "cuLaunchKernelEx", 1),
        (Pinned, Pageable, 256, "cuLaunchHostFunc", 256),
    ] {
        let samples = vec![gather.clone(); copies];
        let request = Request { samples, index_memory, ..Request::of(gather.clone(), [memory; 2]) };
        let (copier, placed) = (rig.copier_with(|options| options.threads = 1), request.place(rig));
        let calls = fake::calls_of(|| placed.enqueue(&copier).unwrap());
        placed.assert_done();
        assert_eq!(fake::count(&calls, call), count);
    }
}

#[test]
fn the_short_pageable_lookups_of_a_batch_share_an_upload() {
    let rig = &fake_rig(Quirks { cannot_reach_pageable: true, ..Quirks::default() });
    let scaled = |copy: usize| {
        let scales = (0..200).map(|channel| [(copy + channel) as f32, 0.0]).collect();
        Sample::transpose(200, 1)
            .converting([Scalar::U8, Scalar::F32], Some(1), scales)
            .with_rules(Rules { has_scales_in_memory: true, ..Rules::default() })
    };
    let request = Request {
        samples: (0..200).map(scaled).collect(),
        index_memory: Pageable,
        ..Request::of(scaled(0), [Device; 2])
    };
    let (copier, placed) = (rig.copier(), request.place(rig));
    let calls = fake::calls_of(|| placed.enqueue(&copier).unwrap());
    placed.clear_pageable_sources();
    placed.assert_done();
    // The scales have 160 KB, and the tables of jobs are uploaded too.
    let uploads = fake::count(&calls, "cuMemcpy3DAsync_v2");
    assert!(uploads <= 8, "{uploads}");
}

/// The list is packed into the only kept buffer, and then the scales find no room. That buffer goes back, since the next plan
/// runs at once.
#[test]
fn a_failed_delivery_leaves_no_upload_behind() {
    let (rig, len) = (&fake_rig(Quirks::default()), 300_000);
    let layouts = [[2, 1], [9, 3]].map(|strides| Layout::strided(&[len, 2], &strides, 0).unwrap());
    let mut sample = Sample::between(4, layouts)
        .converting([Scalar::F32, Scalar::F16], Some(0), vec![[3.0, 0.0]; len])
        .with_rules(Rules { has_scales_in_memory: true, ..Rules::default() });
    let same_for_each_row = Layout::strided(&[len, 2], &[0, 2], 0).unwrap();
    sample.selected_axis = 1;
    sample.sides[1].selection = Some(Selection::along(vec![1, 0, 0], 4, same_for_each_row));
    let request = Request {
        samples: vec![sample.clone(); 2],
        index_memory: Pageable,
        ..Request::of(sample, [Pinned, Device])
    };
    let (copier, transpose) = (rig.copier(), Request::of(Sample::transpose(100, 4), [Device; 2]));
    Request { is_in_place: true, ..transpose }.check(rig, &copier).unwrap();
    let placed = request.place(rig);
    fake::machine(|machine| machine.quirks.is_full = true);
    let calls = fake::calls_of(|| placed.enqueue(&copier).unwrap());
    // The CPU packs each copy, and the driver then places its two columns.
    assert_eq!(fake::count(&calls, "cuMemcpy3DAsync_v2"), 4);
    placed.assert_done();
}
