//! The registers of one wave, which is 32 or 64 threads that run each instruction together.

use crate::operand::{EXEC_INDEX, Field, Operand, Place, VECTORS};

pub const MOST_LANES: usize = 64;

/// Registers start with this, so that code which relies on zeros goes wrong.
const GARBAGE: u32 = 0xBAD0_BAD1;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    /// Its number within its block.
    pub number: usize,
    pub lanes: usize,
    pub state: State,
    /// The index of its next instruction.
    pub next: usize,
    /// The scalar condition.
    pub scc: bool,
    scalars: [u32; EXEC_INDEX + 2],
    vectors: Vec<[u32; MOST_LANES]>,
}

impl Wave {
    pub fn new(number: usize, lanes: usize) -> Self {
        let vectors = vec![[GARBAGE; MOST_LANES]; 2 * VECTORS];
        Self {
            number,
            lanes,
            state: State::Running,
            next: 0,
            scc: true,
            scalars: [GARBAGE; EXEC_INDEX + 2],
            vectors,
        }
    }

    pub fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let mask = self.get(Operand::exec(self.lanes), 0);
        (0..self.lanes).filter(move |lane| mask >> lane & 1 == 1)
    }

    /// The first two words of an operand. The lane matters only for a vector.
    pub fn get(&self, operand: Operand, lane: usize) -> u64 {
        let word = |index: usize| match operand.place {
            Place::Scalar(first) => self.scalars[first + index],
            Place::Vector(first) => self.vectors[first + index][lane],
            Place::Constant(value) => (value >> (32 * index)) as u32,
            Place::Float(value) => value.to_bits(),
            Place::Nowhere => 0,
        };
        let (value, bits) = match operand.field {
            Some(Field { shift, bits, .. }) => {
                ((word(0) >> shift & ((1 << bits) - 1)).into(), bits)
            }
            None if operand.words == 1 => (word(0).into(), 32),
            None => (u64::from(word(0)) | u64::from(word(1)) << 32, 64),
        };
        let sign = |is_used: bool| u64::from(is_used) << (bits - 1);
        value & !sign(operand.is_absolute) ^ sign(operand.is_negated)
    }

    pub fn set(&mut self, operand: Operand, lane: usize, value: u64) {
        for index in 0..operand.words {
            let register = match operand.place {
                Place::Scalar(first) => &mut self.scalars[first + index],
                Place::Vector(first) => &mut self.vectors[first + index][lane],
                Place::Constant(_) | Place::Float(_) | Place::Nowhere => return,
            };
            let word = (value >> (32 * index)) as u32;
            *register = operand.field.map_or(word, |Field { shift, bits, clears_rest }| {
                let mask = ((1 << bits) - 1) << shift;
                word << shift & mask | if clears_rest { 0 } else { *register & !mask }
            });
        }
    }
}
