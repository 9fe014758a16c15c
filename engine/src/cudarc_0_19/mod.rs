#![doc = include_str!("README.md")]

mod buffer;
mod call;
mod capture;
mod error;
mod events;
#[cfg(doctest)]
mod must_not_compile;
mod private_streams;
mod tracking;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DeviceRepr};

use crate::cuda::{CUstream, Driver};
use crate::{Allocator, Copies, Location, Options, Owner, Runtime, SafeCopier, Side};
#[doc(no_inline)]
pub use crate::{NoUninit, Number, Pod, Zeroable};
pub use buffer::{Buffer, BufferMut, Handle};
pub use call::Call;
pub use error::Error;
use private_streams::PrivateStreams;
use tracking::Tracking;

/// The safe calls on cudarc's streams and buffers. See [`SafeCopier`] for the calls.
///
/// Make one and keep it: threads can share it. It keeps its context alive. If the context has had several streams,
/// dropping its last copier waits for the GPU. A call fails if the stream belongs to another [`CudaContext`], or if
/// [the stream is being captured and the copy cannot be](self#graphs).
pub type Copier = SafeCopier<Cudarc>;

/// A [`crate::Source`] that may use cudarc's buffers.
pub type Source<'a, T> = crate::Source<'a, T, Cudarc>;

/// A [`crate::Target`] that may use cudarc's buffers.
pub type Target<'a, T> = crate::Target<'a, T, Cudarc>;

/// The adapter for one of cudarc's contexts.
///
/// # Why this is sound
///
/// The documentation of [`SafeCopier`] gives the argument for bounds, aliasing and valid values. This adapter adds the order of
/// the streams.
///
/// - Before a call returns, even with an error or a panic, it makes later uses of the memory wait for the copy.
/// - Recording an event would forget the work that it stood for. So under one lock, a call first makes sure that its
///   record comes after that work too.
/// - cudarc uses its events only while the context has a stream from `new_stream`. Once a copy has run on any stream but the
///   null stream, the copier keeps a stream of its own alive, and its drop waits for the GPU.
/// - Another thread could begin a capture during a call. So borrowed memory is copied on a stream that no other code has.
///   For other memory the call looks again afterwards, and if it has been captured, it spoils that capture and fails.
#[derive(Debug)]
pub struct Cudarc {
    // Fields drop in this order, so the context outlives the other fields.
    copier: crate::Copier,
    private_streams: PrivateStreams,
    /// The tracking state of each other context whose buffers this copier has used.
    other_contexts: Mutex<Vec<Arc<Tracking>>>,
    tracking: Tracking,
}

impl Copier {
    /// A copier for `context`, with the default [`Options`].
    ///
    /// The first copier of a context loads the kernels, and may wait for the GPU's pending work.
    pub fn new(context: &Arc<CudaContext>) -> Result<Self, Error> {
        Self::with_options(context, Options::default())
    }

    /// The same as [`new`](Self::new), with other options. The calls are safe with any options.
    pub fn with_options(context: &Arc<CudaContext>, options: Options) -> Result<Self, Error> {
        context.bind_to_thread()?;
        // SAFETY: cudarc has loaded this library already, and the adapter keeps the context alive.
        let copier = unsafe { crate::Copier::with_options(&Driver::load()?, options) }?;
        let (private_streams, other_contexts) = Default::default();
        Ok(Self::from_runtime(Cudarc {
            copier,
            private_streams,
            other_contexts,
            tracking: Tracking::of(context),
        }))
    }

    /// A copier for the GPU with this number. It makes its own [`context`](Self::context).
    ///
    /// On a machine with no driver this returns an error, whereas `CudaContext::new` would panic.
    pub fn for_gpu(ordinal: usize) -> Result<Self, Error> {
        // SAFETY: cudarc is about to load the same library.
        let _driver = unsafe { Driver::load() }?;
        Self::new(&CudaContext::new(ordinal)?)
    }

    /// The context that all streams must come from. Buffers may come from any context.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.runtime().tracking.context()
    }
}

impl Owner for Cudarc {
    type Handle<'a> = Handle<'a>;
}

// SAFETY: the module's documentation gives the argument.
unsafe impl Runtime for Cudarc {
    type Api = Driver;
    type Stream = CudaStream;
    type Error = Error;
    type Call<'a> = Call<'a>;

    fn copier(&self) -> &crate::Copier {
        &self.copier
    }

    fn raw_stream(stream: &CudaStream) -> CUstream {
        stream.cu_stream().cast()
    }

    fn begin<'a>(&'a self, stream: &'a CudaStream) -> Result<Call<'a>, Error> {
        Call::new(self, stream)
    }

    fn acquire(
        call: &mut Call<'_>,
        buffer: &mut Handle<'_>,
        side: Side,
    ) -> Result<Location, Error> {
        call.acquire(buffer, side)
    }

    unsafe fn submit(call: Call<'_>, copies: Copies<'_, Driver>) -> Result<(), Error> {
        // SAFETY: the caller's promise is the same.
        unsafe { call.submit(copies) }
    }
}

// SAFETY: cudarc allocates as many elements as it is asked for.
unsafe impl<T: DeviceRepr> Allocator<T> for Cudarc {
    type Buffer = CudaSlice<T>;
    type OwningStream = Arc<CudaStream>;

    unsafe fn allocate(&self, stream: &Arc<CudaStream>, len: usize) -> Result<CudaSlice<T>, Error> {
        // A capture that the copy would refuse must not get the allocation either.
        Call::new(self, stream)?;
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { stream.alloc(len) }?)
    }
}

/// No code here can panic half way through a change, so the state behind a poisoned lock is still good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
