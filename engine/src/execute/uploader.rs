//! Brings lookups and tables to where a step can read them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::driver_steps;
use super::resources::Resources;
use super::stream::Stream;
use crate::conversion::{Conversion, Scalar};
use crate::error::Failure;
use crate::memory::{Memory, Sides};
use crate::plan::{Delivery, Plan};
use crate::shape::{DST, Effect, IndexList, KernelAccess, Operation, SCALES, SRC};
use crate::tuning::MAX_CPU_CHUNK_BYTES;

/// The queued copies of a batch take their lookups' places from a buffer of this size.
const BATCH_BUFFER_BYTES: usize = 1 << 20;

/// Copies that share a list mostly follow each other, so only the latest uploads are remembered.
const REMEMBERED_UPLOADS: usize = 8;

/// The addresses of each side's indices, and the stride by which they or the entries move that side.
type EntriesKey = [(Range<usize>, isize); 2];

/// The same bytes may be one copy's `usize` indices, which are narrowed, and another copy's `u32` indices, which are not.
#[derive(PartialEq)]
struct UploadKey {
    addresses: Range<usize>,
    count: usize,
    item_bytes: usize,
}

/// What the queued copies of a batch have sorted and uploaded, so that lists which they share are handled once.
#[derive(Default)]
pub struct Uploader {
    sorted: Option<(EntriesKey, usize, [Arc<IndexList>; 2])>,
    /// Each upload, with its address on the device.
    uploads: Vec<(UploadKey, usize)>,
}

impl Uploader {
    /// The uploads' buffers are about to go back.
    pub fn forget(&mut self) {
        *self = Self::default();
    }

    /// Delivers the lookups as the plan says. If that fails, the operation is unchanged.
    pub fn deliver(
        &mut self,
        resources: &mut Resources<'_>,
        operation: &mut Cow<'_, Operation>,
        plan: &Plan,
        sides: &Sides,
        is_queued: bool,
    ) -> Result<(), Failure> {
        if plan.deliveries == [Delivery::InPlace; 3] {
            return Ok(());
        }
        let (mut delivered, mut memories) = (Operation::clone(operation), sides.lookups);
        if let Some(side) = plan.sorted_side {
            delivered.reorder_entries(self.sorted_lists(operation, side, is_queued));
            memories[..SCALES].fill(Memory::Heap);
        }
        for lookup in delivered.lookups() {
            let access = match plan.deliveries[lookup] {
                Delivery::InPlace => continue,
                Delivery::InParameter => KernelAccess::InParameter,
                Delivery::Upload => {
                    self.upload_lookup(resources, &delivered, lookup, memories[lookup], is_queued)?
                }
            };
            delivered.lookup_mut(lookup).expect("it is listed").for_kernels = access;
        }
        *operation = Cow::Owned(delivered);
        Ok(())
    }

    fn sorted_lists(
        &mut self,
        operation: &Operation,
        side: usize,
        is_queued: bool,
    ) -> [Arc<IndexList>; 2] {
        let entries = operation.entry_axis().map(|axis| operation.axes[axis]).unwrap_or_default();
        let stride = |side: usize| {
            operation.lists[side].as_ref().map_or(entries.strides[side], |list| list.axes[0].1)
        };
        let key = [SRC, DST].map(|side| (operation.lookup_addresses(side), stride(side)));
        if let Some((.., lists)) =
            self.sorted.as_ref().filter(|known| is_queued && (&known.0, known.1) == (&key, side))
        {
            return lists.clone();
        }
        let lists = operation.lists_in_rough_order(side).map(Arc::new);
        // The address of a list that the operation owns may be another list's once the operation has been sorted.
        let is_borrowed = operation.lists.iter().flatten().all(|list| list.indices.owned.is_none());
        self.sorted = (is_queued && is_borrowed).then(|| (key, side, lists.clone()));
        lists
    }

    fn upload_lookup(
        &mut self,
        resources: &mut Resources<'_>,
        operation: &Operation,
        lookup: usize,
        memory: Memory,
        is_queued: bool,
    ) -> Result<KernelAccess, Failure> {
        let (items, addresses) = (operation.items(lookup), operation.lookup_addresses(lookup));
        let narrowed =
            operation.lists.get(lookup).and_then(Option::as_ref).filter(|list| list.is_checked());
        let item_bytes =
            narrowed.map_or(addresses.len() / items.len(), |list| list.narrowest_bytes());
        let key = UploadKey { addresses: addresses.clone(), count: items.len(), item_bytes };
        let known =
            self.uploads.iter().find(|upload| is_queued && upload.0 == key).map(|upload| upload.1);
        let buffer = known.map_or_else(
            || {
                let bytes = (items.len() * item_bytes).next_multiple_of(8);
                let buffer = if is_queued {
                    resources.take_part(Memory::Device, bytes, BATCH_BUFFER_BYTES)
                } else {
                    resources.take(Memory::Device, bytes)
                }?
                .address;
                let copy = match item_bytes * items.len() == addresses.len() {
                    true => {
                        Operation::row([addresses.start, buffer], addresses.len(), Effect::Copy)
                    }
                    false => {
                        let narrowing = Effect::Convert(Conversion::cast(Scalar::U64, Scalar::U32));
                        Operation::row([addresses.start, buffer], items.len(), narrowing)
                    }
                };
                match memory.is_unpinned() {
                    // SAFETY: the caller of `enqueue` vouches for the lookup, and no stream orders pageable memory.
                    true => unsafe { send(resources, &copy) },
                    false => {
                        driver_steps::copy(&mut resources.stream, &copy, [memory, Memory::Device])
                    }
                }
                .map(|()| buffer)
            },
            Ok,
        )?;
        if is_queued && known.is_none() {
            self.uploads.truncate(REMEMBERED_UPLOADS - 1);
            self.uploads.insert(0, (key, buffer));
        }
        Ok(KernelAccess::Copied {
            address: buffer.wrapping_sub(items.start * item_bytes),
            item_bytes,
        })
    }
}

