//! Views that keep only the entries which a list of indices names.

use std::ops::Range;
use std::sync::Arc;

use super::{Indices, Layout, Place, View, ViewError, check_strides_differ, checked_bytes};
use crate::cpu::vectorised;
use crate::memory::{Declaration, Memory};
use crate::report::IndexType;
use crate::shape::{IndexList, IndexSet, ListAxes, MAX_LIST_AXES, PerAxis};

#[derive(Clone, Debug)]
pub(super) struct Selection<'a> {
    /// The axis that counts the indices.
    pub axis: usize,
    pub list: Arc<IndexList>,
    pub declaration: Declaration,
    /// The item of the indices that belongs to the view's first element, and how far each axis of the view moves it.
    pub first_item: usize,
    pub steps: PerAxis<i32>,
    /// The indices, if they are a slice that was checked.
    slice: Option<&'a [usize]>,
    /// The layout from which the indices select.
    whole: Layout,
}

impl<'a> View<'a> {
    /// Keeps these indices of one axis, in this order, as NumPy's `take` does.
    ///
    /// On a source this is a gather, and on a destination a scatter. A copy reads the indices
    /// before it returns, so a captured graph does not see later changes to them. Only the selected
    /// entries have to be in mapped memory.
    ///
    /// # Errors
    /// There is no such axis or no such index, the view has a selection already, or the result has
    /// more than `isize::MAX` bytes.
    pub fn select(self, axis: usize, indices: &'a [usize]) -> Result<Self, ViewError> {
        self.check_no_selection()?;
        self.layout.len_of(axis)?;
        let (mut low, mut high) = (usize::MAX, 0);
        vectorised(
            #[inline(always)]
            || {
                (low, high) = indices
                    .iter()
                    .fold((low, high), |(low, high), &index| (low.min(index), high.max(index)))
            },
        );
        if !indices.is_empty() {
            self.layout.check_index(axis, high)?;
        }
        let list = IndexList::checked(indices, low.min(high)..=high, self.selected_stride(axis));
        let mut selected = self.with_selection(
            axis..axis + 1,
            indices.len(),
            list,
            Declaration::Known(Memory::Heap),
        )?;
        selected.selection.iter_mut().for_each(|selection| selection.slice = Some(indices));
        Ok(selected)
    }

    /// Keeps the entries that `indices` name, which may lie on the device.
    ///
    /// The axes in `axes` count as one, in row-major order, and are replaced by one axis with an entry
    /// for each index. The indices are read in stream order, like any other memory, so a captured graph
    /// reads them anew at each replay. Pageable indices have been read when the call returns.
    ///
    /// An index outside the axes is an error of the kind [`BadIndex`](crate::CopyErrorKind::BadIndex), unless it is
    /// the [padding](Indices::with_padding). In both cases a gather writes zero bytes for it, and a scatter skips it.
    ///
    /// If a scatter repeats an index, each element of that entry comes from one of its sources. An element that has
    /// more than 16 bytes, or is not aligned to its size, may mix the bytes of several. Any entry may be chosen, so
    /// the whole view must be mapped, and all of it counts for overlap.
    ///
    /// # Errors
    /// The range is empty or names an axis that does not exist, the view has a selection already, or the
    /// result has more than `isize::MAX` bytes. Or the range has more than 8 axes, counting those that
    /// continue each other as one. Or the indices do not have exactly one axis, or the padding is not a
    /// value of their type.
    pub fn select_by(self, axes: Range<usize>, indices: Indices<'a>) -> Result<Self, ViewError> {
        let &[count] = indices.shape() else {
            refuse!(
                Shape,
                "`select_by` needs indices with one axis, but their shape is {:?}; flatten them, or see `select_along`",
                indices.shape()
            );
        };
        self.select_with(axes.clone(), count, &indices, axes.start)
    }

    /// Gives each element an index of its own along one axis, as NumPy's `take_along_axis` does. On a destination
    /// this is `put_along_axis`.
    ///
    /// The result has the shape of the indices. For axis 1, its element `[i, j, k]` is this view's element
    /// `[i, indices[i, j, k], k]`. The indices may have any layout, even a broadcast one. They are read, checked and
    /// padded as for [`select_by`](Self::select_by).
    ///
    /// # Errors
    /// There is no such axis, the indices differ from the view in any other axis, or the view has a selection already.
    /// Or the result has more than `isize::MAX` bytes, or the padding is not a value of the indices' type.
    pub fn select_along(self, axis: usize, indices: Indices<'a>) -> Result<Self, ViewError> {
        let (own, theirs) = (self.shape(), indices.shape());
        self.layout.len_of(axis)?;
        if own.len() != theirs.len()
            || (0..own.len()).any(|other| other != axis && own[other] != theirs[other])
        {
            refuse!(
                Shape,
                "the view's shape {own:?} and the indices' {theirs:?} may differ only in the length of axis {axis}"
            );
        }
        self.select_with(axis..axis + 1, theirs[axis], &indices, 0)
    }

