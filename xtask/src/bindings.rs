//! Runs the build script's generator on the pinned headers.

#![allow(dead_code, reason = "the build script uses the rest of these files")]

#[path = "../../build/catalog/mod.rs"]
mod catalog;
#[path = "../../build/exceptions.rs"]
mod exceptions;
#[path = "../../build/generate.rs"]
mod generate;
#[path = "../../build/model.rs"]
mod model;
#[path = "../../build/render.rs"]
mod render;
#[path = "../../build/sdk.rs"]
mod sdk;

use crate::{Result, sets};
use model::Vendor;

/// The path and the due contents of each file in `src/generated`.
pub fn regenerate() -> Result<Vec<(String, String)>> {
    sets::libclang()?;
    let mut files = Vec::new();
    for (vendor, root) in [(Vendor::Cuda, sets::cuda_13_5()?), (Vendor::Hip, sets::hip_7_1()?)] {
        for module in generate::generate(&sdk::Headers::at(vendor, &root)?, &[])? {
            files.push((
                format!("src/generated/{}", module.api.file_name()),
                render::render(&module)?,
            ));
        }
    }
    Ok(files)
}
