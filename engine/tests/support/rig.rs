//! A GPU of either vendor, with a stream and each kind of memory.

use std::ffi::{CString, c_void};
use std::sync::{Arc, OnceLock};

use gpu_memcpy::cuda::Driver;
use gpu_memcpy::hip::{Runtime, hipMemcpyKind};
use gpu_memcpy::{Operand, Transfer};

/// Calls whichever of CUDA's function and HIP's the rig has, and expects success. Each parameter must be an
/// integer or a pointer.
macro_rules! call {
    ($rig:expr, $cuda:ident $(| $hip:ident)? ($($argument:expr),*)) => {
        assert_eq!($rig.status_of(&[stringify!($cuda) $(, stringify!($hip))?], &[$($argument as usize),*]), 0, stringify!($cuda))
    };
}

/// The same for a function that answers through its first parameter.
macro_rules! ask {
    ($rig:expr, $cuda:ident $(| $hip:ident)? ($($argument:expr),*)) => {{
        let mut answer = 0_usize;
        call!($rig, $cuda $(| $hip)? (&raw mut answer $(, $argument)*));
        answer
    }};
}

/// The granularity of virtual memory.
pub const PAGE: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    Device,
    Pool,
    Vmm,
    Pinned,
    WriteCombined,
    Registered,
    Pageable,
    Managed,
    /// These belong to the rig's neighbour.
    OtherDevice,
    OtherPinned,
}

impl Memory {
    pub fn is_host(self) -> bool {
        matches!(
            self,
            Self::Pinned
                | Self::WriteCombined
                | Self::Registered
                | Self::Pageable
                | Self::OtherPinned
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StreamKind {
    Null,
    Legacy,
    PerThread,
    Blocking,
    NonBlocking,
}

impl StreamKind {
    pub const ALL: [Self; 5] =
        [Self::Null, Self::Legacy, Self::PerThread, Self::Blocking, Self::NonBlocking];
}

/// Runs a call of the engine, which gets this stream or none, and fails if the call misuses a stream.
pub type Watcher = fn(Option<usize>, &mut dyn FnMut());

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

    pub fn from(self, offset: usize) -> Self {
        self.part(offset, self.len - offset)
    }

    pub fn operand(self) -> Operand<'static> {
        match self.memory {
            Memory::Managed => Operand::unified(self.address as u64, self.len),
            memory if memory.is_host() => Operand::host_mut_ptr(self.address as *mut u8, self.len),
            _ => Operand::device(self.address as u64, self.len),
        }
    }

    /// The contents of host memory that no stream is using.
    pub fn bytes(self) -> &'static mut [u8] {
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.len) }
    }
}

#[derive(Clone)]
pub enum Library {
    Cuda(Driver),
    Hip(Runtime),
}

#[derive(Clone)]
pub struct Rig {
    pub library: Library,
    pub gpu: usize,
    /// On HIP this is the GPU's number too.
    pub context: usize,
    pub stream: usize,
    /// This is set if the GPU is an imitation. It lets the calling thread use that one.
    pub imitation: Option<Arc<dyn Fn() + Send + Sync>>,
    pub watcher: Option<Watcher>,
    neighbour: Arc<OnceLock<Rig>>,
}

impl Rig {
    /// Makes GPU 0 current, with a stream that does not wait for others. The error is the vendor's status.
    pub fn new(library: Library) -> Result<Self, u32> {
        let mut rig = Self {
            library,
            gpu: 0,
            context: 0,
            stream: 0,
            imitation: None,
            watcher: None,
            neighbour: Arc::default(),
        };
        match rig.status_of(&["cuInit", "hipInit"], &[0]) {
            0 if rig.is_hip() => {}
            0 => rig.context = ask!(rig, cuDevicePrimaryCtxRetain(0)),
            status => return Err(status),
        }
        Ok(rig.with_new_stream())
    }

    pub fn is_hip(&self) -> bool {
        matches!(self.library, Library::Hip(_))
    }

