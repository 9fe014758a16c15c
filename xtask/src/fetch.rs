//! Downloads packages into `.cache/`, once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, shell};

/// The cache's folder `name`, filled by `fill` unless it was already filled for the same `pins`.
fn cached(name: &str, pins: &str, fill: impl FnOnce(&Path) -> Result) -> Result<PathBuf> {
    let folder = shell::root().join(".cache").join(name);
    let stamp = folder.join(".pins");
    if fs::read_to_string(&stamp).is_ok_and(|stamped| stamped == pins) {
        return Ok(folder);
    }
    eprintln!("fetching {name}");
    let folder = shell::empty_folder(folder)?;
    fill(&folder).map_err(|error| format!("cannot fetch {name}: {error}"))?;
    fs::write(stamp, pins)?;
    Ok(folder)
}

/// The platform tags of wheels.
pub const LINUX: &str =
    "manylinux2010_x86_64 manylinux2014_x86_64 manylinux_2_27_x86_64 manylinux_2_28_x86_64";
pub const LINUX_AARCH64: &str = "manylinux2014_aarch64";
pub const WINDOWS: &str = "win_amd64";

/// Unpacks the wheels that `pins` lists as pip requirements, and keeps some of their folders.
pub fn wheels(name: &str, platform: &str, pins: &str, keep: &[(&str, &str)]) -> Result<PathBuf> {
    cached(name, &format!("{pins}{keep:?}"), |folder| {
        let download = shell::empty_folder(folder.join("download"))?;
        let requirements = download.join("requirements.txt");
        fs::write(&requirements, pins)?;
        let mut pip = Command::new(if cfg!(windows) { "python" } else { "python3" });
        pip.args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--only-binary=:all:",
        ]);
        pip.args(platform.split(' ').map(|tag| format!("--platform={tag}")));
        pip.args(["--python-version=3.11", "--requirement"]).arg(requirements);
        shell::capture(pip.arg("--target").arg(&download))?;
        for (from, to) in keep {
            fs::rename(download.join(from), folder.join(to))?;
        }
        Ok(fs::remove_dir_all(download)?)
    })
}

/// A conda-forge environment.
pub fn conda(name: &str, packages: &[&str]) -> Result<PathBuf> {
    cached(name, &packages.join(" "), |folder| {
        fs::remove_dir(folder)?;
        let mut micromamba = Command::new("micromamba");
        micromamba.args([
            "create",
            "--quiet",
            "--yes",
            "--override-channels",
            "--channel=conda-forge",
        ]);
        shell::capture(micromamba.arg("--prefix").arg(folder).args(packages)).map(drop)
    })
}

/// Unpacks Debian packages, from this system's mirror but with a package list of our own.
///
/// `request` is an `apt-get` command: `download` takes the named packages alone, and
/// `install --download-only` takes all that they depend on as well.
pub fn debian(name: &str, suites: &[&str], request: &str) -> Result<PathBuf> {
    cached(name, &format!("{suites:?} {request}"), |folder| {
        let mut query = Command::new("apt-get");
        let mirrors =
            shell::capture(query.args(["indextargets", "--format=$(REPO_URI)", "Label: Debian"]))?;
        let mirror = mirrors
            .lines()
            .next()
            .ok_or("apt knows no Debian mirror; run `apt-get update` on Debian")?;
        let apt = shell::empty_folder(folder.join("apt"))?;
        fs::create_dir_all(apt.join("lists/partial"))?;
        let options =
            "arch=amd64 target=Packages signed-by=/usr/share/keyrings/debian-archive-keyring.gpg";
        let sources = suites.iter().map(|suite| format!("deb [{options}] {mirror} {suite} main"));
        fs::write(apt.join("sources.list"), sources.collect::<Vec<_>>().join("\n"))?;
        // With an empty status file, apt takes nothing for installed.
        fs::write(apt.join("status"), "")?;
        for arguments in ["update --error-on=any", request] {
            let mut command = Command::new("apt-get");
            for (key, path) in [
                ("Etc::SourceList", "sources.list"),
                ("Etc::SourceParts", "none"),
                ("State::Lists", "lists"),
                ("State::status", "status"),
                ("Cache", "."),
                ("Cache::Archives", "."),
            ] {
                command.arg(format!("-oDir::{key}={}", apt.join(path).display()));
            }
            command.args(["--yes", "-oAPT::Install-Recommends=false", "-oDebug::NoLocking=true"]);
            shell::capture(command.args(arguments.split_whitespace()).current_dir(&apt))?;
        }
        for entry in fs::read_dir(&apt)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "deb") {
                shell::capture(Command::new("dpkg-deb").arg("--extract").arg(path).arg(folder))?;
            }
        }
        Ok(fs::remove_dir_all(apt)?)
    })
}
