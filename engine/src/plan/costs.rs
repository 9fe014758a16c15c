//! Estimates how long each step takes, in nanoseconds.
//!
//! The figures are rounded from H100 and H200 machines, where the suites `shapes`, `pairs` and `cliffs` of the `speed`
//! benchmark check them.

use super::{Executor, Plan, PlanInputs, StagingStep};
use crate::cells::PAGE_BYTES;
use crate::cpu;
use crate::kernels::{Family, WARP_THREADS, word_bytes};
use crate::machine::{LINE_BYTES, SECTOR_BYTES};
use crate::memory::{Memory, Sides};
use crate::shape::{DST, Descriptors, Effect, Operation, SRC};

/// What the GPU copies within its own memory, and what its cache gives to scattered requests.
const DEVICE_BYTES_PER_NS: f64 = 1400.0;
const CACHED_SECTORS_PER_NS: f64 = 60.0;

/// What the driver moves to or from pageable memory, and what all threads of the CPU move together.
const PAGEABLE_BYTES_PER_NS: f64 = 10.0;
const MAX_CPU_BYTES_PER_NS: f64 = 40.0;

/// What each call of the driver costs, and what the first call costs besides.
pub const DRIVER_CALL_NS: f64 = 2500.0;
const COPY_ENGINE_START_NS: f64 = 4500.0;

/// The same for pageable memory, in each direction. A download waits for its bytes.
const PAGEABLE_CALL_NS: [f64; 2] = [2500.0, 8000.0];

/// A pageable upload of several rows takes this much more, since the driver cannot send it among the stream's commands.
const PITCHED_UPLOAD_NS: f64 = 8000.0;

/// What it takes to bring a short lookup to the CPU, and to wait for it.
pub const FETCH_NS: f64 = 15_000.0;

/// The same as `PAGEABLE_CALL_NS`, between pageable and managed memory.
const MANAGED_CALL_NS: f64 = 14_000.0;

/// From these sizes, going up and going down, the batch call keeps the copy engine busy even on a busy GPU.
const LARGE_PAGE_BYTES: [usize; 2] = [128 << 10, 256 << 10];
const BATCHED_PAGE_NS: f64 = 1000.0;

const DEVICE_KERNEL_START_NS: f64 = 4000.0;
const HOST_KERNEL_START_NS: f64 = 10_000.0;
/// A tile that reads the host waits for the bus before it can do anything else.
const HOST_TILES_START_NS: f64 = 20_000.0;

/// The least that the bus takes for a burst, however few bytes it has.
const BURST_NS: f64 = 1.8;
/// What each word takes that is written on its own.
const NARROW_WRITE_NS: f64 = 3.0;
/// What a sector takes whose words have gaps between them.
const PARTIAL_SECTOR_NS: f64 = 8.5;

/// A read takes a gap of up to this size along, since the sectors that it loads hold the gap anyway.
const READ_GAP_BYTES: usize = SECTOR_BYTES - 4;

/// Reading a row from a page of its own costs an address translation.
const TRANSLATION_NS: f64 = 4.0;

/// What the copy engine takes to upload each row of a staging buffer, if the rows are narrower than 4 bytes.
const NARROW_UPLOAD_ROW_NS: f64 = 20.0;

/// What the copy engine takes to start each slice of a box that crosses the bus.
const SLICE_NS: f64 = 16.0;

/// What the driver takes for each row of a copy within the host.
const HOST_ROW_NS: f64 = 450.0;

/// What it costs to wake the other threads, and for a stream to get to a host function and back.
const WAKE_NS: f64 = 140_000.0;
const HOST_FUNCTION_NS: f64 = 45_000.0;

/// What a buffer costs in calls and events, for each operation and once for each call.
const BUFFER_NS: f64 = 800.0;
const STAGING_START_NS: f64 = 6000.0;

/// In a staged copy, the steps for this much do not overlap.
const UNOVERLAPPED_BYTES: usize = 1 << 20;

/// The driver knows best how to migrate managed memory, so it gets a flat copy of more than this.
pub const SMALL_FLAT_BYTES: usize = 1 << 20;

