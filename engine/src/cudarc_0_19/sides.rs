//! The two sides of a safe copy.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{NoUninit, Pod, Zeroable};
use gpu_memcpy_sys::{Operand, Side};

use super::buffer::{Buffer, BufferMut, Owned, placeholder};
use super::uses::Uses;
use super::{Error, Number};
use crate::facts::{Claim, Memory};
use crate::hint::cold_path;
use crate::{Conversion, Index, Indices, Layout, View, ViewError, ViewErrorKind};

/// The elements that a copy reads: a buffer and a layout, a whole buffer, or an ndarray view. `T` is the type in which
/// they reach the target.
///
/// Making one never fails. If its layout or selection is invalid, the call that takes it fails.
pub struct Source<'a, T> {
    elements: Elements<'a>,
    /// How many bytes the target's buffer must have, if the elements lie in that.
    bytes_in_target: Option<usize>,
    conversion: Option<Conversion>,
    element: PhantomData<&'a T>,
}

/// The elements that a copy writes: a buffer and a layout, a whole buffer, or a mutable ndarray view.
///
/// Making one never fails. If its layout or selection is invalid, the call that takes it fails.
pub struct Target<'a, T> {
    elements: Elements<'a>,
    /// The size of the buffer, if all of it is borrowed and initialised.
    buffer_bytes: Option<usize>,
    element: PhantomData<&'a mut T>,
}

struct Elements<'a> {
    view: Result<View<'a>, ViewError>,
    buffer: Option<Owned<'a>>,
    /// This is set if the view selects by indices, and has their buffer if that is cudarc's.
    indices: Option<Option<Owned<'a>>>,
}

impl<'a> Elements<'a> {
    #[inline]
    fn new(view: Result<View<'a>, ViewError>, buffer: Option<Owned<'a>>) -> Self {
        Self { view, buffer, indices: None }
    }

    fn select(self, axis: usize, indices: &'a [usize]) -> Self {
        Self { view: self.view.and_then(|view| view.select(axis, indices)), ..self }
    }

    fn select_by<I: Index>(
        self,
        axes: Range<usize>,
        indices: &'a (impl Buffer<I> + ?Sized),
    ) -> Self {
        let (memory, buffer) = indices.readable();
        let indices = Indices::of::<I>(memory, memory.len_bytes() / size_of::<I>());
        Self {
            view: self.view.and_then(|view| view.select_by(axes, indices?)),
            indices: Some(buffer),
            ..self
        }
    }

    fn with_padding(self, value: i128) -> Self {
        Self { view: self.view.and_then(|view| view.with_padding(value)), ..self }
    }

    /// Adds the memory to the call's, and gives the view its real addresses. Those of a view that lies
    /// `within` another one's buffer are that one's.
    #[inline(always)]
    fn access(
        &mut self,
        uses: &mut Uses<'_>,
        side: Side,
        within: Option<&View<'_>>,
    ) -> Result<&View<'a>, Error> {
        let view = self.view.as_mut().map_err(|error| error.clone())?;
        match (within, &mut self.buffer) {
            (Some(other), _) => {
                cold_path();
                view.move_to(other.place())
            }
            (None, Some(buffer)) => view.move_to(uses.add(buffer, side)?),
            (None, None) => uses.add_borrowed(side)?,
        }
        match &mut self.indices {
            Some(Some(buffer)) => {
                cold_path();
                view.move_indices_to(uses.add(buffer, side)?)
            }
            // No stream writes a borrowed slice, so even a pinned one is read during the call.
            Some(None) => view.claim_indices(Claim::Known(Memory::Heap)),
            None => {}
        }
        Ok(view)
    }
}

impl<'a, T: NoUninit> Source<'a, T> {
    /// The elements of `buffer` that `layout` names.
    #[inline]
    pub fn new(buffer: &'a (impl Buffer<T> + ?Sized), layout: Layout) -> Self {
        let (operand, buffer) = buffer.readable();
        Self::of(Elements::new(View::of::<T>(operand, layout), buffer))
    }

    /// The elements that `layout` names in the buffer of the copy's own [`Target`], for a copy within one
    /// buffer. They may overlap the target's.
    ///
    /// Only [`copy`](super::Copier::copy) and [`copy_batch`](super::Copier::copy_batch) take such a source.
    pub fn in_target(layout: Layout) -> Self {
        let bytes_in_target = Some(layout.span().end.saturating_mul(size_of::<T>()));
        Self {
            bytes_in_target,
            ..Self::of(Elements::new(View::of::<T>(placeholder::<T>(usize::MAX), layout), None))
        }
    }

