//! A fake CUDA driver with two GPUs, which runs the kernels' own source on the CPU. Each test has a
//! machine of its own.
//!
//! A stream's work is done only when something waits for it, so a missing wait gives wrong bytes. By default
//! that holds for pageable memory too, which is the latest that NVIDIA allows its driver to use it.

#![allow(dead_code, unused_imports, reason = "each user takes its own part")]

mod call;
mod driver;
mod emulator;
mod library;
mod memory;
mod rules;
mod streams;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use gpu_memcpy::cuda::{CUresult, Driver};

pub use library::stand_in_for_libcuda;
pub use memory::Kind;
pub use rules::watch;

/// What a call that is made to fail returns.
pub const FAILURE: CUresult = CUresult::CUDA_ERROR_UNKNOWN;

/// Each field that is set makes the machine differ from the usual one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quirks {
    /// The driver then uses pageable memory before its call returns.
    pub cannot_reach_pageable: bool,
    /// Otherwise kernels see pinned memory at other addresses, so that a forgotten translation shows.
    pub shares_host_addresses: bool,
    pub has_peer_access: bool,
    pub lacks_pools: bool,
    pub lacks_shared_managed_memory: bool,
    pub is_full: bool,
}

#[derive(Default)]
pub struct Machine {
    pub quirks: Quirks,
    pub memory: memory::Memory,
    pub streams: streams::Streams,
    /// The GPU of each context, and each GPU's primary context.
    contexts: BTreeMap<usize, i32>,
    primary: [usize; 2],
    /// The bytes, rows and slices of each array. An array's handle is the address of its packed elements.
    arrays: BTreeMap<usize, [usize; 3]>,
    /// The context of each loaded module.
    pub modules: BTreeMap<usize, usize>,
    /// What has been asked of the driver.
    pub calls: Vec<&'static str>,
    pub kernels: BTreeMap<String, usize>,
    pub largest_grid: u32,
    /// An allocation that no kernel may access in words narrower than this.
    pub narrowest_access: Option<(usize, usize)>,
    /// The index in `calls` of one that is to fail, and functions that always do.
    pub failing_call: Option<usize>,
    pub failing_functions: Vec<&'static str>,
}

// The handles and addresses in it belong to no thread.
unsafe impl Send for Machine {}

type Hook = Box<dyn FnMut(&'static str)>;

#[derive(Default)]
struct Thread {
    machine: Arc<Mutex<Machine>>,
    contexts: Vec<usize>,
    capture_mode: u32,
    /// Its default stream in each context.
    streams: BTreeMap<usize, usize>,
    watch: Option<rules::Watch>,
}

thread_local! {
    static THREAD: RefCell<Thread> = RefCell::default();
    static HOOK: RefCell<Option<Hook>> = RefCell::default();
}

/// A number that no other object of any machine has.
fn new_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(16);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

/// Gives this thread a new machine. The result gives another thread the same one.
pub fn start(quirks: Quirks) -> Arc<dyn Fn() + Send + Sync> {
    let machine = Arc::new(Mutex::new(Machine { quirks, ..Machine::default() }));
    THREAD.set(Thread { machine: machine.clone(), ..Thread::default() });
    Arc::new(move || THREAD.with_borrow_mut(|thread| thread.machine = machine.clone()))
}

pub fn driver() -> Driver {
    unsafe { Driver::from_resolver(driver::resolve) }.unwrap()
}

pub fn machine<T>(with: impl FnOnce(&mut Machine) -> T) -> T {
    with(&mut THREAD.with_borrow(|thread| thread.machine.clone()).lock().unwrap())
}

/// Gives a stream the likeness of a long kernel. It ends only when something waits for it.
pub fn stall(stream: usize) {
    machine(|machine| machine.streams.enqueue(stream, streams::Work::Stall)).unwrap();
}

pub fn is_stalled(stream: usize) -> bool {
    machine(|machine| machine.streams.is_stalled(stream))
}

/// The functions that `body` calls, on any thread.
pub fn calls_of(body: impl FnOnce()) -> Vec<&'static str> {
    machine(|machine| machine.calls.clear());
    body();
    machine(|machine| std::mem::take(&mut machine.calls))
}

pub fn count(calls: &[&str], function: &str) -> usize {
    calls.iter().filter(|call| **call == function).count()
}

/// Runs `body`, and just before its call number `index` of the driver, `interruption` on another thread.
/// Returns false if there were fewer calls.
pub fn interrupt(
    index: usize,
    interruption: impl FnOnce() + Send + 'static,
    body: impl FnOnce(),
) -> bool {
    let (mut left, mut interruption) = (index, Some(interruption));
    let (shared, started) =
        (THREAD.with_borrow(|thread| thread.machine.clone()), Arc::new(Mutex::new(None)));
    let other = started.clone();
    HOOK.set(Some(Box::new(move |_| {
        let Some(interruption) = interruption.take_if(|_| left == 0) else {
            return left = left.saturating_sub(1);
        };
        let machine = shared.clone();
        let thread = std::thread::spawn(move || {
            THREAD.with_borrow_mut(|thread| thread.machine = machine);
            interruption();
        });
        // It may have to wait for a lock that this thread holds.
        let deadline = std::time::Instant::now() + std::time::Duration::from_millis(50);
        while !thread.is_finished() && std::time::Instant::now() < deadline {
            std::thread::yield_now();
        }
        *other.lock().unwrap() = Some(thread);
    })));
    body();
    HOOK.take();
    started.lock().unwrap().take().map(|thread| thread.join().unwrap()).is_some()
}
