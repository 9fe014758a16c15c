//! Linker flags for the externs.

use std::env;

use super::Result;
use super::model::Api;
use super::sdk::{Headers, Roots};

pub fn link(api: Api) -> Result<()> {
    // Wheels and runtime-only packages have the versioned file without a `.so` link to it.
    let (name, versions): (&str, &[&str]) = match api {
        Api::Cuda => ("cuda", &["1"]),
        Api::Cudart => ("cudart", &["13", "12", "11.0"]),
        Api::Hip => ("amdhip64", &["7", "6"]),
    };
    let mut files = Vec::new();
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        files.push(format!("{name}.lib"));
    } else {
        files.push(format!("lib{name}.so"));
        files.extend(versions.iter().map(|version| format!("lib{name}.so.{version}")));
    }

    let roots = Roots::of(api.vendor())?;
    let multiarch = format!("lib/{}-linux-gnu", env::var("CARGO_CFG_TARGET_ARCH")?);
    let subfolders = ["lib64", "lib/x64", &multiarch, "lib", "lib64/stubs", "lib/stubs"];
    for root in &roots.folders {
        for folder in subfolders.map(|subfolder| root.join(subfolder)) {
            let Some(file) = files.iter().find(|file| folder.join(file).is_file()) else {
                continue;
            };
            if api == Api::Hip {
                // HIP 5 would link and then misread every descriptor. `find` fails if the headers
                // beside the library are that old.
                Headers::find(
                    api.vendor(),
                    &Roots { variable: None, folders: vec![root.clone()] },
                )?;
            }
            println!("cargo::rustc-link-search=native={}", folder.display());
            println!("cargo::rustc-link-lib=dylib:+verbatim={file}");
            return Ok(());
        }
    }

    if roots.variable.is_some() {
        // `libcuda` comes with the display driver, so a toolkit is not wrong to lack it.
        if api != Api::Cuda {
            return Err(roots.missing_file_message(&files[0]).into());
        }
        Headers::find(api.vendor(), &roots)?;
    }
    println!("cargo::rustc-link-lib=dylib={name}");
    Ok(())
}
