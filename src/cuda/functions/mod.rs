//! The driver's functions, in families.

use super::*;

functions! {
    /// The CUDA driver (`libcuda.so.1`, `nvcuda.dll`), loaded at run time.
    ///
    /// The toolkit's stub is refused, as is a library without `cuMemcpy2D_v2` and `cuMemcpy3D_v2`.
    ///
    /// Every copy and fill has a [per-thread](Self::per_thread) twin, and so has every function
    /// that puts work on a stream or asks about one.
    pub struct Driver from super::library::VENDOR;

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
