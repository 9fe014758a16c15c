//! A context, a stream, and a buffer of each kind of memory.

use std::ffi::{CStr, OsString, c_void};
use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::*;
use gpu_memcpy_sys::cudart::{self, cudaMemcpy3DPeerParms};
use gpu_memcpy_sys::{Operand, Transfer, TransferError};

use crate::support::case::{Case, RawSide};

/// Every buffer, arrays too, is this many bytes, rows and slices.
pub const SHAPE: [usize; 3] = [128, 16, 8];
pub const LEN: usize = SHAPE[0] * SHAPE[1] * SHAPE[2];

pub const FUNCTIONS: [&str; 11] = [
    "cuMemcpy2D_v2",
    "cuMemcpy2DUnaligned_v2",
    "cuMemcpy2DAsync_v2",
    "cuMemcpy3D_v2",
    "cuMemcpy3DAsync_v2",
    "cuMemcpy3DPeer",
    "cuMemcpy3DPeerAsync",
    "cudaMemcpy3D",
    "cudaMemcpy3DAsync",
    "cudaMemcpy3DPeer",
    "cudaMemcpy3DPeerAsync",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    Pageable,
    Pinned,
    Device,
    /// Managed memory, given as unified.
    Unified,
    /// With elements of this many bytes.
    Array(usize),
}

impl Memory {
    pub const LINEAR: [Self; 4] = [Self::Pageable, Self::Pinned, Self::Device, Self::Unified];

    pub fn memory_type(self) -> CUmemorytype {
        match self {
            Self::Pageable | Self::Pinned => CUmemorytype::Host,
            Self::Device => CUmemorytype::Device,
            Self::Unified => CUmemorytype::Unified,
            Self::Array(_) => CUmemorytype::Array,
        }
    }
}

/// Never freed: the process is short.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub memory: Memory,
    pub address: *mut c_void,
}

impl Buffer {
    pub fn operand(self) -> Operand<'static> {
        match self.memory {
            Memory::Pageable | Memory::Pinned => Operand::host_mut_ptr(self.address, LEN),
            Memory::Device => Operand::device(self.address, LEN),
            Memory::Unified => Operand::unified(self.address, LEN),
            Memory::Array(_) => Operand::array(self.address),
        }
    }

    fn whole(self) -> RawSide {
        RawSide::new(self.memory.memory_type(), self.address, [0; 3], [SHAPE[0], SHAPE[1]])
    }
}

pub struct Rig {
    pub driver: Driver,
    pub runtime: cudart::Runtime,
    pub context: CUcontext,
    pub stream: CUstream,
}

impl Rig {
    pub fn loaded() -> Self {
        unsafe { Self::new(Driver::load().unwrap(), cudart::Runtime::load().unwrap()) }
    }

