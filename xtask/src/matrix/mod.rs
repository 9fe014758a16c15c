//! `cargo xtask matrix`: backs each claim of `docs/abi.md`, and prints one table.

mod headers;
mod libraries;
mod rust;

use std::path::PathBuf;

use crate::Result;

#[derive(Default)]
struct Matrix {
    rows: Vec<String>,
    failures: Vec<String>,
}

impl Matrix {
    /// Runs `check` on the fetched `sets`. It returns what it saw.
    fn row<const N: usize>(
        &mut self,
        what: &str,
        on: &str,
        sets: [&Result<PathBuf>; N],
        check: impl FnOnce([&PathBuf; N]) -> Result<String>,
    ) {
        eprintln!("{what}: {on}");
        let outcome = match sets.iter().find_map(|set| set.as_ref().err()) {
            Some(error) => {
                eprintln!("{error}");
                format!("not run: {}", error.to_string().lines().next().unwrap_or_default())
            }
            None => match check(sets.map(|set| set.as_ref().expect("no set is an error"))) {
                Ok(seen) if seen.is_empty() => "ok".into(),
                Ok(seen) => format!("ok: {seen}"),
                Err(error) => {
                    self.failures.push(format!("{what}: {on}: {error}"));
                    "FAILED".into()
                }
            },
        };
        self.rows.push(format!("| {what} | {on} | {outcome} |"));
    }
}

pub fn run(_f: &[&str]) -> Result {
    let mut matrix = Matrix::default();
    headers::check(&mut matrix);
    rust::check(&mut matrix);
    libraries::check(&mut matrix);
    println!("| Check | On | Result |\n|---|---|---|\n{}", matrix.rows.join("\n"));
    if matrix.failures.is_empty() { Ok(()) } else { Err(matrix.failures.join("\n\n").into()) }
}
