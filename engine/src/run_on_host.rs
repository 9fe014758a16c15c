//! Copies that the calling thread does alone, with no GPU.

use std::sync::Arc;

use crate::cells::Cell;
use crate::cpu;
use crate::error::{Cause, Code, CopyError, Failure};
use crate::report::Report;
use crate::shape::{DST, Halves, Operation, SRC, Split};
use crate::view::{ViewCopy, ViewError, ViewErrorKind};

impl ViewCopy<'_> {
    /// Does the copy on this thread, reading every address as host memory, whatever its kind.
    ///
    /// If the sides [may overlap](Self::may_overlap), the copy goes through a temporary buffer of its
    /// own size, so the result is as if the whole source had been read first.
    ///
    /// # Errors
    /// A side is an array, or there is no room for the temporary buffer, and nothing was written. Or an index is out of range, and
    /// everything else was copied.
    ///
    /// # Safety
    /// Every element of the source, and every index and scale, must be readable by the CPU, and every element of
    /// the destination writable; an address given as an integer must have exposed provenance. During
    /// the call no other thread may write any of that memory or read the destination's. The bytes
    /// written must be valid for the destination's type.
    pub unsafe fn run_on_host(&self) -> Result<(), CopyError> {
        let Some(operation) = &self.operation else { return Ok(()) };
        if operation.has_arrays() {
            return Err(ViewError::new(
                ViewErrorKind::Unsupported,
                "a side is an array, which the CPU cannot access".into(),
            )
            .into());
        }
        // SAFETY: the caller's promise is the same.
        unsafe { run_and_check_indices(operation) }.map_err(Failure::typed)
    }
}

/// # Safety
/// As for `ViewCopy::run_on_host`.
unsafe fn run_and_check_indices(operation: &Operation) -> Result<(), Failure> {
    if !operation.has_unchecked_indices() {
        // SAFETY: the caller's promise is the same.
        return unsafe { run(operation) };
    }
    let report = Arc::new(Report::new(Cell::on_heap()));
    let (mut reporting, serial) = (operation.clone(), report.new_serial(false));
    reporting.set_reporters([SRC, DST].map(|side| operation.reporter(side, &report, serial)));
    // SAFETY: the caller's promise is the same.
    unsafe { run(&reporting) }?;
    Failure::check(&report, false)
}

/// # Safety
/// As for `ViewCopy::run_on_host`.
unsafe fn run(operation: &Operation) -> Result<(), Failure> {
    if !operation.must_read_first() {
        // SAFETY: the caller's promise is the same.
        unsafe { cpu::run(operation, false) };
        return Ok(());
    }
    let halves = operation.split(Split { writes_zeros_last: true, ..Split::PLAIN });
    let (bytes, mut buffer) = (halves.buffer_bytes, Vec::<u64>::new());
    buffer
        .try_reserve_exact(bytes.div_ceil(8))
        .map_err(|_| Failure::new(Cause::NoTemporary { bytes }, Some(Code::OUT_OF_MEMORY)))?;
    let Halves { outer, rest, .. } = halves.at(SRC, buffer.as_mut_ptr().expose_provenance());
    // SAFETY: the caller vouches for the sides, and the buffer has room for the whole source.
    unsafe { [outer, rest].iter().for_each(|half| cpu::run(half, false)) };
    Ok(())
}
