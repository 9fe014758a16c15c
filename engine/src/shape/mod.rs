//! Every copy and fill is put in one normal form, an [`Operation`]. Nothing here calls a vendor.
//!
//! Every operation comes from a checked transfer or view, so its size and its spans fit an `isize`.

mod array;
mod axis;
mod descriptors;
mod entries;
mod index_list;
mod index_set;
mod lookup;
mod merge;
mod overlap;
mod pieces;
mod ragged;
mod split;

use std::ops::Range;
use std::sync::Arc;

use gpu_memcpy_sys::{MemoryKind, Transfer};

use crate::conversion::Conversion;
pub use array::ArrayRegion;
pub use axis::{Axis, PerAxis, Position, add_offset, span_of};
pub use descriptors::Descriptors;
pub use index_list::{IndexList, ListAxes, MAX_LIST_AXES, offset_along};
pub use index_set::IndexSet;
pub use lookup::{KernelAccess, LOOKUPS, Lookup, SCALES};
pub use merge::Merger;
pub use overlap::Direction;
pub use pieces::Cut;
pub use ragged::RaggedMerger;
pub use split::{Halves, Split};

/// The index of each side in a pair.
pub const SRC: usize = 0;
pub const DST: usize = 1;

/// What becomes of the destination's elements.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Copy,
    /// Each element is set to these bytes. The source's strides are 0, and its address is not used.
    Fill(Arc<[u8]>),
    Convert(Conversion),
}

/// Writes one row of elements for each combination of the axes' indices. Its rules are:
///
/// - It is not empty, and no axis has length 1.
/// - The axes are in the destination's order, so the innermost comes first.
/// - The destination's strides are positive, except along an indexed axis.
/// - Nothing can be merged: no axis just continues the row, or the axis before it, on both sides and in every lookup.
#[derive(Clone, Debug)]
pub struct Operation {
    /// The position of the row whose indices are all 0, before any list has added its offset.
    pub start: Position,
    /// The elements in a row. The elements of a plain copy are bytes.
    pub row_len: usize,
    pub axes: PerAxis<Axis>,
    pub effect: Effect,
    /// For each side, the indices that say how far each entry is moved.
    pub lists: [Option<Arc<IndexList>>; 2],
    /// The scales of a conversion, if they lie in memory.
    pub scales: Option<Arc<Lookup>>,
    /// If a side is an array, the side's addresses count bytes in a packed image of this region.
    pub arrays: [Option<Arc<ArrayRegion>>; 2],
    /// Whether two rows may write the same bytes. Two threads of the CPU must not do that at once.
    pub may_repeat: bool,
}

impl Operation {
    /// One row, to which the caller may add axes and lists before it calls `normalise`.
    pub fn row(addresses: [usize; 2], row_len: usize, effect: Effect) -> Self {
        Self {
            start: Position { addresses, items: [0; 3] },
            row_len,
            axes: PerAxis::new(),
            effect,
            lists: [None, None],
            scales: None,
            arrays: [None, None],
            may_repeat: false,
        }
    }

    /// The operation of a transfer that is not empty.
    pub fn of_transfer(transfer: &Transfer<'_>) -> Self {
        let ([width, height, depth], sides) =
            (transfer.extent_in_bytes(), [transfer.src(), transfer.dst()]);
        let mut operation = Self::row([0; 2], width, Effect::Copy);
        for (side, operand) in sides.iter().enumerate() {
            match operand.kind() {
                MemoryKind::Array => {
                    operation.arrays[side] =
                        Some(ArrayRegion::of_transfer(*operand, transfer).into())
                }
                _ => operation.start.addresses[side] = operand.address().expose_provenance(),
            }
        }
        // A single row is in normal form already, and a ragged batch has thousands of single rows.
        if [height, depth] != [1; 2] {
            let pitches = sides.map(|side| side.pitch_bytes().unwrap_or(width) as isize);
            let slice_pitches =
                sides.map(|side| side.slice_pitch_bytes().unwrap_or(width * height) as isize);
            operation.axes.extend([Axis::new(height, pitches), Axis::new(depth, slice_pitches)]);
            operation.normalise();
        }
        operation
    }

    /// Establishes the rules. No length may be 0.
    pub fn normalise(&mut self) {
        let has_lookup = [self.lists[SRC].is_some(), self.lists[DST].is_some(), self.is_scaled()];
        let (sizes, spacing) =
            (self.element_sizes(), self.lists[DST].as_ref().map_or(0, |list| list.spacing));
        let pitch = |axis: &Axis| {
            axis.strides[DST].unsigned_abs() + if axis.steps[DST] != 0 { spacing } else { 0 }
        };

        // An insertion sort keeps the axes that matter.
        let (axes, mut kept) = (&mut self.axes[..], 0);
        for index in 0..axes.len() {
            let mut axis = axes[index];
            axis.steps =
                LOOKUPS.map(|lookup| if has_lookup[lookup] { axis.steps[lookup] } else { 0 });
            // With a stride of 0 in the destination, each step would only write the same bytes again.
            if axis.len == 1 || axis.strides[DST] == 0 && !axis.is_indexed() {
                continue;
            }
            if axis.strides[DST] < 0 && !axis.is_indexed() {
                (self.start, axis) = (self.start.advanced(&axis, axis.len - 1), axis.reversed());
            }
            let mut place = kept;
            while place > 0 && pitch(&axes[place - 1]) > pitch(&axis) {
                (axes[place], place) = (axes[place - 1], place - 1);
            }
            (axes[place], kept) = (axis, kept + 1);
        }

        let (mut row, mut merged) = (Axis::new(self.row_len, sizes.map(|size| size as isize)), 0);
        for index in 0..kept {
            let axis = axes[index];
            match axes[..merged].last_mut().unwrap_or(&mut row) {
                inner if inner.is_continued_by(&axis) => inner.len *= axis.len,
                _ => (axes[merged], merged) = (axis, merged + 1),
            }
        }
        self.row_len = row.len;
        self.axes.truncate(merged);
    }

