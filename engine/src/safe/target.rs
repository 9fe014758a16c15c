use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{NoUninit, Pod};
use gpu_memcpy_sys::Side;

use super::buffer::{BufferMut, Owner};
use super::elements::{Acquire, Elements, Refusal};
use super::{Host, Source};
use crate::view::{Index, Layout, View, ViewError};

/// The elements that a copy writes: a buffer and a layout, a whole buffer, or a mutable ndarray view.
///
/// Making a target never fails. If its layout or selection is invalid, the call that takes the target fails.
pub struct Target<'a, T, O: Owner = Host> {
    elements: Elements<'a, O>,
    /// The size of the buffer, if all of the buffer is borrowed and initialised.
    buffer_bytes: Option<usize>,
    element: PhantomData<&'a mut T>,
}

/// A target that has its true address.
pub(super) struct Written<'t, 'a> {
    pub view: &'t View<'a>,
    pub buffer_bytes: Option<usize>,
}

impl<'a, T: NoUninit, O: Owner> Target<'a, T, O> {
    /// The elements of `buffer` that `layout` names. The buffer's other elements keep their values.
    pub fn new(buffer: &'a mut (impl BufferMut<O, T> + ?Sized), layout: Layout) -> Self {
        let buffer = buffer.buffer_mut();
        Self {
            buffer_bytes: Some(buffer.operand.len_bytes()),
            elements: Elements::new::<T>(buffer, layout),
            element: PhantomData,
        }
    }

    /// # Safety
    /// The view's elements must be of type `T`, on the host, and used by nothing else for `'a`.
    pub(super) unsafe fn of_host(view: Result<View<'a>, ViewError>) -> Self {
        Self { elements: Elements::without_handle(view), buffer_bytes: None, element: PhantomData }
    }

    /// The same target, in a buffer that no source may read.
    pub(super) fn uninitialised(self) -> Self {
        Self { buffer_bytes: None, ..self }
    }

    /// Scatters: keeps these indices of one axis, as [`View::select`] does. No index may appear twice.
    #[must_use]
    pub fn select(self, axis: usize, indices: &'a [usize]) -> Self {
        Self { elements: self.elements.changed(|view| view.select(axis, indices)), ..self }
    }

    /// Scatters as [`View::select_by`] does. The indices are a whole buffer, or a source with one axis.
    #[must_use]
    pub fn select_by<I: Index>(
        self,
        axes: Range<usize>,
        indices: impl Into<Source<'a, I, O>>,
    ) -> Self
    where
        T: Pod,
    {
        Self { elements: self.elements.select_by::<I>(axes, indices.into().into_indices()), ..self }
    }

    /// Scatters with an index for each element, as [`View::select_along`] does.
    #[must_use]
    pub fn select_along<I: Index>(self, axis: usize, indices: impl Into<Source<'a, I, O>>) -> Self
    where
        T: Pod,
    {
        Self {
            elements: self.elements.select_along::<I>(axis, indices.into().into_indices()),
            ..self
        }
    }

    /// Lets one value of the indices be skipped, as [`Indices::with_padding`](crate::Indices::with_padding) does.
    #[must_use]
    pub fn with_padding<I: Index>(self, value: I) -> Self {
        Self { elements: self.elements.changed(|view| view.with_padding(value.into())), ..self }
    }

    pub(super) fn acquire<A: Acquire<O>>(
        &mut self,
        call: &mut A,
    ) -> Result<Written<'_, 'a>, Refusal<A::Error>> {
        Ok(Written {
            view: self.elements.acquire(call, Side::Destination, None)?,
            buffer_bytes: self.buffer_bytes,
        })
    }
}

/// All elements of a buffer, along one axis.
impl<'a, T: NoUninit, O: Owner, B: BufferMut<O, T> + ?Sized> From<&'a mut B> for Target<'a, T, O> {
    fn from(buffer: &'a mut B) -> Self {
        let buffer = buffer.buffer_mut();
        Self {
            buffer_bytes: Some(buffer.operand.len_bytes()),
            elements: Elements::whole::<T>(buffer),
            element: PhantomData,
        }
    }
}

#[cfg(feature = "ndarray-0_17")]
impl<'a, T: NoUninit, O: Owner, D: ndarray::Dimension> From<ndarray::ArrayViewMut<'a, T, D>>
    for Target<'a, T, O>
{
    fn from(array: ndarray::ArrayViewMut<'a, T, D>) -> Self {
        // SAFETY: the array's elements are borrowed exclusively for `'a`.
        unsafe { Self::of_host(array.try_into()) }
    }
}

impl<T, O: Owner> fmt::Debug for Target<'_, T, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target")
            .field("shape", &self.elements.view.as_ref().map(View::shape))
            .finish_non_exhaustive()
    }
}
