//! The workspace's maintenance commands. Run `cargo xtask` for the list.

#[cfg(test)]
mod altered_headers;
mod bindings;
mod cost;
mod fetch;
mod hip;
mod kernels;
mod matrix;
mod outside;
mod package;
mod sets;
mod shell;
mod test;

use std::ffi::OsString;
use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: cargo xtask <command>
  test [--gpu]    fetch the pinned headers and run the tests; with --gpu, those for an NVIDIA GPU too
  test --hip      run the engine's tests and its benchmark on an AMD GPU
  generate        rewrite the committed bindings and kernels
  hip VERSION [--gpu NAME] [--machine-code] [--one-gpu] [--like-windows] PROGRAM [ARGUMENT]...
                  run a program on AMD's HIP library with no AMD card: 6.0, 6.1, 6.3, 6.4 or 7.2;
                  the GPU is a gfx90a by default, and the engine's kernels run from their source
                  unless their machine code is to be interpreted; --like-windows gives registered
                  memory another address on the GPU, and has hipMemGetAccess deny ordinary memory
  matrix [--skip TEXT | --only TEXT]...
                  check every supported SDK, target, feature and vendor library; a flag leaves
                  out, or picks, the cells whose names contain its text
  package         package both crates and use them from outside
  cost            measure build time and call overhead beside cudarc";

fn main() -> ExitCode {
    run(&std::env::args_os().skip(1).collect::<Vec<_>>()).unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let words: Vec<_> = arguments.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    match words[..] {
        ["test"] => test::run(false),
        ["test", "--gpu"] => test::run(true),
        ["test", "--hip"] => test::run_on_amd_gpu(),
        ["generate"] => generate(),
        ["hip", version, _, ..] => return hip::run(version, &arguments[2..]),
        ["matrix", ref flags @ ..] => matrix::run(flags),
        ["package"] => package::run(),
        ["cost"] => cost::run(),
        _ => Err(USAGE.into()),
    }
    .map(|()| ExitCode::SUCCESS)
}

/// The path and the due contents of each generated text file.
fn generated_files() -> Result<Vec<(String, String)>> {
    let mut files = bindings::regenerate()?;
    files.push(kernels::records());
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        files.push(kernels::nvidia::ptx()?);
    } else {
        println!("not run: regenerating the PTX, whose pinned compiler needs x86-64 Linux");
    }
    Ok(files)
}

fn generate() -> Result {
    for (path, text) in generated_files()? {
        std::fs::write(shell::root().join(path), text)?;
    }
    for (path, code) in [kernels::nvidia::machine_code()?, kernels::amd::machine_code()?] {
        std::fs::write(shell::root().join(path), code)?;
    }
    Ok(())
}
