//! An operation as a job for the kernels of `device/tiles.cu`, which explains tiles, runs, columns and images.

mod banks;
mod job;
mod numbering;
mod runs;
mod size;

pub use job::MAX_TILED_AXES_WITH_LISTS;
pub use runs::Runs;
pub use size::{Tile, max_shared_bytes};
