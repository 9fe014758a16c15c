//! Makes sure that nothing else uses a call's memory until its copies end.

use std::sync::Arc;

use cudarc::driver::sys::CUstreamCaptureStatus;
use cudarc::driver::{CudaStream, DriverError, result};
use gpu_memcpy_sys::cuda::Driver;
use gpu_memcpy_sys::{MemoryKind, Side};
use smallvec::SmallVec;

use super::buffer::{Home, Owned};
use super::capture::{is_capturing, wait_for};
use super::events::{self, BufferEvent};
use super::tracking::Tracking;
use super::{Copier, Error};
use crate::ViewCopy;
use crate::backend::Open;
use crate::error::Failure;
use crate::facts::{Claim, Memory};
use crate::hint::{cold_path, unlikely};
use crate::lock::lock;
use crate::run::Prepared;

/// The memory of one call. Its buffers must stay borrowed for as long as this exists.
pub struct Uses<'a> {
    copier: &'a Copier,
    stream: &'a CudaStream,
    is_capturing: bool,
    /// The first side that is host memory, and whether any side is borrowed host memory.
    host_side: Option<Side>,
    borrows_host: bool,
    device_events: SmallVec<[BufferEvent; 3]>,
    pinned_events: Vec<BufferEvent>,
    others: Vec<OtherContext>,
}

/// An event can be recorded only in its own context. So the buffers of another one are used on their own
/// stream, which the call's stream waits for, and which then waits for the call's.
struct OtherContext {
    stream: Arc<CudaStream>,
    tracking: Arc<Tracking>,
    events: Vec<BufferEvent>,
}

impl<'a> Uses<'a> {
    /// Makes the context current, and fails unless the stream may be used.
    #[inline]
    pub fn new(copier: &'a Copier, stream: &'a CudaStream) -> Result<Self, Error> {
        let context = copier.context();
        if !Arc::ptr_eq(stream.context(), context) {
            return Err(Error::StreamOfOtherContext);
        }
        context.bind_to_thread()?;
        let is_capturing = is_capturing(stream)?;
        if is_capturing && context.is_event_tracking() {
            return Err(Error::CaptureWhileTracking);
        }
        copier.tracking.needs_events(stream)?;
        let (device_events, pinned_events, others) = Default::default();
        Ok(Self {
            copier,
            stream,
            is_capturing,
            host_side: None,
            borrows_host: false,
            device_events,
            pinned_events,
            others,
        })
    }

    #[cold]
    pub fn add_borrowed(&mut self, side: Side) -> Result<(), Error> {
        self.borrows_host = true;
        self.add_host(side)
    }

    fn add_host(&mut self, side: Side) -> Result<(), Error> {
        self.host_side.get_or_insert(side);
        if self.is_capturing { Err(Error::HostUnderCapture(side)) } else { Ok(()) }
    }

    /// Has the call wait for earlier uses of one of cudarc's buffers. Returns its address, and what it is.
    #[inline(always)]
    pub fn add(&mut self, buffer: &mut Owned<'_>, side: Side) -> Result<(usize, Claim), Error> {
        match buffer.home() {
            Home::Device(stream) if Arc::ptr_eq(stream.context(), self.stream.context()) => {
                let (address, event) = buffer.access(self.stream);
                event.into_iter().for_each(|event| self.device_events.push(event));
                Ok((address, Claim::Known(Memory::Device)))
            }
            _ => self.add_pinned_or_foreign(buffer, side),
        }
    }

    #[cold]
    fn add_pinned_or_foreign(
        &mut self,
        buffer: &mut Owned<'_>,
        side: Side,
    ) -> Result<(usize, Claim), Error> {
        let (own_stream, kind) = match buffer.home() {
            Home::Device(stream) => (stream.clone(), MemoryKind::Device),
            Home::Pinned(owner) => {
                self.add_host(side)?;
                if owner == self.copier.context() {
                    let (address, event) = buffer.access(self.stream);
                    self.pinned_events.extend(event);
                    return Ok((address, Claim::Declared(MemoryKind::Host)));
                }
                (owner.default_stream(), MemoryKind::Host)
            }
        };
        let is_ordered = kind == MemoryKind::Host || own_stream.context().is_event_tracking();
        if !is_ordered {
            return Ok((buffer.access(&own_stream).0, Claim::Declared(kind)));
        }
        if self.is_capturing {
            return Err(Error::CaptureWhileTracking);
        }
        let other = self.other_context(own_stream)?;
        let (address, event) = buffer.access(&other.stream);
        other.events.extend(event);
        Ok((address, Claim::Declared(kind)))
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
        let mut met = lock(&self.copier.other_contexts);
        let tracking = met.iter().find(|tracking| is_its(tracking)).cloned().unwrap_or_else(|| {
            met.retain(|tracking| !tracking.is_abandoned());
            met.push(Tracking::of(stream.context()).into());
            met[met.len() - 1].clone()
        });
        drop(met);
        // Without events, cudarc frees a buffer on the default stream of whichever context is current.
        if stream.context() != self.copier.context() {
            tracking.use_events(&stream).and(self.copier.tracking.use_events(self.stream))?;
        }
        tracking.needs_events(&stream)?;
        self.others.push(OtherContext { stream, tracking, events: Vec::new() });
        Ok(self.others.last_mut().expect("it was just added"))
    }

