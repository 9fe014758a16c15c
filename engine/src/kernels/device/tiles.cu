// The tile kernels, which reorder and convert elements on their way through shared memory.
//
// A run is a stretch of one side's memory, and may span any number of axes. A tile is a matrix, whose rows are runs
// of the source. A column is a position in such a run. The same elements also form runs of the destination. One
// block moves one tile:
//
// 1. It copies the source's runs into an image in shared memory, as aligned chunks.
// 2. It transposes that image into a second image, in which each destination run is aligned as it is in memory.
// 3. It copies the destination's runs out as aligned chunks.
//
// A list moves whole runs, so gathers, scatters and joins need nothing more. All tiles have the same shape, because
// the last tile along an axis is moved back to end with the axis. Tiles that continue each other's destination runs
// may overlap by up to a sector, so that only one block writes each sector.

INLINE void store_element(u32 image, u64 address, u32 size) {
    if (size == 1) global<u8>(address) = item<u8>(image, 0);
    else if (size == 2) global<u16>(address) = item<u16>(image, 0);
    else if (size == 4) global<u32>(address) = item<u32>(image, 0);
    else global<u64>(address) = item<u64>(image, 0);
}

// What every way of storing needs.
struct Image {
    u32 at, runs_at, run_count, element_size;
};

INLINE void store_whole_chunks(const Image &image, Divisor chunks_per_run) {
    const u32 N = 2, total = image.run_count * chunks_per_run.value;
#pragma unroll 1
    for (u32 first = thread_in_block(); first < total; first += N * TILE_THREADS) {
        u64 addresses[N];
        u32 words[4 * N], needed = 0;
        FOR_EACH(k) {
            u32 chunk = first + k * TILE_THREADS, number = min_of(divide(chunk, chunks_per_run), image.run_count - 1);
            DestinationRun run = item<DestinationRun>(image.runs_at, number);
            int byte = 16 * (chunk - number * chunks_per_run.value) - (u32)run.address % 32;
            Chunk loaded = {};
            if (byte >= 0 && byte + 16 <= run.bytes) needed |= 1 << k, loaded = item<Chunk>(image.at + run.image + byte, 0);
            addresses[k] = run.address + byte;
#pragma unroll
            for (u32 i = 0; i < 4; i++) words[k + i * N] = loaded.words[i];
        }
        store_vectors<u32, 4, N>(addresses, needed, words);
    }
}

// A run's edges are its first and its last chunk, if they are not whole. Each element of an edge gets a thread.
INLINE void store_edges(const Image &image) {
#pragma unroll 2
    for (u32 byte = thread_in_block() * image.element_size; byte < 32 * image.run_count; byte += TILE_THREADS * image.element_size) {
        DestinationRun run = item<DestinationRun>(image.runs_at, byte / 32);
        u32 skip = run.address % 16, edge = byte & 16 ? skip + run.bytes : skip, offset = (edge & ~15) + byte % 16 - skip;
        // If both ends lie in one chunk, that chunk is the first edge.
        bool is_edge = edge % 16 != 0 && !(byte & 16 && skip && edge < 16);
        if (is_edge && offset < run.bytes) store_element(image.at + run.image + offset, run.address + offset, image.element_size);
    }
}

template <typename Table> INLINE void store_between_gaps(const Table &table, u32 at, const Image &image, const TileStoring &job) {
#pragma unroll 1
    for (u32 element = thread_in_block(); element < image.run_count * job.elements.total; element += TILE_THREADS) {
        u32 number = divide(element, job.elements_per_run), position = element - number * job.elements_per_run.value;
        DestinationRun run = item<DestinationRun>(image.runs_at, number);
        u64 address = run.address + add_digits(table, at, job.elements, position).offset;
        if (run.bytes) store_element(image.at + run.image + position * image.element_size, address, image.element_size);
    }
}

template <bool CONVERTS, typename Table> INLINE void move_tile(const Table &table, u32 at, u32 number) {
    Tile tile = find_tile(table, at, number);
    find_source_runs<CONVERTS>(table, at, tile);
    find_destination_runs(table, at, tile);
    wait_for_block();
    load_source(read<TileLoading>(table, at));
    find_columns<CONVERTS>(table, at, tile);
#ifdef HAS_ASYNC_COPY
    wait_for_async_copies();
#endif
    bool is_between_neighbours = tile.head_mask && tile.tail_mask;
    wait_for_block();
    transpose<CONVERTS>(table, at);
    wait_for_block();

    TilesJob job = read<TilesJob>(table, at);
    Image image = {job.transposing.dst_image_at, job.loading.dst_runs_at, job.loading.dst_runs.total, job.transposing.dst_size};
    if (job.storing.elements.total) return store_between_gaps(table, at, image, job.storing);
    store_whole_chunks(image, job.storing.chunks_per_run);
    if (job.storing.has_edges && !is_between_neighbours) store_edges(image);
}

// A task is one tile. A kernel that reaches the host gets few blocks, which go over the tasks in a loop.
template <bool CONVERTS, typename Table> INLINE void move_tiles(const Table &table) {
    wait_for_previous_kernel();
    if constexpr (Table::IS_BATCH) {
#pragma unroll 1
        for (u32 number = block_in_grid(); number < table.head.tasks; number += table.head.workers) {
            Task task = find_task(table, number);
            move_tile<CONVERTS>(table, task.job, task.index);
            wait_for_block();
        }
    } else {
        move_tile<CONVERTS>(table, 0, block_in_grid());
    }
}

KERNEL(TILE_THREADS, 5) tiles(SingleTable table) { move_tiles<false>(table); }
KERNEL(TILE_THREADS, 4) tiles_batch(BatchTable table) { move_tiles<false>(table); }
KERNEL(TILE_THREADS, 4) convert_tiles(SingleTable table) { move_tiles<true>(table); }
KERNEL(TILE_THREADS, 3) convert_tiles_batch(BatchTable table) { move_tiles<true>(table); }
