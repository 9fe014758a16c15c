//! The committed code of the engine's kernels.

use std::fs;
use std::process::Command;

use super::Matrix;
use crate::kernels::{amd, nvidia};
use crate::{Result, sets, shell};

pub fn check(matrix: &mut Matrix) {
    matrix.row("the engine's PTX assembles", "CUDA 11.8", [sets::cuda_11_8], |[root]| {
        let mut ptxas = Command::new(root.join("bin/ptxas"));
        ptxas
            .args(["-arch=sm_50", "-o", "/dev/null"])
            .arg(shell::root().join("engine/src/kernels/generated/all.ptx"));
        shell::capture(&mut ptxas).map(|_| String::new())
    });
    matrix.row("NVIDIA's machine code is current", "NVRTC 12.9", [sets::nvrtc_12_9], |_| {
        is_current(nvidia::machine_code()?)?;
        Ok(format!("{} targets", nvidia::TARGETS.len()))
    });
    matrix.row("AMD's machine code is current", "clang 22", [sets::llvm_22], |_| {
        is_current(amd::machine_code()?)?;
        Ok(format!("{} targets, with no scratch memory", amd::TARGETS.len()))
    });
}

fn is_current((path, code): (String, Vec<u8>)) -> Result {
    if fs::read(shell::root().join(&path))? != code {
        return Err(format!("{path} is stale: run `cargo xtask generate`").into());
    }
    Ok(())
}
