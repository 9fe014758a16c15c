//! The engine's modules form layers.

use std::path::Path;

/// Each module may use only those before it.
const LAYERS: [&str; 19] = [
    "hint",
    "lock",
    "cells",
    "report",
    "options",
    "conversion",
    "facts",
    "shape",
    "cpu",
    "kernels",
    "view",
    "error",
    "host",
    "route",
    "plan",
    "backend",
    "memory",
    "run",
    "copier",
];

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
        let code = code_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module));
        assert!(!code.is_empty(), "there is no module {module}");
        for used in code
            .split("crate::")
            .skip(1)
            .map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next().unwrap())
        {
            assert!(LAYERS[..=index].contains(&used), "{module} uses `crate::{used}`");
        }
        let is_call = |rest: &str| rest.starts_with(char::is_uppercase);
        let calls_vendor =
            [".cu", ".hip"].iter().any(|prefix| code.split(prefix).skip(1).any(is_call));
        assert_eq!(calls_vendor, *module == "backend", "{module}");
    }
}
