//! What a source and a target have in common: a view, and the handles of the buffers that it uses.

use std::ops::Range;

use gpu_memcpy_sys::Side;

use super::buffer::{BufferRef, Location, Owner};
use crate::memory::{Declaration, Memory};
use crate::view::{Index, Indices, Layout, Place, View, ViewError};

/// Finds the address of one of an owner's buffers.
pub trait Acquire<O: Owner> {
    type Error;

    fn acquire(&mut self, buffer: &mut O::Handle<'_>, side: Side) -> Result<Location, Self::Error>;

    /// Notes that a side is a slice on the host.
    fn borrow_host(&mut self, side: Side);
}

/// Why the copy between two sides could not be described.
pub enum Refusal<E> {
    View(ViewError),
    Runtime(E),
}

impl<E> From<ViewError> for Refusal<E> {
    fn from(error: ViewError) -> Self {
        Self::View(error)
    }
}

/// Where the indices or the scales of a side are.
pub enum LookupBuffer<'a, O: Owner> {
    Slice { address: usize },
    Owned(O::Handle<'a>),
}

impl<'a, O: Owner> LookupBuffer<'a, O> {
    pub fn new(handle: Option<O::Handle<'a>>, address: usize) -> Self {
        handle.map_or(Self::Slice { address }, Self::Owned)
    }

    pub fn acquire<A: Acquire<O>>(
        &mut self,
        call: &mut A,
        side: Side,
    ) -> Result<Place, Refusal<A::Error>> {
        match self {
            // No stream writes a borrowed slice, so even a pinned slice is read during the call.
            Self::Slice { address } => {
                Ok(Place { address: *address, declaration: Declaration::Known(Memory::Heap) })
            }
            Self::Owned(handle) => {
                call.acquire(handle, side).map(|location| location.0).map_err(Refusal::Runtime)
            }
        }
    }
}

pub struct Elements<'a, O: Owner> {
    pub view: Result<View<'a>, ViewError>,
    /// A slice on the host has no handle, and its view has its true address from the start.
    handle: Option<O::Handle<'a>>,
    indices: Option<LookupBuffer<'a, O>>,
}

impl<'a, O: Owner> Elements<'a, O> {
    pub fn new<T>(buffer: BufferRef<'a, O>, layout: Layout) -> Self {
        Self { view: View::of::<T>(buffer.operand, layout), handle: buffer.handle, indices: None }
    }

    /// All elements of a buffer, along one axis.
    pub fn whole<T>(buffer: BufferRef<'a, O>) -> Self {
        // The view refuses elements that have no size.
        let layout = Layout::packed(&[buffer.operand.len_bytes() / size_of::<T>().max(1)]);
        Self {
            view: layout.and_then(|layout| View::of::<T>(buffer.operand, layout)),
            handle: buffer.handle,
            indices: None,
        }
    }

    pub fn without_handle(view: Result<View<'a>, ViewError>) -> Self {
        Self { view, handle: None, indices: None }
    }

    pub fn changed(self, change: impl FnOnce(View<'a>) -> Result<View<'a>, ViewError>) -> Self {
        Self { view: self.view.and_then(change), ..self }
    }

    pub fn select_by<I: Index>(self, axes: Range<usize>, indices: Self) -> Self {
        self.with_indices::<I>(indices, |view, indices| view.select_by(axes, indices))
    }

    pub fn select_along<I: Index>(self, axis: usize, indices: Self) -> Self {
        self.with_indices::<I>(indices, |view, indices| view.select_along(axis, indices))
    }

    fn with_indices<I: Index>(
        self,
        indices: Self,
        select: impl FnOnce(View<'a>, Indices<'a>) -> Result<View<'a>, ViewError>,
    ) -> Self {
        let buffer = LookupBuffer::new(
            indices.handle,
            indices.view.as_ref().map_or(0, |view| view.place.address),
        );
        Self {
            indices: Some(buffer),
            ..self.changed(|view| select(view, Indices::in_view::<I>(indices.view)?))
        }
    }

    /// Acquires the buffers, and gives the view its true addresses. A view that lies `within` the buffer of another
    /// view takes that view's address.
    pub fn acquire<A: Acquire<O>>(
        &mut self,
        call: &mut A,
        side: Side,
        within: Option<Place>,
    ) -> Result<&View<'a>, Refusal<A::Error>> {
        let view = self.view.as_mut().map_err(|error| error.clone())?;
        match (within, &mut self.handle) {
            (Some(place), _) => view.place = place,
            (None, Some(handle)) => {
                view.place = call.acquire(handle, side).map_err(Refusal::Runtime)?.0
            }
            (None, None) => call.borrow_host(side),
        }
        if let Some(indices) = &mut self.indices {
            view.move_indices_to(indices.acquire(call, side)?);
        }
        Ok(view)
    }
}
