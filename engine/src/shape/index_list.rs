//! The indices that place a side's entries. A selection, indices on the device, and the addresses of
//! a batch of like copies all become a list.

use std::ops::RangeInclusive;

use smallvec::{SmallVec, smallvec};

use super::Lookup;
use crate::report::{IndexType, Reporter};

/// The most axes that one index may count, once axes that continue each other are merged.
pub const MAX_LIST_AXES: usize = 8;

/// The length and the stride in bytes of each axis that an index counts, with the innermost first.
pub type ListAxes = SmallVec<[(usize, isize); 1]>;

/// The spacing of entries that lie outside all axes.
pub(super) const OUTERMOST: usize = usize::MAX / 2;

#[derive(Clone, Debug)]
pub struct IndexList {
    pub indices: Lookup,
    pub index_type: IndexType,
    /// The number of indices that the selected axes have.
    pub axis_len: usize,
    /// An index whose bits are this number or more is out of range. The bits of every negative index are.
    pub limit: usize,
    /// The bits of the index that means "no entry".
    pub padding: Option<usize>,
    /// Whoever reads an index that is out of range, and is not the padding, tells this reporter.
    pub reporter: Option<Reporter>,
    /// A list has at least one axis.
    pub axes: ListAxes,
    /// The lowest and the highest index, if all indices were checked. A checked list has one axis, lies in host
    /// memory as `usize`s, and is stepped through by one axis of its operation.
    pub checked: Option<RangeInclusive<usize>>,
    /// The typical distance between entries, which gives them their place in the order of the axes.
    pub spacing: usize,
}

impl IndexList {
    pub fn new(address: usize, index_type: IndexType, axis_len: usize, axes: ListAxes) -> Self {
        let first_negative =
            if index_type.is_signed { 1 << (8 * index_type.bytes - 1) } else { usize::MAX };
        Self {
            indices: Lookup::at(address, index_type.bytes),
            index_type,
            axis_len,
            limit: axis_len.min(first_negative),
            padding: None,
            reporter: None,
            spacing: spacing_of(&axes),
            axes,
            checked: None,
        }
    }

    /// A list of indices that all lie in `range`. The indices must outlive the list.
    pub fn checked(indices: &[usize], range: RangeInclusive<usize>, stride: isize) -> Self {
        let (address, limit) = (indices.as_ptr().expose_provenance(), range.end() + 1);
        let list = Self::new(address, IndexType::USIZE, limit, smallvec![(limit, stride)]);
        Self { checked: Some(range), ..list }
    }

    /// The same checked list, with `indices` as its own.
    pub fn owning(mut self, indices: Vec<usize>) -> Self {
        self.indices.address = indices.as_ptr().expose_provenance();
        self.indices.owned = Some(indices.into());
        self
    }

    /// The bytes in which each index is sent to the device. A bad index must keep its value, since the error gives it.
    pub fn narrowest_bytes(&self) -> usize {
        if self.is_checked() && self.limit <= u32::MAX as usize { 4 } else { self.index_type.bytes }
    }

    /// The size of each index if the list travels in a kernel's parameter.
    pub fn bytes_in_parameter(&self) -> usize {
        self.narrowest_bytes().max(4)
    }

    /// A list that moves no entry, and only tells which entries are missing.
    pub fn as_mask(&self) -> Self {
        Self { axes: smallvec![(self.limit.max(1), 0)], spacing: 0, ..self.clone() }
    }

    pub fn set_stride(&mut self, axis: usize, stride: isize) {
        self.axes[axis].1 = stride;
        self.spacing = spacing_of(&self.axes);
    }

    /// The lowest index that the list may have.
    pub fn lowest(&self) -> usize {
        self.checked.as_ref().map_or(0, |range| *range.start())
    }

    pub fn offset_of_lowest(&self) -> isize {
        self.lowest() as isize * self.axes[0].1
    }

    pub fn is_checked(&self) -> bool {
        self.checked.is_some()
    }

    /// How far the index at `item` moves its entry, or `None` if the index is the padding or out of range.
    ///
    /// # Safety
    /// The CPU must be free to read the index.
    pub unsafe fn offset(&self, item: usize) -> Option<isize> {
        // SAFETY: the caller's promise is the same.
        let index = unsafe { self.indices.read(item) };
        if Some(index) == self.padding {
            return None;
        }
        if index >= self.limit {
            self.reporter.iter().for_each(|reporter| reporter.write(index as u64));
            return None;
        }
        Some(offset_along(&self.axes, index))
    }

    /// The least and the most that an entry can be moved.
    pub fn offset_range(&self) -> [isize; 2] {
        self.axes.iter().fold([0; 2], |[low, high], &(len, stride)| {
            let [first, last] = [self.lowest(), len - 1].map(|index| index as isize * stride);
            [low + first.min(last), high + first.max(last)]
        })
    }

    /// A number whose lowest set bit is an alignment of every offset.
    pub fn stride_bits(&self) -> usize {
        self.axes.iter().fold(0, |bits, axis| bits | axis.1 as usize)
    }
}

/// How far an index moves its entry along a list's axes. An index that is out of range gives some number, and no panic.
#[inline(always)]
pub fn offset_along(axes: &[(usize, isize)], index: usize) -> isize {
    let (&(_, outer_stride), inner) = axes.split_last().expect("a list has an axis");
    let (mut offset, mut rest) = (0, index);
    for (len, stride) in inner {
        (offset, rest) = (offset + (rest % len) as isize * stride, rest / len);
    }
    offset.wrapping_add((rest as isize).wrapping_mul(outer_stride))
}

fn spacing_of(axes: &ListAxes) -> usize {
    let strides = axes.iter().map(|axis| axis.1.unsigned_abs());
    strides.filter(|stride| *stride > 0).max().unwrap_or(OUTERMOST)
}
