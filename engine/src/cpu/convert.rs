//! Converts elements on the CPU, with the same bits as `kernels/convert.cu`.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{TILE_BYTES, TileBuffer, rows};
use crate::conversion::{Conversion, Scalar};
use crate::shape::{DST, Effect, Halves, Operation, SRC, Split};

/// Adding this to a small float rounds it to an integer, and leaves that in the lowest bits.
const ROUNDING_ADDEND: f32 = 1.5 * (1 << 23) as f32;

const TILE_LEN: usize = TILE_BYTES / size_of::<f32>();

/// The zeros of a missing entry must not get a bias, so the last step writes them again.
const UNPACKING: Split = Split { side: DST, writes_zeros_last: true, ..Split::PLAIN };

/// Each tile is packed, converted as one stretch, and unpacked.
///
/// # Safety
/// As for `cpu::run`.
pub unsafe fn run(operation: &Operation, conversion: &Conversion) {
    let [mut from, mut to] = [TileBuffer::new(), TileBuffer::new()];
    let ([from, to], [from_size, to_size]) =
        ([from.address(), to.address()], operation.element_sizes());
    let mut floats = vec![0.0; TILE_LEN.min(operation.rows() * operation.row_len)];
    let tile_bytes = TILE_LEN * from_size.max(to_size);
    for channel in operation.pieces(tile_bytes * conversion.channels(), DST).flat_map(channels_of) {
        for tile in channel.pieces(tile_bytes, DST) {
            let Halves { outer: unpack, rest: mut pack, buffer_bytes, .. } =
                tile.split(UNPACKING).at(DST, to);
            let resize = |bytes: isize| bytes / to_size as isize * from_size as isize;
            (pack.effect, pack.row_len) = (Effect::Copy, pack.row_len * from_size);
            pack.start[DST] = from + resize((pack.start[DST] - to) as isize) as usize;
            pack.axes.iter_mut().for_each(|axis| axis.strides[DST] = resize(axis.strides[DST]));
            let floats = &mut floats[..buffer_bytes / to_size];
            // SAFETY: the caller vouches for the sides. Both buffers are aligned and hold a tile, and
            // packing writes each element that is then read.
            unsafe {
                rows::copy(&pack, false);
                convert_stretch(conversion, tile.first_channel, [from, to], floats);
                rows::copy(&unpack, false);
            }
        }
    }
}

/// The parts of an operation that each have one scale.
fn channels_of(whole: Operation) -> impl Iterator<Item = Operation> {
    let index = whole.axes.iter().position(|axis| axis.channel_step != 0);
    (0..index.map_or(1, |index| whole.axes[index].len)).map(move |step| {
        let mut channel = whole.clone();
        if let Some(index) = index {
            channel.advance(&whole.axes[index], step);
            channel.axes[index].len = 1;
            channel.normalise();
        }
        channel
    })
}

/// Converts as many elements as there are `floats`, with the widest instructions that this CPU has.
///
/// # Safety
/// Both addresses must be aligned, and have room for that many elements of their types.
unsafe fn convert_stretch(
    conversion: &Conversion,
    channel: usize,
    addresses: [usize; 2],
    floats: &mut [f32],
) {
    // Without the instruction, `mul_add` is a call for each element.
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        unsafe fn with_fma(
            conversion: &Conversion,
            channel: usize,
            addresses: [usize; 2],
            floats: &mut [f32],
        ) {
            // SAFETY: the caller's promise is the same.
            unsafe { convert_elements(conversion, channel, addresses, floats) }
        }
        // SAFETY: the caller's promise is the same, and the CPU has these instructions.
        return unsafe { with_fma(conversion, channel, addresses, floats) };
    }
    // SAFETY: the caller's promise is the same.
    unsafe { convert_elements(conversion, channel, addresses, floats) }
}

/// # Safety
/// As for `convert_stretch`.
#[inline(always)]
unsafe fn convert_elements(
    conversion: &Conversion,
    channel: usize,
    [from, to]: [usize; 2],
    floats: &mut [f32],
) {
    let (from, to) =
        (ptr::with_exposed_provenance::<u8>(from), ptr::with_exposed_provenance_mut::<u8>(to));
    // SAFETY: the caller vouches for the addresses.
    unsafe {
        match conversion.scalars[SRC] {
            Scalar::U8 => widen::<u8>(from, floats, f32::from),
            Scalar::I8 => widen::<i8>(from, floats, f32::from),
            Scalar::U16 => widen::<u16>(from, floats, f32::from),
            Scalar::I16 => widen::<i16>(from, floats, f32::from),
            Scalar::F16 => {
                slice::from_raw_parts(from.cast::<f16>(), floats.len()).convert_to_f32_slice(floats)
            }
            Scalar::BF16 => widen(from, floats, bf16::to_f32),
            Scalar::F32 => widen::<f32>(from, floats, f32::from),
        }
        if conversion.scaling.is_some() {
            let [scale, bias] = conversion.scale_of(channel);
            floats.iter_mut().for_each(|x| *x = x.mul_add(scale, bias));
        }
        let [least, most] = conversion.scalars[DST].integer_range().unwrap_or_default();
        // With `clamp`, the compiler would convert one element at a time.
        let round = |x: f32| {
            let x = if x.is_nan() { 0.0 } else { x };
            let x = if x > least { x } else { least };
            (if x < most { x } else { most } + ROUNDING_ADDEND).to_bits()
        };
        match conversion.scalars[DST] {
            Scalar::U8 | Scalar::I8 => narrow(floats, to, |x| round(x) as u8),
            Scalar::U16 | Scalar::I16 => narrow(floats, to, |x| round(x) as u16),
            Scalar::F16 => {
                to.write_bytes(0, 2 * floats.len());
                slice::from_raw_parts_mut(to.cast::<f16>(), floats.len())
                    .convert_from_f32_slice(floats)
            }
            Scalar::BF16 => narrow(floats, to, bf16::from_f32),
            Scalar::F32 => narrow(floats, to, f32::from),
        }
    }
}

/// # Safety
/// `from` must hold an aligned `T` for each of the `floats`.
#[inline(always)]
unsafe fn widen<T: Copy>(from: *const u8, floats: &mut [f32], convert: impl Fn(T) -> f32) {
    // SAFETY: the caller's promise is the same.
    let elements = unsafe { slice::from_raw_parts(from.cast::<T>(), floats.len()) };
    floats.iter_mut().zip(elements).for_each(|(x, element)| *x = convert(*element));
}

/// # Safety
/// `to` must have room for an aligned `T` for each of the `floats`.
#[inline(always)]
unsafe fn narrow<T>(floats: &[f32], to: *mut u8, convert: impl Fn(f32) -> T) {
    // SAFETY: the caller's promise is the same.
    let elements = unsafe { slice::from_raw_parts_mut(to.cast::<MaybeUninit<T>>(), floats.len()) };
    elements.iter_mut().zip(floats).for_each(|(element, x)| _ = element.write(convert(*x)));
}
