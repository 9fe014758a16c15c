//! The types whose memory a safe call takes.
//!
//! Anyone can implement cudarc's pointer traits and return any address, so only cudarc's own types
//! are trusted.

use std::ptr;

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, PinnedHostSlice};
use gpu_memcpy_sys::Operand;

/// Memory that a copy can read: a [`CudaSlice`] or a view of one, a [`PinnedHostSlice`], or a
/// slice, an array or a vector on the host. No other crate can implement this.
#[expect(private_bounds, reason = "the private trait seals this one")]
pub trait Buffer<T>: Read<T> {}

/// A [`Buffer`] that a copy can also write, which is any of them except [`CudaView`].
#[expect(private_bounds, reason = "the private trait seals this one")]
pub trait BufferMut<T>: Buffer<T> + Write<T> {}

pub(super) enum Readable<'a, T> {
    Device(&'a dyn DevicePtr<T>),
    Pinned(&'a PinnedHostSlice<T>),
    /// Host memory that cudarc does not own. The view holds the only pointer to it, because a
    /// reference here would cover an ndarray's gaps, or invalidate a target's pointer.
    Borrowed,
}

/// The same as [`Readable`], for a target.
pub(super) enum Writable<'a, T> {
    Device(&'a mut dyn DevicePtrMut<T>),
    Pinned(&'a mut PinnedHostSlice<T>),
    Borrowed,
}

pub(super) trait Read<T> {
    fn readable(&self) -> (Operand<'_>, Readable<'_, T>);
}

pub(super) trait Write<T> {
    fn writable(&mut self) -> (Operand<'_>, Writable<'_, T>);
}

/// cudarc gives a buffer's address only for use on a given stream. Until the stream is known, a view
/// is checked against this operand, which has the buffer's size but a dummy address.
fn placeholder<'a, T>(len: usize) -> Operand<'a> {
    Operand::device(ptr::dangling_mut::<T>(), len.saturating_mul(size_of::<T>()))
}

macro_rules! cudarc_buffer {
    ($variant:ident, read $type:ty) => {
        impl<T> Buffer<T> for $type {}
        impl<T> Read<T> for $type {
            fn readable(&self) -> (Operand<'_>, Readable<'_, T>) {
                (placeholder::<T>(self.len()), Readable::$variant(self))
            }
        }
    };
    ($variant:ident, write $type:ty) => {
        cudarc_buffer!($variant, read $type);
        impl<T> BufferMut<T> for $type {}
        impl<T> Write<T> for $type {
            fn writable(&mut self) -> (Operand<'_>, Writable<'_, T>) {
                (placeholder::<T>(self.len()), Writable::$variant(self))
            }
        }
    };
}

cudarc_buffer!(Device, read CudaView<'_, T>);
cudarc_buffer!(Device, write CudaViewMut<'_, T>);
cudarc_buffer!(Device, write CudaSlice<T>);
cudarc_buffer!(Pinned, write PinnedHostSlice<T>);

macro_rules! borrowed_buffer {
    ($type:ty $(, $n:ident)?) => {
        impl<T: Copy $(, const $n: usize)?> Buffer<T> for $type {}
        impl<T: Copy $(, const $n: usize)?> BufferMut<T> for $type {}
        impl<T: Copy $(, const $n: usize)?> Read<T> for $type {
            fn readable(&self) -> (Operand<'_>, Readable<'_, T>) {
                (Operand::host::<T>(self), Readable::Borrowed)
            }
        }
        impl<T: Copy $(, const $n: usize)?> Write<T> for $type {
            fn writable(&mut self) -> (Operand<'_>, Writable<'_, T>) {
                (Operand::host_mut::<T>(self), Writable::Borrowed)
            }
        }
    };
}

borrowed_buffer!([T]);
borrowed_buffer!([T; N], N);
borrowed_buffer!(Vec<T>);
