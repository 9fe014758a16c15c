//! The records at the start of a tile job.

use super::digits::{Digits, SmallDivisor};
use crate::kernels::records::{Span, record};

record! {
    pub struct Loading {
        /// The first tile's addresses: the lowest byte of its first run, and the start of its first segment.
        pub start: [usize; 2],
        pub span: Span,
        pub runs: Digits,
        pub segments: Digits,
        pub chunks_per_run: SmallDivisor,
        pub tile_count: u32,
        pub run_bytes: u32,
        /// The distance from a run's lowest byte to its element with indices 0, which flipped axes move.
        pub element_origin: u32,
        /// The bits of an entry's offset in the source that also move it in shared memory.
        pub entry_mask: u32,
        /// How many words into the job these records lie, or 0.
        pub lists: [u16; 2],
        /// The entries in a tile. It is 1 if there are no lists.
        pub entry_count: u16,
        /// Where these tables are in shared memory. The entries follow the tiles.
        pub tiles_at: u16,
        pub runs_at: u16,
        pub grid_len: u8,
        /// These count along the grid's axes.
        pub entry_axis: u8,
        pub channel_axis: u8,
        pub overlap_axis: u8,
        /// Whether the span is that of each entry, and not that of all together.
        pub moves_span: u8,
        /// A segment's first word is at an address in which these bits are 0.
        pub head_mask: u8,
    }
}

record! {
    pub struct Writing {
        pub positions: Digits,
        pub words_per_segment: SmallDivisor,
        pub edges_per_segment: SmallDivisor,
        /// The distance between positions in shared memory, or 0 if they have a table.
        pub position_stride: i32,
        /// A shift and a mask, as `swizzle.rs` explains.
        pub swizzle: [u32; 2],
        pub flags: u32,
        pub segment_count: u32,
        pub element_sizes: [u32; 2],
        /// The segments in which a block's threads each have one word. It is 0 if they have no words.
        pub segments_at_once: u16,
        /// Where these tables are in shared memory.
        pub scales_at: u16,
        pub segments_at: u16,
        pub positions_at: u16,
        pub position_row_bytes: u16,
        /// How many words into the job the conversion lies, or 0.
        pub conversion: u16,
    }
}

/// The bits of `Writing::flags`.
pub const HAS_EDGES: u32 = 1;
pub const HAS_POSITION_TABLE: u32 = 2;
/// A word's positions depend on its segment's head.
pub const HAS_HEADS_IN_TABLE: u32 = 4;
/// A place in shared memory may have a channel, or the mark of a missing source.
pub const HAS_TAGS: u32 = 8;
/// The segments that a thread writes at once start side by side in the source.
pub const PICKS_ACROSS: u32 = 16;
pub const CONVERTS: u32 = 32;
pub const IS_SCALED: u32 = 64;
/// The elements of one word have several scales.
pub const HAS_CHANNELS_IN_WORDS: u32 = 128;
pub const MAY_MISS_SOURCES: u32 = 256;

record! {
    pub struct TilesJob { pub loading: Loading, pub writing: Writing }
}
