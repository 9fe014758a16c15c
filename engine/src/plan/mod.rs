//! Decides how an operation is done. A plan is plain data, made with no access to memory or a vendor.
//!
//! One executor does the operation's main step. A side that this executor cannot access, or accesses only slowly,
//! first gets a staging step: another executor moves that side, in its own order, to or from a buffer. The planner
//! tries each such candidate that is open, and takes the candidate that `costs.rs` finds fastest.

mod costs;
mod executors;
mod kernel_choice;
mod parts;
mod search;
mod staging;
#[cfg(test)]
mod tests;
mod tiles_or_rows;

use smallvec::SmallVec;

use crate::error::Code;
use crate::kernels::Family;
use crate::machine::Machine;
use crate::memory::{Memory, Sides};
use crate::route::{Reason, Route};
use crate::shape::{Operation, Split};
pub use kernel_choice::launches_worth_an_upload;
pub use parts::parts_in_sequence;

/// Who does a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Executor {
    /// The vendor's copy, with one call for each descriptor.
    Driver,
    /// The vendor's call for many flat copies.
    DriverBatch,
    Kernel(Family),
    /// The copier's threads, during the call.
    Cpu,
    /// The same threads, when the stream gets there.
    CpuInStream,
}

impl Executor {
    /// The row kernels can do any operation. The search starts from them, and then chooses the fastest family.
    const ANY_KERNEL: Self = Self::Kernel(Family::Rows);

    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Kernel(_))
    }

    pub fn is_cpu(self) -> bool {
        matches!(self, Self::Cpu | Self::CpuInStream)
    }
}

/// A step between one side and a buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StagingStep {
    pub executor: Executor,
    pub split: Split,
    /// `Device`, `Staging` or `Heap`.
    pub buffer: Memory,
    /// Whether the buffer must hold the whole side at once. Otherwise the operation may pass through it in chunks.
    pub is_whole: bool,
}

/// How a lookup gets to the kernel that reads it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delivery {
    #[default]
    InPlace,
    InParameter,
    Upload,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// Each staging step splits what the step before it has left.
    pub staging: SmallVec<[StagingStep; 2]>,
    pub main: Executor,
    /// Whether the plan relies on the stream having no earlier work.
    pub needs_idle_stream: bool,
    pub deliveries: [Delivery; 3],
    /// The lookups that the CPU needs, but may read only once the stream has caught up.
    pub fetches: [bool; 3],
    /// The side by whose indices the entries are sorted first.
    pub sorted_side: Option<usize>,
}

/// What is known about an operation besides its shape.
#[derive(Clone, Copy)]
pub struct PlanInputs<'a> {
    pub sides: Sides,
    pub may_overlap: bool,
    pub is_capturing: bool,
    /// The fraction of the call's copies that this operation stands for. The costs of starting are scaled by it.
    pub share_of_call: f64,
    pub machine: &'a Machine,
    pub threads: usize,
}

impl PlanInputs<'_> {
    /// Whether the call has other copies, with which this operation may share launches.
    pub fn is_in_batch(&self) -> bool {
        self.share_of_call < 1.0
    }
}

/// What a plan may count on. If something then cannot be had, the caller plans again without it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Available {
    pub kernels: bool,
    pub staging_buffers: bool,
    pub device_buffers: bool,
    pub idle_stream: bool,
    pub batch_call: bool,
}

impl Available {
    pub const ALL: Self = Self {
        kernels: true,
        staging_buffers: true,
        device_buffers: true,
        idle_stream: true,
        batch_call: true,
    };
}

/// What is the same for every candidate.
struct Search<'a> {
    inputs: &'a PlanInputs<'a>,
    available: Available,
}

/// A plan for what is left of an operation, and its time.
struct Candidate {
    plan: Plan,
    ns: f64,
}

/// The fastest plan, or `None` if there is no plan with what is available.
pub fn plan(operation: &Operation, inputs: &PlanInputs<'_>, available: Available) -> Option<Plan> {
    Search { inputs, available }.fastest(operation)
}

impl Plan {
    fn direct(main: Executor) -> Self {
        Self {
            staging: SmallVec::new(),
            main,
            needs_idle_stream: false,
            deliveries: Default::default(),
            fetches: [false; 3],
            sorted_side: None,
        }
    }

    /// Puts a staging step before this plan. `outer` is the plan of that step alone.
    fn staged_by(mut self, step: StagingStep, outer: &Self) -> Self {
        self.staging.insert(0, StagingStep { executor: outer.main, ..step });
        self.needs_idle_stream |= outer.needs_idle_stream;
        self.deliveries =
            [0, 1, 2].map(|lookup| self.deliveries[lookup].max(outer.deliveries[lookup]));
        self.fetches = [0, 1, 2].map(|lookup| self.fetches[lookup] || outer.fetches[lookup]);
        // Sorting gives both sides new lists, which only a plan of one step is ready for.
        self.sorted_side = None;
        self
    }

    pub fn executors(&self) -> impl Iterator<Item = Executor> {
        self.staging.iter().map(|step| step.executor).chain([self.main])
    }

    pub fn uses(&self, buffer: Memory) -> bool {
        self.staging.iter().any(|step| step.buffer == buffer)
    }

    fn waits_for_lookups(&self) -> bool {
        self.fetches.contains(&true)
    }

    /// Describes the plan. `lacking` names what a better plan would have used, if there is a better plan.
    pub fn route(&self, inputs: &PlanInputs<'_>, lacking: Option<Reason<Code>>) -> Route<Code> {
        let memory = inputs.sides.memory;
        let of_memory = memory.iter().find_map(|memory| match memory {
            Memory::Array => Some(Reason::Array),
            Memory::DriverOnlyManaged => Some(Reason::Managed),
            Memory::DriverOnly => Some(Reason::OtherContext),
            _ => None,
        });
        let is_captured = inputs.is_capturing && memory.contains(&Memory::Pageable);
        match of_memory.or(lacking) {
            _ if self.executors().all(Executor::is_cpu) => Route::Cpu,
            reason if self.staging.is_empty() && !self.main.is_kernel() => {
                Route::Driver(reason.unwrap_or(if is_captured {
                    Reason::Capturing
                } else {
                    Reason::FastEnough
                }))
            }
            _ if inputs.may_overlap => Route::Indirect(Reason::Overlap),
            _ if self.staging.is_empty() => Route::Kernel,
            Some(reason) => Route::Indirect(reason),
            None if self.executors().any(Executor::is_cpu) => Route::Staging,
            None => Route::Kernel,
        }
    }
}
