// Converts elements, with the same bits as `cpu/scalars.rs`. All threads of a job take the same branches.
//
// An array of `u32` goes through floats. An array of `u64` is for a wide conversion, and goes through doubles.

// Adding this to a small float rounds it to an integer, and leaves that integer in the lowest bits.
constexpr float ROUNDER = 1.5f * (1 << 23);

INLINE float as_float(u32 bits) { return reinterpret<float>(bits); }
INLINE double as_double(u64 bits) { return reinterpret<double>(bits); }
INLINE u32 bits_of(float x) { return reinterpret<u32>(x); }
INLINE u64 bits_of(double x) { return reinterpret<u64>(x); }

#ifndef HAS_FLOAT8
template <u32 MANTISSA_BITS> INLINE u32 float_to_float8(float x) {
    const u32 MIN_EXPONENT = (MANTISSA_BITS == 3 ? 121 : 113) << 23, SHIFT = 23 - MANTISSA_BITS;
    u32 magnitude = min_of(bits_of(x) & 0x7FFFFFFF, bits_of(MANTISSA_BITS == 3 ? 448.0f : 57344.0f));
    // The addend's last place is the result's, so the sum is rounded there, and its low bits count such places.
    u32 exponent = choose(magnitude < MIN_EXPONENT, MIN_EXPONENT, magnitude & 0x7F800000);
    u32 places = bits_of(as_float(magnitude) + as_float(exponent + (SHIFT << 23))) & 0xFF;
    return x == x ? (places + ((exponent - MIN_EXPONENT) >> SHIFT)) | (bits_of(x) >> 24 & 0x80) : 0x7F;
}

// An E4M3 number, with a zero put before its exponent, is a half of 1/256 times its value.
INLINE float e4m3_to_float(u32 code) {
    float x = half_to_float((code << 7 & 0x3F80) | (code << 8 & 0x8000)) * 256;
    return (code & 0x7F) == 0x7F ? as_float(0x7FFFFFFF) : x;
}
#endif

#ifndef HAS_BRAIN_FLOAT
INLINE u32 float_to_brain_float(float x) {
    return x == x ? (bits_of(x) + 0x7FFF + (bits_of(x) >> 16 & 1)) >> 16 : 0x7FFF;
}
#endif

// Turns elements, which have zeros above their bits, into the bits of floats.
template <u32 N> INLINE void to_floats(const Conversion &how, u32 (&values)[N]) {
    if (how.from == Format::Integer && how.from_bytes == 4) {
        if (how.sign) FOR_EACH(k) values[k] = bits_of((float)(int)values[k]);
        else FOR_EACH(k) values[k] = bits_of((float)values[k]);
    } else if (how.from == Format::Integer) {
        // An integer that is added to the bits of `ROUNDER` is added to its value too. This is much quicker
        // than the instruction for it. Flipping a sign adds as much as that bit is worth.
        u32 zero = bits_of(ROUNDER) + (u32)how.sign;
        FOR_EACH(k) values[k] = bits_of(as_float(values[k] ^ zero) - as_float(zero));
    } else if (how.from == Format::Half) FOR_EACH(k) values[k] = bits_of(half_to_float(values[k]));
    else if (how.from == Format::BrainFloat) FOR_EACH(k) values[k] <<= 16;
    else if (how.from == Format::E4M3) FOR_EACH(k) values[k] = bits_of(e4m3_to_float(values[k]));
    else if (how.from == Format::E5M2) FOR_EACH(k) values[k] = bits_of(half_to_float(values[k] << 8));
    else if (how.from == Format::Bool) FOR_EACH(k) values[k] = choose(values[k] != 0, bits_of(1.0f), 0u);
}

