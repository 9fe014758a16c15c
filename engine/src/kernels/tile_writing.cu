// The third step of a tile: writing its destination from shared memory.

// Replaces each place with its element.
template <u32 N> INLINE void pick(const Writing &job, u32 (&values)[N]) {
    if (job.flags & HAS_TAGS) {
#pragma unroll
        for (u32 k = 0; k < N; k++) values[k] %= 1 << CHANNEL_SHIFT;
    }
    if (job.swizzle_mask) {
#pragma unroll
        for (u32 k = 0; k < N; k++) values[k] = swizzled(job, values[k]);
    }
    if (job.from_bytes == 1) {
#pragma unroll
        for (u32 k = 0; k < N; k++) values[k] = shared<u8>(values[k]);
    } else if (job.from_bytes == 2) {
#pragma unroll
        for (u32 k = 0; k < N; k++) values[k] = shared<u16>(values[k]);
    } else {
#pragma unroll
        for (u32 k = 0; k < N; k++) values[k] = shared<u32>(values[k]);
    }
}

INLINE Scale scale_at(const Writing &job, u32 place) {
    return item<Scale>(job.scales_at, (place >> CHANNEL_SHIFT) % MOST_CHANNELS);
}

// `first` is the address of another segment in their table.
INLINE Segment &segment_from(u32 first, u32 index) { return shared<Segment>(first + sizeof(Segment) * index); }

// The offsets of a thread's positions in shared memory, from `row` bytes into their table.
struct Positions {
    Chunk offsets;
    u32 row;
};

// The places of the elements of one word. Segments often have the same head, and then need no other positions.
INLINE Chunk locate_word(const Writing &job, const Segment &segment, u32 word, Positions &positions) {
    if (job.flags & HAS_HEADS_IN_TABLE && segment.first_position != positions.row)
        positions = {item<Chunk>(job.positions_at + segment.first_position, word), segment.first_position};
    Chunk places;
#pragma unroll
    for (u32 k = 0; k < PICKS; k++) places.words[k] = segment.shared + positions.offsets.words[k];
    return places;
}

// If the segments are neighbours in the source, one read gets small elements for several of them.
INLINE void pick_across(const Writing &job, u32 first, Chunk offsets, u32 (&values)[WORDS_AT_ONCE * PICKS]) {
    u32 start = segment_from(first, 0).shared;
    if (job.from_bytes == 1) {
#pragma unroll
        for (u32 k = 0; k < PICKS; k++) {
            u32 four = shared<u32>(swizzled(job, start + offsets.words[k]));
#pragma unroll
            for (u32 w = 0; w < WORDS_AT_ONCE; w++) values[w * PICKS + k] = choose_bytes(four, 0, 0x4440 + w);
        }
    } else {
#pragma unroll
        for (u32 k = 0; k < PICKS; k++) {
#pragma unroll
            for (u32 w = 0; w < WORDS_AT_ONCE; w += 2) {
                u32 two = shared<u32>(swizzled(job, start + offsets.words[k] + 2 * w));
                values[w * PICKS + k] = two & 0xFFFF, values[(w + 1) * PICKS + k] = two >> 16;
            }
        }
    }
}