    /// Enqueues the copies, and makes later users of the memory wait for them, even if that fails. Only an
    /// error of a batch has an index.
    ///
    /// # Safety
    /// The copies must be independent, use only this call's memory, and write valid elements.
    pub unsafe fn enqueue(&self, copies: &[ViewCopy<'_>], is_batch: bool) -> Result<(), Error> {
        let Self { copier, stream, .. } = *self;
        let prepared = Prepared { is_capturing: self.is_capturing, is_awaited: self.borrows_host };
        let enqueue = |stream: &CudaStream| {
            let handle = Driver::handle(stream.cu_stream().cast());
            // SAFETY: the caller vouches for the copies, and nothing else uses their memory until they end.
            unsafe { copier.copier.engine.run(copies, handle, Some(prepared), None) }
        };
        let error = |failure: Failure| {
            Error::Copy(if is_batch { failure } else { failure.at(None) }.typed())
        };
        // Another context may be current by now. Binding this one again also returns the error of a wait for a
        // buffer, which cudarc has only stored.
        let may_have_waited = !self.others.is_empty()
            || self.host_side.is_some()
            || copier.context().is_in_multi_stream_mode();
        if unlikely(may_have_waited) {
            self.others.iter().try_for_each(|other| stream.join(&other.stream))?;
            copier.context().bind_to_thread()?;
        }
        if unlikely(self.borrows_host) {
            let private = copier.private_streams.take_after(stream)?;
            let pending = Pending(&private.stream);
            let enqueued = enqueue(&private.stream);
            let waited = pending.wait();
            copier.private_streams.give_back(private);
            return enqueued.map_err(error).and(waited);
        }

        let refusal =
            || self.host_side.map_or(Error::CaptureWhileTracking, Error::HostUnderCapture);
        let has_begun_capturing = || {
            let forbids_capture =
                || self.host_side.is_some() || copier.context().is_event_tracking();
            // The null stream cannot be captured.
            let could_begin = !self.is_capturing && !stream.cu_stream().is_null();
            could_begin && forbids_capture() && is_capturing(stream) != Ok(false)
        };
        // Waiting for a buffer's event may have drawn the stream into a capture.
        if unlikely(may_have_waited) && has_begun_capturing() {
            return Err(refusal());
        }
        let pending = Pending(stream);
        let enqueued = enqueue(stream);
        let recorded = self.record_events();
        // Another thread may have begun a capture, which then has the copy or the records. Waiting for the
        // stream spoils that capture, so that no graph keeps the buffers.
        if unlikely(has_begun_capturing()) {
            let _ = pending.wait();
            return Err(refusal());
        }
        // Where no event can be recorded, waiting for the copy is the only way to protect the memory.
        if unlikely(recorded.is_err()) {
            return enqueued.map_err(error).and(pending.wait());
        }
        std::mem::forget(pending);
        enqueued.map_err(error)
    }

    #[inline]
    fn record_events(&self) -> Result<(), DriverError> {
        let Self { copier, stream, .. } = *self;
        // Another thread may have made the context's first stream since the call began.
        let device_events =
            if copier.tracking.needs_events(stream)? { &self.device_events[..] } else { &[] };
        if unlikely(!(device_events.is_empty() && self.pinned_events.is_empty())) {
            // SAFETY: the buffers are still borrowed, and their context is current.
            unsafe {
                events::record(device_events.iter().chain(&self.pinned_events).copied(), stream)
            }?;
        }
        if self.others.is_empty() {
            return Ok(());
        }
        cold_path();
        let copied = stream.record_event(None)?;
        let recorded = self.others.iter().try_for_each(|other| {
            other.stream.wait(&copied)?;
            other.tracking.needs_events(&other.stream)?;
            // SAFETY: as above, since the wait has made that context current.
            unsafe { events::record(other.events.iter().copied(), &other.stream) }
        });
        // SAFETY: the context is live. cudarc's own call would give up at a stored error.
        unsafe { result::ctx::set_current(copier.context().cu_ctx()) }.and(recorded)
    }
}

/// A stream on which a copy may be running. Only a panic drops this, and the drop waits for the stream, so
/// that unwinding cannot end a borrow while the copy uses the memory.
struct Pending<'a>(&'a CudaStream);

impl Pending<'_> {
    fn wait(self) -> Result<(), Error> {
        wait_for(std::mem::ManuallyDrop::new(self).0).map_err(Error::Wait)
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let _ = wait_for(self.0);
    }
}
