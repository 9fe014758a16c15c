//! Splits an operation in two, with a buffer in between.

use std::sync::Arc;

use super::{Axis, DST, Effect, Operation, SCALES, SRC};
use crate::tuning::MAX_COPIED_GAP_BYTES;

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
    /// It must hold for all chunks alike, since the plan says who reads the list.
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
}

impl Operation {
    pub fn split(&self, how: Split) -> Halves {
        let (side, other, sizes) = (how.side, DST - how.side, self.element_sizes());
        let mut rest = self.clone();
        // An array is copied as one box.
        if let Some(region) = rest.arrays[side].take() {
            let mut outer = Self::row([0; 2], region.bytes(), Effect::Copy);
            outer.arrays[side] = Some(region);
            return Halves { buffer_bytes: outer.row_len, outer, rest };
        }
        let buffer_element = sizes[if how.converts { other } else { side }];
        let mut outer = if how.copies_all_entries { self.with_all_entries() } else { self.clone() };
        let plain = if how.converts { &mut rest } else { &mut outer };
        (plain.effect, plain.scales, plain.row_len) =
            (Effect::Copy, None, self.row_len * buffer_element);
        outer.lists[other] = None;
        if !how.copies_all_entries {
            rest.lists[side] = None;
            if how.writes_zeros_last && self.may_miss_sources() {
                let later = if side == SRC { &mut rest } else { &mut outer };
                later.lists[SRC] = self.lists[SRC].as_ref().map(|list| list.as_mask().into());
            }
        }
        (outer.may_repeat, rest.may_repeat) =
            (self.may_repeat && side == DST, self.may_repeat && side == SRC);

        let order = outer.order(side);
        let (mut order, mut len, mut origin) = (&order[..], self.row_len * buffer_element, 0);
        if how.copies_gaps || how.copies_all_entries {
            let gap = if how.copies_gaps { MAX_COPIED_GAP_BYTES } else { 0 };
            (order, origin) = outer.widen_row(order, gap);
            len = outer.row_len;
        }
        let mut buffer_start = 0;
        for &index in order {
            // A source that repeats its elements needs them in the buffer only once.
            let axis = &mut outer.axes[index];
            let differs =
                side == DST || axis.steps[SRC] != 0 || how.converts && axis.steps[SCALES] != 0;
            let direction =
                if differs && axis.strides[side] == 0 { 1 } else { axis.strides[side].signum() };
            axis.strides[other] = direction * len as isize;
            rest.set_stride(side, index, axis.strides[other]);
            axis.len = if direction == 0 { 1 } else { axis.len };
            buffer_start += if direction < 0 { len * (axis.len - 1) } else { 0 };
            len *= axis.len;
        }
        outer.start.addresses[other] = buffer_start;
        // The buffer starts with the lowest entry that a list names.
        let skipped = rest.lists[side].as_ref().map_or(0, |list| list.offset_of_lowest());
        rest.start.addresses[side] = (buffer_start + origin).wrapping_sub(skipped as usize);
        outer.normalise();
        rest.normalise();
        Halves { outer, rest, buffer_bytes: len }
    }

    /// Returns the smallest part that has all entries, and the axes that lie within an entry. No chunk of a split with
    /// `copies_all_entries` should be smaller, since a chunk with fewer entries would need the same buffer.
    pub fn part_with_all_entries(&self) -> Self {
        let (mut part, order) = (self.clone(), self.order(SRC));
        let counts_entries = |&axis: &usize| {
            let axis = &self.axes[axis];
            axis.strides[SRC] == 0 && axis.steps[SRC] != 0
        };
        let kept = order.iter().rposition(counts_entries).map_or(0, |last| last + 1);
        order[kept..].iter().for_each(|&axis| part.axes[axis].len = 1);
        part.normalise();
        part
    }

    /// The operation whose source is every entry that the list can reach. The list's axes follow the operation's own,
    /// and have no strides in the destination yet.
    fn with_all_entries(&self) -> Self {
        let mut all = self.clone();
        let list = all.lists[SRC].take().expect("only a source with a list has entries");
        all.axes.iter_mut().for_each(|axis| axis.steps[SRC] = 0);
        let reached = |&(len, stride): &(usize, isize)| Axis::new(len - list.lowest(), [stride, 0]);
        all.axes.extend(list.axes.iter().map(reached));
        all.start.addresses[SRC] =
            all.start.addresses[SRC].wrapping_add_signed(list.offset_of_lowest());
        all
    }

    /// Sets a side's stride along an axis. The axes are numbered as in `with_all_entries`.
    fn set_stride(&mut self, side: usize, axis: usize, stride: isize) {
        match (axis.checked_sub(self.axes.len()), &mut self.lists[side]) {
            (Some(listed), Some(list)) => Arc::make_mut(list).set_stride(listed, stride),
            _ => self.axes[axis].strides[side] = stride,
        }
    }

    /// Takes the source's innermost axes into the row of a plain copy, with any gaps of up to `gap` bytes. Returns what is
    /// left of `order`, and how far the source's start has moved down.
    fn widen_row<'a>(&mut self, mut order: &'a [usize], gap: usize) -> (&'a [usize], usize) {
        let mut origin = 0;
        while let [index, outer @ ..] = order {
            let axis = &mut self.axes[*index];
            if axis.steps[SRC] != 0 || axis.strides[SRC].unsigned_abs() > self.row_len + gap {
                break;
            }
            let reach = axis.strides[SRC] * (std::mem::replace(&mut axis.len, 1) as isize - 1);
            self.row_len += reach.unsigned_abs();
            (order, origin) = (outer, origin + reach.min(0).unsigned_abs());
        }
        self.start.addresses[SRC] = self.start.addresses[SRC].wrapping_sub(origin);
        (order, origin)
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
