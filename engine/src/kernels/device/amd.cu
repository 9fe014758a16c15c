// What the kernels need that is particular to AMD. It uses only clang's builtins, so no ROCm is needed.

#define INLINE __attribute__((device, always_inline)) inline
// A larger block would leave its threads too few registers. `backend/hip` states the same limit.
#define KERNEL(max_threads, min_blocks)                                                                                \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, max_threads < 512 ? max_threads : 512))) void

// No kernel asks for the size of its grid. HIP would add arguments for that, beyond our 4,096 bytes.
INLINE unsigned thread_in_block() { return __builtin_amdgcn_workitem_id_x(); }
INLINE unsigned block_in_grid() { return __builtin_amdgcn_workgroup_id_x(); }
INLINE void wait_for_previous_kernel() {}
INLINE void wait_for_stores() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }

INLINE void wait_for_block() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// Naming the address space gives instructions for global memory, and not the slower instructions for any memory.
template <typename T> INLINE T &global(unsigned long long address) {
    return *(T *)(__attribute__((address_space(1))) T *)address;
}

extern __attribute__((shared, aligned(128))) char shared_memory[];
INLINE unsigned shared_start() { return 0; }
INLINE unsigned in_register(unsigned value) { return value; }
template <typename T> INLINE T &shared(unsigned address) { return *(T *)(shared_memory + address); }

INLINE unsigned long long load_constant(unsigned long long address) {
    return *(const __attribute__((address_space(4))) unsigned long long *)address;
}

// A kernel's parameter lies in ordinary memory.
#define HAS_PARAMETER_ADDRESS
INLINE unsigned long long parameter_address() { return (unsigned long long)__builtin_amdgcn_kernarg_segment_ptr(); }

// A job is read through a cache of its own, so it need not be copied to shared memory.
#define HAS_SCALAR_CACHE

// Not every target has an instruction for a prefetch.
INLINE void prefetch(unsigned long long) {}

INLINE unsigned high_product(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
INLINE unsigned long long high_product(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}
INLINE unsigned leading_zeros(unsigned n) { return n ? __builtin_clz(n) : 32; }
INLINE unsigned shift_pair(unsigned low, unsigned high, unsigned bits) {
    return __builtin_amdgcn_alignbit(high, low, bits);
}
INLINE unsigned shift_pair_by_bytes(unsigned low, unsigned high, unsigned bytes) { return shift_pair(low, high, 8 * bytes); }
INLINE unsigned choose_bytes(unsigned low, unsigned high, unsigned order) {
    return __builtin_amdgcn_perm(high, low,
                                 (order & 15) | (order & 0xF0) << 4 | (order & 0xF00) << 8 | (order & 0xF000) << 12);
}
INLINE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
INLINE double multiply_add(double a, double b, double c) { return __builtin_fma(a, b, c); }
INLINE float round_to_zero(float x) { return __builtin_truncf(x); }
INLINE double round_to_zero(double x) { return __builtin_trunc(x); }
INLINE double round_to_even(double x) { return __builtin_rint(x); }
// The instructions saturate and turn NaN into 0, which a cast in C++ does not promise.
INLINE unsigned float_to_signed(float x) {
    unsigned bits;
    asm("v_cvt_i32_f32 %0, %1" : "=v"(bits) : "v"(__builtin_rintf(x)));
    return bits;
}
INLINE unsigned float_to_unsigned(float x) {
    unsigned bits;
    asm("v_cvt_u32_f32 %0, %1" : "=v"(bits) : "v"(__builtin_rintf(x)));
    return bits;
}
INLINE float clamp(float x, float low, float high) { return x > low ? __builtin_fminf(x, high) : low; }
INLINE float half_to_float(unsigned bits) { return __builtin_bit_cast(_Float16, (unsigned short)bits); }
INLINE unsigned float_to_half(float x) { return __builtin_bit_cast(unsigned short, (_Float16)x); }
