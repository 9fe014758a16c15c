//! The records of a job's lists and of its conversion, which both families of kernels share.

use std::mem::offset_of;
use std::ops::Range;

use super::declare::{self, Format, List, ListAxis, Record, Rounding, Scale, Scaling, Span};
use crate::conversion::{Conversion, Factors, Scalar};
use crate::report::Reporter;
use crate::shape::{DST, IndexList, KernelAccess, MAX_LIST_AXES, Operation, SCALES, SRC};

/// With this many bytes of indices, the largest job still fits into a parameter.
pub const MAX_INLINE_LIST_BYTES: usize = 2048;

/// The most words that a job's conversion and lists take. A list's last word may be half empty.
pub const MAX_LOOKUP_WORDS: usize = declare::Conversion::WORDS
    + declare::MAX_GIVEN_SCALES * Scale::WORDS
    + 2 * (List::WORDS + (MAX_LIST_AXES - 1) * ListAxis::WORDS + 1)
    + MAX_INLINE_LIST_BYTES / 8;

/// How many words into a job its lists and its conversion lie. Each number is 0 if the job has no such record.
#[derive(Clone, Copy, Default)]
pub struct LookupRecords {
    pub lists: [usize; 2],
    pub conversion: usize,
}

impl LookupRecords {
    /// Adds the operation's conversion and lists to the job that starts at word `job`.
    ///
    /// # Safety
    /// The CPU must be free to read a list that goes into the parameter.
    pub unsafe fn push(words: &mut Vec<u64>, job: usize, operation: &Operation) -> Self {
        let mut records = Self::default();
        if let Some(conversion) = operation.conversion() {
            records.conversion = words.len() - job;
            push_conversion(words, conversion, operation.start.items[SCALES]);
        }
        let lists = || {
            [SRC, DST].into_iter().filter_map(|side| Some((side, operation.lists[side].as_ref()?)))
        };
        for (side, list) in lists() {
            records.lists[side] = words.len() - job;
            words.extend(List::default().words());
            for &(len, stride) in &list.axes[..list.axes.len() - 1] {
                let power = (len as u128).next_power_of_two();
                let magic = (((power - len as u128) << 64) / len as u128 + 1) as u64;
                words.extend(ListAxis { len, magic, shift: power.ilog2().into(), stride }.words());
            }
        }
        // The indices come last, so that the other records are near the start of the job.
        for (side, list) in lists() {
            let (start, inner_axes) = (job + records.lists[side], list.axes.len() - 1);
            let record = List {
                limit: list.limit,
                padding: list.padding.unwrap_or(list.limit),
                outer_stride: list.axes[inner_axes].1,
                index_bytes: match list.indices.for_kernels {
                    KernelAccess::InPlace => list.indices.item_bytes,
                    KernelAccess::InParameter => list.bytes_in_parameter(),
                    KernelAccess::Copied { item_bytes, .. } => item_bytes,
                } as u8,
                has_padding: list.padding.is_some().into(),
                inner_axes: inner_axes as u16,
                indices: (words.len() - start) as u32,
                ..List::default()
            };
            words[start..][..List::WORDS].copy_from_slice(record.words());
            if list.indices.for_kernels == KernelAccess::InParameter {
                // SAFETY: the caller's promise is the same.
                unsafe { push_indices(words, list, operation.items(side)) };
            }
        }
        records
    }

    /// Writes every address that a job has. All other words of a job stay valid if its operation moves.
    pub fn write_addresses(
        &self,
        job: &mut [u64],
        operation: &Operation,
        reporters: [Option<&Reporter>; 2],
    ) {
        let mut write =
            |record: usize, field: usize, value: usize| job[record + field / 8] = value as u64;
        // Both kinds of job start with the addresses of their sides.
        write(0, 0, operation.start.addresses[SRC]);
        write(0, 8, operation.start.addresses[DST]);
        if !operation.has_lookups() {
            return;
        }
        for number in operation.lookups() {
            let (lookup, item) =
                (operation.lookup(number).expect("it is listed"), operation.start.items[number]);
            let address = match lookup.for_kernels {
                KernelAccess::InPlace => lookup.addresses(item..item).start,
                KernelAccess::InParameter => 0,
                KernelAccess::Copied { address, item_bytes } => {
                    address.wrapping_add(item * item_bytes)
                }
            };
            match number {
                SCALES => write(self.conversion, offset_of!(declare::Conversion, scales), address),
                side => write(self.lists[side], offset_of!(List, address), address),
            }
        }
        for (list, reporter) in self.lists.into_iter().zip(reporters) {
            if let Some(Reporter { report, label }) = reporter {
                write(list, offset_of!(List, report), report.cell.device_address());
                write(list, offset_of!(List, label), *label as usize);
            }
        }
    }
}