/// From this size, waiting for an upload on an idle stream is faster than staging the upload.
pub const WORTH_A_WAIT_BYTES: usize = 128 << 10;

/// No staging step can beat a step that takes this little, since starting the staging takes as long.
pub const QUICK_NS: f64 = 15_000.0;

/// The CPU does work of up to this length at once if the stream is idle. A host function, and the threads that it must wake,
/// would make the work a third longer.
pub const IMMEDIATE_CPU_NS: f64 = 1_000_000.0;

/// How many times faster than the driver another candidate must be.
pub fn margin(other: &Plan, operation: &Operation, sides: Sides, inputs: &PlanInputs<'_>) -> f64 {
    let is_one_of_many = || Descriptors::of(operation).count() as f64 / inputs.share_of_call >= 4.0;
    match sides.host_side().map(|side| sides.memory[side]) {
        None => 1.0,
        Some(Memory::Pageable | Memory::Heap) => 1.2,
        // A kernel waits for free multiprocessors. Many copies wait for them only once.
        Some(_) if is_one_of_many() => 1.1,
        Some(_) if other.executors().any(Executor::is_kernel) => 1.3,
        Some(_) => 1.2,
    }
}

/// The caller of a staged copy may wait for its kernels, and so for any kernel that fills the GPU. So
/// the copy engine gets the GPU's step if it takes no longer than this.
pub fn tolerated_while_staging_ns(operation: &Operation, host_side: usize) -> f64 {
    let flat_ns = |side: usize| {
        let touched = operation.rows() * operation.width(side).next_multiple_of(SECTOR_BYTES);
        touched.min(operation.reach(side).len()) as f64 / PAGEABLE_BYTES_PER_NS
    };
    (1.5 * flat_ns(host_side)).max((2.2 * flat_ns(DST - host_side)).min(1e6))
}

/// No plan gets the operation over the bus faster than this. Wide rows of pageable memory must also pass
/// through the CPU.
pub fn min_crossing_ns(operation: &Operation, sides: Sides, inputs: &PlanInputs<'_>) -> f64 {
    let bus_ns = operation.bytes() as f64 / inputs.machine.bus_bytes_per_ns;
    let is_packed = sides.memory.contains(&Memory::Pageable)
        && operation.row_len >= 256
        && operation.effect == Effect::Copy;
    if is_packed { bus_ns.max(cpu_ns(operation, inputs)) } else { bus_ns }
}

/// What a staging step takes, however few bytes it has.
pub fn min_ns(step: &StagingStep) -> f64 {
    BUFFER_NS + if matches!(step.executor, Executor::Driver) { DRIVER_CALL_NS } else { 0.0 }
}

/// The time of a plan, from the times of its first staging step and of the rest.
pub fn staged_ns(
    step: &StagingStep,
    outer_ns: f64,
    rest_ns: f64,
    bytes: usize,
    inputs: &PlanInputs<'_>,
) -> f64 {
    let steps_ns = match (step.executor, step.buffer) {
        (Executor::Cpu, Memory::Staging) => {
            let unoverlapped = (UNOVERLAPPED_BYTES as f64 / bytes as f64).min(1.0);
            outer_ns.max(rest_ns) + unoverlapped * outer_ns.min(rest_ns)
        }
        (Executor::CpuInStream, _) => {
            outer_ns + rest_ns + HOST_FUNCTION_NS * bytes.div_ceil(4 << 20) as f64
        }
        _ => outer_ns + rest_ns,
    };
    steps_ns + BUFFER_NS + STAGING_START_NS * inputs.share_of_call
}

/// Threads cannot share the entries of a scatter that may repeat an entry, but only what lies along its other axes.
pub fn cpu_threads(operation: &Operation, inputs: &PlanInputs<'_>) -> usize {
    match operation.may_repeat {
        true => (operation.rows() / operation.entry_count() / 16).clamp(1, inputs.threads),
        false => inputs.threads,
    }
}

