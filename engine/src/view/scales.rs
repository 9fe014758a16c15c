use std::marker::PhantomData;

use gpu_memcpy_sys::Operand;

use super::{Layout, Place, View, ViewError};
use crate::conversion::{Conversion, Factors};

/// Scales of type `f32` that lie in memory, for [`ViewCopy::scaling`](crate::ViewCopy::scaling).
///
/// A copy reads them in stream order, so a captured graph reads them anew at each replay. Pageable scales have been read
/// when the call returns. An 8-bit cache divides by its scale when it writes, and multiplies when it reads.
#[derive(Clone, Copy, Debug)]
pub struct Scales<'a> {
    pub(crate) place: Place,
    /// How many scales the memory holds.
    pub(super) len: usize,
    divides: bool,
    axis: Option<usize>,
    memory: PhantomData<Operand<'a>>,
}

impl<'a> Scales<'a> {
    /// Each element is multiplied by the first `f32` in `memory`.
    ///
    /// # Errors
    /// The operand is an array, is null, has strides or an origin, or is not aligned.
    pub fn multiplying(memory: Operand<'a>) -> Result<Self, ViewError> {
        let view = Layout::packed(&[memory.len_bytes() / size_of::<f32>()])
            .and_then(|layout| View::of::<f32>(memory, layout));
        let View { place, layout, .. } =
            view.and_then(View::checked_as_lookup).map_err(|error| error.within("scales"))?;
        Ok(Self { place, len: layout.len(), divides: false, axis: None, memory: PhantomData })
    }

    /// Each element is divided by the first `f32` in `memory`.
    ///
    /// # Errors
    /// As for [`multiplying`](Self::multiplying).
    pub fn dividing(memory: Operand<'a>) -> Result<Self, ViewError> {
        Self::multiplying(memory).map(|scales| Self { divides: true, ..scales })
    }

    /// Gives each index of one of the views' axes a scale of its own, such as each head of a cache. The axis is numbered
    /// as it is after any selection, and may have any length.
    #[must_use]
    pub fn along(self, axis: usize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// The conversion, with these scales in place of any others.
    pub(crate) fn applied_to(&self, conversion: Conversion) -> Conversion {
        conversion.with_scaling(self.axis, Factors::InMemory { divides: self.divides })
    }
}
