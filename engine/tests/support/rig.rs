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
