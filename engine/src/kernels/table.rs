//! Collects jobs that share a launch, and sizes that launch. `table.cu` has the kernels' side.

use std::ops::Range;

use super::packing::Packing;
use super::parameter::{
    BATCH_WORDS, DirectoryEntry, HEAD_WORDS, Prepared, SINGLE_WORDS, TableHead,
};
use super::records::{Divisor, ListPlace, Record};
use super::rows::{self, GROUP_THREADS, STEPS, Stepping, Unit};
use super::tiles::{self, Tiles};
use super::{Company, ROWS, ROWS_BATCH, TILES, TILES_BATCH};
use crate::facts::Machine;
use crate::shape::{DST, Operation};

/// With this many bytes of indices, the largest job still fits into a parameter.
pub const MOST_INLINE_LIST_BYTES: usize = 2048;

// A job of rows is smaller than the largest one of tiles. Its directory has two entries.
const _: () =
    assert!(HEAD_WORDS + tiles::MOST_JOB_WORDS + MOST_INLINE_LIST_BYTES / 8 + 2 <= BATCH_WORDS);

const DEVICE_BLOCK_THREADS: usize = 128;

const PICKING_BLOCK_THREADS: usize = 512;

/// Such large blocks each get a multiprocessor of their own, and leave all others to other streams.
/// A thread that reads the host always has its loads on the link, so there fewer threads fill it. A batch's
/// kernel has no room for more than those.
const WRITING_BLOCK_THREADS: usize = 1024;
const READING_BLOCK_THREADS: usize = 768;

/// What one such block moves over the link if its words have 16 bytes.
const BLOCK_BYTES_PER_NS: f64 = 14.0;

/// Looking up smaller pages takes so much of the time that writing them needs one more block.
const LEAST_LARGE_PAGE_BYTES: usize = 16 << 10;

/// Jobs that write between each other's wide rows take turns, in rounds of about this size. The cache then
/// joins their writes into whole sectors.
const ROUND_BYTES: usize = 2 << 20;

/// A thread of 1-byte or 2-byte words spends most of its time on starting. So for each this many such words in a
/// launch on the device, it takes its steps once more, up to a limit.
const WORDS_FOR_A_PASS: usize = 2 << 20;
const MOST_MORE_PASSES: usize = 3;

/// HIP refuses a grid of 2³² threads.
pub const MOST_BLOCKS: usize = 1 << 22;

/// The jobs of a table are all of one family.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Rows,
    Tiles,
    /// These reach the host on this side.
    HostRows(usize),
    HostTiles,
}

impl Family {
    pub fn reaches_host(self) -> bool {
        matches!(self, Self::HostRows(_) | Self::HostTiles)
    }

    fn is_tiles(self) -> bool {
        matches!(self, Self::Tiles | Self::HostTiles)
    }
}

pub struct Table {
    pub family: Family,
    most_host_blocks: usize,
    words: Vec<u64>,
    /// Each job's first word, and the number of its threads or tiles.
    jobs: Vec<(usize, usize)>,
    work: usize,
    /// The bytes of the jobs that leave gaps in their destinations.
    interleaved_bytes: usize,
    /// If all jobs lie side by side, the rows of threads that each one has.
    common_rows: Option<usize>,
    /// How many times more blocks the slowest job needs to fill the link than one of the widest words.
    slowness: usize,
    picks_from_rows: bool,
    writes_small_pages: bool,
    /// The most shared memory that a tile takes, and that a job of tiles does.
    shared_bytes: usize,
    job_bytes: usize,
    /// The blocks for its tiles, as long as the table has only one job.
    blocks_alone: Option<usize>,
}

impl Table {
    /// A kernel that reaches the host gets at most `most_host_blocks`.
    pub fn new(family: Family, most_host_blocks: usize) -> Self {
        let (words, jobs) = (Vec::with_capacity(SINGLE_WORDS), Vec::new());
        Self {
            family,
            most_host_blocks,
            words,
            jobs,
            work: 0,
            interleaved_bytes: 0,
            common_rows: None,
            slowness: 1,
            picks_from_rows: false,
            writes_small_pages: false,
            shared_bytes: 0,
            job_bytes: 0,
            blocks_alone: None,
        }
    }

    /// Whether the table should be launched now, to keep its counts within 31 bits and its memory small.
    pub fn is_full(&self) -> bool {
        self.work >= 1 << 30 || self.words.len() >= 1 << 15
    }

