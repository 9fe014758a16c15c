//! Makes sure that nothing else uses a call's memory until its copies end.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::sys::{CUstream, CUstreamCaptureStatus};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};
use smallvec::SmallVec;

use super::buffer::{Handle, Home};
use super::capture::{is_capturing, wait_for};
use super::events::{self, BufferEvent};
use super::tracking::Tracking;
use super::{Cudarc, Error, lock};
use crate::cuda::Driver;
use crate::sys::MemoryKind;
use crate::{Copies, Location, Side};

/// The buffers that one safe call has acquired.
pub struct Call<'a> {
    adapter: &'a Cudarc,
    stream: &'a CudaStream,
    is_capturing: bool,
    /// The first side that has pinned memory.
    host_side: Option<Side>,
    device_events: SmallVec<[BufferEvent; 3]>,
    pinned_events: Vec<BufferEvent>,
    others: Vec<OtherContext>,
}

/// An event can be recorded only in its own context. So the buffers of another context are used on their own
/// stream, which the call's stream waits for, and which then waits for the call's.
struct OtherContext {
    stream: Arc<CudaStream>,
    tracking: Arc<Tracking>,
    events: Vec<BufferEvent>,
}

impl<'a> Call<'a> {
    /// Makes the context current, and fails unless the stream may be used.
    pub(super) fn new(adapter: &'a Cudarc, stream: &'a CudaStream) -> Result<Self, Error> {
        let context = adapter.tracking.context();
        if !Arc::ptr_eq(stream.context(), context) {
            return Err(Error::StreamOfOtherContext);
        }
        context.bind_to_thread()?;
        let is_capturing = is_capturing(stream)?;
        if is_capturing && context.is_event_tracking() {
            return Err(Error::CaptureWhileTracking);
        }
        adapter.tracking.needs_events(stream)?;
        let (device_events, pinned_events, others) = Default::default();
        Ok(Self {
            adapter,
            stream,
            is_capturing,
            host_side: None,
            device_events,
            pinned_events,
            others,
        })
    }

