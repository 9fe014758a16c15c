// Kernels that reorder elements on their way through shared memory.
//
// A block copies one tile, which is a box of the view, in two steps:
//
// 1. It loads the tile's source into shared memory, in the source's own order. A "run" is one stretch
//    of the source, and is loaded as aligned "chunks" of 16 bytes.
// 2. It writes the destination. A "segment" is one stretch of the destination, and a "position" is an
//    element's index in its segment. Each thread reads ("picks") the elements of one 4-byte word from
//    shared memory and stores that word, for one segment after another.
//
// An element's place in shared memory is an offset for its segment plus an offset for its position.
// A thread keeps its positions' offsets in registers, so a pick is cheap in any order of axes.
//
// `plan/tiles/parameter.rs` explains the fields of the structs.

// The most chunks that one thread loads.
const u32 LOADS = 5;

// This is exact if n times the divisor is below 2^31.
struct SmallDivisor {
    u32 value, magic;
};

INLINE u32 divide(u32 n, SmallDivisor by) { return __umulhi(2 * n, by.magic); }

struct Digit {
    SmallDivisor count;
    u16 step, last;
    int shared;
    i64 global;
};

struct Digits {
    u32 len, total;
    Digit digits[8];
};

struct GridAxis {
    Divisor count;
    u32 step, last;
    i64 src, dst;
};

struct Tiles {
    u64 src, dst, span_start, span_end;
    SmallDivisor chunks_per_run, words_per_segment;
    u32 run_bytes, element_origin, tile_bytes, tabled_positions;
    u32 swizzle_shift, swizzle_mask, element_size, grid_len;
    Digits runs, positions, segments;
    GridAxis grid[20];
};

extern __shared__ Chunk shared_memory[];

// The tests' emulator defines this to check each access.
#ifndef SHARED_OFFSET
#define SHARED_OFFSET(offset) offset
#endif

template <typename T> INLINE T &shared(u32 offset) { return *(T *)((char *)shared_memory + SHARED_OFFSET(offset)); }

// Spreads the words of shared memory over its banks, in the way that suits this tile's strides.
INLINE u32 swizzled(const Tiles &job, u32 offset) { return offset ^ (offset >> job.swizzle_shift & job.swizzle_mask); }

struct Offsets {
    int shared;
    i64 global;
};

// Splits each index into one digit for each axis, and adds each digit times its strides to `offsets`.
// With `HAS_STEPS`, a digit counts parts of its axis, and the last part is moved back to end with it.
template <bool HAS_STEPS, u32 N> INLINE void locate(const Digits &list, u32 (&indices)[N], Offsets (&offsets)[N]) {
#pragma unroll 1
    for (u32 d = 0; d < list.len; d++) {
        Digit digit = list.digits[d];
#pragma unroll
        for (u32 k = 0; k < N; k++) {
            u32 next = divide(indices[k], digit.count), value = indices[k] - next * digit.count.value;
            if (HAS_STEPS) value = min(value * digit.step, (u32)digit.last);
            offsets[k].shared += value * digit.shared;
            offsets[k].global += value * digit.global;
            indices[k] = next;
        }
    }
}

// Three tables follow the tile in shared memory: each segment's address in the destination, each
// segment's offset in the tile, and each position's offset in the tile.
INLINE u32 segment_offsets(const Tiles &job) { return job.tile_bytes + 8 * job.segments.total; }
INLINE u32 position_offsets(const Tiles &job) { return job.tile_bytes + 12 * job.segments.total; }

