//! Transfers by the driver, as a flat copy, by the engine and by PyTorch, side by side.

use crate::cases::Case;
use crate::peers;
use crate::shapes::Shape;
use crate::support::Sample;
use crate::support::{Buffer, Copier, Memory, Rig, random_bytes};
use crate::timer::{Clock, Timer};

const POISON: u8 = 0xFF;

pub const DIRECTIONS: [(&str, [Memory; 2]); 5] = [
    ("device", [Memory::Device, Memory::Device]),
    ("pinned, up", [Memory::Pinned, Memory::Device]),
    ("pinned, down", [Memory::Device, Memory::Pinned]),
    ("pageable, up", [Memory::Pageable, Memory::Device]),
    ("pageable, down", [Memory::Device, Memory::Pageable]),
];

/// One shape in one direction, in microseconds.
pub struct Row {
    pub direction: &'static str,
    pub shape: String,
    pub route: Option<String>,
    pub driver: f64,
    pub flat: f64,
    pub engine: f64,
    pub torch: Option<f64>,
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

pub fn measure(rig: &Rig, shapes: &[Shape], with_peers: bool) -> Vec<Row> {
    let lens = shapes.iter().map(|shape| shape.len(0).max(shape.len(1)));
    let capacity = lens.max().unwrap_or(0).next_multiple_of(8);
    let case = |shape: &Shape| {
        Case::of(&shape.name, Sample::between(shape.element_bytes, shape.layouts()))
    };
    let mut torch =
        peers::times("torch", &shapes.iter().filter(|_| with_peers).map(case).collect::<Vec<_>>())
            .into_iter();

    let source = random_bytes(1, capacity);
    let arenas = [Memory::Device, Memory::Pinned, Memory::Pageable]
        .map(|memory| [rig.holding(memory, &source), rig.allocate(memory, capacity)]);
    let bench = Bench {
        rig,
        timer: Timer::new(rig),
        copier: rig.copier(),
        arenas,
        readback: rig.allocate(Memory::Pinned, capacity),
    };
    shapes.iter().flat_map(|shape| bench.measure(shape, torch.next().flatten())).collect()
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
            let driver = || transfers.iter().for_each(|transfer| rig.vendor_copy(transfer));
            let flat = || rig.flat_copy(src.address, dst.address, shape.bytes());
            let engine = || match &transfers[..] {
                [one] => copier.copy(rig, one).unwrap(),
                batch => copier.copy_batch(rig, batch).unwrap(),
            };
            self.check(&driver, dst, &expected, shape);
            self.check(&flat, dst, source.part(0, shape.bytes()).bytes(), shape);
            self.check(&engine, dst, &expected, shape);

            let is_single = shape.copies == 1;
            let clock =
                if is_single && sides == [Memory::Device; 2] { Clock::Events } else { Clock::Wall };
            let [driver, flat, engine] = self.timer.medians(clock, [&driver, &flat, &engine]);
            let route = is_single.then(|| copier.route(rig, &transfers[0]).unwrap());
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
            call!(rig, cuMemsetD8Async | hipMemsetD8Async(dst.address, POISON, len, rig.stream));
            contender();
            rig.flat_copy(dst.address, self.readback.address, len);
            self.readback
        } else {
            unsafe { (dst.address as *mut u8).write_bytes(POISON, len) };
            contender();
            dst
        };
        rig.synchronize();
        assert!(result.part(0, len).bytes() == expected, "wrong bytes for {shape:?} in {dst:?}");
    }
}
