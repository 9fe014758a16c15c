c_functions! {
    /// Memory and arrays.
    impl Runtime as memory;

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

    /// Creates a mipmapped array. The width counts elements.
    ///
    /// # Safety
    /// `mipmappedArray` must be valid for a write, and `desc` for a read.
    pub fn cudaMallocMipmappedArray(
        mipmappedArray: *mut cudaMipmappedArray_t,
        desc: *const cudaChannelFormatDesc,
        extent: cudaExtent,
        numLevels: c_uint,
        flags: c_uint,
    ) -> cudaError_t;

    /// Gets one level of a mipmapped array, as an array that the mipmapped array owns.
    ///
    /// # Safety
    /// `levelArray` must be valid for a write. `mipmappedArray` must be live.
    pub fn cudaGetMipmappedArrayLevel(
        levelArray: *mut cudaArray_t,
        mipmappedArray: cudaMipmappedArray_const_t,
        level: c_uint,
    ) -> cudaError_t;

    /// Destroys a mipmapped array, with its levels.
    ///
    /// # Safety
    /// `mipmappedArray` must be live, and nothing may use it afterwards.
    pub fn cudaFreeMipmappedArray(mipmappedArray: cudaMipmappedArray_t) -> cudaError_t;

    /// Gets one plane of a planar video array, as an array that the video array owns.
    ///
    /// # Safety
    /// `pPlaneArray` must be valid for a write. `hArray` must be live.
    pub fn cudaArrayGetPlane(
        pPlaneArray: *mut cudaArray_t,
        hArray: cudaArray_t,
        planeIdx: c_uint,
    ) -> cudaError_t;

    /// Pins memory that the caller allocated. The flags are 0 for a plain registration.
    ///
    /// # Safety
    /// The range must be mapped, and must stay allocated until it is unregistered.
    pub fn cudaHostRegister(ptr: *mut c_void, size: usize, flags: c_uint) -> cudaError_t;

    /// Unpins registered memory.
    ///
    /// # Safety
    /// `ptr` must be the start of a registration, which no pending work may use.
    pub fn cudaHostUnregister(ptr: *mut c_void) -> cudaError_t;

    /// Gets the address at which the GPU sees pinned memory. The flags must be 0.
    ///
    /// # Safety
    /// `pDevice` must be valid for a write.
    pub fn cudaHostGetDevicePointer(
        pDevice: *mut *mut c_void,
        pHost: *mut c_void,
        flags: c_uint,
    ) -> cudaError_t;

    /// Allocates memory that both the CPU and the GPU can use. Pass 1 as the flags to let every
    /// stream use it.
    ///
    /// # Safety
    /// `devPtr` must be valid for a write.
    pub fn cudaMallocManaged(devPtr: *mut *mut c_void, size: usize, flags: c_uint) -> cudaError_t;

    /// Allocates device memory from a pool. It may be used once the stream has passed this call.
    ///
    /// # Safety
    /// `devPtr` must be valid for a write. `hStream` must be live or a default stream.
    pub fn cudaMallocAsync(
        devPtr: *mut *mut c_void,
        size: usize,
        hStream: cudaStream_t,
    ) -> cudaError_t, twin "_ptsz";

    /// Gives device memory back to its pool, in the order of a stream.
    ///
    /// # Safety
    /// The stream must be live or a default one. `devPtr` must come from a device allocation, and
    /// nothing may use it once the stream has reached this call.
    pub fn cudaFreeAsync(devPtr: *mut c_void, hStream: cudaStream_t) -> cudaError_t, twin "_ptsz";

    /// Gets what kind of memory an address is. Pageable memory is reported as unregistered.
    ///
    /// CUDA 13 writes more than earlier versions do, and the struct here has room for both.
    ///
    /// # Safety
    /// `attributes` must be valid for a write.
    pub fn cudaPointerGetAttributes(
        attributes: *mut cudaPointerAttributes,
        ptr: *const c_void,
    ) -> cudaError_t;

    /// Gets the shape and the element type of an array.
    ///
    /// # Safety
    /// `desc`, `extent` and `flags` must be valid for writes. `array` must be live.
    pub fn cudaArrayGetInfo(
        desc: *mut cudaChannelFormatDesc,
        extent: *mut cudaExtent,
        flags: *mut c_uint,
        array: cudaArray_t,
    ) -> cudaError_t;
}