INLINE void load_tile(const Tiles &job, u32 tile, Move move) {
    u64 src = job.src + move.src, dst = job.dst + move.dst;
    u32 rest = tile;
#pragma unroll 1
    for (u32 axis = 0; axis < job.grid_len; axis++) {
        GridAxis grid = job.grid[axis];
        u32 next = divide(rest, grid.count), start = min((rest - next * grid.count.value) * grid.step, grid.last);
        src += start * grid.src;
        dst += start * grid.dst;
        rest = next;
    }

    u32 runs[LOADS], columns[LOADS];
    Offsets offsets[LOADS];
#pragma unroll
    for (u32 k = 0; k < LOADS; k++) {
        u32 index = k * BLOCK_THREADS + threadIdx.x;
        runs[k] = divide(index, job.chunks_per_run);
        // If the tile does not need this load, its column is set beyond any run, so it is skipped below.
        columns[k] = runs[k] < job.runs.total ? 16 * (index - runs[k] * job.chunks_per_run.value) : ~0u;
        offsets[k] = {(int)(src % 16), (i64)src};
    }
    locate<false>(job.runs, runs, offsets);

    // A run has the same alignment in both memories, so its chunks are aligned in both.
    Chunk chunks[LOADS];
    int targets[LOADS];
    u64 span_start = job.span_start + move.src, span_end = job.span_end + move.src;
#pragma unroll
    for (u32 k = 0; k < LOADS; k++) {
        u32 skip = offsets[k].shared & 15;
        u64 address = (offsets[k].global & ~15ll) + columns[k];
        targets[k] = columns[k] < skip + job.run_bytes ? offsets[k].shared - skip + columns[k] : -1;
        if (targets[k] < 0) continue;
        if (address >= span_start && address + 16 <= span_end) chunks[k] = global<Chunk>(address);
        else chunks[k] = load_between(address, span_start, span_end);
    }

    // The tables are made while the loads are in flight.
#pragma unroll 1
    for (u32 segment = threadIdx.x; segment < job.segments.total; segment += BLOCK_THREADS) {
        u32 index[1] = {segment};
        Offsets offset[1] = {{(int)(job.element_origin + src % 16), (i64)dst}};
        locate<true>(job.segments, index, offset);
        shared<u64>(job.tile_bytes + 8 * segment) = offset[0].global;
        shared<int>(segment_offsets(job) + 4 * segment) = offset[0].shared;
    }
#pragma unroll 1
    for (u32 position = threadIdx.x; position < job.tabled_positions; position += BLOCK_THREADS) {
        u32 index[1] = {position};
        Offsets offset[1] = {};
        locate<false>(job.positions, index, offset);
        shared<int>(position_offsets(job) + 4 * position) = offset[0].shared;
    }

#pragma unroll
    for (u32 k = 0; k < LOADS; k++) {
        if (targets[k] < 0) continue;
        u32 target = swizzled(job, targets[k]);
#pragma unroll
        for (u32 i = 0; i < 4; i++) shared<u32>(target ^ 4 * i) = chunks[k].words[i];
    }
}

// With `IS_ALIGNED`, every segment starts and ends at a multiple of 4 bytes. Otherwise a segment may
// start part-way through a word, which shifts earlier elements into each thread's word. So a thread
// also keeps the offsets of the elements just before its own.
template <typename Element, bool IS_ALIGNED, bool IS_SWIZZLED> INLINE void store_words(const Tiles &job) {
    const int PICKS = 4 / sizeof(Element), EARLIER = IS_ALIGNED ? 0 : PICKS - 1;
    u32 first = divide(threadIdx.x, job.words_per_segment), word = threadIdx.x - first * job.words_per_segment.value;
    u32 at_once = divide(BLOCK_THREADS, job.words_per_segment);
    if (first >= at_once) return;
    int kept[EARLIER + PICKS];
#pragma unroll
    for (int k = 0; k < EARLIER + PICKS; k++) {
        u32 position = min(word * PICKS + k - EARLIER, job.positions.total - 1);
        kept[k] = shared<int>(position_offsets(job) + 4 * position);
    }

#pragma unroll 4
    for (u32 segment = first; segment < job.segments.total; segment += at_once) {
        u64 start = shared<u64>(job.tile_bytes + 8 * segment);
        u32 base = shared<u32>(segment_offsets(job) + 4 * segment);
        u32 late = IS_ALIGNED ? 0 : (u32)start % 4 / sizeof(Element);
        int offsets[EARLIER + PICKS];
#pragma unroll
        for (int k = 0; k < EARLIER + PICKS; k++) offsets[k] = kept[k];
#pragma unroll
        for (int by = (EARLIER + 1) / 2; by > 0; by /= 2)
#pragma unroll
            for (int k = EARLIER + PICKS - 1; k >= by; k--) offsets[k] = late & by ? offsets[k - by] : offsets[k];

        u32 elements[PICKS], value = 0;
#pragma unroll
        for (int k = 0; k < PICKS; k++) {
            u32 offset = base + offsets[EARLIER + k];
            elements[k] = shared<Element>(IS_SWIZZLED ? swizzled(job, offset) : offset);
            value += elements[k] << 8 * sizeof(Element) * k;
        }
        u64 address = (IS_ALIGNED ? start : start & ~3ull) + 4 * word;
        u32 position = word * PICKS - late;
        if (IS_ALIGNED || position <= job.positions.total - PICKS) {
            global<u32>(address) = value;
        } else {
#pragma unroll
            for (int k = 0; k < PICKS; k++)
                if (position + k < job.positions.total) global<Element>(address + k * sizeof(Element)) = elements[k];
        }
    }
}

