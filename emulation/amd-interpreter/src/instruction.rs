//! One instruction, as `llvm-objdump` prints it.

use std::collections::BTreeMap;

use crate::Result;
use crate::operand::{Operand, parse_number};
use crate::shared::Shared;
use crate::wave::Wave;

/// What an instruction does.
pub type Action = Box<dyn Fn(&mut Wave, &mut Shared) -> Result + Send + Sync>;

/// The action of an instruction that touches only registers.
pub fn on_registers(work: impl Fn(&mut Wave) + Send + Sync + 'static) -> Action {
    Box::new(move |wave, _| {
        work(wave);
        Ok(())
    })
}

pub struct Instruction<'a> {
    /// It has no suffix for the encoding.
    pub name: &'a str,
    pub operands: Vec<Operand>,
    /// Whoever gives a modifier its meaning takes it out, so that an unknown one is noticed.
    modifiers: BTreeMap<&'a str, &'a str>,
}

impl<'a> Instruction<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut words = text.split_whitespace();
        let name = words.next().unwrap_or_default();
        let name = ["_e32", "_e64", "_sdwa"]
            .iter()
            .find_map(|suffix| name.strip_suffix(suffix))
            .unwrap_or(name);
        let mut operands = Vec::new();
        for word in words.by_ref() {
            operands.push(Operand::parse(word.trim_end_matches(','))?);
            if !word.ends_with(',') {
                break;
            }
        }
        Ok(Self {
            name,
            operands,
            modifiers: words.map(|word| word.split_once(':').unwrap_or((word, ""))).collect(),
        })
    }

    pub fn operands<const N: usize>(&self) -> Result<[Operand; N]> {
        Ok(self.operands[..].try_into().map_err(|_| format!("it should have {N} operands"))?)
    }

    pub fn take(&mut self, modifier: &str) -> Option<&'a str> {
        self.modifiers.remove(modifier)
    }

    /// A modifier that is absent counts as 0.
    pub fn take_number(&mut self, modifier: &str) -> Result<u64> {
        self.take(modifier).map_or(Ok(0), parse_number)
    }

    pub fn finish(self) -> Result {
        self.modifiers
            .keys()
            .next()
            .map_or(Ok(()), |modifier| Err(format!("the modifier `{modifier}` is unknown").into()))
    }
}

pub fn unknown<T>() -> Result<T> {
    Err("the instruction is unknown".into())
}
