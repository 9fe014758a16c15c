//! Does operations on the CPU, touching only their elements.

mod convert;
mod rows;
mod threads;
mod walk;

use crate::shape::{DST, Effect, Halves, Operation, SRC, Split};
pub use threads::{SLOTS_IN_A_COPY, Threads};

/// A tile of this size stays in the first cache while it is reordered or converted.
const TILE_BYTES: usize = 16 << 10;

const CACHE_LINE: usize = 64;

#[repr(align(64))]
struct TileBuffer(std::mem::MaybeUninit<[u8; TILE_BYTES]>);

impl TileBuffer {
    fn new() -> Self {
        Self(std::mem::MaybeUninit::uninit())
    }

    fn address(&mut self) -> usize {
        self.0.as_mut_ptr().expose_provenance()
    }
}

/// With `is_for_gpu`, wide rows bypass the CPU's caches, since the GPU reads them next.
///
/// # Safety
/// The source's elements and the lists must be readable and the destination's elements writable, by
/// this call alone. The sides must not overlap.
pub unsafe fn run(operation: &Operation, is_for_gpu: bool) {
    // SAFETY: the caller's promise is the same, and each buffer has room for a tile.
    unsafe {
        match &operation.effect {
            Effect::Fill(element) => rows::fill(operation, element),
            Effect::Convert(conversion) => convert::run(operation, conversion),
            Effect::Copy if needs_tiles(operation) => {
                // Rows that are far apart often share a set of the cache, so each tile is first packed.
                let mut buffer = TileBuffer::new();
                for tile in operation.pieces(TILE_BYTES, DST) {
                    let Halves { outer, rest, .. } =
                        tile.split(Split::PLAIN).at(SRC, buffer.address());
                    rows::copy(&outer, false);
                    rows::copy(&rest, false);
                }
            }
            Effect::Copy => rows::copy(operation, is_for_gpu),
        }
    }
}

/// Whether walking through the destination would use only a part of each cache line of the source.
fn needs_tiles(copy: &Operation) -> bool {
    let is_far = |axis| copy.pitch(axis, SRC) >= CACHE_LINE;
    copy.row_len < CACHE_LINE
        && copy.bytes() > TILE_BYTES
        && copy
            .axes
            .iter()
            .position(is_far)
            .is_some_and(|first| !copy.axes[first..].iter().all(is_far))
}

/// One thread's time for an operation, in nanoseconds.
pub fn time_ns(operation: &Operation) -> f64 {
    let side_ns = |side: usize| {
        // Each row costs a cache miss, which grows with the distance from the row before.
        let pitch =
            operation.axes.iter().map(|axis| operation.pitch(axis, side)).min().unwrap_or(0);
        operation.width(side) as f64 / 8.0 + (1 + pitch.min(1024) / CACHE_LINE) as f64
    };
    let converted =
        if matches!(operation.effect, Effect::Convert(_)) { operation.row_len } else { 0 };
    operation.rows() as f64 * (side_ns(SRC).max(side_ns(DST)) + converted as f64 / 4.0)
}