    pub fn new(driver: Driver, runtime: cudart::Runtime) -> Self {
        let (mut device, mut context, mut stream) = (0, null_mut(), null_mut());
        unsafe {
            driver.cuInit(0).result().unwrap();
            driver.cuDeviceGet(&mut device, 0).result().unwrap();
            driver.cuDevicePrimaryCtxRetain(&mut context, device).result().unwrap();
            driver.cuCtxSetCurrent(context).result().unwrap();
            driver
                .cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_DEFAULT.into())
                .result()
                .unwrap();
        }
        Self { driver, runtime, context, stream }
    }

    pub fn describe(&self) -> String {
        let (mut name, mut driver, mut runtime) = ([0; 128], 0, 0);
        unsafe {
            self.driver.cuDeviceGetName(name.as_mut_ptr(), 128, 0).result().unwrap();
            self.driver.cuDriverGetVersion(&mut driver).result().unwrap();
            self.runtime.cudaRuntimeGetVersion(&mut runtime).result().unwrap();
            format!("{:?}, driver API {driver}, runtime {runtime}", CStr::from_ptr(name.as_ptr()))
        }
    }

    pub fn allocate(&self, memory: Memory) -> Buffer {
        let mut address = null_mut::<c_void>();
        let out = &raw mut address;
        let status = unsafe {
            match memory {
                Memory::Pageable => {
                    return Buffer { memory, address: vec![0_u8; LEN].leak().as_mut_ptr().cast() };
                }
                Memory::Pinned => self.driver.cuMemAllocHost_v2(out, LEN),
                Memory::Device => self.driver.cuMemAlloc_v2(out.cast(), LEN),
                Memory::Unified => self.driver.cuMemAllocManaged(
                    out.cast(),
                    LEN,
                    CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL.0,
                ),
                Memory::Array(element_size) => {
                    let (format, channels) = match element_size {
                        1 | 2 => (CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8, element_size),
                        _ => (CUarray_format::CU_AD_FORMAT_FLOAT, element_size / 4),
                    };
                    let descriptor = CUDA_ARRAY3D_DESCRIPTOR {
                        Width: SHAPE[0] / element_size,
                        Height: SHAPE[1],
                        Depth: SHAPE[2],
                        Format: format,
                        NumChannels: channels as u32,
                        Flags: 0,
                    };
                    self.driver.cuArray3DCreate_v2(out.cast(), &descriptor)
                }
            }
        };
        status.result().unwrap();
        Buffer { memory, address }
    }

    pub fn write(&self, buffer: Buffer, bytes: &[u8]) {
        self.copy_whole(
            Buffer { memory: Memory::Pageable, address: bytes[..LEN].as_ptr().cast_mut().cast() },
            buffer,
        );
    }

    pub fn read(&self, buffer: Buffer) -> Vec<u8> {
        let mut bytes = vec![0_u8; LEN];
        self.copy_whole(
            buffer,
            Buffer { memory: Memory::Pageable, address: bytes.as_mut_ptr().cast() },
        );
        bytes
    }

    fn copy_whole(&self, src: Buffer, dst: Buffer) {
        let descriptor = Case { src: src.whole(), dst: dst.whole(), extent: SHAPE }.driver_3d();
        for status in unsafe {
            [
                self.driver.cuCtxSynchronize(),
                self.driver.cuMemcpy3D_v2(&descriptor),
                self.driver.cuCtxSynchronize(),
            ]
        } {
            status.result().unwrap();
        }
    }

    /// Converts `transfer` for one of `FUNCTIONS`, calls it, and returns its status.
    pub fn send(&self, function: &str, transfer: Transfer<'_>) -> Result<u32, TransferError> {
        let Self { driver, runtime, context, stream } = self;
        let driver_peer = CUDA_MEMCPY3D_PEER::from_transfer(transfer, *context, *context)?;
        let runtime_peer = || cudaMemcpy3DPeerParms::from_transfer(transfer, 0, 0);
        unsafe {
            Ok(match function {
                "cuMemcpy2D_v2" => driver.cuMemcpy2D_v2(&transfer.try_into()?).0,
                "cuMemcpy2DUnaligned_v2" => driver.cuMemcpy2DUnaligned_v2(&transfer.try_into()?).0,
                "cuMemcpy2DAsync_v2" => driver.cuMemcpy2DAsync_v2(&transfer.try_into()?, *stream).0,
                "cuMemcpy3D_v2" => driver.cuMemcpy3D_v2(&transfer.into()).0,
                "cuMemcpy3DAsync_v2" => driver.cuMemcpy3DAsync_v2(&transfer.into(), *stream).0,
                "cuMemcpy3DPeer" => driver.cuMemcpy3DPeer(&driver_peer).0,
                "cuMemcpy3DPeerAsync" => driver.cuMemcpy3DPeerAsync(&driver_peer, *stream).0,
                "cudaMemcpy3D" => runtime.cudaMemcpy3D(&transfer.try_into()?).0,
                "cudaMemcpy3DAsync" => runtime.cudaMemcpy3DAsync(&transfer.try_into()?, *stream).0,
                "cudaMemcpy3DPeer" => runtime.cudaMemcpy3DPeer(&runtime_peer()?).0,
                "cudaMemcpy3DPeerAsync" => {
                    runtime.cudaMemcpy3DPeerAsync(&runtime_peer()?, *stream).0
                }
                other => panic!("{other}"),
            })
        }
    }
}

/// Runs this test again in a process of its own for each setting of a variable, since captures and
/// blocked streams affect a whole process. In those processes it does nothing and returns false.
pub fn rerun_alone(settings: &[Option<(&str, OsString)>]) -> bool {
    if std::env::var_os("TEST_IS_ALONE").is_some() {
        return false;
    }
    for setting in settings {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["--ignored", "--nocapture", "--exact", std::thread::current().name().unwrap()]);
        let output = child.env("TEST_IS_ALONE", "1").envs(setting.clone()).output().unwrap();
        let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        println!("{setting:?}: {report}");
        assert!(report.contains("1 passed"));
    }
    true
}
