//! Does operations on the CPU, touching only their elements.

mod convert;
mod floats;
mod interleave;
mod lines;
mod offsets;
mod rows;
mod scalars;
mod task;
mod threads;
mod transpose;
mod vector;
mod walk;

use crate::shape::{Axis, DST, Effect, Halves, Operation, SRC, Split};
pub use threads::{MAX_CHUNKS_IN_FLIGHT, Threads};

/// A tile of this size stays in the first cache while it is reordered or converted.
const TILE_BYTES: usize = 16 << 10;

const CACHE_LINE: usize = 64;

/// The caches keep this much of a source that is read across its lines.
const MAX_SWEPT_BYTES: usize = 256 << 10;

/// What it takes to read an index and to find its entry.
const INDEX_NS: f64 = 2.5;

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

/// With `bypasses_caches`, wide rows are written straight to memory.
///
/// # Safety
/// The source's elements and the lookups must be readable and the destination's elements writable, by
/// this call alone. The sides must not overlap, unless a conversion keeps every address.
pub unsafe fn run(operation: &Operation, bypasses_caches: bool) {
    // SAFETY: the caller's promise is the same.
    unsafe {
        match &operation.effect {
            Effect::Fill(element) => rows::fill(operation, element),
            Effect::Convert(conversion) => convert::run(operation, conversion),
            Effect::Copy if needs_tiles(operation) => {
                operation.pieces(TILE_BYTES, DST).for_each(|tile| pack_and_unpack(&tile));
            }
            Effect::Copy => rows::copy(operation, bypasses_caches),
        }
    }
}

/// Whether walking through the destination would lose the source's cache lines before it had used all of their elements.
fn needs_tiles(copy: &Operation) -> bool {
    let pitch = |axis: &Axis| copy.pitch(axis, SRC);
    let last_near = copy.axes.iter().rposition(|axis| pitch(axis) < CACHE_LINE).unwrap_or(0);
    // A line is used again after one sweep over these axes. Aligned pitches leave most sets of the cache unused.
    let swept = copy.axes[..last_near].iter().filter(|axis| pitch(axis) >= CACHE_LINE);
    let lines: usize = swept.clone().map(|axis| axis.len).product();
    let pitch_bits = swept.fold(4096, |bits, axis| bits | pitch(axis));
    let alignment = CACHE_LINE.max(1 << pitch_bits.trailing_zeros());
    copy.row_len < CACHE_LINE
        && lines.saturating_mul(alignment) > MAX_SWEPT_BYTES
        && !interleave::can_copy(copy)
        && !transpose::can_copy(copy)
}

/// Packs a tile in the source's order, because rows that are far apart often share a set of the cache, and then
/// unpacks it. Packing also does any conversion, and takes a repeated element only once.
///
/// # Safety
/// As for `run`, and the tile must have at most `TILE_BYTES`.
unsafe fn pack_and_unpack(tile: &Operation) {
    let mut buffer = TileBuffer::new();
    let split = Split { converts: tile.conversion().is_some(), ..Split::PLAIN };
    let Halves { outer: pack, rest: unpack, .. } = tile.split(split).at(SRC, buffer.address());
    // SAFETY: the caller vouches for the sides, and the buffer has room for the tile.
    unsafe {
        match pack.conversion() {
            Some(conversion) => convert::run(&pack, conversion),
            None => rows::copy(&pack, false),
        }
        rows::copy(&unpack, false);
    }
}

/// Runs `work` with the widest vector instructions that this CPU has. The closure and all that it calls must be inlined.
#[inline(always)]
pub fn vectorised(work: impl FnOnce()) {
    // Without the FMA instruction, `mul_add` would also be a call for each element.
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        unsafe fn with_avx2(work: impl FnOnce()) {
            work()
        }
        // SAFETY: the CPU has these instructions.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// One thread's time for an operation, in nanoseconds.
pub fn time_ns(operation: &Operation) -> f64 {
    let side_ns = |side: usize| {
        // Each row costs a cache miss, which grows with the distance from the row before.
        let pitch =
            operation.axes.iter().map(|axis| operation.pitch(axis, side)).min().unwrap_or(0);
        operation.width(side) as f64 / 8.0 + (1 + pitch.min(1024) / CACHE_LINE) as f64
    };
    // The elements of short rows are packed before they are converted, and unpacked afterwards.
    let converting_ns = match (operation.conversion(), operation.row_len) {
        (None, _) => 0.0,
        (_, len @ ..convert::MIN_UNPACKED_ROW_LEN) => len as f64,
        (_, len) => len as f64 / 4.0,
    };
    let indexed = operation.axes.iter().filter(|axis| axis.is_indexed());
    operation.rows() as f64 * (side_ns(SRC).max(side_ns(DST)) + converting_ns)
        + indexed.map(|axis| axis.len as f64).product::<f64>() * INDEX_NS
}
