//! Conversions give the same bits on the CPU and on every GPU.

use gpu_memcpy::{Conversion, Layout, Operand, Scalar, View, ViewCopy};
use half::{bf16, f16};

use crate::fake::{self, Kind, Quirks};
use crate::platforms::{by_speed, fake_rig};
use crate::support::Memory::*;
use crate::support::{Request, Rig, Rules, SCALARS, Sample, convert, is_nan};

tests!([fake, nvidia, hip]: every_pair_of_types_converts_as_the_rules_say, a_sample_of_casts_truncates_and_wraps, a_sample_of_edge_values_converts_to_known_bits, each_copy_of_a_batch_keeps_the_sign_of_its_zeros);

tests!([fake, nvidia, hip]: a_sample_of_planes_gets_each_planes_scale, every_quotient_is_rounded_correctly);

/// Most numbers are moderate, so that most threads of an NVIDIA GPU take the quick way.
fn every_quotient_is_rounded_correctly(rig: &Rig) {
    let (mut rng, rows) = (crate::random::rng(9), by_speed(rig, 1 << 10, 1 << 18));
    let mut number = || {
        let (exponent, mantissa) =
            (if rng.u8(..) == 0 { rng.u32(..255) } else { rng.u32(67..188) }, rng.u32(..1 << 23));
        let mantissa =
            rng.choice([mantissa, mantissa, mantissa % 4, (1 << 23) - 1 - mantissa % 4]).unwrap();
        f32::from_bits(
            rng.u32(..2) << 31 | if rng.u8(..) == 0 { 0 } else { exponent << 23 | mantissa },
        )
    };
    let scales: Vec<_> = (0..rows).map(|_| [number(), -0.0]).collect();
    let source: Vec<_> = (0..rows * 128).map(|_| number()).collect();
    let sample = Sample::between(4, [(); 2].map(|()| Layout::packed(&[rows, 128]).unwrap()));
    let dividing = Rules { has_scales_in_memory: true, divides: true, ..Rules::default() };
    let sample = sample.converting([Scalar::F32; 2], Some(0), scales.clone()).with_rules(dividing);
    let result = converted(
        rig,
        &rig.copier(),
        &Request::of(sample, [Device; 2]),
        bytemuck::cast_slice(&source),
    );
    for (at, (x, bytes)) in source.iter().zip(result.chunks(4)).enumerate() {
        let (by, actual) = (scales[at / 128][0], f32::from_le_bytes(bytes.try_into().unwrap()));
        assert!(
            actual.to_bits() == (x / by).to_bits() || actual.is_nan() && (x / by).is_nan(),
            "{x:e} / {by:e} gave {actual:e}"
        );
    }
}

fn a_sample_of_planes_gets_each_planes_scale(rig: &Rig) {
    let (copier, planes) = (rig.copier(), Layout::packed(&[2, 32, 40]).unwrap());
    for (dst, has_scales_in_memory) in [planes.clone(), planes.flip(1).unwrap()]
        .into_iter()
        .flat_map(|dst| [(dst.clone(), false), (dst, true)])
    {
        let scales = (0..32).map(|plane| [plane as f32 - 9.5, 1.0]).collect();
        let sample = Sample::between(1, [planes.clone(), dst]).converting(
            [Scalar::U8, Scalar::F32],
            Some(1),
            scales,
        );
        let request = Request::of(
            sample.with_rules(Rules { has_scales_in_memory, ..Rules::default() }),
            [Device; 2],
        );
        request.check(rig, &copier).unwrap();
    }
}

/// A tile of the CPU's then spans many channels, along its rows or across them.
#[test]
fn the_cpu_gives_each_of_many_short_channels_its_scale() {
    let rig = &fake_rig(Quirks::default());
    let (copier, packed) = (rig.copier(), Layout::packed(&[9001, 3]).unwrap());
    let planar = Layout::packed(&[3, 9001]).unwrap().transpose(0, 1).unwrap();
    for (scalars, dst, divides) in [
        ([Scalar::U8, Scalar::I8], packed.clone(), false),
        ([Scalar::F16, Scalar::F32], planar.clone(), true),
        ([Scalar::I32, Scalar::F64], packed.flip(0).unwrap(), true),
        ([Scalar::F64, Scalar::U8], planar.flip(0).unwrap(), false),
    ] {
        let scales = (0..9001).map(|channel| [0.5 + channel as f32 / 999.0, 0.0]).collect();
        let sample = Sample::between(1, [packed.clone(), dst])
            .converting(scalars, Some(0), scales)
            .with_rules(Rules { has_scales_in_memory: true, divides, ..Rules::default() });
        Request::of(sample, [Pageable; 2]).check(rig, &copier).unwrap();
    }
}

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

