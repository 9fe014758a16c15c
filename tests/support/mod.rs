//! What the tests share.

#![allow(dead_code, reason = "each test uses its own part")]

pub mod case;
pub mod strategy;

use std::path::{Path, PathBuf};
use std::process::Command;

/// The source bytes of the recorded driver calls, which serve the other tests too.
pub fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|i| ((i * 131 + (i >> 8) * 17 + 7) % 251) as u8).collect()
}

/// The SDK that `cargo xtask test` puts in `variable`.
pub fn sdk(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("set {variable}, or run `cargo xtask test`"))
        .into()
}

/// A new, empty folder.
pub fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(env!("CARGO_CRATE_NAME")).join(name);
    if folder.exists() {
        std::fs::remove_dir_all(&folder).unwrap();
    }
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

/// `cc`, told what Cargo would tell it in a build script for the host.
pub fn c_compiler() -> cc::Build {
    let host = Command::new("rustc").args(["--print", "host-tuple"]).output().unwrap().stdout;
    let host = std::str::from_utf8(&host).unwrap().trim();
    let mut build = cc::Build::new();
    build
        .host(host)
        .target(host)
        .opt_level(1)
        .out_dir(env!("CARGO_TARGET_TMPDIR"))
        .cargo_metadata(false);
    build
}
