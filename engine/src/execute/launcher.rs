//! Puts the steps of kernels into tables, and launches the tables.

use super::resources::Resources;
use super::stream::Stream;
use super::uploader;
use crate::backend::LoadedKernels;
use crate::error::{CopyErrorKind, Failure};
use crate::kernels::{
    Family, Launch, MAX_INLINE_LIST_BYTES, SharedLaunch, Table, TableKind, for_each_job,
    plain_launch,
};
use crate::machine::Machine;
use crate::memory::Sides;
use crate::plan::launches_worth_an_upload;
use crate::shape::{KernelAccess, Operation, add_offset};

pub type KernelStep<'s> = (&'s Operation, &'s Sides, Family);

/// Jobs that are ready to launch.
#[derive(Clone, Copy)]
pub enum Built<'t> {
    Plain(&'t Launch),
    Table(&'t Table<'t>),
}

impl Built<'_> {
    pub fn in_parameters(self) -> impl Iterator<Item = Launch> {
        let (plain, table) = match self {
            Self::Plain(launch) => (Some(launch.clone()), None),
            Self::Table(table) => (None, Some(table)),
        };
        plain.into_iter().chain(table.into_iter().flat_map(Table::in_parameters))
    }
}

/// Launches independent steps.
pub fn launch<'s>(
    resources: &mut Resources<'_>,
    steps: impl ExactSizeIterator<Item = KernelStep<'s>> + Clone,
) -> Result<(), Failure> {
    let kernels = resources.kernels.expect("a plan has kernels only if they are loaded");
    let (machine, max_host_blocks) =
        (resources.stream.backend.machine(), resources.engine.max_host_blocks());
    for_each_launch(steps, machine, max_host_blocks, &mut |built| {
        let is_long = |table: &Table<'_>| {
            table.launch_count() > launches_worth_an_upload(false, table.kind.host_side.is_some())
        };
        if let (Built::Table(table), false) = (built, resources.stream.is_capturing) {
            let held = resources.held();
            match is_long(table)
                .then(|| table.in_memory(|words| uploader::upload_words(resources, words)))
            {
                Some(Ok(launch)) => {
                    return enqueue(kernels, &launch, &resources.stream)
                        .and(resources.release(held));
                }
                Some(Err(failure)) if failure.kind() != CopyErrorKind::OutOfMemory => {
                    return Err(failure);
                }
                _ => {}
            }
        }
        built.in_parameters().try_for_each(|launch| enqueue(kernels, &launch, &resources.stream))
    })
}

/// Builds the jobs of independent steps. This calls no vendor.
pub fn for_each_launch<'s>(
    steps: impl ExactSizeIterator<Item = KernelStep<'s>> + Clone,
    machine: &Machine,
    max_host_blocks: usize,
    visit: &mut dyn FnMut(Built<'_>) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (launch, mut tables) =
        (SharedLaunch::of(steps.clone().map(|step| step.0)), Vec::<Table<'_>>::new());
    for (operation, sides, family) in steps {
        let kind = TableKind {
            is_tiled: match family {
                Family::Tiles => true,
                Family::Rows | Family::PlainRows => false,
            },
            converts: operation.conversion().is_some(),
            host_side: sides.host_side(),
        };
        let mut add = |job: &Operation| {
            if family == Family::PlainRows {
                return visit(Built::Plain(&plain_launch(job)));
            }
            let index = tables.iter().position(|table| table.kind == kind).unwrap_or_else(|| {
                tables.push(Table::new(kind, machine, max_host_blocks));
                tables.len() - 1
            });
            // SAFETY: a plan puts only lists that the CPU may read into a parameter.
            unsafe { tables[index].add(job, sides, launch) };
            if tables[index].is_full() {
                visit(Built::Table(&tables.swap_remove(index)))
            } else {
                Ok(())
            }
        };
        let moved = (sides.to_device != [0; 2]).then(|| {
            let mut moved = operation.clone();
            moved.start.addresses = add_offset(moved.start.addresses, sides.to_device);
            moved
        });
        let operation = moved.as_ref().unwrap_or(operation);
        let inline = operation
            .lists
            .iter()
            .flatten()
            .filter(|list| list.indices.for_kernels == KernelAccess::InParameter);
        match MAX_INLINE_LIST_BYTES.checked_div(inline.map(|list| list.bytes_in_parameter()).sum())
        {
            Some(max_entries) => operation
                .entry_chunks(max_entries)
                .try_for_each(|part| for_each_job(&part, &mut add))?,
            None => for_each_job(operation, &mut add)?,
        }
    }
    tables.iter().try_for_each(|table| visit(Built::Table(table)))
}

pub fn enqueue(
    kernels: &LoadedKernels,
    launch: &Launch,
    stream: &Stream<'_>,
) -> Result<(), Failure> {
    // A graph gains nothing from programmatic dependent launch.
    let starts_early = kernels.can_start_early && !stream.is_capturing;
    // SAFETY: the jobs stay within memory that is identified, and for which the caller of `enqueue` vouches.
    unsafe {
        stream.backend.launch(
            kernels.handles[launch.kernel as usize],
            launch,
            starts_early,
            stream.handle,
        )
    }
    .map_err(Failure::during("launching a kernel"))
}
