//! Shares the CPU's work among threads. Waking a thread can take longer than the work does, so the calling
//! thread works too, and waits only for pieces that another thread has begun.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::task::{Caching, MIN_PIECE_NS, Task};
use crate::lock::lock;
use crate::shape::Operation;

/// The most staging buffers that one copy takes turns with.
pub const MAX_CHUNKS_IN_FLIGHT: usize = 4;

/// Less work than this would be done before a helper woke.
const MIN_SHARED_NS: f64 = 40_000.0;

/// Each helper that is woken gets at least this much work.
const NS_FOR_A_HELPER: f64 = 8000.0;

/// Copies often follow each other closely, and a helper that has gone to sleep takes about this long to wake.
const LINGERING: Duration = Duration::from_micros(100);

/// A waiting thread offers its core to other threads after each this many looks. The offer is a system call, which in a
/// virtual machine can take longer than a short copy does.
const SPINS_FOR_A_YIELD: usize = 2048;

/// One core's cache keeps about the first of these sizes, and all caches together keep the second for a later reader.
const CORE_CACHE_BYTES: usize = 1 << 20;
const MAX_CACHED_BYTES: usize = 16 << 20;

pub struct Threads {
    shared: Arc<Shared>,
    /// `None` if the threads could not be started.
    pool: OnceLock<Option<ThreadPool>>,
}

/// What the callers and the helpers share.
#[derive(Default)]
struct Shared {
    helpers: usize,
    tasks: Mutex<VecDeque<Arc<Task>>>,
    /// How many tasks were ever queued. A helper that is awake watches this number, and so needs no system call to start.
    queued: AtomicUsize,
    /// The helpers that are awake, or on their way.
    awake: AtomicUsize,
    /// How many more helpers the latest task could keep busy. The first helper to see this number wakes them.
    missing: AtomicUsize,
}

impl Threads {
    pub fn new(threads: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let shared = Shared { helpers: threads.clamp(1, cores) - 1, ..Shared::default() };
        Self { shared: shared.into(), pool: OnceLock::new() }
    }

    /// The calling thread counts too.
    pub fn count(&self) -> usize {
        self.shared.helpers + 1
    }

    /// A scope for the chunks of an operation that passes through staging buffers. With `is_for_gpu`, the GPU is the next
    /// to read what the threads write.
    pub fn scope(&self, whole: &Operation, is_for_gpu: bool) -> ThreadScope<'_> {
        let caching = if is_for_gpu || whole.bytes() > MAX_CACHED_BYTES {
            Caching::Bypass
        } else {
            Caching::Once
        };
        ThreadScope { threads: self, caching, tasks: Vec::new() }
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
        let mut scope = ThreadScope { threads: self, caching: Caching::Once, tasks: Vec::new() };
        for operation in operations {
            scope.caching = match operation.bytes() {
                bytes if is_for_gpu || bytes > MAX_CACHED_BYTES => Caching::Bypass,
                bytes if bytes <= self.count() * CORE_CACHE_BYTES => Caching::InEachCore,
                _ => Caching::Once,
            };
            // SAFETY: the caller's promise is the same, and dropping the scope finishes its operations.
            unsafe { scope.start(0, operation) };
        }
        // If a piece panics here, dropping the scope still waits for the helpers.
        scope.finish(0);
    }

    fn queue(&self, task: Arc<Task>) {
        let (shared, mut tasks) = (&self.shared, self.shared.tasks());
        tasks.push_back(task);
        let enough_tasks = (MIN_SHARED_NS / MIN_PIECE_NS) as usize * self.count();
        let latest = tasks.iter().rev().take(enough_tasks).map(|task| task.left());
        let (pieces, ns) = latest.fold((0, 0.0), |sum, left| (sum.0 + left.0, sum.1 + left.1));
        drop(tasks);
        let for_time = if ns < MIN_SHARED_NS { 0 } else { (ns / NS_FOR_A_HELPER) as usize };
        let wanted = shared.helpers.min(pieces.saturating_sub(1)).min(for_time);
        let awake = shared.awake.load(Ordering::SeqCst);
        shared.missing.store(wanted.saturating_sub(awake.max(1)), Ordering::SeqCst);
        shared.queued.fetch_add(1, Ordering::SeqCst);
        // Waking a thread costs its waker some microseconds. So a caller wakes only the first helper, which wakes the others.
        if let Some(pool) = shared.claim_helper(wanted.min(1)).then(|| self.pool()).flatten() {
            let shared = shared.clone();
            pool.spawn(|| shared.help());
        }
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let builder = || {
            let named = ThreadPoolBuilder::new().thread_name(|_| "gpu-memcpy".into());
            named.num_threads(self.shared.helpers)
        };
        self.pool.get_or_init(|| builder().build().ok()).as_ref()
    }
}

