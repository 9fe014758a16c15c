//! The copies that put several sources one after another along an axis.

use super::copy::{check_elements, check_shapes};
use super::{Layout, View, ViewCopy, ViewError, ViewErrorKind};
use crate::conversion::Conversion;
use crate::shape::PerAxis;

pub struct Join<'a> {
    axis: usize,
    whole: View<'a>,
    /// The destination from the next source on, and how many indices of the axis come before that.
    rest: View<'a>,
    joined: usize,
    /// The length of the axis and its stride in bytes. Both are 0 if the destination is empty.
    room: (usize, isize),
    copies: Vec<ViewCopy<'a>>,
}

impl<'a> Join<'a> {
    pub fn new(dst: &View<'a>, axis: usize, sources: usize) -> Result<Self, ViewError> {
        dst.layout.len_of(axis)?;
        dst.check_writable()?;
        dst.check_no_repeats()?;
        let selection = dst.selection.as_ref().filter(|selection| selection.axis == axis);
        if selection.is_some_and(|selection| !selection.list.is_checked()) {
            refuse!(
                Selection,
                "the destination selects by indices along the joined axis {axis}, so two sources could write one entry"
            );
        }
        Ok(Self {
            axis,
            whole: dst.clone(),
            rest: dst.clone(),
            joined: 0,
            room: if dst.layout.is_empty() {
                (0, 0)
            } else {
                (dst.shape()[axis], View::stride_bytes(&dst.layout, axis, dst.element_size))
            },
            copies: Vec::with_capacity(sources),
        })
    }

    #[inline]
    pub fn add(&mut self, src: &View<'a>, conversion: Option<Conversion>) -> Result<(), ViewError> {
        let Self { axis, ref whole, joined, room: (len, stride), .. } = *self;
        check_shapes(src.shape(), whole.shape(), Some(axis))?;
        let effect = check_elements([src, whole], conversion)?;
        self.joined = joined.saturating_add(src.shape()[axis]);
        if joined < len && self.joined <= len {
            self.rest.address = whole.address.wrapping_add_signed(joined as isize * stride);
            if let Some(selection) =
                whole.selection.as_ref().filter(|selection| selection.axis == axis)
            {
                self.rest.move_indices_to((
                    selection.list.addresses(joined..len).start,
                    selection.claim,
                ));
            }
            self.copies.push(ViewCopy::of_checked([src, &self.rest], effect)?);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<ViewCopy<'a>>, ViewError> {
        let Self { axis, joined, .. } = self;
        match self.whole.shape()[axis] {
            len if len == joined => Ok(self.copies),
            len => refuse!(
                Shape,
                "the sources have {joined} indices along axis {axis} in all, but the destination has {len}"
            ),
        }
    }
}

/// The packed layout of sources with these shapes, once they are joined. An error has the index of its source.
pub fn joined_layout<'s>(
    shapes: impl Iterator<Item = Result<&'s [usize], ViewError>>,
    axis: usize,
) -> Result<Layout, (Option<usize>, ViewError)> {
    let mut joined = None::<PerAxis<usize>>;
    for (index, shape) in shapes.enumerate() {
        let add = |shape: &[usize]| {
            let Some(joined) = &mut joined else {
                joined = Some(shape.into());
                return Layout::packed(shape)?.len_of(axis).map(drop);
            };
            check_shapes(shape, joined, Some(axis))
                .map(|()| joined[axis] = joined[axis].saturating_add(shape[axis]))
        };
        shape.and_then(add).map_err(|error| (Some(index), error))?;
    }
    let nothing = || ViewError::new(ViewErrorKind::Shape, "there are no sources to join".into());
    joined
        .ok_or_else(nothing)
        .and_then(|shape| Layout::packed(&shape))
        .map_err(|error| (None, error))
}
