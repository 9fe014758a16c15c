//! Converts packed elements, with the same bits as `kernels/device/convert.cu`. Every loop is free of branches, so
//! that the compiler vectorises it.

use std::mem::MaybeUninit;
use std::ops::Div;
use std::{ptr, slice};

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::floats::{
    ROUNDING_ADDEND, WIDE_ROUNDING_ADDEND, clamped, decode_float8, encode_float8, magnitude,
    round_to_odd, with_sticky_bit,
};
use super::{CACHE_LINE, vectorised};
use crate::conversion::{Conversion, Scalar};
use crate::shape::{DST, SRC};

#[derive(Clone, Copy)]
pub enum Scale {
    MultiplyAdd([f32; 2]),
    Divide(f32),
    /// These two give each element numbers of its own, which lie packed at these addresses.
    MultiplyAddEach([usize; 2]),
    DivideEach(usize),
}

impl Scale {
    /// The scale of the elements that come `count` elements later.
    pub fn skipping(self, count: usize) -> Self {
        let skip = |address: usize| address + count * size_of::<f32>();
        match self {
            Self::MultiplyAddEach(addresses) => Self::MultiplyAddEach(addresses.map(skip)),
            Self::DivideEach(address) => Self::DivideEach(skip(address)),
            same => same,
        }
    }
}

/// Elements are converted this many at a time, so that the memory is still busy with a block's stores while the next
/// block is loaded.
const BLOCK_LEN: usize = 512;

/// Reads each element before it writes its result, so the two addresses may be the same if the types have one size.
///
/// # Safety
/// Both addresses must be aligned, and have room for `len` elements of their types. So must a scale's addresses.
pub unsafe fn convert_packed(
    conversion: &Conversion,
    scale: Option<Scale>,
    addresses: [usize; 2],
    len: usize,
) {
    let mut scratch = [[MaybeUninit::<u64>::uninit(); BLOCK_LEN]; 2];
    let scratch = scratch.each_mut().map(|block| block.as_mut_ptr().expose_provenance());
    let sizes = conversion.scalars.map(Scalar::size);
    vectorised(
        #[inline(always)]
        || {
            let mut first = 0;
            while first < len {
                // Later blocks start on a cache line, so that no vector's store touches two lines.
                let past_line = (addresses[DST] + first * sizes[DST]) % CACHE_LINE / sizes[DST];
                let count = (BLOCK_LEN - past_line).min(len - first);
                let block = |address| Block { address, len: count };
                let scale = scale.map(|scale| scale.skipping(first));
                let sides = [SRC, DST].map(|side| block(addresses[side] + first * sizes[side]));
                // SAFETY: the caller vouches for the sides, and each block of scratch has room for the widest type.
                unsafe { convert_block(conversion, scale, sides, scratch.map(block)) }
                first += count;
            }
        },
    );
}

/// # Safety
/// The sides are as for `convert_packed`, and the other blocks must have room for elements of 8 bytes.
#[inline(always)]
unsafe fn convert_block(
    conversion: &Conversion,
    scale: Option<Scale>,
    [src, dst]: [Block; 2],
    [floats, wide]: [Block; 2],
) {
    let [from, to] = conversion.scalars;
    // A side of the intermediate type serves in place of scratch and saves a pass, unless a scale would overwrite that side.
    let block_for = |scalar: Scalar, scratch: Block| match () {
        () if scale.is_some() || src == dst => scratch,
        () if to == scalar => dst,
        () if from == scalar => src,
        () => scratch,
    };
    // SAFETY: the caller vouches for the blocks, and each step reads what the step before it wrote.
    unsafe {
        if conversion.is_integral() {
            let range = conversion.clamping_range();
            let is_clamped = Some(range) != from.integer_range() || src == dst;
            if is_clamped {
                clamp_integers(from, range, src, wide);
            }
            return wrap_integers([from, to], if is_clamped { wide } else { src }, dst);
        }
        if !conversion.is_wide() || to == Scalar::F32 && scale.is_none() {
            let floats = block_for(Scalar::F32, floats);
            if floats != src {
                read_floats(from, src, floats);
            }
            floats.scale(scale, f32::mul_add);
            if floats != dst {
                write_floats(conversion, floats, dst);
            }
            return;
        }
        let doubles = block_for(Scalar::F64, wide);
        if doubles != src {
            read_doubles(from, to != Scalar::F64 && scale.is_none(), src, floats, doubles);
        }
        doubles.scale(scale, f64::mul_add);
        if doubles != dst {
            write_doubles(conversion, doubles, floats, dst);
        }
    }
}

