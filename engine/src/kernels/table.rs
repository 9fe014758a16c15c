//! Collects the jobs that share a launch, and sizes that launch. `device/table.cu` has the kernels' side.

use std::ops::Range;

use super::declare::*;
use super::lookups::LookupRecords;
use super::rows::{self, Stepping, WARP_THREADS};
use super::tiles::Tile;
use super::{Launch, SharedLaunch};
use crate::machine::Machine;
use crate::memory::Sides;
use crate::shape::{DST, Operation};
use crate::tuning;

/// HIP refuses a grid of 2³² threads.
const MAX_BLOCKS: usize = 1 << 22;

/// A block that reaches the host is so large that it gets a multiprocessor of its own, and leaves all others to other
/// streams. A thread that reads the host always has its loads on the bus, so there fewer threads fill the bus. A
/// batch's kernel has no registers for more than those threads.
const WRITING_BLOCK_THREADS: usize = 1024;
const READING_BLOCK_THREADS: usize = 768;

/// Only jobs of one kind can share a launch.
#[derive(Clone, Copy, PartialEq)]
pub struct TableKind {
    pub is_tiled: bool,
    pub converts: bool,
    pub host_side: Option<usize>,
}

struct Job {
    first_word: usize,
    /// The job's threads or tiles.
    tasks: usize,
}

pub struct Table<'a> {
    pub kind: TableKind,
    machine: &'a Machine,
    max_host_blocks: usize,
    words: Vec<u64>,
    jobs: Vec<Job>,
    tasks: usize,
    last_records: LookupRecords,
    /// The bytes of the jobs that leave gaps in their destinations.
    interleaved_bytes: usize,
    /// If all jobs lie side by side, this is the number of rows of threads that each job has.
    common_rows: Option<usize>,
    /// The blocks that the slowest job needs to fill the bus.
    host_blocks: usize,
    picks_from_rows: bool,
    /// The most that any job of tiles needs in shared memory for its tile, and for its own words.
    shared_bytes: usize,
    tile_job_bytes: usize,
}

impl<'a> Table<'a> {
    pub fn new(kind: TableKind, machine: &'a Machine, max_host_blocks: usize) -> Self {
        Self {
            kind,
            machine,
            max_host_blocks,
            words: Vec::with_capacity(SINGLE_TABLE_WORDS),
            jobs: Vec::new(),
            tasks: 0,
            last_records: LookupRecords::default(),
            interleaved_bytes: 0,
            common_rows: None,
            host_blocks: 1,
            picks_from_rows: false,
            shared_bytes: 0,
            tile_job_bytes: 0,
        }
    }

    /// Whether the table should be launched now, to keep its counts within 31 bits and its memory small.
    pub fn is_full(&self) -> bool {
        self.tasks >= 1 << 30 || self.words.len() >= 1 << 15
    }

    /// Adds an operation that `for_each_job` has given.
    ///
    /// # Safety
    /// The CPU must be free to read a list that goes into the parameter.
    pub unsafe fn add(&mut self, operation: &Operation, sides: &Sides, launch: SharedLaunch) {
        let first_word = self.words.len();
        // SAFETY: the caller's promise is the same.
        let tasks = unsafe {
            if self.kind.is_tiled {
                self.add_tiles(operation, sides, launch)
            } else {
                self.add_rows(operation, launch)
            }
        };
        self.jobs.push(Job { first_word, tasks });
        self.tasks += tasks;
    }

    /// # Safety
    /// As for `add`.
    unsafe fn add_tiles(
        &mut self,
        operation: &Operation,
        sides: &Sides,
        launch: SharedLaunch,
    ) -> usize {
        let (tile, first_word) =
            (Tile::choose(operation, sides, launch, self.machine), self.words.len());
        // SAFETY: the caller's promise is the same.
        let job = unsafe { tile.push_job(&mut self.words, operation, sides) };
        (self.last_records, self.host_blocks) = (job.records, tuning::HOST_TILE_BLOCKS);
        self.shared_bytes = self.shared_bytes.max(job.shared_bytes);
        self.tile_job_bytes = self.tile_job_bytes.max(size_of_val(&self.words[first_word..]));
        job.tiles
    }

