use fastrand::Rng;

use super::*;

/// The source and destination addresses of each byte, sorted.
fn bytes_of(start: [usize; 2], width: usize, axes: &[Axis]) -> Vec<[usize; 2]> {
    let rows = (0..axes.iter().map(|axis| axis.len).product()).map(|row| offset_of(axes, row));
    let bytes =
        rows.flat_map(|row| (0..width).map(move |x| add_offset(start, row).map(|at| at + x)));
    sorted(bytes.collect())
}

fn sorted(mut bytes: Vec<[usize; 2]>) -> Vec<[usize; 2]> {
    bytes.sort_unstable();
    bytes
}

fn bytes(region: &Region) -> Vec<[usize; 2]> {
    bytes_of(region.start, region.width, &region.axes)
}

/// A copy whose sides lie close together, so that they often overlap.
fn random(rng: &mut Rng) -> ([usize; 2], usize, Vec<Axis>) {
    let width = rng.usize(1..4);
    let mut axes: Vec<_> =
        (0..rng.usize(..5)).map(|_| Axis { len: rng.usize(1..5), strides: [0; 2] }).collect();
    for side in [SRC, DST] {
        let mut stride = width as isize;
        for axis in &mut axes {
            stride += rng.isize(0..2) * rng.isize(0..9);
            axis.strides[side] = stride * rng.choice([1, 1, 1, -1, side as isize]).unwrap();
            stride *= axis.len as isize;
        }
        if rng.bool() {
            rng.shuffle(&mut axes);
        }
    }
    ([1 << 20, (1 << 20) + rng.usize(..60)], width, axes)
}

#[test]
fn the_normal_form_its_pieces_and_its_overlap_agree_with_a_plain_loop() {
    let mut rng = Rng::with_seed(1);
    let mut overlaps = 0;
    for _ in 0..5000 {
        let (start, width, axes) = random(&mut rng);
        let (region, expected) =
            (Region::new(start, width, axes.iter().copied()), bytes_of(start, width, &axes));
        assert_eq!(bytes(&region), expected, "{axes:?}");
        assert!(
            region
                .axes
                .iter()
                .all(|axis| axis.len > 1 && axis.strides[DST] >= region.width as isize)
        );
        assert!(region.axes.windows(2).all(|pair| pair[0].strides[DST] < pair[1].strides[DST]
            && !pair[0].is_continued_by(&pair[1])));

        let (limit, most_axes) = (rng.usize(1..200), rng.usize(1..5));
        let pieces: Vec<_> = region.pieces(limit, most_axes, rng.usize(..2)).collect();
        assert!(pieces.iter().all(|piece| piece.bytes() <= limit && piece.axes.len() <= most_axes));
        assert_eq!(sorted(pieces.iter().flat_map(bytes).collect()), expected);

        let shares = expected
            .iter()
            .any(|[_, dst]| expected.binary_search_by_key(dst, |pair| pair[SRC]).is_ok());
        assert_eq!(
            region.overlap(),
            if shares { Overlap::Proven } else { Overlap::None },
            "{region:?}"
        );
        overlaps += usize::from(shares);
    }
    assert!((500..4500).contains(&overlaps), "{overlaps}");
}
