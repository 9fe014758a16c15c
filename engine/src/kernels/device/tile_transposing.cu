// The second step of a tile: moving each element from the source's image to the destination's.

template <typename Element, u32 N, typename Value> INLINE void read_elements(const u32 (&offsets)[N], Value (&values)[N]) {
    FOR_EACH(k) values[k] = shared<Element>(offsets[k]);
}

template <typename Element, u32 N, typename Value> INLINE void write_elements(const u32 (&offsets)[N], const Value (&values)[N]) {
    FOR_EACH(k) shared<Element>(offsets[k]) = values[k];
}

// The scales of a thread's columns, or else of its current runs.
struct TileScales {
    Scale of[COLUMNS_AT_ONCE];
    bool is_by_column;
};

INLINE Scale scale_at(const TileScales &scales, u32 k) {
    Scale of_column = scales.of[k % COLUMNS_AT_ONCE], of_run = scales.of[k / COLUMNS_AT_ONCE];
    return {choose(scales.is_by_column, of_column.scale, of_run.scale), choose(scales.is_by_column, of_column.bias, of_run.bias)};
}

// One branch is quicker than a choice for each value.
template <u32 N> INLINE void multiply_floats(u32 (&values)[N], const TileScales &scales) {
    if (scales.is_by_column) FOR_EACH(k) values[k] = scaled(values[k], scales.of[k % COLUMNS_AT_ONCE]);
    else FOR_EACH(k) values[k] = scaled(values[k], scales.of[k / COLUMNS_AT_ONCE]);
}

// This way suits any tile. A thread keeps the places of a few columns in registers, and walks down the source's runs.
// Past the end of its columns or its runs, it repeats an element of its own, which saves a test for each element.
template <bool CONVERTS, typename Value, typename Table> INLINE void transpose_elements(const Table &table, u32 at) {
    const u32 COLUMNS = COLUMNS_AT_ONCE, RUNS = sizeof(Value) == 4 ? RUNS_AT_ONCE : 1, N = COLUMNS * RUNS;
    TileTransposing job = transposing_of(table, at);
    u32 column_count = read<TileLoading>(table, at).columns.total;
    bool is_by_column = job.scales_by == ScalesBy::Column;
#pragma unroll 1
    for (u32 number = thread_in_block(); number < job.items; number += TILE_THREADS) {
        u32 piece = divide(number, job.lanes), lane = number - piece * job.lanes.value, from[COLUMNS], to[COLUMNS];
        TileScales scales = {{}, is_by_column};
#pragma unroll
        for (u32 c = 0; c < COLUMNS; c++) {
            u32 index = choose(lane + c * job.lanes.value < column_count, lane + c * job.lanes.value, lane);
            Places column = item<Places>(job.column_places_at, index);
            from[c] = in_register(shared_start() + column.src);
            to[c] = in_register(shared_start() + job.dst_image_at + column.dst);
            if (CONVERTS && is_by_column) scales.of[c] = item<Scale>(job.scales_at, index);
        }
        u32 end = min_of((piece + 1) * job.piece_len, job.stretch_len);
#pragma unroll 1
        for (u32 first = piece * job.piece_len; first < end; first += RUNS) {
            u32 places[RUNS], offsets[N];
#pragma unroll
            for (u32 r = 0; r < RUNS; r++) places[r] = item<u32>(job.run_places_at, min_of(first + r, end - 1));
            Value values[N];
            FOR_EACH(k) offsets[k] = from[k % COLUMNS] + (places[k / COLUMNS] & 0xFFFF);
            if (job.src_size == sizeof(Value)) read_elements<Value>(offsets, values);
            else if (job.src_size == 1) read_elements<u8>(offsets, values);
            else if (job.src_size == 2) read_elements<u16>(offsets, values);
            else read_elements<u32>(offsets, values);
            if (CONVERTS) {
                Conversion how = read<Conversion>(table, at + job.conversion);
                if (job.scales_by == ScalesBy::Run) {
#pragma unroll
                    for (u32 r = 0; r < RUNS; r++) scales.of[r] = item<Scale>(job.scales_at, min_of(first + r, end - 1));
                }
                convert(how, values, scales);
            }
            FOR_EACH(k) offsets[k] = to[k % COLUMNS] + (places[k / COLUMNS] >> 16);
            if (job.dst_size == sizeof(Value)) write_elements<Value>(offsets, values);
            else if (job.dst_size == 1) write_elements<u8>(offsets, values);
            else if (job.dst_size == 2) write_elements<u16>(offsets, values);
            else write_elements<u32>(offsets, values);
        }
    }
}

// A lane's four bytes of a source run, however that run is aligned. `lane_at` is where they would lie in a run at offset 0.
INLINE u32 word_of_run(const TileTransposing &job, u32 run, u32 lane_at) {
    u32 start = item<Places>(job.run_places_at, run).src, word = (start & ~3) + lane_at;
    return shift_pair_by_bytes(shared<u32>(word), shared<u32>(word + 4), start);
}

