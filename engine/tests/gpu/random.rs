//! Random copies and batches, on every route and kind of memory, against `run_on_host`.

use std::collections::BTreeMap;

use fastrand::Rng;
use gpu_memcpy::Route;
use gpu_memcpy_sys::{Operand, Transfer};

use crate::rig::{Buffer, Memory, Memory::*, random_bytes};
use crate::spy;

const ARENA: usize = 48 << 20;
const GUARD: usize = 256;
const MEMORIES: [Memory; 7] = [Device, Pool, Vmm, Pinned, Registered, Pageable, Managed];

#[derive(Clone, Copy, Debug)]
struct Shape {
    extent: [usize; 3],
    /// Each side's offset, pitch and slice height.
    sides: [[usize; 3]; 2],
}

impl Shape {
    fn random(rng: &mut Rng, most_bytes: usize) -> Self {
        let unit = 1 << rng.usize(..5);
        loop {
            let mut up_to = |bits: u32| {
                let most = 1 << rng.u32(..=bits);
                rng.usize(1..=most)
            };
            let extent = [
                up_to(22).min(up_to(22)).next_multiple_of(unit),
                up_to(18),
                up_to(12).min(up_to(12)),
            ];
            let sides = [(); 2].map(|()| {
                [(up_to(6) - 1) * unit, extent[0] + (up_to(8) - 1) * unit, extent[1] + up_to(2) - 1]
            });
            let shape = Self { extent, sides };
            if (most_bytes / 16..=most_bytes).contains(&shape.len(0).max(shape.len(1))) {
                return shape;
            }
        }
    }

    fn narrow(rng: &mut Rng) -> Self {
        let extent = [rng.usize(1..=12), rng.usize(8000..20_000), rng.usize(1..4)];
        let mut side = || {
            [
                rng.usize(..16),
                extent[0] + rng.usize(..2) * rng.usize(..9),
                extent[1] + rng.usize(..3),
            ]
        };
        Self { extent, sides: [side(), side()] }
    }

    fn len(&self, side: usize) -> usize {
        let ([width, height, depth], [offset, pitch, rows]) = (self.extent, self.sides[side]);
        offset + ((depth - 1) * rows + height - 1) * pitch + width
    }

    /// The copy from `source` to `target`, which start `positions` bytes into their buffers.
    fn transfer(
        &self,
        buffers: [Buffer; 2],
        positions: [usize; 2],
        as_unified: bool,
    ) -> Transfer<'static> {
        let [src, dst] = [0, 1].map(|side| {
            let [offset, pitch, rows] = self.sides[side];
            let part = buffers[side].part(positions[side] + offset, self.len(side) - offset);
            let operand = if as_unified {
                Operand::unified(part.address as u64, part.len)
            } else {
                part.operand()
            };
            operand.pitch(pitch).slice_height(rows)
        });
        Transfer::of::<u8>(src, dst, self.extent).unwrap()
    }
}

fn on_host(bytes: *const [u8]) -> Buffer {
    Buffer { memory: Pageable, address: bytes.cast::<u8>() as usize, len: bytes.len() }
}

