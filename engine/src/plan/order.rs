//! The order in which a kernel visits scattered pages of the host.
//!
//! A kernel that jumps about in a large pool of host memory is slower than one that walks through it.
//! A rough order is enough, and takes the CPU much less time than a sort does.

use crate::shape::Offset;

/// The offsets' span is cut into at most this many ranges.
const RANGES: usize = 128;

/// Writes `offsets` to `ordered`, which is as long, range by range of their addresses on `side`.
pub fn order_roughly(offsets: &[Offset], side: usize, ordered: &mut [Offset]) {
    let (least, most) = offsets.iter().fold((isize::MAX, isize::MIN), |(least, most), offset| {
        (least.min(offset[side]), most.max(offset[side]))
    });
    let shift = (most.abs_diff(least) / RANGES + 1).next_power_of_two().ilog2();
    let range_of = |offset: &Offset| offset[side].abs_diff(least) >> shift;

    // Each entry is first the number of a range's offsets, and then the place for its next one.
    let mut next = [0; RANGES];
    offsets.iter().for_each(|offset| next[range_of(offset)] += 1);
    let mut total = 0;
    for entry in &mut next {
        (*entry, total) = (total, total + *entry);
    }
    for offset in offsets {
        let place = &mut next[range_of(offset)];
        ordered[*place] = *offset;
        *place += 1;
    }
}

#[test]
fn each_offset_is_kept_and_none_goes_back_further_than_one_range() {
    let mut rng = fastrand::Rng::with_seed(1);
    for reach in [0, 1, 63, 64, 1 << 34, isize::MAX] {
        for side in [0, 1] {
            let mut offsets = vec![[-reach; 2], [reach; 2]];
            offsets.extend((0..3000).map(|_| [(); 2].map(|()| rng.isize(-reach..=reach))));
            let mut ordered = vec![[7; 2]; offsets.len()];
            order_roughly(&offsets, side, &mut ordered);

            let widest_range = reach as usize / (RANGES / 4);
            for pair in ordered.windows(2) {
                let [before, after] = [pair[0][side], pair[1][side]];
                assert!(before <= after || before.abs_diff(after) <= widest_range);
            }
            offsets.sort();
            ordered.sort();
            assert!(offsets == ordered);
        }
    }
}
