//! One axis of an operation, and arithmetic on lists of axes.

use std::ops::Range;

use smallvec::SmallVec;

use super::{DST, SRC};

/// A list with an item for each axis. Most copies have few axes, and then it allocates nothing.
pub type PerAxis<T> = SmallVec<[T; 4]>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Axis {
    pub len: usize,
    /// In bytes. A side's list adds its own offsets to these strides.
    pub strides: [isize; 2],
    /// How many items each step moves in each lookup. The scales' item is the channel, even if they are given by value.
    pub steps: [i32; 3],
}

impl Axis {
    pub fn new(len: usize, strides: [isize; 2]) -> Self {
        Self { len, strides, steps: [0; 3] }
    }

    /// Whether each step reads other indices. The steps of such an axis are called entries.
    pub fn is_indexed(&self) -> bool {
        self.steps[SRC] != 0 || self.steps[DST] != 0
    }

    /// Whether each step reads the same elements again.
    pub fn repeats_source(&self) -> bool {
        self.strides[SRC] == 0 && self.steps[SRC] == 0
    }

    pub fn is_continued_by(&self, outer: &Self) -> bool {
        let len = self.len as isize;
        (0..2).all(|side| self.strides[side].checked_mul(len) == Some(outer.strides[side]))
            && (0..3)
                .all(|k| (self.steps[k] as isize).checked_mul(len) == Some(outer.steps[k] as isize))
    }

    /// The same axis, walked from its other end.
    pub fn reversed(&self) -> Self {
        Self {
            len: self.len,
            strides: self.strides.map(|stride| -stride),
            steps: self.steps.map(|step| -step),
        }
    }
}

/// An address on each side, and an item in each lookup.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub addresses: [usize; 2],
    pub items: [usize; 3],
}

impl Position {
    /// The position `count` steps further along an axis.
    #[inline]
    pub fn advanced(self, axis: &Axis, count: usize) -> Self {
        let moved = |start: usize, step: isize| {
            start.wrapping_add_signed(step.wrapping_mul(count as isize))
        };
        Self {
            addresses: [SRC, DST].map(|side| moved(self.addresses[side], axis.strides[side])),
            items: [0, 1, 2].map(|k| moved(self.items[k], axis.steps[k] as isize)),
        }
    }

    /// Numbers all combinations of the axes' indices from here, with the first axis counting fastest, and returns
    /// the position of combination `number`.
    pub fn numbered(mut self, axes: &[Axis], mut number: usize) -> Self {
        for axis in axes {
            (self, number) = (self.advanced(axis, number % axis.len), number / axis.len);
        }
        self
    }
}

#[inline]
pub fn add_offset(addresses: [usize; 2], offset: [isize; 2]) -> [usize; 2] {
    [SRC, DST].map(|side| addresses[side].wrapping_add_signed(offset[side]))
}

/// The range that `first` covers as it moves along `axes`, each of which has the stride that `stride` gives. Until a
/// list has moved them, addresses in a buffer may lie just below 0.
#[inline]
pub fn span_of(
    first: Range<usize>,
    axes: &[Axis],
    stride: impl Fn(&Axis) -> isize,
) -> Range<usize> {
    axes.iter().fold(first, |span, axis| {
        let reach = stride(axis) * (axis.len as isize - 1);
        span.start.wrapping_add_signed(reach.min(0))..span.end.wrapping_add_signed(reach.max(0))
    })
}
