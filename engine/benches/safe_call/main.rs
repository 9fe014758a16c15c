//! What small calls cost, on the CPU and on the GPU, and what small batches cost. Needs an NVIDIA GPU.

mod batches;
mod cpu_time;
mod gpu_time;

use std::error::Error;

use cudarc::driver::CudaFunction;
use cudarc::nvrtc::Ptx;
use gpu_memcpy::cudarc_0_19::Copier;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// A burst has so few calls that the stream's queue never fills.
const CALLS: u32 = 100;

const EMPTY: &str = ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry empty(.param .u64 src, .param .u64 dst) { ret; }";

fn main() -> Result {
    let copier = Copier::for_gpu(0)?;
    let stream = copier.context().default_stream();
    cpu_time::run("one stream", &copier, &stream)?;
    batches::run(&copier, &stream)?;
    cpu_time::run("several streams, so with events", &copier, &copier.context().new_stream()?)?;
    gpu_time::run(&Copier::for_gpu(0)?)
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn empty_kernel(copier: &Copier) -> Result<CudaFunction> {
    Ok(copier.context().load_module(Ptx::from_src(EMPTY))?.load_function("empty")?)
}
