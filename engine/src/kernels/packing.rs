//! Stores only once what all jobs of a table have in common. The upload of a table holds up its launch, and
//! the jobs of tiles are long but much alike.
//!
//! A job is seen as a list of 16-bit fields. A packed job keeps only those in which some jobs differ.

const FIELDS_IN_WORD: usize = 4;

/// The place of a field that no packed job has.
const NOWHERE: u64 = 0xFFFF;

pub struct Packing<'a> {
    /// The longest job, and the indices of the fields in which another job differs from it.
    longest: &'a [u64],
    differing: Vec<usize>,
}

impl<'a> Packing<'a> {
    pub fn of(jobs: impl Iterator<Item = &'a [u64]> + Clone) -> Self {
        let longest = jobs.clone().max_by_key(|job| job.len()).unwrap_or_default();
        let mut changes = vec![0; longest.len()];
        for job in jobs {
            for (change, (word, other)) in changes.iter_mut().zip(job.iter().zip(longest)) {
                *change |= word ^ other;
            }
        }
        let differing = (0..field_count(longest)).filter(|&index| field(&changes, index) != 0);
        Self { longest, differing: differing.collect() }
    }

    /// Adds a job in its packed form.
    pub fn push_job(&self, words: &mut Vec<u64>, job: &[u64]) {
        let kept = self.differing.partition_point(|&index| index < field_count(job));
        let word = |indices: &[usize]| {
            indices.iter().rfold(0, |word, &index| word << 16 | field(job, index))
        };
        words.extend(self.differing[..kept].chunks(FIELDS_IN_WORD).map(word));
    }

    /// Adds a `Field` of `table.cu` for each field, and returns their number. It has the field's common value, and
    /// its place in a packed job.
    pub fn push_fields(&self, words: &mut Vec<u64>) -> usize {
        let describe = |index: usize| {
            let place = self.differing.binary_search(&index).map_or(NOWHERE, |place| place as u64);
            field(self.longest, index) | place << 16
        };
        let count = field_count(self.longest);
        words
            .extend((0..count).step_by(2).map(|index| describe(index) | describe(index + 1) << 32));
        count
    }
}

fn field_count(job: &[u64]) -> usize {
    FIELDS_IN_WORD * job.len()
}

fn field(job: &[u64], index: usize) -> u64 {
    job[index / FIELDS_IN_WORD] >> (16 * (index % FIELDS_IN_WORD)) & 0xFFFF
}
