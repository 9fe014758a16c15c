//! Offsets beyond 32 bits, and batches of a million.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gpu_memcpy::Transfer;

use crate::pages::check_pages;
use crate::support::Memory::*;
use crate::support::{Buffer, Rig, random_bytes};

tests!([nvidia]: offsets_pass_4_gib_and_depths_65535);
tests!([nvidia, hip]: a_batch_of_a_million_takes_less_than_6_mib);

/// Notes how many bytes the process holds, and the most that it has held.
struct Counting;

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn a_batch_of_a_million_takes_less_than_6_mib(rig: &Rig) {
    let copier = rig.copier();
    for from in [Device, Pinned, Pageable] {
        check_pages(rig, [from, Device], [64, 1_000_000], |batch| {
            let before = HELD.load(Relaxed);
            PEAK.store(before, Relaxed);
            copier.copy_batch(rig, batch).unwrap();
            // The addresses of a million copies alone would take 16 MB.
            let growth = PEAK.load(Relaxed) - before;
            assert!(growth < 6 << 20, "{from:?}: {growth}");
        });
    }
}

fn offsets_pass_4_gib_and_depths_65535(rig: &Rig) {
    let (copier, big) = (rig.copier(), rig.allocate(Device, 9 << 30));
    let cases = [
        ([8, 2, 100_000], [4096, 20]),
        ([301, 9000, 1], [1_000_003, 9000]),
        ([1 << 20, 1, 3], [1 << 20, 4100]),
        ([1 << 10, 1 << 10, 2], [1 << 10, 5 << 20]),
    ];
    for (extent @ [width, height, depth], [pitch, rows]) in cases {
        for memory in [Device, Pinned, Pageable] {
            let source = random_bytes(memory as u64, width * height * depth);
            let (src, dst) = (rig.holding(memory, &source), rig.allocate(memory, source.len()));
            let spread = big.operand().pitch(pitch).slice_height(rows);
            for (src, dst) in [(src.operand(), spread), (spread, dst.operand())] {
                copier.copy(rig, &Transfer::of::<u8>(src, dst, extent).unwrap()).unwrap();
            }
            assert!(rig.read(dst) == source, "{extent:?} {memory:?}");
            let last_row = ((depth - 1) * rows + height - 1) * pitch;
            assert!(last_row > 1 << 32 && source.ends_with(&rig.read(big.part(last_row, width))));
        }
    }

    // So many rows of one byte that a count of a kernel's steps would pass 2³².
    let (tail, pinned) = (random_bytes(7, 3 << 20), rig.allocate(Pinned, 1 << 30));
    rig.write(big.part(3 * pinned.len - tail.len(), tail.len()), &tail);
    copier
        .copy(
            rig,
            &Transfer::of::<u8>(big.operand().pitch(3), pinned.operand(), [1, pinned.len, 1])
                .unwrap(),
        )
        .unwrap();
    assert!(rig.read(pinned.from(pinned.len - (1 << 20))).iter().eq(tail.iter().step_by(3)));

    // More than 2³² bytes in one copy, flat and transposed.
    let (tail, len) = (random_bytes(6, 4 << 20), 4_400_000_000);
    rig.write(big.part(len - tail.len(), tail.len()), &tail);
    let [src, dst] = [big, big.part(len + 1, len)].map(Buffer::operand);
    copier.copy(rig, &Transfer::of::<u8>(src, dst, [len, 1, 1]).unwrap()).unwrap();
    assert!(rig.read(big.part(2 * len + 1 - tail.len(), tail.len())) == tail);
    let pairs = gpu_memcpy::Layout::packed(&[len / 2, 2]).unwrap().permute(&[1, 0]).unwrap();
    let [src, dst] = [(src, pairs), (dst, gpu_memcpy::Layout::packed(&[2, len / 2]).unwrap())]
        .map(|(memory, layout)| gpu_memcpy::View::of::<u8>(memory, layout).unwrap());
    copier.copy_view(rig, &gpu_memcpy::ViewCopy::new(src, dst).unwrap()).unwrap();
    assert!(
        rig.read(big.part(2 * len + 1 - (2 << 20), 2 << 20))
            .iter()
            .eq(tail.iter().skip(1).step_by(2))
    );
    [big, pinned].into_iter().for_each(|buffer| rig.free(buffer));
}
