//! Layouts and views, with no GPU: their meaning, their errors, their transfers and the CPU's copy.

mod support;

use fastrand::Rng;
use gpu_memcpy::{
    Conversion, Indices, Layout, Operand, Scalar, Side, View, ViewCopy, ViewError,
    ViewErrorKind as Kind,
};
use support::{Effect, Sample, random_layout, random_numbers};

/// A random copy, with its indices.
fn random_copy(rng: &mut Rng, most_bits: u32) -> (Sample, [Vec<u64>; 2]) {
    let bytes = 1 << rng.u32(..most_bits);
    let sample = std::iter::repeat_with(|| Sample::random(rng, bytes))
        .find(|sample| !matches!(sample.effect, Effect::Fill(_)))
        .unwrap();
    let words = |bytes: Vec<u8>| {
        bytes
            .chunks(8)
            .map(|word| word.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)))
            .collect()
    };
    let indices = sample.sides.each_ref().map(|side| words(side.index_bytes().unwrap_or_default()));
    (sample, indices)
}

fn on_host<'a>(
    sample: &'a Sample,
    buffers: [*mut u8; 2],
    indices: &'a [Vec<u64>; 2],
) -> ViewCopy<'a> {
    sample.copy([0, 1].map(|side| {
        let skipped = sample.sides[side].skipped;
        let memory =
            Operand::host_mut_ptr(buffers[side].wrapping_add(skipped), sample.len(side) - skipped);
        sample.view(side, memory, Some(Operand::host(&indices[side])))
    }))
}

#[test]
fn run_on_host_and_transfers_equal_a_plain_loop() {
    let mut rng = Rng::with_seed(1);
    for round in 0..3000 {
        let (sample, indices) = random_copy(&mut rng, if round % 20 == 0 { 19 } else { 13 });
        let (mut source, [mut expected, mut direct, mut in_parts]) = (
            random_numbers(rng.u64(..), sample.len(0)),
            [(); 3].map(|()| vec![0xFF; sample.len(1)]),
        );
        sample.apply(&source, &mut expected);
        unsafe {
            on_host(&sample, [source.as_mut_ptr(), direct.as_mut_ptr()], &indices).run_on_host()
        };
        assert!(direct == expected, "{sample:?}");
        let transfers =
            on_host(&sample, [source.as_mut_ptr(), in_parts.as_mut_ptr()], &indices).transfers();
        if sample.effect != Effect::Copy || indices.iter().any(|indices| !indices.is_empty()) {
            assert_eq!(transfers.unwrap_err().kind(), Kind::Unsupported);
            continue;
        }
        transfers.unwrap().for_each(|transfer| unsafe { transfer.run_on_host() }.unwrap());
        assert!(in_parts == expected, "{sample:?}");
    }
}

#[test]
fn in_one_buffer_overlap_is_never_missed_and_reads_the_source_first() {
    let (mut rng, mut direct) = (Rng::with_seed(2), 0);
    for _ in 0..20_000 {
        let (mut sample, indices) = random_copy(&mut rng, 7);
        let [from_size, to_size] = [0, 1].map(|side| sample.sides[side].element_size);
        sample.sides[1].skipped = rng
            .usize(..=sample.len(0))
            .next_multiple_of(if sample.effect == Effect::Copy { 1 } else { to_size });
        let before = random_numbers(rng.u64(..), sample.len(0).max(sample.len(1)));
        let (mut buffer, mut expected, mut is_read, mut shares) =
            (before.clone(), before.clone(), vec![false; before.len()], false);
        let copy = on_host(&sample, [buffer.as_mut_ptr(); 2], &indices);
        sample.for_each_element(|from, _, _| {
            from.into_iter().for_each(|from| is_read[from..][..from_size].fill(true))
        });
        sample.for_each_element(|_, to, _| shares |= is_read[to..][..to_size].contains(&true));
        let has_selection = sample.sides.iter().any(|side| side.selection.is_some());
        assert!(copy.may_overlap() == shares || has_selection && !shares, "{sample:?}");
        direct += usize::from(has_selection && !copy.may_overlap());
        unsafe { copy.run_on_host() };
        sample.apply(&before, &mut expected);
        assert!(buffer == expected, "{sample:?}");
    }
    assert!(direct > 100);
}

#[test]
fn a_copy_that_selects_nothing_overlaps_nothing() {
    let view = View::of::<u8>(Operand::device(4096_u64, 12), Layout::packed(&[3, 4]).unwrap())
        .unwrap()
        .select(0, &[])
        .unwrap();
    assert!(!ViewCopy::new(view.clone(), view).unwrap().may_overlap());
}