// Turns the bits of floats into elements, which may have any bits above theirs.
template <u32 N> INLINE void from_floats(const Conversion &how, u32 (&values)[N]) {
    if (how.to == Format::Integer) {
        if (how.rounding == Rounding::ToZero) FOR_EACH(k) values[k] = bits_of(round_to_zero(as_float(values[k])));
        if (how.to_bytes == 4) {
            if (how.min_float < 0) FOR_EACH(k) values[k] = float_to_signed(as_float(values[k]));
            else FOR_EACH(k) values[k] = float_to_unsigned(as_float(values[k]));
            return;
        }
        // Clamping turns NaN into the lowest value, which for an unsigned integer is the right result.
        if (how.min_float < 0) FOR_EACH(k) values[k] = choose(as_float(values[k]) == as_float(values[k]), values[k], 0u);
        FOR_EACH(k) values[k] = bits_of(clamp(as_float(values[k]), how.min_float, how.max_float) + ROUNDER);
    } else if (how.to == Format::BrainFloat) FOR_EACH(k) values[k] = float_to_brain_float(as_float(values[k]));
    else if (how.to == Format::Half) FOR_EACH(k) values[k] = float_to_half(as_float(values[k]));
    else if (how.to == Format::E4M3) FOR_EACH(k) values[k] = float_to_float8<3>(as_float(values[k]));
    else if (how.to == Format::E5M2) FOR_EACH(k) values[k] = float_to_float8<2>(as_float(values[k]));
    else if (how.to == Format::Bool) FOR_EACH(k) values[k] = as_float(values[k]) != 0;
}

// If integers become integers with no float in between, this does so, and returns true.
template <u32 N, typename Value> INLINE bool convert_integers(const Conversion &how, Value (&values)[N]) {
    if (how.rounding != Rounding::None) return false;
    // Flipping the sign adds it, which makes signed integers compare as unsigned integers do.
    Value sign = how.sign, min = how.min_integer, max = how.max_integer;
    if (sign) FOR_EACH(k) values[k] ^= sign;
    if (min) FOR_EACH(k) values[k] = choose(values[k] < min, min, values[k]);
    FOR_EACH(k) values[k] = choose(values[k] > max, max, values[k]) - sign;
    return true;
}

INLINE u32 scaled(u32 value, Scale by) { return bits_of(multiply_add(as_float(value), by.scale, by.bias)); }

// A thread of the row kernels has one scale for all of its values. `tile_transposing.cu` overloads the next functions for several scales.
INLINE Scale scale_at(Scale scale, u32) { return scale; }
template <u32 N> INLINE void multiply_floats(u32 (&values)[N], Scale scale) { FOR_EACH(k) values[k] = scaled(values[k], scale); }
template <u32 N, typename ScaleOf> INLINE void divide_floats(u32 (&values)[N], ScaleOf scale_of) {
    FOR_EACH(k) values[k] = bits_of(as_float(values[k]) / scale_at(scale_of, k).scale);
}

#ifdef HAS_QUICK_DIVISION
template <u32 N> INLINE void divide_floats(u32 (&values)[N], Scale scale) {
    float by = scale.scale;
    bool is_quick = is_moderate(by);
    FOR_EACH(k) is_quick &= is_moderate(as_float(values[k])) | (as_float(values[k]) == 0);
    if (is_quick) {
        FOR_EACH(k) values[k] = bits_of(quick_quotient(as_float(values[k]), by));
        return;
    }
    // This loop is rare, so it rotates the values past one division to keep the code short.
#pragma unroll 1
    for (u32 turn = 0; turn < N; turn++) {
        u32 quotient = bits_of(as_float(values[0]) / by);
        FOR_EACH(k) values[k] = k + 1 < N ? values[(k + 1) % N] : quotient;
    }
}
#endif
template <u32 N, typename ScaleOf> INLINE void convert(const Conversion &how, u32 (&values)[N], ScaleOf scale_of) {
    if (convert_integers(how, values)) return;
    to_floats(how, values);
    if (how.scaling == Scaling::DivideFromMemory) divide_floats(values, scale_of);
    else if (how.scaling != Scaling::None) multiply_floats(values, scale_of);
    from_floats(how, values);
}

