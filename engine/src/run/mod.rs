//! Carries out plans. Copies, batches, views and fills all take one way through here: an operation's
//! memory is identified, a plan is made and gets its buffers, and its steps are run.
//!
//! Whoever makes a [`Call`] vouches for its stream and for the memory of all its copies. That is why
//! its methods are not marked as unsafe.

mod batch;
mod block;
mod buffers;
mod chunks;
mod context;
mod engine;
mod launcher;
mod lists;
mod marks;
mod pageable;
mod planning;
mod reports;
mod slots;
mod steps;
mod stream;
mod temporaries;
mod unplanned;

use std::borrow::Cow;

use crate::backend::{Handle, Owner};
use crate::error::{Cause, Code, Failure};
use crate::facts::{Claim, Claims, Memory, Sides};
use crate::memory::Mappings;
use crate::plan::obvious_worker;
use crate::route::{Reason, Route};
use crate::shape::{DST, Operation};
pub use batch::Item;
use buffers::Buffers;
pub use engine::Engine;
use reports::CallReports;
use steps::Waiting;
use stream::Stream;

struct Call<'a> {
    /// The engine of the stream's context, and that of the copier. They differ only for another context's stream.
    engine: &'a Engine,
    own_engine: &'a Engine,
    kernels: Result<&'a [Handle], Reason<Code>>,
    stream: Stream<'a>,
    /// Whether the caller waits for all of the call's copies.
    is_awaited: bool,
    reports: CallReports,
    /// This and `waiting` are made on first use, since most small calls need neither.
    mappings: Option<Mappings<'a>>,
    buffers: Buffers,
    /// How many copies the call has, and how many of them are enqueued or waiting.
    total: usize,
    done: usize,
    waiting: Option<Waiting<'a>>,
    /// If this is set, nothing is copied, and each copy only adds its route.
    routes: Option<&'a mut Vec<Route<Code>>>,
}

/// What a caller knows who has just made the stream's context current.
#[derive(Clone, Copy)]
pub struct Prepared {
    pub is_capturing: bool,
    /// Whether the caller is going to wait for the copies, so that the call should return their bad indices.
    pub is_awaited: bool,
}

/// One copy, or several like ones that are each an entry of the operation.
#[derive(Clone, Copy)]
struct Request<'r, 'a> {
    /// It is borrowed if it outlives the call.
    operation: &'r Cow<'a, Operation>,
    claims: Claims,
    copies: usize,
    may_overlap: bool,
    is_view: bool,
}

impl Engine {
    /// Enqueues the copies, or with `routes` only describes them. An error has the index of its copy.
    ///
    /// # Safety
    /// The stream must be live. If `prepared` is given, the stream must belong to this engine's context,
    /// which must be current. Without `routes`, the copies must be as `Copier::copy_batch` demands.
    #[inline]
    pub unsafe fn run<I: Item>(
        &self,
        copies: &[I],
        stream: Handle,
        prepared: Option<Prepared>,
        routes: Option<&mut Vec<Route<Code>>>,
    ) -> Result<(), Failure> {
        if routes.is_none() {
            self.check_own_copies()?;
        }
        let is_capturing = prepared.map(|prepared| prepared.is_capturing);
        let at_first = |failure: Failure| failure.at(Some(0));
        let owner = match is_capturing {
            Some(_) => Ok(Owner::Own { is_current: true }),
            // SAFETY: the caller vouches for the stream.
            None => unsafe { self.backend.owner_of(stream) }
                .map_err(Failure::during("asking about the stream")),
        };
        let other;
        let (engine, is_current) = match owner.map_err(at_first)? {
            Owner::Own { is_current } => (self, is_current),
            Owner::Other(backend) => {
                other = self.for_one_call(backend);
                (&other, false)
            }
        };
        // SAFETY: as above, and the stream is this back end's.
        let stream = unsafe { Stream::new(&*engine.backend, stream, is_current, is_capturing) }
            .map_err(at_first)?;
        let mut call = Call {
            engine,
            own_engine: self,
            kernels: engine.kernels(),
            stream,
            is_awaited: prepared.is_some_and(|prepared| prepared.is_awaited),
            reports: CallReports::default(),
            mappings: None,
            buffers: Buffers::default(),
            total: copies.len(),
            done: 0,
            waiting: None,
            routes,
        };

        let submitted = call.submit_all(copies).map_err(|failure| failure.or_at(call.done));
        let flushed = call.flush();
        let finished = call.stream.finish_with_pageable_memory().map_err(at_first);
        flushed.and(submitted).and(finished).and(call.reports.finish(&mut call.stream))
    }
}

