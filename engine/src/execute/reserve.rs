//! Gets an operation a plan, and the plan what it needs. If something cannot be had, the operation is planned again.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::resources::{Resources, Ring, max_batch_buffer_bytes};
use super::uploader::Uploader;
use crate::cpu::MAX_CHUNKS_IN_FLIGHT;
use crate::error::{Cause, Code, CopyErrorKind, Failure};
use crate::memory::Memory;
use crate::plan::{Available, Executor, Plan, PlanInputs, StagingStep, plan};
use crate::route::{Reason, Route};
use crate::shape::Operation;
use crate::tuning::{FIRST_MERGED_COPIES, MAX_CPU_CHUNK_BYTES, MAX_DEVICE_CHUNK_BYTES};

/// An estimate of a chunk's size is rounded up to this, so that the chunk is seldom cut again.
const CHUNK_ROUNDING_BYTES: usize = 64 << 10;

/// A copy with more entries runs at once, unless kernels can access both of its sides.
const MAX_ENTRIES_OF_QUEUED_COPY: usize = 256;

pub struct Reserved {
    pub plan: Plan,
    /// The buffers of each staging step.
    pub rings: Vec<Ring>,
    /// Whether the steps are queued with those of other copies. Their buffers are then parts of the batch's buffers.
    pub is_queued: bool,
}

/// The memory that could not be had, and why.
struct Lack(Memory, Failure);

/// Plans the operation, reserves its buffers, and brings its lookups to where the plan's kernels read them.
pub fn plan_and_reserve(
    resources: &mut Resources<'_>,
    uploader: &mut Uploader,
    operation: &mut Cow<'_, Operation>,
    inputs: &PlanInputs<'_>,
) -> Result<Reserved, Failure> {
    let mut search = Attempts::new(resources);
    loop {
        let plan = search.next_plan(resources, operation, inputs)?;
        let (sizes, mut rings) = (buffer_sizes(operation, &plan), Vec::new());
        let is_small = |(step, bytes): (&StagingStep, &usize)| {
            *bytes <= max_batch_buffer_bytes(step.buffer) / 4
        };
        let is_queued =
            may_be_queued(operation, inputs) && plan.staging.iter().zip(&sizes).all(is_small);
        let share = is_queued.then_some(inputs.share_of_call);
        let taken =
            take_buffers(resources, &plan.staging, &sizes, share, &mut rings).and_then(|()| {
                let delivered =
                    uploader.deliver(resources, operation, &plan, &inputs.sides, is_queued);
                delivered.map_err(|failure| {
                    Lack(
                        if failure.kind() == CopyErrorKind::OutOfMemory {
                            Memory::Device
                        } else {
                            Memory::Heap
                        },
                        failure,
                    )
                })
            });
        match taken {
            Ok(()) => return Ok(Reserved { plan, rings, is_queued }),
            Err(lack) => search.go_without(lack)?,
        }
    }
}

/// Describes the plan that the operation would get now. Only staging buffers are taken, and given back at once. Other
/// memory is assumed to be there.
pub fn route(
    resources: &mut Resources<'_>,
    operation: &Operation,
    inputs: &PlanInputs<'_>,
) -> Result<Route<Code>, Failure> {
    let mut search = Attempts::new(resources);
    let chosen = loop {
        let plan = search.next_plan(resources, operation, inputs)?;
        let mut staged = plan
            .staging
            .iter()
            .zip(buffer_sizes(operation, &plan))
            .filter(|(step, _)| step.buffer == Memory::Staging);
        match staged.try_for_each(|(_, bytes)| resources.take_staging_ring(bytes, 1).map(drop)) {
            Ok(()) => break plan.clone(),
            Err(failure) => search.go_without(Lack(Memory::Staging, failure))?,
        }
    };
    resources.release_unused_staging();
    let best = plan(
        operation,
        inputs,
        Available { kernels: true, staging_buffers: true, ..search.available },
    );
    let lacking = best.and_then(|best| match resources.kernels {
        Err(reason) if best.executors().any(Executor::is_kernel) => Some(reason),
        _ if search.available.staging_buffers || !best.uses(Memory::Staging) => None,
        _ => Some(if resources.engine.has_staging() {
            Reason::StagingBusy
        } else {
            Reason::StagingOff
        }),
    });
    Ok(chosen.route(inputs, lacking))
}

/// What is still thought to be available, and why device memory no longer is.
struct Attempts {
    available: Available,
    lack: Option<Failure>,
}

