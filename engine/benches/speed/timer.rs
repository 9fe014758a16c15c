//! Times GPU work from a cold L2 cache.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use gpu_memcpy_sys::cuda::{CUevent, CUfunction};

use crate::rig::{Buffer, Memory, Rig};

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
    evict: CUfunction,
    buffer: Buffer,
    events: [CUevent; 2],
}

impl<'a> Timer<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        let (evict, events) = (load_kernel(rig, EVICT, c"evict"), [(); 2].map(|()| new_event(rig)));
        Self { rig, evict, buffer: rig.allocate(Memory::Device, EVICTION_BYTES), events }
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

    fn time(&self, clock: Clock, work: &dyn Fn()) -> f64 {
        let (Rig { driver, stream, .. }, [before, after]) = (self.rig, self.events);
        launch(self.rig, self.evict, (EVICTION_BYTES / 4096) as u32, self.buffer.address as u64);
        if clock == Clock::Wall {
            self.rig.synchronize();
            let start = Instant::now();
            work();
            self.rig.synchronize();
            return start.elapsed().as_secs_f64() * 1e6;
        }
        call!(driver, cuEventRecord(before, *stream));
        work();
        call!(driver, cuEventRecord(after, *stream));
        self.rig.synchronize();
        microseconds_between(self.rig, before, after)
    }
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn new_event(rig: &Rig) -> CUevent {
    let mut event = null_mut();
    call!(rig.driver, cuEventCreate(&raw mut event, 0));
    event
}

pub fn microseconds_between(rig: &Rig, before: CUevent, after: CUevent) -> f64 {
    let mut milliseconds = 0.0_f32;
    call!(rig.driver, cuEventElapsedTime(&raw mut milliseconds, before, after));
    f64::from(milliseconds) * 1e3
}

/// `ptx` must end with a zero byte.
pub fn load_kernel(rig: &Rig, ptx: &str, name: &CStr) -> CUfunction {
    let (mut module, mut kernel) = (null_mut(), null_mut());
    call!(rig.driver, cuModuleLoadData(&raw mut module, ptx.as_ptr().cast()));
    call!(rig.driver, cuModuleGetFunction(&raw mut kernel, module, name.as_ptr()));
    kernel
}

/// Launches blocks of 256 threads of a kernel that has one parameter.
pub fn launch(rig: &Rig, kernel: CUfunction, blocks: u32, mut parameter: u64) {
    let mut parameters = [(&raw mut parameter).cast()];
    call!(
        rig.driver,
        cuLaunchKernel(
            kernel,
            blocks,
            1,
            1,
            256,
            1,
            1,
            0,
            rig.stream,
            parameters.as_mut_ptr(),
            null_mut()
        )
    );
}
