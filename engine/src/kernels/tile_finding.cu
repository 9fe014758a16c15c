// The first step of a tile: finding it, and the chunks that each thread loads.
//
// A chunk's target is its address in shared memory plus 1, or 0 if the tile does not need that chunk.

// Also adds the tile's first entry to `entry`.
template <typename Table>
INLINE Tile locate_tile(const Table &table, u32 at, const Loading &job, u32 number, u32 &entry) {
    Tile tile = {job.src, job.dst};
#pragma unroll 1
    for (u32 axis = 0; axis < job.grid_len; axis++) {
        GridAxis grid = read<GridAxis>(table, at + WORDS_OF<TilesJob> + axis * WORDS_OF<GridAxis>);
        u32 next = divide(number, grid.count), start = least((number - next * grid.count.value) * grid.step, grid.last);
        tile.src += start * grid.src;
        tile.dst += start * grid.dst;
        if (axis == job.entry_axis) entry += start;
        if (axis == job.channel_axis) tile.channel = start;
        if (axis == job.overlap_axis) tile.is_between_others = start != 0 && start != grid.last;
        number = next;
    }
    return tile;
}

// In a plain tile each thread works out its own chunks, since its loads then start soonest.
template <typename Table>
INLINE void locate_chunks(const Table &table, u32 at, const Loading &job, u64 src, u64 (&addresses)[LOADS],
                          u32 (&targets)[LOADS]) {
    u32 runs[LOADS], columns[LOADS];
#pragma unroll
    for (u32 k = 0; k < LOADS; k++) {
        u32 chunk = k * TILE_THREADS + thread_in_block();
        runs[k] = divide(chunk, job.chunks_per_run);
        u32 column = 16 * (chunk - runs[k] * job.chunks_per_run.value);
        addresses[k] = src + column, targets[k] = shared_start() + src % 16 + column;
        columns[k] = runs[k] < job.runs.total ? column : ~0u;
    }
#pragma unroll 1
    for (u32 d = 0; d < job.runs.len; d++) {
        Digit digit = read<Digit>(table, at + job.runs.at + d * WORDS_OF<Digit>);
#pragma unroll
        for (u32 k = 0; k < LOADS; k++) {
            u32 next = divide(runs[k], digit.count), value = runs[k] - next * digit.count.value;
            addresses[k] += value * digit.global, targets[k] += value * digit.shared;
            runs[k] = next;
        }
    }
#pragma unroll
    for (u32 k = 0; k < LOADS; k++) {
        // A run has the same alignment in both memories, so its chunks are aligned in both.
        addresses[k] &= ~15ull;
        targets[k] = columns[k] < targets[k] % 16 + job.run_bytes ? (targets[k] & ~15) + 1 : 0;
    }
}

// For any other tile, one thread looks up each entry and one works out each run.
template <typename Table> INLINE void make_entries(const Table &table, u32 at, const Loading &job, u32 number) {
    u32 entry = thread_in_block();
    if (entry >= job.entry_count) return;
    Tile tile = locate_tile(table, at, job, number, entry);
    if (thread_in_block() == 0) tile_of(job) = tile;
    Entry moved = {};
    if (!move_to_entry(table, at, job.src_list, entry, moved.src)) moved.src = MISSING;
    if (!move_to_entry(table, at, job.dst_list, entry, moved.dst)) moved.dst = MISSING;
    entry_of(job, thread_in_block()) = moved;
}

template <typename Table> INLINE void make_runs(const Table &table, u32 at, const Loading &job) {
#pragma unroll 1
    for (u32 index = thread_in_block(); index < job.runs.total; index += TILE_THREADS) {
        Offsets offsets = add_digits<false>(table, at, job, job.runs, index);
        u64 tile = tile_of(job).src, start = tile + offsets.global + offsets.entry.src;
        u32 skip = start % 16;
        Run run = {start - skip, shared_start() + (u32)tile % 16 + offsets.shared - skip,
                   (skip + job.run_bytes + 15) & ~15};
        if (offsets.entry.src == MISSING) run.bytes = 0;

        // A chunk that reaches beyond the source's span is taken off the run, and read byte by byte.
        u64 moved = job.moves_span ? offsets.entry.src : 0, low = job.span.start + moved, high = job.span.end + moved;
#pragma unroll 1
        while (run.bytes && (run.address < low || run.address + run.bytes > high)) {
            run.bytes -= 16;
            u32 offset = run.address < low ? 0 : run.bytes;
            put_chunk(read<Writing>(table, at + WORDS_OF<Loading>), run.target + offset,
                      load_between(run.address + offset, low, high).words);
            if (!offset) run.address += 16, run.target += 16;
        }
        item<Run>(job.runs_at, index) = run;
    }
}

INLINE void look_up_chunks(const Loading &job, u64 (&addresses)[LOADS], u32 (&targets)[LOADS]) {
#pragma unroll
    for (u32 k = 0; k < LOADS; k++) {
        u32 chunk = k * TILE_THREADS + thread_in_block(), index = divide(chunk, job.chunks_per_run);
        u32 column = 16 * (chunk - index * job.chunks_per_run.value);
        Run run = item<Run>(job.runs_at, least(index, job.runs.total - 1));
        addresses[k] = run.address + column;
        targets[k] = index < job.runs.total && column < run.bytes ? run.target + column + 1 : 0;
    }
}

template <typename Table>
INLINE Tile find_tile(const Table &table, u32 at, const Loading &job, u32 number, u64 (&addresses)[LOADS],
                      u32 (&targets)[LOADS]) {
    if (job.plain_tiles.end) {
        u32 entry = 0;
        Tile tile = locate_tile(table, at, job, number, entry);
        if (tile.src >= job.plain_tiles.start && tile.src < job.plain_tiles.end) {
            if (thread_in_block() == 0) tile_of(job).is_between_others = tile.is_between_others;
            locate_chunks(table, at, job, tile.src, addresses, targets);
            return tile;
        }
    }
    make_entries(table, at, job, number);
    wait_for_block();
    make_runs(table, at, job);
    wait_for_block();
    look_up_chunks(job, addresses, targets);
    return tile_of(job);
}
