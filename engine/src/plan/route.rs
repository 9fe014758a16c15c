//! Chooses a route from a region, what its sides are, and the estimates of `costs.rs`.

use super::Reach;
use super::costs::{self, HostRows};
use crate::route::{Reason, Route};
use crate::shape::{Descriptors, Region, SRC};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device,
    Managed,
    Pinned,
    Pageable,
}

impl Memory {
    pub fn is_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Pageable)
    }
}

impl Reach {
    pub fn of(sides: [Memory; 2]) -> Self {
        sides.iter().position(|side| side.is_host()).map_or(Self::Device, Self::Host)
    }
}

/// The estimates are rough, so staging must be this many times faster than the driver.
const STAGING_MARGIN: f64 = 1.2;

/// A kernel waits for free multiprocessors and the copy engine does not, so it must be this many
/// times faster. Among many like copies a smaller gain is enough, since they wait only once.
const KERNEL_MARGIN: f64 = 2.0;
const KERNEL_MARGIN_FOR_MANY: f64 = 1.1;
const MANY_COPIES: usize = 16;

/// The caller of a staged copy may wait for its kernels, and so for any kernel that fills the GPU.
/// That risk is worth taking only for a gain of this much.
const LARGE_GAIN_NS: f64 = 1e6;

/// From this size, one batch call keeps the copy engine busy.
const LARGE_PAGE_BYTES: usize = 128 << 10;

/// On a busy GPU the copy engine pauses longer between downloads, so there it needs larger pages.
const LARGE_DOWNLOAD_PAGE_BYTES: usize = 256 << 10;

/// The driver stages this many pageable rows in about the time that it takes to prove two pointers.
const ROWS_WORTH_MERGING: usize = 256;

/// With fewer rows than this, a lone copy cannot pay for a kernel's launch.
const ROWS_WORTH_A_KERNEL: usize = 2048;

/// The copy engine moves pinned rows of this width at least as fast as one flat copy.
const WIDE_ROW_BYTES: usize = 512;

/// A temporary buffer and a kernel take less time than this many calls of the driver.
const CALLS_WORTH_A_TEMPORARY: usize = 16;

/// What bears on a route besides the region and its memory.
#[derive(Clone, Copy)]
pub struct Setting {
    /// How often the region is copied, and how many copies the call has in all.
    pub copies: usize,
    pub batch_len: usize,
    /// The threads that can pack.
    pub threads: usize,
}

/// The fastest route, if all of them were available and the call must not wait for pinned memory.
#[inline]
pub fn choose_route(region: &Region, sides: [Memory; 2], setting: Setting) -> Route {
    let (route, wins) = match Reach::of(sides) {
        _ if sides.iter().all(|side| side.is_host()) => return Route::Driver(Reason::HostToHost),
        Reach::Device => {
            // Only a small flat copy is as fast by the driver, and only on its own.
            let is_small_and_flat =
                setting.batch_len == 1 && region.axes.is_empty() && region.width <= 1 << 20;
            (Route::Kernel, !is_small_and_flat || sides.contains(&Memory::Managed))
        }
        Reach::Host(side) => {
            let descriptors = Descriptors::of(region);
            let (route, is_faster) = match sides[side] {
                Memory::Pinned => (Route::Kernel, kernel_wins(&descriptors, side, setting)),
                _ => (Route::Staging, staging_wins(region, side, setting)),
            };
            (route, is_faster || descriptors.reorders())
        }
    };
    if wins { route } else { Route::Driver(Reason::FastEnough) }
}

/// Whether these are copies for the driver's batch call, which disturbs no kernel.
pub fn are_large_pages(region: &Region, copies: usize) -> bool {
    copies > 1 && region.axes.is_empty() && region.width >= LARGE_PAGE_BYTES
}

/// Whether the batch call moves these large pages about as fast as a kernel, even on a busy GPU.
pub fn batch_call_keeps_up(page: &Region, host_side: usize) -> bool {
    host_side == SRC || page.width >= LARGE_DOWNLOAD_PAGE_BYTES
}

/// Whether pinned memory is faster to stage than to copy by the driver or by a kernel.
pub fn staging_pinned_wins(region: &Region, host_side: usize, setting: Setting) -> bool {
    let (direct, step) = (Descriptors::of(region), gpu_step(region, host_side));
    let copy_engine =
        |descriptors| costs::copy_engine_ns(descriptors, host_side, setting.batch_len);
    let kernel = |descriptors| costs::kernel_ns(descriptors, host_side, setting.batch_len);
    let fastest = |descriptors, takes_kernel: bool| {
        setting.copies as f64
            * if takes_kernel { kernel(descriptors) } else { copy_engine(descriptors) }
    };
    let staged = staging_ns(HostRows::of(region, host_side), &step, setting)
        .max(fastest(&step, step_takes_kernel(&step, host_side, setting.copies)));
    !direct.reorders()
        && fastest(&direct, kernel_wins(&direct, host_side, setting)) >= STAGING_MARGIN * staged
}

