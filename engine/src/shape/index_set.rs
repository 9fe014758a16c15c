use std::ops::RangeInclusive;

use rustc_hash::{FxBuildHasher, FxHashSet};

/// A set of indices, which takes time and memory in proportion to their number.
pub enum IndexSet {
    Bits { lowest: usize, words: Vec<u64> },
    Hashed(FxHashSet<usize>),
}

impl IndexSet {
    /// A set for up to `count` indices, which all lie in `range`.
    pub fn new(range: RangeInclusive<usize>, count: usize) -> Self {
        // Zeroing a few thousand words takes no longer than hashing a few dozen indices.
        match (range.end() - range.start()) / 64 + 1 {
            words if words <= count + 512 => {
                Self::Bits { lowest: *range.start(), words: vec![0; words] }
            }
            _ => Self::Hashed(FxHashSet::with_capacity_and_hasher(count, FxBuildHasher)),
        }
    }

    /// Returns whether the index is new.
    #[inline]
    pub fn insert(&mut self, index: usize) -> bool {
        match self {
            Self::Bits { lowest, words } => {
                let (word, bit) =
                    (&mut words[(index - *lowest) / 64], 1 << ((index - *lowest) % 64));
                let is_new = *word & bit == 0;
                *word |= bit;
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
                let at = index.wrapping_sub(*lowest);
                words.get(at / 64).is_some_and(|word| word >> (at % 64) & 1 == 1)
            }
            Self::Hashed(set) => set.contains(&index),
        }
    }
}
