//! A context, and each kind of memory. The benchmarks use this too.

#![allow(dead_code, reason = "each user takes its own part")]

use std::ffi::CStr;
use std::ptr::null_mut;

use gpu_memcpy::{Copier, Options};
use gpu_memcpy_sys::Operand;
use gpu_memcpy_sys::cuda::{CUcontext, CUresult, CUstream, CUstream_flags, Driver};

/// Calls a driver function, and expects success.
macro_rules! call {
    ($driver:expr, $name:ident $arguments:tt) => {
        unsafe { $driver.$name $arguments }.result().expect(stringify!($name))
    };
}

/// The same for a function that the table lacks. The arguments' types must be exactly its parameters'.
macro_rules! call_unbound {
    ($driver:expr, $name:ident($($argument:expr),*)) => {{
        let name = std::ffi::CString::new(stringify!($name)).unwrap();
        let function: extern "C" fn($(call_unbound!(@infer $argument)),*) -> gpu_memcpy_sys::cuda::CUresult =
            unsafe { std::mem::transmute($driver.symbol(&name).unwrap()) };
        function($($argument),*).result().expect(stringify!($name))
    }};
    (@infer $argument:expr) => { _ };
}

/// The granularity of VMM mappings.
pub const PAGE: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    Device,
    Pool,
    Vmm,
    Pinned,
    Registered,
    Pageable,
    Managed,
}

#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub memory: Memory,
    pub address: usize,
    pub len: usize,
}

impl Buffer {
    pub fn part(self, offset: usize, len: usize) -> Self {
        Self { address: self.address + offset, len, ..self }
    }

    pub fn operand(self) -> Operand<'static> {
        match self.memory {
            Memory::Device | Memory::Pool | Memory::Vmm => {
                Operand::device(self.address as u64, self.len)
            }
            Memory::Managed => Operand::unified(self.address as u64, self.len),
            _ => Operand::host_mut_ptr(self.address as *mut u8, self.len),
        }
    }
}

pub struct Rig {
    pub driver: Driver,
    pub context: CUcontext,
    pub stream: CUstream,
}

