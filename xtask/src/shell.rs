//! Runs other programs, without a shell.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::Result;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Cargo, in the workspace, with `arguments` split at spaces.
pub fn cargo(arguments: &str) -> Command {
    in_workspace(Command::new(env!("CARGO")), arguments)
}

/// The same for the toolchain in `folder`, which gets a target folder of its own.
pub fn other_cargo(folder: &Path, arguments: &str) -> Result<Command> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut command = in_workspace(Command::new(folder.join("bin/cargo")), arguments);
    command.env(
        "PATH",
        env::join_paths([folder.join("bin")].into_iter().chain(env::split_paths(&path)))?,
    );
    command.env("CARGO_TARGET_DIR", target("other-rust")).env_remove("LD_LIBRARY_PATH");
    Ok(command)
}

fn in_workspace(mut command: Command, arguments: &str) -> Command {
    command.current_dir(root()).args(arguments.split_whitespace());
    // Each command chooses its SDKs itself.
    for variable in ["CUDA_PATH", "CUDA_HOME", "HIP_PATH", "ROCM_PATH", "GPU_MEMCPY_SYS_SDKS"] {
        command.env_remove(variable);
    }
    command
}

/// A folder for build output, apart from the workspace's own.
pub fn target(name: &str) -> PathBuf {
    root().join("target/xtask").join(name)
}

/// Runs `command` with its output on the terminal.
pub fn run(command: &mut Command) -> Result {
    let status = command.status().map_err(|error| cannot_start(command, &error))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}

/// Runs `command` and returns all that it printed, which on failure goes into the error.
pub fn capture(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| cannot_start(command, &error))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() {
        return Ok(text);
    }
    Err(format!("{} failed ({}):\n{text}", command.get_program().to_string_lossy(), output.status)
        .into())
}

/// Fails unless `text` has each of the `phrases`.
pub fn expect(text: &str, phrases: &[&str]) -> Result {
    match phrases.iter().find(|phrase| !text.contains(**phrase)) {
        Some(phrase) => Err(format!("expected `{phrase}` in:\n{text}").into()),
        None => Ok(()),
    }
}

fn cannot_start(command: &Command, error: &io::Error) -> String {
    format!("cannot run {}: {error}", command.get_program().to_string_lossy())
}

/// Makes `folder` exist and be empty.
pub fn empty_folder(folder: PathBuf) -> Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

pub fn copy_folder(from: &Path, to: &Path) -> Result {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if path.is_dir() {
            copy_folder(&path, &to.join(name))?;
        } else {
            fs::copy(path, to.join(name))?;
        }
    }
    Ok(())
}

/// Says how many tests passed in Cargo's `output`, and fails if none did.
pub fn tests_passed(output: &str) -> Result<String> {
    let counts = output.lines().filter_map(|line| line.strip_prefix("test result: ok. "));
    match counts.filter_map(|rest| rest.split(' ').next()?.parse::<usize>().ok()).sum() {
        0_usize => Err(format!("no test ran:\n{output}").into()),
        count => Ok(format!("{count} tests")),
    }
}

/// The names that a shared library exports (`--defined-only`) or imports (`--undefined-only`).
pub fn dynamic_symbols(library: &Path, which: &str) -> Result<Vec<String>> {
    let mut nm = Command::new("nm");
    nm.args(["--dynamic", which, "--just-symbols", "--without-symbol-versions"]).arg(library);
    Ok(capture(&mut nm)?.lines().map(String::from).collect())
}
