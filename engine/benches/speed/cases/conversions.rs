//! Copies that change the type of their elements.

use fastrand::Rng;
use gpu_memcpy::Scalar::*;
use gpu_memcpy::{Layout, Scalar};

use super::{Case, packed, permuted, to_packed};
use crate::support::{Rules, SCALARS, random_layout, random_shape};

fn converting(name: &str, src: Layout, scalars: [Scalar; 2], axis: Option<usize>) -> Case {
    let scales = (0..axis.map_or(0, |axis| src.shape()[axis]))
        .map(|channel| [0.017 + channel as f32 / 1000.0, -2.0])
        .collect();
    let rules = Rules { is_cast: axis.is_none(), ..Rules::default() };
    Case::of(name, to_packed(1, src).converting(scalars, axis, scales).with_rules(rules))
}

fn flat_cast(elements: usize, scalars @ [from, to]: [Scalar; 2]) -> Case {
    converting(&format!("[{elements}], {from:?} to {to:?}"), packed(&[elements]), scalars, None)
        .with_target(0.9)
}

/// A flat cast between two different types, which reads and writes 64 to 256 MB in all.
pub fn random_cast(rng: &mut Rng) -> Case {
    let mut scalars = SCALARS;
    rng.shuffle(&mut scalars);
    flat_cast(
        rng.usize(64_000_000..256_000_000) / (scalars[0].size() + scalars[1].size()),
        [scalars[0], scalars[1]],
    )
}

pub fn conversions() -> Vec<Case> {
    vec![
        converting("[8192, 8192], f32 to bf16", packed(&[8192, 8192]), [F32, BF16], None)
            .with_target(0.95),
        converting("[8192, 8192], bf16 to f32", packed(&[8192, 8192]), [BF16, F32], None)
            .with_target(0.95),
        converting(
            "[14336, 4096] transposed, f32 to bf16",
            permuted(&[14_336, 4096], &[1, 0]),
            [F32, BF16],
            None,
        )
        .with_target(0.9),
        converting(
            "[256, 448, 448, 3] u8 to planar f16, scaled",
            permuted(&[256, 448, 448, 3], &[0, 3, 1, 2]),
            [U8, F16],
            Some(1),
        )
        .with_target(0.88),
        converting(
            "[8, 3, 2160, 3840] f16 to interleaved u8",
            permuted(&[8, 3, 2160, 3840], &[0, 2, 3, 1]),
            [F16, U8],
            None,
        )
        .with_target(0.88),
        converting(
            "[30000000, 2] i16 to planar f32",
            permuted(&[30_000_000, 2], &[1, 0]),
            [I16, F32],
            None,
        )
        .with_target(0.92),
        flat_cast(4096 * 4096, [F8E4M3, BF16]),
        flat_cast(1 << 26, [BF16, F8E4M3]),
        flat_cast(1 << 26, [U8, Bool]),
        flat_cast(1 << 24, [I64, F32]),
        flat_cast(1 << 24, [F64, F16]),
        flat_cast(1 << 24, [U32, I64]),
    ]
}

/// A dense view of 16 to 48 million elements, with 1 to 4 axes in any order, between two different types.
pub fn random_conversion(rng: &mut Rng, scalars: &[Scalar]) -> Case {
    let (axes, elements, mut scalars) =
        (rng.usize(1..=4), rng.usize(16_000_000..48_000_000), scalars.to_vec());
    rng.shuffle(&mut scalars);
    let shape = random_shape(rng, axes, elements);
    let (src, axis) =
        (random_layout(rng, &shape, false), shape.iter().position(|len| (2..=4).contains(len)));
    converting(
        &format!("{shape:?} by {:?}, {:?} to {:?}", src.strides(), scalars[0], scalars[1]),
        src,
        [scalars[0], scalars[1]],
        axis,
    )
}
