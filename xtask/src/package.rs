//! `cargo xtask package`: the crates as their users get them.

use std::fs;
use std::process::Command;

use crate::Result;
use crate::outside::Outside;
use crate::shell::{self, capture, cargo, expect};

const USER: &str = r#"
use gpu_memcpy_sys::{Operand, Transfer};

fn main() {
    let mut column = [0_u8; 2];
    let source = Operand::host(&[1_u8, 2, 3, 4]).pitch(2).at([1, 0, 0]);
    let transfer = Transfer::of::<u8>(source, Operand::host_mut(&mut column), [1, 2, 1]).unwrap();
    unsafe { transfer.run_on_host() }.unwrap();
    println!("copied {column:?} beside {:?}", gpu_memcpy::Options::default());
}
"#;

pub fn run() -> Result {
    let target = shell::target("package");
    capture(
        cargo("package --allow-dirty -p gpu-memcpy-sys -p gpu-memcpy")
            .env("CARGO_TARGET_DIR", &target),
    )?;
    let unpacked = tempfile::tempdir()?;
    for package in ["gpu-memcpy-sys", "gpu-memcpy"] {
        let archive = target.join(format!("package/{package}-{}.crate", env!("CARGO_PKG_VERSION")));
        let files = capture(Command::new("tar").arg("-xvzf").arg(archive).current_dir(&unpacked))?;
        expect(&files, &["/LICENSE", "/README.md"])?;
        if let Some(file) = files.lines().find(|file| {
            [".csv", "/.cache/", "/target/", "/xtask/"].iter().any(|part| file.contains(part))
        }) {
            return Err(format!("{file} must not be published").into());
        }
        println!("{package} packages {} files", files.lines().count());
    }

    let root = unpacked.path().join(concat!("gpu-memcpy-sys-", env!("CARGO_PKG_VERSION")));
    let in_package = |arguments| {
        let mut command = cargo(arguments);
        command.current_dir(&root).env("CARGO_TARGET_DIR", shell::target("outside"));
        command
    };
    expect(&capture(&mut in_package("run --example copy"))?, &["cudaMemcpy3DPeerParms  ok"])?;
    println!("the unpacked package runs its example");

    // As docs.rs does it, with no SDK.
    capture(
        in_package("doc --no-deps")
            .env("RUSTC_BOOTSTRAP", "1")
            .env("RUSTDOCFLAGS", "--cfg docsrs -D warnings"),
    )?;
    let page =
        fs::read_to_string(shell::target("outside/doc/gpu_memcpy_sys/cuda/struct.Driver.html"))?;
    expect(&page, &["crate feature <code>load</code>"])?;
    println!("its docs build with feature badges");

    let outside = Outside::new(USER)?;
    let url = format!(
        "file://{}",
        shell::root()
            .display()
            .to_string()
            .replace('%', "%25")
            .replace('#', "%23")
            .replace('?', "%3F")
    );
    capture(outside.cargo("add gpu-memcpy-sys gpu-memcpy --git").arg(url))?;
    expect(&capture(&mut outside.cargo("run"))?, &["copied [2, 4]"])?;
    println!("a crate that depends on the last commit by its git URL builds and copies");
    Ok(())
}
