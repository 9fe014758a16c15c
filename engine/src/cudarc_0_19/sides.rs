//! The two sides of a safe copy.

use std::fmt;
use std::marker::PhantomData;
use std::ptr;

use bytemuck::Pod;
use cudarc::driver::{CudaStream, HostSlice};
use gpu_memcpy_sys::Operand;

use super::buffer::{Buffer, BufferMut, Readable, Writable};
use super::ordering::{Access, Owner};
use crate::{Layout, View, ViewError};

/// The elements that a copy reads: a buffer and a layout, or an ndarray view.
///
/// If the layout or the selection is invalid, the call that takes the source says so.
pub struct Source<'a, T> {
    view: Result<View<'a>, ViewError>,
    memory: Readable<'a, T>,
}

/// The elements that a copy writes: a buffer and a layout, or a mutable ndarray view.
///
/// If the layout or the selection is invalid, the call that takes the target says so.
pub struct Target<'a, T> {
    view: Result<View<'a>, ViewError>,
    /// This is `None` for borrowed host memory, whose only pointer must be that of the view.
    memory: Option<Writable<'a, T>>,
    borrow: PhantomData<&'a mut [T]>,
}

/// cudarc tells an address only while it orders a stream, so until then a view has this operand.
fn unplaced<'a, T>(len: usize) -> Operand<'a> {
    Operand::device(ptr::dangling_mut::<T>(), len.saturating_mul(size_of::<T>()))
}

impl<'a, T: Pod> Source<'a, T> {
    /// The elements of `buffer` that `layout` names.
    pub fn new(buffer: &'a (impl Buffer<T> + ?Sized), layout: Layout) -> Self {
        let memory = buffer.readable();
        let operand = match memory {
            Readable::Device(buffer) => unplaced::<T>(buffer.len()),
            Readable::Pinned(buffer) => unplaced::<T>(buffer.len()),
            Readable::Host(slice) => Operand::host(slice),
        };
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
            Readable::Device(buffer) => Owner::device("source", buffer.stream()),
            Readable::Pinned(buffer) => Owner::host("source", Some(buffer.context())),
            Readable::Host(_) => Owner::host("source", None),
        }
    }

    /// Makes `stream` wait for whatever writes the memory.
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
                    view.placed(Operand::device(address, buffer.num_bytes()))?,
                    Access::device(guard, stream.context()),
                )
            }
            Readable::Pinned(buffer) => {
                // SAFETY: only work on `stream` uses the slice, and the guard's event follows that work.
                let (slice, guard) = unsafe { buffer.stream_synced_slice(stream) };
                (view.placed(Operand::host(slice))?, Access::host("source", Some(guard)))
            }
            Readable::Host(_) => (view, Access::host("source", None)),
        })
    }
}

impl<'a, T: Pod> Target<'a, T> {
    /// The elements of `buffer` that `layout` names. Its other elements keep their values.
    pub fn new(buffer: &'a mut (impl BufferMut<T> + ?Sized), layout: Layout) -> Self {
        let memory = buffer.writable();
        let len = match memory {
            Writable::Device(ref buffer) => buffer.len(),
            Writable::Pinned(ref buffer) => buffer.len(),
            Writable::Host(slice) => {
                // SAFETY: the slice is borrowed exclusively for `'a`.
                return unsafe { Self::of_host(View::of::<T>(Operand::host_mut(slice), layout)) };
            }
        };
        let view = View::of::<T>(unplaced::<T>(len), layout);
        Self { view, memory: Some(memory), borrow: PhantomData }
    }

    /// # Safety
    /// The view's elements must be of type `T`, on the host, and used by nothing else for `'a`.
    pub(super) unsafe fn of_host(view: Result<View<'a>, ViewError>) -> Self {
        Self { view, memory: None, borrow: PhantomData }
    }

    /// Scatters: keeps these indices of one axis, as [`View::select`] does. None may be repeated.
    #[must_use]
    pub fn select(self, axis: usize, indices: &'a [usize]) -> Self {
        Self { view: self.view.and_then(|view| view.select(axis, indices)), ..self }
    }

    pub(super) fn owner(&self) -> Owner<'_> {
        match &self.memory {
            Some(Writable::Device(buffer)) => Owner::device("target", buffer.stream()),
            Some(Writable::Pinned(buffer)) => Owner::host("target", Some(buffer.context())),
            Some(Writable::Host(_)) | None => Owner::host("target", None),
        }
    }

    /// Makes `stream` wait for whatever reads or writes the memory.
    pub(super) fn access<'s>(
        self,
        stream: &'s CudaStream,
    ) -> Result<(View<'s>, Access<'s>), ViewError>
    where
        'a: 's,
    {
        let view = self.view?;
        Ok(match self.memory {
            Some(Writable::Device(buffer)) => {
                let bytes = buffer.num_bytes();
                let (address, guard) = buffer.device_ptr_mut(stream);
                (
                    view.placed(Operand::device(address, bytes))?,
                    Access::device(guard, stream.context()),
                )
            }
            Some(Writable::Pinned(buffer)) => {
                // SAFETY: only work on `stream` uses the slice, and the guard's event follows that work.
                let (slice, guard) = unsafe { buffer.stream_synced_mut_slice(stream) };
                (view.placed(Operand::host_mut(slice))?, Access::host("target", Some(guard)))
            }
            Some(Writable::Host(_)) | None => (view, Access::host("target", None)),
        })
    }
}

#[cfg(feature = "ndarray-0_17")]
impl<'a, T: Pod, D: ndarray::Dimension> From<ndarray::ArrayView<'a, T, D>> for Source<'a, T> {
    fn from(array: ndarray::ArrayView<'a, T, D>) -> Self {
        // The gaps may belong to another borrow, so no slice may cover the elements.
        Self { view: array.try_into(), memory: Readable::Host(&[]) }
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
