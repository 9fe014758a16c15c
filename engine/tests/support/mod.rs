//! What the tests and the benchmarks share.

#![allow(dead_code, unused_imports, reason = "each user takes its own part")]

#[macro_use]
mod rig;
mod copier;
mod layouts;
mod numbers;
pub mod pages;
mod request;
mod sample;

pub use copier::{Copier, Error};
pub use layouts::{random_layout, random_shape};
pub use numbers::{convert, random_numbers};
pub use request::{Placed, Request};
pub use rig::{Buffer, Graph, Library, Memory, PAGE, Rig, StreamKind, random_bytes};
pub use sample::{Effect, SCALARS, Sample, Selection, Side};