// Transposes 4 by 4 bytes, or 2 by 2 halves.
template <u32 N> INLINE void transpose_in_registers(u32 *w) {
    if (N == 4) {
        u32 low[2] = {choose_bytes(w[0], w[1], 0x5140), choose_bytes(w[2], w[3], 0x5140)};
        u32 high[2] = {choose_bytes(w[0], w[1], 0x7362), choose_bytes(w[2], w[3], 0x7362)};
        w[0] = choose_bytes(low[0], low[1], 0x5410), w[1] = choose_bytes(low[0], low[1], 0x7632);
        w[2] = choose_bytes(high[0], high[1], 0x5410), w[3] = choose_bytes(high[0], high[1], 0x7632);
    } else {
        u32 low = choose_bytes(w[0], w[1], 0x5410);
        w[1] = choose_bytes(w[0], w[1], 0x7632), w[0] = low;
    }
}

// This way suits narrow elements, if a long stretch of source runs are neighbours in the destination. A lane has the
// N columns of one word. It transposes N runs at a time, and shifts each column's word together with the next word,
// so that it stores aligned words. The few elements before a column's first aligned word and behind its last are
// stored one by one.
template <typename Element, typename Table> INLINE void transpose_words(const Table &table, u32 at) {
    const u32 SIZE = sizeof(Element), N = 4 / SIZE;
    TileTransposing job = transposing_of(table, at);
    u32 column_count = read<TileLoading>(table, at).columns.total, len = job.stretch_len;
#pragma unroll 1
    for (u32 number = thread_in_block(); number < job.items; number += TILE_THREADS) {
        u32 part = divide(number, job.lanes), lane = number - part * job.lanes.value;
        if (N * lane >= column_count) continue;
        u32 stretch = divide(part, job.pieces), piece = part - stretch * job.pieces.value, first_run = stretch * len;
        u32 start = piece * job.piece_len, end = min_of(start + job.piece_len, len);
        u32 lane_at = in_register(shared_start() + 4 * lane);
        auto word_at = [&](u32 run) { return word_of_run(job, first_run + run, lane_at); };

        // The table of columns is padded to whole vectors, but only the lane's first `columns` exist.
        Vector<u32, N> places = item<Vector<u32, N>>(job.column_places_at, lane);
        u32 stretch_image = shared_start() + job.dst_image_at + item<Places>(job.run_places_at, first_run).dst;
        u32 columns = column_count - N * lane, to[N], heads[N], before[N];
        FOR_EACH(k) to[k] = stretch_image + (places.parts[k] >> 16), heads[k] = (0 - to[k]) % 4, before[k] = word_at(start + k);
        if (start == 0) {
#pragma unroll
            for (u32 run = 0; run < N - 1; run++)
                FOR_EACH(k) if (k < columns) shared<Element>(to[k] + run * SIZE) = before[run] >> 8 * SIZE * k;
        }
        if (end == len) {
#pragma unroll
            for (u32 back = SIZE; back < 4; back += SIZE) {
                u32 word = word_at(len - back / SIZE);
                FOR_EACH(k) {
                    u32 behind = to[k] + len * SIZE;
                    if (k < columns && back <= behind % 4) shared<Element>(behind - back) = word >> 8 * SIZE * k;
                }
            }
        }
        // A column's last aligned word starts at most this many bytes behind its first.
        int last[N];
        FOR_EACH(k) last[k] = k < columns ? (int)(len * SIZE - 4 - heads[k]) : -1, to[k] = in_register(to[k] + heads[k]);
        transpose_in_registers<N>(before);
#pragma unroll 1
        for (u32 run = start; run < end; run += RUNS_AT_ONCE) {
            u32 words[RUNS_AT_ONCE];
#pragma unroll
            for (u32 r = 0; r < RUNS_AT_ONCE; r++) words[r] = word_at(run + N + r);
#pragma unroll
            for (u32 r = 0; r < RUNS_AT_ONCE; r += N) {
                transpose_in_registers<N>(words + r);
                FOR_EACH(k) {
                    int byte = (run + r) * SIZE;
                    if (byte <= last[k]) shared<u32>(to[k] + byte) = shift_pair_by_bytes(before[k], words[r + k], heads[k]);
                    before[k] = words[r + k];
                }
            }
        }
    }
}

template <bool CONVERTS, typename Table> INLINE void transpose(const Table &table, u32 at) {
    TileTransposing job = transposing_of(table, at);
    if (CONVERTS && read<Conversion>(table, at + job.conversion).is_wide) transpose_elements<CONVERTS, u64>(table, at);
    else if (CONVERTS || !job.is_by_words) transpose_elements<CONVERTS, u32>(table, at);
    else if (job.src_size == 1) transpose_words<u8>(table, at);
    else transpose_words<u16>(table, at);
}
