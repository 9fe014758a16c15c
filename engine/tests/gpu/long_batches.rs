//! A batch's own memory must not grow with its length.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gpu_memcpy_sys::cuda::Driver;

use crate::rig::{Memory::*, Rig};
use crate::{checks, spy};

/// Notes how many bytes the process holds, and the most that it has held.
struct Counting;

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_a_batch_of_a_million_takes_less_than_6_mib() {
    let (_, _turn) = spy::exclusive_rig();
    let rig = Rig::new(unsafe { Driver::load() }.unwrap()).unwrap();
    let copier = rig.copier(|_| ());
    for (from, count) in
        [Device, Pinned, Pageable].into_iter().flat_map(|from| [(from, 100_000), (from, 1_000_000)])
    {
        checks::check_pages(&rig, [from, Device], [64, count], |batch| {
            let before = HELD.load(Relaxed);
            PEAK.store(before, Relaxed);
            unsafe { copier.copy_batch(batch, rig.stream) }.unwrap();
            // The offsets of a million copies alone would take 16 MB.
            let growth = PEAK.load(Relaxed) - before;
            assert!(growth < 6 << 20, "{from:?}: {growth}");
        });
    }
}
