// The second step of a tile: writing its destination from shared memory.

// Replaces each address with its element.
template <u32 N> INLINE void pick(const Writing &job, u32 (&values)[N]) {
    if (job.has_channels) {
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

INLINE Scale scale_at(const Writing &job, u32 address) {
    return shared<Scale>(scale_entry(job, address >> CHANNEL_SHIFT));
}

// The addresses of the elements of one word in each of some segments. `offsets` are those of that word's
// positions, unless they depend on the head.
INLINE void locate_elements(const Writing &job, u32 first, u32 word, Chunk offsets,
                            u32 (&addresses)[WORDS_AT_ONCE * PICKS]) {
#pragma unroll
    for (u32 w = 0; w < WORDS_AT_ONCE; w++) {
        const Segment &segment = shared<Segment>(segment_entry(job, first + w));
        if (job.has_heads_in_table) offsets = shared<Chunk>(position_entry(job, 0, PICKS * word) + segment.first_entry);
#pragma unroll
        for (u32 k = 0; k < PICKS; k++) addresses[w * PICKS + k] = segment.shared + offsets.words[k];
    }
}

template <typename Table> INLINE void write_words(const Table &table, u32 at, const Writing &job, const Tile &tile) {
    u32 group = divide(thread_in_block(), job.words_per_segment),
        word = thread_in_block() - group * job.words_per_segment.value;
    if (group >= job.segments_at_once) return;
    Chunk offsets;
#pragma unroll
    for (u32 k = 0; k < PICKS; k++) offsets.words[k] = (PICKS * word + k) * job.position_stride;
    if (job.has_position_table) offsets = shared<Chunk>(position_entry(job, 0, PICKS * word));

#pragma unroll 1
    for (u32 first = WORDS_AT_ONCE * group; first < job.segment_count; first += WORDS_AT_ONCE * job.segments_at_once) {
        u32 values[WORDS_AT_ONCE * PICKS], places[WORDS_AT_ONCE * PICKS];
        locate_elements(job, first, word, offsets, values);
        pick(job, values);

        // The zeros of a missing entry stay zeros.
        if (job.conversion && tile.reads) {
            Conversion how = read<Conversion>(table, at + job.conversion);
            to_floats(how, values);
            if (job.has_channels_in_words) {
                locate_elements(job, first, word, offsets, places);
#pragma unroll
                for (u32 k = 0; k < WORDS_AT_ONCE * PICKS; k++) values[k] = scaled(values[k], scale_at(job, places[k]));
            } else {
#pragma unroll
                for (u32 k = 0; k < WORDS_AT_ONCE * PICKS; k++)
                    values[k] =
                        scaled(values[k], scale_at(job, shared<Segment>(segment_entry(job, first + k / PICKS)).shared +
                                                            offsets.words[0]));
            }
            from_floats(how, values);
        }

        u64 addresses[WORDS_AT_ONCE];
        bool exists[WORDS_AT_ONCE];
#pragma unroll
        for (u32 w = 0; w < WORDS_AT_ONCE; w++) {
            addresses[w] = shared<Segment>(segment_entry(job, first + w)).address + word * PICKS * job.to_bytes;
            exists[w] = w == 0 || first + w < job.segment_count;
        }
        if (job.to_bytes == 1) {
#pragma unroll
            for (u32 w = 0, k = 0; w < WORDS_AT_ONCE; w++, k += PICKS)
                if (exists[w])
                    global<u32>(addresses[w]) = choose_bytes(choose_bytes(values[k], values[k + 1], 0x40),
                                                             choose_bytes(values[k + 2], values[k + 3], 0x40), 0x5410);
        } else if (job.to_bytes == 2) {
#pragma unroll
            for (u32 w = 0, k = 0; w < WORDS_AT_ONCE; w++, k += PICKS)
                if (exists[w])
                    global<Word<u32, 2>>(addresses[w]) = {{choose_bytes(values[k], values[k + 1], 0x5410),
                                                           choose_bytes(values[k + 2], values[k + 3], 0x5410)}};
        } else {
#pragma unroll
            for (u32 w = 0, k = 0; w < WORDS_AT_ONCE; w++, k += PICKS)
                if (exists[w]) global<Chunk>(addresses[w]) = {{values[k], values[k + 1], values[k + 2], values[k + 3]}};
        }
    }
}

// In a destination with gaps, a segment has no words, and all of its elements are edges.
template <typename Table> INLINE void write_edges(const Table &table, u32 at, const Writing &job, const Tile &tile) {
#pragma unroll 1
    for (u32 edge = thread_in_block(); edge < job.segment_count * job.edges_per_segment.value; edge += TILE_THREADS) {
        u32 index = divide(edge, job.edges_per_segment), position = edge - index * job.edges_per_segment.value;
        Segment segment = shared<Segment>(segment_entry(job, index));
        if (position >= segment.head) position += job.positions.total - job.edges_per_segment.value;
        u32 offset = job.has_position_table ? shared<u32>(position_entry(job, 0, position))
                                            : (position - segment.head) * job.position_stride;
        u32 value[1] = {segment.shared + offset};
        u64 address = segment.address + (int)(position - segment.head) * job.to_bytes;
        if (!job.segments_at_once) address = segment.address + shared<u32>(position_entry(job, 1, position));
        pick(job, value);
        if (job.conversion && tile.reads) {
            Conversion how = read<Conversion>(table, at + job.conversion);
            to_floats(how, value);
            value[0] = scaled(value[0], scale_at(job, segment.shared + offset));
            from_floats(how, value);
        }
        if (job.to_bytes == 1) global<u8>(address) = value[0];
        else if (job.to_bytes == 2) global<u16>(address) = value[0];
        else global<u32>(address) = value[0];
    }
}
