//! Streams that no other code has, for copies of borrowed host memory.
//!
//! Any thread can begin a capture on the caller's stream in the middle of a call. A copy there would then
//! not run now, but later, with memory that is no longer borrowed.

use std::sync::{Arc, Mutex};

use cudarc::driver::result::stream::{self, StreamKind};
use cudarc::driver::sys::CUstream;
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DriverError};

use super::capture::relaxed;
use super::lock;

#[derive(Debug, Default)]
pub struct PrivateStreams(Mutex<Vec<PrivateStream>>);

/// cudarc does not count this stream, so the stream does not switch the context to events.
#[derive(Debug)]
pub struct PrivateStream {
    /// The handle is kept as a number, so that threads can share it.
    address: usize,
    event: CudaEvent,
}

impl PrivateStreams {
    /// Waits for the work on `before`, and returns an idle stream of its context.
    pub fn take_after(&self, before: &CudaStream) -> Result<PrivateStream, DriverError> {
        let idle = lock(&self.0).pop();
        let private = idle.map_or_else(|| PrivateStream::new(before.context()), Ok)?;
        // Unlike a wait for the stream, an event also follows the null stream's work.
        private.event.record(before)?;
        relaxed(|| private.event.synchronize()).map(|()| private)
    }

    pub fn give_back(&self, idle: PrivateStream) {
        lock(&self.0).push(idle);
    }
}

impl PrivateStream {
    fn new(context: &Arc<CudaContext>) -> Result<Self, DriverError> {
        let event = context.new_event(None)?;
        let handle = stream::create(StreamKind::NonBlocking)?;
        Ok(Self { address: handle.expose_provenance(), event })
    }

    pub fn stream(&self) -> CUstream {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for PrivateStream {
    fn drop(&mut self) {
        // SAFETY: this value was the stream's only owner, and the event keeps the context alive.
        let _ = unsafe { stream::destroy(self.stream()) };
    }
}
