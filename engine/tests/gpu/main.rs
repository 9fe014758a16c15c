//! The engine on an NVIDIA GPU. `cargo xtask test --gpu` runs these.

#[macro_use]
#[path = "../support/rig.rs"]
mod rig;
#[path = "../support/checks.rs"]
mod checks;
#[path = "../support/pages.rs"]
mod pages;
#[path = "../support/sample.rs"]
mod sample;

mod beside_cudarc;
mod gate;
mod long_batches;
mod neighbours;
mod random;
mod routes;
mod spy;
mod streams;
mod views;
