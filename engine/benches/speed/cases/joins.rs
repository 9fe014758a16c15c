//! Batches that join several sources into one packed destination.

use fastrand::Rng;
use gpu_memcpy::Layout;

use super::{Case, log_uniform, packed, permuted};
use crate::support::Sample;

/// Each source starts at a multiple of 512 bytes, as a tensor of its own would.
fn join(name: &str, element_size: usize, axis: usize, sources: Vec<Layout>) -> Case {
    let mut whole = sources[0].shape().to_vec();
    whole[axis] = sources.iter().map(|source| source.shape()[axis]).sum();
    let (mut start, mut skipped) = (0, 0);
    let part = |source: Layout| {
        let end = start + source.shape()[axis];
        let mut sample = Sample::between(
            element_size,
            [source, packed(&whole).slice(axis, start..end, 1).unwrap()],
        );
        sample.sides[0].skipped = skipped;
        (start, skipped) = (end, sample.len(0).next_multiple_of(512));
        sample
    };
    let samples: Vec<_> = sources.into_iter().map(part).collect();
    Case { joined_axis: axis, samples: samples.clone(), ..Case::of(name, samples[0].clone()) }
}

/// Narrow rows side by side, as for complex numbers or colour planes.
fn stack(count: usize, element_size: usize, width: usize, rows: usize) -> Case {
    let name = format!("{count} of [{rows}, {width}] of {element_size}, on the last axis");
    join(&name, element_size, 1, vec![packed(&[rows, width]); count]).with_target(0.75)
}

pub fn joins() -> Vec<Case> {
    let all = |count: usize, layout: fn(usize) -> Layout| (0..count).map(layout).collect();
    vec![
        join(
            "1,000 of [1 to 97, 768], on axis 0",
            2,
            0,
            all(1000, |index| packed(&[1 + index * 37 % 97, 768])),
        )
        .with_target(0.85),
        join(
            "8 of [32, 56, 56, 32 to 88], on the last axis",
            2,
            3,
            all(8, |index| packed(&[32, 56, 56, 32 + 8 * index])),
        )
        .with_target(0.85),
        join(
            "40 of [65536, 3 to 19], on the last axis",
            2,
            1,
            all(40, |index| packed(&[65_536, 3 + index * 7 % 17])),
        )
        .with_target(0.5),
        join(
            "64 transposed of [300 to 363, 512], on axis 0",
            2,
            0,
            all(64, |index| permuted(&[512, 300 + index], &[1, 0])),
        )
        .with_target(0.7),
        stack(2, 2, 1, 1 << 22),
        stack(3, 1, 1, 3840 * 2160),
        stack(4, 1, 3, 1 << 22),
        stack(3, 2, 3, 1 << 22),
    ]
}

/// 2 to 500 sources of 4 to 100 MB in all, on the first, the middle or the last of three axes. One join in five stacks 2 to 4 sources whose rows have 1, 2, 3 or 6 bytes.
pub fn random_join(rng: &mut Rng) -> Case {
    if rng.u8(..5) == 0 {
        let (count, (size, width)) =
            (rng.usize(2..=4), rng.choice([(1, 1), (2, 1), (1, 3), (2, 3)]).unwrap());
        return stack(
            count,
            size,
            width,
            log_uniform(rng, 16_000_000, 100_000_000) / (count * size * width),
        );
    }
    loop {
        let (size, count, axis, are_like) =
            (1 << rng.u32(..3), log_uniform(rng, 2, 500), rng.usize(..3), rng.u8(..3) == 0);
        let unit = if rng.bool() { 8 } else { 1 };
        let shape =
            [log_uniform(rng, 1, 2000), log_uniform(rng, 1, 500), log_uniform(rng, 1, 200) * unit];
        let source = |_| {
            let mut own = shape;
            own[axis] += if are_like { 0 } else { rng.usize(..=shape[axis]) / unit * unit };
            packed(&own)
        };
        let name = format!(
            "{count} {} {shape:?} of {size}, on axis {axis}",
            if are_like { "of" } else { "from" }
        );
        let case = join(&name, size, axis, (0..count).map(source).collect());
        if (4_000_000..100_000_000).contains(&case.flat_bytes()) {
            return case;
        }
    }
}
