//! The adapters for other libraries' buffers.

use std::fs;
use std::process::Command;

use super::Matrix;
use crate::shell::{self, capture};
use crate::{Result, sets};

const OLDEST_CUDARC: &str = "0.19.8";

pub(super) fn check(matrix: &mut Matrix) {
    matrix.row(
        "the adapter for cuda-core builds",
        "cuda-core 0.5",
        [sets::cuda_13_0_with_curand],
        |_| {
            capture(cargo_on_cuda_core("fmt")?.arg("--check"))?;
            capture(cargo_on_cuda_core("clippy")?.args(["--locked", "--", "-D", "warnings"]))?;
            Ok(String::new())
        },
    );
    matrix.row("the safe calls", &format!("cudarc {OLDEST_CUDARC}"), [], |[]| {
        // A copy of the workspace can have a lock file of its own.
        let copy = shell::empty_folder(shell::target("oldest-cudarc/workspace"))?;
        let files =
            capture(Command::new("git").args(["ls-files", "-z"]).current_dir(shell::root()))?;
        for file in files.split_terminator('\0') {
            fs::create_dir_all(copy.join(file).parent().ok_or("a file has no folder")?)?;
            fs::copy(shell::root().join(file), copy.join(file))?;
        }
        let in_copy = |arguments: &str| {
            let mut command = shell::cargo(arguments);
            capture(
                command.current_dir(&copy).env("CARGO_TARGET_DIR", shell::target("oldest-cudarc")),
            )
        };
        in_copy(&format!("update cudarc --precise {OLDEST_CUDARC}"))?;
        shell::tests_passed(&in_copy("test -p gpu-memcpy --all-features --test safe")?)
    });
}

pub fn cargo_on_cuda_core(arguments: &str) -> Result<Command> {
    let mut command = shell::cargo(arguments);
    command
        .current_dir(shell::root().join("adapters/cuda-core"))
        .env("CARGO_TARGET_DIR", shell::target("cuda-core"))
        .env("CUDA_TOOLKIT_PATH", sets::cuda_13_0_with_curand()?);
    Ok(command)
}
