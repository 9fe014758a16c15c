//! Many copies in one launch. The table is the kernel's parameter, so a captured graph owns it.

use super::job::{Job, Reach, Unit};
use crate::region::Region;

/// With the count of runs, this fills the 4,096 bytes that any driver allows for parameters.
const TABLE_BYTES: usize = 4088;
const OFFSETS: usize = TABLE_BYTES / size_of::<Offset>();

/// A job, done once for each of its offsets.
#[derive(Clone, Copy)]
#[repr(C)]
struct Run {
    job: Job,
    first_block: u32,
    first_offset: u16,
    unused: u16,
}

/// A copy's addresses, less those of its run's job.
#[derive(Clone, Copy)]
#[repr(C)]
struct Offset {
    src: i32,
    dst: i32,
}

/// Runs fill it from the front, and offsets from the back.
#[repr(C)]
union Entries {
    runs: [Run; TABLE_BYTES / size_of::<Run>()],
    offsets: [Offset; OFFSETS],
}

#[repr(C)]
pub struct Parameter {
    run_count: usize,
    entries: Entries,
}

pub struct Table {
    pub parameter: Parameter,
    pub blocks: u32,
    offset_count: usize,
    /// Of the last run: the blocks for each offset, and the low bits that an offset must not have.
    job_blocks: u32,
    misalignment: i32,
}

impl Table {
    pub fn new() -> Self {
        let parameter = Parameter {
            run_count: 0,
            entries: Entries { offsets: [Offset { src: 0, dst: 0 }; OFFSETS] },
        };
        Self { parameter, blocks: 0, offset_count: 0, job_blocks: 0, misalignment: 0 }
    }

    /// Adds a region of at most `TABLE_COPY_BYTES`, or returns false if the table is full.
    pub fn push(&mut self, region: &Region, reach: Reach) -> bool {
        if self.room() < size_of::<Run>() + size_of::<Offset>() {
            return false;
        }
        let unit = Unit::fastest(region);
        let job = Job::new(region, unit, reach);
        let first_offset = (OFFSETS - 1 - self.offset_count) as u16;
        // SAFETY: the entries are plain integers, and this one lies before the offsets.
        unsafe {
            self.parameter.entries.runs[self.parameter.run_count] =
                Run { job, first_block: self.blocks, first_offset, unused: 0 }
        };
        self.parameter.run_count += 1;
        self.job_blocks = job.blocks();
        self.misalignment = if unit == Unit::Chunk { 0 } else { (1 << unit as u32) - 1 };
        self.repeat([0, 0])
    }

    /// Adds the last region that was pushed once more, with its sides moved by these bytes. Returns
    /// false if the table is full, or the move would misalign the region's words.
    #[inline]
    pub fn repeat(&mut self, [src, dst]: [i32; 2]) -> bool {
        if self.room() < size_of::<Offset>() || (src | dst) & self.misalignment != 0 {
            return false;
        }
        self.offset_count += 1;
        // SAFETY: the entries are plain integers, and this one lies behind the runs.
        unsafe {
            self.parameter.entries.offsets[OFFSETS - self.offset_count] = Offset { src, dst }
        };
        self.blocks += self.job_blocks;
        true
    }

    #[inline]
    fn room(&self) -> usize {
        TABLE_BYTES
            - self.parameter.run_count * size_of::<Run>()
            - self.offset_count * size_of::<Offset>()
    }
}
