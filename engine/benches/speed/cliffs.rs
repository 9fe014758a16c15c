//! Requests of every kind against their limits. A request's limit is the time of a flat copy, between the
//! same two memories, of the sectors that it touches on its busier side.

use std::collections::BTreeMap;

use fastrand::Rng;
use gpu_memcpy::Layout;

use crate::report::figure;
use crate::slow_kinds::{allowance, exception};
use crate::support::Memory::{self, *};
use crate::support::{Buffer, Copier, Effect, Placed, Request, Rig, Sample, Selection};
use crate::timer::{median, wall_time};

/// A longer flat copy is taken to need proportionally more time.
const MOST_FLAT_BYTES: usize = 64 << 20;

/// This many requests are prepared and checked at once, each on a thread.
const GROUP: usize = 16;

/// The target is this many times the limit, plus this long.
const MOST_RATIO: f64 = 3.0;
const FREE_MICROSECONDS: f64 = 20.0;

fn meets_target(time: f64, limit: f64) -> bool {
    time <= MOST_RATIO * limit + FREE_MICROSECONDS
}

struct Measured {
    name: String,
    route: String,
    time: f64,
    limit: f64,
    allowance: f64,
    /// The kind of request that the manual lists, if it is one.
    exception: Option<&'static str>,
}

impl Measured {
    /// How many times its limit the request takes, beyond the free time and its allowance.
    fn ratio(&self) -> f64 {
        (self.time - FREE_MICROSECONDS - self.allowance).max(0.0) / self.limit
    }
}

fn touched_bytes(request: &Request) -> usize {
    let side_bytes = |sample: &Sample, side: usize| {
        let (sector, size) = (
            if request.memories[side].is_host() { 64 } else { 32 },
            sample.sides[side].element_size,
        );
        let mut is_touched = vec![false; sample.len(side) / sector + 1];
        let mut touch = |at: usize| is_touched[at / sector..=(at + size - 1) / sector].fill(true);
        sample.for_each_element(|from, to, _| {
            [from.filter(|_| !matches!(sample.effect, Effect::Fill(_))), Some(to)][side]
                .into_iter()
                .for_each(&mut touch)
        });
        sector * is_touched.into_iter().filter(|is_touched| *is_touched).count()
    };
    [0, 1]
        .map(|side| request.samples.iter().map(|sample| side_bytes(sample, side)).sum::<usize>())
        .into_iter()
        .fold(1, usize::max)
}

fn in_parallel<T: Send, U: Send>(
    rig: &Rig,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let work = |item| {
        rig.make_current();
        work(item)
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

struct Bench<'a> {
    rig: &'a Rig,
    copier: Copier,
    /// A source and a destination for flat copies, in each memory.
    flat: BTreeMap<Memory, [Buffer; 2]>,
}

impl Bench<'_> {
    /// Each request's bytes are checked first. One that a capture refuses gives no result.
    fn measure(&self, named: &[(String, Request)]) -> Vec<Measured> {
        let Self { rig, copier, .. } = self;
        let placed =
            in_parallel(rig, named, |(_, request)| (request.place(rig), touched_bytes(request)));
        let start = |(placed, _): &(Placed<'_>, usize)| {
            let mut result = Ok(());
            let mut enqueue = || result = placed.enqueue(copier);
            let graph = if placed.request.is_captured {
                Some(rig.capture(enqueue))
            } else {
                enqueue();
                None
            };
            graph.iter().for_each(|graph| graph.replay());
            assert!(result.is_ok() || graph.is_some(), "{result:?}: {:?}", placed.request);
            result.ok().map(|()| graph)
        };
        let started: Vec<_> = placed
            .iter()
            .zip(named)
            .filter_map(|(placed, (name, _))| Some((name, placed, start(placed)?)))
            .collect();
        rig.synchronize();
        in_parallel(rig, started.iter().map(|started| &started.1.0), Placed::assert_done);
        let results = started.iter().map(|(name, (placed, touched), graph)| {
            let work = || {
                graph
                    .as_ref()
                    .map_or_else(|| placed.enqueue(copier).unwrap(), |graph| graph.replay())
            };
            let (request, mut time) = (placed.request, self.time(&work));
            let limit = self.limit(request, *touched);
            // A pause of the machine can outlast all the runs of a short request.
            if !meets_target(time, limit) {
                time = self.time(&work);
            }
            let (allowance, exception) = (allowance(request), exception(request));
            Measured {
                name: (*name).clone(),
                route: placed.route(copier),
                time,
                limit,
                allowance,
                exception,
            }
        });
        results.collect()
    }

    fn time(&self, work: &dyn Fn()) -> f64 {
        let first = wall_time(self.rig, work);
        if first > 20_000.0 {
            first
        } else {
            median((0..5).map(|_| wall_time(self.rig, work)).collect())
        }
    }

    fn limit(&self, request: &Request, touched: usize) -> f64 {
        let [from, to] = request.memories;
        let from = if matches!(request.samples[0].effect, Effect::Fill(_)) { to } else { from };
        let bytes = touched.min(MOST_FLAT_BYTES);
        let flat =
            || self.rig.flat_copy(self.flat[&from][0].address, self.flat[&to][1].address, bytes);
        flat();
        self.time(&flat) * touched as f64 / bytes as f64
    }
}

