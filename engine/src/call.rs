//! One call of a copier: gathers the facts, plans each copy, and runs the plans.

use std::ptr;

use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUmemorytype, CUstream};
use gpu_memcpy_sys::{CudaResult, Transfer};

use crate::driver::{CU_STREAM_CAPTURE_STATUS_NONE, Gpu};
use crate::kernel::{Kernels, Reach};
use crate::plan::{self, Memory, Prospect};
use crate::pointers::{Claim, Pointers};
use crate::region::{Linear, Region};
use crate::route::{Reason, Route};
use crate::staging::{Link, Staging};

/// What a copier keeps between calls.
pub struct Engine {
    pub gpu: Gpu,
    pub kernels: Result<Kernels, Reason>,
    pub staging: Option<Staging>,
}

pub enum Plan<'a> {
    /// With the original descriptor.
    Driver(Reason),
    /// Both sides are proven, so the driver, which goes row by row even where rows adjoin, gets them merged.
    MergedDriver(Reason),
    /// With each side's `Proof::slack`.
    Kernel(&'a Kernels, Region, Reach, [[usize; 2]; 2]),
    Staging(&'a Staging, Region, Link<'a>),
}

pub struct Call<'a> {
    engine: &'a Engine,
    stream: CUstream,
    batch_len: usize,
    /// Whether the thread and the stream are both of the copier's context, once asked.
    is_ours: Option<Result<(), Reason>>,
    pointers: Pointers<'a>,
}

impl<'a> Call<'a> {
    /// # Safety
    /// The stream must be live or a default one while the call exists.
    pub unsafe fn new(engine: &'a Engine, stream: CUstream, batch_len: usize) -> Self {
        Self { engine, stream, batch_len, is_ours: None, pointers: Pointers::new(&engine.gpu) }
    }

    pub fn route(&mut self, transfer: &Transfer<'_>) -> Route {
        match self.plan(transfer) {
            Plan::Driver(reason) | Plan::MergedDriver(reason) => Route::Driver(reason),
            Plan::Kernel(..) => Route::Kernel,
            Plan::Staging(staging, ..) if staging.has_room(&self.engine.gpu) => Route::Staging,
            Plan::Staging(..) => Route::Driver(Reason::StagingBusy),
        }
    }

    /// # Safety
    /// As for `Copier::copy`.
    pub unsafe fn copy(&mut self, transfer: &Transfer<'_>) -> CudaResult<()> {
        let plan = self.plan(transfer);
        // SAFETY: the caller's promise is the same.
        unsafe { self.run(plan, transfer) }
    }

