//! Device memory that one copy borrows.
//!
//! A memory pool gives its memory back whenever the program waits, and getting it again takes longer than most copies
//! do. HIP's pool also waits for a buffer's earlier use when it frees the buffer again. So the copier keeps some.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::marks::Mark;
use super::stream::Stream;
use crate::backend::{Backend, Status};
use crate::error::Code;
use crate::lock::lock;

/// Small buffers all get this size, so that a few of them serve every call.
const MIN_KEPT_BYTES: usize = 1 << 20;

const POLLING_INTERVAL: Duration = Duration::from_micros(50);

/// A dropped copier leaves a buffer allocated if its stream takes longer than this, since that stream may never get on.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Temporaries {
    max_kept_bytes: usize,
    /// The smallest comes first.
    kept: Mutex<Vec<Kept>>,
}

pub struct Temporary {
    pub address: usize,
    bytes: usize,
    /// Whether it is freed in the order of a stream.
    is_pooled: bool,
}

/// A buffer that the stream with this ID may use again at once, and any stream once the mark has passed.
struct Kept {
    buffer: Temporary,
    mark: Arc<Mark>,
    stream_id: Option<u64>,
}

impl Temporaries {
    pub fn new(max_kept_bytes: usize) -> Self {
        Self { max_kept_bytes, kept: Mutex::default() }
    }

    /// A buffer for the stream's later work. A graph must need nothing of the copier, so it allocates its own.
    pub fn take(&self, stream: &Stream<'_>, bytes: usize) -> Status<Temporary> {
        if stream.is_capturing {
            return Temporary::allocate(stream, bytes);
        }
        let (stream_id, mut kept) = (stream.id(), lock(&self.kept));
        let suits = |kept: &Kept| {
            kept.buffer.bytes >= bytes
                && (stream_id.is_some() && kept.stream_id == stream_id || kept.mark.has_passed())
        };
        if let Some(index) = kept.iter().position(suits) {
            return Ok(kept.remove(index).buffer);
        }
        drop(kept);
        let rounded = bytes.next_power_of_two().max(MIN_KEPT_BYTES);
        Temporary::allocate(stream, if rounded <= self.max_kept_bytes { rounded } else { bytes })
            .or_else(|_| {
                self.make_room(stream, self.max_kept_bytes);
                Temporary::allocate(stream, bytes)
            })
    }

    /// Takes back a buffer that only the stream's work so far uses. `mark` marks the end of that work.
    pub fn give_back(
        &self,
        stream: &Stream<'_>,
        buffer: Temporary,
        mark: impl FnOnce() -> Option<Arc<Mark>>,
    ) -> Status {
        let has_room = !stream.is_capturing
            && buffer.bytes <= self.max_kept_bytes
            && self.make_room(stream, buffer.bytes);
        let Some(mark) = has_room.then(mark).flatten() else { return buffer.free(stream) };
        let (stream_id, mut kept) = (stream.id(), lock(&self.kept));
        let index = kept.partition_point(|kept| kept.buffer.bytes < buffer.bytes);
        kept.insert(index, Kept { buffer, mark, stream_id });
        Ok(())
    }

    /// Frees the smallest idle buffers until `bytes` more can be kept, and returns whether they can.
    fn make_room(&self, stream: &Stream<'_>, bytes: usize) -> bool {
        loop {
            let mut kept = lock(&self.kept);
            if kept.iter().map(|kept| kept.buffer.bytes).sum::<usize>() + bytes
                <= self.max_kept_bytes
            {
                return true;
            }
            let Some(index) = kept.iter().position(|kept| kept.mark.has_passed()) else {
                return false;
            };
            let idle = kept.remove(index).buffer;
            drop(kept);
            let _ = idle.free(stream);
        }
    }

    /// Waits for the kept buffers, and frees them on a stream of its own. The back end must be current, with
    /// capture relaxed.
    pub fn release(&self, backend: &dyn Backend) {
        let kept = std::mem::take(&mut *lock(&self.kept));
        let Some(Ok(stream)) = (!kept.is_empty()).then(|| backend.create_stream()) else { return };
        let deadline = Instant::now() + LONGEST_WAIT;
        // SAFETY: the stream is live until the last line, and nothing uses a buffer whose mark has passed.
        unsafe {
            for Kept { buffer, mark, .. } in kept {
                // After a fault no mark passes any more, and every question about a stream fails.
                while !mark.has_passed()
                    && backend.is_idle(stream).is_ok()
                    && Instant::now() < deadline
                {
                    thread::sleep(POLLING_INTERVAL);
                }
                if mark.has_passed()
                    && !(buffer.is_pooled && backend.free(buffer.address, Some(stream)).is_ok())
                {
                    let _ = backend.free(buffer.address, None);
                }
            }
            let _ = backend.wait_for_stream(stream);
            backend.destroy_stream(stream);
        }
    }
}

impl Temporary {
    fn allocate(stream: &Stream<'_>, bytes: usize) -> Status<Self> {
        let allocate = |is_pooled: bool| {
            // SAFETY: the stream is live.
            let address =
                unsafe { stream.relaxed().allocate(bytes, is_pooled.then_some(stream.handle)) }?;
            Ok(Self { address, bytes, is_pooled })
        };
        // Some GPUs have no pools, and HIP 7 refuses to use its pool while any blocking stream is being captured.
        match allocate(true) {
            Err(code) if code != Code::OUT_OF_MEMORY && !stream.is_capturing => allocate(false),
            allocated => allocated,
        }
    }

    /// Only the stream's work so far may still use the buffer.
    fn free(self, stream: &Stream<'_>) -> Status {
        // SAFETY: the stream is live, and this was the buffer's only owner.
        let free = |order| unsafe { stream.relaxed().free(self.address, order) };
        match self.is_pooled.then(|| free(Some(stream.handle))) {
            Some(freed) if freed.is_ok() || stream.is_capturing => freed,
            _ => stream.wait_for_all().and_then(|()| free(None)),
        }
    }
}
