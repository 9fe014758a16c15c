//! The parameter of the tile kernels. Each struct here has a twin in `kernels/tiles.cu`.

use crate::plan::{Divisor, Places};

/// Lets a kernel divide with one multiplication. That is exact if the dividend times the divisor is
/// below 2³¹.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct SmallDivisor {
    pub value: u32,
    magic: u32,
}

impl SmallDivisor {
    pub fn new(value: usize) -> Self {
        Self { value: value as u32, magic: (1_usize << 31).div_ceil(value) as u32 }
    }
}

/// One axis of a tile, as a digit below `count`. The value `i` means index `min(i * step, last)`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Digit {
    count: SmallDivisor,
    step: u16,
    last: u16,
    /// The axis's strides in shared and in global memory, in bytes.
    shared: i32,
    global: isize,
}

/// Lets a kernel turn a number below `total`, such as that of a run, into indices along the tile's
/// axes. The first digit counts fastest.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Digits {
    len: u32,
    pub total: u32,
    digits: [Digit; 8],
}

impl Digits {
    pub fn new() -> Self {
        Self { len: 0, total: 1, digits: Default::default() }
    }

    /// Adds a digit that counts the parts of `step` indices in an axis of length `len`. An axis with
    /// only one part needs no digit. This returns `None` if the digit does not fit.
    pub fn push(&mut self, len: usize, step: usize, shared: isize, global: isize) -> Option<()> {
        let count = len.div_ceil(step);
        if count > 1 {
            let (step, last) = (step.try_into().ok()?, (len - step).try_into().ok()?);
            *self.digits.get_mut(self.len as usize)? = Digit {
                count: SmallDivisor::new(count),
                step,
                last,
                shared: shared as i32,
                global,
            };
            (self.len, self.total) = (self.len + 1, self.total * count as u32);
        }
        Some(())
    }

    pub fn shared_offset(&self, mut index: u32) -> i32 {
        let digits = self.digits[..self.len as usize].iter();
        digits.fold(0, |offset, digit| {
            let value = (index % digit.count.value * u32::from(digit.step)).min(digit.last.into());
            index /= digit.count.value;
            offset + value as i32 * digit.shared
        })
    }
}

/// An axis along which there are several tiles. Tile `i` starts at index `min(i * step, last)`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct GridAxis {
    pub count: Divisor,
    pub step: u32,
    pub last: u32,
    pub strides: [isize; 2],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Parameter {
    /// The first tile's addresses: the lowest byte of its first run, and the start of its first segment.
    pub(super) start: [usize; 2],
    /// A kernel reads nothing outside this range, since only this is known to be mapped.
    pub(super) src_span: [usize; 2],
    pub(super) chunks_per_run: SmallDivisor,
    pub(super) words_per_segment: SmallDivisor,
    pub(super) run_bytes: u32,
    /// The distance from a run's lowest byte to its element with indices 0, which flipped axes move.
    pub(super) element_origin: u32,
    /// The shared memory that the runs take.
    pub(super) tile_bytes: u32,
    /// The number of positions whose offsets a block keeps in a table: all of them, or none.
    pub(super) tabled_positions: u32,
    /// A shift and a mask, as `swizzle.rs` explains.
    pub(super) swizzle: [u32; 2],
    pub(super) element_size: u32,
    pub(super) grid_len: u32,
    pub(super) runs: Digits,
    pub(super) positions: Digits,
    pub(super) segments: Digits,
    pub(super) grid: [GridAxis; 20],
}

// A kernel's parameters may take 4 KiB in all.
const _: () = assert!(size_of::<Parameter>() + size_of::<Places>() + size_of::<u32>() <= 4096);
