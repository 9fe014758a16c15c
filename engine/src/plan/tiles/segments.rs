//! Cuts a tile into segments, which are the stretches of the destination that a kernel writes.

use super::LINE_BYTES;
use super::parameter::Digits;
use super::size::{Tile, even_part};
use crate::plan::BLOCK_THREADS;
use crate::shape::DST;

/// Each word of a segment needs its own thread, and a misaligned segment touches one extra word.
/// The kernel that writes to the host has no such limit.
const MOST_SEGMENT_BYTES: usize = 4 * (BLOCK_THREADS as usize - 1);

pub(super) struct Segments {
    /// Finds each segment within the tile.
    pub starts: Digits,
    /// Finds each element within a segment.
    pub positions: Digits,
    /// The words of 4 bytes that the kernel visits for each segment.
    pub words: usize,
    /// Whether every segment starts and ends at a multiple of 4 bytes.
    pub is_aligned: bool,
}

impl Segments {
    /// `start_bits` has every bit that is set in the destination's address, at any of its offsets.
    /// This returns `None` if the tile has more axes than the kernel can count.
    pub fn cut(
        tile: &Tile,
        shared_strides: &[isize],
        element_size: usize,
        start_bits: usize,
        is_to_host: bool,
    ) -> Option<Self> {
        let run = tile.destination_run();
        let [mut starts, mut positions] = [Digits::new(); 2];
        let mut dst_bits = tile.low_bits(DST, start_bits, |axis| axis < run.axes);
        for (index, (axis, &len)) in tile.axes.iter().zip(tile.lens.iter()).enumerate() {
            let (shared, dst) = (shared_strides[index], axis.strides[DST]);
            // A segment is the destination's whole run. If that is too long, it is cut into equal parts.
            let bytes = positions.total as usize * element_size;
            let in_segment = match index < run.axes && dst as usize == bytes {
                true if is_to_host || bytes * len <= MOST_SEGMENT_BYTES => len,
                true => even_part(
                    len,
                    (MOST_SEGMENT_BYTES / 2 / bytes).max(1),
                    tile.sector_period(index),
                ),
                false => 1,
            };
            positions.push(in_segment, 1, shared, 0)?;
            starts.push(len, in_segment, shared, dst)?;
            if in_segment < len {
                dst_bits |= (dst as usize * in_segment) | (dst as usize * (len - in_segment));
            }
        }
        let bytes = positions.total as usize * element_size;
        let is_aligned = (dst_bits | bytes) % 4 == 0;
        let words = if is_to_host {
            // The link to the host is slow for partial lines, so each warp writes one aligned line.
            (bytes + LINE_BYTES - 1).next_multiple_of(LINE_BYTES) / 4
        } else if is_aligned {
            bytes / 4
        } else {
            (bytes + 4 - element_size).div_ceil(4)
        };
        Some(Self { starts, positions, words, is_aligned })
    }
}
