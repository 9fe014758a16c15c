c_functions! {
    /// Does a 2D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    pub fn cuMemcpy2D_v2(pCopy: *const CUDA_MEMCPY2D) -> CUresult;

    /// Does a 2D copy, with no demands on the pitches' alignment.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    pub fn cuMemcpy2DUnaligned_v2(pCopy: *const CUDA_MEMCPY2D) -> CUresult;

    /// Enqueues a 2D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(async)]
    pub fn cuMemcpy2DAsync_v2(pCopy: *const CUDA_MEMCPY2D, hStream: CUstream) -> CUresult;

    /// Does a 3D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    pub fn cuMemcpy3D_v2(pCopy: *const CUDA_MEMCPY3D) -> CUresult;

    /// Enqueues a 3D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(async)]
    pub fn cuMemcpy3DAsync_v2(pCopy: *const CUDA_MEMCPY3D, hStream: CUstream) -> CUresult;

    /// Does a 3D copy between two contexts.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    pub fn cuMemcpy3DPeer(pCopy: *const CUDA_MEMCPY3D_PEER) -> CUresult;

    /// Enqueues a 3D copy between two contexts.
    ///
    /// # Safety
    #[doc = copy_safety!(async)]
    pub fn cuMemcpy3DPeerAsync(pCopy: *const CUDA_MEMCPY3D_PEER, hStream: CUstream) -> CUresult;

    /// Starts the driver. `Flags` must be 0.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn cuInit(Flags: c_uint) -> CUresult;

    /// Gets the newest CUDA that the driver runs, as major × 1000 + minor × 10.
    ///
    /// # Safety
    /// `driverVersion` must be valid for a write.
    pub fn cuDriverGetVersion(driverVersion: *mut c_int) -> CUresult;

    /// Counts the GPUs.
    ///
    /// # Safety
    /// `count` must be valid for a write.
    pub fn cuDeviceGetCount(count: *mut c_int) -> CUresult;

    /// Gets the handle of a GPU.
    ///
    /// # Safety
    /// `device` must be valid for a write.
    pub fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int) -> CUresult;

    /// Gets a GPU's name as a C string.
    ///
    /// # Safety
    /// `name` must be valid for writing `len` bytes.
    pub fn cuDeviceGetName(name: *mut c_char, len: c_int, dev: CUdevice) -> CUresult;

    /// Takes a reference to the context that the runtime and other libraries share on a GPU.
    ///
    /// # Safety
    /// `pctx` must be valid for a write.
    pub fn cuDevicePrimaryCtxRetain(pctx: *mut CUcontext, dev: CUdevice) -> CUresult;

    /// Gives that reference back. The last one destroys the context and all that it owns.
    ///
    /// # Safety
    /// The caller must hold the reference, and must not rely on it afterwards.
    pub fn cuDevicePrimaryCtxRelease_v2(dev: CUdevice) -> CUresult;

    /// Sets the context that this thread's calls use.
    ///
    /// # Safety
    /// `ctx` must be live or null.
    pub fn cuCtxSetCurrent(ctx: CUcontext) -> CUresult;

    /// Gets this thread's context, or null.
    ///
    /// # Safety
    /// `pctx` must be valid for a write.
    pub fn cuCtxGetCurrent(pctx: *mut CUcontext) -> CUresult;

    /// Waits for all work in the current context.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn cuCtxSynchronize() -> CUresult;

    /// Allocates device memory.
    ///
    /// # Safety
    /// `dptr` must be valid for a write.
    pub fn cuMemAlloc_v2(dptr: *mut CUdeviceptr, bytesize: usize) -> CUresult;

    /// Allocates `Height` padded rows of device memory, and gets their pitch in bytes.
    /// `ElementSizeBytes` is 4, 8 or 16.
    ///
    /// # Safety
    /// `dptr` and `pPitch` must be valid for writes.
    pub fn cuMemAllocPitch_v2(
        dptr: *mut CUdeviceptr,
        pPitch: *mut usize,
        WidthInBytes: usize,
        Height: usize,
        ElementSizeBytes: c_uint,
    ) -> CUresult;

    /// Frees device memory.
    ///
    /// # Safety
    /// `dptr` must come from a device allocation, and nothing may use it afterwards.
    pub fn cuMemFree_v2(dptr: CUdeviceptr) -> CUresult;

    /// Allocates pinned host memory.
    ///
    /// # Safety
    /// `pp` must be valid for a write.
    pub fn cuMemAllocHost_v2(pp: *mut *mut c_void, bytesize: usize) -> CUresult;

    /// Frees pinned host memory.
    ///
    /// # Safety
    /// `p` must come from a pinned allocation, and nothing may use it afterwards.
    pub fn cuMemFreeHost(p: *mut c_void) -> CUresult;

    /// Creates an array.
    ///
    /// # Safety
    /// `pHandle` must be valid for a write, and `pAllocateArray` for a read.
    pub fn cuArray3DCreate_v2(
        pHandle: *mut CUarray,
        pAllocateArray: *const CUDA_ARRAY3D_DESCRIPTOR,
    ) -> CUresult;

    /// Destroys an array.
    ///
    /// # Safety
    /// `hArray` must be live, and nothing may use it afterwards.
    pub fn cuArrayDestroy(hArray: CUarray) -> CUresult;

    /// Creates a stream. `Flags` is the value of a [`CUstream_flags`].
    ///
    /// # Safety
    /// `phStream` must be valid for a write.
    pub fn cuStreamCreate(phStream: *mut CUstream, Flags: c_uint) -> CUresult;

    /// Waits for all work on a stream.
    ///
    /// # Safety
    /// `hStream` must be live or a default stream.
    pub fn cuStreamSynchronize(hStream: CUstream) -> CUresult;

    /// Destroys a stream. Its pending work still runs.
    ///
    /// # Safety
    /// `hStream` must be live, and nothing may use it afterwards.
    pub fn cuStreamDestroy_v2(hStream: CUstream) -> CUresult;

    /// Gets a status's name as a static C string. On failure there is no string.
    ///
    /// # Safety
    /// `pStr` must be valid for a write.
    pub fn cuGetErrorName(error: CUresult, pStr: *mut *const c_char) -> CUresult;

    /// Gets a status's description as a static C string. On failure there is no string.
    ///
    /// # Safety
    /// `pStr` must be valid for a write.
    pub fn cuGetErrorString(error: CUresult, pStr: *mut *const c_char) -> CUresult;
}
