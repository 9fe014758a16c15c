//! The fake GPUs' streams, events and graphs.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_void;
use std::rc::Rc;

use gpu_memcpy::cuda::CUresult;
use gpu_memcpy::sys::CudaResult;
use gpu_memcpy::{Operand, Transfer};

use super::emulator::Launch;
use super::memory::{Kind, PINNED_TAG, for_cpu};
use super::{Machine, new_handle};

pub type HostFunction = extern "C" fn(*mut c_void);

/// A stream, and how much of its work.
pub type Point = (usize, usize);

pub enum Work {
    /// It comes with the driver's own copy of a pageable source, if there is one.
    Copy(Transfer<'static>, Vec<u8>),
    Set {
        start: usize,
        len: usize,
        byte: u8,
    },
    Kernel(Launch, i32),
    Host(HostFunction, *mut c_void),
    Wait(Point),
    Free(usize),
    Write(usize, u32),
    Stall,
    /// A graph's objects must outlive its launches.
    Keep(Vec<Rc<UserObject>>),
}

pub struct UserObject(pub HostFunction, pub *mut c_void);

impl Drop for UserObject {
    fn drop(&mut self) {
        self.0(self.1);
    }
}

#[derive(Default)]
pub struct Stream {
    pub context: usize,
    /// Whether it is in order with its context's null stream, whose handle is the context's.
    pub is_blocking: bool,
    pub is_destroyed: bool,
    pub capture: Option<usize>,
    queue: VecDeque<Rc<Work>>,
    done: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Event {
    pub context: usize,
    pub point: Option<Point>,
    pub capture: Option<usize>,
}

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Rc<Work>>,
    pub objects: Vec<Rc<UserObject>>,
    pub allocations: Vec<usize>,
    pub is_strict: bool,
    pub is_spoilt: bool,
}

#[derive(Default)]
pub struct Streams {
    pub streams: BTreeMap<usize, Stream>,
    pub events: BTreeMap<usize, Event>,
    pub graphs: BTreeMap<usize, Graph>,
}

impl Streams {
    pub fn create(&mut self, context: usize, is_blocking: bool) -> usize {
        let stream = new_handle();
        self.streams.insert(stream, Stream { context, is_blocking, ..Stream::default() });
        stream
    }

    pub fn get(&mut self, stream: usize) -> &mut Stream {
        self.streams.get_mut(&stream).expect("an unknown stream")
    }

    pub fn graph(&mut self, graph: usize) -> &mut Graph {
        self.graphs.get_mut(&graph).expect("an unknown graph")
    }

    pub fn end_of(&self, stream: usize) -> Point {
        (stream, self.streams[&stream].done + self.streams[&stream].queue.len())
    }

    pub fn has_passed(&self, (stream, count): Point) -> bool {
        let Stream { queue, done, .. } = &self.streams[&stream];
        let is_over =
            |work: &Rc<Work>| matches!(**work, Work::Wait(point) if self.has_passed(point));
        queue.iter().take(count.saturating_sub(*done)).all(is_over)
    }

    pub fn is_stalled(&self, stream: usize) -> bool {
        self.streams[&stream].queue.iter().any(|work| matches!(**work, Work::Stall))
    }

    pub fn pending_host_functions(&self, stream: usize) -> usize {
        self.streams[&stream].queue.iter().filter(|work| matches!(***work, Work::Host(..))).count()
    }

    /// The point just after the first pending write of some stream.
    pub fn after_a_write(&self) -> Option<Point> {
        self.streams.iter().find_map(|(handle, Stream { queue, done, .. })| {
            Some((
                *handle,
                done + 1 + queue.iter().position(|work| matches!(**work, Work::Write(..)))?,
            ))
        })
    }

    /// If this is a null stream, the capture of a blocking stream of its context.
    pub fn capture_tied_to(&self, stream: usize) -> Option<usize> {
        self.streams
            .values()
            .filter(|other| other.is_blocking && other.context == stream)
            .find_map(|other| other.capture)
    }

