//! Chooses a route from a region and what its sides are.
//!
//! The figures are rounded from H100 and H200 machines, where `cargo bench` checks them.

use super::Reach;
use crate::route::{Reason, Route};
use crate::shape::{DST, Descriptors, Region, SRC};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    Device,
    Managed,
    Pinned,
    Pageable,
}

impl Memory {
    fn is_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Pageable)
    }
}

impl Reach {
    pub fn of(sides: [Memory; 2]) -> Self {
        sides.iter().position(|side| side.is_host()).map_or(Self::Device, Self::Host)
    }
}

const LINK_BYTES_PER_NS: f64 = 50.0;
/// The driver stages this many pageable rows in about the time that it takes to prove two pointers.
const ROWS_WORTH_MERGING: usize = 256;

/// The fastest route for a region that is copied `copies` times, in a call that has `batch_len`
/// copies in all, if every route were available.
#[inline]
pub fn choose_route(region: &Region, copies: usize, sides: [Memory; 2], batch_len: usize) -> Route {
    let (route, wins) = match Reach::of(sides) {
        _ if sides.iter().all(|side| side.is_host()) => return Route::Driver(Reason::HostToHost),
        Reach::Device => {
            // Only a small flat copy is as fast by the driver, and only on its own.
            let is_small_and_flat =
                batch_len == 1 && region.axes.is_empty() && region.width <= 1 << 20;
            (Route::Kernel, !is_small_and_flat || sides.contains(&Memory::Managed))
        }
        Reach::Host(side) => {
            let descriptors = Descriptors::of(region);
            let reorders = descriptors.reorders();
            match sides[side] {
                Memory::Pinned => {
                    (Route::Kernel, reorders || kernel_wins(&descriptors, side, batch_len))
                }
                _ => {
                    (Route::Staging, reorders || staging_wins(region.width, region.rows(), copies))
                }
            }
        }
    };
    if wins { route } else { Route::Driver(Reason::FastEnough) }
}

/// Whether to ask the driver what the memory of a transfer to or from the host is.
#[derive(Debug, PartialEq)]
pub enum WorthAsking {
    No,
    OnlyIfPageable,
    Yes,
}

/// Whether a lone transfer to or from the host is so small that even merging its rows is a loss.
#[inline]
pub fn is_too_small_to_plan(width: usize, rows: usize) -> bool {
    rows < ROWS_WORTH_MERGING && !staging_wins(width, rows, 1)
}

/// Each question about a pointer costs a small copy a few percent, so this goes by its shape alone.
/// Where the driver does the copy, merging its `given_rows` into the region's is a gain too.
#[inline]
pub fn worth_asking(
    region: &Region,
    given_rows: usize,
    host_side: usize,
    batch_len: usize,
) -> WorthAsking {
    let rows_saved = given_rows - region.rows();
    // On its own, a kernel needs thousands of rows to pay for its launch.
    let may_take_kernel = batch_len > 1 || given_rows >= 2048;
    if may_take_kernel
        && (rows_saved >= 2048 || kernel_wins(&Descriptors::of(region), host_side, batch_len))
    {
        WorthAsking::Yes
    } else if rows_saved >= ROWS_WORTH_MERGING
        || staging_wins(region.width, region.rows(), batch_len)
    {
        WorthAsking::OnlyIfPageable
    } else {
        WorthAsking::No
    }
}

/// A kernel waits for free multiprocessors and the copy engine does not, so it must win twofold.
fn kernel_wins(descriptor: &Descriptors, host_side: usize, batch_len: usize) -> bool {
    let ([width, height, depth], host_pitch) = (descriptor.extent, descriptor.pitches[host_side]);
    let batch_len = batch_len as f64;

    let driver_row_ns: f64 = match (host_side, width) {
        (DST, _) => 1.3,
        (_, ..8) => 3.3,
        _ => 2.0,
    };
    let driver_rows_ns =
        (height * depth) as f64 * driver_row_ns.max(width as f64 / LINK_BYTES_PER_NS);
    let driver_ns = 2500.0 + 4500.0 / batch_len + driver_rows_ns;

    // A kernel pays for each burst on the link. Reads take small gaps along, but writes cannot.
    let widest_dense_pitch = if host_side == SRC { 32 } else { width };
    let rows_in_burst = if host_pitch <= widest_dense_pitch { height } else { 1 };
    let burst_ns = (((rows_in_burst - 1) * host_pitch + width) as f64 / LINK_BYTES_PER_NS).max(1.8);
    let kernel_ns = 10_000.0 / batch_len + (height * depth / rows_in_burst) as f64 * burst_ns;

    driver_ns >= 2.0 * kernel_ns
}

/// The driver stages on one thread, at 5 ns a row or more, and at 400 ns for widths above 16 that
/// are not a multiple of it. Other rows gain mostly from more threads, which take a while to wake.
/// Each call costs it microseconds too, so many small copies gain from sharing a slot.
fn staging_wins(width: usize, rows: usize, copies: usize) -> bool {
    let least_rows = match width {
        ..16 => 1024,
        16 => 8192,
        // To win clearly, the rows must outweigh 20 µs, and 1 ns for every 4 bytes.
        17..1280 if width % 16 != 0 => 20_000 / (400 - width / 4),
        _ => 16_384,
    };
    rows >= least_rows || width * rows >= 4 << 20 || copies >= 16
}

#[cfg(test)]
#[path = "route_tests.rs"]
mod tests;