#[test]
fn a_gather_from_no_entries_writes_zeros() {
    let (nothing, mut target) = ([0_u16; 0], [7_u16; 4]);
    let src = View::of::<u16>(Operand::host(&nothing), Layout::packed(&[0, 2]).unwrap()).unwrap();
    let src = src.select_by(0..1, Indices::of::<i32>(Operand::host(&[0, -1]), 2).unwrap()).unwrap();
    unsafe {
        ViewCopy::new(
            src,
            View::of::<u16>(Operand::host_mut(&mut target), Layout::packed(&[2, 2]).unwrap())
                .unwrap(),
        )
        .unwrap()
        .run_on_host()
    };
    assert_eq!(target, [0; 4]);
}

/// The position of each element, in row-major order.
fn positions(layout: &Layout) -> Vec<usize> {
    let mut positions = Vec::new();
    Sample::between(1, [layout.clone(), layout.clone()])
        .for_each_element(|_, at, _| positions.push(at));
    positions
}

#[test]
fn layouts_mean_what_they_mean_in_numpy() {
    let grid = Layout::packed(&[3, 4]).unwrap();
    for (layout, expected) in [
        (grid.permute(&[1, 0]), &[0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11][..]),
        (grid.flip(0), &[8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3]),
        (grid.slice(1, 1..4, 2), &[1, 3, 5, 7, 9, 11]),
        (grid.slice(0, 2..3, usize::MAX), &[8, 9, 10, 11]),
        (grid.slice(0, 3..3, 1), &[]),
        (grid.index(1, 2), &[2, 6, 10]),
        (grid.index(0, 1).and_then(|row| row.index(0, 3)), &[7]),
        (
            grid.slice(1, 0..1, 1).and_then(|column| column.broadcast(&[2, 3, 2])),
            &[0, 0, 4, 4, 8, 8, 0, 0, 4, 4, 8, 8],
        ),
    ] {
        let layout = layout.unwrap();
        assert_eq!(positions(&layout), expected);
        assert_eq!(
            layout.span(),
            expected.iter().min().map_or(0..0, |low| *low..expected.iter().max().unwrap() + 1)
        );
    }
}

#[test]
fn reshape_succeeds_exactly_where_strides_can_describe_the_result() {
    let (mut rng, mut successes) = (Rng::with_seed(3), 0);
    for _ in 0..5000 {
        let factors: Vec<_> = (0..5).map(|_| rng.usize(1..4)).collect();
        let mut group = || {
            factors
                .chunk_by(|_, _| rng.bool())
                .map(|run| run.iter().product())
                .collect::<Vec<usize>>()
        };
        let (old, mut new) = (group(), group());
        if rng.bool() {
            new.reverse();
        }
        let has_gaps = rng.bool();
        let layout = random_layout(&mut rng, &old, has_gaps);
        let (expected, steps) = (positions(&layout), Layout::packed(&new).unwrap());
        let stride = |step: &isize| {
            expected.get(*step as usize).map_or(0, |at| *at as isize - expected[0] as isize)
        };
        let guess = Layout::strided(
            &new,
            &steps.strides().iter().map(stride).collect::<Vec<_>>(),
            expected[0],
        );
        let is_possible = guess.is_ok_and(|guess| positions(&guess) == expected);
        assert_eq!(
            layout.reshape(&new).ok().map(|layout| positions(&layout)),
            is_possible.then_some(expected),
            "{layout:?} {new:?}"
        );
        successes += usize::from(is_possible);
    }
    assert!((500..4500).contains(&successes));
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, ViewError>, kind: Kind, text: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
    assert_eq!(
        error.side() == Some(Side::Destination),
        error.to_string().starts_with("destination")
    );
}

