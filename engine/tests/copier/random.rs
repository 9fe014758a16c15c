//! Seeded requests from the whole product of operation, memory, context, capture, layout and size.

use std::collections::BTreeMap;

use fastrand::Rng;
use gpu_memcpy::{Layout, Options, Scalar};

use crate::fake::{self, Quirks};
use crate::platforms::{by_speed, fake_rig};
use crate::support::Memory::{Array, Device, OtherDevice, Pageable, WriteCombined};
use crate::support::{Effect, Request, Rig, Rules, SCALARS, Sample, Selection};

tests!([fake, nvidia, hip]: requests_are_right_with_any_options, tiles_are_right, tiles_with_layers_are_right, small_transposes_are_right, large_copies_of_small_words_are_right);
tests!([nvidia, hip]: a_sample_of_requests_is_right, a_sample_of_each_kernel_is_right);

/// `SEED` chooses other requests.
pub fn rng(default_seed: u64) -> Rng {
    Rng::with_seed(
        std::env::var("SEED").map_or(0, |seed| 1000 * seed.parse::<u64>().unwrap()) + default_seed,
    )
}

/// Most requests have up to 256 KiB, and the others up to `1 << most_bits` bytes.
fn check_requests(rig: &Rig, mut rng: Rng, count: usize, most_bits: u32) {
    let options: [fn(&mut Options); 4] = [
        |_| (),
        |options| {
            (options.threads, options.staging_bytes, options.max_host_blocks) = (1, 1 << 20, 3)
        },
        |options| options.kernels = false,
        |options| options.staging_bytes = 0,
    ];
    let (copiers, mut refused) = (options.map(|configure| rig.copier_with(configure)), 0);
    for _ in 0..count {
        let (copier, bits) = (
            *rng.choice(&[0, 0, 0, 0, 0, 1, 2, 3]).unwrap(),
            if rng.u8(..4) == 0 { rng.u32(18..=most_bits) } else { rng.u32(..=18) },
        );
        // With no kernels, the driver may take a call for each element.
        let mut request =
            Request::random(&mut rng, 1 << if copier == 2 { bits.min(14) } else { bits });
        if !rig.has_arrays() {
            request.memories =
                request.memories.map(|memory| if memory == Array { Device } else { memory });
        }
        if rng.bool() {
            request.samples.iter_mut().for_each(Sample::forget_padding);
        }
        // Without a kernel, HIP cannot capture many copies, or some copies of another GPU's memory.
        let may_be_refused = rig.is_hip() && (copier == 2 || request.memories[1] == OtherDevice);
        refused += usize::from(request.check(rig, &copiers[copier]).is_err() && !may_be_refused);
    }
    assert!(refused <= count / 50, "{refused} were refused");
}

fn requests_are_right_with_any_options(rig: &Rig) {
    check_requests(rig, rng(1), by_speed(rig, 1000, 2500), by_speed(rig, 21, 23));
}

/// A lone copy is tiled only if it is large, but one of a batch from 64 KiB. Few tiles overlap, or have a
/// table of positions, so this draws many.
fn tiles_are_right(rig: &Rig) {
    let (copier, mut rng) = (rig.copier(), rng(6));
    let tiled = |rng: &mut Rng| loop {
        let bytes = rng.usize(70_000..200_000);
        let sample = Sample::random(rng, bytes);
        if sample.sides[1].element_size <= 4 && !matches!(sample.effect, Effect::Fill(_)) {
            return sample;
        }
    };
    let layout = |strides: [isize; 6], offset| {
        Layout::strided(&[3, 9, 40, 4, 7, 3], &strides, offset).unwrap()
    };
    let overlapping = Sample::between(
        1,
        [
            layout([30_240, -3360, -84, -21, 3, -1], 30_221),
            layout([30_240, 3, 27, 1080, -4320, -1], 25_922),
        ],
    );
    for _ in 0..by_speed(rig, 30, 300) {
        let samples = (0..16).map(|_| tiled(&mut rng)).chain([overlapping.clone()]).collect();
        Request { samples, ..Request::of(overlapping.clone(), [Device; 2]) }
            .check(rig, &copier)
            .unwrap();
    }
}

