// Runs the kernels' source on the CPU, and counts accesses that are misaligned or out of bounds.

#include <algorithm>
#include <cstring>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include <ucontext.h>

using std::min;

struct Span {
    unsigned long long start, end;
};

// The fake driver sets this bit in the addresses that kernels must use for pinned memory.
const unsigned long long PINNED_BIT = 1ull << 60;

static thread_local struct { unsigned x, y; } blockIdx, threadIdx, gridDim, blockDim;
static thread_local const Span *spans, *last_span;
static thread_local size_t span_count, faults, shared_bytes;
alignas(16) static thread_local char scratch[16];

static void *checked(unsigned long long address, size_t size) {
    auto holds = [&](const Span &span) { return address >= span.start && address + size <= span.end; };
    if (!holds(*last_span)) last_span = std::min(std::find_if(spans, spans + span_count, holds), spans + span_count - 1);
    if (holds(*last_span) && address % size == 0) return (void *)(address & ~PINNED_BIT);
    return faults++, scratch;
}

static unsigned checked_in_shared(unsigned offset, size_t size) {
    return offset + size <= shared_bytes && offset % size == 0 ? offset : (faults++, 0);
}

static void __threadfence() {}
static unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
static unsigned __clz(unsigned n) { return n ? __builtin_clz(n) : 32; }
static unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) {
    return ((unsigned long long)high << 32 | low) >> n % 32;
}

#define __device__
#define __global__
#define __shared__ thread_local
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __cvta_global_to_generic(address) checked(address, sizeof(T))
#define SHARED_OFFSET(offset) checked_in_shared(offset, sizeof(T))

// In a kernel with shared memory, each thread has a stack of its own and runs from one barrier to the next.
struct Thread {
    ucontext_t state;
    bool is_done;
    char stack[16 << 10];
};

static thread_local ucontext_t scheduler;
static thread_local std::vector<Thread> threads(256);

static void __syncthreads() { swapcontext(&threads[threadIdx.x].state, &scheduler); }

#include "../../src/kernels/common.cu"
#include "../../src/kernels/rows.cu"
#include "../../src/kernels/paced.cu"
#include "../../src/kernels/tiles.cu"

thread_local Chunk shared_memory[(48 << 10) / sizeof(Chunk)];

typedef std::function<void()> Launch;

template <typename... Parameters> static Launch *bind_parameters(void (*kernel)(Parameters...), void **values) {
    static_assert((sizeof(Parameters) + ...) <= 4096, "a driver takes no more");
    std::tuple<Parameters...> copies{*(Parameters *)*values++...};
    return new Launch([=] { std::apply(kernel, copies); });
}

// Copies the parameters, as a driver does when a kernel is enqueued.
extern "C" Launch *prepare(const char *name, void **parameters) {
#define OR(kernel) std::string(name) == #kernel ? bind_parameters(kernel, parameters) :
    return OR(rows_1) OR(rows_2) OR(rows_4) OR(rows_8) OR(rows_16) OR(rows_chunks) OR(rows_at_places) OR(rows_table)
        OR(tiles_1) OR(tiles_2) OR(tiles_4) OR(tiles_1_unaligned) OR(tiles_2_unaligned) OR(tiles_at_places)
        OR(paced_rows) OR(paced_table) OR(tiles_from_host) OR(tiles_to_host) OR(fill) nullptr;
}

extern "C" void release(Launch *launch) { delete launch; }

static thread_local Launch *running;

static void run_thread() { (*running)(), threads[threadIdx.x].is_done = true; }

static void run_block_with_barriers() {
    memset(shared_memory, 0xA5, shared_bytes);
    for (Thread &thread : threads) {
        getcontext(&thread.state);
        thread.state.uc_stack = {thread.stack, 0, sizeof thread.stack};
        thread.state.uc_link = &scheduler;
        thread.is_done = false;
        makecontext(&thread.state, run_thread, 0);
    }
    while (!threads[0].is_done)
        for (threadIdx.x = 0; threadIdx.x < threads.size(); threadIdx.x++) {
            swapcontext(&scheduler, &threads[threadIdx.x].state);
            // All threads must meet the same barriers.
            if (threads[threadIdx.x].is_done != threads[0].is_done) return void(faults++);
        }
}

// The sizes are the grid's two lengths, a block's threads and its shared bytes. Returns the number of bad accesses.
extern "C" size_t run(Launch *launch, const unsigned sizes[4], const Span *allowed, size_t count) {
    spans = last_span = allowed, span_count = count, faults = 0, running = launch;
    gridDim = {sizes[0], sizes[1]}, blockDim = {sizes[2], 1}, shared_bytes = sizes[3];
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
            if (shared_bytes) run_block_with_barriers();
            else for (threadIdx.x = 0; threadIdx.x < sizes[2]; threadIdx.x++) (*launch)();
    return faults;
}
