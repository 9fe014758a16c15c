c_functions! {
    /// Memory and arrays.
    impl Driver as memory;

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

    /// Creates a mipmapped array.
    ///
    /// # Safety
    /// `pHandle` must be valid for a write, and `pMipmappedArrayDesc` for a read.
    pub fn cuMipmappedArrayCreate(
        pHandle: *mut CUmipmappedArray,
        pMipmappedArrayDesc: *const CUDA_ARRAY3D_DESCRIPTOR,
        numMipmapLevels: c_uint,
    ) -> CUresult;

    /// Gets one level of a mipmapped array, as an array that the mipmapped array owns.
    ///
    /// # Safety
    /// `pLevelArray` must be valid for a write. `hMipmappedArray` must be live.
    pub fn cuMipmappedArrayGetLevel(
        pLevelArray: *mut CUarray,
        hMipmappedArray: CUmipmappedArray,
        level: c_uint,
    ) -> CUresult;

    /// Destroys a mipmapped array, with its levels.
    ///
    /// # Safety
    /// `hMipmappedArray` must be live, and nothing may use it afterwards.
    pub fn cuMipmappedArrayDestroy(hMipmappedArray: CUmipmappedArray) -> CUresult;

    /// Gets one plane of a planar video array, as an array that the video array owns.
    ///
    /// # Safety
    /// `pPlaneArray` must be valid for a write. `hArray` must be live.
    pub fn cuArrayGetPlane(
        pPlaneArray: *mut CUarray,
        hArray: CUarray,
        planeIdx: c_uint,
    ) -> CUresult;

    /// Pins memory that the caller allocated. The flags are 0 for a plain registration.
    ///
    /// # Safety
    /// The range must be mapped, and must stay allocated until it is unregistered.
    pub fn cuMemHostRegister_v2(p: *mut c_void, bytesize: usize, Flags: c_uint) -> CUresult;

    /// Unpins registered memory.
    ///
    /// # Safety
    /// `p` must be the start of a registration, which no pending work may use.
    pub fn cuMemHostUnregister(p: *mut c_void) -> CUresult;

    /// Gets the address at which the GPU sees pinned memory. The flags must be 0.
    ///
    /// # Safety
    /// `pdptr` must be valid for a write.
    pub fn cuMemHostGetDevicePointer_v2(
        pdptr: *mut CUdeviceptr,
        p: *mut c_void,
        Flags: c_uint,
    ) -> CUresult;

    /// Allocates pinned host memory, with `CU_MEMHOSTALLOC_…` flags.
    ///
    /// # Safety
    /// `pp` must be valid for a write.
    pub fn cuMemHostAlloc(pp: *mut *mut c_void, bytesize: usize, Flags: c_uint) -> CUresult;

    /// Gets the `CU_MEMHOSTALLOC_…` flags of pinned memory.
    ///
    /// # Safety
    /// `pFlags` must be valid for a write.
    pub fn cuMemHostGetFlags(pFlags: *mut c_uint, p: *mut c_void) -> CUresult;

    /// Allocates memory that both the CPU and the GPU can use. Pass 1 as the flags to let every
    /// stream use it.
    ///
    /// # Safety
    /// `dptr` must be valid for a write.
    pub fn cuMemAllocManaged(dptr: *mut CUdeviceptr, bytesize: usize, flags: c_uint) -> CUresult;

    /// Allocates device memory from a pool. It may be used once the stream has passed this call.
    ///
    /// # Safety
    /// `dptr` must be valid for a write. `hStream` must be live or a default stream.
    pub fn cuMemAllocAsync(
        dptr: *mut CUdeviceptr,
        bytesize: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Gives device memory back to its pool, in the order of a stream.
    ///
    /// # Safety
    /// The stream must be live or a default one. `dptr` must come from a device allocation, and
    /// nothing may use it once the stream has reached this call.
    pub fn cuMemFreeAsync(dptr: CUdeviceptr, hStream: CUstream) -> CUresult, twin "_ptsz";

    /// Gets one fact about the allocation that holds an address. For pageable memory it fails with
    /// "invalid value" (1).
    ///
    /// # Safety
    /// `data` must be valid for a write of the attribute's type.
    pub fn cuPointerGetAttribute(
        data: *mut c_void,
        attribute: CUpointer_attribute,
        ptr: CUdeviceptr,
    ) -> CUresult;

    /// Gets several facts about the allocation that holds an address.
    ///
    /// For pageable memory it succeeds, with a memory type of 0.
    ///
    /// # Safety
    /// `attributes` and `data` must each have `numAttributes` entries, and each entry of `data`
    /// must be valid for a write of its attribute's type.
    pub fn cuPointerGetAttributes(
        numAttributes: c_uint,
        attributes: *mut CUpointer_attribute,
        data: *mut *mut c_void,
        ptr: CUdeviceptr,
    ) -> CUresult;

    /// Gets the start and the size of the allocation that holds an address.
    ///
    /// # Safety
    /// `pbase` and `psize` must be valid for writes.
    pub fn cuMemGetAddressRange_v2(
        pbase: *mut CUdeviceptr,
        psize: *mut usize,
        dptr: CUdeviceptr,
    ) -> CUresult;

    /// Gets the shape and the element type of a 1D or 2D array.
    ///
    /// # Safety
    /// `pArrayDescriptor` must be valid for a write. `hArray` must be live.
    pub fn cuArrayGetDescriptor_v2(
        pArrayDescriptor: *mut CUDA_ARRAY_DESCRIPTOR,
        hArray: CUarray,
    ) -> CUresult;

    /// Gets the shape and the element type of an array.
    ///
    /// # Safety
    /// `pArrayDescriptor` must be valid for a write. `hArray` must be live.
    pub fn cuArray3DGetDescriptor_v2(
        pArrayDescriptor: *mut CUDA_ARRAY3D_DESCRIPTOR,
        hArray: CUarray,
    ) -> CUresult;
}
