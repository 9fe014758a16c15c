//! Loads and launches the kernels of `copy.cu`.

mod job;
mod table;

use std::ffi::{CStr, c_void};
use std::ptr;

use gpu_memcpy_sys::CudaResult;
use gpu_memcpy_sys::cuda::CUstream;

use crate::driver::{CUfunction, Gpu};
use crate::region::Region;
pub use job::Reach;
use job::{BLOCK_THREADS, JOB_BYTES, Job, Unit};
pub use table::Table;

const PTX: &str = concat!(include_str!("copy.ptx"), "\0");

/// A larger copy gains nothing from sharing a launch, and is faster without the table's lookup.
pub const TABLE_COPY_BYTES: usize = 16 << 20;

/// Their module is never unloaded, because captured graphs may outlive the copier.
pub struct Kernels {
    by_unit: Vec<CUfunction>,
    table: CUfunction,
}

// SAFETY: these are handles, which the driver lets any thread use.
unsafe impl Send for Kernels {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernels {}

impl Kernels {
    /// Compiles the kernels for the current context.
    pub fn load(gpu: &Gpu) -> CudaResult<Self> {
        let _relaxed = gpu.relax_capture();
        let mut module = ptr::null_mut();
        // SAFETY: the PTX ends with a zero, and the module has a place to go.
        unsafe { (gpu.functions.cuModuleLoadData)(&mut module, PTX.as_ptr().cast()) }.result()?;
        let function = |name: &CStr| {
            let mut function = ptr::null_mut();
            // SAFETY: the module is loaded, and the function has a place to go.
            unsafe { (gpu.functions.cuModuleGetFunction)(&mut function, module, name.as_ptr()) }
                .result()
                .map(|()| function)
        };
        let by_unit = Unit::KERNELS.into_iter().map(function).collect::<CudaResult<_>>()?;
        Ok(Self { by_unit, table: function(c"copy_table")? })
    }

    /// # Safety
    /// The GPU must be able to read the source's span and write the destination's until the copy
    /// ends, and the stream must be of the kernels' context.
    pub unsafe fn copy(
        &self,
        gpu: &Gpu,
        region: &Region,
        reach: Reach,
        stream: CUstream,
    ) -> CudaResult<()> {
        region.pieces(JOB_BYTES).try_for_each(|piece| {
            let unit = Unit::fastest(&piece);
            let job = Job::new(&piece, unit, reach);
            // SAFETY: the kernel takes a `Job`, and stays within the spans that the caller vouches for.
            unsafe { launch(gpu, self.by_unit[unit as usize], job.blocks(), &job, stream) }
        })
    }

    /// # Safety
    /// As for `copy`, for each region in the table.
    pub unsafe fn copy_table(&self, gpu: &Gpu, table: &Table, stream: CUstream) -> CudaResult<()> {
        // SAFETY: the kernel takes a table, and stays within the spans that the caller vouches for.
        unsafe { launch(gpu, self.table, table.blocks, &table.parameter, stream) }
    }
}

/// # Safety
/// `kernel` must take one `T`, and be sound to run with it on `stream`.
unsafe fn launch<T>(
    gpu: &Gpu,
    kernel: CUfunction,
    blocks: u32,
    parameter: &T,
    stream: CUstream,
) -> CudaResult<()> {
    let mut parameters = [ptr::from_ref(parameter).cast::<c_void>().cast_mut()];
    // SAFETY: the caller vouches for the kernel, and the driver only reads the parameter.
    unsafe {
        (gpu.functions.cuLaunchKernel)(
            kernel,
            blocks,
            1,
            1,
            BLOCK_THREADS,
            1,
            1,
            0,
            stream,
            parameters.as_mut_ptr(),
            ptr::null_mut(),
        )
    }
    .result()
}

#[cfg(test)]
mod tests;
