//! Cuts an operation into pieces, which threads take without a lock.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::shape::{Cut, DST, Operation};

/// The work in a piece: enough to hide its making, and little to wait for at the end.
pub const MIN_PIECE_NS: f64 = 4000.0;
pub const MAX_PIECE_NS: f64 = 16_000.0;

/// A short operation has this many pieces for each thread, so that the other threads can make up for a slow thread.
const PIECES_FOR_A_THREAD: usize = 3;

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

    fn take(&self) -> Option<usize> {
        let next = (self.left() > 0).then(|| self.next.fetch_add(1, Ordering::Relaxed));
        next.filter(|piece| *piece < self.end)
    }
}

impl Task {
    /// # Safety
    /// As for `cpu::run`, until the task is done. The destination's rows must not overlap.
    pub unsafe fn new(operation: &Operation, threads: usize, is_for_gpu: bool) -> Self {
        // SAFETY: the caller vouches for the lists.
        let cut = unsafe { cut(operation, threads) };
        let piece_ns = super::time_ns(operation) / cut.count as f64;
        let first = |thread: usize| (thread * cut.count).div_ceil(threads);
        let share = |thread| Share { next: first(thread).into(), end: first(thread + 1) };
        let (shares, unfinished) = ((0..threads).map(share).collect(), cut.count.into());
        Self { operation: operation.clone(), is_for_gpu, cut, piece_ns, shares, unfinished }
    }

    /// Does a piece of this thread's share or else of a later share, or returns false if all pieces are taken.
    pub fn do_piece(&self, thread: usize) -> bool {
        let (earlier, later) = self.shares.split_at(thread);
        let Some(index) = later.iter().chain(earlier).find_map(Share::take) else { return false };
        // SAFETY: the caller of `new` vouches for the piece, and no other thread has taken it.
        unsafe { super::run(&self.operation.piece(&self.cut, index), self.is_for_gpu) };
        self.unfinished.fetch_sub(1, Ordering::Release);
        true
    }

    /// The work in the pieces that are not yet taken. A long piece counts as no more than a usual piece, since it cannot be shared.
    pub fn left_ns(&self) -> f64 {
        self.piece_ns.min(MAX_PIECE_NS) * self.shares.iter().map(Share::left).sum::<usize>() as f64
    }

    pub fn is_taken(&self) -> bool {
        self.shares.iter().all(|share| share.left() == 0)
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
    let mut piece_bytes = operation.bytes().div_ceil((ns / piece_ns).round().max(1.0) as usize);
    if let Some(entries) = operation.axes.first().filter(|axis| axis.is_indexed()) {
        let rows = operation.rows() / entries.len;
        let in_piece = (rows / (threads + 2)).min(ROWS_FOR_AN_INDEX);
        piece_bytes = piece_bytes.max(operation.bytes() / rows * in_piece);
    }
    if operation.may_repeat {
        let cut = operation.cut_with_all_entries(piece_bytes);
        // Most scatters repeat no index, and a scatter with distinct indices can be cut between its entries too.
        let is_worth_checking = threads > 1
            && cut.count < threads + 2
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
