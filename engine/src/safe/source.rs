use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{NoUninit, Zeroable};
use gpu_memcpy_sys::{Operand, Side};

use super::Host;
use super::buffer::{Buffer, Owner, placeholder};
use super::elements::{Acquire, Elements, LookupBuffer, Refusal};
use super::number::{Convertible, Number, Untyped};
use super::target::Written;
use crate::conversion::{Conversion, Scalar};
use crate::view::{Converter, Index, Layout, Scales, View, ViewError, ViewErrorKind};

/// The elements that a copy reads: a buffer and a layout, a whole buffer, or an ndarray view. `T` is the type in which
/// they reach the target, and `O` is the library whose buffers the copy may use besides slices.
///
/// Making a source never fails. If its layout or selection is invalid, the call that takes the source fails.
pub struct Source<'a, T, O: Owner = Host> {
    elements: Elements<'a, O>,
    /// How many bytes the target's buffer must have, if the elements lie in that buffer.
    bytes_in_target: Option<usize>,
    converting: Option<Box<Converting<'a, O>>>,
    element: PhantomData<&'a T>,
}

struct Converting<'a, O: Owner> {
    converter: Converter<'a>,
    scales: Option<LookupBuffer<'a, O>>,
}

impl<'a, T: NoUninit, O: Owner> Source<'a, T, O> {
    /// The elements of `buffer` that `layout` names.
    pub fn new(buffer: &'a (impl Buffer<O, T> + ?Sized), layout: Layout) -> Self {
        Self::of(Elements::new::<T>(buffer.buffer_ref(), layout))
    }

    /// The elements that `layout` names in the buffer of the copy's own [`Target`](crate::Target), for a copy within
    /// one buffer. They may overlap the target's elements. Only `copy` and `copy_batch` take such a source.
    pub fn in_target(layout: Layout) -> Self {
        let bytes_in_target = Some(layout.span().end.saturating_mul(size_of::<T>()));
        Self {
            bytes_in_target,
            ..Self::of(Elements::without_handle(View::of::<T>(placeholder(usize::MAX), layout)))
        }
    }

    fn of(elements: Elements<'a, O>) -> Self {
        Self { elements, bytes_in_target: None, converting: None, element: PhantomData }
    }

    /// Gathers: keeps these indices of one axis, as [`View::select`] does.
    #[must_use]
    pub fn select(self, axis: usize, indices: &'a [usize]) -> Self {
        self.selecting(axis..axis.saturating_add(1), |elements| {
            elements.changed(|view| view.select(axis, indices))
        })
    }

    /// Gathers as [`View::select_by`] does. The indices are a whole buffer, or a source with one axis.
    #[must_use]
    pub fn select_by<I: Index>(
        self,
        axes: Range<usize>,
        indices: impl Into<Source<'a, I, O>>,
    ) -> Self
    where
        T: Zeroable,
    {
        self.selecting(axes.clone(), |elements| {
            elements.select_by::<I>(axes, indices.into().into_indices())
        })
    }

