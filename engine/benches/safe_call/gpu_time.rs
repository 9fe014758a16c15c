//! The GPU's time for small copies: between two other kernels, and in a graph.

use cudarc::driver::sys::{CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{LaunchConfig, PushKernelArg};
use float8::F8E4M3;
use gpu_memcpy::Layout;
use gpu_memcpy::cudarc_0_19::{Copier, Source, Target};
use half::bf16;

use crate::{CALLS, Result, empty_kernel, median};

pub fn run(copier: &Copier) -> Result {
    // All work is on one stream, and the buffers outlive the graphs.
    unsafe { copier.context().disable_event_tracking() };
    let (stream, kernel) = (copier.context().new_stream()?, empty_kernel(copier)?);
    let mut delay = stream.alloc_zeros::<u8>(4 << 30)?;
    // The stream is busy while the calls are made, so that the GPU never waits for the CPU.
    let mut gpu_time = |call: &mut dyn FnMut() -> Result| -> Result<f64> {
        let record = || stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        let once = |_| {
            (0..2).try_for_each(|_| stream.memset_zeros(&mut delay))?;
            let before = record()?;
            (0..CALLS).try_for_each(|_| call())?;
            Ok(f64::from(before.elapsed_ms(&record()?)?) * 1e3 / f64::from(CALLS))
        };
        Ok(median((0..15).map(once).collect::<Result<_>>()?))
    };
    let (src, mut dst) = (
        stream
            .clone_htod(&Vec::from_iter((0..1 << 17).map(|_| bf16::from_f32(fastrand::f32()))))?,
        stream.alloc_zeros::<bf16>(1 << 17)?,
    );
    let launch = || -> Result {
        Ok(unsafe {
            stream
                .launch_builder(&kernel)
                .arg(&src)
                .arg(&src)
                .launch(LaunchConfig::for_num_elems(512))
        }
        .map(drop)?)
    };
    let alone = gpu_time(&mut || launch())?;
    println!("Between two kernels, an empty kernel adds {alone:.2} µs on the GPU.");
    for (name, layout) in [
        ("a flat copy of 2 KiB", Layout::packed(&[1024])?),
        ("a permutation of the heads in 256 KiB", Layout::packed(&[32, 32, 128])?.transpose(0, 1)?),
        ("a transpose of 256 KiB", Layout::packed(&[256, 512])?.transpose(0, 1)?),
    ] {
        let both = gpu_time(&mut || {
            launch()?;
            Ok(copier.copy(
                &stream,
                Source::new(&src, layout.clone()),
                Target::new(&mut dst, Layout::packed(layout.shape())?),
            )?)
        })?;
        println!("There, {name} adds {:.2} µs.", both - alone);
    }

    let (cache, slots) = (
        Layout::packed(&[256, 8, 16, 128])?.transpose(1, 2)?,
        stream.clone_htod(&Vec::from_iter((0..64_i64).map(|token| 61 * token)))?,
    );
    let (mut wide, mut narrow) =
        (stream.alloc_zeros::<bf16>(cache.len())?, stream.alloc_zeros::<F8E4M3>(cache.len())?);
    let (keys, scales) = (Layout::packed(&[64, 8, 128])?, stream.clone_htod(&[0.5_f32; 8])?);
    for (name, converts) in [("as they are", false), ("divided and cast to 8 bits", true)] {
        let source = Source::new(&src, keys.clone());
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        match converts {
            true => copier.copy(
                &stream,
                source.divided_by(&scales, Some(1)).cast(),
                Target::new(&mut narrow, cache.clone()).select_by(0..2, &slots),
            ),
            false => copier.copy(
                &stream,
                source,
                Target::new(&mut wide, cache.clone()).select_by(0..2, &slots),
            ),
        }?;
        let graph = stream
            .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?
            .ok_or("the graph is empty")?;
        println!(
            "A graph writes 64 keys of [8, 128] to their slots, {name}, in {:.2} µs.",
            gpu_time(&mut || Ok(graph.launch()?))?
        );
    }
    Ok(())
}
