//! Puts the kernels' steps into tables, and launches those.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::Call;
use super::steps::Step;
use crate::error::{CopyErrorKind, Failure};
use crate::facts::{Memory, Sides};
use crate::hint::unlikely;
use crate::kernels::{
    Company, Family, LEAST_TILED_BYTES, Launch, ListPlace, MOST_INLINE_LIST_BYTES, MOST_JOB_BYTES,
    Table, Tiles, in_rough_order, plain_launch, suits_tiles,
};
use crate::shape::{DST, Operation, SRC, add_offset};

/// The most entries whose indices are on the device at once.
const MOST_UPLOADED_ENTRIES: usize = 4 << 20;

/// Pages of the host are ordered this many at a time, so that the GPU starts early. Narrower entries
/// would take longer to order than to copy.
const MOST_ORDERED_ENTRIES: usize = 1 << 16;
const LEAST_ORDERED_BYTES: usize = 256;

/// Above this size, jobs that each write only some columns would leave the cache before they are joined.
const MOST_COLUMNS_BYTES: usize = 4 << 20;

/// On the device, up to this many jobs carry the parts of two lists. Their table is then one upload for both.
const MOST_JOBS_OF_TWO_LISTS: usize = 8;

/// A kernel reads each index many times. For a lone copy of more bytes, doing that over the link would take
/// longer than bringing the list to the device.
const MOST_BYTES_FOR_PINNED_LIST: usize = 64 << 10;

/// The jobs that have yet to be launched.
struct Jobs {
    tables: Vec<Table>,
    company: Company,
}

