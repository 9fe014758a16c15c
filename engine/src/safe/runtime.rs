//! What the safe calls need of the library that owns the streams.

use std::borrow::Borrow;
use std::collections::TryReserveError;

use gpu_memcpy_sys::Side;

use super::buffer::{BufferMut, Location, Owner};
use crate::backend::Api;
use crate::copier::Copier;
use crate::error::CopyError;
use crate::execute::Completion;
use crate::view::{ViewCopy, ViewError};

/// How a library orders its streams around a copy. Implement it, and [`Buffer`](crate::Buffer) for the library's
/// buffers, to get every call of [`SafeCopier`](crate::SafeCopier). The example `hip_buffers` is a whole adapter.
///
/// Each safe call first calls `begin`. It then calls `acquire` for each of the library's buffers that it uses, and last
/// it calls `submit`. If a view is invalid, or if only a route is asked for, the call is dropped instead of submitted.
///
/// # Safety
/// - The copier's context must be live for as long as the runtime is, and each stream for as long as it is borrowed.
/// - `raw_stream` must return the stream's own handle.
/// - `acquire` must return the true [`Location`] of its buffer, with exposed provenance if the memory is the host's. It must
///   make the call's copies follow every earlier use of the buffer that conflicts with them. No stream orders pageable memory,
///   so for such a buffer it must wait until those uses have ended.
/// - `submit` may return `Ok` only if it has called [`Copies::enqueue`], and that call has returned `Ok`.
/// - `submit` must make every later use of those buffers that conflicts, and their freeing, follow the copies. It must do
///   so even if enqueueing fails or panics, since some copies may have been enqueued.
/// - A graph outlives the borrows of a call. So no stream may be capturing, or begin to, during a call, unless the user
///   has taken that responsibility in an unsafe step.
pub unsafe trait Runtime: Owner {
    /// The vendor's library.
    type Api: Api;
    /// The library's own stream.
    type Stream;
    /// Why a safe call failed. [`CopyError`] and `Box<dyn Error>` both fit.
    type Error: From<ViewError>
        + From<CopyError<<Self::Api as Api>::Status>>
        + From<TryReserveError>;
    /// What one call must remember between `begin` and `submit`.
    type Call<'a>
    where
        Self: 'a;

    /// The copier that does the work.
    fn copier(&self) -> &Copier<Self::Api>;

    /// The vendor's handle of a stream.
    fn raw_stream(stream: &Self::Stream) -> <Self::Api as Api>::Stream;

    /// Starts a call on `stream`.
    fn begin<'a>(&'a self, stream: &'a Self::Stream) -> Result<Self::Call<'a>, Self::Error>;

    /// Prepares a buffer for the call. `side` says which view the buffer, or its indices or scales, belongs to. Whether
    /// the buffer is written follows from its handle.
    fn acquire(
        call: &mut Self::Call<'_>,
        buffer: &mut Self::Handle<'_>,
        side: Side,
    ) -> Result<Location, Self::Error>;

    /// Has the copies enqueued, and protects the acquired buffers.
    ///
    /// # Safety
    /// All of the library's buffers that the copies use must have been acquired for `call`, and must still be borrowed.
    unsafe fn submit(
        call: Self::Call<'_>,
        copies: Copies<'_, Self::Api>,
    ) -> Result<(), Self::Error>;
}

/// A [`Runtime`] that can make buffers of `T`, for the calls that return a new buffer.
///
/// # Safety
/// A new buffer must have room for exactly as many elements as were asked for. It must be ready for a call on whichever
/// stream `OwningStream` lends, so an allocation in stream order counts as an earlier use of the buffer.
pub unsafe trait Allocator<T>: Runtime + Sized {
    /// The library's buffer on the device.
    type Buffer: BufferMut<Self, T>;
    /// The stream in the form that an allocation needs, which may be a shared pointer to it.
    type OwningStream: Borrow<Self::Stream>;

    /// A buffer of `len` elements, for use on `stream`. The length may be 0, and its bytes never exceed `isize::MAX`.
    ///
    /// # Safety
    /// Nothing may read an element before it has been written.
    unsafe fn allocate(
        &self,
        stream: &Self::OwningStream,
        len: usize,
    ) -> Result<Self::Buffer, Self::Error>;
}

/// The checked copies of one safe call.
#[derive(Debug)]
pub struct Copies<'a, A: Api> {
    pub(super) copier: &'a Copier<A>,
    pub(super) copies: &'a [ViewCopy<'a>],
    pub(super) borrowed_side: Option<Side>,
    pub(super) is_batch: bool,
}

impl<A: Api> Copies<'_, A> {
    /// The first side that is a slice on the host, and so is borrowed only until the safe call returns.
    pub fn borrowed_side(&self) -> Option<Side> {
        self.borrowed_side
    }

    /// Enqueues the copies. If a side is borrowed, this waits for them, and fails if the stream is being captured.
    ///
    /// # Errors
    /// As for [`Copier::copy_views`].
    ///
    /// # Safety
    /// The stream must be live, and must be in order with the acquired buffers' other uses. If a side is borrowed, the
    /// stream must not begin to capture during this call.
    pub unsafe fn enqueue(self, stream: A::Stream) -> Result<(), CopyError<A::Status>> {
        let completion = if self.borrowed_side.is_some() {
            Completion::BeforeReturn
        } else {
            Completion::InStreamOrder
        };
        // SAFETY: the safe calls have checked the views against their borrows, and the caller vouches for the order.
        let enqueued =
            unsafe { self.copier.engine.enqueue(self.copies, A::handle(stream), completion) };
        enqueued.map_err(|failure| if self.is_batch { failure } else { failure.at(None) }.typed())
    }
}
