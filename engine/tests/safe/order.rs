//! Later uses of a buffer wait for a copy.

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpu_memcpy::Side;
use gpu_memcpy::cudarc_0_19::{Error, Source, Target};

use crate::*;

tests!(
    borrowed_indices_are_done_with_on_return_even_if_pinned,
    a_stream_may_be_dropped_with_a_copy_in_flight,
    a_write_follows_every_reader,
    readers_do_not_wait_for_each_other
);
tests!(
    threads_take_turns_on_their_default_streams,
    the_null_stream_never_switches_the_context_to_events,
    cudarcs_own_calls_follow_a_read_on_another_stream,
    cudarcs_own_calls_on_default_streams_keep_their_order,
    a_bad_index_is_an_error
);
tests!(the_cpu_never_sees_pinned_memory_half_done, buffers_of_another_context_are_kept_in_order);
tests!(
    a_capture_needs_tracking_off,
    a_capture_takes_device_buffers_and_survives_refusing_host_memory
);

const AUTO_FREE: CUgraphInstantiate_flags =
    CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

fn a_stream_may_be_dropped_with_a_copy_in_flight(machine: &Machine) {
    for drops_copier in [false, true] {
        let copier = machine.copier();
        let default = copier.context().default_stream();
        let [mut read, mut freed] =
            [(); 2].map(|()| default.alloc_zeros::<u32>(SIDE * SIDE).unwrap());
        let stream = copier.context().new_stream().unwrap();
        machine.delay(&stream, 50);
        [&mut read, &mut freed]
            .into_iter()
            .for_each(|buffer| copier.fill(&stream, Target::new(buffer, rows()), 7).unwrap());
        let _kept = (!drops_copier).then_some(copier);
        drop((stream, freed));
        let reused = default.alloc_zeros::<u32>(SIDE * SIDE).unwrap();
        assert_eq!(default.clone_dtoh(&read).unwrap(), [7; SIDE * SIDE]);
        default.context().synchronize().unwrap();
        assert_eq!(default.clone_dtoh(&reused).unwrap(), [0; SIDE * SIDE]);
    }
}

fn a_write_follows_every_reader(machine: &Machine) {
    let copier = machine.copier();
    let [slow, fast] = [(); 2].map(|()| copier.context().new_stream().unwrap());
    for is_slow_read_ours in [true, false] {
        let (mut original, [mut first, mut second]) = (
            fast.clone_htod(&matrix()).unwrap(),
            [(); 2].map(|()| fast.alloc_zeros::<u32>(SIDE * SIDE).unwrap()),
        );
        let mut original_view = original.as_view_mut();
        machine.delay(&slow, 50);
        let reader = if is_slow_read_ours { &slow } else { &slow.fork().unwrap() };
        match is_slow_read_ours {
            true => copier
                .copy(reader, Source::new(&original_view, rows()), Target::new(&mut first, rows()))
                .unwrap(),
            false => reader.memcpy_dtod(&original_view, &mut first).unwrap(),
        }
        copier
            .copy(&fast, Source::new(&original_view, columns()), Target::new(&mut second, rows()))
            .unwrap();
        copier.fill(&fast, Target::new(&mut original_view, rows()), 9).unwrap();
        fast.synchronize().unwrap();
        assert!(
            fast.clone_dtoh(&first).unwrap() == matrix()
                && fast.clone_dtoh(&second).unwrap() == transposed()
        );
    }
}

fn readers_do_not_wait_for_each_other(machine: &Machine) {
    let copier = machine.copier();
    let [own, slow, fast] = [(); 3].map(|()| copier.context().new_stream().unwrap());
    let (original, [mut first, mut second]) = (
        own.clone_htod(&matrix()).unwrap(),
        [(); 2].map(|()| fast.alloc_zeros::<u32>(SIDE * SIDE).unwrap()),
    );
    // A kernel's first launch may wait for all streams.
    copier
        .copy(&fast, Source::new(&original, columns()), Target::new(&mut second, rows()))
        .unwrap();
    machine.delay(&slow, 300);
    copier.copy(&slow, Source::new(&original, columns()), Target::new(&mut first, rows())).unwrap();
    for _ in 0..2 {
        copier
            .copy(&fast, Source::new(&original, columns()), Target::new(&mut second, rows()))
            .unwrap();
    }
    fast.synchronize().unwrap();
    assert!(unsafe { sys::cuStreamQuery(slow.cu_stream()) }.result().is_err());
}

fn threads_take_turns_on_their_default_streams(machine: &Machine) {
    let copier = machine.copier();
    let (stream, mut buffer) = (
        copier.context().per_thread_stream(),
        copier.context().default_stream().clone_htod(&matrix()).unwrap(),
    );
    for value in 1..4 {
        machine.delay(&stream, 30);
        copier.fill(&stream, Target::new(&mut buffer, rows()), value).unwrap();
        assert_eq!(
            machine.on_new_thread(|| copier.to_vec(&stream, Source::new(&buffer, rows())).unwrap()),
            [value; SIDE * SIDE]
        );
    }
}

