//! The real driver, with a record of what the engine asks of it on this thread.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use gpu_memcpy::{Copier, Route};
use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUresult, CUstream, Driver};
use gpu_memcpy_sys::{CudaResult, Transfer};

use crate::rig::Rig;

#[derive(Debug, Default)]
pub struct Record {
    pub driver_copies: Vec<CUDA_MEMCPY3D>,
    pub launches: usize,
    pub events: usize,
    pub pinned_bytes: usize,
    pub modules: usize,
    pub live_events: isize,
    /// Set by a test to make pointer queries fail.
    pub fail_queries: bool,
}

thread_local!(pub static RECORD: RefCell<Record> = RefCell::default());

static REAL: LazyLock<Driver> = LazyLock::new(|| unsafe { Driver::load() }.unwrap());

macro_rules! shims {
    ($($name:ident($($parameter:ident: $ty:ty),*) => |$record:ident| $note:expr;)*) => {
        fn resolve(name: &CStr) -> *const c_void {
            $(
                #[allow(non_snake_case)]
                unsafe extern "C" fn $name($($parameter: $ty),*) -> CUresult {
                    let real = REAL.symbol(&std::ffi::CString::new(stringify!($name)).unwrap()).unwrap();
                    let real: extern "C" fn($($ty),*) -> CUresult = unsafe { transmute(real) };
                    RECORD.with_borrow_mut(|$record| $note);
                    if stringify!($name) == "cuPointerGetAttributes" && RECORD.with_borrow(|record| record.fail_queries) {
                        return CUresult::CUDA_ERROR_UNKNOWN;
                    }
                    real($($parameter),*)
                }
                if name.to_bytes() == stringify!($name).as_bytes() {
                    return $name as *const c_void;
                }
            )*
            REAL.symbol(name).map_or(std::ptr::null(), |address| address.as_ptr())
        }
    };
}

shims! {
    cuMemcpy3DAsync_v2(copy: *const CUDA_MEMCPY3D, stream: usize) => |record| record.driver_copies.push(unsafe { *copy });
    cuLaunchKernel(f: usize, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, stream: usize, parameters: usize, extra: usize)
        => |record| record.launches += 1;
    cuEventRecord(event: usize, stream: usize) => |record| record.events += 1;
    cuMemAllocHost_v2(out: usize, bytes: usize) => |record| record.pinned_bytes += bytes;
    cuModuleLoadData(out: usize, image: usize) => |record| record.modules += 1;
    cuEventCreate(out: usize, flags: u32) => |record| record.live_events += 1;
    cuEventDestroy_v2(event: usize) => |record| record.live_events -= 1;
    cuPointerGetAttributes(count: u32, attributes: usize, answers: usize, address: usize) => |_record| ();
}

/// A rig on the watched driver, for any thread.
pub fn rig() -> Rig {
    Rig::new(unsafe { Driver::from_resolver(resolve) }.unwrap()).unwrap()
}

/// Tests take turns, since captures and blocked streams affect the whole process.
pub fn exclusive_rig() -> (Rig, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    (rig(), turn)
}

pub fn record(body: impl FnOnce()) -> Record {
    RECORD.take();
    body();
    RECORD.take()
}

/// Copies, and asserts that the driver's calls show the route that the copier announced.
#[track_caller]
pub fn copy(copier: &Copier, transfer: &Transfer<'_>, stream: CUstream) -> (Route, CudaResult<()>) {
    let route = unsafe { copier.route(transfer, stream) };
    let mut result = Ok(());
    let calls = record(|| result = unsafe { copier.copy(transfer, stream) });
    let counts = (calls.driver_copies.len(), calls.launches, calls.events);
    // The copier's own copy of a pageable side takes an event too.
    let is_taken = match route {
        Route::Kernel => matches!(counts, (0, 1.., 0)),
        Route::Staging => counts.2 > 0 && counts.0 + counts.1 == counts.2,
        _ => matches!(counts, (1, 0, 0..=1)),
    };
    assert!(is_taken, "{route}, but {counts:?} copies, launches and events");
    (route, result)
}
