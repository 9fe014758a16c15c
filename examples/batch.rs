//! Uploads four tiles of an image with one call. Needs an NVIDIA GPU and CUDA 12.8.

use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::{CU_STREAM_PER_THREAD, CUDA_MEMCPY3D_BATCH_OP, Driver};
use gpu_memcpy_sys::{Operand, Transfer};

const SIDE: usize = 256;
const TILE: usize = 32;
const CORNERS: [[usize; 2]; 4] = [[0, 0], [100, 7], [224, 50], [13, 224]];
const TILES_BYTES: usize = CORNERS.len() * TILE * TILE;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut context, mut address) = (null_mut(), 0);
    // SAFETY: the installed driver is NVIDIA's, and each output is valid for a write.
    let driver = unsafe {
        let driver = Driver::load()?;
        driver.cuInit(0).result()?;
        driver.cuDevicePrimaryCtxRetain(&mut context, 0).result()?;
        driver.cuCtxSetCurrent(context).result()?;
        driver.cuMemAlloc_v2(&mut address, TILES_BYTES).result()?;
        driver
    };

    let image: Vec<u8> = (0..SIDE * SIDE).map(|i| (i % 251) as u8).collect();
    let mut ops = Vec::new();
    for (index, [x, y]) in CORNERS.into_iter().enumerate() {
        let src = Operand::host(&image).pitch(SIDE).at([x, y, 0]);
        let dst = Operand::device(address, TILES_BYTES).pitch(TILE).at([0, index * TILE, 0]);
        ops.push(CUDA_MEMCPY3D_BATCH_OP::try_from(Transfer::of::<u8>(src, dst, [TILE, TILE, 1])?)?);
    }

    // A batch refuses the null stream.
    let (stream, mut tiles) = (CU_STREAM_PER_THREAD, vec![0_u8; TILES_BYTES]);
    // SAFETY: the buffers outlive the wait, and no copy of the batch touches another's destination.
    unsafe {
        driver.memcpy_3d_batch(&mut ops, stream).result()?;
        driver
            .cuMemcpyDtoHAsync_v2(tiles.as_mut_ptr().cast(), address, TILES_BYTES, stream)
            .result()?;
        driver.cuStreamSynchronize(stream).result()?;
    }
    for (row, bytes) in tiles.chunks(TILE).enumerate() {
        let [x, y] = CORNERS[row / TILE];
        assert!(bytes == &image[(y + row % TILE) * SIDE + x..][..TILE]);
    }
    println!("ok: {} tiles in one batch", ops.len());
    Ok(())
}
