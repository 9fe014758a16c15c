//! Runs the steps that the copier's threads do.

use std::sync::Arc;

use super::resources::Resources;
use crate::error::Failure;
use crate::memory::{Memory, Sides};
use crate::shape::{DST, Operation};

/// A host function holds up the host functions of all other streams, so each gets only this much.
const MAX_BYTES_IN_STREAM: usize = 16 << 20;

/// NVIDIA's driver blocks at about the 56th pending host function of a stream, and meanwhile takes none for any other.
const MAX_PENDING_HOST_FUNCTIONS: usize = 32;

/// Does the steps during the call. With `follow_own_steps`, they need what the call has enqueued so far.
pub fn run_now<'s>(
    resources: &mut Resources<'_>,
    steps: impl Iterator<Item = (&'s Operation, &'s Sides)> + Clone,
    follow_own_steps: bool,
) -> Result<(), Failure> {
    let mut memories = steps.clone().map(|(_, sides)| sides.memory).peekable();
    let is_for_gpu = memories.peek().is_some_and(|memory| memory[DST] == Memory::Staging);
    // Only packing pageable memory for an upload may overtake the stream's earlier work.
    if follow_own_steps {
        resources.stream.wait()?;
    } else if memories
        .any(|memory| memory.contains(&Memory::Pinned) || memory[DST] == Memory::Pageable)
    {
        resources.stream.catch_up()?;
    }
    // SAFETY: the caller of `enqueue` vouches for the memory, and the stream has no work left that uses it.
    unsafe { resources.engine.threads.run(steps.map(|step| step.0), is_for_gpu) };
    Ok(())
}

/// Has the steps done when the stream gets there.
pub fn run_in_stream<'s>(
    resources: &mut Resources<'_>,
    steps: impl Iterator<Item = (&'s Operation, &'s Sides)> + Clone,
) -> Result<(), Failure> {
    let is_for_gpu =
        steps.clone().next().is_some_and(|(_, sides)| sides.memory[DST] == Memory::Staging);
    let uses_heap = steps.clone().any(|(_, sides)| sides.memory.contains(&Memory::Heap));
    let (engine, stream) = (resources.engine, &mut resources.stream);
    let mut enqueue = |pieces: Vec<Operation>| {
        let context = engine.context().ok().filter(|_| !stream.is_capturing);
        let token = context.map(|context| context.host_function_token(stream.key()));
        if token.as_ref().is_some_and(|token| Arc::strong_count(token) > MAX_PENDING_HOST_FUNCTIONS)
        {
            stream.wait()?;
        }
        stream.uses_heap |= uses_heap;
        let threads = engine.threads.clone();
        stream.call(move || {
            let _counted = &token;
            // SAFETY: the caller of `enqueue` vouches for the memory until the stream has passed it.
            unsafe { threads.run(&pieces, is_for_gpu) }
        })
    };
    let (mut pieces, mut bytes) = (Vec::new(), 0);
    for (operation, sides) in steps {
        // A lookup in pageable memory may be gone once the call has returned.
        let mut own = operation.clone();
        for lookup in operation.lookups().filter(|lookup| sides.lookups[*lookup].is_unpinned()) {
            // SAFETY: the caller of `enqueue` vouches for the lookup, and no stream orders this memory.
            unsafe { own.own_lookup(lookup) };
        }
        for piece in own.pieces(MAX_BYTES_IN_STREAM, DST) {
            if bytes + piece.bytes() > MAX_BYTES_IN_STREAM {
                enqueue(std::mem::take(&mut pieces))?;
                bytes = 0;
            }
            bytes += piece.bytes();
            pieces.push(piece);
        }
    }
    enqueue(pieces)
}
