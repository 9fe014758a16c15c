//! The library, each kind of memory, and each way to send a transfer.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use gpu_memcpy_sys::hip::*;
use gpu_memcpy_sys::{MemoryKind, Operand, Transfer};

use crate::functions::common;

pub fn table() -> &'static Runtime {
    static HIP: LazyLock<Runtime> = LazyLock::new(|| unsafe { Runtime::load() }.unwrap());
    &HIP
}

/// Tests take turns, since a capture or a blocked stream affects the whole process.
pub fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn version() -> (i32, i32) {
    let mut code = 0;
    call!(RuntimeGetVersion(&mut code));
    (code / 10_000_000, code / 100_000 % 100)
}

pub fn new_stream() -> hipStream_t {
    let mut stream = null_mut();
    call!(StreamCreateWithFlags(&mut stream, hipStreamNonBlocking));
    stream
}

/// Only a deprecated call gives a context, so the crate does not bind it.
pub fn context() -> hipCtx_t {
    let get: extern "C" fn(&mut hipCtx_t) -> hipError_t =
        unsafe { std::mem::transmute(table().symbol(c"hipCtxGetCurrent").unwrap()) };
    let mut context = null_mut();
    get(&mut context).result().unwrap();
    context
}

pub fn new_array(element_size: usize, [width, height, depth]: [usize; 3]) -> hipArray_t {
    let bits = |channel: usize| {
        if channel * 4 < element_size { 8 * element_size.min(4) as i32 } else { 0 }
    };
    let [x, y, z, w] = [0, 1, 2, 3].map(bits);
    let format =
        hipChannelFormatDesc { x, y, z, w, f: hipChannelFormatKind::hipChannelFormatKindUnsigned };
    let mut array = null_mut();
    call!(Malloc3DArray(&mut array, &format, hipExtent { width, height, depth }, 0));
    array
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    Pageable,
    Pinned,
    Registered,
    Managed,
    /// On the GPU with this ordinal.
    Device(i32),
    /// With this element size, and this extent in elements.
    Array(usize, [usize; 3]),
}

/// An allocation of exactly its length, so that HIP's own bounds checks take part.
#[derive(Debug)]
pub struct Allocation {
    pub memory: Memory,
    pub address: *mut c_void,
    pub len: usize,
}

impl Allocation {
    pub fn holding(memory: Memory, bytes: &[u8]) -> Self {
        let (mut address, len) = (null_mut(), bytes.len());
        match memory {
            Memory::Pageable | Memory::Registered => {
                address = unsafe { std::alloc::alloc(Self::pages(len)) }.cast()
            }
            Memory::Pinned => call!(HostMalloc(&mut address, len, 0)),
            Memory::Managed => call!(MallocManaged(&mut address, len, hipMemAttachGlobal)),
            Memory::Device(gpu) => {
                call!(SetDevice(gpu));
                call!(Malloc(&mut address, len));
                call!(SetDevice(0));
            }
            Memory::Array(element_size, extent) => address = new_array(element_size, extent).cast(),
        }
        if memory == Memory::Registered {
            call!(HostRegister(address, len, 0));
        }
        let allocation = Self { memory, address, len };
        allocation.write(bytes);
        allocation
    }

    /// Whole pages keep registrations apart.
    fn pages(len: usize) -> std::alloc::Layout {
        std::alloc::Layout::from_size_align(len, 4096).unwrap().pad_to_align()
    }

    pub fn operand(&self) -> Operand<'static> {
        match self.memory {
            Memory::Pageable | Memory::Pinned | Memory::Registered => {
                Operand::host_mut_ptr(self.address, self.len)
            }
            Memory::Managed => Operand::unified(self.address, self.len),
            Memory::Device(_) => Operand::device(self.address, self.len),
            Memory::Array(element_size, extent) => {
                Operand::array_of(self.address, element_size, extent)
            }
        }
    }

    pub fn write(&self, bytes: &[u8]) {
        self.copy_whole(Operand::host(bytes), self.operand());
    }

    pub fn read(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len];
        self.copy_whole(self.operand(), Operand::host_mut(&mut bytes));
        bytes
    }

    fn copy_whole(&self, src: Operand<'_>, dst: Operand<'_>) {
        call!(DeviceSynchronize());
        if let Memory::Array(element_size, extent) = self.memory {
            let whole = Transfer::new(src, dst, extent.map(|len| len.max(1)), element_size);
            call!(DrvMemcpy3D(&whole.unwrap().try_into().unwrap()));
        } else {
            call!(Memcpy(dst.address(), src.address(), self.len, hipMemcpyKind::hipMemcpyDefault));
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.memory == Memory::Registered {
            call!(HostUnregister(self.address));
        }
        match self.memory {
            Memory::Pageable | Memory::Registered => unsafe {
                std::alloc::dealloc(self.address.cast(), Self::pages(self.len))
            },
            Memory::Pinned => call!(HostFree(self.address)),
            Memory::Managed | Memory::Device(_) => call!(Free(self.address)),
            Memory::Array(..) => call!(FreeArray(self.address.cast())),
        }
    }
}

