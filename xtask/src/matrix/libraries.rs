//! The vendors' own libraries, loaded and linked with no GPU in sight.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::Matrix;
use crate::shell::{self, capture, expect};
use crate::{Result, sets};

const STUB: &str = "targets/x86_64-linux/lib/stubs/libcuda.so";
const HIP_5: &str = "lib/x86_64-linux-gnu/libamdhip64.so.5";

pub fn check(matrix: &mut Matrix) {
    let (stub, cuda, hip) = (sets::cuda_stub(), sets::cuda_13_5(), sets::hip_6_3());
    for (name, set, api, file, lacking) in [
        ("libcudart 11.8", &sets::cuda_11_8(), "cudart", "lib/libcudart.so.11.0", ""),
        ("libcudart 12.9", &sets::cuda_12_9(), "cudart", "lib/libcudart.so.12", ""),
        ("libcudart 13.5", &cuda, "cudart", "lib/libcudart.so.13", ""),
        ("HIP 6.3", &hip, "hip", "lib/libamdhip64.so.6", "hipMemcpy3DPeer hipMemcpy3DPeerAsync"),
    ] {
        matrix.row("load", name, [set], |[root]| {
            let output = load(api, &root.join(file))?;
            expect(&output, &[&format!("lacks [{lacking}]")])?;
            let functions =
                if lacking.is_empty() { "every function" } else { "all but 7.1's peer copies" };
            Ok(format!("accepted, has {functions}, {}", no_gpu_status(&output)?))
        });
    }
    matrix.row("load", "libcuda stub", [&stub], |[root]| {
        expect(&load("cuda", &root.join(STUB))?, &["refused", "link-time stub"])?;
        // SAFETY: the stub runs no code, and any symbol can be had as a bare address.
        unsafe {
            let library = libloading::Library::new(root.join(STUB))?;
            functions("cuda")?
                .iter()
                .try_for_each(|name| library.get::<*const ()>(name.as_bytes()).map(drop))?;
        }
        Ok("refused, has every function".into())
    });
    matrix.row("load", "HIP 5.2", [&sets::hip_5_2()], |[root]| {
        expect(
            &load("hip", &root.join(HIP_5))?,
            &["refused", "it is HIP 5.2", "6.0 is the least"],
        )?;
        Ok("refused".into())
    });

    matrix.row("link-cuda", "libcuda stub", [&stub], |[root]| {
        // At run time the program asks for the driver's SONAME.
        let folder = shell::empty_folder(shell::target("stub"))?;
        fs::copy(root.join(STUB), folder.join("libcuda.so.1"))?;
        let output =
            capture(example("linked --features link-cuda", &folder).env("CUDA_PATH", root))?;
        expect(&output, &["STUB_LIBRARY"]).map(|()| output.trim().into())
    });
    for (feature, name, set, variable) in [
        ("link-cudart", "libcudart 13.5", &cuda, "CUDA_PATH"),
        ("link-hip", "HIP 6.3", &hip, "HIP_PATH"),
    ] {
        matrix.row(feature, name, [set], |[root]| {
            no_gpu_status(&capture(
                example(&format!("linked --features {feature}"), &root.join("lib"))
                    .env(variable, root),
            )?)
        });
    }
}

/// Runs one of xtask's examples, which alone is to see the libraries in `folder`, and no GPU.
fn example(arguments: &str, folder: &Path) -> Command {
    let mut command = shell::cargo(&format!("run --quiet --package xtask --example {arguments}"));
    command.args([
        "--config",
        "target.'cfg(unix)'.runner = ['sh', '-c', 'LD_LIBRARY_PATH=$LIBRARIES exec \"$@\"', 'sh']",
    ]);
    command
        .env("LIBRARIES", folder)
        .env("CUDA_VISIBLE_DEVICES", "-1")
        .env("HIP_VISIBLE_DEVICES", "-1");
    command
}

fn load(api: &str, path: &Path) -> Result<String> {
    capture(
        example("loaded", path.parent().unwrap_or(path))
            .args(["--", api])
            .arg(path)
            .args(functions(api)?),
    )
}

fn functions(api: &str) -> Result<Vec<String>> {
    let source = fs::read_to_string(shell::root().join("src").join(api).join("functions.rs"))?;
    let names: Vec<_> = source
        .lines()
        .filter_map(|line| Some(line.trim().strip_prefix("pub fn ")?.split_once('(')?.0.to_owned()))
        .collect();
    if names.is_empty() { Err(format!("found no functions of {api}").into()) } else { Ok(names) }
}

fn no_gpu_status(output: &str) -> Result<String> {
    let line = output
        .lines()
        .find(|line| line.contains("ErrorInsufficientDriver") || line.contains("ErrorNoDevice"));
    Ok(line.ok_or_else(|| format!("expected \"no driver\" or \"no device\" in:\n{output}"))?.into())
}
