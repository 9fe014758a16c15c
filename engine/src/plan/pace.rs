//! How many blocks a kernel gets when it reaches the host. `kernels/paced.cu` says why they are few.

use super::Divisor;
use super::rows::{Reach, Rows, Unit};
use crate::shape::SRC;

/// The threads of a job that one warp stands in for at a time, as in `kernels/paced.cu`.
pub const PART_THREADS: u32 = 128;

/// The threads in a block of a paced kernel. Such large blocks each get a multiprocessor of their own.
pub const MOST_BLOCK_THREADS: u32 = 1024;

/// With words of 16 bytes, this many blocks keep about 200 KB in flight, which just fills the link.
const BLOCKS_FOR_WIDEST_WORDS: u32 = 4;

/// A block that reorders or fills spends much of its time on other things than the link.
const TILE_BLOCKS: u32 = 64;

/// A thread that reads the host always has its loads on the link, so fewer threads fill it.
pub fn block_threads(reach: Reach) -> u32 {
    if reach == Reach::Host(SRC) { 768 } else { MOST_BLOCK_THREADS }
}

/// The blocks for `parts` parts of rows that are `width` bytes wide.
pub fn row_blocks(width: usize, unit: Unit, parts: u32) -> u32 {
    let for_unit = match unit {
        // A thread has only one chunk in flight, and takes longer over it.
        Unit::Chunk => 4,
        word => 16 >> word as u32,
    };
    // Narrow rows take a request each, so there the multiprocessors are the limit, not the link.
    let for_width = if width < 32 { 2 } else { 1 };
    let warps_in_block = MOST_BLOCK_THREADS / 32;
    (BLOCKS_FOR_WIDEST_WORDS * for_unit * for_width).min(parts.div_ceil(warps_in_block))
}

/// The grid, of at most `most_blocks`, for a kernel that goes over `[tiles, places]` in loops.
pub fn small_grid([tiles, places]: [u32; 2], most_blocks: u32) -> [u32; 2] {
    let blocks = most_blocks.min(TILE_BLOCKS);
    let across = tiles.min(blocks);
    [across, places.min(blocks / across)]
}

/// Numbers the parts of a job that is done at several offsets.
#[repr(C)]
pub struct Parts {
    /// Where a kernel finds each copy's `Offset`, or 0 if its `Places` hold them.
    offsets_address: usize,
    in_copy: Divisor,
    pub total: u32,
}

impl Parts {
    /// The most copies of a job whose parts a kernel can number.
    pub fn most_copies(rows: &Rows) -> usize {
        (i32::MAX as u32 / rows.threads.div_ceil(PART_THREADS)) as usize
    }

    pub fn new(rows: &Rows, copies: usize, offsets_address: usize) -> Self {
        let in_copy = rows.threads.div_ceil(PART_THREADS);
        Self {
            offsets_address,
            in_copy: Divisor::new(in_copy as usize),
            total: in_copy * copies as u32,
        }
    }
}