/// Each sample has small tiles unless a tile takes several layers. The layers' distance in the destination may be odd.
fn tiles_with_layers_are_right(rig: &Rig) {
    let (copier, mut rng) = (rig.copier(), rng(8));
    for _ in 0..by_speed(rig, 8, 60) {
        let layered = |_| {
            let [rows, columns] = [(); 2].map(|()| rng.usize(17..70));
            let shape = [rng.usize(70_000..150_000) / (rows * columns), rows, columns];
            let padded = |padding: usize| {
                let strides = [rows * columns + padding, columns, 1].map(|stride| stride as isize);
                Layout::strided(&shape, &strides, padding).unwrap()
            };
            let src = match rng.bool() {
                true => Layout::packed(&[shape[0], columns, rows]).unwrap().permute(&[0, 2, 1]),
                false => padded(rng.usize(..99)).flip(2).and_then(|layout| layout.flip(1)),
            };
            let sample =
                Sample::between(1 << rng.u32(..3), [src.unwrap(), padded(rng.usize(..99))]);
            match rng.u8(..3) {
                0 => sample.converting([Scalar::U8, Scalar::F16], None, vec![[0.5, 1.0]]),
                _ => sample,
            }
        };
        let samples = (0..6).map(layered).collect();
        Request { samples, ..Request::of(Sample::rows(1, 1, 1), [Device; 2]) }
            .check(rig, &copier)
            .unwrap();
    }
}

/// A thread of these loads a stretch of the source, which may start and end anywhere in a chunk.
fn small_transposes_are_right(rig: &Rig) {
    let (copier, mut rng) = (rig.copier(), rng(7));
    for size in [1, 2, 4].repeat(by_speed(rig, 4, 40)) {
        let [columns, planes] = [rng.usize(32..300), rng.usize(1..4)];
        let shape = [planes, rng.usize(140_000..200_000) / (columns * planes), columns];
        let padded = Layout::packed(&[planes, shape[1], columns + rng.usize(..3)]).unwrap();
        let src = padded.slice(2, 0..columns, 1).unwrap();
        let src = if rng.bool() { src.flip(1).unwrap() } else { src }.permute(&[0, 2, 1]).unwrap();
        let dst = Layout::packed_at(src.shape(), rng.usize(..5)).unwrap();
        let sample = Sample::between(size, [src, dst]);
        for sample in [sample.clone(), sample.reversed()] {
            Request::of(sample, [Device; 2]).check(rig, &copier).unwrap();
        }
    }
}

/// A thread of these takes its steps several times.
fn large_copies_of_small_words_are_right(rig: &Rig) {
    let mut columns = Sample {
        selected_axis: 1,
        ..Sample::between(2, [(); 2].map(|()| Layout::packed(&[701, 6007]).unwrap()))
    };
    columns.sides[0].selection =
        Some(Selection::Checked((0..6007).map(|index| index * 37 % 6007).collect()));
    let cast =
        Sample::rows(8_400_003, 1, 8_400_003).converting([Scalar::I8, Scalar::U8], None, vec![]);
    for sample in [Sample::rows(3, 1_000_003, 67), columns.clone(), columns.reversed(), cast] {
        Request::of(sample, [Device; 2]).check(rig, &rig.copier()).unwrap();
    }
}

/// This is short enough for a sanitizer, or for an interpreter.
fn a_sample_of_requests_is_right(rig: &Rig) {
    check_requests(rig, rng(2), by_speed(rig, 60, 300), by_speed(rig, 18, 21));
}

