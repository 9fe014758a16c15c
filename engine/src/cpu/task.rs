//! Cuts an operation into pieces, which threads take without a lock.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::CACHE_LINE;
use crate::machine::LINE_BYTES;
use crate::shape::{Cut, DST, Operation};

/// A piece has enough work to hide the cost of making the piece, but leaves little to wait for at the end.
pub const MIN_PIECE_NS: f64 = 4000.0;
const MAX_PIECE_NS: f64 = 16_000.0;

/// A short operation has this many pieces for each thread, so that the threads' shares are about even.
const PIECES_FOR_A_THREAD: usize = 4;

/// Threads that scatter narrow rows into a destination of up to this size keep taking its cache lines from each other.
const MAX_CROWDED_BYTES: usize = 6 << 20;

/// A thread reads each index once for each piece of a copy, so a piece needs enough rows of an index to hide the read.
const ROWS_FOR_AN_INDEX: usize = 16;

/// Checking a scatter for repeated indices pays only if the scatter takes this long, in all and for each entry. In a
/// destination of more than `MAX_CROWDED_BYTES`, each entry misses the cache, and so takes long enough.
const MIN_CHECKED_NS: f64 = 4.0 * MAX_PIECE_NS;
const MIN_CHECKED_ENTRY_NS: f64 = 8.0;

/// What becomes of a task's bytes in the CPU's caches.
#[derive(Clone, Copy, PartialEq)]
pub enum Caching {
    /// Each thread's share may still be in that thread's cache from the last copy. Getting a piece from another core takes
    /// longer than waiting for that core, so a share is taken whole.
    InEachCore,
    /// The bytes pass through the caches once.
    Once,
    /// The destination is too large for the caches, or the GPU reads it next.
    Bypass,
}

pub struct Task {
    operation: Operation,
    caching: Caching,
    cut: Cut,
    piece_ns: f64,
    /// The pieces of each thread. A thread that gets the same part of a buffer in each copy finds that part in its
    /// own cache.
    shares: Box<[Share]>,
    is_taken: AtomicBool,
    unfinished: AtomicUsize,
}

/// A range of pieces, in a cache line of its own.
#[repr(align(64))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Share {
    fn left(&self) -> usize {
        self.end.saturating_sub(self.next.load(Ordering::Relaxed))
    }

    fn take(&self, count: usize) -> Option<Range<usize>> {
        let first = (self.left() > 0).then(|| self.next.fetch_add(count, Ordering::Relaxed))?;
        (first < self.end).then(|| first..self.end.min(first + count))
    }
}

/// Counts some pieces as finished when it is dropped, so that no thread waits for ever after a panic.
struct Counted<'a> {
    unfinished: &'a AtomicUsize,
    pieces: usize,
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.unfinished.fetch_sub(self.pieces, Ordering::Release);
    }
}

impl Task {
    /// # Safety
    /// As for `cpu::run`, until the task is done. The destination's rows must not overlap.
    pub unsafe fn new(operation: &Operation, threads: usize, caching: Caching) -> Self {
        let ns = super::time_ns(operation);
        // A lone row is the only operation that is sure to come apart in equal shares.
        let pieces = match caching == Caching::InEachCore && operation.axes.is_empty() {
            true => threads,
            false => (PIECES_FOR_A_THREAD * threads).max((ns / MAX_PIECE_NS) as usize),
        };
        // SAFETY: the caller vouches for the lists.
        let cut =
            unsafe { cut(operation, threads, pieces.min((ns / MIN_PIECE_NS) as usize).max(1)) };
        let first = |thread: usize| (thread * cut.count).div_ceil(threads);
        let share = |thread| Share { next: first(thread).into(), end: first(thread + 1) };
        Self {
            operation: operation.clone(),
            caching,
            piece_ns: ns / cut.count as f64,
            shares: (0..threads).map(share).collect(),
            is_taken: false.into(),
            unfinished: cut.count.into(),
            cut,
        }
    }

    /// Has the thread that started the task do some pieces. Returns false if all pieces are taken.
    pub fn work(&self) -> bool {
        self.do_pieces(&self.operation, 0)
    }

    /// Has a helper do pieces until all are taken.
    pub fn help(&self, thread: usize) {
        let operation = self.operation.unshared();
        while self.do_pieces(&operation, thread) {}
    }