impl Attempts {
    fn new(resources: &Resources<'_>) -> Self {
        let available = Available {
            kernels: resources.kernels.is_ok(),
            staging_buffers: resources.engine.has_staging(),
            batch_call: resources.stream.backend.can_copy_pages(resources.stream.handle),
            ..Available::ALL
        };
        Self { available, lack: None }
    }

    fn next_plan(
        &mut self,
        resources: &mut Resources<'_>,
        operation: &Operation,
        inputs: &PlanInputs<'_>,
    ) -> Result<Plan, Failure> {
        while let Some(plan) = plan(operation, inputs, self.available) {
            if !plan.needs_idle_stream || resources.stream.has_caught_up() {
                return Ok(plan);
            }
            self.available.idle_stream = false;
        }
        // With everything available, only a capture can leave no plan.
        Err(self.lack.take().unwrap_or_else(|| Failure::new(Cause::CpuUnderCapture, None)))
    }

    fn go_without(&mut self, Lack(memory, failure): Lack) -> Result<(), Failure> {
        match memory {
            Memory::Staging => self.available.staging_buffers = false,
            Memory::Device => (self.available.device_buffers, self.lack) = (false, Some(failure)),
            _ => return Err(failure),
        }
        Ok(())
    }
}

/// Adds a ring for each step. With the operation's `share` of its call, each ring is a part of a shared buffer.
fn take_buffers(
    resources: &mut Resources<'_>,
    steps: &[StagingStep],
    sizes: &[usize],
    share: Option<f64>,
    rings: &mut Vec<Ring>,
) -> Result<(), Lack> {
    // A later step gets only one chunk of an earlier step at a time.
    let mut share_in_chunk = 1.0_f64;
    for (step, &whole) in steps.iter().zip(sizes) {
        let memory = step.buffer;
        if memory == Memory::Staging {
            resources
                .keep_within_share_of_staging()
                .map_err(|failure| Lack(Memory::Heap, failure))?;
        }
        let bytes = whole.min(
            ((whole as f64 * share_in_chunk).ceil() as usize)
                .next_multiple_of(CHUNK_ROUNDING_BYTES),
        );
        let only = |buffer| Ring::from_slice(&[buffer]);
        let ring = match (share, step.executor, memory) {
            (Some(share), ..) => {
                resources.take_part(memory, bytes, (2.0 * bytes as f64 / share) as usize).map(only)
            }
            _ if step.is_whole => resources.take(memory, whole).map(only),
            (_, Executor::Cpu, Memory::Staging) => {
                resources.take_staging_ring(bytes, MAX_CHUNKS_IN_FLIGHT)
            }
            (_, _, Memory::Staging) => resources.take_staging_ring(bytes, 1),
            (_, Executor::Cpu | Executor::CpuInStream, _) => {
                resources.take(memory, bytes.min(MAX_CPU_CHUNK_BYTES)).map(only)
            }
            _ => resources.take(memory, bytes.min(MAX_DEVICE_CHUNK_BYTES)).map(only),
        };
        let ring = ring.map_err(|failure| Lack(memory, failure))?;
        share_in_chunk = share_in_chunk.min(ring[0].bytes as f64 / whole as f64);
        rings.push(ring);
    }
    Ok(())
}

/// Two copies may each rewrite the same box of an array, so no copy of an array is queued.
fn may_be_queued(operation: &Operation, inputs: &PlanInputs<'_>) -> bool {
    // Many merged copies have lists that no other request shares, and the GPU can start on them while the next are planned.
    let is_long_merger = operation.entry_count() >= FIRST_MERGED_COPIES && operation.owns_a_list();
    inputs.is_in_batch()
        && !is_long_merger
        && !operation.has_arrays()
        && (operation.entry_count() <= MAX_ENTRIES_OF_QUEUED_COPY
            || inputs.sides.memory.into_iter().all(Memory::is_for_kernels))
}

/// The buffer that each staging step would need to do the operation in one chunk.
fn buffer_sizes(operation: &Operation, plan: &Plan) -> SmallVec<[usize; 2]> {
    let mut rest = None::<Operation>;
    let size = |step: &StagingStep| {
        let halves = rest.as_ref().unwrap_or(operation).split(step.split);
        rest = Some(halves.rest);
        halves.buffer_bytes
    };
    plan.staging.iter().map(size).collect()
}
