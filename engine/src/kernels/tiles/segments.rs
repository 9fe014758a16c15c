//! Cuts a tile into segments, which are the stretches of the destination that a kernel writes.

use super::digits::DigitList;
use super::size::{Tile, even_part};
use crate::facts::SECTOR_BYTES;
use crate::shape::{DST, SRC};

/// The elements in a word, and the segments in which a thread writes one at a time.
pub const PICKS: usize = 4;
pub const WORDS_AT_ONCE: usize = 4;

/// An element's place in shared memory has its channel in the bits from this one on.
pub const CHANNEL_SHIFT: u32 = 16;

/// Each word needs a thread. With several segments at a time, few threads are left over.
pub const MOST_POSITIONS: usize = 512;

/// Tiles overlap only if at least this much of what they load is still of use.
const LEAST_PERCENT_USED: usize = 70;

pub struct Segments {
    /// Finds each segment within the tile.
    pub starts: DigitList,
    /// Finds each element within a segment, which lies along this many of the tile's first axes.
    pub positions: DigitList,
    pub axes: usize,
    /// The words in each segment, and the alignment of the first.
    pub words: usize,
    pub word_alignment: usize,
    pub has_heads: bool,
    pub overlap: Option<Overlap>,
}

/// Tiles that overlap along the axis which continues their segments. They write only whole sectors, or
/// at least whole words, and only the first and the last have edges.
#[derive(Clone, Copy)]
pub struct Overlap {
    pub axis: usize,
    /// The distance from one tile to the next.
    pub step: usize,
}

impl Segments {
    /// This returns `None` if an axis is longer than the kernel can count.
    pub fn cut(tile: &Tile, shared_strides: &[isize]) -> Option<Self> {
        let run = tile.destination_run();
        let [mut starts, mut positions] = [DigitList::new(), DigitList::new()];
        let mut dst_bits = tile.low_bits(DST, tile.dst_start_bits, |axis| axis < run.axes);
        let (mut is_whole, mut axes) = (true, 0);
        for (index, (axis, &len)) in tile.axes.iter().zip(&tile.lens).enumerate() {
            let shared =
                shared_strides[index].wrapping_add(isize::from(axis.channel_step) << CHANNEL_SHIFT);
            let dst = axis.strides[DST];
            // A segment is the destination's whole run. If that is too long, it is cut into equal parts.
            let in_segment = match index < run.axes && is_whole {
                true => even_part(
                    len,
                    (MOST_POSITIONS / positions.total).max(1),
                    tile.sector_period(index),
                ),
                false => 1,
            };
            // An entry's place is looked up, so it cannot be the sum of a segment's offset and a position's.
            let in_segment = if axis.is_entries && in_segment < len { 1 } else { in_segment };
            match (axis.is_entries, in_segment) {
                (true, 1) => starts.push_entries(len, shared, dst),
                (true, _) => positions.push_entries(len, shared, dst),
                (false, _) => {
                    positions.push(in_segment, 1, shared, dst)?;
                    starts.push(len, in_segment, shared, dst)?;
                }
            }
            axes = if in_segment > 1 { index + 1 } else { axes };
            if in_segment < len && index < run.axes {
                dst_bits |= (dst as usize * in_segment) | (dst as usize * (len - in_segment));
                is_whole = false;
            }
        }
        let (size, alignment) =
            (tile.element_sizes[DST], 1 << (dst_bits | SECTOR_BYTES).trailing_zeros());
        let word_bytes = PICKS * size;
        // The bytes that are sure to be whole multiples of `unit` in every segment.
        let covered = |unit: usize| {
            (positions.total * size).saturating_sub(unit.saturating_sub(alignment)) / unit * unit
        };
        let last_axis =
            axes.checked_sub(1).filter(|&axis| is_whole && !tile.has_gaps && tile.cuts(axis));
        let overlap_for = |unit: usize| {
            let axis = last_axis.filter(|_| alignment < unit)?;
            let (whole, len) = (tile.axes[axis].len, tile.lens[axis]);
            // The alignments of runs and segments were worked out for tiles that start at multiples of this.
            let multiple = 1 << (whole | len | tile.sector_period(axis)).trailing_zeros();
            let step = covered(unit) / tile.axes[axis].strides[DST] as usize / multiple * multiple;
            let loaded = ((whole - len).checked_next_multiple_of(step)? / step + 1) * len;
            (step < len && 100 * whole >= LEAST_PERCENT_USED * loaded)
                .then_some((Overlap { axis, step }, unit))
        };
        let (overlap, unit) = overlap_for(SECTOR_BYTES).or_else(|| overlap_for(word_bytes)).unzip();
        let word_alignment = unit.unwrap_or(word_bytes);
        let words = if tile.has_gaps { 0 } else { covered(word_alignment) / word_bytes };
        let word_alignment = if words > 0 { word_alignment } else { 1 };
        Some(Self {
            starts,
            positions,
            axes,
            words,
            word_alignment,
            has_heads: alignment < word_alignment,
            overlap,
        })
    }

    /// Whether the segments that a thread writes at once start side by side in aligned words of the source.
    pub fn are_neighbours(&self, tile: &Tile) -> bool {
        let size = tile.element_sizes[SRC];
        let Some(axis) = (self.axes..tile.axes.len()).find(|&axis| tile.lens[axis] > 1) else {
            return false;
        };
        size <= 2
            && !self.has_heads
            && self.positions.total == tile.lens[..self.axes].iter().product()
            && tile.axes[axis].strides[SRC] == size as isize
            && tile.lens[axis] % WORDS_AT_ONCE == 0
            && tile.alignment_across(axis) >= 4
    }

    pub fn edges(&self) -> usize {
        self.positions.total - PICKS * self.words
    }
}
