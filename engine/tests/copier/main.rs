//! The whole copier. Most tests run three times: on a fake CUDA driver, on an NVIDIA GPU, and on HIP.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;
#[path = "../support/fake/mod.rs"]
mod fake;
#[macro_use]
mod platforms;

mod arrays;
mod backlog;
mod bad_indices;
mod batches;
mod conversions;
mod early_start;
mod failures;
mod gathers;
mod graphs;
mod joins;
mod large;
mod lifetime;
mod memory;
mod order;
mod other_gpus;
mod overlap;
mod pages;
mod programs;
mod random;
mod routes;
mod streams;
