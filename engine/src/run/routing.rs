//! Finds a request's route. It joins what the memory is, what would be fastest, and what is open now.

use super::{Call, Engine, Request};
use crate::memory::{self, Sides};
use crate::plan::{self, Memory, Reach, Setting};
use crate::route::{Reason, Route};
use crate::shape::{Descriptors, Region};

/// From this many pageable copies, asking about each address takes about as long as packing it. So the
/// call waits for its stream once, after which it need ask only once for each granule of addresses.
const MANY_PAGEABLE_BYTES: usize = 4 << 20;
const MANY_PAGEABLE_COPIES: usize = 1024;
const SAMPLED_COPIES: usize = 64;

/// The route of a request's first `count` copies. The sides are known unless their proof failed.
pub(super) struct Plan {
    pub route: Route,
    pub sides: Option<Sides>,
    pub count: usize,
}

impl Call<'_> {
    pub(super) fn check_contexts(&mut self) -> Result<(), Reason> {
        // SAFETY: the stream is live.
        let check = || unsafe { memory::check_contexts(&self.engine.gpu, self.stream) };
        *self.is_in_context.get_or_insert_with(check)
    }

    /// What the sides of the request's first copy are, and how many copies have the same.
    pub(super) fn identify(&mut self, request: Request<'_>) -> (Result<Sides, Reason>, usize) {
        match self.check_contexts() {
            Ok(()) => self.mappings.identify(request.region, request.offsets, request.kinds),
            Err(reason) => (Err(reason), request.offsets.len()),
        }
    }

    pub(super) fn setting(&self, copies: usize) -> Setting {
        Setting { copies, batch_len: self.batch_len, threads: self.engine.staging.threads.count() }
    }

    pub(super) fn plan(&mut self, request: Request<'_>) -> Plan {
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
        // SAFETY: the stream is live.
        let batch_call =
            || unsafe { self.engine.batch_call_for(region, copies, sides.to_device, self.stream) };
        let route = plan::choose_route(region, sides.memory, setting);
        Ok(match (route, Reach::of(sides.memory)) {
            (Route::Driver(Reason::HostToHost), _) => return Err(Reason::HostToHost),
            (Route::Staging, _) if !staging.is_on() => Route::Driver(Reason::StagingOff),
            (Route::Staging, _) => {
                match missing_kernels.filter(|_| Descriptors::of(region).reorders()) {
                    Some(reason) => Route::Driver(reason),
                    None if self.is_capturing().map_err(Reason::QueryFailed)? => {
                        return Err(Reason::Capturing);
                    }
                    None => Route::Staging,
                }
            }
            (_, Reach::Host(side))
                if sides.may_pack
                    && staging.is_on()
                    && plan::staging_pinned_wins(region, side, setting)
                    && self.is_capturing() == Ok(false) =>
            {
                Route::Staging
            }
            (Route::Kernel, Reach::Host(side))
                if plan::batch_call_keeps_up(region, side) && batch_call().is_some() =>
            {
                Route::Driver(Reason::FastEnough)
            }
            (Route::Kernel, _) => missing_kernels.map_or(Route::Kernel, Route::Driver),
            _ => route,
        })
    }

    /// The route that the request's first copies would take now, and their number.
    pub(super) fn route(&mut self, request: Request<'_>) -> (Route, usize) {
        let (Plan { route, count, .. }, Engine { gpu, staging, .. }) =
            (self.plan(request), self.engine);
        let is_busy = route == Route::Staging && !staging.has_room(gpu, request.region, count);
        (if is_busy { Route::Driver(Reason::StagingBusy) } else { route }, count)
    }

    pub(super) fn stages_many_pageable_copies(&mut self, request: Request<'_>) -> bool {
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
}
