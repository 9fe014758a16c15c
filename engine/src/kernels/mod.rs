//! The kernels' source, and what turns operations into their parameters. Nothing here calls a vendor.
//!
//! Each `#[repr(C)]` struct in these files has a twin of the same name in a `.cu` file.

mod company;
mod order;
mod packing;
mod parameter;
mod plain_rows;
mod records;
mod rows;
mod table;
mod tiles;

use std::ffi::CStr;

pub use company::Company;
pub use order::in_rough_order;
pub use plain_rows::plain_launch;
pub use records::{ListPlace, push_indices};
pub use rows::{MOST_JOB_BYTES, word_bytes};
pub use table::{Family, MOST_INLINE_LIST_BYTES, Table};
pub use tiles::{LEAST_RUN_BYTES, LEAST_TILED_BYTES, Tiles, suits_tiles};

/// The kernels' names. A `Launch` gives its kernel by an index into this list.
pub const NAMES: [&CStr; 11] = [
    c"rows",
    c"rows_batch",
    c"tiles",
    c"tiles_batch",
    c"plain_rows_1",
    c"plain_rows_2",
    c"plain_rows_4",
    c"plain_rows_8",
    c"plain_rows_16",
    c"plain_rows_chunks",
    c"plain_columns",
];

const ROWS: usize = 0;
const ROWS_BATCH: usize = 1;
const TILES: usize = 2;
const TILES_BATCH: usize = 3;
const FIRST_PLAIN_ROWS: usize = 4;
const PLAIN_COLUMNS: usize = 10;

/// The kernels that can be paced to the link. They use no shared memory.
pub const PACED: [usize; 2] = [ROWS, ROWS_BATCH];

/// One launch of a kernel, with its only parameter.
pub struct Launch<'a> {
    pub kernel: usize,
    pub blocks: u32,
    pub block_threads: u32,
    pub shared_bytes: u32,
    pub parameter: &'a [u64],
}
