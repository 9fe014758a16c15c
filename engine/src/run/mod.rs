//! Runs a call. Transfers and views both become requests, and each request takes the same path: it
//! is routed, and then enqueued by the driver, by kernels or by staging.

mod batch_call;
pub mod cpu;
mod driver;
mod engine;
mod kernels;
mod launcher;
mod pageable;
mod routing;
mod staging;
mod temporary;
mod transfers;
mod views;

use gpu_memcpy_sys::cuda::{CUresult, CUstream};
use gpu_memcpy_sys::{CudaResult, MemoryKind, Transfer};

use crate::gpu::{PushedContext, thread_context};
use crate::memory::{Mappings, Sides};
use crate::plan::{self, Memory, Reach};
use crate::route::{Reason, Route};
use crate::shape::{Offset, Region, SRC};
pub use engine::Engine;
use launcher::Launcher;
use pageable::PageableUse;
use routing::Plan;
use staging::GpuStep;

/// A region that is copied once at each of some offsets.
#[derive(Clone, Copy)]
struct Request<'r> {
    region: &'r Region,
    offsets: &'r [Offset],
    kinds: [MemoryKind; 2],
    /// The caller's own transfer for each offset. A view has none.
    transfers: Option<&'r [Transfer<'r>]>,
}

impl Request<'_> {
    fn split_at(self, count: usize) -> [Self; 2] {
        [0..count, count..self.offsets.len()].map(|range| Self {
            offsets: &self.offsets[range.clone()],
            transfers: self.transfers.map(|transfers| &transfers[range]),
            ..self
        })
    }
}

/// One call of a copier.
pub struct Call<'a> {
    engine: &'a Engine,
    stream: CUstream,
    /// The copies that the call has in all, and those of them that were enqueued so far.
    batch_len: usize,
    enqueued: usize,
    /// Whether the thread and the stream are both of the copier's context, once asked.
    is_in_context: Option<Result<(), Reason>>,
    mappings: Mappings<'a>,
    launcher: Result<Launcher<'a>, Reason>,
    /// Whether the stream has finished all work from before the call.
    has_waited: bool,
    pageable: PageableUse,
    /// Set if the thread had no context of its own.
    _context: Option<PushedContext<'a>>,
}

/// Why a call stopped.
#[derive(Clone, Copy)]
pub(crate) struct Failure {
    /// The first copy that may not have been enqueued.
    pub index: usize,
    pub status: CUresult,
    pub route: Route,
}

impl<'a> Call<'a> {
    /// # Safety
    /// The stream must be live or a default one while the call exists.
    pub unsafe fn new(engine: &'a Engine, stream: CUstream) -> Self {
        let Engine { gpu, kernels, .. } = engine;
        let has_no_context = thread_context(&gpu.driver).is_ok_and(|context| context.is_null());
        // SAFETY: no route leads to the launcher before the contexts have been checked.
        let launcher = kernels
            .as_ref()
            .map(|kernels| unsafe { Launcher::new(engine, kernels, stream) })
            .map_err(|reason| *reason);
        Self {
            engine,
            stream,
            batch_len: 1,
            enqueued: 0,
            is_in_context: None,
            mappings: Mappings::new(gpu, engine.may_block),
            launcher,
            has_waited: false,
            pageable: PageableUse::default(),
            _context: has_no_context.then(|| gpu.push_context().ok()).flatten(),
        }
    }

    /// Enqueues a request. Some of its copies may wait for `flush`.
    ///
    /// # Safety
    /// As for `Copier::copy`, at each offset.
    unsafe fn copy(&mut self, mut request: Request<'_>) -> Result<(), Failure> {
        if self.stages_many_pageable_copies(request) {
            self.wait_once()?;
            self.mappings.ask_once_for_each_granule();
        }
        while !request.offsets.is_empty() {
            let plan = self.plan(request);
            let [planned, rest] = request.split_at(plan.count);
            // SAFETY: the caller's promise is the same, and the plan is that of these copies.
            unsafe { self.run(&plan, planned) }?;
            request = rest;
        }
        Ok(())
    }

