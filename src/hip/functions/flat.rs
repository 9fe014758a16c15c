c_functions! {
    /// Flat copies.
    impl Runtime as flat;

    /// Copies a run of bytes between any two kinds of memory.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpy(
        dst: *mut c_void,
        src: *const c_void,
        sizeBytes: usize,
        kind: hipMemcpyKind,
    ) -> hipError_t, twin "_spt";

    /// Copies a run of bytes between any two kinds of memory, in the order of a stream.
    ///
    /// Before HIP 6.3, [`hipStreamLegacy`] crashes this call, so pass null.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpyAsync(
        dst: *mut c_void,
        src: *const c_void,
        sizeBytes: usize,
        kind: hipMemcpyKind,
        stream: hipStream_t,
    ) -> hipError_t, twin "_spt";

    /// Copies a run of bytes between two GPUs.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpyPeer(
        dst: *mut c_void,
        dstDeviceId: c_int,
        src: *const c_void,
        srcDeviceId: c_int,
        sizeBytes: usize,
    ) -> hipError_t;

    /// Copies a run of bytes between two GPUs, in the order of a stream.
    ///
    #[doc = notes!(hip_not_captured)]
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpyPeerAsync(
        dst: *mut c_void,
        dstDeviceId: c_int,
        src: *const c_void,
        srcDevice: c_int,
        sizeBytes: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Copies a run of bytes from host memory to device memory.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpyHtoD(dst: hipDeviceptr_t, src: *const c_void, sizeBytes: usize) -> hipError_t;

    /// Copies a run of bytes from host memory to device memory, in the order of a stream.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpyHtoDAsync(
        dst: hipDeviceptr_t,
        src: *const c_void,
        sizeBytes: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Copies a run of bytes from host memory to a 1D array. Offsets and the length count bytes,
    /// and must be multiples of the element size.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpyHtoA(
        dstArray: hipArray_t,
        dstOffset: usize,
        srcHost: *const c_void,
        count: usize,
    ) -> hipError_t;

    /// Copies a run of bytes from host memory to a 1D array, in the order of a stream. Offsets and
    /// the length count bytes, and must be multiples of the element size.
    ///
    /// From HIP 6.2.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpyHtoAAsync(
        dstArray: hipArray_t,
        dstOffset: usize,
        srcHost: *const c_void,
        ByteCount: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Copies a run of bytes from device memory to host memory.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpyDtoH(dst: *mut c_void, src: hipDeviceptr_t, sizeBytes: usize) -> hipError_t;

    /// Copies a run of bytes from device memory to host memory, in the order of a stream.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpyDtoHAsync(
        dst: *mut c_void,
        src: hipDeviceptr_t,
        sizeBytes: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Copies a run of bytes from device memory to device memory.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpyDtoD(dst: hipDeviceptr_t, src: hipDeviceptr_t, sizeBytes: usize) -> hipError_t;

    /// Copies a run of bytes from device memory to device memory, in the order of a stream.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpyDtoDAsync(
        dst: hipDeviceptr_t,
        src: hipDeviceptr_t,
        sizeBytes: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Copies a run of bytes from device memory to a 1D array. Offsets and the length count bytes,
    /// and must be multiples of the element size.
    ///
    /// From HIP 6.2.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpyDtoA(
        dstArray: hipArray_t,
        dstOffset: usize,
        srcDevice: hipDeviceptr_t,
        ByteCount: usize,
    ) -> hipError_t;

    /// Copies a run of bytes from a 1D array to host memory. Offsets and the length count bytes,
    /// and must be multiples of the element size.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpyAtoH(
        dst: *mut c_void,
        srcArray: hipArray_t,
        srcOffset: usize,
        count: usize,
    ) -> hipError_t;

    /// Copies a run of bytes from a 1D array to host memory, in the order of a stream. Offsets and
    /// the length count bytes, and must be multiples of the element size.
    ///
    /// From HIP 6.2.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpyAtoHAsync(
        dstHost: *mut c_void,
        srcArray: hipArray_t,
        srcOffset: usize,
        ByteCount: usize,
        stream: hipStream_t,
    ) -> hipError_t;

    /// Copies a run of bytes from a 1D array to device memory. Offsets and the length count bytes,
    /// and must be multiples of the element size.
    ///
    /// From HIP 6.2.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpyAtoD(
        dstDevice: hipDeviceptr_t,
        srcArray: hipArray_t,
        srcOffset: usize,
        ByteCount: usize,
    ) -> hipError_t;

    /// Copies a run of bytes from a 1D array to a 1D array. Offsets and the length count bytes, and
    /// must be multiples of the element size.
    ///
    /// From HIP 6.2.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn hipMemcpyAtoA(
        dstArray: hipArray_t,
        dstOffset: usize,
        srcArray: hipArray_t,
        srcOffset: usize,
        ByteCount: usize,
    ) -> hipError_t;

    /// Copies a run of bytes in the order of a stream, and waits for it.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn hipMemcpyWithStream(
        dst: *mut c_void,
        src: *const c_void,
        sizeBytes: usize,
        kind: hipMemcpyKind,
        stream: hipStream_t,
    ) -> hipError_t;
}
