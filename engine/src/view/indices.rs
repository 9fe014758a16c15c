use std::fmt;
use std::marker::PhantomData;

use bytemuck::NoUninit;
use gpu_memcpy_sys::Operand;

use super::layout::MAX_AXES;
use super::{Layout, Place, View, ViewError};
use crate::conversion::Scalar;
use crate::report::IndexType;

/// A type of index: a signed or unsigned integer of 8, 16, 32 or 64 bits. No other crate can implement this.
#[expect(private_bounds, reason = "the private trait seals this one")]
pub trait Index: NoUninit + Integer {}

trait Integer: Into<i128> {
    const TYPE: IndexType;
}

macro_rules! index {
    ($($type:ty),*) => {$(
        impl Index for $type {}
        impl Integer for $type {
            const TYPE: IndexType = IndexType { bytes: size_of::<$type>(), is_signed: <$type>::MIN != 0 };
        }
    )*};
}

index!(u8, i8, u16, i16, u32, i32, u64, i64);

/// Indices in any linear memory, for [`View::select_by`] and [`View::select_along`].
#[derive(Clone, Copy)]
pub struct Indices<'a> {
    pub(super) place: Place,
    pub(super) index_type: IndexType,
    pub(super) padding: Option<i128>,
    // These fields hold the layout, in a form that is `Copy`.
    pub(super) first_item: usize,
    ndim: usize,
    shape: [usize; MAX_AXES],
    steps: [i32; MAX_AXES],
    memory: PhantomData<Operand<'a>>,
}

impl<'a> Indices<'a> {
    /// The first `count` indices of type `I` in `memory`.
    ///
    /// # Errors
    /// As for [`view`](Self::view).
    pub fn of<I: Index>(memory: Operand<'a>, count: usize) -> Result<Self, ViewError> {
        Self::view::<I>(memory, Layout::packed(&[count]).map_err(|error| error.within("indices"))?)
    }

    /// The indices of type `I` that `layout` names in `memory`.
    ///
    /// # Errors
    /// The operand is an array, is null, has strides or an origin, is too short, or is not aligned. Or a stride is 2³¹ or
    /// more in size.
    pub fn view<I: Index>(memory: Operand<'a>, layout: Layout) -> Result<Self, ViewError> {
        Self::in_view::<I>(View::of::<I>(memory, layout))
    }

    /// The same as [`view`](Self::view), for a type that is known only at run time.
    ///
    /// # Errors
    /// As for [`view`](Self::view), or the scalar is not an integer.
    pub fn new(memory: Operand<'a>, layout: Layout, scalar: Scalar) -> Result<Self, ViewError> {
        if scalar == Scalar::Bool || scalar.integer_range().is_none() {
            refuse!(Index, "indices must be integers, but they are {scalar:?}");
        }
        let index_type = IndexType { bytes: scalar.size(), is_signed: scalar.is_signed_integer() };
        Self::of_type(View::new(memory, layout, scalar.size()), index_type)
    }

    pub(crate) fn in_view<I: Index>(view: Result<View<'a>, ViewError>) -> Result<Self, ViewError> {
        Self::of_type(view, I::TYPE)
    }

    fn of_type(
        view: Result<View<'a>, ViewError>,
        index_type: IndexType,
    ) -> Result<Self, ViewError> {
        let checked = |view: View<'a>| {
            let View { place, layout, .. } = view.checked_as_lookup()?;
            let (mut shape, mut steps) = ([0; MAX_AXES], [0; MAX_AXES]);
            for (axis, (&len, &stride)) in layout.shape().iter().zip(layout.strides()).enumerate() {
                let is_used = len > 1 && !layout.is_empty();
                if is_used && stride.unsigned_abs() > i32::MAX as usize {
                    refuse!(
                        Overflow,
                        "axis {axis} has stride {stride}, but the most is {}",
                        i32::MAX
                    );
                }
                (shape[axis], steps[axis]) = (len, if is_used { stride as i32 } else { 0 });
            }
            let (first_item, ndim) = (layout.offset(), layout.ndim());
            Ok(Self {
                place,
                index_type,
                padding: None,
                first_item,
                ndim,
                shape,
                steps,
                memory: PhantomData,
            })
        };
        view.and_then(checked).map_err(|error| error.within("indices"))
    }

    /// Lets one value mean "no entry", whether it is in range or not. A gather writes zeros for such an index, and a
    /// scatter skips it. By default there is no padding, and every index that is out of range is an error.
    ///
    /// Only the value counts, not its type. Selecting fails if the indices' own type has no such value.
    #[must_use]
    pub fn with_padding<I: Index>(self, value: I) -> Self {
        Self { padding: Some(value.into()), ..self }
    }

    pub(super) fn shape(&self) -> &[usize] {
        &self.shape[..self.ndim]
    }

    pub(super) fn steps(&self) -> &[i32] {
        &self.steps[..self.ndim]
    }
}

impl View<'_> {
    /// Fails unless a kernel could read the view's elements as indices or as scales.
    pub(super) fn checked_as_lookup(self) -> Result<Self, ViewError> {
        if self.array.is_some() || self.selection.is_some() {
            refuse!(
                Operand,
                "the memory is an array or has a selection, but must be plain linear memory"
            );
        }
        if !self.layout.is_empty() && self.place.address % self.element_size != 0 {
            refuse!(
                Misaligned,
                "the address {:#x} is not aligned to {} bytes",
                self.place.address,
                self.element_size
            );
        }
        Ok(self)
    }
}

impl fmt::Debug for Indices<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Indices")
            .field("shape", &self.shape())
            .field("padding", &self.padding)
            .finish_non_exhaustive()
    }
}
