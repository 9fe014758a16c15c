//! What each safe call does, and its errors.

use gpu_memcpy::cudarc_0_19::{Error, Source, Target};
use gpu_memcpy::{CopyErrorKind, ViewErrorKind};
use half::f16;
use ndarray::ArrayD;

use crate::*;

tests!(
    random_ndarray_views_make_the_round_trip,
    selections_touch_only_their_elements,
    sources_are_joined_and_batched
);
tests!(
    one_slice_may_be_two_types_of_indices,
    many_like_sources_are_joined,
    a_whole_buffer_needs_no_layout,
    sources_are_stacked_cast_and_gathered
);
tests!(a_copy_stays_within_one_buffer, elements_are_converted_by_their_types, mistakes_are_errors);

fn random_ndarray_views_make_the_round_trip(machine: &Machine) {
    let (copier, mut rng) = (machine.copier(), fastrand::Rng::with_seed(1));
    let stream = copier.context().default_stream();
    for seed in 0..300 {
        let array = arrays::numbered(&mut rng, if seed % 20 == 0 { 1 << 20 } else { 30_000 });
        let source = arrays::scrambled(array.view(), seed);
        let on_device = copier.contiguous(&stream, source.view()).unwrap();
        assert!(stream.clone_dtoh(&on_device).unwrap().iter().eq(&source), "seed {seed}");

        let [mut actual, mut expected] = [(); 2].map(|()| ArrayD::zeros(array.shape()));
        copier
            .copy(
                &stream,
                Source::new(&on_device, packed(source.shape())),
                arrays::scrambled(actual.view_mut(), seed),
            )
            .unwrap();
        arrays::scrambled(expected.view_mut(), seed).assign(&source);
        assert!(actual == expected, "seed {seed}");
    }
}

fn selections_touch_only_their_elements(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let mut buffer = stream.clone_htod(&[1_u16, 2, 3, 4, 5, 6, 0, 0, 0, 0, 0, 0]).unwrap();
    let (low, mut high) = buffer.split_at_mut(6);
    let source = Source::new(&low, packed(&[3, 2])).select(0, &[2, 0]);
    copier
        .copy(&stream, source, Target::new(&mut high, packed(&[3, 2])).select(0, &[0, 2]))
        .unwrap();
    assert_eq!(
        copier
            .to_vec(&stream, Source::new(&buffer.slice(6..), packed(&[6]).flip(0).unwrap()))
            .unwrap(),
        [2, 1, 0, 0, 6, 5]
    );

    let indices = stream.clone_htod(&[5_i64, -1, 0, -1]).unwrap();
    assert_eq!(
        copier
            .to_vec(
                &stream,
                Source::new(&buffer, packed(&[6, 2])).select_by(0..1, &indices).with_padding(-1)
            )
            .unwrap(),
        [1, 2, 0, 0, 1, 2, 0, 0]
    );
    copier
        .fill(
            &stream,
            Target::new(&mut buffer, packed(&[2, 3])).select_by(0..2, &indices).with_padding(-1),
            9,
        )
        .unwrap();
    assert_eq!(stream.clone_dtoh(&buffer).unwrap()[..7], [9, 2, 3, 4, 5, 9, 5]);

    let mut flags = stream.clone_htod(&[true, false, false]).unwrap();
    // A fill may repeat an element.
    copier
        .fill(&stream, Target::new(&mut flags, Layout::strided(&[5], &[0], 1).unwrap()), true)
        .unwrap();
    assert_eq!(
        copier.to_vec(&stream, Source::new(&flags, packed(&[3]).flip(0).unwrap())).unwrap(),
        [false, true, true]
    );
}

fn one_slice_may_be_two_types_of_indices(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let indices = Vec::from_iter((0..4000_usize).map(|at| at * 7 % 4000));
    let halves: &[u32] = bytemuck::cast_slice(&indices);
    let table = stream.clone_htod(&Vec::from_iter(0..4000_u32)).unwrap();
    let [mut by_halves, mut by_wholes] =
        [8000, 4000].map(|len| stream.alloc_zeros::<u32>(len).unwrap());
    let copies = [
        (Source::from(&table).select_by(0..1, halves), &mut by_halves),
        (Source::from(&table).select(0, &indices), &mut by_wholes),
    ];
    copier.copy_batch(&stream, copies).unwrap();
    assert!(stream.clone_dtoh(&by_halves).unwrap() == halves);
    assert!(stream.clone_dtoh(&by_wholes).unwrap().into_iter().map(|at| at as usize).eq(indices));
}

