//! Loads and launches the kernels.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::*;

use super::Cuda;
use crate::backend::{Aligned, Handle, LoadedKernels, Status, answer, check};
use crate::error::Code;
use crate::kernels::{self, Kernel, Launch};

/// Machine code for the generations from Turing to Blackwell. Any other GPU, and a driver that is too old for this
/// code, compiles the PTX instead, which takes seconds the first time.
static MACHINE_CODE: &Aligned<[u8]> =
    &Aligned(*include_bytes!("../../kernels/generated/nvidia.fatbin"));
const PTX: &str = concat!(include_str!("../../kernels/generated/all.ptx"), "\0");

/// The machine code waits for the previous kernel by itself from this compute capability on. The PTX never does.
const FIRST_TO_START_EARLY: c_int = 9;

/// A `CUlaunchAttribute`, whose fields the -sys crate does not bind.
#[repr(C, align(8))]
struct LaunchAttribute {
    id: u32,
    padding: u32,
    value: [c_int; 16],
}

/// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`, turned on.
static EARLY_START: LaunchAttribute =
    LaunchAttribute { id: 6, padding: 0, value: [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] };

impl Cuda {
    pub(super) fn load(&self, names: &[&CStr]) -> Status<LoadedKernels> {
        match self.load_image(&MACHINE_CODE.0, names) {
            Ok(handles) => {
                let major = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
                let major = answer(0, |value| unsafe {
                    self.driver.cuDeviceGetAttribute(value, major, self.device)
                });
                Ok(LoadedKernels {
                    handles,
                    can_start_early: major.is_ok_and(|major| major >= FIRST_TO_START_EARLY),
                })
            }
            Err(Code::OUT_OF_MEMORY) => Err(Code::OUT_OF_MEMORY),
            Err(_) => self
                .load_image(PTX.as_bytes(), names)
                .map(|handles| LoadedKernels { handles, can_start_early: false }),
        }
    }

    fn load_image(&self, image: &[u8], names: &[&CStr]) -> Status<Vec<Handle>> {
        let module = answer(null_mut(), |module| unsafe {
            self.driver.cuModuleLoadData(module, image.as_ptr().cast())
        })?;
        let find = |name: &&CStr| {
            answer(null_mut(), |kernel| unsafe {
                self.driver.cuModuleGetFunction(kernel, module, name.as_ptr())
            })
        };
        let allow_shared_memory = |found: Vec<CUfunction>| {
            let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let bytes = kernels::max_shared_bytes(&self.machine) as c_int;
            let allow = |kernel: &Kernel| {
                check(unsafe {
                    self.driver.cuFuncSetAttribute(found[*kernel as usize], limit, bytes)
                })
            };
            kernels::TILED.iter().try_for_each(allow).map(|()| found.clone())
        };
        let found = names.iter().map(find).collect::<Status<_>>().and_then(allow_shared_memory);
        let found = found.inspect_err(|_| _ = unsafe { self.driver.cuModuleUnload(module) })?;
        // A load in flight takes room in the L1 cache. Without this hint, a kernel that follows a matrix
        // product inherits its small cache, and moves half as much. It is still right, so a failure is ignored.
        for kernel in kernels::PREFERRING_L1 {
            let shared_percent =
                CUfunction_attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
            let _ = unsafe {
                self.driver.cuFuncSetAttribute(found[kernel as usize], shared_percent, 0)
            };
        }
        Ok(found.into_iter().map(Handle::of).collect())
    }

    pub(super) unsafe fn launch_kernel(
        &self,
        kernel: Handle,
        launch: &Launch,
        starts_early: bool,
        stream: Handle,
    ) -> Status {
        let config = CUlaunchConfig {
            gridDimX: launch.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: launch.block_threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: launch.shared_bytes,
            hStream: stream.pointer(),
            // The driver only reads the attribute.
            attrs: (&raw const EARLY_START).cast_mut().cast(),
            numAttrs: starts_early.into(),
        };
        let parameter = &mut launch.parameter.as_ptr().cast_mut().cast();
        check(unsafe {
            self.driver.cuLaunchKernelEx(&config, kernel.pointer(), parameter, null_mut())
        })
    }
}

#[test]
fn the_ptx_is_old_enough_for_cuda_11_8() {
    assert!(PTX.contains(".version 7.8\n.target sm_50\n"));
    assert!(!PTX.contains(".local"), "the parameters must be read in place");
}

#[test]
fn the_attribute_is_what_cudarc_has_from_the_headers() {
    use cudarc::driver::sys::{CUlaunchAttribute, CUlaunchAttributeID};

    gpu_memcpy_sys::assert_same_layout!(
        CUlaunchAttribute,
        LaunchAttribute { id, padding: pad, value }
    );
    assert_eq!(
        EARLY_START.id,
        CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION as u32
    );
}
