// A table describes the work of one launch. It has one job for each operation, and each job is a few
// records of whole 8-byte words. A short table is the kernel's parameter, and a long table lies in memory.

template <u32 WORDS> struct Table {
    static const bool IS_BATCH = WORDS > SINGLE_TABLE_WORDS;
    TableHead head;
    u64 words[WORDS];
};

// The smaller table holds one job, and is cheaper to launch and to read.
typedef Table<SINGLE_TABLE_WORDS> SingleTable;
typedef Table<BATCH_TABLE_WORDS> BatchTable;

template <typename T> constexpr u32 WORDS_OF = sizeof(T) / 8;

template <typename T> struct Words {
    u64 words[WORDS_OF<T>];
};

template <typename Table> INLINE u64 address_in_memory(const Table &table) {
    if (!Table::IS_BATCH) return 0;
#ifdef HAS_PARAMETER_ADDRESS
    // A batch then has only one way to read, which makes its code much shorter.
    u64 address = table.head.address ? table.head.address : parameter_address() + sizeof(TableHead);
    __builtin_assume(address != 0);
    return address;
#else
    return table.head.address;
#endif
}

// The record that starts at word `at`.
template <typename T, typename Table> INLINE T read(const Table &table, u32 at) {
    Words<T> record;
    if (u64 address = address_in_memory(table)) {
#pragma unroll
        for (u32 i = 0; i < WORDS_OF<T>; i++) record.words[i] = load_constant(address + 8ull * at + 8 * i);
    } else {
#pragma unroll
        for (u32 i = 0; i < WORDS_OF<T>; i++) record.words[i] = table.words[at + i];
    }
    return reinterpret<T>(record);
}

// A copy of one job in shared memory.
struct SharedJob {
    u32 address;
};

template <typename T> INLINE T read(const SharedJob &job, u32 at) {
    Words<T> record;
#pragma unroll
    for (u32 i = 0; i < WORDS_OF<T>; i++) record.words[i] = shared<u64>(job.address + 8 * (at + i));
    return reinterpret<T>(record);
}

// The first word of a task's job, the job's length in words, and the task's number within the job.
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
