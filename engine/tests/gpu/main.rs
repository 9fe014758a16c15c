//! The engine on an NVIDIA GPU. `cargo xtask test --gpu` runs these.

#[macro_use]
mod rig;

mod beside_cudarc;
mod random;
mod routes;
mod spy;
mod streams;
