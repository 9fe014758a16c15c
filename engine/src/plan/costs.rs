//! Estimates how long each way takes for a copy to or from the host, in nanoseconds.
//!
//! The figures are rounded from H100 and H200 machines, where the `speed` benchmark checks them.

use crate::shape::{DST, Descriptors, Region, SRC};

const LINK_BYTES_PER_NS: f64 = 50.0;

/// What a copy of pinned memory costs in calls of the driver, and what only the first copy costs too.
const COPY_ENGINE_CALL_NS: f64 = 2500.0;
const COPY_ENGINE_START_NS: f64 = 4500.0;
const KERNEL_START_NS: f64 = 10_000.0;

/// The least that the link takes for a burst, however few bytes it has.
const BURST_NS: f64 = 1.8;

/// Reading a row from a page of its own costs an address translation.
const PAGE_BYTES: usize = 4096;
const TRANSLATION_NS: f64 = 4.0;

/// What the first call for pageable memory costs the driver, beyond the time that it overlaps with
/// packing, and what each further upload and download costs. A download waits for its bytes.
const FIRST_PAGEABLE_CALL_NS: f64 = 1500.0;
const FURTHER_PAGEABLE_CALL_NS: [f64; 2] = [2500.0, 8000.0];

/// What staging costs in questions, slots and events, and what it costs to wake the other threads.
const STAGING_START_NS: f64 = 16_000.0;
const WAKE_NS: f64 = 300_000.0;

/// The GPU's step for this much of a staged copy does not overlap with the CPU's.
const UNOVERLAPPED_BYTES: usize = 1 << 20;

/// What the copy engine takes to upload each row of a slot, if the rows are narrower than a word.
/// It was measured for single bytes, where it is more than the driver takes from pageable memory.
const NARROW_UPLOAD_ROW_NS: f64 = 20.0;
const WORD_BYTES: usize = 4;

/// The rows of one copy, as they lie on the host.
#[derive(Clone, Copy)]
pub struct HostRows {
    pub width: usize,
    pub count: usize,
    pub pitch: usize,
    pub has_gaps_on_device: bool,
    pub host_side: usize,
}

impl HostRows {
    pub fn of(region: &Region, host_side: usize) -> Self {
        let pitches = region.axes.iter().map(|axis| axis.strides[host_side].unsigned_abs());
        Self {
            width: region.width,
            count: region.rows(),
            pitch: pitches.min().unwrap_or(0),
            has_gaps_on_device: region.span(DST - host_side).len() > region.bytes(),
            host_side,
        }
    }

    /// One thread's time to pack them: the bytes, and for each row a cache miss that grows with the pitch.
    fn packing_ns(self) -> f64 {
        self.count as f64 * (self.width as f64 / 8.0 + (1 + self.pitch.min(1024) / 64) as f64)
    }
}

/// One thread's time to copy a region on the CPU.
pub fn packing_ns(region: &Region) -> usize {
    let [src, dst] = [SRC, DST].map(|side| HostRows::of(region, side).packing_ns());
    src.max(dst) as usize
}

/// The driver's time for `copies` copies of pageable rows, which it packs on one thread.
#[inline]
pub fn pageable_driver_ns(rows: HostRows, copies: usize) -> f64 {
    let extra_per_row = match rows.width {
        ..16 => 8,
        width if width % 16 == 0 => 2,
        // The ragged end of a row costs the driver 100 to 400 ns, but a wide row hides some of that.
        width => 200_usize.saturating_sub(width / 4),
    };
    let calls =
        FIRST_PAGEABLE_CALL_NS + (copies - 1) as f64 * FURTHER_PAGEABLE_CALL_NS[rows.host_side];
    calls + copies as f64 * (rows.packing_ns() + rows.count as f64 * extra_per_row as f64)
}

/// The time of staging for `copies` copies of the rows, if the GPU's step is as fast as the link.
#[inline]
pub fn least_staging_ns(rows: HostRows, copies: usize, threads: usize) -> f64 {
    let bytes = (rows.width * rows.count).saturating_mul(copies);
    let alone = rows.packing_ns() * copies as f64;
    let packing = alone.min(WAKE_NS + alone / threads as f64);
    // The copy engine is slow to move separate rows to or from a slot that is in the CPU's cache.
    let step_row_ns =
        if rows.has_gaps_on_device && rows.width >= 64 { (rows.width / 2).min(400) } else { 0 };
    let unoverlapped = bytes.min(UNOVERLAPPED_BYTES);
    let step = link_ns(unoverlapped) + (unoverlapped / rows.width * step_row_ns) as f64;
    STAGING_START_NS + step + packing.max(link_ns(bytes))
}

/// What staging takes in addition, if the copy engine does the GPU's `step` of each copy.
pub fn copy_engine_step_ns(step: &Descriptors, host_side: usize, copies: usize) -> f64 {
    let [width, height, depth] = step.extent;
    let row_ns = if host_side == SRC && width < WORD_BYTES { NARROW_UPLOAD_ROW_NS } else { 0.0 };
    (copies - 1) as f64 * COPY_ENGINE_CALL_NS + copies as f64 * (height * depth) as f64 * row_ns
}

/// The copy engine's time for one copy of pinned memory, in a call that has `batch_len` copies.
pub fn copy_engine_ns(descriptor: &Descriptors, host_side: usize, batch_len: usize) -> f64 {
    let [width, height, depth] = descriptor.extent;
    let least_row_ns = match (host_side, width) {
        (DST, _) => 1.3,
        (_, ..8) => 3.3,
        _ => 2.0,
    };
    let row_ns = link_ns(width).max(least_row_ns + translation_ns(descriptor, host_side));
    COPY_ENGINE_CALL_NS + COPY_ENGINE_START_NS / batch_len as f64 + (height * depth) as f64 * row_ns
}

/// A kernel's time for the same.
pub fn kernel_ns(descriptor: &Descriptors, host_side: usize, batch_len: usize) -> f64 {
    let ([width, height, depth], pitch) = (descriptor.extent, descriptor.pitches[host_side]);
    // Reads take small gaps along in their bursts, but writes cannot.
    let widest_dense_pitch = if host_side == SRC { 32 } else { width };
    let rows_in_burst = if pitch <= widest_dense_pitch { height } else { 1 };
    let burst_ns = link_ns((rows_in_burst - 1) * pitch + width)
        .max(BURST_NS + translation_ns(descriptor, host_side));
    KERNEL_START_NS / batch_len as f64 + (height * depth / rows_in_burst) as f64 * burst_ns
}

fn link_ns(bytes: usize) -> f64 {
    bytes as f64 / LINK_BYTES_PER_NS
}

fn translation_ns(descriptor: &Descriptors, host_side: usize) -> f64 {
    if host_side == SRC && descriptor.pitches[SRC] >= PAGE_BYTES { TRANSLATION_NS } else { 0.0 }
}
