//! Random views of ndarray's arrays.

use fastrand::Rng;
use ndarray::{ArrayBase, ArrayD, Axis, IxDyn, RawData, Slice};

/// An array of up to five axes and about `most` elements, which all differ.
pub fn numbered(rng: &mut Rng, most: usize) -> ArrayD<u32> {
    let axes = rng.usize(0..=5);
    let longest = (most as f64).powf(1.0 / axes.max(1) as f64) as usize + 1;
    let shape: Vec<_> = (0..axes).map(|_| rng.usize(1..=longest)).collect();
    let len = shape.iter().product::<usize>() as u32;
    ArrayD::from_shape_vec(shape, (1..=len).collect()).unwrap()
}

/// Crops, steps through, reverses and permutes the axes. One seed always does the same.
pub fn scrambled<S: RawData>(mut view: ArrayBase<S, IxDyn>, seed: u64) -> ArrayBase<S, IxDyn> {
    let mut rng = Rng::with_seed(seed);
    for axis in 0..view.ndim() {
        let len = view.len_of(Axis(axis)) as isize;
        let start = if rng.u8(..50) == 0 { len } else { rng.isize(0..=len / 4) };
        let step = *rng.choice(&[1, 1, 1, -1, -1, 2, -3]).unwrap();
        view.slice_axis_inplace(Axis(axis), Slice::new(start, None, step));
    }
    let mut order: Vec<_> = (0..view.ndim()).collect();
    rng.shuffle(&mut order);
    view.permuted_axes(order)
}