    /// The names are CUDA's and HIP's. A C function ignores arguments beyond its own.
    pub fn status_of(&self, names: &[&str], arguments: &[usize]) -> u32 {
        let name = CString::new(names[usize::from(self.is_hip())]).unwrap();
        let symbol = match &self.library {
            Library::Cuda(driver) => driver.symbol(&name),
            Library::Hip(runtime) => runtime.symbol(&name),
        };
        type Word = usize;
        let function: extern "C" fn(
            Word,
            Word,
            Word,
            Word,
            Word,
            Word,
            Word,
            Word,
            Word,
            Word,
            Word,
        ) -> u32 = unsafe { std::mem::transmute(symbol.expect(names[0])) };
        let [a, b, c, d, e, f, g, h, i, j, k] =
            std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        function(a, b, c, d, e, f, g, h, i, j, k)
    }

    pub fn make_current(&self) {
        self.imitation.iter().for_each(|join| join());
        call!(self, cuCtxSetCurrent | hipSetDevice(self.context));
    }

    /// This works on any thread, and makes the context current there.
    pub fn with_new_stream(&self) -> Self {
        self.make_current();
        self.on(StreamKind::NonBlocking)
    }

    /// The same rig with a default stream, or with a new one.
    pub fn on(&self, kind: StreamKind) -> Self {
        let stream = match kind {
            StreamKind::Blocking => ask!(self, cuStreamCreate | hipStreamCreateWithFlags(0)),
            StreamKind::NonBlocking => ask!(self, cuStreamCreate | hipStreamCreateWithFlags(1)),
            default => default as usize,
        };
        Self { stream, ..self.clone() }
    }

    /// A default stream stays.
    pub fn destroy_stream(&self) {
        if self.stream > StreamKind::PerThread as usize {
            call!(self, cuStreamDestroy_v2 | hipStreamDestroy(self.stream));
        }
    }

    /// Resets the device, which ends all of its streams and memory.
    pub fn after_reset(&self) -> Self {
        call!(self, cuDevicePrimaryCtxReset_v2 | hipDeviceReset(self.gpu));
        if !self.is_hip() {
            assert_eq!(ask!(self, cuDevicePrimaryCtxRetain(self.gpu)), self.context);
        }
        self.with_new_stream()
    }

    /// Makes calls of the test's own in a way that spoils no other thread's capture.
    pub fn relaxed(&self, calls: impl FnOnce(&Self)) {
        let mut mode = 2_u32;
        call!(
            self,
            cuThreadExchangeStreamCaptureMode | hipThreadExchangeStreamCaptureMode(&raw mut mode)
        );
        calls(self);
        call!(
            self,
            cuThreadExchangeStreamCaptureMode | hipThreadExchangeStreamCaptureMode(&raw mut mode)
        );
    }

    /// A new context on the second GPU, or else on the same one. HIP has no contexts, so with one GPU it is the same.
    pub fn in_new_context(&self) -> Self {
        let gpu = usize::from(ask!(self, cuDeviceGetCount | hipGetDeviceCount()) > 1);
        let context = if self.is_hip() { gpu } else { ask!(self, cuCtxCreate_v2(0, gpu)) };
        let other =
            Self { gpu, context, neighbour: Arc::default(), ..self.clone() }.with_new_stream();
        self.make_current();
        other
    }

    pub fn neighbour(&self) -> &Self {
        self.neighbour.get_or_init(|| self.in_new_context())
    }

    /// The same CUDA driver, as if it did not export these functions.
    pub fn without(&self, hidden: &'static [&str]) -> Self {
        let Library::Cuda(whole) = self.library.clone() else { return self.clone() };
        let resolve = move |name: &std::ffi::CStr| {
            let address = whole.symbol(name).filter(|_| !hidden.contains(&name.to_str().unwrap()));
            address.map_or(std::ptr::null(), |address| address.as_ptr().cast_const())
        };
        Self {
            library: Library::Cuda(unsafe { Driver::from_resolver(resolve) }.unwrap()),
            ..self.clone()
        }
    }

