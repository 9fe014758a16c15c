//! Converts packed elements, with the same bits as `kernels/device/convert.cu`. Every loop is free of branches, so
//! that the compiler vectorises it.

use std::ptr;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::vectorised;
use crate::conversion::{Conversion, Scalar};
use crate::shape::{DST, SRC};

/// Adding this to a small float rounds it to an integer, and leaves that integer in the lowest bits.
const ROUNDING_ADDEND: f32 = 1.5 * (1 << 23) as f32;

#[derive(Clone, Copy)]
pub enum Scale {
    MultiplyAdd([f32; 2]),
    Divide(f32),
}

/// Elements are converted this many at a time, so that the memory is still busy with a block's stores while the next
/// block is loaded.
const BLOCK_LEN: usize = 512;

/// Room for a block's elements between their two types.
pub struct Scratch {
    floats: [f32; BLOCK_LEN],
    doubles: [f64; BLOCK_LEN],
    integers: [u64; BLOCK_LEN],
}

impl Default for Scratch {
    fn default() -> Self {
        Self { floats: [0.0; BLOCK_LEN], doubles: [0.0; BLOCK_LEN], integers: [0; BLOCK_LEN] }
    }
}

/// Reads each element before it writes its result, so the two addresses may be the same if the types have one size.
///
/// # Safety
/// Both addresses must be aligned, and have room for `len` elements of their types.
pub unsafe fn convert_packed(
    conversion: &Conversion,
    scale: Option<Scale>,
    addresses: [usize; 2],
    len: usize,
    scratch: &mut Scratch,
) {
    for first in (0..len).step_by(BLOCK_LEN) {
        let block = [SRC, DST]
            .map(|side| Elements(addresses[side] + first * conversion.scalars[side].size()));
        // SAFETY: the caller's promise is the same.
        unsafe { convert_block(conversion, scale, block, BLOCK_LEN.min(len - first), scratch) };
    }
}

/// # Safety
/// As for `convert_packed`.
unsafe fn convert_block(
    conversion: &Conversion,
    scale: Option<Scale>,
    [src, dst]: [Elements; 2],
    len: usize,
    scratch: &mut Scratch,
) {
    let ([from, to], floats) = (conversion.scalars, &mut scratch.floats[..len]);
    vectorised(
        #[inline(always)]
        // SAFETY: the caller's promise is the same.
        || unsafe {
            if !conversion.is_wide() || to == Scalar::F32 && scale.is_none() {
                read_floats(from, src, floats);
                match scale {
                    Some(Scale::MultiplyAdd([scale, bias])) => {
                        update(floats, |x| x.mul_add(scale, bias))
                    }
                    Some(Scale::Divide(scale)) => update(floats, |x| x / scale),
                    None => {}
                }
                return write_floats(conversion, floats, dst);
            }
            let (doubles, integers) = (&mut scratch.doubles[..len], &mut scratch.integers[..len]);
            if from.integer_range().is_some() {
                read_integers(from, src, integers);
            }
            if conversion.is_integral() {
                let [min, max] = conversion.clamping_range();
                match from.is_signed_integer() {
                    true => update(integers, |x| (x as i64).clamp(min as i64, max as i64) as u64),
                    false => update(integers, |x| x.min(max as u64)),
                }
                return write_integers(to, integers, dst);
            }
            match from {
                Scalar::F64 => src.read(doubles, |x: f64| x),
                Scalar::U64 | Scalar::I64 => {
                    let is_rounded_again = to != Scalar::F64 && scale.is_none();
                    map(integers, doubles, |x| {
                        integer_to_double(x, from == Scalar::I64, is_rounded_again)
                    })
                }
                Scalar::U32 => map(integers, doubles, |x| f64::from(x as u32)),
                _ if from.integer_range().is_some() => {
                    map(integers, doubles, |x| f64::from(x as i32))
                }
                _ => {
                    read_floats(from, src, floats);
                    map(floats, doubles, f64::from)
                }
            }
            match scale {
                Some(Scale::MultiplyAdd([scale, bias])) => {
                    update(doubles, |x| x.mul_add(scale.into(), bias.into()))
                }
                Some(Scale::Divide(scale)) => update(doubles, |x| x / f64::from(scale)),
                None => {}
            }
            match to {
                Scalar::F64 => dst.write(doubles, |x| x),
                Scalar::F32 => dst.write(doubles, |x| x as f32),
                _ if to.is_wide() => {
                    if !conversion.is_cast {
                        update(doubles, f64::round_ties_even);
                    }
                    match to {
                        Scalar::U32 => dst.write(doubles, |x| x as u32),
                        Scalar::I32 => dst.write(doubles, |x| x as i32),
                        Scalar::U64 => dst.write(doubles, |x| x as u64),
                        _ => dst.write(doubles, |x| x as i64),
                    }
                }
                _ => {
                    map(doubles, floats, round_to_odd);
                    write_floats(conversion, floats, dst)
                }
            }
        },
    );
}

