//! The instructions that a wave does once for all of its lanes.

use crate::Result;
use crate::instruction::{Action, Instruction, on_registers, unknown};
use crate::operand::Operand;
use crate::vector::comparison;

/// From two numbers and the condition, it gives the result, and the new condition if that changes.
type Arithmetic = fn(u64, u64, bool) -> Outcome;
type Outcome = (u64, Option<bool>);

pub fn decode(instruction: &Instruction<'_>, lanes: usize) -> Result<Action> {
    let name = &instruction.name["s_".len()..];
    let (stem, kind) = name.rsplit_once('_').unwrap_or_default();
    let bits = if kind.ends_with("64") { u64::MAX } else { u32::MAX.into() };
    if let Some(relation) = stem.strip_prefix("cmp_") {
        let (holds, [a, b]) = (comparison(relation, kind)?, instruction.operands()?);
        return Ok(on_registers(move |wave| wave.scc = holds(wave.get(a, 0), wave.get(b, 0))));
    }
    if let Some(bit) = stem.strip_prefix("bitcmp").filter(|_| kind == "b32") {
        let (bit, [a, b]) = (bit.parse::<u64>()?, instruction.operands()?);
        return Ok(on_registers(move |wave| {
            wave.scc = wave.get(a, 0) >> (wave.get(b, 0) % 32) & 1 == bit
        }));
    }
    if let Some(stem) = stem.strip_suffix("_saveexec") {
        let (combine, [saved, mask], exec) =
            (logic(stem)?, instruction.operands()?, Operand::exec(lanes));
        return Ok(on_registers(move |wave| {
            let before = wave.get(exec, 0);
            let after = combine(wave.get(mask, 0), before) & bits;
            wave.set(saved, 0, before);
            wave.set(exec, 0, after);
            wave.scc = after != 0;
        }));
    }

    // With only two operands, the result is also the second source.
    let [result, a, b] = instruction
        .operands()
        .or_else(|_| instruction.operands().map(|[result, a]| [result, a, result]))?;
    let work: Box<dyn Fn(u64, u64, bool) -> Outcome + Send + Sync> = match logic(stem)
        .or_else(|_| bit_operation(name))
    {
        Ok(combine) => Box::new(move |a, b, _| (combine(a, b), Some(combine(a, b) & bits != 0))),
        Err(_) => Box::new(arithmetic(name)?),
    };
    Ok(on_registers(move |wave| {
        let (value, condition) = work(wave.get(a, 0) & bits, wave.get(b, 0) & bits, wave.scc);
        wave.set(result, 0, value);
        wave.scc = condition.unwrap_or(wave.scc);
    }))
}

/// The condition of these and of the bit operations says whether the result is other than 0.
fn logic(stem: &str) -> Result<fn(u64, u64) -> u64> {
    Ok(match stem {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "not" => |a, _| !a,
        "nor" => |a, b| !(a | b),
        "andn2" | "and_not1" => |a, b| a & !b,
        "orn2" | "or_not1" => |a, b| a | !b,
        _ => return unknown(),
    })
}

fn bit_operation(name: &str) -> Result<fn(u64, u64) -> u64> {
    Ok(match name {
        "lshl_b32" => |a, b| a << (b % 32),
        "lshl_b64" => |a, b| a << (b % 64),
        "lshr_b32" => |a, b| a >> (b % 32),
        "lshr_b64" => |a, b| a >> (b % 64),
        "ashr_i32" => |a, b| (a as i32 >> (b % 32)) as u64,
        "bfe_u32" => |a, b| a >> (b % 32) & ((1 << (b >> 16 & 127).min(32)) - 1),
        _ => return unknown(),
    })
}

fn arithmetic(name: &str) -> Result<Arithmetic> {
    fn with_carry(sum: u64) -> Outcome {
        (sum, Some(sum >> 32 != 0))
    }
    fn with_overflow((sum, overflows): (i32, bool)) -> Outcome {
        (sum as u64, Some(overflows))
    }
    Ok(match name {
        "mov_b32" | "mov_b64" => |a, _, _| (a, None),
        "movk_i32" => |a, _, _| (a as i16 as u64, None),
        "cselect_b32" | "cselect_b64" => |a, b, scc| (if scc { a } else { b }, None),
        "brev_b32" => |a, _, _| ((a as u32).reverse_bits().into(), None),
        "flbit_i32_b32" | "clz_i32_u32" => |a, _, _| (first_set_bit(a as u32).into(), None),
        "add_u32" => |a, b, _| with_carry(a + b),
        "addc_u32" => |a, b, scc| with_carry(a + b + u64::from(scc)),
        "sub_u32" => |a, b, _| with_carry(a.wrapping_sub(b)),
        "subb_u32" => |a, b, scc| with_carry(a.wrapping_sub(b + u64::from(scc))),
        "lshl1_add_u32" => |a, b, _| with_carry((a << 1) + b),
        "lshl3_add_u32" => |a, b, _| with_carry((a << 3) + b),
        "lshl4_add_u32" => |a, b, _| with_carry((a << 4) + b),
        "add_i32" | "add_co_i32" => |a, b, _| with_overflow((a as i32).overflowing_add(b as i32)),
        "addk_i32" | "addk_co_i32" => {
            |a, b, _| with_overflow((b as i32).overflowing_add((a as i16).into()))
        }
        "sub_i32" | "sub_co_i32" => |a, b, _| with_overflow((a as i32).overflowing_sub(b as i32)),
        "add_nc_u64" => |a, b, _| (a.wrapping_add(b), None),
        "sub_nc_u64" => |a, b, _| (a.wrapping_sub(b), None),
        "mul_i32" | "mul_u64" => |a, b, _| (a.wrapping_mul(b), None),
        "mul_hi_u32" => |a, b, _| ((a * b) >> 32, None),
        "min_u32" => |a, b, _| (a.min(b), Some(a < b)),
        _ => return unknown(),
    })
}

/// It counts from the highest bit, and gives -1 if there is none.
pub fn first_set_bit(word: u32) -> u32 {
    if word == 0 { u32::MAX } else { word.leading_zeros() }
}
