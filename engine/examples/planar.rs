//! Turns a BGR camera frame into planar RGB: on an NVIDIA or an AMD GPU if there is one, or else on the CPU.

use std::error::Error;
use std::ptr::null_mut;

use gpu_memcpy::{Copier, Layout, Operand, View, ViewCopy, ViewError, cuda, hip};

const HEIGHT: usize = 1080;
const WIDTH: usize = 1920;

fn main() -> Result<(), Box<dyn Error>> {
    let pixels: Vec<u8> = (0..HEIGHT * WIDTH * 3).map(|i| (i % 251) as u8).collect();
    let (mut planes, len) = (vec![0_u8; pixels.len()], pixels.len());

    // SAFETY: the buffers outlive the copies, since each download waits for the stream.
    let place = unsafe {
        if let Some(driver) = cuda_with_gpu()? {
            let mut input = 0;
            driver.cuMemAlloc_v2(&mut input, len).result()?;
            let upload = to_planes(&pixels, Operand::device(input, len))?;
            Copier::new(&driver)?.copy_view(&upload, null_mut())?;
            driver.cuMemcpyDtoH_v2(planes.as_mut_ptr().cast(), input, len).result()?;
            "an NVIDIA GPU"
        } else if let Some(runtime) = hip_with_gpu() {
            let mut input = null_mut();
            runtime.hipMalloc(&mut input, len).result()?;
            let upload = to_planes(&pixels, Operand::device(input, len))?;
            Copier::new(&runtime)?.copy_view(&upload, null_mut())?;
            runtime.hipMemcpyDtoH(planes.as_mut_ptr().cast(), input, len).result()?;
            "an AMD GPU"
        } else {
            to_planes(&pixels, Operand::host_mut(&mut planes))?.run_on_host()?;
            "the CPU, as there is no GPU"
        }
    };

    for (channel, plane) in planes.chunks(HEIGHT * WIDTH).enumerate() {
        assert!(plane.iter().eq(pixels[2 - channel..].iter().step_by(3)));
    }
    println!("ok: a {WIDTH} x {HEIGHT} BGR frame became planar RGB on {place}");
    Ok(())
}

fn to_planes<'a>(pixels: &'a [u8], target: Operand<'a>) -> Result<ViewCopy<'a>, ViewError> {
    // The channels are reversed, and then made the outermost axis.
    let frame = Layout::packed(&[HEIGHT, WIDTH, 3])?.flip(2)?.permute(&[2, 0, 1])?;
    ViewCopy::new(
        View::of::<u8>(Operand::host(pixels), frame)?,
        View::of::<u8>(target, Layout::packed(&[3, HEIGHT, WIDTH])?)?,
    )
}

/// The driver with GPU 0's context current, or `None` if there is no driver or no GPU.
fn cuda_with_gpu() -> Result<Option<cuda::Driver>, cuda::CUresult> {
    // SAFETY: the installed driver is NVIDIA's, and the context has a place to go.
    unsafe {
        let Ok(driver) = cuda::Driver::load() else { return Ok(None) };
        match driver.cuInit(0) {
            cuda::CUresult::CUDA_ERROR_NO_DEVICE => return Ok(None),
            status => status.result()?,
        }
        let mut context = null_mut();
        driver.cuDevicePrimaryCtxRetain(&mut context, 0).result()?;
        driver.cuCtxSetCurrent(context).result()?;
        Ok(Some(driver))
    }
}

fn hip_with_gpu() -> Option<hip::Runtime> {
    // SAFETY: the installed library is AMD's.
    unsafe { hip::Runtime::load().ok().filter(|runtime| runtime.hipSetDevice(0).result().is_ok()) }
}
