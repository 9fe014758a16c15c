//! Compiles the engine's kernels for each vendor.

pub mod amd;
pub mod nvidia;
mod records;

use std::fs;

use crate::{Result, shell};
pub use records::KERNELS;

const FOLDER: &str = "engine/src/kernels";

/// The path and the due contents of the C++ declarations of the records.
pub fn records() -> (String, String) {
    (format!("{FOLDER}/generated/records.cu"), records::text())
}

/// The whole source, behind the file that defines what is particular to a vendor. It has no paths, so the compiled
/// code does not depend on where the checkout lies.
fn source(vendor_file: &str) -> Result<String> {
    Ok(with_includes(vendor_file)? + &with_includes("all.cu")?)
}

fn with_includes(file: &str) -> Result<String> {
    let text = match file {
        records::FILE => records::text(),
        _ => fs::read_to_string(shell::root().join(FOLDER).join("device").join(file))?,
    };
    let lines = text.lines().map(|line| match line.strip_prefix("#include ") {
        Some(included) => with_includes(included.trim_matches('"')),
        None => Ok(format!("{line}\n")),
    });
    Ok(format!("#line 1 \"{file}\"\n{}", lines.collect::<Result<String>>()?))
}