    /// # Safety
    /// As for `add`.
    unsafe fn add_rows(&mut self, operation: &Operation, launch: SharedLaunch) -> usize {
        let (is_on_device, word) = (self.kind.host_side.is_none(), launch.side_by_side_word);
        let is_alone = is_on_device && !launch.has_others;
        let unit = word.map_or_else(|| Unit::fastest(operation, is_alone), Unit::word);
        let steps = match unit.max_steps() {
            max_steps if is_alone => {
                rows::steps_alone(unit.columns(operation) * operation.rows(), max_steps)
            }
            max_steps => max_steps,
        };
        let more_passes = match unit {
            Unit::Word1 | Unit::Word2 if is_on_device => {
                rows::more_passes(launch.bytes >> unit as u32)
            }
            _ => 0,
        };
        let stepping =
            Stepping { unit, steps, more_passes, are_neighbours: word.is_some(), along: None };
        // SAFETY: the caller's promise is the same.
        let (job, records) = unsafe { stepping.push_job(&mut self.words, operation) };
        let rows = word.map(|_| (job.threads / job.columns.value) as usize);
        self.common_rows = rows.filter(|_| self.jobs.is_empty() || self.common_rows == rows);
        self.last_records = records;
        self.picks_from_rows |= rows::picks_from_long_rows(operation);
        if !operation.axes.is_empty() && operation.span(DST).len() > operation.bytes() {
            self.interleaved_bytes += operation.bytes();
        }
        if let Some(side) = self.kind.host_side {
            self.host_blocks = self.host_blocks.max(self.blocks_to_fill_bus(operation, side, unit));
        }
        job.threads as usize
    }

    fn blocks_to_fill_bus(&self, operation: &Operation, host_side: usize, unit: Unit) -> usize {
        // A thread has only one chunk in flight. Narrow rows take a request each, so there the
        // multiprocessors are the limit, and not the bus.
        let for_unit = match unit {
            Unit::Chunk | Unit::FilledChunk => 4,
            Unit::ConvertedVector => (16 / rows::word_bytes(operation, host_side)).max(2),
            Unit::ConvertedElement => (8 / rows::word_bytes(operation, host_side)).max(2),
            _ => (8 / rows::word_bytes(operation, host_side)).max(1),
        };
        let slowness = for_unit * if operation.width(host_side) < 32 { 2 } else { 1 };
        let writes_small_pages = host_side == DST
            && operation.has_lists()
            && operation.bytes() < operation.entry_count() * tuning::MIN_LARGE_PAGE_BYTES;
        let for_bus =
            (self.machine.bus_bytes_per_ns / tuning::HOST_BLOCK_BYTES_PER_NS).ceil() as usize;
        for_bus * slowness + usize::from(writes_small_pages)
    }

    /// About how many launches `in_parameters` gives.
    pub fn launch_count(&self) -> usize {
        (self.words.len() + self.jobs.len() + 1).div_ceil(BATCH_TABLE_WORDS)
    }

