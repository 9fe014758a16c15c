//! Scattered pages of a cache, swapped between the host and the device.

use fastrand::Rng;
use gpu_memcpy::Transfer;
use gpu_memcpy::{Layout, View, ViewCopy};

use crate::report;
use crate::support::pages;
use crate::support::{Buffer, Copier, Memory, Rig, random_bytes};
use crate::timer::{Clock, Timer};

pub const SWAP_BYTES: usize = 512 << 20;
pub const WAYS: [&str; 2] = ["up", "down"];

/// Pools of twice the bytes that a swap moves.
pub struct Cache<'a> {
    pub rig: &'a Rig,
    pub copier: Copier,
    pub device: Buffer,
    pub pinned: Buffer,
    source: Vec<u8>,
    readback: Buffer,
}

impl<'a> Cache<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        let [device, pinned, readback] = [Memory::Device, Memory::Pinned, Memory::Pinned]
            .map(|memory| rig.allocate(memory, 2 * SWAP_BYTES));
        Self {
            rig,
            copier: rig.copier(),
            device,
            pinned,
            source: random_bytes(1, SWAP_BYTES),
            readback,
        }
    }

    /// The batches that swap random pages of `pools` up and down. Both have been run and checked.
    pub fn swap(
        &self,
        rng: &mut Rng,
        pools: &[Buffer],
        page_bytes: usize,
    ) -> [Vec<Transfer<'static>>; 2] {
        let [host, device] = [pools, &[self.device]]
            .map(|pools| pages::scattered(rng, pools, page_bytes, SWAP_BYTES / page_bytes));
        let batches = [pages::transfers(&host, &device), pages::transfers(&device, &host)];
        let contents = || self.source.chunks(page_bytes);
        host.iter()
            .zip(contents())
            .for_each(|(page, content)| page.bytes().copy_from_slice(content));
        self.copy(&batches[0]);
        let on_device = self.read_device();
        let page_on_device =
            |page: &Buffer| &on_device[page.address - self.device.address..][..page_bytes];
        assert!(device.iter().map(page_on_device).eq(contents()));

        host.iter().for_each(|page| page.bytes().fill(0));
        self.copy(&batches[1]);
        self.rig.synchronize();
        assert!(host.iter().map(|page| &*page.bytes()).eq(contents()));
        batches
    }

    pub fn copy(&self, batch: &[Transfer<'_>]) {
        self.copier.copy_batch(self.rig, batch).unwrap();
    }

    /// A flat copy of a swap's bytes of pinned memory, for the way with this index.
    pub fn flat(&self, way: usize) {
        let addresses = [self.pinned.address, self.device.address];
        self.rig.flat_copy(addresses[way], addresses[1 - way], SWAP_BYTES);
    }

    fn read_device(&self) -> &[u8] {
        self.rig.flat_copy(self.device.address, self.readback.address, self.device.len);
        self.rig.synchronize();
        self.readback.bytes()
    }

    /// The engine also moves the pages over the link, so it may take 25 ms where packing takes 18.
    fn with_pageable_pages(&self, timer: &Timer<'_>, rng: &mut Rng, pool: Buffer) {
        for (way, batch) in self.swap(rng, &[pool], 4096).iter().enumerate() {
            let pages: Vec<_> =
                batch.iter().map(|page| [page.src(), page.dst()][way].address() as usize).collect();
            let pack = |pages: &[usize], packed: usize| {
                for (index, page) in pages.iter().enumerate() {
                    let sides = [*page, packed + index * 4096].map(|address| address as *mut u8);
                    unsafe { sides[way].copy_to_nonoverlapping(sides[1 - way], 4096) };
                }
            };
            let pinned = self.pinned.address;
            let by_hand = || {
                std::thread::scope(|scope| {
                    for (part, pages) in pages.chunks(pages.len() / 8).enumerate() {
                        scope.spawn(move || pack(pages, pinned + part * SWAP_BYTES / 8));
                    }
                })
            };
            let times = timer.medians(Clock::Wall, [&by_hand, &|| self.copy(batch)]);
            report::compare(
                &format!("pageable, 4 KiB, {}", WAYS[way]),
                "only packing, on 8 threads",
                times,
                18.0 / 25.0,
            );
        }
    }

    /// Pages of 16 tokens, 8 heads and 256 bytes, with tokens outermost on the host and heads on the device.
    fn with_new_layout(&self, timer: &Timer<'_>, rng: &mut Rng) {
        let count = SWAP_BYTES / (16 * 8 * 256);
        let indices = [(); 2].map(|()| {
            let mut indices: Vec<_> = (0..2 * count).collect();
            rng.shuffle(&mut indices);
            indices[..count].to_vec()
        });
        let layouts = [
            Layout::packed(&[2 * count, 16, 8]).unwrap(),
            Layout::packed(&[2 * count, 8, 16]).unwrap().permute(&[0, 2, 1]).unwrap(),
        ];
        let view = |side: usize| {
            let memory = [self.pinned, self.device][side].operand();
            View::new(memory, layouts[side].clone(), 256)
                .unwrap()
                .select(0, &indices[side])
                .unwrap()
        };
        for (way, name) in WAYS.into_iter().enumerate() {
            let engine = || {
                let copy = ViewCopy::new(view(way), view(1 - way)).unwrap();
                self.copier.copy_view(self.rig, &copy).unwrap()
            };
            let times = timer.medians(Clock::Wall, [&|| self.flat(way), &engine]);
            self.flat(way);
            engine();
            let pools = [&*self.pinned.bytes(), self.read_device()];
            for (page, row) in (0..count).flat_map(|page| (0..128).map(move |row| (page, row))) {
                let rows = [row, row % 8 * 16 + row / 8];
                let [host, device] = [0, 1].map(|side| {
                    &pools[side][(indices[side][page] * 128 + rows[side]) * 256..][..256]
                });
                assert!(host == device);
            }
            report::compare(&format!("pinned, with a new layout, {name}"), "flat", times, 0.85);
        }
    }
}

pub fn run(rig: &Rig, seed: u64) {
    let (cache, timer, rng) = (Cache::new(rig), Timer::new(rig), &mut Rng::with_seed(seed));
    report::start_comparisons("512 MiB of scattered pages");
    let mut measure = |case: &str, pools: &[Buffer], page_bytes: usize, target: f64| {
        for (way, batch) in cache.swap(rng, pools, page_bytes).iter().enumerate() {
            let times = timer.medians(Clock::Wall, [&|| cache.flat(way), &|| cache.copy(batch)]);
            report::compare(
                &format!("{case}, {} KiB, {}", page_bytes >> 10, WAYS[way]),
                "flat, pinned",
                times,
                target,
            );
        }
    };
    for kibibytes in [4, 16, 64, 128, 256, 512, 2048, 8192] {
        measure("pinned", &[cache.pinned], kibibytes << 10, 0.85);
    }
    for (case, count, len) in
        [("pinned, in 64 allocations", 64, 16 << 20), ("pinned, in 16 GiB", 1, 16 << 30)]
    {
        let pools: Vec<_> = (0..count).map(|_| rig.allocate(Memory::Pinned, len)).collect();
        measure(case, &pools, 4096, 0.75);
        pools.into_iter().for_each(|pool| rig.free(pool));
    }
    let pageable = rig.allocate(Memory::Pageable, 2 * SWAP_BYTES);
    cache.with_pageable_pages(&timer, rng, pageable);
    cache.with_new_layout(&timer, rng);
    [pageable, cache.pinned, cache.readback, cache.device]
        .into_iter()
        .for_each(|buffer| rig.free(buffer));
}
