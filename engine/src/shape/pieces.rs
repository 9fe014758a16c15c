//! Cuts an operation into smaller boxes.

use std::ops::RangeInclusive;

use super::{DST, Operation, PerAxis, SRC};
use crate::machine::LINE_BYTES;

/// How an operation is cut, so that any one piece can be made from its index.
#[derive(Clone)]
pub struct Cut {
    pub count: usize,
    /// A whole piece's length along its rows, and along each axis. The last pieces may be smaller.
    row_len: usize,
    lens: PerAxis<usize>,
    /// The axes in the order in which the pieces are numbered, the fastest first.
    order: PerAxis<usize>,
}

impl Operation {
    /// Cuts the operation into boxes of at most `limit` bytes, or else of one element. The boxes grow
    /// along the innermost axes of `side`, and are listed in the order of that side's axes.
    pub fn pieces(&self, limit: usize, side: usize) -> impl ExactSizeIterator<Item = Self> {
        self.pieces_within(0..=limit, side)
    }

    /// The same as `pieces`, but the innermost axes of `side` that make up the lower size stay whole.
    pub fn pieces_within(
        &self,
        sizes: RangeInclusive<usize>,
        side: usize,
    ) -> impl ExactSizeIterator<Item = Self> {
        let cut = (self.bytes() > *sizes.end()).then(|| self.cut_within(sizes, side));
        (0..cut.as_ref().map_or(1, |cut| cut.count)).map(move |index| {
            cut.as_ref().map_or_else(|| self.clone(), |cut| self.piece(cut, index))
        })
    }

    /// Plans the same boxes as `pieces`, so that `piece` can make them in any order.
    pub fn cut(&self, limit: usize, side: usize) -> Cut {
        self.cut_within(0..=limit, side)
    }

    fn cut_within(&self, bytes: RangeInclusive<usize>, side: usize) -> Cut {
        let ((least, limit), sizes) = (bytes.into_inner(), self.element_sizes());
        let in_elements = |bytes: usize| (bytes / sizes[SRC].max(sizes[DST])).max(1);
        // A row is cut between cache lines where it can be, which also keeps each field of an element whole.
        let whole_lines = if limit < LINE_BYTES { limit } else { limit - limit % LINE_BYTES };
        let row_len = if self.row_len <= in_elements(limit) {
            self.row_len
        } else {
            in_elements(whole_lines)
        };
        let (mut lens, mut elements): (PerAxis<_>, _) =
            (self.axes.iter().map(|_| 1).collect(), row_len);
        let mut grow = |order: &[usize], limit: usize| {
            for &axis in order {
                let others = elements / lens[axis];
                lens[axis] = (in_elements(limit) / others).clamp(lens[axis], self.axes[axis].len);
                elements = others * lens[axis];
            }
        };
        let order = self.order(side);
        grow(&order, least);
        // Each piece uses whole cache lines of the other side too.
        if sizes[DST - side] > 0 {
            grow(&self.order(DST - side), LINE_BYTES.min(limit));
        }
        grow(&order, limit);

        let along: usize =
            self.axes.iter().zip(&lens).map(|(axis, len)| axis.len.div_ceil(*len)).product();
        Cut { count: self.row_len.div_ceil(row_len) * along, row_len, lens, order }
    }

    /// Plans boxes of about `limit` bytes that each have the whole axis along which the destination selects. Even if
    /// an index is repeated, no two boxes write the same byte.
    pub fn cut_with_all_entries(&self, limit: usize) -> Cut {
        let Some(axis) = self.axes.iter().position(|axis| axis.strides[DST] == 0) else {
            return self.cut(limit, DST);
        };
        let (mut one, count) = (self.clone(), self.axes[axis].len);
        one.axes[axis].len = 1;
        // Threads that wrote parts of one cache line would slow each other down.
        let entry_bytes = self.pitch(&self.axes[axis], DST).min(4 * LINE_BYTES);
        let mut cut = one.cut((limit / count).max(entry_bytes), DST);
        cut.lens[axis] = count;
        cut
    }

    pub fn piece(&self, cut: &Cut, index: usize) -> Self {
        let across = self.row_len.div_ceil(cut.row_len);
        let (x, mut rest, mut piece) = (index % across * cut.row_len, index / across, self.clone());
        piece.start = self.start.advanced(&self.row_axis(), x);
        piece.row_len = cut.row_len.min(self.row_len - x);
        for &index in &cut.order {
            let (axis, len) = (&self.axes[index], cut.lens[index]);
            let count = axis.len.div_ceil(len);
            let first = rest % count * len;
            piece.start = piece.start.advanced(axis, first);
            (piece.axes[index].len, rest) = (len.min(axis.len - first), rest / count);
        }
        piece.normalise();
        piece
    }
}
