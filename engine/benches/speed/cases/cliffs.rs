//! Requests that have been slow, for the suite `cliffs`.

use fastrand::Rng;
use gpu_memcpy::{Layout, Scalar};

use crate::support::Memory::*;
use crate::support::{Effect, Request, Sample, Selection};

pub fn cliffs() -> Vec<(String, Request)> {
    let reversed = Layout::packed(&[1 << 18]).unwrap();
    let many_axes = |size, axes: &[usize]| {
        Sample::between(
            size,
            [
                Layout::packed(&[2; 24]).unwrap().permute(axes).unwrap(),
                Layout::packed(&[2; 24]).unwrap(),
            ],
        )
    };
    let (mut shuffled, backwards): (Vec<_>, Vec<_>) = ((0..24).collect(), (0..24).rev().collect());
    Rng::with_seed(1).shuffle(&mut shuffled);
    let fill = |sample: Sample| Sample {
        effect: Effect::Fill(vec![7; sample.sides[1].element_size]),
        ..sample
    };
    let mut selected = fill(Sample {
        shape: vec![1_000_000],
        ..Sample::between(4, [(); 2].map(|()| Layout::packed(&[2_000_000]).unwrap()))
    });
    selected.sides[1].selection = Some(Selection::Checked(
        (0..1_000_000).map(|index| index * 1_000_003 % 2_000_000).collect(),
    ));
    let flat = |len| Sample::between(4, [(); 2].map(|()| Layout::packed(&[len]).unwrap()));
    let cast = |len, to| flat(len).converting([Scalar::F32, to], None, vec![]);
    let shift = Sample::between(
        4,
        [0, 1000].map(|offset| Layout::packed_at(&[34_500_000], offset).unwrap()),
    );
    let in_place = |sample| Request { is_in_place: true, ..Request::of(sample, [Device; 2]) };
    let batch = |samples, memories| Request { samples, ..Request::of(flat(1), memories) };
    let mut scatter = Sample {
        shape: vec![1 << 16],
        ..Sample::between(128, [1 << 16, 1 << 17].map(|len| Layout::packed(&[len]).unwrap()))
    };
    scatter.sides[1].selection =
        Some(Selection::by((0..1 << 16).map(|index| index * 40_503 % (1 << 17)).collect(), 8));
    let others = [
        ("shifting 138 MB in place", in_place(shift)),
        ("casting 138 MB in place", in_place(cast(34_500_000, Scalar::I32))),
        (
            "300 tensors to bf16",
            batch(
                (0..300).map(|index| cast(4096 * (1 + index % 25), Scalar::BF16)).collect(),
                [Device; 2],
            ),
        ),
        (
            "4,000 vectors of up to 200 f64",
            batch((0..4000).map(|index| flat(2 + index * 74 % 400)).collect(), [Device; 2]),
        ),
        (
            "65,536 rows of 128 B into pageable memory, by device indices",
            Request::of(scatter, [Device, Pageable]),
        ),
        ("67 MB of pageable f32 to bf16", Request::of(cast(1 << 24, Scalar::BF16), [Pageable; 2])),
    ];
    [
        (
            "a 2048² transpose from another context",
            Sample::transpose(2048, 4),
            [OtherDevice, Device],
        ),
        ("the same from its pinned memory", Sample::transpose(2048, 4), [OtherPinned, Device]),
        ("the same within pageable memory", Sample::transpose(2048, 4), [Pageable; 2]),
        ("the same within pinned memory", Sample::transpose(2048, 4), [Pinned; 2]),
        (
            "reversing 2¹⁸ f32 in pageable memory",
            Sample::between(4, [reversed.flip(0).unwrap(), reversed]),
            [Pageable; 2],
        ),
        (
            "a row of 50 bytes, repeated",
            Sample::between(
                1,
                [0, 50].map(|pitch| Layout::strided(&[1 << 19, 50], &[pitch, 1], 0).unwrap()),
            ),
            [Device; 2],
        ),
        ("a plane into one channel of NV12", Sample::rows(1, 1 << 23, 2).reversed(), [Device; 2]),
        ("24 shuffled axes of u8", many_axes(1, &shuffled), [Device; 2]),
        ("24 reversed axes of f32, from pinned memory", many_axes(4, &backwards), [Pinned, Device]),
        (
            "a plane into one channel of pinned RGB",
            Sample::rows(1, 3840 * 2160, 3).reversed(),
            [Device, Pinned],
        ),
        (
            "filling one channel of pageable RGBA",
            fill(Sample::rows(1, 3840 * 2160, 4).reversed()),
            [Pageable; 2],
        ),
        ("filling 10⁶ selected pageable elements", selected, [Pageable; 2]),
    ]
    .map(|(name, sample, memories)| (name, Request::of(sample, memories)))
    .into_iter()
    .chain(others)
    .map(|(name, request)| (name.into(), request))
    .collect()
}
