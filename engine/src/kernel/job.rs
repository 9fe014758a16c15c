//! A region as the kernels take it. `copy.cu` has the same structs.

use std::ffi::CStr;

use crate::region::{Linear, Region};

pub const BLOCK_THREADS: u32 = 256;

/// Keeps the kernel's counts within 32 bits: thread numbers, and the start of an axis's last step.
pub const JOB_BYTES: usize = 1 << 29;
const BYTE_STEPS: usize = 8;
const _: () = assert!((BYTE_STEPS - 1) * JOB_BYTES <= u32::MAX as usize);

/// A copy is spread over this many threads before any of them takes a second step. The tests'
/// small regions must take steps too.
const LEAST_THREADS: usize = if cfg!(test) { 16 } else { 1 << 15 };

/// How far a copy reaches. The link to the host is fastest with one stream of addresses, so no steps.
#[derive(Clone, Copy)]
pub enum Reach {
    Device,
    Host,
}

/// What a thread moves at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u16)]
pub enum Unit {
    Word1,
    Word2,
    Word4,
    Word8,
    Word16,
    /// 16 aligned bytes of the destination, from a source of any alignment.
    Chunk,
}

impl Unit {
    /// The kernel for each unit, in order.
    pub const KERNELS: [&CStr; 6] =
        [c"copy_1", c"copy_2", c"copy_4", c"copy_8", c"copy_16", c"copy_chunks"];

    /// The largest word that both addresses, the width and all strides allow.
    #[inline]
    pub fn largest_word(&Region { src, dst, extent: [width, ..] }: &Region) -> Self {
        let bits = |side: Linear| side.address | side.pitch | side.slice_pitch;
        let words = [Self::Word1, Self::Word2, Self::Word4, Self::Word8, Self::Word16];
        words[(bits(src) | bits(dst) | width | 16).trailing_zeros() as usize]
    }

    #[inline]
    pub fn fastest(region: &Region) -> Self {
        // Chunks pay for the two ends of each row, and for a longer kernel once.
        match Self::largest_word(region) {
            word @ (Self::Word1 | Self::Word2 | Self::Word4)
                if region.extent[0] < 128 << word as u32 =>
            {
                word
            }
            Self::Word1 | Self::Word2 | Self::Word4 if region.bytes() >= 2 << 20 => Self::Chunk,
            word => word,
        }
    }
}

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
    unit: Unit,
}

impl Job {
    /// The job for a region of at most `JOB_BYTES`, whose alignment must allow `unit`.
    pub fn new(region: &Region, unit: Unit, reach: Reach) -> Self {
        let [width, height, depth] = region.extent;
        let (columns, most_steps) = match unit {
            // A row may start anywhere in its first chunk.
            Unit::Chunk => ((width + 15).div_ceil(16), 1),
            Unit::Word1 => (width, BYTE_STEPS),
            word => (width >> word as u32, 16 >> word as u32),
        };
        let steps = match reach {
            Reach::Device => (columns * height * depth / LEAST_THREADS).clamp(1, most_steps),
            Reach::Host => 1,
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
            unit,
        }
    }

    pub fn blocks(&self) -> u32 {
        (self.columns.value * self.rows.value * self.slices).div_ceil(BLOCK_THREADS)
    }
}
