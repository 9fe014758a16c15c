//! `cargo xtask api`: nothing that a user of the last release can name may go or change.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use crate::{Result, sets, shell};

/// The commit of the last release.
const RELEASED: &str = "51e3a54";

pub fn run() -> Result {
    let released = tempfile::tempdir()?;
    let archive = released.path().join("released.tar");
    let mut git = Command::new("git");
    shell::capture(
        git.args(["archive", RELEASED, "--output"]).arg(&archive).current_dir(shell::root()),
    )?;
    shell::capture(Command::new("tar").arg("-xmf").arg(&archive).current_dir(&released))?;

    for package in ["gpu-memcpy-sys", "gpu-memcpy"] {
        let (old, new) = (items(released.path(), package)?, items(shell::root(), package)?);
        let gone: String = old.difference(&new).map(|item| format!("\n  {item}")).collect();
        if !gone.is_empty() {
            return Err(format!("{package} breaks its API. Gone or changed:{gone}").into());
        }
        println!(
            "{package} keeps the {} items of {RELEASED}, and adds {}",
            old.len(),
            new.len() - old.len()
        );
    }
    Ok(())
}

/// The public items of a package in this checkout, one line each.
fn items(checkout: &Path, package: &str) -> Result<BTreeSet<String>> {
    // rustdoc's JSON is unstable, so it comes from the one toolchain that is pinned.
    let arguments =
        format!("rustdoc --locked --lib -p {package} -- -Zunstable-options --output-format=json");
    let mut rustdoc = shell::other_cargo(&sets::rust_1_85()?, &arguments)?;
    let target = shell::target(if checkout == shell::root() { "other-rust" } else { "released" });
    shell::capture(
        rustdoc.current_dir(checkout).env("CARGO_TARGET_DIR", &target).env("RUSTC_BOOTSTRAP", "1"),
    )?;
    let json = target.join("doc").join(package.replace('-', "_") + ".json");
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let lines = api.items().map(ToString::to_string);
    Ok(lines
        .map(|line| if package == "gpu-memcpy" { without_sys_modules(&line) } else { line })
        .collect())
}

/// rustdoc names another crate's type by the private module that defines it, which no user sees.
fn without_sys_modules(line: &str) -> String {
    let mut parts = line.split("gpu_memcpy_sys::");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let path = part.split(|c: char| !(c.is_alphanumeric() || "_:".contains(c))).next();
        text += &part[path.and_then(|path| path.rfind("::")).map_or(0, |end| end + 2)..];
    }
    text
}

#[test]
fn moving_a_type_between_private_modules_is_no_change() {
    let line = "pub fn f(a: &gpu_memcpy_sys::cuda::functions::Driver, b: gpu_memcpy_sys::Side) -> core::fmt::Error";
    assert_eq!(without_sys_modules(line), "pub fn f(a: &Driver, b: Side) -> core::fmt::Error");
}