#[test]
fn mistakes_name_the_axis_and_the_numbers() {
    let (grid, memory) = (Layout::packed(&[3, 4]).unwrap(), Operand::device(4096_u64, 48));
    assert_refused(Layout::packed(&[1; 33]), Kind::Axis, "33 axes");
    assert_refused(Layout::packed(&[1 << 32; 2]), Kind::Overflow, "isize::MAX");
    assert_refused(
        Layout::strided(&[3, 4], &[-4, 1], 7),
        Kind::OutOfBounds,
        "axis 0, of length 3 and stride -4, reaches position -1",
    );
    assert_refused(grid.permute(&[1, 1]), Kind::Axis, "[1, 1]");
    assert_refused(grid.flip(2), Kind::Axis, "no axis 2");
    assert_refused(grid.slice(1, 0..5, 1), Kind::Index, "axis 1 has length 4");
    assert_refused(grid.slice(1, 0..4, 0), Kind::Index, "steps of 0");
    assert_refused(
        grid.broadcast(&[6, 4]),
        Kind::Shape,
        "axis 0 of [3, 4] cannot be broadcast from length 3 to 6",
    );
    assert_refused(grid.flip(1).unwrap().reshape(&[12]), Kind::Shape, "axis 0");

    let view = |layout: &Layout| View::of::<f32>(memory, layout.clone()).unwrap();
    assert_refused(
        View::of::<f64>(memory, grid.clone()),
        Kind::OutOfBounds,
        "element [2, 3] ends at byte 96, but the operand has 48",
    );
    assert_refused(View::of::<()>(memory, grid.clone()), Kind::ElementSize, "is 0");
    for operand in [
        memory.pitch(16),
        memory.slice_pitch(16),
        memory.at([1, 0, 0]),
        Operand::array(8 as _),
        Operand::device(0_u64, 48),
    ] {
        assert_refused(View::of::<f32>(operand, grid.clone()), Kind::Operand, "the operand");
    }
    assert_refused(
        view(&grid).select(1, &[0, 4]),
        Kind::Index,
        "axis 1 has length 4, so it has no index 4",
    );
    assert_refused(
        view(&grid).select(1, &[0]).unwrap().select(0, &[0]),
        Kind::Selection,
        "already",
    );

    let onto = |dst| ViewCopy::new(view(&grid), dst);
    assert_refused(onto(view(&grid).select(1, &[0]).unwrap()), Kind::Shape, "differ in axis 1");
    assert_refused(
        onto(View::of::<u16>(memory, grid.clone()).unwrap()),
        Kind::ElementSize,
        "have 4 bytes",
    );
    assert_refused(
        onto(View::of::<f32>(Operand::host(&[0.0_f32; 12]), grid.clone()).unwrap()),
        Kind::ReadOnly,
        "destination",
    );
    assert_refused(
        onto(view(&Layout::strided(&[3, 4], &[3, 1], 0).unwrap())),
        Kind::Repeated,
        "destination: axis 0 has stride 3, within the 4",
    );
    assert_refused(
        onto(view(&grid).select(0, &[2, 0, 2]).unwrap()),
        Kind::Repeated,
        "index 2 of axis 0",
    );
    let rows = view(&grid).select(0, &[0, 1, 2]).unwrap();
    assert_refused(
        ViewCopy::new(rows, view(&grid).select(1, &[0, 1, 2, 3]).unwrap()),
        Kind::Selection,
        "axis 1",
    );
}

#[test]
fn mistakes_of_indices_and_conversions_are_named() {
    let at = |address: u64| Operand::device(address, 1 << 12);
    let grid =
        |address, size| View::new(at(address), Layout::packed(&[3, 40]).unwrap(), size).unwrap();
    let indices = |address| Indices::of::<u32>(at(address), 3).unwrap();
    assert_refused(Indices::of::<u64>(at(4100), 3), Kind::Misaligned, "8 bytes");
    assert_refused(Indices::of::<u64>(at(4096), 513), Kind::OutOfBounds, "4104");
    assert_refused(grid(4096, 4).select_by(1..1, indices(64)), Kind::Axis, "no axis");
    assert_refused(grid(4096, 4).select_by(1..3, indices(64)), Kind::Axis, "no axis 2");
    assert_refused(
        ViewCopy::new(grid(4096, 4), grid(8192, 4).select_by(0..1, indices(8200)).unwrap()),
        Kind::Selection,
        "within the destination",
    );

    let (bytes, to_floats) = (grid(4096, 1), Conversion::new(Scalar::U8, Scalar::F32));
    let convert = |dst, conversion| ViewCopy::converting(bytes.clone(), dst, conversion);
    assert_refused(
        convert(grid(8192, 2), to_floats.clone()),
        Kind::ElementSize,
        "destination: the elements have 2 bytes, but F32 has 4",
    );
    assert_refused(convert(grid(8194, 4), to_floats.clone()), Kind::Misaligned, "0x2002");
    assert_refused(
        convert(grid(8192, 4), to_floats.clone().scaled_along(0, &[1.0; 3], &[0.0; 2])),
        Kind::Scales,
        "3 scales and 2 biases",
    );
    assert_refused(
        convert(grid(8192, 4), to_floats.clone().scaled_along(1, &[1.0; 40], &[0.0; 40])),
        Kind::Scales,
        "only 32 can",
    );
    assert_refused(
        convert(grid(8192, 4), to_floats.scaled_along(2, &[], &[])),
        Kind::Axis,
        "no axis 2",
    );
}

