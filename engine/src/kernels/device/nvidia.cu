// What the kernels need that is particular to NVIDIA. `amd.cu` defines the same for AMD, and the
// emulator for a CPU. Each `HAS_` macro marks instructions that only later GPUs have, and that the PTX does without.

#define INLINE __device__ __forceinline__
#define KERNEL(max_threads, min_blocks) extern "C" __global__ __launch_bounds__(max_threads, min_blocks) void

INLINE unsigned thread_in_block() { return threadIdx.x; }
INLINE unsigned block_in_grid() { return blockIdx.x; }
INLINE void wait_for_block() { __syncthreads(); }
INLINE void wait_for_stores() { __threadfence(); }

// A launch may start while the stream's previous kernel is still running, so every kernel calls this first.
INLINE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// NVRTC 11.8 can loop forever if the builtin gets the address itself.
template <typename T> INLINE T &global(unsigned long long address) {
    return *(T *)((char *)__cvta_global_to_generic(0) + address);
}

// Shared memory has addresses of its own, which are below 2^16.
extern __shared__ __align__(128) char shared_memory[];
INLINE unsigned shared_start() { return __cvta_generic_to_shared(shared_memory); }
template <typename T> INLINE T &shared(unsigned address) { return *(T *)__cvta_shared_to_generic(address); }

// The compiler would otherwise work a sum out again at each use, to save a register.
INLINE unsigned in_register(unsigned value) {
    asm volatile("" : "+r"(value));
    return value;
}

// An instruction of its own keeps the compiler from merging this load with one of a parameter, for
// which it would copy all parameters to local memory.
INLINE unsigned long long load_constant(unsigned long long address) {
    unsigned long long word;
    asm("ld.global.nc.u64 %0, [%1];" : "=l"(word) : "l"(address));
    return word;
}

INLINE void prefetch(unsigned long long address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

#if __CUDA_ARCH__ >= 800
#define HAS_ASYNC_COPY
// Starts to copy 16 bytes to shared memory, and has the cache fetch their whole line. An `if` would become a branch.
INLINE void start_async_copy(unsigned to, unsigned long long from, unsigned is_skipped) {
    asm volatile("{.reg .pred p; setp.eq.u32 p, %2, 0; @p cp.async.cg.shared.global.L2::128B [%0], [%1], 16;}"
                 :
                 : "r"(to), "l"(from), "r"(is_skipped)
                 : "memory");
}
INLINE void wait_for_async_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
#endif

#if __CUDA_ARCH__ >= 800
#define HAS_BRAIN_FLOAT
INLINE unsigned float_to_brain_float(float x) {
    unsigned bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(0.0f), "f"(x));
    return bits;
}
#endif

#if __CUDA_ARCH__ >= 890
#define HAS_FLOAT8
INLINE float e4m3_to_float(unsigned code) {
    float x;
    asm("{.reg .b32 both; .reg .b16 low, high; cvt.rn.f16x2.e4m3x2 both, %1; mov.b32 {low, high}, both; cvt.f32.f16 %0, low;}"
        : "=f"(x)
        : "h"((unsigned short)code));
    return x;
}

template <unsigned MANTISSA_BITS> INLINE unsigned float_to_float8(float x) {
    unsigned short bits;
    if (MANTISSA_BITS == 3) asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(0.0f), "f"(x));
    else asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(bits) : "f"(0.0f), "f"(x));
    return bits;
}
#endif

INLINE unsigned high_product(unsigned a, unsigned b) { return __umulhi(a, b); }
INLINE unsigned long long high_product(unsigned long long a, unsigned long long b) { return __umul64hi(a, b); }
INLINE unsigned leading_zeros(unsigned n) { return __clz(n); }
INLINE unsigned shift_pair(unsigned low, unsigned high, unsigned bits) { return __funnelshift_r(low, high, bits); }
// Only the lowest two bits of `bytes` count.
INLINE unsigned shift_pair_by_bytes(unsigned low, unsigned high, unsigned bytes) {
    unsigned word;
    asm("prmt.b32.f4e %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(bytes));
    return word;
}
// Each digit of `order`, from the lowest, chooses one of the eight bytes.
INLINE unsigned choose_bytes(unsigned low, unsigned high, unsigned order) { return __byte_perm(low, high, order); }
INLINE float multiply_add(float a, float b, float c) { return __fmaf_rn(a, b, c); }
INLINE double multiply_add(double a, double b, double c) { return __fma_rn(a, b, c); }
// The compiler's division has a branch to a slow path, and 16 such branches take a small copy 2 µs. These steps round
// correctly too, if both numbers lie between 2^-60 and 2^60 or the dividend is zero.
#define HAS_QUICK_DIVISION
INLINE bool is_moderate(float x) { return fabsf(x) > 0x1p-60f && fabsf(x) < 0x1p60f; }
INLINE float quick_quotient(float x, float by) {
    float rough;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(by));
    float reciprocal = __fmaf_rn(rough, __fmaf_rn(-by, rough, 1), rough), first = __fmul_rn(x, reciprocal);
    return x == 0 ? first : __fmaf_rn(reciprocal, __fmaf_rn(-by, first, x), first);
}
INLINE float round_to_zero(float x) { return truncf(x); }
INLINE double round_to_zero(double x) { return trunc(x); }
INLINE double round_to_even(double x) { return rint(x); }
// These two round to the nearest integer and saturate, and NaN becomes 0.
INLINE unsigned float_to_signed(float x) { return __float2int_rn(x); }
INLINE unsigned float_to_unsigned(float x) { return __float2uint_rn(x); }
// NaN becomes `low`.
INLINE float clamp(float x, float low, float high) { return fminf(fmaxf(x, low), high); }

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
