use std::iter::FusedIterator;
use std::ops::Range;

use gpu_memcpy_sys::{MemoryKind, Transfer};

use super::ViewCopy;
use super::copy::Entries;
use crate::shape::Descriptors;

/// The 2D and 3D copies that make up a [`ViewCopy`]. Each is made only when it is asked for.
#[derive(Clone, Debug)]
pub struct Transfers<'a> {
    descriptors: Option<Descriptors>,
    kinds: [MemoryKind; 2],
    entries: Entries<'a>,
    remaining: Range<usize>,
}

impl<'a> Transfers<'a> {
    pub(super) fn of(copy: &ViewCopy<'a>) -> Self {
        let descriptors = copy.region.as_ref().map(Descriptors::of);
        let count = descriptors.as_ref().map_or(0, Descriptors::count) * copy.entries.len;
        Self { descriptors, kinds: copy.kinds, entries: copy.entries, remaining: 0..count }
    }
}

impl<'a> Iterator for Transfers<'a> {
    type Item = Transfer<'a>;

    fn next(&mut self) -> Option<Transfer<'a>> {
        let (index, descriptors) = (self.remaining.next()?, self.descriptors.as_ref()?);
        let count = descriptors.count();
        Some(descriptors.transfer(index % count, self.entries.offset(index / count), self.kinds))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.remaining.size_hint()
    }
}

impl FusedIterator for Transfers<'_> {}
