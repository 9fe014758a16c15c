//! What the functions of the fake driver have in common.

use std::ffi::{CStr, CString, c_char, c_void};
use std::rc::Rc;

use gpu_memcpy::cuda::{
    CUDA_MEMCPY3D, CUdevice_attribute as Property, CUmemcpyAttributes, CUmemorytype,
    CUpointer_attribute as Attribute, CUresult,
};
use gpu_memcpy::sys::CudaResult;
use gpu_memcpy::{Operand, Transfer};

use super::emulator::Launch;
use super::memory::{Allocation, Kind, PINNED_TAG};
use super::streams::{Event, Graph, HostFunction, Stream, UserObject, Work};
use super::{FAILURE, HOOK, Machine, THREAD, Thread, new_handle};

/// One call, with the state that it may use.
pub struct Call<'a> {
    pub machine: &'a mut Machine,
    pub thread: &'a mut Thread,
}

impl Call<'_> {
    pub fn context(&self) -> CudaResult<usize> {
        self.thread
            .contexts
            .last()
            .copied()
            .filter(|context| *context != 0)
            .ok_or(CUresult::CUDA_ERROR_INVALID_CONTEXT)
    }

    pub fn gpu(&self) -> CudaResult<i32> {
        Ok(self.machine.contexts[&self.context()?])
    }

    pub fn new_context(&mut self, gpu: i32) -> usize {
        let context = new_handle();
        self.machine.contexts.insert(context, gpu);
        self.machine.streams.streams.entry(context).or_default().context = context;
        context
    }

    /// The stream that a handle stands for on this thread.
    pub fn look_up(&mut self, handle: usize) -> CudaResult<usize> {
        self.thread.watch.iter_mut().for_each(|watch| watch.note_use_of(handle));
        let streams = &mut self.machine.streams;
        match handle {
            0 | 1 => self.context(),
            2 => {
                let (context, streams) = (self.context()?, &mut self.machine.streams);
                let own = self
                    .thread
                    .streams
                    .get(&context)
                    .copied()
                    .filter(|own| !streams.get(*own).is_destroyed);
                let own = own.unwrap_or_else(|| streams.create(context, true));
                self.thread.streams.insert(context, own);
                Ok(own)
            }
            _ => Some(handle)
                .filter(|handle| {
                    streams.streams.get(handle).is_some_and(|stream| !stream.is_destroyed)
                })
                .ok_or(CUresult::CUDA_ERROR_INVALID_HANDLE),
        }
    }

    /// The same for any call but `cuStreamIsCapturing`. Such a use of the null stream spoils a blocking stream's capture.
    pub fn stream(&mut self, handle: usize) -> CudaResult<usize> {
        let stream = self.look_up(handle)?;
        let spoilt = self.machine.streams.forbid(self.machine.streams.capture_tied_to(stream));
        spoilt.map(|()| stream).map_err(|_| CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
    }

    /// Notes that NVIDIA's driver would now wait for the stream, while it holds something that all streams share.
    pub fn hold_up_others_if_stalled(&mut self, stream: usize, cause: &str) {
        if let Some(watch) =
            self.thread.watch.as_mut().filter(|_| self.machine.streams.is_stalled(stream))
        {
            watch.faults.push(format!("it held up other streams, by {cause}"));
        }
    }

    /// Waits for the context's work, and takes away all that belongs to it.
    pub fn end_context(&mut self, context: usize) -> CudaResult<()> {
        self.machine.wait_for_context(context)?;
        let ended = self
            .machine
            .memory
            .allocations
            .values()
            .filter(|allocation| allocation.context == context);
        for Allocation { start, kind, .. } in ended.copied().collect::<Vec<_>>() {
            match kind {
                Kind::Registered | Kind::Mapped { .. } => {
                    _ = self.machine.memory.allocations.remove(&start)
                }
                _ => self.machine.memory.free(start),
            }
        }
        self.machine.modules.retain(|_, owner| *owner != context);
        for (handle, stream) in &mut self.machine.streams.streams {
            stream.is_destroyed |= stream.context == context && *handle != context;
        }
        Ok(())
    }

    pub fn state_of(&mut self, handle: usize) -> CudaResult<&mut Stream> {
        self.stream(handle).map(|stream| self.machine.streams.get(stream))
    }

    pub fn enqueue(&mut self, handle: usize, work: Work) -> CudaResult<()> {
        self.stream(handle).and_then(|stream| self.machine.streams.enqueue(stream, work))
    }

    pub fn copy(&mut self, handle: usize, copy: Transfer<'static>) -> CudaResult<()> {
        let stream = self.stream(handle)?;
        let is_pageable = [copy.src(), copy.dst()]
            .map(|side| self.machine.memory.is_pageable(side.address().addr()));
        let is_inline = matches!(copy.extent_in_bytes(), [..=65536, 1, 1]);
        if is_pageable[1] || is_pageable[0] && !is_inline {
            self.hold_up_others_if_stalled(stream, "a copy of pageable memory");
        }
        self.machine.enqueue_copy(stream, copy)
    }

    /// The same copy, with each array as the linear memory that stands for it.
    pub fn without_arrays(&self, mut copy: CUDA_MEMCPY3D) -> CudaResult<CUDA_MEMCPY3D> {
        let extent = [copy.WidthInBytes, copy.Height, copy.Depth];
        for (kind, array, origin, linear) in [
            (
                &mut copy.srcMemoryType,
                copy.srcArray,
                [copy.srcXInBytes, copy.srcY, copy.srcZ],
                (&mut copy.srcDevice, &mut copy.srcPitch, &mut copy.srcHeight),
            ),
            (
                &mut copy.dstMemoryType,
                copy.dstArray,
                [copy.dstXInBytes, copy.dstY, copy.dstZ],
                (&mut copy.dstDevice, &mut copy.dstPitch, &mut copy.dstHeight),
            ),
        ] {
            if *kind == CUmemorytype::Array {
                let whole = self.machine.arrays[&array.addr()];
                (0..3)
                    .all(|axis| origin[axis] + extent[axis] <= whole[axis])
                    .then_some(())
                    .ok_or(CUresult::InvalidValue)?;
                (*kind, *linear.0, *linear.1, *linear.2) =
                    (CUmemorytype::Device, array.addr() as u64, whole[0], whole[1]);
            }
        }
        Ok(copy)
    }

    pub fn flat_copy(&mut self, handle: usize, [from, to]: [u64; 2], len: usize) -> CudaResult<()> {
        let copy =
            Transfer::of::<u8>(Operand::unified(from, len), Operand::unified(to, len), [len, 1, 1])
                .unwrap();
        if len == 0 { Ok(()) } else { self.copy(handle, copy) }
    }

    pub unsafe fn copy_batch(
        &mut self,
        handle: usize,
        [from, to]: [*const u64; 2],
        lens: *const usize,
        count: usize,
        attributes: &CUmemcpyAttributes,
    ) -> CudaResult<()> {
        assert!(
            handle > 1
                && self.state_of(handle)?.capture.is_none()
                && attributes.srcAccessOrder.0 == 1
        );
        (0..count).try_for_each(|index| {
            let sides = [from, to].map(|side| unsafe { *side.add(index) });
            let is_translated = |address: u64| {
                self.machine.memory.find(address as usize).is_none_or(|found| {
                    found.is_host() && !self.machine.quirks.shares_host_addresses
                })
            };
            assert!(
                !sides.into_iter().any(is_translated),
                "a batch call does not translate the host's addresses"
            );
            self.flat_copy(handle, sides, unsafe { *lens.add(index) })
        })
    }

    /// A call that may wait or allocate spoils a strict capture of any thread, unless its own thread is relaxed.
    pub fn may_wait(&mut self) -> CudaResult<()> {
        let capture =
            self.machine.streams.strict_capture().filter(|_| self.thread.capture_mode != 2);
        self.machine.streams.forbid(capture)
    }

    pub fn allocate(&mut self, len: usize, kind: Kind) -> CudaResult<usize> {
        let (context, gpu) = (self.context()?, self.gpu()?);
        let has_room = !self.machine.quirks.is_full || matches!(kind, Kind::Pinned { .. });
        has_room
            .then(|| self.machine.memory.allocate(len, kind, context, gpu))
            .flatten()
            .ok_or(CUresult::CUDA_ERROR_OUT_OF_MEMORY)
    }

    /// Where an event is, for the CPU.
    pub fn point_of(&mut self, event: usize) -> CudaResult<Option<(usize, usize)>> {
        let Event { point, capture, .. } = self.machine.streams.events[&event];
        self.may_wait().and(self.machine.streams.forbid(capture)).map(|()| point)
    }

    pub unsafe fn answer(
        &self,
        attribute: Attribute,
        address: usize,
        place: *mut c_void,
    ) -> CudaResult<()> {
        let Machine { memory, quirks, .. } = &*self.machine;
        let found = memory.find(address & !PINNED_TAG).filter(|found| found.kind != Kind::Promised);
        let range = memory
            .reservations
            .iter()
            .find(|range| range.contains(&address))
            .cloned()
            .or(found.map(|found| found.start..found.end))
            .unwrap_or(0..0);
        let of = |value: &dyn Fn(Allocation) -> usize| found.map_or(0, value);
        let for_kernel = |found: Allocation| {
            Some(found.start_for_kernel(self.gpu().ok()?, *quirks)? | address & PINNED_TAG)
        };
        let (value, is_long) = match attribute {
            Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE => {
                (of(&|found| if found.is_host() { 1 } else { 2 }), false)
            }
            Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED => {
                (of(&|found| (found.kind == Kind::Managed).into()), false)
            }
            Attribute::CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => {
                (of(&|found| for_kernel(found).map_or(0, |_| found.access() as usize)), false)
            }
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => {
                (of(&|found| found.gpu as usize), false)
            }
            Attribute::CU_POINTER_ATTRIBUTE_CONTEXT => (
                of(&|found| {
                    if matches!(found.kind, Kind::Pool | Kind::Mapped { .. }) {
                        0
                    } else {
                        found.context
                    }
                }),
                true,
            ),
            Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER => (
                of(&|found| {
                    for_kernel(found)
                        .map_or(0, |start| start + (address & !PINNED_TAG) - found.start)
                }),
                true,
            ),
            Attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID => (of(&|found| found.id), true),
            Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER => (address & !PINNED_TAG, true),
            Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => (range.start, true),
            Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE => (range.len(), true),
            other => panic!("{other:?}"),
        };
        unsafe {
            if is_long {
                place.cast::<usize>().write(value)
            } else {
                place.cast::<u32>().write(value as u32)
            }
        };
        Ok(())
    }
}
