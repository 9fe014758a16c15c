// Follows the indices of a job's lists, and reports the indices that are out of range.

// `report.rs` explains this cell. One store writes both of its words, so they always belong together.
struct BadIndex {
    u64 index, label;
};

// At least one of the indices is the padding or is out of range. Without a padding, that field holds a bad index too.
template <u32 N, typename Table> INLINE void report_bad_index(const Table &table, u32 at, const u64 (&indices)[N]) {
    List list = read<List>(table, at);
    u64 bad = list.padding;
    FOR_EACH(k) bad = choose(indices[k] >= list.limit && indices[k] != list.padding, indices[k], bad);
    if (bad != list.padding || !list.has_padding) global<Chunk>(list.report) = reinterpret<Chunk>(BadIndex{bad, list.label});
}

template <typename Index, u32 N> INLINE void load_indices(u64 address, const int (&items)[N], u64 (&indices)[N]) {
    FOR_EACH(k) indices[k] = global<Index>(address + (i64)items[k] * (i64)sizeof(Index));
}

// Reads the index at each item, and returns a bit for each index that is the padding or out of range.
template <u32 N, typename Table>
INLINE u32 read_indices(const Table &table, u32 at, const List &list, const int (&items)[N], u64 (&indices)[N]) {
    if (!list.address) {
        FOR_EACH(k) {
            u32 item = items[k];
            u64 word = read<u64>(table, at + list.indices + (list.index_bytes == 4 ? item / 2 : item));
            indices[k] = list.index_bytes == 4 ? (u32)(word >> item % 2 * 32) : word;
        }
    } else if (list.index_bytes == 4) load_indices<u32>(list.address, items, indices);
    else if (list.index_bytes == 8) load_indices<u64>(list.address, items, indices);
    else if (list.index_bytes == 2) load_indices<u16>(list.address, items, indices);
    else load_indices<u8>(list.address, items, indices);
    // Each index is read once, so it is the same in this check and in its use, whoever else writes it.
    u32 missing = 0;
    FOR_EACH(k) missing |= (indices[k] >= list.limit || indices[k] == list.padding) << k;
    if (missing) report_bad_index(table, at, indices);
    return missing;
}

// Adds one entry's offset to an address, and returns whether there is such an entry. The list lies `from_job`
// words into its job, and there is no list if that is 0.
template <typename Table> INLINE bool move_to_entry(const Table &table, u32 job, u32 from_job, int item, u64 &address) {
    if (!from_job) return true;
    List list = read<List>(table, job + from_job);
    u64 index[1];
    if (read_indices(table, job + from_job, list, {item}, index)) return false;
#pragma unroll 1
    for (u32 inner = 0; inner < list.inner_axes; inner++) {
        ListAxis axis = read<ListAxis>(table, job + from_job + WORDS_OF<List> + inner * WORDS_OF<ListAxis>);
        u64 next = (high_product(index[0], axis.magic) + index[0]) >> (u32)axis.shift;
        address += (index[0] - next * axis.len) * axis.stride;
        index[0] = next;
    }
    address += index[0] * list.outer_stride;
    return true;
}
