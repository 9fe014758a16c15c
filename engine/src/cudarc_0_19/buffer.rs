//! The types whose memory a safe call takes.
//!
//! Anyone can implement cudarc's pointer traits and return any address, so only cudarc's own types
//! are trusted.

use std::fmt;
use std::sync::Arc;

use super::Cudarc;
use super::events::{BufferEvent, Sharing};
use crate::BufferRef;
use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut,
    DeviceSlice, HostSlice, PinnedHostSlice,
};

/// Memory that a copy can read: a [`CudaSlice`] or a view of one, a [`PinnedHostSlice`], or a
/// slice, an array or a vector on the host.
pub trait Buffer<T>: crate::Buffer<Cudarc, T> {}
impl<T, B: crate::Buffer<Cudarc, T> + ?Sized> Buffer<T> for B {}

/// A [`Buffer`] that a copy can also write, which is any of them except [`CudaView`].
pub trait BufferMut<T>: Buffer<T> + crate::BufferMut<Cudarc, T> {}
impl<T, B: crate::BufferMut<Cudarc, T> + ?Sized> BufferMut<T> for B {}

/// A borrow of one of cudarc's buffers, of any element type.
pub struct Handle<'a>(Owned<'a>);

enum Owned<'a> {
    Read(&'a dyn OwnedRead),
    Written(&'a mut dyn OwnedWrite),
}

pub(super) enum Home<'a> {
    Device(&'a Arc<CudaStream>),
    Pinned(&'a Arc<CudaContext>),
}

/// The buffer's address, and the event that must be recorded after its use.
type Access = (u64, Option<BufferEvent>);

trait OwnedRead {
    fn home(&self) -> Home<'_>;
    fn read(&self, stream: &CudaStream) -> Access;
}

trait OwnedWrite: OwnedRead {
    fn write(&mut self, stream: &CudaStream) -> Access;
}

impl Handle<'_> {
    pub(super) fn home(&self) -> Home<'_> {
        match &self.0 {
            Owned::Read(buffer) => buffer.home(),
            Owned::Written(buffer) => buffer.home(),
        }
    }

    /// Makes the stream wait for the buffer's earlier uses that conflict with this use.
    pub(super) fn access(&mut self, stream: &CudaStream) -> Access {
        match &mut self.0 {
            Owned::Read(buffer) => buffer.read(stream),
            Owned::Written(buffer) => buffer.write(stream),
        }
    }
}

impl fmt::Debug for Handle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}

/// cudarc lets the size of an allocation wrap around, so a buffer of such a length has no bytes that can be trusted.
fn byte_len<T>(len: usize) -> usize {
    len.checked_mul(size_of::<T>()).unwrap_or(0)
}

macro_rules! cudarc_buffer {
    (read $type:ty) => {
        // SAFETY: cudarc's safe calls keep a buffer's elements valid.
        unsafe impl<T> crate::Buffer<Cudarc, T> for $type {
            fn buffer_ref(&self) -> BufferRef<'_, Cudarc> {
                BufferRef::new(Handle(Owned::Read(self)), byte_len::<T>(self.len()))
            }
        }
    };
    (write $type:ty) => {
        // SAFETY: cudarc's mutable views never share elements.
        unsafe impl<T> crate::BufferMut<Cudarc, T> for $type {
            fn buffer_mut(&mut self) -> BufferRef<'_, Cudarc> {
                let len_bytes = byte_len::<T>(self.len());
                BufferRef::new(Handle(Owned::Written(self)), len_bytes)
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
                (address, BufferEvent::take(guard, Sharing::Readers { own_stream }))
            }
        }
        $(
            cudarc_buffer!(write $type);
            impl<T> OwnedWrite for $type {
                fn write(&mut self, stream: &CudaStream) -> Access {
                    let (address, guard) = self.device_ptr_mut(stream);
                    (address, BufferEvent::take(guard, Sharing::$sharing))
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
        (slice.as_ptr().expose_provenance() as u64, BufferEvent::take(guard, Sharing::OtherThreads))
    }
}

impl<T> OwnedWrite for PinnedHostSlice<T> {
    fn write(&mut self, stream: &CudaStream) -> Access {
        // SAFETY: as in `read`.
        let (slice, guard) = unsafe { self.stream_synced_mut_slice(stream) };
        (slice.as_mut_ptr().expose_provenance() as u64, BufferEvent::take(guard, Sharing::Nobody))
    }
}