    /// A clone that has reference counts of its own. Each piece and each tile of an operation is a clone, so threads that
    /// shared the counts would keep taking their cache lines from each other.
    pub fn unshared(&self) -> Self {
        let mut own = self.clone();
        for lookup in LOOKUPS {
            own.lookup_mut(lookup);
        }
        match &mut own.effect {
            Effect::Copy => {}
            Effect::Fill(element) => *element = element[..].into(),
            Effect::Convert(Conversion { scaling, .. }) => _ = scaling.as_mut().map(Arc::make_mut),
        }
        own
    }

    /// The part of the operation that has only these steps of one axis.
    pub fn sliced(&self, axis: usize, steps: Range<usize>) -> Self {
        let mut part = self.clone();
        part.start = self.start.advanced(&self.axes[axis], steps.start);
        part.axes[axis].len = steps.len();
        part.normalise();
        part
    }

    /// The destination's outermost axis, which for a lone row runs along the row.
    pub fn outermost_axis(&self) -> Axis {
        self.axes.last().copied().unwrap_or_else(|| self.row_axis())
    }

    /// The part of the operation that has only these steps of its outermost axis.
    pub fn outer_slices(&self, steps: Range<usize>) -> Self {
        match self.axes.len().checked_sub(1) {
            Some(axis) => self.sliced(axis, steps),
            None => {
                let start = self.start.advanced(&self.row_axis(), steps.start);
                Self { start, row_len: steps.len(), ..self.clone() }
            }
        }
    }

    /// The axis that runs along a row.
    pub fn row_axis(&self) -> Axis {
        Axis::new(self.row_len, self.element_sizes().map(|size| size as isize))
    }

    pub fn conversion(&self) -> Option<&Conversion> {
        if let Effect::Convert(conversion) = &self.effect { Some(conversion) } else { None }
    }

    pub fn is_scaled(&self) -> bool {
        self.conversion().is_some_and(|conversion| conversion.scaling.is_some())
    }

    /// The bytes in an element of each side.
    pub fn element_sizes(&self) -> [usize; 2] {
        match &self.effect {
            Effect::Copy => [1; 2],
            Effect::Fill(element) => [0, element.len()],
            Effect::Convert(conversion) => conversion.scalars.map(|scalar| scalar.size()),
        }
    }

    /// The bytes in a row of one side.
    pub fn width(&self, side: usize) -> usize {
        self.row_len * self.element_sizes()[side]
    }

    pub fn rows(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// The bytes that are moved, in the wider of the two types.
    pub fn bytes(&self) -> usize {
        self.width(SRC).max(self.width(DST)) * self.rows()
    }

    /// How far apart an axis's rows are on one side. For an indexed axis it is only a typical distance.
    pub fn pitch(&self, axis: &Axis, side: usize) -> usize {
        let list = self.lists[side].as_ref().filter(|_| axis.steps[side] != 0);
        axis.strides[side].unsigned_abs() + list.map_or(0, |list| list.spacing)
    }

    /// The numbers of the axes, from a side's innermost axis to its outermost.
    pub fn order(&self, side: usize) -> PerAxis<usize> {
        let mut order: PerAxis<_> = (0..self.axes.len()).collect();
        order.sort_by_key(|&axis| self.pitch(&self.axes[axis], side));
        order
    }

    /// Whether walking through the destination also walks forwards through the source.
    pub fn keeps_order(&self) -> bool {
        self.axes.first().is_none_or(|first| first.is_indexed() || first.strides[SRC] > 0)
            && self.axes.iter().map(|axis| self.pitch(axis, SRC)).is_sorted()
    }

    /// The addresses from a side's lowest byte to past its highest, before its list has moved them.
    pub fn span(&self, side: usize) -> Range<usize> {
        self.span_along(&self.axes, side)
    }

    /// The same as `span`, along only some of the axes.
    pub fn span_along(&self, axes: &[Axis], side: usize) -> Range<usize> {
        let start = self.start.addresses[side];
        span_of(start..start.wrapping_add(self.width(side)), axes, |axis| axis.strides[side])
    }

    /// The same as `span`, with every offset that the side's list may add.
    pub fn reach(&self, side: usize) -> Range<usize> {
        let span = self.span(side);
        let [low, high] = self.lists[side].as_ref().map_or([0; 2], |list| list.offset_range());
        span.start.wrapping_add_signed(low)..span.end.wrapping_add_signed(high)
    }

    /// The largest power of two that divides the address of each of a side's rows.
    pub fn address_alignment(&self, side: usize) -> usize {
        let listed = self.lists[side].as_ref().map_or(0, |list| list.stride_bits());
        let bits = self.axes.iter().fold(listed, |bits, axis| bits | axis.strides[side] as usize);
        1 << (bits | self.start.addresses[side] | 1 << 31).trailing_zeros()
    }

    /// The largest power of two that also divides the side's width.
    pub fn alignment(&self, side: usize) -> usize {
        1 << (self.address_alignment(side) | self.width(side)).trailing_zeros()
    }

    /// The lesser alignment of the two sides.
    pub fn common_alignment(&self) -> usize {
        self.alignment(SRC).min(self.alignment(DST))
    }
}
