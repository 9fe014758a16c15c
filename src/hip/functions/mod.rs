//! HIP's functions, in families.

use super::*;

functions! {
    /// AMD's HIP runtime (`libamdhip64.so.7` or `.6`, `amdhip64*.dll`), loaded at run time.
    ///
    /// Loading asks for the version, which starts the runtime. HIP 5 and older are refused, since
    /// they read another `HIP_MEMCPY3D`, as is a library without `hipDrvMemcpy3D`.
    ///
    /// Only these have a [per-thread](Self::per_thread) twin, with or without `Async`: `hipMemcpy`,
    /// `hipMemset`, their `2D` and `3D` forms, `hipMemcpy2DToArray` and `hipMemcpy2DFromArray`; and
    /// the calls that record an event, launch a graph or a host function, or capture, query or wait
    /// on a stream. **No other copy or fill has one**, whether driver-style, peer or batch, and nor
    /// do `hipMallocAsync` and `hipFreeAsync`. Give those [`hipStreamPerThread`] instead. From HIP
    /// 6.3, a twin takes [`hipStreamLegacy`] for the per-thread stream too.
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
