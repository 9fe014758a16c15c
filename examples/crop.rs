//! Uploads a crop of an RGB image to a pitched buffer. Needs an NVIDIA GPU.

use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::Driver;
use gpu_memcpy_sys::{Operand, Transfer};

type Rgb = [u8; 3];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut device, mut context, mut address, mut pitch) = (0, null_mut(), 0, 0);
    // SAFETY: the installed driver is NVIDIA's, and each output is valid for a write.
    let driver = unsafe {
        let driver = Driver::load()?;
        driver.cuInit(0).result()?;
        driver.cuDeviceGet(&mut device, 0).result()?;
        driver.cuDevicePrimaryCtxRetain(&mut context, device).result()?;
        driver.cuCtxSetCurrent(context).result()?;
        driver
            .cuMemAllocPitch_v2(&mut address, &mut pitch, 224 * size_of::<Rgb>(), 224, 4)
            .result()?;
        driver
    };

    let image: Vec<Rgb> =
        (0..1920 * 1080).map(|i| [i as u8, (i >> 8) as u8, (i >> 16) as u8]).collect();

    let crop = Operand::host(&image).pitch(1920 * size_of::<Rgb>()).at([101, 50, 0]);
    let buffer = Operand::device(address, pitch * 224).pitch(pitch);
    let upload = Transfer::of::<Rgb>(crop, buffer, [224, 224, 1])?;
    // SAFETY: both buffers are live, and pageable memory is read before the call returns.
    unsafe { driver.cuMemcpy2D_v2(&upload.try_into()?) }.result()?;

    let mut result = vec![[0; 3]; 224 * 224];
    let download =
        Transfer::of::<Rgb>(buffer, Operand::host_mut::<Rgb>(&mut result), [224, 224, 1])?;
    // SAFETY: both buffers are live, and a copy to the host ends before the call returns.
    unsafe { driver.cuMemcpy2D_v2(&download.try_into()?) }.result()?;
    assert!(result.chunks(224).eq(image.chunks(1920).skip(50).take(224).map(|row| &row[101..325])));
    println!("ok: a 224 x 224 crop at a pitch of {pitch} bytes");
    Ok(())
}
