//! The `copy` example must fail when a GPU is present and does not work.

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
