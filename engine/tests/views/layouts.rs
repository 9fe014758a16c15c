//! Which elements a layout names.

use fastrand::Rng;
use gpu_memcpy::{Layout, ViewErrorKind as Kind};

use crate::errors::assert_refused;
use crate::support::{Sample, random_layout};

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
        (grid.transpose(1, 0), &[0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11]),
        (grid.slice(1, 3.., 1), &[3, 7, 11]),
        (grid.slice(0, ..1, 1), &[0, 1, 2, 3]),
        (
            grid.slice(0, ..=1, 1).and_then(|rows| rows.unfold(1, 3, 1)),
            &[0, 1, 2, 1, 2, 3, 4, 5, 6, 5, 6, 7],
        ),
        (grid.index(1, 0).and_then(|column| column.unfold(0, 2, 2)), &[0, 4]),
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
fn a_layout_is_contiguous_exactly_if_its_positions_follow_each_other() {
    let (mut rng, mut contiguous) = (Rng::with_seed(4), 0);
    for _ in 0..2000 {
        let shape = [(); 3].map(|()| rng.usize(..4));
        let strides = [(); 3].map(|()| rng.isize(-1..5));
        let layout =
            Layout::strided(&shape, &strides, 9).unwrap().insert_axis(rng.usize(..4)).unwrap();
        let positions = positions(&layout);
        assert_eq!((layout.ndim(), layout.len()), (4, positions.len()));
        assert_eq!(
            layout.is_contiguous(),
            positions.windows(2).all(|pair| pair[1] == pair[0] + 1),
            "{layout:?}"
        );
        contiguous += usize::from(layout.is_contiguous() && layout.len() > 1);
    }
    assert!(contiguous > 10);
}

#[test]
fn a_change_that_does_not_fit_the_axes_is_refused() {
    let grid = Layout::packed(&[3, 4]).unwrap();
    let widest = Layout::packed(&[1; 32]).unwrap();
    for changed in [
        grid.transpose(0, 2),
        grid.insert_axis(3),
        grid.unfold(2, 1, 1),
        grid.unfold(1, 5, 1),
        grid.unfold(1, 2, 0),
        grid.slice(1, ..=usize::MAX, 1),
        grid.slice(1, 5.., 1),
        widest.insert_axis(0),
        widest.unfold(0, 1, 1),
    ] {
        assert!(changed.is_err(), "{changed:?}");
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

/// A layout keeps its count and its end, so each way to derive one must keep them right.
#[test]
fn derived_layouts_equal_those_made_from_their_numbers() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..2000 {
        let shape: Vec<_> = (0..3).map(|_| rng.usize(..5)).collect();
        let mut layout = Layout::packed(&shape).unwrap();
        for _ in 0..6 {
            let (axis, index, mut reversed) =
                (rng.usize(..3), rng.usize(..3), layout.shape().to_vec());
            reversed.reverse();
            let derived = match rng.u8(..6) {
                0 => layout.flip(axis),
                1 => layout.permute(&[2, 0, 1]),
                2 => layout.slice(axis, index..rng.usize(..5), rng.usize(1..3)),
                3 => layout.index(axis, index),
                4 => layout.reshape(&reversed),
                _ => layout.broadcast(&[&[index], layout.shape()].concat()),
            };
            layout = derived.unwrap_or(layout);
            assert_eq!(
                Layout::strided(layout.shape(), layout.strides(), layout.offset()).as_ref(),
                Ok(&layout)
            );
            let positions = positions(&layout);
            assert_eq!(layout.span().end, positions.iter().max().map_or(0, |highest| highest + 1));
        }
    }
}

#[test]
fn positions_end_just_below_isize_max() {
    let most = isize::MAX as usize;
    assert_eq!(Layout::strided(&[2], &[isize::MAX - 1], 0).unwrap().span(), 0..most);
    assert_eq!(Layout::strided(&[2], &[1 - isize::MAX], most - 1).unwrap().span(), 0..most);
    assert_refused(
        Layout::strided(&[2], &[isize::MAX], 0),
        Kind::Overflow,
        &format!("position {most},"),
    );
    assert_refused(
        Layout::strided(&[5], &[1 << 62], 0),
        Kind::Overflow,
        "position 18446744073709551616,",
    );
    assert_refused(
        Layout::strided(&[3], &[isize::MIN], 1),
        Kind::OutOfBounds,
        "position -18446744073709551615 ",
    );
    assert_refused(Layout::strided(&[1], &[0], most), Kind::Overflow, "offset");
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
