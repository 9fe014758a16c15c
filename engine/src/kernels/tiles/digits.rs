//! Lets a kernel turn a number, such as that of a run, into indices along a tile's axes.

use smallvec::SmallVec;

use crate::kernels::records::{NO_AXIS, Record, record};

record! {
    /// Lets a kernel divide with one multiplication. That is exact if the dividend times the divisor is
    /// below 2³¹.
    pub struct SmallDivisor { value: u32, magic: u32 }
}

impl SmallDivisor {
    pub fn new(value: usize) -> Self {
        Self { value: value as u32, magic: (1_u32 << 31).div_ceil(value as u32) }
    }
}

record! {
    /// One axis of a tile, as a digit below `count`. The value `i` means index `min(i * step, last)`.
    struct Digit {
        count: SmallDivisor,
        step: u16,
        last: u16,
        /// The axis's strides in shared and in global memory, in bytes.
        shared: i32,
        global: isize,
    }
}

record! {
    pub struct Digits {
        /// How many words into a job the digits start, and their number.
        at: u16,
        len: u8,
        /// The digit whose entries the lists move.
        entry_digit: u8,
        /// The product of their counts.
        total: u32,
    }
}

/// The digits of the numbers below `total`. The first digit counts fastest.
#[derive(Clone)]
pub struct DigitList {
    digits: SmallVec<[Digit; 3]>,
    entry_digit: u8,
    pub total: usize,
}

impl DigitList {
    pub fn new() -> Self {
        Self { digits: SmallVec::new(), entry_digit: NO_AXIS, total: 1 }
    }

    pub fn len(&self) -> usize {
        self.digits.len()
    }

    /// Adds a digit that counts the parts of `step` indices in an axis of length `len`. An axis with
    /// only one part needs no digit. This returns `None` if the digit does not fit.
    pub fn push(&mut self, len: usize, step: usize, shared: isize, global: isize) -> Option<()> {
        let count = len.div_ceil(step);
        if count > 1 {
            self.push_digit(
                count,
                [step.try_into().ok()?, (len - step).try_into().ok()?],
                shared,
                global,
            );
        }
        Some(())
    }

    /// Adds a digit for the entries of a tile, which a kernel then moves as the lists say.
    pub fn push_entries(&mut self, len: usize, shared: isize, global: isize) {
        self.entry_digit = self.len() as u8;
        self.push_digit(len, [1, len as u16 - 1], shared, global);
    }

    fn push_digit(&mut self, count: usize, [step, last]: [u16; 2], shared: isize, global: isize) {
        self.digits.push(Digit {
            count: SmallDivisor::new(count),
            step,
            last,
            shared: shared as i32,
            global,
        });
        self.total *= count;
    }

    /// The stride in shared memory, if there is only one digit and no list moves it.
    pub fn only_stride(&self) -> Option<i32> {
        match self.digits[..] {
            [digit] if self.entry_digit == NO_AXIS => Some(digit.shared),
            _ => None,
        }
    }

    pub fn shared_offset(&self, index: usize) -> i32 {
        let mut rest = index as u32;
        self.digits.iter().fold(0, |offset, digit| {
            let next = ((2 * u64::from(rest) * u64::from(digit.count.magic)) >> 32) as u32;
            let value =
                ((rest - next * digit.count.value) * u32::from(digit.step)).min(digit.last.into());
            rest = next;
            offset + value as i32 * digit.shared
        })
    }

    /// Adds the digits to the job that starts at word `job`.
    pub fn push_to(&self, words: &mut Vec<u64>, job: usize) -> Digits {
        let at = (words.len() - job) as u16;
        self.digits.iter().for_each(|digit| words.extend(digit.words()));
        Digits {
            at,
            len: self.len() as u8,
            entry_digit: self.entry_digit,
            total: self.total as u32,
        }
    }
}
