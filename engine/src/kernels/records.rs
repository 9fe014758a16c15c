//! The records that the jobs of several kernels share.

use std::ops::Range;
use std::slice;

use crate::conversion::{Conversion as Description, MOST_CHANNELS, Scalar};
use crate::shape::{DST, List as Indices, MOST_LIST_AXES, Operation, SRC};

/// A part of a kernel's parameter.
///
/// # Safety
/// The type must be `repr(C)` with no padding, and have the alignment of a `u64`.
pub unsafe trait Record: Sized {
    #[inline]
    fn words(&self) -> &[u64] {
        // SAFETY: the implementation vouches for the layout.
        unsafe { slice::from_raw_parts((&raw const *self).cast(), size_of::<Self>() / 8) }
    }
}

/// Declares a record. Its size must be that of its fields, which shows that it has no padding.
macro_rules! record {
    ($(#[$meta:meta])* $vis:vis struct $name:ident { $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Default)]
        #[repr(C, align(8))]
        $vis struct $name { $($(#[$field_meta])* $field_vis $field: $type),* }

        const _: () = assert!(size_of::<$name>() == 0 $(+ size_of::<$type>())*);

        // SAFETY: the attributes and the assertion above see to the layout.
        unsafe impl $crate::kernels::records::Record for $name {}
    };
}
pub(super) use record;

/// Stands for an axis that a job does not have.
pub const NO_AXIS: u8 = u8::MAX;

record! {
    /// Lets a kernel divide a number below 2³¹ with a multiplication and a shift.
    pub struct Divisor { pub value: u32, magic: u32 }
}

impl Divisor {
    #[inline]
    pub fn new(value: usize) -> Self {
        let excess = value.next_power_of_two() - value;
        Self { value: value as u32, magic: ((excess << 32) / value + 1) as u32 }
    }
}

record! {
    /// The addresses of a source. A kernel reads nothing beyond them.
    pub struct Span { start: usize, end: usize }
}

impl From<Range<usize>> for Span {
    #[inline]
    fn from(Range { start, end }: Range<usize>) -> Self {
        Self { start, end }
    }
}

record! {
    struct List {
        /// Where the first entry's index is, or 0 if the indices are in the table.
        address: usize,
        limit: usize,
        /// If there is no padding, this is the limit, so that a kernel can always compare an index with it.
        padding: usize,
        outer_stride: isize,
        index_bytes: u8,
        has_padding: u8,
        /// The number of `ListAxis` records, which follow the list's `Reporter`.
        inner_axes: u16,
        /// How many words behind this record the indices start, if they are in the table.
        indices: u32,
    }
}

record! {
    /// The cell that gets a bad index, and the label that goes with the index.
    struct Reporter { address: usize, label: u64 }
}

record! {
    /// Its magic number and its shift divide a number below 2⁶³ by its length.
    struct ListAxis { len: usize, magic: u64, shift: u64, stride: isize }
}

/// The most words that a job's conversion and its lists take, without their indices.
pub const MOST_DETAIL_WORDS: usize = (size_of::<Conversion>()
    + MOST_CHANNELS * size_of::<Scale>()
    + 2 * (size_of::<List>()
        + size_of::<Reporter>()
        + (MOST_LIST_AXES - 1) * size_of::<ListAxis>()))
    / 8;

/// Where a kernel finds the indices of an operation's entries.
#[derive(Clone, Copy)]
pub enum ListPlace {
    /// They are copied from the host into the table.
    InTable,
    /// The address is that of entry 0, whichever entries the operation has.
    OnDevice { address: usize, index_bytes: usize },
}

/// Adds the operation's lists to the job that starts at word `job`, and returns how many words into
/// the job each one lies. That is 0 for a side with no list.
///
/// # Safety
/// The CPU must be free to read a list that goes into the table.
#[inline]
pub unsafe fn push_lists(
    words: &mut Vec<u64>,
    job: usize,
    operation: &Operation,
    places: [ListPlace; 2],
) -> [usize; 2] {
    if !operation.has_lists() {
        return [0; 2];
    }
    // The indices come last, so that the other records are near the start of the job.
    let starts = operation.lists.each_ref().map(|list| {
        let (list, start) = (list.as_ref()?, words.len());
        let reporter = list.reporter.as_ref().map(|reporter| Reporter {
            address: reporter.report.cell.device_address(),
            label: reporter.label,
        });
        words.extend(List::default().words());
        words.extend(reporter.unwrap_or_default().words());
        for &(len, stride) in &list.axes[..list.axes.len() - 1] {
            let power = (len as u128).next_power_of_two();
            let magic = (((power - len as u128) << 64) / len as u128 + 1) as u64;
            words.extend(ListAxis { len, magic, shift: power.ilog2().into(), stride }.words());
        }
        Some((list, start))
    });
    [SRC, DST].map(|side| {
        let Some((list, start)) = starts[side] else { return 0 };
        let (indices, inner_axes) = ((words.len() - start) as u32, list.axes.len() - 1);
        let (address, index_bytes) = match places[side] {
            ListPlace::InTable => {
                // SAFETY: the caller's promise is the same.
                unsafe { push_indices(words, list, operation.entry_range()) };
                (0, list.narrowest_bytes())
            }
            ListPlace::OnDevice { address, index_bytes } => {
                (address.wrapping_add(operation.first_entry * index_bytes), index_bytes)
            }
        };
        let record = List {
            address,
            limit: list.limit,
            padding: list.padding.unwrap_or(list.limit),
            outer_stride: list.axes[inner_axes].1,
            index_bytes: index_bytes as u8,
            has_padding: list.padding.is_some().into(),
            inner_axes: inner_axes as u16,
            indices,
        };
        words[start..][..record.words().len()].copy_from_slice(record.words());
        start - job
    })
}

/// Adds the indices of these entries in as few bytes as they need.
///
/// # Safety
/// The CPU must be free to read the list.
pub unsafe fn push_indices(words: &mut Vec<u64>, list: &Indices, entries: Range<usize>) {
    // SAFETY: the caller's promise is the same.
    let index = |entry| unsafe { list.index(entry) } as u64;
    if list.narrowest_bytes() == 8 {
        return words.extend(entries.map(index));
    }
    let short = |number: usize| index(entries.start + number);
    words.extend((0..entries.len() / 2).map(|pair| short(2 * pair) | short(2 * pair + 1) << 32));
    words.extend((entries.len() % 2 == 1).then(|| short(entries.len() - 1)));
}

record! {
    struct Conversion {
        /// Each is a `Format` of `convert.cu`.
        from: u8,
        to: u8,
        from_bytes: u8,
        to_bytes: u8,
        /// A left shift that puts the source's sign into the highest of 32 bits.
        from_shift: u8,
        channels: u8,
        first_channel: u8,
        channel_step: i8,
        /// The range of an integer destination.
        least: f32,
        most: f32,
    }
}

record! {
    struct Scale { scale: f32, bias: f32 }
}

pub fn push_conversion(words: &mut Vec<u64>, operation: &Operation, conversion: &Description) {
    let [from, to] = conversion.scalars;
    let format = |scalar| match scalar {
        Scalar::U8 | Scalar::I8 | Scalar::U16 | Scalar::I16 => 0,
        Scalar::F16 => 1,
        Scalar::BF16 => 2,
        Scalar::F32 => 3,
    };
    let [least, most] = to.integer_range().unwrap_or_default();
    let record = Conversion {
        from: format(from),
        to: format(to),
        from_bytes: from.size() as u8,
        to_bytes: to.size() as u8,
        from_shift: if matches!(from, Scalar::U8 | Scalar::U16) {
            0
        } else {
            32 - 8 * from.size() as u8
        },
        channels: conversion.channels() as u8,
        first_channel: operation.first_channel as u8,
        channel_step: operation.axes.iter().map(|axis| axis.channel_step).sum(),
        least,
        most,
    };
    words.extend(record.words());
    for [scale, bias] in (0..conversion.channels()).map(|channel| conversion.scale_of(channel)) {
        words.extend(Scale { scale, bias }.words());
    }
}
