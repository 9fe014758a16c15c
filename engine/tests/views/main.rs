//! Layouts and views, with no GPU.

#[path = "../support/mod.rs"]
mod support;

mod copies;
mod errors;
mod host;
mod layouts;
mod vectors;
