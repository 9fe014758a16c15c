//! What the tests share.

#![allow(dead_code, reason = "each test uses its own part")]

pub mod case;
pub mod strategy;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use gpu_memcpy_sys::{Side, TransferError, TransferErrorKind as Kind};

/// The source bytes of the recorded driver calls, which serve the other tests too.
pub fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|i| ((i * 131 + (i >> 8) * 17 + 7) % 251) as u8).collect()
}

/// The SDK that `cargo xtask test` puts in `variable`.
pub fn sdk(variable: &str) -> PathBuf {
    env::var_os(variable)
        .unwrap_or_else(|| panic!("set {variable}, or run `cargo xtask test`"))
        .into()
}

/// A new, empty folder.
pub fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(env!("CARGO_CRATE_NAME")).join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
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

/// Makes a library that reports `version`, and whose functions return `status`.
pub fn impostor(folder: &Path, name: &str, version: u32, status: u32) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    let path = folder.join(name);
    let mut bytes = if cfg!(windows) {
        fs::read(sdk("IMPOSTORS").join("plain.dll")).unwrap()
    } else {
        let mut compiler = Command::new(env::var_os("TEST_CC").unwrap_or("cc".into()));
        compiler.args(["-shared", "-fPIC", "-Werror", &format!("-Wl,-soname,{name}"), "-o"]);
        compiler.arg(&path).arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/c/impostor.c"));
        assert!(compiler.status().unwrap().success());
        fs::read(&path).unwrap()
    };
    let answers = bytes.windows(16).position(|word| word == b"impostor answers").unwrap() + 16;
    bytes[answers..][..8].copy_from_slice([version, status].map(u32::to_ne_bytes).as_flattened());
    fs::write(&path, bytes).unwrap();
    path
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(
    result: Result<T, TransferError>,
    kind: Kind,
    text: &str,
) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().starts_with(text), "{error}");
    let side = [Side::Source, Side::Destination]
        .into_iter()
        .find(|side| text.starts_with(&side.to_string()));
    assert_eq!(error.side(), side);
}