/// Every value of 8 or 16 bits. For `f32`, each upper half with ties, their neighbours and random bits. For the wide
/// types, each power of two with the ties of every narrower type, and their neighbours.
fn sources(from: Scalar) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    let values: Vec<u64> = match from {
        _ if from.size() <= 2 => (0..1 << (8 * from.size())).collect(),
        Scalar::F32 => (0..1 << 16)
            .flat_map(|upper| {
                let ties = [0x1000, 0x3000, 0x8000].map(|tie| tie + rng.u64(..3) - 1);
                [0, rng.choice(ties).unwrap(), rng.u64(..1 << 16)].map(|lower| upper << 16 | lower)
            })
            .collect(),
        _ => {
            let pairs =
                (0..64).flat_map(|high| (0..=high).map(move |low| [1_u64 << high, 1 << low >> 1]));
            let near: Vec<_> = pairs
                .flat_map(|[high, low]| [high + low, high | low << 1 | low, high - low])
                .collect();
            let as_doubles = |n: &u64| {
                [0.5, 1.0, 1e-25 / 3.0, 0.5_f64.powi(30), 0.5_f64.powi(150)]
                    .map(|scale| (*n as f64 * scale).to_bits())
            };
            let special = [f64::NAN, f64::INFINITY, f64::MAX, f64::MIN_POSITIVE, f32::MAX.into()]
                .map(f64::to_bits);
            let negated =
                |bits: u64| if from == Scalar::F64 { bits ^ 1 << 63 } else { bits.wrapping_neg() };
            let exact = if from == Scalar::F64 {
                near.iter().flat_map(as_doubles).chain(special).collect()
            } else {
                near
            };
            exact
                .iter()
                .flat_map(|bits| [bits.wrapping_sub(1), *bits, bits + 1])
                .flat_map(|bits| [bits, negated(bits)])
                .collect()
        }
    };
    values.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(from.size())).collect()
}

fn every_pair_of_types_converts_as_the_rules_say(rig: &Rig) {
    let (copier, mut rng) = (rig.copier(), crate::random::rng(8));
    let (plain, cast) = (Rules::default(), Rules { is_cast: true, ..Rules::default() });
    let dividing = Rules { has_scales_in_memory: true, divides: true, ..plain };
    for from in SCALARS {
        let source = sources(from);
        for to in SCALARS {
            let mut ways = vec![
                (plain, Some([0.37, -11.5])),
                (cast, Some([1e-40, 0.0])),
                (dividing, Some([0.37, -0.0])),
            ];
            rng.shuffle(&mut ways);
            ways.truncate(by_speed(rig, 1, 3));
            ways.push((plain, None));
            ways.extend(format!("{to:?}").starts_with(['U', 'I']).then_some((cast, None)));
            for (rules, scale) in ways {
                let elements = || source.chunks(from.size());
                let expected: Vec<_> = elements()
                    .map(|element| convert([from, to], rules, scale.as_ref(), element))
                    .collect();
                let sample = flat(expected.len())
                    .converting([from, to], None, scale.into_iter().collect())
                    .with_rules(rules);
                for memory in [Device, Pageable] {
                    let request = Request {
                        index_memory: memory,
                        ..Request::of(sample.clone(), [memory; 2])
                    };
                    let actual = converted(rig, &copier, &request, &source);
                    for ((actual, expected), element) in
                        actual.chunks(to.size()).zip(&expected).zip(elements())
                    {
                        let expected = &expected[..to.size()];
                        assert!(
                            actual == expected || is_nan(to, actual) && is_nan(to, expected),
                            "{element:?} gave {actual:?}, not {expected:?}: {request:?}"
                        );
                    }
                }
            }
        }
    }
}

