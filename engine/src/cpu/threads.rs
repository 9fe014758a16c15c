//! Shares the CPU's work among threads. Waking a thread can take longer than the work does, so the calling
//! thread works too, and waits only for pieces that another thread has begun.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, ThreadPoolBuilder, Yield};
use smallvec::SmallVec;

use crate::lock::lock;
use crate::shape::{Cut, DST, Effect, Operation};

/// The most staging buffers that one copy takes turns with, and so the most operations that a `ThreadScope` has under way.
pub const MAX_CHUNKS_IN_FLIGHT: usize = 4;

/// The work in a piece: enough to hide the queue, and little to wait for at the end.
const PIECE_NS: f64 = 16_000.0;

/// A helper is woken only if this many pieces are queued, besides one piece for each thread that is at work.
const SPARE_PIECES: usize = 2;

/// Copies often follow each other closely, and a helper that has gone to sleep takes about this long to wake.
const LINGERING: Duration = Duration::from_micros(100);

/// A thread reads each index once for each piece of a copy, so a piece needs enough rows of an index to hide the read.
const ROWS_FOR_AN_INDEX: usize = 16;

/// Checking a scatter for repeated indices pays only if the scatter takes this long, in all and for each entry.
const MIN_CHECKED_NS: f64 = 4.0 * PIECE_NS;
const MIN_CHECKED_ENTRY_NS: f64 = 8.0;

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

    /// With `is_for_gpu`, the GPU is the next to read what the threads write.
    pub fn scope(&self, is_for_gpu: bool) -> ThreadScope<'_> {
        ThreadScope {
            threads: self,
            work: Arc::new(Work { is_for_gpu, max_helpers: self.helpers, ..Work::default() }),
        }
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
        let mut scope = None;
        for operation in operations {
            // SAFETY: the caller's promise is the same, and dropping the scope finishes its operations.
            unsafe {
                match super::time_ns(operation) < PIECE_NS / 4.0 {
                    true => super::run(operation, is_for_gpu),
                    false => {
                        scope.get_or_insert_with(|| self.scope(is_for_gpu)).start(0, operation)
                    }
                }
            }
        }
    }

    /// Plans pieces of which no two write the same byte.
    ///
    /// # Safety
    /// The CPU must be free to read the lists.
    unsafe fn cut(&self, operation: &Operation) -> Cut {
        let ns = super::time_ns(operation);
        let mut piece_bytes = operation.bytes().div_ceil((ns / PIECE_NS) as usize + 1);
        if let Some(entries) = operation.axes.first().filter(|axis| axis.is_indexed()) {
            let rows = operation.rows() / entries.len;
            let in_piece = (rows / (self.count() + SPARE_PIECES)).min(ROWS_FOR_AN_INDEX);
            piece_bytes = piece_bytes.max(operation.bytes() / rows * in_piece);
        }
        if operation.may_repeat {
            let cut = operation.cut_with_all_entries(piece_bytes);
            // Most scatters repeat no index, and a scatter with distinct indices can be cut between its entries too.
            let is_worth_checking = self.helpers > 0
                && cut.count < self.count() + SPARE_PIECES
                && ns >= MIN_CHECKED_NS.max(MIN_CHECKED_ENTRY_NS * operation.entry_count() as f64);
            // SAFETY: the caller's promise is the same.
            if !(is_worth_checking && unsafe { operation.has_distinct_entries() }) {
                return cut;
            }
        }
        operation.cut(piece_bytes, DST)
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let builder = || {
            ThreadPoolBuilder::new().num_threads(self.helpers).thread_name(|_| "gpu-memcpy".into())
        };
        self.pool.get_or_init(|| builder().build().ok()).as_ref()
    }
}

/// The threads' work for one copy. Dropping it finishes all that was started.
pub struct ThreadScope<'a> {
    threads: &'a Threads,
    work: Arc<Work>,
}

/// The operation of one staging buffer.
struct Job {
    buffer: usize,
    operation: Operation,
    cut: Cut,
}

/// A range of a job's pieces for each thread. A thread that gets the same part of a buffer in each copy finds that
/// part in its own cache.
struct Shares(SmallVec<[Range<usize>; 8]>);

impl Shares {
    fn new(pieces: usize, threads: usize) -> Self {
        Self((0..threads).map(|own| own * pieces / threads..(own + 1) * pieces / threads).collect())
    }

    /// A thread whose own range is empty takes the last piece of the longest range.
    fn take(&mut self) -> Option<usize> {
        let own = rayon_core::current_thread_index().map_or(0, |helper| helper + 1) % self.0.len();
        self.0[own]
            .next()
            .or_else(|| self.0.iter_mut().max_by_key(|range| range.len())?.next_back())
    }
}

#[derive(Default)]
struct Work {
    is_for_gpu: bool,
    max_helpers: usize,
    /// Each job with the pieces that are left. The thread that takes a piece makes the piece's operation.
    queue: Mutex<VecDeque<(Arc<Job>, Shares)>>,
    /// For each staging buffer, the pieces that are queued or being done.
    unfinished: [AtomicUsize; MAX_CHUNKS_IN_FLIGHT],
}

