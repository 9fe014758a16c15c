//! Shares the CPU's work among threads. Waking one can take longer than the work does, so the calling
//! thread works too, and waits only for pieces that another has begun.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::lock::lock;
use crate::shape::{Cut, DST, Effect, Operation};

/// The most slots that one copy uses, and so the most operations that a `Crew` has under way.
pub const SLOTS_IN_A_COPY: usize = 4;

/// The work in a piece: enough to hide the queue, and little to wait for at the end.
const PIECE_NS: f64 = 16_000.0;

/// The least queued pieces for each helper that is woken.
const PIECES_PER_HELPER: usize = 3;

pub struct Threads {
    helpers: usize,
    /// `None` if the threads could not be started.
    pool: OnceLock<Option<ThreadPool>>,
}

impl Threads {
    pub fn new(threads: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { helpers: threads.clamp(1, cores) - 1, pool: OnceLock::new() }
    }

    /// The calling thread counts too.
    pub fn count(&self) -> usize {
        self.helpers + 1
    }

    /// With `is_for_gpu`, the GPU is the next to read what the crew writes.
    pub fn crew(&self, is_for_gpu: bool) -> Crew<'_> {
        Crew { threads: self, work: Arc::new(Work { is_for_gpu, ..Work::default() }) }
    }

    /// Does independent operations, and returns when they are done.
    ///
    /// # Safety
    /// As for `cpu::run`.
    pub unsafe fn run<'a>(
        &self,
        operations: impl IntoIterator<Item = &'a Operation>,
        is_for_gpu: bool,
    ) {
        let mut crew = None;
        for operation in operations {
            // SAFETY: the caller's promise is the same, and dropping the crew finishes its operations.
            unsafe {
                match super::time_ns(operation) < PIECE_NS / 4.0 {
                    true => super::run(operation, is_for_gpu),
                    false => crew.get_or_insert_with(|| self.crew(is_for_gpu)).start(0, operation),
                }
            }
        }
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let builder = || {
            ThreadPoolBuilder::new().num_threads(self.helpers).thread_name(|_| "gpu-memcpy".into())
        };
        self.pool.get_or_init(|| builder().build().ok()).as_ref()
    }
}

/// The threads' work for one copy. Dropping it finishes all that was started.
pub struct Crew<'a> {
    threads: &'a Threads,
    work: Arc<Work>,
}

/// The operation of one slot.
struct Job {
    slot: usize,
    operation: Operation,
    cut: Cut,
}

#[derive(Default)]
struct Work {
    is_for_gpu: bool,
    /// Each job with the index of its next piece. The thread that takes a piece makes it.
    queue: Mutex<VecDeque<(Arc<Job>, usize)>>,
    /// For each slot, its pieces that are queued or being done.
    unfinished: [AtomicUsize; SLOTS_IN_A_COPY],
}

impl Work {
    /// Does the next piece, or returns false if there is none.
    fn step(&self) -> bool {
        let mut queue = lock(&self.queue);
        let Some((job, index)) = queue.pop_front() else { return false };
        if index + 1 < job.cut.count {
            queue.push_front((job.clone(), index + 1));
        }
        drop(queue);
        // SAFETY: the caller of `start` vouches for the piece until its slot is finished.
        unsafe { super::run(&job.operation.piece(&job.cut, index), self.is_for_gpu) };
        self.unfinished[job.slot].fetch_sub(1, Ordering::Release);
        true
    }
}

impl Crew<'_> {
    /// # Safety
    /// As for `cpu::run`, until the slot is finished or this crew dropped.
    pub unsafe fn start(&self, slot: usize, operation: &Operation) {
        if operation.may_repeat && matches!(operation.effect, Effect::Fill(_)) {
            // SAFETY: the caller's promise is the same. No other thread writes these bytes meanwhile.
            return unsafe { super::run(operation, self.work.is_for_gpu) };
        }
        let pieces = (super::time_ns(operation) / PIECE_NS) as usize + 1;
        let piece_bytes = operation.bytes().div_ceil(pieces);
        let cut = if operation.may_repeat {
            operation.cut_with_all_entries(piece_bytes)
        } else {
            operation.cut(piece_bytes, DST)
        };
        let helpers =
            self.threads.helpers.min(if operation.may_repeat { cut.count - 1 } else { usize::MAX });
        self.work.unfinished[slot].fetch_add(cut.count, Ordering::Relaxed);
        lock(&self.work.queue)
            .push_back((Arc::new(Job { slot, operation: operation.clone(), cut }), 0));
        let queued: usize =
            self.work.unfinished.iter().map(|count| count.load(Ordering::Relaxed)).sum();

        // Each helper that is still at work, or on its way, holds a reference.
        let wanted = (queued / PIECES_PER_HELPER).saturating_sub(1).min(helpers);
        for _ in Arc::strong_count(&self.work) - 1..wanted {
            let (Some(pool), work) = (self.threads.pool(), self.work.clone()) else { break };
            pool.spawn(move || while work.step() {});
        }
        // The next operation may have other entries of the same list.
        if operation.may_repeat {
            self.finish(slot);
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

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        (0..SLOTS_IN_A_COPY).for_each(|slot| self.finish(slot));
    }
}
