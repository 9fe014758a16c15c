//! Conversions give the same bits on the CPU and on every GPU.

use gpu_memcpy::{Layout, Scalar};
use half::{bf16, f16};

use crate::fake::{self, Kind, Quirks};
use crate::platforms::fake_rig;
use crate::support::Memory::*;
use crate::support::{Request, Rig, SCALARS, Sample, convert, random_bytes};

tests!([fake, nvidia, hip]: every_small_value_converts_as_the_rules_say, a_sample_of_edge_values_converts_to_known_bits, each_copy_of_a_batch_keeps_the_sign_of_its_zeros);

fn flat(len: usize) -> Sample {
    Sample::between(1, [(); 2].map(|()| Layout::packed(&[len]).unwrap()))
}

/// Returns the destination's bytes.
fn converted(
    rig: &Rig,
    copier: &crate::support::Copier,
    request: &Request,
    source: &[u8],
) -> Vec<u8> {
    let placed = request.place(rig);
    rig.write(placed.buffers[0], source);
    placed.enqueue(copier).unwrap();
    rig.read(placed.buffers[1])
}

fn is_nan(scalar: Scalar, bytes: &[u8]) -> bool {
    f32::from_le_bytes(convert([scalar, Scalar::F32], None, bytes)).is_nan()
}

/// Floats of 32 bits are sampled: each upper half comes with a tie, its neighbours, and random bits.
fn every_small_value_converts_as_the_rules_say(rig: &Rig) {
    let copier = rig.copier();
    for (from, to) in SCALARS.into_iter().flat_map(|from| SCALARS.map(|to| (from, to))) {
        let random = random_bytes(1, 2 << 16);
        let lower = |upper: usize| {
            [
                0,
                0x0FFF,
                0x1000,
                0x1001,
                0x3000,
                0x7FFF,
                0x8000,
                u16::from_le_bytes([random[2 * upper], random[2 * upper + 1]]),
            ]
        };
        let source: Vec<u8> = match from.size() {
            4 => (0..1 << 16)
                .flat_map(|upper| lower(upper).map(|lower| (upper as u32) << 16 | u32::from(lower)))
                .flat_map(u32::to_le_bytes)
                .collect(),
            _ => (0..=u16::MAX).chain(0..=u16::MAX).flat_map(u16::to_le_bytes).collect(),
        };
        for scale in [None, Some([0.37, -11.5]), Some([1e-40, 0.0])] {
            let expected: Vec<_> = source
                .chunks(from.size())
                .map(|element| convert([from, to], scale.as_ref(), element))
                .collect();
            // These take the tile kernels, the row kernels and the CPU.
            for (memory, parts) in [(Device, 1), (Device, source.len() >> 13), (Pageable, 1)] {
                let part = flat(expected.len() / parts).converting(
                    [from, to],
                    None,
                    scale.into_iter().collect(),
                );
                let request = Request {
                    samples: vec![part.clone(); parts],
                    ..Request::of(part, [memory; 2])
                };
                // Like copies would be joined into one that takes tiles, so the parts go one by one.
                let placed = request.place(rig);
                rig.write(placed.buffers[0], &source);
                (0..parts).for_each(|index| copier.copy_view(rig, &placed.copy(index)).unwrap());
                for (index, (actual, expected)) in
                    rig.read(placed.buffers[1]).chunks(to.size()).zip(&expected).enumerate()
                {
                    let expected = &expected[..to.size()];
                    assert!(
                        actual == expected || is_nan(to, actual) && is_nan(to, expected),
                        "element {index}: {actual:?}, not {expected:?}: {request:?}"
                    );
                }
            }
        }
    }
}

fn a_sample_of_edge_values_converts_to_known_bits(rig: &Rig) {
    let values = [
        0.5,
        1.5,
        2.5,
        -0.5,
        -1.5,
        255.5,
        -129.0,
        65_520.0,
        f32::NEG_INFINITY,
        6e-8,
        1.003_906_2,
        1.011_718_8,
    ];
    let with_nan: Vec<_> = values.iter().chain(&[f32::NAN]).flat_map(|x| x.to_le_bytes()).collect();
    let (copier, halves) = (rig.copier(), |bits: [u16; 12]| bits.map(u16::to_le_bytes).concat());
    for memory in [Device, Pageable] {
        let to = |scalar, len| {
            converted(
                rig,
                &copier,
                &Request::of(
                    flat(len).converting([Scalar::F32, scalar], None, vec![]),
                    [memory; 2],
                ),
                &with_nan,
            )
        };
        assert_eq!(to(Scalar::U8, 13), [0, 2, 2, 0, 0, 255, 0, 255, 0, 0, 1, 1, 0]);
        assert_eq!(
            to(Scalar::I8, 13),
            [0_i8, 2, 2, 0, -2, 127, -128, 127, -128, 0, 1, 1, 0].map(|x| x as u8)
        );
        assert_eq!(
            to(Scalar::F16, 12),
            halves([
                0x3800, 0x3E00, 0x4100, 0xB800, 0xBE00, 0x5BFC, 0xD808, 0x7C00, 0xFC00, 1, 0x3C04,
                0x3C0C
            ])
        );
        assert_eq!(
            to(Scalar::BF16, 12),
            halves([
                0x3F00, 0x3FC0, 0x4020, 0xBF00, 0xBFC0, 0x4380, 0xC301, 0x4780, 0xFF80, 0x3381,
                0x3F80, 0x3F82
            ])
        );
        let last = |scalar| u16::from_le_bytes(to(scalar, 13)[24..].try_into().unwrap());
        assert!(
            f16::from_bits(last(Scalar::F16)).is_nan()
                && bf16::from_bits(last(Scalar::BF16)).is_nan()
        );
    }
}

/// Like copies are joined into one. These differ only in zeros, which compare as equal.
fn each_copy_of_a_batch_keeps_the_sign_of_its_zeros(rig: &Rig) {
    let copier = rig.copier();
    for (value, scales) in [(-0.0_f32, [[1.0, 0.0], [1.0, -0.0]]), (1.0, [[0.0, -0.0], [-0.0; 2]])]
    {
        let samples = [0, 1, 0, 1]
            .map(|which| flat(4).converting([Scalar::F32; 2], None, vec![scales[which]]));
        let request = Request { samples: samples.into(), ..Request::of(flat(1), [Device; 2]) };
        let expected = [0.0_f32, -0.0, 0.0, -0.0].map(|zero| zero.to_le_bytes().repeat(4));
        let source = value.to_le_bytes().repeat(16);
        assert_eq!(converted(rig, &copier, &request, &source), expected.concat());
    }
}

#[test]
fn a_download_crosses_in_the_narrower_type_and_in_bounded_buffers() {
    let rig = &fake_rig(Quirks::default());
    let request = Request::of(
        flat(12 << 20).converting([Scalar::F32, Scalar::F16], None, vec![]),
        [Device, Pageable],
    );
    let (copier, placed) = (rig.copier(), request.place(rig));
    let calls = fake::calls_of(|| placed.enqueue(&copier).unwrap());
    // Each chunk fills one slot of 4 MiB, and there are 24 MiB of halves.
    assert_eq!(fake::count(&calls, "cuLaunchKernelEx"), 6);
    assert!(fake::machine(|machine| machine.memory.bytes_of(|kind| kind == Kind::Pool)) <= 4 << 20);
    placed.assert_done();
}
