//! The source of each API's signatures, which is built in because the tests may run elsewhere.

#![allow(dead_code, unused_imports, reason = "each test takes its own part of the crate's files")]

macro_rules! functions {
    ($(#[$_meta:meta])* pub struct $_table:ident from $_vendor:path; $(mod $family:ident;)*) => {
        pub const SOURCES: &[&str] = &[$(include_str!(concat!(stringify!($family), ".rs"))),*];
    };
}

#[path = "../../src/cuda/functions/mod.rs"]
pub mod cuda;
#[path = "../../src/cudart/functions/mod.rs"]
pub mod cudart;
#[path = "../../src/hip/functions/mod.rs"]
pub mod hip;
