//! The engine on an NVIDIA GPU. `cargo xtask test --gpu` runs these.

#[macro_use]
#[path = "../support/rig.rs"]
mod rig;
#[path = "../support/checks.rs"]
mod checks;
#[path = "../support/sample.rs"]
mod sample;

mod beside_cudarc;
mod random;
mod routes;
mod spy;
mod streams;
mod views;
