//! The CPU's time for each kind of lone request, beside a bare launch. Each call describes its views anew.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg};
use gpu_memcpy::cudarc_0_19::{Copier, Source, Target};
use gpu_memcpy::{Conversion, Indices, Layout, Operand, Scalar, View, ViewCopy};

use crate::{CALLS, Result, empty_kernel, median};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Copy,
    Fill,
    Cast,
    Gather,
    Along,
}

/// A name, a kind, the shape and the strides of the source, and the shape of the destination.
type Request = (&'static str, Kind, [usize; 2], [isize; 2], [usize; 2]);

const REQUESTS: [Request; 8] = [
    ("a flat copy", Kind::Copy, [16, 32], [32, 1], [16, 32]),
    ("a transpose of [16, 32]", Kind::Copy, [16, 32], [1, 16], [16, 32]),
    ("a transpose of [1100, 1100]", Kind::Copy, [1100, 1100], [1, 1100], [1100, 1100]),
    ("a fill", Kind::Fill, [16, 32], [32, 1], [16, 32]),
    ("a cast of [16, 32]", Kind::Cast, [16, 32], [32, 1], [16, 32]),
    ("a cast of [1100, 1100]", Kind::Cast, [1100, 1100], [1100, 1], [1100, 1100]),
    ("a gather of 16 rows", Kind::Gather, [1000, 512], [512, 1], [16, 512]),
    ("the top 8 of [2048, 128]", Kind::Along, [2048, 128], [128, 1], [2048, 8]),
];

pub fn run(name: &str, copier: &Copier, stream: &Arc<CudaStream>) -> Result {
    let (src, mut dst) = (stream.alloc_zeros::<i32>(1 << 21)?, stream.alloc_zeros::<i32>(1 << 21)?);
    let (mut floats, indices) =
        (stream.alloc_zeros::<f32>(1 << 21)?, stream.alloc_zeros::<i32>(1 << 14)?);
    let operand =
        |buffer: &CudaSlice<i32>| Operand::device(buffer.device_ptr(stream).0, buffer.num_bytes());
    let ([from, to, list], kernel) = ([&src, &dst, &indices].map(operand), empty_kernel(copier)?);
    let launch = |dst: &mut CudaSlice<i32>| -> Result {
        Ok(unsafe {
            stream
                .launch_builder(&kernel)
                .arg(&src)
                .arg(dst)
                .launch(LaunchConfig::for_num_elems(512))
        }
        .map(drop)?)
    };
    let burst = |call: &mut dyn FnMut() -> Result| -> Result<f64> {
        stream.synchronize()?;
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS))
    };

    println!(
        "With {name}, in µs of CPU time:\n\n| Request | Bare launch | Safe, above it | Raw, above it |\n|---|--:|--:|--:|"
    );
    for (request, kind, shape, strides, result) in REQUESTS {
        // A tensor library learns its shapes only when it runs.
        let layouts = || -> Result<_> {
            let (shape, strides, result) = black_box((&shape[..], &strides[..], &result[..]));
            Ok((Layout::strided(shape, strides, 0)?, Layout::packed(result)?))
        };
        let mut safe = |dst: &mut CudaSlice<i32>| -> Result {
            let (layout, packed) = layouts()?;
            Ok(match kind {
                Kind::Copy => {
                    copier.copy(stream, Source::new(&src, layout), Target::new(dst, packed))
                }
                Kind::Fill => copier.fill(stream, Target::new(dst, packed), 7),
                Kind::Cast => copier.copy(
                    stream,
                    Source::new(&src, layout).cast(),
                    Target::new(&mut floats, packed),
                ),
                Kind::Gather => {
                    let rows = Source::new(&indices, Layout::packed(&result[..1])?);
                    copier.copy(
                        stream,
                        Source::new(&src, layout).select_by(0..1, rows),
                        Target::new(dst, packed),
                    )
                }
                Kind::Along => {
                    let source = Source::new(&src, layout)
                        .select_along(1, Source::new(&indices, packed.clone()));
                    copier.copy(stream, source, Target::new(dst, packed))
                }
            }?)
        };
        let mut raw = || -> Result {
            let ((layout, packed), handle) = (layouts()?, stream.cu_stream().cast());
            let src = View::of::<i32>(from, layout)?;
            let src = match kind {
                Kind::Gather => src.select_by(0..1, Indices::of::<i32>(list, result[0])?)?,
                Kind::Along => src.select_along(1, Indices::view::<i32>(list, packed.clone())?)?,
                _ => src,
            };
            let dst = View::of::<i32>(to, packed)?;
            let copy = match kind {
                Kind::Fill => return Ok(unsafe { copier.raw().fill(&dst, &[7; 4], handle) }?),
                Kind::Cast => {
                    ViewCopy::converting(src, dst, Conversion::cast(Scalar::I32, Scalar::F32))?
                }
                _ => ViewCopy::new(src, dst)?,
            };
            Ok(unsafe { copier.raw().copy_view(&copy, handle) }?)
        };
        let mut samples = [const { Vec::new() }; 3];
        for _ in 0..101 {
            let bare = burst(&mut || launch(&mut dst))?;
            let times = [bare, burst(&mut || safe(&mut dst))? - bare, burst(&mut raw)? - bare];
            samples.iter_mut().zip(times).for_each(|(samples, time)| samples.push(time));
        }
        let [bare, safe, raw] = samples.map(median);
        println!("| {request} | {bare:.2} | {safe:.2} | {raw:.2} |");
    }

    let mut samples = [const { Vec::new() }; 2];
    for _ in 0..101 {
        let bare = burst(&mut || launch(&mut unsafe { stream.alloc(512) }?))?;
        let columns = || Layout::strided(black_box(&[16, 32]), &[1, 16], 0);
        let safe = burst(&mut || {
            Ok(copier.contiguous(stream, Source::new(&src, columns()?)).map(drop)?)
        })?;
        samples[0].push(bare);
        samples[1].push(safe - bare);
    }
    let [bare, safe] = samples.map(median);
    println!("| `contiguous`, beside a launch into a new buffer | {bare:.2} | {safe:.2} | |\n");
    Ok(())
}