fn compare(seed: u64, rounds: usize) -> BTreeMap<String, usize> {
    let (rig, _turn) = spy::exclusive_rig();
    let (source, blank) = (random_bytes(seed, ARENA), vec![0xFF; ARENA]);
    let arenas = MEMORIES.map(|memory| [rig.holding(memory, &source), rig.allocate(memory, ARENA)]);
    let copiers = [
        rig.copier(|_| ()),
        rig.copier(|options| options.kernels = false),
        rig.copier(|options| (options.threads, options.staging_bytes) = (1, 1 << 20)),
        rig.copier(|options| options.staging_bytes = 0),
    ];
    let mut rng = Rng::with_seed(seed);
    let mut counts = BTreeMap::<String, usize>::new();
    for round in 0..rounds {
        let copier = &copiers[if rng.bool() { 0 } else { rng.usize(..4) }];
        let mut pick =
            |side: usize| arenas[if rng.bool() { rng.usize(..3) } else { rng.usize(..7) }][side];
        let (sources, target) = ([pick(0), pick(0)], pick(1));
        let is_batch = round % 8 == 0;
        let (copies, most_bytes) = match rng.u8(..50) {
            0 if is_batch => (rng.usize(600..1200), 4 << 10),
            1 if is_batch => (2, 23 << 20),
            _ if is_batch => (rng.usize(..60), 64 << 10),
            0 => (1, 40 << 20),
            1..12 => (1, 4 << 20),
            _ => (1, 1 << rng.usize(6..18)),
        };

        let (mut jobs, mut end, mut shape) =
            (Vec::new(), GUARD, Shape::random(&mut rng, most_bytes));
        // Chance alone gives few of the narrow, dense shapes for which host copies leave the driver.
        if !is_batch && rng.u8(..4) == 0 {
            shape = Shape::narrow(&mut rng);
        }
        for _ in 0..copies {
            let from = rng.usize(..=(ARENA - shape.len(0)) / 16) * 16;
            jobs.push((shape, sources[usize::from(rng.u8(..10) == 0)], [from, end]));
            end = (end + shape.len(1) + GUARD).next_multiple_of(16);
            if rng.u8(..4) == 0 {
                shape = Shape::random(&mut rng, most_bytes);
            }
        }
        let (window, mut expected) = (target.part(0, end), blank[..end].to_vec());
        rig.write(window, &blank);
        let reference = [on_host(&raw const source[..]), on_host(&raw mut expected[..])];
        let mut transfers = Vec::new();
        for &(shape, from, positions) in &jobs {
            unsafe { shape.transfer(reference, positions, false).run_on_host() }.unwrap();
            transfers.push(shape.transfer([from, target], positions, rng.u8(..10) == 0));
        }

        let label = if is_batch {
            unsafe { copier.copy_batch(&transfers, rig.stream) }.unwrap();
            *counts.entry("copies in batches".into()).or_default() += copies;
            "batches".into()
        } else {
            let (route, result) = spy::copy(copier, &transfers[0], rig.stream);
            result.unwrap();
            let other = if MEMORIES[..3].contains(&target.memory) {
                (jobs[0].1.memory, "from")
            } else {
                (target.memory, "to")
            };
            if matches!(route, Route::Driver(_)) {
                format!("{route:?}")
            } else {
                format!("{route:?} {} {:?}", other.1, other.0)
            }
        };
        assert!(
            rig.read(window) == expected,
            "round {round}: {label} to {target:?}: {:?}",
            jobs.first()
        );
        *counts.entry(label).or_default() += 1;
    }
    println!("{rounds} copies and batches: {counts:?}");
    counts
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_random_copies_equal_run_on_host() {
    let counts = compare(1, 16_000);
    let kernels = [
        "from Device",
        "from Pool",
        "from Vmm",
        "from Pinned",
        "from Registered",
        "to Pinned",
        "to Registered",
    ];
    let others = ["Staging from Pageable", "Staging to Pageable", "batches"].map(String::from);
    let reasons = ["FastEnough", "HostToHost", "Managed", "WrongType", "KernelsOff", "StagingOff"];
    let routes = kernels.map(|what| format!("Kernel {what}")).into_iter().chain(others);
    for route in routes.chain(reasons.map(|reason| format!("Driver({reason})"))) {
        assert!(counts.contains_key(&route), "no copy took {route}");
    }
}

/// This sample is small enough to run under `compute-sanitizer`.
#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_sample_of_random_copies() {
    assert!(compare(2, 600).contains_key("Kernel from Device"));
}

/// Under `compute-sanitizer`, this also shows that no byte outside the source is read.
#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_sample_of_copies_that_fill_their_allocations() {
    let (rig, _turn) = spy::exclusive_rig();
    let (copier, mut rng) = (rig.copier(|_| ()), Rng::with_seed(3));
    for round in 0..300 {
        let shape = Shape::random(&mut rng, if round % 3 == 0 { 8 << 20 } else { 64 << 10 });
        let (source, mut expected) = (random_bytes(round, shape.len(0)), vec![0xFF; shape.len(1)]);
        let buffers = [rig.holding(Device, &source), rig.holding(Device, &expected)];
        spy::copy(&copier, &shape.transfer(buffers, [0; 2], false), rig.stream).1.unwrap();
        let reference = [on_host(&raw const source[..]), on_host(&raw mut expected[..])];
        unsafe { shape.transfer(reference, [0; 2], false).run_on_host() }.unwrap();
        assert!(rig.read(buffers[1]) == expected, "{shape:?}");
    }
}
