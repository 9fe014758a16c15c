//! Tells when a stream has finished with one of the engine's buffers, after the call has returned.
//!
//! An event cannot do that. On HIP it points into its stream, which the user may destroy or begin to capture at any
//! time. So the stream writes a word of the engine's own memory, and the engine needs nothing more of the stream.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::backend::{Backend, Handle, Status};
use crate::cells::{Cell, Cells, PAGE_BYTES, Words};
use crate::error::Code;

/// The first word of a cell has this value until the stream writes 0 to it.
const PENDING: u64 = 1;

/// A point in a stream.
pub struct Mark(Cell);

impl Mark {
    /// Marks the end of the stream's work so far.
    ///
    /// # Safety
    /// The stream must be live, and must not be capturing. The cells must be of its context.
    pub unsafe fn new(cells: &Arc<Cells>, backend: &dyn Backend, stream: Handle) -> Status<Self> {
        let cell = Self::unused_cell(cells, backend)?;
        cell.words()[0].store(PENDING, Ordering::SeqCst);
        // SAFETY: the caller vouches for the stream, and the cell stays allocated for as long as its context.
        let written = unsafe { backend.write_word(cell.device_address(), 0, stream) };
        written.inspect_err(|_| cell.words()[0].store(0, Ordering::Relaxed))?;
        // If another thread has just begun a capture, the graph may have the write, and the mark would never pass.
        // SAFETY: the caller vouches for the stream.
        if unsafe { backend.is_capturing(stream) }? {
            Err(Code::NOT_SUPPORTED)
        } else {
            Ok(Self(cell))
        }
    }

    /// A mark may be dropped early, so its cell is reused only once the stream has written it.
    pub fn unused_cell(cells: &Arc<Cells>, backend: &dyn Backend) -> Status<Cell> {
        // SAFETY: the cells are of the back end's context.
        unsafe { cells.take(is_written, || backend.allocate_pinned(PAGE_BYTES)) }
    }

    pub fn has_passed(&self) -> bool {
        is_written(self.0.words())
    }
}

fn is_written(words: &Words) -> bool {
    words[0].load(Ordering::Acquire) != PENDING
}