    #[inline]
    fn of(elements: Elements<'a>) -> Self {
        Self { elements, bytes_in_target: None, conversion: None, element: PhantomData }
    }

    /// Gathers: keeps these indices of one axis, as [`View::select`] does.
    #[must_use]
    pub fn select(self, axis: usize, indices: &'a [usize]) -> Self {
        Self { elements: self.elements.select(axis, indices), ..self }
            .keeping_scales(axis..axis.saturating_add(1))
    }

    /// Gathers by all indices of a buffer, as [`View::select_by`] does.
    #[must_use]
    pub fn select_by<I: Index>(
        self,
        axes: Range<usize>,
        indices: &'a (impl Buffer<I> + ?Sized),
    ) -> Self
    where
        T: Zeroable,
    {
        Self { elements: self.elements.select_by(axes.clone(), indices), ..self }
            .keeping_scales(axes)
    }

    /// Lets one value of the indices of [`select_by`](Self::select_by) give zeros, as [`Indices::with_padding`] does.
    #[must_use]
    pub fn with_padding<I: Index>(self, value: I) -> Self {
        Self { elements: self.elements.with_padding(value.into()), ..self }
    }

    /// Scales count the axes and the indices that a selection leaves, so it must not change those of earlier ones.
    fn keeping_scales(mut self, selected: Range<usize>) -> Self {
        let is_changed =
            |axis: &usize| selected.contains(axis) || *axis > selected.start && selected.len() > 1;
        let scaled = self.conversion.as_ref().and_then(Conversion::channel_axis);
        if let (Some(axis), Ok(_)) = (scaled.filter(is_changed), &self.elements.view) {
            let message = format!(
                "selecting along {selected:?} changes axis {axis}, which has scales; call scaled_along afterwards"
            );
            self.elements.view = Err(ViewError::new(ViewErrorKind::Scales, message));
        }
        self
    }

    /// The shape after any selection, which a copy's target must have too.
    ///
    /// # Errors
    /// The layout does not fit the buffer, or the selection is invalid.
    #[inline]
    pub fn shape(&self) -> Result<&[usize], ViewError> {
        self.elements.view.as_ref().map(View::shape).map_err(Clone::clone)
    }

    #[inline]
    pub(super) fn is_in_target(&self) -> bool {
        self.bytes_in_target.is_some()
    }

    /// `target` is the copy's own, if the source may lie in its buffer.
    #[inline]
    pub(super) fn access(
        &mut self,
        uses: &mut Uses<'_>,
        target: Option<&Written<'_, '_>>,
    ) -> Result<(&View<'a>, Option<Conversion>), Error> {
        let within = self.bytes_in_target.map(|needed| {
            cold_path();
            let (kind, message) = match target.and_then(|target| Some((target.view, target.buffer_bytes?))) {
                Some((view, bytes)) if needed <= bytes => return Ok(view),
                Some((_, bytes)) => (ViewErrorKind::OutOfBounds, format!("it ends at byte {needed}, but the target's buffer has {bytes}")),
                None => (ViewErrorKind::Operand, "`in_target` works only in `copy` and `copy_batch`, with a target from `Target::new`".into()),
            };
            Err(ViewError::new(kind, message).on(Side::Source))
        });
        Ok((self.elements.access(uses, Side::Source, within.transpose()?)?, self.conversion.take()))
    }
}

impl<'a, T: Number> Source<'a, T> {
    /// Converts each element to `U` on its way, by the rules of [`Conversion`]. An element is rounded only
    /// once, even if this is called again.
    #[must_use]
    pub fn converted<U: Number>(self) -> Source<'a, U> {
        let Self { elements, bytes_in_target, conversion, .. } = self.converting(|conversion| {
            Conversion { scalars: [conversion.scalars[0], U::SCALAR], ..conversion }
        });
        Source { elements, bytes_in_target, conversion, element: PhantomData }
    }

    /// Multiplies each element by `scale` and adds `bias`, as [`Conversion::scaled`] does.
    #[must_use]
    pub fn scaled(self, scale: f32, bias: f32) -> Self {
        self.converting(|conversion| conversion.scaled(scale, bias))
    }

    /// The same with a scale and a bias for each index of an axis, as [`Conversion::scaled_along`] does.
    /// A selection that changes that axis, or its number, must come first.
    #[must_use]
    pub fn scaled_along(self, axis: usize, scales: &[f32], biases: &[f32]) -> Self {
        self.converting(|conversion| conversion.scaled_along(axis, scales, biases))
    }

    fn converting(self, change: impl FnOnce(Conversion) -> Conversion) -> Self {
        let conversion = change(self.conversion.unwrap_or(Conversion::new(T::SCALAR, T::SCALAR)));
        Self { conversion: Some(conversion), ..self }
    }
}

