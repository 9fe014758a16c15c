//! Runs the steps that the vendor's own copies do.

use super::stream::Stream;
use crate::error::Failure;
use crate::memory::{Memory, Sides};
use crate::shape::{Descriptors, Operation};
use crate::tuning::PAGES_IN_A_BATCH_CALL;

pub fn copy(stream: &mut Stream<'_>, copy: &Operation, memory: [Memory; 2]) -> Result<(), Failure> {
    let descriptors = Descriptors::of(copy);
    stream.prepare_for_copy(memory.map(Memory::is_unpinned), descriptors.extent)?;
    if descriptors.extent.iter().product::<usize>()
        >= stream.backend.machine().immediate_pageable_bytes
    {
        stream.uses_pageable |= memory.contains(&Memory::Pageable) && !stream.is_capturing;
        stream.uses_heap |= memory.contains(&Memory::Heap);
    }
    // SAFETY: a plan gives the driver only lists that the CPU may read, and the caller of `enqueue` vouches for the memory.
    unsafe {
        let transfers = (0..descriptors.count())
            .filter_map(|index| descriptors.transfer(index, memory.map(Memory::kind)));
        { transfers }.try_for_each(|transfer| stream.copy(&transfer, memory))
    }
}

/// If the batch call refuses, each page is sent on its own, which does no harm to any page that the call has enqueued.
pub fn copy_pages(
    stream: &mut Stream<'_>,
    pages: &Operation,
    sides: &Sides,
) -> Result<(), Failure> {
    // A plan is made before it is known where kernels see its staging buffers.
    if sides.to_device != [0; 2] {
        return copy(stream, pages, sides.memory);
    }
    pages.entry_chunks(PAGES_IN_A_BATCH_CALL).try_for_each(|pages| {
        // SAFETY: as in `copy`.
        let is_enqueued = unsafe {
            let (mut src, mut dst): (Vec<_>, Vec<_>) =
                pages.row_starts().map(|[src, dst]| (src as u64, dst as u64)).unzip();
            src.is_empty()
                || stream
                    .backend
                    .copy_pages([&mut src, &mut dst], pages.row_len, stream.handle)
                    .is_ok()
        };
        if is_enqueued { Ok(()) } else { copy(stream, &pages, sides.memory) }
    })
}
