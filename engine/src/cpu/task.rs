//! Cuts an operation into pieces, which threads take without a lock.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::CACHE_LINE;
use crate::shape::{Cut, DST, Operation};

/// The work in a piece: enough to hide its making, and little to wait for at the end.
pub const MIN_PIECE_NS: f64 = 4000.0;
const MAX_PIECE_NS: f64 = 16_000.0;

/// A short operation has this many pieces for each thread, so that the threads' shares are about even.
const PIECES_FOR_A_THREAD: usize = 4;

/// One core's cache keeps about this much.
const CACHED_BYTES: usize = 1 << 20;

/// Threads that scatter narrow rows into a destination of up to this size keep taking its cache lines from each other.
const MAX_CROWDED_BYTES: usize = 32 << 20;

/// A thread reads each index once for each piece of a copy, so a piece needs enough rows of an index to hide the read.
const ROWS_FOR_AN_INDEX: usize = 16;

/// Checking a scatter for repeated indices pays only if the scatter takes this long, in all and for each entry.
const MIN_CHECKED_NS: f64 = 4.0 * MAX_PIECE_NS;
const MIN_CHECKED_ENTRY_NS: f64 = 8.0;

pub struct Task {
    operation: Operation,
    is_for_gpu: bool,
    cut: Cut,
    piece_ns: f64,
    /// The pieces of each thread. A thread that gets the same part of a buffer in each copy finds that part in its
    /// own cache.
    shares: Box<[Share]>,
    /// How many pieces a thread takes at once.
    step: usize,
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

impl Task {
    /// # Safety
    /// As for `cpu::run`, until the task is done. The destination's rows must not overlap.
    pub unsafe fn new(operation: &Operation, threads: usize, is_for_gpu: bool) -> Self {
        // SAFETY: the caller vouches for the lists.
        let cut = unsafe { cut(operation, threads) };
        let first = |thread: usize| (thread * cut.count).div_ceil(threads);
        let share = |thread| Share { next: first(thread).into(), end: first(thread + 1) };
        // Getting a piece from another core's cache takes longer than waiting for that core. So a share that stays in
        // the cache is taken whole.
        let is_cached = !is_for_gpu && operation.bytes() <= threads * CACHED_BYTES;
        Self {
            operation: operation.clone(),
            is_for_gpu,
            piece_ns: super::time_ns(operation) / cut.count as f64,
            shares: (0..threads).map(share).collect(),
            step: if is_cached { first(1) } else { 1 },
            unfinished: cut.count.into(),
            cut,
        }
    }

    /// Does some pieces of this thread's share or else of a later share, or returns false if all pieces are taken.
    pub fn do_pieces(&self, thread: usize) -> bool {
        let (earlier, later) = self.shares.split_at(thread);
        let Some(pieces) = later.iter().chain(earlier).find_map(|share| share.take(self.step))
        else {
            return false;
        };
        for index in pieces.clone() {
            // SAFETY: the caller of `new` vouches for the piece, and no other thread has taken it.
            unsafe { super::run(&self.operation.piece(&self.cut, index), self.is_for_gpu) };
        }
        self.unfinished.fetch_sub(pieces.len(), Ordering::Release);
        true
    }

    /// The number of pieces that are not yet taken, and one thread's time for them.
    pub fn left(&self) -> (usize, f64) {
        let pieces = self.shares.iter().map(Share::left).sum();
        (pieces, self.piece_ns * pieces as f64)
    }

    pub fn is_done(&self) -> bool {
        self.unfinished.load(Ordering::Acquire) == 0
    }
}

/// Plans pieces of which no two write the same byte.
///
/// # Safety
/// The CPU must be free to read the lists.
unsafe fn cut(operation: &Operation, threads: usize) -> Cut {
    let ns = super::time_ns(operation);
    let piece_ns = (ns / (PIECES_FOR_A_THREAD * threads) as f64).clamp(MIN_PIECE_NS, MAX_PIECE_NS);
    let mut piece_bytes = operation.bytes().div_ceil(((ns / piece_ns) as usize).max(1));
    if let Some(entries) = operation.axes.first().filter(|axis| axis.is_indexed()) {
        let rows = operation.rows() / entries.len;
        let in_piece = (rows / threads).min(ROWS_FOR_AN_INDEX);
        piece_bytes = piece_bytes.max(operation.bytes() / rows * in_piece);
    }
    let is_crowded = operation.lists[DST].as_ref().is_some_and(|list| list.spacing < CACHE_LINE)
        && operation.reach(DST).len() <= MAX_CROWDED_BYTES;
    if operation.may_repeat || is_crowded {
        let cut = operation.cut_with_all_entries(piece_bytes);
        // Most scatters repeat no index, and a scatter with distinct indices can be cut between its entries too.
        let is_worth_checking = threads > 1
            && !is_crowded
            && cut.count < threads
            && ns >= MIN_CHECKED_NS.max(MIN_CHECKED_ENTRY_NS * operation.entry_count() as f64);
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
        // SAFETY: the list is a slice with an index for each entry.
        unsafe { (scatter.has_distinct_entries(), cut(&scatter, 8).count) }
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
