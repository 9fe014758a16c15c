use std::borrow::Borrow;
use std::slice;

use bytemuck::NoUninit;
use gpu_memcpy_sys::Side;

use super::buffer::placeholder;
use super::elements::{Acquire, Refusal};
use super::{
    Allocator, Copies, Location, Runtime, Source, Target, describe, describe_fill, new_vec,
};
use crate::backend::Api;
use crate::copier::Copier;
use crate::error::CopyError;
use crate::route::Route;
use crate::view::{IndexedError, Layout, View, ViewCopy, concat, concat_layout};

type Status<R> = <<R as Runtime>::Api as Api>::Status;

/// Copies strided views of a library's buffers and of slices, with no unsafe code. Make one and keep it.
///
/// A copy may still be running when its call returns, unless a side is a slice on the host. The [`Runtime`] keeps other
/// uses of the buffers in order.
///
/// # Errors
/// Every call fails, before it writes anything, if a view is invalid or if the runtime refuses the stream or a buffer.
/// It also passes on the errors of [`Copier`]. In a call with several sources, an error that is due to one source is a
/// [`CopyError`] with that source's index.
///
/// # Why this is sound
/// - Every element is checked against its buffer's length. Addresses come only from Rust's references and from the
///   unsafe traits.
/// - The indices of `select` are borrowed and checked. Other indices may have any value: each time that an index is read,
///   it is compared with the length of the selected axes before it is used, and the whole view has been checked.
/// - A target is borrowed exclusively, so it shares no element with a source, with another target or with anyone else.
///   Only `Source::in_target` can overlap it, and that copy gives the result of reading its whole source first. The
///   CPU never touches the gaps between elements, and the GPU never writes them.
/// - A copy moves whole values of one type, so they stay valid. A gather by unchecked indices may write zeros, so it
///   needs `Zeroable`. Such a scatter may mix the bytes of two values, so it needs `Pod`. A conversion writes only numbers.
///   If the driver fails midway, a large element may have some old fields and some new fields, but each field is whole.
/// - A new buffer or vector is returned only if a copy to all of its elements has succeeded.
/// - A call waits for a copy that uses a slice, even after an error or a panic. It returns no guard that could be forgotten.
#[derive(Debug)]
pub struct SafeCopier<R>(R);

/// One call of the runtime, and the first side that it borrows from the host.
struct Call<'a, R: Runtime + 'a> {
    runtime: &'a R,
    call: R::Call<'a>,
    borrowed_side: Option<Side>,
}

impl<R: Runtime> Acquire<R> for Call<'_, R> {
    type Error = R::Error;

    fn acquire(&mut self, buffer: &mut R::Handle<'_>, side: Side) -> Result<Location, R::Error> {
        R::acquire(&mut self.call, buffer, side)
    }

    fn borrow_host(&mut self, side: Side) {
        self.borrowed_side.get_or_insert(side);
    }
}

impl<R: Runtime> Call<'_, R> {
    /// # Safety
    /// The copies must be independent, and must have been described with this call from sides that still exist.
    unsafe fn submit(self, copies: &[ViewCopy<'_>], is_batch: bool) -> Result<(), R::Error> {
        let copies = Copies {
            copier: self.runtime.copier(),
            copies,
            borrowed_side: self.borrowed_side,
            is_batch,
        };
        // SAFETY: the caller's promise is the same.
        unsafe { R::submit(self.call, copies) }
    }
}

impl<R: Runtime> SafeCopier<R> {
    /// The safe calls for this runtime.
    pub fn from_runtime(runtime: R) -> Self {
        Self(runtime)
    }

    /// The runtime that orders the copies.
    pub fn runtime(&self) -> &R {
        &self.0
    }

    /// The copier that does the work, for unsafe calls that share its kernels, threads and memory.
    pub fn raw(&self) -> &Copier<R::Api> {
        self.0.copier()
    }

    /// Fails if a copy that has run had an index out of range, as [`Copier::check`] does. It does not wait.
    pub fn check(&self) -> Result<(), R::Error> {
        Ok(self.raw().check()?)
    }

