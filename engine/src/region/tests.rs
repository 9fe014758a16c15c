use fastrand::Rng;
use gpu_memcpy_sys::Transfer;

use super::*;

/// Two buffers and an unmerged copy between them, for tests of anything that moves a region.
pub struct Sample {
    pub src: Linear,
    pub dst: Linear,
    pub extent: [usize; 3],
    _source: Vec<u8>,
    target: Vec<u8>,
    expected: Vec<u8>,
}

impl Sample {
    pub fn random(rng: &mut Rng) -> Self {
        let unit = 1 << rng.usize(..5);
        let most = rng
            .choice([[3, 300, 3], [40, 9, 40], [1100, 5, 2], [20, 1, 30], [9000, 1, 1]])
            .unwrap();
        Self::new(rng, unit, most)
    }

    /// Widths, offsets and paddings are multiples of `unit`.
    pub fn new(rng: &mut Rng, unit: usize, most: [usize; 3]) -> Self {
        let [width, height, depth] = most.map(|most| rng.usize(1..=most));
        let extent = [width.next_multiple_of(unit), height, depth];
        let [mut src, mut dst] = [(); 2].map(|()| {
            let mut gap = |most| if rng.bool() { 0 } else { rng.usize(..most) };
            let pitch = extent[0] + gap(20) * unit;
            Linear { address: 32 + gap(20) * unit, pitch, slice_pitch: pitch * (height + gap(3)) }
        });
        let mut source = vec![0; src.address + src.span(extent)];
        rng.fill(&mut source);
        let mut target = vec![0xFF; dst.address + dst.span(extent) + 32];
        let mut expected = target.clone();
        for origin in (0..depth).flat_map(|z| (0..height).map(move |y| [0, y, z])) {
            expected[dst.at(origin).address..][..extent[0]]
                .copy_from_slice(&source[src.at(origin).address..][..extent[0]]);
        }
        src.address += source.as_ptr().expose_provenance();
        dst.address += target.as_mut_ptr().expose_provenance();
        Self { src, dst, extent, _source: source, target, expected }
    }

    pub fn region(&self) -> Region {
        Region::merged(self.src, self.dst, self.extent)
    }

    #[track_caller]
    pub fn assert_copied(&self) {
        assert!(self.target == self.expected, "{:?}", self.region());
    }
}

/// A region with made-up addresses. Each side is its pitch and slice height.
pub fn shape(extent: [usize; 3], src: [usize; 2], dst: [usize; 2]) -> Region {
    let side =
        |address, [pitch, rows]: [usize; 2]| Linear { address, pitch, slice_pitch: pitch * rows };
    Region::merged(side(1 << 40, src), side(1 << 41, dst), extent)
}

#[test]
fn dimensions_merge_only_where_both_sides_are_contiguous() {
    for (src, dst, merged) in [
        ([8, 4], [8, 4], [96, 1, 1]),
        ([8, 4], [8, 5], [32, 3, 1]),
        ([9, 4], [8, 4], [8, 12, 1]),
        ([9, 4], [8, 5], [8, 4, 3]),
    ] {
        assert_eq!(shape([8, 4, 3], src, dst).extent, merged);
    }
    assert_eq!(shape([8, 1, 3], [9, 4], [8, 1]).extent, [8, 3, 1]);
}

#[test]
fn pieces_of_a_merged_region_are_the_same_copy() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..1000 {
        let (sample, limit) = (Sample::random(&mut rng), rng.usize(20..3000));
        let mut bytes = 0;
        for piece in sample.region().pieces(limit) {
            assert!(piece.bytes() <= limit);
            bytes += piece.bytes();
            let transfer =
                Transfer::try_from(&piece.descriptor([CUmemorytype::Host, CUmemorytype::Device]))
                    .unwrap();
            assert_eq!(Region::of(&transfer.into()), piece);
            // SAFETY: both sides are within the sample's vectors.
            unsafe { transfer.run_on_host() }.unwrap();
        }
        assert_eq!(bytes, sample.extent.iter().product::<usize>());
        sample.assert_copied();
    }
}
