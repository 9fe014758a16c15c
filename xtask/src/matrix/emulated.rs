//! The tests that need no GPU, and an example, built for Windows and aarch64 and run in emulators.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Matrix;
use super::rust::{AARCH64, WINDOWS};
use crate::outside::Outside;
use crate::sets::Fetch;
use crate::shell::{self, capture, expect, other_cargo};
use crate::{Result, sets};

/// Cargo for one target, given the toolchain, that target's tools, and a subcommand.
type Cargo = fn(&Path, &Path, &str) -> Result<Command>;

pub fn check(matrix: &mut Matrix) {
    let windows_runtimes: &[(&str, Fetch)] = &[
        ("11.8", sets::cuda_11_8_windows),
        ("12.9", sets::cuda_12_9_windows),
        ("13.5", sets::cuda_13_5_windows),
    ];
    let aarch64_runtimes: &[(&str, Fetch)] = &[("13.5", sets::cuda_13_5_aarch64)];
    for (on, tools, cargo, runtimes) in [
        ("Windows, under Wine", windows_tools as Fetch, under_wine as Cargo, windows_runtimes),
        ("aarch64, under qemu", aarch64_tools, under_qemu, aarch64_runtimes),
    ] {
        matrix.row(
            "the loader's and the CPU's tests",
            on,
            [sets::rust_1_85, tools],
            |[rust, tools]| {
                let tests =
                    "--test arrays_and_batches --test load --test mistakes --test properties --test raw --test tables --test verdicts";
                let mut command = cargo(rust, tools, &format!("test {tests}"))?;
                shell::tests_passed(&capture(command.args(["--", "--include-ignored"]))?)
            },
        );
        matrix.row(
            "the engine's vector instructions",
            on,
            [sets::rust_1_85, tools],
            |[rust, tools]| {
                // The engine's other tests have dependencies that need a newer Rust.
                let outside = Outside::new(include_str!("../../../engine/tests/views/vectors.rs"))?;
                capture(outside.cargo("add gpu-memcpy --path").arg(shell::root().join("engine")))?;
                fs::remove_file(outside.folder().join("Cargo.lock"))?;
                capture(other_cargo(rust, "generate-lockfile")?.current_dir(outside.folder()))?;
                let mut command = cargo(rust, tools, "test")?;
                shell::tests_passed(&capture(command.current_dir(outside.folder()))?)
            },
        );
        for &(version, runtime) in runtimes {
            let what = format!("the example, with NVIDIA's runtime {version}");
            matrix.row(&what, on, [sets::rust_1_85, tools, runtime], |[rust, tools, runtime]| {
                let output =
                    capture(cargo(rust, tools, "run --example copy")?.env("CUDA_PATH", runtime))?;
                // Only a runtime that was found, loaded and called can give this status.
                let status = "cudaErrorInsufficientDriver (35)";
                expect(&output, &[&format!("on the CPU, by run_on_host: {status}")])?;
                Ok(format!("found through CUDA_PATH, and returns {status}"))
            });
        }
    }
}

fn under_qemu(rust: &Path, c_library: &Path, subcommand: &str) -> Result<Command> {
    let mut command = other_cargo(rust, &format!("{subcommand} --locked --target {AARCH64}"))?;
    for variable in ["CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "TEST_CC"] {
        command.env(variable, "aarch64-linux-gnu-gcc");
    }
    for variable in ["CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", "TEST_RUNNER"] {
        command.env(variable, "qemu-aarch64");
    }
    command.env("QEMU_LD_PREFIX", c_library);
    Ok(command)
}

/// The folder of Debian's C library for aarch64, if the compiler and the emulator are there too.
fn aarch64_tools() -> Result<PathBuf> {
    for tool in ["aarch64-linux-gnu-gcc", "qemu-aarch64"] {
        capture(Command::new(tool).arg("--version"))?;
    }
    Ok("/usr/aarch64-linux-gnu".into())
}

fn under_wine(rust: &Path, tools: &Path, subcommand: &str) -> Result<Command> {
    let mut command = other_cargo(rust, &format!("{subcommand} --locked --target {WINDOWS}"))?;
    let variable = |name| format!("CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_{name}");
    command.env(variable("LINKER"), "lld-link").env(variable("RUNNER"), "wine");
    let flags = ["/lldmingw", "startup.obj", "imports.lib", "advapi32.lib"];
    command.env(variable("RUSTFLAGS"), flags.map(|flag| format!("-Clink-arg={flag}")).join(" "));
    command.env("LIB", tools).env("IMPOSTORS", tools);
    command.env("WINEPREFIX", shell::target("wine")).env("WINEDEBUG", "-all");
    // Wine would offer to download its browser and its .NET.
    command.env("WINEDLLOVERRIDES", "mscoree,mshtml=");
    Ok(command)
}

/// A folder with what the linker needs in place of Microsoft's SDK, and with the tests' DLLs.
fn windows_tools() -> Result<PathBuf> {
    capture(Command::new("wine").arg("--version"))?;
    let folder = shell::empty_folder(shell::target("windows"))?;
    let system = [
        "advapi32", "bcrypt", "dbghelp", "kernel32", "ntdll", "ole32", "oleaut32", "userenv",
        "ws2_32",
    ];
    for (from, to) in system.map(|name| (name, name)).into_iter().chain([("ucrtbase", "msvcrt")]) {
        let mingw = format!("/usr/x86_64-w64-mingw32/lib/lib{from}.a");
        fs::copy(&mingw, folder.join(format!("{to}.lib")))
            .map_err(|error| format!("{mingw}: {error}"))?;
    }
    let compile = "clang --target=x86_64-pc-windows-msvc -O1 -Werror";
    let dll = format!("{compile} -shared -nostdlib -fuse-ld=lld -Wl,/noentry");
    for (command, source) in [
        (format!("{compile} -c -o startup.obj"), "xtask/windows/startup.c"),
        ("llvm-dlltool -m i386:x86-64 -l imports.lib -d".into(), "xtask/windows/imports.def"),
        (format!("{dll} -o plain.dll"), "tests/c/impostor.c"),
        (format!("{dll} -o needy.dll -DNEEDS_NEIGHBOUR plain.lib"), "tests/c/impostor.c"),
    ] {
        let (program, arguments) = command.split_once(' ').ok_or("no arguments")?;
        let mut command = Command::new(program);
        capture(
            command.args(arguments.split(' ')).arg(shell::root().join(source)).current_dir(&folder),
        )?;
    }
    Ok(folder)
}
