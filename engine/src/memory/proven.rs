use std::ops::Range;

/// Adding to a longer list would cost more than it saves.
const MOST_RANGES: usize = 4096;

/// The addresses at which one side of a region is known to fit within a mapping. A batch that
/// alternates between allocations looks each of its copies up here.
pub struct ProvenStarts {
    /// Kept apart, so that the usual request allocates nothing.
    first: Range<usize>,
    /// They ascend.
    others: Vec<Range<usize>>,
}

impl ProvenStarts {
    pub fn new(first: Range<usize>) -> Self {
        Self { first, others: Vec::new() }
    }

    #[inline]
    pub fn contains(&self, start: usize) -> bool {
        self.first.contains(&start)
            || self.others.get(self.index_for(start)).is_some_and(|range| range.contains(&start))
    }

    #[inline]
    pub fn add(&mut self, starts: Range<usize>) {
        if !starts.is_empty() && self.others.len() < MOST_RANGES {
            self.others.insert(self.index_for(starts.start), starts);
        }
    }

    #[inline]
    fn index_for(&self, start: usize) -> usize {
        self.others.partition_point(|range| range.end <= start)
    }
}
