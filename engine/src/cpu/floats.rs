//! Rounds, clamps and encodes one float. No function has a branch, so that the loops of `scalars.rs` are vectorised.

/// Adding the addend of its type to a small float rounds the float to an integer, and leaves the integer in the lowest bits.
pub const ROUNDING_ADDEND: f32 = 1.5 * (1 << 23) as f32;
pub const WIDE_ROUNDING_ADDEND: f64 = 1.5 * (1_u64 << 52) as f64;

/// Limits a float to a range, and turns a NaN into 0. With the standard `clamp`, the compiler would convert one element at a time.
#[inline(always)]
pub fn clamped<T: Copy + Default + PartialOrd>(x: T, [min, max]: [T; 2]) -> T {
    let x = if x.partial_cmp(&x).is_some() { x } else { T::default() };
    let x = if x > min { x } else { min };
    if x < max { x } else { max }
}

/// Returns `x.abs() as u64`, for which few CPUs have a vector instruction. The result for a NaN means nothing.
#[inline(always)]
pub fn magnitude(x: f64) -> u64 {
    let (digits, exponent) = (x.to_bits() << 11 | 1 << 63, x.to_bits() >> 52 & 0x7FF);
    let shift = (1023 + 63 - exponent as i64) as u64;
    let within = if shift < 64 { digits >> shift } else { 0 };
    if (shift as i64) < 0 { u64::MAX } else { within }
}

/// The bits that an `f64` cannot hold become one sticky bit, so that only a later rounding counts.
#[inline(always)]
pub fn with_sticky_bit(x: u64) -> f64 {
    (if x >> 53 == 0 { x } else { (x | ((x & 0x7FF) + 0x7FF)) & !0x7FF }) as f64
}

/// Truncates, and sets the lowest bit if that loses anything. Rounding the result to a narrower type then gives what
/// rounding `x` itself would.
#[inline(always)]
pub fn round_to_odd(x: f64) -> f32 {
    let (nearest, error) = (x as f32, f64::from(x as f32).abs() - x.abs());
    f32::from_bits((nearest.to_bits() - u32::from(error > 0.0)) | u32::from(error.abs() > 0.0))
}

/// The exponent's bias and the largest finite value of the 8-bit float with this many bits of mantissa.
const fn float8(mantissa_bits: u32) -> (u32, f32) {
    if mantissa_bits == 3 { (7, 448.0) } else { (15, 57344.0) }
}

#[inline(always)]
pub fn decode_float8<const MANTISSA_BITS: u32>(code: u8) -> f32 {
    let (magnitude, (bias, max)) = (u32::from(code & 0x7F), float8(MANTISSA_BITS));
    let normal = f32::from_bits((magnitude << (23 - MANTISSA_BITS)) + ((127 - bias) << 23));
    let subnormal = magnitude as f32 * f32::from_bits((128 - bias - MANTISSA_BITS) << 23);
    let finite = if magnitude >> MANTISSA_BITS == 0 { subnormal } else { normal };
    let special = if magnitude == 0x7C { f32::INFINITY } else { f32::NAN };
    f32::from_bits(
        if finite > max { special } else { finite }.to_bits() | u32::from(code & 0x80) << 24,
    )
}

#[inline(always)]
pub fn encode_float8<const MANTISSA_BITS: u32>(x: f32) -> u8 {
    let (bias, max) = float8(MANTISSA_BITS);
    let (magnitude, min_exponent) = (if x.abs() < max { x.abs() } else { max }, (128 - bias) << 23);
    // The addend's last place is the result's, so the sum is rounded there, and its low bits count such places.
    let exponent = (magnitude.to_bits() & 0x7F80_0000).max(min_exponent);
    let places =
        (magnitude + f32::from_bits(exponent + ((23 - MANTISSA_BITS) << 23))).to_bits() & 0xFF;
    let code = places + ((exponent - min_exponent) >> (23 - MANTISSA_BITS));
    (if x.is_nan() { 0x7F } else { code | x.to_bits() >> 24 & 0x80 }) as u8
}