impl Shared {
    /// All helpers want the queue at the same moment, and a thread that slept on the lock would miss a short copy.
    fn tasks(&self) -> MutexGuard<'_, VecDeque<Arc<Task>>> {
        let mut tasks = None;
        spin_until(|| {
            tasks = self.tasks.try_lock().ok();
            tasks.is_some() || self.tasks.is_poisoned()
        });
        tasks.unwrap_or_else(|| lock(&self.tasks))
    }

    /// Counts one more helper as awake, unless `wanted` helpers are.
    fn claim_helper(&self, wanted: usize) -> bool {
        let claim = |awake| (awake < wanted).then_some(awake + 1);
        self.awake.fetch_update(Ordering::SeqCst, Ordering::SeqCst, claim).is_ok()
    }

    /// Drops the leading tasks whose pieces are all taken, and returns the next task.
    fn next_task(&self) -> Option<Arc<Task>> {
        let mut tasks = self.tasks();
        while tasks.front()?.is_taken() {
            tasks.pop_front();
        }
        tasks.front().cloned()
    }

    /// Does tasks until none has come for a while.
    fn help(self: Arc<Self>) {
        let thread = rayon_core::current_thread_index().map_or(0, |helper| helper + 1);
        loop {
            let seen = self.queued.load(Ordering::SeqCst);
            let has_news = || self.queued.load(Ordering::SeqCst) != seen;
            // The work may be done by now, but the next copy is likely to be like the last.
            for _ in 0..self.missing.swap(0, Ordering::SeqCst) {
                if self.claim_helper(self.helpers) {
                    let shared = self.clone();
                    rayon_core::spawn(|| shared.help());
                }
            }
            if let Some(task) = self.next_task() {
                task.help(thread);
                continue;
            }
            let idle_since = Instant::now();
            spin_until(|| has_news() || idle_since.elapsed() > LINGERING);
            if !has_news() {
                self.awake.fetch_sub(1, Ordering::SeqCst);
                // A caller may have queued a task just now, while it still counted on this helper.
                if !(has_news() && self.claim_helper(self.helpers)) {
                    return;
                }
            }
        }
    }
}

fn spin_until(mut is_done: impl FnMut() -> bool) {
    for spins in (1..).take_while(|_| !is_done()) {
        match spins % SPINS_FOR_A_YIELD {
            0 => std::thread::yield_now(),
            _ => std::hint::spin_loop(),
        }
    }
}

/// The threads' work for one copy. Dropping it finishes all that was started.
pub struct ThreadScope<'a> {
    threads: &'a Threads,
    caching: Caching,
    /// Each task, with the number of its staging buffer.
    tasks: Vec<(usize, Arc<Task>)>,
}

impl ThreadScope<'_> {
    /// # Safety
    /// As for `cpu::run`, until `finish` is called for this buffer, or this scope dropped.
    pub unsafe fn start(&mut self, buffer: usize, operation: &Operation) {
        // Two threads must not write one byte, as a fill of overlapping rows would have them do.
        if super::time_ns(operation) < MIN_PIECE_NS || operation.has_overlapping_rows() {
            // SAFETY: the caller's promise is the same. No other thread writes these bytes meanwhile.
            return unsafe { super::run(operation, self.caching == Caching::Bypass) };
        }
        // SAFETY: the caller's promise is the same, and `finish` waits for all of the task's pieces.
        let task = Arc::new(unsafe { Task::new(operation, self.threads.count(), self.caching) });
        self.tasks.push((buffer, task.clone()));
        self.threads.queue(task);
        // The next operation may have other entries of the same list.
        if operation.may_repeat {
            self.finish(buffer);
        }
    }

    pub fn finish(&mut self, buffer: usize) {
        let mut untaken = self.tasks.iter().peekable();
        for (_, task) in self.tasks.iter().filter(|(own, _)| *own == buffer) {
            // While a helper is at this task's last pieces, the calling thread goes on with the later tasks.
            while !task.is_done() {
                match untaken.peek() {
                    Some((_, next)) if next.work() => {}
                    Some(_) => _ = untaken.next(),
                    None => spin_until(|| task.is_done()),
                }
            }
        }
        if !self.tasks.is_empty() {
            self.tasks.retain(|(own, _)| *own != buffer);
            // The queue must not keep a finished task, whose operation may own memory.
            self.threads.shared.next_task();
        }
    }
}

impl Drop for ThreadScope<'_> {
    fn drop(&mut self) {
        while let Some(&(buffer, _)) = self.tasks.first() {
            self.finish(buffer);
        }
    }
}
