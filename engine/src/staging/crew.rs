//! Shares packing among threads. Waking one can take longer than a chunk does, so the calling
//! thread works too and waits only for pieces that another has begun.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use super::pack;
use crate::region::Region;

/// How many regions a shift has under way, and so how many slots one copy uses.
pub const LANES: usize = 4;

/// The work in a piece: enough to hide the queue, and little to wait for at the end.
const PIECE_NS: usize = 16_000;

/// The least queued pieces for each helper that is woken.
const PIECES_PER_HELPER: usize = 3;

pub struct Crew {
    helpers: usize,
    /// `None` if the threads could not be started.
    pool: OnceLock<Option<ThreadPool>>,
}

impl Crew {
    pub fn new(threads: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { helpers: threads.clamp(1, cores) - 1, pool: OnceLock::new() }
    }

    pub fn shift(&self) -> Shift<'_> {
        Shift { crew: self, work: Arc::default() }
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let builder = || {
            ThreadPoolBuilder::new().num_threads(self.helpers).thread_name(|_| "gpu-memcpy".into())
        };
        self.pool.get_or_init(|| builder().build().ok()).as_ref()
    }
}

/// The packing for one copy. Dropping it finishes all that was started.
pub struct Shift<'a> {
    crew: &'a Crew,
    work: Arc<Work>,
}

#[derive(Default)]
struct Work {
    queue: Mutex<VecDeque<(usize, Region)>>,
    /// For each lane, its pieces that are queued or being copied.
    unfinished: [AtomicUsize; LANES],
}

impl Work {
    /// Copies the next piece, or returns false if there is none.
    fn step(&self) -> bool {
        let Some((lane, piece)) = self.queue().pop_front() else { return false };
        // SAFETY: the caller of `start` vouches for the piece until its lane is finished.
        unsafe { pack::copy_rows(&piece) };
        self.unfinished[lane].fetch_sub(1, Ordering::Release);
        true
    }

    fn queue(&self) -> MutexGuard<'_, VecDeque<(usize, Region)>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shift<'_> {
    /// # Safety
    /// Until the lane is finished or the shift dropped, the source's rows must be readable and the
    /// destination's writable, by the shift alone.
    pub unsafe fn start(&self, lane: usize, region: Region) {
        let pieces =
            region.pieces(region.bytes().div_ceil(pack::estimated_ns(&region).div_ceil(PIECE_NS)));
        self.work.unfinished[lane].fetch_add(pieces.len(), Ordering::Relaxed);
        let mut queue = self.work.queue();
        queue.extend(pieces.map(|piece| (lane, piece)));
        let wanted = (queue.len() / PIECES_PER_HELPER).saturating_sub(1).min(self.crew.helpers);
        drop(queue);

        // Each helper that is still at work, or on its way, holds a reference.
        for _ in Arc::strong_count(&self.work) - 1..wanted {
            let (Some(pool), work) = (self.crew.pool(), self.work.clone()) else { return };
            pool.spawn(move || while work.step() {});
        }
    }

    pub fn finish(&self, lane: usize) {
        while self.work.unfinished[lane].load(Ordering::Acquire) > 0 {
            if !self.work.step() {
                std::thread::yield_now();
            }
        }
    }
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        (0..LANES).for_each(|lane| self.finish(lane));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::region::tests::Sample;

    #[test]
    fn rule_4_packing_moves_the_rows_and_nothing_else() {
        let mut rng = fastrand::Rng::with_seed(5);
        let crew = Crew { helpers: 2, pool: OnceLock::new() };
        for round in 0..1010 {
            let samples = [(); 2].map(|()| match round {
                ..1000 => Sample::random(&mut rng),
                1000..1005 => Sample::new(&mut rng, 1, [40, 20_000, 9]),
                _ => Sample::new(&mut rng, 1, [3_000_000, 2, 1]),
            });
            let shift = crew.shift();
            for (lane, sample) in samples.iter().enumerate() {
                // SAFETY: both sides are within the sample's vectors, which outlive the shift.
                unsafe { shift.start(lane, sample.region()) };
            }
            shift.finish(0);
            samples[0].assert_copied();
            drop(shift);
            samples[1].assert_copied();
        }
        assert!(matches!(crew.pool.get(), Some(Some(_))), "no sample needed the threads");
    }
}
