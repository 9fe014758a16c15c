// Kernels that move each row straight from the source to the destination. They can do any operation.
//
// A row is cut into units: words of one size, aligned chunks of the destination, or elements to convert.
// A thread takes several steps along one axis, which is called the cut axis, and moves one unit at each.
// So it divides only once, and still has enough loads in flight.
//
// A kernel that reaches the host gets few blocks, whose threads go over the tasks in a loop. Requests
// that wait for the slow link clog the paths to memory, so there are just enough to fill the link.

// A thread takes this many steps at once. With words of 8 or 16 bytes it takes fewer.
const u32 STEPS = 8, WIDE_STEPS = 4;

enum Unit : u8 { WORD_1, WORD_2, WORD_4, WORD_8, WORD_16, CHUNK, FILLED_CHUNK, CONVERTED_ELEMENT };

// The job's axes follow this.
struct RowsJob {
    u64 src, dst;
    Divisor columns;
    u32 threads, width, step, cut_length;
    Unit unit;
    u8 axis_count, cut_axis, entry_axis, channel_axis, src_list, dst_list, spacing;
    i64 src_step, dst_step;
};

struct RowAxis {
    Divisor len;
    i64 src, dst;
};

struct Span {
    u64 start, end;
};

// Where a thread's first row starts on each side before any list has moved it, and the thread's indices.
struct Place {
    u64 src_row, dst_row;
    u32 column, entry, channel;
    // How far along the cut axis its steps may go from here.
    u32 remaining;
};

template <typename Table> INLINE RowAxis axis_of(const Table &table, u32 at, u32 axis) {
    return read<RowAxis>(table, at + WORDS_OF<RowsJob> + axis * WORDS_OF<RowAxis>);
}

// The word at which the job has what its unit needs: a span, a pattern or a conversion.
INLINE u32 detail_of(u32 at, const RowsJob &job) { return at + WORDS_OF<RowsJob> + job.axis_count * WORDS_OF<RowAxis>; }

template <typename Table> INLINE Place locate(const Table &table, u32 at, const RowsJob &job, u32 thread) {
    u32 rest = divide(thread, job.columns), column = thread - rest * job.columns.value;
    Place place = {job.src, job.dst, column, 0, 0, job.cut_length - column};
#pragma unroll 1
    for (u32 number = 1; number <= job.axis_count; number++) {
        RowAxis axis = axis_of(table, at, number - 1);
        u32 next = divide(rest, axis.len), index = rest - next * axis.len.value;
        if (number == job.cut_axis) {
            index *= job.spacing;
            place.remaining = least(job.cut_length - index, job.spacing > 1 ? job.spacing : job.cut_length);
        }
        place.src_row += index * axis.src;
        place.dst_row += index * axis.dst;
        if (number == job.entry_axis) place.entry = index;
        if (number == job.channel_axis) place.channel = index;
        rest = next;
    }
    return place;
}

// A bit for each step that lies within the cut axis.
template <u32 N> INLINE u32 steps_of(const RowsJob &job, const Place &place) {
    u32 steps = 1;
#pragma unroll
    for (u32 k = 1; k < N; k++) steps |= (k * job.step < place.remaining) << k;
    return steps;
}

// Works out one side's address for each step, and returns the steps that have an entry there.
template <u32 N, typename Table>
INLINE u32 address_steps(const Table &table, u32 at, u32 list, const RowsJob &job, u32 entry, u64 first, i64 step,
                         u32 steps, u64 (&addresses)[N]) {
    if (list && job.cut_axis == job.entry_axis) {
        u32 entries[N];
#pragma unroll
        for (u32 k = 0; k < N; k++) entries[k] = steps >> k & 1 ? entry + k * job.step : entry;
        List head = read<List>(table, at + list);
        steps &= ~read_indices(table, at + list, head, entries, addresses);
#pragma unroll
        for (u32 k = 0; k < N; k++, first += step) addresses[k] = addresses[k] * head.outer_stride + first;
        return steps;
    }
    if (!move_to_entry(table, at, list, entry, first)) steps = 0;
#pragma unroll
    for (u32 k = 0; k < N; k++, first += step) addresses[k] = first;
    return steps;
}

