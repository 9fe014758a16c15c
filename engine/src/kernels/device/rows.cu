// Kernels that move each row straight from the source to the destination. They can do any operation.
//
// A row is cut into units: words of one size, aligned chunks of the destination, or elements or vectors to convert.
// A thread takes several steps along one axis, which is called the cut axis, and moves one unit at each step.
// So it divides only once, and still has enough loads in flight.
//
// A kernel that reaches the host gets few blocks, whose threads go over the tasks in a loop. Requests
// that wait for the slow bus clog the paths to memory, so there are just enough requests to fill the bus.

// Where a thread's first row starts on each side before any list has moved it, and the thread's indices.
struct Place {
    u64 src_row, dst_row;
    u32 column;
    // How far along the cut axis the thread's steps may go from here.
    u32 remaining;
    Items items;
};

template <typename Table> INLINE RowAxis axis_of(const Table &table, u32 at, u32 axis) {
    return read<RowAxis>(table, at + WORDS_OF<RowsJob> + axis * WORDS_OF<RowAxis>);
}

// The number of axes stands for a thread's own step.
template <typename Table> INLINE Steps steps_of(const Table &table, u32 at, const RowsJob &job, u32 axis) {
    if (!job.has_steps) return {};
    return read<Steps>(table, at + WORDS_OF<RowsJob> + job.axis_count * WORDS_OF<RowAxis> + axis * WORDS_OF<Steps>);
}

// The word at which the job has what its unit needs: a span, a pattern or a conversion.
INLINE u32 detail_of(u32 at, const RowsJob &job) {
    u32 steps = job.has_steps ? job.axis_count + 1 : 0;
    return at + WORDS_OF<RowsJob> + job.axis_count * WORDS_OF<RowAxis> + steps * WORDS_OF<Steps>;
}

template <typename Table> INLINE Place locate(const Table &table, u32 at, const RowsJob &job, u32 thread) {
    u32 rest = divide(thread, job.columns), column = thread - rest * job.columns.value;
    Place place = {job.src, job.dst, column, job.cut_length - column, {}};
#pragma unroll 1
    for (u32 number = 0; number < job.axis_count; number++) {
        RowAxis axis = axis_of(table, at, number);
        u32 next = divide(rest, axis.len), index = rest - next * axis.len.value;
        if (number + 1 == job.cut_axis) {
            index *= job.spacing;
            place.remaining = min_of(job.cut_length - index, job.spacing > 1 ? job.spacing : job.cut_length);
        }
        place.src_row += index * axis.src;
        place.dst_row += index * axis.dst;
        add_steps(place.items, steps_of(table, at, job, number), index);
        rest = next;
    }
    return place;
}

// A bit for each step that lies within the cut axis.
template <u32 N> INLINE u32 valid_steps(const RowsJob &job, const Place &place) {
    u32 steps = 1;
#pragma unroll
    for (u32 k = 1; k < N; k++) steps |= (k * job.step < place.remaining) << k;
    return steps;
}

// Works out one side's address for each step, and returns a bit for each step that has an entry on that side.
template <bool IS_SRC, u32 N, typename Table>
INLINE u32 address_steps(const Table &table, u32 at, const RowsJob &job, const Place &place, u32 unit_bytes,
                         u64 (&addresses)[N]) {
    u32 list = IS_SRC ? job.src_list : job.dst_list, steps = valid_steps<N>(job, place);
    u64 first = (IS_SRC ? place.src_row : place.dst_row) + place.column * unit_bytes;
    i64 step = IS_SRC ? job.src_step : job.dst_step;
    if (list) {
        Steps of_thread = steps_of(table, at, job, job.axis_count);
        int item = IS_SRC ? place.items.src : place.items.dst, item_step = IS_SRC ? of_thread.src : of_thread.dst;
        if (item_step) {
            int items[N];
            FOR_EACH(k) items[k] = steps >> k & 1 ? item + k * item_step : item;
            List head = read<List>(table, at + list);
            steps &= ~read_indices(table, at + list, head, items, addresses);
            FOR_EACH(k) addresses[k] = addresses[k] * head.outer_stride + first, first += step;
            return steps;
        }
        if (!move_to_entry(table, at, list, item, first)) steps = 0;
    }
    FOR_EACH(k) addresses[k] = first, first += step;
    return steps;
}

