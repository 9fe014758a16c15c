//! Operations that have lists. An entry is the slice of such an operation that one index selects.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Axis, DST, IndexList, IndexSet, Operation, Position, SRC, add_offset};
use crate::report::{Report, Reporter};

/// Up to this many entries, at most this far apart, may be channels that an axis can describe.
const MAX_EVEN_ENTRIES: usize = 32;
const MAX_EVEN_SPACING: usize = 64;

/// `in_rough_order` sorts the indices into this many ranges.
const SORTED_RANGES: usize = 128;

impl Operation {
    pub fn has_lists(&self) -> bool {
        self.lists[SRC].is_some() || self.lists[DST].is_some()
    }

    /// Whether the engine has made one of the lists, as it does when it merges copies or sorts entries.
    pub fn owns_a_list(&self) -> bool {
        self.lists.iter().flatten().any(|list| list.indices.owned.is_some())
    }

    pub fn has_unchecked_indices(&self) -> bool {
        self.lists.iter().flatten().any(|list| !list.is_checked())
    }

    /// Whether the source's list may have the padding or a bad index, for which zeros are written.
    pub fn may_miss_sources(&self) -> bool {
        self.lists[SRC].as_ref().is_some_and(|list| !list.is_checked())
    }

    /// Whether one axis steps through the indices, one after another. Otherwise the indices have a layout of their own.
    pub fn has_packed_indices(&self) -> bool {
        let mut indexed = self.axes.iter().filter(|axis| axis.is_indexed());
        let is_packed =
            |side: usize, steps: [i32; 3]| self.lists[side].is_none() || steps[side] == 1;
        indexed.next().is_none_or(|axis| is_packed(SRC, axis.steps) && is_packed(DST, axis.steps))
            && indexed.next().is_none()
    }

    /// Whether the destination's entries follow one list, and that list names no entry twice.
    ///
    /// # Safety
    /// The CPU must be free to read the list.
    pub unsafe fn has_distinct_entries(&self) -> bool {
        let is_listed = |axis: &&Axis| axis.steps[DST] != 0 || axis.strides[DST] == 0;
        let mut listed = self.axes.iter().filter(is_listed);
        let (Some(list), Some(axis), None) = (&self.lists[DST], listed.next(), listed.next())
        else {
            return false;
        };
        let mut seen = IndexSet::new(0..=list.limit, axis.len);
        let items = (0..axis.len).map(|entry| self.start.advanced(axis, entry).items[DST]);
        // SAFETY: the caller's promise is the same.
        let indices = items.map(|item| unsafe { list.indices.read(item) });
        indices
            .filter(|index| *index < list.limit && Some(*index) != list.padding)
            .all(|index| seen.insert(index))
    }

    /// The number of the axis that counts the entries. If several axes are indexed, a checked list's axis comes first.
    pub fn entry_axis(&self) -> Option<usize> {
        let checked =
            self.lists.iter().position(|list| list.as_ref().is_some_and(|list| list.is_checked()));
        self.axes
            .iter()
            .rposition(|axis| checked.map_or(axis.is_indexed(), |side| axis.steps[side] != 0))
    }

    pub fn entry_count(&self) -> usize {
        self.entry_axis().map_or(1, |axis| self.axes[axis].len)
    }

    /// The part of the operation that has only these entries.
    pub fn entries(&self, range: Range<usize>) -> Self {
        self.entry_axis().map_or_else(|| self.clone(), |axis| self.sliced(axis, range))
    }

    /// The operation in parts that each have at most `max_entries`.
    pub fn entry_chunks(&self, max_entries: usize) -> impl Iterator<Item = Self> {
        let count = self.entry_count();
        (0..count)
            .step_by(max_entries)
            .map(move |first| self.entries(first..count.min(first + max_entries)))
    }

    /// The addresses of each row whose entry exists on both sides.
    ///
    /// # Safety
    /// The CPU must be free to read the lists.
    pub unsafe fn row_starts(&self) -> impl Iterator<Item = [usize; 2]> {
        // SAFETY: the caller's promise is the same.
        (0..self.rows())
            .filter_map(|row| unsafe { listed(&self.lists, self.start.numbered(&self.axes, row)) })
    }

    /// Where one side's list writes its bad indices, if the list is unchecked.
    pub fn reporter(&self, side: usize, report: &Arc<Report>, serial: u16) -> Option<Reporter> {
        let list = self.lists[side].as_ref().filter(|list| !list.is_checked())?;
        Some(Reporter::new(report.clone(), serial, side, list.index_type, list.axis_len))
    }

    pub fn set_reporters(&mut self, reporters: [Option<Reporter>; 2]) {
        for (list, reporter) in self.lists.iter_mut().zip(reporters) {
            if let (Some(list), Some(_)) = (list, &reporter) {
                Arc::make_mut(list).reporter = reporter;
            }
        }
    }

