c_functions! {
    /// Does a 3D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    pub fn cudaMemcpy3D(p: *const cudaMemcpy3DParms) -> cudaError_t;

    /// Enqueues a 3D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(async)]
    pub fn cudaMemcpy3DAsync(p: *const cudaMemcpy3DParms, stream: cudaStream_t) -> cudaError_t;

    /// Does a 3D copy between two GPUs.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    pub fn cudaMemcpy3DPeer(p: *const cudaMemcpy3DPeerParms) -> cudaError_t;

    /// Enqueues a 3D copy between two GPUs.
    ///
    /// # Safety
    #[doc = copy_safety!(async)]
    pub fn cudaMemcpy3DPeerAsync(
        p: *const cudaMemcpy3DPeerParms,
        stream: cudaStream_t,
    ) -> cudaError_t;

    /// Gets the runtime's version, as major × 1000 + minor × 10. Before CUDA 12 it needs a driver.
    ///
    /// # Safety
    /// `runtimeVersion` must be valid for a write.
    pub fn cudaRuntimeGetVersion(runtimeVersion: *mut c_int) -> cudaError_t;

    /// Gets the driver's version in the same form, or 0 if there is no driver.
    ///
    /// # Safety
    /// `driverVersion` must be valid for a write.
    pub fn cudaDriverGetVersion(driverVersion: *mut c_int) -> cudaError_t;

    /// Counts the GPUs.
    ///
    /// # Safety
    /// `count` must be valid for a write.
    pub fn cudaGetDeviceCount(count: *mut c_int) -> cudaError_t;

    /// Makes a GPU's primary context current on this thread.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn cudaSetDevice(device: c_int) -> cudaError_t;

    /// Gets the ordinal of this thread's GPU.
    ///
    /// # Safety
    /// `device` must be valid for a write.
    pub fn cudaGetDevice(device: *mut c_int) -> cudaError_t;

    /// Waits for all work on this thread's GPU.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn cudaDeviceSynchronize() -> cudaError_t;

    /// Allocates `size` bytes of device memory.
    ///
    /// # Safety
    /// `devPtr` must be valid for a write.
    pub fn cudaMalloc(devPtr: *mut *mut c_void, size: usize) -> cudaError_t;

    /// Allocates `height` padded rows of `width` bytes, and gets their pitch in bytes.
    ///
    /// # Safety
    /// `devPtr` and `pitch` must be valid for writes.
    pub fn cudaMallocPitch(
        devPtr: *mut *mut c_void,
        pitch: *mut usize,
        width: usize,
        height: usize,
    ) -> cudaError_t;

    /// Allocates a volume of padded rows. The width counts bytes.
    ///
    /// # Safety
    /// `pitchedDevPtr` must be valid for a write.
    pub fn cudaMalloc3D(pitchedDevPtr: *mut cudaPitchedPtr, extent: cudaExtent) -> cudaError_t;

    /// Frees device memory.
    ///
    /// # Safety
    /// `devPtr` must be null or come from a device allocation, and nothing may use it afterwards.
    pub fn cudaFree(devPtr: *mut c_void) -> cudaError_t;

    /// Allocates `size` bytes of pinned host memory.
    ///
    /// # Safety
    /// `ptr` must be valid for a write.
    pub fn cudaMallocHost(ptr: *mut *mut c_void, size: usize) -> cudaError_t;

    /// Frees pinned host memory.
    ///
    /// # Safety
    /// `ptr` must come from a pinned allocation, and nothing may use it afterwards.
    pub fn cudaFreeHost(ptr: *mut c_void) -> cudaError_t;

    /// Creates an array. The width counts elements, and `flags` is 0 for a plain array.
    ///
    /// # Safety
    /// `array` must be valid for a write, and `desc` for a read.
    pub fn cudaMalloc3DArray(
        array: *mut cudaArray_t,
        desc: *const cudaChannelFormatDesc,
        extent: cudaExtent,
        flags: c_uint,
    ) -> cudaError_t;

    /// Destroys an array.
    ///
    /// # Safety
    /// `array` must be live or null, and nothing may use it afterwards.
    pub fn cudaFreeArray(array: cudaArray_t) -> cudaError_t;

    /// Creates a stream.
    ///
    /// # Safety
    /// `pStream` must be valid for a write.
    pub fn cudaStreamCreate(pStream: *mut cudaStream_t) -> cudaError_t;

    /// Creates a stream with [`cudaStreamDefault`] or [`cudaStreamNonBlocking`].
    ///
    /// # Safety
    /// `pStream` must be valid for a write.
    pub fn cudaStreamCreateWithFlags(pStream: *mut cudaStream_t, flags: c_uint) -> cudaError_t;

    /// Waits for all work on a stream.
    ///
    /// # Safety
    /// `stream` must be live or a default stream.
    pub fn cudaStreamSynchronize(stream: cudaStream_t) -> cudaError_t;

    /// Destroys a stream. Its pending work still runs.
    ///
    /// # Safety
    /// `stream` must be live, and nothing may use it afterwards.
    pub fn cudaStreamDestroy(stream: cudaStream_t) -> cudaError_t;

    /// Returns and clears this thread's last error.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn cudaGetLastError() -> cudaError_t;

    /// Returns a status's name as a static C string.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn cudaGetErrorName(error: cudaError_t) -> *const c_char;

    /// Returns a status's description as a static C string.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn cudaGetErrorString(error: cudaError_t) -> *const c_char;
}
