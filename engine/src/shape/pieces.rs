//! Cuts a region into smaller boxes.

use super::{Axis, DST, Region, offset_of};
use crate::short_list::ShortList;

/// The other side's innermost axes are kept together up to this many bytes, so that its accesses
/// still fill whole cache lines.
const CACHE_LINE: usize = 128;

/// How a region is cut, so that any one piece can be made from its index.
#[derive(Clone)]
pub struct Cut {
    pub count: usize,
    width: usize,
    lens: ShortList<usize>,
    order: ShortList<usize>,
}

impl Region {
    /// Boxes of at most `limit` bytes and `most_axes` axes, which follow the order of `side`.
    pub fn pieces(
        &self,
        limit: usize,
        most_axes: usize,
        side: usize,
    ) -> impl Iterator<Item = Self> + Clone {
        let cut = self.cut(limit, most_axes, side);
        (0..cut.count).map(move |index| self.piece(&cut, index))
    }

    /// The cut that gives those pieces.
    pub fn cut(&self, limit: usize, most_axes: usize, side: usize) -> Cut {
        let width = self.width.min(limit);
        let (mut lens, mut bytes): (ShortList<_>, _) =
            (self.axes.iter().map(|_| 1).collect(), width);
        let mut axes_left = most_axes;
        for (side, limit) in [(DST - side, CACHE_LINE.min(limit)), (side, limit)] {
            for &axis in self.order(side).iter() {
                let others = bytes / lens[axis];
                let len = (limit / others).clamp(lens[axis], self.axes[axis].len);
                if len > 1 && lens[axis] == 1 {
                    let Some(left) = axes_left.checked_sub(1) else { break };
                    axes_left = left;
                }
                (lens[axis], bytes) = (len, others * len);
            }
        }

        let order = self.order(side);
        let along: usize =
            order.iter().map(|&axis| self.axes[axis].len.div_ceil(lens[axis])).product();
        Cut { count: self.width.div_ceil(width) * along, width, lens, order }
    }

    pub fn piece(&self, cut: &Cut, index: usize) -> Self {
        let (Cut { lens, order, .. }, width) = (cut, cut.width);
        let across = self.width.div_ceil(width);
        let (x, mut rest) = (index % across * width, index / across);
        let (mut start, mut axes) = (self.start_at([x as isize; 2]), self.axes);
        for &axis in order.iter() {
            let Axis { len, strides } = self.axes[axis];
            let count = len.div_ceil(lens[axis]);
            let first = rest % count * lens[axis];
            start =
                [0, 1].map(|side| start[side].wrapping_add_signed(first as isize * strides[side]));
            (axes[axis].len, rest) = (lens[axis].min(len - first), rest / count);
        }
        Self::new(start, width.min(self.width - x), axes.iter().copied())
    }

    /// Visits the same pieces, but without the cost of cutting a region that fits as it is.
    pub fn for_each_piece<E>(
        &self,
        limit: usize,
        most_axes: usize,
        side: usize,
        mut visit: impl FnMut(&Self) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.bytes() <= limit && self.axes.len() <= most_axes {
            return visit(self);
        }
        self.pieces(limit, most_axes, side).try_for_each(|piece| visit(&piece))
    }

    /// The start of each line: of the rows along the innermost axis, or of the one row if there is no axis.
    pub fn lines(&self) -> impl Iterator<Item = [usize; 2]> {
        let outer = self.axes.get(2..).unwrap_or_default();
        let second = self.axes.get(1).copied().unwrap_or(Axis::SINGLE);
        (0..outer.iter().map(|axis| axis.len).product()).flat_map(move |plane| {
            let offset = offset_of(outer, plane);
            (0..second.len as isize).map(move |line| {
                self.start_at([0, 1].map(|side| offset[side] + line * second.strides[side]))
            })
        })
    }
}
