//! `cargo xtask api`: nothing in a public API's snapshot may go or change.

use std::collections::BTreeSet;
use std::fs;

use crate::{Result, sets, shell};

pub fn run(update: bool) -> Result {
    // rustdoc's JSON is unstable, so it comes from the one toolchain that is pinned.
    let rust = sets::rust_1_85()?;
    for package in ["gpu-memcpy-sys", "gpu-memcpy"] {
        let arguments = format!(
            "rustdoc --locked --lib -p {package} -- -Zunstable-options --output-format=json"
        );
        shell::capture(shell::other_cargo(&rust, &arguments)?.env("RUSTC_BOOTSTRAP", "1"))?;
        let json = shell::target("other-rust/doc").join(package.replace('-', "_") + ".json");
        let api = public_api::Builder::from_rustdoc_json(json)
            .omit_blanket_impls(true)
            .build()?
            .to_string();

        let path = format!("api/{package}.txt");
        let snapshot = fs::read_to_string(shell::root().join(&path))?;
        let (old, new): (BTreeSet<_>, BTreeSet<_>) =
            (snapshot.lines().collect(), api.lines().collect());
        let list = |lines: std::collections::btree_set::Difference<'_, &str>| {
            lines.map(|line| format!("\n  {line}")).collect::<String>()
        };
        if !old.is_subset(&new) {
            return Err(format!(
                "{package} breaks its API. Gone or changed:{}",
                list(old.difference(&new))
            )
            .into());
        }
        if update {
            fs::write(shell::root().join(&path), &api)?;
        } else if old != new {
            return Err(format!(
                "{path} lacks these; run `cargo xtask api --update`:{}",
                list(new.difference(&old))
            )
            .into());
        }
        println!("{package} matches {path}");
    }
    Ok(())
}
