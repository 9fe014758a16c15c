//! Every copy and fill is put in one normal form, an [`Operation`]. Nothing here calls a vendor.
//!
//! Every operation comes from a checked transfer or view, so its size and its spans fit an `isize`.

mod descriptors;
mod index_set;
mod list;
mod overlap;
mod per_axis;
mod pieces;
mod split;

use std::ops::Range;
use std::sync::Arc;

use gpu_memcpy_sys::{Operand, Transfer};

use crate::conversion::Conversion;
pub use descriptors::Descriptors;
pub use index_set::IndexSet;
pub use list::{List, ListAxes, MOST_LIST_AXES};
#[cfg(feature = "cudarc-0_19")]
pub use overlap::gcd;
pub use per_axis::{PerAxis, copied, sorted_indices, zeros};
pub use pieces::Cut;
pub use split::{Halves, LEAST_SLOT_BYTES, MOST_BUFFER_BYTES, Split};

/// The index of each side in a pair.
pub const SRC: usize = 0;
pub const DST: usize = 1;

/// One axis of an operation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Axis {
    pub len: usize,
    /// In bytes. A list adds its own offsets to these.
    pub strides: [isize; 2],
    /// How the channel of a conversion changes along this axis: by -1, 0 or 1.
    pub channel_step: i8,
    /// Whether this axis counts the entries of the lists.
    pub is_entries: bool,
}

/// What becomes of the destination's elements.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Copy,
    /// Each is set to these bytes. The source's strides are 0, and its start is not used.
    Fill(Arc<[u8]>),
    Convert(Conversion),
}

impl From<Option<Conversion>> for Effect {
    #[inline]
    fn from(conversion: Option<Conversion>) -> Self {
        conversion.map_or(Self::Copy, Self::Convert)
    }
}

/// Writes one row of elements for each combination of the axes' indices. Its rules are:
///
/// - It is not empty, and no axis has length 1.
/// - The axes are in the destination's order, so the innermost comes first.
/// - The destination's strides are positive, except along the entries.
/// - Nothing can be merged: no axis just continues the row, or the axis before it, on both sides.
#[derive(Debug)]
pub struct Operation {
    /// The addresses of the row whose indices are all 0, before any list has added its offset.
    pub start: [usize; 2],
    /// The elements in a row. Those of a plain copy are bytes.
    pub row_len: usize,
    pub axes: PerAxis<Axis>,
    pub effect: Effect,
    /// For each side, the indices that say where each entry lies.
    pub lists: [Option<Arc<List>>; 2],
    /// The entry and the channel of the row whose indices are all 0.
    pub first_entry: usize,
    pub first_channel: usize,
    /// Whether two rows may write the same bytes. Two threads of the CPU must not do that at once.
    pub may_repeat: bool,
}

/// Copying the axes as a slice is several times faster than cloning each.
impl Clone for Operation {
    #[inline]
    fn clone(&self) -> Self {
        let (effect, lists) = (self.effect.clone(), self.lists.clone());
        Self { axes: PerAxis::from_slice(&self.axes), effect, lists, ..*self }
    }
}

impl Operation {
    /// One row, to which the caller may add axes and lists before it calls `normalise`.
    #[inline(always)]
    pub fn row(start: [usize; 2], row_len: usize, effect: Effect) -> Self {
        Self {
            start,
            row_len,
            axes: PerAxis::new(),
            effect,
            lists: [None, None],
            first_entry: 0,
            first_channel: 0,
            may_repeat: false,
        }
    }

    /// The operation of a transfer that is not empty and has no array.
    pub fn of_transfer(transfer: &Transfer<'_>) -> Self {
        let ([width, height, depth], sides) =
            (transfer.extent_in_bytes(), [transfer.src(), transfer.dst()]);
        let axis = |len, pitch: fn(&Operand<'_>) -> Option<usize>| {
            Axis::new(len, sides.map(|side| pitch(&side).unwrap_or(0) as isize))
        };
        let mut operation =
            Self::row(sides.map(|side| side.address().expose_provenance()), width, Effect::Copy);
        operation.axes.push(axis(height, |side| side.pitch_bytes()));
        operation.axes.push(axis(depth, |side| side.slice_pitch_bytes()));
        operation.normalise();
        operation
    }

