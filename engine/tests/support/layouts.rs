//! Random shapes and layouts.

use fastrand::Rng;
use gpu_memcpy::Layout;

/// Lengths whose product is near `elements`. Many are as short as channels, or multiples of 16.
pub fn random_shape(rng: &mut Rng, axes: usize, elements: usize) -> Vec<usize> {
    let (mut left, is_round) = (elements, rng.u8(..3) == 0);
    let lens = (0..axes).rev().map(|later| {
        let len = match rng.u8(..4) {
            _ if later == 0 => left,
            0 => rng.usize(1..=4),
            _ => (left as f64).powf((0.4 + 1.2 * rng.f64()) / (later + 1) as f64) as usize,
        };
        let len = if is_round && len > 12 { len.next_multiple_of(16) } else { len.max(1) };
        left /= len;
        len
    });
    let mut shape: Vec<_> = lens.collect();
    rng.shuffle(&mut shape);
    shape
}

/// A layout with its axes in any order, some of them flipped. With `has_gaps`, some are padded.
pub fn random_layout(rng: &mut Rng, shape: &[usize], has_gaps: bool) -> Layout {
    let mut order: Vec<_> = (0..shape.len()).rev().collect();
    if rng.u8(..4) > 0 {
        rng.shuffle(&mut order);
    }
    let (mut strides, mut offset, mut stride) = (vec![0; shape.len()], 0, 1);
    let mut gaps_left = if has_gaps { 2 } else { 0 };
    for axis in order {
        if gaps_left > 0 && rng.u8(..3) == 0 {
            (stride, gaps_left) =
                (stride + if rng.bool() { stride } else { rng.usize(1..4) }, gaps_left - 1);
        }
        strides[axis] = stride as isize;
        if rng.u8(..5) == 0 {
            (strides[axis], offset) = (-strides[axis], offset + stride * (shape[axis] - 1));
        }
        stride *= shape[axis];
    }
    Layout::strided(shape, &strides, offset).unwrap()
}
