//! Chooses a route from a region and what its sides are. Pure.
//!
//! The figures are rounded from H100 and H200 machines, where `cargo bench` checks them.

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
        [Memory::Device, Memory::Device] => {
            // Only a small flat copy is as fast by the driver, and only on its own.
            (Route::Kernel, batch_len > 1 || region.rows() > 1 || region.bytes() > 1 << 20)
        }
        [Memory::Pinned, Memory::Device] => (Route::Kernel, kernel_wins(region, true, batch_len)),
        [Memory::Device, Memory::Pinned] => (Route::Kernel, kernel_wins(region, false, batch_len)),
        [Memory::Pageable, Memory::Device] | [Memory::Device, Memory::Pageable] => {
            (Route::Staging, staging_wins(region))
        }
        _ => return Route::Driver(Reason::HostToHost),
    };
    if wins { route } else { Route::Driver(Reason::FastEnough) }
}

/// Which kinds of host memory make a copy to or from the device worth looking into.
#[derive(Debug, PartialEq)]
pub enum Prospect {
    None,
    IfPageable,
    Any,
}

/// Each question about a pointer costs a small copy a few percent, so this goes by its shape alone.
/// Where the driver does the copy, merging `rows` into the region's is a gain too.
#[inline]
pub fn prospect(region: &Region, rows: usize, is_upload: bool, batch_len: usize) -> Prospect {
    let rows_saved = rows - region.rows();
    if rows_saved >= 2048 || kernel_wins(region, is_upload, batch_len) {
        Prospect::Any
    } else if rows_saved >= 256 || staging_wins(region) {
        Prospect::IfPageable
    } else {
        Prospect::None
    }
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
    let (host, widest_dense_pitch) = if is_upload { (region.src, 32) } else { (region.dst, width) };
    let rows_in_burst = if host.pitch <= widest_dense_pitch { height } else { 1 };
    let burst_ns = (host.span([width, rows_in_burst, 1]) as f64 / LINK_BYTES_PER_NS).max(1.8);
    let kernel_ns = 10_000.0 / batch_len + (region.rows() / rows_in_burst) as f64 * burst_ns;

    driver_ns >= 2.0 * kernel_ns
}

/// The driver stages on one thread, at 5 ns a row or more, and at 400 ns for widths above 16 that
/// are not a multiple of it. Other rows gain mostly from more threads, which take a while to wake.
fn staging_wins(region: &Region) -> bool {
    let least_rows = match region.extent[0] {
        ..16 => 1024,
        16 => 8192,
        width @ 17..8192 if width % 16 != 0 => 24,
        _ => 16_384,
    };
    region.rows() >= least_rows || region.bytes() >= 4 << 20
}

#[cfg(test)]
mod tests;
