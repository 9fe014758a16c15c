//! The indices that place a side's entries. A selection, indices on the device, and the addresses of
//! a batch of like copies all become a list.

use std::ops::{Range, RangeInclusive};
use std::ptr;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Axis, DST, Operation, SRC, add_offset, offset_of};
use crate::conversion::MOST_CHANNELS;
use crate::report::{IndexType, Report, Reporter};

/// The most axes that one index may count, once those that continue each other are merged.
pub const MOST_LIST_AXES: usize = 8;

/// The length and the stride in bytes of each axis that an index counts, with the innermost first.
pub type ListAxes = SmallVec<[(usize, isize); 1]>;

/// The spacing of entries that lie outside all axes.
const OUTERMOST: usize = usize::MAX / 2;

#[derive(Clone, Debug)]
pub struct List {
    /// Where the packed indices are.
    pub address: usize,
    pub index_type: IndexType,
    /// The number of indices that the selected axes have.
    pub axis_len: usize,
    /// An index whose bits are this number or more is out of range. The bits of every negative index are.
    pub limit: usize,
    /// The bits of the index that means "no entry".
    pub padding: Option<usize>,
    /// Whoever reads an index that is out of range, and is not the padding, tells this reporter.
    pub reporter: Option<Reporter>,
    /// There is at least one.
    pub axes: ListAxes,
    /// The lowest and the highest index, if all were checked. Such a list has one axis, and lies in
    /// host memory as `usize`s.
    pub checked: Option<RangeInclusive<usize>>,
    /// The typical distance between entries, which gives them their place in the order of the axes.
    pub spacing: usize,
    /// The indices, if they are the engine's own.
    pub owned: Option<Arc<Vec<usize>>>,
}

impl List {
    pub fn new(address: usize, index_type: IndexType, axis_len: usize, axes: ListAxes) -> Self {
        let strides = axes.iter().map(|axis| axis.1.unsigned_abs()).filter(|stride| *stride > 0);
        let spacing = strides.min().unwrap_or(OUTERMOST);
        let limit = if index_type.is_signed {
            axis_len.min(1 << (8 * index_type.bytes - 1))
        } else {
            axis_len
        };
        Self {
            address,
            index_type,
            axis_len,
            limit,
            padding: None,
            reporter: None,
            axes,
            checked: None,
            spacing,
            owned: None,
        }
    }

    /// A list of indices that all lie in `range`. They must outlive it.
    pub fn checked(indices: &[usize], range: RangeInclusive<usize>, stride: isize) -> Self {
        let (address, limit) = (indices.as_ptr().expose_provenance(), range.end() + 1);
        let list = Self::new(address, IndexType::USIZE, limit, smallvec![(limit, stride)]);
        Self { checked: Some(range), ..list }
    }

    /// The same list, with its indices in `words` from the first entry on.
    pub fn owning(&self, words: Vec<usize>) -> Self {
        let address = words.as_ptr().expose_provenance();
        Self { address, owned: Some(words.into()), ..self.clone() }
    }

    /// The same, if `words` starts with the index of entry `first`. Earlier entries must not be read.
    pub fn owning_from(&self, first: usize, words: Vec<usize>) -> Self {
        let list = self.owning(words);
        Self { address: list.address.wrapping_sub(first * self.index_type.bytes), ..list }
    }

    /// The fewest bytes that can hold each index. A bad index must keep its value, since the error gives it.
    pub fn narrowest_bytes(&self) -> usize {
        if self.is_checked() && self.limit <= u32::MAX as usize { 4 } else { self.index_type.bytes }
    }

    /// A list that moves no entry, and only tells which ones are missing.
    pub fn as_mask(&self) -> Self {
        Self { axes: smallvec![(self.limit.max(1), 0)], spacing: 0, ..self.clone() }
    }

    #[inline]
    pub fn is_checked(&self) -> bool {
        self.checked.is_some()
    }

