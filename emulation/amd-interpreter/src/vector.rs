//! The instructions that each active lane does.

use std::cmp::Ordering;

use crate::instruction::{Action, Instruction, on_registers, unknown};
use crate::operand::{Field, Operand};
use crate::scalar::first_set_bit;
use crate::wave::{MOST_LANES, Wave};
use crate::{Result, floats};

/// From a lane's sources and its bit of a mask, it gives a result and a bit of another mask.
pub type Formula = Box<dyn Fn([u64; 3], bool) -> (u64, bool) + Send + Sync>;

/// One operation. A dual or a packed instruction has two, which both read before either writes.
struct Operation {
    result: Operand,
    mask_out: Operand,
    sources: [Operand; 3],
    mask_in: Operand,
    formula: Formula,
}

impl Operation {
    fn new(result: Operand, sources: &[Operand], formula: Formula) -> Self {
        let sources =
            [0, 1, 2].map(|index| sources.get(index).copied().unwrap_or(Operand::NOWHERE));
        Self { result, mask_out: Operand::NOWHERE, sources, mask_in: Operand::NOWHERE, formula }
    }

    fn compute(&self, wave: &Wave) -> ([u64; MOST_LANES], u64) {
        let (mut values, mut mask_out, mask_in) = ([0; MOST_LANES], 0, wave.get(self.mask_in, 0));
        for lane in wave.active_lanes() {
            let (value, bit) = (self.formula)(
                self.sources.map(|source| wave.get(source, lane)),
                mask_in >> lane & 1 == 1,
            );
            (values[lane], mask_out) = (value, mask_out | u64::from(bit) << lane);
        }
        (values, mask_out)
    }
}

/// The text may have two instructions, with `::` between them.
pub fn decode(text: &str, lanes: usize) -> Result<Action> {
    let mut operations = Vec::new();
    for text in text.split("::") {
        let mut instruction = Instruction::parse(text)?;
        match instruction.name {
            name if name.contains("lane_") => return decode_lane_move(&instruction),
            "v_swap_b32" => {
                let [a, b] = instruction.operands()?;
                operations.push(Operation::new(a, &[b], formula("mov_b32")?));
                operations.push(Operation::new(b, &[a], formula("mov_b32")?));
            }
            name if name.starts_with("v_pk_") => {
                operations.extend(decode_packed(&mut instruction)?)
            }
            _ => operations.push(decode_operation(&mut instruction, lanes)?),
        }
        instruction.finish()?;
    }
    Ok(on_registers(move |wave| {
        let computed = [0, 1].map(|index| {
            operations.get(index).map(|operation| (operation, operation.compute(wave)))
        });
        for (operation, (values, mask)) in computed.iter().flatten() {
            wave.active_lanes().for_each(|lane| wave.set(operation.result, lane, values[lane]));
            wave.set(operation.mask_out, 0, *mask);
        }
    }))
}

fn decode_lane_move(instruction: &Instruction<'_>) -> Result<Action> {
    Ok(match (instruction.name, &instruction.operands[..]) {
        ("v_readfirstlane_b32", &[to, from]) => on_registers(move |wave| {
            wave.set(to, 0, wave.get(from, wave.active_lanes().next().unwrap_or(0)))
        }),
        ("v_readlane_b32", &[to, from, lane]) => {
            on_registers(move |wave| wave.set(to, 0, wave.get(from, wave.get(lane, 0) as usize)))
        }
        ("v_writelane_b32", &[to, from, lane]) => {
            on_registers(move |wave| wave.set(to, wave.get(lane, 0) as usize, wave.get(from, 0)))
        }
        _ => return unknown(),
    })
}