/// The address of some packed elements.
#[derive(Clone, Copy)]
struct Elements(usize);

impl Elements {
    /// # Safety
    /// There must be an aligned `T` for each of `values`.
    #[inline(always)]
    unsafe fn read<T: Copy, V>(self, values: &mut [V], convert: impl Fn(T) -> V) {
        // SAFETY: the caller's promise is the same.
        map(
            unsafe {
                std::slice::from_raw_parts(ptr::with_exposed_provenance(self.0), values.len())
            },
            values,
            convert,
        );
    }

    /// # Safety
    /// There must be room for an aligned `T` for each of `values`.
    #[inline(always)]
    unsafe fn write<T, V: Copy>(self, values: &[V], convert: impl Fn(V) -> T) {
        // SAFETY: the caller's promise is the same.
        let elements = unsafe {
            std::slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(self.0), values.len())
        };
        map(values, elements, |value| std::mem::MaybeUninit::new(convert(value)));
    }
}

#[inline(always)]
fn map<T: Copy, U>(from: &[T], to: &mut [U], convert: impl Fn(T) -> U) {
    for (result, value) in to.iter_mut().zip(from) {
        *result = convert(*value);
    }
}

#[inline(always)]
fn update<T: Copy>(values: &mut [T], change: impl Fn(T) -> T) {
    for value in values {
        *value = change(*value);
    }
}

/// # Safety
/// As for `Elements::read`.
#[inline(always)]
unsafe fn read_floats(from: Scalar, src: Elements, floats: &mut [f32]) {
    // SAFETY: the caller's promise is the same.
    unsafe {
        match from {
            Scalar::Bool => src.read(floats, |x: u8| f32::from(x.min(1))),
            Scalar::U8 => src.read::<u8, _>(floats, f32::from),
            Scalar::I8 => src.read::<i8, _>(floats, f32::from),
            Scalar::U16 => src.read::<u16, _>(floats, f32::from),
            Scalar::I16 => src.read::<i16, _>(floats, f32::from),
            Scalar::F8E4M3 => src.read(floats, decode_float8::<3>),
            Scalar::F8E5M2 => src.read(floats, decode_float8::<2>),
            Scalar::F16 => {
                std::slice::from_raw_parts(ptr::with_exposed_provenance::<f16>(src.0), floats.len())
                    .convert_to_f32_slice(floats)
            }
            Scalar::BF16 => src.read(floats, |x: u16| f32::from_bits(u32::from(x) << 16)),
            Scalar::F32 => src.read(floats, |x: f32| x),
            Scalar::U32 => src.read(floats, |x: u32| x as f32),
            Scalar::I32 => src.read(floats, |x: i32| x as f32),
            Scalar::U64 => src.read(floats, |x: u64| x as f32),
            Scalar::I64 => src.read(floats, |x: i64| x as f32),
            Scalar::F64 => src.read(floats, |x: f64| x as f32),
        }
    }
}

/// # Safety
/// As for `Elements::write`. The destination's type must not be wide.
#[inline(always)]
unsafe fn write_floats(conversion: &Conversion, floats: &mut [f32], dst: Elements) {
    let ([min, max], to) =
        (conversion.clamping_range().map(|bound| bound as i32 as f32), conversion.scalars[DST]);
    if conversion.is_cast
        && to != Scalar::Bool
        && to.integer_range().is_some()
        && !conversion.is_integral()
    {
        update(floats, f32::trunc);
    }
    // With `clamp`, the compiler would convert one element at a time.
    let round = |x: f32| {
        let x = if x.is_nan() { 0.0 } else { x };
        let x = if x > min { x } else { min };
        (if x < max { x } else { max } + ROUNDING_ADDEND).to_bits()
    };
    // SAFETY: the caller's promise is the same.
    unsafe {
        match to {
            Scalar::Bool => dst.write(floats, |x| u8::from(x != 0.0)),
            Scalar::U8 | Scalar::I8 => dst.write(floats, |x| round(x) as u8),
            Scalar::U16 | Scalar::I16 => dst.write(floats, |x| round(x) as u16),
            Scalar::F8E4M3 => dst.write(floats, encode_float8::<3>),
            Scalar::F8E5M2 => dst.write(floats, encode_float8::<2>),
            Scalar::F16 => {
                dst.write(floats, |_| f16::ZERO);
                std::slice::from_raw_parts_mut(
                    ptr::with_exposed_provenance_mut::<f16>(dst.0),
                    floats.len(),
                )
                .convert_from_f32_slice(floats)
            }
            Scalar::BF16 => dst.write(floats, |x| {
                let rounded = x.to_bits().wrapping_add(0x7FFF + (x.to_bits() >> 16 & 1)) >> 16;
                (if x.is_nan() { 0x7FFF } else { rounded }) as u16
            }),
            Scalar::F32 => dst.write(floats, |x| x),
            Scalar::U32 | Scalar::I32 | Scalar::U64 | Scalar::I64 | Scalar::F64 => {
                unreachable!("a wide type is written from doubles")
            }
        }
    }
}

