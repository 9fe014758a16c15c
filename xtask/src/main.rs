//! The workspace's maintenance commands. Run `cargo xtask` for the list.

#[cfg(test)]
mod altered_headers;
mod api;
mod bindings;
mod cost;
mod fetch;
mod matrix;
mod outside;
mod package;
mod ptx;
mod sets;
mod shell;
mod test;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: cargo xtask <command>
  test [--gpu]    fetch the pinned headers and run the tests; with --gpu, those for an NVIDIA GPU too
  generate        rewrite the committed bindings and PTX
  matrix          check every supported SDK, target, feature and vendor library
  api [--update]  hold the public API against its snapshot; with --update, record additions
  package         package both crates and use them from outside
  cost            measure build time and call overhead beside cudarc";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let arguments: Vec<_> =
        arguments.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    let result = match arguments[..] {
        ["test"] => test::run(false),
        ["test", "--gpu"] => test::run(true),
        ["generate"] => generate(),
        ["matrix"] => matrix::run(),
        ["api"] => api::run(false),
        ["api", "--update"] => api::run(true),
        ["package"] => package::run(),
        ["cost"] => cost::run(),
        _ => Err(USAGE.into()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// The path and the due contents of each generated file.
fn generated_files() -> Result<Vec<(String, String)>> {
    let mut files = bindings::regenerate()?;
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        files.push(ptx::regenerate()?);
    } else {
        println!("not run: regenerating the PTX, whose pinned compiler needs x86-64 Linux");
    }
    Ok(files)
}

fn generate() -> Result {
    for (path, text) in generated_files()? {
        std::fs::write(shell::root().join(path), text)?;
    }
    Ok(())
}