/// A call that can take a whole transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    Driver3d,
    Driver3dAsync,
    Driver2d,
    Driver2dAsync,
    Driver2dUnaligned,
    Runtime3d,
    Runtime3dAsync,
    Peer,
    PeerAsync,
    Pointers2d,
    Batch,
    Node,
    DriverNode,
    Captured,
}

impl Way {
    pub const ALL: [Self; 14] = {
        use Way::*;
        [
            Driver3d,
            Driver3dAsync,
            Driver2d,
            Driver2dAsync,
            Driver2dUnaligned,
            Runtime3d,
            Runtime3dAsync,
            Peer,
            PeerAsync,
            Pointers2d,
            Batch,
            Node,
            DriverNode,
            Captured,
        ]
    };

    /// Sends `transfer` between these GPUs and waits for it. It is `None` if the conversion fails,
    /// or if this version has no working form of the call.
    pub fn send(
        self,
        transfer: Transfer<'_>,
        gpus: [i32; 2],
        stream: hipStream_t,
    ) -> Option<hipError_t> {
        let from_7_1 = || (version() >= (7, 1)).then_some(());
        let driver_3d = || HIP_MEMCPY3D::from_transfer(transfer).ok();
        let peer =
            || from_7_1().and(hipMemcpy3DPeerParms::from_transfer(transfer, gpus[0], gpus[1]).ok());
        let in_graph = |add: &dyn Fn(&mut hipGraphNode_t, hipGraph_t) -> hipError_t| {
            let graph = common::new_graph();
            let status = add(&mut null_mut(), graph);
            common::run_once(graph, stream);
            status
        };
        let status = match self {
            Self::Driver3d => status!(DrvMemcpy3D(&driver_3d()?)),
            Self::Driver3dAsync => status!(DrvMemcpy3DAsync(&driver_3d()?, stream)),
            Self::Driver2d => status!(MemcpyParam2D(&transfer.try_into().ok()?)),
            Self::Driver2dAsync => status!(MemcpyParam2DAsync(&transfer.try_into().ok()?, stream)),
            Self::Driver2dUnaligned => status!(DrvMemcpy2DUnaligned(&transfer.try_into().ok()?)),
            Self::Runtime3d => status!(Memcpy3D(&transfer.try_into().ok()?)),
            Self::Runtime3dAsync => status!(Memcpy3DAsync(&transfer.try_into().ok()?, stream)),
            Self::Peer => status!(Memcpy3DPeer(&mut peer()?)),
            Self::PeerAsync => status!(Memcpy3DPeerAsync(&mut peer()?, stream)),
            Self::Pointers2d => {
                let ([width, height, depth], [src, dst]) =
                    (transfer.extent_in_bytes(), [transfer.src(), transfer.dst()]);
                (depth == 1 && src.kind() != MemoryKind::Array && dst.kind() != MemoryKind::Array)
                    .then_some(())?;
                let kind = hipMemcpy3DParms::try_from(transfer).ok()?.kind;
                status!(Memcpy2D(
                    dst.address(),
                    dst.pitch_bytes()?,
                    src.address(),
                    src.pitch_bytes()?,
                    width,
                    height,
                    kind
                ))
            }
            Self::Batch => {
                let mut op = from_7_1().and(transfer.try_into().ok())?;
                status!(Memcpy3DBatchAsync(1, &mut op, &mut 0, 0, stream))
            }
            Self::Node => {
                let copy = transfer.try_into().ok()?;
                in_graph(&|node, graph| status!(GraphAddMemcpyNode(node, graph, null(), 0, &copy)))
            }
            Self::DriverNode => {
                let copy = driver_3d().filter(|_| version() >= (6, 3))?;
                in_graph(&|node, graph| {
                    status!(DrvGraphAddMemcpyNode(node, graph, null(), 0, &copy, context()))
                })
            }
            Self::Captured => {
                let (copy, mut status) = (transfer.try_into().ok()?, hipError_t::hipSuccess);
                let (graph, _) =
                    common::capture(stream, || status = status!(Memcpy3DAsync(&copy, stream)));
                common::run_once(graph, stream);
                status
            }
        };
        call!(DeviceSynchronize());
        Some(status)
    }
}
