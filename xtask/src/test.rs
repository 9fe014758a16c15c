//! `cargo xtask test`: the tests that need no GPU and little time, and on request those for a GPU.

use std::process::Command;
use std::{env, fs, thread};

use crate::shell::{self, cargo};
use crate::{Result, generated_files, sets};

/// With the same features in every command, Cargo builds everything only once.
pub const WORKSPACE: &str =
    "--workspace --features gpu-memcpy/cudarc-0_19,gpu-memcpy/float8-0_7,gpu-memcpy/ndarray-0_17";

/// The engine's seeded searches on the fake driver, which take longer than all of its other tests.
pub const SEARCHES: [&str; 2] = ["random::", "programs::"];

pub fn run(with_gpu: bool) -> Result {
    for (path, text) in generated_files()? {
        if fs::read_to_string(shell::root().join(&path))? != text {
            return Err(format!("{path} is stale: run `cargo xtask generate`").into());
        }
        println!("regenerating leaves {path} unchanged");
    }

    // This must leave out the engine, since cudarc is built anew whenever `CUDA_PATH` changes.
    let mut with_headers =
        cargo("test -p gpu-memcpy-sys -p xtask --test layout --bin xtask -- --ignored");
    with_headers.envs([("CUDA_PATH", sets::cuda_13_5()?), ("HIP_PATH", sets::hip_7_1()?)]);
    // Those tests keep only one core busy, so they run beside the others.
    thread::scope(|scope| -> Result {
        let beside =
            scope.spawn(|| run_chosen_tests(&mut with_headers).map_err(|error| error.to_string()));
        let skipped = SEARCHES.map(|name| ["--skip", name]).concat();
        shell::run(cargo(&format!("test {WORKSPACE} --")).args(skipped))?;
        // Overflow wraps in release builds, so the arithmetic is tested there too.
        shell::run(&mut cargo("test --release --test properties"))?;
        Ok(beside.join().map_err(|_| "the tests with headers panicked")?.map(drop)?)
    })?;

    println!(
        "not run: the engine's long random searches, and the tests on AMD's HIP library; `cargo xtask matrix` runs them"
    );
    if with_gpu {
        for example in ["cache_swap", "cudarc", "frames", "planar", "tensors", "fp8_cache"] {
            shell::run(&mut cargo(&format!(
                "run --release -p gpu-memcpy --all-features --example {example}"
            )))?;
        }
        shell::run(&mut crate::matrix::adapters::cargo_on_cuda_core("run")?)?;
        let older_runtime = sets::cuda_12_9()?.join("lib/libcudart.so.12");
        let mut tests = cargo(&format!("test {WORKSPACE} --release --tests -- --ignored on_gpu"));
        run_chosen_tests(tests.env("OTHER_CUDA_RUNTIMES", older_runtime))?;
        let linked = run_chosen_tests(&mut cargo(
            "test --release --features link-cuda,link-cudart --test gpu -- --ignored on_gpu",
        ))?;
        shell::expect(&linked, &["on_gpu_linked_functions"])
    } else {
        println!("not run: the tests that need an NVIDIA GPU; `cargo xtask test --gpu` runs them");
        Ok(())
    }
}

pub fn run_on_amd_gpu() -> Result {
    run_chosen_tests(&mut on_installed_hip(
        "test --release -p gpu-memcpy --test copier -- --ignored on_hip --skip no_code",
    ))?;
    shell::run(&mut on_installed_hip(
        "bench -p gpu-memcpy --bench speed -- --hip views shapes gathers concat convert",
    ))
}

/// Cargo, with the variables that may be the only way to find the user's HIP.
fn on_installed_hip(arguments: &str) -> Command {
    let mut command = cargo(arguments);
    command.envs(env::vars_os().filter(|(name, _)| name == "HIP_PATH" || name == "ROCM_PATH"));
    command
}

/// Prints the tests' output and returns it. Cargo succeeds even if its filter matches no test, but this fails.
fn run_chosen_tests(command: &mut Command) -> Result<String> {
    let output = shell::capture(command)?;
    println!("{output}{} passed in all", shell::tests_passed(&output)?);
    Ok(output)
}
