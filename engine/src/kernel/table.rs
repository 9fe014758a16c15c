//! Many copies in one launch. The table is the kernel's parameter, so a captured graph owns it.

use super::job::{self, Job};
use crate::region::Region;

/// With the count of runs, this fills the 4,096 bytes that any driver allows for parameters.
const TABLE_BYTES: usize = 4088;
const OFFSETS: usize = TABLE_BYTES / size_of::<Offset>();

/// Consecutive copies of one shape, which then cost only an `Offset` each.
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
    /// The first region of the last run, its word, and the blocks that each of its copies takes.
    open_run: Option<(Region, usize, u32)>,
}

impl Table {
    pub fn new() -> Self {
        let entries = Entries { offsets: [Offset { src: 0, dst: 0 }; OFFSETS] };
        Self {
            parameter: Parameter { run_count: 0, entries },
            blocks: 0,
            offset_count: 0,
            open_run: None,
        }
    }

    /// Adds a region of at most `JOB_BYTES`, or returns false if the table is full.
    #[inline]
    pub fn push(&mut self, region: &Region) -> bool {
        let continued = self.continuation(region);
        let run_count = self.parameter.run_count + usize::from(continued.is_none());
        if run_count * size_of::<Run>() + (self.offset_count + 1) * size_of::<Offset>()
            > TABLE_BYTES
        {
            return false;
        }
        let index = OFFSETS - 1 - self.offset_count;
        let (offset, blocks) =
            continued.unwrap_or_else(|| (Offset { src: 0, dst: 0 }, self.open(region, index)));
        // SAFETY: the entries are plain integers, and this one lies behind the runs.
        unsafe { self.parameter.entries.offsets[index] = offset };
        self.offset_count += 1;
        self.blocks += blocks;
        true
    }

    /// The region's offset and blocks, if it can join the last run.
    #[inline]
    fn continuation(&self, region: &Region) -> Option<(Offset, u32)> {
        let (first, word, blocks) = self.open_run.as_ref()?;
        let shape = |Region { src, dst, extent }: &Region| {
            (*extent, [src.pitch, src.slice_pitch, dst.pitch, dst.slice_pitch])
        };
        if shape(region) != shape(first) || job::word(region) != *word {
            return None;
        }
        let distance = |from: usize, to: usize| i32::try_from(to.wrapping_sub(from) as isize).ok();
        let offset = Offset {
            src: distance(first.src.address, region.src.address)?,
            dst: distance(first.dst.address, region.dst.address)?,
        };
        Some((offset, *blocks))
    }

    /// Starts a run, and returns the blocks that each of its copies takes.
    fn open(&mut self, region: &Region, first_offset: usize) -> u32 {
        let job = Job::new(region);
        let run =
            Run { job, first_block: self.blocks, first_offset: first_offset as u16, unused: 0 };
        // SAFETY: the entries are plain integers, and `push` has made sure of the room.
        unsafe { self.parameter.entries.runs[self.parameter.run_count] = run };
        self.parameter.run_count += 1;
        self.open_run = Some((*region, job::word(region), job.blocks()));
        job.blocks()
    }
}
