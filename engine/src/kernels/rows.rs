//! An operation as a job for the kernels of `device/rows.cu`, which explains units, steps and the cut axis.

use super::MAX_JOB_BYTES;
use super::declare::*;
use super::lookups::{LookupRecords, needs_64_bits, relative_span, reporters_of};
use crate::shape::{Axis, DST, Effect, Operation, SCALES, SRC};
use crate::tuning;

/// The threads that take each instruction together.
pub const WARP_THREADS: usize = 32;

// The start of an axis's last step must fit 32 bits.
const _: () = assert!((STEPS - 1) * MAX_JOB_BYTES <= u32::MAX as usize);

fn vector_len(operation: &Operation) -> usize {
    if operation.conversion().is_some_and(needs_64_bits) { WIDE_VECTOR_LEN } else { VECTOR_LEN }
}

/// Whether a conversion's rows are aligned vectors. The only row of a flat conversion may end with a part of a vector.
pub fn has_vectors(operation: &Operation) -> bool {
    let (len, sizes) = (vector_len(operation), operation.element_sizes());
    let is_flat = operation.axes.is_empty() && operation.row_len >= len;
    (operation.row_len % len == 0 || is_flat)
        && [SRC, DST].into_iter().all(|side| operation.address_alignment(side) >= len * sizes[side])
}

fn filled_word_bytes(fill: &Operation) -> usize {
    fill.alignment(DST).min(4)
}

impl Unit {
    /// For a copy, this is the largest word that all addresses allow, or chunks if that word is small and the rows wide.
    pub fn fastest(operation: &Operation, is_alone: bool) -> Self {
        match operation.effect {
            // A narrow row would get a chunk's long code all to itself. But the fill that stands for a gather from an
            // empty axis keeps the source's list, to report bad indices, and only the code for chunks reads that list.
            Effect::Fill(ref element)
                if operation.width(DST) < 16
                    && operation.alignment(DST).min(8) % element.len() == 0
                    && operation.lists[SRC].is_none() =>
            {
                return Self::FilledWord;
            }
            Effect::Fill(_) => return Self::FilledChunk,
            Effect::Convert(_) if has_vectors(operation) => return Self::ConvertedVector,
            Effect::Convert(_) => return Self::ConvertedElement,
            Effect::Copy => {}
        }
        let word = operation.common_alignment().min(16);
        // Chunks pay for the two ends of each row, and once for a longer kernel.
        let pays = operation.row_len >= tuning::MIN_WORDS_IN_CHUNKED_ROW * word
            && (!is_alone || operation.bytes() >= tuning::MIN_CHUNKED_BYTES);
        if word <= 4 && pays { Self::Chunk } else { Self::word(word) }
    }

    pub fn word(bytes: usize) -> Self {
        [Self::Word1, Self::Word2, Self::Word4, Self::Word8, Self::Word16][bytes.ilog2() as usize]
    }

    /// The bytes of each side in one unit.
    fn bytes(self, operation: &Operation) -> [usize; 2] {
        match self {
            Self::Chunk | Self::FilledChunk => [16; 2],
            Self::FilledWord => [filled_word_bytes(operation); 2],
            Self::ConvertedElement => operation.element_sizes(),
            Self::ConvertedVector => {
                operation.element_sizes().map(|size| size * vector_len(operation))
            }
            word => [1 << word as u32; 2],
        }
    }

    /// The whole units in each row.
    pub fn columns(self, operation: &Operation) -> usize {
        match self {
            // A row may start anywhere in its first chunk that its alignment allows.
            Self::Chunk | Self::FilledChunk => {
                (operation.width(DST) + 16 - operation.alignment(DST).min(16)).div_ceil(16)
            }
            _ => operation.width(DST) >> self.bytes(operation)[DST].trailing_zeros(),
        }
    }

    /// The steps that a thread can take at once.
    pub fn max_steps(self) -> usize {
        match self {
            Self::Word1 | Self::Word2 | Self::Word4 | Self::FilledWord | Self::ConvertedElement => {
                STEPS
            }
            _ => WIDE_STEPS,
        }
    }
}

