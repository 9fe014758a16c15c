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

/// From this size, one batch call keeps the copy engine busy.
const LARGE_PAGE_BYTES: usize = 128 << 10;

/// The driver stages this many pageable rows in about the time that it takes to prove two pointers.
const ROWS_WORTH_MERGING: usize = 256;

/// With fewer rows than this, a lone copy cannot pay for a kernel's launch.
const ROWS_WORTH_A_KERNEL: usize = 2048;

/// The copy engine moves pinned rows of this width at least as fast as one flat copy.
const WIDE_ROW_BYTES: usize = 512;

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
                _ => (Route::Staging, staging_wins(HostRows::of(region, side), setting)),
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

/// Whether pinned memory is faster to stage than to copy by the driver or by a kernel.
pub fn staging_pinned_wins(region: &Region, host_side: usize, setting: Setting) -> bool {
    let [direct, step] = [region, &gpu_step(region, host_side)].map(Descriptors::of);
    let copy_engine =
        |descriptors| costs::copy_engine_ns(descriptors, host_side, setting.batch_len);
    let kernel = |descriptors| costs::kernel_ns(descriptors, host_side, setting.batch_len);
    let fastest = |descriptors, takes_kernel: bool| {
        setting.copies as f64
            * if takes_kernel { kernel(descriptors) } else { copy_engine(descriptors) }
    };
    let packing =
        costs::staging_ns(HostRows::of(region, host_side), setting.copies, setting.threads);
    let staged =
        packing.max(fastest(&step, staged_step_takes_kernel(region, host_side, setting.copies)));
    !direct.reorders()
        && fastest(&direct, kernel_wins(&direct, host_side, setting)) >= STAGING_MARGIN * staged
}

/// Whether a staged copy uses a kernel between its slots and device memory.
pub fn staged_step_takes_kernel(region: &Region, host_side: usize, copies: usize) -> bool {
    let step = Descriptors::of(&gpu_step(region, host_side));
    let [copy_engine, kernel] = [costs::copy_engine_ns, costs::kernel_ns]
        .map(|ns| copies as f64 * ns(&step, host_side, copies));
    step.reorders() || copy_engine >= (KERNEL_MARGIN * kernel).max(kernel + costs::LARGE_GAIN_NS)
}

/// The part of a staged copy that is between a slot and device memory.
fn gpu_step(region: &Region, host_side: usize) -> Region {
    let [into_slot, out_of_slot] = region.through(0, host_side);
    if host_side == SRC { out_of_slot } else { into_slot }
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
    rows.count < ROWS_WORTH_MERGING && !staging_wins(rows, setting)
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
    } else if rows_saved >= ROWS_WORTH_MERGING || staging_wins(rows, setting) {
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

#[inline]
fn staging_wins(rows: HostRows, Setting { copies, threads, .. }: Setting) -> bool {
    costs::pageable_driver_ns(rows, copies)
        >= STAGING_MARGIN * costs::staging_ns(rows, copies, threads)
}

#[cfg(test)]
#[path = "route_tests.rs"]
mod tests;
