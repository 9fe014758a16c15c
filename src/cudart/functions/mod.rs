//! The runtime's functions, in families.

use super::*;

functions! {
    /// The CUDA runtime (`libcudart.so.13`, `.12` or `.11.0`, `cudart64_*.dll`), loaded at run time.
    ///
    /// If there are several runtimes, `load` takes the first that the driver can run. If the driver
    /// can run none, it takes the first anyway, and the calls then return
    /// `cudaErrorInsufficientDriver`. A runtime that runs on the driver's link-time stub is
    /// refused, as is a library without `cudaMemcpy3DPeer`.
    ///
    /// Every copy and fill has a [per-thread](Self::per_thread) twin, and so has every function
    /// that puts work on a stream or asks about one, **except `cudaMemcpyPeer` and
    /// `cudaMemcpyPeerAsync`**. Pass [`cudaStreamPerThread`] to the latter instead.
    pub struct Runtime from super::library::VENDOR;

    mod strided;
    mod flat;
    mod batches;
    mod fills;
    mod graphs;
    mod streams;
    mod memory;
    mod devices;
}
