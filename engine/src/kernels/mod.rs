//! Turns operations into launches of the kernels in `device/`. Nothing here calls a vendor.
//!
//! An operation becomes a job, which is a few records. The jobs that share a launch form a table.

mod declare;
mod lookups;
mod plain_rows;
mod rows;
mod shared_launch;
mod table;
mod tiles;

use smallvec::SmallVec;

use crate::report::Reporter;
use crate::shape::{DST, LOOKUPS, Operation};
pub use declare::Kernel;
use declare::{Record, SINGLE_TABLE_WORDS, TableHead};
use lookups::LookupRecords;
pub use lookups::MAX_INLINE_LIST_BYTES;
pub use plain_rows::{is_plain, plain_launch, suits_columns};
pub use rows::{WARP_THREADS, has_vectors, word_bytes};
pub use shared_launch::{SharedLaunch, side_by_side_word};
pub use table::{Table, TableKind};
pub use tiles::{MAX_TILED_AXES_WITH_LISTS, Runs, max_shared_bytes};

/// Keeps the kernels' counts of units, bytes and items within 31 bits.
const MAX_JOB_BYTES: usize = 1 << 29;

/// These kernels use no shared memory, and need the L1 cache for their loads from the host.
pub const PREFERRING_L1: [Kernel; 4] =
    [Kernel::Rows, Kernel::RowsBatch, Kernel::ConvertRows, Kernel::ConvertRowsBatch];

/// These kernels use shared memory, up to `max_shared_bytes`.
pub const TILED: [Kernel; 4] =
    [Kernel::Tiles, Kernel::TilesBatch, Kernel::ConvertTiles, Kernel::ConvertTilesBatch];

/// The kernels that can do a step. Every family gives the same bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// Short kernels for one copy on the device for which `is_plain` holds.
    PlainRows,
    /// These kernels move each row straight from the source to the destination, and can do any operation.
    Rows,
    /// These kernels reorder elements through shared memory, and can do any operation but a fill.
    Tiles,
}

/// One launch of a kernel, with its only parameter.
#[derive(Clone)]
pub struct Launch {
    pub kernel: Kernel,
    pub blocks: u32,
    pub block_threads: u32,
    pub shared_bytes: u32,
    pub parameter: SmallVec<[u64; TableHead::WORDS + SINGLE_TABLE_WORDS]>,
    /// The word of the parameter at which the launch's only job starts, and where that job has its lookups.
    only_job: Option<(usize, LookupRecords)>,
}

impl Launch {
    pub fn can_be_redirected(&self) -> bool {
        self.only_job.is_some()
    }

    /// Has the launch do another operation, which differs from its own only in addresses that are aligned alike.
    pub fn redirect(&mut self, operation: &Operation, reporters: [Option<&Reporter>; 2]) {
        let (start, records) = self.only_job.expect("the launch can be redirected");
        records.write_addresses(&mut self.parameter[start..], operation, reporters);
    }
}

/// Visits the parts of an operation that each make one job.
pub fn for_each_job<E>(
    operation: &Operation,
    visit: &mut dyn FnMut(&Operation) -> Result<(), E>,
) -> Result<(), E> {
    let bytes = operation.bytes();
    let has_few_items = |lookup| operation.items(lookup).len() <= MAX_JOB_BYTES;
    if bytes <= MAX_JOB_BYTES
        && (!operation.has_lookups() || LOOKUPS.into_iter().all(has_few_items))
    {
        return visit(operation);
    }
    let limit = if bytes > MAX_JOB_BYTES { MAX_JOB_BYTES } else { bytes / 2 };
    operation.pieces(limit, DST).try_for_each(|piece| for_each_job(&piece, visit))
}
