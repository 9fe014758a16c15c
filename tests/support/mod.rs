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

/// `cc`, told what Cargo would tell it in a build script.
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

/// Compiles `tests/c/{source}` into the shared library `path`, whose file name is its SONAME.
pub fn shared_library(source: &str, path: &Path, configure: impl FnOnce(&mut cc::Build)) {
    let mut build = c_compiler();
    configure(&mut build);
    let mut command = build.get_compiler().to_command();
    command
        .args(["-shared", "-Werror", "-Xlinker", "-soname", "-Xlinker"])
        .arg(path.file_name().unwrap());
    command
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c").join(source))
        .arg("-o")
        .arg(path);
    assert!(command.status().unwrap().success());
}