/// Some packed elements. Each method is unsafe, since the block must have an aligned place for each element of the type
/// that the method takes it for, and since a block that is read must have been written.
#[derive(Clone, Copy, PartialEq)]
struct Block {
    address: usize,
    len: usize,
}

impl Block {
    #[inline(always)]
    unsafe fn as_slice<'a, T>(self) -> &'a [T] {
        // SAFETY: the caller's promise is the same.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.address), self.len) }
    }

    #[inline(always)]
    unsafe fn as_mut_slice<'a, T>(self) -> &'a mut [T] {
        let first = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: the caller's promise is the same.
        unsafe { slice::from_raw_parts_mut(first, self.len) }
    }

    /// The two blocks must not overlap.
    #[inline(always)]
    unsafe fn map<T: Copy, U>(self, to: Self, convert: impl Fn(T) -> U) {
        // SAFETY: the caller's promise is the same.
        let (values, results) = unsafe { (self.as_slice(), to.as_mut_slice::<MaybeUninit<U>>()) };
        for (result, value) in results.iter_mut().zip(values) {
            result.write(convert(*value));
        }
    }

    #[inline(always)]
    unsafe fn update<T: Copy>(self, change: impl Fn(T) -> T) {
        // SAFETY: the caller's promise is the same.
        for value in unsafe { self.as_mut_slice() } {
            *value = change(*value);
        }
    }

    /// A scale's addresses must have an `f32` for each element too.
    #[inline(always)]
    unsafe fn scale<T>(self, scale: Option<Scale>, mul_add: impl Fn(T, T, T) -> T)
    where
        T: Copy + From<f32> + Div<Output = T>,
    {
        // SAFETY: the caller's promise is the same.
        unsafe {
            let each =
                |address| Self { address, ..self }.as_slice::<f32>().iter().map(|&x| T::from(x));
            match scale {
                Some(Scale::MultiplyAdd([scale, bias])) => {
                    self.update(|x| mul_add(x, scale.into(), bias.into()))
                }
                Some(Scale::Divide(scale)) => self.update(|x: T| x / scale.into()),
                Some(Scale::MultiplyAddEach([scales, biases])) => {
                    let factors = each(scales).zip(each(biases));
                    for (x, (scale, bias)) in self.as_mut_slice().iter_mut().zip(factors) {
                        *x = mul_add(*x, scale, bias);
                    }
                }
                Some(Scale::DivideEach(scales)) => {
                    for (x, scale) in self.as_mut_slice::<T>().iter_mut().zip(each(scales)) {
                        *x = *x / scale;
                    }
                }
                None => {}
            }
        }
    }
}

