// A table describes the work of one launch. It has one job for each operation, and each job is a few
// records of whole 8-byte words. A short table is the kernel's parameter, and a long one lies in memory.

struct TableHead {
    u64 address;
    u32 job_count, directory;
    u32 tasks, workers;
    Divisor tasks_in_round;
    u16 block_threads;
    u8 waits_for_stores, hint_shift;
    u16 job_at, field_count;
};

template <u32 WORDS> struct Table {
    static const bool IS_BATCH = WORDS > 123;
    TableHead head;
    u64 words[WORDS];
};

// These take 1,024 and 4,096 bytes. The smaller one holds one job, and is cheaper to launch and to read.
typedef Table<123> SingleTable;
typedef Table<507> BatchTable;

template <typename T> constexpr u32 WORDS_OF = sizeof(T) / 8;

// The record that starts at word `at`.
template <typename T, typename Table> INLINE T read(const Table &table, u32 at) {
    struct Words {
        u64 words[WORDS_OF<T>];
    } record;
    if (Table::IS_BATCH && table.head.address) {
#pragma unroll
        for (u32 i = 0; i < WORDS_OF<T>; i++) record.words[i] = load_constant(table.head.address + 8ull * at + 8 * i);
    } else {
#pragma unroll
        for (u32 i = 0; i < WORDS_OF<T>; i++) record.words[i] = table.words[at + i];
    }
    return reinterpret<T>(record);
}

// One job of a table, which a block has copied to its shared memory.
struct SharedJob {
    u32 address;
};

template <typename T> INLINE T read(const SharedJob &job, u32 at) {
    struct Words {
        u64 words[WORDS_OF<T>];
    } record;
#pragma unroll
    for (u32 i = 0; i < WORDS_OF<T>; i++) record.words[i] = load_shared(job.address + 8 * (at + i));
    return reinterpret<T>(record);
}

struct DirectoryEntry {
    u32 first_task, job;
};

// If the table lies in memory, the parameter says for each stretch of tasks among which jobs they are.
struct Hint {
    u32 first, end;
};

// A task's job, the words in that, and the task's number within it.
struct Task {
    u32 job, job_words, index;
};

template <typename Table> INLINE Task find_task(const Table &table, u32 task) {
    if (!Table::IS_BATCH) return {0, table.head.directory, task};
    u32 round = divide(task, table.head.tasks_in_round);
    task -= round * table.head.tasks_in_round.value;
    Hint jobs = {0, table.head.job_count};
    if (table.head.address) jobs = reinterpret<Hint>(table.words[task >> table.head.hint_shift]);
#pragma unroll 1
    while (jobs.end - jobs.first > 1) {
        u32 middle = (jobs.first + jobs.end) / 2;
        if (read<DirectoryEntry>(table, table.head.directory + middle).first_task <= task) jobs.first = middle;
        else jobs.end = middle;
    }
    DirectoryEntry entry = read<DirectoryEntry>(table, table.head.directory + jobs.first);
    DirectoryEntry next = read<DirectoryEntry>(table, table.head.directory + jobs.first + 1);
    return {entry.job, next.job - entry.job, round * (next.first_task - entry.first_task) + task - entry.first_task};
}

// `packing.rs` explains how a table of tiles lies in memory. Its fields follow its directory.
struct Field {
    u16 common, place;
};

// The bits of a `Field`, or 0 if the table has no such one.
INLINE u32 field_of(const BatchTable &table, u32 index) {
    const TableHead &head = table.head;
    if (index >= head.field_count) return 0;
    return load_constant(head.address + 8 * (head.directory + head.job_count + 1 + index / 2)) >> index % 2 * 32;
}

// Each of a block's `threads` copies its share of the task's job. `bits` are those of the thread's first field.
INLINE void copy_job(const BatchTable &table, const Task &task, u32 threads, u32 bits, SharedJob to) {
    const TableHead &head = table.head;
    if (!head.address) {
#pragma unroll 1
        for (u32 word = thread_in_block(); word < task.job_words; word += threads)
            shared<u64>(to.address + 8 * word) = table.words[task.job + word];
        return;
    }
#pragma unroll 1
    for (u32 index = thread_in_block(); index < head.field_count; index += threads, bits = field_of(table, index)) {
        Field field = reinterpret<Field>(bits);
        shared<u16>(to.address + 2 * index) = field.place < 4 * task.job_words
                                                  ? read<u64>(table, task.job + field.place / 4) >> field.place % 4 * 16
                                                  : field.common;
    }
}

struct List {
    u64 address, limit, padding;
    i64 outer_stride;
    u8 index_bytes, has_padding;
    u16 inner_axes;
    u32 indices;
};

struct Reporter {
    u64 address, label;
};

// `report.rs` explains this cell. One store writes both of its words, so they always belong together.
struct BadIndex {
    u64 index, label;
};

template <u32 N, typename Table> INLINE void report_bad_index(const Table &table, u32 at, const u64 (&indices)[N]) {
    Reporter reporter = read<Reporter>(table, at + WORDS_OF<List>);
    List list = read<List>(table, at);
#pragma unroll
    for (u32 k = 0; k < N; k++)
        if (indices[k] >= list.limit && (indices[k] != list.padding || !list.has_padding))
            global<Chunk>(reporter.address) = reinterpret<Chunk>(BadIndex{indices[k], reporter.label});
}

struct ListAxis {
    u64 len, magic, shift;
    i64 stride;
};

// Reads the index of each entry, and returns a bit for each index that is the padding or out of range.
template <u32 N, typename Table>
INLINE u32 read_indices(const Table &table, u32 at, const List &list, const u32 (&entries)[N], u64 (&indices)[N]) {
    if (!list.address) {
#pragma unroll
        for (u32 k = 0; k < N; k++) {
            u64 word = read<u64>(table, at + list.indices + (list.index_bytes == 4 ? entries[k] / 2 : entries[k]));
            indices[k] = list.index_bytes == 4 ? (u32)(word >> entries[k] % 2 * 32) : word;
        }
    } else if (list.index_bytes == 4) {
#pragma unroll
        for (u32 k = 0; k < N; k++) indices[k] = global<u32>(list.address + 4ull * entries[k]);
    } else {
#pragma unroll
        for (u32 k = 0; k < N; k++) indices[k] = global<u64>(list.address + 8ull * entries[k]);
    }
    // Each index is read once, so it is the same in this check and in its use, whoever else writes it.
    u32 missing = 0;
#pragma unroll
    for (u32 k = 0; k < N; k++) missing |= (indices[k] >= list.limit || indices[k] == list.padding) << k;
    if (missing) report_bad_index(table, at, indices);
    return missing;
}

// Adds one entry's offset to an address, and returns whether there is such an entry. The list is `from_job`
// words into its job, and there is none if that is 0.
template <typename Table>
INLINE bool move_to_entry(const Table &table, u32 job, u32 from_job, u32 entry, u64 &address) {
    if (!from_job) return true;
    List list = read<List>(table, job + from_job);
    u64 index[1];
    if (read_indices(table, job + from_job, list, {entry}, index)) return false;
#pragma unroll 1
    for (u32 inner = 0; inner < list.inner_axes; inner++) {
        ListAxis axis = read<ListAxis>(table, job + from_job + WORDS_OF<List> + WORDS_OF<Reporter> + inner * WORDS_OF<ListAxis>);
        u64 next = (high_product(index[0], axis.magic) + index[0]) >> (u32)axis.shift;
        address += (index[0] - next * axis.len) * axis.stride;
        index[0] = next;
    }
    address += index[0] * list.outer_stride;
    return true;
}
