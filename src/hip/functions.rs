c_functions! {
    /// Does a 2D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    pub fn hipMemcpyParam2D(pCopy: *const hip_Memcpy2D) -> hipError_t;

    /// Enqueues a 2D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(async)]
    pub fn hipMemcpyParam2DAsync(pCopy: *const hip_Memcpy2D, stream: hipStream_t) -> hipError_t;

    /// Does a 2D copy, with no demands on the pitches' alignment.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    pub fn hipDrvMemcpy2DUnaligned(pCopy: *const hip_Memcpy2D) -> hipError_t;

    /// Does a 3D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    ///
    /// AMD writes through `pCopy` despite its type. For the extern it must come from a `*mut` that
    /// nothing else uses; the method of `Runtime` passes a private copy, so a `&` will do there.
    pub fn hipDrvMemcpy3D(pCopy: *const HIP_MEMCPY3D) -> hipError_t => overwrites pCopy;

    /// Enqueues a 3D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(async)]
    ///
    /// AMD writes through `pCopy` despite its type. For the extern it must come from a `*mut` that
    /// nothing else uses; the method of `Runtime` passes a private copy, so a `&` will do there.
    pub fn hipDrvMemcpy3DAsync(
        pCopy: *const HIP_MEMCPY3D,
        stream: hipStream_t,
    ) -> hipError_t => overwrites pCopy;

    /// Does a 3D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    pub fn hipMemcpy3D(p: *const hipMemcpy3DParms) -> hipError_t;

    /// Enqueues a 3D copy.
    ///
    /// # Safety
    #[doc = copy_safety!(async)]
    pub fn hipMemcpy3DAsync(p: *const hipMemcpy3DParms, stream: hipStream_t) -> hipError_t;

    /// Does a 3D copy between two GPUs. From HIP 7.1.
    ///
    /// # Safety
    #[doc = copy_safety!(sync)]
    pub fn hipMemcpy3DPeer(p: *mut hipMemcpy3DPeerParms) -> hipError_t;

    /// Enqueues a 3D copy between two GPUs. From HIP 7.1.
    ///
    /// # Safety
    #[doc = copy_safety!(async)]
    pub fn hipMemcpy3DPeerAsync(p: *mut hipMemcpy3DPeerParms, stream: hipStream_t) -> hipError_t;

    /// Starts the runtime. `flags` must be 0.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn hipInit(flags: c_uint) -> hipError_t;

    /// Gets the runtime's version, as major × 10⁷ + minor × 10⁵ + patch.
    ///
    /// # Safety
    /// `runtimeVersion` must be valid for a write.
    pub fn hipRuntimeGetVersion(runtimeVersion: *mut c_int) -> hipError_t;

    /// Gets the driver's version in the same form.
    ///
    /// # Safety
    /// `driverVersion` must be valid for a write.
    pub fn hipDriverGetVersion(driverVersion: *mut c_int) -> hipError_t;

    /// Counts the GPUs.
    ///
    /// # Safety
    /// `count` must be valid for a write.
    pub fn hipGetDeviceCount(count: *mut c_int) -> hipError_t;

    /// Gets the handle of a GPU.
    ///
    /// # Safety
    /// `device` must be valid for a write.
    pub fn hipDeviceGet(device: *mut hipDevice_t, ordinal: c_int) -> hipError_t;

    /// Gets a GPU's name as a C string.
    ///
    /// # Safety
    /// `name` must be valid for writing `len` bytes.
    pub fn hipDeviceGetName(name: *mut c_char, len: c_int, device: hipDevice_t) -> hipError_t;

    /// Selects this thread's GPU, and with it the primary context.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn hipSetDevice(deviceId: c_int) -> hipError_t;

    /// Gets the ordinal of this thread's GPU.
    ///
    /// # Safety
    /// `deviceId` must be valid for a write.
    pub fn hipGetDevice(deviceId: *mut c_int) -> hipError_t;

    /// Waits for all work on this thread's GPU.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn hipDeviceSynchronize() -> hipError_t;

    /// Allocates `size` bytes of device memory.
    ///
    /// # Safety
    /// `ptr` must be valid for a write.
    pub fn hipMalloc(ptr: *mut *mut c_void, size: usize) -> hipError_t;

    /// Allocates `height` padded rows of `width` bytes, and gets their pitch in bytes.
    ///
    /// # Safety
    /// `ptr` and `pitch` must be valid for writes.
    pub fn hipMallocPitch(
        ptr: *mut *mut c_void,
        pitch: *mut usize,
        width: usize,
        height: usize,
    ) -> hipError_t;

    /// Allocates a volume of padded rows. The width counts bytes.
    ///
    /// # Safety
    /// `pitchedDevPtr` must be valid for a write.
    pub fn hipMalloc3D(pitchedDevPtr: *mut hipPitchedPtr, extent: hipExtent) -> hipError_t;

    /// Frees device memory.
    ///
    /// # Safety
    /// `ptr` must be null or come from a device allocation, and nothing may use it afterwards.
    pub fn hipFree(ptr: *mut c_void) -> hipError_t;

    /// Allocates `size` bytes of pinned host memory; see [`hipHostMallocDefault`].
    ///
    /// # Safety
    /// `ptr` must be valid for a write.
    pub fn hipHostMalloc(ptr: *mut *mut c_void, size: usize, flags: c_uint) -> hipError_t;

    /// Frees pinned host memory.
    ///
    /// # Safety
    /// `ptr` must come from a pinned allocation, and nothing may use it afterwards.
    pub fn hipHostFree(ptr: *mut c_void) -> hipError_t;

    /// Creates an array.
    ///
    /// # Safety
    /// `array` must be valid for a write, and `pAllocateArray` for a read.
    pub fn hipArray3DCreate(
        array: *mut hipArray_t,
        pAllocateArray: *const HIP_ARRAY3D_DESCRIPTOR,
    ) -> hipError_t;

    /// Destroys an array from [`hipArray3DCreate`].
    ///
    /// # Safety
    /// `array` must be live, and nothing may use it afterwards.
    pub fn hipArrayDestroy(array: hipArray_t) -> hipError_t;

    /// Creates an array. The width counts elements, and `flags` is 0 for a plain array.
    ///
    /// # Safety
    /// `array` must be valid for a write, and `desc` for a read.
    pub fn hipMalloc3DArray(
        array: *mut hipArray_t,
        desc: *const hipChannelFormatDesc,
        extent: hipExtent,
        flags: c_uint,
    ) -> hipError_t;

    /// Destroys an array from [`hipMalloc3DArray`].
    ///
    /// # Safety
    /// `array` must be live, and nothing may use it afterwards.
    pub fn hipFreeArray(array: hipArray_t) -> hipError_t;

    /// Creates a stream.
    ///
    /// # Safety
    /// `stream` must be valid for a write.
    pub fn hipStreamCreate(stream: *mut hipStream_t) -> hipError_t;

    /// Creates a stream with [`hipStreamDefault`] or [`hipStreamNonBlocking`].
    ///
    /// # Safety
    /// `stream` must be valid for a write.
    pub fn hipStreamCreateWithFlags(stream: *mut hipStream_t, flags: c_uint) -> hipError_t;

    /// Waits for all work on a stream.
    ///
    /// # Safety
    /// `stream` must be live or a default stream.
    pub fn hipStreamSynchronize(stream: hipStream_t) -> hipError_t;

    /// Destroys a stream.
    ///
    /// # Safety
    /// `stream` must be live, and nothing may use it afterwards.
    pub fn hipStreamDestroy(stream: hipStream_t) -> hipError_t;

    /// Returns and clears this thread's last error.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn hipGetLastError() -> hipError_t;

    /// Returns a status's name as a static C string.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn hipGetErrorName(error: hipError_t) -> *const c_char;

    /// Returns a status's description as a static C string.
    ///
    /// # Safety
    /// None beyond a working library.
    pub fn hipGetErrorString(error: hipError_t) -> *const c_char;
}
