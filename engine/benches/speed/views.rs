//! Views by the engine and by its peers, beside a flat copy of the destination's bytes.

use std::hint::black_box;
use std::time::Instant;

use fastrand::Rng;
use gpu_memcpy::{Copier, Layout, View, ViewCopy};
use gpu_memcpy_sys::Transfer;

use crate::rig::{self, Buffer, Memory, Rig};
use crate::sample::{Sample, random_layout, random_shape};
use crate::timer::{Clock, Timer};
use crate::transfers::{DIRECTIONS, bytes};

/// A view, whose destination is packed.
pub struct Case {
    pub name: String,
    element_size: usize,
    src: Layout,
}

/// In microseconds.
pub struct Row {
    pub name: String,
    pub flat: f64,
    pub engine: f64,
    /// PyTorch and XLA.
    pub peers: [Option<f64>; 2],
}

pub fn parse<'a>(
    lines: impl Iterator<Item = &'a str>,
) -> Result<Vec<Case>, Box<dyn std::error::Error>> {
    let parse = |line: &str| {
        let [name, size, shape, strides, offset, ..] = line.split(',').collect::<Vec<_>>()[..]
        else {
            return Err(format!("`{line}` lacks some of its columns").into());
        };
        let src = Layout::strided(
            &crate::numbers(shape, ' ')?,
            &crate::numbers(strides, ' ')?,
            offset.parse()?,
        )?;
        Ok(Case { name: name.into(), element_size: size.parse()?, src })
    };
    lines.map(parse).collect()
}

/// A dense view of 32 to 128 MB, with 2 to 6 axes in any order, flips and odd lengths.
pub fn random(rng: &mut Rng) -> Case {
    loop {
        let (element_size, axes, bytes) =
            (1 << rng.u32(..4), rng.usize(2..=6), rng.usize(32_000_000..128_000_000));
        let shape = random_shape(rng, axes, bytes / element_size);
        let src = random_layout(rng, &shape, false);
        let is_flat = (0..axes).all(|axis| {
            shape[axis] == 1
                || src.strides()[axis] == Layout::packed(&shape).unwrap().strides()[axis]
        });
        if !is_flat && (32_000_000..128_000_000).contains(&(src.span().end * element_size)) {
            return Case {
                name: format!("{shape:?} by {:?} of {element_size}", src.strides()),
                element_size,
                src,
            };
        }
    }
}

impl Case {
    fn layouts(&self) -> [Layout; 2] {
        [self.src.clone(), Layout::packed(self.src.shape()).unwrap()]
    }

    fn lens(&self) -> [usize; 2] {
        self.layouts().map(|layout| layout.span().end * self.element_size)
    }

    /// Compares every element, on as many threads as the longest axis allows.
    fn assert_copied(&self, source: &[u8], result: &[u8]) {
        let shape = self.src.shape();
        let axis = (0..shape.len()).find(|&axis| shape[axis] >= 16).unwrap_or(0);
        std::thread::scope(|scope| {
            for part in 0..16 {
                let range = shape[axis] * part / 16..shape[axis] * (part + 1) / 16;
                let layouts =
                    self.layouts().map(|layout| layout.slice(axis, range.clone(), 1).unwrap());
                scope.spawn(move || {
                    Sample::between(self.element_size, layouts).for_each_element(|[from, to]| {
                        assert!(
                            (0..self.element_size)
                                .all(|byte| source[from + byte] == result[to + byte]),
                            "{}",
                            self.name
                        )
                    })
                });
            }
        });
    }
}

struct Bench<'a> {
    rig: &'a Rig,
    timer: Timer<'a>,
    copier: Copier,
    source: Vec<u8>,
    readback: Buffer,
}

impl<'a> Bench<'a> {
    fn new(rig: &'a Rig, cases: &[Case]) -> Self {
        let capacity = cases.iter().flat_map(Case::lens).max().unwrap_or(1);
        let (source, readback) =
            (rig::random_bytes(1, capacity), rig.allocate(Memory::Pinned, capacity));
        Self { rig, timer: Timer::new(rig), copier: rig.copier(|_| ()), source, readback }
    }

