// Runs `copy.cu` on the CPU for the tests, and counts accesses that are misaligned or out of span.

#include <cstddef>

typedef unsigned long long u64;

struct Span {
    u64 start, end;
};

static thread_local struct { unsigned x; } blockIdx, threadIdx;
static thread_local const Span *spans;
static thread_local size_t span_count, faults;

static u64 check(u64 address, size_t size) {
    bool is_inside = false;
    for (size_t i = 0; i < span_count && !is_inside; i++)
        is_inside = address >= spans[i].start && address + size <= spans[i].end;
    faults += !is_inside || address % size != 0;
    return address;
}

static unsigned __umulhi(unsigned a, unsigned b) { return (u64)a * b >> 32; }
static unsigned __clz(unsigned n) { return n ? __builtin_clz(n) : 32; }
static unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) { return ((u64)high << 32 | low) >> n % 32; }

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __cvta_global_to_generic(address) check(address, sizeof(T))

#include "copy.cu"

extern "C" size_t emulate(void *kernel, const void *parameter, size_t size, unsigned blocks, const Span *allowed, size_t count) {
    if (size != sizeof(Job) && size != sizeof(Table)) return -1;
    spans = allowed, span_count = count, faults = 0;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
        for (threadIdx.x = 0; threadIdx.x < BLOCK_THREADS; threadIdx.x++)
            if (size == sizeof(Job)) ((void (*)(Job))kernel)(*(const Job *)parameter);
            else ((void (*)(Table))kernel)(*(const Table *)parameter);
    return faults;
}
