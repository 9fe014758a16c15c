// The jobs of the tile kernels, which reorder and convert elements on their way through shared memory.
//
// A tile is a box of the operation. A block moves it in three steps:
//
// 1. It finds the tile's "runs", which are the stretches of the source.
// 2. It loads those as aligned chunks into shared memory, in the source's own order.
// 3. It writes the destination. A "segment" is one stretch of the destination, and a "position" is an
//    element's index in its segment. Each thread reads ("picks") four elements from shared memory and
//    stores them as one aligned "word", for one segment after another. A segment's "head" comes before its
//    first word. That and what follows its last word are its "edges", which are stored one by one.
//
// An element's place in shared memory is an offset for its segment plus an offset for its position. So
// a pick is cheap in any order of axes.
//
// A block moves a "series" of one job's tiles, which share some of their set-up. The job starts at word 0 of
// the table that these functions get.

// A thread loads up to this many chunks. It works on several words at a time, so that its reads of shared
// memory overlap, and so that each branch on the job's kind serves many elements.
const u32 TILE_THREADS = 256, LOADS = 5, PICKS = 4, WORDS_AT_ONCE = 4, LONGEST_SERIES = 16;

// An element's place has tags above its address: its channel, and whether its entry has no source.
const u32 CHANNEL_SHIFT = 16, MOST_CHANNELS = 32, NO_SOURCE = 1 << 30;

// A list moves a missing entry by this much, which makes each of its addresses negative.
const u64 MISSING = 1ull << 63;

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

struct Digits {
    u16 at;
    u8 len, entry_digit;
    u32 total;
};

struct GridAxis {
    Divisor count;
    u32 step, last;
    i64 src, dst;
};

// What a block needs to find a tile and to load it.
struct Loading {
    u64 src, dst;
    Span span;
    Digits runs, segments;
    SmallDivisor chunks_per_run;
    u32 tile_count, run_bytes, element_origin, entry_mask;
    u16 src_list, dst_list, entry_count, tiles_at, runs_at;
    u8 grid_len, entry_axis, channel_axis, overlap_axis, moves_span, head_mask;
};

// What it needs to write one.
struct Writing {
    Digits positions;
    SmallDivisor words_per_segment, edges_per_segment;
    int position_stride;
    u32 swizzle_shift, swizzle_mask, flags;
    u32 segment_count, from_bytes, to_bytes;
    u16 segments_at_once, scales_at, segments_at, positions_at, position_row_bytes, conversion;
};

enum Flag : u32 {
    HAS_EDGES = 1,
    HAS_POSITION_TABLE = 2,
    HAS_HEADS_IN_TABLE = 4,
    HAS_TAGS = 8,
    PICKS_ACROSS = 16,
    CONVERTS = 32,
    IS_SCALED = 64,
    HAS_CHANNELS_IN_WORDS = 128,
    MAY_MISS_SOURCES = 256,
};

// The job's grid axes follow this.
struct TilesJob {
    Loading loading;
    Writing writing;
};

INLINE bool has_lists(const Loading &job) { return job.src_list || job.dst_list; }

// Spreads the words of shared memory over its banks, in the way that suits this tile's strides.
INLINE u32 swizzled(const Writing &job, u32 address) {
    return address ^ (address >> job.swizzle_shift & job.swizzle_mask);
}

// Stores a chunk of the source. The swizzle moves its words too, but storing each alone would make threads
// wait for each other's banks.
INLINE void put_chunk(const Writing &job, u32 target, const u32 (&words)[4]) {
    u32 address = swizzled(job, target), pairs[4];
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < 4; i++) pairs[i] = choose(address & 8, words[i ^ 2], words[i]);
#pragma unroll
    for (u32 i = 0; i < 4; i++) chunk.words[i] = choose(address & 4, pairs[i ^ 1], pairs[i]);
    shared<Chunk>(address & ~15) = chunk;
}

// These are the items of the tables in shared memory.
struct alignas(16) Tile {
    u64 src, dst;
    u32 channel, first_entry;
    // Where tiles overlap, each one's words cover the edges of its neighbours.
    u32 is_between_others;
};

// How far the lists move one entry.
struct alignas(16) Entry {
    u64 src, dst;
};

const u32 CUT_FIRST = 1, CUT_LAST = 2;

// The whole chunks of a run, and where they go.
struct alignas(16) Run {
    u64 address;
    u16 target, bytes;
    // How far into its first chunk it starts.
    u16 skip;
    // Its first or its last chunk is cut off if that reaches beyond the source's span.
    u16 cuts;
};

struct alignas(16) Segment {
    // That of its first word. It is negative if the segment is not to be written.
    u64 address;
    int shared;
    // `first_position` is how many bytes into the table of positions those of its first word are.
    u16 head, first_position;
};

template <typename T> INLINE T &item(u32 table, u32 index) {
    return shared<T>(shared_start() + table + sizeof(T) * index);
}

INLINE Tile &tile_of(const Loading &job, u32 turn) { return item<Tile>(job.tiles_at, turn); }
INLINE Entry &entry_of(const Loading &job, u32 index) {
    return item<Entry>(job.tiles_at + LONGEST_SERIES * sizeof(Tile), index);
}

// The table of segments has this many more, so that each thread finds one for each of its words.
const u32 SPARE_SEGMENTS = WORDS_AT_ONCE - 1;

// Row `h` of the table of positions has the offsets of those from `h` on. So whatever a segment's head, those
// of a word are one aligned chunk. If the destination has gaps, row 1 has its offsets instead.
INLINE int &position_of(const Writing &job, u32 row, u32 index) {
    return item<int>(job.positions_at + row * job.position_row_bytes, index);
}

// Where a run, a segment or a position lies in its tile. Only `shared` includes what the lists add.
struct Offsets {
    int shared;
    i64 global;
    Entry entry;
};

// Splits an index into one digit for each axis, and adds up each digit times its strides.
// With `HAS_STEPS`, a digit counts parts of its axis, and the last part is moved back to end with it.
template <bool HAS_STEPS, typename Table>
INLINE Offsets add_digits(const Table &table, const Loading &job, Digits digits, u32 index) {
    Offsets offsets = {};
    u32 entry = 0;
#pragma unroll 1
    for (u32 d = 0; d < digits.len; d++) {
        Digit digit = read<Digit>(table, digits.at + d * WORDS_OF<Digit>);
        u32 next = divide(index, digit.count), value = index - next * digit.count.value;
        if (HAS_STEPS) value = least(value * digit.step, digit.last);
        offsets.shared += value * digit.shared;
        offsets.global += value * digit.global;
        if (d == digits.entry_digit) entry = value;
        index = next;
    }
    if (digits.entry_digit < digits.len) {
        offsets.entry = entry_of(job, entry);
        offsets.shared += offsets.entry.src == MISSING ? NO_SOURCE : (u32)offsets.entry.src & job.entry_mask;
    }
    return offsets;
}
