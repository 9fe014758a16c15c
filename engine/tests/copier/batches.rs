//! Batches of transfers and of views.

use fastrand::Rng;
use gpu_memcpy::{CopyErrorKind, Layout, Operand, Scalar, Transfer, View, ViewCopy};

use crate::fake::{self, Quirks};
use crate::platforms::{by_speed, fake_rig};
use crate::support::Memory::{self, *};
use crate::support::{Buffer, Copier, Request, Rig, Rules, Sample, Selection, pages, random_bytes};

tests!([fake, nvidia, hip]: pages_of_every_size_arrive, an_error_gives_the_index_and_earlier_copies_are_done, a_sample_of_joins_interleaves, a_sample_of_long_tables_of_tiles_is_right);
tests!([fake, nvidia, hip]: ragged_rows_are_right, the_raw_copier_joins_views);
tests!([nvidia]: large_pages_arrive_with_any_batch_call, the_batch_call_keeps_working);

const HOST_COPIES: [[Memory; 2]; 4] =
    [[Pinned, Device], [Device, Pinned], [Pageable, Device], [Device, Pageable]];

/// Copies `count` scattered pages between two pools through `copy`, and compares every byte.
#[track_caller]
pub fn check_pages(
    rig: &Rig,
    [from, to]: [Memory; 2],
    [page_bytes, count]: [usize; 2],
    copy: impl FnOnce(&[Transfer<'_>]),
) {
    let (len, mut rng) = (page_bytes * (count + 3), Rng::with_seed(count as u64));
    let (source, mut expected) = (random_bytes(page_bytes as u64, len), vec![0xFF; len]);
    let pools @ [src, dst] = [rig.holding(from, &source), rig.holding(to, &expected)];
    let [sources, targets] =
        pools.map(|pool| pages::scattered(&mut rng, &[pool], page_bytes, count));
    copy(&pages::transfers(&sources, &targets));
    for (from, to) in sources.iter().zip(&targets) {
        expected[to.address - dst.address..][..page_bytes]
            .copy_from_slice(&source[from.address - src.address..][..page_bytes]);
    }
    assert!(rig.read(dst) == expected, "{count} pages of {page_bytes} bytes, {from:?} to {to:?}");
    pools.into_iter().for_each(|pool| rig.free(pool));
}

#[test]
fn the_gpu_starts_on_a_long_batch_before_the_rest_is_planned() {
    let rig = &crate::platforms::fake_rig(Default::default());
    let copier = rig.copier();
    check_pages(rig, [Device, Pinned], [256, 4096], |batch| {
        let calls = crate::fake::calls_of(|| copier.copy_batch(rig, batch).unwrap());
        assert_eq!(calls.iter().filter(|call| **call == "cuLaunchKernelEx").count(), 2);
    });
}

fn pages_of_every_size_arrive(rig: &Rig) {
    let frugal =
        rig.copier_with(|options| (options.staging_bytes, options.max_host_blocks) = (0, 1));
    for copier in [rig.copier(), frugal] {
        for (memories, page_bytes) in HOST_COPIES.into_iter().flat_map(|pair| {
            [1, 6, 1001, 4096, 5000, 128 << 10, (1 << 20) + 4].map(|bytes| (pair, bytes))
        }) {
            let count = (by_speed(rig, 6 << 20, 24 << 20) / page_bytes).min(5000);
            check_pages(rig, memories, [page_bytes, count], |batch| {
                assert_eq!(copier.route_batch(rig, batch).unwrap().len(), count);
                copier.copy_batch(rig, batch).unwrap();
            });
        }
    }
}

/// There are more of the pages than one batch call takes.
fn check_large_pages(rig: &Rig, copier: &Copier) {
    HOST_COPIES[..2].iter().for_each(|memories| {
        check_pages(rig, *memories, [256 << 10, 260], |batch| {
            copier.copy_batch(rig, batch).unwrap()
        })
    });
}

fn large_pages_arrive_with_any_batch_call(rig: &Rig) {
    for hidden in
        [&[][..], &["cuMemcpyBatchAsync_v2"], &["cuMemcpyBatchAsync_v2", "cuMemcpyBatchAsync"]]
    {
        check_large_pages(rig, &rig.without(hidden).copier());
    }
}

/// The driver's batch call is reported to hang on some GPUs after many uses.
fn the_batch_call_keeps_working(rig: &Rig) {
    let copier = rig.copier();
    for memories in &HOST_COPIES[..2] {
        check_pages(rig, *memories, [256 << 10, 4], |batch| {
            assert!(
                copier
                    .route_batch(rig, batch)
                    .unwrap()
                    .iter()
                    .all(|route| route.starts_with("Driver"))
            );
            (0..100_000).for_each(|_| copier.copy_batch(rig, batch).unwrap());
        });
    }
}

#[test]
fn large_pages_take_the_newest_batch_call_and_survive_its_failure() {
    let rig = &fake_rig(Quirks { shares_host_addresses: true, ..Quirks::default() });
    let counts = |copier: Copier| {
        let calls = fake::calls_of(|| check_large_pages(rig, &copier));
        ["cuMemcpyBatchAsync_v2", "cuMemcpyBatchAsync", "cuMemcpy3DAsync_v2", "cuLaunchKernelEx"]
            .map(|function| fake::count(&calls, function))
    };
    assert_eq!(counts(rig.copier()), [4, 0, 0, 0]);
    assert_eq!(counts(rig.without(&["cuMemcpyBatchAsync_v2"]).copier()), [0, 4, 0, 0]);
    fake::machine(|machine| machine.failing_functions.push("cuMemcpyBatchAsync_v2"));
    assert_eq!(counts(rig.copier()), [4, 0, 520, 0]);
}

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

/// Joins on the last axis, of like parts and of unlike ones.
fn a_sample_of_joins_interleaves(rig: &Rig) {
    let (copier, rows) = (rig.copier(), by_speed(rig, 3000, 60_000));
    let partly_like = vec![13, 13, 8, 9, 9, 9, 9, 2];
    for (widths, to) in [vec![3; 40], (3..43).collect(), vec![64; 5], vec![1, 2], partly_like]
        .into_iter()
        .flat_map(|widths| [Device, Pinned, Pageable].map(|to| (widths.clone(), to)))
    {
        let total: usize = widths.iter().sum();
        let (sources, dst): (Vec<_>, _) = (
            widths
                .iter()
                .zip(0..)
                .map(|(width, seed)| random_bytes(seed, 2 * rows * width))
                .collect(),
            rig.allocate(to, 2 * rows * total),
        );
        let buffers: Vec<_> = sources.iter().map(|source| rig.holding(Device, source)).collect();
        let copy = |index: usize| {
            let start: usize = widths[..index].iter().sum();
            let src = View::of::<u16>(
                buffers[index].operand(),
                Layout::packed(&[rows, widths[index]]).unwrap(),
            );
            let dst = View::of::<u16>(
                dst.operand(),
                Layout::packed(&[rows, total])
                    .unwrap()
                    .slice(1, start..start + widths[index], 1)
                    .unwrap(),
            );
            ViewCopy::new(src.unwrap(), dst.unwrap()).unwrap()
        };
        copier.copy_views(rig, &(0..widths.len()).map(copy).collect::<Vec<_>>()).unwrap();
        let expected = (0..rows).flat_map(|row| {
            sources
                .iter()
                .zip(&widths)
                .flat_map(move |(source, width)| &source[2 * row * width..][..2 * width])
        });
        assert!(rig.read(dst).iter().eq(expected), "{widths:?} to {to:?}");
        buffers.into_iter().chain([dst]).for_each(|buffer| rig.free(buffer));
    }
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

/// Sources that are vouched for take the quickest way, and all others become a batch.
fn the_raw_copier_joins_views(rig: &Rig) {
    let (copier, source) = (rig.copier(), random_bytes(3, 40 * 600));
    let (src, rows) = (rig.holding(Device, &source), |index: usize| index * 7 % 50);
    let total = (0..40).map(rows).sum();
    let expected: Vec<_> =
        (0..40).flat_map(|index| &source[600 * index..][..12 * rows(index)]).copied().collect();
    for is_vouched_for in [false, true] {
        let view = |buffer: Buffer, rows| {
            let view =
                View::of::<u32>(buffer.operand(), Layout::packed(&[rows, 3]).unwrap()).unwrap();
            if is_vouched_for { unsafe { view.assume_on_device() } } else { view }
        };
        let dst = rig.holding(Device, &vec![0; expected.len()]);
        let mut sources: Vec<_> =
            (0..40).map(|index| view(src.from(600 * index), rows(index))).collect();
        copier.concat(rig, 0, &sources, &view(dst, total)).unwrap();
        assert!(rig.read(dst) == expected);
        sources[5] =
            View::of::<u32>(src.operand(), Layout::packed(&[rows(5), 2]).unwrap()).unwrap();
        let error = copier.concat(rig, 0, &sources, &view(dst, total)).unwrap_err();
        assert_eq!((error.kind, error.index), (CopyErrorKind::View, Some(5)));
    }
}

/// The copies are joined on the device, so one flat copy crosses the bus.
#[test]
fn a_stack_into_pinned_memory_crosses_once() {
    let rig = &fake_rig(Quirks::default());
    let (copier, source) = (rig.copier(), random_bytes(4, 32 << 14));
    let (src, dst) = (rig.holding(Device, &source), rig.allocate(Pinned, source.len()));
    let view = |buffer: Buffer, width| {
        View::of::<u32>(buffer.operand(), Layout::packed(&[1 << 12, width]).unwrap()).unwrap()
    };
    let sources: Vec<_> = (0..32).map(|index| view(src.from(index << 14), 1)).collect();
    let calls = fake::calls_of(|| copier.concat(rig, 1, &sources, &view(dst, 32)).unwrap());
    assert_eq!(calls.iter().filter(|call| call.starts_with("cuMemcpy")).count(), 1);
    assert!(
        rig.read(dst)
            .chunks(4)
            .eq((0..32 << 12).map(|at| &source[((at % 32) << 14) + at / 32 * 4..][..4]))
    );
}

/// Merged copies would take a launch of tiles, and both launches would then write parts of the same sectors.
#[test]
fn a_narrow_join_merges_like_sources_only_if_they_are_most_of_it() {
    let rig = &fake_rig(Quirks::default());
    let (copier, src) = (rig.copier(), rig.allocate(Device, 1 << 20));
    let view = |buffer: Buffer, width| {
        View::of::<u16>(buffer.operand(), Layout::packed(&[3000, width]).unwrap()).unwrap()
    };
    for (widths, kernels) in [
        ([13, 13, 8, 9, 9, 2], &["rows_batch"][..]),
        ([13, 13, 13, 8, 13, 13], &["rows_batch"]),
        ([13, 13, 13, 13, 13, 8], &["rows", "tiles"]),
        ([13; 6], &["rows"]),
    ] {
        let sources: Vec<_> = (0..6).map(|at| view(src.from(at << 17), widths[at])).collect();
        let dst = view(rig.allocate(Device, 1 << 20), widths.iter().sum());
        copier.concat(rig, 1, &sources, &dst).unwrap();
        let launched = fake::machine(|machine| std::mem::take(&mut machine.kernels));
        assert_eq!(Vec::from_iter(launched.keys()), kernels, "{widths:?}");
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