// A vector of narrow parts goes through whole words, since NVIDIA's compiler takes twice the instructions otherwise.
template <typename Part, u32 PARTS, bool = sizeof(Part) < 4 && sizeof(Part) * PARTS >= 4> struct Packing {
    typedef Part Word;
    static const u32 IN_WORD = 1;
};
template <typename Part, u32 PARTS> struct Packing<Part, PARTS, true> {
    typedef u32 Word;
    static const u32 IN_WORD = 4 / sizeof(Part);
};

// AMD's compiler would keep an array of structs in memory. So a vector's parts lie `N` apart in an array of
// plain numbers.
template <typename Part, u32 PARTS, u32 N, typename Value>
INLINE void load_vectors(const u64 *addresses, u32 steps, Value *values) {
    const u32 IN_WORD = Packing<Part, PARTS>::IN_WORD;
    typedef Vector<typename Packing<Part, PARTS>::Word, PARTS / IN_WORD> Words;
    Words vectors[N] = {};
    FOR_EACH(k) if (steps >> k & 1) vectors[k] = global<Words>(addresses[k]);
    FOR_EACH(k) {
#pragma unroll
        for (u32 i = 0; i < PARTS; i++) {
            auto word = vectors[k].parts[i / IN_WORD];
            values[k + i * N] = IN_WORD == 1 ? word : choose_bytes(word, 0, IN_WORD == 4 ? 0x4440 + i % 4 : i % 2 ? 0x4432 : 0x4410);
        }
    }
}

template <typename Part, u32 PARTS, u32 N, typename Value>
INLINE void store_vectors(const u64 *addresses, u32 steps, const Value *values) {
    const u32 IN_WORD = Packing<Part, PARTS>::IN_WORD;
    typedef Vector<typename Packing<Part, PARTS>::Word, PARTS / IN_WORD> Words;
    FOR_EACH(k) {
        Words vector;
#pragma unroll
        for (u32 i = 0; i < PARTS / IN_WORD; i++) {
            const Value *parts = values + k + i * IN_WORD * N;
            if constexpr (IN_WORD == 1) vector.parts[i] = parts[0];
            else if constexpr (IN_WORD == 2) vector.parts[i] = choose_bytes(parts[0], parts[N], 0x5410);
            else vector.parts[i] = choose_bytes(choose_bytes(parts[0], parts[N], 0x40), choose_bytes(parts[2 * N], parts[3 * N], 0x40), 0x5410);
        }
        if (steps >> k & 1) global<Words>(addresses[k]) = vector;
    }
}

// Loads a vector of `LEN` elements of `size` bytes at each of `N` steps.
template <u32 LEN, u32 N, typename Value> INLINE void load_elements(const u64 *addresses, u32 steps, u32 size, Value *values) {
    if (size == sizeof(Value)) load_vectors<Value, LEN, N>(addresses, steps, values);
    else if (size == 2) load_vectors<u16, LEN, N>(addresses, steps, values);
    else if (size == 1 || sizeof(Value) == 4) load_vectors<u8, LEN, N>(addresses, steps, values);
    else load_vectors<u32, LEN, N>(addresses, steps, values);
}

template <u32 LEN, u32 N, typename Value>
INLINE void store_elements(const u64 *addresses, u32 steps, u32 size, const Value *values) {
    if (size == sizeof(Value)) store_vectors<Value, LEN, N>(addresses, steps, values);
    else if (size == 2) store_vectors<u16, LEN, N>(addresses, steps, values);
    else if (size == 1 || sizeof(Value) == 4) store_vectors<u8, LEN, N>(addresses, steps, values);
    else store_vectors<u32, LEN, N>(addresses, steps, values);
}

template <typename Table>
INLINE void move_narrow_words(const Table &table, u32 at, const RowsJob &job, const Place &place) {
    u64 addresses[STEPS];
    u32 values[STEPS], bytes = 1 << (u32)job.unit;
    bool is_fill = job.unit == Unit::FilledWord;
    if (is_fill) bytes = read<Divisor>(table, detail_of(at, job)).value;
    else load_elements<1, STEPS>(addresses, address_steps<true>(table, at, job, place, bytes, addresses), bytes, values);
    u32 writes = address_steps<false>(table, at, job, place, bytes, addresses);
    if (is_fill) {
        // An aligned element of 8 bytes is two words.
        u64 pattern = read<u64>(table, detail_of(at, job) + 1);
#pragma unroll
        for (u32 k = 0; k < STEPS; k++) values[k] = addresses[k] & 4 ? pattern >> 32 : pattern;
    }
    store_elements<1, STEPS>(addresses, writes, bytes, values);
}

