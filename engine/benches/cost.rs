//! The run-time costs of `gpu-memcpy-sys`, for `cargo xtask cost`. It lives here, beside cudarc.
//!
//! With a way of calling and a count, it makes that many calls for callgrind. With neither, it
//! measures a `Transfer` against an enqueue.

#[path = "../tests/support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUresult, Driver};
use gpu_memcpy_sys::{Operand, Transfer};

use support::{Library, Memory, Rig};

struct Counting(AtomicUsize);

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(1, Ordering::Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATIONS: Counting = Counting(AtomicUsize::new(0));

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match &arguments[..] {
        [way, count] => call(way, count.parse()?),
        _ => transfer_against_enqueue(),
    }
}

fn call(way: &str, count: usize) -> Result<(), Box<dyn std::error::Error>> {
    type Copy = unsafe extern "C" fn(*const CUDA_MEMCPY3D) -> CUresult;
    let (driver, copy) = (unsafe { Driver::load() }?, &CUDA_MEMCPY3D::default());
    let pointer: Copy =
        unsafe { std::mem::transmute(driver.symbol(c"cuMemcpy3D_v2").ok_or("no copy")?) };
    // `black_box` makes each call find its function anew, as a call in a real program does.
    match way {
        "pointer" => (0..count).for_each(|_| _ = unsafe { black_box(pointer)(copy) }),
        "table" => (0..count).for_each(|_| _ = unsafe { black_box(&driver).cuMemcpy3D_v2(copy) }),
        "cudarc" => (0..count).for_each(|_| {
            _ = unsafe {
                cudarc::driver::sys::cuMemcpy3D_v2(black_box(std::ptr::from_ref(copy)).cast())
            }
        }),
        _ => return Err("the ways are pointer, table and cudarc".into()),
    }
    Ok(())
}

/// A 64-byte by 4-row crop, from numbers that the compiler cannot see.
fn describe(addresses: [u64; 2]) -> CUDA_MEMCPY3D {
    let ([src, dst], [len, pitch, x], extent) = black_box((addresses, [4096, 128, 4], [16, 4, 1]));
    let source = Operand::device(src, len).pitch(pitch).at([x, 1, 0]);
    Transfer::of::<f32>(source, Operand::device(dst, len), extent).unwrap().into()
}

/// The median over bursts that are short enough not to fill the stream's queue.
fn nanoseconds(work: impl Fn(), between_bursts: impl Fn()) -> f64 {
    let mut bursts = [(); 201].map(|()| {
        between_bursts();
        let start = Instant::now();
        (0..200).for_each(|_| work());
        start.elapsed().as_secs_f64() * 1e9 / 200.0
    });
    bursts.sort_by(f64::total_cmp);
    bursts[100]
}

fn transfer_against_enqueue() -> Result<(), Box<dyn std::error::Error>> {
    let before = ALLOCATIONS.0.load(Ordering::Relaxed);
    let transfer = nanoseconds(|| _ = black_box(describe([1 << 40, 1 << 41])), || ());
    let allocations = ALLOCATIONS.0.load(Ordering::Relaxed) - before;
    println!("building and converting a Transfer: {transfer:.1} ns, {allocations} allocations");

    let with_rig = |driver: Driver| Some((driver.clone(), Rig::new(Library::Cuda(driver)).ok()?));
    let Some((driver, rig)) = unsafe { Driver::load() }.ok().and_then(with_rig) else {
        println!("not run: the comparison with an enqueue needs an NVIDIA GPU");
        return Ok(());
    };
    let copy = describe([(); 2].map(|()| rig.allocate(Memory::Device, 4096).address as u64));
    let enqueue = nanoseconds(
        || unsafe { driver.cuMemcpy3DAsync_v2(&copy, rig.stream as _) }.result().unwrap(),
        || rig.synchronize(),
    );
    println!(
        "enqueueing that copy: {enqueue:.0} ns, of which the Transfer is {:.2}%",
        100.0 * transfer / enqueue
    );
    Ok(())
}