/// How many steps each thread takes, up to `max_steps`, in a launch for one operation of this many units.
pub fn steps_alone(units: usize, max_steps: usize) -> usize {
    (units / tuning::MIN_THREADS_BEFORE_STEPS).clamp(1, max_steps)
}

/// How many more times each thread takes its steps, in a launch of this many units of a few bytes each.
pub fn more_passes(units: usize) -> usize {
    (units / tuning::WORDS_FOR_A_PASS).min(tuning::MAX_MORE_PASSES)
}

/// The bytes of one side that a thread of the row kernels moves at a time.
pub fn word_bytes(operation: &Operation, side: usize) -> usize {
    Unit::fastest(operation, true).bytes(operation)[side]
}

/// Whether many narrow entries lie in each of several long rows. The threads of one block then get as many
/// entries of one row as they can, so that the row stays in their cache.
pub fn picks_from_long_rows(operation: &Operation) -> bool {
    let is_long = |[low, high]: [isize; 2]| high.abs_diff(low) >= 4096;
    operation.lists[SRC].as_ref().is_some_and(|list| is_long(list.offset_range()))
        && matches!(operation.axes[..], [inner, _, ..] if inner.is_indexed() && inner.len >= 2048)
        && operation.row_len < 32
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
    /// The number of the cut axis, if it is not free to choose.
    pub along: Option<usize>,
}

impl Stepping {
    /// The cut axis is the outermost long axis, so that few threads idle and rows stay whole, or else the longest.
    /// Returns 0 for the columns, or else one more than the number of an axis.
    fn cut_axis(&self, operation: &Operation, columns: usize) -> usize {
        if self.along.is_some() || self.steps == 1 || operation.axes.is_empty() {
            return self.along.map_or(0, |axis| axis + 1);
        }
        let counts_several_axes = |axis: &Axis, side: usize| {
            axis.steps[side] != 0
                && operation.lists[side].as_ref().is_some_and(|list| list.axes.len() > 1)
        };
        let merit = |number: &usize| match number.checked_sub(1).map(|axis| &operation.axes[axis]) {
            None if operation.has_lists() => {
                2 * (columns / WARP_THREADS * 4).min(4 * self.steps) + 1
            }
            None => 2 * columns.min(4 * self.steps) + 1,
            // A thread has one scale for all of its steps, and can follow only simple indices at each step.
            Some(axis)
                if axis.steps[SCALES] != 0
                    || counts_several_axes(axis, SRC)
                    || counts_several_axes(axis, DST) =>
            {
                0
            }
            Some(_) if *number == 1 && picks_from_long_rows(operation) => usize::MAX,
            Some(axis) if axis.is_indexed() => (2 * axis.len).min(8 * self.steps - 1),
            Some(axis) => 2 * axis.len.min(4 * self.steps) + 1,
        };
        (0..=operation.axes.len()).max_by_key(merit).unwrap_or(0)
    }

