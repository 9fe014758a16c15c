// What all kernels share.

// A loop over the `N` values that a thread keeps in registers.
#define FOR_EACH(k) _Pragma("unroll") for (u32 k = 0; k < N; k++)

template <typename To, typename From> INLINE To reinterpret(From from) {
    union {
        From from;
        To to;
    } both = {from};
    return both.to;
}

// A plain `?:` between two elements of an array can make AMD's compiler move the array to memory.
INLINE u32 choose(bool is_first, u32 first, u32 second) { return is_first ? first : second; }
INLINE u64 choose(bool is_first, u64 first, u64 second) { return is_first ? first : second; }
INLINE float choose(bool is_first, float first, float second) { return is_first ? first : second; }
INLINE double choose(bool is_first, double first, double second) { return is_first ? first : second; }
INLINE u32 min_of(u32 a, u32 b) { return a < b ? a : b; }

// This is exact for n < 2^31. Working out the shift is slow, so the records of tight loops have it ready.
INLINE u32 divide(u32 n, Divisor by, u32 shift) { return (high_product(n, by.magic) + n) >> shift; }
INLINE u32 divide(u32 n, Divisor by) { return divide(n, by, 32 - leading_zeros(by.value - 1)); }

// The most that a thread loads or stores at once.
struct alignas(16) Chunk {
    u32 words[4];
};

// The 16 bytes at `address`, of which only those from `start` to `end` are read. It is slow, and
// serves the two ends of a source, beyond which no byte may be read.
INLINE Chunk load_between(u64 address, u64 start, u64 end) {
    Chunk chunk = {};
#pragma unroll 1
    for (u64 byte = address; byte < address + 16; byte++) {
        u32 value = byte >= start && byte < end ? global<u8>(byte) : 0, *w = chunk.words;
        chunk = {{shift_pair(w[0], w[1], 8), shift_pair(w[1], w[2], 8), shift_pair(w[2], w[3], 8),
                  shift_pair(w[3], value, 8)}};
    }
    return chunk;
}

// The 16 bytes that start `skip` bytes into two chunks, where `skip` is below 16.
INLINE Chunk shift_chunks(Chunk low, Chunk high, u32 skip) {
    u32 w[8] = {low.words[0],  low.words[1],  low.words[2],  low.words[3],
                high.words[0], high.words[1], high.words[2], high.words[3]};
#pragma unroll
    for (u32 i = 0; i < 6; i++) w[i] = choose(skip & 8, w[i + 2], w[i]);
#pragma unroll
    for (u32 i = 0; i < 5; i++) w[i] = choose(skip & 4, w[i + 1], w[i]);
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < 4; i++) chunk.words[i] = shift_pair_by_bytes(w[i], w[i + 1], skip);
    return chunk;
}

// The 16 bytes from `start` on in a row of the source. Any of them that lie outside the row may have
// any value. A row that is the first or the last in memory has no readable bytes before or behind it.
INLINE Chunk load_from_row(u64 row, u32 width, int start, bool is_first, bool is_last) {
    u32 skip = (row + start) % 16;
    int low = start - skip, high = low + 16;
    // An aligned chunk that holds a byte of the row lies in a mapped page. No other chunk is sure to.
    bool needs_low = high > 0, needs_high = skip != 0 && high < (int)width;
    if ((is_first && low < 0) || (is_last && high + (needs_high ? 16 : 0) > (int)width))
        return load_between(row + start, row, row + width);
    Chunk chunks[2] = {};
    if (needs_low) chunks[0] = global<Chunk>(row + low);
    if (needs_high) chunks[1] = global<Chunk>(row + high);
    return shift_chunks(chunks[0], chunks[1], skip);
}

// Where aligned chunk number `column` of a row starts in that row. The first may start before it.
INLINE int chunk_start(u64 row, u32 column) { return 16 * column - (u32)(row % 16); }

// Writes only the bytes that lie in the row, since the others may be another stream's. Each store is as wide as it can
// be, so that an element stays whole if a scatter writes it twice.
INLINE void store_in_row(u64 row, u32 width, int start, const Chunk &chunk) {
    int left = width - start;
    u32 mask = (1u << (left < 16 ? left : 16)) - (1u << (start < 0 ? -start : 0));
    if (mask == 0xFFFF) {
        global<Chunk>(row + start) = chunk;
        return;
    }
#pragma unroll
    for (u32 i = 0; i < 4; i++) {
        u32 bytes = mask >> 4 * i & 15;
        if (bytes == 15) {
            global<u32>(row + start + 4 * i) = chunk.words[i];
        } else if (bytes) {
#pragma unroll
            for (u32 j = 0; j < 4; j += 2) {
                u32 pair = bytes >> j & 3, value = chunk.words[i] >> 8 * j;
                if (pair == 3) global<u16>(row + start + 4 * i + j) = value;
                else if (pair) global<u8>(row + start + 4 * i + j + pair / 2) = value >> pair / 2 * 8;
            }
        }
    }
}

// Several elements that are loaded or stored at once.
template <typename Part, u32 PARTS> struct alignas(sizeof(Part) * PARTS) Vector {
    Part parts[PARTS];
};

// A position in each side's indices and in the scales, relative to the job's first row.
struct Items {
    int src, dst, channel;
};

INLINE void add_steps(Items &items, Steps steps, u32 count) {
    items.src += count * steps.src, items.dst += count * steps.dst, items.channel += count * steps.channel;
}