    /// Establishes the rules. No length may be 0.
    pub fn normalise(&mut self) {
        let (has_lists, converts) = (self.has_lists(), matches!(self.effect, Effect::Convert(_)));
        let (sizes, spacing) =
            (self.element_sizes(), self.lists[DST].as_ref().map_or(0, |list| list.spacing));
        let pitch = |axis: &Axis| {
            axis.strides[DST].unsigned_abs() + if axis.is_entries { spacing } else { 0 }
        };
        let (axes, mut kept) = (&mut self.axes[..], 0);
        for index in 0..axes.len() {
            let mut axis = axes[index];
            axis.is_entries &= has_lists;
            axis.channel_step *= i8::from(converts);
            // With a stride of 0 in the destination, each step would only write the same bytes again.
            if axis.len == 1 || axis.strides[DST] == 0 && !axis.is_entries {
                continue;
            }
            if axis.strides[DST] < 0 && !axis.is_entries {
                let last = axis.len as isize - 1;
                self.start = add_offset(self.start, axis.strides.map(|stride| stride * last));
                self.first_channel =
                    self.first_channel.wrapping_add_signed(isize::from(axis.channel_step) * last);
                (axis.strides, axis.channel_step) =
                    (axis.strides.map(|stride| -stride), -axis.channel_step);
            }
            let mut place = kept;
            while place > 0 && pitch(&axes[place - 1]) > pitch(&axis) {
                (axes[place], place) = (axes[place - 1], place - 1);
            }
            (axes[place], kept) = (axis, kept + 1);
        }

        let mut merged = 0;
        for index in 0..kept {
            let axis = axes[index];
            match axes[..merged].last_mut() {
                None if axis.continues_row(self.row_len, sizes) => self.row_len *= axis.len,
                Some(inner) if inner.is_continued_by(&axis) => inner.len *= axis.len,
                _ => (axes[merged], merged) = (axis, merged + 1),
            }
        }
        self.axes.truncate(merged);
    }

    /// Moves the start by some steps along an axis.
    #[inline]
    pub fn advance(&mut self, axis: &Axis, steps: usize) {
        self.start = add_offset(self.start, axis.strides.map(|stride| stride * steps as isize));
        self.first_entry += if axis.is_entries { steps } else { 0 };
        self.first_channel =
            self.first_channel.wrapping_add_signed(isize::from(axis.channel_step) * steps as isize);
    }

    #[inline]
    pub fn has_lists(&self) -> bool {
        self.lists[SRC].is_some() || self.lists[DST].is_some()
    }

    /// Whether the source's list may have an index that is out of range, for which zeros are written.
    pub fn may_miss_sources(&self) -> bool {
        self.lists[SRC].as_ref().is_some_and(|list| !list.is_checked())
    }

    #[inline]
    pub fn entry_count(&self) -> usize {
        self.axes.iter().find(|axis| axis.is_entries).map_or(1, |axis| axis.len)
    }

    /// The part of the operation that is some of its entries.
    pub fn entries(&self, range: Range<usize>) -> Self {
        let mut part = self.clone();
        if let Some(index) = self.axes.iter().position(|axis| axis.is_entries) {
            part.advance(&self.axes[index], range.start);
            part.axes[index].len = range.len();
            part.normalise();
        }
        part
    }

    /// The bytes in an element of each side.
    #[inline]
    pub fn element_sizes(&self) -> [usize; 2] {
        match &self.effect {
            Effect::Copy => [1; 2],
            Effect::Fill(element) => [0, element.len()],
            Effect::Convert(conversion) => conversion.scalars.map(|scalar| scalar.size()),
        }
    }

    /// The bytes in a row of one side.
    #[inline]
    pub fn width(&self, side: usize) -> usize {
        self.row_len * self.element_sizes()[side]
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// The bytes that are moved, in the wider of the two types.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.width(SRC).max(self.width(DST)) * self.rows()
    }

    /// How far apart an axis's rows are on one side. For a list it is only a typical distance.
    #[inline]
    pub fn pitch(&self, axis: &Axis, side: usize) -> usize {
        let list = self.lists[side].as_ref().filter(|_| axis.is_entries);
        axis.strides[side].unsigned_abs() + list.map_or(0, |list| list.spacing)
    }

    /// The indices of the axes, from a side's innermost to its outermost.
    pub fn order(&self, side: usize) -> PerAxis<usize> {
        let axes = &self.axes[..];
        sorted_indices(axes.len(), |axis| Some(self.pitch(&axes[axis], side)))
    }

