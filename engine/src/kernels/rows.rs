//! An operation as a job for the kernels of `rows.cu`.

use super::records::{
    Divisor, ListPlace, NO_AXIS, Record, Span, push_conversion, push_lists, record,
};
use crate::hint::{cold_path, unlikely};
use crate::shape::{Axis, DST, Effect, Operation, SRC};

/// Keeps the kernels' counts of units and bytes within 31 bits.
pub const MOST_JOB_BYTES: usize = 1 << 29;

/// The threads that take each instruction together, and the most steps that each takes at once.
pub const GROUP_THREADS: usize = 32;
pub const STEPS: usize = 8;

// The start of an axis's last step must fit 32 bits.
const _: () = assert!((STEPS - 1) * MOST_JOB_BYTES <= u32::MAX as usize);

/// A lone copy on the device is spread over this many threads before any of them takes a second step.
const LEAST_THREADS: usize = 1 << 15;

/// What a thread moves at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Word1,
    Word2,
    Word4,
    Word8,
    Word16,
    /// 16 aligned bytes of the destination, from a source of any alignment.
    Chunk,
    FilledChunk,
    ConvertedElement,
}

impl Unit {
    /// For a copy, the largest word that all addresses allow, or chunks if that is small and the rows wide.
    #[inline]
    pub fn fastest(operation: &Operation, is_alone: bool) -> Self {
        match operation.effect {
            Effect::Fill(_) => return Self::FilledChunk,
            Effect::Convert(_) => return Self::ConvertedElement,
            Effect::Copy => {}
        }
        let word = operation.common_alignment().min(16);
        // Chunks pay for the two ends of each row, and for a longer kernel once.
        if unlikely(operation.row_len >= 128 * word && word <= 4)
            && (!is_alone || operation.bytes() >= 2 << 20)
        {
            return Self::Chunk;
        }
        Self::word(word)
    }

    #[inline]
    pub fn word(bytes: usize) -> Self {
        [Self::Word1, Self::Word2, Self::Word4, Self::Word8, Self::Word16][bytes.ilog2() as usize]
    }

    /// The units in each row.
    #[inline]
    pub fn columns(self, operation: &Operation) -> usize {
        match self {
            // A row may start anywhere in its first chunk that its alignment allows.
            Self::Chunk | Self::FilledChunk => {
                (operation.width(DST) + 16 - operation.alignment(DST).min(16)).div_ceil(16)
            }
            Self::ConvertedElement => operation.row_len,
            word => operation.row_len >> word as u32,
        }
    }
}

/// How many steps each thread takes, if it may take `most`, in a launch for one operation of this many units.
#[inline]
pub fn steps_alone(units: usize, most: usize) -> usize {
    (units / LEAST_THREADS).min(most).max(1)
}

/// How an operation's units are shared out among threads.
#[derive(Clone, Copy)]
pub struct Stepping {
    pub unit: Unit,
    /// The steps that a thread takes at once, and how many more times it does so if the cut axis is long.
    pub steps: usize,
    pub more_passes: usize,
    /// Whether a thread's steps are neighbouring rows, and not spread over the whole cut axis.
    pub are_neighbours: bool,
    /// The index of the cut axis, if it is not free to choose.
    pub along: Option<usize>,
}

/// The bytes of one side that a thread of the row kernels moves at a time.
pub fn word_bytes(operation: &Operation, side: usize) -> usize {
    match Unit::fastest(operation, true) {
        Unit::Chunk | Unit::FilledChunk => 16,
        Unit::ConvertedElement => operation.element_sizes()[side],
        word => 1 << word as u32,
    }
}

/// Whether many narrow entries lie in each of several long rows. The threads of one block then get as many
/// entries of one row as they can, so that the row stays in their cache.
pub fn picks_from_long_rows(operation: &Operation) -> bool {
    let is_long = |[low, high]: [isize; 2]| high.abs_diff(low) >= 4096;
    matches!(operation.axes[..], [inner, _, ..] if inner.is_entries && inner.len >= 2048)
        && operation.row_len < 32
        && operation.lists[SRC].as_ref().is_some_and(|list| is_long(list.offset_range()))
}

record! {
    pub struct RowsJob {
        start: [usize; 2],
        /// The box of threads is `columns` units wide, and has the axes. Its cut axis is shortened.
        pub columns: Divisor,
        pub threads: u32,
        /// The bytes in a row of the destination.
        width: u32,
        /// The length of one step along the cut axis, and that of the whole axis.
        step: u32,
        cut_length: u32,
        unit: u8,
        axis_count: u8,
        /// Each is 0 for the columns, or else one more than the index of an axis.
        cut_axis: u8,
        entry_axis: u8,
        channel_axis: u8,
        /// How many words into the job each side's list lies, or 0.
        lists: [u8; 2],
        /// The distance between threads along the cut axis. If it is more than 1, a step is 1.
        spacing: u8,
        /// The bytes from one of a thread's steps to the next.
        step_bytes: [isize; 2],
    }
}

record! {
    pub struct RowAxis { len: Divisor, strides: [isize; 2] }
}