/// # Safety
/// As for `Block::map`.
#[inline(always)]
unsafe fn read_floats(from: Scalar, src: Block, floats: Block) {
    // SAFETY: the caller's promise is the same. The `half` crate gets only initialised slices.
    unsafe {
        match from {
            Scalar::Bool => src.map(floats, |x: u8| f32::from(x.min(1))),
            Scalar::U8 => src.map::<u8, _>(floats, f32::from),
            Scalar::I8 => src.map::<i8, _>(floats, f32::from),
            Scalar::U16 => src.map::<u16, _>(floats, f32::from),
            Scalar::I16 => src.map::<i16, _>(floats, f32::from),
            Scalar::F8E4M3 => src.map(floats, decode_float8::<3>),
            Scalar::F8E5M2 => src.map(floats, decode_float8::<2>),
            Scalar::F16 => {
                src.map(floats, |_: f16| 0_f32);
                src.as_slice::<f16>().convert_to_f32_slice(floats.as_mut_slice())
            }
            Scalar::BF16 => src.map(floats, |x: u16| f32::from_bits(u32::from(x) << 16)),
            Scalar::F32 => src.map(floats, |x: f32| x),
            Scalar::U32 => src.map(floats, |x: u32| x as f32),
            Scalar::I32 => src.map(floats, |x: i32| x as f32),
            Scalar::U64 => src.map(floats, |x: u64| x as f32),
            Scalar::I64 => src.map(floats, |x: i64| x as f32),
            Scalar::F64 => src.map(floats, |x: f64| x as f32),
        }
    }
}

/// # Safety
/// As for `Block::map`. The destination's type must not be wide.
#[inline(always)]
unsafe fn write_floats(conversion: &Conversion, floats: Block, dst: Block) {
    let ([min, max], to) =
        (conversion.clamping_range().map(|bound| bound as i32 as f32), conversion.scalars[DST]);
    let truncates = conversion.is_cast;
    let round = |x: f32| {
        (clamped(if truncates { x.trunc() } else { x }, [min, max]) + ROUNDING_ADDEND).to_bits()
    };
    // SAFETY: the caller's promise is the same. The `half` crate gets only initialised slices.
    unsafe {
        match to {
            Scalar::Bool => floats.map(dst, |x: f32| u8::from(x != 0.0)),
            Scalar::U8 | Scalar::I8 => floats.map(dst, |x| round(x) as u8),
            Scalar::U16 | Scalar::I16 => floats.map(dst, |x| round(x) as u16),
            Scalar::F8E4M3 => floats.map(dst, encode_float8::<3>),
            Scalar::F8E5M2 => floats.map(dst, encode_float8::<2>),
            Scalar::F16 => {
                floats.map(dst, |_: f32| f16::ZERO);
                dst.as_mut_slice::<f16>().convert_from_f32_slice(floats.as_slice())
            }
            Scalar::BF16 => floats.map(dst, |x: f32| {
                let rounded = x.to_bits().wrapping_add(0x7FFF + (x.to_bits() >> 16 & 1)) >> 16;
                (if x.is_nan() { 0x7FFF } else { rounded }) as u16
            }),
            Scalar::F32 => floats.map(dst, |x: f32| x),
            Scalar::U32 | Scalar::I32 | Scalar::U64 | Scalar::I64 | Scalar::F64 => {
                unreachable!("a wide type is written from doubles")
            }
        }
    }
}

/// With `is_rounded_again`, the doubles are on their way to a narrower float.
///
/// # Safety
/// As for `Block::map`. The block `floats` is scratch.
#[inline(always)]
unsafe fn read_doubles(
    from: Scalar,
    is_rounded_again: bool,
    src: Block,
    floats: Block,
    doubles: Block,
) {
    // SAFETY: the caller's promise is the same.
    unsafe {
        match from {
            Scalar::F64 => src.map(doubles, |x: f64| x),
            Scalar::F32 => src.map::<f32, _>(doubles, f64::from),
            Scalar::U32 => src.map::<u32, _>(doubles, f64::from),
            Scalar::I32 => src.map::<i32, _>(doubles, f64::from),
            Scalar::U64 if is_rounded_again => src.map(doubles, with_sticky_bit),
            Scalar::I64 if is_rounded_again => {
                src.map(doubles, |x: i64| with_sticky_bit(x.unsigned_abs()).copysign(x as f64))
            }
            Scalar::U64 => src.map(doubles, |x: u64| x as f64),
            Scalar::I64 => src.map(doubles, |x: i64| x as f64),
            _ => {
                read_floats(from, src, floats);
                floats.map::<f32, _>(doubles, f64::from)
            }
        }
    }
}