    /// # Safety
    /// The CPU must be free to read a list that goes into the table.
    pub unsafe fn add_rows(
        &mut self,
        operation: &Operation,
        places: [ListPlace; 2],
        company: Company,
    ) {
        let is_alone = !company.is_shared && self.family == Family::Rows;
        let (word, start) = (company.side_by_side_word, self.words.len());
        let unit = word.map_or_else(|| Unit::fastest(operation, is_alone), Unit::word);
        let most_steps =
            if matches!(unit, Unit::Word8 | Unit::Word16 | Unit::Chunk | Unit::FilledChunk) {
                STEPS / 2
            } else {
                STEPS
            };
        let steps = if is_alone {
            rows::steps_alone(unit.columns(operation) * operation.rows(), most_steps)
        } else {
            most_steps
        };
        let more_passes = match self.family {
            Family::Rows if matches!(unit, Unit::Word1 | Unit::Word2) => {
                ((company.bytes >> unit as u32) / WORDS_FOR_A_PASS).min(MOST_MORE_PASSES)
            }
            _ => 0,
        };
        let stepping =
            Stepping { unit, steps, more_passes, are_neighbours: word.is_some(), along: None };
        // SAFETY: the caller's promise is the same.
        let job = unsafe { rows::push_job(&mut self.words, operation, stepping, places) };
        let rows = word.map(|_| (job.threads / job.columns.value) as usize);
        self.common_rows = rows.filter(|_| self.jobs.is_empty() || self.common_rows == rows);
        self.add(start, job.threads as usize);
        self.picks_from_rows |= rows::picks_from_long_rows(operation);
        if !operation.axes.is_empty() && operation.span(DST).len() > operation.bytes() {
            self.interleaved_bytes += operation.bytes();
        }
        if let Family::HostRows(side) = self.family {
            let is_small = operation.bytes() < operation.entry_count() * LEAST_LARGE_PAGE_BYTES;
            self.writes_small_pages |= side == DST && operation.has_lists() && is_small;
            // A thread has only one chunk in flight. Narrow rows take a request each, so there the
            // multiprocessors are the limit, and not the link.
            let for_unit = if matches!(unit, Unit::Chunk | Unit::FilledChunk) {
                4
            } else {
                (8 / rows::word_bytes(operation, side)).max(1)
            };
            self.slowness =
                self.slowness.max(for_unit * if operation.width(side) < 32 { 2 } else { 1 });
        }
    }

    /// # Safety
    /// As for `add_rows`. The tiles must be those of the operation.
    pub unsafe fn add_tiles(
        &mut self,
        operation: &Operation,
        tiles: &Tiles,
        places: [ListPlace; 2],
    ) {
        let start = self.words.len();
        // SAFETY: the caller's promise is the same.
        unsafe { tiles.push_job(&mut self.words, operation, places) };
        self.add(start, tiles.count());
        self.shared_bytes = self.shared_bytes.max(tiles.shared_bytes);
        self.blocks_alone = (start == 0).then_some(tiles.blocks_alone);
        self.job_bytes = self.job_bytes.max(size_of_val(&self.words[start..]));
    }

    fn add(&mut self, start: usize, work: usize) {
        self.jobs.push((start, work));
        self.work += work;
    }

