//! The wall time of batches of small copies.

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};
use gpu_memcpy::cudarc_0_19::{Copier, Source, Target};
use gpu_memcpy::{Layout, Operand, Transfer, View, ViewCopy};
use half::f16;

use crate::{CALLS, Result, median};

pub fn run(copier: &Copier, stream: &Arc<CudaStream>) -> Result {
    let report = |name: &str, calls: u32, call: &mut dyn FnMut() -> Result| -> Result {
        let once = |_| {
            stream.synchronize()?;
            let start = Instant::now();
            (0..calls).try_for_each(|_| call())?;
            stream.synchronize()?;
            Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(calls))
        };
        println!(
            "{name}: {:.1} µs of wall time",
            median((0..201).map(once).collect::<Result<_>>()?)
        );
        Ok(())
    };
    let buffers = |count, len: &dyn Fn(usize) -> usize| {
        (0..count)
            .map(|index| stream.alloc_zeros(len(index)))
            .collect::<std::result::Result<Vec<CudaSlice<u16>>, _>>()
    };

    let tensors = buffers(256, &|index| (1 + index % 7) * 4096)?;
    report("joining 256 tensors of [1 to 7, 4096]", 1, &mut || {
        let sources = tensors.iter().map(|tensor| {
            Source::new(tensor, Layout::packed(&[tensor.len() / 4096, 4096]).unwrap())
        });
        Ok(copier.concat(stream, 0, sources).map(drop)?)
    })?;

    let (pools, mut pinned) =
        (buffers(64, &|_| 64 << 14)?, unsafe { copier.context().alloc_pinned::<u16>(64 << 14) }?);
    report("one page of 32 KiB from each of 64 pools, to pinned memory", 1, &mut || {
        let (page, all) = (Layout::packed_at(&[1 << 14], 5 << 14)?, Layout::packed(&[64 << 14])?);
        Ok(copier.concat_into(
            stream,
            0,
            pools.iter().map(|pool| Source::new(pool, page.clone())),
            Target::new(&mut pinned, all),
        )?)
    })?;

    let frames = (0..32)
        .map(|_| stream.alloc_zeros::<u8>(224 * 768))
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let mut batch = stream.alloc_zeros::<f16>(32 * 3 * 224 * 224)?;
    report("32 pitched BGR frames to one planar f16 batch", 1, &mut || {
        let planes = Layout::strided(&[3, 224, 224], &[-1, 768, 3], 2)?;
        let source = |frame| {
            Source::<u8>::new(frame, planes.clone()).converted().scaled_along(
                0,
                &[0.017; 3],
                &[-2.0; 3],
            )
        };
        Ok(copier.concat_into(
            stream,
            0,
            frames.iter().map(source),
            Target::new(&mut batch, Layout::packed(&[96, 224, 224])?),
        )?)
    })?;

    let columns = (0..32)
        .map(|_| stream.alloc_zeros::<f32>(1 << 18))
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let mut stacked = unsafe { copier.context().alloc_pinned::<f32>(32 << 18) }?;
    report(
        "stacking 32 vectors of f32 on the last axis, into 34 MB of pinned memory",
        1,
        &mut || {
            Ok(copier.stack_into(
                stream,
                1,
                &columns,
                Target::new(&mut stacked, Layout::packed(&[1 << 18, 32])?),
            )?)
        },
    )?;

    let (layers, pages) = (
        buffers(80, &|_| 4096 * 256)?,
        [3, 5].map(|step| Vec::from_iter((0..1024).map(|page| page * step % 4096))),
    );
    let mut swapped = (0..80)
        .map(|_| unsafe { copier.context().alloc_pinned::<u16>(4096 * 256) })
        .collect::<std::result::Result<Vec<_>, _>>()?;
    report(
        "80 copies of 1,024 pages of 512 B that share their indices, to pinned memory",
        1,
        &mut || {
            let pool = Layout::packed(&[4096, 256])?;
            let pair = |(layer, swapped)| {
                (
                    Source::<u16>::new(layer, pool.clone()).select(0, &pages[0]),
                    Target::new(swapped, pool.clone()).select(0, &pages[1]),
                )
            };
            Ok(copier.copy_batch(stream, layers.iter().zip(&mut swapped).map(pair))?)
        },
    )?;

    let [vectors, matrix] = [(); 2].map(|()| stream.alloc_zeros::<f64>(4000 * 200));
    let buffers = [vectors?, matrix?];
    let addresses = buffers.each_ref().map(|buffer| buffer.device_ptr(stream).0);
    report("4,000 vectors of up to 200 f64, padded into one matrix", 1, &mut || {
        let row = |row: usize| {
            let [src, dst] =
                addresses.map(|start| Operand::device(start + 1600 * row as u64, 1600));
            Transfer::of::<f64>(src, dst, [1 + row * 37 % 200, 1, 1])
        };
        let rows = (0..4000).map(row).collect::<std::result::Result<Vec<_>, _>>()?;
        Ok(unsafe { copier.raw().copy_batch(&rows, stream.cu_stream().cast()) }?)
    })?;

    // No safe call can borrow nine parts of one buffer that interleave.
    let [image, padded] = [256 * 256, 288 * 288].map(|len| stream.alloc_zeros::<u16>(len));
    let buffers = [image?, padded?];
    let memory = buffers
        .each_ref()
        .map(|buffer| Operand::device(buffer.device_ptr(stream).0, buffer.num_bytes()));
    // Each band has a length, its first index in the image, a direction there, and its start in the result.
    let bands = [(16, 16, -1, 0), (256, 0, 1, 16), (16, 254, -1, 272)];
    let part = |index: usize| -> Result<_> {
        let (rows, columns) = (bands[index / 3], bands[index % 3]);
        let src = Layout::strided(
            &[rows.0, columns.0],
            &[256 * rows.2, columns.2],
            256 * rows.1 + columns.1,
        )?;
        let dst = Layout::strided(&[rows.0, columns.0], &[288, 1], 288 * rows.3 + columns.3)?;
        Ok(ViewCopy::new(View::of::<u16>(memory[0], src)?, View::of::<u16>(memory[1], dst)?)?)
    };
    let mut border = || {
        let parts = (0..9).map(part).collect::<Result<Vec<_>>>()?;
        Ok(unsafe { copier.raw().copy_views(&parts, stream.cu_stream().cast()) }?)
    };
    report("a mirrored border around a 256² image, as nine views", 1, &mut border)?;
    report("the same, for each of many calls in a row", CALLS, &mut border)
}
