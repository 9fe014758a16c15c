// Kernels that move each row straight from the source to the destination, and the one that fills.
//
// A row is cut into units: words of one size, or aligned 16-byte chunks of the destination.
// Neighbouring threads take neighbouring units. For small words, one axis is cut into steps and a
// thread moves one word of each step, so that it divides once and has enough loads in flight.

const u32 TABLE_BYTES = 4088;

struct RowAxis {
    Divisor len;
    i64 src, dst;
};

template <u32 MOST_AXES> struct RowsOf {
    u64 src, dst;
    i64 src_step, dst_step;
    u64 span_start, span_end;
    Divisor columns;
    u32 threads, width, step, cut_length;
    u8 cut_axis, unit, writes_host;
    u32 axis_count;
    RowAxis axes[MOST_AXES];
};

typedef RowsOf<12> Rows;

struct Run {
    RowsOf<2> rows;
    u32 first_part;
    u16 first_offset, shift;
};

struct Table {
    u32 run_count, parts;
    union {
        Run runs[TABLE_BYTES / sizeof(Run)];
        Offset offsets[TABLE_BYTES / sizeof(Offset)];
    };
};

struct Pattern {
    Divisor size;
    u32 words[70];
};

// One thread's unit: where its row starts on each side, and its index in the row and on the cut axis.
struct Unit {
    u64 src_row, dst_row;
    u32 column, on_cut_axis;
};

template <typename Job> INLINE Unit locate(const Job &job, u32 thread, Move move) {
    u32 rest = divide(thread, job.columns), column = thread - rest * job.columns.value;
    Unit unit = {job.src + move.src, job.dst + move.dst, column, column};
#pragma unroll 1
    for (u32 axis = 0; axis < job.axis_count; axis++) {
        u32 next = divide(rest, job.axes[axis].len), index = rest - next * job.axes[axis].len.value;
        unit.src_row += index * job.axes[axis].src;
        unit.dst_row += index * job.axes[axis].dst;
        if (job.cut_axis == axis + 1) unit.on_cut_axis = index;
        rest = next;
    }
    return unit;
}

template <typename Word, typename Job> INLINE void copy_words(const Job &job, Unit unit) {
    const u32 STEPS = sizeof(Word) == 1 ? 8 : 16 / sizeof(Word);
    u64 src = unit.src_row + unit.column * sizeof(Word), dst = unit.dst_row + unit.column * sizeof(Word);
    u32 remaining = job.cut_length - unit.on_cut_axis;
    Word words[STEPS];
#pragma unroll
    for (u32 k = 0; k < STEPS; k++)
        if (k == 0 || k * job.step < remaining) words[k] = global<Word>(src + k * job.src_step);
#pragma unroll
    for (u32 k = 0; k < STEPS; k++)
        if (k == 0 || k * job.step < remaining) global<Word>(dst + k * job.dst_step) = words[k];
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

// Where a unit's chunk starts in its row. The first chunk may start before the row does.
INLINE int chunk_start(Unit unit) { return 16 * unit.column - (u32)(unit.dst_row % 16); }

// Writes only the bytes that lie in the row, since the others may be another stream's.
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
            for (u32 j = 0; j < 4; j++)
                if (bytes >> j & 1) global<u8>(row + start + 4 * i + j) = chunk.words[i] >> 8 * j;
        }
    }
}

// Wide rows at odd alignments get aligned loads and stores, with the bytes shifted in between.
template <typename Job> INLINE void copy_chunk(const Job &job, Unit unit, Move move) {
    int start = chunk_start(unit);
    if (start >= (int)job.width) return;
    u64 src = unit.src_row + start, span_start = job.span_start + move.src, span_end = job.span_end + move.src;
    bool is_inside = src - src % 16 >= span_start && src - src % 16 + 32 <= span_end;
    store_in_row(unit.dst_row, job.width, start, is_inside ? load_unaligned(src) : load_between(src, span_start, span_end));
}

const u32 CHUNKS = 5, ANY_UNIT = 6;