    /// Whether walking through the destination also walks forwards through the source.
    pub fn keeps_order(&self) -> bool {
        self.axes.first().is_none_or(|first| first.is_entries || first.strides[SRC] > 0)
            && self.axes.iter().map(|axis| self.pitch(axis, SRC)).is_sorted()
    }

    /// The addresses from a side's lowest byte to past its highest, before its list has moved them.
    #[inline]
    pub fn span(&self, side: usize) -> Range<usize> {
        span_of(self.start[side], self.width(side), &self.axes, side)
    }

    /// The same with every offset that the side's list may add.
    #[inline]
    pub fn reach(&self, side: usize) -> Range<usize> {
        let span = self.span(side);
        let [low, high] = self.lists[side].as_ref().map_or([0; 2], |list| list.offset_range());
        span.start.wrapping_add_signed(low)..span.end.wrapping_add_signed(high)
    }

    /// The largest power of two that divides a side's width, and the address of each of its rows.
    #[inline]
    pub fn alignment(&self, side: usize) -> usize {
        let strides = self.axes.iter().fold(0, |bits, axis| bits | axis.strides[side] as usize);
        1 << (self.bits_of_first_row(side) | strides).trailing_zeros()
    }

    /// The lesser alignment of the two sides.
    #[inline(always)]
    pub fn common_alignment(&self) -> usize {
        let strides =
            self.axes.iter().fold(0, |bits, axis| bits | axis.strides[SRC] | axis.strides[DST]);
        1 << (self.bits_of_first_row(SRC) | self.bits_of_first_row(DST) | strides as usize)
            .trailing_zeros()
    }

    /// The bits that may be set in the width and the address of any entry's first row.
    #[inline]
    fn bits_of_first_row(&self, side: usize) -> usize {
        self.width(side)
            | self.start[side]
            | self.lists[side].as_ref().map_or(0, |list| list.stride_bits())
    }
}

impl Axis {
    #[inline]
    pub fn new(len: usize, strides: [isize; 2]) -> Self {
        Self { len, strides, ..Self::default() }
    }

    /// Whether each step goes just past a row of `len` elements of these sizes.
    #[inline]
    pub fn continues_row(&self, len: usize, sizes: [usize; 2]) -> bool {
        self.strides[DST] == (len * sizes[DST]) as isize
            && self.strides[SRC] == (len * sizes[SRC]) as isize
            && self.is_plain()
    }

    /// Whether each step reads the same elements again.
    pub fn repeats_source(&self) -> bool {
        self.strides[SRC] == 0 && !self.is_entries
    }

    #[inline]
    fn is_plain(&self) -> bool {
        self.channel_step == 0 && !self.is_entries
    }

    #[inline]
    pub fn is_continued_by(&self, outer: &Self) -> bool {
        let ends = self.strides.map(|stride| stride.checked_mul(self.len as isize));
        self.is_plain() && outer.is_plain() && ends == outer.strides.map(Some)
    }
}

#[inline]
pub fn add_offset(addresses: [usize; 2], offset: [isize; 2]) -> [usize; 2] {
    [SRC, DST].map(|side| addresses[side].wrapping_add_signed(offset[side]))
}

/// The addresses that rows of `width` bytes cover along `axes`, if the first is at `start`. Until a list has
/// moved them, those in a buffer may lie just below 0.
#[inline]
pub fn span_of(start: usize, width: usize, axes: &[Axis], side: usize) -> Range<usize> {
    axes.iter().fold(start..start.wrapping_add(width), |span, axis| {
        let reach = axis.strides[side] * (axis.len as isize - 1);
        span.start.wrapping_add_signed(reach.min(0))..span.end.wrapping_add_signed(reach.max(0))
    })
}

/// Numbers all combinations of the axes' indices, with the first axis counting fastest. Returns the
/// offset of number `index`, and its index along the entries.
pub fn offset_of(axes: &[Axis], mut index: usize) -> ([isize; 2], usize) {
    let (mut offset, mut entry) = ([0; 2], 0);
    for axis in axes {
        let step = index % axis.len;
        offset = [SRC, DST].map(|side| offset[side] + step as isize * axis.strides[side]);
        entry = if axis.is_entries { step } else { entry };
        index /= axis.len;
    }
    (offset, entry)
}
