//! A user's crate, in a temporary folder outside the repository.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Result, shell};

pub struct Outside(tempfile::TempDir);

impl Outside {
    /// A binary crate with this `main.rs`, and no dependencies yet.
    pub fn new(main: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        fs::create_dir(folder.path().join("src"))?;
        fs::write(folder.path().join("src/main.rs"), main)?;
        fs::write(
            folder.path().join("Cargo.toml"),
            "[package]\nname = \"outside\"\nedition = \"2024\"\n",
        )?;
        Ok(Self(folder))
    }

    /// An empty crate that depends on this checkout, with `options` for `cargo add`.
    pub fn on_checkout(options: &str) -> Result<Self> {
        let outside = Self::new("fn main() {}")?;
        shell::capture(
            outside.cargo(&format!("add gpu-memcpy-sys {options} --path")).arg(shell::root()),
        )?;
        Ok(outside)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn cargo(&self, arguments: &str) -> Command {
        let mut command = shell::cargo(arguments);
        command.current_dir(self.folder()).env("CARGO_TARGET_DIR", shell::target("outside"));
        command
    }
}
