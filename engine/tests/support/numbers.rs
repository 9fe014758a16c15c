//! Random numbers, and conversions that are written apart from the engine's.

use gpu_memcpy::Scalar;
use half::{bf16, f16};

use super::random_bytes;

/// Random bytes, in which no float of any type is a NaN. A NaN's payload would be unspecified.
pub fn random_numbers(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = random_bytes(seed, len);
    bytes.iter_mut().for_each(|byte| *byte &= if *byte & 0x7C == 0x7C { 0xBF } else { 0xFF });
    bytes
}

/// The bytes of one converted element, followed by zeros.
pub fn convert([from, to]: [Scalar; 2], scale: Option<&[f32; 2]>, element: &[u8]) -> [u8; 4] {
    let bits = element.iter().rev().fold(0, |bits, byte| bits << 8 | u32::from(*byte));
    let x = match from {
        Scalar::U8 | Scalar::U16 => bits as f32,
        Scalar::I8 => (bits as i8).into(),
        Scalar::I16 => (bits as i16).into(),
        Scalar::F16 => f16::from_bits(bits as u16).to_f32_const(),
        Scalar::BF16 => f32::from_bits(bits << 16),
        _ => f32::from_bits(bits),
    };
    let x = scale.map_or(x, |[scale, bias]| x.mul_add(*scale, *bias));
    let bits: u32 = match to {
        Scalar::U8 => (x.round_ties_even() as u8).into(),
        Scalar::I8 => (x.round_ties_even() as i8 as u8).into(),
        Scalar::U16 => (x.round_ties_even() as u16).into(),
        Scalar::I16 => (x.round_ties_even() as i16 as u16).into(),
        Scalar::F16 => f16::from_f32_const(x).to_bits().into(),
        Scalar::BF16 => bf16::from_f32_const(x).to_bits().into(),
        _ => x.to_bits(),
    };
    bits.to_le_bytes()
}
