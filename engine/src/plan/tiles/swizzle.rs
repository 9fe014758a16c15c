//! Shared memory has 32 banks, and the reads that a warp makes from one bank wait for each other. A
//! swizzle spreads them out: it XORs some high bits of each offset into the bits that choose the bank.

use super::Parameter;

/// Its mask is 0, so it changes no offset.
pub const NONE: [u32; 2] = [2, 0];

/// Each is a shift and a mask. Every shift is at least 2, so the words of a chunk stay in one chunk.
const SWIZZLES: [[u32; 2]; 12] = [
    NONE,
    [5, 0x7C],
    [6, 0x7C],
    [7, 0x7C],
    [4, 0x7C],
    [3, 0x7C],
    [2, 0x7C],
    [8, 0x7C],
    [5, 0x04],
    [5, 0x0C],
    [5, 0x1C],
    [5, 0x3C],
];

/// Tries each swizzle on the first read of the first warp, and assumes that all other reads are alike.
pub fn with_fewest_conflicts(job: &Parameter) -> [u32; 2] {
    let offsets: [u32; 32] = std::array::from_fn(|lane| {
        let (lane, words) = (lane as u32, job.words_per_segment.value);
        let position = (lane % words * 4 / job.element_size).min(job.positions.total - 1);
        let offset =
            job.positions.shared_offset(position) + job.segments.shared_offset(lane / words);
        job.element_origin.wrapping_add_signed(offset)
    });
    let reads_of_busiest_bank = |&[shift, mask]: &[u32; 2]| {
        let (mut words, mut counts) = ([u32::MAX; 32], [0; 32]);
        for word in offsets.map(|offset| (offset ^ offset >> shift & mask) / 4) {
            let bank = word as usize % 32;
            // Threads that read the same word do not wait for each other.
            counts[bank] += u32::from(words[bank] != word);
            words[bank] = word;
        }
        counts.into_iter().max()
    };
    // With elements of one byte, the instructions for a swizzle cost more than waiting for one read.
    if job.element_size == 1 && reads_of_busiest_bank(&NONE) <= Some(2) {
        return NONE;
    }
    SWIZZLES.into_iter().min_by_key(reads_of_busiest_bank).unwrap_or(NONE)
}