fn the_null_stream_never_switches_the_context_to_events(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let buffer = copier.contiguous(&stream, Source::new(&matrix(), columns())).unwrap();
    assert!(copier.to_vec(&stream, Source::new(&buffer, rows())).unwrap() == transposed());
    assert!(!copier.context().is_in_multi_stream_mode());
}

fn cudarcs_own_calls_follow_a_read_on_another_stream(machine: &Machine) {
    let copier = machine.copier();
    let [own, slow] = [(); 2].map(|()| copier.context().new_stream().unwrap());
    let mut original = own.clone_htod(&matrix()).unwrap();
    machine.delay(&slow, 50);
    let ours = copier.contiguous(&slow, Source::new(&original, columns())).unwrap();
    let _theirs = own.clone_dtod(&original).unwrap();
    own.memset_zeros(&mut original).unwrap();
    own.synchronize().unwrap();
    assert!(slow.clone_dtoh(&ours).unwrap() == transposed());
}

fn cudarcs_own_calls_on_default_streams_keep_their_order(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().per_thread_stream();
    let mut buffer = copier.context().default_stream().clone_htod(&matrix()).unwrap();
    machine.delay(&stream, 50);
    stream.memset_zeros(&mut buffer).unwrap();
    assert!(
        machine.on_new_thread(|| copier.to_vec::<u32>(&stream, &buffer).unwrap())
            == [0; SIDE * SIDE]
    );

    // Another thread drops a source that a copy has yet to read, and its memory is used again.
    let copier = machine.copier();
    let stream = copier.context().per_thread_stream();
    let source = stream.clone_htod(&matrix()).unwrap();
    machine.delay(&stream, 50);
    let copied = copier.contiguous(&stream, Source::new(&source, columns())).unwrap();
    machine.on_new_thread(|| {
        copier.context().bind_to_thread().unwrap();
        drop(source);
        let _reused = stream.alloc_zeros::<u32>(SIDE * SIDE).unwrap();
        stream.synchronize().unwrap();
    });
    assert!(stream.clone_dtoh(&copied).unwrap() == transposed());
}

fn a_bad_index_is_an_error(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let (table, ids) =
        (stream.clone_htod(&[10_u32, 20]).unwrap(), stream.clone_htod(&[1_i64, -1]).unwrap());
    let gather = || Source::<u32>::from(&table).select_by(0..1, &ids);
    let details = |error| match error {
        Error::Copy(error) => {
            error.bad_index().map(|bad| (bad.value, bad.axis_len, bad.is_of_earlier_copy))
        }
        _ => None,
    };
    assert_eq!(copier.to_vec(&stream, gather().with_padding(-1)).unwrap(), [20, 0]);
    assert_eq!(details(copier.to_vec(&stream, gather()).unwrap_err()), Some((-1, 2, false)));

    let rows = copier.contiguous(&stream, gather()).unwrap();
    assert_eq!(details(copier.to_vec::<u32>(&stream, &rows).unwrap_err()), Some((-1, 2, true)));
    assert_eq!(copier.to_vec::<u32>(&stream, &rows).unwrap(), [20, 0]);
    copier.contiguous(&stream, gather()).unwrap();
    stream.synchronize().unwrap();
    assert!(copier.check().is_err() && copier.check().is_ok());
}

fn the_cpu_never_sees_pinned_memory_half_done(machine: &Machine) {
    let copier = machine.copier();
    // With only this stream, cudarc itself records no events.
    let stream = copier.context().default_stream();
    let (mut on_device, mut host) =
        (stream.clone_htod(&matrix()).unwrap(), pinned(copier.context(), &[0; SIDE * SIDE]));
    machine.delay(&stream, 30);
    copier
        .copy(&stream, Source::new(&on_device, columns()), Target::new(&mut host, rows()))
        .unwrap();
    assert!(host.as_slice().unwrap() == transposed());

    machine.delay(&stream, 30);
    copier.copy(&stream, Source::new(&host, rows()), Target::new(&mut on_device, rows())).unwrap();
    let slice = host.as_mut_slice().unwrap();
    slice.fill(0);

    // These are plain slices that happen to be pinned.
    machine.delay(&stream, 30);
    copier.copy(&stream, Source::new(&on_device, columns()), Target::new(slice, rows())).unwrap();
    assert!(slice == matrix());
    machine.delay(&stream, 30);
    let last = copier
        .contiguous(
            &stream,
            Source::new(&on_device, packed(&[SIDE * SIDE])).select_by(0..1, &slice[1..2]),
        )
        .unwrap();
    copier.copy(&stream, Source::new(slice, rows()), Target::new(&mut on_device, rows())).unwrap();
    slice.fill(0);
    assert!(
        stream.clone_dtoh(&on_device).unwrap() == matrix()
            && stream.clone_dtoh(&last).unwrap() == [SIDE as u32]
    );
}

