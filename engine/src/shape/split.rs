//! Splits an operation in two, with a buffer in between.

use super::{Axis, DST, Effect, Operation, PerAxis, SRC};

/// A copy engine moves a gap of this size in less time than it takes to start another row.
const WIDEST_COPIED_GAP: usize = 96;

/// The same for the gap between two entries that would otherwise each take a call of their own.
const WIDEST_GAP_BETWEEN_CALLS: usize = 32 << 10;

/// The largest buffer for one chunk, and so the most that is copied for a kernel to pick entries from.
pub const MOST_BUFFER_BYTES: usize = 64 << 20;

/// Any chunk may have a slot of this size. Smaller ones would spend more time on calls than on bytes.
pub const LEAST_SLOT_BYTES: usize = 256 << 10;

/// How to split an operation. The buffer's axes get the order and the directions of `side`, so in the
/// half that touches that side, as many axes as possible merge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Split {
    pub side: usize,
    /// Whether the outer half converts the elements. Otherwise the rest does.
    pub converts: bool,
    /// Whether the outer half copies the source's narrow gaps too.
    pub copies_gaps: bool,
    /// Whether it copies every entry that the source's list can reach, and leaves the list to the rest. This
    /// needs `can_copy_all_entries`. It must hold for all chunks alike, since the plan says who reads the list.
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
    /// Moves the elements between the split side and the buffer.
    pub outer: Operation,
    /// The operation with the buffer in place of that side.
    pub rest: Operation,
    pub buffer_bytes: usize,
    /// No chunk should be smaller, since one with fewer entries would need the same buffer.
    pub least_chunk_bytes: usize,
}

impl Operation {
    pub fn split(&self, how: Split) -> Halves {
        let (side, other, sizes) = (how.side, DST - how.side, self.element_sizes());
        let buffer_element = sizes[if how.converts { other } else { side }];
        let (mut outer, mut rest) = (self.clone(), self.clone());
        let plain = if how.converts { &mut rest } else { &mut outer };
        (plain.effect, plain.row_len) = (Effect::Copy, self.row_len * buffer_element);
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
        let (mut len, mut origin, mut within_row) = (self.row_len * buffer_element, 0, 0);
        if how.copies_gaps || how.copies_all_entries {
            (len, origin, within_row) = self.widest_row(&order, how);
            (outer.row_len, outer.start[SRC]) = (len, self.start[SRC].wrapping_sub(origin));
        }
        let (mut buffer_start, mut chunk_bytes, mut least_chunk_bytes) =
            (0, self.width(SRC).max(self.width(DST)), 0);
        for (place, &index) in order.iter().enumerate() {
            let axis = &self.axes[index];
            if place < within_row {
                (outer.axes[index].len, chunk_bytes) = (1, chunk_bytes * axis.len);
                if self.listed_range(axis) != [0; 2] {
                    least_chunk_bytes = chunk_bytes;
                }
                continue;
            }
            // A source that repeats its elements needs them in the buffer only once.
            let is_listed = axis.is_entries && outer.lists[side].is_some();
            let differs = is_listed || how.converts && axis.channel_step != 0;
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
        (outer.start[other], rest.start[side]) = (buffer_start, buffer_start.wrapping_add(origin));
        outer.normalise();
        rest.normalise();
        Halves { outer, rest, buffer_bytes: len, least_chunk_bytes }
    }

    /// Whether the entries that the source's list can reach lie so close together that it pays to copy them all,
    /// and make a row of at most `most_bytes`.
    pub fn can_copy_all_entries(&self, copies_gaps: bool, most_bytes: usize) -> bool {
        let Some(list) = &self.lists[SRC] else { return false };
        if list.offset_range() == [0; 2] {
            return true;
        }
        let order = self.order(SRC);
        let (bytes, _, place) = self.widest_row(&order, Split { copies_gaps, ..Split::PLAIN });
        let Some(axis) = order.get(place).map(|&index| &self.axes[index]) else { return false };
        let has_no_gaps = axis.strides[SRC] == 0
            && matches!(list.axes[..], [(_, stride)] if stride.unsigned_abs() <= bytes);
        let gap = match copies_gaps && place + 1 == order.len() {
            true => WIDEST_GAP_BETWEEN_CALLS,
            false => WIDEST_COPIED_GAP,
        };
        let [low, high] = self.source_range(axis);
        axis.is_entries
            && (copies_gaps || has_no_gaps)
            && high.abs_diff(low)
                <= axis.len.saturating_mul(bytes + gap).min(most_bytes.saturating_sub(bytes))
    }

    /// The widest row of the source that the outer half can copy. Returns its bytes, the distance from its
    /// lowest byte to the operation's start, and how many of the axes in `order` lie within it.
    fn widest_row(&self, order: &PerAxis<usize>, how: Split) -> (usize, usize, usize) {
        let (mut bytes, mut origin) = (self.width(SRC), 0_usize);
        let gap = if how.copies_gaps { WIDEST_COPIED_GAP } else { 0 };
        for (place, &index) in order.iter().enumerate() {
            let axis = &self.axes[index];
            let is_within = match self.listed_range(axis) {
                [0, 0] => axis.strides[SRC].unsigned_abs() <= bytes + gap,
                _ => how.copies_all_entries,
            };
            if !is_within {
                return (bytes, origin, place);
            }
            let [low, high] = self.source_range(axis);
            (bytes, origin) = (bytes + high.abs_diff(low), origin.wrapping_sub(low as usize));
        }
        (bytes, origin, order.len())
    }

    /// The least and the most that an axis moves the source, with its list.
    fn source_range(&self, axis: &Axis) -> [isize; 2] {
        let ([low, high], reach) =
            (self.listed_range(axis), axis.strides[SRC] * (axis.len as isize - 1));
        [low + reach.min(0), high + reach.max(0)]
    }

    fn listed_range(&self, axis: &Axis) -> [isize; 2] {
        let list = self.lists[SRC].as_ref().filter(|_| axis.is_entries);
        list.map_or([0; 2], |list| list.offset_range())
    }
}

impl Halves {
    /// Moves the buffer of a split of `side` to `address`.
    pub fn at(mut self, side: usize, address: usize) -> Self {
        self.outer.start[DST - side] = self.outer.start[DST - side].wrapping_add(address);
        self.rest.start[side] = self.rest.start[side].wrapping_add(address);
        self
    }
}