template <typename Table>
INLINE void move_wide_words(const Table &table, u32 at, const RowsJob &job, const Place &place) {
    u64 addresses[WIDE_STEPS];
    u32 values[4 * WIDE_STEPS] = {}, bytes = 1 << (u32)job.unit;
    u32 reads = address_steps<true>(table, at, job, place, bytes, addresses);
    if (job.unit == Unit::Word16) load_vectors<u32, 4, WIDE_STEPS>(addresses, reads, values);
    else load_vectors<u32, 2, WIDE_STEPS>(addresses, reads, values);
    u32 writes = address_steps<false>(table, at, job, place, bytes, addresses);
    if (job.unit == Unit::Word16) store_vectors<u32, 4, WIDE_STEPS>(addresses, writes, values);
    else store_vectors<u32, 2, WIDE_STEPS>(addresses, writes, values);
}

// A fill's detail is the size of its element or of its word, and then that element, repeated.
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

// `row` is where the source's row starts. Before a list has moved it, the row lies `offset` from the source's start.
INLINE Chunk load_chunk(Span span, u64 offset, u64 row, u32 width, int start) {
    return load_from_row(row, width, start, offset - span.start < 16, span.end - width - offset < 16);
}

// The code for a chunk is long, so it takes one step at a time.
template <typename Table> INLINE void move_chunk(const Table &table, u32 at, const RowsJob &job, const Place &place) {
    u64 src = place.src_row, dst = place.dst_row;
    bool writes = move_to_entry(table, at, job.dst_list, place.items.dst, dst),
         reads = move_to_entry(table, at, job.src_list, place.items.src, src);
    int start = chunk_start(dst, place.column);
    if (!writes || start >= (int)job.width) return;
    Chunk chunk = {};
    u32 detail = detail_of(at, job);
    if (job.unit == Unit::FilledChunk) chunk = pattern_from(table, detail, start);
    else if (reads) chunk = load_chunk(read<Span>(table, detail), place.src_row - job.src, src, job.width, start);
    store_in_row(dst, job.width, start, chunk);
}

// Goes on by some steps, and returns whether the thread has a step there.
template <typename Table> INLINE bool advance(const Table &table, u32 at, const RowsJob &job, u32 steps, Place &place) {
    if ((u64)steps * job.step >= place.remaining) return false;
    place.remaining -= steps * job.step;
    add_steps(place.items, steps_of(table, at, job, job.axis_count), steps);
    if (job.cut_axis == 0) place.column += steps * job.step;
    else place.src_row += steps * job.src_step, place.dst_row += steps * job.dst_step;
    return true;
}

template <typename Table> INLINE void copy_units(const Table &table, u32 at, const RowsJob &job, Place place) {
    if (job.unit == Unit::Chunk || job.unit == Unit::FilledChunk) {
#pragma unroll 1
        do move_chunk(table, at, job, place);
        while (advance(table, at, job, 1, place));
    } else if (job.unit == Unit::Word8 || job.unit == Unit::Word16) {
        move_wide_words(table, at, job, place);
    } else {
#pragma unroll 1
        do move_narrow_words(table, at, job, place);
        while (advance(table, at, job, STEPS, place));
    }
}

// If the thread takes an element behind a job's last whole vector, this makes that element its only column.
INLINE bool move_to_tail(const RowsJob &job, u32 thread, u32 vector_len, Place &place) {
    u32 first = job.threads - job.tail;
    if (thread >= first) place.column = job.cut_length * vector_len + thread - first, place.remaining = 1;
    return thread >= first;
}

// The 64 bytes in which a thread holds all that it converts at once.
struct Values {
    u32 words[VECTOR_LEN * WIDE_STEPS];
};

// A conversion's code is long, so this takes one half of the values at a time, and stops after `count` values.
// `missing` has a bit for each value whose entry is missing, since the zeros of such an entry must stay zeros.
template <typename Value, u32 LEN>
INLINE void convert_halves(const Conversion &how, Value (&values)[LEN], u32 count, u32 missing, Scale scale) {
    const u32 N = LEN / 2;
#pragma unroll 1
    for (u32 first = 0; first < LEN; first += N) {
        Value half[N];
        FOR_EACH(k) half[k] = values[k];
        if (first < count) convert(how, half, scale);
        if (missing) FOR_EACH(k) half[k] = choose(missing >> (first + k) & 1, (Value)0, half[k]);
        FOR_EACH(k) values[k] = values[N + k], values[N + k] = half[k];
    }
}

