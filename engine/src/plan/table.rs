//! Many small copies in one launch. The table is the kernel's parameter, so a captured graph owns it.

use super::places::ShortOffset;
use super::rows::{Reach, Rows, Unit};
use super::{BLOCK_THREADS, pace};
use crate::shape::{Offset, Region};

/// With its two counts, this fills the 4,096 bytes that any driver allows for parameters.
const TABLE_BYTES: usize = 4088;
const OFFSETS: usize = TABLE_BYTES / size_of::<ShortOffset>();

/// A job, done once for each of its offsets.
#[derive(Clone, Copy)]
#[repr(C)]
struct Run {
    rows: Rows<2>,
    first_part: u32,
    first_offset: u16,
    shift: u16,
}

/// Runs fill it from the front, and offsets from the back.
#[repr(C)]
union Entries {
    runs: [Run; TABLE_BYTES / size_of::<Run>()],
    offsets: [ShortOffset; OFFSETS],
}

#[repr(C)]
pub struct Parameter {
    run_count: u32,
    /// A block does one part of a table on the device, and a warp does one part of a table that reaches the host.
    parts: u32,
    entries: Entries,
}

const _: () = assert!(size_of::<Parameter>() == 4096);

pub struct Table {
    pub parameter: Parameter,
    pub blocks: u32,
    offset_count: usize,
}

impl Table {
    pub fn new() -> Self {
        let entries = Entries { offsets: [ShortOffset::default(); OFFSETS] };
        Self {
            parameter: Parameter { run_count: 0, parts: 0, entries },
            blocks: 0,
            offset_count: 0,
        }
    }

    /// A larger copy gains nothing from sharing a launch, and is faster without the table's lookup.
    pub fn can_hold(region: &Region) -> bool {
        region.axes.len() <= 2 && region.bytes() <= 16 << 20
    }

    /// Adds a region that a table can hold, at as many of the first `offsets` as fit, and returns
    /// their number. That is 0 only if the table is full. Either all of a table's copies reach the
    /// host, or none does.
    pub fn push(&mut self, region: &Region, offsets: &[Offset], reach: Reach) -> usize {
        let run_index = self.parameter.run_count as usize;
        let used =
            (run_index + 1) * size_of::<Run>() + self.offset_count * size_of::<ShortOffset>();
        let offsets = &offsets
            [..offsets.len().min(TABLE_BYTES.saturating_sub(used) / size_of::<ShortOffset>())];
        let Some(&first) = offsets.first() else { return 0 };
        let shift = ShortOffset::shift_for(offsets);
        let unit = Unit::fastest(region, offsets);
        let rows = Rows::new(region, first, unit, reach);
        let first_offset = OFFSETS - 1 - self.offset_count;
        let run = Run {
            rows,
            first_part: self.parameter.parts,
            first_offset: first_offset as u16,
            shift: shift as u16,
        };
        // SAFETY: the entries are plain integers, and this one lies before the offsets.
        unsafe { self.parameter.entries.runs[run_index] = run };

        let mut count = 0;
        for offset in offsets.iter().map_while(|offset| ShortOffset::new(*offset, first, shift)) {
            // SAFETY: the entries are plain integers, and this one lies behind the runs.
            unsafe { self.parameter.entries.offsets[first_offset - count] = offset };
            count += 1;
        }
        self.parameter.run_count += 1;
        self.offset_count += count;
        let part_threads = if reach == Reach::Device { BLOCK_THREADS } else { pace::PART_THREADS };
        self.parameter.parts += count as u32 * rows.threads.div_ceil(part_threads);
        self.blocks = match reach {
            Reach::Device => self.parameter.parts,
            Reach::Host(_) => {
                self.blocks.max(pace::row_blocks(region.width, unit, self.parameter.parts))
            }
        };
        count
    }
}