/// A packed operand has two parts, which are words or halves. The modifiers say which part of each source goes into
/// the low part of the result, and which into the high part.
fn decode_packed(instruction: &mut Instruction<'_>) -> Result<[Operation; 2]> {
    let (operands, name) = (instruction.operands.clone(), &instruction.name["v_pk_".len()..]);
    let &[result, ref sources @ ..] = &operands[..] else { return unknown() };
    let part = |operand: Operand, is_high: bool| match name.ends_with("16") {
        true => operand.half(is_high),
        false => operand.word(is_high.into()),
    };
    let mut flags = |modifier, default| {
        let flags = instruction.take(modifier).unwrap_or(default);
        Vec::from_iter(flags.trim_matches(['[', ']']).split(',').map(|flag| flag == "1"))
    };
    let [low, high] = [("op_sel", "[0,0,0]", "neg_lo"), ("op_sel_hi", "[1,1,1]", "neg_hi")].map(
        |(select, default, negate)| {
            let flags = flags(select, default).into_iter().zip(flags(negate, "[0,0,0]"));
            let parts = sources.iter().zip(flags).map(|(&source, (is_high, is_negated))| Operand {
                is_negated,
                ..part(source, is_high)
            });
            Vec::from_iter(parts)
        },
    );
    let sources = if name == "mov_b32" { [&low[..1], &low[1..]] } else { [&low[..], &high[..]] };
    Ok([
        Operation::new(part(result, false), sources[0], formula(name)?),
        Operation::new(part(result, true), sources[1], formula(name)?),
    ])
}

fn decode_operation(instruction: &mut Instruction<'_>, lanes: usize) -> Result<Operation> {
    let name = instruction.name["v_".len()..].trim_start_matches("dual_");
    let parts: Vec<_> = name.split('_').collect();
    let (mut operands, has_carry) = (
        instruction.operands.clone(),
        parts.contains(&"co") || parts.contains(&"scale") || name == "mad_u64_u32",
    );
    let (mut result, mask_out) = match parts[0] {
        "cmpx" => (Operand::NOWHERE, Operand::exec(lanes)),
        "cmp" => (Operand::NOWHERE, operands.remove(0)),
        _ => (operands.remove(0), if has_carry { operands.remove(0) } else { Operand::NOWHERE }),
    };
    let reads_mask =
        matches!(parts[0], "cndmask" | "addc" | "subb" | "subbrev") || parts.contains(&"ci");
    let mask_in = if reads_mask {
        operands.get(2).copied().unwrap_or(Operand::vcc(lanes))
    } else {
        Operand::NOWHERE
    };
    operands.extend((parts[0] == "fmac").then_some(result));
    for (source, modifier) in operands.iter_mut().zip(["src0_sel", "src1_sel"]) {
        *source = source.selected(instruction.take(modifier))?;
    }
    if name.ends_with("_f64") {
        let doubles = if parts[0] == "ldexp" { 1 } else { 3 };
        operands.iter_mut().take(doubles).for_each(|source| *source = source.as_double());
    }
    if result.field.is_some() || operands.iter().any(|source| source.field.is_some()) {
        // The names of the registers' halves say the same.
        instruction.take("op_sel");
    }
    if instruction.take("dst_unused").is_some_and(|rest| rest != "UNUSED_PAD") {
        return unknown();
    }
    result = result.selected(instruction.take("dst_sel"))?;
    if result.field.is_none()
        && parts
            .get(if parts[0] == "cvt" { 1 } else { parts.len() - 1 })
            .is_some_and(|kind| kind.ends_with("16"))
    {
        // Only the GPUs with 64 lanes clear the register's other half.
        result.field = Some(Field { shift: 0, bits: 16, clears_rest: lanes == 64 });
    }

    let formula: Formula = match parts[..] {
        ["cmp" | "cmpx", relation, kind] => {
            let holds = comparison(relation, kind)?;
            Box::new(move |[a, b, _], _| (0, holds(a, b)))
        }
        ["bitop3", _] => {
            let table = instruction.take_number("bitop3")?;
            let row = |[a, b, c]: [u64; 3], bit: u32| {
                (a >> bit & 1) << 2 | (b >> bit & 1) << 1 | c >> bit & 1
            };
            Box::new(move |sources, _| {
                ((0..32).map(|bit| (table >> row(sources, bit) & 1) << bit).sum(), false)
            })
        }
        ["sub", .., "u32"] if !has_carry && instruction.take("clamp").is_some() => {
            formula("saturating_sub")?
        }
        _ => formula(name)?,
    };
    Ok(Operation { mask_out, mask_in, ..Operation::new(result, &operands, formula) })
}

