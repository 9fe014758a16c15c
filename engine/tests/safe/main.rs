//! The safe calls, through the real cudarc: on the fake driver, and on an NVIDIA GPU. One process cannot do both.

#[path = "../support/arrays.rs"]
mod arrays;
#[path = "../support/fake/mod.rs"]
mod fake;

use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::{CudaContext, CudaStream, PinnedHostSlice, sys};
use gpu_memcpy::Layout;
use gpu_memcpy::cudarc_0_19::Copier;

/// Makes each of these functions, which take a machine, a test on both.
macro_rules! tests {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn on_the_fake_driver() {
                super::$test(&crate::Machine::fake());
            }

            #[test]
            #[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
            fn on_gpu() {
                crate::on_nvidia(super::$test);
            }
        }
    )+};
}

mod calls;
mod joins;
mod order;
mod programs;
mod races;

struct Machine {
    /// This is set for the fake one. It lets the calling thread use that.
    join: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl Machine {
    /// cudarc's own copies rely on the driver being done with pageable memory when they return.
    fn fake() -> Self {
        fake::stand_in_for_libcuda();
        Self {
            join: Some(fake::start(fake::Quirks {
                cannot_reach_pageable: true,
                ..Default::default()
            })),
        }
    }

    fn copier(&self) -> Copier {
        Copier::for_gpu(0).unwrap()
    }

    fn enter(&self) {
        self.join.iter().for_each(|join| join());
    }

    fn on_new_thread<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let entered = || {
            self.enter();
            work()
        };
        std::thread::scope(|scope| scope.spawn(entered).join().unwrap())
    }

    /// Holds the stream up, so that code that forgets to wait sees old values. The fake one is always late.
    fn delay(&self, stream: &CudaStream, milliseconds: usize) {
        extern "C" fn sleep(milliseconds: *mut std::ffi::c_void) {
            std::thread::sleep(std::time::Duration::from_millis(milliseconds as u64));
        }
        stream.context().bind_to_thread().unwrap();
        let milliseconds = if self.join.is_some() { 0 } else { milliseconds };
        unsafe { sys::cuLaunchHostFunc(stream.cu_stream(), Some(sleep), milliseconds as _) }
            .result()
            .unwrap();
    }
}

/// The tests take turns. Otherwise one test could wait for the whole GPU, and hide another's missing wait.
fn on_nvidia(test: fn(&Machine)) {
    static TURN: Mutex<Option<Arc<CudaContext>>> = Mutex::new(None);
    let mut turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    // Holding the context saves making it anew for each test.
    turn.get_or_insert_with(|| CudaContext::new(0).unwrap());
    test(&Machine { join: None });
}

fn packed(shape: &[usize]) -> Layout {
    Layout::packed(shape).unwrap()
}

fn pinned(context: &Arc<CudaContext>, values: &[u32]) -> PinnedHostSlice<u32> {
    let mut buffer = unsafe { context.alloc_pinned(values.len()) }.unwrap();
    buffer.as_mut_slice().unwrap().copy_from_slice(values);
    buffer
}

const SIDE: usize = 64;

fn rows() -> Layout {
    packed(&[SIDE, SIDE])
}

fn columns() -> Layout {
    rows().permute(&[1, 0]).unwrap()
}

fn matrix() -> Vec<u32> {
    (0..(SIDE * SIDE) as u32).collect()
}

fn transposed() -> Vec<u32> {
    (0..SIDE * SIDE).map(|i| (i % SIDE * SIDE + i / SIDE) as u32).collect()
}
