//! Converts ndarray's views to [`View`]s.
//!
//! The gaps between an array's elements may belong to another borrow. A slice would cover those gaps
//! too, so only raw pointers are used here.

use gpu_memcpy_sys::Operand;
use ndarray::{ArrayView, ArrayViewMut, Dimension};

use super::{Layout, View, ViewError};

/// A read-only view of the array's own memory. It fails for more than 32 axes, or a zero-sized `T`.
impl<'a, T, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a> {
    type Error = ViewError;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self, ViewError> {
        let read_only = |lowest: *mut T, bytes| Operand::host_ptr(lowest, bytes);
        view_of(array.as_ptr().cast_mut(), array.shape(), array.strides(), read_only)
    }
}

/// A writable view of the array's own memory. It fails for more than 32 axes, or a zero-sized `T`.
impl<'a, T, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for View<'a> {
    type Error = ViewError;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self, ViewError> {
        view_of(array.as_mut_ptr(), array.shape(), array.strides(), Operand::host_mut_ptr)
    }
}

/// ndarray gives the address of element `[0, 0, …]`, but an operand starts at the lowest element.
fn view_of<'a, T>(
    first: *mut T,
    shape: &[usize],
    strides: &[isize],
    operand: impl FnOnce(*mut T, usize) -> Operand<'a>,
) -> Result<View<'a>, ViewError> {
    let layout = Layout::from_lowest(shape, strides)?;
    View::of::<T>(
        operand(first.wrapping_sub(layout.offset()), layout.span().end * size_of::<T>()),
        layout,
    )
}
