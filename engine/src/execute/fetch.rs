//! Brings lookups to where the CPU can read them.

use std::borrow::Cow;

use super::driver_steps;
use super::stream::Stream;
use crate::error::Failure;
use crate::memory::{Memory, Sides};
use crate::shape::{Effect, Operation};

/// Waits for the stream, so that the CPU may read these lookups. It reads pinned memory in place, and gets a copy of any other.
pub fn fetch_lookups(
    stream: &mut Stream<'_>,
    operation: &mut Cow<'_, Operation>,
    sides: &mut Sides,
    fetches: [bool; 3],
) -> Result<(), Failure> {
    let (mut copies, mut enqueued) = (Vec::new(), Ok(()));
    for number in (0..fetches.len()).filter(|number| fetches[*number]) {
        let memory = std::mem::replace(&mut sides.lookups[number], Memory::Heap);
        if memory.is_for_cpu() {
            enqueued = enqueued.and_then(|()| stream.catch_up());
            continue;
        }
        let lookup = operation.lookup(number).expect("a plan fetches only lookups that exist");
        let (mut buffer, from) =
            (lookup.buffer_for(operation.items(number)), operation.lookup_addresses(number));
        let addresses = [from.start, buffer.as_mut_ptr().expose_provenance()];
        let copy = Operation::row(addresses, from.len(), Effect::Copy);
        enqueued =
            enqueued.and_then(|()| driver_steps::copy(stream, &copy, [memory, Memory::Heap]));
        copies.push((number, buffer));
    }
    if let Some(Err(failure)) = (!copies.is_empty()).then(|| stream.wait()) {
        // The driver may still write the buffers.
        std::mem::forget(copies);
        return Err(failure);
    }
    for (number, buffer) in copies {
        let first = operation.items(number).start;
        operation.to_mut().lookup_mut(number).expect("it was just fetched").move_to(buffer, first);
    }
    enqueued
}