    /// Launches for all jobs, each of which has as many jobs in its parameter as fit.
    pub fn in_parameters(&self) -> impl Iterator<Item = Launch> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let fits =
                |end: &usize| self.words_of(start..*end).len() + (end - start) < BATCH_TABLE_WORDS;
            let ends = (start < self.jobs.len())
                .then(|| (start + 1..=self.jobs.len()).take_while(fits))?;
            let end = ends.last().expect("every job fits into a parameter");
            let jobs = std::mem::replace(&mut start, end)..end;
            let is_single = jobs.len() == 1
                && self.words_of(jobs.clone()).len() <= SINGLE_TABLE_WORDS
                && !(self.kind.is_tiled && self.kind.host_side.is_some());
            let (head, words) = self.with_directory(jobs, is_single);
            Some(self.launch(head, &words, is_single))
        })
    }

    /// One launch for all jobs, whose table `upload` puts in device memory.
    pub fn in_memory<E>(
        &self,
        upload: impl FnOnce(&[u64]) -> Result<usize, E>,
    ) -> Result<Launch, E> {
        let (head, words) = self.with_directory(0..self.jobs.len(), false);
        // The lower half of a directory's entry is its first task.
        let (entries, mut job) = (&words[head.directory as usize..], 0);
        let mut job_of = |task: u32| {
            while entries[job + 1] as u32 <= task {
                job += 1;
            }
            job as u32
        };
        let (tasks, stride) = (head.tasks_in_round.value, 1 << head.hint_shift);
        let hint = |task| {
            Hint { first: job_of(task), end: job_of(tasks.min(task + stride) - 1) + 1 }.words()[0]
        };
        let hints: Vec<_> = (0..tasks).step_by(stride as usize).map(hint).collect();
        Ok(self.launch(TableHead { address: upload(&words)?, ..head }, &hints, false))
    }

    fn words_of(&self, jobs: Range<usize>) -> &[u64] {
        let start_of =
            |job: usize| self.jobs.get(job).map_or(self.words.len(), |job| job.first_word);
        &self.words[start_of(jobs.start)..start_of(jobs.end)]
    }

    /// Jobs that write between each other's rows take turns, in rounds. The cache then joins their writes into whole
    /// sectors. Returns the number of rounds, and a number of which each job's tasks in a round are a multiple.
    fn rounds(&self, jobs: &[Job]) -> (usize, usize) {
        match self.common_rows {
            _ if self.kind.is_tiled || jobs.len() == 1 => (1, 1),
            Some(rows) => (rows, 1),
            None => {
                // Each job has at least a few warps in a round, so that rounding up wastes little.
                let fewest_tasks = jobs.iter().map(|job| job.tasks).min().unwrap_or(0);
                let rounds = (self.interleaved_bytes / tuning::ROUND_BYTES)
                    .min(fewest_tasks / (8 * WARP_THREADS));
                (rounds.max(1), WARP_THREADS)
            }
        }
    }

    /// The head of a launch of some jobs, and their words with a directory behind them.
    fn with_directory(&self, jobs: Range<usize>, is_single: bool) -> (TableHead, Vec<u64>) {
        let (job_words, jobs) = (self.words_of(jobs.clone()), &self.jobs[jobs]);
        let ((rounds, multiple), mut tasks_in_round) = (self.rounds(jobs), 0);
        let mut words = Vec::with_capacity(job_words.len() + jobs.len() + 1);
        words.extend_from_slice(job_words);
        let entry = |first_task: usize, job: usize| {
            DirectoryEntry { first_task: first_task as u32, job: job as u32 }.words()[0]
        };
        for job in jobs {
            words.push(entry(tasks_in_round, job.first_word - jobs[0].first_word));
            let in_round = if rounds == 1 { job.tasks } else { job.tasks.div_ceil(rounds) };
            tasks_in_round += (in_round + multiple - 1) & !(multiple - 1);
        }
        words.push(entry(tasks_in_round, job_words.len()));

        let block_threads = match self.kind.host_side {
            _ if self.kind.is_tiled => TILE_THREADS,
            Some(DST) if is_single && !self.kind.converts => WRITING_BLOCK_THREADS,
            Some(_) => READING_BLOCK_THREADS,
            None if self.picks_from_rows && is_single => tuning::PICKING_BLOCK_THREADS,
            None => tuning::DEVICE_BLOCK_THREADS,
        }
        .min(self.machine.max_block_threads);
        let max_blocks = match self.kind.host_side {
            Some(_) => self.host_blocks.min(self.max_host_blocks),
            None => MAX_BLOCKS,
        };
        let (tasks, workers_in_block) =
            (tasks_in_round * rounds, if self.kind.is_tiled { 1 } else { block_threads });
        let head = TableHead {
            address: 0,
            job_count: jobs.len() as u32,
            directory: job_words.len() as u32,
            tasks: tasks as u32,
            workers: (tasks.div_ceil(workers_in_block).min(max_blocks) * workers_in_block) as u32,
            tasks_in_round: Divisor::new(tasks_in_round),
            block_threads: block_threads as u16,
            shared_job_at: self.shared_bytes as u16,
            hint_shift: tasks_in_round.div_ceil(BATCH_TABLE_WORDS).next_power_of_two().ilog2()
                as u16,
            waits_for_stores: (self.kind.host_side == Some(DST)).into(),
        };
        (head, words)
    }

    fn launch(&self, head: TableHead, words: &[u64], is_single: bool) -> Launch {
        let [single, batch] = match (self.kind.is_tiled, self.kind.converts) {
            (false, false) => [Kernel::Rows, Kernel::RowsBatch],
            (false, true) => [Kernel::ConvertRows, Kernel::ConvertRowsBatch],
            (true, false) => [Kernel::Tiles, Kernel::TilesBatch],
            (true, true) => [Kernel::ConvertTiles, Kernel::ConvertTilesBatch],
        };
        // A kernel for one job has no use for the directory, which the resizing may cut off.
        let mut parameter = smallvec::SmallVec::from_slice(head.words());
        parameter.extend_from_slice(words);
        parameter.resize(
            TableHead::WORDS + if is_single { SINGLE_TABLE_WORDS } else { BATCH_TABLE_WORDS },
            0,
        );
        Launch {
            kernel: if is_single { single } else { batch },
            blocks: if self.kind.is_tiled {
                head.workers
            } else {
                head.workers / u32::from(head.block_threads)
            },
            block_threads: head.block_threads.into(),
            shared_bytes: (self.shared_bytes + if is_single { 0 } else { self.tile_job_bytes })
                as u32,
            parameter,
            only_job: (self.jobs.len() == 1 && head.address == 0)
                .then_some((TableHead::WORDS, self.last_records)),
        }
    }
}
