//! Safe copies between slices, on the calling thread. They need no GPU.
//!
//! ```
//! use gpu_memcpy::{Layout, Source, host};
//!
//! let matrix = [1.5_f32, 2.5, 3.5, 4.5, 5.5, 6.5];
//! let columns = Layout::packed(&[2, 3])?.transpose(0, 1)?;
//! assert_eq!(host::to_vec(Source::new(&matrix, columns).cast::<u8>())?, [1, 4, 2, 5, 3, 6]);
//! # Ok::<(), gpu_memcpy::CopyError>(())
//! ```
//!
//! A call fails, before it writes anything, if a view is invalid or if memory runs out. If an index is out of range, it
//! copies everything else and then fails.

use std::convert::Infallible;

use bytemuck::NoUninit;
use gpu_memcpy_sys::Side;

use super::elements::{Acquire, Refusal};
use super::{Location, Owner, Source, Target, describe, describe_fill, new_vec};
use crate::error::CopyError;
use crate::view::{Layout, ViewCopy};

/// The [`Owner`] of sides that have only slices on the host.
#[derive(Debug)]
pub struct Host;

impl Owner for Host {
    type Handle<'a> = Infallible;
}

impl Acquire<Self> for Host {
    type Error = Infallible;

    fn acquire(&mut self, buffer: &mut Infallible, _: Side) -> Result<Location, Infallible> {
        match *buffer {}
    }

    fn borrow_host(&mut self, _: Side) {}
}

/// Copies each element of `src` to the element of `dst` that has the same indices.
pub fn copy<'s, 't, T: NoUninit>(
    src: impl Into<Source<'s, T>>,
    dst: impl Into<Target<'t, T>>,
) -> Result<(), CopyError> {
    let (mut src, mut dst) = (src.into(), dst.into());
    run(describe(&mut Host, &mut src, &mut dst))
}

/// Copies `src` into a new vector in row-major order.
pub fn to_vec<'s, T: NoUninit>(src: impl Into<Source<'s, T>>) -> Result<Vec<T>, CopyError> {
    let src = src.into();
    // SAFETY: a copy that succeeds has written every element.
    unsafe { new_vec(Layout::packed(src.shape()?)?, |dst| copy(src, dst)) }
}

/// Sets every element of `dst` to `value`, which may have up to 256 bytes.
pub fn fill<'t, T: NoUninit>(dst: impl Into<Target<'t, T>>, value: T) -> Result<(), CopyError> {
    run(describe_fill(&mut Host, &mut dst.into(), value))
}

fn run(described: Result<ViewCopy<'_>, Refusal<Infallible>>) -> Result<(), CopyError> {
    match described {
        // SAFETY: every view lies within a borrowed slice, and the copy writes valid elements.
        Ok(copy) => unsafe { copy.run_on_host() },
        Err(Refusal::View(error)) => Err(error.into()),
    }
}
