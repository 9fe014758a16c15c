//! The types whose memory a safe call takes.
//!
//! Anyone can implement cudarc's pointer traits and return any address, so only cudarc's own types
//! are trusted.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut,
    DeviceSlice, HostSlice, PinnedHostSlice,
};
use gpu_memcpy_sys::Operand;

use super::events::{BufferEvent, Sharing};

/// Memory that a copy can read: a [`CudaSlice`] or a view of one, a [`PinnedHostSlice`], or a
/// slice, an array or a vector on the host. No other crate can implement this.
#[expect(private_bounds, reason = "the private trait seals this one")]
pub trait Buffer<T>: Read {}

/// A [`Buffer`] that a copy can also write, which is any of them except [`CudaView`].
#[expect(private_bounds, reason = "the private trait seals this one")]
pub trait BufferMut<T>: Buffer<T> + Write {}

/// These give no `Owned` for host memory that cudarc does not own. There the operand is the only pointer,
/// because a reference would invalidate a target's.
pub(super) trait Read {
    fn readable(&self) -> (Operand<'_>, Option<Owned<'_>>);
}

pub(super) trait Write {
    fn writable(&mut self) -> (Operand<'_>, Option<Owned<'_>>);
}

/// One of cudarc's buffers, of any element type.
pub(super) enum Owned<'a> {
    Read(&'a dyn OwnedRead),
    Written(&'a mut dyn OwnedWrite),
}

pub(super) enum Home<'a> {
    Device(&'a Arc<CudaStream>),
    Pinned(&'a Arc<CudaContext>),
}

/// The buffer's address, and the event that must be recorded after its use.
type Access = (usize, Option<BufferEvent>);

pub(super) trait OwnedRead {
    fn home(&self) -> Home<'_>;
    fn read(&self, stream: &CudaStream) -> Access;
}

pub(super) trait OwnedWrite: OwnedRead {
    fn write(&mut self, stream: &CudaStream) -> Access;
}

impl Owned<'_> {
    #[inline]
    pub fn home(&self) -> Home<'_> {
        match self {
            Self::Read(buffer) => buffer.home(),
            Self::Written(buffer) => buffer.home(),
        }
    }

    /// Makes the stream wait for the earlier uses that this one conflicts with.
    #[inline]
    pub fn access(&mut self, stream: &CudaStream) -> Access {
        match self {
            Self::Read(buffer) => buffer.read(stream),
            Self::Written(buffer) => buffer.write(stream),
        }
    }
}

/// cudarc gives a buffer's address only for use on a given stream. Until the stream is known, a view
/// is checked against this operand, which has the buffer's size but a dummy address.
pub(super) fn placeholder<'a, T>(len: usize) -> Operand<'a> {
    Operand::device(ptr::dangling_mut::<T>(), len.saturating_mul(size_of::<T>()))
}

macro_rules! cudarc_buffer {
    (read $type:ty) => {
        impl<T> Buffer<T> for $type {}
        impl<T> Read for $type {
            fn readable(&self) -> (Operand<'_>, Option<Owned<'_>>) {
                (placeholder::<T>(self.len()), Some(Owned::Read(self)))
            }
        }
    };
    (write $type:ty) => {
        impl<T> BufferMut<T> for $type {}
        impl<T> Write for $type {
            fn writable(&mut self) -> (Operand<'_>, Option<Owned<'_>>) {
                (placeholder::<T>(self.len()), Some(Owned::Written(self)))
            }
        }
    };
}

macro_rules! device_buffer {
    ($type:ty $(, written with $sharing:ident)?) => {
        cudarc_buffer!(read $type);
        impl<T> OwnedRead for $type {
            fn home(&self) -> Home<'_> {
                Home::Device(DeviceSlice::stream(self))
            }

            fn read(&self, stream: &CudaStream) -> Access {
                let (address, guard) = self.device_ptr(stream);
                let own_stream = DeviceSlice::stream(self).cu_stream();
                (address as usize, BufferEvent::take(guard, Sharing::Readers { own_stream }))
            }
        }
        $(
            cudarc_buffer!(write $type);
            impl<T> OwnedWrite for $type {
                fn write(&mut self, stream: &CudaStream) -> Access {
                    let (address, guard) = self.device_ptr_mut(stream);
                    (address as usize, BufferEvent::take(guard, Sharing::$sharing))
                }
            }
        )?
    };
}

device_buffer!(CudaView<'_, T>);
device_buffer!(CudaViewMut<'_, T>, written with OtherThreads);
device_buffer!(CudaSlice<T>, written with Nobody);
cudarc_buffer!(read PinnedHostSlice<T>);
cudarc_buffer!(write PinnedHostSlice<T>);

impl<T> OwnedRead for PinnedHostSlice<T> {
    fn home(&self) -> Home<'_> {
        Home::Pinned(self.context())
    }

    fn read(&self, stream: &CudaStream) -> Access {
        // SAFETY: the memory is used only in the order of `stream`, and the event is recorded after that.
        let (slice, guard) = unsafe { self.stream_synced_slice(stream) };
        (slice.as_ptr().expose_provenance(), BufferEvent::take(guard, Sharing::OtherThreads))
    }
}

impl<T> OwnedWrite for PinnedHostSlice<T> {
    fn write(&mut self, stream: &CudaStream) -> Access {
        // SAFETY: as in `read`.
        let (slice, guard) = unsafe { self.stream_synced_mut_slice(stream) };
        (slice.as_mut_ptr().expose_provenance(), BufferEvent::take(guard, Sharing::Nobody))
    }
}

macro_rules! borrowed_buffer {
    ($type:ty $(, $n:ident)?) => {
        impl<T: Copy $(, const $n: usize)?> Buffer<T> for $type {}
        impl<T: Copy $(, const $n: usize)?> BufferMut<T> for $type {}
        impl<T: Copy $(, const $n: usize)?> Read for $type {
            fn readable(&self) -> (Operand<'_>, Option<Owned<'_>>) {
                (Operand::host::<T>(self), None)
            }
        }
        impl<T: Copy $(, const $n: usize)?> Write for $type {
            fn writable(&mut self) -> (Operand<'_>, Option<Owned<'_>>) {
                (Operand::host_mut::<T>(self), None)
            }
        }
    };
}

borrowed_buffer!([T]);
borrowed_buffer!([T; N], N);
borrowed_buffer!(Vec<T>);
