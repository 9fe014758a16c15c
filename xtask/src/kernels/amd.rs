//! Compiles the kernels to AMD's machine code with a plain clang, and bundles them for HIP.

use std::fs;
use std::process::Command;

use crate::{Result, sets, shell};

/// Each generic target serves a whole family of GPUs.
pub const TARGETS: [&str; 8] = [
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx10-1-generic",
    "gfx10-3-generic",
    "gfx11-generic",
    "gfx12-generic",
];

/// The path and the due contents of the bundle.
pub fn machine_code() -> Result<(String, Vec<u8>)> {
    let (tools, folder) = (sets::llvm_22()?.join("bin"), tempfile::tempdir()?);
    let run = |tool: &str, arguments: &str| {
        shell::capture(
            Command::new(tools.join(tool)).args(arguments.split(' ')).current_dir(&folder),
        )
    };
    fs::write(folder.path().join("all.cu"), super::source("amd.cu")?)?;
    for target in TARGETS {
        // Generic targets need a version of code object that HIP 6.3 cannot load.
        let version = if target.ends_with("generic") { 6 } else { 5 };
        // The source unrolls its own loops, so optimising for size mostly just keeps the package small.
        let flags = "--no-default-config -x hip --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -Os -std=c++17 -fuse-cuid=none";
        run(
            "clang",
            &format!(
                "{flags} --offload-arch={target} -mcode-object-version={version} all.cu -o {target}"
            ),
        )?;
        // The local symbols only count each kernel's registers, which its notes do too.
        run("llvm-objcopy", &format!("--discard-all {target}"))?;
        check_resources(target, &run("llvm-readelf", &format!("--notes {target}"))?)?;
    }
    // A bundle must have an entry for the host, but that may be empty.
    fs::write(folder.path().join("host"), "")?;
    let entries = TARGETS.map(|target| format!(",hipv4-amdgcn-amd-amdhsa--{target}")).concat();
    let inputs = TARGETS.map(|target| format!(" --input={target}")).concat();
    run(
        "clang-offload-bundler",
        &format!(
            "--type=o --bundle-align=4096 --targets=host-x86_64-unknown-linux-gnu{entries} --input=host{inputs} --output=bundle"
        ),
    )?;
    Ok((format!("{}/generated/amd.bundle", super::FOLDER), fs::read(folder.path().join("bundle"))?))
}

/// Scratch memory is slow, and no driver has to take more than 4,096 bytes of arguments.
fn check_resources(target: &str, notes: &str) -> Result {
    for (field, most) in [
        (".private_segment_fixed_size:", 0),
        (".group_segment_fixed_size:", 0),
        (".kernarg_segment_size:", 4096),
    ] {
        let values = notes
            .lines()
            .filter_map(|line| line.trim().strip_prefix(field)?.trim().parse::<usize>().ok());
        match values.max() {
            Some(value) if value <= most => {}
            value => {
                return Err(format!(
                    "on {target}, a kernel's {field} {value:?}, and not at most {most}"
                )
                .into());
            }
        }
    }
    Ok(())
}

#[test]
fn a_kernel_with_scratch_memory_is_refused() {
    let notes = |scratch| {
        format!(
            " .private_segment_fixed_size: {scratch}\n .group_segment_fixed_size: 0\n .kernarg_segment_size: 4096"
        )
    };
    assert!(
        check_resources("", &notes(0)).is_ok()
            && check_resources("", &notes(16)).is_err()
            && check_resources("", "").is_err()
    );
}
