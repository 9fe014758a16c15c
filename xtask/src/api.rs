//! `cargo xtask api`: nothing that a user of the last release can name may go or change.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use public_api::tokens::Token;

use crate::{Result, sets, shell};

/// The commit of the last release.
const RELEASED: &str = "51e3a54";

/// The engine's optional modules, with a CUDA version for cudarc.
const ENGINE_FEATURES: &str = "cudarc-0_19,ndarray-0_17,cudarc/cuda-12000,cudarc/dynamic-loading";

pub fn run() -> Result {
    let released = tempfile::tempdir()?;
    let archive = released.path().join("released.tar");
    let mut git = Command::new("git");
    shell::capture(
        git.args(["archive", RELEASED, "--output"]).arg(&archive).current_dir(shell::root()),
    )?;
    shell::capture(Command::new("tar").arg("-xmf").arg(&archive).current_dir(&released))?;

    for (package, folder) in [("gpu-memcpy-sys", "."), ("gpu-memcpy", "engine")] {
        let (old, new) =
            (items(released.path(), package, folder)?, items(shell::root(), package, folder)?);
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

/// The features and the public items of a package in this checkout, one line each.
fn items(checkout: &Path, package: &str, folder: &str) -> Result<BTreeSet<String>> {
    let features = features(&fs::read_to_string(checkout.join(folder).join("Cargo.toml"))?);
    let enabled = if features.contains("feature cudarc-0_19") { ENGINE_FEATURES } else { "" };
    // rustdoc's JSON is unstable, so it comes from the one toolchain that is pinned.
    let arguments = format!(
        "rustdoc --locked --ignore-rust-version --lib -p {package} --features={enabled} -- -Zunstable-options --output-format=json"
    );
    let mut rustdoc = shell::other_cargo(&sets::rust_1_85()?, &arguments)?;
    let target = shell::target(if checkout == shell::root() { "api" } else { "released" });
    // cudarc uses this function, which became stable only after that toolchain.
    rustdoc.env("RUSTFLAGS", "-Zcrate-attr=feature(unsigned_is_multiple_of)");
    shell::capture(
        rustdoc.current_dir(checkout).env("CARGO_TARGET_DIR", &target).env("RUSTC_BOOTSTRAP", "1"),
    )?;
    let json = target.join("doc").join(package.replace('-', "_") + ".json");
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    let lines = api.items().map(|item| without_parameter_names(&item.tokens().collect::<Vec<_>>()));
    Ok(lines
        .map(|line| if package == "gpu-memcpy" { without_sys_modules(&line) } else { line })
        .chain(features)
        .collect())
}

fn features(manifest: &str) -> BTreeSet<String> {
    let section = manifest.lines().skip_while(|line| *line != "[features]").skip(1);
    let entries =
        section.take_while(|line| !line.starts_with('[')).filter(|line| !line.starts_with('#'));
    entries.filter_map(|line| Some(format!("feature {}", line.split_once(" = ")?.0))).collect()
}

/// A caller cannot name a parameter, so renaming one is no change.
fn without_parameter_names(tokens: &[&Token]) -> String {
    let is_function = tokens.iter().any(|token| matches!(token, Token::Function(_)));
    let text = |(index, token): (usize, &&Token)| match (token, tokens.get(index + 1)) {
        (Token::Identifier(_), Some(next)) if is_function && next.text() == ":" => "_".to_owned(),
        _ => token.text().to_owned(),
    };
    tokens.iter().enumerate().map(text).collect()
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

#[test]
fn a_parameters_name_is_left_out_but_a_fields_is_not() {
    let [name, colon] = [Token::Identifier("pitch".into()), Token::Symbol(":".into())];
    assert_eq!(without_parameter_names(&[&Token::Function("f(".into()), &name, &colon]), "f(_:");
    assert_eq!(without_parameter_names(&[&name, &colon]), "pitch:");
}

#[test]
fn each_feature_is_an_item() {
    let manifest =
        "[package]\nname = \"a\"\n[features]\n# b = 1\nload = []\n\n[dependencies]\nc = \"1\"";
    assert_eq!(features(manifest), ["feature load".into()].into());
}
