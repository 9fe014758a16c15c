//! Downloads an NV12 frame of odd height from a decoder's padded surface. Needs an NVIDIA GPU.

use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::Driver;
use gpu_memcpy_sys::{Operand, Transfer};

const WIDTH: usize = 854;
const HEIGHT: usize = 481;
const PITCH: usize = 1024;
/// The chroma plane starts after the aligned height, not after `HEIGHT`.
const ALIGNED_HEIGHT: usize = HEIGHT.next_multiple_of(16);
/// This is rounded up, because the last luma row has chroma too.
const CHROMA_ROWS: usize = HEIGHT.div_ceil(2);
const SURFACE_BYTES: usize = PITCH * (ALIGNED_HEIGHT + CHROMA_ROWS);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut device, mut context, mut address) = (0, null_mut(), 0);
    // SAFETY: the installed driver is NVIDIA's, and each output is valid for a write.
    let driver = unsafe {
        let driver = Driver::load()?;
        driver.cuInit(0).result()?;
        driver.cuDeviceGet(&mut device, 0).result()?;
        driver.cuDevicePrimaryCtxRetain(&mut context, device).result()?;
        driver.cuCtxSetCurrent(context).result()?;
        driver.cuMemAlloc_v2(&mut address, SURFACE_BYTES).result()?;
        driver
    };

    let surface = Operand::device(address, SURFACE_BYTES);
    let decoded: Vec<u8> = (0..SURFACE_BYTES).map(|i| (i % 251) as u8).collect();
    let fill = Transfer::of::<u8>(Operand::host(&decoded), surface, [SURFACE_BYTES, 1, 1])?;
    // SAFETY: both buffers are live, and pageable memory is read before the call returns.
    unsafe { driver.cuMemcpy2D_v2(&fill.try_into()?) }.result()?;

    let mut frame = vec![0_u8; WIDTH * (HEIGHT + CHROMA_ROWS)];
    let (luma, chroma) = frame.split_at_mut(WIDTH * HEIGHT);
    for (plane, first_row, rows) in [(luma, 0, HEIGHT), (chroma, ALIGNED_HEIGHT, CHROMA_ROWS)] {
        let source = surface.pitch(PITCH).at([0, first_row, 0]);
        let download = Transfer::of::<u8>(source, Operand::host_mut(plane), [WIDTH, rows, 1])?;
        // SAFETY: both buffers are live, and a copy to the host ends before the call returns.
        unsafe { driver.cuMemcpy2D_v2(&download.try_into()?) }.result()?;
    }

    let rows = (0..HEIGHT).chain(ALIGNED_HEIGHT..ALIGNED_HEIGHT + CHROMA_ROWS);
    assert!(frame.chunks(WIDTH).eq(rows.map(|row| &decoded[row * PITCH..][..WIDTH])));
    println!("ok: {HEIGHT} luma and {CHROMA_ROWS} chroma rows");
    Ok(())
}