impl Call<'_> {
    #[inline]
    pub(super) fn launch(&mut self, steps: &[Step<&Operation>]) -> Result<(), Failure> {
        let mut jobs = Jobs {
            tables: Vec::new(),
            company: Company::of(steps.iter().map(|step| step.operation)),
        };
        for Step { operation, sides, .. } in steps {
            let moved;
            let operation = if unlikely(sides.to_device != [0; 2]) {
                moved = Operation {
                    start: add_offset(operation.start, sides.to_device),
                    ..(*operation).clone()
                };
                &moved
            } else {
                *operation
            };
            match operation.has_lists() {
                true => self.add_listed(&mut jobs, operation, *sides)?,
                false => self.add(&mut jobs, operation, sides, [ListPlace::InTable; 2])?,
            }
        }
        if jobs.tables.is_empty() { Ok(()) } else { self.launch_all(jobs) }
    }

    #[cold]
    fn launch_all(&mut self, jobs: Jobs) -> Result<(), Failure> {
        jobs.tables.iter().try_for_each(|table| self.launch_table(table))
    }

    /// An upload takes about as long as this many launches. On a busy GPU, each launch that reaches the
    /// host waits for free multiprocessors. A graph launches quickly, and is simpler without buffers.
    fn launches_worth_an_upload(&self, reaches_host: bool) -> usize {
        if self.stream.is_capturing {
            8
        } else if reaches_host {
            1
        } else {
            2
        }
    }

    /// Short lists from the host travel in the jobs, and all others are read from device memory.
    #[cold]
    fn add_listed(
        &mut self,
        jobs: &mut Jobs,
        operation: &Operation,
        mut sides: Sides,
    ) -> Result<(), Failure> {
        let host_side = sides.host_side();
        let is_small = operation.bytes()
            <= MOST_BYTES_FOR_PINNED_LIST * if jobs.company.is_shared { 16 } else { 1 };
        let is_read_in_place =
            |memory: Memory| memory.is_for_kernels() && (is_small || !memory.is_host());
        let is_brought = |side: &usize| {
            operation.lists[*side].is_some() && !is_read_in_place(sides.lists[*side])
        };
        let brought: SmallVec<[usize; 2]> = [SRC, DST].into_iter().filter(is_brought).collect();
        let places = [SRC, DST].map(|side| match &operation.lists[side] {
            Some(list) if !brought.contains(&side) => {
                ListPlace::OnDevice { address: list.address, index_bytes: list.index_type.bytes }
            }
            _ => ListPlace::InTable,
        });
        let entry_bytes: usize = brought
            .iter()
            .flat_map(|side| &operation.lists[*side])
            .map(|list| list.narrowest_bytes())
            .sum();
        let Some(in_job) = MOST_INLINE_LIST_BYTES.checked_div(entry_bytes) else {
            return self.add(jobs, operation, &sides, places);
        };
        let add_inline = |call: &mut Self, jobs: &mut Jobs, operation: &Operation| {
            operation
                .entry_chunks(in_job)
                .try_for_each(|part| call.add(jobs, &part, &sides, places))
        };

        let are_columns = operation.bytes() > MOST_COLUMNS_BYTES
            && operation.axes.last().is_some_and(|axis| !axis.is_entries);
        let most_jobs = match host_side {
            None if are_columns => 1,
            None if brought.len() > 1 && !self.stream.is_capturing => MOST_JOBS_OF_TWO_LISTS,
            _ => self.launches_worth_an_upload(host_side.is_some()),
        };
        if operation.entry_count() <= most_jobs * in_job
            && brought.iter().all(|side| sides.lists[*side].is_unpinned())
        {
            return add_inline(self, jobs, operation);
        }
        let ordered_side = host_side.filter(|side| operation.width(*side) >= LEAST_ORDERED_BYTES);
        let most_entries =
            if ordered_side.is_some() { MOST_ORDERED_ENTRIES } else { MOST_UPLOADED_ENTRIES };
        for mut part in operation.entry_chunks(most_entries) {
            let (held, mut places, mut brought) = (self.buffers.count(), places, brought.clone());
            if let Some(ordered) = ordered_side.and_then(|side| in_rough_order(&part, side)) {
                (part, brought, sides.lists) = (ordered, [SRC, DST].into(), [Memory::Heap; 2]);
            }
            let uploaded = brought.into_iter().try_for_each(|side| {
                self.upload_list(&part, side, &sides).map(|place| places[side] = place)
            });
            // The buffers go back in a moment, so these jobs cannot wait for others.
            let mut own = Jobs { tables: Vec::new(), company: Company::of([&part].into_iter()) };
            match uploaded {
                Ok(()) => self.add(&mut own, &part, &sides, places)?,
                Err(failure) if failure.kind() != CopyErrorKind::OutOfMemory => {
                    return Err(failure);
                }
                Err(failure) => {
                    let mut sides = sides;
                    if self.stream.is_capturing && !sides.lists.into_iter().all(Memory::is_unpinned)
                    {
                        return Err(failure);
                    }
                    self.fetch_lists(&mut part, &mut sides)?;
                    part.entry_chunks(MOST_INLINE_LIST_BYTES / 16).try_for_each(|part| {
                        self.add(&mut own, &part, &sides, [ListPlace::InTable; 2])
                    })?;
                }
            }
            self.launch_all(own)?;
            self.buffers.release(self.engine, &mut self.stream, held)?;
        }
        Ok(())
    }

    #[inline]
    fn add(
        &mut self,
        jobs: &mut Jobs,
        operation: &Operation,
        sides: &Sides,
        places: [ListPlace; 2],
    ) -> Result<(), Failure> {
        let Company { is_shared, bytes, .. } = jobs.company;
        let is_alone_on_device = !is_shared && sides.host_side().is_none();
        if !is_alone_on_device || bytes >= LEAST_TILED_BYTES {
            if let Some(added) = self.add_tiles_or_pieces(jobs, operation, sides, places) {
                return added;
            }
        }
        let launch = || plain_launch(operation, bytes, |launch| self.launch_kernel(launch));
        is_alone_on_device
            .then(launch)
            .flatten()
            .unwrap_or_else(|| self.add_rows(jobs, operation, sides, places))
    }

    /// This is `None` if the operation should be one job of rows.
    #[cold]
    fn add_tiles_or_pieces(
        &mut self,
        jobs: &mut Jobs,
        operation: &Operation,
        sides: &Sides,
        places: [ListPlace; 2],
    ) -> Option<Result<(), Failure>> {
        let (host_side, company) = (sides.host_side(), jobs.company);
        let suits = company.side_by_side_word.is_none()
            && suits_tiles(operation, host_side.is_some(), company.is_shared);
        if let Some(tiles) = suits
            .then(|| Tiles::new(operation, sides, company, self.stream.backend.machine()))
            .flatten()
        {
            let family = if host_side.is_some() { Family::HostTiles } else { Family::Tiles };
            // SAFETY: only lists that the CPU may read go into a table.
            return Some(self.add_job(jobs, family, |table| unsafe {
                table.add_tiles(operation, &tiles, places)
            }));
        }
        (company.bytes > MOST_JOB_BYTES && operation.bytes() > MOST_JOB_BYTES).then(|| {
            operation
                .pieces(MOST_JOB_BYTES, DST)
                .try_for_each(|piece| self.add(jobs, &piece, sides, places))
        })
    }

    #[cold]
    fn add_rows(
        &mut self,
        jobs: &mut Jobs,
        operation: &Operation,
        sides: &Sides,
        places: [ListPlace; 2],
    ) -> Result<(), Failure> {
        let (family, company) =
            (sides.host_side().map_or(Family::Rows, Family::HostRows), jobs.company);
        // SAFETY: only lists that the CPU may read go into a table.
        self.add_job(jobs, family, |table| unsafe { table.add_rows(operation, places, company) })
    }

    fn add_job(
        &mut self,
        jobs: &mut Jobs,
        family: Family,
        add: impl FnOnce(&mut Table),
    ) -> Result<(), Failure> {
        let index =
            jobs.tables.iter().position(|table| table.family == family).unwrap_or_else(|| {
                jobs.tables
                    .push(Table::new(family, self.engine.options.max_host_blocks.max(1) as usize));
                jobs.tables.len() - 1
            });
        add(&mut jobs.tables[index]);
        if jobs.tables[index].is_full() {
            self.launch_table(&jobs.tables.swap_remove(index))
        } else {
            Ok(())
        }
    }

    fn launch_table(&mut self, table: &Table) -> Result<(), Failure> {
        let machine = self.stream.backend.machine();
        if table.launches() > self.launches_worth_an_upload(table.family.reaches_host())
            && !self.stream.is_capturing
        {
            let (held, mut prepared) = (self.buffers.count(), table.in_memory(machine));
            match self.upload_words(Cow::Borrowed(prepared.words())) {
                Ok(address) => {
                    self.launch_kernel(&prepared.launch(address))?;
                    return self.buffers.release(self.engine, &mut self.stream, held);
                }
                Err(failure) if failure.kind() != CopyErrorKind::OutOfMemory => {
                    return Err(failure);
                }
                Err(_) => {}
            }
        }
        table
            .in_parameters(machine)
            .try_for_each(|mut prepared| self.launch_kernel(&prepared.launch(0)))
    }

    #[inline]
    fn launch_kernel(&self, launch: &Launch<'_>) -> Result<(), Failure> {
        let kernel =
            self.kernels.expect("a plan has kernels only if they are loaded")[launch.kernel];
        // SAFETY: the jobs stay within memory that is proven, and for which the call's maker vouches.
        unsafe { self.stream.backend.launch(kernel, launch, self.stream.handle) }
            .map_err(Failure::during("launching a kernel"))
    }
}
