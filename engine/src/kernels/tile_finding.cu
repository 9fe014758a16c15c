// The first step of a tile: finding it, its entries and its runs.

// Finds all tiles of a series at once. Their numbers are `spacing` apart.
template <typename Table> INLINE void make_tiles(const Table &table, u32 first, u32 spacing) {
    u32 turn = thread_in_block(), number = first + turn * spacing;
    if (turn >= LONGEST_SERIES) return;
    Loading job = read<Loading>(table, 0);
    Tile tile = {job.src, job.dst};
#pragma unroll 1
    for (u32 axis = 0; axis < job.grid_len; axis++) {
        GridAxis grid = read<GridAxis>(table, WORDS_OF<TilesJob> + axis * WORDS_OF<GridAxis>);
        u32 next = divide(number, grid.count), start = least((number - next * grid.count.value) * grid.step, grid.last);
        tile.src += start * grid.src;
        tile.dst += start * grid.dst;
        if (axis == job.entry_axis) tile.first_entry = start;
        if (axis == job.channel_axis) tile.channel = start;
        if (axis == job.overlap_axis) tile.is_between_others = start != 0 && start != grid.last;
        number = next;
    }
    tile_of(job, turn) = tile;
}

template <typename Table> INLINE void make_entries(const Table &table, const Loading &job, u32 turn) {
    if (thread_in_block() >= job.entry_count) return;
    u32 entry = tile_of(job, turn).first_entry + thread_in_block();
    Entry moved = {};
    if (!move_to_entry(table, 0, job.src_list, entry, moved.src)) moved.src = MISSING;
    if (!move_to_entry(table, 0, job.dst_list, entry, moved.dst)) moved.dst = MISSING;
    entry_of(job, thread_in_block()) = moved;
}

template <typename Table> INLINE void make_runs(const Table &table, const Loading &job, u32 turn) {
#pragma unroll 1
    for (u32 index = thread_in_block(); index < job.runs.total; index += TILE_THREADS) {
        Offsets offsets = add_digits<false>(table, job, job.runs, index);
        u64 tile = tile_of(job, turn).src, start = tile + offsets.global + offsets.entry.src;
        // A run has the same alignment in both memories, so its chunks are aligned in both.
        u32 skip = start % 16, target = shared_start() + (u32)tile % 16 + offsets.shared - skip;
        u32 bytes = offsets.entry.src == MISSING ? 0 : (skip + job.run_bytes + 15) & ~15;
        u64 address = start - skip, unmoved = address - (job.moves_span ? offsets.entry.src : 0);
        u32 before = bytes && unmoved < job.span.start ? 16 : 0;
        u32 behind = bytes > before && unmoved + bytes > job.span.end ? 16 : 0;
        item<Run>(job.runs_at, index) = {address + before, (u16)(target + before), (u16)(bytes - before - behind),
                                         (u16)skip, (u16)((before ? CUT_FIRST : 0) | (behind ? CUT_LAST : 0))};
    }
}
