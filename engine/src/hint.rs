//! A launch leaves the CPU's caches cold, so each jump in a small copy's code is slow. These hints make that code
//! straight. Other requests take too long to notice them.

/// Returns `condition`, and tells the compiler that it is false for a small, plain copy on the device.
#[inline(always)]
pub fn unlikely(condition: bool) -> bool {
    if condition {
        cold_path();
    }
    condition
}

/// Marks a branch that such a copy does not take. The standard library has this from Rust 1.95.
#[cold]
#[inline(always)]
pub fn cold_path() {}
