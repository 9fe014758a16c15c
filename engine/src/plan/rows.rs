//! A region as the kernels of `kernels/rows.cu` take it.

use super::{BLOCK_THREADS, Divisor};
use crate::shape::{DST, Offset, Region, SRC};
use crate::view::MOST_FILL_BYTES;

pub const MOST_ROW_AXES: usize = 12;

/// Keeps the kernel's counts within 32 bits: thread numbers, and the start of an axis's last step.
pub const JOB_BYTES: usize = 1 << 29;
const BYTE_STEPS: usize = 8;
const _: () = assert!((BYTE_STEPS - 1) * JOB_BYTES <= u32::MAX as usize);

/// A copy is spread over this many threads before any of them takes a second step.
const LEAST_THREADS: usize = 1 << 15;

/// Which memory a kernel reaches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Device,
    /// This side is pinned host memory.
    Host(usize),
}

/// What a thread moves at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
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
    /// The largest word that all addresses allow, or chunks if that word is small and the rows wide.
    #[inline]
    pub fn fastest(region: &Region, offsets: &[Offset]) -> Self {
        let words = [Self::Word1, Self::Word2, Self::Word4, Self::Word8, Self::Word16];
        let word = region.alignment(&[SRC, DST], offsets).min(16);
        // Chunks pay for the two ends of each row, and for a longer kernel once.
        if word <= 4 && region.width >= 128 * word && region.bytes() * offsets.len() >= 2 << 20 {
            Self::Chunk
        } else {
            words[word.ilog2() as usize]
        }
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct RowAxis {
    len: Divisor,
    strides: [isize; 2],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rows<const MOST_AXES: usize = MOST_ROW_AXES> {
    start: [usize; 2],
    /// The bytes from one of a thread's steps to the next.
    step_bytes: [isize; 2],
    src_span: [usize; 2],
    /// The box of threads is `columns` units wide, and has the `axes`. Its cut axis is one step long.
    columns: Divisor,
    pub threads: u32,
    /// In bytes.
    width: u32,
    /// The lengths of one step and of all steps, along the cut axis.
    step: u32,
    cut_length: u32,
    /// 0 for the columns, or else one more than the index of an axis.
    cut_axis: u8,
    unit: Unit,
    writes_host: bool,
    axis_count: u32,
    axes: [RowAxis; MOST_AXES],
}

impl<const MOST_AXES: usize> Rows<MOST_AXES> {
    /// The job for a region of at most `JOB_BYTES` and `MOST_AXES`, moved by `offset`. Its alignment
    /// must allow `unit`.
    pub fn new(region: &Region, offset: Offset, unit: Unit, reach: Reach) -> Self {
        let (columns, most_steps) = match unit {
            // A row may start anywhere in its first chunk.
            Unit::Chunk => ((region.width + 15).div_ceil(16), 1),
            Unit::Word1 => (region.width, BYTE_STEPS),
            word => (region.width >> word as u32, 16 >> word as u32),
        };
        let steps = match reach {
            Reach::Device => (columns * region.rows() / LEAST_THREADS).clamp(1, most_steps),
            // The link to the host is fastest with one stream of addresses.
            Reach::Host(_) => 1,
        };
        let whole = |axis: usize| match axis.checked_sub(1) {
            Some(axis) => (region.axes[axis].len, region.axes[axis].strides),
            None => (columns, [1 << unit as u32; 2]),
        };
        // The outermost long axis, so that few threads idle and rows stay whole; or else the longest.
        let cut_axis =
            (0..=region.axes.len()).max_by_key(|&axis| whole(axis).0.min(4 * steps)).unwrap_or(0);
        let (cut_length, cut_strides) = whole(cut_axis);
        let step = cut_length.div_ceil(steps);
        let len = |axis: usize| if axis == cut_axis { step } else { whole(axis).0 };

        let mut axes = [RowAxis::default(); MOST_AXES];
        for (index, axis) in region.axes.iter().enumerate() {
            axes[index] = RowAxis { len: Divisor::new(len(index + 1)), strides: axis.strides };
        }
        let span = region.span(SRC);
        Self {
            start: region.start_at(offset),
            step_bytes: cut_strides.map(|stride| stride.wrapping_mul(step as isize)),
            src_span: [span.start, span.end]
                .map(|address| address.wrapping_add_signed(offset[SRC])),
            columns: Divisor::new(len(0)),
            threads: (0..=region.axes.len()).map(len).product::<usize>() as u32,
            width: region.width as u32,
            step: step as u32,
            cut_length: cut_length as u32,
            cut_axis: cut_axis as u8,
            unit,
            writes_host: reach == Reach::Host(DST),
            axis_count: region.axes.len() as u32,
            axes,
        }
    }

    pub fn blocks(&self) -> u32 {
        self.threads.div_ceil(BLOCK_THREADS)
    }
}

/// The element of a fill, repeated far enough that a chunk can start at any of its bytes.
#[repr(C)]
pub struct Pattern {
    size: Divisor,
    bytes: [u8; MOST_FILL_BYTES + 24],
}

impl Pattern {
    /// The chunks that each thread of a fill writes.
    pub const STEPS: u32 = 4;

    pub fn new(element: &[u8]) -> Self {
        Self {
            size: Divisor::new(element.len()),
            bytes: std::array::from_fn(|index| element[index % element.len()]),
        }
    }
}
