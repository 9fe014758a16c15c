//! Records a buffer's event without losing the work that it stood for before.
//!
//! cudarc's guards record an event when they drop, but they have three faults, so their events are
//! taken out and recorded here instead:
//!
//! - They record the event even if the stream never waited for it, which loses the earlier work.
//! - They record nothing while the context holds an unreported error.
//! - They skip a pinned buffer's event if the context has only one stream.

use std::sync::Mutex;

use cudarc::driver::sys::{CUevent, CUevent_wait_flags, CUstream, CUstreamCaptureStatus};
use cudarc::driver::{CudaStream, DriverError, SyncOnDrop, result};

use super::capture::relaxed;
use super::lock;
use super::tracking::identity_of;

/// Some events that were recorded here, each with its stream, at a place that its address gives. The
/// lock also keeps two threads from waiting for one event and then overwriting each other's record.
static LAST_RECORDS: Mutex<[[usize; 2]; REMEMBERED_EVENTS]> =
    Mutex::new([[0; 2]; REMEMBERED_EVENTS]);
const REMEMBERED_EVENTS: usize = 1021;

/// Who else may have recorded a buffer's event, without the copy's stream having waited for that.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    Nobody,
    /// A call that another thread makes at the same time.
    OtherThreads,
    /// Any reader. The likeliest is a reader on the stream that the buffer was allocated on, which is `own_stream`.
    Readers {
        own_stream: CUstream,
    },
}

#[derive(Clone, Copy)]
pub struct BufferEvent {
    event: CUevent,
    sharing: Sharing,
}

impl BufferEvent {
    /// Takes the event of a guard, which then does not record it.
    pub fn take(guard: SyncOnDrop<'_>, sharing: Sharing) -> Option<Self> {
        let SyncOnDrop::Record(target) = guard else { return None };
        std::mem::forget(guard);
        Some(Self { event: target?.0.cu_event(), sharing })
    }
}

/// Makes each event stand for the stream's work so far too.
///
/// # Safety
/// The events must be live. They and the stream must be of the current context.
pub unsafe fn record(
    events: impl IntoIterator<Item = BufferEvent>,
    stream: &CudaStream,
) -> Result<(), DriverError> {
    let (this, mut helper, mut last_records) = (identity_of(stream), None, lock(&LAST_RECORDS));
    for BufferEvent { event, sharing } in events {
        let last = &mut last_records[event.addr() % REMEMBERED_EVENTS];
        // SAFETY: the caller vouches for the handles.
        unsafe {
            // If the stream itself waited for another one's reading, that would hold up its later work.
            let has_other_reader = match sharing {
                Sharing::Readers { own_stream } if last[0] != event.addr() => {
                    own_stream != stream.cu_stream()
                }
                Sharing::Readers { .. } => last[1] != this,
                Sharing::Nobody | Sharing::OtherThreads => false,
            } && relaxed(|| result::event::query(event)).is_err();
            if has_other_reader && helper.is_none() {
                helper = Some(stream.fork()?);
            }
            let recorder =
                helper.as_deref().filter(|_| has_other_reader).unwrap_or(stream).cu_stream();
            let wait = |stream| {
                result::stream::wait_event(stream, event, CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT)
            };
            if sharing != Sharing::Nobody {
                wait(recorder)?;
            }
            result::event::record(event, recorder)?;
            // cudarc's next read overwrites the event, and a write would then overtake this read. So the buffer's own
            // stream waits now, unless that would spoil a capture.
            if let Sharing::Readers { own_stream } = sharing {
                let none = Ok(CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE);
                if own_stream != stream.cu_stream()
                    && result::stream::is_capturing(own_stream) == none
                {
                    wait(own_stream)?;
                }
            }
            *last = [event.addr(), if has_other_reader { usize::MAX } else { this }];
        }
    }
    Ok(())
}