fn many_like_sources_are_joined(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let parts: Vec<_> =
        (0..20).map(|part| Vec::from_iter((0..12).map(|at| 12 * part + at as u8))).collect();
    let buffers: Vec<_> = parts.iter().map(|part| stream.clone_htod(part).unwrap()).collect();
    let layout = packed(&[4, 3]).flip(1).unwrap().transpose(0, 1).unwrap();
    for (axis, flipped) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        let joined = packed(&[[60, 4], [3, 80]][axis]).flip(flipped).unwrap();
        // Sources on the host are described one by one, and those on the device are merged at once.
        let [mut merged, mut expected] = [(); 2].map(|()| stream.alloc_zeros::<f32>(240).unwrap());
        let on_device = buffers.iter().map(|part| Source::new(part, layout.clone()));
        let on_host = parts.iter().map(|part| Source::new(part, layout.clone()));
        for (sources, dst) in
            [(on_device.collect::<Vec<_>>(), &mut merged), (on_host.collect(), &mut expected)]
        {
            let scale =
                |src| Source::<u8>::cast::<f32>(src).scaled_along(0, &[1.0, 2.0, 3.0], &[0.5; 3]);
            copier
                .concat_into(
                    &stream,
                    axis,
                    sources.into_iter().map(scale),
                    Target::new(dst, joined.clone()),
                )
                .unwrap();
        }
        assert_eq!(stream.clone_dtoh(&merged).unwrap(), stream.clone_dtoh(&expected).unwrap());
    }
}

fn sources_are_stacked_cast_and_gathered(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let [real, imaginary] =
        [[1.5_f32, -2.5, 300.0], [4.0, 5.0, 6.0]].map(|part| stream.clone_htod(&part).unwrap());
    let stacked = copier.stack(&stream, 1, [&real, &imaginary]).unwrap();
    assert_eq!(stream.clone_dtoh(&stacked).unwrap(), [1.5, 4.0, -2.5, 5.0, 300.0, 6.0]);
    assert_eq!(
        copier.to_vec(&stream, Source::from(&real).untyped().cast::<i8>()).unwrap(),
        [1, -2, 127]
    );

    let (pairs, indices) =
        (|| Source::new(&stacked, packed(&[3, 2])), stream.clone_htod(&[1_u8, 0, 9]).unwrap());
    let picked = || pairs().select_along(1, Source::new(&indices, packed(&[3, 1])));
    assert_eq!(copier.to_vec(&stream, picked().with_padding(9)).unwrap(), [4.0, -2.5, 0.0]);
    assert!(
        matches!(copier.to_vec(&stream, picked()), Err(Error::Copy(error)) if error.bad_index().unwrap().value == 9)
    );

    let scales = stream.clone_htod(&[2.0_f32, 0.5]).unwrap();
    assert_eq!(
        copier.to_vec(&stream, pairs().multiplied_by(&scales, Some(1)).cast::<i64>()).unwrap(),
        [3, 2, -5, 2, 600, 3]
    );
    assert_eq!(
        copier.to_vec(&stream, Source::from(&imaginary).divided_by(&[4.0], None)).unwrap(),
        [1.0, 1.25, 1.5]
    );
    let too_few = copier.to_vec(&stream, pairs().divided_by(&scales, Some(0)));
    assert!(matches!(too_few, Err(Error::View(error)) if error.kind() == ViewErrorKind::Scales));

    let mut target = stream.alloc_zeros::<f32>(3).unwrap();
    assert_eq!(copier.route(&stream, &real, &mut target).unwrap(), gpu_memcpy::Route::Kernel);
    assert_eq!(stream.clone_dtoh(&target).unwrap(), [0.0; 3]);
}

