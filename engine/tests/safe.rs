//! The safe calls, through cudarc on a real GPU.

#[path = "support/arrays.rs"]
mod arrays;

use std::sync::{Arc, Mutex, MutexGuard};

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, PinnedHostSlice};
use gpu_memcpy::cudarc_0_19::{Copier, Error, Source, Target};
use gpu_memcpy::{Layout, Options, ViewErrorKind};
use gpu_memcpy_sys::Side;
use ndarray::ArrayD;

const SIDE: usize = 1024;

/// The tests take turns. Otherwise one test could wait for the whole GPU, and hide another's missing wait.
fn copier() -> (MutexGuard<'static, ()>, Copier) {
    static TURN: Mutex<()> = Mutex::new(());
    (TURN.lock().unwrap_or_else(|error| error.into_inner()), Copier::for_gpu(0).unwrap())
}

fn packed(shape: &[usize]) -> Layout {
    Layout::packed(shape).unwrap()
}

fn rows() -> Layout {
    packed(&[SIDE, SIDE])
}

fn columns() -> Layout {
    rows().permute(&[1, 0]).unwrap()
}

fn matrix() -> Vec<u32> {
    (0..(SIDE * SIDE) as u32).collect()
}

fn transposed() -> Vec<u32> {
    (0..SIDE * SIDE).map(|i| (i % SIDE * SIDE + i / SIDE) as u32).collect()
}

fn pinned(context: &Arc<CudaContext>, values: &[u32]) -> PinnedHostSlice<u32> {
    let mut buffer = unsafe { context.alloc_pinned_with_flags(values.len(), 0) }.unwrap();
    buffer.as_mut_slice().unwrap().copy_from_slice(values);
    buffer
}

