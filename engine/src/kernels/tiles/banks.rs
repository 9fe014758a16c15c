//! Estimates how many passes through the banks of shared memory it takes to transpose a tile.

use super::runs::{Roles, Runs};
use crate::kernels::rows::WARP_THREADS;
use crate::shape::{DST, SRC};

/// The passes of one way to share out a tile's axes.
pub struct Passes {
    /// The size of an element, if the tile is transposed by words.
    packed_element_bytes: Option<usize>,
    store_conflicts: usize,
}

impl Passes {
    pub fn new(runs: &Runs, roles: &Roles<'_>, is_by_words: bool) -> Self {
        let packed_element_bytes = is_by_words.then_some(runs.sizes[SRC]);
        let spacing = packed_element_bytes.map_or(1, |size| 4 / size);
        Self { packed_element_bytes, store_conflicts: store_conflicts(runs, roles, spacing) }
    }

    /// The passes for one source run that has this many columns.
    pub fn for_run(&self, columns: usize) -> f32 {
        let of_threads = match self.packed_element_bytes {
            None => columns * (1 + self.store_conflicts),
            Some(size) => {
                let lanes = lanes_for_words(columns * size);
                // A warp that has lanes of two runs takes a pass for each run.
                let in_warps =
                    lanes + WARP_THREADS - (1 << (lanes | WARP_THREADS).trailing_zeros());
                lanes + in_warps * (2 + self.store_conflicts)
            }
        };
        of_threads as f32 / WARP_THREADS as f32
    }
}

/// The threads that transpose one source run by words. The runs of a warp's lanes would conflict in the banks of shared
/// memory, so a run that nearly fills some warps gets them to itself.
pub fn lanes_for_words(run_bytes: usize) -> usize {
    let (lanes, in_warps) =
        (run_bytes.div_ceil(4), run_bytes.div_ceil(4).next_multiple_of(WARP_THREADS));
    if 4 * lanes >= 3 * in_warps { in_warps } else { lanes }
}

/// About how many passes through the banks of shared memory a warp takes to store into the destination's image.
/// Neighbouring threads have columns that are `spacing` apart.
fn store_conflicts(runs: &Runs, roles: &Roles<'_>, spacing: usize) -> usize {
    const BANKS_BYTES: usize = 128;
    let (mut adjoining, mut columns, mut stride_bits) = (1, 1, BANKS_BYTES);
    for &number in roles.whole_columns.iter().chain(roles.across) {
        let (len, is_shared) =
            (runs.axis(number).len, roles.is_shared(number) || roles.down.contains(&number));
        // Runs lie an odd number of chunks apart.
        let stride =
            if is_shared { runs.image_stride(number) * spacing.div_ceil(columns) } else { 16 };
        match stride == adjoining * runs.sizes[DST] && adjoining == columns {
            true => adjoining *= len,
            false if columns < WARP_THREADS * spacing && len > 1 => stride_bits |= stride,
            false => {}
        }
        columns *= len;
    }
    (WARP_THREADS.div_ceil(adjoining) << stride_bits.trailing_zeros()).div_ceil(BANKS_BYTES)
}
