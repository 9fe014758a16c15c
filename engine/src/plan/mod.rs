//! Decides how an operation is done. A plan is plain data, made with no access to memory or a vendor.
//!
//! One worker does the operation's main step. A side that this worker cannot reach, or reaches only
//! slowly, first takes a detour: another worker moves it, in its own order, to or from a buffer. The
//! planner tries each such combination that is open, and takes the one that `costs.rs` finds fastest.

mod costs;
mod detours;
mod search;
mod workers;

use smallvec::SmallVec;

use crate::error::Code;
use crate::facts::{Machine, Memory, Sides};
use crate::route::{Reason, Route};
use crate::shape::{Operation, Split};
pub use search::obvious_worker;

/// Who does a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Worker {
    /// The vendor's copy, with one call for each descriptor.
    Driver,
    /// The vendor's call for many flat copies.
    DriverBatch,
    Kernel,
    /// The copier's threads, during the call.
    Cpu,
    /// The same threads, when the stream gets there.
    CpuInStream,
}

/// A step between one side and a buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detour {
    pub worker: Worker,
    pub split: Split,
    /// `Device`, `Slot` or `Heap`.
    pub buffer: Memory,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// Each one splits what the one before has left. Those of the source come first.
    pub detours: SmallVec<[Detour; 2]>,
    pub main: Worker,
    /// Whether the plan relies on the stream having no earlier work.
    pub needs_idle_stream: bool,
    /// Whether the CPU needs a list that it may read only once the stream has caught up.
    pub fetches_lists: bool,
}

/// What is known about an operation besides its shape.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub sides: Sides,
    pub may_overlap: bool,
    pub is_capturing: bool,
    /// The share of its call's copies that the operation is. Those share the cost of starting.
    pub share_of_call: f64,
    pub machine: &'a Machine,
    pub threads: usize,
}

/// What a plan may count on. If something then cannot be had, the caller plans again without it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Available {
    pub kernels: bool,
    pub slots: bool,
    pub device_buffers: bool,
    pub idle_stream: bool,
    pub batch_call: bool,
}

/// What is the same for every way that is tried.
struct Search<'a> {
    facts: &'a Facts<'a>,
    available: Available,
}

/// A plan for what is left of an operation, and its time.
struct Way {
    plan: Plan,
    ns: f64,
}

/// The fastest plan, or `None` if there is no way with what is available.
#[inline]
pub fn plan(operation: &Operation, facts: &Facts<'_>, available: Available) -> Option<Plan> {
    Search { facts, available }.fastest(operation)
}

impl Plan {
    #[inline]
    fn direct(main: Worker) -> Self {
        Self { detours: SmallVec::new(), main, needs_idle_stream: false, fetches_lists: false }
    }

    pub fn workers(&self) -> impl Iterator<Item = Worker> {
        self.detours.iter().map(|detour| detour.worker).chain([self.main])
    }

    pub fn uses(&self, buffer: Memory) -> bool {
        self.detours.iter().any(|detour| detour.buffer == buffer)
    }

    /// Describes the plan. `lacking` names what a better plan would have used, if there is one.
    pub fn route(&self, facts: &Facts<'_>, lacking: Option<Reason<Code>>) -> Route<Code> {
        let memory = facts.sides.memory;
        let far = memory.iter().find_map(|memory| match memory {
            Memory::FarManaged => Some(Reason::Managed),
            Memory::Far => Some(Reason::OtherContext),
            _ => None,
        });
        let is_cpu = |worker| matches!(worker, Worker::Cpu | Worker::CpuInStream);
        let is_captured = facts.is_capturing && memory.contains(&Memory::Pageable);
        match far.or(lacking) {
            _ if self.workers().all(is_cpu) => Route::Cpu,
            reason if self.detours.is_empty() && self.main != Worker::Kernel => {
                Route::Driver(reason.unwrap_or(if is_captured {
                    Reason::Capturing
                } else {
                    Reason::FastEnough
                }))
            }
            _ if facts.may_overlap => Route::Indirect(Reason::Overlap),
            _ if self.detours.is_empty() => Route::Kernel,
            Some(reason) => Route::Indirect(reason),
            None if self.workers().any(is_cpu) => Route::Staging,
            None => Route::Kernel,
        }
    }
}