impl RowsJob {
    /// The job of an operation of at most `MOST_JOB_BYTES`, with no lists yet.
    #[inline]
    pub fn new(operation: &Operation, stepping: Stepping) -> Self {
        let Stepping { unit, steps, more_passes, are_neighbours, along } = stepping;
        let (axes, columns) = (&operation.axes[..], unit.columns(operation));
        let unit_bytes = if unit == Unit::ConvertedElement {
            operation.element_sizes()
        } else {
            [1 << unit as u32; 2]
        };
        let whole = |number: usize| {
            number
                .checked_sub(1)
                .map_or(Axis::new(columns, unit_bytes.map(|bytes| bytes as isize)), |index| {
                    axes[index]
                })
        };
        // It is the outermost long axis, so that few threads idle and rows stay whole, or else the longest.
        // Each step along the entries needs an index of its own, which then must count only one axis.
        let merit = |number: &usize| match whole(*number) {
            Axis { channel_step: 1 | -1, .. } => 0,
            Axis { is_entries: true, .. }
                if operation.lists.iter().flatten().any(|list| list.axes.len() > 1) =>
            {
                0
            }
            Axis { is_entries: true, .. } if picks_from_long_rows(operation) => usize::MAX,
            Axis { is_entries: true, len, .. } => (2 * len).min(8 * steps - 1),
            Axis { len, .. } if *number == 0 && operation.has_lists() => {
                2 * (len / GROUP_THREADS * 4).min(4 * steps) + 1
            }
            Axis { len, .. } => 2 * len.min(4 * steps) + 1,
        };
        let cut_axis = match along {
            Some(index) => index + 1,
            None if steps == 1 || axes.is_empty() => 0,
            None => {
                cold_path();
                (0..=axes.len()).max_by_key(merit).unwrap_or(0)
            }
        };
        let Axis { len: cut_length, strides, .. } = whole(cut_axis);
        let steps = steps * (1 + more_passes.min(cut_length / (GROUP_THREADS * STEPS)));
        let cut_threads = cut_length.div_ceil(steps);
        // Narrow entries that lie side by side in the destination each have their next rows in the same sector.
        let has_near_rows = cut_axis > 1 && axes[0].is_entries && strides[SRC].unsigned_abs() < 64;
        let (step, spacing) = if are_neighbours && cut_axis > 0 || has_near_rows {
            (1, steps)
        } else {
            (cut_threads, 1)
        };
        let thread_columns = if cut_axis == 0 { cut_threads } else { columns };
        let (mut threads, mut entry_axis, mut channel_axis) = (thread_columns, NO_AXIS, NO_AXIS);
        for (axis, number) in axes.iter().zip(1..) {
            threads *= if usize::from(number) == cut_axis { cut_threads } else { axis.len };
            entry_axis = if axis.is_entries { number } else { entry_axis };
            channel_axis = if axis.channel_step != 0 { number } else { channel_axis };
        }
        Self {
            start: operation.start,
            step_bytes: strides.map(|stride| stride.wrapping_mul(step as isize)),
            columns: Divisor::new(thread_columns),
            threads: threads as u32,
            width: operation.width(DST) as u32,
            step: step as u32,
            cut_length: cut_length as u32,
            unit: unit as u8,
            axis_count: axes.len() as u8,
            cut_axis: cut_axis as u8,
            entry_axis,
            channel_axis,
            lists: [0; 2],
            spacing: spacing as u8,
        }
    }

    #[inline]
    pub fn axes(&self, operation: &Operation) -> impl Iterator<Item = RowAxis> {
        let len = |number: u8, axis: &Axis| match self.spacing {
            _ if number != self.cut_axis => axis.len,
            1 => self.step as usize,
            spacing => axis.len.div_ceil(spacing.into()),
        };
        operation.axes.iter().zip(1..).map(move |(axis, number)| RowAxis {
            len: Divisor::new(len(number, axis)),
            strides: axis.strides,
        })
    }
}

/// Adds the job of an operation of at most `MOST_JOB_BYTES`, and returns its head.
///
/// # Safety
/// The CPU must be free to read a list that goes into the table.
pub unsafe fn push_job(
    words: &mut Vec<u64>,
    operation: &Operation,
    stepping: Stepping,
    places: [ListPlace; 2],
) -> RowsJob {
    let (start, mut job) = (words.len(), RowsJob::new(operation, stepping));
    words.extend(job.words());
    job.axes(operation).for_each(|axis| words.extend(axis.words()));
    match &operation.effect {
        Effect::Copy if stepping.unit == Unit::Chunk => {
            words.extend(Span::from(operation.span(SRC)).words())
        }
        Effect::Copy => {}
        Effect::Convert(conversion) => push_conversion(words, operation, conversion),
        Effect::Fill(element) => {
            // A kernel reads three words from the one that holds any byte of the element.
            let mut bytes = element.iter().copied().cycle();
            let word = |_| u64::from_le_bytes([(); 8].map(|()| bytes.next().unwrap_or(0)));
            words.extend(Divisor::new(element.len()).words());
            words.extend((0..element.len().div_ceil(8) + 2).map(word));
        }
    }
    if operation.has_lists() {
        // SAFETY: the caller's promise is the same.
        job.lists = unsafe { push_lists(words, start, operation, places) }.map(|at| at as u8);
        words[start..][..job.words().len()].copy_from_slice(job.words());
    }
    // The upload of a table holds up its launch, and a kernel can work out the steps of a flat copy of words.
    if words.len() == start + job.words().len() {
        words.truncate(words.len() - job.step_bytes.len());
    }
    job
}
