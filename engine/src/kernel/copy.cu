// The copy kernels. `cargo xtask generate` compiles this file to `copy.ptx`.
//
// A region is a box of units: words of one size, or 16-byte chunks of the destination. Neighbouring
// threads take neighbouring units. For small words one axis of the box is cut into steps and a
// thread moves one word of each, so that it divides once and has enough loads in flight.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define INLINE __device__ __forceinline__

// `job.rs` and `table.rs` mirror these, down to `Table`, and explain the fields.
const u32 BLOCK_THREADS = 256;
const u32 TABLE_BYTES = 4088;

__device__ constexpr u32 steps_of(u32 word) { return word == 1 ? 8 : 16 / word; }

struct Divisor {
    u32 value, magic;
};

struct Linear {
    u64 address, pitch, slice_pitch;
};

struct Job {
    Linear src, dst;
    Divisor columns, rows;
    u32 slices, width, cut_length;
    u16 cut_axis, unit;
};

struct Run {
    Job job;
    u32 first_block;
    u16 first_offset, unused;
};

struct Offset {
    int src, dst;
};

struct Table {
    u64 run_count;
    union {
        Run runs[TABLE_BYTES / sizeof(Run)];
        Offset offsets[TABLE_BYTES / sizeof(Offset)];
    };
};

struct alignas(16) Chunk {
    u32 words[4];
};

template <typename T> INLINE T &global(u64 address) { return *(T *)__cvta_global_to_generic(address); }

// Exact for n < 2^31.
INLINE u32 divide(u32 n, Divisor by) { return (__umulhi(n, by.magic) + n) >> (32 - __clz(by.value - 1)); }

INLINE u64 row_at(const Linear &side, u32 y, u32 z) { return side.address + z * side.slice_pitch + y * side.pitch; }

template <typename T> INLINE T along(u32 axis, T x, T y, T z) { return axis == 0 ? x : axis == 1 ? y : z; }

template <typename Word> INLINE void copy_words(const Job &job, u32 x, u32 y, u32 z) {
    const u32 STEPS = steps_of(sizeof(Word));
    u64 src = row_at(job.src, y, z) + x * sizeof(Word), dst = row_at(job.dst, y, z) + x * sizeof(Word);
    u32 step = along(job.cut_axis, job.columns.value, job.rows.value, job.slices);
    u32 remaining = job.cut_length - along(job.cut_axis, x, y, z);
    u64 src_step = step * along<u64>(job.cut_axis, sizeof(Word), job.src.pitch, job.src.slice_pitch);
    u64 dst_step = step * along<u64>(job.cut_axis, sizeof(Word), job.dst.pitch, job.dst.slice_pitch);
    Word words[STEPS];
#pragma unroll
    for (u32 k = 0; k < STEPS; k++)
        if (k == 0 || k * step < remaining) words[k] = global<Word>(src + k * src_step);
#pragma unroll
    for (u32 k = 0; k < STEPS; k++)
        if (k == 0 || k * step < remaining) global<Word>(dst + k * dst_step) = words[k];
}

// The 16 bytes at `address`, from the two aligned chunks that hold them.
INLINE Chunk load_unaligned(u64 address) {
    u32 skip = address % 16;
    Chunk low = global<Chunk>(address - skip), high = global<Chunk>(address - skip + 16);
    u32 w[8] = {low.words[0],  low.words[1],  low.words[2],  low.words[3],
                high.words[0], high.words[1], high.words[2], high.words[3]};
#pragma unroll
    for (u32 i = 0; i < 6; i++) w[i] = skip & 8 ? w[i + 2] : w[i];
#pragma unroll
    for (u32 i = 0; i < 5; i++) w[i] = skip & 4 ? w[i + 1] : w[i];
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < 4; i++) chunk.words[i] = __funnelshift_r(w[i], w[i + 1], skip * 8);
    return chunk;
}

// Reads only the bytes whose bit is set in `mask`.
INLINE Chunk load_part(u64 address, u32 mask) {
    Chunk chunk = {};
#pragma unroll
    for (u32 i = 0; i < 16; i++)
        if (mask >> i & 1) chunk.words[i / 4] |= (u32)global<u8>(address + i) << i % 4 * 8;
    return chunk;
}

