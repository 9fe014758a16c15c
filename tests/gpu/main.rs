//! Real copies on an NVIDIA GPU. `cargo xtask test --gpu` runs them.

#![cfg(feature = "load")]
#![allow(clippy::duplicate_mod, reason = "the shared tests are compiled once for each API")]

#[macro_use]
#[path = "../surface/mod.rs"]
mod surface;

mod arrays;
mod driver;
mod functions;
mod live;
mod rig;
mod runtime;
#[path = "../support/mod.rs"]
mod support;
