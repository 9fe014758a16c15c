//! `cargo xtask cost`: what the crate costs its users, beside cudarc in the same run.

use std::process::Command;

use crate::Result;
use crate::outside::Outside;
use crate::shell::{self, capture, cargo};

const CUDARC: &str = "add cudarc@0.19 --no-default-features --features std,driver,runtime,dynamic-loading,cuda-13000";
const CALLS: f64 = 1e6;

pub fn run() -> Result {
    let cudarc = Outside::new("fn main() {}")?;
    capture(&mut cudarc.cargo(CUDARC))?;
    let crates =
        [cudarc, Outside::on_checkout("")?, Outside::on_checkout("--no-default-features")?];
    for profile in ["dev", "release"] {
        let mut seconds = [const { Vec::new() }; 3];
        for _ in 0..5 {
            for (outside, seconds) in crates.iter().zip(&mut seconds) {
                seconds.push(cold_build_seconds(outside, profile)?);
            }
        }
        let [cudarc, default, none] = seconds.map(|mut seconds| {
            seconds.sort_by(f64::total_cmp);
            seconds[seconds.len() / 2]
        });
        println!(
            "cold {profile} build, CPU time: cudarc {cudarc:.2} s; default features {default:.2} s (1/{:.1}); none {none:.2} s (1/{:.1})",
            cudarc / default,
            cudarc / none
        );
    }

    let folder = shell::empty_folder(shell::target("cost"))?;
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC"]).arg(shell::root().join("tests/c/impostor.c"));
    capture(cc.arg("-o").arg(folder.join("libcuda.so")))?;
    std::fs::copy(folder.join("libcuda.so"), folder.join("libcuda.so.1"))?;
    let instructions = |way: &str| -> Result<f64> {
        let mut bench = cargo("bench --quiet -p gpu-memcpy --bench cost --config");
        bench.arg("target.'cfg(unix)'.runner = 'valgrind --tool=callgrind --callgrind-out-file=/dev/null'");
        let output =
            capture(bench.args(["--", way, &CALLS.to_string()]).env("LD_LIBRARY_PATH", &folder))?;
        let count = output
            .lines()
            .find_map(|line| line.split_once("Collected : "))
            .ok_or("callgrind gave no count")?;
        Ok(count.1.trim().parse::<f64>()? / CALLS)
    };
    let pointer = instructions("pointer")?;
    let [table, cudarc] = [instructions("table")? - pointer, instructions("cudarc")? - pointer];
    println!(
        "instructions a call, above a raw function pointer: table {table:+.1}; cudarc {cudarc:+.1}"
    );

    shell::run(&mut cargo("bench --quiet -p gpu-memcpy --bench cost"))
}

/// The user and system time of building `outside` from nothing but its downloads.
fn cold_build_seconds(outside: &Outside, profile: &str) -> Result<f64> {
    capture(&mut outside.cargo("fetch"))?;
    let target = tempfile::tempdir()?;
    let timed = r#"TIMEFORMAT='%U %S'; time "$@" --quiet"#;
    let build = outside.cargo(&format!("build --profile {profile}"));
    let mut bash = Command::new("bash");
    bash.args(["-c", timed, "bash"]).arg(build.get_program()).args(build.get_args());
    bash.current_dir(build.get_current_dir().ok_or("no folder")?)
        .env("CARGO_TARGET_DIR", target.path())
        .env("LC_ALL", "C");
    capture(&mut bash)?.split_whitespace().map(|seconds| Ok(seconds.parse::<f64>()?)).sum()
}
