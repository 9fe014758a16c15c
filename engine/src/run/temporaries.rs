//! Device memory that one copy borrows.
//!
//! A memory pool gives its memory back whenever the program waits, and getting it again takes longer
//! than most copies do. So the copier keeps some.

use std::sync::Mutex;

use crate::backend::{Backend, Handle, Status};
use crate::error::Code;
use crate::lock::lock;

/// Small buffers all get this size, so that a few of them serve every call.
const LEAST_KEPT_BYTES: usize = 1 << 20;

/// Each method needs its back end current, with capture relaxed.
pub struct Temporaries {
    most_kept_bytes: usize,
    kept: Mutex<Vec<Kept>>,
}

pub struct Temporary {
    pub address: usize,
    bytes: usize,
    /// Whether it is freed in the order of a stream.
    is_pooled: bool,
    event: Option<Handle>,
}

/// A buffer that is free once its event, which was recorded on `stream`, has passed.
struct Kept {
    buffer: Temporary,
    event: Handle,
    stream: Handle,
}

impl Temporaries {
    pub fn new(most_kept_bytes: usize) -> Self {
        Self { most_kept_bytes, kept: Mutex::default() }
    }

    /// A buffer for the stream's later work. A graph must need nothing of the copier, so it allocates its own.
    ///
    /// # Safety
    /// The stream must be live.
    pub unsafe fn take(
        &self,
        backend: &dyn Backend,
        bytes: usize,
        stream: Handle,
        is_capturing: bool,
    ) -> Status<Temporary> {
        // SAFETY: the caller vouches for the stream, and each kept event is live.
        unsafe {
            let allocate = |bytes| {
                let new = |is_pooled: bool| {
                    let address = backend.allocate(bytes, is_pooled.then_some(stream))?;
                    Ok(Temporary { address, bytes, is_pooled, event: None })
                };
                new(true).or_else(|code| {
                    if code == Code::NOT_SUPPORTED && !is_capturing {
                        new(false)
                    } else {
                        Err(code)
                    }
                })
            };
            if is_capturing {
                return allocate(bytes);
            }
            let mut kept = lock(&self.kept);
            let suits = |kept: &Kept| {
                kept.buffer.bytes >= bytes
                    && (kept.stream == stream || backend.has_passed(kept.event))
            };
            if let Some(index) = kept.iter().position(suits) {
                // Two streams can have one handle: each thread's default stream, or a new stream and an ended one.
                backend.make_stream_wait(kept[index].event, stream)?;
                return Ok(kept.remove(index).buffer);
            }
            drop(kept);
            let rounded = bytes.next_power_of_two().max(LEAST_KEPT_BYTES);
            let allocated = allocate(if rounded <= self.most_kept_bytes { rounded } else { bytes });
            allocated.or_else(|_| {
                self.make_room(backend, self.most_kept_bytes);
                allocate(bytes)
            })
        }
    }

    /// Takes back a buffer that only the stream's work so far uses.
    ///
    /// # Safety
    /// The stream must be live.
    pub unsafe fn give_back(
        &self,
        backend: &dyn Backend,
        mut buffer: Temporary,
        stream: Handle,
        is_capturing: bool,
    ) -> Status {
        // SAFETY: the caller vouches for the stream and the buffer, and the event is the buffer's own.
        unsafe {
            if !is_capturing
                && buffer.bytes <= self.most_kept_bytes
                && self.make_room(backend, buffer.bytes)
            {
                buffer.event = buffer.event.or_else(|| backend.create_event().ok());
                if let Some(event) =
                    buffer.event.filter(|event| backend.record(*event, stream).is_ok())
                {
                    let mut kept = lock(&self.kept);
                    let index = kept.partition_point(|kept| kept.buffer.bytes < buffer.bytes);
                    kept.insert(index, Kept { buffer, event, stream });
                    return Ok(());
                }
            }
            if !buffer.is_pooled {
                backend.wait_for_stream(stream)?;
            }
            let stream = buffer.is_pooled.then_some(stream);
            buffer.free(backend, stream)
        }
    }

    /// Frees the smallest idle buffers until `bytes` more can be kept, and returns whether they can.
    fn make_room(&self, backend: &dyn Backend, bytes: usize) -> bool {
        loop {
            let mut kept = lock(&self.kept);
            if kept.iter().map(|kept| kept.buffer.bytes).sum::<usize>() + bytes
                <= self.most_kept_bytes
            {
                return true;
            }
            // SAFETY: each kept event is live.
            let Some(index) =
                kept.iter().position(|kept| unsafe { backend.has_passed(kept.event) })
            else {
                return false;
            };
            let idle = kept.remove(index).buffer;
            drop(kept);
            // SAFETY: nothing uses the buffer any more.
            let _ = unsafe { idle.free(backend, None) };
        }
    }

    /// Waits for the kept buffers, and frees them.
    pub fn release(&self, backend: &dyn Backend) {
        for Kept { buffer, event, .. } in std::mem::take(&mut *lock(&self.kept)) {
            // SAFETY: the event is live, and nothing uses the buffer after it.
            let _ =
                unsafe { backend.wait_for_event(event).and_then(|()| buffer.free(backend, None)) };
        }
    }
}

impl Temporary {
    /// # Safety
    /// Nothing may use the buffer but the work so far of `stream`, which must be live.
    unsafe fn free(self, backend: &dyn Backend, stream: Option<Handle>) -> Status {
        // SAFETY: the caller's promise is the same, and the buffer is its event's only owner.
        unsafe {
            self.event.into_iter().for_each(|event| backend.destroy_event(event));
            stream.map_or_else(
                || backend.free(self.address, self.is_pooled),
                |stream| backend.free_in_stream(self.address, stream),
            )
        }
    }
}
