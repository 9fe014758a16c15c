//! Short lists, and quick ways to make them.

use smallvec::SmallVec;

/// A list with an item for each axis. Most copies have few axes, and then it allocates nothing.
pub type PerAxis<T> = SmallVec<[T; 4]>;

#[inline]
pub fn zeros<T: Copy + Default>(len: usize) -> PerAxis<T> {
    if len <= 4 {
        PerAxis::from_buf_and_len([T::default(); 4], len)
    } else {
        vec![T::default(); len].into()
    }
}

/// For a few items this is much faster than `from_slice`, which calls `memcpy`.
#[inline]
pub fn copied<T: Copy + Default>(items: &[T]) -> PerAxis<T> {
    if items.len() <= 4 {
        let item = |index: usize| items.get(index).copied().unwrap_or_default();
        PerAxis::from_buf_and_len(std::array::from_fn(item), items.len())
    } else {
        PerAxis::from_slice(items)
    }
}

/// Those of the indices below `count` that have a key, in the order of their keys. For a few axes this is
/// several times faster than collecting and sorting them.
#[inline]
pub fn sorted_indices(count: usize, key: impl Fn(usize) -> Option<usize>) -> PerAxis<usize> {
    let mut order = zeros(count);
    let (places, mut len) = (&mut order[..], 0);
    for index in 0..count {
        let (own @ Some(_), mut place) = (key(index), len) else { continue };
        while place > 0 && key(places[place - 1]) > own {
            (places[place], place) = (places[place - 1], place - 1);
        }
        (places[place], len) = (index, len + 1);
    }
    order.truncate(len);
    order
}
