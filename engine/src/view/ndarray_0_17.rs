//! ndarray's views as views. Their gaps may belong to another borrow, so no slice is made of them.

use gpu_memcpy_sys::Operand;
use ndarray::{ArrayView, ArrayViewMut, Dimension};

use super::{Layout, View, ViewError};

/// The array's elements in place, read-only. It fails for more than 32 axes, or elements of no size.
impl<'a, T, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a> {
    type Error = ViewError;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self, ViewError> {
        let layout = layout_from_lowest(array.shape(), array.strides())?;
        let lowest = array.as_ptr().wrapping_sub(layout.offset());
        Self::of::<T>(Operand::host_ptr(lowest, layout.span().end * size_of::<T>()), layout)
    }
}

/// The array's elements in place, writable. It fails for more than 32 axes, or elements of no size.
impl<'a, T, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for View<'a> {
    type Error = ViewError;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self, ViewError> {
        let layout = layout_from_lowest(array.shape(), array.strides())?;
        let lowest = array.as_mut_ptr().wrapping_sub(layout.offset());
        Self::of::<T>(Operand::host_mut_ptr(lowest, layout.span().end * size_of::<T>()), layout)
    }
}

/// ndarray promises that the distance between any two elements fits an `isize`.
fn layout_from_lowest(shape: &[usize], strides: &[isize]) -> Result<Layout, ViewError> {
    let reversed = shape.iter().zip(strides).filter(|(_, stride)| stride.is_negative());
    let offset = reversed.map(|(len, stride)| len.saturating_sub(1) * stride.unsigned_abs()).sum();
    Layout::strided(shape, strides, offset)
}
