//! Streams that no other code has, for copies of borrowed host memory.
//!
//! Any thread can begin a capture on the caller's stream in the middle of a call. A copy there would then
//! not run now, but later, with memory that is no longer borrowed.

use std::sync::{Arc, Mutex};

use cudarc::driver::result::stream::{self, StreamKind};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, DriverError};

use super::capture::relaxed;
use crate::lock::lock;

#[derive(Debug, Default)]
pub struct PrivateStreams(Mutex<Vec<PrivateStream>>);

/// cudarc does not count it, so it does not switch the context to events.
#[derive(Debug)]
pub struct PrivateStream {
    pub stream: Arc<CudaStream>,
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
        // SAFETY: the new stream is of this context, and lives until this value drops.
        Ok(Self { stream: unsafe { context.wrap_borrowed_stream(handle) }, event })
    }
}

impl Drop for PrivateStream {
    fn drop(&mut self) {
        // SAFETY: this was the stream's only owner.
        let _ = unsafe { stream::destroy(self.stream.cu_stream()) };
    }
}
