// What the kernels need that is particular to NVIDIA. `amd.cu` defines the same for AMD, and the
// tests' emulator for a CPU.

#define INLINE __device__ __forceinline__
#define KERNEL(most_threads, least_blocks) extern "C" __global__ __launch_bounds__(most_threads, least_blocks) void

INLINE unsigned thread_in_block() { return threadIdx.x; }
INLINE unsigned block_in_grid() { return blockIdx.x; }
INLINE void wait_for_block() { __syncthreads(); }
INLINE void wait_for_stores() { __threadfence(); }

// NVRTC 11.8 can loop forever if the builtin gets the address itself.
template <typename T> INLINE T &global(unsigned long long address) {
    return *(T *)((char *)__cvta_global_to_generic(0) + address);
}

// Shared memory has addresses of its own, which are below 2^16.
extern __shared__ __align__(128) char shared_memory[];
INLINE unsigned shared_start() { return __cvta_generic_to_shared(shared_memory); }
template <typename T> INLINE T &shared(unsigned address) { return *(T *)__cvta_shared_to_generic(address); }

// An instruction of its own keeps the compiler from merging this load with one of a parameter, for
// which it would copy all parameters to local memory.
INLINE unsigned long long load_constant(unsigned long long address) {
    unsigned long long word;
    asm("ld.global.nc.u64 %0, [%1];" : "=l"(word) : "l"(address));
    return word;
}

// The compiler would merge ordinary loads of a job's words, and then keep more in registers than there are.
INLINE unsigned long long load_shared(unsigned address) {
    unsigned long long word;
    asm volatile("ld.shared.u64 %0, [%1];" : "=l"(word) : "r"(address) : "memory");
    return word;
}

INLINE unsigned high_product(unsigned a, unsigned b) { return __umulhi(a, b); }
INLINE unsigned long long high_product(unsigned long long a, unsigned long long b) { return __umul64hi(a, b); }
INLINE unsigned leading_zeros(unsigned n) { return __clz(n); }
INLINE unsigned shift_pair(unsigned low, unsigned high, unsigned bits) { return __funnelshift_r(low, high, bits); }
// Each digit of `order`, from the lowest, chooses one of the eight bytes.
INLINE unsigned choose_bytes(unsigned low, unsigned high, unsigned order) { return __byte_perm(low, high, order); }
INLINE float multiply_add(float a, float b, float c) { return __fmaf_rn(a, b, c); }
// NaN becomes `least`.
INLINE float clamp(float x, float least, float most) { return fminf(fmaxf(x, least), most); }

INLINE float half_to_float(unsigned bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((unsigned short)bits));
    return x;
}

INLINE unsigned float_to_half(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
