//! One call's stream, and what the call knows about the work on it.
//!
//! Every use of the user's stream keeps three rules.
//!
//! 1. Nothing of the stream outlives the call. An `Event` borrows from the call, and a later call learns of the stream's
//!    progress only from a `Mark`.
//! 2. The stream's earlier work includes the null stream's, unless the stream is non-blocking. So only this module asks
//!    whether a user's stream is idle, or waits for it.
//! 3. No other stream of the user's is touched, not even by a question.

use std::cell::{Cell, OnceCell};
use std::ffi::c_void;

use gpu_memcpy_sys::Transfer;

use crate::backend::{Backend, Handle, RELAXED_CAPTURE, Status};
use crate::error::Failure;
use crate::memory::Memory;

/// HIP links each pending copy between GPUs to the copy before it, and frees the chain by recursion. Some 30,000
/// links overflow a thread's stack. NVIDIA's driver makes a caller wait at about 1,000 pending operations anyway.
const MAX_PENDING_COPIES: usize = 2048;

pub struct Stream<'a> {
    pub backend: &'a dyn Backend,
    pub handle: Handle,
    pub is_capturing: bool,
    id: OnceCell<Option<u64>>,
    is_blocking: OnceCell<bool>,
    /// Whether the work from before the call is done, once that has been asked.
    has_caught_up: Option<bool>,
    /// What the call's own work, since the last wait, may still be using.
    pub uses_pageable: bool,
    pub uses_heap: bool,
    pending_copies: usize,
    /// What dropping this has to restore.
    entered: Option<Handle>,
    capture_mode: Cell<Option<u32>>,
}

impl<'a> Stream<'a> {
    /// Makes the back end current, if it is not, until the result is dropped.
    ///
    /// # Safety
    /// The stream must be the back end's, and stay live for as long.
    pub unsafe fn new(
        backend: &'a dyn Backend,
        handle: Handle,
        is_current: bool,
    ) -> Result<Self, Failure> {
        let entered = (!is_current)
            .then(|| backend.enter())
            .transpose()
            .map_err(Failure::during("switching to the stream's GPU"))?;
        let capture_mode = Cell::new(None);
        let mut stream = Self {
            backend,
            handle,
            is_capturing: false,
            id: OnceCell::new(),
            is_blocking: OnceCell::new(),
            has_caught_up: None,
            uses_pageable: false,
            uses_heap: false,
            pending_copies: 0,
            entered,
            capture_mode,
        };
        // SAFETY: the caller vouches for the stream.
        stream.is_capturing = unsafe { backend.is_capturing(handle) }
            .map_err(Failure::during("asking about the stream"))?;
        Ok(stream)
    }