impl Work {
    fn wants_helper(self: &Arc<Self>) -> bool {
        // The scope holds a reference, and so does each helper that is at work or on its way.
        let threads = Arc::strong_count(self);
        let pieces: usize = self.unfinished.iter().map(|count| count.load(Ordering::Relaxed)).sum();
        threads <= self.max_helpers && pieces >= threads + SPARE_PIECES
    }

    /// Waking a thread costs its waker some microseconds. So the calling thread wakes only one helper, and each helper
    /// wakes two more.
    fn help(self: Arc<Self>) {
        for _ in (0..2).take_while(|_| self.wants_helper()) {
            let work = self.clone();
            rayon_core::spawn(|| work.help());
        }
        while self.step() {}
        drop(self);
        linger();
    }

    /// Does the next piece, or returns false if there is none.
    fn step(&self) -> bool {
        let mut queue = lock(&self.queue);
        let (job, index) = loop {
            let Some((job, shares)) = queue.front_mut() else { return false };
            match shares.take() {
                Some(index) => break (job.clone(), index),
                None => _ = queue.pop_front(),
            }
        };
        drop(queue);
        // SAFETY: the caller of `start` vouches for the piece until its buffer is finished.
        unsafe { super::run(&job.operation.piece(&job.cut, index), self.is_for_gpu) };
        self.unfinished[job.buffer].fetch_sub(1, Ordering::Release);
        true
    }
}

/// Keeps a helper awake for a moment, and has it run whatever the pool is given meanwhile.
fn linger() {
    thread_local!(static IS_LINGERING: Cell<bool> = const { Cell::new(false) });
    // A helper that starts within this loop returns to the loop, so that the stack does not grow.
    if IS_LINGERING.replace(true) {
        return;
    }
    let mut last_work = Instant::now();
    while last_work.elapsed() < LINGERING {
        match rayon_core::yield_now() {
            Some(Yield::Executed) => last_work = Instant::now(),
            _ => std::thread::yield_now(),
        }
    }
    IS_LINGERING.set(false);
}

impl ThreadScope<'_> {
    /// # Safety
    /// As for `cpu::run`, until `finish` is called for this buffer, or this scope dropped.
    pub unsafe fn start(&self, buffer: usize, operation: &Operation) {
        if operation.may_repeat && matches!(operation.effect, Effect::Fill(_)) {
            // SAFETY: the caller's promise is the same. No other thread writes these bytes meanwhile.
            return unsafe { super::run(operation, self.work.is_for_gpu) };
        }
        // SAFETY: the caller vouches for the lists.
        let cut = unsafe { self.threads.cut(operation) };
        self.work.unfinished[buffer].fetch_add(cut.count, Ordering::Relaxed);
        let shares = Shares::new(cut.count, self.threads.count());
        lock(&self.work.queue)
            .push_back((Arc::new(Job { buffer, operation: operation.clone(), cut }), shares));
        if let Some(pool) = self.work.wants_helper().then(|| self.threads.pool()).flatten() {
            let work = self.work.clone();
            pool.spawn(|| work.help());
        }
        // The next operation may have other entries of the same list.
        if operation.may_repeat {
            self.finish(buffer);
        }
    }

    pub fn finish(&self, buffer: usize) {
        while self.work.unfinished[buffer].load(Ordering::Acquire) > 0 {
            if !self.work.step() {
                std::thread::yield_now();
            }
        }
    }
}

impl Drop for ThreadScope<'_> {
    fn drop(&mut self) {
        (0..MAX_CHUNKS_IN_FLIGHT).for_each(|buffer| self.finish(buffer));
    }
}

#[test]
fn a_scatter_is_cut_between_its_entries_only_if_no_index_repeats() {
    use crate::report::IndexType;
    use crate::shape::{Axis, IndexList};

    let threads = Threads { helpers: 7, pool: OnceLock::new() };
    let pieces = |indices: &[usize], slots: usize, step: i32| {
        let address = indices.as_ptr().expose_provenance();
        let list = IndexList::new(address, IndexType::USIZE, slots, [(slots, 128)].into());
        let mut scatter =
            Operation { may_repeat: true, ..Operation::row([0; 2], 128, Effect::Copy) };
        scatter.lists[DST] = Some(IndexList { padding: Some(7), ..list }.into());
        scatter.axes.push(Axis { steps: [0, step, 0], ..Axis::new(indices.len(), [128, 0]) });
        // SAFETY: the list is a slice with an index for each entry.
        unsafe { (scatter.has_distinct_entries(), threads.cut(&scatter).count) }
    };
    // The second number of slots is too large for a bitmap.
    for slots in [10_000, 1 << 40] {
        let mut indices: Vec<usize> = (0..10_000).rev().collect();
        // The padding and an index that is out of range write nothing, so they may repeat.
        indices[..4].copy_from_slice(&[7, 7, slots, slots]);
        assert!(matches!(pieces(&indices, slots, 1), (true, 8..)));
        assert!(matches!(pieces(&indices, slots, 0), (false, _)), "one index is broadcast");
        indices[9000] = indices[20];
        assert_eq!(pieces(&indices, slots, 1), (false, 1));
    }
}
