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

/// Unpacks x86-64 Linux wheels, given as requirement and SHA-256, and keeps some of their folders.
pub fn wheels(name: &str, wheels: &[(&str, &str)], keep: &[(&str, &str)]) -> Result<PathBuf> {
    let pins: String =
        wheels.iter().map(|(wheel, hash)| format!("{wheel} --hash=sha256:{hash}\n")).collect();
    cached(name, &format!("{pins}{keep:?}"), |folder| {
        let download = shell::empty_folder(folder.join("download"))?;
        let requirements = download.join("requirements.txt");
        fs::write(&requirements, &pins)?;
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
        pip.args(["2010", "2014", "_2_28"].map(|tag| format!("--platform=manylinux{tag}_x86_64")));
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

/// Unpacks packages of a Debian suite, from this system's mirror but with a package list of our own.
pub fn debian(name: &str, suite: &str, packages: &[&str]) -> Result<PathBuf> {
    cached(name, &format!("{suite} {packages:?}"), |folder| {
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
        fs::write(apt.join("sources.list"), format!("deb [{options}] {mirror} {suite} main\n"))?;
        for arguments in [vec!["update", "--error-on=any"], [&["download"], packages].concat()] {
            let mut command = Command::new("apt-get");
            for (key, path) in [
                ("Etc::SourceList", "sources.list"),
                ("Etc::SourceParts", "none"),
                ("State::Lists", "lists"),
                ("Cache", "."),
            ] {
                command.arg(format!("-oDir::{key}={}", apt.join(path).display()));
            }
            shell::capture(command.args(arguments).current_dir(&apt))?;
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
