//! One plain copy or conversion on the device, as the kernels of `device/plain_rows.cu` take it.

use super::Launch;
use super::declare::{
    Kernel, MAX_PLAIN_AXES, PLAIN_THREADS, PlainConversion, PlainRows, Record, STEPS, Unit,
};
use super::lookups::{LookupRecords, needs_64_bits, relative_span};
use super::rows::{Stepping, has_vectors, more_passes, steps_alone};
use crate::machine::SECTOR_BYTES;
use crate::shape::{Axis, DST, Effect, Operation, SCALES, SRC};
use crate::tuning::MIN_ELEMENTS_IN_COLUMNS;

const _: () = assert!(super::declare::MAX_GIVEN_SCALES == crate::conversion::MAX_CHANNELS);

pub fn is_plain(operation: &Operation) -> bool {
    let has_plain_effect = match &operation.effect {
        Effect::Copy => true,
        Effect::Fill(_) => false,
        Effect::Convert(_) => has_vectors(operation),
    };
    has_plain_effect && !operation.has_lists() && operation.axes.len() <= MAX_PLAIN_AXES
}

/// Whether a copy is a transpose that the kernel for columns does well.
pub fn suits_columns(copy: &Operation) -> bool {
    is_plain(copy) && column_axis(copy).is_some()
}

/// The number of the axis along which the source's elements adjoin, if the kernel for columns suits a plain copy.
fn column_axis(copy: &Operation) -> Option<usize> {
    let size = copy.row_len;
    let adjoins = |axis: &Axis, side: usize| {
        axis.strides[side] == size as isize && axis.len * size >= SECTOR_BYTES
    };
    let axis = copy.axes.iter().position(|axis| adjoins(axis, SRC))?;
    let has_narrow_words =
        copy.effect == Effect::Copy && size <= 4 && copy.common_alignment() == size;
    (has_narrow_words && adjoins(&copy.axes[0], DST) && copy.rows() >= MIN_ELEMENTS_IN_COLUMNS)
        .then_some(axis)
}

/// The launch of a plain copy that is small enough for one job.
pub fn plain_launch(copy: &Operation) -> Launch {
    let (unit, along) = (Unit::fastest(copy, true), column_axis(copy));
    let words_in_16_bytes = 16 >> (unit as u32).min(4);
    let kernel = match unit {
        _ if along.is_some() => Kernel::PlainColumns,
        Unit::Word1 => Kernel::PlainRows1,
        Unit::Word2 => Kernel::PlainRows2,
        Unit::Word4 => Kernel::PlainRows4,
        Unit::Word8 => Kernel::PlainRows8,
        Unit::Word16 => Kernel::PlainRows16,
        Unit::ConvertedVector if copy.conversion().is_some_and(needs_64_bits) => {
            Kernel::PlainConvertWide
        }
        Unit::ConvertedVector => Kernel::PlainConvert,
        _ => Kernel::PlainChunks,
    };
    let units = unit.columns(copy) * copy.rows();
    let (steps, more_passes) = match kernel {
        Kernel::PlainColumns => (words_in_16_bytes, 0),
        Kernel::PlainChunks => (1, 0),
        Kernel::PlainConvert | Kernel::PlainConvertWide => {
            let has_only_bytes = copy.element_sizes() == [1; 2];
            (
                steps_alone(units, unit.max_steps()),
                if has_only_bytes { more_passes(units) } else { 0 },
            )
        }
        _ => (steps_alone(units, STEPS.min(words_in_16_bytes)), 0),
    };
    let job =
        Stepping { unit, steps, more_passes, are_neighbours: along.is_some(), along }.job(copy);
    let channel_steps =
        std::array::from_fn(|number| copy.axes.get(number).map_or(0, |axis| axis.steps[SCALES]));
    let mut rows = PlainRows {
        job,
        span: relative_span(copy, copy.span(SRC)),
        channel_steps,
        axes: Default::default(),
    };
    rows.axes.iter_mut().zip(job.axes(copy)).for_each(|(place, axis)| *place = axis);
    let mut words = rows.words().to_vec();
    // SAFETY: a plain operation has no list.
    let records = unsafe { LookupRecords::push(&mut words, 0, copy) };
    records.write_addresses(&mut words, copy, [None; 2]);
    if copy.conversion().is_some() {
        words.resize(PlainConversion::WORDS, 0);
    }
    Launch {
        kernel,
        blocks: job.threads.div_ceil(PLAIN_THREADS as u32),
        block_threads: PLAIN_THREADS as u32,
        shared_bytes: 0,
        parameter: words[..].into(),
        only_job: Some((0, records)),
    }
}
