//! The public types that describe strided views, and all checks of them.

#[macro_use]
mod error;
mod concat;
mod copy;
mod indices;
mod layout;
#[cfg(feature = "ndarray-0_17")]
mod ndarray_0_17;
mod scales;
mod selection;
mod transfers;

use gpu_memcpy_sys::{MemoryKind, Operand, Side};

use crate::memory::{Declaration, Memory};
use crate::shape::{ArrayRegion, PerAxis};
pub use concat::{IndexedError, concat, concat_layout};
pub use copy::{Converter, ViewCopy};
pub use error::{ViewError, ViewErrorKind};
pub use indices::{Index, Indices};
pub use layout::Layout;
pub use scales::Scales;
use selection::Selection;
pub use transfers::Transfers;

/// The address of some memory, and what the caller says about that memory.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub address: usize,
    pub declaration: Declaration,
}

/// Some memory, and the [`Layout`] of the elements in it.
///
/// If a pitch is not a whole number of elements, describe bytes instead: make a view of `u8` whose
/// last axis runs over the bytes of an element.
///
/// The memory may be an array whose shape is known, as from `Operand::from_cuda_array`. The layout then counts the
/// array as packed rows and slices, and the view's elements may be the array's channels. The driver copies only whole
/// boxes of an array. So if a destination leaves out some bytes of the box around it, the copy reads and rewrites those
/// bytes, and no other stream may write them meanwhile.
#[derive(Clone, Debug)]
pub struct View<'a> {
    pub(crate) place: Place,
    /// If the memory is an array, the view's addresses count bytes in a packed image of the array.
    array: Option<Box<ArrayRegion>>,
    is_writable: bool,
    /// A selected axis has one step for each index here, and a stride of 0.
    layout: Layout,
    element_size: usize,
    selection: Option<Box<Selection<'a>>>,
}

impl<'a> View<'a> {
    /// A view of elements of type `T`. Only the size of `T` is used.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    #[inline]
    pub fn of<T>(memory: Operand<'a>, layout: Layout) -> Result<Self, ViewError> {
        Self::new(memory, layout, size_of::<T>())
    }

    /// A view of elements of `element_size` bytes. An empty view's address and bounds are not checked.
    ///
    /// # Errors
    /// The operand is an array of unknown shape, is null, or has strides or an origin; an element lies beyond its
    /// end; the element size is 0; or the view has more than `isize::MAX` bytes.
    #[inline]
    pub fn new(
        memory: Operand<'a>,
        layout: Layout,
        element_size: usize,
    ) -> Result<Self, ViewError> {
        if element_size == 0 {
            refuse!(ElementSize, "the element size is 0");
        }
        let strides =
            [memory.pitch_bytes(), memory.slice_height_rows(), memory.slice_pitch_bytes()];
        if strides != [None; 3] || memory.origin() != [0; 3] {
            refuse!(
                Operand,
                "the operand has a pitch, a slice height or an origin; in a view, the layout says all that"
            );
        }
        let mut place = Place {
            address: memory.address().expose_provenance(),
            declaration: Declaration::Kind(memory.kind()),
        };
        let array =
            (memory.kind() == MemoryKind::Array).then(|| whole_array(memory)).transpose()?;
        check_bounds(
            place.address,
            array.as_ref().map_or(memory.len_bytes(), |array| array.bytes()),
            &layout,
            element_size,
        )?;
        if array.is_some() {
            place = Place { address: 0, declaration: Declaration::Known(Memory::Array) };
        }
        Ok(Self {
            place,
            array,
            is_writable: memory.is_writable(),
            layout,
            element_size,
            selection: None,
        })
    }

    /// The length of each axis. The length of a selected axis is the number of indices.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The bytes in an element.
    pub fn element_size(&self) -> usize {
        self.element_size
    }

    /// Vouches that the view lies in device memory, which saves each copy a question to the driver. It does nothing
    /// to a view of an array.
    ///
    /// # Safety
    /// All of the view's memory must be mapped, and kernels on the stream of each copy must be able to access it.
    #[must_use]
    pub unsafe fn assume_on_device(mut self) -> Self {
        if self.array.is_none() {
            self.place.declaration = Declaration::Known(Memory::Device);
        }
        self
    }

