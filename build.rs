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
        // A `cargo::error` line fails the build. Exiting with an error would too, but Cargo would
        // then bury the message in everything else that this script printed.
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}