/// Enqueues tens of milliseconds of work, so that code that forgets to wait sees old values.
fn delay(stream: &Arc<CudaStream>, scratch: &mut CudaSlice<u8>) {
    (0..100).for_each(|_| stream.memset_zeros(scratch).unwrap());
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_random_ndarray_views_make_the_round_trip() {
    let ((_turn, copier), mut rng) = (copier(), fastrand::Rng::with_seed(1));
    let stream = copier.context().default_stream();
    for seed in 0..1000 {
        let array = arrays::numbered(&mut rng, if seed % 20 == 0 { 4 << 20 } else { 30_000 });
        let source = arrays::scrambled(array.view(), seed);
        let on_device = copier.contiguous(&stream, source.view()).unwrap();
        assert!(stream.clone_dtoh(&on_device).unwrap().iter().eq(&source), "seed {seed}");

        let [mut actual, mut expected] = [(); 2].map(|()| ArrayD::zeros(array.shape()));
        let target = arrays::scrambled(actual.view_mut(), seed);
        copier.copy(&stream, Source::new(&on_device, packed(source.shape())), target).unwrap();
        arrays::scrambled(expected.view_mut(), seed).assign(&source);
        assert!(actual == expected, "seed {seed}");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_two_streams_wait_for_each_other() {
    let (_turn, copier) = copier();
    let [slow, fast] = [(); 2].map(|()| copier.context().new_stream().unwrap());
    let (mut scratch, mut original) =
        (slow.alloc_zeros(1 << 30).unwrap(), slow.clone_htod(&matrix()).unwrap());
    let [mut first, mut second] = [(); 2].map(|()| fast.alloc_zeros::<u32>(SIDE * SIDE).unwrap());

    delay(&slow, &mut scratch);
    copier.copy(&slow, Source::new(&original, columns()), Target::new(&mut first, rows())).unwrap();
    copier.copy(&fast, Source::new(&first, rows()), Target::new(&mut second, rows())).unwrap();
    assert!(fast.clone_dtoh(&second).unwrap() == transposed(), "a read must follow a write");

    delay(&slow, &mut scratch);
    copier.copy(&slow, Source::new(&original, rows()), Target::new(&mut first, rows())).unwrap();
    copier.fill(&fast, Target::new(&mut original, rows()), 9).unwrap();
    let repeated = Target::new(&mut original, Layout::strided(&[2], &[0], 0).unwrap());
    assert!(matches!(copier.fill(&fast, repeated, 9), Err(Error::View(_))));
    assert!(fast.clone_dtoh(&first).unwrap() == matrix(), "a write must follow a read");

    let mut host = pinned(copier.context(), &transposed());
    delay(&slow, &mut scratch);
    copier.copy(&slow, Source::new(&first, rows()), Target::new(&mut host, rows())).unwrap();
    let copied = copier.to_vec(&fast, Source::new(&host, rows())).unwrap();
    assert!(copied == matrix(), "a copy within the host must follow a download");
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_the_cpu_never_sees_pinned_memory_half_done() {
    let (_turn, copier) = copier();
    // With only this stream, cudarc itself records no events.
    let stream = copier.context().default_stream();
    let (mut scratch, mut on_device) =
        (stream.alloc_zeros(1 << 30).unwrap(), stream.clone_htod(&matrix()).unwrap());
    let mut host = pinned(copier.context(), &vec![0; SIDE * SIDE]);

    delay(&stream, &mut scratch);
    copier
        .copy(&stream, Source::new(&on_device, columns()), Target::new(&mut host, rows()))
        .unwrap();
    assert!(host.as_slice().unwrap() == transposed());

    delay(&stream, &mut scratch);
    copier.copy(&stream, Source::new(&host, rows()), Target::new(&mut on_device, rows())).unwrap();
    let slice = host.as_mut_slice().unwrap();
    slice.fill(0);

    // These are plain slices that happen to be pinned.
    delay(&stream, &mut scratch);
    copier.copy(&stream, Source::new(&on_device, columns()), Target::new(slice, rows())).unwrap();
    assert!(slice == matrix());
    delay(&stream, &mut scratch);
    copier.copy(&stream, Source::new(slice, rows()), Target::new(&mut on_device, rows())).unwrap();
    slice.fill(0);
    assert!(stream.clone_dtoh(&on_device).unwrap() == matrix());
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_packing_pinned_memory_waits_for_other_streams() {
    let ((_turn, copier), mut options) = (copier(), Options::default());
    (options.may_block, options.max_host_blocks) = (true, 1);
    let copier = Copier::with_options(copier.context(), options).unwrap();
    let [slow, fast] = [(); 2].map(|()| copier.context().new_stream().unwrap());
    let (mut scratch, original) =
        (slow.alloc_zeros(1 << 30).unwrap(), slow.clone_htod(&matrix()).unwrap());
    let mut host = pinned(copier.context(), &vec![0; SIDE * SIDE]);

    delay(&slow, &mut scratch);
    copier.copy(&slow, Source::new(&original, rows()), Target::new(&mut host, rows())).unwrap();
    let narrow_rows = packed(&[SIDE * SIDE]).slice(0, 0..SIDE * SIDE, 16).unwrap();
    let uploaded = copier.contiguous(&fast, Source::new(&host, narrow_rows)).unwrap();
    assert!(fast.clone_dtoh(&uploaded).unwrap().into_iter().eq(matrix().into_iter().step_by(16)));
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_a_capture_takes_device_buffers_and_survives_refusing_host_memory() {
    let (_turn, copier) = copier();
    unsafe { copier.context().disable_event_tracking() };
    let stream = copier.context().new_stream().unwrap();
    let [mut src, mut dst] = [(); 2].map(|()| stream.alloc_zeros::<u32>(SIDE * SIDE).unwrap());
    let (pageable, mut host) = (matrix(), pinned(copier.context(), &matrix()));

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    copier.copy(&stream, Source::new(&src, columns()), Target::new(&mut dst, rows())).unwrap();
    copier.fill(&stream, Target::new(&mut src, rows()), 5).unwrap();
    let refused = copier.contiguous(&stream, Source::new(&pageable, rows()));
    assert!(matches!(refused, Err(Error::HostUnderCapture(Side::Source))), "{refused:?}");
    let refused = copier.fill(&stream, Target::new(&mut host, rows()), 0);
    assert!(matches!(refused, Err(Error::HostUnderCapture(Side::Destination))), "{refused:?}");
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags).unwrap().unwrap();

    stream.memcpy_htod(&pageable, &mut src).unwrap();
    graph.launch().unwrap();
    assert!(stream.clone_dtoh(&dst).unwrap() == transposed());
    assert!(stream.clone_dtoh(&src).unwrap().iter().all(|&value| value == 5));
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_slices_gathers_and_scatters_touch_only_their_elements() {
    let (_turn, copier) = copier();
    let stream = copier.context().default_stream();
    let mut buffer = stream.clone_htod(&[1_u16, 2, 3, 4, 5, 6, 0, 0, 0, 0, 0, 0]).unwrap();
    let (low, mut high) = buffer.split_at_mut(6);
    let source = Source::new(&low, packed(&[3, 2])).select(0, &[2, 0]);
    let target = Target::new(&mut high, packed(&[3, 2])).select(0, &[0, 2]);
    copier.copy(&stream, source, target).unwrap();
    let reversed = packed(&[6]).flip(0).unwrap();
    let tail = copier.to_vec(&stream, Source::new(&buffer.slice(6..), reversed));
    assert_eq!(tail.unwrap(), [2, 1, 0, 0, 6, 5]);
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_mistakes_are_errors() {
    let ((_turn, copier), other) = (copier(), CudaContext::new(0).unwrap().default_stream());
    let stream = copier.context().default_stream();
    let [own, foreign] = [&stream, &other].map(|stream| stream.alloc_zeros::<u32>(8).unwrap());
    let download = |stream, source| copier.to_vec::<u32>(stream, source).unwrap_err();

    let error = download(&other, Source::new(&own, packed(&[8])));
    assert!(matches!(error, Error::StreamOfOtherContext), "{error}");
    let error = download(&stream, Source::new(&foreign, packed(&[8])));
    assert!(matches!(error, Error::BufferOfOtherContext(Side::Source)), "{error}");
    let part = own.slice(1..);
    let error = download(&stream, Source::new(&part, packed(&[8])));
    assert!(matches!(&error, Error::View(e) if e.kind() == ViewErrorKind::OutOfBounds), "{error}");

    let huge = || Source::new(&own, packed(&[1]).broadcast(&[1 << 58]).unwrap());
    assert!(matches!(download(&stream, huge()), Error::HostAllocation(_)));
    assert!(matches!(copier.contiguous(&stream, huge()), Err(Error::Cudarc(_))));
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_a_stream_that_joins_a_capture_refuses_host_memory_too() {
    let (_turn, copier) = copier();
    let [first, second] = [(); 2].map(|()| copier.context().new_stream().unwrap());
    let host = unsafe { copier.context().alloc_pinned::<u32>(8) }.unwrap();

    first.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
    let mut captured = first.alloc_zeros::<u32>(8).unwrap();
    let target = Target::new(&mut captured, packed(&[8]));
    let refused = copier.copy(&second, Source::new(&host, packed(&[8])), target);
    assert!(matches!(refused, Err(Error::HostUnderCapture(Side::Source))), "{refused:?}");
    first.join(&second).unwrap();
    drop(captured);
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    first.end_capture(flags).unwrap();
}
