//! A batch's own memory must not grow with its length.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use gpu_memcpy_sys::cuda::Driver;

use crate::rig::{Memory::*, Rig};
use crate::{checks, spy};

/// Notes how many bytes this thread holds, and the most that it has held.
struct Counting;

thread_local!(static HELD_AND_PEAK: Cell<[isize; 2]> = const { Cell::new([0; 2]) });

fn count(change: isize) {
    let [held, peak] = HELD_AND_PEAK.get();
    HELD_AND_PEAK.set([held + change, peak.max(held + change)]);
}

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_a_batch_of_a_million_takes_little_more_memory_than_a_short_one() {
    let (_, _turn) = spy::exclusive_rig();
    let rig = Rig::new(unsafe { Driver::load() }.unwrap()).unwrap();
    let copier = rig.copier(|_| ());
    for (from, count) in
        [Device, Pinned, Pageable].into_iter().flat_map(|from| [(from, 100_000), (from, 1_000_000)])
    {
        checks::check_pages(&rig, [from, Device], [64, count], |batch| {
            HELD_AND_PEAK.set([0; 2]);
            unsafe { copier.copy_batch(batch, rig.stream) }.unwrap();
            // The offsets of a million copies alone would take 16 MB.
            assert!(HELD_AND_PEAK.get()[1] < 6 << 20, "{from:?}: {:?}", HELD_AND_PEAK.get());
        });
    }
}