    /// Copies each element of `src` to the element of `dst` that has the same indices. With a source on the host this is
    /// an upload, and with a target on the host a download.
    pub fn copy<'s, 't, T: NoUninit>(
        &self,
        stream: &R::Stream,
        src: impl Into<Source<'s, T, R>>,
        dst: impl Into<Target<'t, T, R>>,
    ) -> Result<(), R::Error> {
        let (mut src, mut dst, mut call) = (src.into(), dst.into(), self.begin(stream)?);
        let copy = describe(&mut call, &mut src, &mut dst).map_err(Self::refused(None))?;
        // SAFETY: the copy was just described.
        unsafe { call.submit(slice::from_ref(&copy), false) }
    }

    /// The way that [`copy`](Self::copy) would go now, and why. It copies nothing.
    pub fn route<'s, 't, T: NoUninit>(
        &self,
        stream: &R::Stream,
        src: impl Into<Source<'s, T, R>>,
        dst: impl Into<Target<'t, T, R>>,
    ) -> Result<Route<Status<R>>, R::Error> {
        let (mut src, mut dst, mut call) = (src.into(), dst.into(), self.begin(stream)?);
        let copy = describe(&mut call, &mut src, &mut dst).map_err(Self::refused(None))?;
        // SAFETY: the runtime vouches for the stream.
        Ok(unsafe { self.raw().route_view(&copy, R::raw_stream(stream)) }?)
    }

    /// Does several copies, which share launches whatever their shapes.
    pub fn copy_batch<'s, 't, T: NoUninit>(
        &self,
        stream: &R::Stream,
        copies: impl IntoIterator<Item = (impl Into<Source<'s, T, R>>, impl Into<Target<'t, T, R>>)>,
    ) -> Result<(), R::Error> {
        // The caller's code must have run before the call begins, since that code may use the runtime.
        let mut pairs: Vec<_> =
            copies.into_iter().map(|(src, dst)| (src.into(), dst.into())).collect();
        let (mut call, mut copies) = (self.begin(stream)?, Vec::with_capacity(pairs.len()));
        for (index, (src, dst)) in pairs.iter_mut().enumerate() {
            copies.push(describe(&mut call, src, dst).map_err(Self::refused(Some(index)))?);
        }
        // SAFETY: each target is borrowed exclusively, so the copies are independent.
        unsafe { call.submit(&copies, true) }
    }

