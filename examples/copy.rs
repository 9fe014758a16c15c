//! Sends a padded image or volume to the device and back through each of four descriptors, and
//! checks every byte. An API that has no GPU here is replaced by `Transfer::run_on_host`. With
//! `--verbose`, it also lists every place where it looked for a missing library.

use std::ffi::{CStr, c_void};
use std::process::ExitCode;
use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::{CUresult, Driver};
use gpu_memcpy_sys::cudart::{self, cudaError_t};
use gpu_memcpy_sys::hip::{self, hipError_t};
use gpu_memcpy_sys::{
    CUDA_MEMCPY2D, CUDA_MEMCPY3D_v2, HIP_MEMCPY3D, LoadError, Operand, Transfer,
    cudaMemcpy3DPeerParms,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A GPU, or why there is none. The outer `Err` means that a GPU is present but fails.
type Found = Result<std::result::Result<Box<dyn Device>, NoGpu>>;

enum NoGpu {
    Library(LoadError),
    /// The library loaded, and returned this status.
    Device(String),
}

#[derive(Clone, Copy, Debug)]
enum Descriptor {
    Cuda2d,
    Cuda3d,
    Hip3d,
    CudaPeer,
}

/// Allocations last until the process ends.
trait Device {
    fn name(&self) -> Result<String>;
    fn allocate(&self, bytes: usize) -> Result<*mut c_void>;
    /// # Safety
    /// The transfer's memory must be live, and its device memory from `allocate`.
    unsafe fn copy(&self, descriptor: Descriptor, transfer: Transfer<'_>) -> Result<()>;
}

fn main() -> ExitCode {
    let runs = [
        ("CUDA_MEMCPY2D", Descriptor::Cuda2d, find_driver as fn() -> Found),
        ("CUDA_MEMCPY3D_v2", Descriptor::Cuda3d, find_driver),
        ("HIP_MEMCPY3D", Descriptor::Hip3d, find_hip),
        ("cudaMemcpy3DPeerParms", Descriptor::CudaPeer, find_runtime),
    ];
    let mut exit = ExitCode::SUCCESS;
    let mut details = Vec::new();
    for (name, descriptor, find) in runs {
        let outcome = find().and_then(|found| {
            let (device, why): (Box<dyn Device>, _) = match found {
                Ok(gpu) => (gpu, String::new()),
                Err(NoGpu::Device(status)) => (Box::new(Cpu), format!(": {status}")),
                Err(NoGpu::Library(error)) => {
                    // The line gets the first sentence, and `--verbose` prints the whole error.
                    let error = error.to_string();
                    let why = format!(": {}", error.split('.').next().unwrap_or_default());
                    details.push(error);
                    (Box::new(Cpu), why)
                }
            };
            Ok(format!("{} on {}{why}", round_trip(&*device, descriptor)?, device.name()?))
        });
        if outcome.is_err() {
            exit = ExitCode::FAILURE;
        }
        println!("{name:<22} {}", outcome.unwrap_or_else(|error| format!("FAILED: {error}")));
    }
    details.dedup();
    if std::env::args_os().any(|argument| argument == "--verbose") {
        details.iter().for_each(|reason| println!("\n{reason}"));
    } else if !details.is_empty() {
        println!("To see where it looked for the libraries, add `-- --verbose`.");
    }
    exit
}

/// Copies a region from the host to one device buffer, on to a second, and back to the host. Each
/// buffer has its own strides.
fn round_trip(device: &dyn Device, descriptor: Descriptor) -> Result<String> {
    let extent @ [width, height, depth] =
        [200, 30, if matches!(descriptor, Descriptor::Cuda2d) { 1 } else { 5 }];
    let strides = [[211, 32], [256, 33], [512, 31], [224, 35]];
    let [source_len, first_len, second_len, result_len] =
        strides.map(|[pitch, rows]| pitch * rows * depth);
    let source: Vec<u8> = (0..source_len).map(|index| (index % 251) as u8).collect();
    let mut images = [first_len, second_len, result_len].map(|len| vec![0xFF_u8; len]);
    let [first_image, second_image, result] = &mut images;

    let first = Operand::device(device.allocate(first_len)?, first_len);
    let second = Operand::device(device.allocate(second_len)?, second_len);
    let host_and_device = [
        (Operand::host_mut(first_image), first, first_len),
        (Operand::host_mut(second_image), second, second_len),
    ];
    let copy = |descriptor, src, dst, extent| -> Result<()> {
        // SAFETY: the operands are borrowed vectors and this device's allocations, and the last
        // copy is to pageable memory, so it waits for the others.
        unsafe { device.copy(descriptor, Transfer::of::<u8>(src, dst, extent)?) }
    };
    // A peer copy cannot reach the host, so the ordinary 3D copy does that for it.
    let with_host =
        if matches!(descriptor, Descriptor::CudaPeer) { Descriptor::Cuda3d } else { descriptor };

    for (image, buffer, len) in host_and_device {
        copy(with_host, image, buffer, [len, 1, 1])?;
    }
    let path = [Operand::host(&source), first, second, Operand::host_mut(result)];
    let buffer_at =
        |index: usize| path[index].pitch(strides[index][0]).slice_height(strides[index][1]);
    for (step, descriptor) in [with_host, descriptor, with_host].into_iter().enumerate() {
        copy(descriptor, buffer_at(step), buffer_at(step + 1), extent)?;
    }
    for (image, buffer, len) in host_and_device {
        copy(with_host, buffer, image, [len, 1, 1])?;
    }

    let [source_pitch, source_rows] = strides[0];
    for (image, [pitch, rows]) in images.iter().zip(&strides[1..]) {
        for (index, &byte) in image.iter().enumerate() {
            let [x, y, z] = [index % pitch, index / pitch % rows, index / pitch / rows];
            let expected = if x < width && y < height {
                source[(z * source_rows + y) * source_pitch + x]
            } else {
                0xFF
            };
            if byte != expected {
                return Err(format!("bytes differ at x = {x}, y = {y}, z = {z}").into());
            }
        }
    }
    Ok(format!("ok, {width} x {height} x {depth} bytes and their padding"))
}

struct Cpu;

impl Device for Cpu {
    fn name(&self) -> Result<String> {
        Ok("the CPU, by run_on_host".into())
    }

    fn allocate(&self, bytes: usize) -> Result<*mut c_void> {
        Ok(vec![0_u8; bytes].leak().as_mut_ptr().cast())
    }

    unsafe fn copy(&self, descriptor: Descriptor, transfer: Transfer<'_>) -> Result<()> {
        let read_back = match descriptor {
            Descriptor::Cuda2d => Transfer::try_from(&CUDA_MEMCPY2D::try_from(transfer)?),
            Descriptor::Cuda3d => Transfer::try_from(&CUDA_MEMCPY3D_v2::from(transfer)),
            Descriptor::Hip3d => Transfer::try_from(&HIP_MEMCPY3D::try_from(transfer)?),
            Descriptor::CudaPeer => {
                Transfer::try_from(&cudaMemcpy3DPeerParms::from_transfer(transfer, 0, 0)?)
            }
        };
        // SAFETY: this device's memory is host memory.
        Ok(unsafe { read_back?.run_on_host() }?)
    }
}

fn find_driver() -> Found {
    // SAFETY: the installed driver is NVIDIA's, and each output is valid for a write.
    unsafe {
        let driver = match Driver::load() {
            Ok(driver) => driver,
            Err(error) => return Ok(Err(NoGpu::Library(error))),
        };
        match driver.cuInit(0) {
            status @ CUresult::CUDA_ERROR_NO_DEVICE => {
                return Ok(Err(NoGpu::Device(status.to_string())));
            }
            status => status.result()?,
        }
        let (mut device, mut context) = (0, null_mut());
        driver.cuDeviceGet(&mut device, 0).result()?;
        driver.cuDevicePrimaryCtxRetain(&mut context, device).result()?;
        driver.cuCtxSetCurrent(context).result()?;
        Ok(Ok(Box::new(driver)))
    }
}

impl Device for Driver {
    fn name(&self) -> Result<String> {
        let (mut device, mut name) = (0, [0; 128]);
        // SAFETY: each output is valid for a write, and the driver ends the name with a zero.
        unsafe {
            self.cuDeviceGet(&mut device, 0).result()?;
            self.cuDeviceGetName(name.as_mut_ptr(), 128, device).result()?;
            Ok(format!(
                "the GPU: the CUDA driver found {}",
                CStr::from_ptr(name.as_ptr()).to_string_lossy()
            ))
        }
    }

    fn allocate(&self, bytes: usize) -> Result<*mut c_void> {
        let mut address = 0;
        // SAFETY: the pointer to `address` is valid for a write.
        unsafe { self.cuMemAlloc_v2(&mut address, bytes) }.result()?;
        Ok(address as *mut c_void)
    }

    unsafe fn copy(&self, descriptor: Descriptor, transfer: Transfer<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        let status = unsafe {
            match descriptor {
                Descriptor::Cuda2d => self.cuMemcpy2D_v2(&transfer.try_into()?),
                _ => self.cuMemcpy3D_v2(&transfer.into()),
            }
        };
        Ok(status.result()?)
    }
}

fn find_runtime() -> Found {
    // SAFETY: the installed runtime is NVIDIA's, and the output is valid for a write.
    let loaded = unsafe {
        cudart::Runtime::load().map(|runtime| (runtime.cudaGetDeviceCount(&mut 0), runtime))
    };
    match loaded {
        Err(error) => Ok(Err(NoGpu::Library(error))),
        Ok((
            status @ (cudaError_t::cudaErrorNoDevice | cudaError_t::cudaErrorInsufficientDriver),
            _,
        )) => Ok(Err(NoGpu::Device(status.to_string()))),
        Ok((status, runtime)) => Ok(Ok(status.result().map(|()| Box::new(runtime))?)),
    }
}

impl Device for cudart::Runtime {
    fn name(&self) -> Result<String> {
        Ok("the GPU: the CUDA runtime found one".into())
    }

    fn allocate(&self, bytes: usize) -> Result<*mut c_void> {
        let mut address = null_mut();
        // SAFETY: the pointer to `address` is valid for a write.
        unsafe { self.cudaMalloc(&mut address, bytes) }.result()?;
        Ok(address)
    }

    unsafe fn copy(&self, descriptor: Descriptor, transfer: Transfer<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        let status = unsafe {
            match descriptor {
                Descriptor::CudaPeer => {
                    self.cudaMemcpy3DPeer(&cudaMemcpy3DPeerParms::from_transfer(transfer, 0, 0)?)
                }
                _ => self.cudaMemcpy3D(&transfer.try_into()?),
            }
        };
        Ok(status.result()?)
    }
}

fn find_hip() -> Found {
    // SAFETY: the installed HIP is AMD's, and the output is valid for a write.
    let loaded = unsafe { hip::Runtime::load().map(|hip| (hip.hipGetDeviceCount(&mut 0), hip)) };
    match loaded {
        Err(error) => Ok(Err(NoGpu::Library(error))),
        Ok((
            status @ (hipError_t::hipErrorNoDevice | hipError_t::hipErrorInsufficientDriver),
            _,
        )) => Ok(Err(NoGpu::Device(status.to_string()))),
        Ok((status, hip)) => Ok(Ok(status.result().map(|()| Box::new(hip))?)),
    }
}

impl Device for hip::Runtime {
    fn name(&self) -> Result<String> {
        Ok("the GPU: HIP found one".into())
    }

    fn allocate(&self, bytes: usize) -> Result<*mut c_void> {
        let mut address = null_mut();
        // SAFETY: the pointer to `address` is valid for a write.
        unsafe { self.hipMalloc(&mut address, bytes) }.result()?;
        Ok(address)
    }

    unsafe fn copy(&self, _: Descriptor, transfer: Transfer<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the memory.
        Ok(unsafe { self.hipDrvMemcpy3D(&transfer.try_into()?) }.result()?)
    }
}
