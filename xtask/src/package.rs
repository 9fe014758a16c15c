//! `cargo xtask package`: the crates as their users get them.

use std::fs;
use std::path::Path;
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

/// Most of the engine's package is machine code, which every user downloads.
const MAX_PACKAGE_BYTES: u64 = 2_000_000;

/// What the examples print, with or without a GPU.
const COPY_OUTPUT: &str = "cudaMemcpy3DPeerParms  ok";
const PLANAR_OUTPUT: &str = "became planar RGB";

pub fn run() -> Result {
    // Cargo knows a package's build by its version and its files' dates, which are the same in every
    // archive. So an earlier run's builds would pass for this one's.
    let target = shell::empty_folder(shell::target("package"))?;
    shell::empty_folder(shell::target("outside"))?;
    // Cargo's own check reuses the first copy of a version that it ever unpacked, so it may build the
    // engine against an older -sys crate. Both packages are built below instead.
    capture(
        cargo("package --allow-dirty --no-verify -p gpu-memcpy-sys -p gpu-memcpy")
            .env("CARGO_TARGET_DIR", &target),
    )?;
    let unpacked = tempfile::tempdir()?;
    for package in ["gpu-memcpy-sys", "gpu-memcpy"] {
        let archive = target.join(format!("package/{package}-{}.crate", env!("CARGO_PKG_VERSION")));
        let bytes = fs::metadata(&archive)?.len();
        if bytes > MAX_PACKAGE_BYTES {
            return Err(format!("the package of {package} has {bytes} bytes").into());
        }
        let files = capture(Command::new("tar").arg("-xvzf").arg(archive).current_dir(&unpacked))?;
        expect(&files, &["/LICENSE", "/README.md"])?;
        if let Some(file) = files.lines().find(|file| {
            [".csv", "/.cache/", "/target/", "/xtask/", "/emulation/"]
                .iter()
                .any(|part| file.contains(part))
        }) {
            return Err(format!("{file} must not be published").into());
        }
        println!("{package} packages {} files in {bytes} bytes", files.lines().count());
    }

    let [sys, engine] = ["gpu-memcpy-sys", "gpu-memcpy"]
        .map(|package| unpacked.path().join(format!("{package}-{}", env!("CARGO_PKG_VERSION"))));
    // The engine's package asks the registry for the other crate, which must be this very one.
    let patch = format!("patch.crates-io.gpu-memcpy-sys.path = {sys:?}");
    let in_package = |folder: &Path, arguments: &str| {
        let mut command = cargo(arguments);
        command.current_dir(folder).env("CARGO_TARGET_DIR", &target);
        command
    };
    expect(&capture(&mut in_package(&sys, "run --example copy"))?, &[COPY_OUTPUT])?;
    expect(
        &capture(in_package(&engine, "run --example planar --config").arg(&patch))?,
        &[PLANAR_OUTPUT],
    )?;
    capture(in_package(&engine, "test --all-features --examples --config").arg(&patch))?;
    capture(in_package(&engine, "test --all-features --doc --config").arg(&patch))?;
    println!(
        "each unpacked package runs an example, and the engine's builds the others and its snippets"
    );
    expect_cited_files(&engine)?;

    // The root crate cannot compile its README's example of the engine, so that example takes another's place here.
    let readme = fs::read_to_string(sys.join("README.md"))?;
    let example = readme.split("```rust,ignore").nth(1).and_then(|rest| rest.split("```").next());
    fs::write(
        engine.join("examples/frames.rs"),
        example.ok_or("the README has no example of the engine")?,
    )?;
    capture(in_package(&engine, "test --all-features --example frames --config").arg(&patch))?;

    // As docs.rs does it, with no SDK.
    capture(
        in_package(&sys, "doc --no-deps")
            .env("RUSTC_BOOTSTRAP", "1")
            .env("RUSTDOCFLAGS", "--cfg docsrs -D warnings"),
    )?;
    let page = fs::read_to_string(target.join("doc/gpu_memcpy_sys/cuda/struct.Driver.html"))?;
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
    capture(outside.cargo("add gpu-memcpy-sys gpu-memcpy --git").arg(&url))?;
    expect(&capture(&mut outside.cargo("run"))?, &["copied [2, 4]"])?;
    println!("a crate that depends on the last commit by its git URL builds and copies");

    let installed = tempfile::tempdir()?;
    for (package, example, output) in
        [("gpu-memcpy-sys", "copy", COPY_OUTPUT), ("gpu-memcpy", "planar", PLANAR_OUTPUT)]
    {
        let mut install =
            outside.cargo(&format!("install --locked --debug {package} --example {example} --git"));
        capture(install.arg(&url).arg("--root").arg(installed.path()))?;
        expect(
            &capture(&mut Command::new(installed.path().join("bin").join(example)))?,
            &[output],
        )?;
    }
    println!("an example of each crate installs from that URL and runs");
    Ok(())
}

/// Fails if a page of the package links to a relative path, or quotes one, that the package lacks.
fn expect_cited_files(package: &Path) -> Result {
    for page in ["README.md", "docs/manual.md", "docs/recipes.md"].map(|page| package.join(page)) {
        let text = fs::read_to_string(&page)?;
        let words = text.split(|c: char| c.is_whitespace() || "`()[]#".contains(c));
        let mut paths = words.filter(|word| {
            !word.contains("://") && [".rs", ".md"].iter().any(|end| word.ends_with(end))
        });
        // A link starts from its page, and a quoted path from the package.
        let exists = |path: &str| package.join(path).exists() || page.with_file_name(path).exists();
        if let Some(path) = paths.find(|path| !exists(path)) {
            return Err(format!("{} cites {path}, which its package lacks", page.display()).into());
        }
    }
    Ok(())
}
