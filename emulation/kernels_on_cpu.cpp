// Runs the kernels' source on the CPU, and counts accesses that are misaligned or out of bounds.

#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include <ucontext.h>

// Addresses that a kernel may use. They are sorted.
struct Allowed {
    unsigned long long start, end, narrowest_access;
};

// A fake driver may tag addresses above these bits, so that the CPU cannot use them.
const unsigned long long ADDRESS_BITS = (1ull << 56) - 1;

// In a kernel with shared memory, each thread has a stack of its own and runs from one barrier to the next.
struct Thread {
    jmp_buf place;
    bool has_stack, is_done;
    char stack[32 << 10];
};

struct Launch {
    std::function<void()> kernel;
    unsigned blocks, block_threads, shared_bytes;
};

static thread_local struct {
    const Launch *launch;
    const Allowed *first, *end, *recent[2];
    unsigned block, thread;
    size_t faults;
    jmp_buf scheduler;
} state;

static thread_local std::vector<Thread> threads;
alignas(16) static thread_local char ignored[32];

static void *checked(unsigned long long address, size_t size) {
    auto holds = [&](const Allowed *span) {
        return span != state.end && address >= span->start && address < span->end && size <= span->end - address;
    };
    if (!holds(state.recent[0])) std::swap(state.recent[0], state.recent[1]);
    if (!holds(state.recent[0]))
        state.recent[0] =
            std::partition_point(state.first, state.end, [&](Allowed span) { return span.end <= address; });
    if (holds(state.recent[0]) && address % size == 0 && size >= state.recent[0]->narrowest_access)
        return (void *)(address & ADDRESS_BITS);
    state.faults++;
    return ignored;
}

alignas(16) static thread_local char shared_memory[64 << 10];

static void *checked_shared(unsigned offset, size_t size) {
    if (offset + size <= state.launch->shared_bytes && offset % std::min<size_t>(size, 16) == 0) return shared_memory + offset;
    state.faults++;
    return ignored;
}

// What `nvidia.cu` defines for a GPU.
#define INLINE static inline
#define KERNEL(max_threads, min_blocks) static void

INLINE unsigned thread_in_block() { return state.thread; }
INLINE unsigned block_in_grid() { return state.block; }
INLINE void wait_for_previous_kernel() {}
INLINE void wait_for_stores() {}

__attribute__((noinline)) static void wait_for_block() {
    if (!_setjmp(threads[state.thread].place)) _longjmp(state.scheduler, 1);
}

