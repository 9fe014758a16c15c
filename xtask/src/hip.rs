//! `cargo xtask hip`: runs a program on AMD's own HIP library, above the stand-in in `emulation/hsa`.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use crate::sets::{self, Fetch};
use crate::{Result, shell};

pub const VERSIONS: [(&str, Fetch); 5] = [
    ("6.0", sets::hip_6_0),
    ("6.1", sets::hip_6_1),
    ("6.3", sets::hip_6_3),
    ("6.4", sets::hip_6_4),
    ("7.2", sets::hip_7_2),
];

const LOADER: &str = "ld-linux-x86-64.so.2";
const SOURCES: [&str; 6] =
    ["agents.c", "images.c", "kernels.c", "loader.c", "memory.c", "queues.c"];

/// HIP 6.3 has no generic targets, so this is a GPU that has code of its own in the engine.
const DEFAULT_GPU: &str = "gfx90a";

/// The `words` are the flags, the program and its arguments.
pub fn run(version: &str, mut words: &[OsString]) -> Result<ExitCode> {
    let (_, fetch) = VERSIONS.iter().find(|entry| entry.0 == version).ok_or_else(|| {
        format!("there is no HIP `{version}`; take one of {:?}", VERSIONS.map(|entry| entry.0))
    })?;
    let (mut gpu, mut interprets, mut variables) = (None, false, Vec::new());
    let (program, arguments) = loop {
        match words {
            [flag, name, rest @ ..] if flag == "--gpu" => (gpu, words) = (Some(name), rest),
            [flag, rest @ ..] if flag == "--machine-code" => (interprets, words) = (true, rest),
            [flag, rest @ ..] if flag == "--one-gpu" || flag == "--like-windows" => {
                let name = flag.to_string_lossy()[2..].replace('-', "_").to_uppercase();
                variables.push((format!("HSA_STAND_IN_{name}"), "1"));
                words = rest;
            }
            [program, arguments @ ..] => break (program, arguments),
            [] => return Err("there is no program to run".into()),
        }
    };
    let mut command = StandIn::build(version, &fetch()?)?.command(Path::new(program))?;
    command.envs(gpu.map(|name| ("HSA_STAND_IN_GPU", name))).envs(variables);
    if interprets {
        command
            .env("HSA_STAND_IN", interpreter()?)
            .env("LLVM_OBJDUMP", sets::llvm_22()?.join("bin/llvm-objdump"));
    } else {
        command.env("HSA_STAND_IN", source_runner()?);
    }
    let status = command.args(arguments).status();
    let status = status.map_err(|error| format!("cannot run {program:?}: {error}"))?;
    let code = status.code().ok_or_else(|| format!("{program:?} ended with {status}"))?;
    Ok(ExitCode::from(code as u8))
}

fn interpreter() -> Result<PathBuf> {
    let folder = shell::target("interpreter");
    shell::capture(shell::cargo("build --release -p amd-interpreter --target-dir").arg(&folder))?;
    Ok(folder.join("release/libamd_interpreter.so"))
}

/// Compiles the kernels' source for the CPU, unless that was done since it last changed.
fn source_runner() -> Result<PathBuf> {
    let (folder, source) =
        (shell::target("source-runner"), shell::root().join("emulation/hsa/source_runner.cpp"));
    // The fortified `longjmp` refuses to switch stacks.
    let compiler = |arguments: &str| {
        let mut command = Command::new("c++");
        command
            .args(["-std=c++17", "-O2", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE"])
            .args(arguments.split(' '))
            .arg(&source);
        command
    };
    let mut hasher = DefaultHasher::new();
    shell::capture(&mut compiler("-E"))?.hash(&mut hasher);
    let library = folder.join(format!("{:x}.so", hasher.finish()));
    if !library.exists() {
        fs::create_dir_all(&folder)?;
        let scratch = tempfile::tempdir_in(&folder)?;
        shell::capture(compiler("-shared -fPIC -o library").current_dir(&scratch))?;
        fs::rename(scratch.path().join("library"), &library)?;
    }
    Ok(library)
}

pub struct StandIn {
    /// The stand-in's folder, and then that of HIP and all that HIP needs.
    folders: [PathBuf; 2],
}

impl StandIn {
    /// Compiles the stand-in for the HIP `version` that was fetched to `root`.
    pub fn build(version: &str, root: &Path) -> Result<Self> {
        let debian = root.join("lib/x86_64-linux-gnu");
        let libraries = if debian.is_dir() { debian } else { root.join("lib") };
        let (major, minor) = version.split_once('.').ok_or("the version has no minor part")?;

        // Debian's rolling suites cannot be pinned, so the library may be of a later version.
        let hip = fs::canonicalize(libraries.join(format!("libamdhip64.so.{major}")))?;
        if !hip.to_string_lossy().contains(&format!("libamdhip64.so.{version}.")) {
            return Err(format!("{} is not HIP {version}", hip.display()).into());
        }

        // HIP binds every import when it loads, so those that are not imitated must exist too.
        let imports = shell::dynamic_symbols(&hip, "--undefined-only")?;
        let mut missing = String::from("#include <stdio.h>\n#include <stdlib.h>\n");
        for name in imports.iter().filter(|name| name.starts_with("hsa_")) {
            missing += &format!(
                "__attribute__((weak)) void {name}(void) {{ \
                 fputs(\"HSA stand-in: {name} is not imitated\\n\", stderr); abort(); }}\n"
            );
        }

        // Cargo may start several programs at once, so the library appears only when it is whole.
        let folder = shell::target(&format!("hsa-{version}"));
        fs::create_dir_all(&folder)?;
        let scratch = tempfile::tempdir_in(&folder)?;
        fs::write(scratch.path().join("missing.c"), missing)?;
        fs::write(scratch.path().join("exports"), "ROCR_1 { global: hsa_*; local: *; };")?;
        let mut cc = Command::new("cc");
        cc.args("-shared -fPIC -O1 -pthread -Wall -Werror -o library missing.c".split(' '));
        cc.arg("-Wl,-soname,libhsa-runtime64.so.1,--version-script=exports");
        cc.arg(format!("-DHIP_VERSION={major}{minor:0>2}"));
        cc.arg("-isystem").arg(sets::hip_6_3()?.join("include"));
        cc.args(SOURCES.map(|file| shell::root().join("emulation/hsa").join(file)));
        shell::capture(cc.current_dir(&scratch))?;
        fs::rename(scratch.path().join("library"), folder.join("libhsa-runtime64.so.1"))?;
        Ok(Self { folders: [folder, libraries] })
    }

    /// A command in which `program`, a dynamically linked executable, finds this HIP by its name.
    pub fn command(&self, program: &Path) -> Result<Command> {
        let [_, libraries] = &self.folders;
        // Debian's libraries need the newer C library that comes with them, and so its loader too.
        let loaders = [libraries, Path::new("/lib64")].map(|folder| folder.join(LOADER));
        let mut command = Command::new(loaders.iter().find(|path| path.exists()).ok_or(LOADER)?);
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let inherited = env::split_paths(&inherited).filter(|path| path.is_absolute());
        let search = env::join_paths(self.folders.iter().cloned().chain(inherited))?;
        command.arg("--library-path").arg(search);
        // conda's HIP has a run path that would otherwise lead it to AMD's own HSA library.
        command.arg("--preload").arg("libhsa-runtime64.so.1");
        command.arg(std::path::absolute(program)?).env("HSA_STAND_IN_GPU", DEFAULT_GPU);
        // The C library then fills freed memory with a pattern, so that a later use of it shows.
        command.env("GLIBC_TUNABLES", "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0");
        Ok(command)
    }
}
