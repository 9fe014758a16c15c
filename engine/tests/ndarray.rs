//! ndarray's views on the CPU. These also run under Miri; `docs/architecture.md` has the command.

#[path = "support/arrays.rs"]
mod arrays;

use gpu_memcpy::{View, ViewCopy, ViewErrorKind};
use ndarray::{Array1, Array2, ArrayD, ArrayView, ArrayViewMut, Dimension, s};

fn copy<D: Dimension>(src: ArrayView<u32, D>, dst: ArrayViewMut<u32, D>) {
    let copy = ViewCopy::new(src.try_into().unwrap(), dst.try_into().unwrap()).unwrap();
    unsafe { copy.run_on_host() }.unwrap();
}

#[test]
fn random_views_copy_as_assign_does() {
    let mut rng = fastrand::Rng::with_seed(1);
    for seed in 0..if cfg!(miri) { 30 } else { 3000 } {
        let array = arrays::numbered(&mut rng, if cfg!(miri) { 40 } else { 2000 });
        let source = arrays::scrambled(array.view(), seed);
        let mut packed = ArrayD::zeros(source.shape());
        copy(source.view(), packed.view_mut());
        assert_eq!(packed, source);

        let [mut actual, mut expected] = [(); 2].map(|()| ArrayD::zeros(array.shape()));
        copy(packed.view(), arrays::scrambled(actual.view_mut(), seed));
        arrays::scrambled(expected.view_mut(), seed).assign(&source);
        assert_eq!(actual, expected);
    }
}

#[test]
fn another_thread_may_write_the_gaps() {
    let mut array = Array1::from_iter(0..90).into_shape_with_order((10, 9)).unwrap();
    let (first, second, mut third) =
        array.multi_slice_mut((s![..;-1, 0..;3], s![.., 1..;3], s![.., 2..;3]));
    std::thread::scope(|scope| {
        scope.spawn(|| third.fill(7));
        copy(first.view(), second);
    });
    assert_eq!(array.slice(s![.., 1..;3]), array.slice(s![..;-1, 0..;3]));
    assert!(array.slice(s![.., 2..;3]).iter().all(|&value| value == 7));
}

#[test]
fn a_broadcast_view_repeats_its_elements() {
    let (row, mut rows) = (Array1::from_iter(0..4), Array2::zeros((3, 4)));
    copy(row.broadcast((3, 4)).unwrap(), rows.view_mut());
    assert_eq!(rows, row.broadcast((3, 4)).unwrap());
}

#[test]
fn a_shared_view_is_no_destination_and_33_axes_are_too_many() {
    let array = Array1::<u8>::zeros(4);
    let view = View::try_from(array.view()).unwrap();
    assert_eq!(ViewCopy::new(view.clone(), view).unwrap_err().kind(), ViewErrorKind::ReadOnly);
    let error = View::try_from(ArrayD::<u8>::zeros(vec![1; 33]).view()).unwrap_err();
    assert!(error.to_string().contains("33"), "{error}");
}
