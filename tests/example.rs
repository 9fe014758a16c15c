//! What the `copy` example reports when a GPU does not work, or a library is missing.

#![cfg(all(feature = "load", target_os = "linux"))]

mod support;

use std::process::Command;

#[test]
fn the_example_fails_with_a_gpu_that_fails() {
    // This HIP reports success and copies nothing, and this runtime lacks most of its functions.
    let folder = support::scratch("broken");
    support::impostor(&folder, "libamdhip64.so.7", 70_100_000, 0);
    support::impostor(&folder, "libcudart.so.13", 12000, 0);
    let mut example = Command::new(env!("CARGO"));
    example.args(["run", "--quiet", "--example", "copy"]).env("LD_LIBRARY_PATH", folder);
    let output = example.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("HIP_MEMCPY3D           FAILED: bytes differ"), "{output:?}");
    assert!(report.contains("cudaMemcpy3DPeerParms  FAILED: cudaErrorNotSupported"), "{output:?}");
    assert!(!output.status.success());
}

#[test]
fn the_example_lists_its_searches_only_on_request() {
    let folder = support::scratch("old");
    support::impostor(&folder, "libamdhip64.so.7", 50_200_000, 0);
    let report = |flags: &[&str]| {
        let mut example = Command::new(env!("CARGO"));
        example.args(["run", "--quiet", "--example", "copy", "--"]).args(flags);
        String::from_utf8(example.env("LD_LIBRARY_PATH", &folder).output().unwrap().stdout).unwrap()
    };
    let short = report(&[]);
    assert!(short.lines().count() == 5 && short.contains("cannot load HIP"), "{short}");
    assert!(report(&["--verbose"]).contains("it is HIP 5.2"));
}
