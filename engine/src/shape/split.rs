//! Splits an operation in two, with a buffer in between.

use super::{Axis, DST, Effect, Operation, PerAxis, SRC};

/// A copy engine moves a gap of this size in less time than it takes to start another row.
const WIDEST_COPIED_GAP: usize = 96;

/// The same for the gap between two entries that would otherwise each take a call of their own.
const WIDEST_GAP_BETWEEN_CALLS: usize = 32 << 10;

/// The largest buffer for one chunk, and so the most that is copied for a kernel to pick entries from.
pub const MOST_BUFFER_BYTES: usize = 64 << 20;

/// How to split an operation. The buffer's axes get the order and the directions of `side`, so in the
/// half that touches that side, as many axes as possible merge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Split {
    pub side: usize,
    /// Whether the outer half converts the elements. Otherwise the rest does.
    pub converts: bool,
    /// Whether the outer half copies the source's narrow gaps too, and whether it may do so for the
    /// entries that a list leaves out.
    pub copies_gaps: bool,
    pub copies_unlisted_entries: bool,
    /// Whether the later half writes the zeros of missing entries, whatever the buffer holds for them.
    pub writes_zeros_last: bool,
}

impl Split {
    /// The outer half packs the source's elements as they are.
    pub const PLAIN: Self = Self {
        side: SRC,
        converts: false,
        copies_gaps: false,
        copies_unlisted_entries: false,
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
        (outer.may_repeat, rest.may_repeat) =
            (self.may_repeat && side == DST, self.may_repeat && side == SRC);

        let order = self.order(side);
        let (mut len, mut origin, mut within_row) = (self.row_len * buffer_element, 0, 0);
        if how.copies_gaps {
            (len, origin, within_row) = self.row_with_gaps(&order, how.copies_unlisted_entries);
            (outer.row_len, outer.start[SRC]) = (len, self.start[SRC].wrapping_sub(origin));
        }
        let mut buffer_start = 0;
        for (place, &index) in order.iter().enumerate() {
            let axis = &self.axes[index];
            if place < within_row {
                outer.axes[index].len = 1;
                if axis.is_entries && self.lists[SRC].is_some() {
                    (outer.lists[SRC], rest.lists[SRC]) = (None, self.lists[SRC].clone());
                }
                continue;
            }
            // A source that repeats its elements needs them in the buffer only once.
            let is_listed = axis.is_entries && self.lists[side].is_some();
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
        Halves { outer, rest, buffer_bytes: len }
    }

    /// The widest row of the source that has only narrow gaps. Returns its bytes, the distance from its
    /// lowest byte to the operation's start, and how many of the axes in `order` lie within it.
    fn row_with_gaps(
        &self,
        order: &PerAxis<usize>,
        may_copy_entries: bool,
    ) -> (usize, usize, usize) {
        let (mut bytes, mut origin) = (self.width(SRC), 0_usize);
        for (place, &index) in order.iter().enumerate() {
            let axis @ Axis { len, strides: [stride, _], .. } = &self.axes[index];
            let list = self.lists[SRC].as_ref().filter(|_| axis.is_entries);
            let (listed, reach) =
                (list.map_or([0; 2], |list| list.offset_range()), stride * (*len as isize - 1));
            let [low, high] = [listed[0] + reach.min(0), listed[1] + reach.max(0)];
            let is_narrow = if listed == [0; 2] {
                stride.unsigned_abs() <= bytes + WIDEST_COPIED_GAP
            } else {
                let gap = if place + 1 == order.len() {
                    WIDEST_GAP_BETWEEN_CALLS
                } else {
                    WIDEST_COPIED_GAP
                };
                may_copy_entries
                    && high.abs_diff(low)
                        <= len
                            .saturating_mul(bytes + gap)
                            .min(MOST_BUFFER_BYTES.saturating_sub(bytes))
            };
            if !is_narrow {
                return (bytes, origin, place);
            }
            (bytes, origin) = (bytes + high.abs_diff(low), origin.wrapping_sub(low as usize));
        }
        (bytes, origin, order.len())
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
