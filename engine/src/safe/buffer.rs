//! What the safe calls need to know of a buffer.

use std::{fmt, ptr};

use gpu_memcpy_sys::{DeviceAddress, MemoryKind, Operand};

use crate::memory::{Declaration, Memory};
use crate::view::Place;

/// A library that owns buffers. It is the last parameter of [`Source`](crate::Source) and [`Target`](crate::Target),
/// so that a buffer can only be given to the copier of its own library.
pub trait Owner {
    /// What a side keeps of one of the library's buffers, until [`Runtime::acquire`](crate::Runtime::acquire) gets it.
    type Handle<'a>;
}

/// Memory that a copy can read, with elements of type `T`. Slices, arrays and vectors are buffers for every owner.
///
/// # Safety
/// The buffer must hold as many bytes of valid elements as its [`BufferRef`] says, at an address that is aligned for
/// `T`. That reference's handle must stand for this buffer.
pub unsafe trait Buffer<O: Owner, T> {
    /// Borrows the buffer for reading.
    fn buffer_ref(&self) -> BufferRef<'_, O>;
}

/// A [`Buffer`] that a copy can also write.
///
/// # Safety
/// As for [`Buffer`]. The memory must be writable, and may be given any valid `T`. While the buffer is borrowed exclusively, no other buffer may share a byte with it.
pub unsafe trait BufferMut<O: Owner, T>: Buffer<O, T> {
    /// Borrows the buffer for writing.
    fn buffer_mut(&mut self) -> BufferRef<'_, O>;
}

/// A borrow of a [`Buffer`].
pub struct BufferRef<'a, O: Owner> {
    /// For a slice this is the only pointer that is kept, because a reference would invalidate a target's pointer.
    pub(super) operand: Operand<'a>,
    /// A slice on the host has no handle.
    pub(super) handle: Option<O::Handle<'a>>,
}

impl<'a, O: Owner> BufferRef<'a, O> {
    /// A borrow of `len_bytes` of one of the owner's buffers.
    pub fn new(handle: O::Handle<'a>, len_bytes: usize) -> Self {
        Self { operand: placeholder(len_bytes), handle: Some(handle) }
    }
}

impl<O: Owner> fmt::Debug for BufferRef<'_, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferRef")
            .field("len_bytes", &self.operand.len_bytes())
            .finish_non_exhaustive()
    }
}

/// A library may give a buffer's address only for use on a given stream. Until the stream is known, a view is checked
/// against this operand, which has the buffer's size and an aligned dummy address.
pub(super) fn placeholder<'a>(len_bytes: usize) -> Operand<'a> {
    Operand::device(ptr::dangling_mut::<u64>(), len_bytes)
}

/// Where a buffer is.
#[derive(Clone, Copy, Debug)]
pub struct Location(pub(super) Place);

impl Location {
    /// Device memory that kernels on the call's stream can access. The engine takes the runtime's word for that, which
    /// saves a question to the driver.
    pub fn on_device(address: impl DeviceAddress) -> Self {
        Self(Place {
            address: address_of(address),
            declaration: Declaration::Known(Memory::Device),
        })
    }

    /// Any other linear memory, such as pinned memory, whose kind is [`MemoryKind::Host`], or another GPU's. The engine asks
    /// the driver what it is.
    pub fn elsewhere(address: impl DeviceAddress, kind: MemoryKind) -> Self {
        Self(Place { address: address_of(address), declaration: Declaration::Kind(kind) })
    }
}

fn address_of(address: impl DeviceAddress) -> usize {
    Operand::device(address, 0).address().expose_provenance()
}

macro_rules! host_buffer {
    ($type:ty $(, $n:ident)?) => {
        // SAFETY: the operand is the slice's own memory.
        unsafe impl<O: Owner, T: Copy $(, const $n: usize)?> Buffer<O, T> for $type {
            fn buffer_ref(&self) -> BufferRef<'_, O> {
                BufferRef { operand: Operand::host::<T>(self), handle: None }
            }
        }

        // SAFETY: the slice is borrowed exclusively.
        unsafe impl<O: Owner, T: Copy $(, const $n: usize)?> BufferMut<O, T> for $type {
            fn buffer_mut(&mut self) -> BufferRef<'_, O> {
                BufferRef { operand: Operand::host_mut::<T>(self), handle: None }
            }
        }
    };
}

host_buffer!([T]);
host_buffer!([T; N], N);
host_buffer!(Vec<T>);