    fn context(&self) -> &'a Arc<CudaContext> {
        self.adapter.tracking.context()
    }

    fn add_host(&mut self, side: Side) -> Result<(), Error> {
        self.host_side.get_or_insert(side);
        if self.is_capturing { Err(Error::HostUnderCapture(side)) } else { Ok(()) }
    }

    /// Has the call wait for earlier uses of one of cudarc's buffers.
    pub(super) fn acquire(
        &mut self,
        buffer: &mut Handle<'_>,
        side: Side,
    ) -> Result<Location, Error> {
        let (own_stream, kind) = match buffer.home() {
            Home::Device(stream) if Arc::ptr_eq(stream.context(), self.context()) => {
                let (address, event) = buffer.access(self.stream);
                self.device_events.extend(event);
                return Ok(Location::on_device(address));
            }
            Home::Device(stream) => (stream.clone(), MemoryKind::Device),
            Home::Pinned(owner) => {
                self.add_host(side)?;
                if owner == self.context() {
                    let (address, event) = buffer.access(self.stream);
                    self.pinned_events.extend(event);
                    return Ok(Location::elsewhere(address, MemoryKind::Host));
                }
                (owner.default_stream(), MemoryKind::Host)
            }
        };
        let is_ordered = kind == MemoryKind::Host || own_stream.context().is_event_tracking();
        if !is_ordered {
            return Ok(Location::elsewhere(buffer.access(&own_stream).0, kind));
        }
        if self.is_capturing {
            return Err(Error::CaptureWhileTracking);
        }
        let other = self.other_context(own_stream)?;
        let (address, event) = buffer.access(&other.stream);
        other.events.extend(event);
        Ok(Location::elsewhere(address, kind))
    }

    fn other_context(&mut self, stream: Arc<CudaStream>) -> Result<&mut OtherContext, Error> {
        let is_its = |tracking: &Tracking| Arc::ptr_eq(tracking.context(), stream.context());
        if let Some(index) =
            self.others.iter().position(|other| is_its(&other.tracking) && other.stream == stream)
        {
            return Ok(&mut self.others[index]);
        }
        if stream.capture_status()? != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
            return Err(Error::CaptureWhileTracking);
        }
        let mut met = lock(&self.adapter.other_contexts);
        let tracking = met.iter().find(|tracking| is_its(tracking)).cloned().unwrap_or_else(|| {
            met.retain(|tracking| !tracking.is_abandoned());
            met.push(Tracking::of(stream.context()).into());
            met[met.len() - 1].clone()
        });
        drop(met);
        // Without events, cudarc frees a buffer on the default stream of whichever context is current.
        if stream.context() != self.context() {
            tracking.use_events(&stream).and(self.adapter.tracking.use_events(self.stream))?;
        }
        tracking.needs_events(&stream)?;
        self.others.push(OtherContext { stream, tracking, events: Vec::new() });
        Ok(self.others.last_mut().expect("it was just added"))
    }

    /// Enqueues the copies, and makes later users of the memory wait for them, even if enqueueing fails.
    ///
    /// # Safety
    /// As for `Runtime::submit`.
    pub(super) unsafe fn submit(mut self, copies: Copies<'_, Driver>) -> Result<(), Error> {
        let (stream, context, borrowed_side) =
            (self.stream, self.context(), copies.borrowed_side());
        borrowed_side.into_iter().try_for_each(|side| self.add_host(side))?;
        // SAFETY: the stream is live, and nothing else uses the copies' memory until they end.
        let enqueue =
            |stream: CUstream| unsafe { copies.enqueue(stream.cast()) }.map_err(Error::Copy);
        // Another context may be current by now. Binding this context again also returns the error of a wait for a
        // buffer, which cudarc has only stored.
        let may_have_waited = !self.others.is_empty()
            || self.host_side.is_some()
            || context.is_in_multi_stream_mode();
        if may_have_waited {
            self.others.iter().try_for_each(|other| stream.join(&other.stream))?;
            context.bind_to_thread()?;
        }
        if borrowed_side.is_some() {
            let private = self.adapter.private_streams.take_after(stream)?;
            let pending = Pending { context, stream: private.stream() };
            let (enqueued, waited) = (enqueue(private.stream()), pending.wait());
            self.adapter.private_streams.give_back(private);
            return enqueued.and(waited);
        }

        let refusal =
            || self.host_side.map_or(Error::CaptureWhileTracking, Error::HostUnderCapture);
        let has_begun_capturing = || {
            let forbids_capture = || self.host_side.is_some() || context.is_event_tracking();
            // The null stream cannot be captured.
            let could_begin = !self.is_capturing && !stream.cu_stream().is_null();
            could_begin && forbids_capture() && is_capturing(stream) != Ok(false)
        };
        // Waiting for a buffer's event may have drawn the stream into a capture.
        if may_have_waited && has_begun_capturing() {
            return Err(refusal());
        }
        let pending = Pending { context, stream: stream.cu_stream() };
        let (enqueued, recorded) = (enqueue(stream.cu_stream()), self.record_events());
        // Another thread may have begun a capture, which then has the copy or the records. Waiting for the
        // stream spoils that capture, so that no graph keeps the buffers.
        if has_begun_capturing() {
            let _ = pending.wait();
            return Err(refusal());
        }
        // Where no event can be recorded, waiting for the copy is the only way to protect the memory.
        if recorded.is_err() {
            return enqueued.and(pending.wait());
        }
        std::mem::forget(pending);
        enqueued
    }

    fn record_events(&self) -> Result<(), DriverError> {
        let stream = self.stream;
        // Another thread may have made the context's first stream since the call began.
        let device_events =
            if self.adapter.tracking.needs_events(stream)? { &self.device_events[..] } else { &[] };
        if !(device_events.is_empty() && self.pinned_events.is_empty()) {
            // SAFETY: the buffers are still borrowed, and their context is current.
            unsafe {
                events::record(device_events.iter().chain(&self.pinned_events).copied(), stream)
            }?;
        }
        if self.others.is_empty() {
            return Ok(());
        }
        let copied = stream.record_event(None)?;
        let recorded = self.others.iter().try_for_each(|other| {
            other.stream.wait(&copied)?;
            other.tracking.needs_events(&other.stream)?;
            // SAFETY: as above, since the wait has made that context current.
            unsafe { events::record(other.events.iter().copied(), &other.stream) }
        });
        // SAFETY: the context is live. cudarc's own call would give up at a stored error.
        unsafe { result::ctx::set_current(self.context().cu_ctx()) }.and(recorded)
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("stream", &self.stream).finish_non_exhaustive()
    }
}

/// A stream on which a copy may be running. Only a panic drops this guard, and the drop waits for the stream, so
/// that unwinding cannot end a borrow while the copy uses the memory.
struct Pending<'a> {
    context: &'a CudaContext,
    stream: CUstream,
}

impl Pending<'_> {
    fn wait(self) -> Result<(), Error> {
        let this = std::mem::ManuallyDrop::new(self);
        // SAFETY: a guard is made only for a stream that outlives it.
        unsafe { wait_for(this.context, this.stream) }.map_err(Error::Wait)
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        // SAFETY: as in `wait`.
        let _ = unsafe { wait_for(self.context, self.stream) };
    }
}
