//! Random numbers, and conversions in exact arithmetic that are written apart from the engine's.

use gpu_memcpy::Scalar::{self, *};

use super::random_bytes;

pub const SCALARS: [Scalar; 15] =
    [U8, I8, U16, I16, F16, BF16, F32, Bool, U32, I32, U64, I64, F64, F8E4M3, F8E5M2];

/// Random bytes, in which no float of any type is a NaN. A NaN's payload would be unspecified.
pub fn random_numbers(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = random_bytes(seed, len);
    bytes.iter_mut().for_each(|byte| *byte &= if *byte & 0x7C == 0x7C { 0xBF } else { 0xFF });
    bytes
}

/// How a conversion treats each element, besides changing its type.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rules {
    pub is_cast: bool,
    /// The scales lie in memory, and every bias is a negative zero.
    pub has_scales_in_memory: bool,
    pub divides: bool,
}

#[derive(Clone, Copy)]
enum Value {
    Integer(i128),
    Float(f64),
}

/// The bits of a float's exponent and of its mantissa.
fn float_format(scalar: Scalar) -> Option<[i32; 2]> {
    match scalar {
        F8E4M3 => Some([4, 3]),
        F8E5M2 => Some([5, 2]),
        F16 => Some([5, 10]),
        BF16 => Some([8, 7]),
        F32 => Some([8, 23]),
        F64 => Some([11, 52]),
        _ => None,
    }
}

fn is_signed(scalar: Scalar) -> bool {
    matches!(scalar, I8 | I16 | I32 | I64)
}

fn decode(scalar: Scalar, element: &[u8]) -> Value {
    let bits = element.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
    let unused = 64 - 8 * scalar.size();
    let Some([exponent_bits, mantissa_bits]) = float_format(scalar) else {
        return Value::Integer(match scalar {
            Bool => (bits != 0).into(),
            _ if is_signed(scalar) => ((bits << unused) as i64 >> unused).into(),
            _ => bits.into(),
        });
    };
    let (highest, one) = ((1 << exponent_bits) - 1, 1 << mantissa_bits);
    let (exponent, mantissa) = ((bits >> mantissa_bits) as i32 & highest, bits % one);
    let magnitude = match scalar {
        F64 => f64::from_bits(bits).abs(),
        F8E4M3 if bits & 0x7F == 0x7F => f64::NAN,
        _ if exponent == highest && scalar != F8E4M3 => {
            if mantissa == 0 {
                f64::INFINITY
            } else {
                f64::NAN
            }
        }
        _ => {
            let power = exponent.max(1) - highest / 2 - mantissa_bits;
            (mantissa + if exponent > 0 { one } else { 0 }) as f64
                * f64::from_bits(((1023 + power) as u64) << 52)
        }
    };
    Value::Float(if (bits << unused) as i64 >= 0 { magnitude } else { -magnitude })
}

fn encode_float(scalar: Scalar, value: Value) -> u64 {
    let [exponent_bits, mantissa_bits] = float_format(scalar).unwrap();
    let (bias, sign) = ((1 << (exponent_bits - 1)) - 1, 1 << (exponent_bits + mantissa_bits));
    // The magnitude is `digits` times 2 to the power of `power`.
    let (is_negative, digits, power) = match value {
        Value::Float(x) if x.is_nan() => return sign - 1,
        Value::Float(x) => {
            let (exponent, mantissa) = (x.abs().to_bits() >> 52, x.to_bits() % (1 << 52));
            (
                x.is_sign_negative(),
                u128::from(mantissa | exponent.min(1) << 52),
                exponent.max(1) as i32 - 1075,
            )
        }
        Value::Integer(n) => (n < 0, n.unsigned_abs(), 0),
    };
    let exponent = digits.checked_ilog2().map_or(1, |log| (log as i32 + power + bias).max(1));
    let rounded = match exponent - bias - mantissa_bits - power {
        dropped @ ..=0 => digits << (-dropped).min(64),
        dropped => {
            let unit = 1 << dropped.min(100);
            (digits + unit / 2 - 1 + digits / unit % 2) / unit
        }
    };
    let highest = match scalar {
        F8E4M3 => 0x7E,
        F8E5M2 => 0x7B,
        _ => sign - (1 << mantissa_bits),
    };
    ((((exponent - 1) as u64) << mantissa_bits) + rounded as u64).min(highest)
        + if is_negative { sign } else { 0 }
}

pub fn is_nan(scalar: Scalar, element: &[u8]) -> bool {
    matches!(decode(scalar, element), Value::Float(x) if x.is_nan())
}

/// The bytes of one converted element, followed by zeros.
pub fn convert(
    [from, to]: [Scalar; 2],
    rules: Rules,
    scale: Option<&[f32; 2]>,
    element: &[u8],
) -> [u8; 8] {
    if from == to && from != Bool && scale.is_none() {
        return std::array::from_fn(|byte| element.get(byte).copied().unwrap_or(0));
    }
    let mut value = decode(from, element);
    if let Some(&[scale, bias]) = scale {
        let x = f64::from_bits(encode_float(F64, value));
        let is_wide = [from, to].iter().any(|scalar| scalar.size() >= 4 && *scalar != F32);
        value = Value::Float(match (is_wide, rules.divides) {
            (true, true) => x / f64::from(scale),
            (true, false) => x.mul_add(scale.into(), bias.into()),
            (false, true) => (x as f32 / scale).into(),
            (false, false) => (x as f32).mul_add(scale, bias).into(),
        });
    }
    let count = 1_i128 << (8 * to.size());
    let lowest = if is_signed(to) { -count / 2 } else { 0 };
    let saturated = |n: i128| n.clamp(lowest, lowest + count - 1) as u64;
    let bits = match value {
        _ if float_format(to).is_some() => encode_float(to, value),
        Value::Integer(n) if to == Bool => (n != 0).into(),
        Value::Float(x) if to == Bool => (x != 0.0).into(),
        Value::Integer(n) if rules.is_cast => n as u64,
        Value::Integer(n) => saturated(n),
        Value::Float(x) => saturated(if rules.is_cast { x } else { x.round_ties_even() } as i128),
    };
    (bits & (count - 1) as u64).to_le_bytes()
}