// Writes only the bytes whose bit is set in `mask`, since the others may be another stream's.
INLINE void store_part(u64 address, const Chunk &chunk, u32 mask) {
#pragma unroll
    for (u32 i = 0; i < 4; i++) {
        u32 bytes = mask >> 4 * i & 15;
        if (bytes == 15) {
            global<u32>(address + 4 * i) = chunk.words[i];
        } else if (bytes) {
#pragma unroll
            for (u32 j = 0; j < 4; j++)
                if (bytes >> j & 1) global<u8>(address + 4 * i + j) = chunk.words[i] >> 8 * j;
        }
    }
}

// Wide rows at odd alignments: aligned loads and stores, with the bytes shifted in between.
INLINE void copy_chunk(const Job &job, u32 x, u32 y, u32 z) {
    u64 dst_row = row_at(job.dst, y, z);
    int start = 16 * x - (u32)(dst_row % 16), left = job.width - start;
    if (left <= 0) return;
    u32 mask = (1u << (left < 16 ? left : 16)) - (1u << (start < 0 ? -start : 0));
    u64 src = row_at(job.src, y, z) + start, dst = dst_row + start;

    // Only the source's span is known to be mapped.
    u64 span_end = row_at(job.src, job.rows.value - 1, job.slices - 1) + job.width;
    bool is_inside = src - src % 16 >= job.src.address && src - src % 16 + 32 <= span_end;
    Chunk chunk = is_inside ? load_unaligned(src) : load_part(src, mask);
    if (mask == 0xFFFF)
        global<Chunk>(dst) = chunk;
    else
        store_part(dst, chunk, mask);
}

template <void copy_unit(const Job &, u32, u32, u32)> INLINE void copy_block(const Job &job, u32 block) {
    u32 thread = block * BLOCK_THREADS + threadIdx.x;
    u32 line = divide(thread, job.columns), x = thread - line * job.columns.value;
    u32 z = divide(line, job.rows), y = line - z * job.rows.value;
    if (z < job.slices) copy_unit(job, x, y, z);
}

#define KERNEL extern "C" __global__ __launch_bounds__(BLOCK_THREADS, 8) void

// One kernel for each unit: a small copy's time is mostly that of fetching its instructions.
KERNEL copy_1(Job job) { copy_block<copy_words<u8>>(job, blockIdx.x); }
KERNEL copy_2(Job job) { copy_block<copy_words<u16>>(job, blockIdx.x); }
KERNEL copy_4(Job job) { copy_block<copy_words<u32>>(job, blockIdx.x); }
KERNEL copy_8(Job job) { copy_block<copy_words<u64>>(job, blockIdx.x); }
KERNEL copy_16(Job job) { copy_block<copy_words<Chunk>>(job, blockIdx.x); }
KERNEL copy_chunks(Job job) { copy_block<copy_chunk>(job, blockIdx.x); }

INLINE void copy_any(const Job &job, u32 x, u32 y, u32 z) {
    if (job.unit == 0) copy_words<u8>(job, x, y, z);
    else if (job.unit == 1) copy_words<u16>(job, x, y, z);
    else if (job.unit == 2) copy_words<u32>(job, x, y, z);
    else if (job.unit == 3) copy_words<u64>(job, x, y, z);
    else if (job.unit == 4) copy_words<Chunk>(job, x, y, z);
    else copy_chunk(job, x, y, z);
}

KERNEL copy_table(Table table) {
    u32 first = 0;
    for (u32 end = table.run_count; end - first > 1;) {
        u32 middle = (first + end) / 2;
        if (table.runs[middle].first_block <= blockIdx.x) first = middle;
        else end = middle;
    }
    Run run = table.runs[first];
    u32 blocks = (run.job.columns.value * run.job.rows.value * run.job.slices + BLOCK_THREADS - 1) / BLOCK_THREADS;
    u32 block = blockIdx.x - run.first_block;
    Offset offset = table.offsets[run.first_offset - block / blocks];
    run.job.src.address += offset.src;
    run.job.dst.address += offset.dst;
    copy_block<copy_any>(run.job, block % blocks);
}
