//! The one path that every request takes: from its normal form, through what its sides are and the
//! route that follows from that, to the driver, the kernels or staging.

pub mod cpu;
mod driver;
mod engine;
mod kernels;
mod launcher;
mod pageable;
mod staging;
mod transfers;
mod views;

use gpu_memcpy_sys::cuda::{CUresult, CUstream};
use gpu_memcpy_sys::{CudaResult, MemoryKind, Transfer};

use crate::gpu::PushedContext;
use crate::memory::{self, Mappings, Sides};
use crate::plan::{self, Memory, Reach, Setting};
use crate::route::{Reason, Route};
use crate::shape::{Descriptors, Offset, Region, SRC};
pub use engine::Engine;
use launcher::Launcher;
use pageable::PageableUse;
use staging::GpuStep;

/// From this many pageable copies, asking about each address takes about as long as packing it. So the
/// call waits for its stream once, after which it need ask only once for each granule of addresses.
const MANY_PAGEABLE_BYTES: usize = 4 << 20;
const MANY_PAGEABLE_COPIES: usize = 1024;
const SAMPLED_COPIES: usize = 64;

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

/// The route of a request's first `count` copies. The sides are known unless their proof failed.
struct Plan {
    route: Route,
    sides: Option<Sides>,
    count: usize,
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
        let has_no_context = gpu.thread_context().is_ok_and(|context| context.is_null());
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

    fn check_contexts(&mut self) -> Result<(), Reason> {
        // SAFETY: the stream is live.
        let check = || unsafe { memory::check_contexts(&self.engine.gpu, self.stream) };
        *self.is_in_context.get_or_insert_with(check)
    }

    /// What the sides of the request's first copy are, and how many copies have the same.
    fn identify(&mut self, request: Request<'_>) -> (Result<Sides, Reason>, usize) {
        match self.check_contexts() {
            Ok(()) => self.mappings.identify(request.region, request.offsets, request.kinds),
            Err(reason) => (Err(reason), request.offsets.len()),
        }
    }

    fn setting(&self, copies: usize) -> Setting {
        Setting { copies, batch_len: self.batch_len, threads: self.engine.staging.threads.count() }
    }

    fn plan(&mut self, request: Request<'_>) -> Plan {
        let (sides, count) = self.identify(request);
        let unproven = |reason| Plan { route: Route::Driver(reason), sides: None, count };
        let sides = match sides {
            // The driver knows best how to migrate managed memory, so it gets whatever it can do at once.
            Ok(sides) if sides.memory.contains(&Memory::Managed) && request.transfers.is_some() => {
                return unproven(Reason::Managed);
            }
            Ok(sides) => sides,
            Err(reason) => return unproven(reason),
        };
        match self.available_route(request.region, sides, count) {
            Ok(route) => Plan { route, sides: Some(sides), count },
            Err(reason) => unproven(reason),
        }
    }

    /// The fastest route that is open. An error is a reason to give the driver the caller's own transfer.
    fn available_route(
        &self,
        region: &Region,
        sides: Sides,
        copies: usize,
    ) -> Result<Route, Reason> {
        let (setting, staging) = (self.setting(copies), &self.engine.staging);
        let missing_kernels = self.launcher.as_ref().err().copied();
        let route = plan::choose_route(region, sides.memory, setting);
        Ok(match (route, Reach::of(sides.memory)) {
            (Route::Driver(Reason::HostToHost), _) => return Err(Reason::HostToHost),
            (Route::Staging, _) if !staging.is_on() => Route::Driver(Reason::StagingOff),
            (Route::Staging, _) => match missing_kernels.filter(|_| reorders(region)) {
                Some(reason) => Route::Driver(reason),
                None if self.is_capturing().map_err(Reason::QueryFailed)? => {
                    return Err(Reason::Capturing);
                }
                None => Route::Staging,
            },
            (_, Reach::Host(side))
                if sides.may_pack
                    && staging.is_on()
                    && plan::staging_pinned_wins(region, side, setting)
                    && self.is_capturing() == Ok(false) =>
            {
                Route::Staging
            }
            (Route::Kernel, Reach::Host(_)) if self.takes_batch_call(region, copies) => {
                Route::Driver(Reason::FastEnough)
            }
            (Route::Kernel, _) => missing_kernels.map_or(Route::Kernel, Route::Driver),
            _ => route,
        })
    }

    /// The route that the request's first copies would take now, and their number.
    fn route(&mut self, request: Request<'_>) -> (Route, usize) {
        let (Plan { route, count, .. }, Engine { gpu, staging, .. }) =
            (self.plan(request), self.engine);
        let is_busy = route == Route::Staging
            && !reorders(request.region)
            && !staging.has_room(gpu, request.region, count);
        (if is_busy { Route::Driver(Reason::StagingBusy) } else { route }, count)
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

    fn stages_many_pageable_copies(&mut self, request: Request<'_>) -> bool {
        let copies = request.offsets.len();
        if copies < MANY_PAGEABLE_COPIES
            || request.region.bytes().saturating_mul(copies) <= MANY_PAGEABLE_BYTES
        {
            return false;
        }
        let (Ok(sides), SAMPLED_COPIES) = self.identify(request.split_at(SAMPLED_COPIES)[0]) else {
            return false;
        };
        sides.memory.contains(&Memory::Pageable)
            && self.available_route(request.region, sides, copies) == Ok(Route::Staging)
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
            (Route::Driver(reason), sides, _) => unsafe {
                self.send_to_driver(request, reason, sides.map(|sides| sides.memory))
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
            match engine.staging.copy(&step, region, offsets, reorders(region)) {
                Some(result) => self.record_enqueued(offsets.len(), result, Route::Staging),
                None => self.send_to_driver(request, Reason::StagingBusy, Some(sides.memory)),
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

/// Whether the region has an order that no one descriptor can say, which makes the driver very slow.
fn reorders(region: &Region) -> bool {
    Descriptors::of(region).reorders()
}
