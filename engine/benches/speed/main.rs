//! Measures the engine beside the vendor's own copies and its fastest peers. `docs/speed.md` has the method.

#[macro_use]
#[path = "../../tests/support/mod.rs"]
mod support;

mod busy_gpu;
mod cases;
mod cliffs;
mod pairs;
mod peers;
mod report;
mod shapes;
mod slow_kinds;
mod swaps;
mod timer;
mod transfers;
mod view_report;
mod views;

use std::error::Error;
use std::ffi::CStr;
use std::iter::repeat_with;
use std::str::FromStr;

use fastrand::Rng;
use gpu_memcpy::{cuda, hip};

use cases::Case;
use support::{Library, Rig};

const USAGE: &str = "\
usage: cargo bench -p gpu-memcpy --bench speed -- [--hip] [FLAG]... SUITE...
It runs on CUDA, or with --hip on HIP. A flag holds for the suites after it.
  views, shapes, gathers, concat, convert
                                 the listed cases
  random-views, random-shapes, random-gathers, random-concat, random-convert
                                 seeded random cases
  narrow-views                   seeded views of 1-byte and 2-byte elements, mostly with odd axes
  random-convert-any             random-convert between any two types, and not only f32 and the types of images
  random-casts                   seeded flat casts between any two types
  small-views                    seeded views of 100 KB to 10 MB, such as a model copies
  FILE                           a CSV file in the form of views.csv or of shapes.csv
  pages                          scattered cache pages, to and from the host
  busy-gpu                       host copies while another stream computes; needs cuBLAS
  cliffs                         listed and seeded requests of every kind, against their limits
  pairs                          pairs of copies that should take about the same time
  costs                          making a copier, and planning
  --seed N, --count N            for the seeded cases; 1 and 100 by default
  --host                         copy the views to and from the host instead
  --torch, --xla, --cutensor, --cccl
                                 also time that peer, with python3 and PyTorch; the others need the
                                 packages jax, cutensor-cu13 and cuda-cccl (with nvcc)
  --chart FILE                   draw the views as an SVG chart";

struct Settings {
    card: String,
    seed: u64,
    count: usize,
    is_on_host: bool,
    peers: Vec<&'static str>,
    chart: Option<String>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let library =
        match words.iter().position(|word| word == "--hip").map(|index| words.remove(index)) {
            Some(_) => Library::Hip(unsafe { hip::Runtime::load() }?),
            None => Library::Cuda(unsafe { cuda::Driver::load() }?),
        };
    if words.is_empty() {
        words = ["--torch", "views", "shapes"].map(String::from).into();
    }
    let (rig, mut name) = (
        &Rig::new(library).map_err(|status| format!("there is no GPU: status {status}"))?,
        [0_u8; 128],
    );
    call!(rig, cuDeviceGetName | hipDeviceGetName(name.as_mut_ptr(), name.len(), 0));
    let card = CStr::from_bytes_until_nul(&name)?.to_string_lossy().into();
    println!("{card}\n");

    let (mut words, mut settings) = (
        words.into_iter(),
        Settings { card, seed: 1, count: 100, is_on_host: false, peers: Vec::new(), chart: None },
    );
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or(USAGE);
        match word.as_str() {
            "--seed" => settings.seed = value()?.parse()?,
            "--count" => settings.count = value()?.parse()?,
            "--chart" => settings.chart = Some(value()?),
            "--host" => settings.is_on_host = true,
            "--torch" => settings.peers.push("torch"),
            "--xla" => settings.peers.push("xla"),
            "--cutensor" => settings.peers.push("cutensor"),
            "--cccl" => settings.peers.push("cccl"),
            "pages" => swaps::run(rig, settings.seed),
            "busy-gpu" => busy_gpu::run(rig, settings.seed),
            "cliffs" => {
                cliffs::run(rig, settings.seed, settings.count, settings.peers.contains(&"torch"))
            }
            "pairs" => pairs::run(rig),
            "costs" => views::costs(rig),
            suite => run(rig, suite, &settings)?,
        }
    }
    Ok(())
}

fn run(rig: &Rig, suite: &str, settings: &Settings) -> Result<(), Box<dyn Error>> {
    let (mut rng, with_torch) = (Rng::with_seed(settings.seed), settings.peers.contains(&"torch"));
    let mut seeded =
        |draw: fn(&mut Rng) -> Case| repeat_with(|| draw(&mut rng)).take(settings.count).collect();
    let cases = match suite {
        "gathers" => cases::gathers(),
        "concat" => cases::joins(),
        "convert" => cases::conversions(),
        "random-views" => seeded(cases::random_view),
        "narrow-views" => seeded(cases::narrow_view),
        "random-casts" => seeded(cases::random_cast),
        "small-views" => seeded(cases::small_view),
        "random-gathers" => seeded(cases::random_gather),
        "random-concat" => seeded(cases::random_join),
        "random-convert" => seeded(|rng| cases::random_conversion(rng, &support::SCALARS[..7])),
        "random-convert-any" => seeded(|rng| cases::random_conversion(rng, &support::SCALARS)),
        "random-shapes" => {
            let shapes: Vec<_> =
                repeat_with(|| shapes::random(&mut rng)).take(settings.count).collect();
            report::sweep(
                &transfers::DIRECTIONS.map(|(direction, _)| direction),
                &transfers::measure(rig, &shapes, with_torch),
            );
            return Ok(());
        }
        _ => {
            let text = match suite {
                "views" => include_str!("views.csv").into(),
                "shapes" => include_str!("shapes.csv").into(),
                path => std::fs::read_to_string(path)
                    .map_err(|error| format!("{path}: {error}\n{USAGE}"))?,
            };
            let mut lines = text.lines().filter(|line| !line.trim().is_empty());
            if !lines.next().is_some_and(|header| header.contains("src_strides")) {
                let rows = transfers::measure(rig, &shapes::parse(lines)?, with_torch);
                transfers::DIRECTIONS.iter().for_each(|(direction, _)| {
                    report::table(direction, rows.iter().filter(|row| row.direction == *direction))
                });
                return Ok(());
            }
            lines.map(cases::parse_view).collect::<Result<_, _>>()?
        }
    };
    println!("### {suite}\n");
    if settings.is_on_host {
        view_report::host_table(&cases, &views::measure_on_host(rig, &cases));
        return Ok(());
    }
    let rows = views::measure(rig, &cases, &settings.peers);
    view_report::table(&settings.peers, &rows);
    Ok(settings.chart.iter().try_for_each(|path| {
        std::fs::write(path, view_report::chart(&settings.card, &settings.peers, &rows))
    })?)
}

fn numbers<T: FromStr>(text: &str, separator: char) -> Result<Vec<T>, String> {
    let words = text.split(separator).map(str::trim).filter(|word| !word.is_empty());
    words
        .map(|word| word.parse().map_err(|_| format!("`{word}` in `{text}` is not a number")))
        .collect()
}
