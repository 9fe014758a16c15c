//! Size, alignment, and each field's offset, size and type, as rustc lays out the public types,
//! against what a C compiler makes of the real headers. `verify-abi` runs the same code.

#![allow(dead_code, reason = "the build script uses the rest of these files")]

#[path = "../build/describe.rs"]
mod describe;
#[path = "../build/exceptions.rs"]
mod exceptions;
#[path = "../build/model.rs"]
mod model;
#[path = "../build/preprocessed.rs"]
mod preprocessed;
#[path = "../build/sdk.rs"]
mod sdk;
mod support;
#[path = "../build/verify/mod.rs"]
mod verify;

use gpu_memcpy_sys as bindings;
use model::{Api, Vendor};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn assert_matches_c(vendor: Vendor, variable: &str) {
    let headers = sdk::Headers::at(vendor, &support::sdk(variable)).unwrap();
    match verify::verify(
        &describe::modules(),
        &headers,
        support::c_compiler(),
        &support::scratch(variable),
    ) {
        Ok(absent) => assert!(absent.is_empty(), "{headers} lacks {absent:?}"),
        Err(error) => panic!("{error}"),
    }
}

#[test]
#[ignore = "needs the CUDA 13.5 headers: run `cargo xtask test`"]
fn cuda_and_cudart_match_c() {
    assert_matches_c(Vendor::Cuda, "CUDA_PATH");
}

#[test]
#[ignore = "needs the HIP 7.1 headers: run `cargo xtask test`"]
fn hip_matches_c() {
    assert_matches_c(Vendor::Hip, "HIP_PATH");
}

#[test]
fn all_twelve_descriptors_are_measured() {
    let layouts = Api::ALL.into_iter().flat_map(describe::layouts);
    let descriptors =
        layouts.filter(|layout| layout.name.to_lowercase().contains("memcpy") && layout.size > 100);
    assert_eq!(descriptors.count(), 12);
}

#[test]
fn every_function_in_the_source_is_checked() {
    for module in describe::modules() {
        let api = module.api.file_name().trim_end_matches(".rs");
        let folder = format!("{}/src/{api}/functions", env!("CARGO_MANIFEST_DIR"));
        let files = std::fs::read_dir(folder).unwrap();
        let sources = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
        let declared: usize = sources.map(|source| source.matches("pub fn ").count()).sum();
        assert_eq!(module.function_names().count(), declared, "{api}");
    }
}
