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
// If the runs' axes are too short to fill shared memory, a tile has several layers of runs. Each layer is one step of
// an outer axis.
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

INLINE void store_whole_chunks(const Image &image, const Chunks &chunks) {
    const u32 SIZE = sizeof(DestinationRun), records = shared_start() + image.runs_at, end = records + SIZE * image.run_count;
    Lane lane = lane_of(chunks);
    if (lane.run >= chunks.runs_at_once) return;
#pragma unroll 1
    for (u32 record = records + SIZE * lane.run; record < end; record += SIZE * chunks.runs_at_once) {
        DestinationRun run = reinterpret<DestinationRun>(shared<Chunk>(record));
        // Chunks are counted from the start of a sector, so that one instruction writes both halves of each sector.
        int byte = 16 * lane.chunk - (u32)run.address % 32;
        if (byte < 0) byte += 16 * chunks.lanes.value;
#pragma unroll 1
        for (; byte + 16 <= run.bytes; byte += 16 * chunks.lanes.value)
            global<Chunk>(run.address + (u32)byte) = item<Chunk>(image.at + run.image + byte, 0);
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
    find_source_runs(table, at, number);
    wait_for_block();
    load_source(read<TileLoading>(table, at));
    // The other tables are made while the loads are under way.
    find_destination_runs(table, at, number);
    place_source_runs<CONVERTS>(table, at, number);
    wait_for_block();
    find_columns<CONVERTS>(table, at, number);
#ifdef HAS_ASYNC_COPY
    wait_for_async_copies();
#endif
    wait_for_block();
    transpose<CONVERTS>(table, at);
    wait_for_block();

    TilesJob job = read<TilesJob>(table, at);
    Image image = {job.transposing.dst_image_at, job.loading.dst_runs_at, job.loading.dst_runs.total, job.transposing.dst_size};
    if (job.storing.elements.total) return store_between_gaps(table, at, image, job.storing);
    bool is_inner = item<DestinationRun>(image.runs_at, 0).is_between_neighbours;
    u32 field = WORDS_OF<TileLoading> + WORDS_OF<TileTransposing> + is_inner * WORDS_OF<Chunks>;
    store_whole_chunks(image, read<Chunks>(table, at + field));
    if (job.storing.has_edges && !is_inner) store_edges(image);
}

// Each record of a job in memory would miss NVIDIA's cache in its turn, so the block fetches all of them at once.
INLINE SharedJob share_job(const BatchTable &table, Task task) {
#pragma unroll 1
    for (u32 word = thread_in_block(); word < task.job_words; word += TILE_THREADS)
        item<u64>(table.head.shared_job_at, word) = read<u64>(table, task.job + word);
    wait_for_block();
    return {shared_start() + table.head.shared_job_at};
}

// A task is one tile. A kernel that reaches the host gets few blocks, which go over the tasks in a loop.
template <bool CONVERTS, typename Table> INLINE void move_tiles(const Table &table) {
    wait_for_previous_kernel();
    if constexpr (Table::IS_BATCH) {
#pragma unroll 1
        for (u32 number = block_in_grid(); number < table.head.tasks; number += table.head.workers) {
            Task task = find_task(table, number);
#ifdef HAS_SCALAR_CACHE
            move_tile<CONVERTS>(table, task.job, task.index);
#else
            move_tile<CONVERTS>(share_job(table, task), 0, task.index);
#endif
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