    /// Gathers with an index for each element, as [`View::select_along`] does.
    #[must_use]
    pub fn select_along<I: Index>(self, axis: usize, indices: impl Into<Source<'a, I, O>>) -> Self
    where
        T: Zeroable,
    {
        self.selecting(axis..axis.saturating_add(1), |elements| {
            elements.select_along::<I>(axis, indices.into().into_indices())
        })
    }

    /// Lets one value of the indices give zeros, as [`Indices::with_padding`](crate::Indices::with_padding) does.
    #[must_use]
    pub fn with_padding<I: Index>(self, value: I) -> Self {
        Self { elements: self.elements.changed(|view| view.with_padding(value.into())), ..self }
    }

    /// Scales count the axes and the indices that a selection leaves, so a later selection must not change their axis.
    fn selecting(
        self,
        selected: Range<usize>,
        select: impl FnOnce(Elements<'a, O>) -> Elements<'a, O>,
    ) -> Self {
        let is_changed =
            |axis: &usize| selected.contains(axis) || *axis > selected.start && selected.len() > 1;
        let scaled = self
            .converting
            .as_ref()
            .and_then(|converting| converting.converter.conversion.channel_axis());
        let check = |view| match scaled.filter(is_changed) {
            Some(axis) => {
                let message = format!(
                    "selecting along {selected:?} changes axis {axis}, which has scales; call scaled_along afterwards"
                );
                Err(ViewError::new(ViewErrorKind::Scales, message))
            }
            None => Ok(view),
        };
        Self { elements: select(self.elements).changed(check), ..self }
    }

    pub(super) fn into_indices(self) -> Elements<'a, O> {
        let is_plain = self.converting.is_none() && self.bytes_in_target.is_none();
        let refusal = || {
            ViewError::new(
                ViewErrorKind::Operand,
                "a source that converts or lies in the target is given".into(),
            )
        };
        self.elements.changed(|view| if is_plain { Ok(view) } else { Err(refusal()) })
    }

    /// The shape after any selection, which a copy's target must have too.
    ///
    /// # Errors
    /// The layout does not fit the buffer, or the selection is invalid.
    pub fn shape(&self) -> Result<&[usize], ViewError> {
        self.elements.view.as_ref().map(View::shape).map_err(Clone::clone)
    }

    /// The same elements, with a new axis of length 1.
    pub(super) fn insert_axis(mut self, axis: usize) -> Self {
        let scaling = self
            .converting
            .as_mut()
            .and_then(|converting| converting.converter.conversion.scaling.as_mut());
        if let Some(scaled) = scaling.and_then(|scaling| Arc::make_mut(scaling).axis.as_mut()) {
            *scaled = scaled.saturating_add((axis <= *scaled).into());
        }
        Self { elements: self.elements.changed(|view| view.insert_axis(axis)), ..self }
    }

    pub(super) fn is_in_target(&self) -> bool {
        self.bytes_in_target.is_some()
    }

    /// `target` is the copy's own, if the source may lie in the target's buffer.
    pub(super) fn acquire<A: Acquire<O>>(
        &mut self,
        call: &mut A,
        target: Option<&Written<'_, '_>>,
    ) -> Result<(&View<'a>, Option<&Converter<'a>>), Refusal<A::Error>> {
        let within = self.bytes_in_target.map(|needed| {
            let (kind, message) = match target.and_then(|target| Some((target.view, target.buffer_bytes?))) {
                Some((view, bytes)) if needed <= bytes => return Ok(view.place),
                Some((_, bytes)) => (ViewErrorKind::OutOfBounds, format!("it ends at byte {needed}, but the target's buffer has {bytes}")),
                None => (ViewErrorKind::Operand, "`in_target` works only in `copy` and `copy_batch`, with a target from `Target::new`".into()),
            };
            Err(ViewError::new(kind, message).on(Side::Source))
        });
        let view = self.elements.acquire(call, Side::Source, within.transpose()?)?;
        let Some(Converting { converter, scales }) = self.converting.as_deref_mut() else {
            return Ok((view, None));
        };
        if let (Some(scales), Some(buffer)) = (&mut converter.scales, scales) {
            scales.place = buffer.acquire(call, Side::Source)?;
        }
        Ok((view, Some(converter)))
    }
}

impl<'a, T, O: Owner> Source<'a, T, O> {
    /// Changes the source's conversion. A source that has none yet has elements of the type `own`.
    fn retyped<U>(
        self,
        own: Scalar,
        change: impl FnOnce(&mut Converting<'a, O>),
    ) -> Source<'a, U, O> {
        let unchanged = || {
            Converting {
                converter: Converter { conversion: Conversion::new(own, own), scales: None },
                scales: None,
            }
            .into()
        };
        let mut converting: Box<_> = self.converting.unwrap_or_else(unchanged);
        change(&mut converting);
        Source {
            elements: self.elements,
            bytes_in_target: self.bytes_in_target,
            converting: Some(converting),
            element: PhantomData,
        }
    }
}

impl<'a, T: Convertible, O: Owner> Source<'a, T, O> {
    fn converted_to<U: Number>(mut self, is_cast: bool) -> Source<'a, U, O> {
        let earlier =
            self.converting.as_ref().map(|converting| converting.converter.conversion.scalars);
        let earlier = earlier.filter(|[from, to]| from != to).map(|[_, to]| to);
        if let Some(to) = earlier.filter(|to| *to != U::SCALAR) {
            let message = format!(
                "the source is converted to {to:?} already, so a conversion to {:?} needs a copy of its own",
                U::SCALAR
            );
            self.elements =
                self.elements.changed(|_| Err(ViewError::new(ViewErrorKind::Unsupported, message)));
        }
        self.retyped(T::SCALAR, |converting| {
            let conversion = &mut converting.converter.conversion;
            if earlier.is_none() {
                (conversion.scalars[1], conversion.is_cast) = (U::SCALAR, is_cast);
            }
        })
    }

