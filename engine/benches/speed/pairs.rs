//! Pairs of copies that move the same bytes, where a detail could make one much slower.

use gpu_memcpy::{Layout, Operand, Transfer, View, ViewCopy};

use crate::report::{self, compare};
use crate::support::pages;
use crate::support::{Buffer, Copier, Memory, Memory::*, PAGE, Rig, random_bytes};
use crate::timer::{Clock, Timer};

struct Bench<'a> {
    rig: &'a Rig,
    timer: Timer<'a>,
    copier: Copier,
    source: Vec<u8>,
}

impl Bench<'_> {
    fn holding(&self, memory: Memory, len: usize) -> Buffer {
        self.rig.holding(memory, &self.source[..len])
    }

    fn copy(&self, batch: &[Transfer<'_>]) {
        self.copier.copy_batch(self.rig, batch).unwrap();
    }

    fn copy_by_driver(&self, batch: &[Transfer<'_>]) {
        batch.iter().for_each(|copy| self.rig.vendor_copy(copy));
    }

    /// Times two contenders, after checking that each turns its blank target into the same bytes.
    fn times(&self, targets: [Buffer; 2], contenders: [&dyn Fn(); 2]) -> [f64; 2] {
        let blank = vec![0; targets[0].len];
        let results = [0, 1].map(|index| {
            self.rig.write(targets[index], &blank);
            contenders[index]();
            self.rig.read(targets[index])
        });
        assert!(results[0] == results[1] && results[0] != blank);
        self.timer.medians(Clock::Wall, contenders)
    }

    fn sparse_pinned_rows(&self) {
        for (way, width, pitch, rows) in
            [("up", 8, 4096, 1 << 18), ("up", 4, 64, 1 << 22), ("down", 1, 2, 1 << 20)]
        {
            let device = self.holding(Device, width * rows);
            let hosts = [Pageable, Pinned].map(|memory| self.holding(memory, pitch * rows));
            let [pageable, pinned] = hosts.map(|host| {
                let (host, device) = (host.operand().pitch(pitch), device.operand());
                let (src, dst) = if way == "up" { (host, device) } else { (device, host) };
                Transfer::of::<u8>(src, dst, [width, rows, 1]).unwrap()
            });
            let copy = |transfer| self.copier.copy(self.rig, transfer).unwrap();
            let targets = if way == "up" { [device; 2] } else { hosts };
            let times = self.times(targets, [&|| copy(&pageable), &|| copy(&pinned)]);
            compare(&format!("pinned, {width} B at pitch {pitch}, {way}"), "pageable", times, 0.5);
            hosts.into_iter().for_each(|host| self.rig.free(host));
        }
    }

    fn alternating_allocations(&self) {
        for count in [2, 64] {
            let sources: Vec<_> =
                (0..count).map(|_| self.holding(Device, (64 << 20) / count)).collect();
            let (target, in_each) = (self.rig.allocate(Device, 64 << 20), 16_384 / count);
            let page = |index: usize| {
                let from = sources[index / in_each].part(index % in_each * 4096, 4096);
                pages::flat(from, target.part(index * 4096, 4096))
            };
            let in_order: Vec<_> = (0..16_384).map(page).collect();
            let alternating: Vec<_> =
                (0..16_384).map(|index| page(index % count * in_each + index / count)).collect();
            let times =
                self.times([target; 2], [&|| self.copy(&in_order), &|| self.copy(&alternating)]);
            compare(
                &format!("device pages that alternate among {count} allocations"),
                "in order",
                times,
                1.0 / 1.5,
            );
        }
    }

    fn unused_strides(&self) {
        let [src, dst] = [(); 2].map(|()| self.holding(Device, 1024 * 32 * 512));
        let tiles = |at: &dyn Fn(Buffer, usize) -> Operand<'static>| -> Vec<_> {
            let tile = |index: usize| {
                Transfer::of::<u8>(at(src, 32 * index), at(dst, 32 * index), [256, 32, 1])
            };
            (0..1024).map(tile).collect::<Result<_, _>>().unwrap()
        };
        let by_address = tiles(&|buffer, y| buffer.part(y * 512, 32 * 512).operand().pitch(512));
        let by_origin = tiles(&|buffer, y| buffer.operand().pitch(512).at([0, y, 0]));
        let times = self.times([dst; 2], [&|| self.copy(&by_address), &|| self.copy(&by_origin)]);
        compare("1,024 tiles placed with `at`", "placed by address", times, 0.9);
    }

    fn mappings_and_contexts(&self) {
        let rig = self.rig;
        let split = Buffer { memory: Vmm, address: rig.reserve(2 * PAGE), len: 2 * PAGE };
        for offset in [0, PAGE] {
            rig.map(split.address + offset, PAGE, 3);
        }
        rig.write(split, &self.source);
        let (whole, dst) = (self.holding(Vmm, 2 * PAGE), rig.allocate(Device, PAGE / 8));
        let [in_one, in_two] = [whole, split].map(|src| {
            Transfer::of::<u8>(src.operand().pitch(128), dst.operand(), [8, PAGE / 64, 1]).unwrap()
        });
        let copy = |transfer| self.copier.copy(rig, transfer).unwrap();
        let times = self.times([dst; 2], [&|| copy(&in_one), &|| copy(&in_two)]);
        compare("a region across two VMM mappings", "in one mapping", times, 0.8);

        let copy_in = |context| {
            call!(rig, cuCtxSetCurrent | hipSetDevice(context));
            copy(&in_one);
            rig.make_current();
        };
        let times = self.times([dst; 2], [&|| copy_in(rig.context), &|| copy_in(0)]);
        compare("a thread with no context", "with one", times, 0.9);
    }

    /// Run the benchmark under `taskset -c 0` to see this on one CPU.
    fn flat_pageable(&self) {
        let one_thread = self.rig.copier_with(|options| options.threads = 1);
        for len in [1440 * 878 * 6, 64 << 20] {
            let sides = [Pageable, Device].map(|memory| self.holding(memory, len));
            for (way, [src, dst]) in [("up", sides), ("down", [sides[1], sides[0]])] {
                let flat = pages::flat(src, dst);
                let driver = || self.copy_by_driver(&[flat]);
                for (threads, copier) in
                    [("one thread", &one_thread), ("the default threads", &self.copier)]
                {
                    let times =
                        self.times([dst; 2], [&driver, &|| copier.copy(self.rig, &flat).unwrap()]);
                    compare(
                        &format!("{} MB, flat, pageable, {threads}, {way}", len / 1_000_000),
                        "driver",
                        times,
                        0.9,
                    );
                }
            }
        }
    }

    /// These have too few rows for a kernel, so the copy engine moves each row on either route.
    fn narrow_pageable_uploads(&self) {
        let [src, dst] = [Pageable, Device].map(|memory| self.holding(memory, 32 << 20));
        for width in [1, 2, 3, 4, 5, 8] {
            for (rows, host_pitch) in [(20_000, width), (200_000, width), (200_000, 64)] {
                let (from, to) = (src.operand().pitch(host_pitch), dst.operand().pitch(131));
                let upload = [Transfer::of::<u8>(from, to, [width, rows, 1]).unwrap()];
                let driver = || self.copy_by_driver(&upload);
                let times = self.times([dst; 2], [&driver, &|| self.copy(&upload)]);
                let case = format!(
                    "{rows} pageable rows of {width} B at pitch {host_pitch}, scattered up"
                );
                compare(&case, "driver", times, 0.9);
            }
        }
    }

    fn short_pageable_batches(&self) {
        let sides = [Pageable, Device].map(|memory| self.holding(memory, 8 << 20));
        for (way, sides) in [("up", sides), ("down", [sides[1], sides[0]])] {
            for (count, sizes) in [(16, 1), (200, 1), (420, 1), (1000, 1), (200, 2)] {
                let page =
                    |pool: Buffer, index: usize| pool.part(index * 8192, 4096 - index % sizes * 16);
                let [sources, targets] =
                    sides.map(|pool| (0..count).map(|index| page(pool, index)).collect::<Vec<_>>());
                let batch = pages::transfers(&sources, &targets);
                let driver = || self.copy_by_driver(&batch);
                let times = self.times([sides[1]; 2], [&driver, &|| self.copy(&batch)]);
                let sizes = if sizes == 1 { "one size" } else { "alternating sizes" };
                compare(&format!("{count} pageable pages of {sizes}, {way}"), "driver", times, 0.9);
            }
        }
    }

    fn long_batches(&self) {
        for memory in [Device, Pinned, Pageable] {
            let (src, dst) =
                (self.holding(memory, 256_000_000), self.rig.allocate(Device, 256_000_000));
            let [sources, targets] = [src, dst].map(|pool| {
                (0..1_000_000).map(|page| pool.part(page * 256, 256)).collect::<Vec<_>>()
            });
            let batch = pages::transfers(&sources, &targets);
            let in_parts = || batch.chunks(100_000).for_each(|part| self.copy(part));
            let times = self.times([dst; 2], [&in_parts, &|| self.copy(&batch)]);
            compare(
                &format!("a batch of 10⁶ copies from {memory:?} memory"),
                "ten of 10⁵",
                times,
                0.9,
            );
        }
    }

    /// Sixteen threads each upload an RGBA frame as RGB.
    fn shared_copier(&self) {
        let (pixels, threads) = (3840 * 2160, 16);
        let (sources, dst): (Vec<_>, _) = (
            (0..threads).map(|_| self.holding(Pageable, 4 * pixels)).collect(),
            self.rig.allocate(Device, threads * 3 * pixels),
        );
        let (rigs, copiers): (Vec<_>, Vec<_>) =
            (0..threads).map(|_| (self.rig.with_new_stream(), self.rig.copier())).unzip();
        let upload = |index: usize, copier: &Copier| {
            let frame = Transfer::of::<u8>(
                sources[index].operand().pitch(4),
                dst.from(index * 3 * pixels).operand(),
                [3, pixels, 1],
            );
            rigs[index].make_current();
            copier.copy(&rigs[index], &frame.unwrap()).unwrap();
            rigs[index].synchronize();
        };
        let all = |is_shared: bool| {
            let (upload, copiers) = (&upload, &copiers);
            std::thread::scope(|scope| {
                (0..threads).for_each(|index| {
                    _ = scope
                        .spawn(move || upload(index, &copiers[if is_shared { 0 } else { index }]))
                })
            })
        };
        compare(
            "16 threads that share a copier",
            "with one each",
            self.times([dst; 2], [&|| all(false), &|| all(true)]),
            0.7,
        );
    }

    /// 1,000 pages of 4 KiB are selected from each of 64 layers.
    fn pool_of_many_mappings(&self) {
        let (rig, len, pages) = (self.rig, 2000 * PAGE, 2000 * PAGE / 64 / 4096);
        let [mapped, whole] =
            [Buffer { memory: Vmm, address: rig.reserve(len), len }, rig.allocate(Device, len)];
        (0..len).step_by(PAGE).for_each(|offset| _ = rig.map(mapped.address + offset, PAGE, 3));
        (0..len)
            .step_by(1000 * PAGE / 2)
            .for_each(|offset| rig.write(whole.part(offset, 1000 * PAGE / 2), &self.source));
        rig.flat_copy(whole.address, mapped.address, len);
        let (dst, indices): (_, Vec<_>) = (
            rig.allocate(Device, 64_000 * 4096),
            (0..1000).map(|index| index * 7919 % pages).collect(),
        );
        let gather = |pool: Buffer| {
            let view = |buffer: Buffer, pages| {
                View::new(buffer.operand(), Layout::packed(&[64, pages]).unwrap(), 4096).unwrap()
            };
            self.copier
                .copy_view(
                    rig,
                    &ViewCopy::new(view(pool, pages).select(1, &indices).unwrap(), view(dst, 1000))
                        .unwrap(),
                )
                .unwrap();
        };
        compare(
            "pages from a pool of 2,000 mappings",
            "from one allocation",
            self.times([dst; 2], [&|| gather(whole), &|| gather(mapped)]),
            1.0 / 3.0,
        );
        rig.free(whole);
    }

    fn graph_memory(&self) {
        let (rig, [src, dst]) = (self.rig, [(); 2].map(|()| self.holding(Device, 4 << 20)));
        let rows = Layout::packed(&[1024, 1024]).unwrap();
        let graphs = [true, false].map(|is_flat| {
            rig.capture(|| {
                let own = rig.allocate(Pool, src.len);
                let [from, to] = [(src, rows.permute(&[1, 0]).unwrap()), (own, rows.clone())]
                    .map(|(buffer, layout)| View::of::<f32>(buffer.operand(), layout).unwrap());
                match is_flat {
                    true => rig.flat_copy(src.address, own.address, own.len),
                    false => self.copier.copy_view(rig, &ViewCopy::new(from, to).unwrap()).unwrap(),
                }
                rig.flat_copy(own.address, dst.address, own.len);
                call!(rig, cuMemFreeAsync | hipFreeAsync(own.address, rig.stream));
            })
        });
        let times =
            self.timer.medians(Clock::Wall, [&|| graphs[0].replay(), &|| graphs[1].replay()]);
        compare("a graph that transposes into its own memory", "that copies flat", times, 0.7);
    }
}

pub fn run(rig: &Rig) {
    let bench = Bench {
        rig,
        timer: Timer::new(rig),
        copier: rig.copier(),
        source: random_bytes(1, 1 << 30),
    };
    report::start_comparisons("Pairs");
    bench.sparse_pinned_rows();
    bench.alternating_allocations();
    bench.unused_strides();
    bench.mappings_and_contexts();
    bench.flat_pageable();
    bench.narrow_pageable_uploads();
    bench.short_pageable_batches();
    bench.long_batches();
    bench.shared_copier();
    bench.pool_of_many_mappings();
    bench.graph_memory();
}