    pub fn plan(&mut self, transfer: &Transfer<'_>) -> Plan<'a> {
        self.try_plan(transfer).unwrap_or_else(Plan::Driver)
    }

    fn try_plan(&mut self, transfer: &Transfer<'_>) -> Result<Plan<'a>, Reason> {
        let copy = CUDA_MEMCPY3D::from(*transfer);
        let region = self.screen(&copy)?;
        (*self.is_ours.get_or_insert_with(|| check_contexts(&self.engine.gpu, self.stream)))?;
        let claim = |memory_type, side: Linear, is_written| Claim {
            memory_type,
            address: side.address,
            span: side.span(region.extent),
            is_written,
        };
        let source = self.pointers.prove(claim(copy.srcMemoryType, region.src, false))?;
        let target = self.pointers.prove(claim(copy.dstMemoryType, region.dst, true))?;
        let region = Region {
            src: Linear { address: source.address, ..region.src },
            dst: Linear { address: target.address, ..region.dst },
            ..region
        };

        let Engine { gpu, kernels, staging } = self.engine;
        let route = plan::choose(&region, [source.memory, target.memory], self.batch_len);
        Ok(match (route, kernels, staging) {
            (Route::Kernel, Ok(kernels), _) => {
                let reach =
                    if source.memory == target.memory { Reach::Device } else { Reach::Host };
                Plan::Kernel(kernels, region, reach, [source.slack, target.slack])
            }
            (Route::Staging, _, Some(staging)) => {
                self.refuse_capture()?;
                let is_upload = source.memory == Memory::Pageable;
                let link =
                    Link { gpu, kernels: kernels.as_ref().ok(), stream: self.stream, is_upload };
                Plan::Staging(staging, region, link)
            }
            (Route::Staging, _, None) => Plan::MergedDriver(Reason::StagingOff),
            (Route::Driver(Reason::HostToHost), ..) => Plan::Driver(Reason::HostToHost),
            (Route::Driver(reason), ..) | (Route::Kernel, &Err(reason), _) => {
                Plan::MergedDriver(reason)
            }
        })
    }

    /// The copy's region, unless it is plainly the driver's and so not worth a proof.
    fn screen(&self, copy: &CUDA_MEMCPY3D) -> Result<Region, Reason> {
        let types = [copy.srcMemoryType, copy.dstMemoryType];
        if copy.Depth == 0 {
            return Err(Reason::Empty);
        }
        if types.contains(&CUmemorytype::Array) {
            return Err(Reason::Array);
        }
        let region = Region::of(copy);
        let (host, is_upload) = match types.map(|side| side == CUmemorytype::Host) {
            [false, false] => return Ok(region),
            [true, true] => return Err(Reason::HostToHost),
            [true, false] => (region.src, true),
            [false, true] => (region.dst, false),
        };
        match plan::prospect(&region, copy.Height * copy.Depth, is_upload, self.batch_len) {
            Prospect::Any => Ok(region),
            Prospect::IfPageable if self.pointers.is_pageable(host.address)? => Ok(region),
            _ => Err(Reason::FastEnough),
        }
    }

    fn refuse_capture(&self) -> Result<(), Reason> {
        let mut capture = CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is live, and the answer has a place to go.
        unsafe { (self.engine.gpu.functions.cuStreamIsCapturing)(self.stream, &mut capture) }
            .result()
            .map_err(Reason::QueryFailed)?;
        if capture == CU_STREAM_CAPTURE_STATUS_NONE { Ok(()) } else { Err(Reason::Capturing) }
    }

    /// # Safety
    /// As for `Copier::copy`, and the plan must be this transfer's.
    pub unsafe fn run(&self, plan: Plan<'_>, transfer: &Transfer<'_>) -> CudaResult<()> {
        let gpu = &self.engine.gpu;
        let by_driver = |copy: &CUDA_MEMCPY3D| {
            // SAFETY: the caller vouches for the transfer and the stream.
            unsafe { gpu.driver.cuMemcpy3DAsync_v2(copy, self.stream) }.result()
        };
        match plan {
            // SAFETY: the plan has proven both spans and the stream's context.
            Plan::Kernel(kernels, region, reach, _) => unsafe {
                kernels.copy(gpu, &region, reach, self.stream)
            },
            // SAFETY: the plan has proven the device side and the stream; the caller vouches for the other.
            Plan::Staging(staging, region, link) => unsafe { staging.copy(&link, &region) }
                .unwrap_or_else(|| by_driver(&merged(transfer))),
            Plan::MergedDriver(_) => by_driver(&merged(transfer)),
            Plan::Driver(_) => by_driver(&(*transfer).into()),
        }
    }
}

/// The stream is a live one, from `Call::new`.
fn check_contexts(gpu: &Gpu, stream: CUstream) -> Result<(), Reason> {
    let (mut of_thread, mut of_stream) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the stream is live, and each context has a place to go.
    let statuses = unsafe {
        [
            gpu.driver.cuCtxGetCurrent(&mut of_thread),
            (gpu.functions.cuStreamGetCtx)(stream, &mut of_stream),
        ]
    };
    statuses.into_iter().try_for_each(|status| status.result()).map_err(Reason::QueryFailed)?;
    if [of_thread, of_stream] == [gpu.context; 2] { Ok(()) } else { Err(Reason::OtherContext) }
}

fn merged(transfer: &Transfer<'_>) -> CUDA_MEMCPY3D {
    let copy = CUDA_MEMCPY3D::from(*transfer);
    Region::of(&copy).descriptor([copy.srcMemoryType, copy.dstMemoryType])
}