/// Whether a staged copy uses a kernel between its slots and device memory.
pub fn staged_step_takes_kernel(region: &Region, host_side: usize, copies: usize) -> bool {
    step_takes_kernel(&gpu_step(region, host_side), host_side, copies)
}

fn step_takes_kernel(step: &Descriptors, host_side: usize, copies: usize) -> bool {
    let [copy_engine, kernel] = [costs::copy_engine_ns, costs::kernel_ns]
        .map(|ns| copies as f64 * ns(step, host_side, copies));
    step.reorders() || copy_engine >= (KERNEL_MARGIN * kernel).max(kernel + LARGE_GAIN_NS)
}

/// The part of a staged copy that is between a slot and device memory.
fn gpu_step(region: &Region, host_side: usize) -> Descriptors {
    let [into_slot, out_of_slot] = region.through(0, host_side);
    Descriptors::of(if host_side == SRC { &out_of_slot } else { &into_slot })
}

/// Whether the driver should only move these copies in the host's order, to or from a temporary buffer.
pub fn temporary_wins(region: &Region, host_side: usize, copies: usize) -> bool {
    let host_step = &region.through(0, host_side)[host_side];
    let [direct, in_order] = [region, host_step].map(|region| Descriptors::of(region).count());
    direct.saturating_sub(in_order).saturating_mul(copies) >= CALLS_WORTH_A_TEMPORARY
}

/// Whether to ask the driver what the memory of a transfer to or from the host is.
#[derive(Debug, PartialEq)]
pub enum WorthAsking {
    No,
    OnlyIfPageable,
    Yes,
}

/// Whether these copies are so small that for pageable memory even merging their rows is a loss.
#[inline]
pub fn is_too_small_to_plan(rows: HostRows, setting: Setting) -> bool {
    rows.count < ROWS_WORTH_MERGING && !staging_may_win(rows, setting)
}

/// A proof costs a small copy a few percent, so this goes by the copy's shape alone. Where the driver
/// does the copy, merging its `given_rows` into the region's is a gain too.
#[inline]
pub fn worth_asking(
    region: &Region,
    given_rows: usize,
    host_side: usize,
    setting: Setting,
) -> WorthAsking {
    let (rows, rows_saved) = (HostRows::of(region, host_side), given_rows - region.rows());
    let may_take_kernel = || kernel_wins(&Descriptors::of(region), host_side, setting);
    // In a batch, many copies may share one proof.
    if setting.batch_len > 1
        || rows_saved >= ROWS_WORTH_A_KERNEL && region.bytes() / given_rows < WIDE_ROW_BYTES
        || rows.count >= ROWS_WORTH_A_KERNEL && may_take_kernel()
    {
        WorthAsking::Yes
    } else if rows_saved >= ROWS_WORTH_MERGING || staging_may_win(rows, setting) {
        WorthAsking::OnlyIfPageable
    } else {
        WorthAsking::No
    }
}

fn kernel_wins(descriptor: &Descriptors, host_side: usize, setting: Setting) -> bool {
    let margin = if setting.copies >= MANY_COPIES { KERNEL_MARGIN_FOR_MANY } else { KERNEL_MARGIN };
    let [copy_engine, kernel] = [costs::copy_engine_ns, costs::kernel_ns]
        .map(|ns| ns(descriptor, host_side, setting.batch_len));
    copy_engine >= margin * kernel
}

fn staging_wins(region: &Region, host_side: usize, setting: Setting) -> bool {
    let rows = HostRows::of(region, host_side);
    beats_driver(staging_ns(rows, &gpu_step(region, host_side), setting), rows, setting)
}

/// A quick guess at the same, which takes the GPU's step for a flat copy. It is asked of even the
/// smallest copies, so it first rules out those that would lose with the fastest step.
#[inline]
fn staging_may_win(rows: HostRows, setting: Setting) -> bool {
    let flat_step = || Descriptors::of(&Region::new([0; 2], rows.width * rows.count, []));
    beats_driver(costs::least_staging_ns(rows, setting.copies, setting.threads), rows, setting)
        && beats_driver(staging_ns(rows, &flat_step(), setting), rows, setting)
}

#[inline]
fn beats_driver(staging_ns: f64, rows: HostRows, setting: Setting) -> bool {
    costs::pageable_driver_ns(rows, setting.copies) >= STAGING_MARGIN * staging_ns
}

/// The time of staging, with the GPU's `step` done in the way that it then would be.
fn staging_ns(rows: HostRows, step: &Descriptors, Setting { copies, threads, .. }: Setting) -> f64 {
    let ns = costs::least_staging_ns(rows, copies, threads);
    if step_takes_kernel(step, rows.host_side, copies) {
        return ns;
    }
    ns + costs::copy_engine_step_ns(step, rows.host_side, copies)
}

#[cfg(test)]
#[path = "route_tests.rs"]
mod tests;
