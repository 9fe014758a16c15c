//! Decides whether the buffers of a `CudaContext` need their events.
//!
//! cudarc uses them only while the context has a stream from `new_stream`. That leaves two holes: such a
//! stream can be dropped with a copy in flight, and the default streams of two threads do not wait for
//! each other. So once a copy uses any stream but the null stream, the copiers keep a stream of their own alive. Before that
//! they make none, since events slow down every call in the context.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DriverError};

use super::capture::relaxed;
use super::lock;
use crate::cuda::CU_STREAM_PER_THREAD;

/// The state of each context that a copier uses. Two `CudaContext`s for one GPU compare as equal, but each
/// counts only its own streams, so they are told apart by address.
static CONTEXTS: Mutex<Vec<Arc<State>>> = Mutex::new(Vec::new());

/// One copier's share of a context's state.
#[derive(Debug)]
pub struct Tracking(Option<Arc<State>>);

#[derive(Debug)]
struct State {
    context: Arc<CudaContext>,
    /// Whether a copy has run on the null stream without events.
    has_gone_without: AtomicBool,
    kept: Mutex<Kept>,
}

#[derive(Debug, Default)]
struct Kept {
    stream: Option<Arc<CudaStream>>,
    /// It follows the copies that ran without events, and is dropped once it has passed.
    barrier: Option<CudaEvent>,
}

/// A number that no other live stream has. It is 0 for the null stream.
pub fn identity_of(stream: &CudaStream) -> usize {
    // The odd numbers are no stream's address.
    static NEXT_THREAD: AtomicUsize = AtomicUsize::new(1);
    thread_local!(static THREAD: usize = NEXT_THREAD.fetch_add(2, SeqCst));
    match stream.cu_stream().addr() {
        address if address == CU_STREAM_PER_THREAD.addr() => THREAD.with(|number| *number),
        address => address,
    }
}

impl Tracking {
    pub fn of(context: &Arc<CudaContext>) -> Self {
        let mut contexts = lock(&CONTEXTS);
        let known = contexts.iter().find(|state| Arc::ptr_eq(&state.context, context)).cloned();
        Self(known.or_else(|| {
            let (has_gone_without, kept) = Default::default();
            contexts.push(Arc::new(State { context: context.clone(), has_gone_without, kept }));
            contexts.last().cloned()
        }))
    }

    fn state(&self) -> &State {
        self.0.as_ref().expect("the state is there until the drop")
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        &self.state().context
    }

    /// Whether nothing but this state still holds the context.
    pub fn is_abandoned(&self) -> bool {
        let kept = lock(&self.state().kept);
        Arc::strong_count(self.context())
            == 1 + usize::from(kept.stream.is_some()) + usize::from(kept.barrier.is_some())
    }

    /// Whether a copy on this stream must use its buffers' events. If so, cudarc uses them too from now on.
    pub fn needs_events(&self, stream: &CudaStream) -> Result<bool, DriverError> {
        let State { context, has_gone_without, .. } = self.state();
        if !context.is_event_tracking() {
            return Ok(false);
        }
        // Only the null stream is in order with every thread's default stream.
        if !context.is_in_multi_stream_mode() && stream.cu_stream().is_null() {
            if !has_gone_without.load(SeqCst) {
                has_gone_without.store(true, SeqCst);
            }
            return Ok(false);
        }
        self.use_events(stream).map(|()| true)
    }

    /// Switches the context to events for good, and makes the stream wait for the copies that had none.
    pub fn use_events(&self, stream: &CudaStream) -> Result<(), DriverError> {
        let State { context, has_gone_without, kept, .. } = self.state();
        let mut kept = lock(kept);
        if kept.stream.is_none() && context.is_event_tracking() {
            let new = context.new_stream()?;
            let barrier =
                has_gone_without.load(SeqCst).then(|| context.default_stream().record_event(None));
            *kept = Kept { barrier: barrier.transpose()?, stream: Some(new) };
        }
        kept.barrier.take_if(|barrier| relaxed(|| barrier.is_complete()));
        kept.barrier.iter().try_for_each(|barrier| stream.wait(barrier))
    }
}

/// The context's last copier waits for the copies that only its state keeps in order.
impl Drop for Tracking {
    fn drop(&mut self) {
        let mut contexts = lock(&CONTEXTS);
        let Some(state) = self.0.take().filter(|state| Arc::strong_count(state) == 2) else {
            return;
        };
        contexts.retain(|other| !Arc::ptr_eq(other, &state));
        if state.context.is_event_tracking() && lock(&state.kept).stream.is_some() {
            // An error that cudarc has stored would make it skip the wait. It is stored again afterwards.
            let stored = state.context.check_err();
            state.context.record_err(state.context.synchronize().and(stored));
        }
    }
}
