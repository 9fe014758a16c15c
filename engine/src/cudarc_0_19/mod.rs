#![doc = include_str!("README.md")]

mod buffer;
mod error;
#[cfg(doctest)]
mod must_not_compile;
mod ordering;
mod sides;

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DeviceRepr};
use gpu_memcpy_sys::Operand;
use gpu_memcpy_sys::cuda::Driver;

use crate::{Layout, Options, View, ViewCopy};
pub use buffer::{Buffer, BufferMut};
pub use error::Error;
pub use sides::{Source, Target};

/// Copies strided views of cudarc's buffers, with no unsafe code. It keeps its context alive.
///
/// Make one and keep it: threads can share it.
///
/// # Errors
/// Every call fails, before it writes anything, if a view is invalid, if the stream or a buffer
/// belongs to another [`CudaContext`], or if the stream is being captured and a side is host memory.
/// It also passes on the driver's errors.
#[derive(Debug)]
pub struct Copier {
    // Fields drop in this order, so the context outlives the copier.
    copier: crate::Copier,
    context: Arc<CudaContext>,
}

impl Copier {
    /// A copier for `context`, with the default [`Options`].
    ///
    /// The first copier on a GPU compiles the kernels, and may wait for the GPU's pending work.
    pub fn new(context: &Arc<CudaContext>) -> Result<Self, Error> {
        Self::with_options(context, Options::default())
    }

    /// The same as [`new`](Self::new), with other options. The calls are safe with any options.
    pub fn with_options(context: &Arc<CudaContext>, options: Options) -> Result<Self, Error> {
        context.bind_to_thread()?;
        // SAFETY: cudarc has loaded this library already, and `Self` keeps the context alive.
        let copier = unsafe { crate::Copier::with_options(&Driver::load()?, options) }?;
        Ok(Self { copier, context: context.clone() })
    }

    /// A copier for the GPU with this number. It makes its own [`context`](Self::context).
    ///
    /// On a machine with no driver this returns an error, whereas `CudaContext::new` would panic.
    pub fn for_gpu(ordinal: usize) -> Result<Self, Error> {
        // SAFETY: cudarc is about to load the same library.
        let _driver = unsafe { Driver::load() }?;
        Self::new(&CudaContext::new(ordinal)?)
    }

    /// The context that all streams and buffers must come from.
    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// Copies each element of `src` to the element of `dst` that has the same indices.
    ///
    /// With a host source this is an upload, and with a host target a download. It always waits for
    /// the stream if a side is host memory other than a `PinnedHostSlice`. Otherwise the copy
    /// [may still be running](self#when-a-copy-is-done) when this returns.
    pub fn copy<'s, 't, T: Pod>(
        &self,
        stream: &CudaStream,
        src: impl Into<Source<'s, T>>,
        dst: impl Into<Target<'t, T>>,
    ) -> Result<(), Error> {
        let (src, dst) = (src.into(), dst.into());
        self.check(stream, &[src.owner(), dst.owner()])?;
        let ((from, reading), (to, writing)) = (src.access(stream)?, dst.access(stream)?);
        let copy = ViewCopy::new(from, to)?;
        // SAFETY: the views lie within their borrows, any bytes make a `T`, and `in_order` makes
        // every later use of the memory wait until the copy ends.
        self.in_order(stream, [reading, writing], |raw| unsafe {
            self.copier.copy_view(&copy, raw)
        })
    }

    /// Copies `src`, from the device or the host, into a new device buffer in row-major order.
    ///
    /// Under capture the graph allocates the buffer, as with cudarc's `clone_dtod`. So use the buffer
    /// only after launching the graph.
    pub fn contiguous<'s, T: Pod + DeviceRepr>(
        &self,
        stream: &Arc<CudaStream>,
        src: impl Into<Source<'s, T>>,
    ) -> Result<CudaSlice<T>, Error> {
        let src = src.into();
        let packed = Layout::packed(src.shape()?)?;
        self.check(stream, &[src.owner()])?;
        // SAFETY: the buffer is returned only after a copy to all of it is enqueued.
        let mut buffer = unsafe { stream.alloc(packed.span().len()) }?;
        self.copy(stream, src, Target::new(&mut buffer, packed))?;
        Ok(buffer)
    }

    /// Downloads `src` into a new vector in row-major order. It waits for the stream.
    pub fn to_vec<'s, T: Pod>(
        &self,
        stream: &CudaStream,
        src: impl Into<Source<'s, T>>,
    ) -> Result<Vec<T>, Error> {
        let (src, mut elements) = (src.into(), Vec::<T>::new());
        let packed = Layout::packed(src.shape()?)?;
        let len = packed.span().len();
        elements.try_reserve_exact(len).map_err(Error::HostAllocation)?;
        let memory = Operand::host_mut_ptr(elements.as_mut_ptr(), len * size_of::<T>());
        // SAFETY: nothing else uses the vector, and a copy that succeeds has written `len` elements.
        unsafe {
            self.copy(stream, src, Target::of_host(View::of::<T>(memory, packed)))?;
            elements.set_len(len);
        }
        Ok(elements)
    }

    /// Sets every element of `dst` to `value`, which may have up to 256 bytes.
    ///
    /// It waits for the stream if `dst` is host memory other than a `PinnedHostSlice`, or if no kernel
    /// can do the fill. A larger value, or a target that may repeat an element, is an [`Error::View`].
    pub fn fill<'t, T: Pod>(
        &self,
        stream: &CudaStream,
        dst: impl Into<Target<'t, T>>,
        value: T,
    ) -> Result<(), Error> {
        let dst = dst.into();
        self.check(stream, &[dst.owner()])?;
        let (view, writing) = dst.access(stream)?;
        // SAFETY: as in `copy`.
        self.in_order(stream, [writing], |raw| unsafe {
            self.copier.fill(&view, bytemuck::bytes_of(&value), raw)
        })
    }
}
