//! `cargo xtask matrix`: backs each claim of `docs/abi.md` and `docs/hip.md`, and prints one table.

pub mod adapters;
mod emulated;
mod headers;
mod hip_copies;
mod hip_engine;
mod kernels;
mod libraries;
mod rust;

use std::path::PathBuf;

use crate::Result;
use crate::sets::Fetch;

#[derive(Default)]
struct Matrix<'a> {
    skipped: Vec<&'a str>,
    picked: Vec<&'a str>,
    rows: Vec<String>,
    failures: Vec<String>,
}

impl Matrix<'_> {
    /// Runs `check`, which returns what it saw, on the folders of its `needs`. A cell that cannot
    /// run is a failure, unless the caller left it out.
    fn row<const N: usize>(
        &mut self,
        what: &str,
        on: &str,
        needs: [Fetch; N],
        check: impl FnOnce([&PathBuf; N]) -> Result<String>,
    ) {
        let name = format!("{what}: {on}");
        let is_named = |texts: &[&str]| texts.iter().any(|text| name.contains(text));
        if !self.picked.is_empty() && !is_named(&self.picked) {
            return;
        }
        if is_named(&self.skipped) {
            return self.rows.push(format!("| {what} | {on} | not run: skipped by a flag |"));
        }
        eprintln!("{name}");
        let seen = match needs.iter().map(|need| need()).collect::<Result<Vec<_>>>() {
            Ok(folders) => check(std::array::from_fn(|index| &folders[index])),
            Err(error) => Err(format!("{error}\nTo go without it, pass `--skip '{name}'`.").into()),
        };
        let outcome = match seen {
            Ok(seen) if seen.is_empty() => "ok".into(),
            Ok(seen) => format!("ok: {seen}"),
            Err(error) => {
                self.failures.push(format!("{name}: {error}"));
                "FAILED".into()
            }
        };
        self.rows.push(format!("| {what} | {on} | {outcome} |"));
    }

    fn finish(self) -> Result {
        if self.rows.is_empty() {
            return Err(format!("no cell's name contains any of {:?}", self.picked).into());
        }
        println!("| Check | On | Result |\n|---|---|---|\n{}", self.rows.join("\n"));
        if self.failures.is_empty() { Ok(()) } else { Err(self.failures.join("\n\n").into()) }
    }
}

pub fn run(flags: &[&str]) -> Result {
    let mut matrix = Matrix::default();
    for flag in flags.chunks(2) {
        match *flag {
            ["--skip", text] if !text.is_empty() => matrix.skipped.push(text),
            ["--only", text] if !text.is_empty() => matrix.picked.push(text),
            _ => {
                return Err(format!("expected `--skip TEXT` or `--only TEXT`, not {flag:?}").into());
            }
        }
    }
    headers::check(&mut matrix);
    rust::check(&mut matrix);
    adapters::check(&mut matrix);
    libraries::check(&mut matrix);
    hip_copies::check(&mut matrix);
    kernels::check(&mut matrix);
    hip_engine::check(&mut matrix);
    emulated::check(&mut matrix);
    matrix.finish()
}

#[test]
fn a_cell_that_cannot_run_fails_unless_it_is_skipped() {
    for (skipped, passes) in [(vec![], false), (vec!["HIP 8"], false), (vec!["HIP 9"], true)] {
        let mut matrix = Matrix { skipped, ..Default::default() };
        matrix.row("load", "HIP 9.0", [|| Err("it is gone".into())], |_| Ok(String::new()));
        assert_eq!(matrix.finish().is_ok(), passes);
    }
}
