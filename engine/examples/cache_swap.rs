//! Swaps pages of an attention cache to the host and back, and changes their layout on the way.
//!
//! `cargo run --release -p gpu-memcpy --example cache_swap`

use std::error::Error;
use std::ptr::null_mut;
use std::time::Instant;

use gpu_memcpy::Operand;
use gpu_memcpy::cuda::{CUDA_MEMCPY3D_BATCH_OP, CUstream_flags, Driver};
use gpu_memcpy::{Copier, Layout, View, ViewCopy};

const PAGES: usize = 8192;
const HEADS: usize = 8;
const TOKENS: usize = 16;
const CHANNELS: usize = 128;
const PAGE_LEN: usize = HEADS * TOKENS * CHANNELS;
const CACHE_BYTES: usize = PAGES * PAGE_LEN * size_of::<u16>();

fn main() -> Result<(), Box<dyn Error>> {
    let cache: Vec<u16> = (0..PAGES * PAGE_LEN).map(|index| (index % 65_521) as u16).collect();
    let (mut context, mut stream, mut device, mut host) = (null_mut(), null_mut(), 0, null_mut());
    // SAFETY: each output has a place to go, the upload fits, and the context is never released.
    let (driver, copier) = unsafe {
        let driver = Driver::load()?;
        driver.cuInit(0).result()?;
        driver.cuDevicePrimaryCtxRetain(&mut context, 0).result()?;
        driver.cuCtxSetCurrent(context).result()?;
        driver.cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_DEFAULT.into()).result()?;
        driver.cuMemAlloc_v2(&mut device, CACHE_BYTES).result()?;
        driver.cuMemAllocHost_v2(&mut host, CACHE_BYTES).result()?;
        driver.cuMemcpyHtoD_v2(device, cache.as_ptr().cast(), CACHE_BYTES).result()?;
        let copier = Copier::new(&driver)?;
        (driver, copier)
    };

    // Both views have the axes page, head, token and channel, but the host stores tokens before heads.
    let on_device = View::of::<u16>(
        Operand::device(device, CACHE_BYTES),
        Layout::packed(&[PAGES, HEADS, TOKENS, CHANNELS])?,
    )?;
    let on_host = View::of::<u16>(
        Operand::host_mut_ptr(host, CACHE_BYTES),
        Layout::packed(&[PAGES, TOKENS, HEADS, CHANNELS])?.permute(&[0, 2, 1, 3])?,
    )?;

    // The even pages go to scattered places on the host, and come back into the odd pages.
    let pages = |place: fn(usize) -> usize| (0..PAGES / 2).map(place).collect::<Vec<_>>();
    let [evicted, parked, restored] =
        [pages(|n| 2 * n), pages(|n| n * 2741 % PAGES), pages(|n| 2 * n + 1)];
    let parked = on_host.select(0, &parked)?;
    let swap_out = ViewCopy::new(on_device.clone().select(0, &evicted)?, parked.clone())?;
    let swap_in = ViewCopy::new(parked, on_device.select(0, &restored)?)?;

    // The first round pays for one-time allocations, so this returns the speed of the second.
    let gigabytes_per_second = |enqueue: &mut dyn FnMut() -> Result<(), Box<dyn Error>>| {
        let mut seconds = 0.0;
        for _ in 0..2 {
            let start = Instant::now();
            enqueue()?;
            // SAFETY: the stream is live.
            unsafe { driver.cuStreamSynchronize(stream) }.result()?;
            seconds = start.elapsed().as_secs_f64();
        }
        Ok::<_, Box<dyn Error>>((CACHE_BYTES / 2) as f64 / seconds / 1e9)
    };
    for (name, swap) in [("out", &swap_out), ("in", &swap_in)] {
        // SAFETY: both buffers are never freed, and nothing else uses them.
        let speed = gigabytes_per_second(&mut || Ok(unsafe { copier.copy_view(swap, stream) }?))?;
        println!("swap {name}, the copier: {speed:.1} GB/s");
    }

    let mut result = vec![0_u16; cache.len()];
    // SAFETY: both buffers have that size.
    unsafe { driver.cuMemcpyDtoH_v2(result.as_mut_ptr().cast(), device, CACHE_BYTES) }.result()?;
    for (before, after) in cache.chunks(2 * PAGE_LEN).zip(result.chunks(2 * PAGE_LEN)) {
        assert!(before[..PAGE_LEN] == after[PAGE_LEN..], "a page came back changed");
    }

    // The batch call needs CUDA 12.8, and one operation for each head of each page.
    for (name, swap) in [("out", &swap_out), ("in", &swap_in)] {
        let mut operations = swap
            .transfers()?
            .map(CUDA_MEMCPY3D_BATCH_OP::try_from)
            .collect::<Result<Vec<_>, _>>()?;
        // SAFETY: as for the copier.
        let mut enqueue =
            || Ok(unsafe { driver.memcpy_3d_batch(&mut operations, stream) }.result()?);
        println!(
            "swap {name}, the driver's batch call: {:.1} GB/s",
            gigabytes_per_second(&mut enqueue)?
        );
    }
    Ok(())
}
