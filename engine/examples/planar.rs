//! Turns a BGR camera frame into planar RGB: on the GPU if there is one, or else on the CPU.

use std::error::Error;
use std::ptr::null_mut;

use gpu_memcpy::{Copier, Layout, View, ViewCopy};
use gpu_memcpy_sys::Operand;
use gpu_memcpy_sys::cuda::{CUresult, Driver};

const HEIGHT: usize = 1080;
const WIDTH: usize = 1920;

fn main() -> Result<(), Box<dyn Error>> {
    let pixels: Vec<u8> = (0..HEIGHT * WIDTH * 3).map(|i| (i % 251) as u8).collect();
    let mut planes = vec![0_u8; pixels.len()];

    // The channels are reversed, and then made the outermost axis.
    let frame = Layout::packed(&[HEIGHT, WIDTH, 3])?.flip(2)?.permute(&[2, 0, 1])?;
    let frame = View::of::<u8>(Operand::host(&pixels), frame)?;
    let planar = Layout::packed(&[3, HEIGHT, WIDTH])?;

    let place = match driver_with_gpu()? {
        Some(driver) => {
            let (mut input, len) = (0, planes.len());
            // SAFETY: the buffers outlive the copies, since the download waits for the stream.
            unsafe {
                driver.cuMemAlloc_v2(&mut input, len).result()?;
                let upload =
                    ViewCopy::new(frame, View::of::<u8>(Operand::device(input, len), planar)?)?;
                Copier::new(&driver)?.copy_view(&upload, null_mut())?;
                driver.cuMemcpyDtoH_v2(planes.as_mut_ptr().cast(), input, len).result()?;
            }
            "GPU"
        }
        None => {
            let copy =
                ViewCopy::new(frame, View::of::<u8>(Operand::host_mut(&mut planes), planar)?)?;
            // SAFETY: both sides are host slices of bytes.
            unsafe { copy.run_on_host() };
            "CPU, as there is no NVIDIA GPU"
        }
    };

    for (channel, plane) in planes.chunks(HEIGHT * WIDTH).enumerate() {
        assert!(plane.iter().eq(pixels[2 - channel..].iter().step_by(3)));
    }
    println!("ok: a {WIDTH} x {HEIGHT} BGR frame became planar RGB on the {place}");
    Ok(())
}

/// The driver with GPU 0's context current, or `None` if there is no driver or no GPU.
fn driver_with_gpu() -> Result<Option<Driver>, CUresult> {
    // SAFETY: the installed driver is NVIDIA's, and the context has a place to go.
    unsafe {
        let Ok(driver) = Driver::load() else { return Ok(None) };
        match driver.cuInit(0) {
            CUresult::CUDA_ERROR_NO_DEVICE => return Ok(None),
            status => status.result()?,
        }
        let mut context = null_mut();
        driver.cuDevicePrimaryCtxRetain(&mut context, 0).result()?;
        driver.cuCtxSetCurrent(context).result()?;
        Ok(Some(driver))
    }
}