pub fn cpu_ns(operation: &Operation, inputs: &PlanInputs<'_>) -> f64 {
    let (alone, threads) = (cpu::time_ns(operation), cpu_threads(operation, inputs));
    alone.min(
        WAKE_NS + (alone / threads as f64).max(operation.bytes() as f64 / MAX_CPU_BYTES_PER_NS),
    )
}

pub fn driver_ns(
    copy: &Operation,
    descriptors: &Descriptors,
    sides: Sides,
    inputs: &PlanInputs<'_>,
) -> f64 {
    let ([width, height, depth], calls) = (descriptors.extent, descriptors.count() as f64);
    let (rows, bus_ns) =
        (calls * (height * depth) as f64, width as f64 / inputs.machine.bus_bytes_per_ns);
    let start_ns = COPY_ENGINE_START_NS * inputs.share_of_call;
    let Some(side) = sides.host_side() else {
        let bytes_ns = if sides.memory.into_iter().any(Memory::is_driver_only) {
            bus_ns
        } else {
            width as f64 / DEVICE_BYTES_PER_NS
        };
        return start_ns + (calls * DRIVER_CALL_NS).max(rows * bytes_ns.max(0.6));
    };
    if sides.memory.into_iter().all(Memory::is_host) {
        return start_ns
            + calls * DRIVER_CALL_NS
            + rows * (HOST_ROW_NS + width as f64 / PAGEABLE_BYTES_PER_NS);
    }
    let pitch_bits =
        if height * depth > 1 { descriptors.pitches[SRC] | descriptors.pitches[DST] } else { 0 };
    let is_odd = pitch_bits % 4 != 0;
    if is_odd && inputs.machine.splits_odd_pitches {
        return start_ns + rows * (DRIVER_CALL_NS + bus_ns);
    }
    if sides.memory[side].is_unpinned() {
        let extra_per_row = match width {
            ..4 if side == SRC => 30,
            ..16 => 8,
            _ if is_odd => 400,
            _ if (width | pitch_bits) % 16 == 0 => 2,
            // The ragged end of a row costs the driver 100 to 400 ns, but a wide row hides some of that.
            _ => 200_usize.saturating_sub(width / 4),
        };
        let call_ns = if sides.memory.contains(&Memory::Managed) {
            MANAGED_CALL_NS
        } else {
            PAGEABLE_CALL_NS[side]
        };
        // The driver packs on one thread.
        return (calls - inputs.share_of_call.min(1.0) / 2.0) * call_ns
            + cpu::time_ns(copy)
            + rows * extra_per_row as f64
            + if side == SRC && rows > calls { calls * PITCHED_UPLOAD_NS } else { 0.0 };
    }
    let min_row_ns = match (side, width, sides.memory[side]) {
        // The copy engine is slow to move separate rows to or from a staging buffer that is in the CPU's cache.
        (_, 64.., Memory::Staging) => (width / 2).min(400) as f64,
        (SRC, ..4, Memory::Staging) => NARROW_UPLOAD_ROW_NS,
        (SRC, 16.., Memory::Staging) => 6.5,
        (DST, ..32, _) => 1.3,
        (_, ..8, _) => 3.3,
        _ => 2.0,
    };
    let row_ns = bus_ns.max(min_row_ns + translation_ns(side, descriptors.pitches[side]));
    start_ns
        + calls * DRIVER_CALL_NS * if width < 16 && rows > calls { 2.0 } else { 1.0 }
        + (rows * row_ns).max(calls * depth as f64 * SLICE_NS)
}

/// This is `None` for pages that a kernel moves better.
pub fn batch_call_ns(pages: &Operation, sides: Sides, inputs: &PlanInputs<'_>) -> Option<f64> {
    let page_ns = pages.row_len as f64 / inputs.machine.bus_bytes_per_ns;
    let is_out_of_reach = sides.memory.into_iter().any(Memory::is_driver_only);
    let is_large = sides.host_side().is_some_and(|side| pages.row_len >= LARGE_PAGE_BYTES[side]);
    (is_large || is_out_of_reach)
        .then(|| COPY_ENGINE_START_NS + pages.rows() as f64 * page_ns.max(BATCHED_PAGE_NS))
}