template <u32 N> INLINE void to_doubles(const Conversion &how, u64 (&values)[N]) {
    if (how.from == Format::Integer && how.from_bytes == 8) {
        // If the result is rounded again, the bits that a double cannot hold become one sticky bit.
        u64 sticky = how.to != Format::Double && how.scaling == Scaling::None ? 0x7FF : 0;
        FOR_EACH(k) {
            u64 sign = values[k] & how.sign, magnitude = choose(sign != 0, 0 - values[k], values[k]);
            magnitude = choose(magnitude >> 53 != 0, (magnitude | ((magnitude & sticky) + sticky)) & ~sticky, magnitude);
            values[k] = bits_of((double)magnitude) | sign;
        }
    } else if (how.from == Format::Integer) {
        // This is the trick of `to_floats`, with 2 to the power of 52.
        u64 zero = 0x4330000000000000 + how.sign;
        FOR_EACH(k) values[k] = bits_of(as_double(values[k] ^ zero) - as_double(zero));
    } else if (how.from != Format::Double) {
        u32 floats[N];
        FOR_EACH(k) floats[k] = values[k];
        to_floats(how, floats);
        FOR_EACH(k) values[k] = bits_of((double)as_float(floats[k]));
    }
}

// Truncates, and sets the lowest bit if that loses anything. Rounding the result to a narrower type then gives what
// rounding `x` itself would.
INLINE u32 round_to_odd(double x) {
    float nearest = x;
    double error = x < 0 ? x - nearest : nearest - x;
    return (bits_of(nearest) - (error > 0)) | (error > 0 || error < 0);
}

template <u32 N> INLINE void from_doubles(const Conversion &how, u64 (&values)[N]) {
    if (how.to == Format::Integer && how.to_bytes >= 4) {
        if (how.rounding == Rounding::ToZero) FOR_EACH(k) values[k] = bits_of(round_to_zero(as_double(values[k])));
        else FOR_EACH(k) values[k] = bits_of(round_to_even(as_double(values[k])));
        FOR_EACH(k) {
            double x = as_double(values[k]);
            bool is_inside = x > how.min_double && x < how.max_double;
            u64 magnitude = choose(is_inside, as_double(values[k] << 1 >> 1), 0.0);
            u64 inside = choose(x < 0, 0 - magnitude, magnitude);
            values[k] = choose(x >= how.max_double, how.max_integer, choose(x <= how.min_double, how.min_integer, inside));
        }
    } else if (how.to == Format::Float) {
        FOR_EACH(k) values[k] = bits_of((float)as_double(values[k]));
    } else if (how.to != Format::Double) {
        u32 floats[N];
        FOR_EACH(k) floats[k] = round_to_odd(as_double(values[k]));
        from_floats(how, floats);
        FOR_EACH(k) values[k] = floats[k];
    }
}

template <u32 N, typename ScaleOf> INLINE void convert(const Conversion &how, u64 (&values)[N], ScaleOf scale_of) {
    if (convert_integers(how, values)) return;
    to_doubles(how, values);
    if (how.scaling == Scaling::DivideFromMemory) {
        FOR_EACH(k) values[k] = bits_of(as_double(values[k]) / (double)scale_at(scale_of, k).scale);
    } else if (how.scaling != Scaling::None) {
        FOR_EACH(k) {
            Scale by = scale_at(scale_of, k);
            values[k] = bits_of(multiply_add(as_double(values[k]), (double)by.scale, (double)by.bias));
        }
    }
    from_doubles(how, values);
}

// Adding a negative zero changes no number, not even a zero's sign.
INLINE Scale scale_in_memory(const Conversion &how, int channel) { return {global<float>(how.scales + 4ll * channel), -0.0f}; }

// The scale of a channel, which is counted from the job's first row. `at` is the word of the job's `Conversion`.
template <typename Table> INLINE Scale read_scale(const Table &table, u32 at, const Conversion &how, int channel) {
    if (how.scaling == Scaling::None) return {};
    if (how.scaling == Scaling::Given) return read<Scale>(table, at + WORDS_OF<Conversion> + how.first_channel + channel);
    return scale_in_memory(how, channel);
}
