//! Copies between cudarc's buffers, in its context and on its stream. Needs an NVIDIA GPU.

use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
use gpu_memcpy::{Copier, Operand, Transfer, cuda};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // SAFETY: the installed driver is NVIDIA's. Both crates get the same copy of it.
    let driver = unsafe { cuda::Driver::load() }?;
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let matrix: Vec<f32> = (0..1000 * 64).map(|i| i as f32).collect();
    let on_device = stream.clone_htod(&matrix)?;
    let mut columns = stream.alloc_zeros::<f32>(2 * 1000)?;

    // cudarc does this inside its own calls; ours expect it to be done.
    context.bind_to_thread()?;
    // SAFETY: the copier is dropped before the context.
    let copier = unsafe { Copier::new(&driver) }?;
    {
        // The guards tell cudarc that the stream uses the buffers, so they must outlive the calls.
        let target_bytes = columns.num_bytes();
        let (source, _reading) = on_device.device_ptr(&stream);
        let (target, _writing) = columns.device_ptr_mut(&stream);
        let source = Operand::device(source, on_device.num_bytes()).pitch(64 * size_of::<f32>());
        let target = Operand::device(target, target_bytes).pitch(size_of::<f32>());
        let column = |x, row| {
            Transfer::of::<f32>(source.at([x, 0, 0]), target.at([0, row, 0]), [1, 1000, 1])
        };
        // SAFETY: the buffers and the stream are live, and cudarc orders later uses after these.
        unsafe {
            driver
                .cuMemcpy2DAsync_v2(&column(5, 0)?.try_into()?, stream.cu_stream().cast())
                .result()?;
            copier.copy(&column(9, 1000)?, stream.cu_stream().cast())?;
            assert_eq!(
                copier.route(&column(9, 1000)?, stream.cu_stream().cast())?,
                gpu_memcpy::Route::Kernel
            );
        }
    }

    let result = stream.clone_dtoh(&columns)?;
    assert!(result.iter().eq([5, 9].iter().flat_map(|&x| matrix[x..].iter().step_by(64))));
    println!("ok: one column by the driver and one by the engine");
    Ok(())
}