// Elements of one byte take four picks for each word, so for them it pays to skip an empty swizzle.
template <typename Element, bool IS_ALIGNED> INLINE void copy_tile(const Tiles &job) {
    load_tile(job, blockIdx.x, {});
    __syncthreads();
    if (sizeof(Element) == 1 && job.swizzle_mask == 0) store_words<Element, IS_ALIGNED, false>(job);
    else store_words<Element, IS_ALIGNED, true>(job);
}

KERNEL(5) tiles_1(Tiles job) { copy_tile<u8, true>(job); }
KERNEL(5) tiles_2(Tiles job) { copy_tile<u16, true>(job); }
KERNEL(5) tiles_4(Tiles job) { copy_tile<u32, true>(job); }
KERNEL(5) tiles_1_unaligned(Tiles job) { copy_tile<u8, false>(job); }
KERNEL(5) tiles_2_unaligned(Tiles job) { copy_tile<u16, false>(job); }

INLINE void store_any_words(const Tiles &job) {
    if (job.element_size == 1) store_words<u8, false, true>(job);
    else if (job.element_size == 2) store_words<u16, false, true>(job);
    else store_words<u32, true, true>(job);
}

KERNEL(5) tiles_at_places(Tiles job, Places places) {
    load_tile(job, blockIdx.x, in_bytes(places.offsets[blockIdx.y], places.shift));
    __syncthreads();
    store_any_words(job);
}

// Each warp writes one aligned line of 128 bytes, since the link to the host is slow for partial lines.
// That link leaves enough time to work out each element's offset when it is needed.
INLINE void store_lines(const Tiles &job) {
    u32 size = job.element_size, segment_bytes = job.positions.total * size;
#pragma unroll 1
    for (u32 word = threadIdx.x; word < job.segments.total * job.words_per_segment.value; word += BLOCK_THREADS) {
        u32 segment = divide(word, job.words_per_segment), value = 0;
        u64 start = shared<u64>(job.tile_bytes + 8 * segment);
        u32 base = shared<u32>(segment_offsets(job) + 4 * segment);
        int first = 4 * (word - segment * job.words_per_segment.value) - (u32)(start % 128);
        bool is_whole = first >= 0 && first + 4u <= segment_bytes;
#pragma unroll 1
        for (u32 k = 0; k < 4; k++) {
            u32 byte = first + k, position[1] = {byte >> size / 2};
            if (byte >= segment_bytes) continue;
            Offsets offset[1] = {};
            locate<false>(job.positions, position, offset);
            u32 picked = shared<u8>(swizzled(job, base + offset[0].shared + (byte & (size - 1))));
            if (is_whole) value |= picked << 8 * k;
            else global<u8>(start + byte) = picked;
        }
        if (is_whole) global<u32>(start + first) = value;
    }
}

// A copy to or from the host gets a small grid, so each block copies one tile after another.
template <bool IS_TO_HOST> INLINE void copy_many_tiles(const Tiles &job, const Places &places, u32 tiles) {
#pragma unroll 1
    for (u32 place = blockIdx.y; place < places.count; place += gridDim.y) {
#pragma unroll 1
        for (u32 tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
            load_tile(job, tile, in_bytes(places.offsets[place], places.shift));
            __syncthreads();
            if (IS_TO_HOST) store_lines(job);
            else store_any_words(job);
            __syncthreads();
        }
    }
}

KERNEL(2) tiles_from_host(Tiles job, Places places, u32 tiles) { copy_many_tiles<false>(job, places, tiles); }
KERNEL(2) tiles_to_host(Tiles job, Places places, u32 tiles) { copy_many_tiles<true>(job, places, tiles); }
