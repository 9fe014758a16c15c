// The second step of a tile: loading its source into shared memory, and making the tables for the third.

template <typename Table>
INLINE void make_segments(const Table &table, u32 at, const Loading &job, const Writing &writing, const Tile &tile) {
#pragma unroll 1
    for (u32 index = thread_in_block(); index < writing.segment_count + SPARE_SEGMENTS; index += TILE_THREADS) {
        Offsets offsets = add_digits<true>(table, at, job, job.segments, least(index, writing.segment_count - 1));
        u64 start = tile.dst + offsets.global + offsets.entry.dst;
        u32 head_bytes = (0 - (u32)start) & job.head_mask, head = head_bytes >> writing.to_bytes / 2;
        int place =
            shared_start() + job.element_origin + tile.src % 16 + offsets.shared + head * writing.position_stride;
        if (writing.flags & IS_SCALED) {
            Conversion how = read<Conversion>(table, at + writing.conversion);
            place += (how.first_channel + tile.channel * how.channel_step) << CHANNEL_SHIFT;
        }
        u64 address = index < writing.segment_count ? start + head_bytes : MISSING;
        u16 first_position = head % PICKS * writing.position_row_bytes + head / PICKS * sizeof(Chunk);
        item<Segment>(writing.segments_at, index) = {address, place, (u16)head, first_position};
    }
}

template <typename Table>
INLINE void make_positions(const Table &table, u32 at, const Loading &job, const Writing &writing) {
    // All threads go through the digits together, because the GPU then reads those much faster.
#pragma unroll 1
    for (u32 first = 0; first < writing.positions.total; first += TILE_THREADS) {
        u32 index = first + thread_in_block();
        Offsets offsets = add_digits<false>(table, at, job, writing.positions, index);
        if (index >= writing.positions.total) continue;
        position_of(writing, 0, index) = offsets.shared;
        if (!writing.segments_at_once) position_of(writing, 1, index) = offsets.global;
        if (!(writing.flags & HAS_HEADS_IN_TABLE)) continue;
        // The positions before a row's first land in the room that the row before it has to spare.
#pragma unroll
        for (u32 head = 1; head < PICKS; head++) position_of(writing, head, index - head) = offsets.shared;
    }
}

template <typename Table>
INLINE void load_tile(const Table &table, u32 at, const Loading &job, const Tile &tile, const u64 (&addresses)[LOADS],
                      const u32 (&targets)[LOADS]) {
    u32 words[LOADS][4];
#pragma unroll
    for (u32 k = 0; k < LOADS; k++) {
        Chunk chunk = {};
        if (targets[k]) chunk = global<Chunk>(addresses[k]);
#pragma unroll
        for (u32 i = 0; i < 4; i++) words[k][i] = chunk.words[i];
    }

    // The tables are made while the loads are in flight.
    Writing writing = read<Writing>(table, at + WORDS_OF<Loading>);
    if (writing.flags & IS_SCALED && thread_in_block() < read<Conversion>(table, at + writing.conversion).channels)
        item<Scale>(writing.scales_at, thread_in_block()) =
            read<Scale>(table, at + writing.conversion + WORDS_OF<Conversion> + thread_in_block());
    make_segments(table, at, job, writing, tile);
    if (writing.flags & HAS_POSITION_TABLE) make_positions(table, at, job, writing);

    if (writing.swizzle_mask) {
#pragma unroll
        for (u32 k = 0; k < LOADS; k++)
            if (targets[k]) put_chunk(writing, targets[k] - 1, words[k]);
    } else {
#pragma unroll
        for (u32 k = 0; k < LOADS; k++)
            if (targets[k]) shared<Chunk>(targets[k] - 1) = {{words[k][0], words[k][1], words[k][2], words[k][3]}};
    }
}
