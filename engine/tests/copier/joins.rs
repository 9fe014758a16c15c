//! Copies that join several sources in one destination.

use gpu_memcpy::{CopyErrorKind, Layout, View, ViewCopy};

use crate::fake::{self, Quirks};
use crate::platforms::{by_speed, fake_rig};
use crate::support::Memory::*;
use crate::support::{Buffer, Rig, random_bytes};

tests!([fake, nvidia, hip]: a_sample_of_joins_interleaves, the_raw_copier_joins_views);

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

/// Merged sources take a launch of their own, which then writes parts of the same sectors as the launch of the other sources.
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
