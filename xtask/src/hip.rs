//! `cargo xtask hip`: runs a program on AMD's own HIP library, above the stand-in in `xtask/hsa`.

use std::ffi::{OsStr, OsString};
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
const SOURCES: [&str; 5] = ["agents.c", "images.c", "kernels.c", "memory.c", "queues.c"];

pub fn run(version: &str, program: &OsStr, arguments: &[OsString]) -> Result<ExitCode> {
    let (_, fetch) = VERSIONS.iter().find(|entry| entry.0 == version).ok_or_else(|| {
        format!("there is no HIP `{version}`; take one of {:?}", VERSIONS.map(|entry| entry.0))
    })?;
    let stand_in = StandIn::build(version, &fetch()?)?;
    let status = stand_in.command(Path::new(program))?.args(arguments).status();
    let status = status.map_err(|error| format!("cannot run {program:?}: {error}"))?;
    let code = status.code().ok_or_else(|| format!("{program:?} ended with {status}"))?;
    Ok(ExitCode::from(code as u8))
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
        cc.args(SOURCES.map(|file| shell::root().join("xtask/hsa").join(file)));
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
        command.arg(std::path::absolute(program)?);
        Ok(command)
    }
}
