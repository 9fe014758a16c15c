// The first step of a tile: finding its runs, and loading the source's image. `tiles.cu` explains the words.

template <typename T> INLINE T &item(u32 table, u32 index) { return shared<T>(shared_start() + table + sizeof(T) * index); }

// A source run's record is the address of its first aligned chunk. Its low bits name the chunks that are not loaded.
enum Skipped : u32 { FIRST_CHUNK = 1, LAST_CHUNK = 2, LAST_BUT_ONE = 4, ALL_CHUNKS = 8 };

// This tile writes `bytes` at `address`, from `image` on. The whole run starts at `whole_image`.
struct alignas(16) DestinationRun {
    u64 address;
    u16 image, bytes, whole_image, is_between_neighbours;
};

// An element's offset in each image is the sum of its source run's `Places` and its column's.
struct alignas(4) Places {
    u16 src, dst;
};

struct Tile {
    u64 src, dst;
    Items items;
    u32 first_src_run, first_dst_run;
    // A mask is 31 if a neighbour shares that end of the destination's runs. The end is then rounded inwards to a sector.
    u32 head_mask, tail_mask;
};

struct Sums {
    i64 offset;
    int image, index, channel;
};

// Splits a number into its digits, and adds up what each digit's steps add.
template <typename Table> INLINE Sums add_digits(const Table &table, u32 at, Digits digits, u32 number) {
    Sums sums = {};
#pragma unroll 1
    for (u32 d = 0; d < digits.len; d++) {
        Digit digit = read<Digit>(table, at + digits.at + d * WORDS_OF<Digit>);
        u32 next = divide(number, digit.count, digit.shift), value = number - next * digit.count.value;
        sums.offset += value * digit.offset;
        sums.image += value * digit.image, sums.index += value * digit.index, sums.channel += value * digit.channel;
        number = next;
    }
    return sums;
}

// Each step of a tile calls this for itself, so that the loads wait for only the part that they need.
template <typename Table> INLINE Tile find_tile(const Table &table, u32 at, u32 number) {
    TileLoading job = read<TileLoading>(table, at);
    Tile tile = {job.src + job.src_origin, job.dst + job.dst_origin};
    add_steps(tile.items, job.first_items, 1);
#pragma unroll 1
    for (u32 g = 0; g < job.grid_len; g++) {
        GridAxis axis = read<GridAxis>(table, at + WORDS_OF<TilesJob> + g * WORDS_OF<GridAxis>);
        u32 next = divide(number, axis.count, axis.shift);
        u32 start = min_of((number - next * axis.count.value) * axis.step, axis.last);
        tile.src += start * axis.src, tile.dst += start * axis.dst;
        add_steps(tile.items, axis.steps, start);
        tile.first_src_run += start * axis.src_runs, tile.first_dst_run += start * axis.dst_runs;
        if (g == job.overlap_axis) tile.head_mask = start > 0 ? 31 : 0, tile.tail_mask = start < axis.last ? 31 : 0;
        number = next;
    }
    return tile;
}

template <typename Table> INLINE TileTransposing transposing_of(const Table &table, u32 at) {
    return read<TileTransposing>(table, at + WORDS_OF<TileLoading>);
}

// Puts a channel's scale into the table of scales.
template <typename Table> INLINE void keep_scale(const Table &table, u32 at, u32 index, int channel) {
    TileTransposing job = transposing_of(table, at);
    Conversion how = read<Conversion>(table, at + job.conversion);
    item<Scale>(job.scales_at, index) = read_scale(table, at + job.conversion, how, channel);
}

template <typename Table> INLINE void find_source_runs(const Table &table, u32 at, u32 number) {
    TileLoading job = read<TileLoading>(table, at);
    if (thread_in_block() >= job.src_runs.total) return;
    Tile tile = find_tile(table, at, number);
#pragma unroll 1
    for (u32 run = thread_in_block(); run < job.src_runs.total; run += TILE_THREADS) {
        Sums sums = add_digits(table, at, job.src_runs, tile.first_src_run + run);
        u64 unmoved = tile.src + sums.offset, start = unmoved;
        bool has_source = move_to_entry(table, at, job.src_list, tile.items.src + sums.index, start);
        u32 skip = has_source ? start % 16 : 0, image = 16 * run * job.src_chunks.per_run;
        u32 end = (skip + job.src_run_bytes + 15) & ~15;
        u32 skipped = end < 16 * job.src_chunks.per_run ? LAST_CHUNK : 0;
        // A chunk that reaches beyond the source is read here, byte by byte. A missing entry reads no bytes at all.
        i64 offset = (job.moves_span ? unmoved : start) - skip - job.src;
        bool cuts_first = offset < job.span.start, cuts_last = offset + end > job.span.end;
        if (!has_source || cuts_first || cuts_last) {
            if (cuts_last) skipped |= skipped ? LAST_BUT_ONE : LAST_CHUNK;
            skipped |= (cuts_first ? FIRST_CHUNK : 0) | (has_source ? 0 : ALL_CHUNKS);
#pragma unroll 1
            for (u32 byte = 0; byte < end; byte += 16) {
                if (!has_source) item<Chunk>(image + byte, 0) = {};
                else if ((cuts_first && byte == 0) || (cuts_last && byte + 16 == end))
                    item<Chunk>(image + byte, 0) = load_between(start - skip + byte, start, start + job.src_run_bytes);
            }
        }
        item<u64>(job.src_runs_at, run) = (start & ~15ull) | skipped;
        item<Places>(transposing_of(table, at).run_places_at, run).src = image + skip;
    }
}

