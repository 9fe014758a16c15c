//! The vendors' own libraries, loaded and linked with no GPU in sight.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::Matrix;
use crate::sets::Fetch;
use crate::shell::{self, capture, expect};
use crate::{Result, sets};

const STUB: &str = "targets/x86_64-linux/lib/stubs/libcuda.so";
const HIP_5: &str = "lib/x86_64-linux-gnu/libamdhip64.so.5";

pub fn check(matrix: &mut Matrix) {
    let [stub, cuda, hip]: [Fetch; 3] = [sets::cuda_stub, sets::cuda_13_5, sets::hip_6_3];
    // Each library lacks exactly the functions whose names contain one of the given parts.
    for (name, set, api, file, lacking) in [
        (
            "libcudart 11.8",
            sets::cuda_11_8 as Fetch,
            "cudart",
            "lib/libcudart.so.11.0",
            "Batch WithAttributes",
        ),
        (
            "libcudart 12.8",
            sets::cuda_12_8,
            "cudart",
            "lib/libcudart.so.12",
            "_v13000 WithAttributes",
        ),
        (
            "libcudart 12.9",
            sets::cuda_12_9,
            "cudart",
            "lib/libcudart.so.12",
            "_v13000 WithAttributes",
        ),
        (
            "libcudart 13.0",
            sets::cuda_13_0,
            "cudart",
            "lib/libcudart.so.13",
            "_v12080 WithAttributes",
        ),
        ("libcudart 13.5", cuda, "cudart", "lib/libcudart.so.13", "_v12080"),
        ("HIP 6.3", hip, "hip", "lib/libamdhip64.so.6", "Batch Memcpy3DPeer MemsetD2D"),
    ] {
        matrix.row("load", name, [set], |[root]| {
            let output = load(api, &root.join(file))?;
            let (absent, present) = split_by_name(functions(api)?, lacking);
            let names: Vec<_> = absent.iter().map(|function| function.name.as_str()).collect();
            expect(&output, &[&format!("lacks [{}]", names.join(" "))])?;
            let exported = expect_exports(&root.join(file), &present)?;
            Ok(format!("accepted, {exported}, {}", no_gpu_status(&output)?))
        });
    }
    matrix.row("load", "libcuda stub 12.9", [stub], |[root]| {
        expect(&load("cuda", &root.join(STUB))?, &["refused", "link-time stub"])?;
        let (_, present) = split_by_name(functions("cuda")?, "BatchAsync_v2 WithAttributes");
        Ok(format!("refused, {}", expect_exports(&root.join(STUB), &present)?))
    });
    matrix.row("exports", "HIP 7.2", [sets::hip_7_2], |[root]| {
        expect_exports(&root.join("lib/x86_64-linux-gnu/libamdhip64.so.7"), &functions("hip")?)
    });
    matrix.row("load", "HIP 5.2", [sets::hip_5_2], |[root]| {
        expect(
            &load("hip", &root.join(HIP_5))?,
            &["refused", "it is HIP 5.2", "6.0 is the least"],
        )?;
        Ok("refused".into())
    });

    matrix.row("link-cuda", "libcuda stub", [stub], |[root]| {
        // At run time the program asks for the driver's SONAME.
        let folder = shell::empty_folder(shell::target("stub"))?;
        fs::copy(root.join(STUB), folder.join("libcuda.so.1"))?;
        let output =
            capture(example("linked --features link-cuda", &folder).env("CUDA_PATH", root))?;
        expect(&output, &["STUB_LIBRARY"]).map(|()| output.trim().into())
    });
    for (feature, name, set, variable) in [
        ("link-cudart", "libcudart 13.5", cuda, "CUDA_PATH"),
        ("link-hip", "HIP 6.3", hip, "HIP_PATH"),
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
            .args(functions(api)?.into_iter().map(|function| function.name)),
    )
}

/// A function as `c_functions!` declares it.
struct Function {
    name: String,
    symbol: String,
    twin_suffix: Option<String>,
}

fn functions(api: &str) -> Result<Vec<Function>> {
    let mut functions = Vec::new();
    for file in fs::read_dir(shell::root().join("src").join(api).join("functions"))? {
        for rest in fs::read_to_string(file?.path())?.split("pub fn ").skip(1) {
            let signature = rest.split(';').next().unwrap_or(rest);
            let quoted = |key| Some(signature.split_once(key)?.1.split('"').nth(1)?.to_owned());
            let name = signature.split('(').next().unwrap_or(signature).to_owned();
            let symbol = quoted(", symbol ").unwrap_or_else(|| name.clone());
            functions.push(Function { name, symbol, twin_suffix: quoted(", twin ") });
        }
    }
    functions.sort_by(|a, b| a.name.cmp(&b.name));
    if functions.is_empty() {
        Err(format!("found no functions of {api}").into())
    } else {
        Ok(functions)
    }
}

/// The functions whose names contain one of the space-separated `parts`, and the others.
fn split_by_name(functions: Vec<Function>, parts: &str) -> (Vec<Function>, Vec<Function>) {
    functions
        .into_iter()
        .partition(|function| parts.split(' ').any(|part| function.name.contains(part)))
}

/// Fails unless the library exports each function, with exactly the per-thread twin that is declared.
fn expect_exports(library: &Path, functions: &[Function]) -> Result<String> {
    let exports = shell::dynamic_symbols(library, "--defined-only")?;
    for Function { symbol, twin_suffix, .. } in functions {
        let found = ["", "_ptds", "_ptsz", "_spt"]
            .into_iter()
            .filter(|suffix| exports.contains(&format!("{symbol}{suffix}")));
        let (found, declared) = (found.collect::<Vec<_>>(), [Some(""), twin_suffix.as_deref()]);
        if !found.iter().eq(declared.iter().flatten()) {
            return Err(format!(
                "{symbol} is exported with the suffixes {found:?}, not {declared:?}"
            )
            .into());
        }
    }
    let twins = functions.iter().filter(|function| function.twin_suffix.is_some()).count();
    Ok(format!("has {} functions and {twins} twins", functions.len()))
}

fn no_gpu_status(output: &str) -> Result<String> {
    let line = output
        .lines()
        .find(|line| line.contains("ErrorInsufficientDriver") || line.contains("ErrorNoDevice"));
    Ok(line.ok_or_else(|| format!("expected \"no driver\" or \"no device\" in:\n{output}"))?.into())
}
