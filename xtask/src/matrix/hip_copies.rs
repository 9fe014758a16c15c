//! The tests in `tests/hip` and the example, on each version of AMD's library.

use std::env;

use super::Matrix;
use crate::shell::{self, capture, expect};
use crate::{Result, hip, sets};

pub fn check(matrix: &mut Matrix) {
    for (version, library) in hip::VERSIONS {
        matrix.row(
            "HIP's copies",
            &format!("HIP {version}, on the stand-in"),
            [library, sets::hip_6_3],
            |_| {
                expect(&cargo_on_hip(version, "run --example copy", "")?, &["HIP found one"])?;
                let output = cargo_on_hip(version, "test --test hip", "--ignored --nocapture")?;
                let count = |phrase| {
                    let before = output.split_once(phrase).ok_or(phrase)?.0;
                    before.rsplit([' ', '\n']).next().ok_or(phrase)
                };
                Ok(format!(
                    "the example, and {} with {} random copies and {} random descriptors",
                    shell::tests_passed(&output)?,
                    count(" copies were right")?,
                    count(" descriptors were accepted")?
                ))
            },
        );
    }
}

/// Uses `cargo xtask hip` as Cargo's runner, the way that another crate would. `hip` is a version and any flags.
pub fn cargo_on_hip(hip: &str, subcommand: &str, arguments: &str) -> Result<String> {
    let words: String = hip.split(' ').map(|word| format!(", '{word}'")).collect();
    let runner = format!("target.'cfg(unix)'.runner = [{:?}, 'hip'{words}]", env::current_exe()?);
    let mut command = shell::cargo(subcommand);
    capture(command.args(["--config", &runner, "--"]).args(arguments.split_whitespace()))
}