#[test]
fn other_libraries_layouts_convert() {
    assert_eq!(positions(&Layout::packed_at(&[2, 2], 5).unwrap()), [5, 6, 7, 8]);
    assert_eq!(positions(&Layout::strided_unsigned(&[2, 2], &[1, 3], 1).unwrap()), [1, 4, 2, 5]);
    assert_eq!(positions(&Layout::from_dlpack(&[2, 2], None).unwrap()), [0, 1, 2, 3]);
    assert_eq!(positions(&Layout::from_dlpack(&[2, 2], Some(&[-3, 1])).unwrap()), [3, 4, 0, 1]);
    assert_refused(Layout::from_dlpack(&[-1], None), Kind::Shape, "negative");
    assert_refused(Layout::strided_unsigned(&[2], &[usize::MAX], 0), Kind::Overflow, "isize::MAX");
}

#[test]
fn extreme_numbers_never_panic() {
    let (mut rng, mut copies) = (Rng::with_seed(4), 0);
    for _ in 0..300_000 {
        let axes = rng.usize(..4);
        let mut number = || match rng.u8(..10) {
            0..7 => rng.usize(..5),
            _ => (1_usize << *rng.choice(&[20, 31, 32, 61, 62, 63]).unwrap())
                .wrapping_sub(rng.usize(..3))
                .wrapping_mul(*rng.choice(&[1, 1, usize::MAX]).unwrap()),
        };
        let (shape, size): (Vec<_>, _) = ((0..axes).map(|_| number()).collect(), number());
        let indices = [number(), number()];
        let mut view = || -> Result<View<'_>, ViewError> {
            let layout = Layout::strided(
                &shape,
                &(0..axes).map(|_| number() as isize).collect::<Vec<_>>(),
                number(),
            )?;
            let derived = [
                layout.flip(number()),
                layout.slice(number(), number()..number(), number()),
                layout.index(number(), number()),
                layout.broadcast(&[number(), number(), number()]),
                layout.reshape(&[number(), number()]),
            ];
            derived
                .iter()
                .flatten()
                .for_each(|layout| assert!(layout.span().start <= layout.span().end));
            let view = View::new(Operand::device(number() as u64, usize::MAX), layout, size)?;
            match indices[0] {
                0 => view.select(0, &indices),
                1 => view.select_by(
                    number()..number(),
                    Indices::of::<i64>(Operand::device(8_u64, usize::MAX), indices[1])?,
                ),
                _ => Ok(view),
            }
        };
        if let Ok(copy) = view().and_then(|src| ViewCopy::new(src, view()?)) {
            copies += copy.transfers().map_or(0, |all| all.take(2).count())
                + usize::from(copy.may_overlap());
        }
    }
    assert!(copies > 10_000);
}

#[test]
fn selections_that_span_most_addresses_may_overlap() {
    let len = isize::MAX as usize - 64;
    let ends = [0, len - 1];
    let [src, dst] = [1_u64 << 62, 1 << 61].map(|address| {
        let all = View::of::<u8>(Operand::device(address, len), Layout::packed(&[len]).unwrap());
        all.unwrap().select(0, &ends).unwrap()
    });
    assert!(ViewCopy::new(src, dst).unwrap().may_overlap());
}

#[test]
fn transfers_are_few_and_an_empty_view_has_none() {
    let count = |src: Layout| {
        let view = |address: u64, layout| {
            View::of::<f32>(Operand::device(address, 1 << 20), layout).unwrap()
        };
        ViewCopy::new(
            view(1 << 30, src.clone()),
            view(1 << 31, Layout::packed(src.shape()).unwrap()),
        )
        .unwrap()
        .transfers()
        .unwrap()
        .count()
    };
    let volume = Layout::packed(&[10, 20, 20]).unwrap();
    let crop = volume.slice(1, 1..9, 1).unwrap().slice(2, 2..7, 1).unwrap();
    assert_eq!(
        [volume.clone(), crop, volume.flip(0).unwrap(), volume.slice(0, 0..0, 1).unwrap()]
            .map(count),
        [1, 1, 10, 0]
    );
}
