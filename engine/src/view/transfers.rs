use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::ops::Range;

use gpu_memcpy_sys::{MemoryKind, Transfer};

use crate::shape::{Descriptors, Operation};

/// The 2D and 3D copies that make up a [`ViewCopy`](crate::ViewCopy). Each is made only when it is asked for.
#[derive(Clone, Debug)]
pub struct Transfers<'a> {
    descriptors: Option<Descriptors>,
    kinds: [MemoryKind; 2],
    remaining: Range<usize>,
    /// The descriptors point to the views' memory and to their selections.
    views: PhantomData<&'a [usize]>,
}

impl Transfers<'_> {
    /// The operation must be a plain copy, whose lists are checked and borrowed for as long.
    pub(super) fn of(copy: Option<&Operation>, kinds: [MemoryKind; 2]) -> Self {
        let descriptors = copy.map(Descriptors::of);
        let remaining = 0..descriptors.as_ref().map_or(0, Descriptors::count);
        Self { descriptors, kinds, remaining, views: PhantomData }
    }
}

impl<'a> Iterator for Transfers<'a> {
    type Item = Transfer<'a>;

    fn next(&mut self) -> Option<Transfer<'a>> {
        // SAFETY: a checked list is a slice that is borrowed for `'a`.
        unsafe { self.descriptors.as_ref()?.transfer(self.remaining.next()?, self.kinds) }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.remaining.size_hint()
    }
}

impl FusedIterator for Transfers<'_> {}
