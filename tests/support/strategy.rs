//! Valid copies for the property tests.

use gpu_memcpy_sys::Operand;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::case::Geometry;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// A region inside a buffer, in elements, rows and slices.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub origin: [usize; 3],
    /// Spare elements after each row, and spare rows after each slice.
    pub padding: [usize; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub element_size: usize,
    pub extent: [usize; 3],
    pub src: Placement,
    pub dst: Placement,
}

impl Shape {
    pub fn bytes(&self) -> [usize; 3] {
        [self.extent[0] * self.element_size, self.extent[1], self.extent[2]]
    }

    pub fn geometry(&self, Placement { origin: [x, y, z], padding }: Placement) -> Geometry {
        let pitch = (x + self.extent[0] + padding[0]) * self.element_size;
        ([x * self.element_size, y, z], [pitch, y + self.extent[1] + padding[1]])
    }

    /// The size of a buffer of whole slices.
    pub fn len(&self, placement: Placement) -> usize {
        let ([.., z], [pitch, rows]) = self.geometry(placement);
        pitch * rows * (z + self.extent[2])
    }

    pub fn place<'a>(&self, operand: Operand<'a>, placement: Placement) -> Operand<'a> {
        let (_, [pitch, rows]) = self.geometry(placement);
        operand.pitch(pitch).slice_height(rows).at(placement.origin)
    }
}

pub fn shape() -> impl Strategy<Value = Shape> {
    let placement = || {
        ([0..3_usize, 0..3, 0..2], [0..4_usize, 0..3])
            .prop_map(|(origin, padding)| Placement { origin, padding })
    };
    (prop::sample::select(&[1_usize, 2, 4][..]), [1..9_usize, 1..5, 1..4], placement(), placement())
        .prop_map(|(element_size, extent, src, dst)| Shape { element_size, extent, src, dst })
}
