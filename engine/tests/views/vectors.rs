//! The copies for which the CPU uses vector instructions. The matrix also builds this file alone, for other targets.

use gpu_memcpy::{Layout, Pod, Source, host};

/// Planes of whole and partial squares, and few enough columns or rows to be interleaved.
const SHAPES: [[usize; 2]; 10] = [
    [64, 128],
    [67, 131],
    [7, 9],
    [9, 8],
    [1000, 2],
    [1000, 3],
    [1000, 4],
    [2, 1000],
    [3, 1000],
    [4, 1000],
];

fn transposes_and_flips<T: Pod + PartialEq>(number: fn(u64) -> T) {
    for [rows, columns] in SHAPES {
        let layout = Layout::packed(&[rows, columns]).unwrap();
        let source: Vec<T> = (0..(rows * columns) as u64)
            .map(|at| number(at.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17)))
            .collect();
        let copy = |layout| host::to_vec(Source::new(&source, layout)).unwrap();

        let transposed = (0..source.len()).map(|at| source[at % rows * columns + at / rows]);
        assert!(transposed.eq(copy(layout.transpose(0, 1).unwrap())), "{rows} by {columns}");
        let flipped = source.chunks(columns).flat_map(|row| row.iter().rev().copied());
        assert!(flipped.eq(copy(layout.flip(1).unwrap())), "{rows} by {columns}, flipped");
    }
}

fn packs_lines<T: Pod + PartialEq>(number: fn(u64) -> T) {
    for (len, step) in [23, 24, 100, 1001].into_iter().flat_map(|len| [(len, 0), (len, 2)]) {
        // The last line ends with the buffer.
        let pitch = (len - 1) * step + 1;
        let source: Vec<T> = (0..3 * pitch as u64).map(|at| number(at * 0x0101_0101 + 1)).collect();
        let lines = Layout::strided_unsigned(&[3, len], &[pitch, step], 0).unwrap();
        let picked = Source::new(&source, lines).select_by(0..1, &[2, -1, 0]).with_padding(-1);

        let line = |first: usize| Vec::from_iter((0..len).map(|at| source[first + at * step]));
        let expected = [line(2 * pitch), vec![T::zeroed(); len], line(0)].concat();
        assert!(host::to_vec(picked).unwrap() == expected, "{len} elements, {step} apart");
    }
}

#[test]
fn elements_of_each_size_are_transposed_flipped_repeated_and_skipped() {
    fn check<T: Pod + PartialEq>(number: fn(u64) -> T) {
        transposes_and_flips(number);
        packs_lines(number);
    }
    check(|bits| bits as u8);
    check(|bits| bits as u16);
    check(|bits| bits as u32);
    check(|bits| bits);
}

#[test]
fn floats_are_cast_as_rust_casts_them() {
    let mut floats: Vec<f32> = (-500..500).map(|step| step as f32 * 77.7).collect();
    floats.extend([f32::NAN, f32::INFINITY, f32::NEG_INFINITY]);
    let cast = host::to_vec(Source::from(&floats[..]).cast::<i16>()).unwrap();
    assert!(floats.iter().map(|&float| float as i16).eq(cast));
}