    pub fn synchronize(&self) {
        let status: u32 = match &self.library {
            Library::Cuda(driver) => unsafe { driver.cuStreamSynchronize(self.stream as _) }.into(),
            Library::Hip(hip) => unsafe { hip.hipStreamSynchronize(self.stream as _) }.into(),
        };
        assert_eq!(status, 0, "waiting for the stream");
    }

    /// Enqueues the vendor's plain copy between any two kinds of memory.
    pub fn flat_copy(&self, from: usize, to: usize, len: usize) {
        let status: u32 = match &self.library {
            Library::Cuda(driver) => {
                unsafe { driver.cuMemcpyAsync(to as _, from as _, len, self.stream as _) }.into()
            }
            Library::Hip(hip) => unsafe {
                hip.hipMemcpyAsync(
                    to as _,
                    from as _,
                    len,
                    hipMemcpyKind::hipMemcpyDefault,
                    self.stream as _,
                )
            }
            .into(),
        };
        assert_eq!(status, 0, "a flat copy of {len} bytes from {from:#x} to {to:#x}");
    }

    /// Enqueues the vendor's own 3D copy.
    pub fn vendor_copy(&self, transfer: &Transfer<'_>) {
        let status: u32 = match &self.library {
            Library::Cuda(driver) => {
                unsafe { driver.cuMemcpy3DAsync_v2(&(*transfer).into(), self.stream as _) }.into()
            }
            Library::Hip(hip) => {
                unsafe { hip.hipMemcpy3DAsync(&(*transfer).try_into().unwrap(), self.stream as _) }
                    .into()
            }
        };
        assert_eq!(status, 0, "a 3D copy");
    }

    pub fn allocate(&self, memory: Memory, len: usize) -> Buffer {
        let in_neighbour = |memory| {
            self.neighbour().make_current();
            let address = self.neighbour().allocate(memory, len).address;
            self.make_current();
            address
        };
        let address = match memory {
            Memory::Device => ask!(self, cuMemAlloc_v2 | hipMalloc(len)),
            Memory::Pool => ask!(self, cuMemAllocAsync | hipMallocAsync(len, self.stream)),
            Memory::Pinned => ask!(self, cuMemHostAlloc | hipHostMalloc(len, 0)),
            Memory::WriteCombined => ask!(self, cuMemHostAlloc | hipHostMalloc(len, 4)),
            Memory::Managed => ask!(self, cuMemAllocManaged | hipMallocManaged(len, 1)),
            Memory::Vmm => {
                self.map(self.reserve(len.next_multiple_of(PAGE)), len.next_multiple_of(PAGE), 3)
            }
            Memory::Pageable | Memory::Registered => unsafe {
                std::alloc::alloc_zeroed(whole_pages(len)) as usize
            },
            Memory::OtherDevice => in_neighbour(Memory::Device),
            Memory::OtherPinned => in_neighbour(Memory::Pinned),
        };
        if memory == Memory::Registered {
            call!(self, cuMemHostRegister_v2 | hipHostRegister(address, len, 0));
        }
        Buffer { memory, address, len }
    }

    /// Most tests never free, since the process is short.
    pub fn free(&self, Buffer { memory, address, len }: Buffer) {
        self.synchronize();
        match memory {
            Memory::Device | Memory::Pool | Memory::Managed | Memory::OtherDevice => {
                call!(self, cuMemFree_v2 | hipFree(address))
            }
            Memory::Pinned | Memory::WriteCombined | Memory::OtherPinned => {
                call!(self, cuMemFreeHost | hipHostFree(address))
            }
            Memory::Registered => call!(self, cuMemHostUnregister | hipHostUnregister(address)),
            Memory::Vmm => {
                call!(self, cuMemUnmap | hipMemUnmap(address, len.next_multiple_of(PAGE)))
            }
            Memory::Pageable => {}
        }
        if matches!(memory, Memory::Pageable | Memory::Registered) {
            unsafe { std::alloc::dealloc(address as *mut u8, whole_pages(len)) };
        }
    }

