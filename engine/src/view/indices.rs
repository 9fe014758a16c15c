use gpu_memcpy_sys::Operand;

use super::{Layout, View, ViewError};
use crate::report::IndexType;

/// A type of index: `u32`, `i32`, `u64` or `i64`. No other crate can implement this.
#[expect(private_bounds, reason = "the private trait seals this one")]
pub trait Index: Copy + Integer {}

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

index!(u32, i32, u64, i64);

/// Packed indices in any memory, for [`View::select_by`].
#[derive(Clone, Copy, Debug)]
pub struct Indices<'a> {
    pub(super) memory: Operand<'a>,
    pub(super) count: usize,
    pub(super) index_type: IndexType,
    pub(super) padding: Option<i128>,
}

impl<'a> Indices<'a> {
    /// The first `count` indices of type `I` in `memory`.
    ///
    /// # Errors
    /// The operand is an array, is null, has strides or an origin, is too short, or is not aligned.
    pub fn of<I: Index>(memory: Operand<'a>, count: usize) -> Result<Self, ViewError> {
        let index_bytes = size_of::<I>();
        let view =
            Layout::packed(&[count]).and_then(|layout| View::new(memory, layout, index_bytes));
        view.map_err(|error| ViewError::new(error.kind(), format!("in the indices, {error}")))?;
        if count > 0 && memory.address().addr() % index_bytes != 0 {
            refuse!(
                Misaligned,
                "the indices at {:?} are not aligned to {index_bytes} bytes",
                memory.address()
            );
        }
        Ok(Self { memory, count, index_type: I::TYPE, padding: None })
    }

    /// Lets one value mean "no entry", whether it is in range or not. A gather writes zeros for such an index, and a
    /// scatter skips it. By default there is no padding, and every index that is out of range is an error.
    ///
    /// Only the value counts, not its type. Selecting fails if the indices' own type has no such value.
    #[must_use]
    pub fn with_padding<I: Index>(self, value: I) -> Self {
        Self { padding: Some(value.into()), ..self }
    }
}