template <typename Part, u32 PARTS> struct alignas(sizeof(Part) * PARTS) Word {
    Part parts[PARTS];
};

// AMD's compiler would keep an array of structs in memory. So a word's parts lie `N` apart in an array of
// plain numbers.
template <typename Part, u32 PARTS, u32 N> INLINE void load_words(const u64 (&addresses)[N], u32 steps, u32 *values) {
#pragma unroll
    for (u32 k = 0; k < N; k++) {
        Word<Part, PARTS> word = {};
        if (steps >> k & 1) word = global<Word<Part, PARTS>>(addresses[k]);
#pragma unroll
        for (u32 i = 0; i < PARTS; i++) values[k + i * N] = word.parts[i];
    }
}

template <typename Part, u32 PARTS, u32 N>
INLINE void store_words(const u64 (&addresses)[N], u32 steps, const u32 *values) {
#pragma unroll
    for (u32 k = 0; k < N; k++) {
        Word<Part, PARTS> word;
#pragma unroll
        for (u32 i = 0; i < PARTS; i++) word.parts[i] = values[k + i * N];
        if (steps >> k & 1) global<Word<Part, PARTS>>(addresses[k]) = word;
    }
}

template <typename Table>
INLINE void move_wide_words(const Table &table, u32 at, const RowsJob &job, const Place &place) {
    u64 addresses[WIDE_STEPS];
    u32 steps = steps_of<WIDE_STEPS>(job, place), values[4 * WIDE_STEPS] = {}, column = place.column << job.unit;
    u32 reads = address_steps(table, at, job.src_list, job, place.entry, place.src_row + column, job.src_step, steps,
                              addresses);
    if (job.unit == WORD_16) load_words<u32, 4>(addresses, reads, values);
    else load_words<u32, 2>(addresses, reads, values);
    u32 writes = address_steps(table, at, job.dst_list, job, place.entry, place.dst_row + column, job.dst_step, steps,
                               addresses);
    if (job.unit == WORD_16) store_words<u32, 4>(addresses, writes, values);
    else store_words<u32, 2>(addresses, writes, values);
}

// The zeros of a missing entry stay zeros.
template <typename Table>
INLINE void convert_steps(const Table &table, u32 at, const Conversion &how, u32 channel, u32 reads,
                          u32 (&values)[STEPS]) {
    to_floats(how, values);
    // The channels are never the cut axis.
    Scale scale = read<Scale>(table, at + WORDS_OF<Conversion> + how.first_channel + channel * how.channel_step);
#pragma unroll
    for (u32 k = 0; k < STEPS; k++) values[k] = scaled(values[k], scale);
    from_floats(how, values);
#pragma unroll
    for (u32 k = 0; k < STEPS; k++) values[k] = choose(reads >> k & 1, values[k], 0);
}

template <typename Table>
INLINE void move_narrow_words(const Table &table, u32 at, const RowsJob &job, const Place &place) {
    Conversion how = {};
    how.from_bytes = how.to_bytes = 1 << job.unit;
    if (job.unit == CONVERTED_ELEMENT) how = read<Conversion>(table, detail_of(at, job));
    u64 addresses[STEPS];
    u32 steps = steps_of<STEPS>(job, place), values[STEPS];
    u32 reads = address_steps(table, at, job.src_list, job, place.entry, place.src_row + place.column * how.from_bytes,
                              job.src_step, steps, addresses);
    if (how.from_bytes == 4) load_words<u32, 1>(addresses, reads, values);
    else if (how.from_bytes == 2) load_words<u16, 1>(addresses, reads, values);
    else load_words<u8, 1>(addresses, reads, values);
    if (job.unit == CONVERTED_ELEMENT) convert_steps(table, detail_of(at, job), how, place.channel, reads, values);
    u32 writes = address_steps(table, at, job.dst_list, job, place.entry, place.dst_row + place.column * how.to_bytes,
                               job.dst_step, steps, addresses);
    if (how.to_bytes == 4) store_words<u32, 1>(addresses, writes, values);
    else if (how.to_bytes == 2) store_words<u16, 1>(addresses, writes, values);
    else store_words<u8, 1>(addresses, writes, values);
}

