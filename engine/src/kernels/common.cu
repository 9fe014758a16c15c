// What all kernels share. `cargo xtask generate` joins the `.cu` files of this folder, and
// compiles them to `all.ptx`. The files in `plan/` mirror the structs and explain their fields.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define INLINE __device__ __forceinline__
#define KERNEL(blocks_per_multiprocessor) extern "C" __global__ __launch_bounds__(BLOCK_THREADS, blocks_per_multiprocessor) void

const u32 BLOCK_THREADS = 256;

struct Divisor {
    u32 value, magic;
};

// This is exact for n < 2^31.
INLINE u32 divide(u32 n, Divisor by) { return (__umulhi(n, by.magic) + n) >> (32 - __clz(by.value - 1)); }

// `plan/places.rs` calls this a `ShortOffset`.
struct Offset {
    int src, dst;
};

struct Places {
    u32 shift, count;
    Offset offsets[336];
};

// How far one copy of a region is from the region itself, in bytes. Rust calls this an `Offset`.
struct alignas(16) Move {
    i64 src, dst;
};

INLINE Move in_bytes(Offset offset, u32 shift) { return {offset.src * (1ll << shift), offset.dst * (1ll << shift)}; }

struct alignas(16) Chunk {
    u32 words[4];
};

template <typename T> INLINE T &global(u64 address) { return *(T *)__cvta_global_to_generic(address); }

// The 16 bytes at `address`, of which only those from `start` to `end` are read. It is slow, and
// serves the two ends of a source, beyond which no memory is known to be mapped.
INLINE Chunk load_between(u64 address, u64 start, u64 end) {
    u64 low = 0, high = 0;
#pragma unroll 1
    for (u64 byte = address; byte < address + 16; byte++) {
        u64 value = byte >= start && byte < end ? global<u8>(byte) : 0;
        low = low >> 8 | high << 56;
        high = high >> 8 | value << 56;
    }
    return {{(u32)low, (u32)(low >> 32), (u32)high, (u32)(high >> 32)}};
}