    /// Adds an axis of length 1, as `Layout::insert_axis` does.
    pub(crate) fn insert_axis(mut self, axis: usize) -> Result<Self, ViewError> {
        self.layout = self.layout.insert_axis(axis)?;
        self.selection.iter_mut().for_each(|selection| selection.insert_axis(axis));
        Ok(self)
    }

    /// The address of the element whose indices are all 0, before a selection has moved it.
    #[inline]
    fn first_address(&self) -> usize {
        self.place.address.wrapping_add(self.layout.offset().wrapping_mul(self.element_size))
    }

    /// The stride of an axis in bytes. An axis of length 1 may have any stride, which could overflow.
    #[inline]
    fn stride_bytes(layout: &Layout, axis: usize, element_size: usize) -> isize {
        if layout.shape()[axis] > 1 { layout.strides()[axis] * element_size as isize } else { 0 }
    }

    #[inline]
    fn check_writable(&self) -> Result<(), ViewError> {
        if !self.is_writable {
            let message = "the operand is read-only; use host_mut or host_mut_ptr";
            return Err(
                ViewError::new(ViewErrorKind::ReadOnly, message.into()).on(Side::Destination)
            );
        }
        Ok(())
    }

    /// Fails if the view may name one element twice. Indices that are read later are not looked at.
    #[inline]
    fn check_no_repeats(&self) -> Result<(), ViewError> {
        if self.layout.is_empty() {
            return Ok(());
        }
        match &self.selection {
            Some(selection) => selection.check_no_repeats(),
            None => check_strides_differ(&self.layout),
        }
        .map_err(|error| error.on(Side::Destination))
    }
}

fn whole_array(array: Operand<'_>) -> Result<Box<ArrayRegion>, ViewError> {
    match ArrayRegion::whole(array) {
        Some(region) => Ok(region.into()),
        None => refuse!(
            Operand,
            "the operand is an array of unknown or invalid shape; make it with from_cuda_array or its like"
        ),
    }
}

#[inline]
fn checked_bytes(layout: &Layout, element_size: usize) -> Result<usize, ViewError> {
    match layout.len().saturating_mul(element_size) {
        bytes if bytes <= isize::MAX as usize => Ok(bytes),
        _ => refuse!(
            Overflow,
            "{:?} elements of {element_size} bytes exceed isize::MAX bytes",
            layout.shape()
        ),
    }
}

#[inline]
fn check_bounds(
    address: usize,
    len_bytes: usize,
    layout: &Layout,
    element_size: usize,
) -> Result<(), ViewError> {
    if checked_bytes(layout, element_size)? == 0 {
        return Ok(());
    }
    if address == 0 {
        refuse!(Operand, "the operand is null");
    }
    let highest_element = move || -> Vec<_> {
        let axes = layout.shape().iter().zip(layout.strides());
        axes.map(|(len, stride)| if *stride > 0 { len - 1 } else { 0 }).collect()
    };
    let end = layout.end().saturating_mul(element_size);
    if end > isize::MAX as usize || address.checked_add(end).is_none() {
        refuse!(
            Overflow,
            "element {:?}, of {element_size} bytes, lies beyond the address space",
            highest_element()
        );
    }
    if end > len_bytes {
        refuse!(
            OutOfBounds,
            "element {:?} ends at byte {end}, but the operand has {len_bytes} bytes",
            highest_element()
        );
    }
    Ok(())
}

/// Fails if a stride is smaller than the span of the axes with smaller strides, ignoring signs.
fn check_strides_differ(layout: &Layout) -> Result<(), ViewError> {
    let (shape, strides) = (layout.shape(), layout.strides());
    let grow = |span: usize, axis: usize| match strides[axis].unsigned_abs() {
        stride if stride < span && shape[axis] > 1 => Err((axis, span)),
        stride => Ok(span + stride * (shape[axis] - 1)),
    };
    let sorted = || {
        let mut axes: PerAxis<_> = (0..shape.len()).collect();
        axes.sort_by_key(|&axis| strides[axis].unsigned_abs());
        axes
    };
    // Most destinations have their axes in order, and need no sorting.
    match (0..shape.len())
        .rev()
        .try_fold(1, grow)
        .or_else(|_| sorted().into_iter().try_fold(1, grow))
    {
        Ok(_) => Ok(()),
        Err((axis, span)) => refuse!(
            Repeated,
            "axis {axis} has stride {}, within the {span} elements that the smaller strides span, so it may repeat an element",
            strides[axis]
        ),
    }
}
