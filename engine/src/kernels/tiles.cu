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
        move_tile(table, task.job, task.index);
        wait_for_block();
    }
}