    /// Replaces `axes` with one axis of `count` entries. The axes of the indices match the result's from `first_axis` on.
    fn select_with(
        self,
        axes: Range<usize>,
        count: usize,
        indices: &Indices<'a>,
        first_axis: usize,
    ) -> Result<Self, ViewError> {
        self.check_no_selection()?;
        if axes.is_empty() {
            refuse!(Axis, "the range {axes:?} has no axis to select along");
        }
        self.layout.len_of(axes.end - 1)?;
        let (mut counted, mut total) = (ListAxes::new(), 1_usize);
        for axis in axes.clone().rev() {
            let (len, stride) = (self.shape()[axis], self.selected_stride(axis));
            total = total.saturating_mul(len);
            match counted.last_mut() {
                _ if len < 2 || self.layout.is_empty() => {}
                Some(inner) if inner.1.checked_mul(inner.0 as isize) == Some(stride) => {
                    inner.0 *= len
                }
                _ => counted.push((len, stride)),
            }
        }
        if counted.len() > MAX_LIST_AXES {
            refuse!(
                Axis,
                "an index may count {MAX_LIST_AXES} axes that do not continue each other, but {axes:?} has {}",
                counted.len()
            );
        }
        if counted.is_empty() {
            counted.push((1, 0));
        }
        let list = IndexList::new(indices.place.address, indices.index_type, total, counted);
        let mut selected = self.with_selection(axes, count, list, indices.place.declaration)?;
        if let Some(selection) = &mut selected.selection {
            selection.first_item = indices.first_item;
            selection.steps[first_axis..][..indices.shape().len()].copy_from_slice(indices.steps());
        }
        indices.padding.into_iter().try_fold(selected, Self::with_padding)
    }

    /// Gives the view's indices a padding.
    pub(crate) fn with_padding(mut self, value: i128) -> Result<Self, ViewError> {
        let Some(selection) =
            self.selection.as_mut().filter(|selection| !selection.list.is_checked())
        else {
            refuse!(Selection, "a padding needs indices; call `select_by` or `select_along` first");
        };
        let IndexType { bytes, is_signed } = selection.list.index_type;
        let Some(bits) = selection.list.index_type.bits_of(value) else {
            let letter = if is_signed { 'i' } else { 'u' };
            refuse!(
                Index,
                "the padding {value} is not a value of the indices' type, {letter}{}",
                8 * bytes
            );
        };
        Arc::make_mut(&mut selection.list).padding = Some(bits as usize);
        Ok(self)
    }

    /// Moves the indices to other memory, which must hold as many.
    pub(crate) fn move_indices_to(&mut self, place: Place) {
        if let Some(selection) = &mut self.selection {
            (Arc::make_mut(&mut selection.list).indices.address, selection.declaration) =
                (place.address, place.declaration);
        }
    }

    /// The strides of an empty layout were never checked, and are never used.
    fn selected_stride(&self, axis: usize) -> isize {
        if self.layout.is_empty() {
            0
        } else {
            Self::stride_bytes(&self.layout, axis, self.element_size)
        }
    }

    fn check_no_selection(&self) -> Result<(), ViewError> {
        match &self.selection {
            Some(first) => refuse!(
                Selection,
                "the view selects along axis {} already, so it cannot select again",
                first.axis
            ),
            None => Ok(()),
        }
    }

    fn with_selection(
        mut self,
        axes: Range<usize>,
        count: usize,
        list: IndexList,
        declaration: Declaration,
    ) -> Result<Self, ViewError> {
        let layout = self.layout.replacing(axes.clone(), count)?;
        checked_bytes(&layout, self.element_size)?;
        let whole = std::mem::replace(&mut self.layout, layout);
        let mut steps = PerAxis::from_elem(0, self.layout.ndim());
        steps[axes.start] = 1;
        let selection = Selection {
            axis: axes.start,
            list: list.into(),
            declaration,
            first_item: 0,
            steps,
            slice: None,
            whole,
        };
        self.selection = Some(selection.into());
        Ok(self)
    }
}

impl Selection<'_> {
    /// Only a source gains axes, and only a destination's `whole` layout is ever looked at, so that layout stays.
    pub fn insert_axis(&mut self, axis: usize) {
        self.steps.insert(axis, 0);
        self.axis += usize::from(axis <= self.axis);
    }

    pub fn check_no_repeats(&self) -> Result<(), ViewError> {
        let (Some(indices), Some(range)) = (self.slice, self.list.checked.clone()) else {
            return if self.whole.is_empty() { Ok(()) } else { check_strides_differ(&self.whole) };
        };
        // One entry repeats nothing, whatever the stride of its axis.
        let kept = if indices.len() > 1 { self.whole.shape()[self.axis] } else { 1 };
        check_strides_differ(&self.whole.slice(self.axis, 0..kept, 1)?)?;
        let mut seen = IndexSet::new(range, indices.len());
        match indices.iter().find(|index| !seen.insert(**index)) {
            Some(index) => {
                refuse!(Repeated, "index {index} of axis {} is selected twice", self.axis)
            }
            None => Ok(()),
        }
    }
}