    /// Waits for the work that came before this call, after which the CPU may use pinned memory.
    fn wait_once(&mut self) -> Result<(), Failure> {
        if !self.has_waited {
            self.flush()?;
            // SAFETY: the stream is live.
            let waited = unsafe { self.engine.gpu.wait_for(self.stream) };
            self.record_enqueued(0, waited, Route::Staging)?;
            self.has_waited = true;
        }
        Ok(())
    }

    /// # Safety
    /// As for `copy`, and the plan must be that of the whole request.
    unsafe fn run(&mut self, plan: &Plan, request: Request<'_>) -> Result<(), Failure> {
        let Request { region, offsets, .. } = request;
        match (plan.route, plan.sides, &mut self.launcher) {
            (Route::Kernel, Some(Sides { memory, to_device, .. }), Ok(launcher)) => {
                let on_device = if to_device == [0; 2] { region } else { &region.moved(to_device) };
                self.enqueued += offsets.len();
                // SAFETY: the plan has proven every span.
                let result = unsafe {
                    launcher.copy(on_device, offsets, Reach::of(memory), self.batch_len > 1)
                };
                result.map_err(|status| self.launch_failure(status))
            }
            // SAFETY: the caller's promise is the same.
            (Route::Staging, Some(sides), _) => unsafe { self.stage(request, sides) },
            // SAFETY: the caller's promise is the same.
            (Route::Driver(Reason::StagingOff), Some(sides), _) => unsafe {
                self.copy_without_slots(request, Reason::StagingOff, sides)
            },
            // SAFETY: the caller's promise is the same.
            (Route::Driver(reason), sides, _) => unsafe {
                self.send_to_driver(request, reason, sides)
            },
            _ => unreachable!("a plan has what its route needs"),
        }
    }

    /// # Safety
    /// As for `run`, with a plan to stage.
    unsafe fn stage(&mut self, request: Request<'_>, sides: Sides) -> Result<(), Failure> {
        let (Request { region, offsets, kinds, .. }, engine) = (request, self.engine);
        let host_side = usize::from(!sides.memory[SRC].is_host());
        // A download needs no wait here, since the CPU's step follows the GPU's.
        if sides.memory[SRC] == Memory::Pinned {
            self.wait_once()?;
        }
        self.flush()?;
        let takes_kernel = plan::staged_step_takes_kernel(region, host_side, offsets.len());
        let step = GpuStep { engine, stream: self.stream, host_side, kinds, takes_kernel };
        // SAFETY: the plan has proven the device's side and the stream. The caller vouches for the other side.
        unsafe {
            match engine.staging.copy(&step, region, offsets) {
                Some(result) => self.record_enqueued(offsets.len(), result, Route::Staging),
                None => self.copy_without_slots(request, Reason::StagingBusy, sides),
            }
        }
    }

    /// Ends a call that copied. Even one that failed must be done with pageable memory.
    fn finish<E: From<Failure>>(&mut self, result: Result<(), E>) -> Result<(), E> {
        let result = result.and_then(|()| Ok(self.flush()?));
        let waited = self.finish_with_pageable_memory();
        result.and(waited.map_err(E::from))
    }

    /// Launches the copies that wait in a table.
    fn flush(&mut self) -> Result<(), Failure> {
        let Ok(launcher) = &mut self.launcher else { return Ok(()) };
        launcher.flush().map_err(|status| self.launch_failure(status))
    }

    fn launch_failure(&self, status: CUresult) -> Failure {
        let unlaunched = self.launcher.as_ref().map_or(0, |launcher| launcher.unlaunched);
        Failure { index: self.enqueued - unlaunched, status, route: Route::Kernel }
    }

    /// Counts some more copies as enqueued, or reports that the first of them failed.
    fn record_enqueued(
        &mut self,
        copies: usize,
        result: CudaResult<()>,
        route: Route,
    ) -> Result<(), Failure> {
        result.map(|()| self.enqueued += copies).map_err(|status| Failure {
            index: self.enqueued,
            status,
            route,
        })
    }

    fn is_capturing(&self) -> CudaResult<bool> {
        // SAFETY: the stream is live.
        unsafe { self.engine.gpu.is_capturing(self.stream) }
    }
}