pub fn kernel_ns(
    operation: &Operation,
    kernel: Executor,
    sides: Sides,
    inputs: &PlanInputs<'_>,
) -> f64 {
    let reaches_host = sides.host_side().is_some();
    let is_tiled = kernel == Executor::Kernel(Family::Tiles);
    let side_ns = |side: usize| match sides.memory[side] {
        Memory::Pattern => 0.0,
        memory if memory.is_host() => bus_side_ns(operation, side, is_tiled, inputs),
        _ => {
            // Threads go in the destination's order, so in any other order each row takes sectors of its own.
            let is_scattered = side == SRC
                && !is_tiled
                && operation.order(SRC).first().is_some_and(|&axis| axis != 0);
            let sectors = operation.rows() * operation.width(side).div_ceil(SECTOR_BYTES);
            let streamed_ns = operation.bytes() as f64 / DEVICE_BYTES_PER_NS;
            if is_scattered {
                streamed_ns.max(sectors as f64 / CACHED_SECTORS_PER_NS)
            } else {
                streamed_ns
            }
        }
    };
    let start_ns = match reaches_host {
        true if is_tiled && sides.memory[SRC].is_host() && !inputs.is_capturing => {
            HOST_TILES_START_NS
        }
        true => HOST_KERNEL_START_NS,
        false => DEVICE_KERNEL_START_NS,
    };
    start_ns * inputs.share_of_call + side_ns(SRC).max(side_ns(DST))
}

/// A kernel's time for the side that lies across the bus.
fn bus_side_ns(operation: &Operation, side: usize, is_tiled: bool, inputs: &PlanInputs<'_>) -> f64 {
    // A burst is what neighbouring threads touch of one stretch. A read takes small gaps along, but a
    // write cannot. Tiles go in the side's own order, and rows in the destination's.
    let order = operation.order(if is_tiled { side } else { DST });
    let (mut stretch, mut rows, mut pitch) = (operation.width(side), 1, 0);
    for axis in order.iter().map(|&axis| &operation.axes[axis]) {
        pitch = operation.pitch(axis, side);
        // No cache keeps the host's memory, so each repeat crosses the bus again.
        if side == SRC && axis.repeats_source() {
            break;
        }
        let is_listed = axis.steps[side] != 0;
        if pitch > stretch + if side == SRC { READ_GAP_BYTES } else { 0 }
            || is_listed && axis.len > 4
        {
            break;
        }
        (stretch, rows, pitch) = (stretch + pitch * (axis.len - 1), rows * axis.len, 0);
    }
    let (stretches, useful) = ((operation.rows() / rows) as f64, rows * operation.width(side));
    let request_bytes =
        if is_tiled { LINE_BYTES } else { WARP_THREADS * word_bytes(operation, side) };
    let bursts_ns = match side {
        DST if stretch < SECTOR_BYTES => {
            let alone_ns = useful.div_ceil(word_bytes(operation, side)) as f64 * NARROW_WRITE_NS;
            match pitch {
                1..SECTOR_BYTES if operation.lists[DST].is_none() => {
                    alone_ns.min(PARTIAL_SECTOR_NS * pitch as f64 / SECTOR_BYTES as f64)
                }
                _ => alone_ns,
            }
        }
        _ => useful.div_ceil(request_bytes) as f64 * BURST_NS + translation_ns(side, pitch),
    };
    // The bus is slow for parts of lines, and a tile's runs may start anywhere in a line. A graph gets the low estimate of
    // aligned runs, so that it does without the temporary buffer that would keep it from being cloned.
    let slowness = match (is_tiled, side) {
        (true, DST) => 1.5,
        (true, _) if inputs.is_capturing => 1.1,
        (true, _) => 2.5,
        (false, _) => 1.0,
    };
    stretches * (slowness * stretch as f64 / inputs.machine.bus_bytes_per_ns).max(bursts_ns)
}

fn translation_ns(host_side: usize, pitch: usize) -> f64 {
    if host_side == SRC && pitch >= PAGE_BYTES { TRANSLATION_NS } else { 0.0 }
}