impl Rig {
    /// Makes the primary context current, and a stream that does not wait for others.
    pub fn new(driver: Driver) -> Result<Self, CUresult> {
        let (mut context, mut stream) = (null_mut(), null_mut());
        unsafe {
            driver.cuInit(0).result()?;
            driver.cuDevicePrimaryCtxRetain(&mut context, 0).result()?;
            driver.cuCtxSetCurrent(context).result()?;
            driver
                .cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING.into())
                .result()?;
        }
        Ok(Self { driver, context, stream })
    }

    pub fn copier(&self, configure: impl FnOnce(&mut Options)) -> Copier {
        let mut options = Options::default();
        configure(&mut options);
        unsafe { Copier::with_options(&self.driver, options) }.unwrap()
    }

    /// The same driver, as if it did not export these functions.
    pub fn driver_without(&self, hidden: &'static [&CStr]) -> Driver {
        let whole = self.driver.clone();
        let resolve = move |name: &CStr| {
            let address = whole.symbol(name).filter(|_| !hidden.contains(&name));
            address.map_or(std::ptr::null(), |address| address.as_ptr().cast_const())
        };
        unsafe { Driver::from_resolver(resolve) }.unwrap()
    }

    pub fn synchronize(&self) {
        unsafe { self.driver.cuStreamSynchronize(self.stream) }.result().unwrap();
    }

    pub fn allocate(&self, memory: Memory, len: usize) -> Buffer {
        let mut address = 0_usize;
        let out = &raw mut address;
        match memory {
            Memory::Device => call!(self.driver, cuMemAlloc_v2(out.cast(), len)),
            Memory::Pool => call!(self.driver, cuMemAllocAsync(out.cast(), len, self.stream)),
            Memory::Pinned => {
                unsafe { self.driver.cuMemAllocHost_v2(out.cast(), len) }.result().unwrap()
            }
            Memory::Managed => call!(self.driver, cuMemAllocManaged(out.cast(), len, 1_u32)),
            Memory::Vmm => {
                address = self.reserve(len.next_multiple_of(PAGE));
                self.map(address, len.next_multiple_of(PAGE), 3);
            }
            // The margins keep registrations off each other's pages.
            Memory::Pageable | Memory::Registered => {
                address = vec![1_u8; len + 8192].leak()[4096..].as_mut_ptr() as usize
            }
        }
        if memory == Memory::Registered {
            call!(self.driver, cuMemHostRegister_v2(address as _, len, 0_u32));
        }
        self.synchronize();
        Buffer { memory, address, len }
    }

    /// Most tests never free: the process is short.
    pub fn free(&self, Buffer { memory, address, len }: Buffer) {
        match memory {
            Memory::Device | Memory::Pool | Memory::Managed => {
                call!(self.driver, cuMemFree_v2(address as u64))
            }
            Memory::Pinned => call!(self.driver, cuMemFreeHost(address as _)),
            Memory::Pageable => {
                drop(unsafe { Vec::from_raw_parts((address - 4096) as *mut u8, 0, len + 8192) })
            }
            Memory::Vmm | Memory::Registered => panic!("{memory:?} is never freed"),
        }
    }

    /// Captures `body` in the strictest mode, and returns a way to replay it.
    pub fn capture<F: FnOnce()>(&self, body: F) -> Box<dyn Fn() + '_> {
        let (mut graph, mut executable) = (null_mut(), null_mut());
        call!(self.driver, cuStreamBeginCapture_v2(self.stream, 0.into()));
        body();
        call!(self.driver, cuStreamEndCapture(self.stream, &mut graph));
        call!(self.driver, cuGraphInstantiateWithFlags(&mut executable, graph, 0));
        Box::new(move || call!(self.driver, cuGraphLaunch(executable, self.stream)))
    }

    pub fn reserve(&self, len: usize) -> usize {
        let mut address = 0;
        call_unbound!(
            self.driver,
            cuMemAddressReserve(&raw mut address, len, 0_usize, 0_usize, 0_u64)
        );
        address
    }

    /// Maps new memory of GPU 0. `access` is 0 for none, 1 for reading or 3 for writing too.
    pub fn map(&self, address: usize, len: usize, access: u32) {
        // `CUmemAllocationProp` and `CUmemAccessDesc`, whose location is device 0.
        let (properties, permission, mut handle) = ([1_u64, 1, 0, 0], [1, 0, access], 0_u64);
        call_unbound!(self.driver, cuMemCreate(&raw mut handle, len, properties.as_ptr(), 0_u64));
        call_unbound!(self.driver, cuMemMap(address, len, 0_usize, handle, 0_u64));
        if access != 0 {
            call_unbound!(self.driver, cuMemSetAccess(address, len, permission.as_ptr(), 1_usize));
        }
    }

    /// Enqueues a plain copy between any two kinds of memory.
    pub fn flat_copy(&self, from: usize, to: usize, len: usize) {
        call!(self.driver, cuMemcpyAsync(to as u64, from as u64, len, self.stream));
    }

    pub fn write(&self, buffer: Buffer, bytes: &[u8]) {
        self.synchronize();
        self.flat_copy(bytes[..buffer.len].as_ptr() as usize, buffer.address, buffer.len);
        self.synchronize();
    }

    pub fn read(&self, buffer: Buffer) -> Vec<u8> {
        let mut bytes = vec![0_u8; buffer.len];
        self.synchronize();
        self.flat_copy(buffer.address, bytes.as_mut_ptr() as usize, buffer.len);
        self.synchronize();
        bytes
    }

    /// A buffer that holds `bytes`.
    pub fn holding(&self, memory: Memory, bytes: &[u8]) -> Buffer {
        let buffer = self.allocate(memory, bytes.len());
        self.write(buffer, bytes);
        buffer
    }
}

pub fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