/// Extends each integer to 64 bits, with its sign.
///
/// # Safety
/// As for `Elements::read`.
#[inline(always)]
unsafe fn read_integers(from: Scalar, src: Elements, integers: &mut [u64]) {
    // SAFETY: the caller's promise is the same.
    unsafe {
        match from {
            Scalar::Bool => src.read(integers, |x: u8| x.min(1).into()),
            Scalar::U8 => src.read::<u8, _>(integers, u64::from),
            Scalar::I8 => src.read(integers, |x: i8| x as u64),
            Scalar::U16 => src.read::<u16, _>(integers, u64::from),
            Scalar::I16 => src.read(integers, |x: i16| x as u64),
            Scalar::U32 => src.read::<u32, _>(integers, u64::from),
            Scalar::I32 => src.read(integers, |x: i32| x as u64),
            _ => src.read(integers, |x: u64| x),
        }
    }
}

/// # Safety
/// As for `Elements::write`.
#[inline(always)]
unsafe fn write_integers(to: Scalar, integers: &[u64], dst: Elements) {
    // SAFETY: the caller's promise is the same.
    unsafe {
        match to.size() {
            1 => dst.write(integers, |x| x as u8),
            2 => dst.write(integers, |x| x as u16),
            4 => dst.write(integers, |x| x as u32),
            _ => dst.write(integers, |x| x),
        }
    }
}

/// If the result is rounded again, the bits that an `f64` cannot hold become one sticky bit, so that only the later
/// rounding counts.
#[inline(always)]
fn integer_to_double(bits: u64, is_signed: bool, is_rounded_again: bool) -> f64 {
    let is_negative = is_signed && (bits as i64) < 0;
    let mut magnitude = if is_negative { bits.wrapping_neg() } else { bits };
    if is_rounded_again && magnitude >> 53 != 0 {
        magnitude = (magnitude | ((magnitude & 0x7FF) + 0x7FF)) & !0x7FF;
    }
    // Each half is put into a double's mantissa, which vector instructions can do. Only the last sum rounds.
    let half = |bits: u64, unit: f64| f64::from_bits(unit.to_bits() | bits) - unit;
    let sum = half(magnitude >> 32, (1_u128 << 84) as f64)
        + half(magnitude & 0xFFFF_FFFF, (1_u64 << 52) as f64);
    if is_negative { -sum } else { sum }
}

/// Truncates, and sets the lowest bit if that loses anything. Rounding the result to a narrower type then gives what
/// rounding `x` itself would.
#[inline(always)]
fn round_to_odd(x: f64) -> f32 {
    let (nearest, error) = (x as f32, f64::from(x as f32).abs() - x.abs());
    f32::from_bits((nearest.to_bits() - u32::from(error > 0.0)) | u32::from(error.abs() > 0.0))
}

/// The exponent's bias and the largest finite value of the 8-bit float with this many bits of mantissa.
const fn float8(mantissa_bits: u32) -> (u32, f32) {
    if mantissa_bits == 3 { (7, 448.0) } else { (15, 57344.0) }
}

#[inline(always)]
fn decode_float8<const MANTISSA_BITS: u32>(code: u8) -> f32 {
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
fn encode_float8<const MANTISSA_BITS: u32>(x: f32) -> u8 {
    let (bias, max) = float8(MANTISSA_BITS);
    let (magnitude, min_exponent) = (if x.abs() < max { x.abs() } else { max }, (128 - bias) << 23);
    // The addend's last place is the result's, so the sum is rounded there, and its low bits count such places.
    let exponent = (magnitude.to_bits() & 0x7F80_0000).max(min_exponent);
    let places =
        (magnitude + f32::from_bits(exponent + ((23 - MANTISSA_BITS) << 23))).to_bits() & 0xFF;
    let code = places + ((exponent - min_exponent) >> (23 - MANTISSA_BITS));
    (if x.is_nan() { 0x7F } else { code | x.to_bits() >> 24 & 0x80 }) as u8
}