template <typename Table> INLINE void write_words(const Table &table, const Writing &job) {
    u32 group = divide(thread_in_block(), job.words_per_segment),
        word = thread_in_block() - group * job.words_per_segment.value;
    if (group >= job.segments_at_once) return;
    Positions positions = {};
#pragma unroll
    for (u32 k = 0; k < PICKS; k++) positions.offsets.words[k] = (PICKS * word + k) * job.position_stride;
    if (job.flags & HAS_POSITION_TABLE) positions.offsets = item<Chunk>(job.positions_at, word);

    const u32 GROUP_BYTES = WORDS_AT_ONCE * sizeof(Segment);
    u32 segments = shared_start() + job.segments_at, end = segments + sizeof(Segment) * job.segment_count;
#pragma unroll 1
    for (u32 first = segments + GROUP_BYTES * group; first < end; first += GROUP_BYTES * job.segments_at_once) {
        u32 values[WORDS_AT_ONCE * PICKS];
        if (job.flags & PICKS_ACROSS) {
            pick_across(job, first, positions.offsets, values);
        } else {
#pragma unroll
            for (u32 w = 0; w < WORDS_AT_ONCE; w++) {
                Chunk places = locate_word(job, segment_from(first, w), word, positions);
#pragma unroll
                for (u32 k = 0, i = w * PICKS; k < PICKS; k++, i++) values[i] = places.words[k];
            }
            pick(job, values);
        }

        if (job.flags & CONVERTS) {
            Conversion how = read<Conversion>(table, job.conversion);
            to_floats(how, values);
            if (job.flags & HAS_CHANNELS_IN_WORDS) {
#pragma unroll
                for (u32 w = 0; w < WORDS_AT_ONCE; w++) {
                    Chunk places = locate_word(job, segment_from(first, w), word, positions);
#pragma unroll
                    for (u32 k = 0, i = w * PICKS; k < PICKS; k++, i++)
                        values[i] = scaled(values[i], scale_at(job, places.words[k]));
                }
            } else if (job.flags & IS_SCALED) {
#pragma unroll
                for (u32 k = 0; k < WORDS_AT_ONCE * PICKS; k++)
                    values[k] = scaled(
                        values[k], scale_at(job, segment_from(first, k / PICKS).shared + positions.offsets.words[0]));
            }
            from_floats(how, values);
        }
        if (job.flags & MAY_MISS_SOURCES) {
#pragma unroll
            for (u32 w = 0; w < WORDS_AT_ONCE; w++) {
                Chunk places = locate_word(job, segment_from(first, w), word, positions);
#pragma unroll
                for (u32 k = 0, i = w * PICKS; k < PICKS; k++, i++)
                    values[i] = choose(places.words[k] & NO_SOURCE, 0, values[i]);
            }
        }

        u64 addresses[WORDS_AT_ONCE];
#pragma unroll
        for (u32 w = 0; w < WORDS_AT_ONCE; w++)
            addresses[w] = segment_from(first, w).address + word * PICKS * job.to_bytes;
        if (job.to_bytes == 1) {
#pragma unroll
            for (u32 w = 0, k = 0; w < WORDS_AT_ONCE; w++, k += PICKS)
                if (addresses[w] < MISSING)
                    global<u32>(addresses[w]) = choose_bytes(choose_bytes(values[k], values[k + 1], 0x40),
                                                             choose_bytes(values[k + 2], values[k + 3], 0x40), 0x5410);
        } else if (job.to_bytes == 2) {
#pragma unroll
            for (u32 w = 0, k = 0; w < WORDS_AT_ONCE; w++, k += PICKS)
                if (addresses[w] < MISSING)
                    global<Word<u32, 2>>(addresses[w]) = {{choose_bytes(values[k], values[k + 1], 0x5410),
                                                           choose_bytes(values[k + 2], values[k + 3], 0x5410)}};
        } else {
#pragma unroll
            for (u32 w = 0, k = 0; w < WORDS_AT_ONCE; w++, k += PICKS)
                if (addresses[w] < MISSING)
                    global<Chunk>(addresses[w]) = {{values[k], values[k + 1], values[k + 2], values[k + 3]}};
        }
    }
}

// In a destination with gaps, a segment has no words, and all of its elements are edges.
template <typename Table> INLINE void write_edges(const Table &table, const Writing &job) {
#pragma unroll 1
    for (u32 edge = thread_in_block(); edge < job.segment_count * job.edges_per_segment.value; edge += TILE_THREADS) {
        u32 index = divide(edge, job.edges_per_segment), position = edge - index * job.edges_per_segment.value;
        Segment segment = item<Segment>(job.segments_at, index);
        if (segment.address >= MISSING) continue;
        if (position >= segment.head) position += job.positions.total - job.edges_per_segment.value;
        u32 place = segment.shared + (job.flags & HAS_POSITION_TABLE ? position_of(job, 0, position)
                                                                     : (position - segment.head) * job.position_stride);
        u32 value[1] = {place};
        u64 address = segment.address + (int)((position - segment.head) * job.to_bytes);
        if (!job.segments_at_once) address = segment.address + (u32)position_of(job, 1, position);
        pick(job, value);
        if (job.flags & CONVERTS) {
            Conversion how = read<Conversion>(table, job.conversion);
            to_floats(how, value);
            if (job.flags & IS_SCALED) value[0] = scaled(value[0], scale_at(job, place));
            from_floats(how, value);
        }
        if (place & NO_SOURCE) value[0] = 0;
        if (job.to_bytes == 1) global<u8>(address) = value[0];
        else if (job.to_bytes == 2) global<u16>(address) = value[0];
        else global<u32>(address) = value[0];
    }
}
