//! What all three APIs have: events, host functions, capture, graphs and batches.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::mpsc;

use fastrand::Rng;
use gpu_memcpy_sys::{Operand, Transfer};

use super::buffer::{BLANK, Buffer, PITCH};
use super::{Graph, GraphExec, Node, Stream, new_stream, node_copy, table};
use crate::support::pattern;

const NOT_READY: u32 = 600;
const CAPTURE_MODE_GLOBAL: u32 = 0;
const CAPTURE_MODE_RELAXED: u32 = 2;

/// Holds `stream` still until the result is dropped.
pub fn block(stream: Stream) -> mpsc::Sender<()> {
    unsafe extern "C" fn wait(receiver: *mut c_void) {
        let _ = unsafe { Box::<mpsc::Receiver<()>>::from_raw(receiver.cast()) }.recv();
    }
    let (sender, receiver) = mpsc::channel::<()>();
    call!(LaunchHostFunc(stream, Some(wait), Box::into_raw(Box::new(receiver)).cast()));
    sender
}

pub fn events_order_two_streams(new_event: impl Fn() -> super::Event) {
    let ([first, second], [start, end]) =
        ([new_stream(), new_stream()], [new_event(), new_event()]);
    call!(EventRecord(start, first));
    let gate = block(first);
    call!(EventRecord(end, first));
    call!(StreamWaitEvent(second, end, 0));
    let statuses =
        [status!(EventQuery(end)), status!(StreamQuery(first)), status!(StreamQuery(second))];
    drop(gate);
    assert_eq!(statuses.map(u32::from), [NOT_READY; 3]);

    call!(EventSynchronize(end));
    call!(EventQuery(end));
    call!(StreamSynchronize(second));
    call!(StreamQuery(second));
    let mut milliseconds = f32::NAN;
    call!(EventElapsedTime(&mut milliseconds, start, end));
    assert!((0.0..60_000.0).contains(&milliseconds), "{milliseconds}");
    call!(EventDestroy _v2(start));
    call!(StreamDestroy _v2(first));
}

pub fn new_graph() -> Graph {
    let mut graph = null_mut();
    call!(GraphCreate(&mut graph, 0));
    graph
}

pub fn instantiate(graph: Graph) -> GraphExec {
    let mut executable = null_mut();
    call!(GraphInstantiateWithFlags(&mut executable, graph, 0));
    executable
}

pub fn launch(executable: GraphExec, stream: Stream) {
    call!(GraphLaunch(executable, stream));
    // HIP 6.4 lets go of a launched graph on its callback thread, and can crash if that frees the
    // graph while another is being built. A later host function shows that the thread has passed it.
    drop(block(stream));
    call!(StreamSynchronize(stream));
}

/// Launches `graph` once, and destroys it.
pub fn run_once(graph: Graph, stream: Stream) {
    let executable = instantiate(graph);
    launch(executable, stream);
    call!(GraphExecDestroy(executable));
    call!(GraphDestroy(graph));
}

/// The graph of what `enqueue` puts on `stream`, and the number of its nodes.
pub fn capture(stream: Stream, enqueue: impl FnOnce()) -> (Graph, usize) {
    let (mut graph, mut count) = (null_mut(), 0);
    call!(StreamBeginCapture _v2(stream, CAPTURE_MODE_GLOBAL.into()));
    enqueue();
    call!(StreamEndCapture(stream, &mut graph));
    call!(GraphGetNodes(graph, null_mut(), &mut count));
    (graph, count)
}

pub fn rows(src: Buffer, dst: Buffer, [width, height]: [usize; 2]) -> Transfer<'static> {
    Transfer::of::<u8>(src.operand, dst.operand, [width, height, 1]).unwrap()
}

pub fn a_captured_copy_runs_at_the_launch() {
    let (src, dst, stream) = (Buffer::source(), Buffer::target(), new_stream());
    let is_capturing = || {
        let mut status = 77.into();
        call!(StreamIsCapturing(stream, &mut status));
        u32::from(status)
    };
    let (graph, mut count) = capture(stream, || {
        call!(Memcpy3DAsync _v2(&node_copy(rows(src, dst, [20, 3])), stream));
        assert_eq!(is_capturing(), 1);
    });
    assert_eq!((is_capturing(), count), (0, 1));
    dst.expect_flat_copy(0);

    let (mut node, mut kind) = (null_mut(), 77.into());
    call!(GraphGetNodes(graph, &mut node, &mut count));
    call!(GraphNodeGetType(node, &mut kind));
    assert!(format!("{kind:?}").to_lowercase().ends_with("memcpy"));
    run_once(graph, stream);
    dst.expect_copy([0; 2], [0; 2], [20, 3]);

    let mut mode = CAPTURE_MODE_RELAXED.into();
    for previous in [CAPTURE_MODE_GLOBAL, CAPTURE_MODE_RELAXED] {
        call!(ThreadExchangeStreamCaptureMode(&mut mode));
        assert_eq!(u32::from(mode), previous);
    }
}

pub fn add_copy_node(graph: Graph, transfer: Transfer<'_>) -> Node {
    let mut node = null_mut();
    node_call!(GraphAddMemcpyNode(&mut node, graph, null(), 0, &node_copy(transfer)));
    node
}