    /// The addresses of the indices of these entries.
    pub fn addresses(&self, entries: Range<usize>) -> Range<usize> {
        let [start, end] = [entries.start, entries.end]
            .map(|at| self.address.wrapping_add(at * self.index_type.bytes));
        start..end
    }

    /// # Safety
    /// The CPU must be free to read the entry's index.
    #[inline]
    pub unsafe fn index(&self, entry: usize) -> usize {
        let address = ptr::with_exposed_provenance::<u8>(
            self.address.wrapping_add(entry * self.index_type.bytes),
        );
        // SAFETY: the caller vouches for the index, and a list is aligned.
        unsafe {
            match self.index_type.bytes {
                4 => address.cast::<u32>().read() as usize,
                _ => address.cast::<usize>().read(),
            }
        }
    }

    /// How far an entry is moved, or `None` if its index is the padding or out of range.
    ///
    /// # Safety
    /// As for `index`.
    #[inline]
    pub unsafe fn offset(&self, entry: usize) -> Option<isize> {
        // SAFETY: the caller's promise is the same.
        let mut index = unsafe { self.index(entry) };
        if Some(index) == self.padding {
            return None;
        }
        if index >= self.limit {
            self.reporter.iter().for_each(|reporter| reporter.write(index as u64));
            return None;
        }
        let ((_, outer_stride), inner) = self.axes.split_last()?;
        let mut offset = 0;
        for (len, stride) in inner {
            offset += (index % len) as isize * stride;
            index /= len;
        }
        Some(offset + index as isize * outer_stride)
    }

    /// The least and the most that an entry can be moved.
    #[inline]
    pub fn offset_range(&self) -> [isize; 2] {
        let lowest = self.checked.as_ref().map_or(0, |range| *range.start());
        self.axes.iter().fold([0; 2], |[low, high], &(len, stride)| {
            let [first, last] = [lowest, len - 1].map(|index| index as isize * stride);
            [low + first.min(last), high + first.max(last)]
        })
    }

    /// A number whose lowest set bit is an alignment of every offset.
    #[inline]
    pub fn stride_bits(&self) -> usize {
        self.axes.iter().fold(0, |bits, axis| bits | axis.1 as usize)
    }
}

impl Operation {
    pub fn has_unchecked_indices(&self) -> bool {
        self.lists.iter().flatten().any(|list| !list.is_checked())
    }

    /// This operation, with lists that write their bad indices to `report`.
    pub fn reporting_to(&self, report: &Arc<Report>, serial: u16) -> Self {
        let mut reporting = self.clone();
        for side in [SRC, DST] {
            if let Some(list) = reporting.lists[side].as_mut().filter(|list| !list.is_checked()) {
                let reporter =
                    Reporter::new(report.clone(), serial, side, list.index_type, list.axis_len);
                Arc::make_mut(list).reporter = Some(reporter);
            }
        }
        reporting
    }
    /// This operation once at each pair of `starts`, of which there must be several. It must have no lists.
    pub fn repeated_at(mut self, [src, dst]: [Vec<usize>; 2]) -> Self {
        self.list_starts(DST, dst);
        self.gathered_from(src, 0)
    }

    /// The same at each of the source's `starts`, while the destination moves by `step` bytes each time.
    pub fn gathered_from(mut self, starts: Vec<usize>, step: isize) -> Self {
        self.axes.push(Axis { is_entries: true, ..Axis::new(starts.len(), [0, step]) });
        self.list_starts(SRC, starts);
        self.normalise();
        self
    }

