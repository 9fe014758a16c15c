//! Moves a region on the CPU, touching only its rows.

use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::region::Region;

/// About what it costs to wake a thread, so the least work that is worth one.
const THREAD_NS: usize = 40_000;

pub struct Packer {
    threads: usize,
    /// The helpers of the calling thread, or `None` if they could not be started.
    pool: OnceLock<Option<ThreadPool>>,
}

impl Packer {
    pub fn new(threads: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { threads: threads.clamp(1, cores), pool: OnceLock::new() }
    }

    /// # Safety
    /// The source's rows must be readable and the destination's writable, by this call alone.
    pub unsafe fn copy(&self, region: &Region) {
        let threads = (estimated_ns(region) / THREAD_NS).min(self.threads);
        let Some(pool) = (threads > 1).then(|| self.pool()).flatten() else {
            // SAFETY: the caller's promise is the same.
            return unsafe { copy_rows(region) };
        };
        // More pieces than threads, so that one that wakes late holds nobody up.
        let pieces = Mutex::new(region.pieces(region.bytes().div_ceil(4 * threads)));
        let next = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
        // SAFETY: the pieces are disjoint parts of the region, and the scope waits for them all.
        let work = || std::iter::from_fn(next).for_each(|piece| unsafe { copy_rows(&piece) });
        pool.in_place_scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| work()));
            work();
        });
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let start = || {
            ThreadPoolBuilder::new()
                .num_threads(self.threads - 1)
                .thread_name(|_| "gpu-memcpy".into())
                .build()
                .ok()
        };
        self.pool.get_or_init(start).as_ref()
    }
}

/// One thread's time: the bytes, and for each row a cache miss that grows with the gap.
fn estimated_ns(region: &Region) -> usize {
    region.bytes() / 8 + region.rows() * (1 + region.src.pitch.max(region.dst.pitch).min(512) / 64)
}

/// # Safety
/// As for `Packer::copy`.
unsafe fn copy_rows(region: &Region) {
    // SAFETY: the caller's promise is the same, and each width is within its function's range.
    unsafe {
        match region.extent[0] {
            1 => copy_narrow_rows::<1>(region),
            2..4 => copy_narrow_rows::<2>(region),
            4..8 => copy_narrow_rows::<4>(region),
            8..16 => copy_narrow_rows::<8>(region),
            16..=32 => copy_narrow_rows::<16>(region),
            width => for_each_row(region, |src, dst| src.copy_to_nonoverlapping(dst, width)),
        }
    }
}

/// Copies each row's first and last `N` bytes, which is far cheaper than a call of `memcpy`.
///
/// # Safety
/// As for `Packer::copy`, and the width must be from `N` to `2 * N`.
unsafe fn copy_narrow_rows<const N: usize>(region: &Region) {
    let tail = region.extent[0] - N;
    // SAFETY: both parts lie within the row.
    for_each_row(region, |src, dst| unsafe {
        src.copy_to_nonoverlapping(dst, N);
        if tail != 0 {
            src.add(tail).copy_to_nonoverlapping(dst.add(tail), N);
        }
    });
}

fn for_each_row(
    &Region { src, dst, extent: [_, height, depth] }: &Region,
    copy: impl Fn(*const u8, *mut u8),
) {
    for z in 0..depth {
        for y in 0..height {
            copy(
                ptr::with_exposed_provenance(src.at([0, y, z]).address),
                ptr::with_exposed_provenance_mut(dst.at([0, y, z]).address),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::region::tests::Sample;

    #[test]
    fn rule_4_packing_moves_the_rows_and_nothing_else() {
        let mut rng = fastrand::Rng::with_seed(5);
        let packer = Packer { threads: 3, pool: OnceLock::new() };
        for round in 0..2020 {
            let sample = match round {
                ..2000 => Sample::random(&mut rng),
                2000..2010 => Sample::new(&mut rng, 1, [40, 20_000, 9]),
                _ => Sample::new(&mut rng, 1, [3_000_000, 2, 1]),
            };
            // SAFETY: both sides are within the sample's vectors.
            unsafe { packer.copy(&sample.region()) };
            sample.assert_copied();
        }
        assert!(matches!(packer.pool.get(), Some(Some(_))), "no sample needed the threads");
    }
}