// Finds where the source runs' elements go within the destination's runs.
template <bool CONVERTS, typename Table> INLINE void place_source_runs(const Table &table, u32 at, u32 number) {
    Digits runs = read<TileLoading>(table, at).src_runs;
    TileTransposing job = transposing_of(table, at);
#pragma unroll 1
    for (u32 run = thread_in_block(); run < job.placed_runs; run += TILE_THREADS) {
        item<Places>(job.run_places_at, run).dst = add_digits(table, at, runs, run).image;
        if (CONVERTS && job.scales_by == ScalesBy::Run) {
            Tile tile = find_tile(table, at, number);
            keep_scale(table, at, run, tile.items.channel + add_digits(table, at, runs, tile.first_src_run + run).channel);
        }
    }
}

// The last threads take the first destination runs, since the first threads have the source runs.
template <typename Table> INLINE void find_destination_runs(const Table &table, u32 at, u32 number) {
    TileLoading job = read<TileLoading>(table, at);
#pragma unroll 1
    for (u32 run = TILE_THREADS - 1 - thread_in_block(); run < job.dst_runs.total; run += TILE_THREADS) {
        Tile tile = find_tile(table, at, in_register(number));
        Sums sums = add_digits(table, at, job.dst_runs, tile.first_dst_run + run);
        u64 start = tile.dst + sums.offset;
        bool exists = move_to_entry(table, at, job.dst_list, tile.items.dst + sums.index, start);
        u32 layer = divide(run, job.dst_runs_in_layer), in_layer = run - layer * job.dst_runs_in_layer.value;
        // One more chunk for each 16 bytes of columns spreads a warp's stores over the banks.
        u32 skew = in_layer * transposing_of(table, at).dst_size & ~15;
        u32 image = layer * job.layer_pitch + in_layer * job.dst_pitch + skew;
        image += ((exists ? (u32)start : (u32)sums.offset) - image) & job.alignment_mask;
        u32 head = (0 - (u32)start) & tile.head_mask, tail = ((u32)start + job.dst_run_bytes) & tile.tail_mask;
        u32 bytes = exists && head + tail < job.dst_run_bytes ? job.dst_run_bytes - head - tail : 0;
        item<DestinationRun>(job.dst_runs_at, run) = {start + head, (u16)(image + head), (u16)bytes, (u16)image,
                                                      tile.head_mask && tile.tail_mask};
    }
}

template <bool CONVERTS, typename Table> INLINE void find_columns(const Table &table, u32 at, u32 number) {
    TileLoading job = read<TileLoading>(table, at);
    TileTransposing transposing = transposing_of(table, at);
    if (thread_in_block() < SPARE_RUNS) item<Places>(transposing.run_places_at, job.src_runs.total + thread_in_block()) = {};
#pragma unroll 1
    for (u32 column = thread_in_block(); column < job.columns.total; column += TILE_THREADS) {
        Sums sums = add_digits(table, at, job.columns, column);
        u32 image = item<DestinationRun>(job.dst_runs_at, sums.index).whole_image + job.first_column_image + sums.image;
        item<Places>(transposing.column_places_at, column) = {(u16)sums.offset, (u16)image};
        if (CONVERTS && transposing.scales_by == ScalesBy::Column) {
            Tile tile = find_tile(table, at, number);
            int of_run = add_digits(table, at, job.dst_runs, tile.first_dst_run + sums.index).channel;
            keep_scale(table, at, column, tile.items.channel + sums.channel + of_run);
        }
    }
}

// The first run and the first chunk of a thread. The run of a thread that is left over is `runs_at_once`.
struct Lane {
    u32 run, chunk;
};

INLINE Lane lane_of(const Chunks &chunks) {
    u32 run = divide(thread_in_block(), chunks.lanes);
    return {run, thread_in_block() - run * chunks.lanes.value};
}

// Where the GPU has asynchronous copies, the loads are only started.
INLINE void load_source(const TileLoading &job) {
    const u32 count = job.src_chunks.per_run, step = job.src_chunks.runs_at_once;
    const u32 records = shared_start() + job.src_runs_at, end = records + 8 * job.src_runs.total;
    Lane lane = lane_of(job.src_chunks);
    if (lane.run >= step) return;
#pragma unroll 1
    for (u32 chunk = lane.chunk; chunk < count; chunk += job.src_chunks.lanes.value) {
        u32 names = ALL_CHUNKS | (chunk == 0) * FIRST_CHUNK |
                    (chunk + 1 == count) * LAST_CHUNK | (chunk + 2 == count) * LAST_BUT_ONE;
        u32 image = shared_start() + 16 * (lane.run * count + chunk);
#ifdef HAS_ASYNC_COPY
#pragma unroll 1
        for (u32 record = records + 8 * lane.run; record < end; record += 8 * step, image += 16 * step * count) {
            u64 run = shared<u64>(record);
            start_async_copy(image, (run & ~15ull) + 16 * chunk, (u32)run & names);
        }
#else
        const u32 N = 4;
#pragma unroll 1
        for (u32 record = records + 8 * lane.run; record < end; record += 8 * N * step, image += 16 * N * step * count) {
            u64 addresses[N];
            u32 needed = 0, words[4 * N];
            FOR_EACH(k) {
                u64 run = record + 8 * k * step < end ? shared<u64>(record + 8 * k * step) : ALL_CHUNKS;
                addresses[k] = (run & ~15ull) + 16 * chunk, needed |= !((u32)run & names) << k;
            }
            load_vectors<u32, 4, N>(addresses, needed, words);
            FOR_EACH(k) if (needed >> k & 1)
                shared<Chunk>(image + 16 * k * step * count) = {{words[k], words[k + N], words[k + 2 * N], words[k + 3 * N]}};
        }
#endif
    }
}