    /// Converts each element to `U` on its way, by the rules of [`Conversion::new`]. A source can change its
    /// type only once.
    #[must_use]
    pub fn converted<U: Number>(self) -> Source<'a, U, O> {
        self.converted_to(false)
    }

    /// Casts each element to `U` on its way, as Rust's `as` does. See [`Conversion::cast`].
    #[must_use]
    pub fn cast<U: Number>(self) -> Source<'a, U, O> {
        self.converted_to(true)
    }
}

impl<'a, T: Number, O: Owner> Source<'a, T, O> {
    /// Moves the elements' type from compile time to run time. A library can then match on the source's type and on the
    /// target's one after the other, and needs no arm for each pair. Any selection must come first.
    #[must_use]
    pub fn untyped(self) -> Source<'a, Untyped, O> {
        self.retyped(T::SCALAR, |_| ())
    }

    /// Multiplies each element by `scale` and adds `bias`, as [`Conversion::scaled`] does.
    #[must_use]
    pub fn scaled(self, scale: f32, bias: f32) -> Self {
        self.with_scaling(None, |conversion| conversion.scaled(scale, bias))
    }

    /// The same as [`scaled`](Self::scaled), with a scale and a bias for each index of an axis, as
    /// [`Conversion::scaled_along`] does. A selection that changes that axis, or its number, must come first.
    #[must_use]
    pub fn scaled_along(self, axis: usize, scales: &[f32], biases: &[f32]) -> Self {
        self.with_scaling(None, |conversion| conversion.scaled_along(axis, scales, biases))
    }

    /// Multiplies each element by a scale that lies in a buffer, and that is read [in stream order](Scales). With an
    /// `axis`, each index of that axis has a scale of its own. This replaces any earlier scaling.
    #[must_use]
    pub fn multiplied_by(
        self,
        scales: &'a (impl Buffer<O, f32> + ?Sized),
        axis: Option<usize>,
    ) -> Self {
        self.with_scales_in(scales, axis, Scales::multiplying)
    }

    /// The same as [`multiplied_by`](Self::multiplied_by), but it divides.
    #[must_use]
    pub fn divided_by(
        self,
        scales: &'a (impl Buffer<O, f32> + ?Sized),
        axis: Option<usize>,
    ) -> Self {
        self.with_scales_in(scales, axis, Scales::dividing)
    }

    fn with_scales_in(
        self,
        buffer: &'a (impl Buffer<O, f32> + ?Sized),
        axis: Option<usize>,
        new: fn(Operand<'a>) -> Result<Scales<'a>, ViewError>,
    ) -> Self {
        let buffer = buffer.buffer_ref();
        match new(buffer.operand).map(|scales| axis.map_or(scales, |axis| scales.along(axis))) {
            Ok(scales) => {
                let in_memory =
                    Some((scales, LookupBuffer::new(buffer.handle, scales.place.address)));
                self.with_scaling(in_memory, |conversion| scales.applied_to(conversion))
            }
            Err(error) => Self { elements: self.elements.changed(|_| Err(error)), ..self },
        }
    }

    fn with_scaling(
        self,
        in_memory: Option<(Scales<'a>, LookupBuffer<'a, O>)>,
        scale: impl FnOnce(Conversion) -> Conversion,
    ) -> Self {
        self.retyped(T::SCALAR, |Converting { converter, scales }| {
            converter.conversion = scale(converter.conversion.clone());
            (converter.scales, *scales) = in_memory.unzip();
        })
    }
}

/// All elements of a buffer, along one axis.
impl<'a, T: NoUninit, O: Owner, B: Buffer<O, T> + ?Sized> From<&'a B> for Source<'a, T, O> {
    fn from(buffer: &'a B) -> Self {
        Self::of(Elements::whole::<T>(buffer.buffer_ref()))
    }
}

#[cfg(feature = "ndarray-0_17")]
impl<'a, T: NoUninit, O: Owner, D: ndarray::Dimension> From<ndarray::ArrayView<'a, T, D>>
    for Source<'a, T, O>
{
    fn from(array: ndarray::ArrayView<'a, T, D>) -> Self {
        Self::of(Elements::without_handle(array.try_into()))
    }
}

impl<T, O: Owner> fmt::Debug for Source<'_, T, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("shape", &self.elements.view.as_ref().map(View::shape))
            .finish_non_exhaustive()
    }
}
