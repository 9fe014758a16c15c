//! Uploads a volume into a 3D array, and reads one slice back. Needs an NVIDIA GPU.

use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::{CUDA_ARRAY3D_DESCRIPTOR, CUarray_format, Driver};
use gpu_memcpy_sys::{Operand, Transfer};

const SHAPE: CUDA_ARRAY3D_DESCRIPTOR = CUDA_ARRAY3D_DESCRIPTOR {
    Width: 60,
    Height: 50,
    Depth: 40,
    Format: CUarray_format::CU_AD_FORMAT_FLOAT,
    NumChannels: 1,
    Flags: 0,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut device, mut context, mut handle) = (0, null_mut(), null_mut());
    // SAFETY: the installed driver is NVIDIA's, and each output is valid for a write.
    let driver = unsafe {
        let driver = Driver::load()?;
        driver.cuInit(0).result()?;
        driver.cuDeviceGet(&mut device, 0).result()?;
        driver.cuDevicePrimaryCtxRetain(&mut context, device).result()?;
        driver.cuCtxSetCurrent(context).result()?;
        driver.cuArray3DCreate_v2(&mut handle, &SHAPE).result()?;
        driver
    };

    let volume: Vec<f32> = (0..60 * 50 * 40).map(|i| i as f32).collect();

    let array = Operand::from_cuda_array(handle, &SHAPE)?;
    let upload = Transfer::of::<f32>(Operand::host(&volume), array, [60, 50, 40])?;
    // SAFETY: both are live, and pageable memory is read before the call returns.
    unsafe { driver.cuMemcpy3D_v2(&upload.into()) }.result()?;

    let mut slice = vec![0.0_f32; 60 * 50];
    let download =
        Transfer::of::<f32>(array.at([0, 0, 7]), Operand::host_mut(&mut slice), [60, 50, 1])?;
    // SAFETY: both are live, and a copy to the host ends before the call returns.
    unsafe { driver.cuMemcpy3D_v2(&download.into()) }.result()?;
    assert!(slice == volume[7 * 60 * 50..8 * 60 * 50]);
    println!("ok: a 60 x 50 x 40 volume of f32 in an array");
    Ok(())
}