template <typename T> INLINE T &global(unsigned long long address) { return *(T *)checked(address, sizeof(T)); }
INLINE unsigned shared_start() { return 1024; }
template <typename T> INLINE T &shared(unsigned address) {
    return *(T *)checked_shared(address - shared_start(), sizeof(T));
}
INLINE unsigned long long load_constant(unsigned long long address) { return global<unsigned long long>(address); }
INLINE void prefetch(unsigned long long address) { global<unsigned char>(address); }
INLINE unsigned high_product(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
INLINE unsigned long long high_product(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}
INLINE unsigned leading_zeros(unsigned n) { return n ? __builtin_clz(n) : 32; }
INLINE unsigned shift_pair(unsigned low, unsigned high, unsigned bits) {
    return ((unsigned long long)high << 32 | low) >> bits % 32;
}
INLINE unsigned shift_pair_by_bytes(unsigned low, unsigned high, unsigned bytes) { return shift_pair(low, high, 8 * bytes); }
INLINE unsigned choose_bytes(unsigned low, unsigned high, unsigned order) {
    auto byte = [&](unsigned at) {
        return (unsigned)(((unsigned long long)high << 32 | low) >> 8 * (order >> 4 * at & 7) & 0xFF) << 8 * at;
    };
    return byte(0) | byte(1) | byte(2) | byte(3);
}
INLINE float multiply_add(float a, float b, float c) { return std::fma(a, b, c); }
INLINE double multiply_add(double a, double b, double c) { return __builtin_fma(a, b, c); }
INLINE unsigned in_register(unsigned value) { return value; }
INLINE float round_to_zero(float x) { return __builtin_truncf(x); }
INLINE double round_to_zero(double x) { return __builtin_trunc(x); }
INLINE double round_to_even(double x) { return __builtin_rint(x); }
INLINE unsigned saturate(float x, double low, double high) {
    return x == x ? (long long)__builtin_fmin(__builtin_fmax(__builtin_rint(x), low), high) : 0;
}
INLINE unsigned float_to_signed(float x) { return saturate(x, -2147483648.0, 2147483647.0); }
INLINE unsigned float_to_unsigned(float x) { return saturate(x, 0, 4294967295.0); }
INLINE float clamp(float x, float low, float high) { return x > low ? std::fmin(x, high) : low; }
INLINE float half_to_float(unsigned bits) { return __builtin_bit_cast(_Float16, (unsigned short)bits); }
INLINE unsigned float_to_half(float x) { return __builtin_bit_cast(unsigned short, (_Float16)x); }

#include "../engine/src/kernels/device/all.cu"

template <typename Parameter> static std::function<void()> bound(void (*kernel)(Parameter), const void *value) {
    static_assert(sizeof(Parameter) <= 4096, "a driver takes no more");
    Parameter copy;
    memcpy(&copy, value, sizeof copy);
    return [=] { kernel(copy); };
}

// Copies the parameter, as a driver does when a kernel is enqueued. The result is null if a GPU would refuse.
extern "C" Launch *prepare_launch(const char *name, const void *parameter, unsigned blocks, unsigned block_threads,
                                  unsigned shared_bytes) {
    if (blocks == 0 || block_threads > 1024 || shared_bytes > sizeof shared_memory) return nullptr;
#define IF_NAMED(kernel)                                                                                               \
    if (std::string(name) == #kernel) return new Launch{bound(kernel, parameter), blocks, block_threads, shared_bytes};
    FOR_EACH_KERNEL(IF_NAMED)
    return nullptr;
}

extern "C" void free_launch(Launch *launch) { delete launch; }

// A thread's stack is made once, and then serves one block after another.
static void serve_blocks() {
    for (;;) {
        state.launch->kernel();
        threads[state.thread].is_done = true;
        wait_for_block();
    }
}

// `swapcontext` would make a system call for each switch.
__attribute__((noinline)) static void run_to_barrier(Thread &thread) {
    if (_setjmp(state.scheduler)) return;
    if (thread.has_stack) _longjmp(thread.place, 1);
    ucontext_t start;
    getcontext(&start);
    start.uc_stack.ss_sp = thread.stack, start.uc_stack.ss_size = sizeof thread.stack;
    makecontext(&start, serve_blocks, 0);
    thread.has_stack = true;
    setcontext(&start);
}

static void run_block_with_barriers() {
    unsigned count = state.launch->block_threads;
    if (threads.size() < count) threads = std::vector<Thread>(count);
    memset(shared_memory, 0xA5, state.launch->shared_bytes);
    for (Thread &thread : threads) thread.is_done = false;
    // Every other block runs its threads backwards, so that a missing barrier shows whichever thread writes.
    unsigned first = state.block % 2 ? count - 1 : 0;
    while (!threads[first].is_done)
        for (unsigned turn = 0; turn < count; turn++) {
            state.thread = first ? first - turn : turn;
            run_to_barrier(threads[state.thread]);
            // All threads must meet the same barriers.
            if (threads[state.thread].is_done == threads[first].is_done) continue;
            state.faults++;
            return threads.clear();
        }
}

// Returns the number of bad accesses.
extern "C" size_t run_launch(const Launch *launch, const Allowed *allowed, size_t count) {
    state.launch = launch, state.faults = 0;
    state.first = state.recent[0] = state.recent[1] = allowed, state.end = allowed + count;
    for (state.block = 0; state.block < launch->blocks; state.block++)
        if (launch->shared_bytes) run_block_with_barriers();
        else for (state.thread = 0; state.thread < launch->block_threads; state.thread++) launch->kernel();
    return state.faults;
}
