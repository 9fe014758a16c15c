//! Shared memory has 32 banks, and a warp's picks from one bank wait for each other. A swizzle
//! folds some high bits of each offset into those that choose the bank.

use super::Parameter;

/// Each is a shift and a mask. A shift of at least 2 keeps the words of a chunk together.
const SWIZZLES: [[u32; 2]; 12] = [
    [2, 0],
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

/// Tries each swizzle on the first pick of the first warp, which stands for all the others.
pub fn with_fewest_conflicts(job: &Parameter) -> [u32; 2] {
    let offsets: [u32; 32] = std::array::from_fn(|lane| {
        let (lane, words) = (lane as u32, job.words_per_segment.value);
        let position = (lane % words * 4 / job.element_size).min(job.positions.total - 1);
        let offset =
            job.positions.shared_offset(position) + job.segments.shared_offset(lane / words);
        job.element_origin.wrapping_add_signed(offset)
    });
    let waits = |&[shift, mask]: &[u32; 2]| {
        let (mut words, mut counts) = ([u32::MAX; 32], [0; 32]);
        for word in offsets.map(|offset| (offset ^ offset >> shift & mask) / 4) {
            let bank = word as usize % 32;
            // Lanes that pick from the same word do not wait.
            counts[bank] += u32::from(words[bank] != word);
            words[bank] = word;
        }
        counts.into_iter().max()
    };
    // For bytes, a swizzle's own instructions cost more than one wait does.
    if job.element_size == 1 && waits(&SWIZZLES[0]) <= Some(2) {
        return SWIZZLES[0];
    }
    SWIZZLES.into_iter().min_by_key(waits).unwrap_or(SWIZZLES[0])
}