/// # Safety
/// As for `Block::map`. The block `floats` is scratch.
#[inline(always)]
unsafe fn write_doubles(conversion: &Conversion, doubles: Block, floats: Block, dst: Block) {
    let truncates = conversion.is_cast;
    let round = |x: f64| if truncates { x } else { x.round_ties_even() };
    // SAFETY: the caller's promise is the same.
    unsafe {
        match conversion.scalars[DST] {
            Scalar::F64 => doubles.map(dst, |x: f64| x),
            Scalar::F32 => doubles.map(dst, |x: f64| x as f32),
            Scalar::U32 | Scalar::I32 => {
                let [min, max] = conversion.clamping_range().map(|bound| bound as i64 as f64);
                doubles.map(dst, |x: f64| {
                    let x = if truncates { x.trunc() } else { x };
                    (clamped(x, [min, max]) + WIDE_ROUNDING_ADDEND).to_bits() as u32
                })
            }
            Scalar::U64 => doubles.map(dst, |x| if x > 0.0 { magnitude(round(x)) } else { 0 }),
            Scalar::I64 => doubles.map(dst, |x: f64| {
                let limited = magnitude(round(x)).min(i64::MAX as u64 + u64::from(x < 0.0));
                if x > 0.0 {
                    limited
                } else if x < 0.0 {
                    limited.wrapping_neg()
                } else {
                    0
                }
            }),
            _ => {
                doubles.map(floats, round_to_odd);
                write_floats(conversion, floats, dst)
            }
        }
    }
}

/// Limits integers to a range of their own type.
///
/// # Safety
/// As for `Block::map`.
#[inline(always)]
unsafe fn clamp_integers(scalar: Scalar, [min, max]: [i128; 2], src: Block, dst: Block) {
    macro_rules! clamp {
        ($integer:ty) => {
            src.map(dst, |x: $integer| x.max(min as $integer).min(max as $integer))
        };
    }
    // SAFETY: the caller's promise is the same.
    unsafe {
        match scalar {
            Scalar::Bool | Scalar::U8 => clamp!(u8),
            Scalar::I8 => clamp!(i8),
            Scalar::U16 => clamp!(u16),
            Scalar::I16 => clamp!(i16),
            Scalar::U32 => clamp!(u32),
            Scalar::I32 => clamp!(i32),
            Scalar::U64 => clamp!(u64),
            _ => clamp!(i64),
        }
    }
}

/// Casts integers as `as` does.
///
/// # Safety
/// As for `Block::map`.
#[inline(always)]
unsafe fn wrap_integers([from, to]: [Scalar; 2], src: Block, dst: Block) {
    #[inline(always)]
    unsafe fn wrap<U>(from: Scalar, src: Block, dst: Block, low_bits: impl Fn(u64) -> U) {
        // SAFETY: the caller's promise is the same.
        unsafe {
            match from {
                Scalar::Bool => src.map(dst, |x: u8| low_bits(x.min(1).into())),
                Scalar::U8 => src.map(dst, |x: u8| low_bits(x.into())),
                Scalar::I8 => src.map(dst, |x: i8| low_bits(x as u64)),
                Scalar::U16 => src.map(dst, |x: u16| low_bits(x.into())),
                Scalar::I16 => src.map(dst, |x: i16| low_bits(x as u64)),
                Scalar::U32 => src.map(dst, |x: u32| low_bits(x.into())),
                Scalar::I32 => src.map(dst, |x: i32| low_bits(x as u64)),
                _ => src.map(dst, low_bits),
            }
        }
    }
    // SAFETY: the caller's promise is the same.
    unsafe {
        match to.size() {
            1 => wrap(from, src, dst, |x| x as u8),
            2 => wrap(from, src, dst, |x| x as u16),
            4 => wrap(from, src, dst, |x| x as u32),
            _ => wrap(from, src, dst, |x| x),
        }
    }
}