    /// Copies `src`, from the device or the host, into a new device buffer in row-major order.
    ///
    /// Under capture the graph may allocate the buffer, so use the buffer only after launching the graph.
    pub fn contiguous<'s, T: NoUninit>(
        &self,
        stream: &R::OwningStream,
        src: impl Into<Source<'s, T, R>>,
    ) -> Result<R::Buffer, R::Error>
    where
        R: Allocator<T>,
    {
        let src = src.into();
        // SAFETY: a copy that succeeds has written every element.
        unsafe {
            self.new_buffer(stream, Layout::packed(src.shape()?)?, |dst| {
                self.copy(stream.borrow(), src, dst)
            })
        }
    }

    /// Joins `sources` along `axis` into a new device buffer in row-major order, as NumPy's `concatenate` does.
    /// All their other axes must have the same lengths.
    pub fn concat<'s, T: NoUninit>(
        &self,
        stream: &R::OwningStream,
        axis: usize,
        sources: impl IntoIterator<Item = impl Into<Source<'s, T, R>>>,
    ) -> Result<R::Buffer, R::Error>
    where
        R: Allocator<T>,
    {
        let mut sources: Vec<_> = sources.into_iter().map(Into::into).collect();
        let joined =
            concat_layout(sources.iter().map(Source::shape), axis).map_err(Self::indexed)?;
        // SAFETY: a join that succeeds has written every element.
        unsafe {
            self.new_buffer(stream, joined, |dst| {
                self.join(stream.borrow(), axis, &mut sources, dst)
            })
        }
    }

    /// The same as [`concat`](Self::concat), into a target that has the joined shape.
    pub fn concat_into<'s, 't, T: NoUninit>(
        &self,
        stream: &R::Stream,
        axis: usize,
        sources: impl IntoIterator<Item = impl Into<Source<'s, T, R>>>,
        dst: impl Into<Target<'t, T, R>>,
    ) -> Result<(), R::Error> {
        self.join(
            stream,
            axis,
            &mut sources.into_iter().map(Into::into).collect::<Vec<_>>(),
            dst.into(),
        )
    }

    /// Joins sources of one shape along a new axis, which becomes axis number `axis`, as NumPy's `stack` does.
    pub fn stack<'s, T: NoUninit>(
        &self,
        stream: &R::OwningStream,
        axis: usize,
        sources: impl IntoIterator<Item = impl Into<Source<'s, T, R>>>,
    ) -> Result<R::Buffer, R::Error>
    where
        R: Allocator<T>,
    {
        self.concat(stream, axis, sources.into_iter().map(|src| src.into().insert_axis(axis)))
    }

    /// The same as [`stack`](Self::stack), into a target that has the stacked shape.
    pub fn stack_into<'s, 't, T: NoUninit>(
        &self,
        stream: &R::Stream,
        axis: usize,
        sources: impl IntoIterator<Item = impl Into<Source<'s, T, R>>>,
        dst: impl Into<Target<'t, T, R>>,
    ) -> Result<(), R::Error> {
        self.concat_into(
            stream,
            axis,
            sources.into_iter().map(|src| src.into().insert_axis(axis)),
            dst,
        )
    }

    /// Downloads `src` into a new vector in row-major order. It waits for the stream.
    pub fn to_vec<'s, T: NoUninit>(
        &self,
        stream: &R::Stream,
        src: impl Into<Source<'s, T, R>>,
    ) -> Result<Vec<T>, R::Error> {
        let src = src.into();
        // SAFETY: a copy to a slice that succeeds has written every element.
        unsafe { new_vec(Layout::packed(src.shape()?)?, |dst| self.copy(stream, src, dst)) }
    }

    /// Sets every element of `dst` to `value`, which may have up to 256 bytes.
    pub fn fill<'t, T: NoUninit>(
        &self,
        stream: &R::Stream,
        dst: impl Into<Target<'t, T, R>>,
        value: T,
    ) -> Result<(), R::Error> {
        let (mut dst, mut call) = (dst.into(), self.begin(stream)?);
        let fill = describe_fill(&mut call, &mut dst, value).map_err(Self::refused(None))?;
        // SAFETY: the fill was just described.
        unsafe { call.submit(slice::from_ref(&fill), false) }
    }

    fn begin<'a>(&'a self, stream: &'a R::Stream) -> Result<Call<'a, R>, R::Error> {
        Ok(Call { runtime: &self.0, call: self.0.begin(stream)?, borrowed_side: None })
    }

    fn join<T: NoUninit>(
        &self,
        stream: &R::Stream,
        axis: usize,
        sources: &mut [Source<'_, T, R>],
        mut dst: Target<'_, T, R>,
    ) -> Result<(), R::Error> {
        let (mut call, mut parts) = (self.begin(stream)?, Vec::with_capacity(sources.len()));
        let dst = dst.acquire(&mut call).map_err(Self::refused(None))?;
        for (index, src) in sources.iter_mut().enumerate() {
            parts.push(src.acquire(&mut call, None).map_err(Self::refused(Some(index)))?);
        }
        let mut copies = concat(parts.iter().copied(), axis, dst.view).map_err(Self::indexed)?;
        copies.iter_mut().for_each(|copy| copy.declarations.are_disjoint = true);
        // SAFETY: the copies write different parts of the target, and no source lies in the target.
        unsafe { call.submit(&copies, true) }
    }

    /// # Safety
    /// If `write` succeeds, it must have enqueued copies to every element of its target.
    unsafe fn new_buffer<T: NoUninit>(
        &self,
        stream: &R::OwningStream,
        packed: Layout,
        write: impl FnOnce(Target<'_, T, R>) -> Result<(), R::Error>,
    ) -> Result<R::Buffer, R::Error>
    where
        R: Allocator<T>,
    {
        // A size that overflows is refused before the runtime sees it.
        View::of::<T>(placeholder(usize::MAX), packed.clone())?;
        // SAFETY: nothing reads the buffer before it is written.
        let mut buffer = unsafe { self.0.allocate(stream, packed.len()) }?;
        write(Target::new(&mut buffer, packed).uninitialised()).map(|()| buffer)
    }

    fn refused(index: Option<usize>) -> impl Fn(Refusal<R::Error>) -> R::Error {
        move |refusal| match refusal {
            Refusal::View(error) => Self::indexed((index, error)),
            Refusal::Runtime(error) => error,
        }
    }

    fn indexed((index, error): IndexedError) -> R::Error {
        match index {
            Some(_) => CopyError::<Status<R>>::from(error).at(index).into(),
            None => error.into(),
        }
    }
}