/// The reporters that an operation's own lists have.
pub fn reporters_of(operation: &Operation) -> [Option<&Reporter>; 2] {
    operation.lists.each_ref().map(|list| list.as_ref()?.reporter.as_ref())
}

/// Some addresses of an operation's source, as offsets from its start.
pub fn relative_span(operation: &Operation, addresses: Range<usize>) -> Span {
    let offset = |address: usize| address.wrapping_sub(operation.start.addresses[SRC]) as isize;
    Span { start: offset(addresses.start), end: offset(addresses.end) }
}

/// Adds some items of a list, in 4 bytes each unless they need 8.
///
/// # Safety
/// The CPU must be free to read the list.
unsafe fn push_indices(words: &mut Vec<u64>, list: &IndexList, items: Range<usize>) {
    // SAFETY: the caller's promise is the same.
    let index = |number: usize| unsafe { list.indices.read(items.start + number) } as u64;
    if list.narrowest_bytes() == 8 {
        return words.extend((0..items.len()).map(index));
    }
    words.extend((0..items.len() / 2).map(|pair| index(2 * pair) | index(2 * pair + 1) << 32));
    words.extend((items.len() % 2 == 1).then(|| index(items.len() - 1)));
}

/// Whether the kernels need values of 64 bits for a conversion. An `f32` cannot hold an integer of 32 bits, but rounding
/// it twice changes only a bf16 or a scaled result, since all narrower types have saturated long before.
pub fn needs_64_bits(conversion: &Conversion) -> bool {
    let [from, to] = conversion.scalars;
    from.size() == 8
        || to.size() == 8
        || conversion.is_wide() && conversion.scaling.is_some()
        || from.is_wide() && to == Scalar::BF16
}

fn push_conversion(words: &mut Vec<u64>, conversion: &Conversion, first_channel: usize) {
    let ([from, to], [min, max]) = (conversion.scalars, conversion.clamping_range());
    let format = |scalar| match scalar {
        Scalar::Bool => Format::Bool,
        Scalar::F8E4M3 => Format::E4M3,
        Scalar::F8E5M2 => Format::E5M2,
        Scalar::F16 => Format::Half,
        Scalar::BF16 => Format::BrainFloat,
        Scalar::F32 => Format::Float,
        Scalar::F64 => Format::Double,
        Scalar::U8
        | Scalar::U16
        | Scalar::U32
        | Scalar::U64
        | Scalar::I8
        | Scalar::I16
        | Scalar::I32
        | Scalar::I64 => Format::Integer,
    };
    let sign = if from.is_signed_integer() { 1 << (8 * from.size() - 1) } else { 0 };
    let bias = if conversion.is_integral() { i128::from(sign) } else { 0 };
    let record = declare::Conversion {
        scales: 0,
        sign,
        min_integer: (min + bias) as u64,
        max_integer: (max + bias) as u64,
        min_double: min as f64,
        max_double: max as f64,
        min_float: min as f32,
        max_float: max as f32,
        from: format(from),
        to: format(to),
        from_bytes: from.size() as u8,
        to_bytes: to.size() as u8,
        scaling: match conversion.factors() {
            None => Scaling::None,
            Some(Factors::Given { .. }) => Scaling::Given,
            Some(Factors::InMemory { divides: false }) => Scaling::MultiplyFromMemory,
            Some(Factors::InMemory { divides: true }) => Scaling::DivideFromMemory,
        },
        first_channel: first_channel as u8,
        rounding: match (conversion.is_integral(), conversion.is_cast) {
            (true, _) => Rounding::None,
            (false, false) => Rounding::ToNearest,
            (false, true) => Rounding::ToZero,
        },
        is_wide: needs_64_bits(conversion).into(),
    };
    words.extend(record.words());
    if let Some(Factors::Given { scales, biases }) = conversion.factors() {
        for (scale, bias) in scales.iter().zip(biases) {
            words.extend(
                Scale { scale: f32::from_bits(*scale), bias: f32::from_bits(*bias) }.words(),
            );
        }
    }
}