    /// A query or a wait of the null stream covers the blocking streams, but not the other way round.
    pub fn follow_blocking_streams(&mut self, stream: usize) {
        if self.streams[&stream].context == stream {
            self.follow_null_stream(stream);
        }
    }

    /// Makes the stream wait for what it is in order with, as the next piece of work on it does.
    pub fn follow_null_stream(&mut self, stream: usize) {
        let Stream { context, is_blocking, .. } = self.streams[&stream];
        let is_followed = |(handle, other): &(&usize, &Stream)| match stream == context {
            true => other.is_blocking && other.context == context,
            false => is_blocking && **handle == context,
        };
        let busy =
            self.streams.iter().filter(is_followed).filter(|entry| !entry.1.queue.is_empty());
        let waits: Vec<_> = busy.map(|entry| Rc::new(Work::Wait(self.end_of(*entry.0)))).collect();
        self.get(stream).queue.extend(waits);
    }

    pub fn enqueue(&mut self, stream: usize, work: impl Into<Rc<Work>>) -> CudaResult<()> {
        let Some(graph) = self.get(stream).capture else {
            self.follow_null_stream(stream);
            self.get(stream).queue.push_back(work.into());
            return Ok(());
        };
        self.graph(graph).nodes.push(work.into());
        if self.graph(graph).is_spoilt {
            Err(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
        } else {
            Ok(())
        }
    }

    /// Fails, and spoils the capture, if there is one.
    pub fn forbid(&mut self, capture: Option<usize>) -> CudaResult<()> {
        let Some(graph) = capture else { return Ok(()) };
        self.graphs.entry(graph).and_modify(|graph| graph.is_spoilt = true);
        Err(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    }

    pub fn strict_capture(&self) -> Option<usize> {
        self.streams
            .values()
            .filter_map(|stream| stream.capture)
            .find(|graph| self.graphs[graph].is_strict)
    }

    pub fn wait_for_event(&mut self, stream: usize, event: usize) -> CudaResult<()> {
        match (self.events[&event], self.get(stream).capture) {
            (Event { capture: Some(graph), .. }, _)
                if self.streams.values().any(|stream| stream.capture == Some(graph)) =>
            {
                self.get(stream).capture = Some(graph)
            }
            (Event { capture: Some(_), .. }, _) => return Err(CUresult::InvalidValue),
            (Event { point: Some(point), .. }, capture) => {
                self.forbid(capture).and_then(|()| self.enqueue(stream, Work::Wait(point)))?
            }
            _ => {}
        }
        Ok(())
    }
}

impl Machine {
    pub fn run_until(&mut self, (stream, count): Point) {
        while self.streams.get(stream).done < count {
            let work = self.streams.get(stream).queue[0].clone();
            self.run(&work);
            self.streams.get(stream).queue.pop_front();
            self.streams.get(stream).done += 1;
        }
    }

    pub fn wait_for_stream(&mut self, stream: usize) -> CudaResult<()> {
        let capture = self.streams.get(stream).capture;
        self.streams.follow_blocking_streams(stream);
        self.streams.forbid(capture).map(|()| self.run_until(self.streams.end_of(stream)))
    }

    /// The newest stream goes first, which is the order that a program is least likely to expect.
    pub fn wait_for_context(&mut self, context: usize) -> CudaResult<()> {
        let streams: Vec<_> = self
            .streams
            .streams
            .iter()
            .filter(|entry| entry.1.context == context)
            .map(|entry| *entry.0)
            .collect();
        streams.into_iter().rev().try_for_each(|stream| self.wait_for_stream(stream))
    }

    pub fn enqueue_copy(&mut self, stream: usize, copy: Transfer<'static>) -> CudaResult<()> {
        use gpu_memcpy::sys::MemoryKind::{Device, Host};
        let mut is_pageable = [false; 2];
        for (side, operand) in [copy.src(), copy.dst()].into_iter().enumerate() {
            let start = operand.address().addr() & !PINNED_TAG;
            is_pageable[side] = self.memory.is_pageable(start) && operand.kind() != Device;
            if !is_pageable[side]
                && !self.memory.allows(start..start + operand.len_bytes(), [1, 3][side])
            {
                return Err(CUresult::InvalidValue);
            }
            let is_mislabelled = |kind| {
                matches!(
                    (kind, operand.kind()),
                    (Kind::Pinned { .. }, Device) | (Kind::Device | Kind::Pool, Host)
                )
            };
            assert!(
                !self.memory.find(start).is_some_and(|found| is_mislabelled(found.kind)),
                "the driver was told a wrong memory type"
            );
        }
        // NVIDIA's driver reads a small pinned source at once if the stream itself is idle, whatever the null stream does.
        let is_pinned = |side: Operand<'_>| {
            self.memory.find(side.address().addr()).is_some_and(|found| found.is_host())
        };
        let Stream { queue, is_blocking, context, capture, .. } = &self.streams.streams[&stream];
        let is_read_early = queue.is_empty()
            && (*is_blocking || *context == stream)
            && matches!(copy.extent_in_bytes(), [..65536, 1, 1])
            && is_pinned(copy.src())
            && !is_pinned(copy.dst());
        let is_immediate = self.quirks.cannot_reach_pageable && is_pageable != [false; 2];
        if capture.is_some() || !(is_immediate || is_read_early && !is_pageable[1]) {
            return self.streams.enqueue(stream, Work::Copy(copy, Vec::new()));
        }
        if is_pageable[1] {
            return self
                .streams
                .enqueue(stream, Work::Copy(copy, Vec::new()))
                .and_then(|()| self.wait_for_stream(stream));
        }
        let extent = copy.extent_in_bytes();
        let mut source = vec![0_u8; extent.iter().product()];
        let packed = Operand::host_mut_ptr(source.as_mut_ptr(), source.len());
        copy_rows(&Transfer::of::<u8>(copy.src(), packed, extent).unwrap());
        self.streams.enqueue(
            stream,
            Work::Copy(Transfer::of::<u8>(packed, copy.dst(), extent).unwrap(), source),
        )
    }

    fn run(&mut self, work: &Work) {
        let assert_live = |start: usize, len| {
            assert!(
                self.memory.is_pageable(start) || self.memory.allows(start..start + len, 1),
                "a copy used freed memory"
            )
        };
        match *work {
            Work::Copy(ref copy, _) => {
                [copy.src(), copy.dst()].iter().for_each(|side| {
                    assert_live(side.address().addr() & !PINNED_TAG, side.len_bytes())
                });
                copy_rows(copy);
            }
            Work::Set { start, len, byte } => {
                assert_live(start, len);
                unsafe { for_cpu(start).write_bytes(byte, len) }
            }
            Work::Kernel(ref launch, gpu) => assert_eq!(
                launch.run(&self.memory.for_kernel(gpu, self.quirks, self.narrowest_access)),
                0,
                "a kernel made bad accesses"
            ),
            Work::Host(function, data) => function(data),
            Work::Wait(point) => self.run_until(point),
            Work::Free(start) => self.memory.free(start),
            Work::Write(address, value) => {
                assert_live(address & !PINNED_TAG, 4);
                unsafe { for_cpu(address).cast::<u32>().write_volatile(value) }
            }
            Work::Keep(_) | Work::Stall => {}
        }
    }
}

/// It goes forwards, so sides that overlap can get wrong bytes, as on a GPU.
fn copy_rows(copy: &Transfer<'_>) {
    let [width, height, depth] = copy.extent_in_bytes();
    for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
        let row = |side: Operand<'_>| {
            for_cpu(
                side.address().addr()
                    + y * side.pitch_bytes().unwrap_or(0)
                    + z * side.slice_pitch_bytes().unwrap_or(0),
            )
        };
        for x in (0..width).step_by(4096) {
            unsafe { row(copy.src()).add(x).copy_to(row(copy.dst()).add(x), 4096.min(width - x)) };
        }
    }
}