fn sources_are_joined_and_batched(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let (device, host, locked) = (
        stream.clone_htod(&[1_u32, 2, 3, 4]).unwrap(),
        [5_u32, 6],
        pinned(copier.context(), &[7, 8]),
    );
    let sources = || {
        [
            Source::new(&device, packed(&[2, 2])),
            Source::new(&host, packed(&[2, 0])),
            Source::new(&host, packed(&[2, 1])),
            Source::new(&locked, packed(&[2, 1])),
        ]
    };
    assert_eq!(
        stream.clone_dtoh(&copier.concat(&stream, 1, sources()).unwrap()).unwrap(),
        [1, 2, 5, 7, 3, 4, 6, 8]
    );
    let mut wide = [0; 10];
    copier
        .concat_into(
            &stream,
            1,
            sources(),
            Target::new(&mut wide, packed(&[2, 5])).select(1, &[4, 3, 0, 1]),
        )
        .unwrap();
    assert_eq!(wide, [5, 7, 0, 2, 1, 6, 8, 0, 4, 3]);

    let mut targets = [(); 2].map(|()| stream.alloc_zeros::<u32>(4).unwrap());
    let pairs =
        [Source::new(&device, packed(&[4]).flip(0).unwrap()), Source::new(&locked, packed(&[2]))]
            .into_iter()
            .zip(targets.iter_mut().zip([4, 2]));
    copier
        .copy_batch(
            &stream,
            pairs.map(|(source, (buffer, len))| (source, Target::new(buffer, packed(&[len])))),
        )
        .unwrap();
    assert_eq!(
        targets.map(|buffer| stream.clone_dtoh(&buffer).unwrap()),
        [[4, 3, 2, 1], [7, 8, 0, 0]]
    );

    let Err(Error::Copy(error)) = copier.concat(&stream, 0, sources()) else {
        panic!("the shapes differ")
    };
    assert_eq!((error.kind(), error.index()), (CopyErrorKind::View, Some(1)));
    assert!(matches!(
        copier.concat_into(&stream, 1, sources(), Target::new(&mut wide, packed(&[2, 5]))),
        Err(Error::View(_))
    ));
    assert!(matches!(copier.concat(&stream, 0, Vec::<Source<u8>>::new()), Err(Error::View(_))));
    assert!(matches!(copier.concat(&stream, 2, sources()), Err(Error::Copy(_))));
}

fn a_copy_stays_within_one_buffer(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let (mut pool, mut on_host) =
        (stream.clone_htod(&[0_u8, 1, 2, 3, 4, 5, 6, 7]).unwrap(), matrix());
    copier
        .copy(
            &stream,
            Source::in_target(packed(&[8])).select(0, &[0, 5]),
            Target::new(&mut pool, packed(&[8])).select(0, &[6, 1]),
        )
        .unwrap();
    assert_eq!(stream.clone_dtoh(&pool).unwrap(), [0, 5, 2, 3, 4, 5, 0, 7]);
    copier.copy(&stream, Source::in_target(columns()), Target::new(&mut on_host, rows())).unwrap();
    assert!(on_host == transposed());

    let kind =
        |error| if let Error::View(error) = error { error.kind() } else { panic!("{error}") };
    let beyond = copier.copy(
        &stream,
        Source::in_target(Layout::packed_at(&[2], 7).unwrap()),
        Target::new(&mut pool, packed(&[2])),
    );
    assert_eq!(kind(beyond.unwrap_err()), ViewErrorKind::OutOfBounds);
    assert_eq!(
        kind(copier.contiguous(&stream, Source::<u8>::in_target(packed(&[2]))).unwrap_err()),
        ViewErrorKind::Operand
    );
    assert_eq!(
        kind(copier.to_vec(&stream, Source::<u8>::in_target(packed(&[2]))).unwrap_err()),
        ViewErrorKind::Operand
    );
}

fn a_whole_buffer_needs_no_layout(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let mut first = copier.contiguous(&stream, &[1_u16, 2, 3]).unwrap();
    // The sources of one call may lie in different memories.
    let sources = [Source::from(&first), Source::from(&[4, 5])];
    assert_eq!(sources[1].shape(), Ok(&[2][..]));
    let joined = copier.concat(&stream, 0, sources).unwrap();
    assert_eq!(copier.to_vec(&stream, &joined).unwrap(), [1, 2, 3, 4, 5]);

    let mut on_host = vec![0; 3];
    copier.fill(&stream, &mut first, 7).unwrap();
    copier.copy(&stream, &first, &mut on_host).unwrap();
    assert_eq!(on_host, [7; 3]);
    assert!(copier.copy(&stream, &joined, &mut on_host).is_err());
}