    pub fn reserve(&self, len: usize) -> usize {
        ask!(self, cuMemAddressReserve | hipMemAddressReserve(len, 0, 0, 0))
    }

    /// Maps new memory at `address`, and returns that. `access` is 0 for none, 1 for reading or 3 for writing too.
    pub fn map(&self, address: usize, len: usize, access: u32) -> usize {
        // Both vendors' structs for an allocation and for an access have this form. The location is a device.
        let (properties, permission) =
            ([1, 0, 1, self.gpu as u32, 0, 0, 0, 0], [1, self.gpu as u32, access]);
        let handle = ask!(self, cuMemCreate | hipMemCreate(len, properties.as_ptr(), 0));
        call!(self, cuMemMap | hipMemMap(address, len, 0, handle, 0));
        call!(self, cuMemRelease | hipMemRelease(handle));
        if access != 0 {
            call!(self, cuMemSetAccess | hipMemSetAccess(address, len, permission.as_ptr(), 1));
        }
        address
    }

    pub fn write(&self, buffer: Buffer, bytes: &[u8]) {
        self.synchronize();
        match buffer.memory.is_host() {
            true => buffer.bytes().copy_from_slice(&bytes[..buffer.len]),
            false => {
                self.flat_copy(bytes[..buffer.len].as_ptr() as usize, buffer.address, buffer.len)
            }
        }
        self.synchronize();
    }

    pub fn read(&self, buffer: Buffer) -> Vec<u8> {
        self.synchronize();
        if buffer.memory.is_host() {
            return buffer.bytes().to_vec();
        }
        let mut bytes = vec![0_u8; buffer.len];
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

    /// Has the stream call `work` when it gets there.
    pub fn in_stream(&self, work: impl FnOnce() + Send + 'static) {
        extern "C" fn run(work: *mut c_void) {
            unsafe { Box::from_raw(work.cast::<Box<dyn FnOnce()>>())() }
        }
        let work = Box::into_raw(Box::<Box<dyn FnOnce()>>::new(Box::new(work)));
        call!(self, cuLaunchHostFunc | hipLaunchHostFunc(self.stream, run as *const (), work));
    }

    /// Captures `body` in the strictest mode.
    pub fn capture(&self, body: impl FnOnce()) -> Graph<'_> {
        let (mut graph, mut nodes) = (0_usize, 0_usize);
        call!(self, cuStreamBeginCapture_v2 | hipStreamBeginCapture(self.stream, 0));
        body();
        call!(self, cuStreamEndCapture | hipStreamEndCapture(self.stream, &raw mut graph));
        call!(self, cuGraphGetNodes | hipGraphGetNodes(graph, 0, &raw mut nodes));
        // This flag lets a graph that leaves memory allocated run again.
        let executable =
            ask!(self, cuGraphInstantiateWithFlags | hipGraphInstantiateWithFlags(graph, 1));
        Graph { rig: self, graph, executable, nodes }
    }
}

/// This keeps registrations off each other's pages.
fn whole_pages(len: usize) -> std::alloc::Layout {
    std::alloc::Layout::from_size_align(len.max(1), 4096).unwrap().pad_to_align()
}

pub struct Graph<'a> {
    rig: &'a Rig,
    graph: usize,
    executable: usize,
    pub nodes: usize,
}

impl Graph<'_> {
    pub fn replay(&self) {
        call!(self.rig, cuGraphLaunch | hipGraphLaunch(self.executable, self.rig.stream));
    }
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.rig.synchronize();
            call!(self.rig, cuGraphExecDestroy | hipGraphExecDestroy(self.executable));
            call!(self.rig, cuGraphDestroy | hipGraphDestroy(self.graph));
        }
    }
}

pub fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
