//! One call's stream, and what the call knows about the work on it.

use std::cell::Cell;
use std::ffi::c_void;

use crate::backend::{Backend, Handle, RELAXED_CAPTURE};
use crate::error::Failure;

pub struct Stream<'a> {
    pub backend: &'a dyn Backend,
    pub handle: Handle,
    pub is_capturing: bool,
    /// Whether the work from before the call is done, once that has been asked.
    has_caught_up: Option<bool>,
    /// What the call's own work, since the last wait, may still be using.
    pub uses_pageable: bool,
    pub uses_heap: bool,
    /// What dropping this has to restore.
    entered: Option<Handle>,
    capture_mode: Cell<Option<u32>>,
}

impl<'a> Stream<'a> {
    /// Makes the back end current, if it is not, until the result is dropped.
    ///
    /// # Safety
    /// The stream must be the back end's, and stay live for as long.
    #[inline]
    pub unsafe fn new(
        backend: &'a dyn Backend,
        handle: Handle,
        is_current: bool,
        is_capturing: Option<bool>,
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
            has_caught_up: None,
            uses_pageable: false,
            uses_heap: false,
            entered,
            capture_mode,
        };
        // SAFETY: the caller vouches for the stream.
        let ask = || unsafe { backend.is_capturing(handle) };
        stream.is_capturing = is_capturing
            .map_or_else(ask, Ok)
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

    /// Whether the work from before the call is known to be done. The stream must not be capturing.
    pub fn has_caught_up(&mut self) -> bool {
        // SAFETY: the stream is live.
        let answer =
            self.has_caught_up.unwrap_or_else(|| unsafe { self.relaxed().is_idle(self.handle) });
        *self.has_caught_up.insert(answer)
    }

    pub fn catch_up(&mut self) -> Result<(), Failure> {
        if self.has_caught_up() { Ok(()) } else { self.wait() }
    }

    /// Waits for all work so far. The stream must not be capturing.
    pub fn wait(&mut self) -> Result<(), Failure> {
        // SAFETY: the stream is live.
        unsafe { self.relaxed().wait_for_stream(self.handle) }
            .map_err(Failure::during("waiting for the stream"))?;
        (self.has_caught_up, self.uses_pageable, self.uses_heap) = (Some(true), false, false);
        Ok(())
    }

    #[inline]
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

impl Drop for Stream<'_> {
    #[inline]
    fn drop(&mut self) {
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
