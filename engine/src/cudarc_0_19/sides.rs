//! The two sides of a safe copy.

use std::fmt;

use bytemuck::Pod;
use cudarc::driver::{CudaStream, HostSlice};
use gpu_memcpy_sys::{Operand, Side};

use super::buffer::{Buffer, BufferMut, Readable, Writable};
use super::ordering::{Access, Owner};
use crate::{Layout, View, ViewError};

/// The elements that a copy reads: a buffer and a layout, or an ndarray view.
///
/// Making one never fails. If its layout or selection is invalid, the call that takes it fails.
pub struct Source<'a, T> {
    view: Result<View<'a>, ViewError>,
    memory: Readable<'a, T>,
}

/// The elements that a copy writes: a buffer and a layout, or a mutable ndarray view.
///
/// Making one never fails. If its layout or selection is invalid, the call that takes it fails.
pub struct Target<'a, T> {
    view: Result<View<'a>, ViewError>,
    memory: Writable<'a, T>,
}

impl<'a, T: Pod> Source<'a, T> {
    /// The elements of `buffer` that `layout` names.
    pub fn new(buffer: &'a (impl Buffer<T> + ?Sized), layout: Layout) -> Self {
        let (operand, memory) = buffer.readable();
        Self { view: View::of::<T>(operand, layout), memory }
    }

    /// Gathers: keeps these indices of one axis, as [`View::select`] does.
    #[must_use]
    pub fn select(self, axis: usize, indices: &'a [usize]) -> Self {
        Self { view: self.view.and_then(|view| view.select(axis, indices)), ..self }
    }

    pub(super) fn shape(&self) -> Result<&[usize], ViewError> {
        self.view.as_ref().map(View::shape).map_err(Clone::clone)
    }

    pub(super) fn owner(&self) -> Owner<'_> {
        match self.memory {
            Readable::Device(buffer) => Owner::device(Side::Source, buffer.stream()),
            Readable::Pinned(buffer) => Owner::host(Side::Source, Some(buffer.context())),
            Readable::Borrowed => Owner::host(Side::Source, None),
        }
    }

    /// Makes `stream` wait for earlier writes to the memory, and gives the view its real address.
    pub(super) fn access<'s>(
        self,
        stream: &'s CudaStream,
    ) -> Result<(View<'s>, Access<'s>), ViewError>
    where
        'a: 's,
    {
        let view = self.view?;
        Ok(match self.memory {
            Readable::Device(buffer) => {
                let (address, guard) = buffer.device_ptr(stream);
                (
                    view.with_memory(Operand::device(address, buffer.num_bytes()))?,
                    Access::device(guard, stream.context()),
                )
            }
            Readable::Pinned(buffer) => {
                // SAFETY: the slice is used only in the order of `stream`, or by the CPU once the stream has
                // caught up. `in_order` then records the guard's event.
                let (slice, guard) = unsafe { buffer.stream_synced_slice(stream) };
                (view.with_memory(Operand::host(slice))?, Access::host(Side::Source, Some(guard)))
            }
            Readable::Borrowed => (view, Access::host(Side::Source, None)),
        })
    }
}

impl<'a, T: Pod> Target<'a, T> {
    /// The elements of `buffer` that `layout` names. Its other elements keep their values.
    pub fn new(buffer: &'a mut (impl BufferMut<T> + ?Sized), layout: Layout) -> Self {
        let (operand, memory) = buffer.writable();
        Self { view: View::of::<T>(operand, layout), memory }
    }

    /// # Safety
    /// The view's elements must be of type `T`, on the host, and used by nothing else for `'a`.
    pub(super) unsafe fn of_host(view: Result<View<'a>, ViewError>) -> Self {
        Self { view, memory: Writable::Borrowed }
    }

    /// Scatters: keeps these indices of one axis, as [`View::select`] does. No index may appear twice.
    #[must_use]
    pub fn select(self, axis: usize, indices: &'a [usize]) -> Self {
        Self { view: self.view.and_then(|view| view.select(axis, indices)), ..self }
    }

    pub(super) fn owner(&self) -> Owner<'_> {
        match &self.memory {
            Writable::Device(buffer) => Owner::device(Side::Destination, buffer.stream()),
            Writable::Pinned(buffer) => Owner::host(Side::Destination, Some(buffer.context())),
            Writable::Borrowed => Owner::host(Side::Destination, None),
        }
    }

    /// Makes `stream` wait for earlier reads and writes of the memory, and gives the view its real address.
    pub(super) fn access<'s>(
        self,
        stream: &'s CudaStream,
    ) -> Result<(View<'s>, Access<'s>), ViewError>
    where
        'a: 's,
    {
        let view = self.view?;
        Ok(match self.memory {
            Writable::Device(buffer) => {
                let bytes = buffer.num_bytes();
                let (address, guard) = buffer.device_ptr_mut(stream);
                (
                    view.with_memory(Operand::device(address, bytes))?,
                    Access::device(guard, stream.context()),
                )
            }
            Writable::Pinned(buffer) => {
                // SAFETY: the slice is used only in the order of `stream`, or by the CPU once the stream has
                // caught up. `in_order` then records the guard's event.
                let (slice, guard) = unsafe { buffer.stream_synced_mut_slice(stream) };
                (
                    view.with_memory(Operand::host_mut(slice))?,
                    Access::host(Side::Destination, Some(guard)),
                )
            }
            Writable::Borrowed => (view, Access::host(Side::Destination, None)),
        })
    }
}

#[cfg(feature = "ndarray-0_17")]
impl<'a, T: Pod, D: ndarray::Dimension> From<ndarray::ArrayView<'a, T, D>> for Source<'a, T> {
    fn from(array: ndarray::ArrayView<'a, T, D>) -> Self {
        Self { view: array.try_into(), memory: Readable::Borrowed }
    }
}

#[cfg(feature = "ndarray-0_17")]
impl<'a, T: Pod, D: ndarray::Dimension> From<ndarray::ArrayViewMut<'a, T, D>> for Target<'a, T> {
    fn from(array: ndarray::ArrayViewMut<'a, T, D>) -> Self {
        // SAFETY: the array's elements are borrowed exclusively for `'a`.
        unsafe { Self::of_host(array.try_into()) }
    }
}

impl<T> fmt::Debug for Source<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.view.as_ref().map(View::shape);
        f.debug_struct("Source").field("shape", &shape).finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Target<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.view.as_ref().map(View::shape);
        f.debug_struct("Target").field("shape", &shape).finish_non_exhaustive()
    }
}
