//! The driver, a flat copy, the engine and PyTorch, side by side. `docs/speed.md` has the method.
//!
//! `cargo bench -p gpu-memcpy --bench speed [-- CHART.svg]`

#[macro_use]
#[path = "../../tests/gpu/rig.rs"]
mod rig;

mod report;
mod shapes;
mod timer;

use std::ffi::CStr;
use std::process::Command;

use gpu_memcpy::{Copier, Route};
use gpu_memcpy_sys::cuda::Driver;

use rig::{Buffer, Memory, Rig};
use shapes::Shape;
use timer::{Clock, Timer};

const SWEEP_SHAPES: usize = 200;
const POISON: u8 = 0xFF;

const DIRECTIONS: [(&str, [Memory; 2]); 5] = [
    ("device", [Memory::Device, Memory::Device]),
    ("pinned, up", [Memory::Pinned, Memory::Device]),
    ("pinned, down", [Memory::Device, Memory::Pinned]),
    ("pageable, up", [Memory::Pageable, Memory::Device]),
    ("pageable, down", [Memory::Device, Memory::Pageable]),
];

/// One shape in one direction, in microseconds.
pub struct Row {
    direction: &'static str,
    shape: String,
    route: Option<Route>,
    driver: f64,
    flat: f64,
    engine: f64,
    torch: Option<f64>,
}

struct Bench<'a> {
    rig: &'a Rig,
    timer: Timer<'a>,
    copier: Copier,
    /// A source, all with the same random bytes, and a destination in each kind of memory.
    arenas: [[Buffer; 2]; 3],
    /// Pinned, to read results into.
    readback: Buffer,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rig = &Rig::new(unsafe { Driver::load() }?)?;
    let mut rng = fastrand::Rng::with_seed(1);
    let (listed, sweep) =
        (shapes::listed(), (0..SWEEP_SHAPES).map(|_| shapes::random(&mut rng)).collect::<Vec<_>>());
    let lens = listed.iter().chain(&sweep).map(|shape| shape.len(0).max(shape.len(1)));
    let capacity = lens.max().unwrap_or(0).next_multiple_of(8);
    let mut torch = torch_times(capacity, listed.iter().chain(&sweep)).into_iter();

    let source = rig::random_bytes(1, capacity);
    let arenas = [Memory::Device, Memory::Pinned, Memory::Pageable]
        .map(|memory| [rig.holding(memory, &source), rig.allocate(memory, capacity)]);
    let bench = Bench {
        rig,
        timer: Timer::new(rig),
        copier: rig.copier(|_| ()),
        arenas,
        readback: rig.allocate(Memory::Pinned, capacity),
    };
    let [listed, sweep] = [listed, sweep].map(|shapes| {
        shapes.iter().flat_map(|shape| bench.measure(shape, torch.next())).collect::<Vec<_>>()
    });

    let mut name = [0; 128];
    unsafe { rig.driver.cuDeviceGetName(name.as_mut_ptr(), 128, 0) }.result()?;
    let card = unsafe { CStr::from_ptr(name.as_ptr()) }.to_string_lossy();
    println!("{card}\n");
    for (direction, _) in DIRECTIONS {
        report::table(direction, listed.iter().filter(|row| row.direction == direction));
    }
    report::sweep(&DIRECTIONS.map(|(direction, _)| direction), &sweep);
    if let Some(path) = std::env::args_os().skip(1).find(|argument| argument != "--bench") {
        std::fs::write(path, report::chart(&card, &listed))?;
    }
    Ok(())
}

impl Bench<'_> {
    fn measure(&self, shape: &Shape, torch: Option<f64>) -> [Row; 5] {
        let Self { rig, copier, .. } = self;
        let buffers = |sides: [Memory; 2]| {
            [0, 1].map(|side| {
                self.arenas.iter().find(|pair| pair[0].memory == sides[side]).unwrap()[side]
            })
        };
        let source = buffers([Memory::Pageable; 2])[0];
        let mut expected = vec![POISON; shape.len(1)];
        let reference =
            Buffer { address: expected.as_mut_ptr() as usize, len: expected.len(), ..source };
        shape
            .transfers([source, reference])
            .iter()
            .for_each(|transfer| unsafe { transfer.run_on_host() }.unwrap());

        DIRECTIONS.map(|(direction, sides)| {
            let [src, dst] = buffers(sides);
            let transfers = shape.transfers([src, dst]);
            let descriptors: Vec<_> = transfers.iter().map(|&transfer| transfer.into()).collect();
            let driver = || {
                descriptors.iter().for_each(|copy| {
                    unsafe { rig.driver.cuMemcpy3DAsync_v2(copy, rig.stream) }.result().unwrap()
                })
            };
            let flat = || rig.flat_copy(src.address, dst.address, shape.bytes());
            let engine = || match &transfers[..] {
                [one] => unsafe { copier.copy(one, rig.stream) }.unwrap(),
                batch => unsafe { copier.copy_batch(batch, rig.stream) }.unwrap(),
            };
            self.check(&driver, dst, &expected, shape);
            self.check(&flat, dst, bytes(source.part(0, shape.bytes())), shape);
            self.check(&engine, dst, &expected, shape);

            let is_single = shape.copies == 1;
            let clock =
                if is_single && sides == [Memory::Device; 2] { Clock::Events } else { Clock::Wall };
            let [driver, flat, engine] = self.timer.medians(clock, [&driver, &flat, &engine]);
            let route = is_single.then(|| unsafe { copier.route(&transfers[0], rig.stream) });
            Row {
                direction,
                shape: shape.name.clone(),
                route,
                driver,
                flat,
                engine,
                torch: torch.filter(|_| clock == Clock::Events),
            }
        })
    }

    /// Runs a contender on a poisoned destination, and compares all of it, gaps too.
    fn check(&self, contender: &dyn Fn(), dst: Buffer, expected: &[u8], shape: &Shape) {
        let (rig, len) = (self.rig, expected.len());
        let result = if dst.memory == Memory::Device {
            call!(rig.driver, cuMemsetD8Async(dst.address, POISON, len, rig.stream));
            contender();
            rig.flat_copy(dst.address, self.readback.address, len);
            self.readback
        } else {
            unsafe { (dst.address as *mut u8).write_bytes(POISON, len) };
            contender();
            dst
        };
        rig.synchronize();
        assert!(bytes(result.part(0, len)) == expected, "wrong bytes for {shape:?} in {dst:?}");
    }
}

/// The contents of host memory that nothing is writing.
fn bytes(buffer: Buffer) -> &'static [u8] {
    unsafe { std::slice::from_raw_parts(buffer.address as *const u8, buffer.len) }
}

/// PyTorch's time for each shape, or none at all if it cannot run.
fn torch_times<'a>(capacity: usize, shapes: impl Iterator<Item = &'a Shape>) -> Vec<f64> {
    let argument = |shape: &Shape| {
        let numbers = [
            &shape.extent[..],
            shape.strides.as_flattened(),
            &[shape.src_offset, shape.element_bytes],
        ]
        .concat();
        numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(",")
    };
    let mut python = Command::new("python3");
    match python
        .args(["-c", include_str!("torch_copy.py"), &capacity.to_string()])
        .args(shapes.map(argument))
        .output()
    {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout)
            .lines()
            .map(|line| line.parse().unwrap())
            .collect(),
        failure => {
            let reason = failure.map_or_else(
                |error| error.to_string(),
                |output| String::from_utf8_lossy(&output.stderr).into(),
            );
            println!("not run: PyTorch: {}\n", reason.trim().lines().last().unwrap_or_default());
            Vec::new()
        }
    }
}