template <typename Value>
INLINE Values load_and_convert(const u64 *addresses, u32 reads, u32 missing, bool has_vectors, const Conversion &how, Scale scale) {
    const u32 LEN = 16 / sizeof(Value);
    Value values[LEN * WIDE_STEPS] = {};
    if (has_vectors) load_elements<LEN, WIDE_STEPS>(addresses, reads, how.from_bytes, values);
    else load_elements<1, STEPS>(addresses, reads, how.from_bytes, values);
    if (has_vectors) missing = missing % (1 << WIDE_STEPS) * 0x1111;
    convert_halves(how, values, has_vectors ? LEN * WIDE_STEPS : STEPS, missing, scale);
    Values converted;
#pragma unroll
    for (u32 i = 0; i < 16; i++) converted.words[i] = values[i * 4 / sizeof(Value)] >> i * 32 % (8 * sizeof(Value));
    return converted;
}

template <typename Value> INLINE void store_converted(const u64 *addresses, u32 writes, bool has_vectors, u32 size, Values converted) {
    const u32 N = sizeof converted / sizeof(Value), *words = converted.words;
    Value values[N];
    FOR_EACH(k) values[k] = N == 16 ? words[k] : words[2 * k] | (u64)words[2 * k + 1] << 32;
    if (has_vectors) store_elements<16 / sizeof(Value), WIDE_STEPS>(addresses, writes, size, values);
    else store_elements<1, STEPS>(addresses, writes, size, values);
}

template <typename Table> INLINE void convert_units(const Table &table, u32 at, const RowsJob &job, Place place, u32 thread) {
    Conversion how = read<Conversion>(table, detail_of(at, job));
    u32 vector_len = how.is_wide ? WIDE_VECTOR_LEN : VECTOR_LEN;
    bool has_vectors = job.unit == Unit::ConvertedVector && !move_to_tail(job, thread, vector_len, place);
    u32 len = has_vectors ? vector_len : 1;
    // The channels are never the cut axis.
    Scale scale = read_scale(table, detail_of(at, job), how, place.items.channel);
    u64 addresses[STEPS];
    u32 reads = address_steps<true>(table, at, job, place, len * how.from_bytes, addresses), missing = job.src_list ? ~reads : 0;
    Values values = how.is_wide ? load_and_convert<u64>(addresses, reads, missing, has_vectors, how, scale)
                                : load_and_convert<u32>(addresses, reads, missing, has_vectors, how, scale);
    u32 writes = address_steps<false>(table, at, job, place, len * how.to_bytes, addresses);
    if (how.is_wide) store_converted<u64>(addresses, writes, has_vectors, how.to_bytes, values);
    else store_converted<u32>(addresses, writes, has_vectors, how.to_bytes, values);
}

// A task is the work of one thread.
template <bool CONVERTS, typename Table> INLINE void move_rows(const Table &table) {
    wait_for_previous_kernel();
    u32 first = block_in_grid() * table.head.block_threads + thread_in_block();
#pragma unroll 1
    for (u32 number = first; number < table.head.tasks; number += table.head.workers) {
        Task task = find_task(table, number);
        RowsJob job = read<RowsJob>(table, task.job);
        // The job of a flat copy of words ends before its steps.
        if (!CONVERTS && task.job_words < WORDS_OF<RowsJob>) job.src_step = job.dst_step = job.step << (u32)job.unit;
        if (task.index < job.threads) {
            Place place = locate(table, task.job, job, task.index);
            if (CONVERTS) convert_units(table, task.job, job, place, task.index);
            else copy_units(table, task.job, job, place);
        }
        // Loads pace themselves, since a thread waits for them. Stores do not.
        if (table.head.waits_for_stores && number + table.head.workers < table.head.tasks) wait_for_stores();
    }
}

KERNEL(1024, 1) rows(SingleTable table) { move_rows<false>(table); }
KERNEL(768, 1) rows_batch(BatchTable table) { move_rows<false>(table); }
KERNEL(1024, 1) convert_rows(SingleTable table) { move_rows<true>(table); }
KERNEL(768, 1) convert_rows_batch(BatchTable table) { move_rows<true>(table); }
