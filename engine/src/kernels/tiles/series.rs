//! Shares out the tiles of a lone job among blocks. Those of one block are its series.

use crate::facts::Machine;

/// A block's table of tiles has room for this many.
pub const LONGEST_SERIES: usize = 16;

/// A multiprocessor has registers for this many blocks.
const MOST_RESIDENT_BLOCKS: usize = 5;

/// Going through one axis in the set-up is worth saving if a block would otherwise write less than this.
const BYTES_FOR_AXIS: usize = 4 << 10;

/// A block finds its tiles and their positions only once, which takes longer the more `axes` those have. But blocks
/// that move one tile each keep the memory busier.
pub fn best_length(tile_bytes: usize, axes: usize) -> usize {
    (BYTES_FOR_AXIS * axes / tile_bytes).clamp(1, LONGEST_SERIES / 2)
}

/// The blocks that the GPU runs at once, which are called a wave.
pub fn resident_blocks(shared_bytes: usize, machine: &Machine) -> usize {
    (machine.shared_bytes / shared_bytes).clamp(1, MOST_RESIDENT_BLOCKS) * machine.multiprocessors
}

/// A last wave of only a few blocks would leave the GPU idle, so the other waves take its tiles. That can make
/// a series up to twice its best length.
pub fn blocks(tiles: usize, best_length: usize, wave: usize) -> usize {
    ((tiles / best_length / wave).max(1) * wave).min(tiles)
}

#[test]
fn every_series_fits_its_table() {
    let longest = |(wave, axes): (usize, usize)| {
        (1..40 * wave)
            .map(move |tiles| tiles.div_ceil(blocks(tiles, best_length(1024, axes), wave)))
    };
    let cases = [1, 7, 660].into_iter().flat_map(|wave| (0..40).map(move |axes| (wave, axes)));
    assert_eq!(cases.flat_map(longest).max(), Some(LONGEST_SERIES));
}
