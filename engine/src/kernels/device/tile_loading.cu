// The first step of a tile: finding its runs, and loading the source's image. `tiles.cu` explains the words.

template <typename T> INLINE T &item(u32 table, u32 index) { return shared<T>(shared_start() + table + sizeof(T) * index); }

// The aligned chunks of a source run from byte `first` up to byte `end` are still to be loaded.
struct alignas(16) SourceRun {
    u64 address;
    u32 first, end;
};

// This tile writes `bytes` at `address`, from `image` on. The whole run starts at `whole_image`.
struct alignas(16) DestinationRun {
    u64 address;
    u16 image, bytes;
    u32 whole_image;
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
        u32 next = divide(number, digit.count), value = number - next * digit.count.value;
        sums.offset += value * digit.offset;
        sums.image += value * digit.image, sums.index += value * digit.index, sums.channel += value * digit.channel;
        number = next;
    }
    return sums;
}

template <typename Table> INLINE Tile find_tile(const Table &table, u32 at, u32 number) {
    TileLoading job = read<TileLoading>(table, at);
    Tile tile = {job.src + job.src_origin, job.dst + job.dst_origin};
    add_steps(tile.items, job.first_items, 1);
#pragma unroll 1
    for (u32 g = 0; g < job.grid_len; g++) {
        GridAxis axis = read<GridAxis>(table, at + WORDS_OF<TilesJob> + g * WORDS_OF<GridAxis>);
        u32 next = divide(number, axis.count), start = min_of((number - next * axis.count.value) * axis.step, axis.last);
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
    if (how.scaling != Scaling::None) item<Scale>(job.scales_at, index) = read_scale(table, at + job.conversion, how, channel);
}

template <bool CONVERTS, typename Table> INLINE void find_source_runs(const Table &table, u32 at, const Tile &tile) {
    TileLoading job = read<TileLoading>(table, at);
#pragma unroll 1
    for (u32 run = thread_in_block(); run < job.src_runs.total; run += TILE_THREADS) {
        Sums sums = add_digits(table, at, job.src_runs, tile.first_src_run + run);
        u64 unmoved = tile.src + sums.offset, start = unmoved;
        bool has_source = move_to_entry(table, at, job.src_list, tile.items.src + sums.index, start);
        u32 skip = has_source ? start % 16 : 0, image = 16 * run * job.chunks_per_src_run.value;
        u32 end = (skip + job.src_run_bytes + 15) & ~15;
        // A chunk that reaches beyond the source is read here, byte by byte. A missing entry reads no bytes at all.
        i64 offset = (job.moves_span ? unmoved : start) - skip - job.src;
        u32 first = !has_source ? end : offset < job.span.start ? 16 : 0;
        u32 last = end > first && offset + end > job.span.end ? end - 16 : end;
#pragma unroll 1
        for (u32 byte = first ? 0 : last; byte < end; byte = byte + 16 == first ? last : byte + 16) {
            Chunk chunk = {};
            if (has_source) chunk = load_between(start - skip + byte, start, start + job.src_run_bytes);
            item<Chunk>(image + byte, 0) = chunk;
        }
        item<SourceRun>(job.src_runs_at, run) = {start - skip, first, last};
        TileTransposing transposing = transposing_of(table, at);
        u32 in_dst_run = tile.first_src_run ? add_digits(table, at, job.src_runs, run).image : sums.image;
        item<Places>(transposing.run_places_at, run) = {(u16)(image + skip), (u16)in_dst_run};
        if (CONVERTS && !transposing.has_scales_by_column) keep_scale(table, at, run, tile.items.channel + sums.channel);
    }
}

// The last threads take the first destination runs, since the first threads have the source runs.
template <typename Table> INLINE void find_destination_runs(const Table &table, u32 at, const Tile &tile) {
    TileLoading job = read<TileLoading>(table, at);
#pragma unroll 1
    for (u32 run = TILE_THREADS - 1 - thread_in_block(); run < job.dst_runs.total; run += TILE_THREADS) {
        Sums sums = add_digits(table, at, job.dst_runs, tile.first_dst_run + run);
        u64 start = tile.dst + sums.offset;
        bool exists = move_to_entry(table, at, job.dst_list, tile.items.dst + sums.index, start);
        // One more chunk for each 16 bytes of columns spreads a warp's stores over the banks.
        u32 skew = run * transposing_of(table, at).dst_size & ~15;
        u32 image = run * job.dst_pitch + skew + (exists ? start & job.alignment_mask : 0);
        u32 head = (0 - (u32)start) & tile.head_mask, tail = ((u32)start + job.dst_run_bytes) & tile.tail_mask;
        u32 bytes = exists && head + tail < job.dst_run_bytes ? job.dst_run_bytes - head - tail : 0;
        item<DestinationRun>(job.dst_runs_at, run) = {start + head, (u16)(image + head), (u16)bytes, image};
    }
}

template <bool CONVERTS, typename Table> INLINE void find_columns(const Table &table, u32 at, const Tile &tile) {
    TileLoading job = read<TileLoading>(table, at);
    TileTransposing transposing = transposing_of(table, at);
    if (thread_in_block() < SPARE_RUNS) item<Places>(transposing.run_places_at, job.src_runs.total + thread_in_block()) = {};
#pragma unroll 1
    for (u32 column = thread_in_block(); column < job.columns.total; column += TILE_THREADS) {
        Sums sums = add_digits(table, at, job.columns, column);
        u32 image = item<DestinationRun>(job.dst_runs_at, sums.index).whole_image + job.first_column_image + sums.image;
        item<Places>(transposing.column_places_at, column) = {(u16)sums.offset, (u16)image};
        if (CONVERTS && transposing.has_scales_by_column) {
            int of_run = add_digits(table, at, job.dst_runs, tile.first_dst_run + sums.index).channel;
            keep_scale(table, at, column, tile.items.channel + sums.channel + of_run);
        }
    }
}

// Where the GPU has asynchronous copies, the loads are only started.
INLINE void load_source(const TileLoading &job) {
    const u32 N = 4, total = job.src_runs.total * job.chunks_per_src_run.value;
#pragma unroll 1
    for (u32 first = thread_in_block(); first < total; first += N * TILE_THREADS) {
        u64 addresses[N];
        u32 needed = 0;
        FOR_EACH(k) {
            u32 chunk = first + k * TILE_THREADS, number = min_of(divide(chunk, job.chunks_per_src_run), job.src_runs.total - 1);
            SourceRun run = item<SourceRun>(job.src_runs_at, number);
            u32 byte = 16 * (chunk - number * job.chunks_per_src_run.value);
            addresses[k] = run.address + byte;
            needed |= (byte >= run.first && byte < run.end) << k;
        }
#ifdef HAS_ASYNC_COPY
        FOR_EACH(k) if (needed >> k & 1) start_async_copy(shared_start() + 16 * (first + k * TILE_THREADS), addresses[k]);
#else
        u32 words[4 * N];
        load_vectors<u32, 4, N>(addresses, needed, words);
        FOR_EACH(k) if (needed >> k & 1)
            item<Chunk>(0, first + k * TILE_THREADS) = {{words[k], words[k + N], words[k + 2 * N], words[k + 3 * N]}};
#endif
    }
}
