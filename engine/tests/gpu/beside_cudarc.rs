//! Runs the example, which checks its own result.

#[path = "../../examples/cudarc.rs"]
mod example;

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_cudarcs_context_stream_and_buffers_serve_both_crates() {
    let _turn = crate::spy::exclusive_rig();
    example::main().unwrap();
}
