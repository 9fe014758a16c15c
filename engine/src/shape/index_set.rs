use std::ops::RangeInclusive;

use rustc_hash::{FxBuildHasher, FxHashSet};

/// A set of indices, which takes time and memory in proportion to their number.
pub enum IndexSet {
    /// The number of words is a power of two.
    Bits {
        lowest: usize,
        words: Vec<u64>,
    },
    Hashed(FxHashSet<usize>),
}

impl IndexSet {
    /// A set for up to `count` indices, which all lie in `range`.
    pub fn new(range: RangeInclusive<usize>, count: usize) -> Self {
        // Zeroing a few thousand words takes no longer than hashing a few dozen indices.
        match (range.end() - range.start()) / 64 + 1 {
            words if words <= count + 512 => {
                Self::Bits { lowest: *range.start(), words: vec![0; words.next_power_of_two()] }
            }
            _ => Self::Hashed(FxHashSet::with_capacity_and_hasher(count, FxBuildHasher)),
        }
    }

    /// Returns whether the index is new.
    #[inline]
    pub fn insert(&mut self, index: usize) -> bool {
        match self {
            Self::Bits { lowest, words } => {
                let (word, bit) = locate(index - *lowest, words.len());
                let is_new = words[word] >> bit & 1 == 0;
                words[word] |= 1 << bit;
                is_new
            }
            Self::Hashed(set) => set.insert(index),
        }
    }

    /// The index may lie outside the set's range.
    #[inline]
    pub fn contains(&self, index: usize) -> bool {
        match self {
            Self::Bits { lowest, words } => {
                let (word, bit) = locate(index.wrapping_sub(*lowest), words.len());
                bit < 64 && words[word] >> bit & 1 == 1
            }
            Self::Hashed(set) => set.contains(&index),
        }
    }
}

/// The numbers of a position's word and bit. Neighbours get different words, so that setting a bit need not wait for the
/// store of the bit before it.
#[inline]
fn locate(position: usize, words: usize) -> (usize, usize) {
    (position & (words - 1), position >> words.trailing_zeros())
}
