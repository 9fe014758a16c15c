//! Carries out plans. Each module here uses only the modules after it in this list.
//!
//! - `shortcut` enqueues a lone copy whose plan has one step, and caches that step by the copy's geometry.
//! - `call` takes every other copy through the modules below.
//! - `requests` merges like copies and identifies their memory.
//! - `reserve` gets an operation a plan, and the plan its buffers.
//! - `stager` takes an operation through its staging steps, in chunks.
//! - `queue` lets the steps of a batch wait for each other.
//! - `launcher`, `cpu_steps` and `driver_steps` run the steps, and `uploader` and `fetch` bring them their lookups.
//! - `resources` holds a call's stream and buffers, and `engine` holds what lasts between calls.
//!
//! The caller of `enqueue` vouches for the stream and for the memory of all copies. That is why the functions below it
//! are not marked as unsafe.

mod block;
mod call;
mod context;
mod cpu_steps;
mod driver_steps;
mod engine;
mod fetch;
mod launcher;
mod marks;
mod pageable;
mod queue;
mod reports;
mod requests;
mod reserve;
mod resources;
mod shortcut;
mod stager;
mod staging_pool;
mod stream;
mod temporaries;
mod uploader;

use crate::backend::{Handle, Owner};
use crate::error::{Cause, Code, Failure};
use crate::identify::Mappings;
use crate::route::{Reason, Route};
use call::Call;
pub use engine::Engine;
use reports::CallReports;
pub use requests::Item;
use resources::Resources;
use stream::Stream;

/// Whether a call returns before or after its copies have run.
#[derive(Clone, Copy, PartialEq)]
pub enum Completion {
    InStreamOrder,
    /// The call waits for its copies, and so returns their bad indices itself.
    BeforeReturn,
}

impl Engine {
    /// Enqueues the copies. An error has the index of its copy.
    ///
    /// # Safety
    /// The stream must be live, and the copies must be as `Copier::copy_batch` demands.
    pub unsafe fn enqueue<I: Item>(
        &self,
        copies: &[I],
        stream: Handle,
        completion: Completion,
    ) -> Result<(), Failure> {
        self.check_own_copies()?;
        let work = |mut resources: Resources<'_>| {
            let mut mappings =
                Mappings::new(resources.stream.backend, resources.stream.is_capturing);
            let mut reports = CallReports::new(self, completion);
            if completion == Completion::BeforeReturn && resources.stream.is_capturing {
                return Err(Failure::new(Cause::BorrowUnderCapture, None));
            }
            if let ([only], Completion::InStreamOrder) = (copies, completion) {
                if let Some(enqueued) =
                    shortcut::try_enqueue(only, &mut resources, &mut mappings, &mut reports)
                {
                    return enqueued;
                }
            }
            Call::new(resources, reports).run(copies, &mut mappings, completion)
        };
        // SAFETY: the caller vouches for the stream.
        unsafe { self.on_stream(stream, work) }
    }

    /// Plans the copies as `enqueue` would, and describes each plan.
    ///
    /// # Safety
    /// The stream must be live.
    pub unsafe fn routes<I: Item>(
        &self,
        copies: &[I],
        stream: Handle,
    ) -> Result<Vec<Route<Code>>, Failure> {
        let work = |mut resources: Resources<'_>| {
            let mut mappings =
                Mappings::new(resources.stream.backend, resources.stream.is_capturing);
            let (mut routes, empty) =
                (Vec::with_capacity(copies.len()), Route::Driver(Reason::Empty));
            requests::for_each(
                copies,
                &mut mappings,
                resources.stream.is_capturing,
                &mut |request| {
                    let inputs = resources.plan_inputs(
                        request.sides,
                        request.may_overlap,
                        request.share_of_call,
                    );
                    let route = reserve::route(&mut resources, &request.operation, &inputs)?;
                    routes.resize(routes.len().max(request.copies.start), empty);
                    routes.resize(routes.len().max(request.copies.end), route);
                    Ok(())
                },
            )?;
            routes.resize(copies.len(), empty);
            Ok(routes)
        };
        // SAFETY: the caller vouches for the stream.
        unsafe { self.on_stream(stream, work) }
    }

    /// Does `work` with the stream's context current. A stream of another context gets an engine of its own.
    ///
    /// # Safety
    /// The stream must be live.
    unsafe fn on_stream<T>(
        &self,
        stream: Handle,
        work: impl FnOnce(Resources<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        // SAFETY: the caller vouches for the stream.
        let owner = unsafe { self.backend.owner_of(stream) }
            .map_err(Failure::during("asking about the stream"));
        let other;
        let (engine, is_current) = match owner.map_err(|failure| failure.or_at(0))? {
            Owner::Own { is_current } => (self, is_current),
            Owner::Other(backend) => {
                other = self.for_one_call(backend);
                (&other, false)
            }
        };
        // SAFETY: the caller vouches for the stream, which is this back end's.
        let stream = unsafe { Stream::new(&*engine.backend, stream, is_current) }
            .map_err(|failure| failure.or_at(0))?;
        work(Resources::new(engine, stream))
    }
}
