//! Brings lookups and tables to where a kernel can read them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::driver_steps;
use super::resources::Resources;
use crate::conversion::{Conversion, Scalar};
use crate::error::Failure;
use crate::memory::{Memory, Sides};
use crate::plan::{Delivery, Plan};
use crate::shape::{DST, Effect, IndexList, KernelAccess, Operation, SCALES, SRC};
use crate::tuning::MAX_CPU_CHUNK_BYTES;

/// The short pageable lookups of a batch's queued copies are packed together, and uploaded in parts of up to this size.
const PACKED_BYTES: usize = 128 << 10;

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
    /// The lookups that are still to be uploaded, and the address on the device that they go to.
    packed: Vec<u64>,
    packed_address: Option<usize>,
}

impl Uploader {
    /// Uploads what the queued steps need, before they run and their buffers go back.
    pub fn finish(&mut self, resources: &mut Resources<'_>) -> Result<(), Failure> {
        std::mem::take(self).send_packed(resources)
    }

    fn send_packed(&self, resources: &mut Resources<'_>) -> Result<(), Failure> {
        self.packed_address.map_or(Ok(()), |address| send_words(resources, &self.packed, address))
    }

    /// Copies a row of pageable memory to the end of the packed lookups, and returns the address that it will have on the device.
    ///
    /// # Safety
    /// The CPU must be free to read the source, and the row must be no longer than `PACKED_BYTES`.
    unsafe fn pack(
        &mut self,
        resources: &mut Resources<'_>,
        mut row: Operation,
    ) -> Result<usize, Failure> {
        let words = row.width(DST).div_ceil(size_of::<u64>());
        let has_room = (self.packed.len() + words) * size_of::<u64>() <= PACKED_BYTES;
        let address = match self.packed_address.filter(|_| has_room) {
            Some(address) => address,
            None => {
                self.send_packed(resources)?;
                let part = resources.take_part(Memory::Device, PACKED_BYTES, BATCH_BUFFER_BYTES)?;
                self.packed.clear();
                *self.packed_address.insert(part.address)
            }
        };
        let first = self.packed.len();
        self.packed.resize(first + words, 0);
        row.start.addresses[DST] = self.packed[first..].as_mut_ptr().expose_provenance();
        // SAFETY: the caller vouches for the source, and the new words have room for the row.
        unsafe { crate::cpu::run(&row, false) };
        Ok(address + first * size_of::<u64>())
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
        let packed_address = self.packed_address;
        for lookup in delivered.lookups() {
            let access = match plan.deliveries[lookup] {
                Delivery::InPlace => continue,
                Delivery::InParameter => KernelAccess::InParameter,
                Delivery::Upload => self
                    .upload_lookup(resources, &delivered, lookup, memories[lookup], is_queued)
                    .inspect_err(|_| self.forget_buffers_after(packed_address))?,
            };
            delivered.lookup_mut(lookup).expect("it is listed").for_kernels = access;
        }
        *operation = Cow::Owned(delivered);
        Ok(())
    }

    /// The buffers that a failed delivery took may go back before the queue runs, so nothing may point into them.
    fn forget_buffers_after(&mut self, packed_address: Option<usize>) {
        self.uploads.clear();
        self.packed_address = self.packed_address.filter(|own| Some(*own) == packed_address);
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
        self.sorted = (is_queued && !operation.owns_a_list()).then(|| (key, side, lists.clone()));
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
        let copy = match item_bytes * items.len() == addresses.len() {
            true => Operation::row([addresses.start, 0], addresses.len(), Effect::Copy),
            false => {
                let narrowing = Effect::Convert(Conversion::cast(Scalar::U64, Scalar::U32));
                Operation::row([addresses.start, 0], items.len(), narrowing)
            }
        };
        let buffer = known.map_or_else(|| self.upload(resources, copy, memory, is_queued), Ok)?;
        if is_queued && known.is_none() {
            self.uploads.truncate(REMEMBERED_UPLOADS - 1);
            self.uploads.insert(0, (key, buffer));
        }
        Ok(KernelAccess::Copied {
            address: buffer.wrapping_sub(items.start * item_bytes),
            item_bytes,
        })
    }

    /// Uploads a row of `memory` to a new buffer on the device, and returns the buffer's address.
    fn upload(
        &mut self,
        resources: &mut Resources<'_>,
        mut row: Operation,
        memory: Memory,
        is_queued: bool,
    ) -> Result<usize, Failure> {
        let bytes = row.width(DST).next_multiple_of(size_of::<u64>());
        if is_queued && memory.is_unpinned() && bytes <= PACKED_BYTES {
            // SAFETY: the caller of `enqueue` vouches for the lookup, and no stream orders pageable memory.
            return unsafe { self.pack(resources, row) };
        }
        let buffer = match is_queued {
            true => resources.take_part(Memory::Device, bytes, BATCH_BUFFER_BYTES),
            false => resources.take(Memory::Device, bytes),
        }?;
        row.start.addresses[DST] = buffer.address;
        match memory.is_unpinned() {
            // SAFETY: as above.
            true => unsafe { send(resources, &row) },
            false => driver_steps::copy(&mut resources.stream, &row, [memory, Memory::Device]),
        }
        .map(|()| buffer.address)
    }
}

/// Copies words to a new buffer on the device, and returns the buffer's address.
pub fn upload_words(resources: &mut Resources<'_>, words: &[u64]) -> Result<usize, Failure> {
    let buffer = resources.take(Memory::Device, size_of_val(words))?.address;
    send_words(resources, words, buffer).map(|()| buffer)
}

/// The call's own buffer at `address` must have room for the words.
fn send_words(resources: &mut Resources<'_>, words: &[u64], address: usize) -> Result<(), Failure> {
    let addresses = [words.as_ptr().expose_provenance(), address];
    // SAFETY: the words are borrowed, and the buffer has room for them.
    unsafe { send(resources, &Operation::row(addresses, size_of_val(words), Effect::Copy)) }
}

/// Uploads one row from the host to the device. The row has been read when this returns, and this waits for the stream only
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
