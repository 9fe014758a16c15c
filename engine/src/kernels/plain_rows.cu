// The kernels for one plain copy on the device, which take the jobs of `rows.cu`. A small copy's time is mostly
// that of fetching instructions, so each unit has a short kernel of its own, and so do small transposes.

const u32 PLAIN_THREADS = 256;

struct PlainRows {
    RowsJob job;
    Span span;
    RowAxis axes[6];
};

INLINE RowAxis axis_of(const PlainRows &rows, u32, u32 axis) { return rows.axes[axis]; }

template <typename Word> INLINE void copy_words(const PlainRows &rows) {
    const u32 WORDS = sizeof(Word) == 1 ? STEPS : 16 / sizeof(Word);
    const RowsJob &job = rows.job;
    u32 thread = block_in_grid() * PLAIN_THREADS + thread_in_block();
    if (thread >= job.threads) return;
    Place place = locate(rows, 0, job, thread);
    u64 src = place.src_row + place.column * sizeof(Word), dst = place.dst_row + place.column * sizeof(Word);
    Word words[WORDS];
#pragma unroll
    for (u32 k = 0; k < WORDS; k++)
        if (k == 0 || k * job.step < place.remaining) words[k] = global<Word>(src + k * job.src_step);
#pragma unroll
    for (u32 k = 0; k < WORDS; k++)
        if (k == 0 || k * job.step < place.remaining) global<Word>(dst + k * job.dst_step) = words[k];
}

KERNEL(PLAIN_THREADS, 8) plain_rows_1(PlainRows rows) { copy_words<u8>(rows); }
KERNEL(PLAIN_THREADS, 8) plain_rows_2(PlainRows rows) { copy_words<u16>(rows); }
KERNEL(PLAIN_THREADS, 8) plain_rows_4(PlainRows rows) { copy_words<u32>(rows); }
KERNEL(PLAIN_THREADS, 8) plain_rows_8(PlainRows rows) { copy_words<u64>(rows); }
KERNEL(PLAIN_THREADS, 8) plain_rows_16(PlainRows rows) { copy_words<Chunk>(rows); }

KERNEL(PLAIN_THREADS, 8) plain_rows_chunks(PlainRows rows) {
    u32 thread = block_in_grid() * PLAIN_THREADS + thread_in_block();
    if (thread >= rows.job.threads) return;
    Place place = locate(rows, 0, rows.job, thread);
    int start = chunk_start(place.dst_row, place.column);
    if (start >= (int)rows.job.width) return;
    store_in_row(place.dst_row, rows.job.width, start,
                 load_chunk(rows.span, place.src_row, place.src_row, rows.job.width, start));
}

template <typename Element> INLINE void copy_column(const PlainRows &rows, const Place &place) {
    const u32 SIZE = sizeof(Element);
    Chunk chunk = load_chunk(rows.span, place.src_row, place.src_row, place.remaining * SIZE, 0);
#pragma unroll
    for (u32 k = 0; k < 16 / SIZE; k++)
        if (k < place.remaining)
            global<Element>(place.dst_row + k * rows.job.dst_step) = chunk.words[k * SIZE / 4] >> k * SIZE % 4 * 8;
}

// A small transpose. A thread loads 16 bytes along the cut axis, where the source's elements adjoin, and stores
// each element on its own. Those of neighbouring threads adjoin in the destination.
KERNEL(PLAIN_THREADS, 8) plain_columns(PlainRows rows) {
    u32 thread = block_in_grid() * PLAIN_THREADS + thread_in_block();
    if (thread >= rows.job.threads) return;
    Place place = locate(rows, 0, rows.job, thread);
    if (rows.job.unit == WORD_4) copy_column<u32>(rows, place);
    else if (rows.job.unit == WORD_2) copy_column<u16>(rows, place);
    else copy_column<u8>(rows, place);
}
