//! The public types that describe strided views, and all checks of them.

#[macro_use]
mod error;
mod copy;
mod layout;
#[cfg(feature = "ndarray-0_17")]
mod ndarray_0_17;
mod transfers;

use gpu_memcpy_sys::{MemoryKind, Operand, Side};

use crate::short_list::ShortList;
pub use copy::{MOST_FILL_BYTES, ViewCopy};
pub use error::{ViewError, ViewErrorKind};
pub use layout::Layout;
pub use transfers::Transfers;

/// Some memory, and the [`Layout`] of the elements in it.
///
/// If a pitch is not a whole number of elements, describe bytes instead: make a view of `u8` whose
/// last axis runs over the bytes of an element.
#[derive(Clone, Debug)]
pub struct View<'a> {
    memory: Operand<'a>,
    layout: Layout,
    element_size: usize,
    /// The layout's shape, except that the length of a selected axis is the number of indices.
    shape: ShortList<usize>,
    selection: Option<Selection<'a>>,
}

#[derive(Clone, Copy, Debug)]
struct Selection<'a> {
    axis: usize,
    indices: &'a [usize],
}

impl<'a> View<'a> {
    /// A view of elements of type `T`. Only the size of `T` is used.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn of<T>(memory: Operand<'a>, layout: Layout) -> Result<Self, ViewError> {
        Self::new(memory, layout, size_of::<T>())
    }

    /// A view of elements of `element_size` bytes. An empty view's address and bounds are not checked.
    ///
    /// # Errors
    /// The operand is an array, is null, or has strides or an origin; an element lies beyond its
    /// end; the element size is 0; or the view has more than `isize::MAX` bytes.
    pub fn new(
        memory: Operand<'a>,
        layout: Layout,
        element_size: usize,
    ) -> Result<Self, ViewError> {
        if element_size == 0 {
            refuse!(ElementSize, "the element size is 0");
        }
        if memory.kind() == MemoryKind::Array {
            refuse!(Operand, "the operand is an array, but a view needs linear memory");
        }
        let strides =
            [memory.pitch_bytes(), memory.slice_height_rows(), memory.slice_pitch_bytes()];
        if strides != [None; 3] || memory.origin() != [0; 3] {
            refuse!(
                Operand,
                "the operand has a pitch, a slice height or an origin; in a view, the layout says all that"
            );
        }
        let shape = layout.shape().iter().copied().collect();
        let view = Self { memory, layout, element_size, shape, selection: None };
        if view.checked_bytes()? > 0 {
            view.check_bounds()?;
        }
        Ok(view)
    }

    /// Keeps these indices of one axis, in this order, as NumPy's `take` does.
    ///
    /// On a source this is a gather, and on a destination a scatter. A copy reads the indices
    /// before it returns, so a captured graph does not see later changes to them. Only the selected
    /// entries have to be in mapped memory.
    ///
    /// # Errors
    /// There is no such axis or no such index, the view has a selection already, or the result has
    /// more than `isize::MAX` bytes.
    pub fn select(mut self, axis: usize, indices: &'a [usize]) -> Result<Self, ViewError> {
        if let Some(first) = self.selection {
            refuse!(
                Selection,
                "the view selects along axis {} already, so it cannot select along axis {axis}",
                first.axis
            );
        }
        self.layout.len_of(axis)?;
        indices.iter().max().map_or(Ok(()), |&index| self.layout.check_index(axis, index))?;
        (self.shape[axis], self.selection) = (indices.len(), Some(Selection { axis, indices }));
        self.checked_bytes().map(|_| self)
    }

    /// The length of each axis. The length of a selected axis is the number of indices.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The bytes in an element.
    pub fn element_size(&self) -> usize {
        self.element_size
    }

    /// Moves the view to `memory`, which must be linear, and checks the bounds again.
    #[cfg(feature = "cudarc-0_19")]
    pub(crate) fn with_memory(mut self, memory: Operand<'a>) -> Result<Self, ViewError> {
        self.memory = memory;
        if !self.layout.is_empty() {
            self.check_bounds()?;
        }
        Ok(self)
    }

    fn checked_bytes(&self) -> Result<usize, ViewError> {
        match layout::check_shape(&self.shape)?.saturating_mul(self.element_size) {
            bytes if bytes <= isize::MAX as usize => Ok(bytes),
            _ => refuse!(
                Overflow,
                "{:?} elements of {} bytes exceed isize::MAX bytes",
                self.shape,
                self.element_size
            ),
        }
    }

    fn check_bounds(&self) -> Result<(), ViewError> {
        let Self { memory, layout, element_size, .. } = self;
        if memory.address().is_null() {
            refuse!(Operand, "the operand is null");
        }
        let highest_element = || -> Vec<_> {
            layout
                .shape()
                .iter()
                .zip(layout.strides())
                .map(|(len, stride)| if *stride > 0 { len - 1 } else { 0 })
                .collect()
        };
        let end = layout.span().end.saturating_mul(*element_size);
        if end > isize::MAX as usize || memory.address().addr().checked_add(end).is_none() {
            refuse!(
                Overflow,
                "element {:?}, of {element_size} bytes, lies beyond the address space",
                highest_element()
            );
        }
        if end > memory.len_bytes() {
            refuse!(
                OutOfBounds,
                "element {:?} ends at byte {end}, but the operand has {}",
                highest_element(),
                memory.len_bytes()
            );
        }
        Ok(())
    }

    /// Fails if the view is read-only, or if it may name one element twice.
    fn check_as_destination(&self) -> Result<(), ViewError> {
        let check = || {
            if !self.memory.is_writable() {
                refuse!(ReadOnly, "the operand is read-only; use host_mut or host_mut_ptr");
            }
            if self.shape.contains(&0) {
                return Ok(());
            }
            let stride = |axis: usize| self.layout.strides()[axis].unsigned_abs();
            let mut axes: ShortList<_> =
                (0..self.shape.len()).filter(|&axis| self.shape[axis] > 1).collect();
            axes.sort_unstable_by_key(|&axis| (stride(axis), axis));
            let mut span = 1;
            for &axis in axes.iter() {
                if stride(axis) < span {
                    refuse!(
                        Repeated,
                        "axis {axis} has stride {}, within the {span} elements that the smaller strides span, so it may repeat an element",
                        self.layout.strides()[axis]
                    );
                }
                span += stride(axis) * (self.layout.shape()[axis] - 1);
            }
            let Some(Selection { axis, indices }) = self.selection else { return Ok(()) };
            let mut sorted = indices.to_vec();
            sorted.sort_unstable();
            match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
                Some(pair) => {
                    refuse!(Repeated, "index {} of axis {axis} is selected twice", pair[0])
                }
                None => Ok(()),
            }
        };
        check().map_err(|error: ViewError| error.on(Side::Destination))
    }
}
