//! Requests of every kind against their limits. A request's limit is the time of a flat copy, between the
//! same two memories, of the sectors that it touches on its busier side.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::report::figure;
use crate::slow_kinds::{allowance, exception};
use crate::support::Memory::{self, *};
use crate::support::{Buffer, Copier, Effect, Placed, Request, Rig, Sample, Selection};
use crate::timer::{median, wall_time};
use crate::{cases, peers};

/// A longer flat copy is taken to need proportionally more time.
const MAX_FLAT_BYTES: usize = 64 << 20;

/// This many requests are prepared and checked at once, each on a thread.
const GROUP: usize = 16;

/// The target is this many times the limit, plus this long.
const MAX_RATIO: f64 = 3.0;
const FREE_MICROSECONDS: f64 = 20.0;

/// No request should take more than this many times PyTorch's time, plus this long.
const MAX_TORCH_RATIO: f64 = 1.3;
const FREE_TORCH_MICROSECONDS: f64 = 2.0;

/// A request, with its name and PyTorch's time.
struct Named {
    name: String,
    request: Request,
    torch: Option<f64>,
}

fn torch_ratio(time: f64, torch: Option<f64>) -> f64 {
    torch.map_or(0.0, |torch| (time - FREE_TORCH_MICROSECONDS) / torch)
}

fn meets_target(time: f64, limit: f64) -> bool {
    time <= MAX_RATIO * limit + FREE_MICROSECONDS
}

struct Measured {
    name: String,
    route: String,
    time: f64,
    torch: Option<f64>,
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
    fn measure(&self, named: &[Named]) -> Vec<Measured> {
        let Self { rig, copier, .. } = self;
        let placed = in_parallel(rig, named, |Named { request, .. }| {
            (request.place(rig), touched_bytes(request))
        });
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
            .filter_map(|(placed, named)| Some((named, placed, start(placed)?)))
            .collect();
        rig.synchronize();
        in_parallel(rig, started.iter().map(|started| &started.1.0), Placed::assert_done);
        let results =
            started.iter().map(|(Named { name, torch, .. }, (placed, touched), graph)| {
                let work = || {
                    graph
                        .as_ref()
                        .map_or_else(|| placed.enqueue(copier).unwrap(), |graph| graph.replay())
                };
                let (request, mut time) = (placed.request, self.time(&work));
                let limit = self.limit(request, *touched);
                // A pause of the machine can outlast all the runs of a short request.
                if !meets_target(time, limit) || torch_ratio(time, *torch) > MAX_TORCH_RATIO {
                    time = self.time(&work);
                }
                let (allowance, exception) = (allowance(request), exception(request));
                Measured {
                    name: name.clone(),
                    torch: *torch,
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
        let [from, to] =
            request.memories.map(|memory| if memory == Array { Device } else { memory });
        let from = if matches!(request.samples[0].effect, Effect::Fill(_)) { to } else { from };
        let bytes = touched.min(MAX_FLAT_BYTES);
        let flat =
            || self.rig.flat_copy(self.flat[&from][0].address, self.flat[&to][1].address, bytes);
        flat();
        self.time(&flat) * touched as f64 / bytes as f64
    }
}

fn table<'a>(title: &str, results: impl IntoIterator<Item = &'a Measured>) {
    println!(
        "### {title}\n\n| Request | Route | µs | PyTorch, µs | Limit, µs | Allowance, µs | Ratio |\n|---|---|--:|--:|--:|--:|--:|"
    );
    for result @ Measured { name, route, time, torch, limit, allowance, .. } in results {
        println!(
            "| {name} | {route} | {} | {} | {} | {allowance:.0} | {:.1} |",
            figure(*time),
            torch.map(figure).unwrap_or_default(),
            figure(*limit),
            result.ratio()
        );
    }
    println!();
}

pub fn run(rig: &Rig, seed: u64, count: usize, with_torch: bool) {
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
        .map(|memory| (memory, [(); 2].map(|()| rig.holding(memory, &vec![1; MAX_FLAT_BYTES]))))
        .into();
    let (bench, mut rng) = (Bench { rig, copier: rig.copier(), flat }, Rng::with_seed(seed));
    let draw = |index| {
        let bytes = 1 << rng.u32(8..=24);
        let request = Request::random(&mut rng, bytes);
        (format!("{index}: {}", summary(&request)), request)
    };
    let requests: Vec<_> = cases::cliffs().into_iter().chain((0..count).map(draw)).collect();
    let mut torch =
        peers::wall_times(requests.iter().filter(|_| with_torch).map(|named| &named.1)).into_iter();
    let all: Vec<_> = requests
        .into_iter()
        .map(|(name, request)| Named { name, request, torch: torch.next().flatten() })
        .collect();
    let (listed, seeded) = all.split_at(all.len() - count);
    table("Listed cliffs", &bench.measure(listed));
    let mut results: Vec<_> = seeded.chunks(GROUP).flat_map(|group| bench.measure(group)).collect();
    if with_torch {
        compare_with_torch(&results);
    }
    results.sort_by(|a, b| b.ratio().total_cmp(&a.ratio()));
    table("The worst ten", results.iter().take(10));

    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    results.iter().for_each(|result| kinds.entry(result.exception).or_default().push(result));
    table(
        "The worst ten of the kinds that the manual does not list",
        kinds.get(&None).into_iter().flatten().copied().take(10),
    );
    println!(
        "| Kind | Requests | Above {MAX_RATIO} | Above 10 | Worst ratio |\n|---|--:|--:|--:|--:|"
    );
    for (kind, results) in &kinds {
        let above = |ratio| results.iter().filter(|result| result.ratio() > ratio).count();
        println!(
            "| {} | {} | {} | {} | {:.1} |",
            kind.unwrap_or("any other"),
            results.len(),
            above(MAX_RATIO),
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

fn compare_with_torch(results: &[Measured]) {
    let ratio = |result: &Measured| torch_ratio(result.time, result.torch);
    let mut both: Vec<_> = results.iter().filter(|result| result.torch.is_some()).collect();
    both.sort_by(|a, b| ratio(b).total_cmp(&ratio(a)));
    let behind = both.iter().filter(|result| ratio(result) > MAX_TORCH_RATIO).count();
    table("The worst beside PyTorch", both.iter().copied().take(behind.clamp(10, 40)));
    let logs = both.iter().filter_map(|result| Some((result.torch? / result.time).ln()));
    println!(
        "PyTorch can do {} of the requests. The engine is {:.2} times as fast in the geometric mean, and takes over {MAX_TORCH_RATIO} times as long for {behind}.\n",
        both.len(),
        (logs.sum::<f64>() / both.len() as f64).exp()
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
            Some(Selection::By { along: Some(_), .. }) => {
                format!(" along {} by {:?}", sample.selected_axis, request.index_memory)
            }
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
