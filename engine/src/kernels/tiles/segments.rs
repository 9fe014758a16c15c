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

#[derive(Clone)]
pub struct Segments {
    /// Finds each segment within the tile.
    pub starts: DigitList,
    /// Finds each element within a segment, which lies along this many of the tile's first axes.
    pub positions: DigitList,
    pub axes: usize,
    /// Whether each segment is a whole run of the destination.
    pub is_whole: bool,
    /// An alignment of every segment, up to that of a sector.
    pub alignment: usize,
    /// The words in each segment, and the alignment of the first.
    pub words: usize,
    pub word_alignment: usize,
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
    /// Segments of up to `most_positions`, in tiles that do not overlap. This returns `None` if an axis is longer
    /// than the kernel can count.
    pub fn cut(tile: &Tile, shared_strides: &[isize], most_positions: usize) -> Option<Self> {
        let run = tile.destination_run();
        let [mut starts, mut positions] = [DigitList::new(), DigitList::new()];
        let mut dst_bits = tile.low_bits(DST, tile.dst_start_bits, |axis| axis < run.axes);
        let (mut is_whole, mut axes) = (true, 0);
        for (index, (axis, &len)) in tile.axes.iter().zip(&tile.lens).enumerate() {
            let shared =
                shared_strides[index].wrapping_add(isize::from(axis.channel_step) << CHANNEL_SHIFT);
            let dst = axis.strides[DST];
            // A segment is the destination's whole run. If that is too long, it is cut into equal parts.
            let in_segment = match most_positions / positions.total {
                _ if index >= run.axes || !is_whole => 1,
                room if room >= len => len,
                room => {
                    // Whole words keep the later segments as well aligned as the first.
                    let steps_for_word = match dst_bits % (PICKS * tile.element_sizes[DST]) {
                        0 => PICKS >> (positions.total | PICKS).trailing_zeros(),
                        _ => 1,
                    };
                    even_part(len, (room - room % steps_for_word).max(1), tile.sector_period(index))
                }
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
        let mut segments = Self {
            starts,
            positions,
            axes,
            is_whole,
            alignment: 1 << (dst_bits | SECTOR_BYTES).trailing_zeros(),
            words: 0,
            word_alignment: 1,
            overlap: None,
        };
        if !tile.has_gaps {
            segments.align_words(tile, PICKS * tile.element_sizes[DST]);
        }
        Some(segments)
    }

    /// Makes the words those bytes that are sure to be whole multiples of `unit` in every segment.
    fn align_words(&mut self, tile: &Tile, unit: usize) {
        let size = tile.element_sizes[DST];
        let covered =
            (self.positions.total * size).saturating_sub(unit.saturating_sub(self.alignment));
        self.words = covered / unit * unit / (PICKS * size);
        self.word_alignment = if self.words > 0 { unit } else { 1 };
    }

    /// The same in tiles that overlap, so that each writes only whole multiples of `unit` bytes. This returns
    /// `None` if they do so already, or cannot.
    pub fn overlapping(&self, tile: &Tile, unit: usize) -> Option<Self> {
        let may_overlap = self.is_whole && !tile.has_gaps && self.alignment < unit;
        let axis = self.axes.checked_sub(1).filter(|&axis| may_overlap && tile.cuts(axis))?;
        let (mut segments, whole, len) = (self.clone(), tile.axes[axis].len, tile.lens[axis]);
        segments.align_words(tile, unit);
        // The alignments of runs and segments were worked out for tiles that start at multiples of this.
        let multiple = 1 << (whole | len | tile.sector_period(axis)).trailing_zeros();
        let covered = segments.words * PICKS * tile.element_sizes[DST];
        let step = covered / tile.axes[axis].strides[DST] as usize / multiple * multiple;
        segments.overlap = Some(Overlap { axis, step });
        let is_used_enough =
            || 100 * whole >= LEAST_PERCENT_USED * segments.tiles_along(tile, axis) * len;
        ((1..len).contains(&step) && is_used_enough()).then_some(segments)
    }

    pub fn has_heads(&self) -> bool {
        self.alignment < self.word_alignment
    }

    /// The distance from one tile to the next along an axis.
    pub fn step(&self, tile: &Tile, axis: usize) -> usize {
        self.overlap.filter(|overlap| overlap.axis == axis).map_or(tile.lens[axis], |it| it.step)
    }

    /// The number of tiles along an axis.
    pub fn tiles_along(&self, tile: &Tile, axis: usize) -> usize {
        (tile.axes[axis].len - tile.lens[axis]).div_ceil(self.step(tile, axis)) + 1
    }

    /// Whether the segments that a thread writes at once start side by side in aligned words of the source.
    pub fn are_neighbours(&self, tile: &Tile) -> bool {
        let size = tile.element_sizes[SRC];
        let Some(axis) = (self.axes..tile.axes.len()).find(|&axis| tile.lens[axis] > 1) else {
            return false;
        };
        size <= 2
            && !self.has_heads()
            && self.positions.total == tile.lens[..self.axes].iter().product()
            && tile.axes[axis].strides[SRC] == size as isize
            && tile.lens[axis] % WORDS_AT_ONCE == 0
            && tile.alignment_across(axis) >= 4
    }

    pub fn edges(&self) -> usize {
        self.positions.total - PICKS * self.words
    }
}
