//! What the tests and the benchmarks share.

#![allow(dead_code, unused_imports, reason = "each user takes its own part")]

#[macro_use]
mod rig;
mod copier;
mod layouts;
mod memory;
mod numbers;
pub mod pages;
mod random_samples;
mod reference;
mod request;
mod sample;
mod selection;

pub use copier::{Copier, Error};
pub use layouts::{random_layout, random_shape};
pub use memory::{Buffer, Memory, PAGE};
pub use numbers::{Rules, SCALARS, convert, is_nan, random_numbers};
pub use request::{Placed, Request};
pub use rig::{Graph, Library, Rig, StreamKind, random_bytes};
pub use sample::{Effect, Sample, Side};
pub use selection::Selection;