    /// The back end, for calls that wait or allocate. From now on those break no thread's capture.
    pub fn relaxed(&self) -> &'a dyn Backend {
        if self.capture_mode.get().is_none() {
            self.capture_mode.set(self.backend.exchange_capture_mode(RELAXED_CAPTURE).ok());
        }
        self.backend
    }

    /// A number that no other stream has while this stream has work, if the library can give one.
    pub fn id(&self) -> Option<u64> {
        // SAFETY: the stream is live.
        *self.id.get_or_init(|| unsafe { self.backend.stream_id(self.handle) })
    }

    /// Whether the stream follows the null stream's work.
    fn is_blocking(&self) -> bool {
        // SAFETY: the stream is live.
        *self.is_blocking.get_or_init(|| unsafe { !self.backend.is_non_blocking(self.handle) })
    }

    /// A number under which the stream's backlog is counted. It does no harm if two streams share one.
    pub fn key(&self) -> u64 {
        self.id().unwrap_or(self.handle.address() as u64)
    }

    /// An event that follows the stream's work so far, and any work of the null stream that the stream must follow.
    pub fn record_event(&self) -> Status<Event<'a>> {
        let event = Event { backend: self.relaxed(), handle: self.backend.create_event()? };
        // SAFETY: the event and the stream are live.
        unsafe { self.backend.record(event.handle, self.handle) }.map(|()| event)
    }

    /// Whether the work from before the call is known to be done. The stream must not be capturing.
    pub fn has_caught_up(&mut self) -> bool {
        // SAFETY: the stream and the event are live.
        let ask = || unsafe {
            match self.is_blocking() {
                false => self.relaxed().is_idle(self.handle) == Ok(true),
                true => {
                    self.record_event().is_ok_and(|event| self.backend.has_passed(event.handle))
                }
            }
        };
        let answer = self.has_caught_up.unwrap_or_else(ask);
        *self.has_caught_up.insert(answer)
    }

    /// Whether an earlier question or wait of this call has shown that the work from before the call is done.
    pub fn is_known_idle(&self) -> bool {
        self.has_caught_up == Some(true)
    }

    /// From now on, what the call has enqueued so far counts as work from before the call, since later steps depend on it.
    pub fn follow_own_work(&mut self) {
        self.has_caught_up = None;
    }

    pub fn catch_up(&mut self) -> Result<(), Failure> {
        if self.has_caught_up() { Ok(()) } else { self.wait() }
    }

    /// The same as `wait`, for a caller that cannot note that the stream is idle afterwards.
    pub fn wait_for_all(&self) -> Status {
        let followed = match self.is_blocking() {
            true => self.record_event().and_then(|event| event.wait()),
            false => Ok(()),
        };
        // Even if the event has failed, the call's own work must not outlast the call.
        // SAFETY: the stream is live.
        unsafe { self.relaxed().wait_for_stream(self.handle) }.and(followed)
    }

    /// Waits for all work so far. The stream must not be capturing.
    pub fn wait(&mut self) -> Result<(), Failure> {
        self.wait_for_all().map_err(Failure::during("waiting for the stream"))?;
        (self.has_caught_up, self.uses_pageable, self.uses_heap) = (Some(true), false, false);
        Ok(())
    }

    /// Precedes each of the vendor's copies. If the driver waited for this stream's backlog, it would hold up the
    /// pageable copies of all other streams. So the call does that waiting itself.
    pub fn prepare_for_copy(
        &mut self,
        is_pageable: [bool; 2],
        extent: [usize; 3],
    ) -> Result<(), Failure> {
        match is_pageable {
            _ if self.is_capturing => Ok(()),
            [false, false] => Ok(()),
            [true, false] if self.backend.machine().sends_inline(extent) => Ok(()),
            _ => self.catch_up(),
        }
    }

    /// Enqueues the vendor's own copy.
    ///
    /// # Safety
    /// As for that copy.
    pub unsafe fn copy(
        &mut self,
        transfer: &Transfer<'_>,
        memory: [Memory; 2],
    ) -> Result<(), Failure> {
        // NVIDIA's driver reads a small pinned source at once if the stream itself is idle, whatever the null stream does.
        let may_be_read_early = memory[0].is_pinned()
            && self.backend.machine().sends_inline(transfer.extent_in_bytes());
        if may_be_read_early && !self.is_capturing && self.is_blocking() && !self.has_caught_up() {
            let event = self.record_event().map_err(Failure::during("recording an event"))?;
            // SAFETY: the event and the stream are live.
            unsafe { self.backend.hold_until(event.handle, self.handle) }
                .map_err(Failure::during("waiting for an event"))?;
        }
        self.pending_copies += usize::from(!self.is_capturing);
        if self.pending_copies > MAX_PENDING_COPIES {
            // In HIP 6.3 an event ends the chain of copies, but a wait for the stream does not.
            let waited = self.record_event().and_then(|event| event.wait());
            waited.map_err(Failure::during("waiting for the stream"))?;
            self.pending_copies = 1;
        }
        // SAFETY: the caller vouches for the transfer, and the stream is live.
        unsafe { self.backend.copy(transfer, self.handle) }
            .map_err(Failure::during("the vendor's copy"))
    }

    pub fn finish_with_pageable_memory(&mut self) -> Result<(), Failure> {
        if self.uses_pageable { self.wait() } else { Ok(()) }
    }

    /// Has `work` done when the stream gets there, or at each replay of its graph. The work must not
    /// call the vendor's library, and should be short, since it holds up that of other streams.
    pub fn call<F: Fn() + Send + Sync + 'static>(&self, work: F) -> Result<(), Failure> {
        let failure = Failure::during("enqueueing work for the CPU");
        // SAFETY: the stream is live, and each function gets the pointer to a box of its type. A graph
        // frees that box after its last replay, and otherwise the only call does.
        unsafe {
            if self.is_capturing {
                let work = self.give_to_graph(work)?;
                return self
                    .backend
                    .call_in_stream(call_boxed::<F>, work, self.handle)
                    .map_err(failure);
            }
            let work = Box::into_raw(Box::new(work)).cast();
            let enqueued = self.backend.call_in_stream(call_and_drop_boxed::<F>, work, self.handle);
            enqueued.inspect_err(|_| drop_boxed::<F>(work)).map_err(failure)
        }
    }

    /// Boxes a value for as long as the graph that is being captured exists.
    pub fn give_to_graph<T: Send + 'static>(&self, value: T) -> Result<*mut c_void, Failure> {
        let boxed = Box::into_raw(Box::new(value)).cast();
        // SAFETY: the stream is live, and the function gets the pointer to a box of its type.
        let given = unsafe { self.relaxed().give_to_graph(drop_boxed::<T>, boxed, self.handle) };
        given.map(|()| boxed).map_err(Failure::during("giving memory to the graph"))
    }
}

/// An event on a call's stream, which ends with the call.
pub struct Event<'a> {
    backend: &'a dyn Backend,
    handle: Handle,
}

impl Event<'_> {
    pub fn wait(&self) -> Status {
        // SAFETY: the event is live.
        unsafe { self.backend.wait_for_event(self.handle) }
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: this was the event's only owner.
        unsafe { self.backend.destroy_event(self.handle) }
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        // Unwinding must not end a borrow while a copy uses the memory.
        if std::thread::panicking() && !self.is_capturing {
            let _ = self.wait_for_all();
        }
        if let Some(mode) = self.capture_mode.get() {
            let _ = self.backend.exchange_capture_mode(mode);
        }
        if let Some(entered) = self.entered {
            self.backend.leave(entered);
        }
    }
}

unsafe extern "C" fn call_boxed<F: Fn()>(work: *mut c_void) {
    // SAFETY: the caller passes a live box of this type.
    unsafe { (*work.cast::<F>())() }
}

unsafe extern "C" fn call_and_drop_boxed<F: Fn()>(work: *mut c_void) {
    // SAFETY: the caller gives up a box of this type.
    unsafe { Box::from_raw(work.cast::<F>())() }
}

unsafe extern "C" fn drop_boxed<T>(value: *mut c_void) {
    // SAFETY: the caller gives up a box of this type.
    drop(unsafe { Box::from_raw(value.cast::<T>()) });
}
