//! The build script's steps. `xtask` and `tests/layout.rs` include some of these files too.

#![allow(dead_code, reason = "each feature uses its own part of the shared files")]

#[cfg(any(feature = "bindgen", feature = "verify-abi"))]
mod bindings;
#[cfg(feature = "bindgen")]
mod catalog;
#[cfg(any(feature = "bindgen", feature = "verify-abi"))]
mod describe;
#[cfg(any(feature = "bindgen", feature = "verify-abi"))]
mod exceptions;
#[cfg(feature = "bindgen")]
mod generate;
mod link;
mod model;
#[cfg(feature = "verify-abi")]
mod preprocessed;
#[cfg(feature = "bindgen")]
mod reconcile;
#[cfg(feature = "bindgen")]
mod render;
mod sdk;
#[cfg(feature = "verify-abi")]
mod verify;

use model::Api;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn run() -> Result<()> {
    let linked = [
        (Api::Cuda, cfg!(feature = "link-cuda")),
        (Api::Cudart, cfg!(feature = "link-cudart")),
        (Api::Hip, cfg!(feature = "link-hip")),
    ];
    for (api, _) in linked.into_iter().filter(|(_, wanted)| *wanted) {
        link::link(api)?;
    }
    #[cfg(any(feature = "bindgen", feature = "verify-abi"))]
    check_headers()?;
    Ok(())
}

#[cfg(any(feature = "bindgen", feature = "verify-abi"))]
fn check_headers() -> Result<()> {
    if !cfg!(target_pointer_width = "64") {
        return Err("`bindgen` and `verify-abi` need a 64-bit host".into());
    }
    let out_dir =
        std::path::PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let sdks = sdk::Headers::selected()?;
    // Cargo detects a change only by a newer time, which a turned link, an unpacked SDK or a replaced compiler may
    // lack. A file that never exists makes Cargo run this script in every build.
    println!("cargo::rerun-if-changed={}", out_dir.join("never-written").display());
    let names: Vec<_> = sdks.iter().map(ToString::to_string).collect();
    println!("cargo::rustc-env=GPU_MEMCPY_SYS_CHECKED={}", names.join("; "));
    let committed = describe::modules();
    let report = |feature: &str, headers: &sdk::Headers, absent: &[String]| {
        println!("cargo::warning={feature}: the bindings match {headers}");
        if !absent.is_empty() {
            println!(
                "cargo::warning={feature}: skipped what these headers lack: {}",
                absent.join(", ")
            );
        }
    };

    #[cfg(feature = "verify-abi")]
    for headers in &sdks {
        let absent = verify::verify(&committed, headers, cc::Build::new(), &out_dir)?;
        report("verify-abi", headers, &absent);
    }

    #[cfg(feature = "bindgen")]
    {
        let mut modules = committed;
        for headers in &sdks {
            let functions: Vec<_> =
                modules.iter().flat_map(model::Module::function_names).collect();
            let fresh = generate::generate(headers, &functions)?;
            let absent = reconcile::reconcile(&mut modules, &fresh, headers)?;
            report("bindgen", headers, &absent);
        }
        for module in &modules {
            std::fs::write(out_dir.join(module.api.file_name()), render::render(module)?)?;
        }
    }
    Ok(())
}
