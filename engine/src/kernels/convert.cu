// Converts elements, with the same bits as `cpu/convert.rs`. All threads of a job take the same branches.

enum Format : u8 { INTEGER, HALF, BRAIN_FLOAT, FLOAT };

// Adding this to a small float rounds it to an integer, and leaves that in the lowest bits.
constexpr float ROUNDER = 1.5f * (1 << 23);

// One `Scale` for each channel follows this.
struct Conversion {
    Format from, to;
    u8 from_bytes, to_bytes, from_shift, channels, first_channel;
    signed char channel_step;
    float least, most;
};

struct alignas(8) Scale {
    float scale, bias;
};

// Turns elements, which have zeros above their bits, into the bits of floats.
template <u32 N> INLINE void to_floats(const Conversion &how, u32 (&values)[N]) {
    if (how.from == INTEGER) {
        // An integer that is added to the bits of `ROUNDER` is added to its value too. This is much quicker
        // than the instruction for it. Flipping a sign adds as much as that bit is worth.
        u32 sign = how.from_shift ? 0x80000000u >> how.from_shift : 0, bits = reinterpret<u32>(ROUNDER) + sign;
#pragma unroll
        for (u32 k = 0; k < N; k++)
            values[k] = reinterpret<u32>(reinterpret<float>(values[k] ^ bits) - reinterpret<float>(bits));
    } else if (how.from == HALF) {
#pragma unroll
        for (u32 k = 0; k < N; k++) values[k] = reinterpret<u32>(half_to_float(values[k]));
    } else if (how.from == BRAIN_FLOAT) {
#pragma unroll
        for (u32 k = 0; k < N; k++) values[k] <<= 16;
    }
}

INLINE u32 scaled(u32 bits, Scale by) {
    return reinterpret<u32>(multiply_add(reinterpret<float>(bits), by.scale, by.bias));
}

// Turns the bits of floats into elements, which may have any bits above theirs.
template <u32 N> INLINE void from_floats(const Conversion &how, u32 (&values)[N]) {
    if (how.to == INTEGER) {
        // Clamping turns NaN into the least value, which for an unsigned integer is the right one.
        if (how.least < 0) {
#pragma unroll
            for (u32 k = 0; k < N; k++) {
                float x = reinterpret<float>(values[k]);
                values[k] = choose(x == x, values[k], 0);
            }
        }
#pragma unroll
        for (u32 k = 0; k < N; k++)
            values[k] = reinterpret<u32>(clamp(reinterpret<float>(values[k]), how.least, how.most) + ROUNDER);
    } else if (how.to == HALF) {
#pragma unroll
        for (u32 k = 0; k < N; k++) values[k] = float_to_half(reinterpret<float>(values[k]));
    } else if (how.to == BRAIN_FLOAT) {
#pragma unroll
        for (u32 k = 0; k < N; k++) {
            float x = reinterpret<float>(values[k]);
            values[k] = x == x ? (values[k] + 0x7FFF + (values[k] >> 16 & 1)) >> 16 : 0x7FFF;
        }
    }
}
