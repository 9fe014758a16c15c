//! The types whose memory a safe call takes.
//!
//! Anyone can implement cudarc's pointer traits and return any address, so only cudarc's own types
//! are trusted.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, PinnedHostSlice};

/// Memory that a copy can read: a [`CudaSlice`] or a view of one, a [`PinnedHostSlice`], or a
/// slice, an array or a vector on the host. No other crate can implement this.
pub trait Buffer<T>: Read<T> {}

/// A [`Buffer`] that a copy can also write. That is each of them but [`CudaView`].
pub trait BufferMut<T>: Write<T> {}

// These four are public only because the traits above name them. No other crate can.

#[allow(missing_debug_implementations)]
pub enum Readable<'a, T> {
    Device(&'a dyn DevicePtr<T>),
    Pinned(&'a PinnedHostSlice<T>),
    Host(&'a [T]),
}

#[allow(missing_debug_implementations)]
pub enum Writable<'a, T> {
    Device(&'a mut dyn DevicePtrMut<T>),
    Pinned(&'a mut PinnedHostSlice<T>),
    Host(&'a mut [T]),
}

pub trait Read<T> {
    fn readable(&self) -> Readable<'_, T>;
}

pub trait Write<T> {
    fn writable(&mut self) -> Writable<'_, T>;
}

macro_rules! buffer {
    ($variant:ident, read $type:ty $(, $n:ident)?) => {
        impl<T $(, const $n: usize)?> Buffer<T> for $type {}
        impl<T $(, const $n: usize)?> Read<T> for $type {
            fn readable(&self) -> Readable<'_, T> {
                Readable::$variant(self)
            }
        }
    };
    ($variant:ident, write $type:ty $(, $n:ident)?) => {
        buffer!($variant, read $type $(, $n)?);
        impl<T $(, const $n: usize)?> BufferMut<T> for $type {}
        impl<T $(, const $n: usize)?> Write<T> for $type {
            fn writable(&mut self) -> Writable<'_, T> {
                Writable::$variant(self)
            }
        }
    };
}

buffer!(Device, read CudaView<'_, T>);
buffer!(Device, write CudaViewMut<'_, T>);
buffer!(Device, write CudaSlice<T>);
buffer!(Pinned, write PinnedHostSlice<T>);
buffer!(Host, write[T]);
buffer!(Host, write [T; N], N);
buffer!(Host, write Vec<T>);
