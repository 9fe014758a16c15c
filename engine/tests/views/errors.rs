//! Bad input gets an error that names its cause, and never a panic.

use fastrand::Rng;
use gpu_memcpy::{
    Conversion, Indices, Layout, Operand, Scalar, Side, View, ViewCopy, ViewError,
    ViewErrorKind as Kind,
};

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, ViewError>, kind: Kind, text: &str) {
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
