//! The state of a fake GPU. Each test thread has one of its own.
//!
//! A stream's work is done only when something waits for it, so a missing wait gives wrong bytes.
//! That holds for pageable memory too, which is the latest that NVIDIA allows its driver to use it.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUresult};
use gpu_memcpy_sys::{CudaResult, MemoryKind, Transfer};

use crate::emulator::Launch;
use crate::rig::Memory;

/// Kernels see pinned memory at its address with this bit set, so that a forgotten translation shows.
pub const PINNED_BIT: usize = 1 << 60;

thread_local!(pub static GPU: RefCell<Gpu> = RefCell::default());

pub enum Work {
    Copy(Transfer<'static>),
    Kernel(Launch),
    Event(usize),
    Free(usize),
}

#[derive(Default)]
pub struct Stream {
    pub queue: VecDeque<Work>,
    /// While this is `Some`, work goes here instead.
    pub captured: Option<Vec<Work>>,
}

#[derive(Default)]
pub struct Gpu {
    /// The length and the kind of each allocation, by its start.
    pub allocations: BTreeMap<usize, (usize, Memory)>,
    pub streams: BTreeMap<usize, Stream>,
    pub graphs: Vec<Vec<Work>>,
    pub events: BTreeSet<usize>,
    pub modules: usize,
    pub contexts: Vec<usize>,
    /// Without one, this is a driver from before CUDA 12.
    pub context_id: Option<u64>,
    pub cannot_reach_pageable_memory: bool,
    pub write_combined: BTreeSet<usize>,
    /// With this set, kernels see pinned memory at the host's own address.
    pub shares_host_addresses: bool,
    pub capture_mode: u32,
    handles: usize,
    /// What has been asked of the driver.
    pub calls: Vec<&'static str>,
    pub kernels: BTreeMap<String, usize>,
    pub largest_grid: u32,
    pub copies: Vec<CUDA_MEMCPY3D>,
    /// The index in `calls` of one that is to fail, and a function that always does.
    pub failing_call: Option<usize>,
    pub failing_function: &'static str,
    /// With this set, copies are only recorded, so their addresses need not be real.
    pub skips_copies: bool,
}

impl Gpu {
    pub fn new_handle(&mut self) -> usize {
        self.handles += 16;
        self.handles
    }

    pub fn allocate(&mut self, len: usize, memory: Memory) -> usize {
        let start = unsafe { alloc(Self::layout(len)) };
        unsafe { start.write_bytes(0xCD, len) };
        self.allocations.insert(start as usize, (len, memory));
        start as usize
    }

    pub fn free(&mut self, start: usize) {
        let (len, _) = self.allocations.remove(&start).expect("a free of what was not allocated");
        unsafe { dealloc(start as *mut u8, Self::layout(len)) };
    }

    fn layout(len: usize) -> Layout {
        Layout::from_size_align(len, 256).unwrap()
    }

    /// The start, the length and the kind of the allocation that holds `address`.
    pub fn find(&self, address: usize) -> Option<(usize, usize, Memory)> {
        let (&start, &(len, memory)) = self.allocations.range(..=address).next_back()?;
        (address < start + len).then_some((start, len, memory))
    }

    pub fn device_address(&self, address: usize, memory: Memory) -> usize {
        let differs = memory == Memory::Pinned && !self.shares_host_addresses;
        address | if differs { PINNED_BIT } else { 0 }
    }

    pub fn is_capturing(&self, stream: usize) -> bool {
        self.streams.get(&stream).is_some_and(|stream| stream.captured.is_some())
    }

    pub fn enqueue(&mut self, stream: usize, work: Work) {
        match self.streams.entry(stream).or_default() {
            Stream { captured: Some(graph), .. } => graph.push(work),
            Stream { queue, .. } => queue.push_back(work),
        }
    }

    pub fn enqueue_copy(&mut self, stream: usize, copy: Transfer<'static>) -> CudaResult<()> {
        for side in [copy.src(), copy.dst()] {
            let address = side.address().addr();
            match (self.find(address), side.kind()) {
                (Some((_, _, Memory::Pinned)), MemoryKind::Device)
                | (Some((_, _, Memory::Device)), MemoryKind::Host) => {
                    panic!("the driver was told a wrong memory type")
                }
                (Some((start, len, _)), _) if address + side.len_bytes() <= start + len => {}
                (None, MemoryKind::Host | MemoryKind::Unified) => {}
                _ => return Err(CUresult::InvalidValue),
            }
        }
        self.enqueue(stream, Work::Copy(copy));
        Ok(())
    }

    pub fn is_idle(&self, stream: usize) -> bool {
        self.streams.get(&stream).is_none_or(|stream| stream.queue.is_empty())
    }

    /// The stream that has yet to reach `event`.
    pub fn stream_of(&self, event: usize) -> Option<usize> {
        let is_event = |work: &Work| matches!(work, Work::Event(id) if *id == event);
        self.streams
            .iter()
            .find(|(_, stream)| stream.queue.iter().any(is_event))
            .map(|entry| *entry.0)
    }

    /// Does a stream's work up to an event, or all of it.
    pub fn run_until(&mut self, stream: usize, event: Option<usize>) -> CudaResult<()> {
        assert!(!self.is_capturing(stream), "a wait for a stream that is being captured");
        while let Some(work) = self.streams.entry(stream).or_default().queue.pop_front() {
            match work {
                Work::Event(id) if Some(id) == event => break,
                Work::Free(start) => self.free(start),
                work => self.run(&work),
            }
        }
        Ok(())
    }

    pub fn run(&self, work: &Work) {
        match work {
            Work::Copy(copy) => unsafe { copy.run_on_host() }.unwrap(),
            Work::Kernel(launch) => {
                let spans = self.allocations.iter().map(|(&start, &(len, memory))| {
                    [start, start + len].map(|address| self.device_address(address, memory))
                });
                assert_eq!(launch.run(&spans.collect::<Vec<_>>()), 0, "a kernel made bad accesses");
            }
            Work::Event(_) | Work::Free(_) => {}
        }
    }
}

pub fn calls_of(function: &str) -> usize {
    GPU.with_borrow(|gpu| gpu.calls.iter().filter(|call| **call == function).count())
}
