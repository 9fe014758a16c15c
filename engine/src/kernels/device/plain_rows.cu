// The kernels for one plain copy on the device, which take the jobs of `rows.cu`. A small copy's time is mostly
// that of fetching instructions, so each unit has a short kernel of its own, and so do small transposes.

INLINE RowAxis axis_of(const PlainRows &rows, u32, u32 axis) { return rows.axes[axis]; }
INLINE Steps steps_of(const PlainRows &rows, u32, const RowsJob &, u32 axis) { return {0, 0, rows.channel_steps[axis]}; }

// A thread does its arithmetic while the previous kernel is still running.
INLINE bool start_thread(const PlainRows &rows, Place &place) {
    u32 thread = block_in_grid() * PLAIN_THREADS + thread_in_block();
    place = locate(rows, 0, rows.job, thread);
    wait_for_previous_kernel();
    return thread < rows.job.threads;
}

template <typename Word> INLINE void copy_words(const PlainRows &rows) {
    const u32 WORDS = sizeof(Word) == 1 ? STEPS : 16 / sizeof(Word);
    const RowsJob &job = rows.job;
    Place place;
    if (!start_thread(rows, place)) return;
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

KERNEL(PLAIN_THREADS, 8) plain_chunks(PlainRows rows) {
    Place place;
    if (!start_thread(rows, place)) return;
    int start = chunk_start(place.dst_row, place.column);
    if (start >= (int)rows.job.width) return;
    store_in_row(place.dst_row, rows.job.width, start,
                 load_chunk(rows.span, place.src_row - rows.job.src, place.src_row, rows.job.width, start));
}

// A thread of `convert_rows` takes longer to start than to convert its vectors.
template <typename Value> INLINE void convert_vectors(const PlainConversion &all) {
    const u32 N = WIDE_STEPS, LEN = 16 / sizeof(Value);
    const RowsJob &job = all.rows.job;
    Place place;
    if (!start_thread(all.rows, place)) return;
    int channel = place.items.channel;
    Scale scale = all.how.scales ? scale_in_memory(all.how, channel) : all.scales[all.how.first_channel + channel];
    bool is_tail = move_to_tail(job, block_in_grid() * PLAIN_THREADS + thread_in_block(), LEN, place);
    u32 first = is_tail ? place.column : place.column * LEN;
    u64 src = place.src_row + first * all.how.from_bytes, dst = place.dst_row + first * all.how.to_bytes;
#pragma unroll 1
    for (;; place.remaining -= N * job.step) {
        u32 steps = valid_steps<N>(job, place);
        u64 addresses[N];
        Value values[LEN * N] = {};
        FOR_EACH(k) addresses[k] = src, src += job.src_step;
        if (is_tail) load_elements<1, 1>(addresses, 1, all.how.from_bytes, values);
        else load_elements<LEN, N>(addresses, steps, all.how.from_bytes, values);
        FOR_EACH(k) if ((N + k) * job.step < place.remaining) prefetch(src + k * job.src_step);
        if (LEN == VECTOR_LEN) convert(all.how, values, scale);
        else convert_halves(all.how, values, LEN * N, 0, scale);
        FOR_EACH(k) addresses[k] = dst, dst += job.dst_step;
        if (is_tail) store_elements<1, 1>(addresses, 1, all.how.to_bytes, values);
        else store_elements<LEN, N>(addresses, steps, all.how.to_bytes, values);
        if (place.remaining <= N * job.step) return;
    }
}

KERNEL(PLAIN_THREADS, 5) plain_convert(PlainConversion all) { convert_vectors<u32>(all); }
KERNEL(PLAIN_THREADS, 5) plain_convert_wide(PlainConversion all) { convert_vectors<u64>(all); }

template <typename Element> INLINE void copy_column(const PlainRows &rows, const Place &place) {
    const u32 SIZE = sizeof(Element);
    Chunk chunk = load_chunk(rows.span, place.src_row - rows.job.src, place.src_row, place.remaining * SIZE, 0);
#pragma unroll
    for (u32 k = 0; k < 16 / SIZE; k++)
        if (k < place.remaining)
            global<Element>(place.dst_row + k * rows.job.dst_step) = chunk.words[k * SIZE / 4] >> k * SIZE % 4 * 8;
}

// A small transpose. A thread loads 16 bytes along the cut axis, where the source's elements adjoin, and stores
// each element on its own. The elements of neighbouring threads adjoin in the destination.
KERNEL(PLAIN_THREADS, 8) plain_columns(PlainRows rows) {
    Place place;
    if (!start_thread(rows, place)) return;
    if (rows.job.unit == Unit::Word4) copy_column<u32>(rows, place);
    else if (rows.job.unit == Unit::Word2) copy_column<u16>(rows, place);
    else copy_column<u8>(rows, place);
}
