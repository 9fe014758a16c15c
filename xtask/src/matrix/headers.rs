//! `verify-abi` and `bindgen` on each SDK, from a crate outside the repository.

use std::path::PathBuf;
use std::process::Command;

use super::Matrix;
use crate::outside::Outside;
use crate::sets::Fetch;
use crate::{Result, sets, shell};

/// Points `command` at exactly these SDKs, each named like "CUDA 13.5".
pub fn select<'a>(command: &'a mut Command, sdks: &[(&str, &PathBuf)]) -> &'a mut Command {
    let vendors: Vec<_> = sdks.iter().filter_map(|(name, _)| name.split(' ').next()).collect();
    command
        .envs(vendors.iter().zip(sdks).map(|(vendor, (_, root))| (format!("{vendor}_PATH"), root)));
    command.env("GPU_MEMCPY_SYS_SDKS", vendors.join(","))
}

/// Runs a `cargo check` that must report a match with each SDK, and says how much it skipped.
pub fn expect_match(command: &mut Command, sdks: &[(&str, &PathBuf)]) -> Result<String> {
    let output = shell::capture(select(command, sdks))?;
    for (name, _) in sdks {
        shell::expect(&output, &[&format!("the bindings match {name} in")])?;
    }
    let lists = output.lines().filter_map(|line| line.split_once("these headers lack: "));
    let skipped: usize = lists.map(|(_, names)| names.split(", ").count()).sum();
    Ok(if skipped == 0 { String::new() } else { format!("{skipped} absent names skipped") })
}

pub fn check(matrix: &mut Matrix) {
    let sdks: [(&str, Fetch); 8] = [
        ("CUDA 11.8", sets::cuda_11_8),
        ("CUDA 12.8", sets::cuda_12_8),
        ("CUDA 12.9", sets::cuda_12_9),
        ("CUDA 13.0", sets::cuda_13_0),
        ("CUDA 13.5", sets::cuda_13_5),
        ("HIP 6.4", sets::hip_6_4_headers),
        ("HIP 7.1", sets::hip_7_1),
        ("HIP 7.2", sets::hip_7_2_headers),
    ];
    for feature in ["verify-abi", "bindgen"] {
        let outside = Outside::on_checkout(&format!("--features {feature}"));
        let cargo_check = || -> Result<Command> {
            Ok(outside.as_ref().map_err(ToString::to_string)?.cargo("check"))
        };
        for (name, sdk) in sdks {
            matrix.row(feature, name, [sdk], |[root]| {
                expect_match(&mut cargo_check()?, &[(name, root)])
            });
        }
        for [(cuda, cuda_sdk), (hip, hip_sdk)] in [[sdks[0], sdks[5]], [sdks[4], sdks[6]]] {
            matrix.row(
                feature,
                &format!("{cuda} and {hip}"),
                [cuda_sdk, hip_sdk],
                |[cuda_root, hip_root]| {
                    expect_match(&mut cargo_check()?, &[(cuda, cuda_root), (hip, hip_root)])
                },
            );
        }
        matrix.row(feature, "HIP 5.2", [sets::hip_5_2], |[root]| {
            let error = shell::capture(select(&mut cargo_check()?, &[("HIP", root)]))
                .err()
                .ok_or("it was accepted")?;
            shell::expect(&error.to_string(), &["HIP 5.2 in", "HIP 6.0 is the least"])?;
            Ok("refused".into())
        });
    }
}
