//! The methods that derive one layout from another.

use std::ops::{Bound, RangeBounds};

use super::{Layout, ViewError, check_shape};
use crate::shape::PerAxis;

impl Layout {
    /// Reorders the axes, so that axis `i` of the result is axis `axes[i]` of this layout.
    ///
    /// # Errors
    /// `axes` does not name each axis exactly once.
    pub fn permute(&self, axes: &[usize]) -> Result<Self, ViewError> {
        let count = self.shape.len();
        if axes.len() != count || !(0..count).all(|axis| axes.contains(&axis)) {
            refuse!(Axis, "{axes:?} does not name each of the {count} axes once");
        }
        Ok(Self {
            shape: axes.iter().map(|&axis| self.shape[axis]).collect(),
            strides: axes.iter().map(|&axis| self.strides[axis]).collect(),
            ..*self
        })
    }

    /// Swaps two axes.
    ///
    /// # Errors
    /// One of the axes does not exist.
    pub fn transpose(&self, a: usize, b: usize) -> Result<Self, ViewError> {
        self.len_of(a.max(b))?;
        let mut swapped = self.clone();
        swapped.shape.swap(a, b);
        swapped.strides.swap(a, b);
        Ok(swapped)
    }

    /// Adds an axis of length 1, which becomes axis number `axis`.
    ///
    /// # Errors
    /// `axis` exceeds the number of axes, or the layout has 32 axes already.
    pub fn insert_axis(&self, axis: usize) -> Result<Self, ViewError> {
        if axis > self.ndim() {
            refuse!(Axis, "axis {axis} cannot be inserted into the shape {:?}", self.shape);
        }
        let mut longer = self.clone();
        longer.shape.insert(axis, 1);
        longer.strides.insert(axis, 0);
        check_shape(&longer.shape).map(|_| longer)
    }

    /// Windows of `size` indices along one axis, which start `step` indices apart, as in PyTorch. The axis then counts
    /// the windows, and a new last axis counts the indices within a window.
    ///
    /// # Errors
    /// There is no such axis, the axis is shorter than `size`, the step is 0, or the result is too large for
    /// [`strided`](Self::strided).
    pub fn unfold(&self, axis: usize, size: usize, step: usize) -> Result<Self, ViewError> {
        let len = self.len_of(axis)?;
        if size > len || step == 0 {
            refuse!(
                Index,
                "axis {axis} has length {len}, so it has no windows of {size} in steps of {step}"
            );
        }
        let (mut windows, stride) = (self.clone(), self.strides[axis]);
        // The product can wrap only if there is one window or no element, and then the stride is never used.
        (windows.shape[axis], windows.strides[axis]) =
            (((len - size) / step).saturating_add(1), stride.wrapping_mul(step as isize));
        windows.shape.push(size);
        windows.strides.push(stride);
        windows.measured()
    }

    /// Reverses one axis.
    ///
    /// # Errors
    /// There is no such axis.
    pub fn flip(&self, axis: usize) -> Result<Self, ViewError> {
        let mut flipped = self.starting_at(axis, self.len_of(axis)?.saturating_sub(1));
        flipped.strides[axis] = self.strides[axis].wrapping_neg();
        Ok(flipped)
    }

    /// Keeps every `step`th index of `range` along one axis. The range may be open, as in `2..` or `..`.
    ///
    /// # Errors
    /// There is no such axis, the range runs backwards or beyond the axis, or the step is 0.
    pub fn slice(
        &self,
        axis: usize,
        range: impl RangeBounds<usize>,
        step: usize,
    ) -> Result<Self, ViewError> {
        let len = self.len_of(axis)?;
        let start = match range.start_bound() {
            Bound::Included(start) => *start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let range = start..match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => *end,
            Bound::Unbounded => len,
        };
        if range.start > range.end || range.end > len || step == 0 {
            refuse!(
                Index,
                "axis {axis} has length {len}, so it cannot be sliced by {range:?} in steps of {step}"
            );
        }
        let mut sliced = self.starting_at(axis, if range.is_empty() { 0 } else { range.start });
        sliced.shape[axis] = range.len().div_ceil(step);
        // The product can overflow only if at most one index is left, and then no stride is used.
        let stride =
            isize::try_from(step).ok().and_then(|step| self.strides[axis].checked_mul(step));
        sliced.strides[axis] = stride.unwrap_or(0);
        sliced.measured()
    }

    /// Keeps one index of an axis, and drops that axis.
    ///
    /// # Errors
    /// There is no such axis or no such index.
    pub fn index(&self, axis: usize, index: usize) -> Result<Self, ViewError> {
        self.check_index(axis, index)?;
        let mut indexed = self.starting_at(axis, index);
        indexed.shape.remove(axis);
        indexed.strides.remove(axis);
        indexed.measured()
    }

    /// Repeats the elements along new leading axes, and along axes of length 1, to fill `shape`.
    ///
    /// # Errors
    /// `shape` has fewer axes than this layout, changes the length of an axis whose length is not 1,
    /// or is too large for [`packed`](Self::packed).
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self, ViewError> {
        check_shape(shape)?;
        let Some(added) = shape.len().checked_sub(self.shape.len()) else {
            refuse!(
                Shape,
                "{:?} cannot be broadcast to {shape:?}, which has fewer axes",
                self.shape
            );
        };
        let mut strides: PerAxis<_> = (0..added).map(|_| 0).collect();
        for (axis, (&len, &new_len)) in self.shape.iter().zip(&shape[added..]).enumerate() {
            if len != new_len && len != 1 {
                refuse!(
                    Shape,
                    "axis {axis} of {:?} cannot be broadcast from length {len} to {new_len}",
                    self.shape
                );
            }
            strides.push(if len == new_len { self.strides[axis] } else { 0 });
        }
        Self::strided(shape, &strides, self.offset)
    }

    /// Gives the same elements, in the same row-major order, another shape.
    ///
    /// # Errors
    /// The number of elements differs, no strides can describe the result, or `shape` is too large
    /// for [`packed`](Self::packed).
    pub fn reshape(&self, shape: &[usize]) -> Result<Self, ViewError> {
        let (old_count, count) = (self.count, check_shape(shape)?);
        if count != old_count {
            refuse!(Shape, "{:?} has {old_count} elements, but {shape:?} has {count}", self.shape);
        }
        let mut reshaped = Self { offset: self.offset, end: self.end, ..Self::packed(shape)? };
        // This works from the innermost axis outwards. Old axes are joined into a group of evenly spaced
        // elements until the new axis's length divides the group's. The new axis is then taken from the group.
        let mut old_axes = (0..self.shape.len()).rev().filter(|&axis| self.shape[axis] != 1);
        let (mut group_len, mut stride) = (1, 1_isize);
        for (new_axis, &len) in shape.iter().enumerate().rev().filter(|_| count > 0) {
            while let Some(axis) = (group_len % len != 0).then(|| old_axes.next()).flatten() {
                if group_len == 1 {
                    stride = self.strides[axis];
                } else if stride.checked_mul(group_len as isize) != Some(self.strides[axis]) {
                    refuse!(
                        Shape,
                        "axis {axis} of {:?}, with strides {:?}, does not continue the next one, so the shape {shape:?} needs a copy",
                        self.shape,
                        self.strides
                    );
                }
                group_len *= self.shape[axis];
            }
            reshaped.strides[new_axis] = stride;
            (group_len, stride) = (group_len / len, stride.wrapping_mul(len as isize));
        }
        Ok(reshaped)
    }
}
