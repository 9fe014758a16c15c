//! Which cell gets a copy's bad indices, and who reads it.

use std::sync::{Arc, OnceLock};

use super::Completion;
use super::engine::Engine;
use super::stream::Stream;
use crate::cells::PAGE_BYTES;
use crate::error::{Cause, Failure};
use crate::lock::lock;
use crate::memory::{Memory, Sides};
use crate::report::{Report, Reporter};
use crate::shape::{DST, Operation, SRC};

/// A copier's report, for the copies that its calls do not wait for. Kernels of every context can write it.
#[derive(Default)]
pub struct CopierReport(OnceLock<Arc<Report>>);

/// The reports that one call uses, each with the call's serial number.
pub struct CallReports<'a> {
    /// The copier's own engine, even if the stream is of another context.
    engine: &'a Engine,
    completion: Completion,
    of_copier: Option<(Arc<Report>, u16)>,
    /// The copies that the call waits for have a report of their own, so that no other thread takes their error.
    awaited: Option<(Arc<Report>, u16)>,
}

impl Engine {
    /// Fails if a copy has reported a bad index since the last check.
    pub(super) fn check_own_copies(&self) -> Result<(), Failure> {
        self.report.0.get().map_or(Ok(()), |report| Failure::check(report, true))
    }

    /// The same, and it also covers the graphs of the context's dropped copiers.
    pub fn check(&self) -> Result<(), Failure> {
        self.check_own_copies()?;
        let Ok(context) = self.context() else { return Ok(()) };
        let orphaned = lock(&context.orphaned_reports);
        orphaned
            .iter()
            .filter_map(|report| report.upgrade())
            .try_for_each(|report| Failure::check(&report, true))
    }

    /// Leaves the copier's report to the context, for as long as a graph holds the report.
    pub(super) fn orphan_report(&self) {
        if let Some((report, Ok(context))) =
            self.report.0.get().map(|report| (report, self.context()))
        {
            let mut orphaned = lock(&context.orphaned_reports);
            orphaned.retain(|report| report.strong_count() > 0);
            orphaned.push(Arc::downgrade(report));
        }
    }

    fn own_report(&self) -> Result<Arc<Report>, Failure> {
        if self.report.0.get().is_none() {
            let _ = self.report.0.set(self.new_report(false)?);
        }
        Ok(self.report.0.get().expect("it was just set").clone())
    }

    fn new_report(&self, is_awaited: bool) -> Result<Arc<Report>, Failure> {
        let allocate_page = || self.relaxed(|| self.backend.allocate_pinned(PAGE_BYTES));
        // SAFETY: the page is of this engine's context, as the cells are.
        let taken = self
            .context()
            .and_then(|context| unsafe { context.report_cells.take(|_| true, allocate_page) });
        let mut cell = taken.map_err(|code| Failure::new(Cause::NoReport, Some(code)))?;
        cell.ends_unused = is_awaited;
        Ok(Report::new(cell).into())
    }
}

impl<'a> CallReports<'a> {
    pub fn new(engine: &'a Engine, completion: Completion) -> Self {
        Self { engine, completion, of_copier: None, awaited: None }
    }

    /// Where each of the operation's lists writes its bad indices.
    pub fn reporters(
        &mut self,
        operation: &Operation,
        sides: &Sides,
        stream: &Stream<'_>,
    ) -> Result<[Option<Reporter>; 2], Failure> {
        if !operation.has_unchecked_indices() {
            return Ok([None, None]);
        }
        let waits =
            self.completion == Completion::BeforeReturn || sides.memory[DST] == Memory::Pageable;
        let (engine, is_awaited) = (self.engine, waits && !stream.is_capturing);
        let chosen = if is_awaited { &mut self.awaited } else { &mut self.of_copier };
        let (report, serial) = match chosen {
            Some(known) => known,
            None => {
                let report =
                    if is_awaited { engine.new_report(true) } else { engine.own_report() }?;
                if stream.is_capturing {
                    stream.give_to_graph(report.clone())?;
                }
                let serial = report.new_serial(stream.is_capturing);
                chosen.insert((report, serial))
            }
        };
        Ok([SRC, DST].map(|side| operation.reporter(side, report, *serial)))
    }

    /// Waits for the awaited copies, if they have unchecked indices, and fails if one of the indices was bad.
    pub fn finish(&self, stream: &mut Stream<'_>) -> Result<(), Failure> {
        let Some((report, _)) = &self.awaited else { return Ok(()) };
        stream.wait()?;
        Failure::check(report, false)
    }
}
