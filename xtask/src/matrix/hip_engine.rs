//! The engine on AMD's library, with its kernels run from their source or from their machine code.

use std::fs;

use super::Matrix;
use super::hip_copies::cargo_on_hip;
use crate::kernels::KERNELS;
use crate::shell::{self, capture, expect};
use crate::{Result, kernels, sets};

const TESTS: &str = "test -p gpu-memcpy --test copier";
const ADAPTER: &str = "run -p gpu-memcpy --example hip_buffers";
const PLANAR: &str = "run -p gpu-memcpy --example planar";

/// A GPU for each target of the bundle. Those of the generic targets need HIP 6.4 or later.
const GPUS: [&str; kernels::amd::TARGETS.len()] =
    ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1200"];

/// These get more tests. The first has waves of 64 lanes, and the second of 32.
const MAIN_GPUS: [&str; 2] = ["gfx942", "gfx1100"];

pub fn check(matrix: &mut Matrix) {
    matrix.row("AMD's code in a binary", "only if it uses HIP", [], |[]| {
        let folder = shell::target("examples");
        capture(
            shell::cargo("build -p gpu-memcpy --example planar --example cache_swap --target-dir")
                .arg(&folder),
        )?;
        let has_code = |example| {
            fs::read(folder.join("debug/examples").join(example))
                .map(|bytes| String::from_utf8_lossy(&bytes).contains("amdgcn-amd-amdhsa"))
        };
        match [has_code("planar")?, has_code("cache_swap")?] {
            [true, false] => Ok(String::new()),
            found => Err(format!(
                "an example for both vendors, and one for CUDA, have AMD's code: {found:?}"
            )
            .into()),
        }
    });

    // The last two of these repeat only the tests that their flags bear on.
    for (version, library, tests) in [
        ("6.3", sets::hip_6_3 as sets::Fetch, "on_hip"),
        ("7.2", sets::hip_7_2, "on_hip"),
        (
            "6.3 --one-gpu --like-windows",
            sets::hip_6_3,
            "streams:: lifetime:: programs:: bad_indices::",
        ),
        ("7.2 --one-gpu", sets::hip_7_2, "streams:: lifetime:: programs::"),
    ] {
        matrix.row(
            "the engine, from the kernels' source",
            &format!("HIP {version}"),
            [library, sets::hip_6_3],
            |_| {
                expect(&cargo_on_hip(version, PLANAR, "")?, &["on an AMD GPU"])?;
                expect(&cargo_on_hip(version, ADAPTER, "")?, &["own HIP buffers"])?;
                shell::tests_passed(&cargo_on_hip(
                    version,
                    TESTS,
                    &format!("--ignored {tests} --skip on_gpu --skip no_code"),
                )?)
            },
        );
    }
    matrix.row("the engine, with no code for the GPU", "HIP 6.3, gfx1030", [sets::hip_6_3], |_| {
        shell::tests_passed(&cargo_on_hip("6.3 --gpu gfx1030", TESTS, "--ignored no_code")?)
    });
    matrix.row("the engine", "HIP 6.1", [sets::hip_6_1, sets::hip_6_3], |_| {
        let error = cargo_on_hip("6.1", PLANAR, "").err().ok_or("it ran")?.to_string();
        expect(&error, &["this is HIP 6.1; a copier needs HIP 6.3"]).map(|()| "refused".into())
    });
    for gpu in GPUS {
        matrix.row(
            "the engine, from its machine code",
            &format!("HIP 7.2, {gpu}"),
            [sets::hip_7_2, sets::hip_6_3, sets::llvm_22],
            |_| interpret(gpu),
        );
    }
}

fn interpret(gpu: &str) -> Result<String> {
    let hip = format!("7.2 --gpu {gpu} --machine-code");
    let tests = if MAIN_GPUS.contains(&gpu) { "a_sample_of" } else { "a_sample_of_each_kernel" };
    let output = cargo_on_hip(&hip, TESTS, &format!("--ignored {tests} --skip on_gpu"))?;
    KERNELS
        .iter()
        .try_for_each(|name| expect(&output, &[&format!("interpreting the kernel `{name}`")]))?;
    Ok(format!("all {} kernels, in {}", KERNELS.len(), shell::tests_passed(&output)?))
}
