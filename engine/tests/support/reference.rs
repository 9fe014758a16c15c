//! The plain loop that says what a sample must write, and which of its indices are bad.

use std::ops::Range;

use super::selection::value_of;
use super::{Effect, Sample, Selection, Side, convert};

/// How far a walk has come on one side: the position of an element before any index moves it, and of its index.
#[derive(Clone, Copy)]
struct Cursor {
    element: isize,
    item: isize,
}

impl Side {
    fn start(&self) -> Cursor {
        let item = match &self.selection {
            Some(Selection::By { along: Some(layout), .. }) => layout.offset() as isize,
            _ => 0,
        };
        Cursor { element: self.layout.offset() as isize, item }
    }

    /// Goes to this index of the view's `axis`.
    #[inline]
    fn advance(
        &self,
        mut cursor: Cursor,
        axis: usize,
        selected_axis: usize,
        index: usize,
    ) -> Cursor {
        let (strides, index) = (self.layout.strides(), index as isize);
        let (elements, items) = match &self.selection {
            Some(Selection::By { along: Some(layout), .. }) => {
                (if axis == selected_axis { 0 } else { strides[axis] }, layout.strides()[axis])
            }
            Some(_) if axis == selected_axis => (0, 1),
            Some(Selection::By { axes, .. }) if axis > selected_axis => {
                (strides[axis + axes - 1], 0)
            }
            _ => (strides[axis], 0),
        };
        cursor.element += index * elements;
        cursor.item += index * items;
        cursor
    }

    /// The first byte of a cursor's element, once its index has moved it.
    #[inline]
    fn byte(&self, Cursor { element, item }: Cursor, axis: usize) -> Option<usize> {
        let (shape, strides) = (self.layout.shape(), self.layout.strides());
        let moved = match &self.selection {
            None => 0,
            Some(Selection::Checked(indices)) => indices[item as usize] as isize * strides[axis],
            Some(Selection::By { indices, axes, padding, .. }) => {
                let index = indices[item as usize];
                let mut left = usize::try_from(index).ok().filter(|_| Some(index) != *padding)?;
                let step = |counted: usize| {
                    let step = left % shape[counted];
                    left /= shape[counted];
                    step as isize * strides[counted]
                };
                let moved = (axis..axis + axes).rev().map(step).sum();
                (left == 0).then_some(moved)?
            }
        };
        Some(self.skipped + (element + moved) as usize * self.element_size)
    }
}

impl Sample {
    /// Each index that is out of range and is not the padding, with the length of its axis.
    pub fn bad_indices(&self) -> Vec<(i128, usize)> {
        let of_side = |side: &Side| {
            let Some(Selection::By { indices, bytes, is_signed, axes, padding, along }) =
                &side.selection
            else {
                return Vec::new();
            };
            let len: usize = side.layout.shape()[self.selected_axis..][..*axes].iter().product();
            let mut used = Vec::new();
            match along {
                Some(layout) => Self::between(1, [layout.clone(), layout.clone()])
                    .for_each_element(|_, item, _| used.push(indices[item])),
                None => used.extend(indices),
            }
            used.retain(|index| Some(*index) != *padding && !(0..len as i64).contains(index));
            used.into_iter().map(|index| (value_of(index, *bytes, *is_signed), len)).collect()
        };
        self.sides[usize::from(matches!(self.effect, Effect::Fill(_)))..]
            .iter()
            .flat_map(of_side)
            .collect()
    }

    /// Visits each element that is written. It gives its first byte in the source's buffer if it has a source,
    /// that in the destination's, and its channel.
    pub fn for_each_element(&self, visit: impl FnMut(Option<usize>, usize, usize)) {
        self.for_each_in(&self.shape.iter().map(|len| 0..*len).collect::<Vec<_>>(), visit);
    }

    /// The same for these indices of each axis.
    pub fn for_each_in(
        &self,
        ranges: &[Range<usize>],
        mut visit: impl FnMut(Option<usize>, usize, usize),
    ) {
        self.walk(ranges, self.sides.each_ref().map(Side::start), 0, &mut visit);
    }

    fn walk(
        &self,
        ranges: &[Range<usize>],
        cursors: [Cursor; 2],
        channel: usize,
        visit: &mut impl FnMut(Option<usize>, usize, usize),
    ) {
        let Some((range, inner)) = ranges.split_first() else {
            let [from, to] =
                [0, 1].map(|side| self.sides[side].byte(cursors[side], self.selected_axis));
            return to.into_iter().for_each(|to| visit(from, to, channel));
        };
        let axis = self.shape.len() - ranges.len();
        let has_channels =
            matches!(self.effect, Effect::Convert { axis: Some(scaled), .. } if scaled == axis);
        for index in range.clone() {
            let cursors = [0, 1].map(|side| {
                self.sides[side].advance(cursors[side], axis, self.selected_axis, index)
            });
            self.walk(inner, cursors, if has_channels { index } else { channel }, visit);
        }
    }

    /// Does the copy from one buffer's bytes to the other's.
    pub fn apply(&self, source: &[u8], target: &mut [u8]) {
        self.for_each_element(|from, to, channel| {
            self.write_element(
                source,
                from,
                channel,
                &mut target[to..][..self.sides[1].element_size],
            )
        });
    }

    #[inline]
    pub fn write_element(&self, source: &[u8], from: Option<usize>, channel: usize, to: &mut [u8]) {
        match (&self.effect, from.map(|from| from..from + self.sides[0].element_size)) {
            (Effect::Fill(element), _) => to.copy_from_slice(element),
            (_, None) => to.fill(0),
            (Effect::Copy, Some(from)) if to.len() == 1 => to[0] = source[from.start],
            (Effect::Copy, Some(from)) => to.copy_from_slice(&source[from]),
            (Effect::Convert { scalars, scales, rules, .. }, Some(from)) => to.copy_from_slice(
                &convert(*scalars, *rules, scales.get(channel), &source[from])[..to.len()],
            ),
        }
    }
}
