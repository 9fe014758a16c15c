//! Compiles the engine's kernels for each vendor.

pub mod amd;
pub mod ptx;

use std::fs;

use crate::{Result, shell};

const FOLDER: &str = "engine/src/kernels";
const SHARED_FILES: [&str; 10] = [
    "common.cu",
    "table.cu",
    "convert.cu",
    "rows.cu",
    "plain_rows.cu",
    "tile_job.cu",
    "tile_finding.cu",
    "tile_loading.cu",
    "tile_writing.cu",
    "tiles.cu",
];

/// The whole source, behind the file that defines what is particular to a vendor.
fn source(vendor_file: &str) -> Result<String> {
    let text_of = |file: &str| {
        Ok(format!(
            "#line 1 \"{file}\"\n{}",
            fs::read_to_string(shell::root().join(FOLDER).join(file))?
        ))
    };
    [vendor_file].into_iter().chain(SHARED_FILES).map(text_of).collect()
}

/// The names of all kernels in the source.
pub fn names() -> Result<Vec<String>> {
    let name = |line: &str| {
        Some(line.strip_prefix("KERNEL(")?.split_once(") ")?.1.split_once('(')?.0.to_owned())
    };
    let names: Vec<_> = source("amd.cu")?.lines().filter_map(name).collect();
    if names.is_empty() { Err("the source has no kernels".into()) } else { Ok(names) }
}
