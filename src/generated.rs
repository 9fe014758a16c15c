//! bindgen's output. The `bindgen` feature replaces the committed files with ones that this build
//! generated.

#[cfg(not(feature = "bindgen"))]
macro_rules! include_generated {
    ($file:literal) => {
        include!(concat!("generated/", $file));
    };
}

#[cfg(feature = "bindgen")]
macro_rules! include_generated {
    ($file:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $file));
    };
}

pub mod cuda {
    use crate::c_types::prelude::*;
    include_generated!("cuda.rs");
}

pub mod cudart {
    use super::cuda::{CUevent_st, CUgraph_st, CUgraphExec_st, CUgraphNode_st, CUstream_st};
    use crate::c_types::prelude::*;
    include_generated!("cudart.rs");
}

pub mod hip {
    use crate::c_types::prelude::*;
    include_generated!("hip.rs");
}
