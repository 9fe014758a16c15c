//! Builds a graph that clears a device image and pastes a patch into it, and launches it for three
//! different patches. Needs an NVIDIA GPU and the CUDA runtime.

use std::ptr::{null, null_mut};

use gpu_memcpy_sys::cudart::{Runtime, cudaMemcpyKind, cudaMemsetParams};
use gpu_memcpy_sys::{Operand, Transfer};

const SIDE: usize = 64;
const PATCH: usize = 8;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [mut image, mut patch] = [null_mut(); 2];
    // SAFETY: the installed runtime is NVIDIA's, and each output is valid for a write.
    let runtime = unsafe {
        let runtime = Runtime::load()?;
        runtime.cudaMalloc(&mut image, SIDE * SIDE).result()?;
        runtime.cudaMallocHost(&mut patch, PATCH * PATCH).result()?;
        runtime
    };

    let clear = cudaMemsetParams {
        dst: image,
        pitch: SIDE,
        value: 0,
        elementSize: 1,
        width: SIDE,
        height: SIDE,
    };
    let target = Operand::device(image, SIDE * SIDE).pitch(SIDE).at([20, 10, 0]);
    let paste =
        Transfer::of::<u8>(Operand::host_ptr(patch, PATCH * PATCH), target, [PATCH, PATCH, 1])?;
    let (mut graph, mut cleared, mut executable) = (null_mut(), null_mut(), null_mut());
    // SAFETY: each output is valid for a write. The nodes keep the addresses, which are never
    // freed.
    unsafe {
        runtime.cudaGraphCreate(&mut graph, 0).result()?;
        runtime.cudaGraphAddMemsetNode(&mut cleared, graph, null(), 0, &clear).result()?;
        runtime
            .cudaGraphAddMemcpyNode(&mut null_mut(), graph, &cleared, 1, &paste.try_into()?)
            .result()?;
        runtime.cudaGraphInstantiateWithFlags(&mut executable, graph, 0).result()?;
        runtime.cudaGraphDestroy(graph).result()?;
    }

    for shade in 1..=3 {
        let mut result = vec![0xFF_u8; SIDE * SIDE];
        // SAFETY: the download waits for the launch, so nothing uses the patch when it is next written.
        unsafe {
            patch.cast::<u8>().write_bytes(shade, PATCH * PATCH);
            runtime.cudaGraphLaunch(executable, null_mut()).result()?;
            let to_host = cudaMemcpyKind::cudaMemcpyDeviceToHost;
            runtime
                .cudaMemcpy(result.as_mut_ptr().cast(), image, result.len(), to_host)
                .result()?;
        }
        let is_in_patch = |i: usize| {
            (20..20 + PATCH).contains(&(i % SIDE)) && (10..10 + PATCH).contains(&(i / SIDE))
        };
        assert!(
            result
                .iter()
                .enumerate()
                .all(|(i, byte)| *byte == if is_in_patch(i) { shade } else { 0 })
        );
    }
    // SAFETY: the graph is live and idle.
    unsafe { runtime.cudaGraphExecDestroy(executable) }.result()?;
    println!("ok: one graph, launched for three patches");
    Ok(())
}
