//! The committed types, compiled into the build script so that rustc can measure them.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::upper_case_acronyms)]

#[macro_use]
#[path = "../src/c_types.rs"]
mod c_types;

pub mod cuda {
    use super::c_types::prelude::*;
    include!("../src/generated/cuda.rs");
}

pub mod cudart {
    use super::c_types::prelude::*;
    use super::cuda::{CUevent_st, CUgraph_st, CUgraphExec_st, CUgraphNode_st, CUstream_st};
    include!("../src/generated/cudart.rs");
}

pub mod hip {
    use super::c_types::prelude::*;
    include!("../src/generated/hip.rs");
}
