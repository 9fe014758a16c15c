//! AMD's own HIP library, of whichever version is loaded. `cargo xtask matrix --only "HIP's copies"`
//! runs these on five versions, with no AMD card.

#![cfg(feature = "load")]

#[macro_use]
#[path = "../surface/mod.rs"]
mod surface;
#[path = "../support/mod.rs"]
mod support;

api!($ hip);

mod faults;
mod functions;
mod rig;
mod transfers;
mod validate;