    fn list_starts(&mut self, side: usize, mut starts: Vec<usize>) {
        let (first, mut low, mut high, mut bits) = (starts[0], starts[0], starts[0], 0);
        for &start in &starts {
            // Without the branch the compiler vectorises these, which on x86-64 takes more instructions.
            if !(low..=high).contains(&start) {
                (low, high) = (low.min(start), high.max(start));
            }
            bits |= start ^ first;
        }
        // Large units keep the indices short, and show how the entries are aligned.
        let shift = (bits | 1 << 30).trailing_zeros();
        starts.iter_mut().for_each(|start| *start = (*start - low) >> shift);
        let mut list = List::checked(&starts, 0..=(high - low) >> shift, 1 << shift);
        // Only copies that lie side by side, as in a join on an inner axis, are inside other axes.
        let spacing = (high - low) / (starts.len() - 1);
        let is_side_by_side = (1..=4 * self.width(side)).contains(&spacing);
        list.spacing = if is_side_by_side { spacing } else { OUTERMOST };
        (self.start[side], self.lists[side]) = (low, Some(list.owning(starts).into()));
    }

    /// Takes away checked lists of a few evenly spaced indices, such as colour channels. No kernel then has to
    /// look them up.
    pub fn make_even_entries_an_axis(&mut self) {
        if let Some(plain) = self.without_lists() {
            *self = plain;
        }
    }

    fn without_lists(&self) -> Option<Self> {
        let position =
            self.axes.iter().position(|axis| axis.is_entries && axis.len <= MOST_CHANNELS)?;
        let mut plain = Self { lists: [None, None], ..self.clone() };
        for side in [SRC, DST] {
            let Some(list) = &self.lists[side] else { continue };
            // SAFETY: a checked list lies in host memory, and outlives the operation.
            let offset = |entry| list.is_checked().then(|| unsafe { list.offset(entry) })?;
            let offsets: SmallVec<[_; 4]> =
                self.entry_range().map(offset).collect::<Option<_>>()?;
            let step = offsets[1] - offsets[0];
            // Wide entries gain nothing, and each may lie in an allocation of its own.
            let is_narrow = step.unsigned_abs() <= 64 && self.axes.len() > 1;
            if !is_narrow || offsets.windows(2).any(|pair| pair[1] - pair[0] != step) {
                return None;
            }
            plain.start[side] = plain.start[side].wrapping_add_signed(offsets[0]);
            plain.axes[position].strides[side] = step;
        }
        plain.normalise();
        // Without its list, all of a side's span must be mapped, so no gap may have room for a page.
        let is_dense = |side: usize| {
            let grow = |span: usize, axis: usize| {
                let (stride, len) =
                    (plain.axes[axis].strides[side].unsigned_abs(), plain.axes[axis].len);
                (stride < span + 4096).then(|| span + stride * (len - 1))
            };
            self.lists[side].is_none()
                || plain.order(side).into_iter().try_fold(plain.width(side), grow).is_some()
        };
        (is_dense(SRC) && is_dense(DST)).then_some(plain)
    }

    /// The operation in parts that each have at most `most` entries.
    pub fn entry_chunks(&self, most: usize) -> impl Iterator<Item = Self> {
        let count = self.entry_count();
        (0..count).step_by(most).map(move |first| self.entries(first..count.min(first + most)))
    }

    /// The addresses of each row whose entry is there on both sides.
    ///
    /// # Safety
    /// The CPU must be free to read the lists.
    pub unsafe fn row_starts(&self) -> impl Iterator<Item = [usize; 2]> {
        (0..self.rows()).filter_map(|row| {
            let (offset, entry) = offset_of(&self.axes, row);
            // SAFETY: the caller's promise is the same.
            let offset_in = |list: &Arc<List>| unsafe { list.offset(self.first_entry + entry) };
            let listed = |side: usize| self.lists[side].as_ref().map_or(Some(0), offset_in);
            Some(add_offset(add_offset(self.start, offset), [listed(SRC)?, listed(DST)?]))
        })
    }

    /// The entries of this operation, by their numbers in the lists.
    pub fn entry_range(&self) -> Range<usize> {
        self.first_entry..self.first_entry + self.entry_count()
    }
}
