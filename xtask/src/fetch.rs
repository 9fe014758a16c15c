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
