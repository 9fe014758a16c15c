// The tile kernels. `tile_job.cu` explains how they work.

// `turn` counts the tiles of the block's series, which `make_tiles` must have found.
template <typename Table> INLINE void move_tile(const Table &table, u32 turn) {
    Loading loading = read<Loading>(table, 0);
    if (has_lists(loading)) {
        make_entries(table, loading, turn);
        wait_for_block();
    }
    make_runs(table, loading, turn);
    // Up to here, other threads may still be writing the tile before. So writing must not read entries or runs.
    wait_for_block();
    load_tile(table, loading, turn);
    wait_for_block();
    Writing writing = read<Writing>(table, WORDS_OF<Loading>);
    write_words(table, writing);
    if (writing.flags & HAS_EDGES && !tile_of(loading, turn).is_between_others) write_edges(table, writing);
}

// A task is a series. Its tiles lie far apart, so that blocks which run at the same time have neighbours.
KERNEL(TILE_THREADS, 5) tiles(SingleTable table) {
    make_tiles(table, block_in_grid(), table.head.tasks);
    wait_for_block();
    u32 turn = 0;
#pragma unroll 1
    do move_tile(table, turn);
    while (block_in_grid() + ++turn * table.head.tasks < read<Loading>(table, 0).tile_count);
}

// A task is one tile. A kernel that reaches the host gets few blocks, which go over the tasks in a loop.
KERNEL(TILE_THREADS, 5) tiles_batch(BatchTable table) {
#pragma unroll 1
    for (u32 number = block_in_grid(); number < table.head.tasks; number += table.head.workers) {
        // This read is under way while the task is looked for.
        u32 field = field_of(table, thread_in_block());
        Task task = find_task(table, number);
        // A tile reads one record after another, and in the table each read would wait for the memory anew.
        SharedJob job = {shared_start() + table.head.job_at};
        copy_job(table, task, TILE_THREADS, field, job);
        wait_for_block();
        make_tiles(job, task.index, 0);
        wait_for_block();
        move_tile(job, 0);
        wait_for_block();
    }
}
