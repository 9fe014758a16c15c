//! Fills the six periodic halo faces of a grid, in place. Needs an NVIDIA GPU.

use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::Driver;
use gpu_memcpy_sys::{Operand, Transfer};

/// Cells along each axis, of which the first and the last are halo.
const N: usize = 34;
const BYTES: usize = N * N * N * size_of::<f64>();

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut device, mut context, mut address) = (0, null_mut(), 0);
    // SAFETY: the installed driver is NVIDIA's, and each output is valid for a write.
    let driver = unsafe {
        let driver = Driver::load()?;
        driver.cuInit(0).result()?;
        driver.cuDeviceGet(&mut device, 0).result()?;
        driver.cuDevicePrimaryCtxRetain(&mut context, device).result()?;
        driver.cuCtxSetCurrent(context).result()?;
        driver.cuMemAlloc_v2(&mut address, BYTES).result()?;
        driver
    };

    let grid = Operand::device(address, BYTES).pitch(N * size_of::<f64>()).slice_height(N);
    let mut cells: Vec<f64> = (0..N * N * N).map(|i| i as f64).collect();
    let host = Operand::host_mut(&mut cells);

    let mut copies = vec![Transfer::of::<f64>(host, grid, [N; 3])?];
    for axis in 0..3 {
        let with = |value, others| std::array::from_fn(|i| if i == axis { value } else { others });
        for (from, to) in [(N - 2, 0), (1, N - 1)] {
            copies.push(Transfer::of::<f64>(
                grid.at(with(from, 0)),
                grid.at(with(to, 0)),
                with(1, N),
            )?);
        }
    }
    copies.push(Transfer::of::<f64>(grid, host, [N; 3])?);
    for copy in copies {
        // SAFETY: both buffers are live, and the last copy waits for the others.
        unsafe { driver.cuMemcpy3D_v2(&copy.into()) }.result()?;
    }

    let wrap = |i: usize| (i % N + N - 3) % (N - 2) + 1;
    let expected =
        (0..N * N * N).map(|i| ((wrap(i / N / N) * N + wrap(i / N)) * N + wrap(i)) as f64);
    assert!(cells.into_iter().eq(expected));
    println!("ok: six faces of a {N} x {N} x {N} grid");
    Ok(())
}
