//! Makes every call of a vendor's library. Nothing above this module knows which vendor it has.

mod cuda;
mod hip;

use std::ffi::{CStr, c_void};
use std::fmt::Debug;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use gpu_memcpy_sys::Transfer;

use crate::error::{Code, InitError};
use crate::kernels::Launch;
use crate::machine::Machine;
use crate::memory::Memory;

/// A library that a [`Copier`](crate::Copier) can run on: [`cuda::Driver`](gpu_memcpy_sys::cuda::Driver)
/// or [`hip::Runtime`](gpu_memcpy_sys::hip::Runtime). No other crate can implement this.
#[expect(private_bounds, reason = "the private trait seals this one")]
pub trait Api: Open {
    /// `CUstream` or `hipStream_t`.
    type Stream: Copy;
    /// `CUresult` or `hipError_t`.
    type Status: std::error::Error + Copy + Eq + Hash + From<u32> + Send + Sync + 'static;
}

pub(crate) trait Open {
    /// A back end for the context or the device that is current on this thread.
    fn open(&self) -> Result<Arc<dyn Backend>, InitError<Code>>;

    fn handle(stream: Self::Stream) -> Handle
    where
        Self: Api;
}

/// A vendor's stream, event, kernel or context. Any thread may use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle(usize);

impl Handle {
    fn of<T>(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn address(self) -> usize {
        self.0
    }

    fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// Both libraries read the fields of their machine code in place, so that code must be aligned.
#[repr(align(16))]
struct Aligned<T: ?Sized>(T);

pub type Status<T = ()> = Result<T, Code>;

/// A function that a stream or a graph calls with the pointer that it was given.
pub type HostFunction = unsafe extern "C" fn(*mut c_void);

/// What the library knows about an address.
pub enum Address {
    Unknown,
    /// It lies in a reservation, but nothing that this GPU may use is mapped there.
    Unmapped,
    Mapped(Mapping),
}

/// An allocation, a registered range, or one mapping of virtual memory.
#[derive(Clone, Copy, PartialEq)]
pub struct Mapping {
    pub start: usize,
    pub end: usize,
    /// Where its allocation ends. A reservation of virtual memory goes on beyond each of its mappings.
    pub allocation_end: usize,
    pub memory: Memory,
    /// What to add to an address for a kernel.
    pub to_device: isize,
    pub is_writable: bool,
    /// Whether another context is known to have allocated it.
    pub is_of_other_context: bool,
}

impl Mapping {
    /// Writable memory that is one allocation, and whose addresses need no translation.
    pub fn plain(memory: Memory, Range { start, end }: Range<usize>) -> Self {
        Self {
            start,
            end,
            allocation_end: end,
            memory,
            to_device: 0,
            is_writable: true,
            is_of_other_context: false,
        }
    }
}

pub struct LoadedKernels {
    /// In the order of their names.
    pub handles: Vec<Handle>,
    /// Whether the loaded code waits for the stream's previous kernel by itself, so that a launch need not.
    pub can_start_early: bool,
}

/// Whose a stream is.
pub enum Owner {
    /// It is this back end's. If the thread must first be switched to the back end, this is false.
    Own { is_current: bool },
    /// It is of another context or GPU, which this back end serves.
    Other(Arc<dyn Backend>),
}

/// One context of CUDA, or one GPU of HIP.
///
/// Every method needs the back end to be current on the calling thread, except for the first four.
/// Where a method is unsafe, each handle must be live, and each stream the back end's.
pub trait Backend: Send + Sync {
    fn machine(&self) -> &Machine;

    /// The library and the context. A later context may have the same identity as one that has ended.
    fn identity(&self) -> (usize, Handle);

    unsafe fn owner_of(&self, stream: Handle) -> Status<Owner>;

    /// Makes the back end current, and returns what `leave` needs to undo that.
    fn enter(&self) -> Status<Handle>;
    fn leave(&self, entered: Handle);

    /// Sets the thread's mode of capture, and returns the one before. See `RELAXED_CAPTURE`.
    fn exchange_capture_mode(&self, mode: u32) -> Status<u32>;
    unsafe fn is_capturing(&self, stream: Handle) -> Status<bool>;
    /// Whether the stream is independent of the null stream. If not, `is_idle` and `wait_for_stream` can miss the null
    /// stream's work, although the stream's next operation would wait for it.
    unsafe fn is_non_blocking(&self, stream: Handle) -> bool;
    unsafe fn is_idle(&self, stream: Handle) -> Status<bool>;
    unsafe fn wait_for_stream(&self, stream: Handle) -> Status;

    /// A number that no other stream has for as long as any of this stream's work is pending.
    unsafe fn stream_id(&self, stream: Handle) -> Option<u64>;

    /// A non-blocking stream.
    fn create_stream(&self) -> Status<Handle>;
    unsafe fn destroy_stream(&self, stream: Handle);

    /// Writes 4 bytes of pinned memory, once the stream's earlier work has ended.
    unsafe fn write_word(&self, device_address: usize, value: u32, stream: Handle) -> Status;

    fn describe(&self, address: usize) -> Status<Address>;

    /// Whether `describe` would say `Unknown`. This question is cheaper.
    fn is_unknown(&self, address: usize) -> Status<bool>;

    /// Whether a graph is to allocate all these addresses, which `describe` does not know yet.
    fn is_graph_memory(&self, addresses: Range<usize>) -> bool;

    /// The caller must also vouch for the transfer's memory, as for the vendor's own asynchronous copy.
    unsafe fn copy(&self, transfer: &Transfer<'_>, stream: Handle) -> Status;

    /// Whether `copy_pages` may be tried on this stream, unless it is being captured.
    fn can_copy_pages(&self, _stream: Handle) -> bool {
        false
    }

    /// Copies `bytes` from each source to its destination with one call. No side may be pageable.
    unsafe fn copy_pages(&self, _pages: [&mut [u64]; 2], _bytes: usize, _stream: Handle) -> Status {
        Err(Code::NOT_SUPPORTED)
    }

    /// Loads the kernels for good, since captured graphs may outlive any copier.
    fn load_kernels(&self, names: &[&CStr]) -> Status<LoadedKernels>;

    /// The kernel must also be sound to run with the launch's parameter, and able to start early if it is to.
    unsafe fn launch(
        &self,
        kernel: Handle,
        launch: &Launch,
        starts_early: bool,
        stream: Handle,
    ) -> Status;

    /// The function must be sound to call with `data` on any thread, and must not call the library.
    unsafe fn call_in_stream(
        &self,
        function: HostFunction,
        data: *mut c_void,
        stream: Handle,
    ) -> Status;

    /// Has `destroy` called once the graph that the stream is capturing is gone, with all of its copies.
    /// If this fails, that call may come at once, or never.
    unsafe fn give_to_graph(
        &self,
        destroy: HostFunction,
        data: *mut c_void,
        stream: Handle,
    ) -> Status;

    /// Returns the memory's address for the CPU, and for a kernel of any context.
    fn allocate_pinned(&self, bytes: usize) -> Status<[usize; 2]>;

    /// A number that no other allocation of the process ever has. It is `None` for an address that is not the library's.
    fn allocation_id(&self, address: usize) -> Status<Option<u64>>;

    /// This waits for every stream.
    unsafe fn free_pinned(&self, address: usize);

    /// Device memory, in the order of `stream` if there is one. That fails with `NOT_SUPPORTED` on a
    /// GPU that has no memory pools.
    unsafe fn allocate(&self, bytes: usize, stream: Option<Handle>) -> Status<usize>;

    /// Frees what `allocate` has returned. Without a stream, this waits for every stream.
    unsafe fn free(&self, address: usize, stream: Option<Handle>) -> Status;

    fn create_event(&self) -> Status<Handle>;
    unsafe fn destroy_event(&self, event: Handle);
    unsafe fn record(&self, event: Handle, stream: Handle) -> Status;
    /// Makes the stream count as busy until the event has passed. Only NVIDIA's driver needs that.
    unsafe fn hold_until(&self, _event: Handle, _stream: Handle) -> Status {
        Ok(())
    }
    unsafe fn has_passed(&self, event: Handle) -> bool;
    unsafe fn wait_for_event(&self, event: Handle) -> Status;
}

/// In this mode a thread may wait and allocate without breaking anyone's capture. Both vendors give it
/// this number.
pub const RELAXED_CAPTURE: u32 = 2;

/// What PCIe 5 moves in each direction.
const PCIE_BYTES_PER_NS: f64 = 50.0;

/// Turns a vendor's status into a result.
fn check(status: impl Into<u32>) -> Status {
    match status.into() {
        0 => Ok(()),
        code => Err(Code(code)),
    }
}

/// Turns the status of a query into whether the work has ended.
fn is_ready(status: impl Into<u32>) -> Status<bool> {
    match check(status) {
        Err(Code::NOT_READY) => Ok(false),
        result => result.map(|()| true),
    }
}

/// Calls a function that answers through its first parameter.
fn answer<T, S: Into<u32>>(mut initial: T, call: impl FnOnce(&mut T) -> S) -> Status<T> {
    check(call(&mut initial)).map(|()| initial)
}
