//! The whole copier on a fake driver, which runs the kernels' own source on the CPU.

#[macro_use]
#[path = "../support/rig.rs"]
mod rig;
#[path = "../support/checks.rs"]
mod checks;
#[path = "../support/pages.rs"]
mod pages;
#[path = "../support/sample.rs"]
mod sample;

mod copies;
mod driver;
mod emulator;
mod failures;
mod gpu;
mod host_memory;
mod lifetime;
mod page_swaps;
