//! The safe calls, written once for every library that owns buffers and streams.

mod buffer;
mod copier;
mod elements;
pub mod host;
mod number;
mod runtime;
mod source;
mod target;

use std::collections::TryReserveError;

use bytemuck::NoUninit;
use gpu_memcpy_sys::Operand;

use crate::view::{Layout, View, ViewCopy, ViewError};
pub use buffer::{Buffer, BufferMut, BufferRef, Location, Owner};
pub use copier::SafeCopier;
use elements::{Acquire, Refusal};
pub use host::Host;
pub use number::{Convertible, Number, Untyped};
pub use runtime::{Allocator, Copies, Runtime};
pub use source::Source;
pub use target::Target;

/// Acquires the buffers of both sides, and checks the sides against each other.
fn describe<'a, 's: 'a, 't: 'a, T: NoUninit, O: Owner, A: Acquire<O>>(
    call: &mut A,
    src: &mut Source<'s, T, O>,
    dst: &mut Target<'t, T, O>,
) -> Result<ViewCopy<'a>, Refusal<A::Error>> {
    // A target is borrowed exclusively, so only a source that is said to lie in its buffer can overlap it.
    let (are_disjoint, dst) = (!src.is_in_target(), dst.acquire(call)?);
    let (src, converter) = src.acquire(call, Some(&dst))?;
    let mut copy = ViewCopy::between(src, dst.view, converter)?;
    copy.declarations.are_disjoint = are_disjoint;
    Ok(copy)
}

fn describe_fill<'a, T: NoUninit, O: Owner, A: Acquire<O>>(
    call: &mut A,
    dst: &mut Target<'a, T, O>,
    value: T,
) -> Result<ViewCopy<'a>, Refusal<A::Error>> {
    Ok(ViewCopy::filling(dst.acquire(call)?.view, bytemuck::bytes_of(&value))?)
}

/// A new vector of this shape.
///
/// # Safety
/// If `write` succeeds, it must have written every element of its target.
unsafe fn new_vec<T: NoUninit, O: Owner, E: From<ViewError> + From<TryReserveError>>(
    packed: Layout,
    write: impl FnOnce(Target<'_, T, O>) -> Result<(), E>,
) -> Result<Vec<T>, E> {
    let (len, mut elements) = (packed.len(), Vec::<T>::new());
    elements.try_reserve_exact(len)?;
    let memory = Operand::host_mut_ptr(elements.as_mut_ptr(), len * size_of::<T>());
    // SAFETY: nothing else uses the vector, and the caller vouches that `len` elements are written.
    unsafe {
        write(Target::of_host(View::of::<T>(memory, packed)))?;
        elements.set_len(len);
    }
    Ok(elements)
}
