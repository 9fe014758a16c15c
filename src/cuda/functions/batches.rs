c_functions! {
    /// Batches of copies.
    impl Driver as batches;

    /// Enqueues `count` flat copies, which run in any order.
    ///
    /// From CUDA 12.8. On failure, `failIdx` gets the index of the copy that caused it, or
    /// `usize::MAX` if no single copy did.
    ///
    #[doc = notes!(cuda_batch_attributes)]
    ///
    #[doc = notes!(cuda_batch_stream)]
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub fn cuMemcpyBatchAsync(
        dsts: *mut CUdeviceptr,
        srcs: *mut CUdeviceptr,
        sizes: *mut usize,
        count: usize,
        attrs: *mut CUmemcpyAttributes,
        attrsIdxs: *mut usize,
        numAttrs: usize,
        failIdx: *mut usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Enqueues `count` flat copies, which run in any order.
    ///
    /// From CUDA 13.0.
    ///
    #[doc = notes!(cuda_batch_attributes)]
    ///
    #[doc = notes!(cuda_batch_stream)]
    ///
    #[doc = notes!(cuda_access_order)]
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub fn cuMemcpyBatchAsync_v2(
        dsts: *mut CUdeviceptr,
        srcs: *mut CUdeviceptr,
        sizes: *mut usize,
        count: usize,
        attrs: *mut CUmemcpyAttributes,
        attrsIdxs: *mut usize,
        numAttrs: usize,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Enqueues 3D copies, which run in any order. `flags` must be 0.
    ///
    /// From CUDA 12.8. On failure, `failIdx` gets the index of the copy that caused it, or
    /// `usize::MAX` if no single copy did.
    ///
    #[doc = notes!(cuda_batch_stream)]
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub fn cuMemcpy3DBatchAsync(
        numOps: usize,
        opList: *mut CUDA_MEMCPY3D_BATCH_OP,
        failIdx: *mut usize,
        flags: u64,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Enqueues 3D copies, which run in any order. `flags` must be 0.
    ///
    /// From CUDA 13.0.
    ///
    #[doc = notes!(cuda_batch_stream)]
    ///
    #[doc = notes!(cuda_access_order)]
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub fn cuMemcpy3DBatchAsync_v2(
        numOps: usize,
        opList: *mut CUDA_MEMCPY3D_BATCH_OP,
        flags: u64,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Enqueues one flat copy, with the attributes that a batch takes. From CUDA 13.2.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub fn cuMemcpyWithAttributesAsync(
        dst: CUdeviceptr,
        src: CUdeviceptr,
        size: usize,
        attr: *mut CUmemcpyAttributes,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";

    /// Enqueues one operation of a 3D batch. `flags` must be 0. From CUDA 13.2.
    ///
    /// # Safety
    #[doc = safety!(batch)]
    pub fn cuMemcpy3DWithAttributesAsync(
        op: *mut CUDA_MEMCPY3D_BATCH_OP,
        flags: u64,
        hStream: CUstream,
    ) -> CUresult, twin "_ptsz";
}