    /// The head of an operation's job, with no lists yet.
    pub fn job(&self, operation: &Operation) -> RowsJob {
        let (axes, columns, unit_bytes) =
            (&operation.axes[..], self.unit.columns(operation), self.unit.bytes(operation));
        let cut_axis = self.cut_axis(operation, columns);
        let cut = cut_axis
            .checked_sub(1)
            .map_or(Axis::new(columns, unit_bytes.map(|bytes| bytes as isize)), |axis| axes[axis]);
        let steps = self.steps * (1 + self.more_passes.min(cut.len / (WARP_THREADS * STEPS)));
        let cut_threads = cut.len.div_ceil(steps);
        // Narrow entries that lie side by side in the destination each have their next rows in the same sector.
        let has_near_rows =
            cut_axis > 1 && axes[0].is_indexed() && cut.strides[SRC].unsigned_abs() < 64;
        let (step, spacing) = if self.are_neighbours && cut_axis > 0 || has_near_rows {
            (1, steps)
        } else {
            (cut_threads, 1)
        };
        let thread_columns = if cut_axis == 0 { cut_threads } else { columns };
        let threads_along = |(axis, number): (&Axis, usize)| {
            if number == cut_axis { cut_threads } else { axis.len }
        };
        let [src, dst] = operation.start.addresses;
        let [src_step, dst_step] = cut.strides.map(|stride| stride.wrapping_mul(step as isize));
        let tail = if self.unit == Unit::ConvertedVector {
            operation.row_len % vector_len(operation)
        } else {
            0
        };
        RowsJob {
            src,
            dst,
            columns: Divisor::new(thread_columns),
            threads: (thread_columns * axes.iter().zip(1..).map(threads_along).product::<usize>()
                + tail) as u32,
            width: operation.width(DST) as u32,
            step: step as u32,
            cut_length: cut.len as u32,
            unit: self.unit,
            axis_count: axes.len() as u8,
            cut_axis: cut_axis as u8,
            spacing: spacing as u8,
            has_steps: (operation.has_lists() || operation.is_scaled()).into(),
            tail: tail as u8,
            src_list: 0,
            dst_list: 0,
            src_step,
            dst_step,
        }
    }

    /// Adds an operation's job to a table's words.
    ///
    /// # Safety
    /// The CPU must be free to read a list that goes into the parameter.
    pub unsafe fn push_job(
        &self,
        words: &mut Vec<u64>,
        operation: &Operation,
    ) -> (RowsJob, LookupRecords) {
        let (start, mut job) = (words.len(), self.job(operation));
        words.extend_from_slice(job.words());
        job.axes(operation).for_each(|axis| words.extend_from_slice(axis.words()));
        if job.has_steps != 0 {
            let cut = usize::from(job.cut_axis)
                .checked_sub(1)
                .map_or([0; 3], |axis| operation.axes[axis].steps);
            let of_thread = cut.map(|step| step.wrapping_mul(job.step as i32));
            for steps in operation.axes.iter().map(|axis| axis.steps).chain([of_thread]) {
                words.extend(Steps::from(steps).words());
            }
        }
        match &operation.effect {
            Effect::Copy if self.unit == Unit::Chunk => {
                words.extend(relative_span(operation, operation.span(SRC)).words())
            }
            Effect::Fill(element) => {
                // A kernel reads three words from the word that holds any byte of the element.
                let mut bytes = element.iter().copied().cycle();
                let word = |_| u64::from_le_bytes([(); 8].map(|()| bytes.next().unwrap_or(0)));
                let is_word = self.unit == Unit::FilledWord;
                let period = if is_word { filled_word_bytes(operation) } else { element.len() };
                words.extend(Divisor::new(period).words());
                words.extend((0..element.len().div_ceil(8) + 2).map(word));
            }
            Effect::Copy | Effect::Convert(_) => {}
        }
        if words.len() == start + RowsJob::WORDS && operation.conversion().is_none() {
            // The upload of a table holds up its launch, and a kernel can work out the steps of a flat copy of words.
            words.truncate(words.len() - 2);
            return (job, LookupRecords::default());
        }
        // SAFETY: the caller's promise is the same.
        let records = unsafe { LookupRecords::push(words, start, operation) };
        [job.src_list, job.dst_list] = records.lists.map(|at| at as u8);
        words[start..][..RowsJob::WORDS].copy_from_slice(job.words());
        records.write_addresses(&mut words[start..], operation, reporters_of(operation));
        (job, records)
    }
}

impl RowsJob {
    pub fn axes(&self, operation: &Operation) -> impl Iterator<Item = RowAxis> {
        let len = |number: u8, axis: &Axis| match self.spacing {
            _ if number != self.cut_axis => axis.len,
            1 => self.step as usize,
            spacing => axis.len.div_ceil(spacing.into()),
        };
        operation.axes.iter().zip(1..).map(move |(axis, number)| RowAxis {
            len: Divisor::new(len(number, axis)),
            src: axis.strides[SRC],
            dst: axis.strides[DST],
        })
    }
}
