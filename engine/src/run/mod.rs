//! The one path that every request takes: from its normal form, through what its sides are and the
//! route that follows from that, to the driver, the kernels or staging.

mod batch;
pub mod cpu;
mod kernels;
mod staging;
mod views;

use gpu_memcpy_sys::cuda::{CUresult, CUstream};
use gpu_memcpy_sys::{CudaResult, MemoryKind, Transfer};

use crate::gpu::Gpu;
use crate::memory::{self, Mappings, Sides};
use crate::options::Options;
use crate::plan::{self, Memory, Reach};
use crate::route::{Reason, Route};
use crate::shape::{Descriptors, Offset, Region};
use kernels::{Kernels, Launcher};
use staging::{GpuStep, Staging};

/// What a copier keeps between calls.
pub struct Engine {
    pub gpu: Gpu,
    pub kernels: Result<Kernels, Reason>,
    pub staging: Option<Staging>,
}

impl Engine {
    pub fn new(gpu: Gpu, options: &Options) -> Self {
        let kernels = if options.kernels {
            Kernels::load(&gpu).map_err(Reason::JitFailed)
        } else {
            Err(Reason::KernelsOff)
        };
        Self { gpu, kernels, staging: Staging::new(options) }
    }
}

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
        // SAFETY: no route leads to the launcher before the contexts have been checked.
        let launcher = kernels
            .as_ref()
            .map(|kernels| unsafe { Launcher::new(gpu, kernels, stream) })
            .map_err(|reason| *reason);
        Self {
            engine,
            stream,
            batch_len: 1,
            enqueued: 0,
            is_in_context: None,
            mappings: Mappings::new(gpu),
            launcher,
        }
    }

    /// What the sides of the request's first copy are, and how many copies have the same.
    fn identify(&mut self, request: Request<'_>) -> (Result<Sides, Reason>, usize) {
        // SAFETY: the stream is live.
        let check = || unsafe { memory::check_contexts(&self.engine.gpu, self.stream) };
        match *self.is_in_context.get_or_insert_with(check) {
            Ok(()) => self.mappings.identify(request.region, request.offsets, request.kinds),
            Err(reason) => (Err(reason), request.offsets.len()),
        }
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
        let missing_kernels = self.launcher.as_ref().err().copied();
        let route = match plan::choose_route(request.region, count, sides.memory, self.batch_len) {
            Route::Driver(Reason::HostToHost) => return unproven(Reason::HostToHost),
            Route::Kernel => missing_kernels.map_or(Route::Kernel, Route::Driver),
            Route::Staging if self.engine.staging.is_none() => Route::Driver(Reason::StagingOff),
            Route::Staging => {
                match (missing_kernels.filter(|_| reorders(request.region)), self.is_capturing()) {
                    (Some(reason), _) => Route::Driver(reason),
                    (_, Ok(false)) => Route::Staging,
                    (_, Ok(true)) => return unproven(Reason::Capturing),
                    (_, Err(status)) => return unproven(Reason::QueryFailed(status)),
                }
            }
            route => route,
        };
        Plan { route, sides: Some(sides), count }
    }

    /// The route that the request's first copy would take now.
    fn route(&mut self, request: Request<'_>) -> Route {
        match (self.plan(request).route, &self.engine.staging) {
            (Route::Staging, Some(staging))
                if !reorders(request.region) && !staging.has_room(&self.engine.gpu) =>
            {
                Route::Driver(Reason::StagingBusy)
            }
            (route, _) => route,
        }
    }

    /// Enqueues a request. Some of its copies may wait for `flush`.
    ///
    /// # Safety
    /// As for `Copier::copy`, at each offset.
    unsafe fn copy(&mut self, mut request: Request<'_>) -> Result<(), Failure> {
        while !request.offsets.is_empty() {
            let plan = self.plan(request);
            let [planned, rest] = request.split_at(plan.count);
            // SAFETY: the caller's promise is the same, and the plan is that of these copies.
            unsafe { self.run(&plan, planned) }?;
            request = rest;
        }
        Ok(())
    }

    /// # Safety
    /// As for `copy`, and the plan must be that of the whole request.
    unsafe fn run(&mut self, plan: &Plan, request: Request<'_>) -> Result<(), Failure> {
        let Request { region, offsets, .. } = request;
        match (plan.route, plan.sides, &mut self.launcher, &self.engine.staging) {
            (Route::Kernel, Some(Sides { memory, to_device }), Ok(launcher), _) => {
                let on_device = if to_device == [0; 2] { region } else { &region.moved(to_device) };
                self.enqueued += offsets.len();
                // SAFETY: the plan has proven every span.
                let result = unsafe {
                    launcher.copy(on_device, offsets, Reach::of(memory), self.batch_len > 1)
                };
                result.map_err(|status| Failure {
                    index: self.enqueued - launcher.waiting,
                    status,
                    route: Route::Kernel,
                })
            }
            (Route::Staging, Some(sides), _, Some(staging)) => {
                self.flush()?;
                let step = GpuStep {
                    engine: self.engine,
                    stream: self.stream,
                    sides: sides.memory,
                    kinds: request.kinds,
                };
                // SAFETY: the plan has proven the device's side and the stream. The caller vouches for the other side.
                match unsafe { staging.copy(&step, region, offsets, reorders(region)) } {
                    Some(result) => self.count(offsets.len(), result, Route::Staging),
                    // SAFETY: the caller's promise is the same.
                    None => unsafe { self.send_to_driver(request, Reason::StagingBusy, true) },
                }
            }
            // SAFETY: the caller's promise is the same.
            (Route::Driver(reason), sides, ..) => unsafe {
                self.send_to_driver(request, reason, sides.is_some())
            },
            _ => unreachable!("a plan has what its route needs"),
        }
    }

    /// The driver goes row by row even where rows adjoin, so it gets a proven transfer merged. It
    /// gets any other as the caller gave it, and so does one whose merged pitch would be too large.
    ///
    /// # Safety
    /// As for `copy`.
    unsafe fn send_to_driver(
        &mut self,
        request: Request<'_>,
        reason: Reason,
        is_proven: bool,
    ) -> Result<(), Failure> {
        let descriptors = Descriptors::of(request.region);
        // SAFETY: the caller vouches for every copy.
        unsafe {
            match request.transfers.filter(|_| !is_proven || descriptors.count() > 1) {
                Some(transfers) => {
                    transfers.iter().try_for_each(|transfer| self.send([*transfer], reason))
                }
                None => request.offsets.iter().try_for_each(|offset| {
                    self.send(descriptors.transfers(*offset, request.kinds), reason)
                }),
            }
        }
    }

    /// Gives the driver the parts of one copy.
    ///
    /// # Safety
    /// As for `Copier::copy`.
    unsafe fn send<'t>(
        &mut self,
        parts: impl IntoIterator<Item = Transfer<'t>>,
        reason: Reason,
    ) -> Result<(), Failure> {
        // SAFETY: the caller's promise is the same.
        let result = unsafe { self.engine.gpu.copy(parts, self.stream) };
        match &mut self.launcher {
            // The table's copies came before this one, so they go out even if it failed.
            Ok(launcher) if launcher.waiting > 0 && result.is_ok() => launcher.waiting += 1,
            _ => self.flush()?,
        }
        self.count(1, result, Route::Driver(reason))
    }

    /// Launches the copies that wait in a table.
    fn flush(&mut self) -> Result<(), Failure> {
        let Ok(launcher) = &mut self.launcher else { return Ok(()) };
        launcher.flush().map_err(|status| Failure {
            index: self.enqueued - launcher.waiting,
            status,
            route: Route::Kernel,
        })
    }

    /// Counts some more copies as enqueued, or reports that the first of them failed.
    fn count(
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