pub fn copy_nodes_can_be_read_and_changed() {
    let (src, dst, stream, graph) = (Buffer::source(), Buffer::target(), new_stream(), new_graph());
    let node = add_copy_node(graph, rows(src, dst, [8, 1]));
    call!(GraphMemcpyNodeSetParams(node, &node_copy(rows(src, dst, [12, 1]))));
    let mut stored = Default::default();
    call!(GraphMemcpyNodeGetParams(node, &mut stored));
    assert_eq!(Transfer::try_from(&stored).unwrap().extent(), [12, 1, 1]);

    let executable = instantiate(graph);
    launch(executable, stream);
    dst.expect_flat_copy(12);
    let mut longer = node_copy(rows(src, dst, [16, 1]));
    node_call!(GraphExecMemcpyNodeSetParams(executable, node, &raw mut longer));
    launch(executable, stream);
    dst.expect_flat_copy(16);
}

pub fn fill_nodes_can_be_read_and_changed() {
    let (dst, stream, graph, mut node) = (Buffer::target(), new_stream(), new_graph(), null_mut());
    let fill = |value| super::Fill {
        dst: dst.address as _,
        pitch: PITCH,
        value,
        elementSize: 1,
        width: 6,
        height: 1,
    };
    node_call!(GraphAddMemsetNode(&mut node, graph, null(), 0, &fill(1)));
    call!(GraphMemsetNodeSetParams(node, &fill(2)));
    let mut stored = Default::default();
    call!(GraphMemsetNodeGetParams(node, &mut stored));
    assert_eq!(format!("{stored:?}"), format!("{:?}", fill(2)));

    let executable = instantiate(graph);
    launch(executable, stream);
    dst.expect_fill(&[2], 6, &[0]);
    node_call!(GraphExecMemsetNodeSetParams(executable, node, &fill(3)));
    launch(executable, stream);
    dst.expect_fill(&[3], 6, &[0]);
}

/// Sends random copies between device memory and arrays as graph nodes and, if `has_batches`, as
/// batches. Each result must equal that of `run_on_host`.
pub fn random_nodes_and_batches_equal_run_on_host(has_batches: bool) {
    const SHAPE: [usize; 2] = [6, 4];
    let pair = || [Buffer::device(SHAPE), Buffer::array(SHAPE)];
    let (sources, targets) = (pair().map(Buffer::patterned), [pair(), pair()]);
    let (stream, mut rng, source) = (new_stream(), Rng::with_seed(7), pattern(sources[0].len()));
    for _ in 0..300 {
        let jobs = targets.map(|pair| {
            let (src, dst) = (sources[rng.usize(..2)], pair[rng.usize(..2)]);
            let limits = [PITCH / 4, SHAPE[0], SHAPE[1]];
            let extent = limits.map(|limit| rng.usize(1..=limit));
            let mut origin = || match super::can_offset_opposite_arrays() {
                true => [0, 1, 2].map(|axis| rng.usize(..=limits[axis] - extent[axis])),
                false => [0; 3],
            };
            let [from, to] = [origin(), origin()];
            let between = |src: Operand<'static>, dst: Operand<'static>| {
                let at = |side: Operand<'static>, origin| {
                    side.pitch(PITCH).slice_height(SHAPE[0]).at(origin)
                };
                Transfer::of::<u32>(at(src, from), at(dst, to), extent).unwrap()
            };
            let mut expected = vec![BLANK; source.len()];
            let on_host = between(
                Operand::host_ptr(source.as_ptr(), source.len()),
                Operand::host_mut_ptr(expected.as_mut_ptr(), source.len()),
            );
            unsafe { on_host.run_on_host() }.unwrap();
            (between(src.operand, dst.operand), dst, expected)
        });
        let check = |way| {
            for (transfer, dst, expected) in &jobs {
                assert!(dst.read() == *expected, "{way}: {transfer:?}");
                dst.cleared();
            }
        };

        let graph = new_graph();
        jobs.iter().for_each(|job| _ = add_copy_node(graph, job.0));
        run_once(graph, stream);
        check("graph");
        if has_batches {
            let mut ops = jobs.each_ref().map(|job| job.0.try_into().unwrap());
            unsafe { table().memcpy_3d_batch(&mut ops, stream) }.result().unwrap();
            call!(StreamSynchronize(stream));
            check("batch");
        }
    }
    unsafe { table().memcpy_3d_batch(&mut [], stream) }.result().unwrap();
}

/// In a per-thread table a null stream is the thread's own, so a capture of that stream gets the copy.
pub fn a_per_thread_table_uses_the_threads_stream() {
    const PER_THREAD: usize = 2;
    let (src, dst, own) = (Buffer::source(), Buffer::target(), table().per_thread());
    let copy = node_copy(rows(src, dst, [20, 3]));
    let (graph, count) =
        capture(PER_THREAD as _, || call!(in own, Memcpy3DAsync _v2(&copy, null_mut())));
    assert_eq!(count, 1);
    dst.expect_flat_copy(0);
    run_once(graph, PER_THREAD as _);
    dst.expect_copy([0; 2], [0; 2], [20, 3]);
}
