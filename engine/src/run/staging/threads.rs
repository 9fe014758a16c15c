//! Shares packing among threads. Waking one can take longer than a chunk does, so the calling
//! thread works too and waits only for pieces that another has begun.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::lock;
use crate::plan::{self, SLOTS_IN_A_COPY};
use crate::run::cpu;
use crate::shape::{Cut, DST, Offset, Region};
use crate::short_list::MOST_AXES;

/// The work in a piece: enough to hide the queue, and little to wait for at the end.
const PIECE_NS: usize = 16_000;

/// The least queued pieces for each helper that is woken.
const PIECES_PER_HELPER: usize = 3;

pub struct PackingThreads {
    helpers: usize,
    /// `None` if the threads could not be started.
    pool: OnceLock<Option<ThreadPool>>,
}

impl PackingThreads {
    pub fn new(threads: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { helpers: threads.clamp(1, cores) - 1, pool: OnceLock::new() }
    }

    /// The calling thread counts too.
    pub fn count(&self) -> usize {
        self.helpers + 1
    }

    pub fn start_copy(&self, is_upload: bool) -> Packing<'_> {
        Packing { threads: self, work: Arc::new(Work { is_upload, ..Work::default() }) }
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let builder = || {
            ThreadPoolBuilder::new().num_threads(self.helpers).thread_name(|_| "gpu-memcpy".into())
        };
        self.pool.get_or_init(|| builder().build().ok()).as_ref()
    }
}

/// The packing for one copy. Dropping it finishes all that was started.
pub struct Packing<'a> {
    threads: &'a PackingThreads,
    work: Arc<Work>,
}

/// The packing for one slot.
struct Job {
    slot: usize,
    region: Region,
    cut: Cut,
    offsets: Vec<Offset>,
}

/// One piece of a job's region, at some of its offsets. A region is large, so the queue holds only
/// its index, and the thread that takes the piece makes it.
struct Piece {
    job: Arc<Job>,
    index: usize,
    offsets: Range<usize>,
}

#[derive(Default)]
struct Work {
    is_upload: bool,
    queue: Mutex<VecDeque<Piece>>,
    /// For each slot, its pieces that are queued or being copied.
    unfinished: [AtomicUsize; SLOTS_IN_A_COPY],
}

impl Work {
    /// Copies the next piece, or returns false if there is none.
    fn step(&self) -> bool {
        let Some(Piece { job, index, offsets }) = lock(&self.queue).pop_front() else {
            return false;
        };
        let copy = if self.is_upload { cpu::copy_for_gpu } else { cpu::copy };
        // SAFETY: the caller of `start` vouches for the piece until its slot is finished.
        unsafe { copy(&job.region.piece(&job.cut, index), &job.offsets[offsets]) };
        self.unfinished[job.slot].fetch_sub(1, Ordering::Release);
        true
    }
}

impl Packing<'_> {
    /// # Safety
    /// Until the slot is finished or this packing dropped, the source's rows must be readable and the
    /// destination's writable, by this packing alone.
    pub unsafe fn start(&self, slot: usize, region: &Region, offsets: &[Offset]) {
        let ns = plan::packing_ns(region).max(1);
        let cut = region.cut(region.bytes().div_ceil(ns.div_ceil(PIECE_NS)), MOST_AXES, DST);
        let job = Arc::new(Job { slot, region: region.clone(), cut, offsets: offsets.into() });
        let in_piece = PIECE_NS.div_ceil(ns);
        let mut queue = lock(&self.work.queue);
        let before = queue.len();
        for first in (0..offsets.len()).step_by(in_piece) {
            let offsets = first..offsets.len().min(first + in_piece);
            let piece = |index| Piece { job: job.clone(), index, offsets: offsets.clone() };
            queue.extend((0..job.cut.count).map(piece));
        }
        self.work.unfinished[slot].fetch_add(queue.len() - before, Ordering::Relaxed);
        let wanted = (queue.len() / PIECES_PER_HELPER).saturating_sub(1).min(self.threads.helpers);
        drop(queue);

        // Each helper that is still at work, or on its way, holds a reference.
        for _ in Arc::strong_count(&self.work) - 1..wanted {
            let (Some(pool), work) = (self.threads.pool(), self.work.clone()) else { return };
            pool.spawn(move || while work.step() {});
        }
    }

    pub fn finish(&self, slot: usize) {
        while self.work.unfinished[slot].load(Ordering::Acquire) > 0 {
            if !self.work.step() {
                std::thread::yield_now();
            }
        }
    }
}

impl Drop for Packing<'_> {
    fn drop(&mut self) {
        (0..SLOTS_IN_A_COPY).for_each(|slot| self.finish(slot));
    }
}