fn elements_are_converted_by_their_types(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let pixels = stream.clone_htod(&[0_u8, 10, 255, 20]).unwrap();
    let planes = Source::new(&pixels, packed(&[2, 2]).permute(&[1, 0]).unwrap())
        .converted::<f16>()
        .scaled_along(0, &[2.0, 0.5], &[1.0, -1.0]);
    assert_eq!(copier.to_vec(&stream, planes).unwrap(), [1.0, 511.0, 4.0, 9.0].map(f16::from_f32));
    assert_eq!(
        copier.to_vec(&stream, Source::new(&pixels, packed(&[4])).scaled(20.0, 0.0)).unwrap(),
        [0, 200, 255, 255]
    );
}

/// A later selection would give the scales to other channels than those that the caller has counted.
#[test]
fn a_selection_may_not_move_the_scales() {
    let copier = Machine::fake().copier();
    let stream = copier.context().default_stream();
    let ones = || Source::new(&[1_u8; 8], packed(&[2, 2, 2]));
    let scaled =
        |source: Source<'static, u8>, axis| source.scaled_along(axis, &[3.0, 4.0], &[0.0; 2]);
    let result = |source| match copier.to_vec::<u8>(&stream, source) {
        Err(Error::View(error)) => Err(error.kind()),
        other => Ok(other.unwrap()),
    };
    assert_eq!(result(scaled(ones().select_by(0..2, &[3_u32]), 1)), Ok(vec![3, 4]));
    assert_eq!(result(scaled(ones(), 0).select_by(1..3, &[3_u32])), Ok(vec![3, 4]));
    assert_eq!(result(scaled(ones(), 2).select(0, &[1])), Ok(vec![3, 4, 3, 4]));
    assert_eq!(result(scaled(ones(), 0).select(0, &[1, 0])), Err(ViewErrorKind::Scales));
    assert_eq!(result(scaled(ones(), 1).select_by(0..2, &[3_u32])), Err(ViewErrorKind::Scales));
    assert_eq!(result(scaled(ones(), 2).select_by(0..2, &[3_u32])), Err(ViewErrorKind::Scales));
}

fn mistakes_are_errors(machine: &Machine) {
    let (copier, other) = (machine.copier(), CudaContext::new(0).unwrap().default_stream());
    let stream = copier.context().default_stream();
    let own = stream.alloc_zeros::<u32>(8).unwrap();
    let download = |stream, source| copier.to_vec::<u32>(stream, source).unwrap_err();
    assert!(matches!(
        download(&other, Source::new(&own, packed(&[8]))),
        Error::StreamOfOtherContext
    ));
    let part = own.slice(1..);
    let error = download(&stream, Source::new(&part, packed(&[8])));
    assert!(
        matches!(&error, Error::View(cause) if cause.kind() == ViewErrorKind::OutOfBounds),
        "{error}"
    );

    let huge = |len| Source::new(&own, packed(&[1]).broadcast(&[len]).unwrap());
    assert!(matches!(download(&stream, huge(1 << 58)), Error::HostAllocation(_)));
    assert!(matches!(copier.contiguous(&stream, huge(1 << 58)), Err(Error::Cudarc(_))));
    assert!(matches!(
        copier.concat(&stream, 0, [(); 4].map(|()| huge(1 << 60))),
        Err(Error::View(_))
    ));
}

/// The adapter and the engine each ask about capture. Each further question would add to the time of every small copy.
#[test]
fn a_small_copy_on_the_default_stream_asks_only_about_capture() {
    let copier = Machine::fake().copier();
    let stream = copier.context().default_stream();
    let [src, mut dst] = [(); 2].map(|()| stream.clone_htod(&matrix()).unwrap());
    let mut calls = fake::calls_of(|| {
        copier.copy(&stream, Source::new(&src, columns()), Target::new(&mut dst, rows())).unwrap()
    });
    calls.retain(|call| *call != "cuCtxGetCurrent");
    assert_eq!(calls, ["cuStreamIsCapturing", "cuStreamIsCapturing", "cuLaunchKernelEx"]);
}
