//! A list with one entry for each axis, which needs no allocation.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

/// The most axes that a view may have.
pub const MOST_AXES: usize = 32;

/// A list of up to [`MOST_AXES`] + 1 items. The extra one is for tiles, which treat the bytes of a
/// row as one more axis.
#[derive(Clone, Copy)]
pub struct ShortList<T> {
    len: usize,
    items: [T; MOST_AXES + 1],
}

impl<T: Copy + Default> ShortList<T> {
    pub fn new() -> Self {
        Self { len: 0, items: [T::default(); MOST_AXES + 1] }
    }

    pub fn push(&mut self, item: T) {
        self.items[self.len] = item;
        self.len += 1;
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    pub fn remove(&mut self, index: usize) {
        self[index..].rotate_left(1);
        self.len -= 1;
    }
}

impl<T: Copy + Default> FromIterator<T> for ShortList<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::new();
        items.into_iter().for_each(|item| list.push(item));
        list
    }
}

impl<T> Deref for ShortList<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items[..self.len]
    }
}

impl<T> DerefMut for ShortList<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[..self.len]
    }
}

impl<T: fmt::Debug> fmt::Debug for ShortList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

impl<T: PartialEq> PartialEq for ShortList<T> {
    fn eq(&self, other: &Self) -> bool {
        self[..] == other[..]
    }
}

impl<T: Eq> Eq for ShortList<T> {}

impl<T: Hash> Hash for ShortList<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self[..].hash(state);
    }
}
