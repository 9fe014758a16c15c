//! HIP's functions, in families.

use super::*;

functions! {
    /// AMD's HIP runtime (`libamdhip64.so.7` or `.6`, `amdhip64*.dll`), loaded at run time.
    ///
    /// Loading asks for the version, which starts the runtime. HIP 5 and older are refused, because
    /// their `HIP_MEMCPY3D` has another layout. So is a library without `hipDrvMemcpy3D`.
    ///
    /// Only these functions have a [per-thread](Self::per_thread) twin:
    ///
    /// - `hipMemcpy`, `hipMemset`, their `2D` and `3D` forms, `hipMemcpy2DToArray` and
    ///   `hipMemcpy2DFromArray`, each with or without `Async`.
    /// - The calls that record an event, launch a graph or a host function, or capture, query or
    ///   wait on a stream.
    ///
    /// **No other copy or fill has one**, whether driver-style, peer or batch, and nor do
    /// `hipMallocAsync` and `hipFreeAsync`. Pass [`hipStreamPerThread`] to those instead. From HIP
    /// 6.3, a twin also treats [`hipStreamLegacy`] as the per-thread stream.
    pub struct Runtime from super::library::VENDOR;

    mod strided;
    mod flat;
    mod batches;
    mod fills;
    mod graphs;
    mod streams;
    mod memory;
    mod devices;
    mod kernels;
}
