c_functions! {
    /// Memory and arrays.
    impl Runtime as memory;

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

    /// Creates a mipmapped array. The width counts elements.
    ///
    /// # Safety
    /// `mipmappedArray` must be valid for a write, and `desc` for a read.
    pub fn hipMallocMipmappedArray(
        mipmappedArray: *mut hipMipmappedArray_t,
        desc: *const hipChannelFormatDesc,
        extent: hipExtent,
        numLevels: c_uint,
        flags: c_uint,
    ) -> hipError_t;

    /// Gets one level of a mipmapped array, as an array that the mipmapped array owns.
    ///
    /// # Safety
    /// `levelArray` must be valid for a write. `mipmappedArray` must be live.
    pub fn hipGetMipmappedArrayLevel(
        levelArray: *mut hipArray_t,
        mipmappedArray: hipMipmappedArray_const_t,
        level: c_uint,
    ) -> hipError_t;

    /// Destroys a mipmapped array, with its levels.
    ///
    /// # Safety
    /// `mipmappedArray` must be live, and nothing may use it afterwards.
    pub fn hipFreeMipmappedArray(mipmappedArray: hipMipmappedArray_t) -> hipError_t;

    /// Creates a mipmapped array.
    ///
    /// # Safety
    /// `pHandle` must be valid for a write, and `pMipmappedArrayDesc` for a read.
    pub fn hipMipmappedArrayCreate(
        pHandle: *mut hipMipmappedArray_t,
        pMipmappedArrayDesc: *mut HIP_ARRAY3D_DESCRIPTOR,
        numMipmapLevels: c_uint,
    ) -> hipError_t;

    /// Gets one level of a mipmapped array, as an array that the mipmapped array owns.
    ///
    /// # Safety
    /// `pLevelArray` must be valid for a write. `hMipMappedArray` must be live.
    pub fn hipMipmappedArrayGetLevel(
        pLevelArray: *mut hipArray_t,
        hMipMappedArray: hipMipmappedArray_t,
        level: c_uint,
    ) -> hipError_t;

    /// Destroys a mipmapped array, with its levels.
    ///
    /// # Safety
    /// `hMipmappedArray` must be live, and nothing may use it afterwards.
    pub fn hipMipmappedArrayDestroy(hMipmappedArray: hipMipmappedArray_t) -> hipError_t;

    /// Pins memory that the caller allocated. The flags are 0 for a plain registration.
    ///
    /// # Safety
    /// The range must be mapped, and must stay allocated until it is unregistered.
    pub fn hipHostRegister(hostPtr: *mut c_void, sizeBytes: usize, flags: c_uint) -> hipError_t;

    /// Unpins registered memory.
    ///
    /// # Safety
    /// `hostPtr` must be the start of a registration, which no pending work may use.
    pub fn hipHostUnregister(hostPtr: *mut c_void) -> hipError_t;

    /// Gets the address at which the GPU sees pinned memory. The flags must be 0.
    ///
    /// # Safety
    /// `devPtr` must be valid for a write.
    pub fn hipHostGetDevicePointer(
        devPtr: *mut *mut c_void,
        hstPtr: *mut c_void,
        flags: c_uint,
    ) -> hipError_t;

    /// Allocates memory that both the CPU and the GPU can use. Pass 1 as the flags to let every
    /// stream use it.
    ///
    /// # Safety
    /// `dev_ptr` must be valid for a write.
    pub fn hipMallocManaged(dev_ptr: *mut *mut c_void, size: usize, flags: c_uint) -> hipError_t;

    /// Allocates device memory from a pool. It may be used once the stream has passed this call.
    ///
    /// # Safety
    /// `dev_ptr` must be valid for a write. `stream` must be live or a default stream.
    pub fn hipMallocAsync(
        dev_ptr: *mut *mut c_void,
        size: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Gives device memory back to its pool, in the order of a stream.
    ///
    /// # Safety
    /// The stream must be live or a default one. `dev_ptr` must come from a device allocation, and
    /// nothing may use it once the stream has reached this call.
    pub fn hipFreeAsync(dev_ptr: *mut c_void, stream: hipStream_t) -> hipError_t;

    /// Gets one fact about the allocation that holds an address. For pageable memory it fails with
    /// "invalid value" (1).
    ///
    /// Zero each output first, because HIP writes only 32 bits of a range's size or a buffer's id,
    /// and only one byte of a flag.
    ///
    /// # Safety
    /// `data` must be valid for a write of the attribute's type.
    pub fn hipPointerGetAttribute(
        data: *mut c_void,
        attribute: hipPointer_attribute,
        ptr: hipDeviceptr_t,
    ) -> hipError_t;

    /// Gets what kind of memory an address is. Pageable memory is reported as unregistered.
    ///
    /// # Safety
    /// `attributes` must be valid for a write.
    pub fn hipPointerGetAttributes(
        attributes: *mut hipPointerAttribute_t,
        ptr: *const c_void,
    ) -> hipError_t;

    /// Gets several facts about the allocation that holds an address.
    ///
    /// Zero each output first, because HIP writes only 32 bits of a range's size or a buffer's id,
    /// and only one byte of a flag.
    ///
    /// # Safety
    /// `attributes` and `data` must each have `numAttributes` entries, and each entry of `data`
    /// must be valid for a write of its attribute's type.
    pub fn hipDrvPointerGetAttributes(
        numAttributes: c_uint,
        attributes: *mut hipPointer_attribute,
        data: *mut *mut c_void,
        ptr: hipDeviceptr_t,
    ) -> hipError_t;

    /// Gets the start and the size of the allocation that holds an address.
    ///
    /// # Safety
    /// `pbase` and `psize` must be valid for writes.
    pub fn hipMemGetAddressRange(
        pbase: *mut hipDeviceptr_t,
        psize: *mut usize,
        dptr: hipDeviceptr_t,
    ) -> hipError_t;

    /// Gets the shape and the element type of a 1D or 2D array.
    ///
    /// # Safety
    /// `pArrayDescriptor` must be valid for a write. `array` must be live.
    pub fn hipArrayGetDescriptor(
        pArrayDescriptor: *mut HIP_ARRAY_DESCRIPTOR,
        array: hipArray_t,
    ) -> hipError_t;

    /// Gets the shape and the element type of an array.
    ///
    /// # Safety
    /// `pArrayDescriptor` must be valid for a write. `array` must be live.
    pub fn hipArray3DGetDescriptor(
        pArrayDescriptor: *mut HIP_ARRAY3D_DESCRIPTOR,
        array: hipArray_t,
    ) -> hipError_t;

    /// Gets the shape and the element type of an array.
    ///
    /// # Safety
    /// `desc`, `extent` and `flags` must be valid for writes. `array` must be live.
    pub fn hipArrayGetInfo(
        desc: *mut hipChannelFormatDesc,
        extent: *mut hipExtent,
        flags: *mut c_uint,
        array: hipArray_t,
    ) -> hipError_t;

    /// Gives the flags with which pinned memory was allocated.
    ///
    /// # Safety
    /// `flagsPtr` must be valid for a write.
    pub fn hipHostGetFlags(flagsPtr: *mut c_uint, hostPtr: *mut c_void) -> hipError_t;

    /// Tells how a GPU may use mapped virtual memory: 0 not at all, 1 to read, and 3 to write too.
    /// From HIP 6.1, it fails for any other memory.
    ///
    /// # Safety
    /// `flags` must be valid for a write, and `location` for a read.
    pub fn hipMemGetAccess(
        flags: *mut u64,
        location: *const hipMemLocation,
        ptr: *mut c_void,
    ) -> hipError_t;
}