    /// The same operation with an axis in place of checked lists of a few evenly spaced indices, such as colour
    /// channels. No kernel then has to look the indices up.
    pub fn with_even_entries_as_axis(&self) -> Option<Self> {
        let are_checked = self.has_lists() && !self.has_unchecked_indices();
        let position = are_checked
            .then(|| self.entry_axis())?
            .filter(|&axis| self.axes[axis].len <= MAX_EVEN_ENTRIES)?;
        let mut plain = Self { lists: [None, None], ..self.clone() };
        for side in [SRC, DST] {
            let Some(list) = &self.lists[side] else { continue };
            // SAFETY: a checked list lies in host memory, and outlives the operation.
            let offset = |item| unsafe { list.offset(item) };
            let offsets: SmallVec<[_; 4]> = self.items(side).map(offset).collect::<Option<_>>()?;
            let step = offsets[1] - offsets[0];
            // Wide entries gain nothing, and each may lie in an allocation of its own.
            let is_narrow = step.unsigned_abs() <= MAX_EVEN_SPACING && self.axes.len() > 1;
            if !is_narrow || offsets.windows(2).any(|pair| pair[1] - pair[0] != step) {
                return None;
            }
            plain.start.addresses[side] =
                plain.start.addresses[side].wrapping_add_signed(offsets[0]);
            plain.axes[position].strides[side] = step;
        }
        plain.normalise();
        [SRC, DST]
            .into_iter()
            .all(|side| self.lists[side].is_none() || plain.has_no_holes(side))
            .then_some(plain)
    }

    /// Whether no gap of a side has room for a page. All of the side's span is then mapped if its elements are.
    pub(super) fn has_no_holes(&self, side: usize) -> bool {
        let grow = |span: usize, axis: usize| {
            let (stride, len) = (self.axes[axis].strides[side].unsigned_abs(), self.axes[axis].len);
            (stride < span + 4096).then(|| span + stride * (len - 1))
        };
        self.order(side).into_iter().try_fold(self.width(side), grow).is_some()
    }

    /// Whether `in_rough_order` can sort the entries by this side's indices.
    pub fn can_sort_entries(&self, side: usize) -> bool {
        let has_no_scales = |axis: usize| self.axes[axis].steps[super::SCALES] == 0;
        self.lists[side].is_some()
            && !self.has_unchecked_indices()
            && self.entry_axis().is_some_and(has_no_scales)
    }

    /// Lists for both sides that visit the same entries in the rough order of one side's indices.
    ///
    /// A kernel that jumps about in a large pool of host memory is slower than a kernel that walks through the pool. A
    /// rough order is enough, and takes the CPU much less time than a sort does.
    pub fn lists_in_rough_order(&self, side: usize) -> [IndexList; 2] {
        let axis = self.axes[self.entry_axis().expect("the entries can be sorted")];
        let lists = self.lists.each_ref().map(Option::as_deref);
        let range =
            lists[side].and_then(|list| list.checked.clone()).expect("the entries can be sorted");
        let index = |side: usize, entry| {
            // SAFETY: a checked list lies in host memory, and outlives the operation.
            lists[side]
                .map_or(entry, |list| unsafe { list.indices.read(self.start.items[side] + entry) })
        };
        let shift = ((range.end() - range.start()) / SORTED_RANGES + 1).next_power_of_two().ilog2();
        let range_of = |entry| (index(side, entry) - range.start()) >> shift;

        // Each item first counts a range's entries, and then gives the place of the range's next entry.
        let (mut next, mut total) = ([0; SORTED_RANGES], 0);
        (0..axis.len).for_each(|entry| next[range_of(entry)] += 1);
        for item in &mut next {
            (*item, total) = (total, total + *item);
        }
        let mut sorted = [vec![0; axis.len], vec![0; axis.len]];
        for entry in 0..axis.len {
            let place = &mut next[range_of(entry)];
            (sorted[SRC][*place], sorted[DST][*place]) = (index(SRC, entry), index(DST, entry));
            *place += 1;
        }
        [SRC, DST].map(|side| {
            let indices = std::mem::take(&mut sorted[side]);
            let counted = || IndexList::checked(&indices, 0..=axis.len - 1, axis.strides[side]);
            lists[side].map_or_else(counted, IndexList::clone).owning(indices)
        })
    }

    /// Has `lists`, which come from `lists_in_rough_order`, place the entries.
    pub fn reorder_entries(&mut self, lists: [Arc<IndexList>; 2]) {
        let position = self.entry_axis().expect("the entries can be sorted");
        self.axes[position] = Axis { strides: [0; 2], steps: [1, 1, 0], ..self.axes[position] };
        self.start.items[..2].fill(0);
        self.lists = lists.map(Some);
    }
}

/// The addresses of a position once the lists have moved it, or `None` if its entry is missing on either side.
///
/// # Safety
/// The CPU must be free to read the lists.
pub(super) unsafe fn listed(
    lists: &[Option<Arc<IndexList>>; 2],
    position: Position,
) -> Option<[usize; 2]> {
    let offset = |side: usize| {
        // SAFETY: the caller's promise is the same.
        lists[side].as_ref().map_or(Some(0), |list| unsafe { list.offset(position.items[side]) })
    };
    let [src, dst] = [SRC, DST].map(offset);
    Some(add_offset(position.addresses, [src?, dst?]))
}
