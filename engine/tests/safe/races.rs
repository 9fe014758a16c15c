//! Another thread acts in the middle of a call. Each test tries that before each call of the driver in turn.

use std::sync::mpsc;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpu_memcpy::cudarc_0_19::{Error, Source, Target};

use crate::*;

const FLAGS: CUgraphInstantiate_flags =
    CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

/// `attempt` returns false once the index is beyond its calls.
fn at_each_call(least_calls: usize, attempt: impl Fn(&Machine, usize) -> bool) {
    assert!((0..).take_while(|index| attempt(&Machine::fake(), *index)).count() >= least_calls);
}

#[test]
fn the_contexts_first_stream_may_appear_during_a_call() {
    at_each_call(3, |machine, index| {
        let (copier, (sender, receiver)) = (machine.copier(), mpsc::channel());
        let (context, default) = (copier.context().clone(), copier.context().default_stream());
        let mut buffer = default.alloc_zeros::<u32>(SIDE * SIDE).unwrap();
        let fill = || copier.fill(&default, Target::new(&mut buffer, rows()), 7).unwrap();
        let was_interrupted = fake::interrupt(
            index,
            move || sender.send(context.new_stream().unwrap()).unwrap(),
            fill,
        );
        receiver
            .try_iter()
            .for_each(|stream| assert_eq!(stream.clone_dtoh(&buffer).unwrap(), [7; SIDE * SIDE]));
        was_interrupted
    });
}

#[test]
fn two_threads_may_fill_the_halves_of_one_buffer() {
    at_each_call(6, |machine, index| {
        let copier = Arc::new(machine.copier());
        let [first, second, reader] = [(); 3].map(|()| copier.context().new_stream().unwrap());
        let buffer = Box::into_raw(Box::new(reader.alloc_zeros::<u32>(8).unwrap()));
        let ((mut low, mut high), other) =
            (unsafe { &mut *buffer }.split_at_mut(4), copier.clone());
        let fill_high =
            move || other.fill(&second, Target::new(&mut high, packed(&[4])), 2).unwrap();
        let was_interrupted = fake::interrupt(index, fill_high, || {
            copier.fill(&first, Target::new(&mut low, packed(&[4])), 1).unwrap()
        });
        let buffer = unsafe { Box::from_raw(buffer) };
        assert!(
            !was_interrupted || reader.clone_dtoh(&*buffer).unwrap() == [1, 1, 1, 1, 2, 2, 2, 2],
            "{index}"
        );
        was_interrupted
    });
}

/// Such a call is right or fails, and no graph keeps its memory.
#[test]
fn a_capture_may_begin_during_a_call() {
    for is_download in [true, false] {
        at_each_call(6, |machine, index| {
            let (copier, (sender, receiver)) = (machine.copier(), mpsc::channel());
            let stream = copier.context().new_stream().unwrap();
            let (mut buffer, captured, mut result) =
                (stream.clone_htod(&matrix()).unwrap(), stream.clone(), None);
            let capture = move || {
                captured
                    .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)
                    .unwrap();
                // A call may wait for the capture to end.
                std::thread::sleep(std::time::Duration::from_millis(60));
                let graph = captured.end_capture(FLAGS);
                let mut nodes = 0;
                graph.iter().flatten().for_each(|graph| {
                    _ = unsafe {
                        sys::cuGraphGetNodes(graph.cu_graph(), std::ptr::null_mut(), &mut nodes)
                    }
                });
                sender.send(nodes).unwrap();
            };
            let was_interrupted = fake::interrupt(index, capture, || {
                result = match is_download {
                    true => copier.to_vec(&stream, Source::new(&buffer, columns())).ok(),
                    false => copier
                        .copy(
                            &stream,
                            Source::in_target(columns()),
                            Target::new(&mut buffer, rows()),
                        )
                        .ok()
                        .map(|()| Vec::new()),
                }
            });
            let _ = copier.context().check_err();
            assert_eq!(receiver.try_iter().sum::<usize>(), 0, "{index}");
            assert!(
                result.is_none_or(|result| if is_download {
                    result
                } else {
                    stream.clone_dtoh(&buffer).unwrap()
                } == transposed()),
                "{index}"
            );
            was_interrupted
        });
    }
}

#[test]
fn a_capture_that_begins_during_a_call_does_not_lose_the_buffers_order() {
    at_each_call(6, |machine, index| {
        let copier = machine.copier();
        let [stream, home] = [(); 2].map(|()| copier.context().new_stream().unwrap());
        let (mut buffer, captured) = (home.alloc_zeros::<u32>(4).unwrap(), stream.clone());
        let capture = move || {
            captured.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(60));
            let _ = captured.end_capture(FLAGS);
        };
        let fill = || _ = copier.fill(&stream, Target::new(&mut buffer, packed(&[4])), 7);
        let was_interrupted = fake::interrupt(index, capture, fill);
        // The fake driver fails the test if the fill runs after this.
        drop(buffer);
        let _ = copier.context().check_err();
        home.synchronize().and(stream.synchronize()).unwrap();
        was_interrupted
    });
}

#[test]
fn a_buffer_from_a_capture_is_refused_on_another_stream() {
    let copier = Machine::fake().copier();
    let [captured, other] = [(); 2].map(|()| copier.context().new_stream().unwrap());
    captured.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
    let mut buffer = captured.alloc_zeros::<u32>(4).unwrap();
    let result = copier.fill(&other, Target::new(&mut buffer, packed(&[4])), 1);
    assert!(matches!(result, Err(Error::CaptureWhileTracking)), "{result:?}");
}

#[test]
fn calls_leave_another_threads_capture_whole() {
    let machine = Machine::fake();
    let copier = machine.copier();
    let [captured, home, other] = [(); 3].map(|()| copier.context().new_stream().unwrap());
    let [src, mut dst] = [(); 2].map(|()| home.clone_htod(&matrix()).unwrap());
    captured.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    machine.on_new_thread(|| {
        copier.copy(&other, Source::new(&src, columns()), Target::new(&mut dst, rows())).unwrap();
        assert!(copier.to_vec(&home, Source::new(&dst, rows())).unwrap() == transposed());
    });
    captured.end_capture(FLAGS).unwrap();
}
