//! A region as the kernels take it. `copy.cu` has the same structs.

use crate::region::{Linear, Region};

pub const BLOCK_THREADS: u32 = 256;

/// Keeps a job's thread numbers, and so the kernel's divisions, within 31 bits.
pub const JOB_BYTES: usize = 1 << 30;

/// In place of a word size: realign 16-byte chunks.
const CHUNKS: usize = 0;

/// Lets the kernel divide with a multiplication and a shift.
#[derive(Clone, Copy)]
#[repr(C)]
struct Divisor {
    value: u32,
    magic: u32,
}

impl Divisor {
    fn new(value: usize) -> Self {
        let excess = value.next_power_of_two() - value;
        Self { value: value as u32, magic: ((excess << 32) / value + 1) as u32 }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Job {
    src: Linear,
    dst: Linear,
    /// The box of threads, in units of words or chunks. Its cut axis is one step long.
    columns: Divisor,
    rows: Divisor,
    slices: u32,
    /// In bytes.
    width: u32,
    /// The whole length of the axis that is cut into steps.
    cut_length: u32,
    cut_axis: u16,
    word: u16,
}

impl Job {
    /// The job for a region of at most `JOB_BYTES`.
    pub fn new(region: &Region) -> Self {
        let [width, height, depth] = region.extent;
        let word = word(region);
        let (columns, steps) = match word {
            // A row may start anywhere in its first chunk.
            CHUNKS => ((width + 15).div_ceil(16), 1),
            1 => (width, 8),
            _ => (width / word, 16 / word),
        };
        // The outermost long axis, so that few threads idle and rows stay whole; or else the longest.
        let mut threads = [columns, height, depth];
        let cut_axis = (0..3).max_by_key(|&axis| threads[axis].min(4 * steps)).unwrap_or(0);
        let cut_length = threads[cut_axis];
        threads[cut_axis] = cut_length.div_ceil(steps);
        Self {
            src: region.src,
            dst: region.dst,
            columns: Divisor::new(threads[0]),
            rows: Divisor::new(threads[1]),
            slices: threads[2] as u32,
            width: width as u32,
            cut_length: cut_length as u32,
            cut_axis: cut_axis as u16,
            word: word as u16,
        }
    }

    pub fn blocks(&self) -> u32 {
        (self.columns.value * self.rows.value * self.slices).div_ceil(BLOCK_THREADS)
    }
}

/// The largest word that both addresses, the width and all strides allow, or `CHUNKS`.
#[inline]
pub fn word(&Region { src, dst, extent: [width, ..] }: &Region) -> usize {
    let bits = |side: Linear| side.address | side.pitch | side.slice_pitch;
    let word = 1 << (bits(src) | bits(dst) | width | 16).trailing_zeros();
    // Chunks pay for the two ends of each row, which takes about 128 words to earn back.
    if word < 8 && width >= 128 * word { CHUNKS } else { word }
}
