//! The engine's modules form layers.

use std::path::Path;

/// Each module may use only those before it.
const LAYERS: [&str; 21] = [
    "lock",
    "cells",
    "report",
    "options",
    "tuning",
    "conversion",
    "machine",
    "memory",
    "shape",
    "cpu",
    "kernels",
    "view",
    "error",
    "run_on_host",
    "route",
    "plan",
    "backend",
    "identify",
    "execute",
    "copier",
    "safe",
];

fn source_folder() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src"))
}

/// The first name of each path from the crate's root in some code.
fn names_from_root(code: &str) -> impl Iterator<Item = &str> {
    code.split("crate::")
        .skip(1)
        .map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap())
}

#[test]
fn every_module_is_in_a_layer_or_is_the_adapter() {
    for entry in std::fs::read_dir(source_folder()).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert!(LAYERS.contains(&name) || ["lib", "cudarc_0_19"].contains(&name), "{name}");
    }
}

#[test]
fn the_adapter_uses_only_the_public_api_and_no_layer_knows_of_it() {
    let adapter = code_of(&source_folder().join("cudarc_0_19"));
    assert!(names_from_root(&adapter).count() > 0);
    for module in LAYERS {
        assert!(!adapter.contains(&format!("crate::{module}::")), "the adapter uses {module}");
        assert!(!code_of(&source_folder().join(module)).contains("cudarc-0_19"), "{module}");
    }
}

fn code_of(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| code_of(&entry.unwrap().path())).collect(),
        Err(_) => {
            let text = std::fs::read_to_string(path.with_extension("rs")).unwrap_or_default();
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
        }
    }
}

#[test]
fn no_modules_use_each_other_in_a_circle_and_only_the_back_end_calls_a_vendor() {
    for (index, module) in LAYERS.iter().enumerate() {
        let code = code_of(&source_folder().join(module));
        assert!(!code.is_empty(), "there is no module {module}");
        for used in names_from_root(&code) {
            assert!(LAYERS[..=index].contains(&used), "{module} uses `crate::{used}`");
        }
        let is_call = |rest: &str| rest.starts_with(char::is_uppercase);
        let calls_vendor =
            [".cu", ".hip"].iter().any(|prefix| code.split(prefix).skip(1).any(is_call));
        assert_eq!(calls_vendor, *module == "backend", "{module}");
    }
}
