//! Chooses a route from a region and what its sides are. Pure.
//!
//! The figures are rounded from an H100 on PCIe 5, where `cargo bench` checks them.

use crate::region::Region;
use crate::route::{Reason, Route};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    Device,
    Pinned,
    Pageable,
}

const LINK_BYTES_PER_NS: f64 = 50.0;

/// The fastest route for a copy that is one of `batch_len`, if every route were available.
#[inline]
pub fn choose(region: &Region, sides: [Memory; 2], batch_len: usize) -> Route {
    let (route, wins) = match sides {
        [Memory::Device, Memory::Device] => (Route::Kernel, true),
        [Memory::Pinned, Memory::Device] => (Route::Kernel, kernel_wins(region, true, batch_len)),
        [Memory::Device, Memory::Pinned] => (Route::Kernel, kernel_wins(region, false, batch_len)),
        [Memory::Pageable, Memory::Device] | [Memory::Device, Memory::Pageable] => {
            (Route::Staging, staging_wins(region))
        }
        _ => return Route::Driver(Reason::HostToHost),
    };
    if wins { route } else { Route::Driver(Reason::FastEnough) }
}

/// A kernel waits for free multiprocessors and the copy engine does not, so it must win twofold.
fn kernel_wins(region: &Region, is_upload: bool, batch_len: usize) -> bool {
    let [width, height, _] = region.extent;
    let batch_len = batch_len as f64;

    let driver_row_ns: f64 = match (is_upload, width) {
        (false, _) => 1.3,
        (true, ..8) => 3.3,
        (true, _) => 2.0,
    };
    let driver_rows_ns = region.rows() as f64 * driver_row_ns.max(width as f64 / LINK_BYTES_PER_NS);
    let driver_ns = 2500.0 + 4500.0 / batch_len + driver_rows_ns;

    // A kernel pays for each burst on the link. Reads take small gaps along; writes cannot.
    let (host, widest_dense_pitch) = if is_upload { (region.src, 64) } else { (region.dst, width) };
    let rows_in_burst = if host.pitch <= widest_dense_pitch { height } else { 1 };
    let burst_ns = (host.span([width, rows_in_burst, 1]) as f64 / LINK_BYTES_PER_NS).max(1.6);
    let kernel_ns = 10_000.0 / batch_len + (region.rows() / rows_in_burst) as f64 * burst_ns;

    driver_ns >= 2.0 * kernel_ns
}

/// The driver stages on one thread, at 5 ns a row or more, and 400 ns for most widths that are not
/// a multiple of 16.
fn staging_wins(region: &Region) -> bool {
    let width = region.extent[0];
    let least_rows = if width > 16 && width % 16 != 0 { 32 } else { 2048 };
    region.rows() >= least_rows || region.bytes() >= 1 << 20
}

#[cfg(test)]
mod tests;
