//! Measures the engine beside the driver, a flat copy, PyTorch and XLA. `docs/speed.md` has the method.

#[macro_use]
#[path = "../../tests/support/rig.rs"]
mod rig;
#[path = "../../tests/support/pages.rs"]
mod pages;
#[path = "../../tests/support/sample.rs"]
mod sample;

mod busy_gpu;
mod cliffs;
mod report;
mod shapes;
mod swaps;
mod timer;
mod transfers;
mod view_report;
mod views;

use std::ffi::CStr;
use std::process::Command;
use std::str::FromStr;

use gpu_memcpy::Layout;
use gpu_memcpy_sys::cuda::Driver;

use rig::Rig;

const USAGE: &str = "\
usage: cargo bench -p gpu-memcpy --bench speed -- [FLAG]... SUITE...
A flag holds for the suites after it.
  views, shapes                  the listed cases
  random-views, random-shapes    seeded random cases
  FILE                           a CSV file in the form of views.csv or of shapes.csv
  pages                          scattered cache pages, to and from the host
  busy-gpu                       host copies while another stream computes; needs cuBLAS
  cliffs                         pairs of copies that should take about the same time
  costs                          making a copier, and planning a view
  --seed N, --count N            for the random cases; 1 and 100 by default
  --host                         copy the views to and from the host instead
  --torch, --xla                 also time that peer, with python3
  --chart FILE                   draw the views as an SVG chart";

/// As in `peers.py`.
const WRONG_BYTES_STATUS: i32 = 3;

#[derive(Default)]
struct Settings {
    seed: Option<u64>,
    count: Option<usize>,
    is_on_host: bool,
    with_torch: bool,
    with_xla: bool,
    chart: Option<String>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if words.is_empty() {
        words = ["--torch", "views", "shapes"].map(String::from).into();
    }
    let (rig, mut name) = (&Rig::new(unsafe { Driver::load() }?)?, [0; 128]);
    unsafe { rig.driver.cuDeviceGetName(name.as_mut_ptr(), 128, 0) }.result()?;
    let card = unsafe { CStr::from_ptr(name.as_ptr()) }.to_string_lossy();
    println!("{card}\n");

    let (mut words, mut settings) = (words.into_iter(), Settings::default());
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or(USAGE);
        match word.as_str() {
            "--seed" => settings.seed = Some(value()?.parse()?),
            "--count" => settings.count = Some(value()?.parse()?),
            "--chart" => settings.chart = Some(value()?),
            "--host" => settings.is_on_host = true,
            "--torch" => settings.with_torch = true,
            "--xla" => settings.with_xla = true,
            "pages" => swaps::run(rig, settings.seed.unwrap_or(1)),
            "busy-gpu" => busy_gpu::run(rig, settings.seed.unwrap_or(1)),
            "cliffs" => cliffs::run(rig),
            "costs" => views::costs(rig),
            suite => run(rig, &card, suite, &settings)?,
        }
    }
    Ok(())
}

fn run(
    rig: &Rig,
    card: &str,
    suite: &str,
    settings: &Settings,
) -> Result<(), Box<dyn std::error::Error>> {
    let (mut rng, count) =
        (fastrand::Rng::with_seed(settings.seed.unwrap_or(1)), 0..settings.count.unwrap_or(100));
    let text = match suite {
        "views" => include_str!("views.csv").into(),
        "shapes" => include_str!("shapes.csv").into(),
        "random-views" | "random-shapes" => String::new(),
        path => {
            std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}\n{USAGE}"))?
        }
    };
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    if suite == "random-views" || lines.next().is_some_and(|header| header.contains("src_strides"))
    {
        let cases = if text.is_empty() {
            count.map(|_| views::random(&mut rng)).collect()
        } else {
            views::parse(lines)?
        };
        if settings.is_on_host {
            view_report::host_table(&cases, &views::measure_on_host(rig, &cases));
            return Ok(());
        }
        let rows = views::measure(rig, &cases, [settings.with_torch, settings.with_xla]);
        view_report::table(&rows);
        settings
            .chart
            .iter()
            .try_for_each(|path| std::fs::write(path, view_report::chart(card, &rows)))?;
    } else if text.is_empty() {
        let shapes: Vec<_> = count.map(|_| shapes::random(&mut rng)).collect();
        let rows = transfers::measure(rig, &shapes, settings.with_torch);
        report::sweep(&transfers::DIRECTIONS.map(|(direction, _)| direction), &rows);
    } else {
        let rows = transfers::measure(rig, &shapes::parse(lines)?, settings.with_torch);
        for (direction, _) in transfers::DIRECTIONS {
            report::table(direction, rows.iter().filter(|row| row.direction == direction));
        }
    }
    Ok(())
}

fn numbers<T: FromStr>(text: &str, separator: char) -> Result<Vec<T>, String> {
    let words = text.split(separator).map(str::trim).filter(|word| !word.is_empty());
    words
        .map(|word| word.parse().map_err(|_| format!("`{word}` in `{text}` is not a number")))
        .collect()
}

/// A peer's microseconds for each case, which is an element size and two layouts. If the peer
/// cannot run, this says so and returns none.
fn peer_times(peer: &str, cases: impl Iterator<Item = (usize, [Layout; 2])>) -> Vec<f64> {
    let side = |layout: &Layout| format!("[{:?}, {}]", layout.strides(), layout.offset());
    let cases: Vec<_> = cases
        .map(|(size, [src, dst])| {
            format!("[{size}, {:?}, {}, {}]", src.shape(), side(&src), side(&dst))
        })
        .collect();
    if cases.is_empty() {
        return Vec::new();
    }
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("peers.py"), peer]).args(cases);
    let output =
        python.env("XLA_PYTHON_CLIENT_PREALLOCATE", "false").env("JAX_ENABLE_X64", "1").output();
    let times = output.map_err(|error| error.to_string()).and_then(|output| {
        let errors = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => numbers(&String::from_utf8_lossy(&output.stdout), '\n'),
            Some(WRONG_BYTES_STATUS) => panic!("{peer}: {errors}"),
            _ => Err(errors.into()),
        }
    });
    times.unwrap_or_else(|reason| {
        println!("not run: {peer}: {}\n", reason.trim().lines().last().unwrap_or_default());
        Vec::new()
    })
}
