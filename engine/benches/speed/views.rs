//! Views by the engine and by its peers, beside a flat copy.

use std::hint::black_box;
use std::time::Instant;

use gpu_memcpy::{Layout, Operand, Transfer, View, ViewCopy};

use crate::cases::Case;
use crate::peers;
use crate::support::{Buffer, Copier, Effect, Memory, Rig, Sample, random_numbers};
use crate::timer::{Clock, Timer, wall_time};
use crate::transfers::DIRECTIONS;

const CHECKING_THREADS: usize = 16;

/// In microseconds.
pub struct Row {
    pub name: String,
    pub flat: f64,
    pub engine: f64,
    pub peers: Vec<Option<f64>>,
    pub target: Option<f64>,
}

/// Compares every element of one part of a sample.
fn assert_copied(sample: &Sample, part: usize, [source, result]: [&[u8]; 2]) {
    let mut ranges: Vec<_> = sample.shape.iter().map(|len| 0..*len).collect();
    let cut = ranges.iter().position(|range| range.end >= CHECKING_THREADS).unwrap_or(0);
    ranges[cut] =
        ranges[cut].end * part / CHECKING_THREADS..ranges[cut].end * (part + 1) / CHECKING_THREADS;
    let mut expected = vec![0; sample.sides[1].element_size];
    sample.for_each_in(&ranges, |from, to, channel| {
        sample.write_element(source, from, channel, &mut expected);
        assert!(
            expected.iter().zip(&result[to..]).all(|(expected, actual)| expected == actual),
            "wrong bytes for {sample:?}"
        );
    });
}

/// The tests' exact arithmetic would take seconds for each case. So a conversion to a packed destination is compared with
/// the engine's code for the CPU, which those tests check.
fn assert_converted(sample: &Sample, source: &[u8], result: &[u8]) {
    let mut expected = vec![0_u8; sample.len(1)];
    let sides = [Operand::host(source), Operand::host_mut(&mut expected)];
    unsafe {
        sample.copy([0, 1].map(|side| sample.view(side, sides[side], None)), None).run_on_host()
    }
    .unwrap();
    assert!(result.starts_with(&expected), "wrong bytes for {sample:?}");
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
        let capacity = cases
            .iter()
            .flat_map(|case| [case.len(0), case.len(1), case.flat_bytes()])
            .max()
            .unwrap_or(1);
        Self {
            rig,
            timer: Timer::new(rig),
            copier: rig.copier(),
            source: random_numbers(1, capacity),
            readback: rig.allocate(Memory::Pinned, capacity),
        }
    }

    fn buffers(&self, [from, to]: [Memory; 2]) -> [Buffer; 2] {
        [self.rig.holding(from, &self.source), self.rig.allocate(to, self.source.len())]
    }

    /// Checks the engine's bytes, and returns the time of `flat` and its own.
    fn measure(
        &self,
        case: &Case,
        buffers @ [_, dst]: [Buffer; 2],
        clock: Clock,
        flat: &dyn Fn(),
    ) -> [f64; 2] {
        let (Self { rig, copier, source, readback, timer }, first) = (self, &case.samples[0]);
        let indices = first
            .sides
            .iter()
            .find_map(|side| side.index_bytes())
            .map(|bytes| rig.holding(case.index_memory, &bytes));
        let view = |sample, side| {
            Sample::view(
                sample,
                side,
                buffers[side].from(sample.sides[side].skipped).operand(),
                indices.map(Buffer::operand),
            )
        };
        let (copies, filled): (Vec<_>, _) = (
            case.samples
                .iter()
                .map(|sample| sample.copy([0, 1].map(|side| view(sample, side)), None))
                .collect(),
            view(first, 1),
        );
        let engine = || match &first.effect {
            Effect::Fill(element) => copier.fill(rig, &filled, element).unwrap(),
            _ => copier.copy_views(rig, &copies).unwrap(),
        };
        flat();
        engine();
        rig.flat_copy(dst.address, readback.address, case.len(1));
        rig.synchronize();
        let check = |part| {
            case.samples
                .iter()
                .for_each(|sample| assert_copied(sample, part, [source, readback.bytes()]))
        };
        if matches!(first.effect, Effect::Convert { .. }) && indices.is_none() {
            assert_converted(first, source, readback.bytes());
        } else {
            std::thread::scope(|scope| {
                (0..CHECKING_THREADS).for_each(|part| _ = scope.spawn(move || check(part)))
            });
        }

        timer.evictions.set(1 + copies.len() / 20);
        let times = timer.medians(clock, [flat, &engine]);
        indices.into_iter().for_each(|buffer| rig.free(buffer));
        times
    }
}