template <u32 UNIT, typename Job> INLINE void copy_block(const Job &job, u32 block, Move move) {
    u32 thread = block * BLOCK_THREADS + threadIdx.x, kind = UNIT == ANY_UNIT ? job.unit : UNIT;
    if (thread >= job.threads) return;
    Unit unit = locate(job, thread, move);
    if (kind == 0) copy_words<u8>(job, unit);
    else if (kind == 1) copy_words<u16>(job, unit);
    else if (kind == 2) copy_words<u32>(job, unit);
    else if (kind == 3) copy_words<u64>(job, unit);
    else if (kind == 4) copy_words<Chunk>(job, unit);
    else copy_chunk(job, unit, move);
}

// Each unit has a kernel of its own, as a small copy's time is mostly that of fetching instructions.
KERNEL(8) rows_1(Rows job) { copy_block<0>(job, blockIdx.x, {}); }
KERNEL(8) rows_2(Rows job) { copy_block<1>(job, blockIdx.x, {}); }
KERNEL(8) rows_4(Rows job) { copy_block<2>(job, blockIdx.x, {}); }
KERNEL(8) rows_8(Rows job) { copy_block<3>(job, blockIdx.x, {}); }
KERNEL(8) rows_16(Rows job) { copy_block<4>(job, blockIdx.x, {}); }
KERNEL(8) rows_chunks(Rows job) { copy_block<CHUNKS>(job, blockIdx.x, {}); }

KERNEL(8) rows_at_places(Rows job, Places places) {
    copy_block<ANY_UNIT>(job, blockIdx.x, in_bytes(places.offsets[blockIdx.y], places.shift));
}

// A table's work is numbered in parts of `PART_THREADS` threads. This is one of those parts.
struct TablePart {
    u32 run, index_in_copy;
    Move move;
};

template <u32 PART_THREADS> INLINE TablePart find_part(const Table &table, u32 part) {
    u32 first = 0;
    for (u32 end = table.run_count; end - first > 1;) {
        u32 middle = (first + end) / 2;
        if (table.runs[middle].first_part <= part) first = middle;
        else end = middle;
    }
    const Run &run = table.runs[first];
    u32 parts = (run.rows.threads + PART_THREADS - 1) / PART_THREADS, index = part - run.first_part;
    return {first, index % parts, in_bytes(table.offsets[run.first_offset - index / parts], run.shift)};
}

KERNEL(8) rows_table(Table table) {
    TablePart part = find_part<BLOCK_THREADS>(table, blockIdx.x);
    copy_block<ANY_UNIT>(table.runs[part.run].rows, part.index_in_copy, part.move);
}

INLINE void fill_chunk(const Rows &job, Unit unit, const Pattern &pattern) {
    int start = chunk_start(unit);
    if (start >= (int)job.width) return;
    // Whole elements are added to keep the number positive.
    u32 position = start + 16 * pattern.size.value;
    u32 phase = position - divide(position, pattern.size) * pattern.size.value;
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < 4; i++)
        chunk.words[i] = __funnelshift_r(pattern.words[phase / 4 + i], pattern.words[phase / 4 + i + 1], phase * 8);
    store_in_row(unit.dst_row, job.width, start, chunk);
}

// A thread writes `FILL_STEPS` chunks at a time.
const u32 FILL_STEPS = 4;

// The grid may have any size, since each block goes on until nothing is left.
KERNEL(8) fill(Rows job, Places places, Pattern pattern) {
    const u32 AT_A_TIME = FILL_STEPS * BLOCK_THREADS;
#pragma unroll 1
    for (u32 place = blockIdx.y; place < places.count; place += gridDim.y) {
        Move move = in_bytes(places.offsets[place], places.shift);
#pragma unroll 1
        for (u32 first = blockIdx.x * AT_A_TIME; first < job.threads; first += gridDim.x * AT_A_TIME) {
#pragma unroll 1
            for (u32 thread = first + threadIdx.x; thread < min(first + AT_A_TIME, job.threads); thread += BLOCK_THREADS)
                fill_chunk(job, locate(job, thread, move), pattern);
        }
    }
}
