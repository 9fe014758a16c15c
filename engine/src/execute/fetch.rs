//! Brings lookups to where the CPU can read them.

use std::borrow::Cow;

use super::driver_steps;
use super::resources::Resources;
use crate::error::Failure;
use crate::memory::{Memory, Sides};
use crate::shape::{Effect, Operation};
use crate::tuning::MIN_STAGING_BYTES;

/// The short lookups of a batch share a buffer of this size.
const BATCH_BUFFER_BYTES: usize = 64 << 10;

/// Waits for the stream, so that the CPU may read these lookups. A lookup in pinned memory stays where it is, and any other
/// lookup is downloaded.
pub fn fetch_lookups(
    resources: &mut Resources<'_>,
    operation: &mut Cow<'_, Operation>,
    sides: &mut Sides,
    fetches: [bool; 3],
) -> Result<(), Failure> {
    let mut has_copies = false;
    for number in (0..fetches.len()).filter(|number| fetches[*number]) {
        let memory = std::mem::replace(&mut sides.lookups[number], Memory::Heap);
        if memory.is_for_cpu() {
            resources.stream.catch_up()?;
            continue;
        }
        let (from, first) = (operation.lookup_addresses(number), operation.items(number).start);
        // The driver fills pinned memory many times as fast, which for a short lookup is not worth a staging buffer.
        let can_stage = from.len() >= MIN_STAGING_BYTES && resources.engine.has_staging();
        let (buffer, kind) = match can_stage.then(|| resources.take(Memory::Staging, from.len())) {
            Some(Ok(staging)) => (staging, Memory::Staging),
            _ => (resources.take_part(Memory::Heap, from.len(), BATCH_BUFFER_BYTES)?, Memory::Heap),
        };
        let copy = Operation::row([from.start, buffer.address], from.len(), Effect::Copy);
        driver_steps::copy(&mut resources.stream, &copy, [memory, kind])?;
        let lookup =
            operation.to_mut().lookup_mut(number).expect("a plan fetches only lookups that exist");
        lookup.move_to(buffer.address, first);
        has_copies = true;
    }
    if has_copies { resources.stream.wait() } else { Ok(()) }
}
