// The tile kernels. `tile_job.cu` explains how they work.

template <typename Table> INLINE void move_tile(const Table &table, u32 at, u32 number) {
    Loading loading = read<Loading>(table, at);
    u64 addresses[LOADS];
    u32 targets[LOADS];
    Tile tile = find_tile(table, at, loading, number, addresses, targets);
    load_tile(table, at, loading, tile, addresses, targets);
    wait_for_block();
    Writing writing = read<Writing>(table, at + WORDS_OF<Loading>);
    write_words(table, at, writing);
    if (writing.flags & HAS_EDGES && !tile_of(loading).is_between_others) write_edges(table, at, writing);
}

KERNEL(TILE_THREADS, 5) tiles(SingleTable table) { move_tile(table, 0, block_in_grid()); }

// A task is one tile. A kernel that reaches the host gets few blocks, which go over the tasks in a loop.
KERNEL(TILE_THREADS, 4) tiles_batch(BatchTable table) {
#pragma unroll 1
    for (u32 number = block_in_grid(); number < table.head.tasks; number += table.head.workers) {
        Task task = find_task(table, number);
        // A tile reads one record after another, and in the table each read would wait for the memory anew.
        SharedJob job = {shared_start() + table.head.job_at};
#pragma unroll 1
        for (u32 word = thread_in_block(); word < task.job_words; word += TILE_THREADS)
            shared<u64>(job.address + 8 * word) = read<u64>(table, task.job + word);
        wait_for_block();
        move_tile(job, 0, task.index);
        wait_for_block();
    }
}
