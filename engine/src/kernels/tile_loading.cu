// The second step of a tile: loading its source into shared memory, and making the tables for the third.

template <typename Table>
INLINE void make_segments(const Table &table, const Loading &job, const Writing &writing, const Tile &tile) {
#pragma unroll 1
    for (u32 index = thread_in_block(); index < writing.segment_count + SPARE_SEGMENTS; index += TILE_THREADS) {
        Offsets offsets = add_digits<true>(table, job, job.segments, least(index, writing.segment_count - 1));
        u64 start = tile.dst + offsets.global + offsets.entry.dst;
        u32 head_bytes = (0 - (u32)start) & job.head_mask, head = head_bytes >> writing.to_bytes / 2;
        int place =
            shared_start() + job.element_origin + tile.src % 16 + offsets.shared + head * writing.position_stride;
        if (writing.flags & IS_SCALED) {
            Conversion how = read<Conversion>(table, writing.conversion);
            place += (how.first_channel + tile.channel * how.channel_step) << CHANNEL_SHIFT;
        }
        u64 address = index < writing.segment_count ? start + head_bytes : MISSING;
        u16 first_position = head % PICKS * writing.position_row_bytes + head / PICKS * sizeof(Chunk);
        item<Segment>(writing.segments_at, index) = {address, place, (u16)head, first_position};
    }
}

template <typename Table>
INLINE void make_positions(const Table &table, const Loading &job, const Writing &writing) {
    // All threads go through the digits together, because the GPU then reads those much faster.
#pragma unroll 1
    for (u32 first = 0; first < writing.positions.total; first += TILE_THREADS) {
        u32 index = first + thread_in_block();
        Offsets offsets = add_digits<false>(table, job, writing.positions, index);
        if (index >= writing.positions.total) continue;
        position_of(writing, 0, index) = offsets.shared;
        if (!writing.segments_at_once) position_of(writing, 1, index) = offsets.global;
        if (!(writing.flags & HAS_HEADS_IN_TABLE)) continue;
        // The positions before a row's first land in the room that the row before it has to spare.
#pragma unroll
        for (u32 head = 1; head < PICKS; head++) position_of(writing, head, index - head) = offsets.shared;
    }
}

template <typename Table> INLINE void make_scales(const Table &table, const Writing &writing) {
    if (thread_in_block() >= read<Conversion>(table, writing.conversion).channels) return;
    item<Scale>(writing.scales_at, thread_in_block()) =
        read<Scale>(table, writing.conversion + WORDS_OF<Conversion> + thread_in_block());
}

// Reads the chunks that were cut off the runs, byte by byte.
INLINE void put_cut_chunks(const Loading &job, const Writing &writing) {
#pragma unroll 1
    for (u32 index = thread_in_block(); index < job.runs.total; index += TILE_THREADS) {
#pragma unroll 1
        for (u32 cuts = item<Run>(job.runs_at, index).cuts; cuts; cuts &= cuts - 1) {
            Run run = item<Run>(job.runs_at, index);
            u64 start = run.address + run.skip - (run.cuts & CUT_FIRST ? 16 : 0);
            int offset = cuts & CUT_FIRST ? -16 : run.bytes;
            put_chunk(writing, run.target + offset,
                      load_between(run.address + offset, start, start + job.run_bytes).words);
        }
    }
}

template <typename Table> INLINE void load_tile(const Table &table, const Loading &job, u32 turn) {
    // A target is a chunk's address in shared memory plus 1, or 0 if the tile does not need that chunk.
    u32 words[LOADS][4], targets[LOADS];
#pragma unroll
    for (u32 k = 0; k < LOADS; k++) {
        u32 number = k * TILE_THREADS + thread_in_block(), index = divide(number, job.chunks_per_run);
        u32 column = 16 * (number - index * job.chunks_per_run.value);
        Run run = item<Run>(job.runs_at, least(index, job.runs.total - 1));
        bool is_needed = index < job.runs.total && column < run.bytes;
        targets[k] = is_needed ? run.target + column + 1 : 0;
        Chunk chunk = {};
        if (is_needed) chunk = global<Chunk>(run.address + column);
#pragma unroll
        for (u32 i = 0; i < 4; i++) words[k][i] = chunk.words[i];
    }

    // The tables are made while the loads are in flight. Only lists make the positions of two tiles differ.
    Writing writing = read<Writing>(table, WORDS_OF<Loading>);
    make_segments(table, job, writing, tile_of(job, turn));
    if (writing.flags & HAS_POSITION_TABLE && (turn == 0 || has_lists(job))) make_positions(table, job, writing);
    if (writing.flags & IS_SCALED && turn == 0) make_scales(table, writing);

    if (writing.swizzle_mask) {
#pragma unroll
        for (u32 k = 0; k < LOADS; k++)
            if (targets[k]) put_chunk(writing, targets[k] - 1, words[k]);
    } else {
#pragma unroll
        for (u32 k = 0; k < LOADS; k++)
            if (targets[k]) shared<Chunk>(targets[k] - 1) = {{words[k][0], words[k][1], words[k][2], words[k][3]}};
    }
    put_cut_chunks(job, writing);
}
