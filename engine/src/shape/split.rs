//! Splits an operation in two, with a buffer in between.

use super::{Axis, DST, Effect, Operation, PerAxis, SCALES, SRC};
use crate::tuning::{MAX_COPIED_GAP_BYTES, MAX_GAP_BETWEEN_CALLS_BYTES};

/// How to split an operation. The buffer's axes get the order and the directions of `side`, so in the
/// half that touches that side, as many axes as possible merge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Split {
    pub side: usize,
    /// Whether the outer half converts the elements. Otherwise the rest does.
    pub converts: bool,
    /// Whether the outer half copies the source's narrow gaps too.
    pub copies_gaps: bool,
    /// Whether the outer half copies every entry that the source's list can reach, and leaves the list to the rest.
    /// This needs `can_copy_all_entries`. It must hold for all chunks alike, since the plan says who reads the list.
    pub copies_all_entries: bool,
    /// Whether the later half writes the zeros of missing entries, whatever the buffer holds for them.
    pub writes_zeros_last: bool,
}

impl Split {
    /// The outer half packs the source's elements as they are.
    pub const PLAIN: Self = Self {
        side: SRC,
        converts: false,
        copies_gaps: false,
        copies_all_entries: false,
        writes_zeros_last: false,
    };
}

/// The halves of an operation, with their buffer at address 0.
pub struct Halves {
    /// This half moves the elements between the split side and the buffer.
    pub outer: Operation,
    /// This half is the operation with the buffer in place of the split side.
    pub rest: Operation,
    pub buffer_bytes: usize,
    /// No chunk should be smaller, since a chunk with fewer entries would need the same buffer.
    pub min_chunk_bytes: usize,
}

/// The widest row of the source that an outer half can copy.
struct WidestRow {
    bytes: usize,
    /// The distance from the row's lowest byte to the operation's start.
    origin: usize,
    /// How many axes lie within the row, in the source's order.
    axes: usize,
}

impl Operation {
    pub fn split(&self, how: Split) -> Halves {
        let (side, other, sizes) = (how.side, DST - how.side, self.element_sizes());
        let mut rest = self.clone();
        // An array is copied as one box.
        if let Some(region) = rest.arrays[side].take() {
            let mut outer = Self::row([0; 2], region.bytes(), Effect::Copy);
            outer.arrays[side] = Some(region);
            return Halves { buffer_bytes: outer.row_len, outer, rest, min_chunk_bytes: 0 };
        }
        let (buffer_element, mut outer) =
            (sizes[if how.converts { other } else { side }], self.clone());
        let plain = if how.converts { &mut rest } else { &mut outer };
        (plain.effect, plain.scales, plain.row_len) =
            (Effect::Copy, None, self.row_len * buffer_element);
        outer.lists[other] = None;
        rest.lists[side] = None;
        if how.writes_zeros_last && self.may_miss_sources() {
            let later = if side == SRC { &mut rest } else { &mut outer };
            later.lists[SRC] = self.lists[SRC].as_ref().map(|list| list.as_mask().into());
        }
        if how.copies_all_entries {
            (outer.lists[SRC], rest.lists[SRC]) = (None, self.lists[SRC].clone());
        }
        (outer.may_repeat, rest.may_repeat) =
            (self.may_repeat && side == DST, self.may_repeat && side == SRC);

        let order = self.order(side);
        let mut row = WidestRow { bytes: self.row_len * buffer_element, origin: 0, axes: 0 };
        if how.copies_gaps || how.copies_all_entries {
            row = self.widest_row(&order, how);
            (outer.row_len, outer.start.addresses[SRC]) =
                (row.bytes, self.start.addresses[SRC].wrapping_sub(row.origin));
        }
        let (mut chunk_bytes, mut min_chunk_bytes) = (self.width(SRC).max(self.width(DST)), 0);
        for &index in &order[..row.axes] {
            let axis = &self.axes[index];
            (outer.axes[index].len, chunk_bytes) = (1, chunk_bytes * axis.len);
            if min_chunk_bytes == 0 && self.listed_range(axis) != [0; 2] {
                min_chunk_bytes = chunk_bytes;
            }
        }
        let (mut len, mut buffer_start) = (row.bytes, 0);
        for &index in &order[row.axes..] {
            // A source that repeats its elements needs them in the buffer only once.
            let axis = &self.axes[index];
            let differs = side == DST
                || axis.steps[SRC] != 0 && outer.lists[SRC].is_some()
                || how.converts && axis.steps[SCALES] != 0;
            let direction =
                if differs && axis.strides[side] == 0 { 1 } else { axis.strides[side].signum() };
            let stride = direction * len as isize;
            (outer.axes[index].strides[other], rest.axes[index].strides[side]) = (stride, stride);
            if direction == 0 {
                outer.axes[index].len = 1;
                continue;
            }
            buffer_start += if direction < 0 { len * (axis.len - 1) } else { 0 };
            len *= axis.len;
        }
        outer.start.addresses[other] = buffer_start;
        rest.start.addresses[side] = buffer_start.wrapping_add(row.origin);
        outer.normalise();
        rest.normalise();
        Halves { outer, rest, buffer_bytes: len, min_chunk_bytes }
    }