/// The CPU lets a side stand in for a block of scratch, which it must not do if the two sides are the same memory.
#[test]
fn the_cpu_converts_every_pair_of_one_size_in_place() {
    for (from, to) in SCALARS.into_iter().flat_map(|from| SCALARS.map(|to| (from, to))) {
        for is_cast in [false, true].into_iter().filter(|_| from.size() == to.size()) {
            let (source, size) = (sources(from), from.size());
            let mut memory = vec![0_u64; source.len().div_ceil(8)];
            bytemuck::cast_slice_mut(&mut memory)[..source.len()].copy_from_slice(&source);
            let layout = Layout::packed(&[source.len() / size]).unwrap();
            let view = View::new(Operand::host_mut(&mut memory), layout, size).unwrap();
            let conversion = if is_cast { Conversion::cast } else { Conversion::new }(from, to);
            let copy = ViewCopy::converting(view.clone(), view, conversion).unwrap();
            unsafe { copy.run_on_host() }.unwrap();
            let results = bytemuck::cast_slice::<_, u8>(&memory).chunks(size);
            for (actual, element) in results.zip(source.chunks(size)) {
                let rules = Rules { is_cast, ..Rules::default() };
                let expected = &convert([from, to], rules, None, element)[..size];
                assert!(
                    actual == expected || is_nan(to, actual) && is_nan(to, expected),
                    "{from:?} {element:?} gave {to:?} {actual:?}, not {expected:?}"
                );
            }
        }
    }
}

fn a_sample_of_casts_truncates_and_wraps(rig: &Rig) {
    let copier = rig.copier();
    let floats = [2.7_f32, -2.7, 1.5].map(f32::to_le_bytes).concat();
    let shorts =
        |values: &[i16]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    for memory in [Device, Pageable] {
        let run = |scalars: [Scalar; 2], is_cast, source: &[u8]| {
            let sample = flat(source.len() / scalars[0].size()).converting(scalars, None, vec![]);
            converted(
                rig,
                &copier,
                &Request::of(sample.with_rules(Rules { is_cast, ..Rules::default() }), [memory; 2]),
                source,
            )
        };
        assert_eq!(run([Scalar::F32, Scalar::I16], true, &floats), shorts(&[2, -2, 1]));
        assert_eq!(run([Scalar::F32, Scalar::I16], false, &floats), shorts(&[3, -3, 2]));
        assert_eq!(run([Scalar::I16, Scalar::U8], true, &shorts(&[300, -1])), [44, 255]);
        assert_eq!(run([Scalar::I16, Scalar::U8], false, &shorts(&[300, -1])), [255, 0]);

        // Every code comes back from bf16, but an infinity saturates, and a NaN may change its payload.
        let codes: Vec<u8> = (0..=255).collect();
        for float8 in [Scalar::F8E4M3, Scalar::F8E5M2] {
            let widened = run([float8, Scalar::BF16], true, &codes);
            let one = if float8 == Scalar::F8E4M3 { 0x38 } else { 0x3C };
            assert_eq!(widened[2 * one..][..2], bf16::ONE.to_le_bytes());
            for (code, back) in codes.iter().zip(run([Scalar::BF16, float8], true, &widened)) {
                let is_infinite = float8 == Scalar::F8E5M2 && code & 0x7F == 0x7C;
                let is_same = back == code - u8::from(is_infinite);
                assert!(
                    if is_nan(float8, &[*code]) { is_nan(float8, &[back]) } else { is_same },
                    "{float8:?}: {code} became {back}"
                );
            }
        }
    }
}

/// The oracle agrees with Rust's own casts wherever Rust has both types.
#[test]
fn the_oracle_casts_as_rust_does() {
    macro_rules! check {
        ($($from:ty: $scalar:ident),*) => {$(
            for element in sources(Scalar::$scalar).chunks(size_of::<$from>()) {
                let x = <$from>::from_le_bytes(element.try_into().unwrap());
                check!(@ x, element, $scalar; u8: U8, i16: I16, u32: U32, i32: I32, u64: U64, i64: I64, f32: F32, f64: F64);
            }
        )*};
        (@ $x:ident, $element:ident, $from:ident; $($to:ty: $scalar:ident),*) => {$(
            let rules = Rules { is_cast: true, ..Rules::default() };
            let actual = &convert([Scalar::$from, Scalar::$scalar], rules, None, $element)[..size_of::<$to>()];
            let expected = ($x as $to).to_le_bytes();
            assert!(actual == expected || is_nan(Scalar::$scalar, &expected), "{} as {}", $x, stringify!($to));
        )*};
    }
    check!(i8: I8, u32: U32, i64: I64, u64: U64, f32: F32, f64: F64);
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