    /// Launches for all jobs, which each have as many of them in their parameter as fit.
    pub fn in_parameters(&self, machine: &Machine) -> impl Iterator<Item = Prepared> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let fits = |end: &usize| {
                self.words_of(start..*end).len() + (end - start) < BATCH_WORDS - HEAD_WORDS
            };
            let end = (start + 1..=self.jobs.len()).take_while(fits).last()?;
            let jobs = std::mem::replace(&mut start, end)..end;
            Some(self.prepare(self.words_of(jobs.clone()), &self.jobs[jobs], machine))
        })
    }

    /// One launch for all jobs, which must be several. Its table is to be uploaded.
    pub fn in_memory(&self, machine: &Machine) -> Prepared {
        // Each thread of a row kernel reads its job anew, and so has no time to unpack it.
        if !self.family.is_tiles() {
            return self.prepare(&self.words, &self.jobs, machine);
        }
        let unpacked = (0..self.jobs.len()).map(|job| self.words_of(job..job + 1));
        let (packing, mut words, mut jobs) =
            (Packing::of(unpacked.clone()), Vec::new(), self.jobs.clone());
        for (job, (start, _)) in unpacked.zip(&mut jobs) {
            *start = words.len();
            packing.push_job(&mut words, job);
        }
        let mut prepared = self.prepare(&words, &jobs, machine);
        prepared.head.field_count = packing.push_fields(&mut prepared.parameter) as u16;
        prepared
    }

    /// About how many launches `in_parameters` gives.
    pub fn launches(&self) -> usize {
        (self.words.len() + self.jobs.len() + 1).div_ceil(BATCH_WORDS - HEAD_WORDS)
    }

    fn words_of(&self, jobs: Range<usize>) -> &[u64] {
        let start_of = |job: usize| self.jobs.get(job).map_or(self.words.len(), |job| job.0);
        &self.words[start_of(jobs.start)..start_of(jobs.end)]
    }

    /// Plans one launch of some jobs, which have these words.
    fn prepare(&self, words: &[u64], jobs: &[(usize, usize)], machine: &Machine) -> Prepared {
        let is_single = jobs.len() == 1
            && HEAD_WORDS + words.len() <= SINGLE_WORDS
            && self.family != Family::HostTiles;
        let is_tiles = self.family.is_tiles();
        // A round has a multiple of this many tasks of each job, so that one group of threads has one job.
        let (rounds, multiple) = match self.common_rows {
            _ if is_tiles || jobs.len() == 1 => (1, 1),
            Some(rows) => (rows, 1),
            None => {
                // Each job has at least a few groups in a round, so that rounding up wastes little.
                let fewest_tasks = jobs.iter().map(|job| job.1).min().unwrap_or(0);
                (
                    (self.interleaved_bytes / ROUND_BYTES)
                        .min(fewest_tasks / (8 * GROUP_THREADS))
                        .max(1),
                    GROUP_THREADS,
                )
            }
        };

        let mut parameter =
            Vec::with_capacity(BATCH_WORDS.max(HEAD_WORDS + words.len() + jobs.len() + 1));
        parameter.extend(TableHead::default().words());
        parameter.extend(words);
        let mut tasks_in_round = 0;
        for &(start, work) in jobs {
            parameter.extend(
                DirectoryEntry {
                    first_task: tasks_in_round as u32,
                    job: (start - jobs[0].0) as u32,
                }
                .words(),
            );
            tasks_in_round += match self.blocks_alone {
                Some(blocks) if is_single => blocks,
                _ => work.div_ceil(rounds).next_multiple_of(multiple),
            };
        }
        parameter.extend(
            DirectoryEntry { first_task: tasks_in_round as u32, job: words.len() as u32 }.words(),
        );

        let tasks = tasks_in_round * rounds;
        let (block_threads, most_blocks) = match self.family {
            Family::Rows => (
                if self.picks_from_rows && is_single {
                    PICKING_BLOCK_THREADS
                } else {
                    DEVICE_BLOCK_THREADS
                },
                MOST_BLOCKS,
            ),
            Family::HostRows(side) => {
                let for_link = (machine.link_bytes_per_ns / BLOCK_BYTES_PER_NS).ceil() as usize;
                let blocks = for_link * self.slowness + usize::from(self.writes_small_pages);
                let threads = if side == DST && is_single {
                    WRITING_BLOCK_THREADS
                } else {
                    READING_BLOCK_THREADS
                };
                (threads, blocks.min(self.most_host_blocks))
            }
            Family::Tiles => (tiles::THREADS, MOST_BLOCKS),
            Family::HostTiles => (tiles::THREADS, tiles::HOST_BLOCKS.min(self.most_host_blocks)),
        };
        let workers_in_block = if is_tiles { 1 } else { block_threads };
        let blocks = tasks.div_ceil(workers_in_block).min(most_blocks);
        let head = TableHead {
            address: 0,
            job_count: jobs.len() as u32,
            directory: words.len() as u32,
            tasks: tasks as u32,
            workers: (blocks * workers_in_block) as u32,
            tasks_in_round: Divisor::new(tasks_in_round),
            block_threads: block_threads as u16,
            hint_shift: tasks_in_round
                .div_ceil(BATCH_WORDS - HEAD_WORDS)
                .next_power_of_two()
                .ilog2() as u8,
            job_at: self.shared_bytes as u16,
            field_count: 0,
            waits_for_stores: (self.family == Family::HostRows(DST)).into(),
        };
        let kernel = [[ROWS_BATCH, ROWS], [TILES_BATCH, TILES]][usize::from(is_tiles)]
            [usize::from(is_single)];
        let shared_bytes = self.shared_bytes + if is_single { 0 } else { self.job_bytes };
        Prepared { head, parameter, kernel, is_single, blocks, shared_bytes }
    }
}