    /// Does some pieces of this thread's share or else of a later share, or returns false if all pieces are taken.
    fn do_pieces(&self, operation: &Operation, thread: usize) -> bool {
        let (earlier, later) = self.shares.split_at(thread);
        let count = if self.caching == Caching::InEachCore { self.cut.count } else { 1 };
        let Some(pieces) = later.iter().chain(earlier).find_map(|share| share.take(count)) else {
            self.is_taken.store(true, Ordering::Relaxed);
            return false;
        };
        let _counted = Counted { unfinished: &self.unfinished, pieces: pieces.len() };
        for index in pieces {
            // SAFETY: the caller of `new` vouches for the piece, and no other thread has taken it.
            unsafe {
                super::run(&operation.piece(&self.cut, index), self.caching == Caching::Bypass)
            };
        }
        true
    }

    /// The number of pieces that are not yet taken, and one thread's time for them.
    pub fn left(&self) -> (usize, f64) {
        let pieces = self.shares.iter().map(Share::left).sum();
        (pieces, self.piece_ns * pieces as f64)
    }

    /// Whether some thread has found all pieces taken, or has seen them done.
    pub fn is_taken(&self) -> bool {
        self.is_taken.load(Ordering::Relaxed) || self.is_done()
    }

    pub fn is_done(&self) -> bool {
        self.unfinished.load(Ordering::Acquire) == 0
    }
}

/// Plans about this many pieces, of which no two write the same byte.
///
/// # Safety
/// The CPU must be free to read the lists.
unsafe fn cut(operation: &Operation, threads: usize, pieces: usize) -> Cut {
    let ns = super::time_ns(operation);
    let mut piece_bytes = operation.bytes().div_ceil(pieces).next_multiple_of(LINE_BYTES);
    if let Some(entries) = operation.axes.first().filter(|axis| axis.is_indexed()) {
        let rows = operation.rows() / entries.len;
        let in_piece = (rows / threads).min(ROWS_FOR_AN_INDEX);
        piece_bytes = piece_bytes.max(operation.bytes() / rows * in_piece);
    }
    let is_large = operation.reach(DST).len() > MAX_CROWDED_BYTES;
    let is_crowded =
        !is_large && operation.lists[DST].as_ref().is_some_and(|list| list.spacing < CACHE_LINE);
    if operation.may_repeat || is_crowded {
        let cut = operation.cut_with_all_entries(piece_bytes);
        // Most scatters repeat no index, and a scatter with distinct indices can be cut between its entries too.
        let is_worth_checking = threads > 1
            && !is_crowded
            && cut.count < threads
            && ns >= MIN_CHECKED_NS
            && (is_large || ns >= MIN_CHECKED_ENTRY_NS * operation.entry_count() as f64);
        // SAFETY: the caller's promise is the same.
        if !(is_worth_checking && unsafe { operation.has_distinct_entries() }) {
            return cut;
        }
    }
    operation.cut(piece_bytes, DST)
}

#[test]
fn a_scatter_is_cut_between_its_entries_only_if_no_index_repeats() {
    use crate::report::IndexType;
    use crate::shape::{Axis, Effect, IndexList};

    let pieces = |indices: &[usize], slots: usize, step: i32| {
        let address = indices.as_ptr().expose_provenance();
        let list = IndexList::new(address, IndexType::USIZE, slots, [(slots, 128)].into());
        let mut scatter =
            Operation { may_repeat: true, ..Operation::row([0; 2], 128, Effect::Copy) };
        scatter.lists[DST] = Some(IndexList { padding: Some(7), ..list }.into());
        scatter.axes.push(Axis { steps: [0, step, 0], ..Axis::new(indices.len(), [128, 0]) });
        scatter.start.items[DST] = if step < 0 { indices.len() - 1 } else { 0 };
        // SAFETY: the list is a slice with an index for each entry.
        unsafe { (scatter.has_distinct_entries(), cut(&scatter, 8, 32).count) }
    };
    // The second number of slots is too large for a bitmap.
    for slots in [10_000, 1 << 40] {
        let mut indices: Vec<usize> = (0..10_000).rev().collect();
        // The padding and an index that is out of range write nothing, so they may repeat.
        indices[..4].copy_from_slice(&[7, 7, slots, slots]);
        assert!(matches!(pieces(&indices, slots, 1), (true, 8..)));
        assert!(matches!(pieces(&indices, slots, -1), (true, 8..)));
        indices.swap(0, 5000);
        assert!(matches!(pieces(&indices, slots, 0), (false, _)), "one index is broadcast");
        indices[9000] = indices[20];
        assert_eq!([1, -1].map(|step| pieces(&indices, slots, step)), [(false, 1); 2]);
    }
}
