//! Cuts a region into smaller boxes.

use super::{Axis, DST, Region, add_offset};
use crate::short_list::ShortList;

/// Pieces follow the order of one side. But each first takes this many bytes along the other side's
/// innermost axes, so that it uses whole cache lines there too.
const CACHE_LINE: usize = 128;

/// How a region is cut, so that any one piece can be made from its index.
#[derive(Clone)]
pub struct Cut {
    pub count: usize,
    /// A whole piece's width, and its length along each axis. The last pieces may be smaller.
    width: usize,
    lens: ShortList<usize>,
    /// The axes in the order in which the pieces are numbered, the fastest first.
    order: ShortList<usize>,
}

impl Region {
    /// Cuts the region into boxes of at most `limit` bytes and `most_axes` axes. The boxes grow along
    /// the shortest strides of `side`, and are listed in the order of that side's axes.
    pub fn pieces(
        &self,
        limit: usize,
        most_axes: usize,
        side: usize,
    ) -> impl Iterator<Item = Self> + Clone {
        let cut = self.cut(limit, most_axes, side);
        (0..cut.count).map(move |index| self.piece(&cut, index))
    }

    /// Plans the same boxes as `pieces`, so that `piece` can make them in any order.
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
            start = add_offset(start, strides.map(|stride| first as isize * stride));
            (axes[axis].len, rest) = (lens[axis].min(len - first), rest / count);
        }
        Self::new(start, width.min(self.width - x), axes.iter().copied())
    }

    /// Visits the same boxes as `pieces`, but saves the cost of cutting if the region is small enough.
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
}