// A fill's detail is the size of its element, and then that element, repeated.
template <typename Table> INLINE Chunk pattern_from(const Table &table, u32 at, int start) {
    struct Bytes {
        u32 words[6];
    };
    Divisor size = read<Divisor>(table, at);
    // Whole elements are added to keep the number positive.
    u32 position = start + 16 * size.value, phase = position - divide(position, size) * size.value;
    Bytes bytes = read<Bytes>(table, at + 1 + phase / 8);
    return shift_chunks({{bytes.words[0], bytes.words[1], bytes.words[2], bytes.words[3]}},
                        {{bytes.words[4], bytes.words[5]}}, phase % 8);
}

// `row` is where the source's row starts, and `unmoved` where it does before a list has moved it.
INLINE Chunk load_chunk(Span span, u64 unmoved, u64 row, u32 width, int start) {
    return load_from_row(row, width, start, unmoved - span.start < 16, span.end - width - unmoved < 16);
}

// The code for a chunk is long, so it takes one step at a time.
template <typename Table> INLINE void move_chunk(const Table &table, u32 at, const RowsJob &job, const Place &place) {
    u64 src = place.src_row, dst = place.dst_row;
    bool writes = move_to_entry(table, at, job.dst_list, place.entry, dst),
         reads = move_to_entry(table, at, job.src_list, place.entry, src);
    int start = chunk_start(dst, place.column);
    if (!writes || start >= (int)job.width) return;
    Chunk chunk = {};
    if (job.unit == FILLED_CHUNK) chunk = pattern_from(table, detail_of(at, job), start);
    else if (reads) chunk = load_chunk(read<Span>(table, detail_of(at, job)), place.src_row, src, job.width, start);
    store_in_row(dst, job.width, start, chunk);
}

// Goes on by some steps, and returns whether the thread has one there.
INLINE bool advance(const RowsJob &job, u32 steps, Place &place) {
    if ((u64)steps * job.step >= place.remaining) return false;
    place.remaining -= steps * job.step;
    if (job.cut_axis == job.entry_axis) place.entry += steps * job.step;
    if (job.cut_axis == 0) place.column += steps * job.step;
    else place.src_row += steps * job.src_step, place.dst_row += steps * job.dst_step;
    return true;
}

template <typename Table> INLINE void move_units(const Table &table, u32 at, const RowsJob &job, Place place) {
    if (job.unit == CHUNK || job.unit == FILLED_CHUNK) {
#pragma unroll 1
        do move_chunk(table, at, job, place);
        while (advance(job, 1, place));
    } else if (job.unit == WORD_8 || job.unit == WORD_16) {
        move_wide_words(table, at, job, place);
    } else {
#pragma unroll 1
        do move_narrow_words(table, at, job, place);
        while (advance(job, STEPS, place));
    }
}

// A task is the work of one thread.
template <typename Table> INLINE void move_rows(const Table &table) {
    u32 first = block_in_grid() * table.head.block_threads + thread_in_block();
#pragma unroll 1
    for (u32 number = first; number < table.head.tasks; number += table.head.workers) {
        Task task = find_task(table, number);
        RowsJob job = read<RowsJob>(table, task.job);
        // A flat copy of words ends before its steps.
        if (task.job_words < WORDS_OF<RowsJob>) job.src_step = job.dst_step = job.step << job.unit;
        if (task.index < job.threads) move_units(table, task.job, job, locate(table, task.job, job, task.index));
        // Loads pace themselves, since a thread waits for them. Stores do not.
        if (table.head.waits_for_stores && number + table.head.workers < table.head.tasks) wait_for_stores();
    }
}

KERNEL(1024, 1) rows(SingleTable table) { move_rows(table); }
KERNEL(768, 1) rows_batch(BatchTable table) { move_rows(table); }
