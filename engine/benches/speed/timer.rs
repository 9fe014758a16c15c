//! Times GPU work from a cold L2 cache.

use std::cell::Cell;
use std::ffi::CStr;
use std::time::{Duration, Instant};

use crate::support::{Buffer, Memory, Rig};

/// This is many times the L2 cache. Reading it takes long enough to enqueue the timed work meanwhile.
const EVICTION_BYTES: usize = 512 << 20;

/// After this long, six runs of each contender are enough.
const PATIENCE: Duration = Duration::from_millis(40);

/// Only reads, so that the cache is left with nothing to write back during the timed work.
const EVICT: &str = "
.version 6.0
.target sm_50
.address_size 64
.visible .entry evict(.param .u64 buffer) {
    .reg .u32 block, thread, a, b, c, d;
    .reg .u64 address;
    ld.param.u64 address, [buffer];
    mov.u32 block, %ctaid.x;
    mov.u32 thread, %tid.x;
    mad.wide.u32 address, block, 4096, address;
    mad.wide.u32 address, thread, 16, address;
    ld.volatile.global.v4.u32 {a, b, c, d}, [address];
    ret;
}\0";

#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    /// The GPU's time between two events.
    Events,
    /// From before the call until the stream is idle.
    Wall,
}

pub struct Timer<'a> {
    rig: &'a Rig,
    /// On HIP there is no such kernel, and a flat copy evicts instead.
    evict: Option<usize>,
    buffer: Buffer,
    events: [usize; 2],
    /// A long batch takes longer to enqueue than one eviction does.
    pub evictions: Cell<usize>,
}

impl<'a> Timer<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        let (evict, events) = (
            (!rig.is_hip()).then(|| load_kernel(rig, EVICT, c"evict")),
            [(); 2].map(|()| new_event(rig)),
        );
        Self {
            rig,
            evict,
            buffer: rig.allocate(Memory::Device, EVICTION_BYTES),
            events,
            evictions: Cell::new(1),
        }
    }

    /// The median microseconds of two or three contenders. They take turns so that each follows each
    /// other one equally often, since what one leaves in the CPU's caches can cost the next a tenth.
    pub fn medians<const N: usize>(&self, clock: Clock, contenders: [&dyn Fn(); N]) -> [f64; N] {
        let (mut samples, start) = ([(); N].map(|()| Vec::new()), Instant::now());
        while samples[0].len() < 6 || (samples[0].len() < 42 && start.elapsed() < PATIENCE) {
            for index in (0..N).chain([0]).chain((1..N).rev()) {
                samples[index].push(self.time(clock, contenders[index]));
            }
        }
        samples.map(median)
    }

    pub fn time(&self, clock: Clock, work: &dyn Fn()) -> f64 {
        let (&Self { rig, buffer, events: [before, after], .. }, half) = (self, EVICTION_BYTES / 2);
        for _ in 0..self.evictions.get() {
            match self.evict {
                Some(kernel) => launch(rig, kernel, EVICTION_BYTES / 4096, buffer.address),
                None => rig.flat_copy(buffer.address, buffer.address + half, half),
            }
        }
        if clock == Clock::Wall {
            return wall_time(rig, work);
        }
        record(rig, before);
        work();
        record(rig, after);
        rig.synchronize();
        microseconds_between(rig, before, after)
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.rig.free(self.buffer);
    }
}

pub fn wall_time(rig: &Rig, work: &dyn Fn()) -> f64 {
    rig.synchronize();
    let start = Instant::now();
    work();
    rig.synchronize();
    start.elapsed().as_secs_f64() * 1e6
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn new_event(rig: &Rig) -> usize {
    ask!(rig, cuEventCreate | hipEventCreateWithFlags(0))
}

pub fn record(rig: &Rig, event: usize) {
    call!(rig, cuEventRecord | hipEventRecord(event, rig.stream));
}

pub fn microseconds_between(rig: &Rig, before: usize, after: usize) -> f64 {
    f64::from(f32::from_bits(
        ask!(rig, cuEventElapsedTime | hipEventElapsedTime(before, after)) as u32
    )) * 1e3
}

/// `ptx` must end with a zero byte.
pub fn load_kernel(rig: &Rig, ptx: &str, name: &CStr) -> usize {
    let module = ask!(rig, cuModuleLoadData(ptx.as_ptr()));
    ask!(rig, cuModuleGetFunction(module, name.as_ptr()))
}

/// Launches blocks of 256 threads of a kernel that has one parameter.
pub fn launch(rig: &Rig, kernel: usize, blocks: usize, parameter: usize) {
    let parameters = [&raw const parameter];
    call!(
        rig,
        cuLaunchKernel(kernel, blocks, 1, 1, 256, 1, 1, 0, rig.stream, parameters.as_ptr(), 0)
    );
}
