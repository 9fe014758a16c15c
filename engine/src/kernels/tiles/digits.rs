//! Lets a kernel turn a number, such as that of a run, into indices along a tile's axes.

use smallvec::SmallVec;

use crate::kernels::records::{Record, record};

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
    /// How many words into a job its digits start, their number, and the product of their counts.
    pub struct Digits { at: u16, len: u16, total: u32 }
}

/// The digits of the numbers below `total`. The first digit counts fastest.
pub struct DigitList {
    digits: SmallVec<[Digit; 3]>,
    pub total: usize,
}

impl DigitList {
    pub fn new() -> Self {
        Self { digits: SmallVec::new(), total: 1 }
    }

    pub fn len(&self) -> usize {
        self.digits.len()
    }

    /// Adds a digit that counts the parts of `step` indices in an axis of length `len`. An axis with
    /// only one part needs no digit. This returns `None` if the digit does not fit.
    pub fn push(&mut self, len: usize, step: usize, shared: isize, global: isize) -> Option<()> {
        let count = len.div_ceil(step);
        if count > 1 {
            let (step, last) = (step.try_into().ok()?, (len - step).try_into().ok()?);
            self.digits.push(Digit {
                count: SmallDivisor::new(count),
                step,
                last,
                shared: shared as i32,
                global,
            });
            self.total *= count;
        }
        Some(())
    }

    /// The stride in shared memory, if there is only one digit.
    pub fn only_stride(&self) -> Option<i32> {
        if let [digit] = self.digits[..] { Some(digit.shared) } else { None }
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
        Digits { at, len: self.len() as u16, total: self.total as u32 }
    }
}