impl<'a> Call<'a> {
    #[inline]
    fn submit(&mut self, request: Request<'_, 'a>) -> Result<(), Failure> {
        let (sides, entries) = match request.claims.sides {
            [Claim::Known(src), Claim::Known(dst)] if !request.operation.has_lists() => {
                (Sides::of([src, dst]), 1)
            }
            _ => self.mappings().first_run(request.operation, request.claims)?,
        };
        match obvious_worker(request.operation, sides, request.may_overlap, self.kernels.is_ok()) {
            Some(worker) if self.routes.is_none() => {
                self.add_only_step(worker, request.operation, sides).map(|()| self.done += 1)
            }
            _ => self.plan_each_run(request, (sides, entries)),
        }
    }

    #[cold]
    fn mappings(&mut self) -> &mut Mappings<'a> {
        self.mappings
            .get_or_insert_with(|| Mappings::new(self.stream.backend, self.stream.is_capturing))
    }

    #[cold]
    fn plan_each_run(
        &mut self,
        request: Request<'_, '_>,
        first: (Sides, usize),
    ) -> Result<(), Failure> {
        let (operation, Request { copies, may_overlap, .. }) = (&**request.operation, request);
        let (runs, mut proven) = self.mappings().all_runs(operation, request.claims, first);
        let mut usable = runs.len();
        if request.is_view && self.stream.is_capturing {
            let pageable = |run: usize| {
                Some((
                    run,
                    runs[run].0.memory.iter().position(|memory| *memory == Memory::Pageable)?,
                ))
            };
            if let Some((run, side)) = (0..runs.len()).find_map(pageable) {
                (usable, proven) =
                    (run, Err(Failure::new(Cause::PageableUnderCapture, None).on(side)));
            }
        }
        // One copy is done whole or not at all.
        if copies == 1 && proven.is_err() {
            return proven;
        }
        if may_overlap && runs.len() > 1 {
            return Err(Failure::new(Cause::OverlapAcrossMemories, None));
        }

        let (entries, mut first) = (operation.entry_count(), 0);
        for &(sides, len) in &runs[..usable] {
            let cut = (len < entries).then(|| operation.entries(first..first + len));
            let part = cut.as_ref().unwrap_or(operation);
            let facts = self.facts(
                sides,
                may_overlap,
                (copies * len) as f64 / (entries * self.total) as f64,
            );
            if self.routes.is_some() {
                let route = self.route(part, &facts)?;
                self.add_routes(route, if copies > 1 { len } else { (first == 0).into() });
            } else {
                let result = self.with_reports(part, sides).and_then(|part| {
                    self.keep_order_of_pageable(&part, sides, request.claims.is_joined)?;
                    self.perform(&part, &facts)
                });
                result.map_err(|failure| {
                    if copies == 1 && first > 0 { failure.midway() } else { failure }
                })?;
            }
            first += len;
            self.done += if copies > 1 { len } else { (first == entries).into() };
        }
        proven
    }

    /// The operation, with lists that report their bad indices.
    fn with_reports<'o>(
        &mut self,
        operation: &'o Operation,
        sides: Sides,
    ) -> Result<Cow<'o, Operation>, Failure> {
        if !operation.has_unchecked_indices() {
            return Ok(Cow::Borrowed(operation));
        }
        let is_awaited =
            !self.stream.is_capturing && (self.is_awaited || sides.memory[DST] == Memory::Pageable);
        self.reports.attach(operation, is_awaited, self.own_engine, &self.stream).map(Cow::Owned)
    }

    #[cold]
    fn count_done(&mut self, reason: Reason<Code>) {
        self.add_routes(Route::Driver(reason), 1);
        self.done += 1;
    }

    fn add_routes(&mut self, route: Route<Code>, count: usize) {
        self.routes.iter_mut().for_each(|routes| routes.extend(std::iter::repeat_n(route, count)));
    }
}
