//! Links, regenerates or verifies the bindings, as the features ask. By default it does nothing.

use std::process::ExitCode;

#[cfg(any(
    feature = "bindgen",
    feature = "verify-abi",
    feature = "link-cuda",
    feature = "link-cudart",
    feature = "link-hip"
))]
#[path = "build/mod.rs"]
mod build;

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(any(
        feature = "bindgen",
        feature = "verify-abi",
        feature = "link-cuda",
        feature = "link-cudart",
        feature = "link-hip"
    ))]
    if let Err(error) = build::run() {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
