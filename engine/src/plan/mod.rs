//! Decides how a copy is done. Every plan is plain data, made without memory or the driver.

mod chunks;
mod costs;
mod order;
pub mod pace;
mod places;
mod route;
mod rows;
mod table;
mod tiles;

pub use chunks::{Chunk, SLOTS_IN_A_COPY, chunks, slot_bytes};
pub use costs::{HostRows, packing_ns};
pub use order::order_roughly;
pub use places::{MOST_PLACES, Places};
pub use route::*;
pub use rows::{JOB_BYTES, MOST_ROW_AXES, Pattern, Reach, Rows, Unit};
pub use table::Table;
pub use tiles::Tiles;

/// The threads in a block, as in `kernels/common.cu`.
pub const BLOCK_THREADS: u32 = 256;

/// Lets a kernel divide a number below 2³¹ with a multiplication and a shift.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Divisor {
    value: u32,
    magic: u32,
}

impl Divisor {
    fn new(value: usize) -> Self {
        let excess = value.next_power_of_two() - value;
        Self { value: value as u32, magic: ((excess << 32) / value + 1) as u32 }
    }
}