/// A target that has its real address.
pub(super) struct Written<'t, 'a> {
    pub view: &'t View<'a>,
    buffer_bytes: Option<usize>,
}

impl<'a, T: NoUninit> Target<'a, T> {
    /// The elements of `buffer` that `layout` names. Its other elements keep their values.
    #[inline]
    pub fn new(buffer: &'a mut (impl BufferMut<T> + ?Sized), layout: Layout) -> Self {
        let (operand, buffer) = buffer.writable();
        Self::of(Elements::new(View::of::<T>(operand, layout), buffer), Some(operand.len_bytes()))
    }

    #[inline]
    fn of(elements: Elements<'a>, buffer_bytes: Option<usize>) -> Self {
        Self { elements, buffer_bytes, element: PhantomData }
    }

    /// # Safety
    /// The view's elements must be of type `T`, on the host, and used by nothing else for `'a`.
    pub(super) unsafe fn of_host(view: Result<View<'a>, ViewError>) -> Self {
        Self::of(Elements::new(view, None), None)
    }

    /// The same target, in a buffer that no source may read.
    pub(super) fn uninitialised(self) -> Self {
        Self { buffer_bytes: None, ..self }
    }

    /// Scatters: keeps these indices of one axis, as [`View::select`] does. No index may appear twice.
    #[must_use]
    pub fn select(self, axis: usize, indices: &'a [usize]) -> Self {
        Self { elements: self.elements.select(axis, indices), ..self }
    }

    /// Scatters by all indices of a buffer, as [`View::select_by`] does.
    #[must_use]
    pub fn select_by<I: Index>(
        self,
        axes: Range<usize>,
        indices: &'a (impl Buffer<I> + ?Sized),
    ) -> Self
    where
        T: Pod,
    {
        Self { elements: self.elements.select_by(axes, indices), ..self }
    }

    /// Lets one value of the indices of [`select_by`](Self::select_by) be skipped, as [`Indices::with_padding`] does.
    #[must_use]
    pub fn with_padding<I: Index>(self, value: I) -> Self {
        Self { elements: self.elements.with_padding(value.into()), ..self }
    }

    #[inline]
    pub(super) fn access(&mut self, uses: &mut Uses<'_>) -> Result<Written<'_, 'a>, Error> {
        Ok(Written {
            view: self.elements.access(uses, Side::Destination, None)?,
            buffer_bytes: self.buffer_bytes,
        })
    }
}

/// All elements of a buffer, along one axis.
impl<'a, T: NoUninit, B: Buffer<T> + ?Sized> From<&'a B> for Source<'a, T> {
    fn from(buffer: &'a B) -> Self {
        let (operand, buffer) = buffer.readable();
        Self::of(Elements::new(whole_view::<T>(operand), buffer))
    }
}

/// All elements of a buffer, along one axis.
impl<'a, T: NoUninit, B: BufferMut<T> + ?Sized> From<&'a mut B> for Target<'a, T> {
    fn from(buffer: &'a mut B) -> Self {
        let (operand, buffer) = buffer.writable();
        Self::of(Elements::new(whole_view::<T>(operand), buffer), Some(operand.len_bytes()))
    }
}

fn whole_view<T>(memory: Operand<'_>) -> Result<View<'_>, ViewError> {
    // The view refuses elements that have no size.
    View::of::<T>(memory, Layout::packed(&[memory.len_bytes() / size_of::<T>().max(1)])?)
}

#[cfg(feature = "ndarray-0_17")]
impl<'a, T: NoUninit, D: ndarray::Dimension> From<ndarray::ArrayView<'a, T, D>> for Source<'a, T> {
    fn from(array: ndarray::ArrayView<'a, T, D>) -> Self {
        Self::of(Elements::new(array.try_into(), None))
    }
}

#[cfg(feature = "ndarray-0_17")]
impl<'a, T: NoUninit, D: ndarray::Dimension> From<ndarray::ArrayViewMut<'a, T, D>>
    for Target<'a, T>
{
    fn from(array: ndarray::ArrayViewMut<'a, T, D>) -> Self {
        // SAFETY: the array's elements are borrowed exclusively for `'a`.
        unsafe { Self::of_host(array.try_into()) }
    }
}

impl<T> fmt::Debug for Source<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("shape", &self.elements.view.as_ref().map(View::shape))
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Target<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target")
            .field("shape", &self.elements.view.as_ref().map(View::shape))
            .finish_non_exhaustive()
    }
}
