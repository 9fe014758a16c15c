//! The CPU time of a safe call beside that of the unsafe one. Needs an NVIDIA GPU.

use std::error::Error;
use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use gpu_memcpy::cudarc_0_19::{self, Source, Target};
use gpu_memcpy::{Copier, Layout, View, ViewCopy};
use gpu_memcpy_sys::Operand;
use gpu_memcpy_sys::cuda::Driver;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// A burst has so few calls that the stream's queue never fills.
const CALLS: u32 = 100;

fn main() -> Result {
    let safe = cudarc_0_19::Copier::for_gpu(0)?;
    compare("one stream", &safe, &safe.context().default_stream())?;
    compare("several streams, so with events", &safe, &safe.context().new_stream()?)
}

fn compare(name: &str, safe: &cudarc_0_19::Copier, stream: &Arc<CudaStream>) -> Result {
    let raw = unsafe { Copier::new(&Driver::load()?) }?;
    let (src, mut dst) = (stream.alloc_zeros::<f32>(64 * 64)?, stream.alloc_zeros::<f32>(64 * 64)?);
    let rows = Layout::packed(&[64, 64])?;
    let columns = rows.permute(&[1, 0])?;
    let [from, to] =
        [&src, &dst].map(|buffer| Operand::device(buffer.device_ptr(stream).0, buffer.num_bytes()));

    let mut samples = [const { Vec::new() }; 3];
    for _ in 0..101 {
        let unsafe_call = || -> Result {
            let (from, to) =
                (View::of::<f32>(from, columns.clone())?, View::of::<f32>(to, rows.clone())?);
            Ok(unsafe { raw.copy_view(&ViewCopy::new(from, to)?, stream.cu_stream().cast()) }?)
        };
        samples[0].push(microseconds(stream, unsafe_call)?);
        samples[1].push(microseconds(stream, || {
            let _guards = (src.device_ptr(stream), dst.device_ptr_mut(stream));
            unsafe_call()
        })?);
        samples[2].push(microseconds(stream, || {
            let (from, to) =
                (Source::new(&src, columns.clone()), Target::new(&mut dst, rows.clone()));
            Ok(safe.copy(stream, from, to)?)
        })?);
    }
    let [bare, guarded, safe] = samples.map(|mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        samples[samples.len() / 2]
    });
    println!(
        "{name}: unsafe {bare:.2} µs, with cudarc's guards {guarded:.2} µs, safe {safe:.2} µs"
    );
    Ok(())
}

fn microseconds(stream: &CudaStream, mut call: impl FnMut() -> Result) -> Result<f64> {
    stream.synchronize()?;
    let start = Instant::now();
    (0..CALLS).try_for_each(|_| call())?;
    Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS))
}
