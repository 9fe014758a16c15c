//! Turns a stretch of indices into offsets. Missing entries come in no order, so they are found without a branch.

use super::vectorised;
use crate::shape::{Axis, IndexList, Lookup, Operation, Position, offset_along};

/// Finds how far each of one side's next entries lies from `start`, and returns whether any entry is missing. A missing
/// entry gets the offset `missing`.
///
/// # Safety
/// The CPU must be free to read the side's list.
#[inline(never)]
pub unsafe fn find(
    operation: &Operation,
    side: usize,
    start: &Position,
    entries: &Axis,
    missing: isize,
    offsets: &mut [isize],
) -> bool {
    let (stride, step) = (entries.strides[side], entries.steps[side] as isize);
    let item = |entry: usize| start.items[side].wrapping_add_signed(entry as isize * step);
    let (list, mut found) = (operation.lists[side].as_deref(), Found::default());
    vectorised(
        #[inline(always)]
        || {
            let Some(list) = list else {
                return along(stride, offsets).for_each(|(offset, own)| *offset = own);
            };
            let (address, first) = (list.indices.address, item(0));
            // SAFETY: the caller's promise is the same.
            unsafe {
                match list.indices.item_bytes {
                    8 => read::<8>(address, first, step, offsets),
                    4 => read::<4>(address, first, step, offsets),
                    2 => read::<2>(address, first, step, offsets),
                    _ => read::<1>(address, first, step, offsets),
                }
            }
            // A list of one axis needs no division, and so gets a loop of its own, which the compiler vectorises.
            found = match list.axes[..] {
                [only] => place(list, &[only], stride, missing, offsets),
                ref axes => place(list, axes, stride, missing, offsets),
            };
        },
    );
    if let Some(list) = list.filter(|_| found.bad_index) {
        // SAFETY: the caller's promise is the same. Following a bad index reports it.
        (0..offsets.len()).for_each(|entry| _ = unsafe { list.offset(item(entry)) });
    }
    found.missing_entry
}

#[derive(Default)]
struct Found {
    missing_entry: bool,
    bad_index: bool,
}

/// Pairs each value with its position times `stride`, which is found by adding and not by multiplying.
#[inline(always)]
fn along(stride: isize, values: &mut [isize]) -> impl Iterator<Item = (&mut isize, isize)> {
    let mut own = stride.wrapping_neg();
    values.iter_mut().map(move |value| {
        own = own.wrapping_add(stride);
        (value, own)
    })
}

/// # Safety
/// The CPU must be free to read the indices.
#[inline(always)]
unsafe fn read<const BYTES: usize>(address: usize, first: usize, step: isize, bits: &mut [isize]) {
    let indices = Lookup::at(address, BYTES);
    let mut read_each = |step: isize| {
        for (bits, distance) in along(step, bits) {
            // SAFETY: the caller's promise is the same.
            *bits = unsafe { indices.read(first.wrapping_add_signed(distance)) } as isize;
        }
    };
    // Packed indices get a loop of their own, which the compiler vectorises.
    if step == 1 { read_each(1) } else { read_each(step) }
}

/// Replaces the bits of each index with its entry's offset.
#[inline(always)]
fn place(
    list: &IndexList,
    axes: &[(usize, isize)],
    stride: isize,
    missing: isize,
    values: &mut [isize],
) -> Found {
    // The highest number is always out of range, so it can stand for a padding that the list lacks.
    let (limit, padding) = (list.limit, list.padding.unwrap_or(usize::MAX));
    let (mut missing_count, mut padding_count) = (0_usize, 0);
    for (value, own) in along(stride, values) {
        let index = *value as usize;
        let is_missing = (index == padding) | (index >= limit);
        let offset = offset_along(axes, index).wrapping_add(own);
        *value = if is_missing { missing } else { offset };
        missing_count += usize::from(is_missing);
        padding_count += usize::from(index == padding);
    }
    let excused = if list.padding.is_some() { padding_count } else { 0 };
    Found { missing_entry: missing_count > 0, bad_index: missing_count > excused }
}