fn buffers_of_another_context_are_kept_in_order(machine: &Machine) {
    let copier = machine.copier();
    let last_gpu = CudaContext::device_count().unwrap() as usize - 1;
    let others = [CudaContext::new(0), CudaContext::new(last_gpu)].map(Result::unwrap);
    for (other, has_streams) in others.iter().flat_map(|other| [(other, false), (other, true)]) {
        let (ours, theirs) = (
            copier.context().new_stream().unwrap(),
            if has_streams { other.new_stream().unwrap() } else { other.default_stream() },
        );
        let (original, mut host) =
            (theirs.clone_htod(&matrix()).unwrap(), pinned(other, &[0; SIDE * SIDE]));
        let [mut src, mut dst] = [(); 2].map(|()| theirs.alloc_zeros::<u32>(SIDE * SIDE).unwrap());
        machine.delay(&theirs, 30);
        theirs.memcpy_dtod(&original, &mut src).unwrap();
        machine.delay(&ours, 60);
        copier.copy(&ours, Source::new(&src, columns()), Target::new(&mut dst, rows())).unwrap();
        copier.copy(&ours, Source::new(&src, columns()), Target::new(&mut host, rows())).unwrap();
        theirs.memset_zeros(&mut src).unwrap();
        assert!(
            theirs.clone_dtoh(&dst).unwrap() == transposed()
                && host.as_slice().unwrap() == transposed()
        );
    }
}

fn a_capture_needs_tracking_off(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().per_thread_stream();
    let mut buffer = stream.alloc_zeros::<u32>(SIDE * SIDE).unwrap();
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let refused = copier.fill(&stream, Target::new(&mut buffer, rows()), 5).unwrap_err();
    assert!(
        matches!(refused, Error::CaptureWhileTracking)
            && refused.to_string().contains("disable_event_tracking"),
        "{refused}"
    );
    stream.end_capture(AUTO_FREE).unwrap().unwrap().launch().unwrap();
    assert_eq!(stream.clone_dtoh(&buffer).unwrap(), [0; SIDE * SIDE]);
}

fn a_capture_takes_device_buffers_and_survives_refusing_host_memory(machine: &Machine) {
    let copier = machine.copier();
    unsafe { copier.context().disable_event_tracking() };
    let stream = copier.context().new_stream().unwrap();
    let [mut src, mut dst] = [(); 2].map(|()| stream.alloc_zeros::<u32>(SIDE * SIDE).unwrap());
    let (pageable, mut host) = (matrix(), pinned(copier.context(), &matrix()));

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    let graphs_own = copier.contiguous(&stream, Source::new(&src, columns())).unwrap();
    copier.copy(&stream, Source::new(&graphs_own, rows()), Target::new(&mut dst, rows())).unwrap();
    drop(graphs_own);
    copier.fill(&stream, Target::new(&mut src, rows()), 5).unwrap();
    let refused = copier.contiguous(&stream, Source::new(&pageable, rows()));
    assert!(matches!(refused, Err(Error::HostUnderCapture(Side::Source))), "{refused:?}");
    let refused = copier.fill(&stream, Target::new(&mut host, rows()), 0);
    assert!(matches!(refused, Err(Error::HostUnderCapture(Side::Destination))), "{refused:?}");
    let graph = stream.end_capture(AUTO_FREE).unwrap().unwrap();

    stream.memcpy_htod(&pageable, &mut src).unwrap();
    graph.launch().unwrap();
    assert!(
        stream.clone_dtoh(&dst).unwrap() == transposed()
            && stream.clone_dtoh(&src).unwrap() == [5; SIDE * SIDE]
    );
}

fn borrowed_indices_are_done_with_on_return_even_if_pinned(machine: &Machine) {
    let copier = machine.copier();
    let stream = copier.context().default_stream();
    let table = stream.clone_htod(&[10_u32, 20]).unwrap();
    for count in [100, 65_537, 131_071, 131_072] {
        let mut indices = pinned(copier.context(), &vec![0; count]);
        machine.delay(&stream, 20);
        let source = Source::new(&table, packed(&[2])).select_by(0..1, indices.as_slice().unwrap());
        let gathered = copier.contiguous(&stream, source).unwrap();
        indices.as_mut_slice().unwrap().fill(1);
        assert!(stream.clone_dtoh(&gathered).unwrap() == vec![10; count], "{count}");
    }
}
