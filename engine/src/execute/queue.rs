//! The steps of a batch's small copies wait for each other, so that they share launches, host functions and waits.

use std::borrow::Cow;

use super::resources::Resources;
use super::{cpu_steps, driver_steps, launcher};
use crate::error::Failure;
use crate::memory::Sides;
use crate::plan::Executor;
use crate::shape::Operation;

/// The queued steps run once there are this many steps, or once they hold this many buffers.
const MAX_QUEUED_STEPS: usize = 4096;
const MAX_QUEUED_BUFFERS: usize = 4;

/// The queued steps also run once they have this many entries in lists that the engine makes, or that a host function must
/// copy. Such lists take memory, and the stream has enough to start on.
const MAX_QUEUED_ENTRIES: usize = 1 << 14;

pub struct Step<'a> {
    pub operation: Cow<'a, Operation>,
    pub sides: Sides,
    pub executor: Executor,
    /// How many steps of the same copy come before this step.
    pub position: usize,
}

impl Step<'_> {
    /// Steps of one stage are independent, and run together.
    fn stage(&self) -> (usize, u8) {
        let executor = match self.executor {
            Executor::Driver => 0,
            Executor::DriverBatch => 1,
            Executor::Kernel(_) => 2,
            Executor::Cpu => 3,
            Executor::CpuInStream => 4,
        };
        (self.position, executor)
    }
}

#[derive(Default)]
pub struct Queue<'a> {
    steps: Vec<Step<'a>>,
    entries: usize,
    /// The position in the batch of the first copy that has a step here.
    first_copy: usize,
}

impl<'a> Queue<'a> {
    /// The queue, ready for the steps of this copy of the batch.
    pub fn for_copy(&mut self, copy: usize) -> &mut Self {
        if self.steps.is_empty() {
            (self.first_copy, self.entries) = (copy, 0);
        }
        self
    }

    pub fn push(&mut self, step: Step<'a>) {
        if step.operation.owns_a_list() || step.executor == Executor::CpuInStream {
            self.entries += step.operation.entry_count();
        }
        self.steps.push(step);
    }

    pub fn is_full(&self, resources: &Resources<'_>) -> bool {
        self.steps.len() >= MAX_QUEUED_STEPS
            || !self.steps.is_empty() && self.entries >= MAX_QUEUED_ENTRIES
            || resources.held() >= MAX_QUEUED_BUFFERS
    }

    /// Runs the queued steps.
    pub fn run(&mut self, resources: &mut Resources<'_>) -> Result<(), Failure> {
        self.steps.sort_by_key(Step::stage);
        let result = self
            .steps
            .chunk_by(|step, next| step.stage() == next.stage())
            .try_for_each(|steps| run_steps(resources, steps));
        self.steps.clear();
        result
    }

    /// Runs the queued steps if their lookups were `uploaded`, and gives back all of the call's buffers.
    pub fn flush(
        &mut self,
        resources: &mut Resources<'_>,
        uploaded: Result<(), Failure>,
    ) -> Result<(), Failure> {
        let result = uploaded.and_then(|()| self.run(resources));
        self.steps.clear();
        result
            .and(resources.release(0))
            .map_err(|failure| failure.midway().at(Some(self.first_copy)))
    }
}

/// Runs the steps of one stage.
pub fn run_steps(resources: &mut Resources<'_>, steps: &[Step<'_>]) -> Result<(), Failure> {
    let (stream, operations) =
        (&mut resources.stream, steps.iter().map(|step| (&*step.operation, &step.sides)));
    match steps[0].executor {
        Executor::Driver => { operations }
            .try_for_each(|(copy, sides)| driver_steps::copy(stream, copy, sides.memory)),
        Executor::DriverBatch => { operations }
            .try_for_each(|(pages, sides)| driver_steps::copy_pages(stream, pages, sides)),
        Executor::Kernel(_) => {
            let families = steps.iter().map(|step| match step.executor {
                Executor::Kernel(family) => (&*step.operation, &step.sides, family),
                _ => unreachable!("a stage has one kind of executor"),
            });
            launcher::launch(resources, families)
        }
        Executor::Cpu => cpu_steps::run_now(resources, operations, steps[0].position > 0),
        Executor::CpuInStream => cpu_steps::run_in_stream(resources, operations),
    }
}
