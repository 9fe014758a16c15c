// Kernels that move rows to or from the host with only a few blocks.
//
// The link to the host is slow. Requests that wait for it clog the paths to memory, and so slow down
// the kernels of other streams. These kernels keep just enough requests in flight to fill the link.
// Each warp moves one part of the work after another, and a part is four units for each of its threads.

const u32 MOST_PACED_THREADS = 1024, WARP = 32, PART_UNITS = 4, PART_THREADS = PART_UNITS * WARP;

#define PACED_KERNEL extern "C" __global__ __launch_bounds__(MOST_PACED_THREADS, 1) void

struct Parts {
    // The address of one `Move` for each copy, or 0 if the kernel's places hold them.
    u64 moves;
    Divisor in_copy;
    u32 total;
};

template <typename Word> INLINE void copy_part_words(const Unit (&units)[PART_UNITS], u32 count) {
    Word words[PART_UNITS];
#pragma unroll
    for (u32 k = 0; k < PART_UNITS; k++)
        if (k < count) words[k] = global<Word>(units[k].src_row + units[k].column * sizeof(Word));
#pragma unroll
    for (u32 k = 0; k < PART_UNITS; k++)
        if (k < count) global<Word>(units[k].dst_row + units[k].column * sizeof(Word)) = words[k];
}

// Loads pace themselves, since a thread waits for them. Stores do not, so with `waits_for_stores` a
// warp waits until they have left before it goes on.
template <typename Job> INLINE void copy_part(const Job &job, u32 part, Move move, bool waits_for_stores) {
    u32 first = part * PART_THREADS + threadIdx.x % WARP, count = 0;
    Unit units[PART_UNITS];
#pragma unroll
    for (u32 k = 0; k < PART_UNITS; k++) {
        units[k] = locate(job, first + k * WARP, move);
        count += first + k * WARP < job.threads;
    }
    if (job.unit == 4) copy_part_words<Chunk>(units, count);
    else if (job.unit == 3) copy_part_words<u64>(units, count);
    else if (job.unit == 2) copy_part_words<u32>(units, count);
    else if (job.unit == 1) copy_part_words<u16>(units, count);
    else if (job.unit == 0) copy_part_words<u8>(units, count);
    else
#pragma unroll
        for (u32 k = 0; k < PART_UNITS; k++)
            if (k < count) copy_chunk(job, units[k], move);
    if (waits_for_stores) __threadfence();
}

INLINE u32 first_part() { return (blockIdx.x * blockDim.x + threadIdx.x) / WARP; }
INLINE u32 warps() { return gridDim.x * (blockDim.x / WARP); }

INLINE Move move_of(const Places &places, const Parts &parts, u32 part) {
    u32 copy = divide(min(part, parts.total - 1), parts.in_copy);
    return parts.moves ? global<Move>(parts.moves + copy * sizeof(Move)) : in_bytes(places.offsets[copy], places.shift);
}

PACED_KERNEL paced_rows(Rows job, Places places, Parts parts) {
    // Reading a move from the host already waits behind the earlier stores. But that paces only small
    // copies, since the warps of a large one find its move in the cache.
    bool waits_for_stores = job.writes_host && !(parts.moves && parts.in_copy.value <= 2);
    Move next = move_of(places, parts, first_part());
#pragma unroll 1
    for (u32 part = first_part(); part < parts.total; part += warps()) {
        // The moves may lie on the host, so each is asked for one round early.
        Move move = next;
        next = move_of(places, parts, part + warps());
        u32 index_in_copy = part - divide(part, parts.in_copy) * parts.in_copy.value;
        copy_part(job, index_in_copy, move, waits_for_stores && part + warps() < parts.total);
    }
}

PACED_KERNEL paced_table(Table table) {
#pragma unroll 1
    for (u32 index = first_part(); index < table.parts; index += warps()) {
        TablePart part = find_part<PART_THREADS>(table, index);
        const Run &run = table.runs[part.run];
        copy_part(run.rows, part.index_in_copy, part.move, run.rows.writes_host && index + warps() < table.parts);
    }
}
