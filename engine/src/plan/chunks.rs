//! Cuts a staged copy into chunks that each fit a pinned slot.

use crate::shape::{Offset, Region};
use crate::short_list::MOST_AXES;

/// A piece of a region, at some of the region's offsets.
pub struct Chunk<'a> {
    piece: Region,
    offsets: &'a [Offset],
    host_side: usize,
}

/// The most slots that one copy uses, and so the most chunks that it has under way.
pub const SLOTS_IN_A_COPY: usize = 4;

/// In a slot, each copy starts at a multiple of this, so that a kernel can take whole words.
const ALIGNMENT: usize = 16;

/// The driver uploads this much without waiting for the stream. With one slot to hold it, so do we.
const LEAST_CHUNK_BYTES: usize = 1 << 20;

/// The size of each slot for `copies` copies of a region, if a slot can have `most_bytes`. A large
/// copy is cut into a chunk for each slot at least, so that the CPU's steps overlap with the GPU's.
pub fn slot_bytes(region: &Region, copies: usize, most_bytes: usize) -> usize {
    let one = region.bytes().next_multiple_of(ALIGNMENT);
    let whole = one.saturating_mul(copies);
    // A chunk holds whole copies. With more chunks than slots, one would have to wait for the stream.
    let share = if copies >= SLOTS_IN_A_COPY {
        one.saturating_mul(copies.div_ceil(SLOTS_IN_A_COPY))
    } else {
        whole / SLOTS_IN_A_COPY
    };
    share.max(LEAST_CHUNK_BYTES).min(most_bytes).min(whole).next_multiple_of(ALIGNMENT)
}

/// Chunks of at most `limit` bytes, which must be a multiple of 16, in the order of the host's side.
pub fn chunks<'a>(
    region: &'a Region,
    offsets: &'a [Offset],
    host_side: usize,
    limit: usize,
) -> impl Iterator<Item = Chunk<'a>> + Clone {
    let in_each = (limit / region.bytes().next_multiple_of(ALIGNMENT)).max(1);
    offsets.chunks(in_each).flat_map(move |offsets| {
        region.pieces(limit, MOST_AXES, host_side).map(move |piece| Chunk {
            piece,
            offsets,
            host_side,
        })
    })
}

impl Chunk<'_> {
    /// The step into the slot at `address`, and the step out of it.
    pub fn steps(&self, address: usize) -> [(Region, Vec<Offset>); 2] {
        let spacing = self.piece.bytes().next_multiple_of(ALIGNMENT);
        self.piece.through_each(self.offsets, address, spacing, self.host_side)
    }
}
