//! One plain copy on the device, as the kernels of `plain_rows.cu` take it.

use super::records::{Record, Span, record};
use super::rows::{RowAxis, RowsJob, STEPS, Stepping, Unit};
use super::{FIRST_PLAIN_ROWS, Launch};
use crate::shape::{Effect, Operation, SRC};

const MOST_AXES: usize = 6;
const BLOCK_THREADS: u32 = 256;

record! {
    struct PlainRows { job: RowsJob, span: Span, axes: [RowAxis; MOST_AXES] }
}

/// Gives `launch` the launch for an operation of at most `MOST_JOB_BYTES`, if these kernels can do it.
#[inline]
pub fn plain_launch<T>(copy: &Operation, launch: impl FnOnce(&Launch<'_>) -> T) -> Option<T> {
    if !matches!(copy.effect, Effect::Copy) || copy.has_lists() || copy.axes.len() > MOST_AXES {
        return None;
    }
    let unit = Unit::fastest(copy, true);
    let most_steps = if unit == Unit::Chunk { 1 } else { STEPS.min(16 >> unit as u32) };
    let job = RowsJob::new(
        copy,
        Stepping {
            unit,
            steps: unit.steps_alone(copy, most_steps),
            more_passes: 0,
            are_neighbours: false,
        },
    );
    let span = if unit == Unit::Chunk { copy.span(SRC).into() } else { Span::default() };
    let mut rows = PlainRows { job, span, axes: Default::default() };
    rows.axes.iter_mut().zip(job.axes(copy)).for_each(|(place, axis)| *place = axis);
    let (kernel, blocks) = (FIRST_PLAIN_ROWS + unit as usize, job.threads.div_ceil(BLOCK_THREADS));
    Some(launch(&Launch {
        kernel,
        blocks,
        block_threads: BLOCK_THREADS,
        shared_bytes: 0,
        parameter: rows.words(),
    }))
}
