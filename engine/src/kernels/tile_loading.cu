// The first step of a tile: loading its source into shared memory, and making the tables for the second.

template <typename Table>
INLINE void make_tables(const Table &table, u32 at, const Loading &job, const Writing &writing, const Tile &tile) {
    int origin = shared_start() + job.element_origin + tile.src % 16;
    if (writing.conversion) {
        Conversion how = read<Conversion>(table, at + writing.conversion);
        origin += (how.first_channel + tile.channel * how.channel_step) << CHANNEL_SHIFT;
        if (thread_in_block() < how.channels)
            shared<Scale>(scale_entry(writing, thread_in_block())) =
                read<Scale>(table, at + writing.conversion + WORDS_OF<Conversion> + thread_in_block());
    }
#pragma unroll 1
    for (u32 segment = thread_in_block(); segment < writing.segment_count + SPARE_SEGMENTS; segment += TILE_THREADS) {
        u32 index[1] = {least(segment, writing.segment_count - 1)};
        Offsets offset[1] = {{origin, (i64)tile.dst}};
        add_digits<true>(table, at, job.segments, index, offset);
        u32 head_bytes = (0 - (u32)offset[0].global) & job.head_mask, head = head_bytes >> writing.to_bytes / 2;
        u32 first_entry = position_entry(writing, head % PICKS, head / PICKS * PICKS) - position_entry(writing, 0, 0);
        shared<Segment>(segment_entry(writing, segment)) = {(u64)offset[0].global + head_bytes,
                                                            offset[0].shared + (int)head * writing.position_stride,
                                                            (u16)head, (u16)first_entry};
    }
    if (!writing.has_position_table) return;
    const u32 EACH = MOST_POSITIONS / TILE_THREADS;
    u32 indices[EACH];
    Offsets offsets[EACH] = {};
#pragma unroll
    for (u32 k = 0; k < EACH; k++) indices[k] = k * TILE_THREADS + thread_in_block();
    add_digits<false>(table, at, writing.positions, indices, offsets);
#pragma unroll
    for (u32 k = 0; k < EACH; k++) {
        u32 position = k * TILE_THREADS + thread_in_block();
        shared<int>(position_entry(writing, 0, position)) = offsets[k].shared;
        if (!writing.segments_at_once) shared<u32>(position_entry(writing, 1, position)) = offsets[k].global;
        // The positions before a row's first land in the room that the row before it has to spare.
#pragma unroll
        for (u32 head = 1; head < PICKS; head++)
            if (writing.has_heads_in_table)
                shared<int>(position_entry(writing, head, position - head)) = offsets[k].shared;
    }
}

// Finds where a thread's chunks lie, from number `first` on. A target is the address of a chunk's last byte in
// shared memory, or 0 if the tile does not need that chunk.
template <u32 N, typename Table>
INLINE void locate_chunks(const Table &table, u32 at, const Loading &job, const Tile &tile, u32 first,
                          u64 (&addresses)[N], u32 (&targets)[N]) {
    u32 runs[N], columns[N];
    Offsets offsets[N];
#pragma unroll
    for (u32 k = 0; k < N; k++) {
        u32 index = (first + k) * TILE_THREADS + thread_in_block();
        runs[k] = divide(index, job.chunks_per_run);
        u32 column = 16 * (index - runs[k] * job.chunks_per_run.value);
        offsets[k] = {(int)(shared_start() + tile.src % 16 + column), (i64)(tile.src + column)};
        columns[k] = runs[k] < job.runs.total ? column : ~0u;
    }
    add_digits<false>(table, at, job.runs, runs, offsets);
#pragma unroll
    for (u32 k = 0; k < N; k++) {
        // A run has the same alignment in both memories, so its chunks are aligned in both.
        addresses[k] = offsets[k].global & ~15ll;
        targets[k] = columns[k] < offsets[k].shared % 16u + job.run_bytes ? offsets[k].shared | 15 : 0;
    }
}

INLINE void put_in_words(const Writing &job, u32 target, const u32 (&words)[4]) {
#pragma unroll
    for (u32 i = 0; i < 4; i++) shared<u32>(swizzled(job, target - 15) ^ 4 * i) = words[i];
}

template <typename Table> INLINE void load_tile(const Table &table, u32 at, const Loading &job, const Tile &tile) {
    u64 addresses[LOADS];
    u32 targets[LOADS], words[LOADS][4];
    locate_chunks(table, at, job, tile, 0, addresses, targets);

    // Only the chunks that hold the span's two ends can reach beyond it, so those are left for later.
    // Comparing half of each address may give a false alarm, which only takes time.
    u64 start = job.span.start + tile.moved, end = job.span.end + tile.moved;
    u32 first = start % 16 ? start & ~15 : 1, last = end % 16 ? end & ~15 : 1, left = 0;
#pragma unroll
    for (u32 k = 0; k < LOADS; k++) {
        Chunk chunk = {};
        if (targets[k] && tile.reads) {
            if ((u32)addresses[k] == first || (u32)addresses[k] == last) left |= 1 << k;
            else chunk = global<Chunk>(addresses[k]);
        }
#pragma unroll
        for (u32 i = 0; i < 4; i++) words[k][i] = chunk.words[i];
    }

    // The tables are made while the loads are in flight.
    Writing writing = read<Writing>(table, at + WORDS_OF<Loading>);
    make_tables(table, at, job, writing, tile);
    if (writing.swizzle_mask % 16) {
#pragma unroll
        for (u32 k = 0; k < LOADS; k++)
            if (targets[k]) put_in_words(writing, targets[k], words[k]);
    } else {
#pragma unroll
        for (u32 k = 0; k < LOADS; k++)
            if (targets[k])
                shared<Chunk>(swizzled(writing, targets[k] - 15)) = {
                    {words[k][0], words[k][1], words[k][2], words[k][3]}};
    }
#pragma unroll 1
    for (u32 k = 0; left >> k; k++) {
        u64 address[1];
        u32 target[1];
        locate_chunks(table, at, job, tile, k, address, target);
        if (left >> k & 1) put_in_words(writing, target[0], load_between(address[0], start, end).words);
    }
}