pub fn measure(rig: &Rig, cases: &[Case], peer_names: &[&str]) -> Vec<Row> {
    let peers: Vec<_> = peer_names.iter().map(|peer| peers::times(peer, cases)).collect();
    let bench = Bench::new(rig, cases);
    let buffers @ [src, dst] = bench.buffers([Memory::Device; 2]);
    let measure = |(index, case): (usize, &Case)| {
        let [flat, engine] = bench.measure(case, buffers, Clock::Events, &|| {
            rig.flat_copy(src.address, dst.address, case.flat_bytes())
        });
        Row {
            name: case.name.clone(),
            flat,
            engine,
            peers: peers.iter().map(|times| times[index]).collect(),
            target: case.target,
        }
    };
    let rows = cases.iter().enumerate().map(measure).collect();
    [src, dst, bench.readback].into_iter().for_each(|buffer| rig.free(buffer));
    rows
}

/// For each direction to or from the host, each case's share of the speed of the engine's own flat copy.
pub fn measure_on_host(rig: &Rig, cases: &[Case]) -> Vec<Vec<f64>> {
    let bench = Bench::new(rig, cases);
    let measure = |(_, memories): &(&str, [Memory; 2])| {
        let buffers @ [src, dst] = bench.buffers(*memories);
        let share = |case: &Case| {
            let whole = Transfer::of::<u8>(src.operand(), dst.operand(), [case.flat_bytes(), 1, 1])
                .unwrap();
            let [flat, engine] = bench
                .measure(case, buffers, Clock::Wall, &|| bench.copier.copy(rig, &whole).unwrap());
            flat / engine
        };
        let shares = cases.iter().map(share).collect();
        buffers.into_iter().for_each(|buffer| rig.free(buffer));
        shares
    };
    DIRECTIONS[1..].iter().map(measure).collect()
}

/// Run this first, and once with `CUDA_CACHE_DISABLE=1`, to see what the first copier of a process costs.
pub fn costs(rig: &Rig) {
    let start = Instant::now();
    let copier = rig.copier();
    println!("Copier::new: {:.1} ms", start.elapsed().as_secs_f64() * 1e3);

    let pool = rig.allocate(Memory::Device, 8 << 30);
    let view = |offset: usize, entries, bytes| {
        View::new(pool.from(offset).operand(), Layout::packed(&[entries]).unwrap(), bytes).unwrap()
    };
    let report = |name: &str, count: usize, describe: &dyn Fn() -> ViewCopy<'static>| {
        let least =
            |work: &dyn Fn()| (0..3).map(|_| wall_time(rig, work)).fold(f64::INFINITY, f64::min);
        let [checking, whole] = [
            least(&|| _ = black_box(describe().may_overlap())),
            least(&|| copier.copy_view(rig, &describe()).unwrap()),
        ];
        println!(
            "{name}: {whole:.0} µs in all, of which checking takes {:.1} ns for each index",
            checking * 1e3 / count as f64
        );
    };
    let scattered = |count: usize, first: usize, limit: usize| -> &'static [usize] {
        (first..first + count).map(|index| index * 1_000_003 % limit).collect::<Vec<_>>().leak()
    };
    let (from, to) = (scattered(1_000_000, 0, 1 << 21), scattered(1_000_000, 1_000_000, 1 << 21));
    let pages = |indices| view(0, 1 << 21, 256).select(0, indices).unwrap();
    report("10⁶ pages of 256 B within one pool", 2_000_000, &|| {
        ViewCopy::new(pages(from), pages(to)).unwrap()
    });
    for (name, count, entries, bytes) in [
        ("10⁵ rows of 256 B from 1 GiB", 100_000, 1 << 22, 256),
        ("10⁵ rows of 256 B from 7 GiB", 100_000, 7 << 22, 256),
        ("10⁷ elements of 4 B from 1,000", 10_000_000, 1000, 4),
        ("10⁸ elements of 4 B from 1,000", 100_000_000, 1000, 4),
    ] {
        let indices = scattered(count, 0, entries);
        report(name, count, &|| {
            ViewCopy::new(
                view(0, entries, bytes).select(0, indices).unwrap(),
                view(7 << 30, count, bytes),
            )
            .unwrap()
        });
    }
    rig.free(pool);
    println!();
}
