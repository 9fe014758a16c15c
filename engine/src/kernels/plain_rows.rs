//! One plain copy on the device, as the kernels of `plain_rows.cu` take it.

use super::records::{Record, Span, record};
use super::rows::{RowAxis, RowsJob, STEPS, Stepping, Unit, steps_alone};
use super::{FIRST_PLAIN_ROWS, Launch, PLAIN_COLUMNS};
use crate::facts::SECTOR_BYTES;
use crate::hint::{cold_path, unlikely};
use crate::shape::{Axis, DST, Effect, Operation, SRC};

const MOST_AXES: usize = 6;
const BLOCK_THREADS: u32 = 256;

/// A smaller transpose is quicker with a thread for each element.
const LEAST_ELEMENTS_IN_COLUMNS: usize = 128 << 10;

record! {
    struct PlainRows { job: RowsJob, span: Span, axes: [RowAxis; MOST_AXES] }
}

#[inline]
pub fn is_plain(copy: &Operation) -> bool {
    matches!(copy.effect, Effect::Copy) && !copy.has_lists() && copy.axes.len() <= MOST_AXES
}

/// The axis along which the source's elements adjoin, if the kernel for columns suits a plain copy of `bytes`.
#[inline]
pub fn column_axis(copy: &Operation, bytes: usize) -> Option<usize> {
    let size = copy.row_len;
    if bytes / LEAST_ELEMENTS_IN_COLUMNS < size || size > 4 {
        return None;
    }
    cold_path();
    let adjoins = |axis: &Axis, side: usize| {
        axis.strides[side] == size as isize && axis.len * size >= SECTOR_BYTES
    };
    let axis = copy.axes.iter().position(|axis| adjoins(axis, SRC))?;
    (adjoins(&copy.axes[0], DST) && copy.common_alignment() == size).then_some(axis)
}

/// Gives `launch` the launch for an operation of at most `MOST_JOB_BYTES`, if these kernels can do it. `bytes` are
/// those of the whole copy, of which the operation may be a piece.
#[inline]
pub fn plain_launch<T>(
    copy: &Operation,
    bytes: usize,
    launch: impl FnOnce(&Launch<'_>) -> T,
) -> Option<T> {
    if unlikely(!is_plain(copy)) {
        return None;
    }
    let (unit, along) = (Unit::fastest(copy, true), column_axis(copy, bytes));
    let (kernel, steps) = match (along, unit) {
        (Some(_), _) => (PLAIN_COLUMNS, 16 >> unit as u32),
        (None, Unit::Chunk) => (FIRST_PLAIN_ROWS + unit as usize, 1),
        (None, word) => (
            FIRST_PLAIN_ROWS + word as usize,
            steps_alone(bytes >> word as u32, STEPS.min(16 >> word as u32)),
        ),
    };
    let job = RowsJob::new(
        copy,
        Stepping { unit, steps, more_passes: 0, are_neighbours: along.is_some(), along },
    );
    let span = if unlikely(unit == Unit::Chunk || along.is_some()) {
        copy.span(SRC).into()
    } else {
        Span::default()
    };
    let mut rows = PlainRows { job, span, axes: Default::default() };
    rows.axes.iter_mut().zip(job.axes(copy)).for_each(|(place, axis)| *place = axis);
    let blocks = job.threads.div_ceil(BLOCK_THREADS);
    Some(launch(&Launch {
        kernel,
        blocks,
        block_threads: BLOCK_THREADS,
        shared_bytes: 0,
        parameter: rows.words(),
    }))
}
