//! One call of a copier: gathers the facts, plans each copy, and runs the plans.

use std::ptr;

use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUmemorytype, CUstream};
use gpu_memcpy_sys::{CudaResult, Transfer};

use crate::driver::{CU_STREAM_CAPTURE_STATUS_NONE, Gpu};
use crate::error::BatchError;
use crate::kernel::{Kernels, TABLE_COPY_BYTES, Table};
use crate::plan::{self, Memory};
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

enum Plan<'a> {
    Driver(Reason),
    Kernel(&'a Kernels, Region),
    Staging(&'a Staging, Region, Link<'a>),
}

pub struct Call<'a> {
    engine: &'a Engine,
    stream: CUstream,
    batch_len: usize,
    /// Whether the thread and the stream are both of the copier's context.
    is_ours: Result<(), Reason>,
    pointers: Pointers<'a>,
}

impl<'a> Call<'a> {
    /// # Safety
    /// The stream must be live or a default one while the call exists.
    pub unsafe fn new(engine: &'a Engine, stream: CUstream, batch_len: usize) -> Self {
        let gpu = &engine.gpu;
        let mut contexts = [ptr::null_mut(); 2];
        // SAFETY: the caller vouches for the stream, and each context has a place to go.
        let statuses = unsafe {
            [
                gpu.driver.cuCtxGetCurrent(&mut contexts[0]),
                (gpu.functions.cuStreamGetCtx)(stream, &mut contexts[1]),
            ]
        };
        let is_ours = match statuses.into_iter().try_for_each(|status| status.result()) {
            Ok(()) if contexts == [gpu.context; 2] => Ok(()),
            Ok(()) => Err(Reason::OtherContext),
            Err(status) => Err(Reason::QueryFailed(status)),
        };
        Self { engine, stream, batch_len, is_ours, pointers: Pointers::new(gpu) }
    }

    pub fn route(&mut self, transfer: &Transfer<'_>) -> Route {
        match self.plan(transfer) {
            Plan::Driver(reason) => Route::Driver(reason),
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

    /// # Safety
    /// As for `Copier::copy_batch`.
    pub unsafe fn copy_batch(&mut self, transfers: &[Transfer<'_>]) -> Result<(), BatchError> {
        let (engine, stream) = (self.engine, self.stream);
        // The table that is being filled, and the index of its first copy.
        let (mut table, mut first) = (Table::new(), 0);
        let launch = |table: &Table, index| match &engine.kernels {
            Ok(kernels) if table.blocks > 0 => {
                // SAFETY: each region in the table was proven by its plan.
                unsafe { kernels.copy_table(&engine.gpu, table, stream) }
                    .map_err(|status| BatchError { index, status })
            }
            _ => Ok(()),
        };
        for (index, transfer) in transfers.iter().enumerate() {
            match self.plan(transfer) {
                Plan::Kernel(_, region) if region.bytes() <= TABLE_COPY_BYTES => {
                    while !table.push(&region) {
                        launch(&table, first)?;
                        (table, first) = (Table::new(), index);
                    }
                }
                // SAFETY: the caller's promise is the same.
                plan => match unsafe { self.run(plan, transfer) } {
                    Ok(()) => first += usize::from(table.blocks == 0),
                    Err(status) => {
                        return launch(&table, first).and(Err(BatchError { index, status }));
                    }
                },
            }
        }
        launch(&table, first)
    }

    #[inline]
    fn plan(&mut self, transfer: &Transfer<'_>) -> Plan<'a> {
        self.try_plan(transfer).unwrap_or_else(Plan::Driver)
    }

    #[inline]
    fn try_plan(&mut self, transfer: &Transfer<'_>) -> Result<Plan<'a>, Reason> {
        if transfer.is_empty() {
            return Err(Reason::Empty);
        }
        let copy = CUDA_MEMCPY3D::from(*transfer);
        if copy.srcMemoryType == CUmemorytype::Array || copy.dstMemoryType == CUmemorytype::Array {
            return Err(Reason::Array);
        }
        self.is_ours?;
        let region = Region::of(&copy);
        let claim = |memory_type, side: Linear, is_written| Claim {
            memory_type,
            address: side.address,
            span: side.span(region.extent),
            is_written,
        };
        let (source, src_address) =
            self.pointers.prove(claim(copy.srcMemoryType, region.src, false))?;
        let (target, dst_address) =
            self.pointers.prove(claim(copy.dstMemoryType, region.dst, true))?;
        let region = Region {
            src: Linear { address: src_address, ..region.src },
            dst: Linear { address: dst_address, ..region.dst },
            ..region
        };

        let Engine { gpu, kernels, staging } = self.engine;
        match plan::choose(&region, [source, target], self.batch_len) {
            Route::Driver(reason) => Err(reason),
            Route::Kernel => Ok(Plan::Kernel(kernels.as_ref().map_err(|reason| *reason)?, region)),
            Route::Staging => {
                let staging = staging.as_ref().ok_or(Reason::StagingOff)?;
                self.refuse_capture()?;
                let link = Link {
                    gpu,
                    kernels: kernels.as_ref().ok(),
                    stream: self.stream,
                    is_upload: source == Memory::Pageable,
                };
                Ok(Plan::Staging(staging, region, link))
            }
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
    unsafe fn run(&self, plan: Plan<'_>, transfer: &Transfer<'_>) -> CudaResult<()> {
        let gpu = &self.engine.gpu;
        let by_driver = |copy: &CUDA_MEMCPY3D| {
            // SAFETY: the caller vouches for the transfer and the stream.
            unsafe { gpu.driver.cuMemcpy3DAsync_v2(copy, self.stream) }.result()
        };
        match plan {
            // SAFETY: the plan has proven both spans and the stream's context.
            Plan::Kernel(kernels, region) => unsafe { kernels.copy(gpu, &region, self.stream) },
            // SAFETY: the plan has proven the device side and the stream; the caller vouches for the other.
            Plan::Staging(staging, region, link) => unsafe { staging.copy(&link, &region) }
                .unwrap_or_else(|| by_driver(&merged(transfer))),
            // These are given only once both sides are proven.
            Plan::Driver(
                Reason::FastEnough | Reason::KernelsOff | Reason::JitFailed(_) | Reason::StagingOff,
            ) => by_driver(&merged(transfer)),
            Plan::Driver(_) => by_driver(&(*transfer).into()),
        }
    }
}

/// The driver goes row by row even where rows adjoin, so it gains from merging too.
fn merged(transfer: &Transfer<'_>) -> CUDA_MEMCPY3D {
    let copy = CUDA_MEMCPY3D::from(*transfer);
    Region::of(&copy).descriptor([copy.srcMemoryType, copy.dstMemoryType])
}
