//! Shared memory has 32 banks, and the reads that a warp makes from one bank wait for each other. A
//! swizzle spreads them out: it XORs some high bits of each offset into the bits that choose the bank.

use super::segments::{CHANNEL_SHIFT, PICKS, Segments, WORDS_AT_ONCE};

/// Its mask is 0, so it changes no offset.
const NONE: [u32; 2] = [2, 0];

/// Each is a shift and a mask. Every shift is at least 2, so the words of a chunk stay in one chunk.
const SWIZZLES: [[u32; 2]; 13] = [
    NONE,
    [7, 0x7C],
    [6, 0x7C],
    [5, 0x7C],
    [8, 0x7C],
    [4, 0x7C],
    [3, 0x7C],
    [2, 0x7C],
    [9, 0x7C],
    [5, 0x04],
    [5, 0x0C],
    [5, 0x1C],
    [5, 0x3C],
];

/// Tries each swizzle on the first read of the first warp, and assumes that all other reads are alike.
pub fn with_fewest_conflicts(segments: &Segments, origin: usize, reads_bytes: bool) -> [u32; 2] {
    let Segments { starts, positions, words, .. } = segments;
    let (step, in_segment, segment_step) =
        if *words > 0 { (PICKS, *words, WORDS_AT_ONCE) } else { (1, positions.total, 1) };
    let mut offsets = [0_u32; 32];
    let places = in_segment.min(offsets.len());
    let (first, others) = offsets.split_at_mut(places);
    for (place, offset) in first.iter_mut().enumerate() {
        *offset = (origin as u32).wrapping_add_signed(positions.shared_offset(place * step));
    }
    for (segment, number) in others.chunks_mut(places).zip(1..) {
        let start = starts.shared_offset(number * segment_step);
        for (offset, in_first) in segment.iter_mut().zip(&*first) {
            *offset = in_first.wrapping_add_signed(start);
        }
    }
    let offsets = offsets.map(|offset| offset % (1 << CHANNEL_SHIFT));
    // The result is `None` as soon as it is no better than `to_beat`.
    let reads_of_busiest_bank = |[shift, mask]: [u32; 2], to_beat: u8| {
        let (mut last_words, mut counts) = ([u32::MAX; 32], [0_u8; 32]);
        for offset in offsets {
            let word = (offset ^ offset >> shift & mask) / 4;
            let bank = word as usize % 32;
            // Threads that read the same word do not wait for each other.
            counts[bank] += u8::from(last_words[bank] != word);
            last_words[bank] = word;
            if counts[bank] >= to_beat {
                return None;
            }
        }
        counts.into_iter().max()
    };
    let mut best = (u8::MAX, NONE);
    for swizzle in SWIZZLES {
        best = reads_of_busiest_bank(swizzle, best.0).map_or(best, |reads| (reads, swizzle));
        // For a read of one byte, the instructions for a swizzle cost more than waiting for one read.
        if best.0 == 1 || best == (2, NONE) && reads_bytes && swizzle == NONE {
            break;
        }
    }
    best.1
}