fn listed() -> Vec<(String, Request)> {
    let reversed = Layout::packed(&[1 << 18]).unwrap();
    let many_axes = |size, axes: &[usize]| {
        Sample::between(
            size,
            [
                Layout::packed(&[2; 24]).unwrap().permute(axes).unwrap(),
                Layout::packed(&[2; 24]).unwrap(),
            ],
        )
    };
    let (mut shuffled, backwards): (Vec<_>, Vec<_>) = ((0..24).collect(), (0..24).rev().collect());
    Rng::with_seed(1).shuffle(&mut shuffled);
    let fill = |sample: Sample| Sample {
        effect: Effect::Fill(vec![7; sample.sides[1].element_size]),
        ..sample
    };
    let mut selected = fill(Sample {
        shape: vec![1_000_000],
        ..Sample::between(4, [(); 2].map(|()| Layout::packed(&[2_000_000]).unwrap()))
    });
    selected.sides[1].selection = Some(Selection::Checked(
        (0..1_000_000).map(|index| index * 1_000_003 % 2_000_000).collect(),
    ));
    [
        (
            "a 2048² transpose from another context",
            Sample::transpose(2048, 4),
            [OtherDevice, Device],
        ),
        ("the same from its pinned memory", Sample::transpose(2048, 4), [OtherPinned, Device]),
        ("the same within pageable memory", Sample::transpose(2048, 4), [Pageable; 2]),
        ("the same within pinned memory", Sample::transpose(2048, 4), [Pinned; 2]),
        (
            "reversing 2¹⁸ f32 in pageable memory",
            Sample::between(4, [reversed.flip(0).unwrap(), reversed]),
            [Pageable; 2],
        ),
        ("24 shuffled axes of u8", many_axes(1, &shuffled), [Device; 2]),
        ("24 reversed axes of f32, from pinned memory", many_axes(4, &backwards), [Pinned, Device]),
        (
            "a plane into one channel of pinned RGB",
            Sample::rows(1, 3840 * 2160, 3).reversed(),
            [Device, Pinned],
        ),
        (
            "filling one channel of pageable RGBA",
            fill(Sample::rows(1, 3840 * 2160, 4).reversed()),
            [Pageable; 2],
        ),
        ("filling 10⁶ selected pageable elements", selected, [Pageable; 2]),
    ]
    .map(|(name, sample, memories)| (name.into(), Request::of(sample, memories)))
    .into()
}

fn table<'a>(title: &str, results: impl IntoIterator<Item = &'a Measured>) {
    println!(
        "### {title}\n\n| Request | Route | µs | Limit, µs | Allowance, µs | Ratio |\n|---|---|--:|--:|--:|--:|"
    );
    for result @ Measured { name, route, time, limit, allowance, .. } in results {
        println!(
            "| {name} | {route} | {} | {} | {allowance:.0} | {:.1} |",
            figure(*time),
            figure(*limit),
            result.ratio()
        );
    }
    println!();
}

pub fn run(rig: &Rig, seed: u64, count: usize) {
    let memories = [
        Device,
        Pool,
        Vmm,
        Pinned,
        WriteCombined,
        Registered,
        Pageable,
        Managed,
        OtherDevice,
        OtherPinned,
    ];
    let flat = memories
        .map(|memory| (memory, [(); 2].map(|()| rig.holding(memory, &vec![1; MOST_FLAT_BYTES]))))
        .into();
    let (bench, mut rng) = (Bench { rig, copier: rig.copier(), flat }, Rng::with_seed(seed));
    table("Listed cliffs", &bench.measure(&listed()));

    let mut draw = |index| {
        let bytes = 1 << rng.u32(8..=24);
        let request = Request::random(&mut rng, bytes);
        (format!("{index}: {}", summary(&request)), request)
    };
    let groups = (0..count)
        .step_by(GROUP)
        .map(|first| (first..count.min(first + GROUP)).map(&mut draw).collect::<Vec<_>>());
    let mut results: Vec<_> = groups.flat_map(|group| bench.measure(&group)).collect();
    results.sort_by(|a, b| b.ratio().total_cmp(&a.ratio()));
    table("The worst ten", results.iter().take(10));

    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    results.iter().for_each(|result| kinds.entry(result.exception).or_default().push(result));
    table(
        "The worst ten of the kinds that the manual does not list",
        kinds.get(&None).into_iter().flatten().copied().take(10),
    );
    println!(
        "| Kind | Requests | Above {MOST_RATIO} | Above 10 | Worst ratio |\n|---|--:|--:|--:|--:|"
    );
    for (kind, results) in &kinds {
        let above = |ratio| results.iter().filter(|result| result.ratio() > ratio).count();
        println!(
            "| {} | {} | {} | {} | {:.1} |",
            kind.unwrap_or("any other"),
            results.len(),
            above(MOST_RATIO),
            above(10.0),
            results[0].ratio()
        );
    }
    let plain = results.iter().filter(|result| meets_target(result.time, result.limit)).count();
    println!(
        "\nAll {count} were right or, under capture, refused ({}). With no allowance and no exception, {plain} are within the target.\n",
        count - results.len()
    );
}

fn summary(request: &Request) -> String {
    let sample = &request.samples[0];
    let effect = match &sample.effect {
        Effect::Copy => "copy".into(),
        Effect::Fill(_) => "fill".into(),
        Effect::Convert { scalars, .. } => format!("convert {scalars:?}"),
    };
    let [src, dst] = sample.sides.each_ref().map(|side| {
        let selection = match side.selection {
            Some(Selection::Checked(_)) => format!(" select {}", sample.selected_axis),
            Some(Selection::By { .. }) => {
                format!(" select {} by {:?}", sample.selected_axis, request.index_memory)
            }
            None => String::new(),
        };
        format!("{:?}{selection}", side.layout.strides())
    });
    let flags: String = [(request.is_in_place, ", in place"), (request.is_captured, ", captured")]
        .iter()
        .filter(|flag| flag.0)
        .map(|flag| flag.1)
        .collect();
    let [from, to] = request.memories;
    format!(
        "{} × {effect} {:?} of {}, {from:?} {src} to {to:?} {dst}{flags}",
        request.samples.len(),
        sample.shape,
        sample.sides[1].element_size
    )
}
