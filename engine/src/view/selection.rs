//! Views that keep only the entries which a list of indices names.

use std::ops::Range;
use std::sync::Arc;

use super::{Indices, Layout, View, ViewError, check_strides_differ, checked_bytes};
use crate::facts::{Claim, Memory};
use crate::report::IndexType;
use crate::shape::{IndexSet, List, ListAxes, MOST_LIST_AXES};

#[derive(Clone, Debug)]
pub(super) struct Selection<'a> {
    /// The axis that counts the indices.
    pub axis: usize,
    pub list: Arc<List>,
    pub claim: Claim,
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
        let (low, high) = indices
            .iter()
            .fold((usize::MAX, 0), |(low, high), &index| (low.min(index), high.max(index)));
        if !indices.is_empty() {
            self.layout.check_index(axis, high)?;
        }
        let list = List::checked(indices, low.min(high)..=high, self.selected_stride(axis));
        self.with_selection(
            axis..axis + 1,
            indices.len(),
            list,
            Claim::Known(Memory::Heap),
            Some(indices),
        )
    }

    /// Keeps the entries that `indices` name, which may lie on the device.
    ///
    /// The axes in `axes` count as one, in row-major order, and are replaced by one axis with an entry
    /// for each index. The indices are read in stream order, like any other memory, so a captured graph
    /// reads them anew at each replay. Pageable ones have been read when the call returns.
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
    /// continue each other as one. Or the padding is not a value of the indices' type.
    pub fn select_by(self, axes: Range<usize>, indices: Indices<'a>) -> Result<Self, ViewError> {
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
        if counted.len() > MOST_LIST_AXES {
            refuse!(
                Axis,
                "an index may count {MOST_LIST_AXES} axes that do not continue each other, but {axes:?} has {}",
                counted.len()
            );
        }
        if counted.is_empty() {
            counted.push((1, 0));
        }
        let Indices { memory, count, index_type, padding } = indices;
        let list = List::new(memory.address().expose_provenance(), index_type, total, counted);
        let selected =
            self.with_selection(axes, count, list, Claim::Declared(memory.kind()), None)?;
        padding.into_iter().try_fold(selected, Self::with_padding)
    }

    /// Gives the view's indices a padding.
    pub(crate) fn with_padding(mut self, value: i128) -> Result<Self, ViewError> {
        let Some(selection) =
            self.selection.as_mut().filter(|selection| !selection.list.is_checked())
        else {
            refuse!(Selection, "a padding needs indices; call `select_by` first");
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
    #[cfg(feature = "cudarc-0_19")]
    #[cold]
    pub(crate) fn move_indices_to(&mut self, place: (usize, Claim)) {
        if let Some(selection) = &mut self.selection {
            (Arc::make_mut(&mut selection.list).address, selection.claim) = place;
        }
    }

    #[cfg(feature = "cudarc-0_19")]
    #[cold]
    pub(crate) fn claim_indices(&mut self, claim: Claim) {
        self.selection.iter_mut().for_each(|selection| selection.claim = claim);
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
        list: List,
        claim: Claim,
        slice: Option<&'a [usize]>,
    ) -> Result<Self, ViewError> {
        let layout = self.layout.replacing(axes.clone(), count)?;
        checked_bytes(&layout, self.element_size)?;
        let whole = std::mem::replace(&mut self.layout, layout);
        self.selection =
            Some(Box::new(Selection { axis: axes.start, list: list.into(), claim, slice, whole }));
        Ok(self)
    }
}

impl Selection<'_> {
    #[cold]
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
