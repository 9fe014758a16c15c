//! Registers, parts of registers, and constants.

use crate::Result;

/// The places of the special registers among the scalar ones.
const VCC_INDEX: usize = 106;
const FIRST_TEMPORARY: usize = 108;
pub const EXEC_INDEX: usize = 126;

/// The accumulation registers follow the vector ones.
pub const VECTORS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Scalar(usize),
    Vector(usize),
    Constant(u64),
    /// A constant that is a float or a double, as the instruction needs.
    Float(f32),
    /// It reads as 0, and ignores writes.
    Nowhere,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub place: Place,
    /// How many registers of 32 bits it has.
    pub words: usize,
    pub field: Option<Field>,
    /// Whether a read clears a float's sign, and whether it then flips the sign.
    pub is_absolute: bool,
    pub is_negated: bool,
}

/// Some bits of one register.
#[derive(Clone, Copy)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
    /// Whether a write sets the register's other bits to 0.
    pub clears_rest: bool,
}

impl Operand {
    pub const NOWHERE: Self = Self::new(Place::Nowhere, 1);

    pub const fn new(place: Place, words: usize) -> Self {
        Self { place, words, field: None, is_absolute: false, is_negated: false }
    }

    /// The register for conditions, in a wave of this many lanes.
    pub fn vcc(lanes: usize) -> Self {
        Self::new(Place::Scalar(VCC_INDEX), lanes / 32)
    }

    /// The register that has a bit for each active lane.
    pub fn exec(lanes: usize) -> Self {
        Self::new(Place::Scalar(EXEC_INDEX), lanes / 32)
    }

    pub fn parse(text: &str) -> Result<Self> {
        Ok(match text {
            "vcc" => Self::vcc(64),
            "vcc_lo" => Self::vcc(32),
            "vcc_hi" => Self::vcc(64).word(1),
            "exec" => Self::exec(64),
            "exec_lo" => Self::exec(32),
            "null" | "off" => Self::NOWHERE,
            _ if text.starts_with("-v") || text.starts_with("-s") || text.starts_with("-|") => {
                Self { is_negated: true, ..Self::parse(&text[1..])? }
            }
            _ if text.starts_with('|') => {
                Self { is_absolute: true, ..Self::parse(text.trim_matches('|'))? }
            }
            _ if text.starts_with(|first: char| first.is_ascii_alphabetic()) => {
                Self::parse_register(text)?
            }
            _ if text.contains('.') => Self::new(Place::Float(text.parse()?), 1),
            _ => Self::new(Place::Constant(parse_number(text)?), 2),
        })
    }

    fn parse_register(text: &str) -> Result<Self> {
        if let Some((register, half @ ("l" | "h"))) = text.split_once('.') {
            return Ok(Self::parse_register(register)?.half(half == "h"));
        }
        let numbers = text.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
        let range = numbers.trim_matches(['[', ']']);
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let (first, last): (usize, usize) = (first.parse()?, last.parse()?);
        let place = match &text[..text.len() - numbers.len()] {
            "s" => Place::Scalar(first),
            "ttmp" => Place::Scalar(FIRST_TEMPORARY + first),
            "v" => Place::Vector(first),
            "a" => Place::Vector(VECTORS + first),
            _ => return Err(format!("the register `{text}` is unknown").into()),
        };
        Ok(Self::new(place, last + 1 - first))
    }

    /// One of its registers.
    pub fn word(self, index: usize) -> Self {
        let place = match self.place {
            Place::Scalar(first) => Place::Scalar(first + index),
            Place::Vector(first) => Place::Vector(first + index),
            Place::Constant(value) => Place::Constant(value >> (32 * index)),
            Place::Float(_) if index > 0 => Place::Nowhere,
            place @ (Place::Float(_) | Place::Nowhere) => place,
        };
        Self { place, words: 1, ..self }
    }

    /// The operand as a source of a double. A literal then gives the high word, but a small integer stays as it is.
    pub fn as_double(self) -> Self {
        let place = match self.place {
            Place::Float(value) => Place::Constant(f64::from(value).to_bits()),
            Place::Constant(literal @ 65..=0xFFFF_FFFF) => Place::Constant(literal << 32),
            place => place,
        };
        Self { place, words: 2, ..self }
    }

    pub fn half(self, is_high: bool) -> Self {
        Self {
            field: Some(Field {
                shift: if is_high { 16 } else { 0 },
                bits: 16,
                clears_rest: false,
            }),
            ..self
        }
    }

    /// The part that a modifier such as `src0_sel:BYTE_1` selects.
    pub fn selected(self, part: Option<&str>) -> Result<Self> {
        let (bits, index) = match part.and_then(|part| part.split_once('_')) {
            None => return Ok(self),
            Some(("BYTE", index)) => (8, index),
            Some(("WORD", index)) => (16, index),
            Some(_) => return Err(format!("the selection {part:?} is unknown").into()),
        };
        Ok(Self {
            field: Some(Field { shift: bits * index.parse::<u32>()?, bits, clears_rest: true }),
            ..self
        })
    }
}

/// A negative number gets all 64 bits.
pub fn parse_number(text: &str) -> Result<u64> {
    let number = match (text.strip_prefix('-'), text.strip_prefix("0x")) {
        (Some(positive), _) => return parse_number(positive).map(u64::wrapping_neg),
        (_, Some(digits)) => u64::from_str_radix(digits, 16),
        _ => text.parse(),
    };
    Ok(number.map_err(|_| format!("`{text}` is not an integer"))?)
}
