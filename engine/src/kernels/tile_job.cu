// The jobs of the tile kernels, which reorder and convert elements on their way through shared memory.
//
// A tile is a box of the operation. A block moves it in two steps:
//
// 1. It loads the tile's source into shared memory, in the source's own order. A "run" is one stretch
//    of the source, and is loaded as aligned chunks.
// 2. It writes the destination. A "segment" is one stretch of the destination, and a "position" is an
//    element's index in its segment. Each thread reads ("picks") four elements from shared memory and
//    stores them as one aligned "word", for one segment after another. A segment's "head" comes before its
//    first word. That and what follows its last word are its "edges", which are stored one by one.
//
// An element's place in shared memory is an offset for its segment plus an offset for its position. So
// a pick is cheap in any order of axes.

// A thread loads up to this many chunks. It works on several words at a time, so that its reads of shared
// memory overlap, and so that each branch on the job's kind serves many elements.
const u32 TILE_THREADS = 256, LOADS = 5, PICKS = 4, WORDS_AT_ONCE = 4;

// An address in shared memory has an element's channel in the bits from this one on.
const u32 CHANNEL_SHIFT = 16, MOST_CHANNELS = 32, MOST_POSITIONS = 512;

// This is exact if n times the divisor is below 2^31.
struct SmallDivisor {
    u32 value, magic;
};

INLINE u32 divide(u32 n, SmallDivisor by) { return high_product(2 * n, by.magic); }

struct Digit {
    SmallDivisor count;
    u16 step, last;
    int shared;
    i64 global;
};

// Where some digits start in a job, how many there are, and the product of their counts.
struct Digits {
    u16 at, len;
    u32 total;
};

struct GridAxis {
    Divisor count;
    u32 step, last;
    i64 src, dst;
};

// What a block needs to load a tile.
struct Loading {
    u64 src, dst;
    Span span;
    Digits runs, segments;
    SmallDivisor chunks_per_run;
    u32 tiles, run_bytes, element_origin, head_mask;
    u16 src_list, dst_list;
    u8 grid_len, entry_axis, channel_axis, overlap_axis;
};

// What it needs to write one.
struct Writing {
    Digits positions;
    SmallDivisor words_per_segment, edges_per_segment;
    int position_stride;
    u32 tile_bytes, segment_count, segments_at_once;
    u16 conversion;
    u8 swizzle_shift, swizzle_mask, from_bytes, to_bytes, has_edges, has_position_table, has_heads_in_table,
        has_channels, has_channels_in_words, unused[5];
};

// The job's grid axes follow this.
struct TilesJob {
    Loading loading;
    Writing writing;
};

// Spreads the words of shared memory over its banks, in the way that suits this tile's strides.
INLINE u32 swizzled(const Writing &job, u32 address) {
    return address ^ (address >> job.swizzle_shift & job.swizzle_mask);
}

// Three tables follow the tile in shared memory: of the scales, for the segments, and for the positions.
struct alignas(16) Segment {
    // That of its first word.
    u64 address;
    int shared;
    // `first_entry` is how far into the table of positions those of its first word are.
    u16 head, first_entry;
};

INLINE u32 scale_entry(const Writing &job, u32 channel) {
    return shared_start() + job.tile_bytes + sizeof(Scale) * channel;
}
INLINE u32 segment_entry(const Writing &job, u32 segment) {
    return scale_entry(job, MOST_CHANNELS) + sizeof(Segment) * segment;
}

// The last segment's entry is repeated this often, so that each thread finds one for each of its words.
const u32 SPARE_SEGMENTS = WORDS_AT_ONCE - 1;

// Row `h` of this table has the offsets of the positions from `h` on. So whatever a segment's head, those of
// a word are one aligned chunk. If the destination has gaps, row 1 has its offsets instead.
INLINE u32 position_entry(const Writing &job, u32 row, u32 index) {
    return segment_entry(job, job.segment_count + SPARE_SEGMENTS) + 4 * (row * (MOST_POSITIONS + PICKS) + index);
}

struct Offsets {
    int shared;
    i64 global;
};

// Splits each index into one digit for each axis, and adds each digit times its strides to `offsets`.
// With `HAS_STEPS`, a digit counts parts of its axis, and the last part is moved back to end with it.
template <bool HAS_STEPS, u32 N, typename Table>
INLINE void add_digits(const Table &table, u32 at, Digits digits, u32 (&indices)[N], Offsets (&offsets)[N]) {
#pragma unroll 1
    for (u32 d = 0; d < digits.len; d++) {
        Digit digit = read<Digit>(table, at + digits.at + d * WORDS_OF<Digit>);
#pragma unroll
        for (u32 k = 0; k < N; k++) {
            u32 next = divide(indices[k], digit.count), value = indices[k] - next * digit.count.value;
            if (HAS_STEPS) value = least(value * digit.step, digit.last);
            offsets[k].shared += value * digit.shared;
            offsets[k].global += value * digit.global;
            indices[k] = next;
        }
    }
}

struct Tile {
    // The list has added `moved` to the source.
    u64 src, dst, moved;
    u32 channel;
    // Where tiles overlap, each one's words cover the edges of its neighbours.
    bool reads, writes, is_between_others;
};

template <typename Table> INLINE Tile locate_tile(const Table &table, u32 at, const Loading &job, u32 number) {
    u64 src = job.src, dst = job.dst, moved = 0;
    u32 entry = 0, channel = 0;
    bool is_between_others = false;
#pragma unroll 1
    for (u32 axis = 0; axis < job.grid_len; axis++) {
        GridAxis grid = read<GridAxis>(table, at + WORDS_OF<TilesJob> + axis * WORDS_OF<GridAxis>);
        u32 next = divide(number, grid.count), start = least((number - next * grid.count.value) * grid.step, grid.last);
        src += start * grid.src;
        dst += start * grid.dst;
        if (axis == job.entry_axis) entry = start;
        if (axis == job.channel_axis) channel = start;
        if (axis == job.overlap_axis) is_between_others = start != 0 && start != grid.last;
        number = next;
    }
    bool writes = move_to_entry(table, at, job.dst_list, entry, dst),
         reads = move_to_entry(table, at, job.src_list, entry, moved);
    return {src + moved, dst, moved, channel, reads, writes, is_between_others};
}