/// `kind` is a type such as `u32`.
pub fn comparison(
    relation: &str,
    kind: &str,
) -> Result<Box<dyn Fn(u64, u64) -> bool + Send + Sync>> {
    // A relation between floats may be negated, which makes it hold for NaN.
    let negated = relation.strip_prefix('n').filter(|_| kind.starts_with('f'));
    let holds: fn(Ordering) -> bool = match negated.unwrap_or(relation) {
        "o" => |_| true,
        "eq" => Ordering::is_eq,
        "ne" | "lg" => Ordering::is_ne,
        "lt" => Ordering::is_lt,
        "le" => Ordering::is_le,
        "gt" => Ordering::is_gt,
        "ge" => Ordering::is_ge,
        _ => return unknown(),
    };
    if kind == "f32" || kind == "f64" {
        let is_negated = negated.is_some();
        let float: fn(u64) -> f64 =
            if kind == "f64" { f64::from_bits } else { |bits| f32::from_bits(bits as u32).into() };
        return Ok(Box::new(move |a, b| {
            float(a).partial_cmp(&float(b)).is_some_and(holds) != is_negated
        }));
    }
    let (sign, bits) = match kind.split_at(1) {
        ("u", bits) => (0, bits),
        ("i", bits) => (1 << 63, bits),
        _ => return unknown(),
    };
    let unused_bits = 64 - bits.parse::<u32>()?;
    Ok(Box::new(move |a, b| holds((a << unused_bits ^ sign).cmp(&(b << unused_bits ^ sign)))))
}

