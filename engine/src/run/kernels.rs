//! Loads the kernels.

use std::ffi::CStr;
use std::ptr;

use gpu_memcpy_sys::CudaResult;
use gpu_memcpy_sys::cuda::{CUfunction, CUfunction_attribute as Attribute};

use crate::gpu::Gpu;

const PTX: &str = concat!(include_str!("../kernels/all.ptx"), "\0");

/// Their module is never unloaded, because captured graphs may outlive the copier.
#[derive(Clone, Copy)]
pub struct Kernels {
    /// One for each `Unit`.
    pub rows: [CUfunction; 6],
    pub rows_at_places: CUfunction,
    pub rows_table: CUfunction,
    pub paced_rows: CUfunction,
    pub paced_table: CUfunction,
    /// For elements of 1, 2 and 4 bytes, each with unaligned and with aligned segments.
    pub tiles: [[CUfunction; 2]; 3],
    pub tiles_at_places: CUfunction,
    pub tiles_from_host: CUfunction,
    pub tiles_to_host: CUfunction,
    pub fill: CUfunction,
}

// SAFETY: these are handles, which the driver lets any thread use.
unsafe impl Send for Kernels {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernels {}

impl Kernels {
    /// Compiles the kernels for the current context.
    pub fn load(gpu: &Gpu) -> CudaResult<Self> {
        let _relaxed = gpu.relax_capture();
        let (mut module, mut result) = (ptr::null_mut(), Ok(()));
        // SAFETY: the PTX ends with a zero, and the module has a place to go.
        unsafe { gpu.driver.cuModuleLoadData(&mut module, PTX.as_ptr().cast()) }.result()?;
        let mut find = |name: &CStr| {
            let mut function = ptr::null_mut();
            // SAFETY: the module is loaded, and the function has a place to go.
            result = result.and(
                unsafe { gpu.driver.cuModuleGetFunction(&mut function, module, name.as_ptr()) }
                    .result(),
            );
            function
        };
        let kernels = Self {
            rows: [c"rows_1", c"rows_2", c"rows_4", c"rows_8", c"rows_16", c"rows_chunks"]
                .map(&mut find),
            rows_at_places: find(c"rows_at_places"),
            rows_table: find(c"rows_table"),
            paced_rows: find(c"paced_rows"),
            paced_table: find(c"paced_table"),
            tiles: [
                [c"tiles_1_unaligned", c"tiles_1"],
                [c"tiles_2_unaligned", c"tiles_2"],
                [c"tiles_4"; 2],
            ]
            .map(|names| names.map(&mut find)),
            tiles_at_places: find(c"tiles_at_places"),
            tiles_from_host: find(c"tiles_from_host"),
            tiles_to_host: find(c"tiles_to_host"),
            fill: find(c"fill"),
        };
        if let Err(status) = result {
            // SAFETY: nothing has used the module.
            let _ = unsafe { gpu.driver.cuModuleUnload(module) };
            return Err(status);
        }
        // A load in flight takes room in the L1 cache. Without this hint, a kernel that follows a
        // matrix product inherits its small cache, and moves half as much.
        for kernel in [kernels.paced_rows, kernels.paced_table] {
            let shared_percent = Attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
            // SAFETY: the kernel is loaded. It is right without the hint, so a failure does not matter.
            let _ = unsafe { gpu.driver.cuFuncSetAttribute(kernel, shared_percent, 0) };
        }
        Ok(kernels)
    }
}

#[test]
fn rule_9_the_ptx_is_old_enough_for_cuda_11_8() {
    assert!(PTX.contains(".version 7.8\n.target sm_50\n"));
    assert!(!PTX.contains(".local"), "the parameters must be read in place");
}
