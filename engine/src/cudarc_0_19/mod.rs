#![doc = include_str!("README.md")]

mod buffer;
mod capture;
mod error;
mod events;
#[cfg(doctest)]
mod must_not_compile;
mod number;
mod private_streams;
mod sides;
mod tracking;
mod uses;

use std::slice;
use std::sync::{Arc, Mutex};

#[doc(no_inline)]
pub use bytemuck::{NoUninit, Pod, Zeroable};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DeviceRepr};
use gpu_memcpy_sys::Operand;
use gpu_memcpy_sys::cuda::Driver;

use crate::view::{join, joined_layout};
use crate::{Layout, Options, View, ViewCopy};
pub use buffer::{Buffer, BufferMut};
pub use error::Error;
pub use number::Number;
use private_streams::PrivateStreams;
pub use sides::{Source, Target};
use tracking::Tracking;
use uses::Uses;

/// Copies strided views of cudarc's buffers, with no unsafe code. It keeps its context alive.
///
/// Make one and keep it: threads can share it. If the context has had several streams, dropping its last
/// copier waits for the GPU.
///
/// # Errors
/// Every call fails, before it writes anything, if a view is invalid, if the stream belongs to another
/// [`CudaContext`], or if [the stream is being captured and the copy cannot be](self#graphs). It also
/// passes on the driver's errors.
#[derive(Debug)]
pub struct Copier {
    // Fields drop in this order, so the context outlives the others.
    copier: crate::Copier,
    private_streams: PrivateStreams,
    /// Those of the buffers that calls have been given.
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
        // SAFETY: cudarc has loaded this library already, and `Self` keeps the context alive.
        let copier = unsafe { crate::Copier::with_options(&Driver::load()?, options) }?;
        let (private_streams, other_contexts) = Default::default();
        Ok(Self { copier, private_streams, other_contexts, tracking: Tracking::of(context) })
    }

    /// A copier for the GPU with this number. It makes its own [`context`](Self::context).
    ///
    /// On a machine with no driver this returns an error, whereas `CudaContext::new` would panic.
    pub fn for_gpu(ordinal: usize) -> Result<Self, Error> {
        // SAFETY: cudarc is about to load the same library.
        let _driver = unsafe { Driver::load() }?;
        Self::new(&CudaContext::new(ordinal)?)
    }

    /// The context that all streams must come from. Buffers may come from any.
    #[inline]
    pub fn context(&self) -> &Arc<CudaContext> {
        self.tracking.context()
    }

    /// The copier that does the work, for unsafe calls that share its kernels, threads and memory.
    pub fn raw(&self) -> &crate::Copier {
        &self.copier
    }

    /// Fails if a copy that has run had an index out of range, as [`crate::Copier::check`] does. It does not wait.
    pub fn check(&self) -> Result<(), Error> {
        Ok(self.copier.check()?)
    }

    /// Copies each element of `src` to the element of `dst` that has the same indices.
    ///
    /// With a host source this is an upload, and with a host target a download. The copy
    /// [may still be running](self#when-a-copy-is-done) when this returns.
    #[inline]
    pub fn copy<'s, 't, T: NoUninit>(
        &self,
        stream: &CudaStream,
        src: impl Into<Source<'s, T>>,
        dst: impl Into<Target<'t, T>>,
    ) -> Result<(), Error> {
        self.copy_between(stream, &mut src.into(), &mut dst.into())
    }

    /// It borrows the sides, so that they stay where the caller has made them.
    fn copy_between<T: NoUninit>(
        &self,
        stream: &CudaStream,
        src: &mut Source<'_, T>,
        dst: &mut Target<'_, T>,
    ) -> Result<(), Error> {
        let (mut uses, mut copy) = (Uses::new(self, stream)?, ViewCopy::empty());
        describe(&mut copy, &mut uses, src, dst)?;
        // SAFETY: the views lie within their borrows, and the copy writes valid elements.
        unsafe { uses.enqueue(slice::from_ref(&copy), false) }
    }

    /// Does several copies, which share launches whatever their shapes.
    ///
    /// An error that is due to one of them is an [`Error::Copy`], which has its index.
    pub fn copy_batch<'s, 't, T: NoUninit>(
        &self,
        stream: &CudaStream,
        copies: impl IntoIterator<Item = (impl Into<Source<'s, T>>, impl Into<Target<'t, T>>)>,
    ) -> Result<(), Error> {
        // The caller's code must have run before anything is checked, since it may use the context.
        let mut pairs: Vec<_> =
            copies.into_iter().map(|(src, dst)| (src.into(), dst.into())).collect();
        let mut uses = Uses::new(self, stream)?;
        let mut copies: Vec<_> = pairs.iter().map(|_| ViewCopy::empty()).collect();
        for (index, ((src, dst), copy)) in pairs.iter_mut().zip(&mut copies).enumerate() {
            describe(copy, &mut uses, src, dst).map_err(|error| error.at(Some(index)))?;
        }
        // SAFETY: as in `copy_between`. Each target is borrowed exclusively, so the copies are independent.
        unsafe { uses.enqueue(&copies, true) }
    }

    /// Copies `src`, from the device or the host, into a new device buffer in row-major order.
    ///
    /// Under capture the graph allocates the buffer, as with cudarc's `clone_dtod`. So use the buffer
    /// only after launching the graph.
    pub fn contiguous<'s, T: NoUninit + DeviceRepr>(
        &self,
        stream: &Arc<CudaStream>,
        src: impl Into<Source<'s, T>>,
    ) -> Result<CudaSlice<T>, Error> {
        let src = src.into();
        self.with_new_buffer(stream, Layout::packed(src.shape()?)?, |dst| {
            self.copy(stream, src, dst)
        })
    }

    /// Joins `sources` along `axis` into a new device buffer in row-major order, as NumPy's `concatenate` does.
    /// All their other axes must have the same lengths.
    ///
    /// An error that is due to one source is an [`Error::Copy`], which has its index.
    pub fn concat<'s, T: NoUninit + DeviceRepr>(
        &self,
        stream: &Arc<CudaStream>,
        axis: usize,
        sources: impl IntoIterator<Item = impl Into<Source<'s, T>>>,
    ) -> Result<CudaSlice<T>, Error> {
        let mut sources: Vec<_> = sources.into_iter().map(Into::into).collect();
        let shapes = sources.iter().map(Source::shape);
        let joined =
            joined_layout(shapes, axis).map_err(|(index, error)| Error::View(error).at(index))?;
        self.with_new_buffer(stream, joined, |dst| self.join(stream, axis, &mut sources, dst))
    }

    /// The same as [`concat`](Self::concat), into a target that has the joined shape.
    pub fn concat_into<'s, 't, T: NoUninit>(
        &self,
        stream: &CudaStream,
        axis: usize,
        sources: impl IntoIterator<Item = impl Into<Source<'s, T>>>,
        dst: impl Into<Target<'t, T>>,
    ) -> Result<(), Error> {
        self.join(
            stream,
            axis,
            &mut sources.into_iter().map(Into::into).collect::<Vec<_>>(),
            dst.into(),
        )
    }

    fn join<T: NoUninit>(
        &self,
        stream: &CudaStream,
        axis: usize,
        sources: &mut [Source<'_, T>],
        mut dst: Target<'_, T>,
    ) -> Result<(), Error> {
        let mut uses = Uses::new(self, stream)?;
        let dst = dst.access(&mut uses)?;
        let mut parts = Vec::with_capacity(sources.len());
        for src in sources {
            parts.push(src.access(&mut uses, None).map_err(|error| error.at(Some(parts.len())))?);
        }
        let mut copies =
            join(parts, axis, dst.view).map_err(|(index, error)| Error::View(error).at(index))?;
        copies.iter_mut().for_each(|copy| copy.claims.are_disjoint = true);
        // SAFETY: as in `copy_between`. The copies write different parts of the target.
        unsafe { uses.enqueue(&copies, true) }
    }

    /// Downloads `src` into a new vector in row-major order. It waits for the stream.
    pub fn to_vec<'s, T: NoUninit>(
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
    pub fn fill<'t, T: NoUninit>(
        &self,
        stream: &CudaStream,
        dst: impl Into<Target<'t, T>>,
        value: T,
    ) -> Result<(), Error> {
        let mut dst = dst.into();
        let mut uses = Uses::new(self, stream)?;
        let fill = ViewCopy::filling(dst.access(&mut uses)?.view, bytemuck::bytes_of(&value))?;
        // SAFETY: as in `copy_between`.
        unsafe { uses.enqueue(&[fill], false) }
    }

    /// A new buffer, once `write` has enqueued copies to all of it.
    fn with_new_buffer<T: NoUninit + DeviceRepr>(
        &self,
        stream: &Arc<CudaStream>,
        packed: Layout,
        write: impl FnOnce(Target<'_, T>) -> Result<(), Error>,
    ) -> Result<CudaSlice<T>, Error> {
        Uses::new(self, stream)?;
        View::of::<T>(buffer::placeholder::<T>(usize::MAX), packed.clone())?;
        // SAFETY: nothing reads the buffer before it is written.
        let mut buffer = unsafe { stream.alloc(packed.span().len()) }?;
        write(Target::new(&mut buffer, packed).uninitialised()).map(|()| buffer)
    }
}

#[inline]
fn describe<'a, 's: 'a, 't: 'a, T: NoUninit>(
    copy: &mut ViewCopy<'a>,
    uses: &mut Uses<'_>,
    src: &mut Source<'s, T>,
    dst: &mut Target<'t, T>,
) -> Result<(), Error> {
    copy.claims.are_disjoint = !src.is_in_target();
    let dst = dst.access(uses)?;
    let (src, conversion) = src.access(uses, Some(&dst))?;
    Ok(copy.describe(src, dst.view, conversion)?)
}
