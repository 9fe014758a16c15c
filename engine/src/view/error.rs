use std::fmt;

use gpu_memcpy_sys::Side;

/// The class of a [`ViewError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ViewErrorKind {
    /// An axis does not exist or is named twice, there are more than 32 axes, or a list does not
    /// have one entry for each axis.
    Axis,
    /// An index or a range does not fit its axis, or a step is 0.
    Index,
    /// Two shapes differ, or a layout cannot take the shape that was asked for.
    Shape,
    /// An element size is 0, is too large for a fill, or differs between the sides.
    ElementSize,
    /// An element lies before the start of its operand, or beyond the end.
    OutOfBounds,
    /// The operand is null, is an array of unknown shape, or has strides or an origin of its own.
    Operand,
    /// The destination is read-only.
    ReadOnly,
    /// The destination has an element twice, or its strides do not rule that out.
    Repeated,
    /// A view has two selections, the sides select along different axes, or the indices lie within the
    /// destination.
    Selection,
    /// An index, or an element that is to be converted, is not aligned to its size.
    Misaligned,
    /// The scales of a conversion do not match their axis, or lie within the destination.
    Scales,
    /// Descriptors cannot express the copy, or the CPU cannot do it.
    Unsupported,
    /// A size or an offset exceeds `isize::MAX`, or an element lies beyond the address space.
    Overflow,
}

/// Why a layout, a view or a copy of views is invalid.
///
/// Its message names the axis and the numbers involved. The wording may change, so match on
/// [`kind`](Self::kind), which will not.
#[derive(Clone, PartialEq, Eq)]
pub struct ViewError(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ViewErrorKind,
    side: Option<Side>,
    message: String,
}

/// Returns a [`ViewError`] of this kind, with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::view::ViewError::new($crate::view::ViewErrorKind::$kind, format!($($message)+)))
    };
}

impl ViewError {
    pub(crate) fn new(kind: ViewErrorKind, message: String) -> Self {
        Self(Box::new(Details { kind, side: None, message }))
    }

    /// The same error, said of a part of a copy that is not one of its views.
    pub(super) fn within(mut self, part: &str) -> Self {
        self.0.message = format!("in the {part}, {}", self.0.message);
        self
    }

    pub(crate) fn on(mut self, side: Side) -> Self {
        self.0.side = Some(side);
        self
    }

    /// What class of mistake this is.
    pub fn kind(&self) -> ViewErrorKind {
        self.0.kind
    }

    /// The side that is at fault, if making a copy or a fill failed because of one side alone.
    pub fn side(&self) -> Option<Side> {
        self.0.side
    }
}

impl fmt::Display for ViewError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.side {
            Some(side) => write!(f, "{side}: {}", self.0.message),
            None => f.write_str(&self.0.message),
        }
    }
}

impl fmt::Debug for ViewError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ViewError({:?}: {self})", self.0.kind)
    }
}

impl std::error::Error for ViewError {}