/// The interpreter says which kernels it has run, and `cargo xtask matrix` checks that it is all of them.
fn a_sample_of_each_kernel_is_right(rig: &Rig) {
    let words = [1, 2, 4, 8, 16].map(|width| vec![Sample::rows(width, 300, 3 * width)]);
    let converted = Sample::transpose(30, 1).converting(
        [Scalar::U8, Scalar::F16],
        Some(0),
        (0..30).map(|row| [row as f32, 0.5]).collect(),
    );
    let cast = |sample: Sample, scalars| sample.converting(scalars, None, Vec::new());
    let column = Layout::strided(&[300], &[3], 0).unwrap();
    let others = [
        vec![Sample::rows(1 << 20 | 1, 2, 1 << 21)],
        vec![Sample::transpose(363, 1)],
        vec![Sample::transpose(363, 2)],
        vec![Sample::transpose(363, 4)],
        vec![Sample::transpose(600, 3)],
        vec![converted.clone()],
        vec![Sample { effect: Effect::Fill(vec![7]), ..Sample::rows(100, 9, 101) }],
        vec![Sample {
            effect: Effect::Fill((1..9).collect()),
            ..Sample::between(8, [column.clone(), column])
        }],
        vec![
            Sample::transpose(190, 2),
            Sample::transpose(256, 1),
            Sample::transpose(192, 2),
            Sample::transpose(131, 4),
        ],
        (1..12).map(|rows| Sample::rows(100, rows, 101)).collect(),
        vec![cast(Sample::rows(1001, 1, 1001), [Scalar::U8, Scalar::F8E4M3])],
        vec![cast(Sample::rows(1001, 1, 1001), [Scalar::U8, Scalar::I64])],
        vec![cast(Sample::transpose(370, 8), [Scalar::F64, Scalar::I64])],
        vec![
            cast(Sample::transpose(190, 1), [Scalar::U8, Scalar::BF16]),
            cast(Sample::transpose(191, 1), [Scalar::U8, Scalar::BF16]),
            converted.clone(),
            cast(Sample::transpose(31, 1), [Scalar::U8, Scalar::F16]),
        ],
    ];
    let dividing = Rules { has_scales_in_memory: true, divides: true, ..Rules::default() };
    let of_each_scalar = (0..SCALARS.len()).flat_map(|index| {
        let (row, scalars) =
            (Sample::rows(70, 1, 70), [SCALARS[index], SCALARS[(index + 4) % SCALARS.len()]]);
        [
            vec![cast(row.clone(), scalars)],
            vec![row.converting(scalars, None, vec![[0.37, 0.0]]).with_rules(dividing)],
        ]
    });
    let copier = rig.copier();
    for samples in words.into_iter().chain(others).chain(of_each_scalar) {
        Request { samples, ..Request::of(Sample::rows(1, 1, 1), [Device; 2]) }
            .check(rig, &copier)
            .unwrap();
    }
}

#[test]
fn requests_are_right_on_other_machines() {
    let usual = Quirks::default();
    for (seed, quirks) in [
        (3, Quirks { cannot_reach_pageable: true, shares_host_addresses: true, ..usual }),
        (4, Quirks { has_peer_access: true, lacks_shared_managed_memory: true, ..usual }),
    ] {
        check_requests(&fake_rig(quirks), rng(seed), 500, 21);
    }
}

/// A request that takes a call for each row or element is a cliff. The slow kinds of the manual may take more calls.
#[test]
fn calls_of_the_driver_are_a_constant_plus_one_for_each_mib() {
    let rig = &fake_rig(Quirks {
        cannot_reach_pageable: true,
        shares_host_addresses: true,
        ..Quirks::default()
    });
    let (copier, mut rng) = (rig.copier(), rng(5));
    for _ in 0..1000 {
        let bytes = 1 << rng.u32(10..=21);
        let request = Request::random(&mut rng, bytes);
        let (placed, mut calls) = (request.place(rig), Vec::new());
        let mut enqueue = || calls = fake::calls_of(|| _ = placed.enqueue(&copier));
        match request.is_captured {
            true => drop(rig.capture(enqueue)),
            false => enqueue(),
        }
        let mebibytes = (placed.buffers[0].len + placed.buffers[1].len) >> 20;
        let has_indices = request
            .samples
            .iter()
            .flat_map(|sample| &sample.sides)
            .any(|side| matches!(side.selection, Some(Selection::By { .. })));
        let has_lookups =
            has_indices || request.samples.iter().any(|sample| sample.scale_bytes().is_some());
        // These are the kinds that the manual lists. Only the driver reaches another GPU, and indices
        // that cannot be read in place must be fetched or uploaded.
        let is_far = request.memories.contains(&OtherDevice);
        let brings_indices = has_lookups && request.index_memory == OtherDevice;
        let for_each_copy = if brings_indices {
            12.0
        } else if is_far || has_lookups && request.memories.contains(&Pageable) {
            4.0
        } else {
            0.125
        };
        // The CPU cannot place narrow rows in write-combined memory, and the copy engine may beat a kernel at that.
        let placed_by_driver = request
            .samples
            .iter()
            .filter(|sample| request.memories[1] == WriteCombined && sample.is_scattered());
        let elements: usize =
            placed_by_driver.map(|sample| sample.shape.iter().product::<usize>()).sum();
        let most = 60
            + mebibytes
            + elements / 2000
            + (for_each_copy * request.samples.len() as f64) as usize;
        let is_exempt =
            request.memories[1] == OtherDevice && request.samples.iter().any(Sample::is_scattered);
        assert!(
            calls.len() <= most || is_exempt,
            "{} calls ({:?}), by {}: {request:?}",
            calls.len(),
            BTreeMap::from_iter(calls.iter().map(|call| (call, fake::count(&calls, call)))),
            placed.route(&copier)
        );
    }
}
