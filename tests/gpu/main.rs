//! Real copies on an NVIDIA GPU. `cargo xtask test --gpu` runs them.

#![cfg(feature = "load")]

mod functions;
mod live;
mod rig;
#[path = "../support/mod.rs"]
mod support;