/// Copies words to a new buffer on the device, and returns the buffer's address.
pub fn upload_words(resources: &mut Resources<'_>, words: &[u64]) -> Result<usize, Failure> {
    let buffer = resources.take(Memory::Device, size_of_val(words))?.address;
    let copy = Operation::row(
        [words.as_ptr().expose_provenance(), buffer],
        size_of_val(words),
        Effect::Copy,
    );
    // SAFETY: the words are borrowed, and the buffer has room for them.
    unsafe { send(resources, &copy) }.map(|()| buffer)
}

/// Does one row from the host to the device. The row has been read when this returns, and this waits for the stream only
/// if the staging buffers have run out.
///
/// # Safety
/// The CPU must be free to read the source, and the destination must be the call's own.
unsafe fn send(resources: &mut Resources<'_>, row: &Operation) -> Result<(), Failure> {
    let (machine, is_capturing) =
        (resources.stream.backend.machine(), resources.stream.is_capturing);
    // A copy engine takes longer to start than a second inline piece does.
    let is_inline =
        row.width(DST) <= 2 * machine.inline_pageable_bytes.min(machine.immediate_pageable_bytes);
    let can_stage = !is_inline && !is_capturing && resources.engine.has_staging();
    if can_stage {
        resources.keep_within_share_of_staging()?;
    }
    let piece_bytes = match () {
        () if is_capturing => row.width(DST),
        () if is_inline => machine.inline_pageable_bytes,
        () => MAX_CPU_CHUNK_BYTES,
    };
    for mut piece in row.pieces(piece_bytes * (row.width(SRC) / row.width(DST)), DST) {
        let (bytes, mut heap) = (piece.width(DST), Vec::<u64>::new());
        let (from, memory) = match can_stage.then(|| resources.take(Memory::Staging, bytes)) {
            Some(Ok(staging)) => (staging.address, Memory::Staging),
            _ => {
                heap.reserve_exact(bytes.div_ceil(8));
                (heap.as_mut_ptr().expose_provenance(), Memory::Pageable)
            }
        };
        let to = std::mem::replace(&mut piece.start.addresses[DST], from);
        // SAFETY: the caller vouches for the source, and the buffer has room for the piece.
        unsafe { resources.engine.threads.run([&piece], memory == Memory::Staging) };
        let stream = &mut resources.stream;
        if is_capturing {
            stream.give_to_graph(std::mem::take(&mut heap))?;
        }
        let enqueued = driver_steps::copy(
            stream,
            &Operation::row([from, to], bytes, Effect::Copy),
            [memory, Memory::Device],
        );
        enqueued.and(if memory == Memory::Pageable {
            stream.finish_with_pageable_memory()
        } else {
            Ok(())
        })?;
    }
    Ok(())
}

/// Waits for the stream, and gives the operation copies of the lookups that the CPU could not read before.
pub fn fetch_lookups(
    stream: &mut Stream<'_>,
    operation: &mut Cow<'_, Operation>,
    sides: &mut Sides,
    fetches: [bool; 3],
) -> Result<(), Failure> {
    for number in (0..fetches.len()).filter(|number| fetches[*number]) {
        let (items, addresses) = (operation.items(number), operation.lookup_addresses(number));
        let lookup =
            operation.to_mut().lookup_mut(number).expect("a plan fetches only lookups that exist");
        let mut buffer = lookup.buffer_for(items.clone());
        let copy = Operation::row(
            [addresses.start, buffer.as_mut_ptr().expose_provenance()],
            addresses.len(),
            Effect::Copy,
        );
        // The driver takes far longer than the CPU for a copy within the host.
        let memory = sides.lookups[number];
        let enqueued = if memory.is_for_cpu() {
            Ok(())
        } else {
            driver_steps::copy(stream, &copy, [memory, Memory::Heap])
        };
        if let Err(failure) = stream.wait() {
            // The driver may still write the buffer.
            std::mem::forget(buffer);
            return Err(failure);
        }
        enqueued?;
        if memory.is_for_cpu() {
            // SAFETY: the caller of `enqueue` vouches for the lookup, the stream has caught up, and the buffer has room.
            unsafe { crate::cpu::run(&copy, false) };
        }
        lookup.move_to(buffer, items.start);
        sides.lookups[number] = Memory::Heap;
    }
    Ok(())
}