    fn buffers(&self, [from, to]: [Memory; 2]) -> [Buffer; 2] {
        [self.rig.holding(from, &self.source), self.rig.allocate(to, self.source.len())]
    }

    /// Checks the engine's bytes, and returns its time and that of `flat`.
    fn measure(
        &self,
        case: &Case,
        buffers @ [_, dst]: [Buffer; 2],
        clock: Clock,
        flat: &dyn Fn(),
    ) -> [f64; 2] {
        let (Self { rig, copier, source, readback, .. }, len) = (self, case.lens()[1]);
        let [from, to] = [0, 1].map(|side| {
            View::new(buffers[side].operand(), case.layouts()[side].clone(), case.element_size)
                .unwrap()
        });
        let (is_fill, copy) = (case.src.span() == (0..1), ViewCopy::new(from, to.clone()).unwrap());
        let engine = || match is_fill {
            true => unsafe { copier.fill(&to, &source[..case.element_size], rig.stream) }.unwrap(),
            false => unsafe { copier.copy_view(&copy, rig.stream) }.unwrap(),
        };
        flat();
        engine();
        rig.flat_copy(dst.address, readback.address, len);
        rig.synchronize();
        case.assert_copied(source, bytes(*readback));
        self.timer.medians(clock, [flat, &engine])
    }
}

pub fn measure(rig: &Rig, cases: &[Case], with_peers: [bool; 2]) -> Vec<Row> {
    let peers = [0, 1].map(|peer| {
        let cases = cases
            .iter()
            .filter(|_| with_peers[peer])
            .map(|case| (case.element_size, case.layouts()));
        crate::peer_times(["torch", "xla"][peer], cases)
    });
    let bench = Bench::new(rig, cases);
    let buffers @ [src, dst] = bench.buffers([Memory::Device; 2]);
    let measure = |(index, case): (usize, &Case)| {
        let [flat, engine] = bench.measure(case, buffers, Clock::Events, &|| {
            rig.flat_copy(src.address, dst.address, case.lens()[1])
        });
        Row {
            name: case.name.clone(),
            flat,
            engine,
            peers: peers.each_ref().map(|times| times.get(index).copied()),
        }
    };
    cases.iter().enumerate().map(measure).collect()
}

/// For each direction to or from the host, each case's share of the speed of the engine's own flat copy.
pub fn measure_on_host(rig: &Rig, cases: &[Case]) -> Vec<Vec<f64>> {
    let bench = Bench::new(rig, cases);
    let measure = |(_, memories): &(&str, [Memory; 2])| {
        let buffers @ [src, dst] = bench.buffers(*memories);
        let share = |case: &Case| {
            let whole =
                Transfer::of::<u8>(src.operand(), dst.operand(), [case.lens()[1], 1, 1]).unwrap();
            let [flat, engine] = bench.measure(case, buffers, Clock::Wall, &|| {
                unsafe { bench.copier.copy(&whole, rig.stream) }.unwrap()
            });
            flat / engine
        };
        cases.iter().map(share).collect()
    };
    DIRECTIONS[1..].iter().map(measure).collect()
}

/// Run this first, and once with `CUDA_CACHE_DISABLE=1`, to see what the first copier of a process costs.
pub fn costs(rig: &Rig) {
    let start = Instant::now();
    let copier = rig.copier(|_| ());
    println!("Copier::new: {:.1} ms", start.elapsed().as_secs_f64() * 1e3);

    let [src, dst] = [(); 2].map(|()| rig.allocate(Memory::Device, 2 * 64 * 128).operand());
    let (start, rounds) = (Instant::now(), 100_000);
    for _ in 0..rounds {
        let view = |memory, layout| View::of::<u16>(memory, layout).unwrap();
        let [rows, columns] = black_box([64, 128]);
        let transposed = Layout::packed(&[columns, rows]).unwrap().permute(&[1, 0]).unwrap();
        let copy = ViewCopy::new(
            view(src, transposed),
            view(dst, Layout::packed(&[rows, columns]).unwrap()),
        )
        .unwrap();
        black_box(unsafe { copier.route_view(&copy, rig.stream) }.unwrap());
    }
    println!(
        "describing and routing a small transpose: {:.2} µs\n",
        start.elapsed().as_secs_f64() * 1e6 / f64::from(rounds)
    );
}
