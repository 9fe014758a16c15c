c_functions! {
    /// Flat copies.
    impl Driver as flat;

    /// Copies a run of bytes between any two kinds of memory.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cuMemcpy(dst: CUdeviceptr, src: CUdeviceptr, ByteCount: usize) -> CUresult, twin "_ptds";

    /// Copies a run of bytes between any two kinds of memory, in the order of a stream.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cuMemcpyAsync(
        dst: CUdeviceptr,
        src: CUdeviceptr,
        ByteCount: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Copies a run of bytes between two GPUs.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cuMemcpyPeer(
        dstDevice: CUdeviceptr,
        dstContext: CUcontext,
        srcDevice: CUdeviceptr,
        srcContext: CUcontext,
        ByteCount: usize,
    ) -> CUresult, twin "_ptds";

    /// Copies a run of bytes between two GPUs, in the order of a stream.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cuMemcpyPeerAsync(
        dstDevice: CUdeviceptr,
        dstContext: CUcontext,
        srcDevice: CUdeviceptr,
        srcContext: CUcontext,
        ByteCount: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Copies a run of bytes from host memory to device memory.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cuMemcpyHtoD_v2(
        dstDevice: CUdeviceptr,
        srcHost: *const c_void,
        ByteCount: usize,
    ) -> CUresult, twin "_ptds";

    /// Copies a run of bytes from host memory to device memory, in the order of a stream.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cuMemcpyHtoDAsync_v2(
        dstDevice: CUdeviceptr,
        srcHost: *const c_void,
        ByteCount: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Copies a run of bytes from host memory to a 1D array. Offsets and the length count bytes,
    /// and must be multiples of the element size.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cuMemcpyHtoA_v2(
        dstArray: CUarray,
        dstOffset: usize,
        srcHost: *const c_void,
        ByteCount: usize,
    ) -> CUresult, twin "_ptds";

    /// Copies a run of bytes from host memory to a 1D array, in the order of a stream. Offsets and
    /// the length count bytes, and must be multiples of the element size.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cuMemcpyHtoAAsync_v2(
        dstArray: CUarray,
        dstOffset: usize,
        srcHost: *const c_void,
        ByteCount: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Copies a run of bytes from device memory to host memory.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cuMemcpyDtoH_v2(
        dstHost: *mut c_void,
        srcDevice: CUdeviceptr,
        ByteCount: usize,
    ) -> CUresult, twin "_ptds";

    /// Copies a run of bytes from device memory to host memory, in the order of a stream.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cuMemcpyDtoHAsync_v2(
        dstHost: *mut c_void,
        srcDevice: CUdeviceptr,
        ByteCount: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Copies a run of bytes from device memory to device memory.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cuMemcpyDtoD_v2(
        dstDevice: CUdeviceptr,
        srcDevice: CUdeviceptr,
        ByteCount: usize,
    ) -> CUresult, twin "_ptds";

    /// Copies a run of bytes from device memory to device memory, in the order of a stream.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cuMemcpyDtoDAsync_v2(
        dstDevice: CUdeviceptr,
        srcDevice: CUdeviceptr,
        ByteCount: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Copies a run of bytes from device memory to a 1D array. Offsets and the length count bytes,
    /// and must be multiples of the element size.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cuMemcpyDtoA_v2(
        dstArray: CUarray,
        dstOffset: usize,
        srcDevice: CUdeviceptr,
        ByteCount: usize,
    ) -> CUresult, twin "_ptds";

    /// Copies a run of bytes from a 1D array to host memory. Offsets and the length count bytes,
    /// and must be multiples of the element size.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cuMemcpyAtoH_v2(
        dstHost: *mut c_void,
        srcArray: CUarray,
        srcOffset: usize,
        ByteCount: usize,
    ) -> CUresult, twin "_ptds";

    /// Copies a run of bytes from a 1D array to host memory, in the order of a stream. Offsets and
    /// the length count bytes, and must be multiples of the element size.
    ///
    #[doc = notes!(enqueued_copy)]
    ///
    /// # Safety
    #[doc = safety!(copy, stream)]
    pub fn cuMemcpyAtoHAsync_v2(
        dstHost: *mut c_void,
        srcArray: CUarray,
        srcOffset: usize,
        ByteCount: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Copies a run of bytes from a 1D array to device memory. Offsets and the length count bytes,
    /// and must be multiples of the element size.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cuMemcpyAtoD_v2(
        dstDevice: CUdeviceptr,
        srcArray: CUarray,
        srcOffset: usize,
        ByteCount: usize,
    ) -> CUresult, twin "_ptds";

    /// Copies a run of bytes from a 1D array to a 1D array. Offsets and the length count bytes, and
    /// must be multiples of the element size.
    ///
    #[doc = notes!(copy)]
    ///
    /// # Safety
    #[doc = safety!(copy)]
    pub fn cuMemcpyAtoA_v2(
        dstArray: CUarray,
        dstOffset: usize,
        srcArray: CUarray,
        srcOffset: usize,
        ByteCount: usize,
    ) -> CUresult, twin "_ptds";
}
