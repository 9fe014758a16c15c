//! What a copy of views does on the CPU, when its sides overlap, and the transfers that it becomes.

use fastrand::Rng;
use gpu_memcpy::{Indices, Layout, Operand, View, ViewCopy, ViewErrorKind as Kind};

use crate::support::{Effect, Sample, random_numbers};

/// A random copy, with its indices.
fn random_copy(rng: &mut Rng, most_bits: u32) -> (Sample, [Vec<u64>; 3]) {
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
    let lookups =
        [sample.sides[0].index_bytes(), sample.sides[1].index_bytes(), sample.scale_bytes()];
    let indices = lookups.map(|bytes| words(bytes.unwrap_or_default()));
    (sample, indices)
}

fn on_host<'a>(
    sample: &'a Sample,
    buffers: [*mut u8; 2],
    indices: &'a [Vec<u64>; 3],
) -> ViewCopy<'a> {
    sample.copy(
        [0, 1].map(|side| {
            let skipped = sample.sides[side].skipped;
            let memory = Operand::host_mut_ptr(
                buffers[side].wrapping_add(skipped),
                sample.len(side) - skipped,
            );
            sample.view(side, memory, Some(Operand::host(&indices[side])))
        }),
        Some(Operand::host(&indices[2])),
    )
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
        }
        .unwrap();
        assert!(direct == expected, "{sample:?}");
        let transfers =
            on_host(&sample, [source.as_mut_ptr(), in_parts.as_mut_ptr()], &indices).transfers();
        // A conversion that changes no bit is a plain copy.
        if sample.effect != Effect::Copy && transfers.is_err()
            || indices.iter().any(|indices| !indices.is_empty())
        {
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
        unsafe { copy.run_on_host() }.unwrap();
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
    let result = unsafe {
        ViewCopy::new(
            src,
            View::of::<u16>(Operand::host_mut(&mut target), Layout::packed(&[2, 2]).unwrap())
                .unwrap(),
        )
        .unwrap()
        .run_on_host()
    };
    assert_eq!((target, result.unwrap_err().bad_index().unwrap().axis_len), ([0; 4], 0));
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