fn formula(name: &str) -> Result<Formula> {
    let of_words = |work: fn(u32, u32, u32) -> u32| -> Formula {
        Box::new(move |[a, b, c], _| (work(a as u32, b as u32, c as u32).into(), false))
    };
    let of_pairs = |work: fn(u64, u64, u64) -> u64| -> Formula {
        Box::new(move |[a, b, c], _| (work(a, b, c), false))
    };
    let with_carry = |work: fn(i64, i64, i64) -> i64| -> Formula {
        Box::new(move |[a, b, _], carry| {
            let sum = work((a as u32).into(), (b as u32).into(), carry.into());
            (sum as u64, sum >> 32 != 0)
        })
    };
    Ok(match name {
        "mov_b16" | "mov_b32" | "mov_b64" | "accvgpr_read_b32" | "accvgpr_write_b32" => {
            of_pairs(|a, _, _| a)
        }
        "cndmask_b16" | "cndmask_b32" => {
            Box::new(|[a, b, _], is_second| (if is_second { b } else { a }, false))
        }

        "and_b16" | "and_b32" => of_words(|a, b, _| a & b),
        "or_b16" | "or_b32" | "or3_b32" => of_words(|a, b, c| a | b | c),
        "not_b32" => of_words(|a, _, _| !a),
        "xor_b32" => of_words(|a, b, _| a ^ b),
        "and_or_b32" => of_words(|a, b, c| a & b | c),
        "bfi_b32" => of_words(|mask, b, c| mask & b | !mask & c),
        "bfe_u32" => of_words(|a, first, bits| a >> (first % 32) & ((1 << (bits % 32)) - 1)),
        "bfe_i32" => of_words(|a, first, bits| {
            ((a as i32) >> (first % 32))
                .checked_shl(32 - bits % 32)
                .map_or(0, |top| top >> (32 - bits % 32)) as u32
        }),
        "ffbh_u32" | "clz_i32_u32" => of_words(|a, _, _| first_set_bit(a)),
        "bfrev_b32" => of_words(|a, _, _| a.reverse_bits()),
        "alignbit_b32" => of_words(|high, low, bits| (pair(high, low) >> (bits % 32)) as u32),
        "perm_b32" => of_words(|high, low, order| {
            u32::from_le_bytes(
                order.to_le_bytes().map(|choice| chosen_byte(pair(high, low), choice)),
            )
        }),

        "lshlrev_b16" => of_words(|bits, a, _| a << (bits % 16)),
        "lshrrev_b16" => of_words(|bits, a, _| (a & 0xFFFF) >> (bits % 16)),
        "lshlrev_b32" => of_words(|bits, a, _| a << (bits % 32)),
        "lshrrev_b32" => of_words(|bits, a, _| a >> (bits % 32)),
        "ashrrev_i32" => of_words(|bits, a, _| (a as i32 >> (bits % 32)) as u32),
        "lshlrev_b64" => of_pairs(|bits, a, _| a << (bits % 64)),
        "lshrrev_b64" => of_pairs(|bits, a, _| a >> (bits % 64)),
        "lshl_or_b32" => of_words(|a, bits, c| a << (bits % 32) | c),
        "lshl_add_u32" => of_words(|a, bits, c| (a << (bits % 32)).wrapping_add(c)),
        "add_lshl_u32" => of_words(|a, b, bits| a.wrapping_add(b) << (bits % 32)),
        "lshl_add_u64" => of_pairs(|a, bits, c| (a << (bits % 8)).wrapping_add(c)),

        "add_u16" | "add_nc_u16" | "add_u32" | "add_nc_u32" | "add3_u32" => {
            of_words(|a, b, c| a.wrapping_add(b).wrapping_add(c))
        }
        "sub_u32" | "sub_nc_u32" => of_words(|a, b, _| a.wrapping_sub(b)),
        "subrev_u32" | "subrev_nc_u32" => of_words(|a, b, _| b.wrapping_sub(a)),
        "saturating_sub" => of_words(|a, b, _| a.saturating_sub(b)),
        "xad_u32" => of_words(|a, b, c| (a ^ b).wrapping_add(c)),
        "add_co_u32" | "addc_co_u32" | "add_co_ci_u32" => with_carry(|a, b, carry| a + b + carry),
        "sub_co_u32" | "subb_co_u32" | "sub_co_ci_u32" => with_carry(|a, b, borrow| a - b - borrow),
        "subrev_co_u32" | "subbrev_co_u32" | "subrev_co_ci_u32" => {
            with_carry(|a, b, borrow| b - a - borrow)
        }
        "mul_lo_u32" => of_words(|a, b, _| a.wrapping_mul(b)),
        "mad_u16" | "mad_legacy_u16" => of_words(|a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        "mul_hi_u32" => of_words(|a, b, _| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_u32_u24" | "mad_u32_u24" => {
            of_words(|a, b, c| (a % (1 << 24)).wrapping_mul(b % (1 << 24)).wrapping_add(c))
        }
        "mad_u64_u32" | "mad_co_u64_u32" => {
            Box::new(|[a, b, c], _| (u64::from(a as u32) * u64::from(b as u32)).overflowing_add(c))
        }
        "min_u32" => of_words(|a, b, _| a.min(b)),
        "max_u32" => of_words(|a, b, _| a.max(b)),
        "maxmin_u32" => of_words(|a, b, c| a.max(b).min(c)),
        "min_i32" => of_words(|a, b, _| (a as i32).min(b as i32) as u32),

        _ => return floats::formula(name),
    })
}

fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn chosen_byte(bytes: u64, choice: u8) -> u8 {
    let bytes = bytes.to_le_bytes();
    match usize::from(choice) {
        index @ ..8 => bytes[index],
        // These repeat the sign of one of the four halves.
        index @ 8..12 => (bytes[2 * (index - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xFF,
    }
}
