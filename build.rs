//! Links, regenerates or verifies the bindings, as the features ask. By default it does nothing.

#[cfg(any(
    feature = "bindgen",
    feature = "verify-abi",
    feature = "link-cuda",
    feature = "link-cudart",
    feature = "link-hip"
))]
#[path = "build/mod.rs"]
mod build;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(any(
        feature = "bindgen",
        feature = "verify-abi",
        feature = "link-cuda",
        feature = "link-cudart",
        feature = "link-hip"
    ))]
    if let Err(error) = build::run() {
        // These fail the build. A failing exit status would bury them under all else that was printed.
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}
