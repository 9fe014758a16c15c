//! Scattered pages of a cache, as a batch of transfers.

use fastrand::Rng;
use gpu_memcpy::Transfer;

use super::Buffer;

/// `count` different pages of `page_bytes` each, in random order, from all of `buffers`.
pub fn scattered(
    rng: &mut Rng,
    buffers: &[Buffer],
    page_bytes: usize,
    count: usize,
) -> Vec<Buffer> {
    let pages = |buffer: &Buffer| {
        let buffer = *buffer;
        (0..buffer.len / page_bytes).map(move |index| buffer.part(index * page_bytes, page_bytes))
    };
    let mut pages: Vec<_> = buffers.iter().flat_map(pages).collect();
    rng.shuffle(&mut pages);
    pages[..count].into()
}

pub fn flat(src: Buffer, dst: Buffer) -> Transfer<'static> {
    Transfer::of::<u8>(src.operand(), dst.operand(), [src.len, 1, 1]).unwrap()
}

pub fn transfers(sources: &[Buffer], targets: &[Buffer]) -> Vec<Transfer<'static>> {
    sources.iter().zip(targets).map(|(src, dst)| flat(*src, *dst)).collect()
}