    /// Whether the entries that the source's list can reach lie so close together that it pays to copy them all,
    /// and make a row of at most `max_bytes`.
    pub fn can_copy_all_entries(&self, copies_gaps: bool, max_bytes: usize) -> bool {
        let Some(list) = &self.lists[SRC] else { return false };
        if list.offset_range() == [0; 2] {
            return true;
        }
        let order = self.order(SRC);
        let WidestRow { bytes, axes, .. } =
            self.widest_row(&order, Split { copies_gaps, ..Split::PLAIN });
        let Some(axis) = order.get(axes).map(|&index| &self.axes[index]) else { return false };
        let has_no_gaps = axis.strides[SRC] == 0
            && matches!(list.axes[..], [(_, stride)] if stride.unsigned_abs() <= bytes);
        // The driver would otherwise take a call for each entry, unless a later axis can make rows of the entries.
        let is_last = order[axes + 1..].iter().all(|&later| self.axes[later].is_indexed());
        let gap =
            if copies_gaps && is_last { MAX_GAP_BETWEEN_CALLS_BYTES } else { MAX_COPIED_GAP_BYTES };
        let [low, high] = self.source_range(axis);
        axis.steps[SRC] != 0
            && (copies_gaps || has_no_gaps)
            && high.abs_diff(low)
                <= axis.len.saturating_mul(bytes + gap).min(max_bytes.saturating_sub(bytes))
    }

    fn widest_row(&self, order: &PerAxis<usize>, how: Split) -> WidestRow {
        let mut row = WidestRow { bytes: self.width(SRC), origin: 0, axes: 0 };
        let (gap, mut has_entries) =
            (if how.copies_gaps { MAX_COPIED_GAP_BYTES } else { 0 }, false);
        let widen = |row: &mut WidestRow, [low, high]: [isize; 2]| {
            (row.bytes, row.origin) =
                (row.bytes + high.abs_diff(low), row.origin.wrapping_sub(low as usize));
        };
        for axis in order.iter().map(|&index| &self.axes[index]) {
            // Only the first indexed axis brings the list's range along. Later ones move that whole range.
            let is_listed = !has_entries && self.listed_range(axis) != [0; 2];
            if !(if is_listed {
                how.copies_all_entries
            } else {
                axis.strides[SRC].unsigned_abs() <= row.bytes + gap
            }) {
                break;
            }
            let reach = axis.strides[SRC] * (axis.len as isize - 1);
            widen(
                &mut row,
                if is_listed { self.source_range(axis) } else { [reach.min(0), reach.max(0)] },
            );
            (row.axes, has_entries) = (row.axes + 1, has_entries || is_listed);
        }
        row
    }

    /// The least and the most that an axis moves the source, with its list.
    fn source_range(&self, axis: &Axis) -> [isize; 2] {
        let ([low, high], reach) =
            (self.listed_range(axis), axis.strides[SRC] * (axis.len as isize - 1));
        [low + reach.min(0), high + reach.max(0)]
    }

    fn listed_range(&self, axis: &Axis) -> [isize; 2] {
        let list = self.lists[SRC].as_ref().filter(|_| axis.steps[SRC] != 0);
        list.map_or([0; 2], |list| list.offset_range())
    }
}

impl Halves {
    /// Moves the buffer of a split of `side` to `address`.
    pub fn at(mut self, side: usize, address: usize) -> Self {
        for start in
            [&mut self.outer.start.addresses[DST - side], &mut self.rest.start.addresses[side]]
        {
            *start = start.wrapping_add(address);
        }
        self
    }
}
