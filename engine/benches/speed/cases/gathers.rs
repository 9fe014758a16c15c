//! Gathers and scatters.

use fastrand::Rng;
use gpu_memcpy::Scalar;

use super::{Case, log_uniform, packed, permuted};
use crate::support::{Memory, Sample, Selection};

/// Gathers `count` random entries along an axis of `table`, or scatters to as many different ones.
fn selecting(
    rng: &mut Rng,
    element_size: usize,
    table: &[usize],
    [axis, count]: [usize; 2],
    is_scatter: bool,
) -> Sample {
    let (mut shape, mut indices): (Vec<_>, Vec<_>) =
        (table.into(), (0..if is_scatter { table[axis] } else { count } as i64).collect());
    match is_scatter {
        true => rng.shuffle(&mut indices),
        false => indices.fill_with(|| rng.i64(0..table[axis] as i64)),
    }
    indices.truncate(count);
    shape[axis] = count;
    let mut sample = Sample {
        selected_axis: axis,
        ..Sample::between(element_size, [packed(&shape), packed(table)])
    };
    // PyTorch scatters only by 64-bit indices.
    sample.sides[1].selection = Some(Selection::by(indices, if is_scatter { 8 } else { 4 }));
    if is_scatter { sample } else { sample.reversed() }
}

/// Each of `rows` rows of `len` elements gives `count` elements, by 64-bit indices of its own.
fn along_rows(rng: &mut Rng, element_size: usize, [rows, len, count]: [usize; 3]) -> Case {
    let mut scatter = Sample {
        selected_axis: 1,
        ..Sample::between(element_size, [packed(&[rows, count]), packed(&[rows, len])])
    };
    let indices = (0..rows * count).map(|_| rng.i64(0..len as i64)).collect();
    scatter.sides[1].selection = Some(Selection::along(indices, 8, packed(&[rows, count])));
    Case::of(
        &format!("{count} elements of each row of [{rows}, {len}] of {element_size}"),
        scatter.reversed(),
    )
}

/// The same copy through `select`.
fn checked(mut sample: Sample) -> Sample {
    if let Some(Selection::By { indices, .. }) = &sample.sides[0].selection {
        sample.sides[0].selection =
            Some(Selection::Checked(indices.iter().map(|index| *index as usize).collect()));
    }
    sample
}

pub fn gathers() -> Vec<Case> {
    let mut rng = Rng::with_seed(0);
    let mut gather =
        |size, table: &[usize], axis, count| selecting(&mut rng, size, table, [axis, count], false);
    let (elements, rows) = (gather(4, &[1000], 0, 10_000_000), gather(2, &[4096, 5120], 0, 4096));
    let mut channels = gather(1, &[2160, 3840, 4], 2, 3);
    channels.sides[0].selection = Some(Selection::Checked(vec![2, 1, 0]));
    let mut transposed = gather(2, &[1024, 50_000], 1, 32_768);
    transposed.sides[0].layout = permuted(&[50_000, 1024], &[1, 0]);
    let widened =
        gather(2, &[1 << 22, 9], 0, 1 << 21).converting([Scalar::F16, Scalar::F32], None, vec![]);
    let mut slots = selecting(&mut Rng::with_seed(0), 2, &[1 << 16, 8, 128], [0, 1 << 14], true);
    slots.sides[1].layout = permuted(&[1 << 12, 8, 128, 16], &[0, 3, 1, 2]);
    if let Some(Selection::By { axes, .. }) = &mut slots.sides[1].selection {
        *axes = 2;
    }
    let from = |index_memory, name, sample: &Sample| Case {
        index_memory,
        ..Case::of(name, sample.clone())
    };
    vec![
        Case::of("10⁷ i32 from 1,000", elements.clone()),
        from(Memory::Pinned, "the same, by pinned indices", &elements),
        from(Memory::Pageable, "the same, by pageable indices", &elements),
        Case::of("the same, by select", checked(elements)),
        Case::of("4,096 rows of [4096, 5120] bf16", rows.clone()),
        Case::of("the same, by select", checked(rows)),
        Case::of("4,096 columns of the same", gather(2, &[4096, 5120], 1, 4096)),
        Case::of("100 columns of [2¹⁸, 256] bf16", gather(2, &[1 << 18, 256], 1, 100)),
        Case::of("32,768 rows of [50000, 1024] bf16, transposed", transposed),
        Case::of("65,536 rows of [2²⁰, 64] bf16", gather(2, &[1 << 20, 64], 0, 1 << 16)),
        Case::of("3 channels of [2160, 3840, 4] u8", gather(1, &[2160, 3840, 4], 2, 3)),
        Case::of("channels 2, 1 and 0 of the same, by select", channels),
        Case::of("2²¹ rows of [2²², 9] f16, as f32", widened),
        Case::of("16,384 slots into a cache of [4096, 8, 128, 16] bf16", slots),
        along_rows(&mut Rng::with_seed(0), 2, [12_000, 512, 500]).with_target(0.85),
    ]
}

/// It moves 1 to 64 MB, in entries of 1 byte to 64 KiB, along an outer, a middle or the inner axis. One gather in eight has an index for each element.
pub fn random_gather(rng: &mut Rng) -> Case {
    if rng.u8(..8) == 0 {
        let (size, len) = (1 << rng.u32(..3), log_uniform(rng, 16, 4096));
        let count = rng.usize(len / 2..=len);
        let rows = log_uniform(rng, 1_000_000, 8_000_000) / count;
        return along_rows(rng, size, [rows, len, count]);
    }
    loop {
        let (size, bytes, is_scatter) =
            (1 << rng.u32(..3), log_uniform(rng, 1_000_000, 64_000_000), rng.u8(..3) == 0);
        let inner = if rng.u8(..4) == 0 { 1 } else { log_uniform(rng, 1, 65_536 / size) };
        let inner = if inner > 16 && rng.bool() { inner.next_multiple_of(16) } else { inner };
        let outer = if rng.bool() { 1 } else { log_uniform(rng, 2, 4096) };
        let count = bytes / size / inner / outer;
        let table = [
            outer,
            if is_scatter {
                count * log_uniform(rng, 1, 4)
            } else {
                log_uniform(rng, 2 + count / 1000, 2 + 4 * count)
            },
            inner,
        ];
        if (2..=10_000_000).contains(&count) {
            let name = format!(
                "{} {count} of {table:?} of {size}",
                if is_scatter { "scatter to" } else { "gather" }
            );
            return Case::of(&name, selecting(rng, size, &table, [1, count], is_scatter));
        }
    }
}
